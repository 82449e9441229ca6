"""Item fit, reliability and local dependence, judged against data that fit by construction."""

from dataclasses import dataclass

import numpy as np

from rasch_cli.core.diagnostics.item_rest import item_rest_correlations
from rasch_cli.core.diagnostics.residuals import Residuals, ratio, residuals
from rasch_cli.core.estimation.marginal.posterior import shared_posterior
from rasch_cli.core.persons.wle import Measures, wle_by_dimension
from rasch_cli.core.simulation import draw_item
from rasch_cli.model.arrays import Bools, Floats
from rasch_cli.model.responses import Responses
from rasch_cli.model.scores import from_columns

SIMULATED_PERSONS = 12_000
# A flag needs both an effect of this size, against what is expected, and this many errors.
INFIT_RANGE, MOST_OUTFIT, LEAST_DEPENDENCE = (0.8, 1.2), 1.5, 0.2
ERRORS = 3.3
FEWEST_PAIRS = 20


@dataclass(frozen=True)
class Reliability:
    dimension: str
    persons: int
    extreme: int
    reliability: float
    reliability_no_extremes: float


@dataclass(frozen=True)
class Dependence:
    """[items, items]."""

    n: Floats
    correlation: Floats
    expected: Floats
    flagged: Bools


@dataclass(frozen=True)
class ItemFit:
    """`statistics` and `flags` are per item, under the names that tables give them."""

    statistics: dict[str, Floats]
    flags: dict[str, Bools]
    reliability: list[Reliability]
    dependence: Dependence


def _replica(
    responses: Responses, xi: Floats, measures: list[Measures], rng: np.random.Generator
) -> Responses:
    """Persons like these, answering the same items, exactly as the model says."""
    instrument, count = responses.instrument, responses.scores.n_persons
    sample = Responses(instrument, responses.scores)
    sample = sample.persons(np.resize(rng.permutation(count), SIMULATED_PERSONS))
    posterior, _, kind = shared_posterior(sample, [])
    known = [m.theta[m.items > 0] if m.items.any() else np.zeros(1) for m in measures]
    mean, variance = np.array([(theta.mean(), theta.var() + 0.01) for theta in known]).T
    share, d = posterior.weights / posterior.weights.sum(), np.arange(len(mean))
    for _ in range(5):  # A rough normal population for each dimension, by EM, is enough here.
        posterior.update(xi, mean[:, None], np.diag(variance), sweeps=1)
        mean = posterior.mean @ share
        variance = ((posterior.mean - mean[:, None]) ** 2 + posterior.covariance[d, d]) @ share
    noise = rng.standard_normal((len(d), len(kind)))
    theta = posterior.mean[:, kind] + np.sqrt(posterior.covariance[d, d])[:, kind] * noise
    columns = [
        (persons, draw_item(xi[instrument.layout.steps(i)], theta[dimension, persons], rng))
        for i, (dimension, (persons, _)) in enumerate(
            zip(instrument.dimension_of_item, sample.scores.columns())
        )
    ]
    cells = sum(len(persons) for persons, _ in columns)
    return Responses(instrument, from_columns(columns, len(kind), len(columns), cells))


def _reliability(name: str, measures: Measures) -> Reliability:
    def among(chosen: Bools) -> float:
        theta, se = measures.theta[chosen], measures.se[chosen]
        spread = theta.var(ddof=1) if len(theta) > 1 else 0.0
        return float(1 - np.mean(se**2) / spread) if spread > 1e-12 else float("nan")

    measured = measures.items > 0
    counts = int(measured.sum()), int(measures.extreme.sum())
    return Reliability(name, *counts, among(measured), among(measured & ~measures.extreme))


def _fit_residual(responses: Responses, found: Residuals, measures: list[Measures]) -> Floats:
    """Andrich and Marais's log-transformed sum of squared residuals."""
    freedom = np.empty(len(found.cells))
    for part, own in zip(responses.instrument.parts, measures):
        cells = found.cells[part.items]
        spent = np.count_nonzero((own.items > 0) & ~own.extreme) + part.layout.n_steps - 1
        freedom[part.items] = cells * (1 - spent / max(cells.sum(), 1))
    usable = (freedom > 0) & (found.z2 > 0)
    excess = np.log(np.where(usable, found.z2, np.nan) / np.where(usable, freedom, np.nan))
    return ratio(freedom * excess, np.sqrt(np.maximum(found.z2_variance, 0)))


def _mean_squares(sums: Residuals) -> tuple[Floats, Floats]:
    """Infit and outfit, [2, items], and their variances."""
    expected = np.array([sums.ve, sums.e])
    variances = ratio(np.array([sums.vz2_variance, sums.z2_variance]), expected**2)
    return ratio(np.array([sums.vz2, sums.z2]), expected), np.maximum(variances, 0)


def _dependence(found: Residuals, model: Residuals) -> Dependence:
    assert found.pairs is not None and found.correlation is not None
    assert model.pairs is not None and model.correlation is not None
    pairs = np.where(np.eye(len(found.pairs), dtype=bool), 0, found.pairs)
    error = np.sqrt(1 / np.maximum(pairs, 1) + 1 / np.maximum(model.pairs, 1))
    excess = found.correlation - model.correlation
    # There are many more pairs than items, so a pair must be further out to count.
    errors = max(ERRORS, np.sqrt(2 * np.log(10 * max(int(np.count_nonzero(pairs)), 1))))
    flagged = (excess > np.maximum(LEAST_DEPENDENCE, errors * error)) & (pairs >= FEWEST_PAIRS)
    return Dependence(pairs, found.correlation, model.correlation, flagged)


def item_fit(responses: Responses, xi: Floats, seed: int) -> ItemFit:
    measures = wle_by_dimension(responses.instrument, xi, responses.scores)
    found = residuals(responses, xi, measures, True)
    replica = _replica(responses, xi, measures, np.random.default_rng(seed))
    model = residuals(replica, xi, wle_by_dimension(replica.instrument, xi, replica.scores), True)
    (squares, variance), (expected, noise) = _mean_squares(found), _mean_squares(model)
    relative = ratio(squares, expected)
    # The cube root brings a mean square close to normal (Wilson and Hilferty).
    clear = 3 * np.abs(np.cbrt(relative) - 1) * expected > ERRORS * np.sqrt(variance + noise)
    statistics = {
        "infit": squares[0],
        "outfit": squares[1],
        "fit_residual": _fit_residual(responses, found, measures),
        "infit_expected": expected[0],
        "outfit_expected": expected[1],
        "infit_classical": ratio(found.vz2, found.v),
        "outfit_classical": ratio(found.z2, found.cells),
    }
    dependence, item_rest = _dependence(found, model), item_rest_correlations(responses)
    answers = responses.instrument.layout.item_sums(responses.counts)
    statistics["item_rest"] = item_rest
    flags = {
        "underfit": (clear & (relative > [[INFIT_RANGE[1]], [MOST_OUTFIT]])).any(axis=0),
        "overfit": clear[0] & (relative[0] < INFIT_RANGE[0]),
        "negative": item_rest * np.sqrt(answers) < -ERRORS,
        "dependent": dependence.flagged.any(axis=0),
    }
    names = responses.instrument.dimensions
    reliability = [_reliability(name, own) for name, own in zip(names, measures)]
    return ItemFit(statistics, flags, reliability, dependence)
