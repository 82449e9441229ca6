"""Put a later calibration on an earlier one's scale through the items that have not drifted."""

from dataclasses import dataclass, replace

import numpy as np

from rasch_cli.core.scaling.drift import find_drift, own_variances
from rasch_cli.core.survey.inference import holm, wald_p
from rasch_cli.errors import Cause, InputError, Notes, NotEstimable, listing, refuse
from rasch_cli.model.arrays import Floats, Ints
from rasch_cli.model.calibration import NAN, Calibration, Metric
from rasch_cli.model.instrument import key

LEAST_CHANGE = 0.3
LEAST_SHAPE_CHANGE, SHAPE_ALPHA = 0.5, 0.01


@dataclass(frozen=True)
class ItemDrift:
    """In fitted logits; a positive change means that the item has become harder."""

    dimension: str
    item: str
    change: float = NAN
    se: float = NAN
    p_holm: float = NAN
    shape_p: float = NAN
    status: str = "new"
    shape_change: float = NAN
    df: float = NAN


class _Side:
    """One of the two calibrations, in fitted logits, with what stands in for blank errors."""

    def __init__(self, calibration: Calibration) -> None:
        self.fitted = fitted = calibration.unaligned()
        self.instrument = instrument = fitted.instrument
        self.cov = []
        for i in range(len(instrument.items)):
            block, errors = fitted.item_cov(i), fitted.xi_se[instrument.layout.steps(i)]
            self.cov.append(np.diag(np.nan_to_num(errors) ** 2) if np.isnan(block).any() else block)
        own = [own_variances(fitted.location_se[part.items] ** 2) for part in instrument.parts]
        variance = np.concatenate(own)
        self.variance = np.where(np.isnan(variance), [c.mean() for c in self.cov], variance)

    def steps(self, item: int, chosen: Ints) -> tuple[Floats, Floats, float]:
        """Some of an item's steps, their covariance, and the variance of their mean."""
        cov, xi = self.cov[item], self.fitted.xi[self.instrument.layout.steps(item)]
        excess = np.bincount(chosen, minlength=len(xi)) / len(chosen) - 1 / len(xi)
        return xi[chosen], cov[np.ix_(chosen, chosen)], self.variance[item] + excess @ cov @ excess


def _common_steps(new: _Side, old: _Side) -> dict[int, tuple[int, Ints, Ints]]:
    """For each item in both: its earlier position, and its matching steps on either side."""
    by_codes = new.fitted.has_codes and old.fitted.has_codes
    common = {}
    for i, item in enumerate(new.instrument.items):
        j = old.instrument.index.get(key(item.name))
        if j is None or key(old.instrument.items[j].dimension) != key(item.dimension):
            continue
        earlier = old.instrument.items[j]
        if by_codes:
            pairs = item.matching_steps(earlier)
        else:  # Without codes on one side, steps can only be matched by their numbers.
            alike = len(item.codes) == len(earlier.codes) and not (item.merged or earlier.merged)
            pairs = {k: k for k in range(len(item.codes) - 1) if alike}
        if pairs:
            common[i] = (j, np.array(list(pairs)), np.array(list(pairs.values())))
    return common


def _shape_test(change: Floats, cov: Floats, df: float) -> tuple[float, float]:
    """The largest change of a centred step, and the p-value of Wald's test that all are 0."""
    centring = np.eye(len(change)) - 1 / len(change)
    values, vectors = np.linalg.eigh(centring @ cov @ centring)
    kept = values > 1e-8 * max(values[-1], 1e-12)
    if not kept.any():
        return NAN, NAN
    wald = ((vectors[:, kept].T @ change) ** 2 / values[kept]).sum()
    return float(np.abs(centring @ change).max()), float(wald_p(wald, int(kept.sum()), df))


def _earlier_metrics(new: Calibration, old: Calibration) -> list[Metric]:
    metrics = dict(zip(map(key, old.instrument.dimensions), old.metrics))
    names = new.instrument.dimensions
    refuse(
        "the earlier table has no such dimension, so no anchors",
        [name for name in names if key(name) not in metrics],
        "Use the same codebook for both waves, or leave the dimension out of the fit.",
        NotEstimable,
    )
    targets = [metrics[key(name)] for name in names]
    slopes = zip(names, new.metrics, targets)
    refuse(
        "the two tables have different slopes (alpha × r), so no shift can link them",
        [name for name, a, b in slopes if abs(a.alpha * a.r / (b.alpha * b.r) - 1) > 1e-4],
        "Calibrate both waves with slope 1.",
    )
    refuse(
        "anchors already hold these dimensions on the earlier scale, and fixed steps cannot drift",
        [
            part.name
            for part, own, target in zip(new.instrument.parts, new.metrics, targets)
            if own.base == target.base and any("anchored" in s for s in new.status[part.steps])
        ],
        Cause.ALREADY_ANCHORED,
    )
    return targets


