"""Rated items: each is an item of the table under one level of each of its facets."""

from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from rasch_cli.model.arrays import Bools, Floats, Ints
from rasch_cli.model.layout import Layout


class Level(NamedTuple):
    """One rater, task or occasion."""

    facet: str
    label: str


@dataclass(frozen=True)
class Severity:
    """What a level adds to every step that it rates in one dimension, and on how many ratings."""

    dimension: str
    level: Level
    value: float
    se: float = float("nan")
    n: float = float("nan")


class Facets:
    """The arithmetic between one dimension's rated items and their items and levels.

    Rated item v is item `item[v]` of `base`, and `has[v]` marks its `levels`. Arrays of steps,
    categories or levels are taken along their first axis.
    """

    def __init__(self, base: Layout, item: Ints, levels: list[Level], has: Bools) -> None:
        self.base, self.item, self.levels, self.has = base, item, levels, has
        self.layout = layout = Layout(base.m[item])
        self.base_step = base.step_start[item[layout.item_of_step]] + layout.step_number - 1
        self.base_category = base.category_start[item[layout.item_of_category]] + layout.score
        names = np.array([level.facet for level in levels])
        # [facets, levels]
        self.of_facet: Bools = np.array([names == name for name in dict.fromkeys(names.tolist())])

    @cached_property
    def design(self) -> Floats:
        """[rated items, items and then levels]: what each one's location is the sum of."""
        return 1.0 * np.hstack([self.item[:, None] == np.arange(self.base.n_items), self.has])

    def combine(self, steps: Floats, severities: Floats) -> Floats:
        return steps[self.base_step] + (self.has @ severities)[self.layout.item_of_step]

    def item_sums(self, per_rated_item: Floats) -> Floats:
        return self.design[:, : self.base.n_items].T @ per_rated_item

    def origins(self, held: Bools) -> Floats:
        """[facets, levels]: weights that average a facet's `held` levels, or all if it has none."""
        chosen = self.of_facet & (held | ~(self.of_facet & held).any(axis=1, keepdims=True))
        return chosen / chosen.sum(axis=1, keepdims=True)

    def _locate(self, held: Bools) -> Floats:
        """[items and then levels, rated items]: undoes `design`, with each facet's origin at 0."""
        origins = np.pad(self.origins(held), ((0, 0), (self.base.n_items, 0)))
        products = self.design.T @ self.design + origins.T @ origins
        return np.linalg.pinv(products, hermitian=True) @ self.design.T

    def separate(self, xi: Floats, held: Bools) -> tuple[Floats, Floats]:
        """The items' steps and the severities, of which the `origins` are 0. It is linear."""
        severities = self._locate(held)[self.base.n_items :] @ self.layout.item_means(xi)
        plain = xi - (self.has @ severities)[self.layout.item_of_step]
        return plain[np.unique(self.base_step, return_index=True)[1]], severities

    @cached_property
    def centring(self) -> Floats:
        """Weights on the rated steps that give the items' mean location."""
        items = self._locate(np.zeros(len(self.levels), bool))[: self.base.n_items]
        return (items.mean(axis=0) / self.layout.m)[self.layout.item_of_step]
