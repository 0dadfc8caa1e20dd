"""What the factor at a solution tells: how far each variable is free to move, and whether it is a minimum."""

import math
from typing import Any

import numpy as np

from thalweg.engine.compiling import INTEGER, MATRIX, VECTOR, ZERO, entry, kernel
from thalweg.engine.dense import cholesky, copy, dot, norm, place
from thalweg.engine.gate import evaluate
from thalweg.engine.memory import address_of
from thalweg.engine.state import FULL, factor_of, new_matrix, new_vector, state_of
from thalweg.local.levenberg_marquardt import rounding_at
from thalweg.local.step import LOWER, UPPER, Subproblem, clear, new_subproblem, substitute_back, triangularize


@entry(VECTOR, VECTOR, MATRIX, MATRIX, INTEGER)
def examine(
    workspace: np.ndarray, point: np.ndarray, box: np.ndarray, spread: np.ndarray, test_curvature: int
) -> tuple[bool, bool, float]:
    """Looks at the point whose factor the evaluator holds, and leaves that factor in place.

    Fills `spread` with the inverse of the factor, and its last row with the lengths of the other rows.
    Returns whether J has full rank, whether the curvature shows a minimum, and the residuals' rounding error.
    """
    state = state_of(workspace)
    size, free_space = state.n_free, state.free_space
    sub, factor = new_subproblem(state), new_matrix(state, size + 1, size + 1)
    copy(address_of(factor), state.factor, factor.size)
    clear(sub)
    full_rank = _invert(state, sub, factor, spread) == size
    for j in range(size):
        spread[size, j] = norm(spread, j, ZERO, size)
        full_rank &= spread[size, j] * norm(factor, j, ZERO, j + 1) * state.derivative_error < 1.0
    rounding = rounding_at(state, factor, point)
    is_minimum = full_rank and (not test_curvature or _curves_upward(state, sub, factor, point, box, rounding))
    copy(state.factor, address_of(factor), factor.size)
    state.free_space = free_space
    return full_rank, is_minimum, rounding


@kernel
def _invert(state: Any, sub: Subproblem, factor: np.ndarray, inverse: np.ndarray) -> int:
    """`inverse[:, k]` becomes the k-th of the steps that change the curve by orthonormal amounts."""
    size = state.n_free
    rank = triangularize(sub, factor, size, state.derivative_error)
    for k in range(size):
        for i in range(size):
            sub.work[size, i] = 1.0 if i == k else 0.0
        substitute_back(sub, size)
        for j in range(size):
            inverse[j, k] = sub.goal[j]
    return rank


@kernel
def _curves_upward(
    state: Any, sub: Subproblem, factor: np.ndarray, point: np.ndarray, box: np.ndarray, rounding: float
) -> bool:
    """Whether the Hessian, by differences of the gradient, is positive for the variables off their bounds."""
    size = state.n_free
    length = norm(factor, size, ZERO, size + 1)
    distance = max(max(1e-5, 1e3 * state.derivative_error) * length, 300.0 * rounding)
    if distance >= 0.3 * length:  # the fit is exact, so it remains to see that no term has vanished
        least = math.inf
        for j in range(state.n_linear, size):
            least = min(least, abs(point[j]) * norm(factor, j, ZERO, j + 1))
        return least > 1e3 * rounding
    for j in range(size):
        sub.held[j] = (point[j] == box[LOWER, j]) | (point[j] == box[UPPER, j])
    steps, hessian, trial = (new_matrix(state, size, size), new_matrix(state, size, size), new_vector(state, size))
    rank, moved = _invert(state, sub, factor, steps), factor_of(state)
    for k in range(rank):
        for j in range(size):
            trial[j] = point[j] + distance * steps[j, k]
            if not box[LOWER, j] <= trial[j] <= box[UPPER, j]:
                return False
        if evaluate(state, trial, FULL, math.inf) == math.inf:
            return False
        for j in range(size):
            trial[j] = dot(place(factor, j, ZERO), place(factor, size, ZERO), j + 1)
            trial[j] -= dot(place(moved, j, ZERO), place(moved, size, ZERO), j + 1)
        for i in range(k + 1):
            curvature = 0.0
            for j in range(size):
                curvature += steps[j, i] * trial[j] / distance
            hessian[k, i] = curvature - (1e-3 if i == k else 0.0)  # Gauss-Newton's part is the identity
    return cholesky(hessian, rank, rank, 0.0)
