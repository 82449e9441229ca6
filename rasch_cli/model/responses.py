"""Scored responses with their sampling design."""

from dataclasses import dataclass, replace
from functools import cached_property

from rasch_cli.model.arrays import Floats, Ints
from rasch_cli.model.design import SamplingDesign
from rasch_cli.model.instrument import Instrument
from rasch_cli.model.scores import Scores


@dataclass(frozen=True)
class Covariates:
    """Columns of a latent regression, [persons, terms], without the intercept."""

    terms: tuple[str, ...]
    values: Floats


@dataclass(frozen=True)
class Responses:
    instrument: Instrument
    scores: Scores
    design: SamplingDesign = SamplingDesign()
    covariates: Covariates | None = None

    @property
    def weights(self) -> Floats | None:
        return self.design.weights

    def persons(self, rows: Ints) -> "Responses":
        covariates = self.covariates
        return Responses(
            self.instrument,
            self.scores.persons(rows),
            self.design.persons(rows),
            covariates and replace(covariates, values=covariates.values[rows]),
        )

    def items(self, chosen: Ints) -> "Responses":
        instrument = Instrument(self.instrument.items[i] for i in chosen)
        return replace(self, instrument=instrument, scores=self.scores.items(chosen))

    def reweighted(self, weights: Floats) -> "Responses":
        """The same responses under other weights, with the counts already made."""
        reweighted = replace(self, design=replace(self.design, weights=weights))
        vars(reweighted).update(counts=self.counts)
        return reweighted

    def pooled(self) -> "Responses":
        """The same responses as one dimension, with the counts already made."""
        pooled = replace(self, instrument=self.instrument.pooled())
        vars(pooled).update(counts=self.counts, weighted_counts=self.weighted_counts)
        return pooled

    @cached_property
    def counts(self) -> Floats:
        """Responses in each category."""
        return self.scores.category_counts(self.instrument.layout)

    @cached_property
    def weighted_counts(self) -> Floats:
        if self.weights is None:
            return self.counts
        return self.scores.category_counts(self.instrument.layout, self.weights)
