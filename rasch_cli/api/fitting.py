"""What the three fits share: reading their inputs, and making their tables."""

from dataclasses import dataclass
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
from rasch_cli.api.parameters import Input, Range
from rasch_cli.api.responses import reading_of
from rasch_cli.api.results import Frame, Result
from rasch_cli.core.diagnostics.item_rest import item_rest_correlations
from rasch_cli.core.estimation.constraints import Anchors
from rasch_cli.core.estimation.fits import SPARSE_COUNT, Fit, Settings, to_calibration
from rasch_cli.core.survey.variance import DesignSize, design_size
from rasch_cli.errors import Notes, UsageError, listing
from rasch_cli.formats.codebook.entries import read_codebook
from rasch_cli.formats.responses.reading import Reading, read_for_fit
from rasch_cli.formats.tables.anchors import AnchorFile, read_anchors
from rasch_cli.formats.tables.fits import covariance_table, summary_table
from rasch_cli.model.arrays import Floats
from rasch_cli.model.calibration import Calibration, Method
from rasch_cli.model.design import DesignRecord
from rasch_cli.model.responses import Responses

# A typical step error above this leaves alignment noticeably worse than the data allow.
LARGE_ERROR = 0.15
Iterations = Annotated[int, Range(1)]
Tolerance = Annotated[float, Range(1e-12, 0.1)]


class FitOptions(ResponseOptions, SelectionOptions, OmissionOptions, DesignOptions, total=False):
    items: Input | None
    merge_empty: bool
    allow_unconverged: bool


class FitResult(Result):
    summary = Frame()
    covariance = Frame()


Fitted = TypeVar("Fitted", bound=FitResult)


@dataclass(frozen=True)
class FitJob:
    """A fit's inputs, read and checked."""

    call: Call
    reading: Reading
    responses: Responses
    anchoring: AnchorFile
    settings: Settings

    @staticmethod
    def read(
        call: Call,
        responses: Input,
        anchors: Input | None,
        search: tuple[str, int, float],
        options: FitOptions,
        **reading_too: Any,
    ) -> "FitJob":
        """`search` is the model, the most iterations and the tolerance."""
        settings = Settings(*search, options.get("allow_unconverged", False))
        merge, items = options.get("merge_empty", False), options.get("items")
        if settings.model == "rsm" and merge:
            raise UsageError("--merge-empty cannot be used with --model rsm.")
        reading = reading_of(options, design=design_of(options, DesignRecord()), **reading_too)
        codebook = None if items is None else read_codebook(call.open(items))
        file = call.open(responses)
        data = read_for_fit(file, codebook, reading, settings.model, merge, call.notes)
        instrument = data.responses.instrument
        anchoring = AnchorFile(Anchors.none(instrument.layout), {}, {})
        if anchors is not None:
            anchoring = read_anchors(call.open(anchors), instrument, data.doubtful, call.notes)
        _warn_about_items(data.responses, call.notes)
        return FitJob(call, reading, data.responses, anchoring, settings)

    @property
    def anchors(self) -> Anchors:
        return self.anchoring.anchors

    @property
    def size(self) -> DesignSize:
        return design_size(self.responses.design, self.responses.scores.n_persons)

    def calibration(self, estimator: str, fit: Fit, pooled: Floats, **more: Any) -> Calibration:
        """The fit in its own logits. `more` are further fields of its `Method`."""
        size, reading = self.size, self.reading
        df = size.df if size.clusters or size.replicates else np.nan
        method = Method(estimator, self.settings.model, reading.design, df=df, **more)
        return to_calibration(self.responses, fit, pooled, self.anchors, method)

    def result(self, kind: type[Fitted], fit: Fit, fitted: Calibration, **further: Any) -> Fitted:
        notes, calibration = self.call.notes, self.anchoring.carry_metric(fitted)
        joint, size = fitted.method.estimator == "marginal", self.size
        for summary in fit.summaries:
            found = f"{summary.dimension}: {summary.persons:,} persons, {summary.items} items"
            outcome = f"loglik {summary.loglik:.2f}, {summary.iterations} iterations"
            notes.say(found if joint else f"{found}, {outcome}")
        if joint:
            notes.say(f"joint {outcome}")
        return self.call.parameter_result(
            kind,
            calibration,
            summary=lambda: summary_table(fit, size),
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


def _warn_about_items(responses: Responses, notes: Notes) -> None:
    instrument, counts = responses.instrument, responses.counts
    correlations = item_rest_correlations(responses)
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
