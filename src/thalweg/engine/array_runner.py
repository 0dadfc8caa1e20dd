"""Runs a tape of whole arrays."""

from typing import Any

import numpy as np

from thalweg.engine.compiling import INTEGER, MATRIX, ONE, VECTOR, ZERO, entry, kernel, summing
from thalweg.engine.dense import copy, dot, place
from thalweg.engine.gate import evaluate
from thalweg.engine.instructions import LENGTH, ROW, run
from thalweg.engine.memory import WORD, address_of, call_routine, floats_at, integers_at
from thalweg.engine.state import STATE_WORDS, state_at, state_of
from thalweg.expr.tape import Opcode

SHORT_ROW = 8  # a loop along a shorter one costs more to start than to run
SETUP = -1  # the request that computes what depends on the data alone
FIRST_WORD = STATE_WORDS + -STATE_WORDS % 8  # of the tape's memory, within the workspace


def run_arrays(address: int) -> None:
    """The routine behind every evaluation of a compiled objective."""
    state = state_at(address)
    is_setup = state.request == SETUP
    code = state.setup if is_setup else state.body
    end = state.setup_length if is_setup else integers_at(state.stage_ends)[state.request]
    for number in range(state.first_instruction, end):
        instruction = code + number * ROW * WORD
        row = integers_at(instruction)
        if row[0] < Opcode.SUM.value:
            run(state, instruction, ONE, ZERO, row[LENGTH], row[LENGTH])
        else:
            _move(row, state.memory)
    state.value = floats_at(output_of(state, ZERO))[0]


@kernel
def output_of(state: Any, request: int) -> int:
    return state.memory + integers_at(state.outputs)[request] * WORD


@summing
def _move(row: Any, memory: int) -> None:
    opcode, count, table = row[0], row[LENGTH], integers_at(row[6])
    out, values = floats_at(memory + row[1] * WORD), floats_at(memory + row[2] * WORD)
    if opcode == Opcode.SUM:
        total = 0.0
        for i in range(count):
            total += values[i]
        out[0] = total
    elif opcode == Opcode.CLEAR:
        for i in range(count):
            out[i] = 0.0
    elif opcode == Opcode.ACCUMULATE:
        for i in range(count):
            out[i] += values[i]
    elif opcode == Opcode.GATHER:
        for i in range(count):
            out[i] = values[table[i]]
    elif opcode == Opcode.SCATTER:
        for i in range(count):
            out[table[i]] += values[i]
    else:
        _multiply(out, memory + row[2] * WORD, memory + row[3] * WORD, count, row[4], opcode == Opcode.TRANSPOSE_TIMES)


@summing
def _multiply(out: Any, matrix: int, vector: int, n_rows: int, n_columns: int, transposed: bool) -> None:
    if n_columns < SHORT_ROW:
        _multiply_narrow(out, floats_at(matrix), floats_at(vector), n_rows, n_columns, transposed)
        return
    if not transposed:
        for i in range(n_rows):
            out[i] = dot(matrix + i * n_columns * WORD, vector, n_columns)
        return
    for j in range(n_columns):
        out[j] = 0.0
    for i in range(n_rows):
        weight, row = floats_at(vector)[i], floats_at(matrix + i * n_columns * WORD)
        for j in range(n_columns):
            out[j] += weight * row[j]


@summing
def _multiply_narrow(out: Any, matrix: Any, vector: Any, n_rows: int, n_columns: int, transposed: bool) -> None:
    for i in range(0 if transposed else n_rows):
        out[i] = 0.0
    for j in range(n_columns):
        if transposed:
            total = 0.0
            for i in range(n_rows):
                total += vector[i] * matrix[i * n_columns + j]
            out[j] = total
        else:
            weight = vector[j]
            for i in range(n_rows):
                out[i] += weight * matrix[i * n_columns + j]


@entry(VECTOR, VECTOR)
def bind_arrays(workspace: np.ndarray, header: np.ndarray) -> None:
    """For a workspace whose leaves are in place."""
    copy(address_of(workspace), address_of(header), len(header))
    state = state_of(workspace)
    state.memory = address_of(workspace) + FIRST_WORD * WORD
    state.scratch = state.memory + state.memory_size * WORD
    if state.routine:
        state.request = SETUP
        call_routine(state.routine, address_of(state))


@entry(VECTOR, VECTOR, INTEGER, VECTOR)
def write_output(workspace: np.ndarray, point: np.ndarray, request: int, out: np.ndarray) -> None:
    state = state_of(workspace)
    copy(state.memory, address_of(point), state.n_free)
    state.request = request
    call_routine(state.routine, address_of(state))
    copy(address_of(out), output_of(state, request), len(out))


@entry(VECTOR, VECTOR, INTEGER, MATRIX)
def write_products(workspace: np.ndarray, point: np.ndarray, request: int, out: np.ndarray) -> None:
    products(state_of(workspace), point, request, out, out.shape[1])


@kernel
def products(state: Any, point: np.ndarray, request: int, out: np.ndarray, length: int) -> None:
    """Column j of `out` becomes the output for the j-th unit vector: a Hessian, or a Jacobian."""
    vector = floats_at(state.memory + state.n_free * WORD)
    for j in range(state.n_free):
        for i in range(state.n_free):
            vector[i] = 1.0 if i == j else 0.0
        evaluate(state, point, request, np.inf)
        copy(place(out, j, ZERO), output_of(state, request), length)
        state.first_instruction = state.first_with_vector
    state.first_instruction = 0
