"""The step to the minimum of a quadratic model, within the tangents of the constraints and the bounds.

In variables that make the model round, that is the nearest point of a polyhedron. Its multipliers solve a least-squares
problem within bounds (Lawson and Hanson, Solving Least Squares Problems, section 23.4), as a step of a fit does.
"""

import math
from typing import Any, NamedTuple

import numpy as np

from thalweg.engine.compiling import ZERO, kernel
from thalweg.engine.dense import add_multiple, dot, norm, place, reflect
from thalweg.engine.memory import address_of
from thalweg.engine.state import new_integers, new_matrix, new_vector
from thalweg.local.run import DIRECTION, GRADIENT, LOWER, POINT, SCALE, UPPER, longest
from thalweg.local.step import Subproblem, new_subproblem, solve_step
from thalweg.minimizing.constrained.rows import IS_EQUALITY

SPARE = 8  # faces that may be tried at once, beyond two for each variable
RIDGE = 1e-7  # lets faces that coincide share their multiplier
MAX_PASSES = 60
# Relative to the sizes of the terms: by how much a face counts as crossed, and if it is in use.
CROSSED, UNMET = 1e-11, 1e-5


class Programme(NamedTuple):
    """The faces are the rows of g, the lower bounds and the upper bounds."""

    normals: np.ndarray
    room: np.ndarray
    is_equality: np.ndarray
    multipliers: np.ndarray
    root: np.ndarray  # `root[k]` is the k-th of the steps that the model takes for orthonormal
    whitened: np.ndarray  # the step, in those
    # For the few faces in use
    used: np.ndarray
    lengths: np.ndarray
    columns: np.ndarray
    factor: np.ndarray
    box: np.ndarray  # and two more rows, for the multipliers' start and end
    sub: Subproblem


def words_for(size: int, n_rows: int) -> int:
    return (n_rows + 2 * size) * (size + 3) + 5 * (2 * size + SPARE + 5) ** 2


@kernel
def new_programme(state: Any, table: np.ndarray) -> Programme:
    """In memory that is all zeros."""
    size, n_rows, most = state.n_free, table.shape[1], 2 * state.n_free + SPARE
    n_faces = n_rows + 2 * size
    normals, is_equality = new_matrix(state, n_faces, size), new_integers(state, n_faces)
    for k in range(n_rows):
        is_equality[k] = table[IS_EQUALITY, k] != 0.0
    for j in range(size):
        normals[n_rows + j, j], normals[n_rows + size + j, j] = -1.0, 1.0
    return Programme(
        normals, new_vector(state, n_faces), is_equality, new_vector(state, n_faces), new_matrix(state, size, size),
        new_vector(state, size), new_integers(state, most), new_vector(state, most), new_matrix(state, most, most + 1),
        new_matrix(state, most + 1, most + 1), new_matrix(state, ZERO + 4, most), new_subproblem(state, most),
    )  # fmt: skip


@kernel
def find_step(state: Any, run: np.ndarray, qp: Programme, levels: np.ndarray, mending: float) -> bool:
    """Sets DIRECTION, such that this share of each excess goes. False if no step can do that.

    Few faces hold the step, so it begins with those that held the last, and adds the ones that it then crosses.
    """
    size, n_rows = state.n_free, len(levels)
    for k in range(n_rows):
        qp.room[k] = -levels[k] * (mending if levels[k] > 0.0 or qp.is_equality[k] else 1.0)
    for j in range(size):
        qp.room[n_rows + j], qp.room[n_rows + size + j] = run[POINT, j] - run[LOWER, j], run[UPPER, j] - run[POINT, j]
    _step_with(run, qp, ZERO)
    reach, count = longest(run, DIRECTION), _gather_held(qp)
    for _ in range(MAX_PASSES):
        _step_with(run, qp, ZERO)
        if not _find_multipliers(state, qp, count):
            return False
        _step_with(run, qp, count)
        span, is_solved = reach + longest(run, DIRECTION), True
        for k in range(len(qp.room)):
            is_solved &= not _crosses(run, qp, k, UNMET if _is_used(qp, k, count) else CROSSED, span)
        if is_solved:
            _land_on_bounds(run, qp, n_rows)
            return True
        count = _gather_held(qp)
        for k in range(len(qp.room)):
            if count < len(qp.used) and not qp.multipliers[k] and _crosses(run, qp, k, CROSSED, span):
                qp.used[count], count = k, count + 1
    return False


