"""The waves of one run of `score`: who returns, what they gained, and the table of them all."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import TYPE_CHECKING, Any

import numpy as np

from rasch_cli.api.results import Maker
from rasch_cli.api.samples import matched_persons
from rasch_cli.core.persons.panel import Panel
from rasch_cli.core.persons.wle import Measures, wle_by_dimension
from rasch_cli.errors import InputError, Notes
from rasch_cli.formats.codebook.codes import format_missing
from rasch_cli.formats.io import arrow
from rasch_cli.formats.io.labels import shared_numbers
from rasch_cli.formats.io.small_table import first_spellings
from rasch_cli.formats.io.writers import Table
from rasch_cli.formats.responses.covariates import NUMERIC
from rasch_cli.formats.responses.options import Reading
from rasch_cli.formats.responses.reading import ResponseFile
from rasch_cli.formats.responses.waves import WAVE
from rasch_cli.formats.tables.design_record import IN_SCORES, record_cells
from rasch_cli.formats.tables.score_table import (
    EVERYONE,
    ID_OF,
    ROW,
    SHARED,
    constant,
    dimension_columns,
    long_table,
    wide_table,
)
from rasch_cli.model.arrays import Floats, spans
from rasch_cli.model.calibration import Calibration
from rasch_cli.model.design import DesignRecord
from rasch_cli.model.instrument import key, matching
from rasch_cli.model.link_errors import LinkErrors

if TYPE_CHECKING:
    from rasch_cli.api.populations import Inferred

CELLS_PER_BLOCK = 8_000_000
# With more covariates than this, the table records only those that are groups.
MOST_RECORDED = 12


@dataclass
class ScoredWave:
    """`record` is the design to hand on. `gains` has each dimension's gain and error, by `key`."""

    label: str
    calibration: Calibration
    data: ResponseFile
    record: DesignRecord
    reading: Reading
    inferred: "Inferred | None" = None
    gains: dict[str, Floats] = field(default_factory=dict)

    @cached_property
    def logits(self) -> Floats:
        """The steps of the responses' items."""
        return self.calibration.logits_of(self.data.responses.instrument)

    @cached_property
    def is_counted(self) -> bool:
        """Whether rows are patterns of answers, whose ids name no person."""
        count = self.record.count or self.reading.design.count
        return (
            key(count) in self.data.columns
            and bool(count)
            and self.data.columns[key(count)].numbers().max() > 1
        )

    @property
    def names_persons(self) -> bool:
        """Whether an id could be the same person's in another wave."""
        return self.data.ids is not None and not self.is_counted

    def loadings(self, rows: slice) -> dict[str, dict[str, Floats]]:
        """By dimension's `key` and source: each person's mean loading on the items' shared errors.

        Unless items went by ability, every group has the same mix of them, and there are none.
        """
        responses, table, found = self.data.responses, self.calibration, {}
        if responses.delivery.selective and table.shared.any():
            for part, metric in zip(responses.instrument.parts, table.metrics):
                answered = responses.scores.persons(rows).items(part.items).answered()
                own = table.shared[responses.instrument.base_item[part.items]]
                means = (answered @ own).T / np.maximum(answered @ np.ones(len(own)), 1)
                sources = np.flatnonzero(own.any(axis=0)).tolist()
                found[key(part.name)] = {metric.source(k): means[k] for k in sources}
        return found

    def measures(self, rows: slice) -> list[Measures]:
        """WLEs, or posterior means where there are any."""
        responses, inferred = self.data.responses, self.inferred
        found = wle_by_dimension(responses.instrument, self.logits, responses.scores.persons(rows))
        if inferred is not None and inferred.mean is not None and inferred.sd is not None:
            for d, mean, sd in zip(np.flatnonzero(inferred.covered), inferred.mean, inferred.sd):
                found[d] = replace(found[d], theta=mean[rows], se=sd[rows])
        return found

    def person_columns(self) -> Table:
        data, regressors = self.data, [column.name for _, column in self.data.regressors]
        patterns = (*self.reading.keep, *regressors, *self.record.columns)
        kept = (
            data.column(name) for pattern in patterns for name in matching(pattern, data.columns)
        )
        own = {c.name: c.array if arrow.is_number(c.array.type) else c.text for c in kept}
        return {"id": data.id_text()} | {
            n: c for n, c in own.items() if key(n) != "id" or data.ids is None
        }

    def settings(self, method: str) -> dict[str, str]:
        names = [column.name for _, column in self.data.regressors]
        grouped = {one.name for one in self.data.responses.covariates if one.labels}
        recorded = [
            n + NUMERIC * (n not in grouped)
            for n in names
            if n in grouped or len(names) <= MOST_RECORDED
        ]
        cells = {
            "method": method,
            "conditioned_on": format_missing(tuple(recorded)),
            "weighted_by": "",
        }
        cells |= record_cells(self.record, IN_SCORES)
        if not self.names_persons:
            cells[ID_OF] = ROW
        if self.inferred and self.inferred.values is not None and self.inferred.crossed is not None:
            cells["drawn_within"] = format_missing(self.inferred.crossed) or EVERYONE
        alignments = {metric.alignment for metric in self.calibration.metrics}
        return cells | (
            {"alignment": alignments.pop()} if len(alignments) == 1 and all(alignments) else {}
        )


