"""Draw paths and minima over an objective, on flat or 3-D axes."""

from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.lines import Line2D

from thalweg.plot.axes import add_legend
from thalweg.plot.landscape import Landscape
from thalweg.plot.ranges import is_inside

_COLORS = ("#d62728", "#ff8c00", "#1a9641", "#7b3294", "#1f5fd6", "#e7298a", "#8c510a", "#111111", "#00a5b5", "#9a9a00")
_MOST_DOTS = 500
_FAR = 1e4  # times the ranges; Matplotlib overflows on the coordinates of a diverging run
_MARKER: dict[str, Any] = {"linestyle": "none", "markeredgecolor": "black", "markeredgewidth": 0.8, "zorder": 5}


def color_of_run(number: int) -> str:
    """The same in every kind of picture, so that one legend can serve several."""
    return _COLORS[number % len(_COLORS)]


def draw_overlays(ax: Axes, landscape: Landscape) -> list[Line2D]:
    """Returns the line of each path."""
    lines = [_draw_path(ax, landscape, number) for number in range(len(landscape.runs))]
    lowest, others = landscape.lowest_minima, landscape.other_minima
    if len(others):
        ax.plot(*_placed(ax, landscape, others), marker="D", ms=5, color="white", label="other minima", **_MARKER)
    if len(lowest):
        label = "lowest minimum" if len(others) else "minimum"
        ax.plot(*_placed(ax, landscape, lowest), marker="*", ms=12, color="gold", label=label, **_MARKER)
    if lines or len(others):
        add_legend(ax)
    return lines


def _draw_path(ax: Axes, landscape: Landscape, number: int) -> Line2D:
    run, color = landscape.runs[number], color_of_run(number)
    path = _placed(ax, landscape, _within_reach(run.iterates, landscape.ranges))
    dot = "o" if len(run.iterates) <= _MOST_DOTS else ""
    (line,) = ax.plot(*path, marker=dot, ms=3, lw=1.3, color=color, label=run.label, zorder=4)
    ax.plot(*path[:, :1], marker="o", ms=7, color=color, **_MARKER)
    return line


def _placed(ax: Axes, landscape: Landscape, points: np.ndarray) -> np.ndarray:
    """One row of coordinates for each axis."""
    return _on_surface(landscape, points) if ax.name == "3d" else points.T


def _on_surface(landscape: Landscape, points: np.ndarray) -> np.ndarray:
    """3-D axes do not clip their lines, so a point outside of the box is left out."""
    placed = np.full((3, len(points)), np.nan)
    inside = is_inside(points, landscape.ranges)
    if inside.any():
        placed[:, inside] = [*points[inside].T, landscape.plane.heights(*points[inside].T)]
    placed[:, ~np.isfinite(placed[2])] = np.nan
    placed[2] = np.minimum(placed[2], np.nanmax(landscape.heights))
    return placed


def _within_reach(points: np.ndarray, ranges: np.ndarray) -> np.ndarray:
    """Bring in far points along their bearing, so that a step still leaves the picture in the right direction."""
    centre = ranges.mean(axis=1)
    with np.errstate(all="ignore"):
        shrink = (_FAR * np.ptp(ranges, axis=1) / np.abs(points - centre)).min(axis=1, keepdims=True)
        is_far = shrink < 1
        reachable = np.where(is_far, centre + shrink * (points - centre), points)
    # A step between two points that were both moved could cross the picture where the real one does not.
    reachable[1:][(is_far[1:] & is_far[:-1]).ravel()] = np.nan
    return reachable
