"""The tables given to a report, sorted by kind."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field

from rasch_cli.formats.io.sources import InputFile
from rasch_cli.formats.tables.measures import ScoredWave, read_measures
from rasch_cli.formats.tables.parameters import read_parameters
from rasch_cli.formats.tables.results import KINDS, Result, kind_of, read_result
from rasch_cli.model.calibration import Calibration
from rasch_cli.reporting.names import is_aligned, short_names


def is_linked(calibration: Calibration) -> bool:
    return any(metric.base != metric.calibration for metric in calibration.metrics)


def _names(calibration: Calibration, field: str) -> set[str]:
    return {getattr(metric, field) for metric in calibration.metrics}


@dataclass
class Study:
    """`calibrations` are by file name. Every kind keeps the order in which it was given."""

    files: list[tuple[InputFile, str]] = field(default_factory=list)
    calibrations: dict[str, Calibration] = field(default_factory=dict)
    measures: list[ScoredWave] = field(default_factory=list)
    results: dict[str, list[Result]] = field(default_factory=lambda: {k: [] for k in KINDS})

    @property
    def scales(self) -> list[tuple[str, Calibration]]:
        """Labelled tables to draw: for each scale, the one that defined it, or else the first.

        A fit is left out where the table aligned or linked from it is here too.
        """
        tables = self.calibrations
        moved = [table for table in tables.values() if is_aligned(table) or is_linked(table)]
        superseded = {name for table in moved for name in _names(table, "calibration")}
        drawn: set[str] = set()
        kept = []
        for name in sorted(tables, key=lambda name: is_linked(tables[name])):
            scales = _names(tables[name], "scale")
            raw = not (is_aligned(tables[name]) or is_linked(tables[name]))
            if not (scales <= drawn or (raw and scales <= superseded)):
                kept.append(name)
                drawn |= scales
        return [(self.label(n) if len(kept) > 1 else "", tables[n]) for n in tables if n in kept]

    def label(self, name: str) -> str:
        """A file's name, as short as the others of its kind allow."""
        kind = next(kind for file, kind in self.files if file.name == name)
        names = [file.name for file, other in self.files if other == kind]
        return short_names(names)[names.index(name)]

    def each(self, kind: str) -> list[tuple[str, Result]]:
        """The tables of a kind, each with a label that is empty unless another is like it."""
        alike = Counter(table.by for table in self.results[kind])
        return [(self.label(t.name) if alike[t.by] > 1 else "", t) for t in self.results[kind]]


def read_study(files: Sequence[InputFile]) -> Study:
    study = Study([(file, kind_of(file)) for file in files])
    for file, kind in study.files:
        if kind == "parameters":
            study.calibrations[file.name] = read_parameters(file)
        elif kind == "scores":
            study.measures.append(read_measures(file))
        else:
            study.results[kind].append(read_result(file, kind))
    return study
