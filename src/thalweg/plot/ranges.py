"""Choose the part of the plane to draw."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from thalweg.errors import InputError
from thalweg.plot.planes import FitPlane, Plane
from thalweg.plot.runs import Run

_MARGIN = 0.2  # of the span, on each side
_STANDARD_ERRORS = 3
_NEAR = 3  # another minimum widens the picture by at most this many times the size of the fitted values
_RUNAWAY_ITERATES = 5
_ROUNDING = 1e-12


def choose_ranges(plane: Plane, given: Any, runs: list[Run], minima: np.ndarray) -> np.ndarray:
    """Rows of (low, high): the given ones, and for the rest those that frame the paths and the minima."""
    ranges = [_read_range(pair, name) for pair, name in zip(_one_for_each(plane, given), plane.names, strict=True)]
    if any(pair is None for pair in ranges):
        framed = _frame(plane, runs, minima)
        ranges = [framed[axis] if pair is None else pair for axis, pair in enumerate(ranges)]
    return np.array(ranges)


def is_inside(points: np.ndarray, ranges: np.ndarray) -> np.ndarray:
    return np.asarray(((points >= ranges[:, 0]) & (points <= ranges[:, 1])).all(axis=1))


def _one_for_each(plane: Plane, given: Any) -> list[Any]:
    if given is None:
        return [None, None]
    if isinstance(given, Mapping):
        for name in given:
            if name not in plane.names:
                raise InputError(f"ranges names {name!r}, but the picture is of {' and '.join(plane.names)}.")
        return [given.get(name) for name in plane.names]
    if isinstance(given, str) or not np.iterable(given) or len(pairs := list(given)) != 2:
        raise InputError(f"ranges must be two pairs, as in [(-2, 2), (-1, 3)], not {given!r}.")
    return pairs


def _read_range(pair: Any, name: str) -> np.ndarray | None:
    if pair is None:
        return None
    try:
        low, high = (float(end) for end in pair)
    except (TypeError, ValueError):
        low = high = np.nan
    if not 0 < high - low < np.inf:
        raise InputError(f"The range of {name} must be two finite numbers (low, high) with low < high, not {pair!r}.")
    return np.array([low, high])


def _frame(plane: Plane, runs: list[Run], minima: np.ndarray) -> np.ndarray:
    landmarks = _around_fit(plane, minima) if isinstance(plane, FitPlane) else minima
    points = _finite_rows([landmarks, *(_sound_part(run) for run in runs)])
    if len(np.unique(points, axis=0)) < 2:
        points = _finite_rows([points, *(run.iterates[:2] for run in runs)])
    if not len(points):
        raise InputError("Say where to draw: give ranges, as in [(-2, 2), (-1, 3)], or paths to take them from.")
    low, high = points.min(axis=0), points.max(axis=0)
    size = np.abs(points).max(axis=0)
    margin = np.where(high - low > _ROUNDING * size, _MARGIN * (high - low), np.where(size > 0, size / 2, 1.0))
    return np.clip(np.column_stack([low - margin, high + margin]), plane.limits[:, :1], plane.limits[:, 1:])


def _finite_rows(blocks: list[np.ndarray]) -> np.ndarray:
    points = np.concatenate(blocks)
    return points[np.isfinite(points).all(axis=1)]


def _sound_part(run: Run) -> np.ndarray:
    """The iterates that have not run away, whether up a wall or down a slope without end."""
    is_sound = np.isfinite(run.values) & (run.values <= run.values[0])
    is_sound[0] = True
    return run.iterates[is_sound][: _RUNAWAY_ITERATES if run.has_diverged else None]


def _around_fit(plane: FitPlane, minima: np.ndarray) -> np.ndarray:
    best, errors = (np.array([table[name] for name in plane.names]) for table in (plane.fit.params, plane.fit.stderr))
    reach = _STANDARD_ERRORS * np.where(np.isfinite(errors), errors, 0.0)
    is_near = (np.abs(minima - best) <= _NEAR * np.maximum(np.abs(best), reach)).all(axis=1)
    return np.vstack([best - reach, best + reach, minima[is_near]])
