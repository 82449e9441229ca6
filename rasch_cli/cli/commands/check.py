"""`rasch check`."""

from dataclasses import asdict
from typing import Any

import click
import numpy as np

from rasch_cli.cli import options as shared
from rasch_cli.cli.reading import reading_of
from rasch_cli.cli.run import Run, rasch_command
from rasch_cli.core.diagnostics.dif import Dif, differential_functioning
from rasch_cli.core.diagnostics.item_fit import ERRORS, FEWEST_PAIRS, Dependence, ItemFit, item_fit
from rasch_cli.core.diagnostics.item_rest import item_rest_correlations
from rasch_cli.errors import GateFailed, InputError, listing, refuse
from rasch_cli.formats import limits
from rasch_cli.formats.io.writers import Table, from_rows, whole
from rasch_cli.formats.responses.reading import read_for_instrument
from rasch_cli.model.arrays import Bools, Ints
from rasch_cli.model.calibration import Calibration
from rasch_cli.model.instrument import Instrument, key
from rasch_cli.model.responses import Responses

SHOWN = ("dimension", "item", "n", "infit", "outfit", "fit_residual", "item_rest", "flag")


@rasch_command("check")
@shared.main_input("responses")
@shared.params_option
@shared.id_option
@shared.missing_option
@shared.output_option("--reliability", "Write each dimension's reliability.")
@shared.output_option("--dependence", "Write residual correlations between items, and flag pairs.")
@click.option("--dif", metavar="COL", help="Test whether items work alike in these groups.")
@shared.output_option("--dif-table", "Write each item's DIF in each group.")
@shared.weight_option
@shared.cluster_option
@click.option("--strict", is_flag=True, help="Exit 5 if any item is flagged.")
@shared.seed_option
def command(run: Run, responses: str, params: str, dif: str | None, **options: Any) -> None:
    """Check how well each item fits the model.

    Flags need an effect that matters as well as one that is clear of chance,
    measured from what the model expects of this very scale. Weights and
    clusters apply to DIF.

    \b
    Example:
      rasch check wave1.csv --params scale1.csv --dif group --cluster school
    """
    if options["dif_table"] and not dif:
        raise click.UsageError("--dif-table needs --dif COL.")
    calibration = run.read_parameters(params)
    instrument, xi = calibration.instrument, calibration.logits
    reading = reading_of(options | {"keep": [dif] if dif else ()})
    data = read_for_instrument(run.open(responses), instrument, reading, run.notes)
    fit = item_fit(data.responses, xi, bool(options["dependence"]), options["seed"])
    flags = dict(fit.flags)
    if fit.dependence:
        flags["dependent"] = fit.dependence.flagged.sum(axis=0) > 0
        run.write(_dependence_table(instrument, fit.dependence), options["dependence"])
    if dif:
        labels, groups = data.columns[key(dif)].groups()
        if len(labels) > limits.REGRESSION_TERMS:
            raise InputError(f"--dif {dif} is past the limit of {limits.REGRESSION_TERMS} groups.")
        found = differential_functioning(data.responses, xi, labels, groups, run.notes)
        flags["dif"] = np.bincount(found.item, found.flagged, len(instrument.items)) > 0
        if options["dif_table"]:
            run.write(_dif_table(instrument, labels, found), options["dif_table"])
    if options["reliability"]:
        run.write(from_rows([asdict(row) for row in fit.reliability]), options["reliability"])
    table = _item_table(calibration, data.responses, fit, flags)
    flagged = [f"{item} ({flag})" for item, flag in zip(table["item"], table["flag"]) if flag]
    run.notes.say(
        "reliability: " + listing(f"{r.dimension} {r.reliability:.2f}" for r in fit.reliability)
    )
    run.notes.say(f"{len(flagged)} of {len(instrument.items)} items are flagged")
    run.write(table, shown=SHOWN)
    if options["strict"]:
        refuse("items are flagged", flagged, "Run without --strict to keep the tables.", GateFailed)


def _item_table(
    calibration: Calibration, responses: Responses, fit: ItemFit, flags: dict[str, Bools]
) -> Table:
    instrument, statistics = calibration.instrument, dict(fit.statistics)
    layout, items = instrument.layout, range(len(instrument.items))
    n, item_rest = layout.item_sums(responses.counts), item_rest_correlations(responses)
    flags = flags | {"negative": item_rest * np.sqrt(n) < -ERRORS}
    return {
        **_named(instrument, np.array(items)),
        "n": whole(n),
        **{name: statistics.pop(name) for name in ("infit", "outfit", "fit_residual")},
        "item_rest": item_rest,
        "disordered": np.array(
            [(np.diff(calibration.xi[layout.steps(i)]) < -1e-9).any() for i in items]
        ),
        "flag": ["|".join(name for name, marked in flags.items() if marked[i]) for i in items],
        **statistics,
        "counts": [
            "|".join(f"{c:.0f}" for c in responses.counts[layout.categories(i)]) for i in items
        ],
    }


def _named(instrument: Instrument, items: Ints, prefix: str = "") -> Table:
    chosen = [instrument.items[i] for i in items.tolist()]
    return {
        f"{prefix}dimension": [item.dimension for item in chosen],
        f"{prefix}item": [item.name for item in chosen],
    }


def _dependence_table(instrument: Instrument, dependence: Dependence) -> Table:
    pairs = np.nonzero(np.triu(dependence.n >= FEWEST_PAIRS, 1))
    return {
        **_named(instrument, pairs[0]),
        **_named(instrument, pairs[1], "other_"),
        "n": whole(dependence.n[pairs]),
        "correlation": dependence.correlation[pairs],
        "expected": dependence.expected[pairs],
        "flag": ["dependent" if marked else "" for marked in dependence.flagged[pairs].tolist()],
    }


def _dif_table(instrument: Instrument, labels: list[str], dif: Dif) -> Table:
    return {
        **_named(instrument, dif.item),
        "group": [labels[g] for g in dif.group],
        "n": whole(dif.n),
        "dif": dif.size,
        "se": dif.se,
        "p_holm": dif.p_holm,
        "flag": ["dif" if marked else "" for marked in dif.flagged],
    }
