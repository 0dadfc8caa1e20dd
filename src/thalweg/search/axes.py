"""A global search along each axis through one point, which solves an objective that is a sum over its variables.

Each axis alternates between parabolas through its dips and halving the interval in which a lower value is least
surprising, after Pošík and Baudiš's Brent-STEP (2015). A round takes one point on every axis.
"""

import math

import numpy as np

from thalweg.engine.compiling import FLOAT, INTEGER, MATRIX, VECTOR, entry, kernel
from thalweg.search.driver import Search
from thalweg.search.space import GRAIN, Space


def is_separable(search: Search) -> bool:
    """Whether two points keep their sum when they swap some of their variables."""
    space, rng = search.space, search.rng
    pair = space.spread(2, rng)
    masks = [rng.permutation(space.size) % 2 == 0 for _ in range(2)]
    units = np.vstack([pair, *(np.where(mask, pair, pair[::-1]) for mask in masks)])
    values = search.evaluate(space.points(units))
    sums = values.reshape(-1, 2).sum(axis=1)
    return bool(np.ptp(sums) <= 1e-6 * np.ptp(values) + 1e-14 * np.abs(sums).max() and 0 < np.ptp(values) < np.inf)


def sweep(search: Search, space: Space, base: np.ndarray, patience: int) -> np.ndarray:
    """Returns the best point. It ends after `patience` rounds, or as many again as its last clear gain took."""
    n, origin = space.size, space.units(base).clip(0, 1)
    best = space.points(origin[None])[0]
    lowest = level = search.evaluate(best[None])[0]
    places, heights = np.empty((2, n, 10 * patience + 1))
    trials, values = np.tile(origin, (n + 1, 1)), np.full(n, level)
    count = gained_at = 0
    while count < min(max(patience, 2 * gained_at), 10 * patience):
        is_combined = take_round.run(space.table, places, heights, count, values, level, trials)
        points, count = space.points(trials[: n + is_combined]), count + 1
        values = np.ascontiguousarray(search.evaluate(points))
        if (value := values[k := values.argmin()]) < lowest:
            gained_at = count if lowest - value > 1e-6 * (level - value) else gained_at
            best, lowest = points[k], value
        search.report(values)
    return best


@entry(MATRIX, MATRIX, MATRIX, INTEGER, VECTOR, FLOAT, MATRIX)
def take_round(
    space: np.ndarray,
    places: np.ndarray,
    heights: np.ndarray,
    count: int,
    values: np.ndarray,
    level: float,
    trials: np.ndarray,
) -> bool:
    """Files each axis's last trial, on the diagonal, and puts the next there. The last row gets every axis's best.

    True if that is new, and differs from the base on more than one axis.
    """
    n, n_gains, is_new = len(places), 0, False
    for j in range(n):
        k = count
        while k and places[j, k - 1] > trials[j, j]:
            places[j, k], heights[j, k] = places[j, k - 1], heights[j, k - 1]
            k -= 1
        places[j, k], heights[j, k] = trials[j, j], values[j]
        best = 0
        for i in range(count + 1):
            best = i if heights[j, i] < heights[j, best] else best
        if heights[j, best] < level:
            n_gains, is_new, trials[n, j] = n_gains + 1, is_new or best == k, places[j, best]
        trials[j, j] = count if count < 2 else _next_place(places, heights, j, count, heights[j, best], space[GRAIN, j])
    return is_new and n_gains > 1


@kernel
def _next_place(places: np.ndarray, heights: np.ndarray, j: int, count: int, floor: float, grain: float) -> float:
    """Heights count from the axis's lowest. One that is not finite counts as a few times the typical one."""
    total, n_finite = 0.0, 0
    for i in range(count + 1):
        if heights[j, i] < math.inf:
            total, n_finite = total + math.sqrt(heights[j, i] - floor), n_finite + 1
    typical = (total / n_finite) ** 2 if total > 0.0 else 1.0
    choice, deepest = -1.0, -1e-10 * typical
    for i in range(1, count if count % 4 else 0):
        before, after = places[j, i] - places[j, i - 1], places[j, i + 1] - places[j, i]
        if heights[j, i - 1] > heights[j, i] < heights[j, i + 1]:
            left, right = (heights[j, i] - heights[j, i - 1]) / before, (heights[j, i + 1] - heights[j, i]) / after
            bend = (right - left) / (before + after)
            shift = -0.5 * (left + bend * before) / bend
            depth = heights[j, i] - floor - bend * shift * shift
            if depth < deepest and abs(shift) > max(0.5 * grain, 1e-12):
                choice, deepest = places[j, i] + shift, depth
    # Else the interval in which the flattest parabola would do to dip below the best
    easiest, root = math.inf, 0.0
    for i in range(count + 1 if choice < 0.0 else 0):
        height = heights[j, i] - floor if heights[j, i] < math.inf else 4.0 * typical
        earlier, root = root, math.sqrt(height + 1e-3 * typical)
        gap = places[j, i] - places[j, max(i - 1, 0)]
        if gap > grain and earlier + root < easiest * gap:
            choice, easiest = places[j, i] - 0.5 * gap, (earlier + root) / gap
    return max(choice, 0.0)
