"""Simulated persons and responses have the distributions asked for."""

import numpy as np
import pytest
from scipy.special import softmax
from scipy.stats import chisquare

from rasch_cli.core.simulation import draw_item, draw_persons
from rasch_cli.model.population import Population
from tests.support import instrument_of, simulated


@pytest.mark.parametrize("xi", [[0.3], [-1, 0.2, 1.5], [1, -1, 0.5, 0, 2]], ids=str)
@pytest.mark.parametrize("theta", [-0.5, 1.0])
def test_scores_follow_the_partial_credit_model(xi, theta):
    scores = draw_item(np.array(xi), np.full(50_000, theta), np.random.default_rng(0))
    expected = 50_000 * softmax(np.cumsum([0, *(theta - np.array(xi))]))
    assert chisquare(np.bincount(scores), expected).pvalue > 0.001


@pytest.mark.parametrize("covariance", [[[4, -1.2], [-1.2, 1]], [[4, 2], [2, 1]]], ids=str)
def test_persons_have_the_populations_moments_even_at_correlation_one(covariance):
    population = Population(np.array([1.0, -2.0]), np.array(covariance, float))
    theta = draw_persons(population, 100_000, np.random.default_rng(0))
    np.testing.assert_allclose(theta.mean(axis=0), [1, -2], atol=0.025)
    np.testing.assert_allclose(np.cov(theta.T), covariance, rtol=0.025)


def test_each_item_follows_its_own_dimension_and_goes_missing_independently():
    theta, rng = np.tile([900.0, -900.0], (20_000, 1)), np.random.default_rng(0)
    scores = simulated(instrument_of([1, 3], [2]), np.zeros(6), theta, rng, 0.3).scores.by_item
    assert [set(row.tolist()) for row in scores] == [{-1, 1}, {-1, 3}, {-1, 0}]
    assert (scores < 0).mean() == pytest.approx(0.3, abs=0.008)
    assert (scores < 0).all(axis=0).mean() == pytest.approx(0.3**3, abs=0.005)
