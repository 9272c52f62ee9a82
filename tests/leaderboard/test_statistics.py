import numpy as np
import pytest
from scipy import stats

from nesybench.leaderboard.statistics import RESAMPLES, estimate, holm, wilcoxon


def scipy_p(differences):
    return stats.wilcoxon(differences, alternative="greater").pvalue


@pytest.mark.parametrize("size", [5, 6, 10, 13, 14, 50, 51, 200])
def test_wilcoxon_equals_scipys_without_ties(size):
    differences = np.random.default_rng(size).normal(0.2, 1, (8, size))
    assert wilcoxon(differences) == pytest.approx(list(map(scipy_p, differences)), rel=1e-9)


# SciPy enumerates every sign pattern up to 13 pairs, so the larger sizes get one sample.
@pytest.mark.parametrize(("size", "samples"), [(5, 12), (7, 4), (10, 1), (13, 1), (14, 8), (60, 8)])
def test_wilcoxon_equals_scipys_with_ties_and_zeros(size, samples):
    differences = np.random.default_rng(size).integers(-2, 4, (samples, size)) / 8
    assert wilcoxon(differences) == pytest.approx(list(map(scipy_p, differences)), rel=1e-9)


@pytest.mark.parametrize("size", [6, 20])
def test_one_zero_among_distinct_differences(size):
    differences = np.arange(size) * np.resize([1.0, 1.0, -1.0], size)
    assert wilcoxon(differences[None])[0] == pytest.approx(scipy_p(differences))


@pytest.mark.filterwarnings("ignore::RuntimeWarning")
def test_all_zero_differences_are_no_evidence():
    assert wilcoxon(np.zeros((1, 6)))[0] == scipy_p(np.zeros(6)) == 1
    assert wilcoxon(np.zeros((1, 60)))[0] == 1  # SciPy's approximation divides 0 by 0 here


def test_absent_pairs_are_left_out():
    differences = np.array([[0.1, np.nan, -0.2, 0.3, 0.4, np.nan, 0.5, 0.6]])
    assert wilcoxon(differences)[0] == pytest.approx(scipy_p([0.1, -0.2, 0.3, 0.4, 0.5, 0.6]))


def test_rounding_noise_does_not_break_a_tie():
    a, b = np.array([[98, 96, 30, 57, 80, 70], [97, 97, 29, 58, 70, 50]])
    assert wilcoxon((a / 100 - b / 100)[None])[0] == pytest.approx(scipy_p(a - b))


def test_holm_on_a_worked_example():
    # Sorted: .005 * 5, .01 * 4, .03 * 3, .04 * 2 lifted to .09, and .6 * 1.
    corrected = holm(np.array([0.01, 0.04, 0.6, 0.03, 0.005]))
    assert corrected == pytest.approx([0.04, 0.09, 0.6, 0.09, 0.025])
    assert holm(np.array([0.7, 0.6])).tolist() == [1, 1]


@pytest.mark.parametrize("size", [2, 5, 10, 40])
def test_estimates_equal_scipys(size):
    sample = np.random.default_rng(size).uniform(size=size)
    interval = stats.bootstrap(
        (np.sort(sample),), np.mean, n_resamples=RESAMPLES, method="percentile", rng=0
    ).confidence_interval
    found = estimate(sample)
    assert (found.mean, found.std) == pytest.approx((sample.mean(), stats.tstd(sample)))
    assert (found.low, found.high) == pytest.approx(tuple(interval))


def test_one_seed_has_no_spread_and_equal_seeds_have_zero():
    assert estimate([]) is None
    assert (estimate([0.5]).std, estimate([0.5]).low) == (None, None)
    assert (estimate([0.1] * 3).mean, estimate([0.1] * 3).std) == (0.1, 0)
