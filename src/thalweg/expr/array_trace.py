"""Records a function of an array as a graph whose size does not grow with the array's."""

from __future__ import annotations

import math
from collections.abc import Callable, Iterator
from functools import cached_property
from typing import Any

import numpy as np
from numpy.lib.array_utils import normalize_axis_tuple

from thalweg.errors import TraceError
from thalweg.expr import arrays
from thalweg.expr.graph import Graph, Node, Shape
from thalweg.expr.operations import OPERATIONS
from thalweg.expr.tracer import Tracer

MAX_NODES = 200_000
VARIABLES = 1  # the bit, in a node's `parameters`, of the array that is minimized over


class ArrayTrace:
    """`inputs` are set for each run; `tables` are the arrays that the function reached for by itself."""

    def __init__(self) -> None:
        self.graph = Graph()
        self.inputs: list[Node] = []
        self.tables: dict[Node, np.ndarray] = {}

    def variables(self, shape: Shape) -> ArrayTracer:
        node = self.graph.node("variables", (), None, arrays.shape_of(math.prod(shape)), VARIABLES)
        return ArrayTracer(self, node, shape)

    def input(self, shape: Shape) -> ArrayTracer:
        self.inputs.append(self.graph.node("input", (), len(self.inputs), arrays.shape_of(math.prod(shape))))
        return ArrayTracer(self, self.inputs[-1], shape)

    def lift(self, value: Any) -> ArrayTracer:
        if isinstance(value, ArrayTracer):
            return value
        if isinstance(value, (list, tuple)) and any(isinstance(item, ArrayTracer) for item in value):
            return self.joined(np.stack, value)
        array = np.asarray(value)
        if array.dtype.kind == "O" and all(isinstance(item, (ArrayTracer, int, float)) for item in array.flat):
            return self.joined(np.stack, list(array.flat)).reshape(array.shape)
        if array.dtype.kind not in "biuf":
            raise TraceError(f"it computes with an array of type {array.dtype}")
        if array.size <= 1:
            return ArrayTracer(self, self.graph.constant(array.sum()), array.shape)
        node = self.graph.node("table", (), len(self.tables), (array.size,))
        self.tables[node] = array.astype(np.float64).ravel()
        return ArrayTracer(self, node, array.shape)

    def record(self, name: str, *operands: Any) -> Any:
        """An elementwise operation, with NumPy's broadcasting."""
        if len(self.graph.nodes) > MAX_NODES:
            raise TraceError(f"it takes more than {MAX_NODES:,} operations; use whole arrays in place of loops")
        tracers = [self.lift(operand) for operand in operands]
        shapes = {tracer.shape for tracer in tracers} - {()}
        shape = shapes.pop() if len(shapes) == 1 else np.broadcast_shapes(*shapes)
        if 0 in shape:
            return np.empty(shape)
        return ArrayTracer(self, self.graph.apply(name, *(tracer.broadcast(shape) for tracer in tracers)), shape)

    def joined(self, join: Callable[..., np.ndarray], parts: Any, *args: Any, **options: Any) -> ArrayTracer:
        """`join` is a function such as `np.concatenate`. It is run on the elements' positions."""
        tracers = [self.lift(part) for part in parts]
        firsts = np.cumsum([0, *(tracer.size for tracer in tracers)]).tolist()
        pieces = [(tracer.flat_node, first) for tracer, first in zip(tracers, firsts, strict=False) if tracer.size]
        whole = ArrayTracer(self, arrays.assemble(pieces, firsts[-1]), (firsts[-1],))
        positions = [first + tracer.positions for tracer, first in zip(tracers, firsts, strict=False)]
        return whole.picked(join(positions, *args, **options))


