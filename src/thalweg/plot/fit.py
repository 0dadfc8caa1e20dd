"""Draw a fit: the data, the curve and the residuals."""

import math
from collections.abc import Callable
from typing import TYPE_CHECKING, Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.colors import to_hex

from thalweg.errors import InputError
from thalweg.plot.axes import axes_to_draw_on, new_figure, shorten

if TYPE_CHECKING:
    from thalweg.fitting.groups.result import GroupResult
    from thalweg.fitting.result import FitResult, FitView

_CURVE_SAMPLES = 20_000
_CURVE_COLUMNS = 2_000  # more than a picture has pixels across
_MOST_PLAIN_POINTS = 5_000
_MOST_ERROR_BARS = 500
_THINNING_GRID = 400
_MOST_PANELS = 36
_PANEL_HEIGHTS = (3, 1)


def plot_fit(result: "FitResult", ax: Axes | None = None, band: bool | float = False) -> Axes:
    """Draw the data and the fitted curve, with the residuals in a panel underneath.

    With several predictors, the observed values are drawn against the fitted ones.

    Parameters
    ----------
    result : FitResult
    ax : Axes, optional
        Where to draw; it gives up its lowest quarter to the residuals. The default is a new figure.
    band : bool or float, optional
        Shade the confidence and prediction bands, at 95% or at this level.

    Returns
    -------
    Axes
        The axes that hold the data and the curve.
    """
    view = result.view()
    ax = axes_to_draw_on(ax)
    panel = _residual_panel(ax)
    across = view.fitted if view.x is None else view.x
    used = np.isfinite(across) & np.isfinite(view.y)
    x, y, fitted = across[used], view.y[used], view.fitted[used]
    sigma = None if view.sigma is None else view.sigma[used]
    if view.x is not None and _is_log_spaced(x):
        ax.set_xscale("log")

    color = _draw_points(ax, x, y, sigma, None)
    _draw_points(panel, x, y - fitted, sigma, color)
    if x.size:
        curve = None if view.x is None else view.curve
        _draw_curve(ax, *_trace_curve(ax, curve, x, fitted), y, result.success)
    if band:
        _draw_bands(ax, result, view, 0.95 if band is True else band)

    title = view.title if result.success else f"Fit failed: {view.title}"
    ax.set_title(shorten(title), None if result.success else {"color": "tab:red"}, parse_math=False)
    ax.set_ylabel(shorten(view.y_label), parse_math=False)
    panel.set_xlabel(shorten(f"fitted {view.y_label}" if view.x is None else view.x_label), parse_math=False)
    return ax


def plot_groups(
    result: "GroupResult", groups: Any = None, band: bool | float = False, figure: Any = None
) -> np.ndarray:
    """Draw a panel for each of these groups of a fit, by default the first 36, and return their axes."""
    keys = list(result)[:_MOST_PANELS] if groups is None else list(groups)
    if not keys or (unknown := [key for key in keys if key not in result]):
        raise InputError(f"groups must list labels of the fit{f', and {unknown[0]!r} is none' if keys else ''}.")
    columns = math.ceil(math.sqrt(len(keys)))
    rows = math.ceil(len(keys) / columns)
    figure = figure or new_figure()
    figure.set_size_inches(3.4 * columns, 2.9 * rows + 0.4)
    axes = np.array([figure.add_subplot(rows, columns, place) for place in range(1, len(keys) + 1)])
    for key, ax in zip(keys, axes, strict=True):
        fit = result[key]
        if fit.n_points:
            plot_fit(fit, ax, band)
        else:
            ax.set_axis_off()
        title = result.label(key) if fit.success else f"{result.label(key)}: failed ({fit.status})"
        ax.set_title(shorten(title, 36), {} if fit.success else {"color": "tab:red"}, parse_math=False)
    shown = f" ({len(keys)} of {len(result):,} groups)" * (len(keys) < len(result))
    figure.suptitle(shorten(result.sound[0].view().title) + shown, parse_math=False)
    return axes


def _draw_bands(ax: Axes, result: "FitResult", view: "FitView", level: float) -> None:
    if view.x is None or view.curve is None:
        raise InputError("Bands can be drawn only for a curve of one predictor. result.band(x) gives their values.")
    x = _spaced(ax, np.nanmin(view.x), np.nanmax(view.x), _CURVE_COLUMNS)
    color, limits = ax.lines[-1].get_color(), ax.get_ylim()
    for kind, alpha in (("prediction", 0.12), ("confidence", 0.35)):
        label = f"{100 * level:g}% {kind}"
        ax.fill_between(x, *result.band(x, level, kind), color=color, alpha=alpha, linewidth=0, label=label, zorder=1)
    reach = limits[1] - limits[0]
    ax.set_ylim(max(ax.get_ylim()[0], limits[0] - reach), min(ax.get_ylim()[1], limits[1] + reach))
    ax.legend(fontsize="x-small")


