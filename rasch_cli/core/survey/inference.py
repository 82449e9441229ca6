"""Tests and intervals on a design's degrees of freedom, which may be infinite."""

import math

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


def largest_sd(sd: float, df: int) -> float:
    """The upper 99% confidence limit for the sd of a normal population."""
    from scipy.special import chdtri

    return sd * math.sqrt(df / chdtri(df, 0.99))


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


def chi_square_p(statistic: float, df: float) -> float:
    """The upper tail for a whole number of degrees of freedom, as a finite sum of Poisson terms.

    Every `check` needs it, and importing SciPy would take a quarter of a typical run.
    """
    if not (statistic > 0 and df > 0):
        return 1.0 if statistic == 0 and df > 0 else math.nan
    half, powers = statistic / 2, np.arange(df / 2 - 1, -0.25, -1).tolist()
    terms = (math.exp(k * math.log(half) - half - math.lgamma(k + 1)) for k in powers)
    return min(1.0, math.fsum(terms) + df % 2 * math.erfc(math.sqrt(half)))


def binomial_interval(hits: int, trials: int) -> tuple[float, float]:
    """Clopper and Pearson's exact 95% interval for a share."""
    from scipy.special import betaincinv

    if not trials:
        return math.nan, math.nan
    lower = betaincinv(hits, trials - hits + 1, 0.025) if hits else 0.0
    upper = betaincinv(hits + 1, trials - hits, 0.975) if hits < trials else 1.0
    return float(lower), float(upper)
