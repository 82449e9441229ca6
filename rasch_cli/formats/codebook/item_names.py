"""Guess dimensions from the names of columns."""

import re
from collections import Counter
from collections.abc import Sequence

from rasch_cli.formats.io.small_table import first_spellings
from rasch_cli.model.instrument import DEFAULT_DIMENSION

# Two names with one stem are more often `parent1, parent2` than a scale.
FAMILY = 3
# Tried in turn: the Q7 of Q7_2 or the d1 of d1i4; the A of A1; the mood of mood_sad.
_STEMS = (r"(\D+\d{1,2})\D+\d+\D*$", r"(\D*)\d", r"([^\W_]+)[\W_]")


def guess_dimensions(names: Sequence[str]) -> dict[str, str]:
    """A dimension for each name that shares its stem with enough others."""
    found: dict[str, str] = {}
    for pattern in _STEMS:
        matches = {n: m[1] for n in names if n not in found and (m := re.match(pattern, n))}
        stems = first_spellings(s.strip(" _.-#:") or DEFAULT_DIMENSION for s in matches.values())
        sizes = Counter(stems)
        found |= {name: stem for name, stem in zip(matches, stems) if sizes[stem] >= FAMILY}
    return dict(zip(found, first_spellings(found.values())))
