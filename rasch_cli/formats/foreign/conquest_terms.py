"""The tables of a ConQuest show file, one for each term of its model."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, field

from rasch_cli.errors import InputError

_TERM = re.compile(r"\s*TERM \d+: *(.+)")
_ESTIMATE = re.compile(r"\s*(-?\d*\.\d+)(\*?)\s*(\d*\.\d+)?\s*")


@dataclass(frozen=True)
class Row:
    """`levels` is the text before the estimate, which a bottom category lacks.

    An asterisk marks a `constrained` value: one that is anchored, or that makes a sum 0.
    """

    place: str
    levels: str
    estimate: float | None
    error: float
    constrained: bool


@dataclass
class Term:
    """`sign` is −1 for a term that the model subtracts."""

    name: str
    variables: list[str]
    sign: int
    rows: list[Row] = field(default_factory=list)


def _row(place: str, line: str, heading: str) -> Row:
    """Labels may hold spaces and digits, so the fields are found under their headings."""
    start = heading.index("ESTIMATE")
    error = re.compile(r"ERROR\S*").search(heading, start)
    numbers = line[start : error.end() + 1 if error else start + len("ESTIMATE") + 1]
    found = _ESTIMATE.fullmatch(numbers)
    if (numbers.strip() and not found) or line[start - 1 : start].strip():
        raise InputError(f"{place}: the estimate is not under its heading. Write the file again.")
    if found is None:
        return Row(place, line[:start].strip(), None, float("nan"), False)
    value, error_size = float(found[1]), float(found[3] or "nan")
    return Row(place, line[:start].strip(), value, error_size, bool(found[2]))


def read_terms(name: str, lines: Sequence[tuple[str, str]]) -> list[Term]:
    """A term's rows lie between the two rules that follow its heading line."""
    terms: list[Term] = []
    heading, rules = "", 2
    for place, line in lines:
        if begun := _TERM.match(line):
            if rules < 2:
                break
            text = begun[1].strip()
            variables = [part.strip().lower() for part in text.replace("(-)", "").split("*")]
            terms.append(Term(text, variables, -1 if "(-)" in text else 1))
            heading, rules = "", 0
        elif rules == 2 or not line.strip():
            continue
        elif not heading:
            heading = line if "ESTIMATE" in line else ""
        elif line.lstrip().startswith("---"):
            rules += 1
        else:
            terms[-1].rows.append(_row(place, line, heading))
    if not terms:
        raise InputError(f"{name} has no line TERM 1. Is it the text that ConQuest's show writes?")
    if rules < 2:
        raise InputError(f"{name} is cut short in the table of {terms[-1].name}.")
    if len({term.name for term in terms}) < len(terms):
        raise InputError(f"{name} has two tables of one term. Give one run's show file.")
    return terms