def _standing(wave: ScoredWave) -> Floats:
    """A standard score for each person, over all dimensions."""
    values = np.array([own.theta for own in wave.measures(slice(None))])
    known = np.isfinite(values)
    centred = np.where(known, values, 0)
    centred = (
        centred - centred.sum(axis=1, keepdims=True) / known.sum(axis=1, keepdims=True).clip(1)
    ) * known
    total = centred.sum(axis=0)
    return total / (total.std() or 1)


def find_panel(waves: Sequence[ScoredWave], notes: Notes) -> Panel | None:
    """The persons by their ids, if some return. Labels that match only by chance make no panel."""
    if not all(wave.names_persons for wave in waves):
        return None
    ids = shared_numbers([wave.data.ids_in_use().keys() for wave in waves], rising=True)
    standings = [_standing(wave) for wave in waves]
    ids = matched_persons(ids, standings, [wave.label for wave in waves], notes)
    clusters = None
    if all(wave.data.responses.design.clusters is not None for wave in waves):
        clusters = shared_numbers([wave.data.column(wave.record.cluster).keys() for wave in waves])
        if all(wave.record.strata for wave in waves):
            strata = shared_numbers([wave.data.column(wave.record.strata).keys() for wave in waves])
            clusters = [(outer << 32) + inner for outer, inner in zip(strata, clusters)]
    elif all(wave.data.responses.design.replicates for wave in waves):
        units: list[Any] = [wave.data.responses.design.primary_units() for wave in waves]
        clusters = [(w << 32) + own for w, own in enumerate(units)]
    panel = Panel(ids, clusters)
    returning = sum(map(len, ids)) - panel.size
    if returning and panel.is_real(standings):
        notes.say(f"{returning:,} rows are of persons who return, by their ids")
        return panel
    if returning:
        notes.say(f"{returning:,} ids recur with unrelated scores, and are taken as other persons")
    return None


def add_gains(waves: Sequence[ScoredWave], panel: Panel) -> None:
    """Each returning person's change since their last wave with the dimension, and its error."""
    found = [
        dict(
            zip(
                map(key, wave.calibration.instrument.dimensions),
                zip(wave.calibration.metrics, wave.measures(slice(None))),
            )
        )
        for wave in waves
    ]
    for w, wave in enumerate(waves):
        inferred = wave.inferred
        for d, (name, (metric, now)) in enumerate(found[w].items()):
            gain = wave.gains[name] = np.full((2, len(now.theta)), np.nan)
            among = [k for k, own in enumerate(found) if name in own and own[name][1].items.any()]
            for earlier, rows, before in panel.returning(w, among):
                old, then = found[earlier][name]
                change = now.theta[rows] - then.theta[before]
                spread = np.hypot(now.se[rows], then.se[before])
                if inferred is not None and inferred.gain_sd is not None and inferred.covered[d]:
                    spread = inferred.gain_sd[inferred.covered[:d].sum(), rows]
                link = LinkErrors.combined([(1, metric.link_errors), (-1, old.link_errors)]).se
                gain[:, rows] = change / metric.alpha, np.hypot(spread / metric.alpha, link)


