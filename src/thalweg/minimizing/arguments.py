"""Checks the arguments that `minimize` and `least_squares` share."""

import math
from numbers import Real
from typing import Any

import numpy as np

from thalweg.errors import InputError
from thalweg.expr.graph import Shape
from thalweg.local.history import Watcher
from thalweg.local.terms import DEFAULT_TOLERANCE, Limits, as_count


def as_start(x0: Any, name: str = "x0") -> tuple[np.ndarray, Shape]:
    """A flat copy in float64, and the shape that the function gets."""
    if x0 is None:
        raise InputError(f"{name} is missing. Give a start: a number, a vector or a matrix.")
    try:
        array = np.asarray(x0)
        if array.dtype.kind not in "biufO":
            raise TypeError
        point = array.astype(np.float64, order="C").ravel()
    except (TypeError, ValueError):
        raise InputError(f"{name} must be a real number or an array of them, not {x0!r:.80}.") from None
    if not point.size:
        raise InputError(f"{name} is empty, so there is nothing to vary.")
    if not np.isfinite(point).all():
        index = int(np.isfinite(point).argmin())
        raise InputError(f"{element(index, array.shape, name)} is {point[index]}, but it must be finite.")
    return point, array.shape


def element(index: int, shape: Shape, name: str = "x") -> str:
    return f"{name}[{', '.join(map(str, np.unravel_index(index, shape)))}]" if shape else name


def as_box(bounds: Any, start: np.ndarray, shape: Shape) -> np.ndarray:
    """Rows of lower and upper bounds, from (low, high) pairs or from SciPy's Bounds."""
    if start.size == 2 and type(bounds) is tuple and any(isinstance(part, (list, np.ndarray)) for part in bounds):
        raise InputError(
            "These bounds could be (lows, highs) or a pair for each variable. Write them as a list of (low, high) "
            "tuples, or as scipy.optimize.Bounds(lows, highs)."
        )
    try:
        pairs = (
            np.stack(np.broadcast_arrays(bounds.lb, bounds.ub), axis=-1)
            if hasattr(bounds, "lb")
            else np.asarray(bounds)
        )
        is_open = np.equal(pairs, np.array(None)) if pairs.dtype.kind == "O" else False
        if pairs.shape[-1] != 2 or pairs.dtype.kind not in "biufO":
            raise ValueError
        pairs = np.where(is_open, [-math.inf, math.inf], pairs).astype(np.float64).reshape(-1, 2)
        box = np.broadcast_to(pairs, (start.size, 2)).T.copy()
    except (IndexError, TypeError, ValueError):
        raise InputError(
            f"bounds must be a (low, high) pair for each of the {start.size:,} variables, with None for no limit, "
            "or a scipy.optimize.Bounds."
        ) from None
    if (wrong := np.flatnonzero(~((box[0] <= start) & (start <= box[1])))).size:
        (low, high), name = box[:, wrong[0]], element(wrong[0], shape, "x0")
        if not low <= high:
            raise InputError(f"The bounds of {name}, {low:g} to {high:g}, leave no value. Give (low, high).")
        raise InputError(
            f"{name} is {start[wrong[0]]:g}, outside its bounds, {low:g} to {high:g}. Change one or the other."
        )
    return box


def as_limits(tol: Any, target: Any, max_iter: Any, max_evals: Any, max_time: Any) -> Limits:
    if tol is not None and not (isinstance(tol, Real) and 0 < float(tol) < 1):
        raise InputError(f"tol is the relative accuracy of x, so it must be between 0 and 1, not {tol!r}.")
    if target is not None and not (isinstance(target, Real) and math.isfinite(target)):
        raise InputError(f"target must be a finite number, not {target!r}.")
    if max_time is not None and not (isinstance(max_time, Real) and float(max_time) > 0):
        raise InputError(f"max_time must be a positive number of seconds, not {max_time!r}.")
    return Limits(
        DEFAULT_TOLERANCE if tol is None else float(tol),
        -math.inf if target is None else float(target),
        None if max_iter is None else as_count(max_iter, "max_iter", 0),
        None if max_evals is None else as_count(max_evals, "max_evals", 1),
    )


def watcher_for(shape: Shape, history: bool, callback: Any) -> Watcher | None:
    if callback is not None and not callable(callback):
        raise InputError(f"callback must be a function, not {type(callback).__name__}.")
    return Watcher(lambda point: point.reshape(shape).copy()[()], history, callback) if history or callback else None


def quiet_numpy() -> np.errstate:
    """Trial points are our choice, so NumPy should not warn of them. Where it is set to raise, it still does."""
    return np.errstate(**{kind: "ignore" for kind, action in np.geterr().items() if action == "warn"})  # type: ignore[arg-type]