def link(
    later: Calibration, earlier: Calibration, min_anchors: int, notes: Notes
) -> tuple[Calibration, list[ItemDrift]]:
    targets = _earlier_metrics(later, earlier)
    if np.isnan(later.xi_se).any():
        raise InputError(
            "the later table has blank errors (xi_se), so drift cannot be tested.",
            Cause.BLANK_ERRORS,
        )
    if np.isnan(earlier.xi_se).any():
        notes.warn("the earlier table has blank errors; those steps are taken as known exactly")
    new, old = _Side(later), _Side(earlier)
    instrument, common = new.instrument, _common_steps(new, old)
    df = float(np.fmin(np.fmin(later.method.df, earlier.method.df), np.inf))
    compared = np.empty((4, len(common)))
    for k, (i, (j, now, then)) in enumerate(common.items()):
        after, before = new.steps(i, now), old.steps(j, then)
        change, cov, variance = after[0] - before[0], after[1] + before[1], after[2] + before[2]
        compared[:, k] = change.mean(), variance, *_shape_test(change, cov, df)
    shift, variance, shape_change, shape_p = *compared[:3], holm(compared[3])
    sets = instrument.dimension_of_item[list(common)]
    reshaped = (shape_change >= LEAST_SHAPE_CHANGE) & (shape_p < SHAPE_ALPHA)
    drift = find_drift(shift, variance, sets, ~reshaped, LEAST_CHANGE, df)

    rows = [ItemDrift(item.dimension, item.name) for item in instrument.items]
    for k, i in enumerate(common):
        status = "anchor" if drift.anchor[k] else "drifted"
        tests = drift.change[k], drift.se[k], drift.p_holm[k], shape_p[k]
        rows[i] = ItemDrift(rows[i].dimension, rows[i].item, *tests, status, shape_change[k], df)
    if recoded := [
        r.item for r in rows if r.status == "new" and key(r.item) in old.instrument.index
    ]:
        notes.warn(f"these items have other codes or another dimension now: {listing(recoded)}")
    _check_anchors(rows, instrument.dimensions, min_anchors)
    rows += [
        ItemDrift(item.dimension, item.name, status="dropped")
        for item in old.instrument.items
        if key(item.name) not in instrument.index
    ]

    anchors = [drift.anchor & (sets == d) for d in range(len(targets))]
    moves = np.array([-shift[own].mean() for own in anchors])
    # The jackknife's variance of a mean; a single anchor has only its sampling variance.
    link_variance = [
        shift[own].var(ddof=1) / own.sum() if own.sum() > 1 else variance[own][0] for own in anchors
    ]
    return _moved(new.fitted, targets, moves, link_variance), rows


def _check_anchors(rows: list[ItemDrift], dimensions: list[str], least: int) -> None:
    problems = []
    for name in dimensions:
        kept = sum(row.dimension == name and row.status == "anchor" for row in rows)
        drifted = [row.item for row in rows if row.dimension == name and row.status == "drifted"]
        if kept < least:
            problems.append(f"{name} has {kept}" + f" ({listing(drifted)} drifted)" * bool(drifted))
    refuse(
        f"too few anchors remain, where each dimension needs {least}",
        problems,
        Cause.FEW_ANCHORS,
        NotEstimable,
    )


def _moved(
    fitted: Calibration, targets: list[Metric], moves: Floats, link_variance: list[float]
) -> Calibration:
    metrics = tuple(
        replace(
            own,
            base=target.base,
            link_shift=float(np.nan_to_num(own.link_shift) + move),
            # A chain of links carries the error of each.
            link_se=float(np.sqrt(variance + np.nan_to_num(target.link_se / target.r) ** 2)),
        )
        for own, target, move, variance in zip(fitted.metrics, targets, moves, link_variance)
    )
    xi = fitted.xi + moves[fitted.instrument.dimension_of_step]
    shifted = replace(fitted, xi=xi, metrics=metrics)
    return shifted.with_constants([t.r for t in targets], [t.s for t in targets])
