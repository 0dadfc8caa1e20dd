"""The arguments of `curve_fit`, with SciPy's meanings. The errors keep the phrases that programs may look for."""

import math
from typing import Any

import numpy as np
from numpy.ma import MaskedArray

from thalweg.errors import InputError
from thalweg.fitting.tables import as_floats

NOT_FINITE = 'array must not contain infs or NaNs. Pass nan_policy="omit" to leave out the rows with NaN.'


def as_limits(bounds: Any, size: int, start: list[float] | None) -> list[tuple[float, float]] | None:
    """A pair for each parameter, or None if all are open."""
    sides = (bounds.lb, bounds.ub) if hasattr(bounds, "lb") else bounds
    if len(sides) != 2:
        raise InputError("`bounds` must contain 2 elements: the lower bounds and the upper.")
    lower, upper = (as_floats(side, "bounds").ravel().tolist() for side in sides)
    if not {len(lower), len(upper)} <= {1, size}:
        raise InputError(f"Inconsistent shapes between bounds and `p0`: give one bound, or {size}, on each side.")
    pairs = list(zip(lower * (size // len(lower)), upper * (size // len(upper)), strict=True))
    if not all(low < high for low, high in pairs):
        raise InputError("Each lower bound must be strictly less than each upper bound.")
    if start is not None and not all(low <= value <= high for value, (low, high) in zip(start, pairs, strict=True)):
        raise InputError("Initial guess is outside of provided bounds")
    return pairs if set(pairs) != {(-math.inf, math.inf)} else None


def as_data(
    xdata: Any, ydata: Any, sigma: Any, check_finite: bool | None, nan_policy: str | None
) -> tuple[Any, np.ndarray, Any, bool]:
    """x, y and sigma, and whether x holds just the finite predictors of those rows."""
    y, is_array = as_floats(ydata, "ydata"), isinstance(xdata, (list, tuple, np.ndarray))
    x = as_floats(xdata, "xdata") if is_array else xdata
    if not y.size:
        raise InputError("`ydata` must not be empty!")
    if isinstance(ydata, MaskedArray) or isinstance(xdata, MaskedArray):
        if nan_policy != "omit":  # a mask excuses only what it hides
            check_rows(*(np.ma.filled(np.ma.asarray(part, float), 0.0) for part in (xdata if is_array else 0, ydata)))
        nan_policy, check_finite = "omit", None
    if nan_policy is not None and not check_finite:
        x, y, sigma = _without_gaps(x, y, sigma, nan_policy)
    is_plain = is_array and y.size > 1 and (x.shape == y.shape or (x.ndim == 2 and x.shape[1:] == y.shape))
    checks_x = check_finite or check_finite is nan_policy is None
    if is_plain and checks_x:  # the fit's own pass over the rows finds any fault
        return x, y, sigma, True
    is_finite = is_array and _is_finite(x)
    if not _is_finite(y) or (is_array and checks_x and not is_finite):
        raise InputError(NOT_FINITE)
    return x, y, sigma, is_plain and is_finite


def check_rows(x: Any, y: np.ndarray) -> None:
    if not _is_finite(y) or (isinstance(x, np.ndarray) and not _is_finite(x)):
        raise InputError(NOT_FINITE) from None


def _is_finite(array: np.ndarray) -> bool:
    return bool(np.isfinite(array).all())


def _without_gaps(x: Any, y: np.ndarray, sigma: Any, nan_policy: str) -> tuple[Any, np.ndarray, Any]:
    if nan_policy == "propagate":
        raise InputError("`nan_policy='propagate'` is not supported by this function.")
    if nan_policy not in ("raise", "omit"):
        raise InputError("nan_policy must be one of {None, 'raise', 'omit'}")
    gaps_in_x, gaps_in_y = np.isnan(as_floats(x, "xdata")), np.isnan(y)
    if not (gaps_in_x.any() or gaps_in_y.any()):
        return x, y, sigma
    if nan_policy == "raise":
        raise InputError("The input contains nan values")
    kept = ~(gaps_in_x.reshape(-1, y.size).any(axis=0) | gaps_in_y)
    if np.size(sigma) > 1:
        sigma = np.asarray(sigma)[np.ix_(*[kept] * np.ndim(sigma))]
    return x[..., kept] if isinstance(x, np.ndarray) else x[kept], y[kept], sigma


def as_spread(sigma: Any, n_rows: int) -> tuple[Any, Any]:
    """The sigma and the weights of a fit. As a weight, an infinite sigma leaves its row out."""
    array = as_floats(sigma, "sigma")
    if array.size == 1 or array.shape == (n_rows,):
        if not array.all() or np.isnan(array).any():
            raise InputError("`sigma` must be neither zero nor NaN.")
        return None, (array.reshape(()) if array.size == 1 else array) ** -2
    if array.shape != (n_rows, n_rows):
        raise InputError(f"`sigma` has incorrect shape. Give one value, {n_rows:,}, or a square matrix of that size.")
    return np.tril(array) + np.tril(array, -1).T, None
