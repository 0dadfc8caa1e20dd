"""The damped linear least-squares step within bounds, from the triangular factor of [J r]."""

from typing import Any, NamedTuple

import numpy as np

from thalweg.engine.compiling import ZERO, inlined, kernel
from thalweg.engine.dense import norm, reflect
from thalweg.engine.state import new_integers, new_matrix, new_vector

LOWER, UPPER = 0, 1  # the rows of a box


class Subproblem(NamedTuple):
    work: np.ndarray  # the factor's rows, alternating with the rows of the damping
    penalty: np.ndarray  # the diagonal of those damping rows
    step: np.ndarray
    goal: np.ndarray  # the best step for the variables that are not held
    held: np.ndarray  # -1 at the lower bound, 1 at the upper, 0 if free
    pivot_row: np.ndarray  # -1 for a column that is held or depends on earlier ones


@kernel
def new_subproblem(state: Any, size: int) -> Subproblem:
    work = new_matrix(state, size + 1, 2 * size)
    vectors = new_vector(state, size), new_vector(state, size), new_vector(state, size)
    return Subproblem(work, vectors[0], vectors[1], vectors[2], new_integers(state, size), new_integers(state, size))


@kernel
def clear(sub: Subproblem) -> None:
    for j in range(len(sub.step)):
        sub.penalty[j] = sub.step[j] = 0.0
        sub.held[j] = 0


@kernel
def triangularize(sub: Subproblem, factor: np.ndarray, size: int, rank_tolerance: float) -> int:
    """Reduces the free columns, with the held ones' steps moved to the right-hand side. Returns the rank."""
    work = sub.work
    for j in range(size + 1):
        for i in range(size):
            work[j, 2 * i] = factor[j, i] if i <= j else 0.0
            work[j, 2 * i + 1] = sub.penalty[j] if i == j else 0.0
    rank = ZERO
    for j in range(size):
        if sub.held[j]:
            for i in range(2 * j + 2):
                work[size, i] -= work[j, i] * sub.step[j]
    for j in range(size):
        sub.pivot_row[j] = -1
        length = 0.0 if sub.held[j] else norm(work, j, rank, 2 * j + 2)
        if length > rank_tolerance * norm(factor, j, ZERO, j + 1) + 1e-305:
            reflect(work, j, rank, 2 * j + 2, size + 1, length)
            sub.pivot_row[j] = rank
            rank += 1
    return rank


@kernel
def substitute_back(sub: Subproblem, size: int) -> None:
    """Solves for `goal`, with the right-hand side in the work's last column."""
    work = sub.work
    for j in range(size - 1, -1, -1):
        row = sub.pivot_row[j]
        sub.goal[j] = sub.step[j] if sub.held[j] else 0.0
        if row >= 0:
            sub.goal[j] = work[size, row] / work[j, row]
            for i in range(row):
                work[size, i] -= work[j, i] * sub.goal[j]


@kernel
def solve_step(
    state: Any, sub: Subproblem, factor: np.ndarray, size: int, point: np.ndarray, box: np.ndarray, trial: np.ndarray
) -> float:
    """Sets `trial` to the best point in the box for the first `size` variables, by an active-set method.

    Returns the decrease in the sum of squares that the linear model predicts.
    """
    for j in range(size):
        sub.step[j] = 0.0
        sub.held[j] = box[LOWER, j] == point[j] == box[UPPER, j]
    for _ in range(ZERO if _solve_freely(state, sub, factor, size, point, box) else 3 * size + 1):
        triangularize(sub, factor, size, state.derivative_error)
        substitute_back(sub, size)
        if not (_advance_until_blocked(sub, size, point, box) or _release_one(sub, factor, size, box)):
            break
    for j in range(size):
        moved = point[j] + sub.step[j] if sub.held[j] == 0 else box[LOWER if sub.held[j] < 0 else UPPER, j]
        trial[j] = min(max(moved, box[LOWER, j]), box[UPPER, j])
    predicted = 0.0
    for i in range(size):
        change = _change(sub, factor, size, i)
        predicted += change * (2.0 * factor[size, i] - change)
    return predicted


@inlined
def _solve_freely(
    state: Any, sub: Subproblem, factor: np.ndarray, size: int, point: np.ndarray, box: np.ndarray
) -> bool:
    """Most steps are undamped, of full rank and clear of the bounds, and then need only back-substitution."""
    for j in range(size - 1, -1, -1):
        if sub.penalty[j] != 0.0 or not is_independent(state, factor, j):
            return False
        rest = factor[size, j]
        for other in range(j + 1, size):
            rest -= factor[other, j] * sub.goal[other]
        sub.goal[j] = rest / factor[j, j]
        if not box[LOWER, j] <= point[j] + sub.goal[j] <= box[UPPER, j]:
            return False
    for j in range(size):
        sub.step[j] = sub.goal[j]
    return True


@inlined
def is_independent(state: Any, factor: np.ndarray, column: int) -> bool:
    """Clearly so, of the columns before it."""
    total = 0.0
    for i in range(column + 1):
        total += abs(factor[column, i])
    return abs(factor[column, column]) > state.derivative_error * total + 1e-305


@inlined
def _change(sub: Subproblem, factor: np.ndarray, size: int, row: int) -> float:
    """One row of the factor times the step."""
    change = 0.0
    for j in range(row, size):
        change += factor[j, row] * sub.step[j]
    return change


@kernel
def _advance_until_blocked(sub: Subproblem, size: int, point: np.ndarray, box: np.ndarray) -> bool:
    share, blocker = 1.0, -1
    for j in range(size):
        distance = sub.goal[j] - sub.step[j]
        room = box[UPPER if distance > 0.0 else LOWER, j] - point[j] - sub.step[j]
        if distance != 0.0 and room / distance < share:
            share, blocker = max(room / distance, 0.0), j
    if blocker >= 0:
        sub.held[blocker] = 1 if sub.goal[blocker] > sub.step[blocker] else -1
    for j in range(size):
        sub.step[j] += share * (sub.goal[j] - sub.step[j])
    return blocker >= 0


@kernel
def _release_one(sub: Subproblem, factor: np.ndarray, size: int, box: np.ndarray) -> bool:
    """Frees the first held variable that the residual pulls back into the box."""
    for j in range(size):
        if sub.held[j] and box[LOWER, j] < box[UPPER, j]:
            pull = -sub.penalty[j] * (sub.penalty[j] * sub.step[j])
            for i in range(j + 1):
                pull += factor[j, i] * (factor[size, i] - _change(sub, factor, size, i))
            if pull * sub.held[j] < 0.0:
                sub.held[j] = 0
                return True
    return False
