"""Checks the arguments that `minimize` and `least_squares` share."""

import math
from collections.abc import Iterator
from functools import lru_cache
from numbers import Real
from typing import Any

import numpy as np

from thalweg.errors import InputError
from thalweg.expr.graph import Shape
from thalweg.local.history import Watcher
from thalweg.local.terms import DEFAULT_TOLERANCE, Limits, as_count, as_seconds
from thalweg.search.space import Space, middle_of

HUGE = 1e300  # a bound beyond this stands for none; the width of such a box would overflow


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


@lru_cache(maxsize=64)
def open_box(size: int) -> np.ndarray:
    """Not to be changed."""
    return np.repeat([[-math.inf], [math.inf]], size, axis=1)


def as_box(bounds: Any, start: np.ndarray, shape: Shape) -> np.ndarray:
    """Rows of lower and upper bounds, from (low, high) pairs or from SciPy's Bounds."""
    box = _read_bounds(bounds, shape, "x0")[0]
    if (wrong := np.flatnonzero((start < box[0]) | (box[1] < start))).size:
        (low, high), name = box[:, wrong[0]], element(wrong[0], shape, "x0")
        raise InputError(
            f"{name} is {start[wrong[0]]:g}, outside its bounds, {low:g} to {high:g}. Change one or the other."
        )
    return box


def _read_bounds(bounds: Any, shape: Shape | None, name: str) -> tuple[np.ndarray, Shape]:
    """With no start to give the shape, the bounds do."""
    size = None if shape is None else math.prod(shape)
    is_nested = (
        type(bounds) is tuple and len(bounds) == 2 and any(isinstance(part, (list, np.ndarray)) for part in bounds)
    )
    if is_nested and size in (2, None):
        raise InputError(
            "These bounds could be (lows, highs) or a pair for each variable. Write them as a list of (low, high) "
            "tuples, or as scipy.optimize.Bounds(lows, highs)."
        )
    try:
        pairs = (
            np.stack(np.broadcast_arrays(bounds.lb, bounds.ub), axis=-1)
            if hasattr(bounds, "lb")
            else np.asarray(list(bounds) if isinstance(bounds, Iterator) else bounds)
        )
        is_open = np.equal(pairs, np.array(None)) if pairs.dtype.kind == "O" else False
        if pairs.shape[-1] != 2 or pairs.dtype.kind not in "biufO" or not pairs.size:
            raise ValueError
        shape = pairs.shape[:-1] or (1,) if shape is None else shape
        pairs = np.where(is_open, [-math.inf, math.inf], pairs).astype(np.float64).reshape(-1, 2)
        box = np.broadcast_to(pairs, (math.prod(shape), 2)).T.copy()
    except (IndexError, TypeError, ValueError):
        raise InputError(
            f"bounds must be a (low, high) pair for each {f'of the {size:,} variables' if size else 'variable'}, "
            "with None for no limit, or a scipy.optimize.Bounds."
        ) from None
    if (wrong := np.flatnonzero(~((box[0] <= box[1]) & (box[0] < math.inf) & (box[1] > -math.inf)))).size:
        (low, high), name = box[:, wrong[0]], element(wrong[0], shape, name)
        raise InputError(f"The bounds of {name}, {low:g} to {high:g}, leave no value. Give (low, high).")
    return box, shape


def as_variables(x0: Any, bounds: Any, integers: Any) -> tuple[Space, Shape]:
    """For a search, which needs a start or bounds. The start of a whole variable is rounded."""
    if x0 is None and bounds is None:
        raise InputError("x0 is missing. Give a start (a number, a vector or a matrix), or bounds to search within.")
    if x0 is None:
        start, (box, shape) = None, _read_bounds(bounds, None, "x")
    else:
        start, shape = as_start(x0)
        box = open_box(start.size).copy() if bounds is None else as_box(bounds, start, shape)
    mask = _as_mask(integers, shape)
    box[:, mask] = np.ceil(box[0, mask]), np.floor(box[1, mask])
    if (wrong := np.flatnonzero(box[0] > box[1])).size:
        raise InputError(f"{element(wrong[0], shape)} must be a whole number, but its bounds hold none. Widen them.")
    box[np.abs(box) > HUGE] *= math.inf
    centre = middle_of(box, mask) if start is None else np.where(mask, np.rint(start), start).clip(*box)
    return Space(box, mask, centre), shape


def as_region(region: Any, bounds: Any, integers: Any) -> tuple[Space, Shape]:
    first, shape = _read_bounds(region, None, "x")
    if not np.isfinite(first).all():
        raise InputError("region must have two finite limits for each variable.")
    space, shape = as_variables(first.mean(axis=0).reshape(shape), bounds, integers)
    radius = np.where(first[0] < first[1], (first[1] - first[0]) / 2, space.radius)
    return Space(space.box, space.integers, space.centre, radius), shape


def _as_mask(integers: Any, shape: Shape) -> np.ndarray:
    given, mask = np.asarray(False if integers is None else integers), np.zeros(math.prod(shape), bool)
    is_index = given.dtype.kind in "iu" and ((-mask.size <= given) & (given < mask.size)).all()
    if given.dtype.kind == "b" and (given.size == mask.size or not given.ndim):
        mask[:] = given.ravel()
    elif is_index and len(np.unique(given % mask.size)) == given.size:
        mask[given] = True
    elif given.size:
        raise InputError(
            f"integers must be True for all variables, a True or False for each of the {mask.size:,}, or the distinct "
            f"indices of some, not {integers!r:.80}."
        )
    return mask


def as_limits(tol: Any, target: Any, max_iter: Any, max_evals: Any, max_time: Any) -> Limits:
    if tol is not None and not (isinstance(tol, Real) and 0 < float(tol) < 1):
        raise InputError(f"tol is the relative accuracy of x, so it must be between 0 and 1, not {tol!r}.")
    if target is not None and not (isinstance(target, Real) and math.isfinite(target)):
        raise InputError(f"target must be a finite number, not {target!r}.")
    as_seconds(max_time)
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


def quiet_errors() -> dict[str, Any]:
    """Trial points are our choice, so NumPy should not warn of them. Where it is set to raise, it still does."""
    return {kind: "ignore" if action == "warn" else action for kind, action in np.geterr().items()}


def check_executor(executor: Any) -> None:
    if executor is not None and not callable(getattr(executor, "submit", None)):
        raise InputError(f"executor must be a concurrent.futures executor or a Dask client, not {executor!r:.80}.")
