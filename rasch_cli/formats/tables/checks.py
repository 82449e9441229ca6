"""The tables of `check`."""

import numpy as np

from rasch_cli.core.diagnostics.dif import Dif
from rasch_cli.core.diagnostics.item_fit import FEWEST_PAIRS, Dependence
from rasch_cli.formats.io.writers import Table
from rasch_cli.formats.tables.schema import COUNT, FLAG, NUMBER, TEXT, WORD, Schema
from rasch_cli.model.arrays import Bools, Floats, Ints
from rasch_cli.model.calibration import Calibration
from rasch_cli.model.instrument import Instrument

CHECK = Schema(
    "check",
    "dimension item infit outfit flag",
    {
        "dimension": TEXT,
        "item": TEXT,
        "n": COUNT,
        **dict.fromkeys(["infit", "outfit", "fit_residual", "item_rest"], NUMBER),
        "disordered": FLAG,
        "flag": WORD,
        **dict.fromkeys(["infit_expected", "outfit_expected"], NUMBER),
        **dict.fromkeys(["infit_classical", "outfit_classical"], NUMBER),
        "counts": TEXT,
    },
)
RELIABILITY = Schema(
    "reliability",
    "dimension reliability",
    {
        "dimension": TEXT,
        "persons": COUNT,
        "extreme": COUNT,
        "reliability": NUMBER,
        "reliability_no_extremes": NUMBER,
    },
)
DEPENDENCE = Schema(
    "dependence",
    "item other_item correlation flag",
    {
        **dict.fromkeys(["dimension", "item", "other_dimension", "other_item"], TEXT),
        "n": COUNT,
        "correlation": NUMBER,
        "expected": NUMBER,
        "flag": WORD,
    },
    flagged_only=True,
)
DIF = Schema(
    "dif",
    "item group dif flag",
    {
        **dict.fromkeys(["dimension", "item", "group"], TEXT),
        "n": COUNT,
        **dict.fromkeys(["dif", "se", "p_holm"], NUMBER),
        "flag": WORD,
    },
    flagged_only=True,
)


def _named(instrument: Instrument, items: Ints, prefix: str = "") -> Table:
    chosen = [instrument.items[i] for i in items.tolist()]
    return {
        f"{prefix}dimension": [item.dimension for item in chosen],
        f"{prefix}item": [item.name for item in chosen],
    }


def item_table(
    calibration: Calibration, counts: Floats, statistics: dict[str, Floats], flags: dict[str, Bools]
) -> Table:
    """`counts` are per category, and the rest per item."""
    instrument = calibration.instrument
    layout, items = instrument.layout, range(len(instrument.items))
    return CHECK.table(
        {
            **_named(instrument, np.array(items)),
            "n": layout.item_sums(counts),
            "disordered": [(np.diff(calibration.xi[layout.steps(i)]) < -1e-9).any() for i in items],
            "flag": ["|".join(name for name, marked in flags.items() if marked[i]) for i in items],
            **statistics,
            "counts": ["|".join(f"{c:.0f}" for c in counts[layout.categories(i)]) for i in items],
        }
    )


def dependence_table(instrument: Instrument, dependence: Dependence) -> Table:
    pairs = np.nonzero(np.triu(dependence.n >= FEWEST_PAIRS, 1))
    return DEPENDENCE.table(
        {
            **_named(instrument, pairs[0]),
            **_named(instrument, pairs[1], "other_"),
            "n": dependence.n[pairs],
            "correlation": dependence.correlation[pairs],
            "expected": dependence.expected[pairs],
            "flag": np.where(dependence.flagged[pairs], "dependent", ""),
        }
    )


def dif_table(instrument: Instrument, labels: list[str], dif: Dif) -> Table:
    return DIF.table(
        {
            **_named(instrument, dif.item),
            "group": [labels[g] for g in dif.group],
            "n": dif.n,
            "dif": dif.size,
            "se": dif.se,
            "p_holm": dif.p_holm,
            "flag": np.where(dif.flagged, "dif", ""),
        }
    )
