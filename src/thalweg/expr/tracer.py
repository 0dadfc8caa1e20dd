"""A stand-in for a number or an array, which tells a trace what is done with it."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any, NoReturn

import numpy as np

from thalweg.errors import TraceError
from thalweg.expr.operations import OPERATIONS, SHORTHANDS, SYNONYMS

_UFUNC_NAMES = {name: name for name in (*OPERATIONS, *SHORTHANDS)} | SYNONYMS | {"_round": "rint"}


def _binary(name: str) -> Callable[[Tracer, Any], Any]:
    return lambda self, other: self.trace.record(name, self, other)


def _reflected(name: str) -> Callable[[Tracer, Any], Any]:
    return lambda self, other: self.trace.record(name, other, self)


def _unary(name: str) -> Callable[[Tracer], Any]:
    return lambda self: self.trace.record(name, self)


def refusal(reason: str) -> Callable[..., NoReturn]:
    def refuse(*args: Any) -> NoReturn:
        raise TraceError(reason)

    return refuse


def _select(conditions: Sequence[Any], choices: Sequence[Any], default: Any = 0) -> Any:
    for condition, choice in reversed(list(zip(conditions, choices, strict=True))):
        default = np.where(condition, choice, default)
    return default


def _clip(a: Any, a_min: Any = None, a_max: Any = None) -> Any:
    a = a if a_min is None else np.maximum(a, a_min)
    return a if a_max is None else np.minimum(a, a_max)


def _polyval(coefficients: Sequence[Any], x: Any) -> Any:
    total = 0
    for coefficient in coefficients:
        total = total * x + coefficient
    return total


_COMPOSED: dict[Any, Callable[..., Any]] = {
    np.select: _select,
    np.clip: _clip,
    np.polyval: _polyval,
    np.zeros_like: lambda a: 0.0,
    np.ones_like: lambda a: 1.0,
    np.ravel: lambda a: a,
}


class Tracer:
    """Hands each operator and NumPy function to `trace.record`."""

    __slots__ = ("trace",)
    trace: Any
    __pandas_priority__ = 5000

    def __array_ufunc__(self, ufunc: np.ufunc, method: str, *inputs: Any, **options: Any) -> Tracer:
        name = _UFUNC_NAMES.get(ufunc.__name__)
        # `total += term` arrives with out=total, and Python then rebinds total to what is returned.
        if name is None or method != "__call__" or (options and options.keys() != {"out"}):
            raise TraceError(f"it uses {ufunc.__name__}" + ("" if method == "__call__" else f".{method}"))
        return self.trace.record(name, *inputs)

    def __array_function__(self, function: Any, types: Any, args: tuple[Any, ...], options: Any) -> Any:
        if function in _COMPOSED:
            return _COMPOSED[function](*args, **options)
        if (function is np.where and len(args) == 3) or function is np.sinc:
            return self.trace.record(function.__name__, *args)
        raise TraceError(f"it uses numpy.{function.__name__}")

    def ravel(self) -> Tracer:
        return self

    def astype(self, dtype: Any) -> Tracer:
        if np.dtype(dtype) != np.float64:
            raise TraceError(f"it converts to {np.dtype(dtype)}")
        return self

    flatten = copy = ravel
    clip = _clip
    __add__, __radd__ = _binary("add"), _reflected("add")
    __sub__, __rsub__ = _binary("subtract"), _reflected("subtract")
    __mul__, __rmul__ = _binary("multiply"), _reflected("multiply")
    __truediv__, __rtruediv__ = _binary("divide"), _reflected("divide")
    __floordiv__, __rfloordiv__ = _binary("floor_divide"), _reflected("floor_divide")
    __mod__, __rmod__ = _binary("remainder"), _reflected("remainder")
    __pow__, __rpow__ = _binary("power"), _reflected("power")
    __and__ = __rand__ = _binary("logical_and")
    __or__ = __ror__ = _binary("logical_or")
    __lt__, __le__ = _binary("less"), _binary("less_equal")
    __gt__, __ge__ = _binary("greater"), _binary("greater_equal")
    __eq__, __ne__ = _binary("equal"), _binary("not_equal")
    __neg__, __pos__ = _unary("negative"), _unary("positive")
    __abs__, __invert__ = _unary("absolute"), _unary("logical_not")
    __bool__ = refusal("it branches on a value being varied (if, and, or, min, max); numpy.where can be compiled")
    __float__ = __int__ = __index__ = __complex__ = refusal(
        "it turns a value being varied into a plain number (float, the math module, or storing it in an array)"
    )
