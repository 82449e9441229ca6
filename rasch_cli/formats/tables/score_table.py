"""The table of persons' scores, wide or long."""

import numpy as np

from rasch_cli.core.numerics.patterns import even_draws
from rasch_cli.core.persons.wle import Measures
from rasch_cli.errors import InputError, listing
from rasch_cli.formats.io import arrow
from rasch_cli.formats.io.sources import Source
from rasch_cli.formats.io.writers import Nullable, Table
from rasch_cli.formats.tables.link_errors import format_link_errors
from rasch_cli.formats.tables.schema import COUNT, FLAG, NUMBER, TEXT, Schema
from rasch_cli.model.arrays import Floats
from rasch_cli.model.calibration import Metric
from rasch_cli.model.instrument import key

SETTINGS = ("method", "conditioned_on", "weighted_by")
# How several waves were drawn, and the groups of a population that has none.
JOINT, APART, EVERYONE = "joint", "apart", "(everyone)"
# The column that marks ids as those of rows, which match no person of another wave, and its value.
ID_OF, ROW = "id_of", "row"
# With a source's name, the column of persons' loadings on an error that items share.
SHARED = "shared_"
LINK_CHARACTERS_PER_ROW = 30
# The marks are those of the long form. A wide table is known by `scored_dimensions`.
SCORES = Schema("scores", "id dimension theta", {})
CONVERSION = Schema(
    "conversion",
    "dimension raw theta",
    {
        "dimension": TEXT,
        "raw": COUNT,
        "theta": NUMBER,
        "se": NUMBER,
        "extreme": FLAG,
        "scale": TEXT,
        **dict.fromkeys(["sum", "lower", "upper", "sdc"], NUMBER),
        **dict.fromkeys(["split_by", "group"], TEXT),
    },
)


def scored_dimensions(source: Source) -> list[str]:
    """The dimensions of a wide score table."""
    stems = (name[: -len("_theta")] for name in source.header if key(name).endswith("_theta"))
    return [stem for stem in stems if source.find(f"{stem}_se") is not None]


def constant(text: str, count: int) -> object:
    return arrow.repeated_text([text], np.zeros(count, np.int8))


def dimension_columns(
    metric: Metric | None, measures: Measures, plausible: Floats, adjustment: Floats
) -> Table:
    """One dimension's columns, without its name, from logits to the metric, if the wave has it.

    The link errors are long, so they stand in the first row and in some others, which lets a table
    be filtered.
    """
    scale, metric = metric.scale if metric else "", metric or Metric()
    answered, count = measures.items > 0, len(measures.items)
    columns: Table = {
        "theta": measures.theta / metric.alpha + metric.s,
        "se": measures.se / metric.alpha,
        "raw": Nullable(measures.raw, answered),
        "items": measures.items,
        "extreme": Nullable(measures.extreme, answered),
    }
    if len(plausible):
        columns |= {f"pv{k + 1}": v / metric.alpha + metric.s for k, v in enumerate(plausible)}
        columns["adjust"] = adjustment / metric.alpha
    errors = format_link_errors(metric.link_errors)
    shown = (even_draws(count) * len(errors) < LINK_CHARACTERS_PER_ROW).astype(np.int8)
    shown[:1] = 1
    return columns | {
        "scale": constant(scale, count),
        "link_se": np.full(count, metric.link_se),
        "link_errors": arrow.repeated_text(["", errors], shown),
    }


def wide_table(persons: Table, dimensions: dict[str, Table], settings: Table) -> Table:
    own = {
        f"{d}_{name}": column for d, table in dimensions.items() for name, column in table.items()
    }
    return _joined(persons, own | settings)


def _joined(persons: Table, own: Table) -> Table:
    taken = set(map(key, own))
    if clashing := [name for name in persons if key(name) in taken]:
        raise InputError(f"the score table has its own column {listing(clashing)}. Rename yours.")
    return persons | own


def long_table(persons: Table, dimensions: dict[str, Table], settings: Table) -> Table:
    """One row per person and dimension, a person's rows together."""
    tables, count = list(dimensions.values()), len(persons["id"])
    person = arrow.from_numpy(np.repeat(np.arange(count), len(tables)))
    which = np.tile(np.arange(len(tables), dtype=np.int8), count)

    def woven(name: str) -> object:
        columns = [table[name] for table in tables]
        if name in ("scale", "link_errors"):
            texts = [column.dictionary.to_pylist() for column in columns]
            places = [arrow.values(c.indices) + k * len(texts[0]) for k, c in enumerate(columns)]
            return arrow.repeated_text(sum(texts, []), np.column_stack(places).ravel())
        if isinstance(columns[0], Nullable):
            parts = [c.values for c in columns], [c.valid for c in columns]
            return Nullable(*(np.column_stack(part).ravel() for part in parts))
        return np.column_stack(columns).ravel()

    own = {"dimension": arrow.repeated_text(list(dimensions), which), "n_items": woven("items")}
    own |= {name: woven(name) for name in ("raw", *tables[0]) if name != "items"}
    repeated = {name: column.take(person) for name, column in (persons | settings).items()}
    table = _joined({name: repeated[name] for name in persons}, own)
    order = ["id", *own, *list(persons)[1:]]
    return {name: table[name] for name in order} | {name: repeated[name] for name in settings}
