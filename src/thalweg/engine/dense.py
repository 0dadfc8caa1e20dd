"""Small dense algebra. A matrix is stored by columns: `matrix[j, i]` is row i of column j."""

import math

import numpy as np

from thalweg.engine.compiling import kernel, summing
from thalweg.engine.memory import WORD, address_of, floats_at

TINY_SQUARE, HUGE_SQUARE = 1e-280, 1e280  # sums of squares outside these may have under- or overflowed


@summing
def dot(first: int, second: int, count: int) -> float:
    """Of the numbers at two addresses."""
    u, v = floats_at(first), floats_at(second)
    total = 0.0
    for i in range(count):
        total += u[i] * v[i]
    return total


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


@kernel
def norm(matrix: np.ndarray, column: int, first: int, last: int) -> float:
    """The length of part of a column, whatever its scale."""
    start = place(matrix, column, first)
    square = dot(start, start, last - first)
    if TINY_SQUARE < square < HUGE_SQUARE:
        return math.sqrt(square)
    length = 0.0
    for i in range(first, last):
        if matrix[column, i] != 0.0:
            length = math.hypot(length, matrix[column, i])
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
    for j in range(size):
        for i in range(j + 1):
            rest = matrix[j, i]
            for k in range(i):
                rest -= matrix[i, k] * matrix[j, k]
            if i < j:
                matrix[j, i] = rest / matrix[i, i]
            elif j < n_pivots and not rest > least_pivot * abs(matrix[j, j]) + TINY_SQUARE:
                return False
            else:
                matrix[j, j] = math.sqrt(max(rest, 0.0))
    return True
