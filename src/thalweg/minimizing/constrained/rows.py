"""The rows of g, each of which must be at most zero or exactly zero, as the columns of one table."""

import math

import numpy as np

from thalweg.engine.compiling import MATRIX, VECTOR, entry, kernel, unspecialized

N_FIELDS = 11
(
    SOURCE,  # the row is sign * (this one of the user's values - limit)
    SIGN,
    LIMIT,
    IS_EQUALITY,
    SPREAD,  # how much it varies
    MULTIPLIER,
    STIFFNESS,
    MARGIN,  # that the penalty keeps from it
    LEVEL,  # its value at the last point
    SHIFT,  # the same with the margin, but no lower than where an inequality ceases to press
    PRESSURE,  # the penalty's slope
) = map(unspecialized, range(N_FIELDS))

FAR_INSIDE = 1e100  # stands for infinity, in a row that is met


@entry(MATRIX, VECTOR)
def assess(table: np.ndarray, values: np.ndarray) -> tuple[float, float]:
    """Fills in the last three fields. Returns the sum of the excesses, each relative to its spread, and the penalty."""
    total = penalty = 0.0
    for k in range(table.shape[1]):
        level = table[SIGN, k] * (values[int(table[SOURCE, k])] - table[LIMIT, k])
        table[LEVEL, k] = level = -FAR_INSIDE if level < -FAR_INSIDE else level
        total += excess_of(table, k, level) / table[SPREAD, k]
        multiplier, stiffness, shift = table[MULTIPLIER, k], table[STIFFNESS, k], level + table[MARGIN, k]
        pressure = multiplier + stiffness * shift
        if pressure < 0.0 and not table[IS_EQUALITY, k]:
            pressure, shift = 0.0, -multiplier / stiffness
        table[SHIFT, k], table[PRESSURE, k] = shift, pressure
        penalty += 0.5 * (multiplier + pressure) * shift
    return total, penalty


@kernel
def excess_of(table: np.ndarray, k: int, level: float) -> float:
    return math.inf if math.isnan(level) else abs(level) if table[IS_EQUALITY, k] else max(level, 0.0)
