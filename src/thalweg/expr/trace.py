"""Records what a NumPy function does with its parameters.

If x can be a stand-in too, the function is proved to be pointwise. Otherwise it gets the real x: whatever it
computes from the data alone (a mean, a convolution, an interpolation) is then done by NumPy on all of x, and
is recorded as a column.
"""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import numpy as np

from thalweg.errors import TraceError
from thalweg.expr.graph import Listing
from thalweg.expr.tracer import Tracer, refusal

MAX_STEPS = 20_000


class Trace:
    """A function's listing, whose leaves are numbered parameters, givens and columns."""

    __slots__ = ("columns", "givens", "listing", "steps")

    listing: Listing

    def __init__(self, function: Callable[..., Any], x: Any, n_parameters: int, stand_in: bool) -> None:
        self.steps: list[tuple[Any, ...]] = []
        self.columns: list[np.ndarray] = []
        self.givens: list[float] = []
        arguments = [x]
        for number in range(n_parameters):
            self.steps.append(("parameter", number))
            arguments.append(_Tracer(self, number))
        if stand_in:
            self.steps.append(("column", self.column_number(x)))
            arguments[0] = _Predictor(self, n_parameters)
        output = function(*arguments)
        if type(output) is np.ndarray and output.shape == ():
            output = output.item()
        if not isinstance(output, _Tracer):
            raise TraceError("its result is not built from the parameters by whole-array operations")
        self.listing = (*self.steps[: output.step + 1],)

    def record(self, name: str, *operands: Any) -> _Tracer:
        steps = self.steps
        step: tuple[Any, ...] = (name,)
        for value in operands:
            step += (value.step if isinstance(value, _Tracer) else self.leaf(value),)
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


class _Tracer(Tracer):
    __slots__ = ("step",)

    def __init__(self, trace: Trace, step: int) -> None:
        self.trace = trace
        self.step = step


class _Predictor(_Tracer):
    """Stands in for x. Wrapped in an array it would pass for a single number."""

    __slots__ = ()
    __array__ = refusal("it needs x as an array")
