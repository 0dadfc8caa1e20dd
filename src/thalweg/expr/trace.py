"""Records what a NumPy function does with its parameters.

If x can be a stand-in too, the function is proved to be pointwise. Otherwise it gets the real x: whatever it
computes from the data alone (a mean, a convolution, an interpolation) is then done by NumPy on all of x, and
is recorded as a column.
"""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any, NoReturn

import numpy as np

from thalweg.errors import TraceError
from thalweg.expr.graph import Listing
from thalweg.expr.operations import OPERATIONS, SHORTHANDS, SYNONYMS

MAX_STEPS = 20_000

_UFUNC_NAMES = {name: name for name in (*OPERATIONS, *SHORTHANDS)} | SYNONYMS | {"_round": "rint"}


class Trace:
    """A function's listing, whose leaves are numbered parameters, givens and columns."""

    __slots__ = ("columns", "givens", "listing", "steps")

    listing: Listing

    def __init__(self, function: Callable[..., Any], x: Any, n_parameters: int, stand_in: bool) -> None:
        self.steps: list[tuple[Any, ...]] = [("parameter", number) for number in range(n_parameters)]
        self.columns: list[np.ndarray] = []
        self.givens: list[float] = []
        if stand_in:
            x = _Predictor(self, self.leaf(x))
        output = function(x, *[_Tracer(self, number) for number in range(n_parameters)])
        if type(output) is np.ndarray and output.shape == ():
            output = output.item()
        if not isinstance(output, _Tracer):
            raise TraceError("its result is not built from the parameters by whole-array operations")
        self.listing = (*self.steps[: output.step + 1],)

    def record(self, name: str, *operands: Any) -> _Tracer:
        steps = self.steps
        step = (name, *[value.step if isinstance(value, _Tracer) else self.leaf(value) for value in operands])
        steps.append(step)
        if len(steps) > MAX_STEPS:
            raise TraceError(f"it takes more than {MAX_STEPS:,} operations")
        return _Tracer(self, len(steps) - 1)

    def leaf(self, value: Any) -> int:
        if not isinstance(value, (int, float)):
            value = np.asarray(value)
            if value.dtype.kind == "O" and value.shape == () and type(value.item()) is _Tracer:
                return value.item().step
            if value.dtype.kind not in "biuf":
                raise TraceError(f"it computes with an array of type {value.dtype}")
            if value.ndim:
                self.steps.append(("column", self.column_number(value)))
                return len(self.steps) - 1
        # Other numbers stay out of the listing, so that a new value does not make a new model.
        if abs(value) <= 64 and (2 * value) % 1 == 0:
            self.steps.append(("constant", float(value)))
        else:
            self.steps.append(("given", len(self.givens)))
            self.givens.append(float(value))
        return len(self.steps) - 1

    def column_number(self, array: np.ndarray) -> int:
        for number, column in enumerate(self.columns):
            if column is array:
                return number
        self.columns.append(array)
        return len(self.columns) - 1


def _binary(name: str) -> Callable[[_Tracer, Any], Any]:
    return lambda self, other: self.trace.record(name, self, other)


def _reflected(name: str) -> Callable[[_Tracer, Any], Any]:
    return lambda self, other: self.trace.record(name, other, self)


def _unary(name: str) -> Callable[[_Tracer], Any]:
    return lambda self: self.trace.record(name, self)


def _refusal(reason: str) -> Callable[..., NoReturn]:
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


class _Tracer:
    """Stands in for a value that depends on the parameters."""

    __slots__ = ("step", "trace")
    __pandas_priority__ = 5000

    def __init__(self, trace: Trace, step: int) -> None:
        self.trace = trace
        self.step = step

    def __array_ufunc__(self, ufunc: np.ufunc, method: str, *inputs: Any, **options: Any) -> _Tracer:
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

    def ravel(self) -> _Tracer:
        return self

    def astype(self, dtype: Any) -> _Tracer:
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
    __bool__ = _refusal("it branches on a parameter (if, and, or, min, max); numpy.where can be compiled")
    __float__ = __int__ = __index__ = __complex__ = _refusal(
        "it turns a parameter into a plain number (float, the math module, or storing it in an array)"
    )


class _Predictor(_Tracer):
    """Stands in for x. Wrapped in an array it would pass for a single number."""

    __slots__ = ()
    __array__ = _refusal("it needs x as an array")