def dimensions_of(waves: Sequence[ScoredWave]) -> list[str]:
    names = (name for wave in waves for name in wave.calibration.instrument.dimensions)
    return list(dict.fromkeys(first_spellings(names)))


def _alike(tables: list[Table]) -> list[Table]:
    """The same columns in each: text where their types differ, and blank where absent."""
    spelt = {key(name): name for name in first_spellings(n for table in tables for n in table)}
    tables = [{spelt[key(name)]: column for name, column in table.items()} for table in tables]
    for name in spelt.values():
        if len({table[name].type if name in table else None for table in tables}) > 1:
            for table in tables:
                table[name] = arrow.as_text(table.get(name, constant("", len(table["id"]))))
    return [{name: table[name] for name in tables[0]} for table in tables]


def _wave_names(waves: Sequence[ScoredWave], persons: Sequence[Table]) -> list[str]:
    """The files' names, unless their own column of waves was read, which this takes from them."""
    own = [table.pop(name) for table in persons for name in list(table) if key(name) == WAVE]
    if not own:
        return [wave.label for wave in waves]
    found = [arrow.as_text(column).unique().to_pylist() for column in own]
    names = [labels[0] for labels in found if len(labels) == 1 and labels[0]]
    if len(set(names)) < len(waves):
        raise InputError(
            f"each response file is one wave, so a column {WAVE} must hold one name in each file, "
            "and another in the next. Rename the column."
        )
    return names


def score_blocks(
    waves: Sequence[ScoredWave], method: str, draws: int, long: bool, relation: str, notes: Notes
) -> Maker:
    """`relation` says how several waves were drawn, and is blank for one."""
    persons = [wave.person_columns() for wave in waves]
    labels = _wave_names(waves, persons) if relation else []
    persons = _alike(persons)
    settings = [wave.settings(method) | ({"waves": relation} if relation else {}) for wave in waves]
    recorded = list(dict.fromkeys(name for cells in settings for name in cells))
    dimensions = dimensions_of(waves)
    with_gains = any(wave.gains for wave in waves)
    sources: dict[str, dict[str, Floats]] = {key(name): {} for name in dimensions}
    for wave in () if long else waves:
        for name, own in wave.loadings(slice(0, 1)).items():
            sources[name] |= own

    def block(w: int, rows: slice) -> Table:
        wave, own = waves[w], {name: column[rows] for name, column in persons[w].items()}
        count, inferred, table = len(own["id"]), wave.inferred, wave.calibration
        present = dict(zip(map(key, table.instrument.dimensions), enumerate(wave.measures(rows))))
        blank, columns, loadings = np.full(count, np.nan), {}, wave.loadings(rows)
        for name in dimensions:
            d, measures = present.get(key(name), (None, Measures.of_nobody(count)))
            values, adjustment = np.tile(blank, (draws, 1)), blank
            if d is not None and inferred and inferred.values is not None and inferred.covered[d]:
                place = inferred.covered[:d].sum()
                assert inferred.adjustment is not None
                values, adjustment = (
                    inferred.values[place, :, rows].astype(float),
                    inferred.adjustment[place, rows],
                )
            metric = None if d is None else table.metrics[d]
            columns[name] = dimension_columns(metric, measures, values, adjustment)
            for source in sources[key(name)]:
                columns[name][SHARED + source] = loadings.get(key(name), {}).get(source, blank)
            if with_gains:
                gains = wave.gains.get(key(name))
                gain, error = (blank, blank) if gains is None else gains[:, rows]
                columns[name] |= {"gain": gain, "gain_se": error}
        cells = {name: constant(settings[w].get(name, ""), count) for name in recorded}
        if relation:
            own = {"id": own["id"], WAVE: constant(labels[w], count)} | own
        return (long_table if long else wide_table)(own, columns, cells)

    def blocks() -> Iterator[Table]:
        size = max(
            1000, CELLS_PER_BLOCK // max(32, len(dimensions) * (draws + 6) + len(persons[0]))
        )
        for w, own in enumerate(persons):
            for rows in spans(len(own["id"]), size):
                notes.progress(f"scored {rows.start:,} of {len(own['id']):,} persons")
                yield block(w, rows)

    block(0, slice(0, 1))  # Refuses a clash of names now, and not once the table is asked for.
    return blocks
