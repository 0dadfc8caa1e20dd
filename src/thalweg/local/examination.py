"""What the factor at a solution tells: how far each variable is free to move, and whether it is a minimum."""

import math
from typing import Any, NamedTuple

import numpy as np

from thalweg.engine.compiling import INTEGER, MATRIX, VECTOR, ZERO, entry, inlined, kernel, unspecialized
from thalweg.engine.dense import cholesky, copy, dot, norm, place
from thalweg.engine.gate import evaluate
from thalweg.engine.memory import address_of, floats_at
from thalweg.engine.state import FULL, factor_of, new_matrix, new_vector, state_at, state_of
from thalweg.local.levenberg_marquardt import rounding_at
from thalweg.local.step import (
    LOWER,
    UPPER,
    Subproblem,
    clear,
    is_independent,
    new_subproblem,
    substitute_back,
    triangularize,
)

UNTESTED, THOROUGH, QUICK = map(unspecialized, range(3))  # how the curvature is tested
FEW = 8  # variables, whose whole Hessian is cheap
# A saddle's direction may hide in a mixture of all directions if it has less than this share there.
QUICK_SHARE, THOROUGH_SHARE = 0.1, 1e-5


class _Probe(NamedTuple):
    address: int  # of the state
    factor: np.ndarray
    point: np.ndarray
    box: np.ndarray
    steps: np.ndarray  # which change the curve by orthonormal amounts
    rank: int
    distance: float
    trial: np.ndarray


@entry(VECTOR, VECTOR, MATRIX, MATRIX, INTEGER)
def examine(
    workspace: np.ndarray, point: np.ndarray, box: np.ndarray, spread: np.ndarray, test: int
) -> tuple[bool, bool, float]:
    """Looks at the point whose factor the evaluator holds, and leaves that factor in place."""
    state = state_of(workspace)
    size, free_space = state.n_free, state.free_space
    sub, factor = new_subproblem(state, size), new_matrix(state, size + 1, size + 1)
    copy(address_of(factor), state.factor, factor.size)
    findings = examine_factor(state, sub, factor, point, box, spread, test)
    copy(state.factor, address_of(factor), factor.size)
    state.free_space = free_space
    return findings


@kernel
def examine_factor(
    state: Any, sub: Subproblem, factor: np.ndarray, point: np.ndarray, box: np.ndarray, spread: np.ndarray, test: int
) -> tuple[bool, bool, float]:
    """Fills `spread` with the inverse of the factor, and its last row with the lengths of the other rows.

    Returns whether J has full rank, whether the curvature shows a minimum, and the residuals' rounding error.
    """
    size, free_space = state.n_free, state.free_space
    clear(sub)
    full_rank = _invert(state, sub, factor, spread) == size
    for j in range(size):
        spread[size, j] = norm(spread, j, ZERO, size)
        full_rank &= spread[size, j] * norm(factor, j, ZERO, j + 1) * state.derivative_error < 1.0
    rounding = rounding_at(state, factor, point)
    is_minimum = full_rank and (test == UNTESTED or _curves_upward(state, sub, factor, point, box, rounding, test))
    state.free_space = free_space
    return full_rank, is_minimum, rounding


@kernel
def _invert(state: Any, sub: Subproblem, factor: np.ndarray, inverse: np.ndarray) -> int:
    """`inverse[:, k]` becomes the k-th of the steps that change the curve by orthonormal amounts."""
    size, is_regular = state.n_free, True
    for j in range(size):
        is_regular &= sub.held[j] == 0 and is_independent(state, factor, j)
    if is_regular:
        for j in range(size - 1, -1, -1):
            reciprocal = 1.0 / factor[j, j]
            for k in range(size):
                rest = 1.0 if j == k else 0.0
                for other in range(j + 1, k + 1):
                    rest -= factor[other, j] * inverse[other, k]
                inverse[j, k] = rest * reciprocal
        return size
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
    state: Any, sub: Subproblem, factor: np.ndarray, point: np.ndarray, box: np.ndarray, rounding: float, test: int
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
    steps, hessian, trial = new_matrix(state, size, size), new_matrix(state, size + 1, size), new_vector(state, size)
    probe = _Probe(address_of(state), factor, point, box, steps, _invert(state, sub, factor, steps), distance, trial)
    rank, direction = probe.rank, place(hessian, size, ZERO)
    share = QUICK_SHARE if test == QUICK and rank <= FEW else THOROUGH_SHARE
    if rank > (1 if test == QUICK else FEW) and _fades(probe, direction, address_of(hessian), share):
        return True
    for k in range(rank):
        for i in range(rank):
            hessian[size, i] = 1.0 if i == k else 0.0
        if not _multiply(probe, direction, place(hessian, k, ZERO)):
            return False
        hessian[k, k] -= 1e-3
    return cholesky(hessian, rank, rank, 0.0)


@kernel
def _fades(probe: _Probe, direction: int, product: int, share: float) -> bool:
    """Whether powers of the curvature that Gauss and Newton leave out shrink a mixed direction to this share.

    Theirs is the identity here, so the rest would not shrink a saddle's direction at all.
    """
    rank, mixture, left = probe.rank, floats_at(direction), 1.0
    max_steps = rank // 2
    for i in range(rank):
        mixture[i] = (i * 0.618034 % 1 + 0.6) * (1 - 2 * (i & 1))  # shares that have no symmetry
    length = math.sqrt(dot(direction, direction, rank))
    for step in range(max_steps):
        for i in range(rank):
            mixture[i] /= length
        if not _multiply(probe, direction, product):
            break
        for i in range(rank):
            mixture[i] = floats_at(product)[i] - mixture[i]
        length = math.sqrt(dot(direction, direction, rank))
        left *= length
        if left < share:
            return True
        if not left * length ** (max_steps - step - 1.0) < share:
            break
    return False


@kernel
def _multiply(probe: _Probe, direction: int, product: int) -> bool:
    """By the Hessian, in the units of the probe's steps. False if the model has no value a little way along."""
    state, trial, steps = state_at(probe.address), probe.trial, probe.steps
    for j in range(len(trial)):
        trial[j] = probe.point[j] + probe.distance * dot(place(steps, j, ZERO), direction, probe.rank)
        if not probe.box[LOWER, j] <= trial[j] <= probe.box[UPPER, j]:
            return False
    if evaluate(state, trial, FULL, math.inf) == math.inf:
        return False
    _change_of_slope(state, probe.factor, trial)
    for i in range(probe.rank):
        curvature = 0.0
        for j in range(len(trial)):
            curvature += steps[j, i] * trial[j]
        floats_at(product)[i] = curvature / probe.distance
    return True


@inlined
def _change_of_slope(state: Any, factor: np.ndarray, out: np.ndarray) -> None:
    """From the point whose factor this is to the one that was last evaluated."""
    size, moved = state.n_free, factor_of(state)
    for j in range(size):
        out[j] = 0.0
        for i in range(j + 1):
            out[j] += factor[j, i] * factor[size, i] - moved[j, i] * moved[size, i]
