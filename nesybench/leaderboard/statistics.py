"""Estimates and tests. SciPy is their oracle, and too slow for thousands of tied samples."""

import math
from collections.abc import Iterable
from dataclasses import dataclass
from functools import lru_cache

import numpy as np
import pandas as pd
from numpy.typing import NDArray

type Floats = NDArray[np.float64]

RESAMPLES = 9999
CONFIDENCE = 0.95

# The sample sizes up to which `scipy.stats.wilcoxon` is exact, without and with ties or zeros.
EXACT_UP_TO = 50
EXACT_WITH_TIES_UP_TO = 13


@dataclass(frozen=True)
class Estimate:
    """A mean over seeds. One seed has neither a spread nor an interval."""

    mean: float
    least: float
    most: float
    std: float | None = None
    low: float | None = None
    high: float | None = None


def estimate(values: Iterable[float]) -> Estimate | None:
    """The mean, the sample standard deviation and the bootstrap interval of values >= 0."""
    sample = sorted(values)
    if not sample:
        return None
    size, least, most = len(sample), sample[0], sample[-1]
    if size == 1:
        return Estimate(least, least, most)
    if least == most:
        return Estimate(least, least, most, 0.0, least, most)
    mean = math.fsum(sample) / size
    std = math.sqrt(math.fsum((value - mean) ** 2 for value in sample) / (size - 1))
    # In whole units every sum is exact, so the order in which a machine's BLAS adds can't show.
    unit = math.ulp(most) * 2 ** size.bit_length()
    means = np.sort(_resampling_counts(size) @ np.rint(np.divide(sample, unit))) * (unit / size)
    tail = (1 - CONFIDENCE) / 2 * (RESAMPLES - 1)
    low, high = np.interp([tail, RESAMPLES - 1 - tail], _POSITIONS, means).tolist()
    return Estimate(mean, least, most, std, low, high)


_POSITIONS = np.arange(RESAMPLES, dtype=float)


@lru_cache(maxsize=8)
def _resampling_counts(size: int) -> Floats:
    """How often each resample draws each value. Fixed, so that equal rows give equal pages."""
    picks = np.random.default_rng(0).integers(0, size, (RESAMPLES, size))
    picks += size * np.arange(RESAMPLES)[:, None]
    return np.bincount(picks.ravel(), minlength=picks.size).reshape(picks.shape).astype(float)


def wilcoxon(differences: Floats) -> Floats:
    """For each row, the one-sided signed-rank p-value that its differences lean positive.

    NaN marks an absent pair. Zeros are dropped, and a row of nothing else gives 1.
    """
    # Accuracies are ratios of counts: .98 - .97 and .97 - .96 are a tie, whatever their last bits.
    differences = differences.round(12)
    pairs = np.count_nonzero(~np.isnan(differences), axis=1)
    sizes = np.where(differences == 0, np.nan, np.abs(differences))
    # Tied values share their mean rank, which is a whole number once doubled.
    ranks = np.nan_to_num(2 * pd.DataFrame(sizes).rank(axis=1).to_numpy()).astype(int)
    observed = (ranks * (differences > 0)).sum(axis=1)
    rows = zip(np.sort(ranks).tolist(), observed.tolist(), pairs.tolist(), strict=True)
    return np.array([_p_value(tuple(filter(None, row)), total, n) for row, total, n in rows])


def _p_value(ranks: tuple[int, ...], observed: int, pairs: int) -> float:
    if not ranks:
        return 1.0
    if pairs <= (EXACT_UP_TO if len(set(ranks)) == pairs else EXACT_WITH_TIES_UP_TO):
        return float(_upper_tail(ranks)[observed])
    variance = sum(rank * rank for rank in ranks) / 4
    return math.erfc((observed - sum(ranks) / 2) / math.sqrt(2 * variance)) / 2


@lru_cache(maxsize=4096)
def _upper_tail(ranks: tuple[int, ...]) -> Floats:
    """P(sum >= s) for each s, when every rank joins the sum on a coin toss."""
    ways = np.zeros(sum(ranks) + 1)
    ways[0] = 1
    for rank in ranks:
        ways[rank:] = ways[rank:] + ways[:-rank]
    return ways[::-1].cumsum()[::-1] / 2.0 ** len(ranks)


def holm(p_values: Floats) -> Floats:
    """Holm's step-down correction of one family of tests."""
    order = np.argsort(p_values)
    corrected = np.empty(len(order))
    corrected[order] = np.maximum.accumulate(p_values[order] * np.arange(len(order), 0, -1))
    return np.minimum(corrected, 1)
