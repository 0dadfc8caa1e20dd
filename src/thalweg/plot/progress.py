"""Draw how fast runs converge."""

import math
from numbers import Real
from typing import Any

import numpy as np
from matplotlib.axes import Axes

from thalweg.errors import InputError
from thalweg.plot.axes import axes_to_draw_on, finished
from thalweg.plot.overlays import color_of_run
from thalweg.plot.planes import FitPlane, FunctionPlane
from thalweg.plot.runs import Run, is_fit, read_runs

_MOST_DOTS = 60
_HIGHEST_CLIMB = 1e3  # times the highest start
_DEEPEST_FALL = 1e-32  # a sum of squares resolves about this share of its start
_LARGEST = 1e200  # Matplotlib overflows on the ticks of a log axis that reaches much further


def convergence(runs: Any, *, by: str = "iteration", floor: float | None = None, ax: Axes | None = None) -> Axes:
    """Draw how far each run is above the minimum as it proceeds, on a logarithmic axis.

    Parameters
    ----------
    runs : result, history, or a list or a dict by label of them
        Runs of `minimize`, `least_squares` or `fit`, made with ``history=True``.
    by : {"iteration", "evaluations"}
        What to count along the horizontal axis.
    floor : float, optional
        The value to measure from: the minimum if it is known, or 0 to see a positive objective itself. The
        default is the lowest value of any run that did not diverge, and at most 0 if all of them failed. A curve
        that reaches the floor drops out of the picture.
    ax : Axes, optional
        Where to draw. The default is a new figure.

    Returns
    -------
    Axes
    """
    if by not in ("iteration", "evaluations"):
        raise InputError(f'by must be "iteration" or "evaluations", not {by!r}.')
    if floor is not None and not (isinstance(floor, Real) and math.isfinite(floor)):
        raise InputError(f"floor must be a finite number, not {floor!r}.")
    runs = read_runs(runs)
    if not runs:
        raise InputError("There are no runs to draw.")
    base = _default_floor(runs) if floor is None else float(floor)
    gaps = [_gaps(run, base) for run in runs]

    axes = axes_to_draw_on(ax)
    _set_height_axis(axes, gaps)
    for run, gap in zip(runs, gaps, strict=True):
        counts = np.arange(len(gap)) if by == "iteration" else run.evaluations
        dot = "o" if len(gap) <= _MOST_DOTS else ""
        axes.plot(counts, gap, marker=dot, ms=3, lw=1.4, color=color_of_run(len(axes.lines)), label=run.label)
    height_name = (FitPlane if all(is_fit(run.result) for run in runs) else FunctionPlane).height_name
    return finished(axes, by, f"{height_name} above {base:.6g}" if base else height_name)


def generations(run: Any, *, ax: Axes | None = None) -> Axes:
    """Draw the best and the mean value of each generation of a global search made with ``history=True``.

    A restart shows as a leap, so the best value so far has a line too. The axis is logarithmic if all values are
    positive and span over two decades.
    """
    (only,) = read_runs([run])
    history = getattr(run, "history", run)
    if not hasattr(history, "mean"):
        raise InputError("This run has no generations. For a local method, use tw.plot.convergence.")
    curves = {"mean": history.mean, "best": history.best, "best so far": only.values}
    curves = {label: np.where(np.abs(values) < _LARGEST, values, np.nan) for label, values in curves.items()}
    axes = axes_to_draw_on(ax)
    for (label, values), color, style in zip(curves.items(), ("C1", "C0", "black"), ("-", "-", ":"), strict=True):
        axes.plot(values, style, color=color, lw=1.4, label=label)
    every = np.concatenate(list(curves.values()))
    every = every[np.isfinite(every)]
    if (positive := every[every > 0]).size and every.min() >= 0 and positive.max() > 100 * positive.min():
        axes.set_yscale("log")
    return finished(axes, "generation", (FitPlane if is_fit(run) else FunctionPlane).height_name)


def _default_floor(runs: list[Run]) -> float:
    values = np.concatenate([run.values for run in [run for run in runs if not run.has_diverged] or runs])
    values = values[np.isfinite(values)]
    # Measured from its own last value, a run that was cut short would seem to converge.
    have_all_failed = not any(getattr(run.result, "success", True) for run in runs)
    return float(values.min(initial=0.0 if have_all_failed or not len(values) else np.inf))


def _gaps(run: Run, base: float) -> np.ndarray:
    with np.errstate(over="ignore"):
        return np.where(np.isfinite(run.values), np.clip(run.values - base, -_LARGEST, _LARGEST), np.nan)


def _set_height_axis(ax: Axes, gaps: list[np.ndarray]) -> None:
    """Frame the descents, and let a diverging run leave through the top."""
    positive = [gap[gap > 0] for gap in gaps if (gap > 0).any()]
    if not positive:
        return
    start, every = max(gap[0] for gap in positive), np.concatenate(positive)
    low, high = max(every.min(), _DEEPEST_FALL * start) / 3, min(every.max(), _HIGHEST_CLIMB * start) * 3
    if ax.lines and ax.get_yscale() == "log":
        low, high = min(low, ax.get_ylim()[0]), max(high, ax.get_ylim()[1])
    ax.set_ylim(low, high)
    ax.set_yscale("log")
