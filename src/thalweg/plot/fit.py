"""Draw a fit: the data, the curve and the residuals."""

from collections.abc import Callable
from typing import TYPE_CHECKING

import numpy as np
from matplotlib.axes import Axes
from matplotlib.colors import to_hex

from thalweg.plot.axes import axes_to_draw_on, shorten

if TYPE_CHECKING:
    from thalweg.fitting.result import FitResult

_CURVE_SAMPLES = 20_000
_CURVE_COLUMNS = 2_000  # more than a picture has pixels across
_MOST_PLAIN_POINTS = 5_000
_MOST_ERROR_BARS = 500
_THINNING_GRID = 400
_PANEL_HEIGHTS = (3, 1)


def plot_fit(result: "FitResult", ax: Axes | None = None) -> Axes:
    """Draw the data and the fitted curve, with the residuals in a panel underneath.

    With several predictors, the observed values are drawn against the fitted ones.

    Parameters
    ----------
    result : FitResult
    ax : Axes, optional
        Where to draw; it gives up its lowest quarter to the residuals. The default is a new figure.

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

    title = view.title if result.success else f"Fit failed: {view.title}"
    ax.set_title(shorten(title), None if result.success else {"color": "tab:red"}, parse_math=False)
    ax.set_ylabel(shorten(view.y_label), parse_math=False)
    panel.set_xlabel(shorten(f"fitted {view.y_label}" if view.x is None else view.x_label), parse_math=False)
    return ax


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
        spaced = np.geomspace if ax.get_xscale() == "log" and x[0] > 0 else np.linspace
        between = np.interp(np.linspace(0, x.size - 1, _CURVE_SAMPLES // 4), np.arange(x.size), x)
        grid = np.union1d(spaced(x[0], x[-1], _CURVE_SAMPLES), between)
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
