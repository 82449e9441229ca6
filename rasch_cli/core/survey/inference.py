"""Tests and intervals on a design's degrees of freedom, which may be infinite."""

import numpy as np

from rasch_cli.model.arrays import Floats

# Beyond this many degrees of freedom, t is normal to every digit that is printed.
MANY_DF = 1e9


def _finite(df: Floats | float) -> Floats:
    return np.fmin(df, MANY_DF)


def two_sided_p(t: Floats, df: Floats | float) -> Floats:
    from scipy.special import stdtr

    return 2 * stdtr(_finite(df), -np.abs(t))


def interval_factor(df: Floats | float) -> Floats:
    """Standard errors on each side of a 95% interval."""
    from scipy.special import stdtrit

    return stdtrit(_finite(df), 0.975)


def wald_p(wald: float, size: int, df: float) -> float:
    """For a Wald statistic of `size` contrasts, by Korn and Graubard's adjusted F."""
    from scipy.special import fdtrc

    df = float(_finite(df))
    rest = max(df - size + 1, 1)
    return float(fdtrc(size, rest, wald * rest / (size * df)))


def combined_df(variances: Floats, df: Floats) -> Floats:
    """Satterthwaite's degrees of freedom of a sum of variances, along the first axis."""
    spread = (variances**2 / _finite(df)).sum(axis=0)
    return variances.sum(axis=0) ** 2 / np.where(spread > 0, spread, np.nan)


def holm(p: Floats) -> Floats:
    """Holm's adjustment over the p-values that are not NaN."""
    order = np.argsort(p)[: np.isfinite(p).sum()]
    adjusted = np.full(len(p), np.nan)
    adjusted[order] = np.maximum.accumulate(p[order] * np.arange(len(order), 0, -1))
    return np.minimum(adjusted, 1)