@kernel
def _land_on_bounds(run: np.ndarray, qp: Programme, n_rows: int) -> None:
    """A step goes a little beyond the bounds that hold it, so that it is cut off at exactly those."""
    size = run.shape[1]
    for k in range(n_rows, n_rows + 2 * size):
        if qp.multipliers[k]:
            run[DIRECTION, (k - n_rows) % size] = qp.room[k] * (1 + 1e-14) * (1.0 if k >= n_rows + size else -1.0)


@kernel
def _is_used(qp: Programme, k: int, count: int) -> bool:
    is_used = False
    for slot in range(count):
        is_used |= qp.used[slot] == k
    return is_used


@kernel
def _gather_held(qp: Programme) -> int:
    count = ZERO
    for k in range(len(qp.room)):
        if qp.multipliers[k]:
            qp.used[count], count = k, count + 1
    return count


@kernel
def _crosses(run: np.ndarray, qp: Programme, k: int, share: float, span: float) -> bool:
    excess, steepness = -qp.room[k], 0.0
    for j in range(run.shape[1] if qp.room[k] < math.inf else 0):
        excess += qp.normals[k, j] * run[DIRECTION, j]
        steepness += abs(qp.normals[k, j]) * run[SCALE, j]
    return not (abs(excess) if qp.is_equality[k] else excess) <= share * (span * steepness + abs(qp.room[k]))


@kernel
def _step_with(run: np.ndarray, qp: Programme, count: int) -> None:
    """Under the multipliers of so many faces."""
    size = run.shape[1]
    for j in range(size):
        qp.whitened[j], run[DIRECTION, j] = -dot(place(qp.root, j, ZERO), place(run, GRADIENT, ZERO), size), 0.0
    for slot in range(count):
        pull = qp.multipliers[qp.used[slot]] * qp.lengths[slot]
        add_multiple(address_of(qp.whitened), -pull, place(qp.columns, slot, ZERO), size)
    for j in range(size):
        add_multiple(place(run, DIRECTION, ZERO), qp.whitened[j], place(qp.root, j, ZERO), size)


@kernel
def _find_multipliers(state: Any, qp: Programme, count: int) -> bool:
    """Of the faces in use, given the step that ignores them. False if those leave no room."""
    size, height, unit = state.n_free, max(state.n_free, count) + 1, 0.0
    for slot in range(count):
        unit = max(unit, _set_column(qp, slot, size))
    unit = unit or 1.0
    for slot in range(count + 1):
        for i in range(height):
            qp.factor[slot, i] = qp.columns[slot, i] if slot < count and i < size else 0.0
        qp.factor[slot, size] = qp.columns[slot, size] / unit if slot < count else 1.0
    for slot in range(count):
        length = norm(qp.factor, slot, slot, height)
        if length > 0.0:
            reflect(qp.factor, slot, slot, height, count + 1, length)
    solve_step(state, qp.sub, qp.factor, count, qp.box[2], qp.box, qp.box[3])
    rest = unit
    for slot in range(count):
        rest -= qp.box[3, slot] * qp.columns[slot, size]
    has_room = rest > 1e-10 * unit
    for slot in range(count):
        qp.multipliers[qp.used[slot]] = qp.box[3, slot] * (unit / rest) * unit / qp.lengths[slot] if has_room else 0.0
    return has_room


@kernel
def _set_column(qp: Programme, slot: int, size: int) -> float:
    """A face's unit normal in the round variables, and then how far the step lies beyond it. Returns that distance."""
    k = qp.used[slot]
    for j in range(size):
        qp.columns[slot, j] = dot(place(qp.root, j, ZERO), place(qp.normals, k, ZERO), size)
    qp.columns[slot, size] = dot(place(qp.columns, slot, ZERO), address_of(qp.whitened), size) - qp.room[k]
    qp.lengths[slot] = norm(qp.columns, slot, ZERO, size) or 1.0
    for j in range(size + 1):
        qp.columns[slot, j] /= qp.lengths[slot]
    qp.sub.penalty[slot] = RIDGE
    qp.box[0, slot], qp.box[1, slot] = -math.inf if qp.is_equality[k] else 0.0, math.inf
    return abs(qp.columns[slot, size]) if qp.is_equality[k] else qp.columns[slot, size]
