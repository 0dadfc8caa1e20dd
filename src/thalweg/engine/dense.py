"""Small dense algebra. A matrix is stored by columns: `matrix[j, i]` is row i of column j."""

import math

import numpy as np

from thalweg.engine.compiling import ANY_VECTOR, entry, inlined, kernel, summing
from thalweg.engine.memory import WORD, address_of, floats_at

SHORT = 12  # a shorter loop is over before vector instructions have been set up
TINY_SQUARE, HUGE_SQUARE = 1e-280, 1e280  # sums of squares outside these may have under- or overflowed


@summing
def dot(first: int, second: int, count: int) -> float:
    """Of the numbers at two addresses."""
    u, v = floats_at(first), floats_at(second)
    total = 0.0
    for i in range(count):
        total += u[i] * v[i]
    return total


@entry(ANY_VECTOR)
def square_of(vector: np.ndarray) -> float:
    """For Python. NumPy's own would wake BLAS's threads, or take several microseconds."""
    return dot(address_of(vector), address_of(vector), len(vector))


@summing
def add_multiple(target: int, factor: float, source: int, count: int) -> None:
    out, values = floats_at(target), floats_at(source)
    for i in range(count):
        out[i] += factor * values[i]


@kernel
def place(matrix: np.ndarray, column: int, row: int) -> int:
    return address_of(matrix) + (column * matrix.shape[1] + row) * WORD


@kernel
def copy(target: int, source: int, count: int) -> None:
    out, values = floats_at(target), floats_at(source)
    for i in range(count):
        out[i] = values[i]


@inlined
def norm(matrix: np.ndarray, column: int, first: int, last: int) -> float:
    """The length of part of a column, whatever its scale."""
    return _length(place(matrix, column, first), last - first)


@kernel
def _length(start: int, count: int) -> float:
    values, square = floats_at(start), 0.0
    if count >= SHORT:
        square = dot(start, start, count)
    else:
        for i in range(count):
            square += values[i] * values[i]
    if TINY_SQUARE < square < HUGE_SQUARE:
        return math.sqrt(square)
    length = 0.0
    for i in range(count):
        if values[i] != 0.0:
            length = math.hypot(length, values[i])
    return length


@summing
def reflect(matrix: np.ndarray, column: int, first: int, last: int, n_columns: int, length: float) -> None:
    """Householder's reflection that gathers this part of a column, of this length, into its first row."""
    count = last - first
    v = floats_at(place(matrix, column, first))
    diagonal = -math.copysign(length, v[0])
    head = v[0] - diagonal
    for i in range(count):
        v[i] /= head
    v[0] = 1.0
    weight = -head / diagonal
    for other in range(column + 1, n_columns):
        w = floats_at(place(matrix, other, first))
        share = 0.0
        for i in range(count):
            share += v[i] * w[i]
        share *= weight
        for i in range(count):
            w[i] -= share * v[i]
    v[0] = diagonal


@kernel
def cholesky(matrix: np.ndarray, size: int, n_pivots: int, least_pivot: float) -> bool:
    """Overwrites the upper triangle with its factor. False if a pivot's share of its diagonal is too small.

    Only the first `n_pivots` are judged; a later one may be zero.
    """
    # By rows, whose elements do not wait for each other's divisions.
    for i in range(size):
        pivot = matrix[i, i]
        for k in range(i):
            pivot -= matrix[i, k] * matrix[i, k]
        if i < n_pivots and not pivot > least_pivot * abs(matrix[i, i]) + TINY_SQUARE:
            return False
        pivot = matrix[i, i] = math.sqrt(max(pivot, 0.0))
        for j in range(i + 1, size):
            rest = matrix[j, i]
            for k in range(i):
                rest -= matrix[i, k] * matrix[j, k]
            matrix[j, i] = rest / pivot
    return True
