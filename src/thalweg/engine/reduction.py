"""Runs a tape over the data, block by block, and reduces its outputs to the triangular factor of [J r]."""

import math
from typing import Any

import numpy as np

from thalweg.engine.compiling import ONE, ZERO, inlined, kernel
from thalweg.engine.dense import HUGE_SQUARE, cholesky, copy, dot, norm, place, reflect
from thalweg.engine.instructions import run
from thalweg.engine.memory import WORD, floats_at, integers_at
from thalweg.engine.products import among_three, three_by_three
from thalweg.engine.state import FULL, LINEAR, factor_of, matrix_at, state_at
from thalweg.expr.tape import BLOCK, REGISTER

# The Gram matrix squares the condition number; with pivots above this it still leaves some eight digits.
LEAST_GRAM_PIVOT = 1e-7


def reduce_data(address: int) -> None:
    """The routine behind every evaluation. It tries the Gram matrix first, unless that failed last time."""
    state = state_at(address)
    width = state.n_free if state.request == FULL else state.n_linear if state.request == LINEAR else 0
    factor = factor_of(state)
    run(state, state.setup, state.setup_length, ZERO, ONE, min(BLOCK, state.n_rows))
    by_qr = state.needs_qr & state.request != 0
    while True:
        state.value = _sweep(state, factor, width, by_qr)
        if width == 0 or state.residuals or not math.isfinite(state.value):
            return
        if by_qr:
            break
        if _is_in_range(factor, width) and cholesky(factor, width + 1, width, LEAST_GRAM_PIVOT):
            return
        by_qr = True
    state.needs_qr &= ~state.request
    if not _suits_gram(factor, width):
        state.needs_qr |= state.request


@kernel
def _sweep(state: Any, factor: np.ndarray, width: int, by_qr: bool) -> float:
    for j in range(width + 1):
        for i in range(width + 1):
            factor[j, i] = 0.0
    length = integers_at(state.stage_ends)[state.request]
    residuals = _output(state, width, width)
    rss = 0.0
    for first in range(state.first_block * BLOCK, state.end_row, state.block_step * BLOCK):
        count = min(BLOCK, state.n_rows - first)
        run(state, state.body, length, first, count, count)
        rss += dot(residuals, residuals, count)
        if state.residuals:
            for row in range(width + 1):
                target = state.residuals + (row * state.n_rows + first) * WORD
                copy(target, _output(state, row - 1 if row else width, width), count)
        elif not rss < math.inf:
            return math.inf
        elif by_qr:
            _absorb(state, factor, width, count)
        else:
            _add_products(state, factor, width, count)
    if not by_qr:
        factor[width, width] = rss
    return rss


@kernel
def _output(state: Any, column: int, width: int) -> int:
    """The address of a column of [J r]. The tape gives the residual first."""
    return state.memory + integers_at(state.outputs)[0 if column >= width else column + 1] * WORD


@kernel
def _add_products(state: Any, gram: np.ndarray, width: int, count: int) -> None:
    for i in range(0, width, 3):
        own = _three_outputs(state, i, width)
        aa, ab, ac, bb, bc, cc = among_three(own, count)
        _add_tile(gram, i, i, width, (aa, ab, ac, 0.0, bb, bc, 0.0, 0.0, cc))
        for j in range(i + 3, width + 1, 3):
            _add_tile(gram, i, j, width, three_by_three(own + _three_outputs(state, j, width), count))


@inlined
def _three_outputs(state: Any, first: int, width: int) -> tuple[int, int, int]:
    return _output(state, first, width), _output(state, first + 1, width), _output(state, first + 2, width)


@inlined
def _add_tile(gram: np.ndarray, row: int, column: int, width: int, tile: tuple[float, ...]) -> None:
    for j in range(3):
        for i in range(3):
            if max(row + i, column + j) <= width:
                gram[column + j, row + i] += tile[3 * i + j]


@kernel
def _absorb(state: Any, factor: np.ndarray, width: int, count: int) -> None:
    """Updates the factor with one more block of rows. A derivative that is not finite counts as zero."""
    block = matrix_at(state.scratch, width + 1, ZERO + REGISTER)
    for j in range(width + 1):
        out, values = floats_at(place(block, j, ONE)), floats_at(_output(state, j, width))
        for i in range(count):
            out[i] = values[i] if abs(values[i]) < 1e305 else 0.0
    for j in range(width + 1):
        for other in range(j, width + 1):
            block[other, ZERO] = factor[other, j]
        length = norm(block, j, ZERO, count + 1)
        if length > 1e-305:
            reflect(block, j, ZERO, count + 1, width + 1, length)
            for other in range(j, width + 1):
                factor[other, j] = block[other, ZERO]


@kernel
def _is_in_range(gram: np.ndarray, width: int) -> bool:
    trace = 0.0
    for j in range(width):
        trace += gram[j, j]
    return trace < HUGE_SQUARE


@kernel
def _suits_gram(factor: np.ndarray, width: int) -> bool:
    least = math.inf
    for j in range(width):
        least = min(least, factor[j, j] ** 2 - LEAST_GRAM_PIVOT * norm(factor, j, ZERO, j + 1) ** 2)
    return least > 0.0
