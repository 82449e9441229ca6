"""Find the items whose location has changed against the others of their set."""

from dataclasses import dataclass

import numpy as np

from rasch_cli.core.survey.inference import holm, two_sided_p
from rasch_cli.model.arrays import Bools, Floats, Ints
from rasch_cli.model.calibration import fingerprint
from rasch_cli.model.instrument import key
from rasch_cli.model.link_errors import LinkErrors

ALPHA = 0.05


@dataclass(frozen=True)
class Drift:
    """Each item's change against the other anchors of its set; NaN where there are none."""

    change: Floats
    se: Floats
    p_holm: Floats
    anchor: Bools


def own_variances(centred: Floats) -> Floats:
    """Variances of independent locations, from their variances about their own mean."""
    count = len(centred)
    if count < 3:
        return 2 * centred
    own = (centred - centred.sum() / (count * (count - 1))) / (1 - 2 / count)
    return np.maximum(own, centred / 2)


def find_drift(
    shift: Floats, variance: Floats, sets: Ints, anchor: Bools, least: float, df: Floats | float
) -> Drift:
    """Drop each set's most changed anchor while any change is significant and at least `least`."""
    anchor = anchor.copy()
    while True:
        others = np.bincount(sets, anchor)[sets] - anchor
        others = np.where(others > 0, others, np.nan)
        change = shift - (np.bincount(sets, shift * anchor)[sets] - shift * anchor) / others
        of_others = np.bincount(sets, variance * anchor)[sets] - variance * anchor
        se = np.sqrt(variance + np.maximum(of_others, 0) / others**2)
        z = np.abs(change) / np.maximum(se, 1e-12)
        p_holm = holm(two_sided_p(z, df))
        failing = np.flatnonzero(anchor & (np.abs(change) >= least) & (p_holm < ALPHA))
        if not len(failing):
            return Drift(change, se, p_holm, anchor)
        worst = {sets[k]: k for k in failing[np.argsort(np.abs(change[failing]))]}
        anchor[list(worst.values())] = False


def jackknife(items: list[str], shift: Floats, weights: Floats) -> LinkErrors:
    """The delete-one-item deviations of the weighted mean shift, under each item's short name."""
    share = weights / weights.sum()
    deviations = share * (shift - share @ shift) / np.sqrt(1 - share)
    return LinkErrors(
        tuple(zip((fingerprint(key(item), 5) for item in items), deviations.tolist()))
    )
