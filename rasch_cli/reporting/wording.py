"""How `check` and the report put the item checks into words."""

from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from typing import Any

from rasch_cli.errors import listing

MOST_NAMES = 8
FLAGS = {
    "negative": "Scores run against the rest, and may need another key or reversing",
    "underfit": "Answers are less predictable than the model expects (underfit)",
    "overfit": "Answers are more predictable than the model expects (overfit)",
    "multidimensional": "A dimension holds more than one trait, and the second shows most in",
    "dependent": "Answers depend on another item’s, beyond what both measure",
    "dif": "Difficulty differs between groups of equal standing (DIF)",
    "nonuniform_dif": "Steepness differs between groups (non-uniform DIF)",
}
REMEDIES = {
    "negative": "Settle that first, since it can raise other flags on sound items.",
    "dependent": "To score such items as one, give them the same testlet in the codebook.",
    "multidimensional": "Give the second trait’s items their own dimension in the codebook.",
    "dif": "To give each group its own steps, name their column under split_by in the codebook.",
    "nonuniform_dif": "split_by mends that only for items with several steps; drop a binary one.",
}
TESTS = {
    "fit": "item fit",
    "dependence": "dependence",
    "dimensionality": "dimensionality",
    "dif": "DIF",
    "nonuniform_dif": "non-uniform DIF",
    "item_trait": "the item–trait chi-square",
    "t_test": "Smith’s t-tests",
    "person_fit": "person fit",
}
ROUTED = (
    "Answers decided which items came next in {}. Outfit, fit residuals, item–rest correlations, "
    "chi-squares, loadings, t-tests, alpha, person fit and non-uniform DIF are not valid there, "
    "and were not tested."
)
Row = dict[str, Any]


def names(listed: Iterable[str]) -> str:
    return listing(dict.fromkeys(listed), MOST_NAMES)


def marked(rows: Iterable[Row], column: str) -> dict[str, list[Row]]:
    """The rows under each word of a column, in which words are joined by `|`."""
    found: dict[str, list[Row]] = {}
    for row in rows:
        for word in filter(None, row[column].split("|")):
            found.setdefault(word, []).append(row)
    return found


def flag_sentences(items: Sequence[Row]) -> Iterator[str]:
    """From the rows of the item table: what each flag means, its items, and its remedy."""
    found = marked(items, "flag")
    for word in (word for word in {**FLAGS, **found} if word in found):
        sentence = f"{FLAGS.get(word, word)}: {names(row['item'] for row in found[word])}."
        yield f"{sentence} {REMEDIES.get(word, '')}".strip()


def gaps(items: Sequence[Row], column: str) -> list[str]:
    """Each test in `untested` or `inconclusive`, with where: whole dimensions, or else items."""
    sizes, found = Counter(row["dimension"] for row in items), []
    for word, rows in marked(items, column).items():
        whole = dict(Counter(row["dimension"] for row in rows).items() & sizes.items())
        where = names(row["dimension" if row["dimension"] in whole else "item"] for row in rows)
        found.append(TESTS.get(word, word) + ("" if len(rows) == len(items) else f" ({where})"))
    return found
