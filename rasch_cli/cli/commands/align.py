"""`rasch align`."""

from dataclasses import replace
from typing import Any

import click
import numpy as np

from rasch_cli.cli import options as shared
from rasch_cli.cli.counted import read_counted, responses_options
from rasch_cli.cli.run import Run, rasch_command
from rasch_cli.core.scaling.alignment import PAPER_METHODS, Aligner, Constants
from rasch_cli.errors import InputError, NotEstimable, listing
from rasch_cli.formats.io.sources import InputFile
from rasch_cli.formats.tables.constants import constants_table, read_constants
from rasch_cli.formats.tables.parameters import read_parameters
from rasch_cli.model.calibration import ESTIMATORS, Calibration
from rasch_cli.model.instrument import Item, key


@rasch_command("align")
@shared.main_input("parameters")
@click.option(
    "--method",
    type=click.Choice(["best", "dda-delta", "dda-lambda", "dda-xi", "lra", "max-kendall"]),
    help="best keeps the highest Kendall of lra, dda-lambda and dda-delta.  [default: best]",
)
@click.option(
    "--reference",
    metavar="DIM|pooled",
    help="The dimension left unchanged, or the pooled fit's metric.  [default: the first]",
)
@shared.output_option("--constants", "Write r, s and Kendall for every method tried.")
@shared.input_option("--apply", "Apply these constants instead of finding any.")
@shared.input_option("--pooled", "Parameters of all items as one dimension, for DDA.")
@responses_options
@click.option(
    "--bootstrap",
    type=click.IntRange(2, 100_000),
    metavar="N",
    help="Find errors for r and s from N refits of --responses.",
)
@shared.cluster_option
@shared.seed_option
@click.option(
    "--jobs", type=click.IntRange(1), help="Processes for --bootstrap.  [default: the cores]"
)
def command(run: Run, parameters: str, method: str | None, **options: Any) -> None:
    """Put the dimensions on one scale: new value = r × fitted logit + s.

    Align one wave only. Put later waves on its scale with link, since aligning
    each afresh erases growth.

    \b
    Example:
      rasch align fit1.csv --constants constants.csv -o scale1.csv
    """
    if options["bootstrap"] and not options["responses"]:
        raise click.UsageError("--bootstrap needs the data that were fitted, as --responses.")
    if options["apply"] and (options["bootstrap"] or options["reference"]):
        raise click.UsageError("--apply cannot be used with --bootstrap or --reference.")
    method = None if method == "best" else method
    needed = () if options["apply"] else ("p",) if method and "dda" in method else ("n", "p")
    calibration, responses = read_counted(run, parameters, options, needed, recount=False)
    if options["pooled"]:
        calibration = _with_pooled(calibration, run.open(options["pooled"]))
    if options["apply"]:
        chosen = read_constants(run.open(options["apply"]), calibration, method)
        tried = [chosen]
    else:
        reference = _reference(calibration, options["reference"])
        chosen, tried = _search(run, calibration, reference, method, bool(options["constants"]))
    table = constants_table(calibration, tried, chosen.method)
    if options["bootstrap"] and responses is not None:
        from rasch_cli.cli.resampling import bootstrap_columns

        table |= bootstrap_columns(run, calibration, responses, reference, tried, chosen, options)
    if options["constants"]:
        run.write(table, options["constants"])
    run.write_parameters(calibration.with_constants(chosen.r, chosen.s))


def _reference(calibration: Calibration, name: str | None) -> int | None:
    dimensions = calibration.instrument.dimensions
    keys = [key(dimension) for dimension in dimensions]
    if name is None or key(name) in keys:
        return 0 if name is None else keys.index(key(name))
    if key(name) != "pooled":
        raise InputError(f"--reference {name} is not pooled or one of {listing(dimensions)}.")
    return None


def _same_steps(item: Item, other: Item, by_codes: bool) -> bool:
    matched = len(item.matching_steps(other)) + 1 if by_codes else len(item.codes)
    return len(item.codes) == len(other.codes) == matched


def _with_pooled(calibration: Calibration, file: InputFile) -> Calibration:
    pooled = read_parameters(file)
    # An imported table's dimensions may be only its codebook's labels; a fit's are not.
    if len(pooled.metrics) > 1 and pooled.method.estimator in ESTIMATORS:
        raise InputError(f"--pooled {file.name} must hold all items as one dimension.")
    steps, lacking, by_codes = [], [], calibration.has_codes and pooled.has_codes
    for item in calibration.instrument.items:
        i = pooled.instrument.index.get(key(item.name))
        if i is None or not _same_steps(item, pooled.instrument.items[i], by_codes):
            lacking.append(item.name)
        else:
            steps.append(pooled.instrument.layout.steps(i))
    if lacking:
        raise InputError(f"--pooled {file.name} lacks, or has other steps for, {listing(lacking)}.")
    return replace(calibration, xi_pooled=pooled.logits[np.r_[tuple(steps)]])


def _search(
    run: Run, calibration: Calibration, reference: int | None, method: str | None, listed: bool
) -> tuple[Constants, list[Constants]]:
    """The constants to apply, and all that were tried."""
    if any(metric.base != metric.calibration for metric in calibration.metrics):
        run.notes.warn(
            "this table is already on an earlier wave's scale; aligning it afresh makes a new one, "
            "on which growth between the waves cannot be read"
        )
    aligner = Aligner(calibration, reference)
    try:
        chosen = aligner.constants(method or "best")
    except NotEstimable as error:
        raise NotEstimable(f"cannot align by {method or 'best'}: {error}.") from None
    methods = ["none"]
    if np.isfinite(calibration.n).all():
        methods += [*PAPER_METHODS[::-1], *(["max-kendall"] if listed else [])]
    tried = aligner.available(list(dict.fromkeys([*methods, chosen.method])))
    for name, reason in aligner.skipped.items():
        run.notes.warn(f"{name} is skipped: {reason}")
    run.notes.say("Kendall: " + listing(f"{c.method} {c.kendall:.4f}" for c in tried))
    run.notes.say(
        f"kept {chosen.method}" if len(chosen.r) > 1 else "one dimension: nothing to align"
    )
    return chosen, tried
