"""A group's statistics in each wave, and their changes, with all three parts of their errors.

By Rubin's (1987) rules over M plausible values, the variance is the mean sampling variance plus
(1 + 1/M) times the variance between them. Link error is added to that. Two waves' sampling errors
are correlated through the clusters, persons or replicates that they share.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace

import numpy as np

from rasch_cli.core.survey.inference import combined_df
from rasch_cli.core.survey.statistics import Distribution, Statistics, contrast_rows
from rasch_cli.core.survey.variance import FEWEST_UNITS, design_size, lack_of_support
from rasch_cli.model.arrays import Floats, Ints, spans
from rasch_cli.model.design import SamplingDesign
from rasch_cli.model.link_errors import LinkErrors

# Draws are taken in batches of at most this many values.
BATCH_CELLS = 2_500_000
# A group's own mix of items is passed over where it adds under this share to the sampling variance.
LEAST_OF_FORMS = 0.01
# Replicates stand among the units as negative numbers, and those that come numbered below the rest.
_NUMBERED_REPLICATES = -(1 << 40)


@dataclass(frozen=True)
class Wave:
    """One dimension in one wave. `values` is [draws, persons], and NaN where there is none.

    `units` numbers each person's cluster, or the person, alike in all waves; −1 matches nothing.
    `adjustment` turns a person's mean plausible value into their influence on the latent mean.
    With `by_influence` the mean is found from that alone, and `drawn_afresh` then says whether the
    draws of the population add to its error. Waves with one `joint` name were drawn together.
    `replicates` numbers the replicates alike in all waves. Without it, sets of one size match.
    `loadings` are the persons' on each error that items share, about their mean in the wave.
    """

    values: Floats
    design: SamplingDesign
    units: Ints
    link_se: float = 0.0
    link_errors: LinkErrors = LinkErrors()
    adjustment: Floats | None = None
    by_influence: bool = False
    drawn_afresh: bool = True
    joint: str = ""
    replicates: Ints | None = None
    loadings: Mapping[str, Floats] = field(default_factory=dict)


@dataclass
class Estimates:
    """Each is per statistic, with NaN for blanks."""

    n: int
    estimate: Floats
    se: Floats
    se_sampling: Floats
    se_imputation: Floats
    se_link: Floats
    df: Floats
    change: Floats = field(init=False)
    change_se: Floats = field(init=False)

    def __post_init__(self) -> None:
        self.change, self.change_se = np.full((2, len(self.estimate)), np.nan)


class _Domain:
    """A group, or a difference of two, in one wave. `signed` lists each one's sign and persons."""

    def __init__(self, wave: Wave, signed: Sequence[tuple[int, Ints]], wanted: Statistics) -> None:
        self.wave, self.signed, self.wanted = wave, signed, wanted
        self.persons = np.concatenate([persons for _, persons in signed])
        self.design = wave.design.persons(self.persons)
        self._designs = (
            [self.design] if len(signed) == 1 else [wave.design.persons(p) for _, p in signed]
        )
        sizes = [len(persons) for _, persons in signed]
        self.supported = not any(
            lack_of_support(design, np.ones(size), FEWEST_UNITS // 2)
            for design, size in zip(self._designs, sizes)
        )
        self.df = design_size(self.design, len(self.persons)).df
        self.draws: list[Floats] = []
        self.variances: list[Floats] = []
        self.effects: list[Floats] = []

    def units(self) -> Ints:
        """What each row of deviations stands for."""
        if replicates := self.design.replicates:
            if self.wave.replicates is not None:
                return _NUMBERED_REPLICATES - self.wave.replicates
            return -2 - replicates.size**2 - np.arange(replicates.size)
        units, clusters = self.wave.units[self.persons], self.design.clusters
        return units if clusters is None else units[np.unique(clusters, return_index=True)[1]]

    def _parts(self, values: Floats, wanted: Statistics) -> list[tuple[int, Distribution]]:
        return [
            (
                sign,
                Distribution(
                    values.take(persons, axis=1).astype(float, copy=False), design, wanted
                ),
            )
            for (sign, persons), design in zip(self.signed, self._designs)
        ]

    def add(self, draws: slice) -> Floats | None:
        """Take in some draws, and return their rows of deviations."""
        if not len(values := self.wave.values[draws]):
            return None
        parts = self._parts(values, self.wanted)
        self.draws.append(np.sum([sign * one.estimates for sign, one in parts], axis=0))
        if self.wave.link_se or self.wave.link_errors.deviations or self.wave.loadings:
            self.effects.append(np.array([sign * one.shift_effects() for sign, one in parts]))
        rows = contrast_rows(parts, self.design)
        self.variances.append(np.einsum("usm,usm->sm", rows, rows))
        return rows

    def influence(self) -> tuple[float, Floats]:
        """The mean of the persons' influence values, and its rows of deviations."""
        assert self.wave.adjustment is not None
        values = np.zeros((1, len(self.wave.adjustment)))
        for draw in self.wave.values:
            values[0, self.persons] += draw[self.persons]
        values[0, self.persons] /= len(self.wave.values)
        values[0, self.persons] += self.wave.adjustment[self.persons]
        parts = self._parts(values, Statistics())
        mean = sum(sign * one.mean[0] for sign, one in parts)
        return mean, contrast_rows(parts, self.design)[:, 0, 0]

    def _form_errors(self, effects: Floats) -> list[LinkErrors]:
        """For each statistic, the link error of groups that took other items than the whole wave.

        `effects` [groups, statistics] are those of moving each group's values by 1.
        """
        loadings = self.wave.loadings
        means = [
            [np.average(own[persons], weights=design.weights) for own in loadings.values()]
            for (_, persons), design in zip(self.signed, self._designs)
        ]
        deviations = effects.T @ np.array(means)
        matters = (deviations**2).sum(axis=1) > LEAST_OF_FORMS * self.sampling
        return [
            LinkErrors(tuple(zip(loadings, own.tolist())) if kept else ())
            for own, kept in zip(deviations, matters)
        ]

    def finish(self) -> Estimates:
        self.by_draw, count = np.hstack(self.draws), len(self.wave.values)
        self.between = _between(self.by_draw) * self.wave.drawn_afresh
        estimate, imputation = self.by_draw.mean(axis=1), (1 + 1 / count) * self.between
        self.sampling = np.hstack(self.variances).mean(axis=1)
        effects = np.zeros((len(self.signed), len(estimate)))
        effects = np.dstack(self.effects).mean(axis=2) if self.effects else effects
        # The wave's own link error cancels between groups.
        self.effect, self.forms = effects[0] * (len(effects) == 1), self._form_errors(effects)
        if self.wave.by_influence:
            estimate[0], rows = self.influence()
            self.sampling[0], imputation = rows @ rows, self.between / count
        self.imputation, link = imputation, (self.effect * self.wave.link_se) ** 2
        for s, forms in enumerate(self.forms):
            if forms.deviations:
                common = self.wave.link_errors.scaled(self.effect[s])
                link[s] = max(link[s] + (common + forms).se ** 2 - common.se**2, 0)
        variances = np.array([self.sampling, imputation, link]) * (1 if self.supported else np.nan)
        df = np.array([[self.df], [max(count - 1, 1)], [self.wave.link_errors.df]])
        errors = np.sqrt([variances.sum(axis=0), *variances])
        freedom = np.minimum(combined_df(variances, df), self.df)
        return Estimates(len(self.persons), estimate, *errors, df=freedom)  # type: ignore[misc]


def _between(by_draw: Floats) -> Floats:
    return by_draw.var(axis=1, ddof=1) if by_draw.shape[1] > 1 else np.zeros(len(by_draw))


def _matched(first: Ints, second: Ints) -> tuple[Ints, Ints]:
    """The places of the units that stand once in each."""
    once = []
    for units in (first, second):
        labels, places, counts = np.unique(units, return_index=True, return_counts=True)
        once.append(places[(counts == 1) & (labels != -1)])
    _, a, b = np.intersect1d(first[once[0]], second[once[1]], True, return_indices=True)
    return once[0][a], once[1][b]


def _link_variance(now: _Domain, then: _Domain) -> Floats:
    """Of the change, less the noise in the waves' own items, which their sampling errors hold."""
    errors = now.wave.link_errors, then.wave.link_errors
    a, b = (
        np.where(own.effect.any(), own.effect, other.effect)
        for own, other in ((now, then), (then, now))
    )
    apart = [
        LinkErrors.combined(zip((x, -y, 1, -1), (*errors, *forms))).se
        for x, y, *forms in zip(a.tolist(), b.tolist(), now.forms, then.forms)
    ]
    return np.maximum(np.square(apart) - (a * errors[0].noise) ** 2 - (b * errors[1].noise) ** 2, 0)


def _change_error(
    now: _Domain, then: _Domain, shared: tuple[Ints, Ints], products: list[Floats]
) -> tuple[Floats, Floats]:
    """And its degrees of freedom, which are few where it rests on a link through few items."""
    sampling, imputation = now.sampling + then.sampling, now.imputation + then.imputation
    simulation = now.between / len(now.wave.values) + then.between / len(then.wave.values)
    if now.wave.joint and now.wave.joint == then.wave.joint:
        count, between = len(now.wave.values), _between(now.by_draw - then.by_draw)
        imputation, simulation = (1 + 1 / count) * between, between / count
    if products:
        sampling = sampling - 2 * np.hstack(products).mean(axis=1)
    variance = sampling.clip(0) + imputation
    if products and now.wave.adjustment is not None and then.wave.adjustment is not None:
        # Waves drawn apart hide how alike their persons are, which the influence values do not.
        a, b = now.influence()[1], then.influence()[1]
        variance[0] = max(a @ a + b @ b - 2 * a[shared[0]] @ b[shared[1]], 0) + simulation[0]
    variances = np.array([variance, _link_variance(now, then)])
    apart = now.wave.link_errors + then.wave.link_errors.scaled(-1)
    df = combined_df(variances, np.array([[now.df], [apart.df]]))
    return np.sqrt(variances.sum(axis=0)), df


def compare(
    waves: Sequence[Wave],
    members: Sequence[Sequence[tuple[int, Ints]]],
    wanted: Statistics,
    previous: bool,
) -> list[Estimates]:
    """`members` has, for each wave, the signs and persons of one group or of two to subtract.

    Change counts from the first wave in which the group has persons, or from the `previous` one.
    """
    domains = {
        w: _Domain(wave, signed, wanted)
        for w, (wave, signed) in enumerate(zip(waves, members))
        if all(len(persons) for _, persons in signed)
    }
    present = list(domains)
    bases = dict(zip(present[1:], present if previous else present[:1] * len(present)))
    units = {w: domain.units() for w, domain in domains.items() if bases}
    shared = {w: _matched(units[w], units[base]) for w, base in bases.items()}
    products: dict[int, list[Floats]] = {w: [] for w in bases}
    cells = sum(len(domain.persons) for domain in domains.values()) * len(wanted.names)
    for draws in spans(
        max(len(wave.values) for wave in waves), max(1, BATCH_CELLS // max(cells, 1))
    ):
        rows = {w: domain.add(draws) for w, domain in domains.items()}
        for w, base in bases.items():
            now, then = rows[w], rows[base]
            if now is not None and then is not None and len(shared[w][0]):
                both = min(now.shape[2], then.shape[2])
                pairs = now[shared[w][0], :, :both], then[shared[w][1], :, :both]
                products[w].append(np.einsum("usm,usm->sm", *pairs))
    blank = Estimates(0, *np.full((6, len(wanted.names)), np.nan))
    found = [domains[w].finish() if w in domains else replace(blank) for w in range(len(waves))]
    for w, base in bases.items():
        found[w].change = found[w].estimate - found[base].estimate
        if domains[w].supported and domains[base].supported:
            found[w].change_se, df = _change_error(
                domains[w], domains[base], shared[w], products[w]
            )
            found[w].df = np.fmin(found[w].df, df)
    return found
