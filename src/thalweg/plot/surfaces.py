"""Draw an objective over two variables, from above or in three dimensions."""

from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.colors import BoundaryNorm, LinearSegmentedColormap
from matplotlib.lines import Line2D
from matplotlib.ticker import StrMethodFormatter

from thalweg.errors import InputError
from thalweg.local.terms import as_count
from thalweg.plot.axes import axes_to_draw_on, shorten
from thalweg.plot.landscape import Landscape, survey
from thalweg.plot.levels import choose_levels
from thalweg.plot.overlays import draw_overlays

# Muted, so that paths of any colour stand out.
_DEPTHS = LinearSegmentedColormap.from_list("depths", ["#4f7fa8", "#9cc3d5", "#e3eee6", "#fbf3dc"])
_INK = "#2f4858"
_UNDEFINED = "0.75"
_IN_FULL = "{x:.15g}"
_BANDS = 16
_MOST_TICKS = 8
_MOST_FACETS = 100  # along each side


def contours(
    subject: Any,
    ranges: Any = None,
    *,
    params: Any = None,
    paths: Any = None,
    minima: Any = True,
    names: Any = None,
    resolution: int | None = None,
    levels: Any = _BANDS,
    colorbar: bool = True,
    ax: Axes | None = None,
) -> Axes:
    """Draw the contours of an objective, with descent paths and minima on them.

    Parameters
    ----------
    subject : callable or FitResult
        A function of an array of two variables, or a fit. A fit's sum of squares is drawn over two of its
        parameters, with the others at their fitted values.
    ranges : two (low, high) pairs, or a dict of them by parameter, optional
        A range that is left out or None frames the paths, the minima and a fit's standard errors.
    params : two names, optional
        Which parameters of a fit. The default is those in `ranges`, or else the first two free ones.
    paths : result, history, or a list or a dict by label of them, optional
        Runs made with ``history=True``. The default is the fit's own path, if it has one.
    minima : bool, result, or list of results or points
        True marks the minima that the fit and the paths found.
    names : two strings, optional
        The labels of the axes.
    resolution : int, optional
        Grid points along each side. The default is 200, and fewer for a fit of much data.
    levels : int or rising numbers
        The number of bands, or the heights of their edges.
    colorbar : bool
    ax : Axes, optional
        Where to draw. The default is a new figure.

    Returns
    -------
    Axes

    Examples
    --------
    >>> from matplotlib.figure import Figure
    >>> ax = contours(lambda w: w[0] ** 2 + 10 * w[1] ** 2, [(-2, 2), (-1, 1)], ax=Figure().add_subplot())
    >>> ax.get_xlabel()
    'x[0]'
    """
    landscape = survey(subject, ranges, params, paths, minima, names, resolution)
    return draw_contours(landscape, levels, colorbar, ax)[0]


def draw_contours(
    landscape: Landscape, levels: Any = _BANDS, colorbar: bool = True, ax: Axes | None = None
) -> tuple[Axes, list[Line2D]]:
    """Returns the axes, and the line of each path."""
    levels = _read_levels(levels, landscape.heights)
    axes = axes_to_draw_on(ax)
    grid = landscape.across, landscape.up, landscape.heights
    # Heights beyond the user's own levels must not look like a region where the objective is undefined.
    is_covered = levels[0] <= np.nanmin(landscape.heights) and np.nanmax(landscape.heights) <= levels[-1]
    bands = axes.contourf(*grid, levels, extend="neither" if is_covered else "both", **_colors(levels))
    axes.contour(*grid, levels[1:-1], colors=_INK, linewidths=0.4, linestyles="solid", alpha=0.6)
    if np.isnan(landscape.heights).any():
        axes.set_facecolor(_UNDEFINED)
    if colorbar:
        ticks = levels[1 : -1 : -(-len(levels) // _MOST_TICKS)] if len(levels) > 2 else levels
        label = landscape.plane.height_name
        axes.figure.colorbar(bands, ax=axes, label=label, ticks=ticks, format=StrMethodFormatter(_IN_FULL))
    _set_axes(axes, landscape)
    return axes, draw_overlays(axes, landscape)


def surface(
    subject: Any,
    ranges: Any = None,
    *,
    params: Any = None,
    paths: Any = None,
    minima: Any = True,
    names: Any = None,
    resolution: int | None = None,
    ax: Axes | None = None,
) -> Axes:
    """Draw an objective as a surface in three dimensions, with descent paths and minima on it.

    The arguments are those of `contours`, and `ax` must be made with ``projection="3d"``. Paths stay visible
    behind hills. Turn the picture with ``ax.view_init(elev, azim)``.

    Returns
    -------
    Axes3D
    """
    landscape = survey(subject, ranges, params, paths, minima, names, resolution)
    axes = axes_to_draw_on(ax, is_3d=True)
    axes.computed_zorder = False
    levels = choose_levels(landscape.heights, 4 * _BANDS)
    facets = min(_MOST_FACETS, len(landscape.across))
    grid = *np.meshgrid(landscape.across, landscape.up), landscape.heights
    mesh = {"rcount": facets, "ccount": facets, "edgecolor": (_INK, 0.25), "linewidth": 0.15}
    axes.plot_surface(*grid, zorder=1, **mesh, **_colors(levels))
    _set_axes(axes, landscape)
    _set_box(axes, levels[0], levels[-1], landscape.plane.height_name)
    draw_overlays(axes, landscape)
    return axes


def _read_levels(levels: Any, heights: np.ndarray) -> np.ndarray:
    if not np.iterable(levels):
        return choose_levels(heights, as_count(levels, "levels", 2))
    try:
        edges = np.array([float(level) for level in levels])
    except (TypeError, ValueError):
        edges = np.empty(0)
    if len(edges) < 2 or not np.isfinite(edges).all() or (np.diff(edges) <= 0).any():
        raise InputError(f"levels must be a number of bands, or two or more rising heights, not {levels!r}.")
    return edges


def _colors(levels: np.ndarray) -> dict[str, Any]:
    """One even step of colour for each band, however uneven the levels are."""
    colormap = _DEPTHS.resampled(2 * len(levels))
    return {"cmap": colormap, "norm": BoundaryNorm(levels, colormap.N)}


def _set_axes(ax: Axes, landscape: Landscape) -> None:
    ax.set(xlim=landscape.ranges[0], ylim=landscape.ranges[1])
    ax.set_xlabel(shorten(landscape.names[0]), parse_math=False)
    ax.set_ylabel(shorten(landscape.names[1]), parse_math=False)


def _set_box(ax: Any, low: float, high: float, height_name: str) -> None:
    """Matplotlib's layout does not keep the labels of 3-D axes apart, nor inside the figure."""
    ax.set_zlim(low, high)
    ax.locator_params(nbins=5)
    ax.zaxis.set_major_formatter(StrMethodFormatter(_IN_FULL))
    longest = max(len(_IN_FULL.format(x=tick)) for tick in ax.get_zticks())
    ax.tick_params(axis="z", pad=1.5 * longest)
    ax.set_zlabel(height_name, labelpad=3.5 * longest - 4)
    ax.set_box_aspect(None, zoom=0.88)
