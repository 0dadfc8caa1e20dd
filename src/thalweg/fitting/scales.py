"""The size of noise, measured so that outliers do not matter."""

import numpy as np

from thalweg.fitting.problem import Problem
from thalweg.local.differences import quantile_of

QUARTILE = 0.6744897501960817  # of the standard normal distribution


def deviation_of(residuals: np.ndarray, n_fitted: int = 0) -> float:
    """A standard deviation from the median size. The fit can make so many residuals small, which do not count."""
    count = len(residuals)
    middle = (min(max(n_fitted - 1, 0), count - 1) + count - 1) / 2
    return quantile_of(np.abs(residuals), middle / max(count - 1, 1)) / QUARTILE


def roughness_of(problem: Problem) -> float:
    """The deviation of weighted y from its neighbours. Where the curve bends between points, that is too high."""
    y, factors = problem.data[0, problem.order], problem.factors[problem.order]
    if len(y) < 5:
        return deviation_of((y - np.median(y)) * factors)
    return deviation_of((y[1:-1] - (y[:-2] + y[2:]) / 2) * factors[1:-1]) / np.sqrt(1.5)
