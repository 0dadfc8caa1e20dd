"""`thalweg.jit`."""

import math
from collections.abc import Callable, Sequence
from functools import cached_property, update_wrapper
from typing import Any

import numpy as np

from thalweg.engine.objective import ArrayProgram, CompiledObjective
from thalweg.engine.state import GRADIENT, PRODUCT, VALUE
from thalweg.errors import InputError, TraceError
from thalweg.expr import arrays
from thalweg.expr.array_tape import ON_VECTOR, lay_out_arrays
from thalweg.expr.array_trace import ArrayTrace
from thalweg.expr.derivatives import derivatives
from thalweg.expr.graph import Node, Shape
from thalweg.expr.lanes import in_lanes, suits_lanes
from thalweg.local.terms import Outcome
from thalweg.minimizing.arguments import as_start

MAX_TRACES = 16  # kept for each function
AGREEMENT = 1e-10


def jit(function: Callable[..., Any]) -> "Jitted":
    """Compile a NumPy function ``f(x, *args)``, with exact derivatives.

    The result is called like the function. `minimize` and `least_squares` run it without Python, and it has
    the methods `gradient`, `hessian` and `jacobian`. It is traced once for each shape of x and of the arrays
    in `args`. Each use compares the trace with the function, and traces again if they differ.

    Raises
    ------
    TraceError
        On first use, if the function cannot be compiled. The message names the operation.

    Examples
    --------
    >>> import numpy as np, thalweg as tw
    >>> f = tw.jit(lambda x: np.sum(x**3))
    >>> f.gradient([1.0, 2.0])
    array([ 3., 12.])
    """
    if not callable(function):
        raise InputError(f"jit takes a function, not {type(function).__name__}.")
    return function if isinstance(function, Jitted) else Jitted(function)


class Jitted:
    def __init__(self, function: Callable[..., Any]) -> None:
        update_wrapper(self, function, updated=())
        self.function = function
        self._traces: dict[Any, _Traced] = {}

    def __call__(self, *args: Any, **options: Any) -> Any:
        return self.function(*args, **options)

    def __reduce__(self) -> Any:
        """By name where it decorates a function, and never with its traces, which hold addresses."""
        owner = getattr(self.function, "__globals__", {}).get(getattr(self, "__qualname__", ""))
        return self.function.__qualname__ if owner is self else (Jitted, (self.function,))

    def gradient(self, x: Any, *args: Any) -> np.ndarray:
        """The exact gradient, in the shape of x."""
        point, shape = as_start(x, "x")
        return self.bound(point, shape, args).objective.output(point, GRADIENT, point.size).reshape(shape)[()]

    def hessian(self, x: Any, *args: Any) -> np.ndarray:
        """The exact second derivatives, as a square matrix over the elements of x."""
        point, shape = as_start(x, "x")
        hessian = np.empty((point.size, point.size))
        self.bound(point, shape, args, "hessian").objective.products(point, PRODUCT, hessian)
        return hessian.reshape(hessian.shape if shape else ())[()]

    def jacobian(self, x: Any, *args: Any) -> np.ndarray:
        """The exact derivatives of an array-valued function: a row for each output, a column for each of x."""
        point, shape = as_start(x, "x")
        bound = self.bound(point, shape, args, "jacobian")
        columns = np.empty((point.size, bound.n_outputs))
        bound.objective.products(point, PRODUCT, columns)
        return columns.T

    def solve(
        self,
        solver: Callable[["Bound"], Outcome],
        start: np.ndarray,
        shape: Shape,
        args: Sequence[Any],
        need: str,
        box: np.ndarray | None,
    ) -> Outcome:
        """A trace that was right at the start but is wrong at the end is out of date, and is made anew."""
        for afresh in (False, True):
            bound = self.bound(start, shape, args, need, afresh, box)
            outcome = solver(bound)
            if bound.agrees_at(outcome.point):
                return outcome
        raise _disagreement()

    def bound(
        self,
        point: np.ndarray,
        shape: Shape,
        args: Sequence[Any],
        need: str = "gradient",
        afresh: bool = False,
        box: np.ndarray | None = None,
    ) -> "Bound":
        """Ready to run on these arguments, and checked beside this point."""
        key = (shape, *map(_key_of, args))
        if not afresh and (traced := self._traces.get(key)):
            bound = Bound(self.function, traced, args, need)
            if bound.agrees_beside(point, box):
                return bound
        with np.errstate(all="ignore"):
            self.function(point.reshape(shape).copy(), *args)  # its own errors should come out as they are
            traced = self._trace(shape, args)
        if len(self._traces) >= MAX_TRACES:
            self._traces.clear()
        self._traces[key] = traced
        if not (bound := Bound(self.function, traced, args, need)).agrees_beside(point, box):
            raise _disagreement()
        return bound

    def _trace(self, shape: Shape, args: Sequence[Any]) -> "_Traced":
        """With `args` as inputs, or if the function does more with them than can be traced, as they are now."""
        inputs = [place for place, arg in enumerate(args) if _is_input(arg)]
        try:
            return _Traced(self.function, shape, args, inputs)
        except Exception as error:
            failure = error
        try:
            if inputs:
                return _Traced(self.function, shape, args, [])
        except Exception as error:
            failure = error
        reason = (
            failure
            if isinstance(failure, (TraceError, AttributeError))
            else failure.__cause__
            if isinstance(failure.__cause__, TraceError)
            else f"it raised {type(failure).__name__}: {failure}"
        )
        raise TraceError(f"The function cannot be compiled: {reason}. Pass it without tw.jit.") from failure


