"""What the three fits share: reading their inputs, and making their tables."""

from dataclasses import dataclass, replace
from functools import cache
from typing import Annotated, Any, TypeVar

import numpy as np

from rasch_cli.api.calls import Call
from rasch_cli.api.options import (
    DesignOptions,
    OmissionOptions,
    ResponseOptions,
    SelectionOptions,
    design_of,
)
from rasch_cli.api.parameters import Input, Inputs, Names, Range
from rasch_cli.api.responses import reading_of
from rasch_cli.api.results import Frame, Result
from rasch_cli.core.diagnostics.delivery import diagnose
from rasch_cli.core.diagnostics.item_rest import item_rest_correlations
from rasch_cli.core.diagnostics.level_fit import level_fit
from rasch_cli.core.estimation.constraints import Anchors
from rasch_cli.core.estimation.fits import (
    SPARSE_COUNT,
    Fit,
    Settings,
    centre_errors,
    to_calibration,
)
from rasch_cli.core.estimation.pairwise.calibrate import refuse_routed
from rasch_cli.core.ratings import by_rating
from rasch_cli.core.scaling.displacement import thinned
from rasch_cli.core.scaling.recoding import Profile, opposed, refuse_recoded
from rasch_cli.core.scaling.shares import shares
from rasch_cli.core.survey.variance import DesignSize, design_size
from rasch_cli.errors import Notes, UsageError, counted, listing
from rasch_cli.formats.codebook.entries import read_codebook
from rasch_cli.formats.responses.reading import Reading, read_for_fit
from rasch_cli.formats.responses.waves import require_same_replicates
from rasch_cli.formats.tables.anchors import AnchorFile, read_anchors
from rasch_cli.formats.tables.fits import covariance_table, facet_table, summary_table
from rasch_cli.model.arrays import Bools, Floats
from rasch_cli.model.calibration import Calibration, Method
from rasch_cli.model.design import DesignRecord
from rasch_cli.model.instrument import level_key
from rasch_cli.model.responses import Responses, Role

# A typical step error above this leaves alignment noticeably worse than the data allow.
LARGE_ERROR = 0.15
Iterations = Annotated[int, Range(1)]
Tolerance = Annotated[float, Range(1e-12, 0.1)]


class FitOptions(ResponseOptions, SelectionOptions, OmissionOptions, DesignOptions, total=False):
    items: Input | None
    facet: Names
    merge_empty: bool
    allow_unconverged: bool


class FitResult(Result):
    summary = Frame()
    covariance = Frame()
    facet_table = Frame("--facet COL")


Fitted = TypeVar("Fitted", bound=FitResult)


