"""Turns a tape's instructions into rows of integers, and runs them."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from thalweg.engine import elementary
from thalweg.engine.compiling import inlined, kernel
from thalweg.engine.memory import CACHE_LINE, WORD, call_loop, floats_at, integers_at, prefetch
from thalweg.engine.ufunc_loops import inner_loop
from thalweg.expr.operations import OPERATIONS, special
from thalweg.expr.tape import Instruction, Opcode

# A row: opcode, target, four operands (the inputs and then the target again), a ufunc's loop and its data
# (or the address of a table), and the length.
ROW = 9
LENGTH = 8
CACHED_ROWS = 4_000_000  # so few may stay in the cache between passes, and then fetching ahead only costs
_MAY_BORROW = (Opcode.UFUNC, Opcode.LOG, Opcode.POWER, Opcode.SIN, Opcode.COS)


def assemble(instructions: Sequence[Instruction]) -> np.ndarray:
    """The rows point into the instructions' tables, so those must be kept."""
    rows = []
    for instruction in instructions:
        loop = (0, 0)
        if instruction.opcode in _MAY_BORROW:
            loop = inner_loop(OPERATIONS[instruction.operation].function)
        elif instruction.opcode == Opcode.FADDEEVA_IMAG:
            loop = inner_loop(special("wofz"), "D")
        elif instruction.table:
            loop = (np.frombuffer(instruction.table, np.uint8).ctypes.data, 0)
        operands = (*instruction.operands, *[instruction.target] * 4)[:4]
        rows.append((instruction.opcode, instruction.target, *operands, *loop, instruction.length))
    return np.array(rows, np.int64).reshape(-1, ROW)


@kernel
def run(state: Any, code: int, length: int, first_row: int, count: int, fill_count: int) -> None:
    """Runs `length` instructions on `count` points, from row `first_row` of the data."""
    memory = state.memory
    for number in range(length):
        row = integers_at(code + number * ROW * WORD)
        opcode = row[0]
        places = (memory + row[2] * WORD, memory + row[3] * WORD, memory + row[4] * WORD, memory + row[5] * WORD)
        out, a, b, c = (
            floats_at(memory + row[1] * WORD),
            floats_at(places[0]),
            floats_at(places[1]),
            floats_at(places[2]),
        )
        done = True
        if opcode == Opcode.AFFINE:
            factor, shift = b[0], c[0]
            for i in range(count):
                out[i] = a[i] * factor + shift
        elif opcode == Opcode.LOAD:
            _load(state, out, state.data + (row[2] * state.n_rows + first_row) * WORD, count)
        elif opcode == Opcode.FILL:
            value = a[0]
            for i in range(fill_count):
                out[i] = value
        elif Opcode.ADD.value <= opcode <= Opcode.CHAIN.value:
            _arithmetic(opcode, out, a, b, count)
        elif Opcode.WHERE.value <= opcode <= Opcode.NOT_EQUAL.value:
            _logic(opcode, out, a, b, c, count)
        elif opcode == Opcode.FADDEEVA_IMAG:
            _faddeeva_imag(out, a, b, count, row, state.scratch)
        else:
            done = _elementary(opcode, out, a, b, count, floats_at(state.scratch))
        if not done:
            call_loop(row[6], row[7], places, count, WORD)


@inlined
def _load(state: Any, out: Any, column: int, count: int) -> None:
    for i in range(count):
        out[i] = floats_at(column)[i]
    if state.n_rows > CACHED_ROWS:  # the next block arrives while this one is worked on
        for offset in range(0, count * WORD, CACHE_LINE):
            prefetch(column + state.block_step * count * WORD + offset)


@kernel
def _arithmetic(opcode: int, out: Any, a: Any, b: Any, count: int) -> None:
    if opcode == Opcode.ADD:
        for i in range(count):
            out[i] = a[i] + b[i]
    elif opcode == Opcode.SUBTRACT:
        for i in range(count):
            out[i] = a[i] - b[i]
    elif opcode == Opcode.MULTIPLY:
        for i in range(count):
            out[i] = a[i] * b[i]
    elif opcode == Opcode.DIVIDE:
        for i in range(count):
            out[i] = a[i] / b[i]
    else:
        for i in range(count):
            product = a[i] * b[i]
            out[i] = 0.0 if (a[i] == 0.0) | (b[i] == 0.0) else product


@kernel
def _logic(opcode: int, out: Any, a: Any, b: Any, c: Any, count: int) -> None:
    if opcode == Opcode.WHERE:
        for i in range(count):
            chosen, other = b[i], c[i]
            out[i] = chosen if a[i] != 0.0 else other
        return
    if_less = 1.0 if (opcode != Opcode.EQUAL) else 0.0
    if_equal = 1.0 if (opcode == Opcode.EQUAL) | (opcode == Opcode.LESS_EQUAL) else 0.0
    otherwise = 1.0 if opcode == Opcode.NOT_EQUAL else 0.0
    for i in range(count):
        unless_less = if_equal if a[i] == b[i] else otherwise
        out[i] = if_less if a[i] < b[i] else unless_less


@kernel
def _elementary(opcode: int, out: Any, a: Any, b: Any, count: int, scratch: Any) -> bool:
    """False if the instruction is left to its ufunc."""
    if opcode == Opcode.EXP:
        elementary.exp(out, a, count)
        return True
    if opcode == Opcode.TANH:
        elementary.tanh(out, a, count)
        return True
    if opcode == Opcode.ERF:
        elementary.erf(out, a, count)
        return True
    if count < 4:
        return False
    if (opcode == Opcode.SIN) | (opcode == Opcode.COS):
        return elementary.sine(out, a, count, 0.5 if opcode == Opcode.COS else 0.0)
    if opcode == Opcode.LOG:
        return elementary.log(out, a, count)
    if opcode == Opcode.POWER and elementary.log(scratch, a, count):
        # As accurate as the power with its exponent changed in the last digit.
        undefined = 0
        for i in range(count):
            scratch[i] *= b[i]
            undefined += scratch[i] != scratch[i]
        elementary.exp(out, scratch, count)
        return undefined == 0
    return False


@kernel
def _faddeeva_imag(out: Any, real: Any, imag: Any, count: int, row: Any, scratch: int) -> None:
    pairs = floats_at(scratch)
    for i in range(count):
        pairs[0], pairs[1] = real[i], imag[i]
        call_loop(row[6], row[7], (scratch, scratch + 2 * WORD), 1, 2 * WORD)
        out[i] = pairs[3]
