"""Weighted means, sds, percentiles and shares, with the rows that give their sampling variance.

Under replicates each statistic is computed again in every replicate. Otherwise it is linearised,
and a percentile's density comes from Woodruff's (1952) interval.
"""

from dataclasses import dataclass

import numpy as np

from rasch_cli.core.survey.variance import deviations
from rasch_cli.model.arrays import Floats, Ints
from rasch_cli.model.design import Replicates, SamplingDesign

BLOCK = 16_384
# A cumulative weight this close to its target has reached it.
REACHED = 1 - 1e-12


@dataclass(frozen=True)
class Statistics:
    """What to find besides the mean. `levels` are cut-offs, for the shares at or above them."""

    sd: bool = False
    percentiles: tuple[float, ...] = ()
    levels: tuple[float, ...] = ()

    @property
    def names(self) -> list[str]:
        percentiles = (f"p{percent:.15g}" for percent in self.percentiles)
        levels = (f"at_least_{level:.15g}" for level in self.levels)
        return ["mean", *["sd"] * self.sd, *percentiles, *levels]


class Distribution:
    """Some persons' values, [draws, persons]. Results are [..., statistics, draws]."""

    def __init__(self, values: Floats, design: SamplingDesign, wanted: Statistics) -> None:
        self.values, self.design, self.wanted = values, design, wanted
        self.weights = np.ones(values.shape[1]) if design.weights is None else design.weights
        self.total = self.weights.sum()
        self.mean = values @ self.weights / self.total
        self.centred = values - self.mean[:, None]
        self.sd = np.sqrt(self.centred**2 @ self.weights / self.total)
        self.shares = [(values >= level) @ self.weights / self.total for level in wanted.levels]
        self.chances = np.array(wanted.percentiles) / 100
        if wanted.percentiles:
            self.order = np.argsort(values, axis=1)
            self.cumulative = np.cumsum(self.weights[self.order], axis=1)
        self.percentiles = self._quantiles(self.chances)

    def _quantiles(self, chances: Floats) -> Floats:
        """[chances, draws]: the lowest values whose cumulative weight reaches each."""
        found = np.empty((len(chances), len(self.values)))
        for m in range(len(self.values) if len(chances) else 0):
            ranks = np.searchsorted(self.cumulative[m], chances * self.total * REACHED)
            found[:, m] = self.values[m, self.order[m].take(ranks, mode="clip")]
        return found

    @property
    def estimates(self) -> Floats:
        return np.array([self.mean, *[self.sd] * self.wanted.sd, *self.percentiles, *self.shares])

    def shift_effects(self) -> Floats:
        """How each statistic moves when every value rises by 1: for a share, the density."""
        half = 0.25 * self.sd[:, None] + 1e-300
        near = (np.abs(self.values - level) < half for level in self.wanted.levels)
        densities = [inside @ self.weights / (2 * half[:, 0] * self.total) for inside in near]
        ones = np.ones(len(self.values))
        return np.array(
            [ones, *[0 * ones] * self.wanted.sd, *[ones] * len(self.chances), *densities]
        )

    def influence(self) -> Floats:
        """[persons, statistics × draws], whose weighted total is each estimate's error."""
        rows = [self.centred]
        if self.wanted.sd:
            rows.append((self.centred**2 - self.sd[:, None] ** 2) / (2 * self.sd[:, None] + 1e-300))
        effective = self.total**2 / (self.weights @ self.weights)
        half = 2.5 * np.sqrt(self.chances * (1 - self.chances) / effective)
        low, high = (self.chances - half).clip(0), (self.chances + half).clip(max=1)
        slopes = (self._quantiles(high) - self._quantiles(low)) / (high - low)[:, None]
        for percentile, slope in zip(self.percentiles, slopes):
            below = self.values <= percentile[:, None]
            rows.append(((below @ self.weights / self.total)[:, None] - below) * slope[:, None])
        rows += [(self.values >= c) - s[:, None] for c, s in zip(self.wanted.levels, self.shares)]
        scaled = np.concatenate(rows)
        scaled /= self.total
        return scaled.T

    def _replicate_totals(self, replicates: Replicates) -> tuple[Floats, Floats]:
        """Each replicate's weight [R, 1], and its means of the features [R, features, draws]."""

        def features(rows: slice | Ints) -> Floats:
            values, centred = self.values[:, rows], self.centred[:, rows]
            columns = [np.ones((1, values.shape[1])), centred, centred**2]
            columns += [values <= percentile[:, None] for percentile in self.percentiles]
            return np.concatenate([*columns, *(values >= c for c in self.wanted.levels)]).T

        count = self.values.shape[1]
        [moved] = deviations(self.design, features, count, BLOCK)
        below = [(self.values <= q[:, None]) @ self.weights / self.total for q in self.percentiles]
        full = np.concatenate([[1], 0 * self.sd, self.sd**2, *below, *self.shares]) * self.total
        totals = full + moved / np.sqrt(replicates.multiplier)
        weight = np.where(totals[:, :1] > 1e-6 * self.total, totals[:, :1], np.nan)
        return weight, (totals[:, 1:] / weight).reshape(len(totals), -1, len(self.values))

    def _replicate_quantile(
        self, replicates: Replicates, m: int, k: int, weight: Floats, below: Floats
    ) -> Floats:
        """[R]. `below` is each replicate's share up to the full sample's percentile.

        Only the persons near that percentile are searched, in a window that grows until it holds
        every replicate's.
        """
        order, values, cumulative = self.order[m], self.values[m], self.cumulative[m]
        centre = int(np.count_nonzero(values <= self.percentiles[k, m]))
        weight, below = np.nan_to_num(weight), np.nan_to_num(below)
        target, reach = (
            self.chances[k] * weight * REACHED,
            np.abs(below - self.chances[k])[weight > 0].max(),
        )
        while True:
            reach = 2 * reach + 2 / len(order)
            first, last = np.searchsorted(
                cumulative, cumulative[centre - 1] + np.array([-reach, reach]) * self.total
            )
            persons = order[first : last + 1]
            running = replicates.factors[replicates.rows[persons]] * self.weights[persons, None]
            start = below * weight - running[: centre - first].sum(axis=0)
            running = np.cumsum(running, axis=0) + start
            inside = ((start < target) | (first == 0)) & (
                (running[-1] >= target) | (last >= len(order) - 1)
            )
            if (inside | (weight == 0)).all():
                return values[persons.take((running < target).sum(axis=0), mode="clip")]

    def replicate_rows(self) -> Floats:
        """[R, statistics × draws]. A replicate that drops every person counts as no deviation."""
        replicates = self.design.replicates
        assert replicates is not None
        weight, means = self._replicate_totals(replicates)
        shift, square, count = means[:, 0], means[:, 1], len(self.chances)
        columns = [self.mean + shift, *[np.sqrt((square - shift**2).clip(0))] * self.wanted.sd]
        for k in range(count):
            draws = range(len(self.values))
            found = [
                self._replicate_quantile(replicates, m, k, weight[:, 0], means[:, 2 + k, m])
                for m in draws
            ]
            columns.append(np.transpose(found) + 0 * weight)
        columns += list(means[:, 2 + count :].swapaxes(0, 1))
        moved = np.nan_to_num(np.stack(columns, axis=1) - self.estimates)
        return np.sqrt(replicates.multiplier) * moved.reshape(len(moved), -1)


def contrast_rows(parts: list[tuple[int, Distribution]], design: SamplingDesign) -> Floats:
    """[rows, statistics, draws] for a signed sum of groups, whose persons `design` has."""
    shape = (-1, *parts[0][1].estimates.shape)
    if design.replicates:
        return np.reshape(sum(sign * one.replicate_rows() for sign, one in parts), shape)
    # Persons who are their own units lose a degree of freedom to their group's estimate.
    alone = design.clusters is None and design.strata is None
    influence = [
        one.influence() * (sign * np.sqrt(1 + alone / max(len(one.weights) - 1, 1)))
        for sign, one in parts
    ]
    stacked = influence[0] if len(parts) == 1 else np.concatenate(influence)
    rows = deviations(design, stacked.__getitem__, len(stacked), 4 * BLOCK)
    return np.concatenate(list(rows)).reshape(shape)
