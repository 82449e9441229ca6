"""Weighted means by group, with design-based errors."""

from dataclasses import dataclass

import numpy as np

from rasch_cli.core.survey.variance import FEWEST_UNITS
from rasch_cli.model.arrays import Floats, Ints


@dataclass(frozen=True)
class GroupMeans:
    """Per group. `se` is NaN with too few persons or clusters, or a few with all the weight."""

    n: Ints
    mean: Floats
    se: Floats


class Sample:
    """Persons' groups (−1 for none), weights and clusters."""

    def __init__(self, groups: Ints, count: int, weights: Floats, clusters: Ints | None) -> None:
        self._groups, self._count = np.maximum(groups, 0), count
        self._weights = weights / weights.max() * (groups >= 0)
        # A unit is a cluster's persons within one group, or a single person.
        self._units, self._group_of_unit = np.arange(len(groups)), self._groups
        if clusters is not None:
            keys, self._units = np.unique(clusters * count + self._groups, return_inverse=True)
            self._group_of_unit = keys % count

    def means(self, values: Floats) -> GroupMeans:
        """Of the values that are not NaN, with the linearised error of a ratio."""
        groups, count = self._groups, self._count
        weights, values = self._weights * np.isfinite(values), np.nan_to_num(values)
        total = np.bincount(groups, weights, count)
        total[total == 0] = np.nan
        mean = np.bincount(groups, weights * values, count) / total
        deviations = np.bincount(self._units, weights * (values - np.nan_to_num(mean)[groups]))
        sizes = np.bincount(self._units, weights)
        units = np.bincount(self._group_of_unit, sizes > 0, count)
        effective = total**2 / np.maximum(np.bincount(self._group_of_unit, sizes**2, count), 1e-300)
        units[(units < FEWEST_UNITS) | (effective < FEWEST_UNITS / 2)] = np.nan
        squares = np.bincount(self._group_of_unit, deviations**2, count)
        n = np.bincount(groups[weights > 0], minlength=count)
        return GroupMeans(n, mean, np.sqrt(squares * units / (units - 1)) / total)