@dataclass(frozen=True)
class FitJob:
    """A fit's inputs, read and checked."""

    call: Call
    reading: Reading
    responses: Responses
    anchoring: AnchorFile
    settings: Settings
    opposed: Bools
    waves: list[Responses]

    @staticmethod
    def read(
        call: Call,
        responses: Inputs,
        anchors: Input | None,
        search: tuple[str, int, float],
        options: FitOptions,
        marginal: bool = False,
        **reading_too: Any,
    ) -> "FitJob":
        """`search` is the model, the most iterations and the tolerance."""
        settings = Settings(*search, options.get("allow_unconverged", False))
        merge, items = options.get("merge_empty", False), options.get("items")
        if settings.model == "rsm" and merge:
            raise UsageError("--merge-empty cannot be used with --model rsm.")
        reading = reading_of(options, design=design_of(options, DesignRecord()), **reading_too)
        codebook = None if items is None else read_codebook(call.open(items))
        files = call.open_waves(responses)
        require_same_replicates(files, reading.design.replicates)
        data = read_for_fit(files, codebook, reading, settings.model, merge, call.notes)
        instrument, rows = data.responses.instrument, by_rating(data.responses)
        if not marginal:
            refuse_routed(data.responses)
        waves = _compared_waves(rows, reading.delivery)
        anchoring = AnchorFile(Anchors.none(instrument.base.layout), {}, {})
        if anchors is not None:
            anchoring = read_anchors(call.open(anchors), instrument, data.doubtful, call.notes)
        against = _warn_about_items(rows, call.notes)
        if anchoring.profile is not None:
            names = files[0].name, call.name_of(anchors)  # type: ignore[arg-type]
            refuse_recoded(Profile.of_responses(rows), anchoring.profile, names, False)
        return FitJob(call, reading, data.responses, anchoring, settings, against, waves)

    @property
    def anchors(self) -> Anchors:
        return self.anchoring.anchors

    @property
    def size(self) -> DesignSize:
        return design_size(self.responses.design, self.responses.scores.n_persons)

    def calibration(
        self, estimator: str, fit: Fit, pooled: Floats, likelihood: Any = None, **more: Any
    ) -> Calibration:
        """The fit in its own logits. `likelihood` is a marginal fit's.

        `more` are further fields of its `Method`.
        """
        size, reading = self.size, self.reading
        df = size.df if size.clusters or size.replicates else np.nan
        declared = reading.delivery.removeprefix("auto")
        method = Method(
            estimator, self.settings.model, reading.design, df=df, delivery=declared, **more
        )
        table = to_calibration(self.responses, fit, pooled, self.anchors, method, self.opposed)
        if self.waves and not self.anchors.any():
            from rasch_cli.core.scaling.concurrent import with_wave_errors

            table = with_wave_errors(table, self.waves)
        return replace(table, p=shares(self.responses, table, self.call.notes, likelihood))

    def _on_anchors_scale(self, fit: Fit, fitted: Calibration) -> Calibration:
        if not self.anchors.any():
            return fitted
        from rasch_cli.api.stored_steps import moved_items

        held = self.anchors.items(fitted.instrument.layout)
        levels = [
            s
            for s in fitted.severities
            if level_key(s.dimension, s.level) in self.anchors.severities
        ]
        errors = moved_items(
            replace(fitted, severities=tuple(levels)),
            thinned(self.responses),
            held,
            self.call.notes,
        )
        return self.anchoring.carry_metric(fitted, errors, centre_errors(fit, fitted))

    def result(
        self,
        kind: type[Fitted],
        fit: Fit,
        fitted: Calibration,
        population: dict[str, Any] | None = None,
        **further: Any,
    ) -> Fitted:
        notes, calibration = self.call.notes, self._on_anchors_scale(fit, fitted)
        joint, size = fitted.method.estimator == "marginal", self.size
        for summary in fit.summaries:
            items = counted(summary.items, "item")
            found = f"{summary.dimension}: {summary.persons:,} persons, {items}"
            outcome = f"loglik {summary.loglik:.2f}, {counted(summary.iterations, 'iteration')}"
            notes.say(found if joint else f"{found}, {outcome}")
        if joint:
            notes.say(f"joint {outcome}")
        if calibration.severities:
            fits = level_fit(self.responses, calibration.logits_of(self.responses.instrument))
            further["facet_table"] = cache(lambda: facet_table(calibration, fits))
        return self.call.parameter_result(
            kind,
            calibration,
            summary=lambda: summary_table(fit, size, **(population or {})),
            covariance=lambda: covariance_table(fit, calibration),
            **further,
        )

    def suggest_marginal(self, calibration: Calibration) -> None:
        """Booklets leave few pairs within a dimension, which a joint fit makes up for."""
        instrument = calibration.instrument
        booklets = calibration.n.mean() < 0.5 * self.responses.scores.n_persons
        errors = np.sort(calibration.xi_se)
        if booklets and len(instrument.parts) > 1 and errors[len(errors) * 3 // 4] > LARGE_ERROR:
            self.call.notes.warn(
                "errors are large, as each person answered few pairs of items within a dimension; "
                "fit-marginal uses all dimensions at once and aligns such designs better"
            )


def _compared_waves(responses: Responses, delivery: str) -> list[Responses]:
    """Each wave's responses, if there are several. One coded unlike an earlier one is refused."""
    found = []
    for waves in (one for one in responses.covariates if one.role == Role.WAVE):
        profiles: list[Profile] = []
        for w, label in enumerate(waves.labels):
            own = responses.persons(np.flatnonzero(waves.values == w))
            own = replace(own, delivery=diagnose(own.instrument, own.scores, own.counts, delivery))
            profiles.append(Profile.of_responses(own))
            for earlier, name in zip(profiles[:-1], waves.labels):
                refuse_recoded(profiles[-1], earlier, (label, name), both_ways=True)
            found.append(own)
    return found


def _warn_about_items(responses: Responses, notes: Notes) -> Bools:
    """Returns the items that clearly run against their dimension."""
    instrument, counts = responses.instrument, responses.counts
    correlations = item_rest_correlations(responses)
    for part in instrument.parts:  # Under routing, an item's successors are chosen to undo it.
        if part.name in dict(responses.delivery.routed):
            correlations[part.items] = np.nan
    negative = [f"{name} ({r:.2f})" for name, r in zip(instrument.names, correlations) if r < 0]
    if negative:
        notes.warn(
            "these items correlate negatively with the rest of their dimension, and may need "
            f"reverse in the codebook: {listing(negative)}"
        )
    layout = instrument.layout
    sparse = [
        f"{item.name} code {'+'.join(item.codes[layout.score[c]])} ({counts[c]:.0f})"
        for c in np.flatnonzero(counts < SPARSE_COUNT)
        for item in [instrument.items[layout.item_of_category[c]]]
    ]
    if sparse:
        notes.warn(f"sparse categories, with under {SPARSE_COUNT} responses: {listing(sparse)}")
    return opposed(responses) if negative else np.zeros(len(instrument.items), bool)
