"""Tell a table's header from the title rows above it and the label rows below it."""

from collections.abc import Collection, Sequence

from rasch_cli.errors import InputError, listing
from rasch_cli.formats.io.cells import clean, is_blank, number
from rasch_cli.model.instrument import key

ROWS_EXAMINED = 40
# One expected name marks the header only among this many filled rows; later, it may be a value.
TITLE_ROWS = 4


def matches(row: Sequence[str], expected: Collection[str]) -> int:
    return len({key(clean(cell)) for cell in row}.intersection(expected))


def _is_data(rows: Sequence[Sequence[str]], at: int, names: Collection[str] = ()) -> bool:
    """Whether most of a row's cells, but for `names`, are numbers or recur in their column."""
    others = [row for row in rows if row != rows[at]]
    values = [
        number(cell.strip()) is not None or any(k < len(row) and row[k] == cell for row in others)
        for k, cell in enumerate(rows[at])
        if cell.strip() and key(clean(cell)) not in names
    ]
    return 2 * sum(values) >= max(len(values), 1)


def find_header(rows: Sequence[Sequence[str]], expected: Collection[str]) -> int:
    """The first row with most of the expected names, or else the first that is mostly filled.

    Further down, a row needs a name in words, since responses can look like items named 1, 2, 3.
    It must not look like data either, where a cell may happen to read `Value` or `Score`.
    """
    filled = [sum(bool(cell.strip()) for cell in row) for row in rows]
    full = [k for k, count in enumerate(filled) if 2 * count > max(filled)] or [0]
    words = {name for name in expected if number(name) is None}
    found = [
        matches(row, expected)
        if k <= full[0] or (matches(row, words) and not _is_data(rows, k, expected))
        else 0
        for k, row in enumerate(rows)
    ]
    if max(found) > 1:
        return found.index(max(found))
    return next((k for k in full[:TITLE_ROWS] if found[k]), full[0])


def label_rows(following: Sequence[Sequence[str]]) -> int:
    """How many of the rows after the header are Qualtrics' question texts and import ids."""
    for k, row in enumerate(following[:2]):
        if any(cell.lstrip().startswith('{"ImportId"') for cell in row):
            return k + 1
    return int(bool(following) and not {"Response ID", "Start Date"}.isdisjoint(following[0]))


def refuse_headless(name: str, rows: Sequence[Sequence[str]]) -> None:
    """Refuse a table whose first row repeats itself, and looks like the answers below it."""
    cells = [cell.strip() for cell in rows[0] if not is_blank(cell.strip())]
    if len(set(cells)) < len(cells) and _is_data(rows, 0):
        raise InputError(
            f"{name} has no header row: it begins {listing((cell[:20] for cell in cells), 6)}. "
            "Add a first row that names the columns."
        )
