"""The columns in which parameter tables and score tables record a sampling design."""

from collections.abc import Callable, Mapping
from dataclasses import asdict

from rasch_cli.errors import InputError
from rasch_cli.formats.codebook.codes import format_missing, parse_missing
from rasch_cli.formats.io.cells import number, text_of
from rasch_cli.model.design import DesignRecord

IN_SCORES = {
    "weight": "weighted_by",
    "cluster": "clustered_by",
    "strata": "stratified_by",
    "replicates": "replicated_by",
    "replicate_factor": "replicate_factor",
    "fay": "fay",
    "jackknife": "jackknifed_by",
    "count": "counted_by",
}
IN_PARAMETERS = {field: f"fit_{field}" for field in IN_SCORES}


def record_cells(record: DesignRecord, columns: Mapping[str, str]) -> dict[str, str]:
    """The text of each of the `columns` that has something to record."""
    cells = asdict(record) | {
        "jackknife": format_missing(record.jackknife),
        "replicate_factor": record.replicate_factor or None,
    }
    return {columns[field]: text for field, value in cells.items() if (text := text_of(value))}


def read_record(name: str, cell: Callable[[str], str], columns: Mapping[str, str]) -> DesignRecord:
    """`cell` gives a column's one value in the table called `name`, or nothing."""
    texts = {field: cell(column) for field, column in columns.items()}
    fay, factor = number(texts["fay"]), number(texts["replicate_factor"]) or 0.0
    jackknife = parse_missing(texts["jackknife"])
    scaled = factor > 0 or (fay is not None and 0 <= fay < 1)
    if len(jackknife) not in (0, 2) or (texts["replicates"] and not scaled):
        raise InputError(f"{name}: its record of the replicates is damaged. Make the table again.")
    weight, cluster, strata, replicates = (texts[field] for field in list(columns)[:4])
    return DesignRecord(weight, cluster, strata, replicates, factor, fay, jackknife, texts["count"])