def _residual_panel(ax: Axes) -> Axes:
    """Split off the lower part of the axes, or find the part that an earlier fit split off."""
    figure, label = ax.figure, f"residuals of {id(ax)}"
    for other in figure.axes:
        if other.get_label() == label:
            return other
    if (place := ax.get_subplotspec()) is not None:
        rows = place.subgridspec(2, 1, height_ratios=_PANEL_HEIGHTS, hspace=0.05)
        ax.set_subplotspec(rows[0])
        panel = figure.add_subplot(rows[1], sharex=ax, label=label)
    else:
        left, bottom, width, height = ax.get_position().bounds
        low = height * _PANEL_HEIGHTS[1] / sum(_PANEL_HEIGHTS)
        ax.set_position((left, bottom + low, width, height - low))
        panel = figure.add_axes((left, bottom, width, 0.9 * low), sharex=ax, label=label)
    figure.sca(ax)
    ax.tick_params(axis="x", which="both", labelbottom=False)
    ax.xaxis.get_offset_text().set_visible(False)
    panel.axhline(0, color="0.5", linewidth=0.8)
    panel.set_ylabel("residual")
    return panel


def _is_log_spaced(x: np.ndarray) -> bool:
    """Whether x spans two decades or more, and its quartiles lie far more evenly on a log axis."""
    if x.size < 4 or x.min() <= 0 or x.max() < 100 * x.min():
        return False
    shares = np.linspace(0, 1, 5)
    quartiles = np.quantile(np.unique(x), shares)
    linear, log = (np.abs(_to_unit_range(scaled) - shares).max() for scaled in (quartiles, np.log(quartiles)))
    return bool(2 * log < linear)


def _to_unit_range(values: np.ndarray) -> np.ndarray:
    return (values - values.min()) / (np.ptp(values) or 1.0)


def _bins(values: np.ndarray, count: int) -> np.ndarray:
    return (_to_unit_range(values) * (count - 1)).astype(np.intp)


def _spaced(ax: Axes, low: float, high: float, count: int) -> np.ndarray:
    return np.geomspace(low, high, count) if ax.get_xscale() == "log" and low > 0 else np.linspace(low, high, count)


def _as_shown(ax: Axes, x: np.ndarray) -> np.ndarray:
    return np.log(x) if ax.get_xscale() == "log" and x.min() > 0 else x


def _draw_points(ax: Axes, x: np.ndarray, y: np.ndarray, sigma: np.ndarray | None, color: str | None) -> str:
    shown = np.flatnonzero(np.isfinite(y))
    size = 4 if shown.size <= 300 else 2
    is_crowded = shown.size > _MOST_PLAIN_POINTS
    if is_crowded:
        shown = shown[_one_per_cell(_as_shown(ax, x[shown]), y[shown])]
    label = "data" if color is None else None
    (points,) = ax.plot(
        x[shown], y[shown], "o", color=color, ms=size, markeredgewidth=0, rasterized=is_crowded, label=label
    )
    color = to_hex(points.get_color())
    if sigma is not None and shown.size:
        barred = shown[:: -(-shown.size // _MOST_ERROR_BARS)]
        ax.errorbar(x[barred], y[barred], sigma[barred], fmt="none", ecolor=color, elinewidth=0.8, alpha=0.6)
    return color


def _one_per_cell(x: np.ndarray, y: np.ndarray) -> np.ndarray:
    """Choose one of each group of points that would cover each other. Every outlier stays."""
    chosen = np.full(_THINNING_GRID**2, -1)
    chosen[_bins(x, _THINNING_GRID) * _THINNING_GRID + _bins(y, _THINNING_GRID)] = np.arange(x.size)
    return chosen[chosen >= 0]


def _trace_curve(
    ax: Axes, curve: Callable[[np.ndarray], np.ndarray] | None, x: np.ndarray, fitted: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Sample the model at the data, between neighbouring points and evenly along the axis."""
    x, first = np.unique(x, return_index=True)
    values = fitted[first]
    if curve is not None:
        between = np.interp(np.linspace(0, x.size - 1, _CURVE_SAMPLES // 4), np.arange(x.size), x)
        grid = np.union1d(_spaced(ax, x[0], x[-1], _CURVE_SAMPLES), between)
        with np.errstate(all="ignore"):
            values = np.concatenate([values, curve(grid)])
        x, first = np.unique(np.concatenate([x, grid]), return_index=True)
        values = values[first]
    values = np.where(np.isfinite(values), values, np.nan)
    kept = _outline(_as_shown(ax, x), values)
    return x[kept], values[kept]


def _outline(x: np.ndarray, values: np.ndarray) -> np.ndarray:
    """Choose the ends and the extremes of each narrow column of sorted x, which draw the same line as all."""
    starts = np.flatnonzero(np.diff(_bins(x, _CURVE_COLUMNS), prepend=-1))
    columns = zip(starts, np.split(values, starts[1:]), strict=True)
    return np.unique([start + at for start, part in columns for at in (0, part.argmin(), part.argmax(), len(part) - 1)])


def _draw_curve(ax: Axes, x: np.ndarray, values: np.ndarray, observed: np.ndarray, success: bool) -> None:
    data_limits = ax.get_ylim()
    ax.plot(x, values, "-" if success else "--", linewidth=1.4, label="fit" if success else "failed fit")
    # A pole between two points must not flatten the data.
    reach = np.ptp(observed)
    if reach and np.any((values < observed.min() - 2 * reach) | (values > observed.max() + 2 * reach)):
        ax.set_ylim(data_limits[0] - reach / 4, data_limits[1] + reach / 4)
