"""Read from a score table the values that `trend` averages."""

import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np

from rasch_cli.errors import InputError, listing
from rasch_cli.formats.codebook.codes import parse_missing
from rasch_cli.formats.io.cells import code_key, is_blank, number
from rasch_cli.formats.io.columns import CodedColumn, PersonColumn, read_columns
from rasch_cli.formats.io.sources import InputFile, Source, open_source
from rasch_cli.formats.tables.design_record import IN_SCORES, read_record
from rasch_cli.formats.tables.score_table import (
    SETTINGS,
    scored_dimensions,
)
from rasch_cli.model.arrays import Bools, Floats
from rasch_cli.model.design import DesignRecord
from rasch_cli.model.instrument import key


@dataclass(frozen=True)
class ScoredDimension:
    """Per person: `values` are the WLE, or the mean plausible value plus its `adjustment`.

    `placed` marks those who answered the dimension and, for plausible values, are not extreme.
    """

    name: str
    values: Floats
    adjustment: Floats
    placed: Bools
    scale: str
    link_se: float


@dataclass(frozen=True)
class ScoreFile:
    name: str
    dimensions: dict[str, ScoredDimension]
    conditioned_on: tuple[str, ...]
    design: DesignRecord
    columns: dict[str, PersonColumn]


def _value_columns(source: Source, dimension: str, plausible: bool) -> list[int]:
    """The columns to average, and last any column to add."""
    if not plausible:
        return [source.require(f"{dimension}_theta")]
    pattern = re.compile(re.escape(key(dimension)) + r"_pv\d+")
    draws = [k for k, name in enumerate(source.header) if pattern.fullmatch(key(name))]
    if not draws:
        raise InputError(
            f"{source.file.name} has no plausible values for {dimension}. Score with --plausible "
            "10, or pass --use wle, whose means understate growth on short scales."
        )
    return [*draws, source.require(f"{dimension}_adjust", "Keep it with the plausible values.")]


def _one_value(source: Source, column: int, coded: CodedColumn) -> str:
    # R writes a blank as NA.
    texts = list({"" if is_blank(text) else code_key(text): text for text in coded.levels}.values())
    if len(texts) > 1:
        raise InputError(
            f"{source.file.name}: {source.header[column]} differs between rows "
            f"({listing(texts, 3)}), so they are not on one scale or from one run of score. "
            "Give each score table as a file of its own."
        )
    return "" if is_blank(texts[0]) else texts[0]


def _link_error(file: str, dimension: str, text: str) -> float:
    value = number(text or "0")
    if value is None or value < 0:
        raise InputError(
            f"{file}: {dimension}_link_se is {text[:40]!r}, which is not an error's size."
        )
    return value


def read_scores(
    file: InputFile,
    plausible: bool,
    columns: Sequence[str],
    design: Callable[[DesignRecord], DesignRecord],
) -> ScoreFile:
    """`columns` are returned by `key`, with those of the `design` made from the recorded one."""
    source = open_source(file, {"id", *SETTINGS})
    names = scored_dimensions(source)
    if not names:
        raise InputError(
            f"{file.name} lacks DIM_theta and DIM_se. Make it by score, without --long."
        )
    remedy = "It says which scale the scores are on; make the table again with score."
    labels = [f"{name}_{part}" for name in names for part in ("scale", "link_se")] + [*SETTINGS]
    labels += [name for name in IN_SCORES.values() if source.find(name) is not None]
    places = {label: source.require(label, remedy) for label in labels}
    coded = {column: CodedColumn() for column in places.values()}
    read_columns(source, coded, [])
    given = {label: _one_value(source, k, coded[k]) for label, k in places.items()}
    if not plausible and key(given["method"]) != "wle":
        raise InputError(f"{file.name} holds no WLEs. Score with --method wle.")
    record = design(read_record(file.name, lambda name: given.get(name, ""), IN_SCORES))
    kept = {key(name): source.require(name, "Carry it over by score --keep.") for name in columns}
    kept |= source.gather((), record.columns)
    value_columns = {name: _value_columns(source, name, plausible) for name in names}
    extreme = {name: source.require(f"{name}_extreme", remedy) for name in names}
    flags = {column: CodedColumn() for column in extreme.values()}
    values = sum(value_columns.values(), [])
    weights = source.gather((), record.only("weight", "count", "replicates").columns).values()
    read = read_columns(source, flags, [*kept.values(), *values], {*values, *weights})
    words = {
        code_key(text) for flag in flags.values() for text in flag.levels if not is_blank(text)
    }
    if not read or not words <= {"0", "1"}:
        raise InputError(f"{file.name}: DIM_extreme must be true, false or blank.")
    dimensions = {}
    for name, own in value_columns.items():
        numbers, marks = [read[column].numbers() for column in own], flags[extreme[name]]
        adjustment = numbers.pop() if plausible else np.zeros(len(numbers[0]))
        accepted = ("0",) if plausible else ("0", "1")
        dimensions[key(name)] = ScoredDimension(
            name,
            np.mean(numbers, axis=0) + adjustment,
            adjustment,
            np.array([code_key(text) in accepted for text in marks.levels])[marks.finish()],
            given[f"{name}_scale"],
            _link_error(file.name, name, given[f"{name}_link_se"]),
        )
    conditioned = parse_missing(given["conditioned_on"])
    chosen = {name: read[column] for name, column in kept.items()}
    return ScoreFile(file.name, dimensions, conditioned, record, chosen)
