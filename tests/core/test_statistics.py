"""Population statistics against plain definitions."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from rasch_cli.core.survey.comparison import Wave, compare
from rasch_cli.core.survey.statistics import Statistics
from rasch_cli.core.survey.variance import lack_of_support
from rasch_cli.model.design import Replicates, SamplingDesign
from rasch_cli.model.link_errors import LinkErrors

WANTED = Statistics(True, (5, 50, 90), (0.3,))


def plain(values, weights):
    order = np.argsort(values)
    reached = np.cumsum(weights[order]) / weights.sum()
    mean = np.average(values, weights=weights)
    percentiles = [values[order][np.argmax(reached >= p - 1e-12)] for p in (0.05, 0.5, 0.9)]
    sd = np.average((values - mean) ** 2, weights=weights) ** 0.5
    return np.array([mean, sd, *percentiles, np.average(values >= 0.3, weights=weights)])


def everyone(*waves, wanted=WANTED):
    return compare(waves, [[(1, np.arange(w.values.shape[1]))] for w in waves], wanted, False)


@given(st.integers(20, 300), st.integers(0, 3), st.integers(0, 99))
def test_replicates_and_rubin_s_rules_equal_a_loop(persons, digits, seed):
    rng = np.random.default_rng(seed)
    values, weights = rng.normal(size=(3, persons)).round(digits), rng.uniform(0.5, 2, persons)
    factors = rng.choice([0, 0.5, 1.5, 2], (persons, 12)).astype(np.float32)
    design = SamplingDesign(weights, replicates=Replicates(factors, np.arange(persons), 0.3))
    [found] = everyone(Wave(values, design, np.arange(persons)))
    full = np.array([plain(draw, weights) for draw in values])
    again = np.array([[plain(draw, weights * f) for draw in values] for f in factors.T])
    sampling = 0.3 * ((again - full) ** 2).sum(axis=0).mean(axis=0)
    np.testing.assert_allclose(found.estimate, full.mean(axis=0), atol=1e-12)
    np.testing.assert_allclose(found.se**2, sampling + 4 / 3 * full.var(axis=0, ddof=1), atol=1e-9)


def test_errors_of_means_are_those_of_cluster_means():
    values, clusters = np.random.default_rng(0).normal(size=(1, 240)), np.arange(240) % 24
    wave = Wave(values, SamplingDesign(np.full(240, 7.0), clusters), clusters)
    [found] = compare([wave], [[(1, np.flatnonzero(clusters % 2))]], Statistics(), False)
    own = values.reshape(10, 24).mean(axis=0)[1::2]
    expected = own.mean(), own.std(ddof=1) / 12**0.5, 11
    assert (found.estimate[0], found.se[0], found.df[0]) == pytest.approx(expected)


def test_linearised_errors_are_those_of_normal_theory():
    values = np.random.default_rng(0).normal(size=(1, 40_000))
    [found] = everyone(Wave(values, SamplingDesign(), np.arange(40_000)))
    expected = np.array([1, 0.5**0.5, 2.113, 1.253, 1.709, 0.486]) / 200
    np.testing.assert_allclose(found.se, expected, rtol=0.12)


def test_a_change_in_the_same_persons_has_the_error_of_their_differences():
    rng = np.random.default_rng(0)
    first, order = rng.normal(size=(1, 500)), rng.permutation(500)
    second = first + rng.normal(0.2, 0.3, 500)
    waves = (
        Wave(first, SamplingDesign(), np.arange(500)),
        Wave(second[:, order], SamplingDesign(), order),
    )
    assert everyone(*waves)[1].change_se[0] == pytest.approx(
        (second - first).std(ddof=1) / 500**0.5
    )


def test_only_the_links_that_two_waves_do_not_share_count():
    values, shared = np.random.default_rng(0).normal(size=(1, 500)), (("a", 0.3), ("b", -0.3))
    waves = [
        Wave(values, SamplingDesign(), np.arange(500), errors.se, errors)
        for errors in (LinkErrors(shared), LinkErrors((*shared, ("c", 0.04), ("d", -0.03))))
    ]
    first, second = everyone(*waves)
    np.testing.assert_allclose(first.se_link[:5], np.array([1, 0, 1, 1, 1]) * 0.18**0.5)
    np.testing.assert_allclose(second.change_se[:5], [0.05, 0, 0.05, 0.05, 0.05], atol=1e-7)


def test_one_informative_person_is_named_in_the_singular():
    assert "only 1 person is" in lack_of_support(SamplingDesign(), np.eye(20)[0], 1)
    assert "only 2 persons are" in lack_of_support(SamplingDesign(), np.ones(2), 1)
