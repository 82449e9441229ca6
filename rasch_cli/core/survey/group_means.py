"""Weighted means by group, with design-based errors."""

from dataclasses import dataclass

import numpy as np

from rasch_cli.core.survey.variance import FEWEST_UNITS, covariance, design_size, lack_of_support
from rasch_cli.model.arrays import Floats, Ints
from rasch_cli.model.design import SamplingDesign


@dataclass(frozen=True)
class GroupMeans:
    """Per group. `se` is NaN with too few persons or clusters, or a few with all the weight."""

    n: Ints
    mean: Floats
    se: Floats
    df: Floats


class Sample:
    """Each row's group (−1 for none), the row of each person, and the persons' design."""

    def __init__(self, groups: Ints, count: int, rows: Ints, design: SamplingDesign) -> None:
        self._rows, self._design = rows, design
        counted = True if design.weights is None else design.weights > 0
        self._members = [np.flatnonzero((groups[rows] == g) & counted) for g in range(count)]

    def _mean(self, members: Ints, values: Floats) -> tuple[int, float, float, float]:
        members = members[np.isfinite(values[members])]
        if not len(members):
            return 0, np.nan, np.nan, np.nan
        design, own = self._design.persons(members), values[members]
        weights = np.ones(len(own)) if design.weights is None else design.weights
        mean = weights @ own / weights.sum()
        if lack_of_support(design, np.ones(len(own)), FEWEST_UNITS // 2):
            return len(own), mean, np.nan, np.nan
        influence = (own - mean)[:, None] / weights.sum()
        variance = covariance(design, lambda rows: influence[rows], len(own), 100_000)[0, 0]
        size = design_size(design, len(own))
        if not (size.clusters or size.strata or size.replicates):
            variance *= len(own) / (len(own) - 1)
        return len(own), mean, np.sqrt(variance), size.df

    def means(self, values: Floats) -> GroupMeans:
        """Of the values that are not NaN, with the linearised error of a ratio."""
        found = [self._mean(members, values[self._rows]) for members in self._members]
        return GroupMeans(*map(np.array, zip(*found)))
