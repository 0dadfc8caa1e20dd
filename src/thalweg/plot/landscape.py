"""Gather what a picture of an objective shows: its heights on a grid, the paths and the minima."""

from typing import Any, NamedTuple

import numpy as np

from thalweg.errors import InputError
from thalweg.local.terms import as_count
from thalweg.plot.levels import capped
from thalweg.plot.planes import Plane, plane_of
from thalweg.plot.ranges import choose_ranges, is_inside
from thalweg.plot.runs import Run, is_fit, read_runs

_SAME_SPOT = 0.005  # of the ranges: markers this close would cover each other
_TIE = 1e-6  # of the typical height above the lowest minimum


class Landscape(NamedTuple):
    """`heights[row, column]` lies at `(across[column], up[row])`, and is NaN where the objective is not finite."""

    plane: Plane
    names: tuple[str, str]
    ranges: np.ndarray
    across: np.ndarray
    up: np.ndarray
    heights: np.ndarray
    runs: list[Run]
    lowest_minima: np.ndarray
    other_minima: np.ndarray


def survey(subject: Any, ranges: Any, params: Any, paths: Any, minima: Any, names: Any, resolution: Any) -> Landscape:
    """Check the arguments that all pictures of an objective share, and evaluate the grid."""
    if paths is None:
        paths = [subject] if is_fit(subject) and subject.history is not None else []
    runs = read_runs(paths)
    plane = plane_of(subject, params, ranges, runs)
    runs = [run._replace(iterates=plane.project(run.iterates, run.result)) for run in runs]
    names = _read_names(plane.names if names is None else names)
    resolution = plane.resolution if resolution is None else as_count(resolution, "resolution", 2)
    points = _read_minima(plane, minima, [subject, *(run.result for run in runs)])
    ranges = choose_ranges(plane, ranges, runs, points)

    across, up = (np.linspace(low, high, resolution) for low, high in ranges)
    heights = plane.heights(across[None, :], up[:, None])
    if not np.isfinite(heights).any():
        raise InputError(f"The {plane.height_name} is not finite anywhere in the ranges {ranges.tolist()}.")
    heights = capped(np.where(np.isfinite(heights), heights, np.nan))
    lowest, others = _split_minima(plane, _distinct(points[is_inside(points, ranges)], ranges), heights)
    return Landscape(plane, names, ranges, across, up, heights, runs, lowest, others)


def _read_names(names: Any) -> tuple[str, str]:
    if not isinstance(names, list | tuple) or len(names) != 2:
        raise InputError(f"names must be the labels of the two axes, not {names!r}.")
    return str(names[0]), str(names[1])


def _read_minima(plane: Plane, given: Any, results: list[Any]) -> np.ndarray:
    if isinstance(given, bool) or given is None:
        # The best point of a failed run is no minimum.
        given = [result for result in results if given and getattr(result, "success", False)]
    items = given if isinstance(given, list | tuple | np.ndarray) else [given]
    found = [
        plane.project(_coordinates(minimum)[None], item)
        for item in items
        for minimum in getattr(item, "minima", [item])
    ]
    return np.concatenate([np.empty((0, 2)), *found])


def _coordinates(minimum: Any) -> np.ndarray:
    point = list(minimum.params.values()) if hasattr(minimum, "params") else getattr(minimum, "x", minimum)
    try:
        return np.asarray(point, float)
    except (TypeError, ValueError):
        raise InputError(f"minima must be True, False, results or a list of points, not {minimum!r}.") from None


def _distinct(points: np.ndarray, ranges: np.ndarray) -> np.ndarray:
    radius = _SAME_SPOT * np.ptp(ranges, axis=1)
    is_new = [not (np.abs(points[:at] - point) < radius).all(axis=1).any() for at, point in enumerate(points)]
    return points[np.array(is_new, bool)]


def _split_minima(plane: Plane, points: np.ndarray, heights: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    if not len(points):
        return points, points
    depths = plane.heights(*points.T)
    lowest = np.fmin.reduce(depths)
    is_lowest = depths <= lowest + _TIE * abs(np.nanmedian(heights) - lowest)
    return points[is_lowest], points[~is_lowest]
