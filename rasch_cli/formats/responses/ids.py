"""Find the column that names persons, and the persons that it names twice."""

import re
from collections.abc import Collection, Sequence

import numpy as np

from rasch_cli.errors import InputError
from rasch_cli.formats.io import arrow
from rasch_cli.formats.io.columns import PersonColumn, combined, first_places, read_columns
from rasch_cli.formats.io.labels import like
from rasch_cli.formats.io.sources import Source
from rasch_cli.formats.responses.raw_file import Request
from rasch_cli.model.arrays import Bools, Floats, Ints
from rasch_cli.model.instrument import key

NO_ID = "none"
_PERSONS = ("person", "respondent", "student", "subject", "participant")
_OTHERS = ("examinee", "candidate", "pupil", "learner", "child", "patient", "user", "subj", "resp")
# In order of preference and without separators. A case or a record may be less than a person.
_ID_NAMES = (
    "id",
    *(f"{who}id" for who in (*_PERSONS[:2], "response", *_PERSONS[2:])),
    *_PERSONS,
    *(f"{who}id" for who in _OTHERS),
    *(f"id{who}" for who in (*_PERSONS, *_OTHERS)),
    *("cntstuid", "stidstd", "idstud", "seqid"),  # PISA, TIMSS and PIRLS, and PIAAC.
    *("examinee", "subj", "pid", "uid", "caseid", "recordid"),
)
# What pandas and readr call a first column that has no name.
UNNAMED = ("", "unnamed: 0", "...1")

# So many columns are tried for one that explains repeated ids.
MOST_TRIED = 30
# An id's rows are one person's if alike by so many standard errors. So many repeats would show it.
ERRORS, FEWEST_REPEATS = 2.5, 60
# Names that say what such a column is, whatever the answers show.
_PLACE = re.compile("school|class(room)?($|[^a-z]|id)|country|clinic($|[^a-z]|id)|hospital")
_RATER = re.compile("rater|judge|marker|examiner|scorer|grader")
_KEY_ROW = (
    r"(?i)^\W*(((answer|scoring|master|test)[ _.-]?)?keys?([ _.-]?\d|[ _.-]([a-z]|form.{0,4}))?"
    r"|(correct|right)([ _.-]?(answer|response|option)s?)?|answers?|solutions?)\W*$"
)


def id_columns(source: Source) -> list[int]:
    """The columns that are named like an id, the likeliest first."""
    bare = [re.sub(r"[\s._-]", "", key(name)) for name in source.header]
    found = [column for column, name in enumerate(bare) if name in _ID_NAMES]
    return sorted(found, key=lambda column: _ID_NAMES.index(bare[column]))


def find_id(source: Source, request: Request) -> int | None:
    if request.id == NO_ID and source.find(NO_ID) is None:
        return None
    if request.id is not None:
        return source.require(request.id, "Name the id column with --id.")
    items = set(map(key, request.items or ()))
    others = items | set(map(key, [*request.columns, *request.optional]))
    for column in id_columns(source):
        if key(source.header[column]) not in items:
            return source.find(source.header[column])
    if source.index is not None and key(source.header[source.index]) not in others:
        return source.index
    return 0 if key(source.header[0]) in UNNAMED else None


def repeated_ids(ids: PersonColumn) -> Bools:
    """The persons whose id has been used before."""
    repeated = np.zeros(len(ids.array), bool)
    if arrow.is_number(ids.array.type):
        numbers = arrow.floats(ids.array)
        if (np.diff(numbers) > 0).all() and numbers[-1] < 2**53:
            return repeated
    # Sorted hashes clear most files in a tenth of the memory that a dictionary of ids takes.
    if np.diff(np.sort(arrow.text_hashes(ids.keys()))).all():
        return repeated
    numbered, blank = ids.numbered()
    repeated = ~blank
    repeated[first_places(numbered)] = False
    return repeated


def refuse_key_rows(ids: PersonColumn) -> None:
    """Scanning and item analysis programs put the right answers in a row of their own."""
    if arrow.is_number(ids.array.type):
        return
    # Each of its names has one of these letters, and ids without any need no closer look.
    lowered = arrow.text_bytes(ids.text)[0] | 32
    if any((lowered == letter).any() for letter in b"ehu"):
        ids.refuse(
            like(ids.text, _KEY_ROW),
            "an answer key stands among the persons",
            "Delete that row, and put its answers in the codebook's column key. If it is a "
            "person, give them another id.",
        )


def _standard_ranks(column: PersonColumn, groups: Ints) -> Floats:
    """The order of a column's values, about the mean of each group, and 0 for a blank."""
    rank = column.groups()[1]
    known = rank >= 0
    means = np.bincount(groups, rank * known) / np.bincount(groups, known).clip(1)
    centred = (rank - means[groups]) * known
    return centred / (centred.std() or 1)


def _one_person(ids: Ints, level: Ints, values: Floats) -> bool | None:
    """Whether an id's rows are alike from one `level` to another; None if too few repeat to tell.

    `values` are centred within the levels. Over unrelated rows, their products average 0.
    """
    _, first, cell = np.unique(combined([ids, level]), return_index=True, return_inverse=True)
    means, person = np.bincount(cell, values) / np.bincount(cell), ids[first]
    squares = np.bincount(person, means**2)
    products = (np.bincount(person, means) ** 2 - squares).sum() / 2
    variance = (squares**2 - np.bincount(person, means**4)).sum() / 2
    if products > ERRORS * np.sqrt(max(variance, 1e-9)):
        return True
    return False if len(first) - len(squares) >= FEWEST_REPEATS else None


def repeats_advice(
    source: Source, known: Sequence[str], items: Collection[str], by_item: bool = False
) -> str:
    """Sentences on the column that tells apart rows with the same `known` ones, if there is one.

    The first known column is the id. In data that are long `by_item`, the second holds the items.
    Raters and schools recur from id to id, which row numbers and the like do not. Several raters
    agree about one person, whereas the pupils who share a number in their schools are unrelated.
    """
    try:
        given = [column for name in known if (column := source.find(name)) is not None]
        marks, passed = set(map(key, items)), set(map(key, known))
        free = [k for k, name in enumerate(source.header) if key(name) not in passed]
        tried = [k for k in free if key(source.header[k]) not in marks][:MOST_TRIED]
        answers = [k for k in free if key(source.header[k]) in marks][:MOST_TRIED] or tried
        read = read_columns(source, {}, list({*given, *tried, *answers}), set())
        labels = [read[column].distinct()[1] for column in given]
        same, others = combined(labels), {k: read[k].distinct()[1] for k in tried}
        found = next(
            k
            for k, own in others.items()
            if 2 * own.max() < len(own) and combined([same, own]).max() + 1 == len(own)
        )
        groups = combined([others[found], *labels[1 : 1 + by_item]])
        ranks = (_standard_ranks(read[k], groups) for k in answers if k != found)
        alike = _one_person(labels[0], others[found], sum(ranks, np.zeros(len(same))))
    except (InputError, IndexError, StopIteration):  # The refusal stands without advice.
        return ""
    name = source.header[found]
    if _PLACE.search(key(name)):
        alike = False
    elif _RATER.search(key(name)):
        alike = True
    rated = f"If rows are ratings, or tasks, that {name} tells apart, fit with --facet {name}. "
    nested = f"If persons are numbered within each {name}, join the two columns into one id. "
    return rated * (alike is not False) + nested * (alike is not True)
