"""A global search along each axis through one point, which solves an objective that is a sum over its variables.

Each axis alternates between parabolas through its dips and halving the interval in which a lower value is least
surprising, after Pošík and Baudiš's Brent-STEP (2015). A round takes one point on every axis.
"""

import numpy as np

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
    places, heights = origin[:, None], np.full((n, 1), level)
    rows, count, gained_at = np.arange(n), 0, 0
    while count < max(patience, 2 * gained_at) and count < 10 * patience:
        proposed = np.full(n, float(count)) if count < 2 else _next_places(places, heights, count, space)
        points = space.points(np.where(np.eye(n, dtype=bool), proposed, origin))
        values, floor = search.evaluate(points), heights.min(axis=1)
        order = np.argsort(np.column_stack([places, proposed]), axis=1, kind="stable")
        places = np.column_stack([places, proposed])[rows[:, None], order]
        heights = np.column_stack([heights, values])[rows[:, None], order]
        count += 1
        if np.count_nonzero(heights.min(axis=1) < level) > 1 and (values < floor).any():
            points = np.vstack([points, space.points(places[rows, heights.argmin(axis=1)][None])])
            values = np.append(values, search.evaluate(points[-1:]))
        if values.min() < lowest:
            gained_at = count if lowest - values.min() > 1e-6 * (level - values.min()) else gained_at
            best, lowest = points[values.argmin()], values.min()
        search.report(values)
    return best


def _next_places(places: np.ndarray, heights: np.ndarray, count: int, space: Space) -> np.ndarray:
    rows, finite = np.arange(len(places)), np.where(heights < np.inf, heights, -np.inf)
    heights = np.minimum(heights, finite.max(axis=1, keepdims=True))
    heights = heights - heights.min(axis=1, keepdims=True)
    gain = 1e-10 * np.median(heights, axis=1, keepdims=True) + 1e-300
    gaps, roots = np.diff(places, axis=1), np.sqrt(heights + 1e7 * gain)
    is_open = gaps > np.maximum(space.table[GRAIN][:, None], 1e-11)
    # The least curvature of a parabola through both ends that dips below the best
    widest = np.where(is_open, (roots[:, 1:] + roots[:, :-1]) / gaps, np.inf).argmin(axis=1)
    halves = places[rows, widest] + 0.5 * gaps[rows, widest]
    if count % 4 == 0:
        return halves
    slopes = np.diff(heights, axis=1) / gaps
    left, right, span = slopes[:, :-1], slopes[:, 1:], gaps[:, 1:] + gaps[:, :-1]
    bend = (right - left) / span
    shift = -0.5 * (left + bend * gaps[:, :-1]) / bend
    is_dip = (left < 0) & (right > 0) & (np.abs(shift) > np.maximum(0.5 * space.table[GRAIN][:, None], 1e-12))
    floors = np.where(is_dip, heights[:, 1:-1] - bend * shift**2, np.inf)
    deepest = floors.argmin(axis=1)
    return np.where(floors[rows, deepest] < -gain[:, 0], places[rows, deepest + 1] + shift[rows, deepest], halves)