def _disagreement() -> TraceError:
    return TraceError(
        "The function cannot be compiled: its compiled form gave other values than the function itself, as random "
        "numbers, hidden state or a change in place behind a view would cause. Pass it without tw.jit."
    )


def _key_of(arg: Any) -> Any:
    """An input counts by its shape, and anything else that can be compared by its value."""
    if _is_input(arg):
        return np.shape(arg)
    if type(arg) is np.ndarray and arg.dtype.kind in "biu":
        return arg.shape, arg.dtype, hash(arg.tobytes())
    return (type(arg), arg) if isinstance(arg, (int, str, np.generic)) else None


def _is_input(arg: Any) -> bool:
    return isinstance(arg, float) or (type(arg) is np.ndarray and arg.dtype.kind == "f" and arg.size > 0)


class _Traced:
    def __init__(self, function: Callable[..., Any], shape: Shape, args: Sequence[Any], inputs: list[int]) -> None:
        self.trace = trace = ArrayTrace()
        self.shape, self.size, self.inputs = shape, math.prod(shape), inputs
        x = trace.variables(shape)
        self.variables, self.scatter = x.node, 0.1 * np.cos(np.arange(self.size))
        self.vector = trace.graph.node("vector", (), None, x.node.shape, parameters=ON_VECTOR)
        stand_ins = [trace.input(np.shape(arg)) if place in inputs else arg for place, arg in enumerate(args)]
        result = function(x, *stand_ins)
        if result is None:
            raise TraceError("it returned None")
        output = trace.lift(result)
        self.value, self.n_outputs = output.flat_node, output.size

    @cached_property
    def gradient(self) -> ArrayProgram:
        return self._program(self._slope(self.value))

    @cached_property
    def hessian(self) -> ArrayProgram:
        gradient = self._slope(self.value)
        return self._program(gradient, self._slope(gradient, self.vector))

    @cached_property
    def jacobian(self) -> ArrayProgram:
        # J^T w is linear in w, and its own adjoint in w is J times a vector.
        weights = self.trace.graph.node("weights", (), None, self.value.shape, parameters=4)
        product = derivatives(self._slope(self.value, weights), [weights], self.vector)[0]
        return self._program(self.value, arrays.spread(product, self.n_outputs))

    @cached_property
    def batches(self) -> ArrayProgram:
        """Values alone, and of several points at a time if the objective is small."""
        value, variables = (
            in_lanes(self.value, self.variables) if suits_lanes(self.value) else (self.value, self.variables)
        )
        tape = lay_out_arrays([value], [variables, *self.trace.inputs])
        return ArrayProgram(tape, arrays.size_of(variables), self.trace.inputs, self.trace.tables)

    def _slope(self, node: Node, seed: Node | None = None) -> Node:
        return arrays.spread(derivatives(node, [self.variables], seed)[0], self.size)

    def _program(self, *outputs: Node) -> ArrayProgram:
        tape = lay_out_arrays([self.value, *outputs], [self.variables, self.vector, *self.trace.inputs])
        return ArrayProgram(tape, self.size, self.trace.inputs, self.trace.tables)


class Bound:
    """A trace with its arguments in place."""

    def __init__(self, function: Callable[..., Any], traced: _Traced, args: Sequence[Any], need: str) -> None:
        if traced.n_outputs != 1 and need != "jacobian":
            raise InputError(
                f"The function returned {traced.n_outputs:,} values, not one number. "
                "For residuals, use tw.least_squares or the method jacobian."
            )
        self.function, self.args, self.shape, self.n_outputs = function, args, traced.shape, traced.n_outputs
        self._traced, self.need = traced, need
        self.objective = self.new_objective(need)

    def new_objective(self, need: str) -> CompiledObjective:
        return CompiledObjective(getattr(self._traced, need), [self.args[place] for place in self._traced.inputs])

    def values_at(self, point: np.ndarray) -> np.ndarray:
        return self.objective.output(point, VALUE, self.n_outputs)

    def agrees_beside(self, point: np.ndarray, box: np.ndarray | None) -> bool:
        """At a start such as zero, a term that has changed may happen to vanish."""
        beside = point + self._traced.scatter * (point + (point == 0))
        beside = beside if box is None else beside.clip(box[0], box[1])
        compiled = self.values_at(beside)
        is_finite = math.isfinite(compiled.item() if self.n_outputs == 1 else compiled.sum())
        return self.agrees_at(beside, compiled) if is_finite else self.agrees_at(point)

    def agrees_at(self, point: np.ndarray, compiled: np.ndarray | None = None) -> bool:
        """`compiled` is the trace's result there, if that is known."""
        compiled = self.values_at(point) if compiled is None else compiled
        with np.errstate(all="ignore"):
            real = self.function(point.reshape(self.shape).copy(), *self.args)
            if isinstance(real, float) and self.n_outputs == 1 and abs(real - compiled.item()) <= AGREEMENT * abs(real):
                return True
            if np.size(real) != self.n_outputs:
                return False
            if np.abs(np.ravel(real) - compiled).max() <= 1e-13 * np.abs(compiled).max() < math.inf:
                return True
            # Where terms cancel, rounding is as large as the effect of the last digits of x.
            nudged = [
                self.values_at(point + sign * 1e-10 * (np.abs(point) + 1e-3) * np.cos(np.arange(point.size)))
                for sign in (1, -1)
            ]
            blur = 10 * np.nan_to_num(np.abs(nudged - compiled)).max(axis=0) + 1e-13 * np.nanmax(
                np.abs(compiled), initial=0.0
            )
            return bool(np.isclose(np.ravel(real), compiled, AGREEMENT, np.nan_to_num(blur), equal_nan=True).all())