class ArrayTracer(Tracer):
    """Stands in for an array. Its node may be a scalar, if all the elements are equal."""

    trace: ArrayTrace
    dtype = np.dtype(np.float64)
    whole: tuple[ArrayTracer, Any] | None = None  # the array that this is a view of, and where

    def __init__(self, trace: ArrayTrace, node: Node, shape: Shape) -> None:
        self.trace, self.node, self.shape = trace, node, shape
        self.size, self.ndim = math.prod(shape), len(shape)

    @property
    def flat_node(self) -> Node:
        return arrays.spread(self.node, self.size)

    @cached_property
    def positions(self) -> np.ndarray:
        return np.arange(self.size).reshape(self.shape)

    def picked(self, positions: Any) -> Any:
        positions = np.asarray(positions)
        if not positions.size:
            return np.empty(positions.shape)
        return ArrayTracer(
            self.trace, arrays.take(self.node, arrays.as_index(positions), positions.size), positions.shape
        )

    def broadcast(self, shape: Shape) -> Node:
        if self.size in (1, math.prod(shape)):
            return self.node
        return self.picked(np.broadcast_to(self.positions, shape)).node

    def __getitem__(self, key: Any) -> Any:
        positions = self.positions[_plain(key)]
        part = self.picked(positions)
        if isinstance(part, ArrayTracer) and part.ndim and np.may_share_memory(positions, self.positions):
            part.whole = self, key
        return part

    def _become(self, node: Node) -> None:
        self.node = node
        if self.whole is not None:
            self.whole[0][self.whole[1]] = self

    def __setitem__(self, key: Any, value: Any) -> None:
        value, positions = self.trace.lift(value), self.positions.copy()
        positions[_plain(key)] = self.size + value.positions
        self._become(self.trace.joined(np.concatenate, [self.ravel(), value.ravel()]).picked(positions).node)

    def __len__(self) -> int:
        return len(self.positions)

    def __iter__(self) -> Iterator[Any]:
        return (self[k] for k in range(len(self)))

    def __getattr__(self, name: str) -> Any:
        """NumPy applies `exp` to an array of objects by calling each one's method of that name."""
        if name in OPERATIONS:
            return lambda *others: self.trace.record(name, self, *others)
        raise AttributeError(f"it uses the array attribute {name}")

    def __array_ufunc__(self, ufunc: np.ufunc, method: str, *inputs: Any, **options: Any) -> Any:
        if ufunc is np.matmul and method == "__call__":
            return _matmul(*map(self.trace.lift, inputs))
        return super().__array_ufunc__(ufunc, method, *inputs, **options)

    def __array_function__(self, function: Any, types: Any, args: tuple[Any, ...], options: Any) -> Any:
        if function in _JOINS:
            return self.trace.joined(function, *args, **options)
        if function in _MOVES:
            return self.picked(function(self.positions, *_plain(args[1:]), **options))
        if function in _BY_ARRAYS:
            return _BY_ARRAYS[function](self.trace.lift(args[0]), *args[1:], **options)
        return super().__array_function__(function, types, args, options)

    def __matmul__(self, other: Any) -> Any:
        return _matmul(self, self.trace.lift(other))

    def __rmatmul__(self, other: Any) -> Any:
        return _matmul(self.trace.lift(other), self)

    def dot(self, other: Any) -> Any:
        other = self.trace.lift(other)
        return _matmul(self, other) if self.ndim and other.ndim else self * other

    def reshape(self, *shape: Any) -> Any:
        return ArrayTracer(self.trace, self.node, self.positions.reshape(*shape).shape)

    def ravel(self) -> Any:
        return self.reshape(-1)

    def copy(self) -> Any:
        return self.reshape(self.shape)

    def transpose(self, *axes: Any) -> Any:
        return self.picked(self.positions.transpose(*axes))

    def squeeze(self, axis: Any = None) -> Any:
        return self.picked(self.positions.squeeze(axis))

    def sum(self, axis: Any = None, keepdims: bool = False) -> Any:
        kept, shape = self._reduced_shapes(axis, keepdims)
        size = math.prod(shape)
        if size == 1:
            return ArrayTracer(self.trace, arrays.total(self.node, self.size), shape)
        places = arrays.as_index(np.broadcast_to(np.arange(size).reshape(kept), self.shape))
        return ArrayTracer(self.trace, arrays.assemble([(self.flat_node, places)], size), shape)

    def mean(self, axis: Any = None, keepdims: bool = False) -> Any:
        total = self.sum(axis, keepdims)
        return total / (self.size // total.size)

    def var(self, axis: Any = None, ddof: int = 0, keepdims: bool = False) -> Any:
        squares = ((self - self.mean(axis, keepdims=True)) ** 2).sum(axis, keepdims)
        return squares / (self.size // squares.size - ddof)

    def std(self, axis: Any = None, ddof: int = 0, keepdims: bool = False) -> Any:
        return np.sqrt(self.var(axis, ddof, keepdims))

    def prod(self, axis: Any = None, keepdims: bool = False) -> Any:
        return self._folded(np.multiply, axis, keepdims)

    def max(self, axis: Any = None, keepdims: bool = False) -> Any:
        return self._folded(np.maximum, axis, keepdims)

    def min(self, axis: Any = None, keepdims: bool = False) -> Any:
        return self._folded(np.minimum, axis, keepdims)

    def cumsum(self, axis: int | None = None) -> Any:
        sums, reach = self.ravel() if axis is None else self.picked(np.moveaxis(self.positions, axis, 0)), 1
        while reach < len(sums):
            sums, reach = np.concatenate([sums[:reach], sums[reach:] + sums[:-reach]]), 2 * reach
        return sums if axis is None else sums.picked(np.moveaxis(sums.positions, 0, axis))

    def _reduced_shapes(self, axis: Any, keepdims: bool) -> tuple[Shape, Shape]:
        axes = range(self.ndim) if axis is None else normalize_axis_tuple(axis, self.ndim)
        kept = tuple(1 if k in axes else length for k, length in enumerate(self.shape))
        return kept, kept if keepdims else tuple(length for k, length in enumerate(self.shape) if k not in axes)

    def _folded(self, combine: np.ufunc, axis: Any, keepdims: bool) -> Any:
        """Combines halves until one is left, which needs no derivative of its own."""
        shape = self._reduced_shapes(axis, keepdims)[1]
        axes = tuple(range(self.ndim)) if axis is None else normalize_axis_tuple(axis, self.ndim)
        rows = self.picked(np.moveaxis(self.positions, axes, range(len(axes))).reshape(-1, math.prod(shape)))
        left_over = []
        while len(rows) > 1:
            half = len(rows) // 2
            left_over += [rows[-1]] * (len(rows) % 2)
            rows = combine(rows[:half], rows[half : 2 * half])
        for row in left_over:
            rows = combine(rows, row)
        return rows.reshape(shape)

    def _in_place(self, result: Any) -> Any:
        """Other names for the same array must see the change. A number, in NumPy too, is replaced instead."""
        if not self.ndim or result.shape != self.shape:
            return result
        self._become(result.node)
        return self

    def __iadd__(self, other: Any) -> Any:
        return self._in_place(self + other)

    def __isub__(self, other: Any) -> Any:
        return self._in_place(self - other)

    def __imul__(self, other: Any) -> Any:
        return self._in_place(self * other)

    def __itruediv__(self, other: Any) -> Any:
        return self._in_place(self / other)

    flatten = ravel
    T = property(transpose)


def _plain(key: Any) -> Any:
    if any(isinstance(part, Tracer) for part in (key if isinstance(key, tuple) else (key,))):
        raise TraceError("it selects elements by their values; numpy.where can be compiled")
    return key


def _matmul(left: ArrayTracer, right: ArrayTracer) -> Any:
    if not (0 < left.ndim <= 2 and 0 < right.ndim <= 2 and left.shape[-1] == right.shape[0]):
        raise TraceError(f"it uses @ on the shapes {left.shape} and {right.shape}")
    if left.ndim == right.ndim:
        return (left * right).sum() if left.ndim == 1 else np.stack([left @ column for column in right.T], axis=1)
    matrix, vector = (left, right) if left.ndim == 2 else (right, left)
    n_rows, n_columns = matrix.shape
    node = arrays.matrix_times(matrix.node, vector.node, n_rows, n_columns, transposed=matrix is right)
    return ArrayTracer(left.trace, node, (n_rows if matrix is left else n_columns,))


def _norm(a: ArrayTracer, ord: Any = None, axis: Any = None, keepdims: bool = False) -> Any:
    if ord not in (None, "fro") and (a.ndim > 1 and axis is None):
        raise TraceError(f"it uses a matrix norm of order {ord}")
    if ord == np.inf:
        return abs(a).max(axis, keepdims)
    return (
        np.sqrt((a * a).sum(axis, keepdims))
        if ord in (None, 2, "fro")
        else (abs(a) ** ord).sum(axis, keepdims) ** (1 / ord)
    )


def _diff(a: ArrayTracer, n: int = 1, axis: int = -1) -> Any:
    before = (slice(None),) * (axis % a.ndim)
    return a if n == 0 else _diff(a[(*before, slice(1, None))] - a[(*before, slice(-1))], n - 1, axis)


def _diag(a: ArrayTracer, k: int = 0) -> Any:
    return np.concatenate([[0.0], a.ravel()])[np.diag(a.positions + 1, k)]


def _filled_like(value: float) -> Callable[..., ArrayTracer]:
    return lambda a, dtype=None: ArrayTracer(a.trace, a.trace.graph.constant(value), a.shape)


_JOINS = {np.concatenate, np.stack, np.hstack, np.vstack, np.column_stack}
_MOVES = {
    np.reshape, np.ravel, np.transpose, np.moveaxis, np.swapaxes, np.squeeze, np.expand_dims, np.roll, np.flip, np.tile,
    np.repeat, np.take, np.delete, np.diagonal, np.broadcast_to, np.atleast_1d, np.atleast_2d, np.copy,
}  # fmt: skip
_BY_ARRAYS: dict[Any, Callable[..., Any]] = {
    **{getattr(np, name): getattr(ArrayTracer, name) for name in "sum mean var std prod max min cumsum dot".split()},  # noqa: SIM905
    np.amax: ArrayTracer.max,
    np.amin: ArrayTracer.min,
    np.linalg.norm: _norm,
    np.diff: _diff,
    np.diag: _diag,
    np.trace: lambda a: np.diagonal(a).sum(),
    np.outer: lambda a, b: a.ravel()[:, None] * a.trace.lift(b).ravel(),
    np.inner: lambda a, b: a @ a.trace.lift(b).T,
    np.vdot: lambda a, b: a.ravel() @ a.trace.lift(b).ravel(),
    np.append: lambda a, b: np.concatenate([a.ravel(), a.trace.lift(b).ravel()]),
    np.zeros_like: _filled_like(0),
    np.empty_like: _filled_like(0),
    np.ones_like: _filled_like(1),
    np.shape: lambda a: a.shape,
    np.size: lambda a: a.size,
    np.ndim: lambda a: a.ndim,
}
