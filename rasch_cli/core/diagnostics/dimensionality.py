"""Whether a dimension's items measure more than one trait."""

import numpy as np

from rasch_cli.core.diagnostics.dependence import Dependence, beyond_items
from rasch_cli.core.diagnostics.evidence import Verdicts, deviate
from rasch_cli.core.diagnostics.population import GridPopulation
from rasch_cli.model.arrays import Bools, Floats

# The mean, variance and third cumulant of Tracy and Widom's law of a largest eigenvalue.
TRACY_WIDOM = -1.2065, 1.6078, 0.5983
# A contrast's variance as a share of the trait's. Two halves that correlate ρ give (1 − ρ)/(1 + ρ),
# so these stand for about 0.9 and 0.5.
LEAST_CONTRAST, GROSS_CONTRAST = 0.05, 1 / 3


def _without_doubles(flagged: Bools) -> Bools:
    """The items to keep. Two that depend only on each other are a pair and not a trait."""
    alone = flagged.sum(axis=1) == 1
    return ~np.triu(flagged & np.outer(alone, alone)).any(axis=0)


def dimensionality(
    pairs: Dependence, items: slice, slopes: Floats, population: GridPopulation | None, limit: float
) -> Verdicts:
    """Test the largest eigenvalue of the pairs' deviates.

    A contrast of variance s² adds ±s² × weight to each deviate, so the eigenvalue over a row's
    total weight estimates s². Under the model it is that of a random matrix (Johnstone, 2001).
    Unequal `slopes` a on one trait add (a_i − 1)(a_j − 1) Var(θ | answers) × weight, which is
    taken out first.
    """
    kept = _without_doubles(pairs.flagged[items, items]) & pairs.weight[items, items].any(axis=1)
    chosen, nobody = np.flatnonzero(kept), np.zeros(len(kept), bool)
    z, weight, n = (m[items, items][np.ix_(kept, kept)] for m in (pairs.z, pairs.weight, pairs.n))
    partners = np.count_nonzero(weight, axis=1)
    if population is None or partners.sum() <= 2 * len(chosen):
        return Verdicts({"multidimensional": nobody}, ~nobody, nobody)
    variance, departure = population.variance, np.nan_to_num(slopes[kept] - 1)
    z = z - weight * np.outer(departure, departure) * variance * (1 - population.reliability)
    values, vectors = np.linalg.eigh(beyond_items(z, weight))
    degree, row_weight = partners @ partners / partners.sum(), weight.sum() / len(chosen)
    aspect = np.sqrt(degree / n[weight > 0].mean())
    edge = np.sqrt(degree) * (2 + min(aspect, 1))
    unit = (1 + min(aspect, 1)) ** (4 / 3) / degree ** (1 / 6)

    def found(eigenvalue: float) -> bool:
        mean, *cumulants = map(np.array, TRACY_WIDOM)
        clear = deviate((eigenvalue - edge) / unit - mean, *cumulants) > limit
        return bool(clear and eigenvalue - edge > LEAST_CONTRAST * variance * row_weight)

    flagged = nobody.copy()
    if found(values[-1]):
        # The second trait is the side with the fewer and larger loadings.
        first = vectors[:, -1] * (1 if (vectors[:, -1] ** 3).sum() >= 0 else -1)
        flagged[chosen] = first > max(0.25 / np.sqrt(len(first)), first.max() / 4)
    weak = not flagged.any() and not found(max(edge, GROSS_CONTRAST * variance * row_weight))
    untested = ~np.any(pairs.weight[items, items], axis=1)
    return Verdicts({"multidimensional": flagged}, untested, weak & ~untested)
