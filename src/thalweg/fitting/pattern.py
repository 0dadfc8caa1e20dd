"""Whether a fit has found the signal: it beats a constant, and leaves what looks like independent noise."""

import math
from typing import Any

import numpy as np

from thalweg.fitting import statistics
from thalweg.fitting.observations import Observations
from thalweg.fitting.problem import Problem

PATTERN_LIMIT = 4.3  # independent noise exceeds it less than once in 10^4
WEAK_TERM = 6.0  # standard errors; a search can get about so much out of noise
_SORTED_UP_TO = 20_000
_BINS = 8192


def beats_a_constant(rss: Any, scatter: Any, n_rows: Any, size: int) -> Any:
    """Whether a fit explains more of the scatter about the mean than a search could get out of noise."""
    return (scatter - rss) * (n_rows - size) > (30 + 4 * size) * rss


def bump_limit(n_rows: Any, rarity: float = 1e4) -> Any:
    """For the largest product of two neighbouring residuals, over the others' variance."""
    return np.log(n_rows * rarity) - 1.5


def may_miss_a_bump(rows: Problem | Observations, residuals: np.ndarray, values: Any, errors: Any, rss: float) -> bool:
    """Whether a term that found nothing may belong at a narrow feature, which shows as no broad pattern.

    `values` are the terms' amplitudes, and `errors` their errors for unit scatter.
    """
    reach = WEAK_TERM * math.sqrt(rss / len(residuals))
    if rows.n_predictors != 1 or all(abs(value) > reach * error for value, error in zip(values, errors, strict=True)):
        return False
    series = residuals if rows.is_ordered else residuals[rows.predictors[0].argsort(kind="stable")]
    return bool(statistics.bump_size.run(series) > bump_limit(len(series)))


def pattern_along(rows: Problem | Observations, residuals: np.ndarray, n_fitted: int) -> float:
    """The strongest pattern along any predictor, in standard deviations."""
    if rows.n_predictors == 0 or (rows.n_predictors == 1 and rows.is_ordered):
        return _strength(residuals, n_fitted)
    strongest = max(strength_along(predictor, residuals, n_fitted) for predictor in rows.predictors[:4])
    return strongest - 0.4 * (rows.n_predictors > 1)  # each further look raises the chance of a fluke


def strength_along(predictor: np.ndarray, residuals: np.ndarray, n_fitted: int) -> float:
    return _strength(_along(predictor, residuals), n_fitted)


def _along(predictor: np.ndarray, residuals: np.ndarray) -> np.ndarray:
    if len(residuals) <= _SORTED_UP_TO:
        return residuals[predictor.argsort(kind="stable")]
    bins = np.zeros((2, _BINS))
    statistics.gather_into_bins.run(residuals, predictor, bins)
    sums, counts = bins[:, bins[1] > 0]
    return sums / np.sqrt(counts)


def _strength(series: np.ndarray, n_fitted: int) -> float:
    return statistics.pattern_strength.run(series, n_fitted, np.empty(len(series) // 4)) if len(series) else 0.0
