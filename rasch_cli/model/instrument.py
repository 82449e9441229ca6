"""Items, their dimensions, and how raw values become scores."""

import unicodedata
from collections.abc import Collection, Iterable
from dataclasses import dataclass, replace
from fnmatch import fnmatchcase
from functools import cached_property
from typing import TypeAlias

import numpy as np

from rasch_cli.model.layout import Layout

# The raw values that count as score 0, 1, 2, ...
Codes: TypeAlias = tuple[tuple[str, ...], ...]
# The dimension of items that were given none.
DEFAULT_DIMENSION = "all"
# Among the omitted values, this stands for an empty cell.
BLANK = "blank"


def key(name: str) -> str:
    """What two spellings of one name have in common."""
    return unicodedata.normalize("NFC", name.strip().casefold())


def matching(pattern: str, keys: Collection[str]) -> list[str]:
    """The key that is this name, or else those that it matches as a shell pattern."""
    name = key(pattern)
    return [name] if name in keys else [other for other in keys if fnmatchcase(other, name)]


def code_range(low: int, high: int) -> Codes:
    return tuple((str(code),) for code in range(low, high + 1))


@dataclass(frozen=True)
class Marking:
    """How an item of a test is marked.

    With a `key`, its codes are 0 and 1, and any other answer is wrong; `options` are the answers
    that can occur, if they are known. `omitted` values mean seen but unanswered, and count as
    `wrong` or `skip`. Those that no answer follows, by the items' `position`, were not reached.
    """

    key: tuple[str, ...] = ()
    options: tuple[str, ...] = ()
    omitted: tuple[str, ...] = ()
    position: int = 0
    omitted_as: str = "wrong"
    not_reached_as: str = "skip"


@dataclass(frozen=True)
class Item:
    name: str
    dimension: str
    codes: Codes
    missing: tuple[str, ...] = ()
    marking: Marking = Marking()
    # Codes that nobody chose, and that were merged with a neighbour for that reason.
    unused: tuple[str, ...] = ()

    @property
    def merged(self) -> bool:
        return any(len(group) > 1 for group in self.codes)

    @property
    def observed_codes(self) -> Codes:
        return tuple(
            tuple(code for code in group if code not in self.unused) for group in self.codes
        )

    def matching_steps(self, other: "Item") -> dict[int, int]:
        """Which of the other's steps, from 0, lies between the same codes as each of these.

        None does if each item has a code that the other lacks, as when 1–4 was recoded to 0–3.
        A code that went unused does not change the category that it was merged into.
        """
        own, theirs = ([frozenset(map(key, group)) for group in i.codes] for i in (self, other))
        known, others = frozenset().union(*own), frozenset().union(*theirs)
        if not (known <= others or others <= known):
            return {}
        own, theirs = ([frozenset(map(key, g)) for g in i.observed_codes] for i in (self, other))
        places = {sides: k for k, sides in enumerate(zip(theirs, theirs[1:]))}
        return {k: places[sides] for k, sides in enumerate(zip(own, own[1:])) if sides in places}


class Instrument:
    """Items in dimension order, so that a dimension is a slice of items and of steps."""

    def __init__(self, items: Iterable[Item]) -> None:
        self.items = tuple(items)
        self.names = [item.name for item in self.items]
        self.dimensions = list(dict.fromkeys(item.dimension for item in self.items))
        number = {name: d for d, name in enumerate(self.dimensions)}
        self.dimension_of_item = np.array([number[item.dimension] for item in self.items])
        if (np.diff(self.dimension_of_item) < 0).any():
            raise ValueError("items must be grouped by dimension")
        self.layout = Layout(np.array([len(item.codes) - 1 for item in self.items]))
        self.dimension_of_step = self.dimension_of_item[self.layout.item_of_step]
        self._first = np.searchsorted(self.dimension_of_item, np.arange(len(number) + 1)).tolist()

    @cached_property
    def parts(self) -> list["Part"]:
        start = self.layout.step_start.tolist()
        return [
            Part(name, slice(a, b), slice(start[a], start[b]), Layout(self.layout.m[a:b]))
            for name, a, b in zip(self.dimensions, self._first, self._first[1:])
        ]

    @cached_property
    def index(self) -> dict[str, int]:
        """Each item's position, by `key`."""
        return {key(name): i for i, name in enumerate(self.names)}

    def pooled(self) -> "Instrument":
        """The same items as one dimension."""
        return Instrument(replace(item, dimension="pooled") for item in self.items)

    @cached_property
    def step_labels(self) -> list[str]:
        return [f"{item.name} step {k}" for item in self.items for k in range(1, len(item.codes))]


@dataclass(frozen=True)
class Part:
    """One dimension of an instrument."""

    name: str
    items: slice
    steps: slice
    layout: Layout

    @property
    def categories(self) -> slice:
        return slice(self.steps.start + self.items.start, self.steps.stop + self.items.stop)


def by_dimension(items: Iterable[Item], order: Iterable[str]) -> list[Item]:
    """Sort items into the given order of dimensions, keeping their order within each."""
    rank = {name: d for d, name in enumerate(dict.fromkeys(order))}
    return sorted(items, key=lambda item: rank[item.dimension])
