"""Compiled passes over the data and the residuals."""

import math
from typing import Any

import numpy as np

from thalweg.engine.compiling import ANY_VECTOR, FLOAT, INTEGER, MATRIX, ONE, VECTOR, entry, kernel, summing

UNWEIGHTED, BY_SIGMA, BY_WEIGHTS = 0, 1, 2
SHORTEST_COARSE_SERIES = 24


@entry(MATRIX, INTEGER, INTEGER)
def survey(data: np.ndarray, n_measured: int, weighting: int) -> tuple[bool, float, float, bool]:
    """Checks that the first rows are finite, and that sigma or the weights, in row 1, are positive.

    If so, row 1 becomes the factor of each residual. Also returns the weighted length of y, its sum of
    squares about the mean, and whether the row after these is in order.
    """
    faults = 0
    for row in range(n_measured):
        faults += _count_outside(data, row, 0.0 if weighting and row == 1 else -math.inf)
    if faults:
        return False, 0.0, 0.0, False
    if weighting:
        for i in range(data.shape[1]):
            data[1, i] = 1.0 / data[1, i] if weighting == BY_SIGMA else math.sqrt(data[1, i])
    length, scatter = length_and_scatter(data, weighting)
    return True, length, scatter, _is_monotone(data, min(2 if weighting else 1, len(data) - 1))


@kernel
def length_and_scatter(data: np.ndarray, weighting: int) -> tuple[float, float]:
    total_weight, total, square = _moments(data, weighting, 0.0)
    return math.sqrt(square), _moments(data, weighting, total / total_weight)[2]


@summing
def _count_outside(data: np.ndarray, row: int, lowest: float) -> int:
    count = 0
    for i in range(data.shape[1]):
        count += 0 if (data[row, i] > lowest) & (data[row, i] < math.inf) else 1
    return count


@summing
def _moments(data: np.ndarray, weighting: int, centre: float) -> tuple[float, float, float]:
    zeroth = first = second = 0.0
    factors = 1 if weighting else 0
    for i in range(data.shape[1]):
        factor = data[factors, i]
        weight, deviation = factor * factor if weighting else 1.0, data[0, i] - centre
        zeroth += weight
        first += weight * deviation
        second += weight * deviation * deviation
    return zeroth, first, second


@summing
def _is_monotone(data: np.ndarray, row: int) -> bool:
    rises = falls = 0
    for i in range(data.shape[1] - 1):
        rises += data[row, i] < data[row, i + 1]
        falls += data[row, i] > data[row, i + 1]
    return rises == 0 or falls == 0


@entry(MATRIX, INTEGER, ANY_VECTOR, VECTOR, FLOAT)
def count_disagreements(
    data: np.ndarray, weighting: int, curve: np.ndarray, residuals: np.ndarray, allowed: float
) -> int:
    """The rows at which this curve does not give these weighted residuals. Two failures agree."""
    count, factors = 0, 1 if weighting else 0
    for i in range(len(residuals)):
        factor = data[factors, i]
        own, other = (data[0, i] - curve[i]) * (factor if weighting else 1.0), residuals[i]
        is_close = (abs(own - other) <= allowed + 1e-9 * abs(own)) & (abs(own) < math.inf)
        count += 0 if is_close | (not abs(own) < math.inf) & (not abs(other) < math.inf) else 1
    return count


@entry(VECTOR, INTEGER, VECTOR)
def pattern_strength(residuals: np.ndarray, n_fitted: int, scratch: np.ndarray) -> float:
    return strength_of_pattern(residuals, len(residuals), n_fitted, scratch)


@kernel
def strength_of_pattern(series: np.ndarray, count: int, n_fitted: int, scratch: np.ndarray) -> float:
    """How far neighbouring residuals are from independent, in standard deviations, at the worst scale.

    Coarser scales, of sums of four, show a broad pattern that is weak at each point. `scratch` holds them.
    """
    excused = max(6.0 / count, n_fitted / max(count - n_fitted, 1))  # the fit itself leaves neighbours opposed
    strongest = max(abs(_correlation(series, count, ONE, excused)), -_correlation(series, count, ONE + 1, excused))
    while count >= 4 * SHORTEST_COARSE_SERIES:
        count //= 4
        for i in range(count):
            scratch[i] = series[4 * i] + series[4 * i + 1] + series[4 * i + 2] + series[4 * i + 3]
        series = scratch
        strongest = max(strongest, _correlation(series, count, ONE, excused))
    return strongest


@summing
def _correlation(series: Any, count: int, lag: int, excused: float) -> float:
    square = product = product_square = 0.0
    unit = 1.0 / (abs(series[0]) + abs(series[count // 2]) + abs(series[count - 1]) + 1e-70)
    for i in range(count - lag):
        here, there = series[i] * unit, series[np.uint64(i + lag)] * unit
        square += 0.5 * (here * here + there * there)
        product += here * there
        product_square += (here * there) ** 2
    if count < 6 or not product_square > 0.0:
        return 0.0
    correlation = product / square
    if correlation < 0.0:
        correlation = min(correlation + excused, 0.0)
    # Noise that is larger in some places counts as fewer points; less so if it is as smooth as a missed peak.
    effective = min(count - lag - 2.0, (4.0 if correlation > 0.7 else 1.3) * square * square / product_square)
    return math.atanh(min(max(correlation, -0.999), 0.999)) * math.sqrt(effective)


@entry(VECTOR)
def bump_size(residuals: np.ndarray) -> float:
    return size_of_bump(residuals, len(residuals))


@summing
def size_of_bump(series: np.ndarray, count: int) -> float:
    """The largest product of two neighbours, over the variance of the others. One outlier does not raise it."""
    largest = total = 0.0
    for i in range(count - 1):
        product = series[i] * series[i + 1]
        largest = product if product > largest else largest
    for i in range(count):
        total += series[i] * series[i]
    return (count - 2) * largest / max(total - 2.0 * largest, 1e-6 * total)


@entry(VECTOR, VECTOR, MATRIX)
def gather_into_bins(values: np.ndarray, positions: np.ndarray, bins: np.ndarray) -> None:
    """Adds the values up in equal bins of their positions; row 0 of `bins` gets the sums, row 1 the counts."""
    lowest = highest = positions[0]
    for position in positions:
        lowest, highest = min(lowest, position), max(highest, position)
    per_unit = (bins.shape[1] - 1) / (highest - lowest)
    if not 0.0 < per_unit < math.inf:
        return
    for i in range(len(values)):
        index = int((positions[i] - lowest) * per_unit)
        bins[0, index] += values[i]
        bins[1, index] += 1.0
