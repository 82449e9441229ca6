"""What the three fit commands share."""

from dataclasses import asdict, dataclass
from typing import Any

import click
import numpy as np

from rasch_cli.cli import options as shared
from rasch_cli.cli.reading import reading_of
from rasch_cli.cli.run import Run
from rasch_cli.core.diagnostics.item_rest import item_rest_correlations
from rasch_cli.core.estimation.constraints import Anchors
from rasch_cli.core.estimation.fits import SPARSE_COUNT, Fit, Settings, to_calibration
from rasch_cli.errors import Notes, listing
from rasch_cli.formats.codebook.entries import read_codebook
from rasch_cli.formats.io.writers import Table, from_rows
from rasch_cli.formats.responses.reading import read_for_fit
from rasch_cli.formats.tables.anchors import AnchorFile, read_anchors
from rasch_cli.formats.tables.parameter_table import step_columns
from rasch_cli.model.arrays import Floats
from rasch_cli.model.calibration import Calibration, Method
from rasch_cli.model.responses import Responses

# A typical step error above this leaves alignment noticeably worse than the data allow.
LARGE_ERROR = 0.15

model_options = shared.together(
    click.option(
        "--model",
        type=click.Choice(["pcm", "rsm"]),
        default="pcm",
        show_default=True,
        help="Partial credit, or rating scale.",
    ),
    shared.input_option("--anchors", "Steps or item locations to hold fixed: item, step, xi."),
)


def fit_options(max_iter: int, tol: float) -> shared.Decorator:
    return shared.together(
        shared.main_input("responses"),
        shared.input_option("--items", "The codebook.  [default: every column, as one dimension]"),
        shared.id_option,
        shared.selection_options,
        shared.missing_option,
        click.option(
            "--merge-empty", is_flag=True, help="Merge unused middle categories downward."
        ),
        shared.weight_option,
        shared.cluster_option,
        click.option(
            "--max-iter",
            type=click.IntRange(1),
            default=max_iter,
            show_default=True,
            help="Most iterations.",
        ),
        click.option(
            "--tol",
            type=shared.Number(1e-12, 0.1),
            default=tol,
            show_default=True,
            help="Stop once no parameter moves by more.",
        ),
        click.option(
            "--allow-unconverged",
            is_flag=True,
            help="Write estimates, with blank errors, from a fit that did not converge.",
        ),
        shared.output_option("--covariance", "Write the covariance matrix of the steps."),
        shared.output_option("--summary", "Write each dimension's log-likelihood and convergence."),
    )


@dataclass(frozen=True)
class FitJob:
    """A fit command's inputs, read and checked."""

    run: Run
    options: dict[str, Any]
    responses: Responses
    anchoring: AnchorFile
    settings: Settings

    @staticmethod
    def read(run: Run, model: str, options: dict[str, Any]) -> "FitJob":
        if model == "rsm" and options["merge_empty"]:
            raise click.UsageError("--merge-empty cannot be used with --model rsm.")
        codebook = read_codebook(run.open(options["items"])) if options["items"] else None
        file, reading = run.open(options["responses"]), reading_of(options)
        data = read_for_fit(file, codebook, reading, model, options["merge_empty"], run.notes)
        instrument = data.responses.instrument
        anchoring = AnchorFile(Anchors.none(instrument.layout), {}, {})
        if path := options.get("anchors"):
            anchoring = read_anchors(run.open(path), instrument, data.doubtful, run.notes)
        _warn_about_items(data.responses, run.notes)
        settings = Settings(
            model, options["max_iter"], options["tol"], options["allow_unconverged"]
        )
        return FitJob(run, options, data.responses, anchoring, settings)

    @property
    def anchors(self) -> Anchors:
        return self.anchoring.anchors

    def calibration(self, estimator: str, fit: Fit, pooled: Floats) -> Calibration:
        """The fit in its own logits."""
        named = {
            name: self.options.get(name) for name in ("weight", "cluster", "regress", "origin")
        }
        given = {name: value for name, value in named.items() if value}
        method = Method(estimator, self.settings.model, **given)
        return to_calibration(self.responses, fit, pooled, self.anchors, method)

    def write(self, fit: Fit, fitted: Calibration, joint: bool = False) -> None:
        run, calibration = self.run, self.anchoring.carry_metric(fitted)
        for summary in fit.summaries:
            size = f"{summary.dimension}: {summary.persons:,} persons, {summary.items} items"
            outcome = f"loglik {summary.loglik:.2f}, {summary.iterations} iterations"
            run.notes.say(size if joint else f"{size}, {outcome}")
        if joint:
            run.notes.say(f"joint {outcome}")
        if path := self.options["summary"]:
            run.write(from_rows([asdict(summary) for summary in fit.summaries]), path)
        if path := self.options["covariance"]:
            run.write(_covariance_table(fit, calibration), path)
        run.write_parameters(calibration)

    def suggest_marginal(self, calibration: Calibration) -> None:
        """Booklets leave few pairs within a dimension, which a joint fit makes up for."""
        instrument = calibration.instrument
        booklets = calibration.n.mean() < 0.5 * self.responses.scores.n_persons
        errors = np.sort(calibration.xi_se)
        if booklets and len(instrument.parts) > 1 and errors[len(errors) * 3 // 4] > LARGE_ERROR:
            self.run.notes.warn(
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


def _covariance_table(fit: Fit, calibration: Calibration) -> Table:
    keys, r = step_columns(calibration.instrument), calibration.per_step("r")
    labels = (f"{item}:{step}" for item, step in zip(keys["item"], keys["step"]))
    covariance = np.nan if fit.covariance is None else fit.covariance
    return keys | dict(zip(labels, covariance * np.outer(r, r)))
