"""Checks whether a run's point is a minimum, and moves it on if not.

It measures the curvature, takes Newton's step, and looks along the direction of least curvature. Where the
objective does not behave like its parabola, it also samples neighbours.
"""

import math
from typing import Any

import numpy as np

from thalweg.engine.compiling import FLOAT, MATRIX, VECTOR, ZERO, entry, kernel
from thalweg.engine.dense import dot, place
from thalweg.engine.state import VALUE, state_of
from thalweg.engine.status import CONVERGED, DEAD_START, DIVERGED, STALLED
from thalweg.local.curvature import BY_DIFFERENCES, VALUE_SPACING, local_size, measure_axes, measure_hessian
from thalweg.local.iteration import RUNNING
from thalweg.local.line_search import has_run_away
from thalweg.local.newton_step import factorize, negate, solve, solve_by_products
from thalweg.local.objective import DIFFERENCES, gradient_at, value_at, value_before_gradient
from thalweg.local.run import (
    BEST,
    CHANGE,
    DIRECTION,
    GRADIENT,
    POINT,
    REDUCED,
    SCALE,
    SPACING,
    START,
    STEP,
    TRAVEL,
    TRIAL,
    WORK,
    assign,
    inner,
    is_held,
    is_small,
    least_size,
    longest,
    move,
    noise_in,
    reduce_gradient,
    scatter,
)  # fmt: skip

MAX_POLISHES = 6
NEAR = 0.03  # Newton's steps go on from within this relative distance, which is cheaper than a restart
PRODUCTS = 10  # for each of two solves, with many variables


@entry(VECTOR, MATRIX, MATRIX, FLOAT)
def probe(workspace: np.ndarray, run: np.ndarray, store: np.ndarray, tolerance: float) -> int:
    """CONVERGED at a minimum; STALLED if nothing is lower but the objective is rough; RUNNING after a move.

    The store is empty if there are too many variables for a whole Hessian.
    """
    state = state_of(workspace)
    curvatures, state.curvatures, state.is_saddle = state.curvatures, BY_DIFFERENCES, 0
    outcome = RUNNING
    for _ in range(MAX_POLISHES):
        outcome = _look_around(state, run, store, tolerance)
        for j in range(run.shape[1]):
            run[STEP, j] = run[BEST, j] - run[POINT, j]
        has_gained = state.best_value < state.point_value - 4.0 * noise_in(state, state.point_value)
        if state.stop or not has_gained or is_small(run, STEP, tolerance):
            outcome = CONVERGED if outcome == RUNNING else outcome
            break
        is_polish, outcome = outcome == RUNNING and is_small(run, STEP, NEAR), RUNNING
        _move_to_best(state, run, is_polish)
        if not is_polish:
            break
    state.curvatures = curvatures
    return state.stop or outcome


@kernel
def _move_to_best(state: Any, run: np.ndarray, will_measure: bool) -> None:
    assign(run, POINT, BEST)
    state.point_value = state.best_value
    for j in range(run.shape[1]):
        run[TRAVEL, j] = max(run[TRAVEL, j], abs(run[POINT, j] - run[START, j]))
    if not (will_measure and state.slopes == DIFFERENCES):
        gradient_at(state, run, POINT, value_before_gradient(state, run, POINT), GRADIENT)
        reduce_gradient(state, run)
    if has_run_away(run, POINT) and not state.stop:
        state.stop = DIVERGED


@kernel
def _look_around(state: Any, run: np.ndarray, store: np.ndarray, tolerance: float) -> int:
    """The verdict if nothing much lower turns up, or RUNNING if all that was tried was Newton's step."""
    is_dense, size = len(store) > 0, run.shape[1]
    if is_dense:
        measure_hessian(state, run, store)
        shift, least_pivot = factorize(run, store)
        _rescale(run, store)
        is_smooth = _is_parabola(state, run, store)
        is_firm = is_smooth and shift == 0.0 and least_pivot > (1e-4 if state.slopes == DIFFERENCES else 1e-6)
        negate(run, DIRECTION, REDUCED)
        solve(run, store, DIRECTION)
        _find_least_curvature(run, store, 0 if is_firm else 8)
        state.is_saddle = shift > 1e-4
    else:
        is_smooth, is_firm = True, _solve_roughly(state, run, store)
        state.is_saddle = not is_firm
    gain, noise = -0.5 * inner(run, GRADIENT, DIRECTION), noise_in(state, state.point_value)
    if is_firm and is_small(run, DIRECTION, tolerance):
        if gain > noise:
            _change_at(state, run, DIRECTION, 1.0)
        return RUNNING
    if is_firm and gain > 4.0 * noise and abs(_change_at(state, run, DIRECTION, 1.0) + gain) < 0.5 * gain:
        return RUNNING
    is_endless = gain > 0.0 and _scan(state, run, DIRECTION, 1.0, tolerance) and not is_small(run, DIRECTION, tolerance)
    is_level = False
    if not is_firm:
        distance = VALUE_SPACING * (1e3 * least_size(run) or 1.0) / longest(run, STEP)
        is_level = _scan(state, run, STEP, distance, 1.0) & _scan(state, run, STEP, -distance, 1.0)
    if is_endless and is_smooth:
        return DIVERGED
    if is_smooth and not (is_level and inner(run, GRADIENT, GRADIENT) == 0.0):
        return CONVERGED
    if not _sample_neighbours(state, run):
        return DEAD_START
    return CONVERGED if is_smooth else STALLED


@kernel
def _rescale(run: np.ndarray, store: np.ndarray) -> None:
    """Scales the variables by their curvature, such that none gets a scale far above its size."""
    floor, unit = least_size(run), 0.0
    for j in range(run.shape[1]):
        if run[WORK, j] and store[j, j]:
            unit = max(unit, local_size(run, j, 0.0) / run[WORK, j])
    for j in range(run.shape[1]):
        if run[WORK, j] and store[j, j] and 0.0 < unit * run[WORK, j] < 1e100:
            run[SCALE, j] = min(
                unit * run[WORK, j], 1e6 * max(local_size(run, j, floor), abs(run[GRADIENT, j] / store[j, j]))
            )


@kernel
def _is_parabola(state: Any, run: np.ndarray, hessian: np.ndarray) -> bool:
    """Whether gradient and Hessian predict the value at one more point, which no kink and no wrong gradient do."""
    size, noise = run.shape[1], noise_in(state, state.point_value)
    reach = max(0.1 * VALUE_SPACING * 1e3 * least_size(run), 0.0) or VALUE_SPACING
    for j in range(size):
        length = (
            run[SPACING, j]
            if state.slopes == DIFFERENCES
            else max(reach * run[SCALE, j], 30.0 * math.sqrt(noise) * run[WORK, j])
        )
        run[STEP, j] = scatter(j) * length if run[WORK, j] else 0.0
    actual = _change_at(state, run, STEP, 1.0)
    for j in range(size):
        run[STEP, j] = run[TRIAL, j] - run[POINT, j]
    linear, quadratic, diagonal = inner(run, GRADIENT, STEP), 0.0, 0.0
    for j in range(size):
        quadratic += 0.5 * run[STEP, j] * dot(place(hessian, j, ZERO), place(run, STEP, ZERO), size)
        diagonal += abs(hessian[j, j]) * run[STEP, j] ** 2
    return abs(actual - linear - quadratic) <= 0.02 * (diagonal + abs(linear)) + 10.0 * size * noise


@kernel
def _find_least_curvature(run: np.ndarray, store: np.ndarray, count: int) -> None:
    """Inverse iteration, into STEP."""
    for j in range(run.shape[1]):
        run[STEP, j] = scatter(j + 1) * run[WORK, j]
    for _ in range(count):
        length = longest(run, STEP)
        for j in range(run.shape[1]):
            run[STEP, j] = run[STEP, j] / length / run[WORK, j] / run[WORK, j] if run[WORK, j] else 0.0
        solve(run, store, STEP)


@kernel
def _solve_roughly(state: Any, run: np.ndarray, store: np.ndarray) -> bool:
    """A few products in search of negative curvature, and a few for Newton's step. False if they find the first."""
    if state.slopes == DIFFERENCES:
        measure_axes(state, run)
    for j in range(run.shape[1]):
        run[CHANGE, j] = 0.0 if is_held(run, j) else scatter(j) / run[SCALE, j]
    if not solve_by_products(state, run, store, PRODUCTS, 1e-4):
        for j in range(run.shape[1]):
            run[DIRECTION, j] = 0.0
        return False
    negate(run, CHANGE, REDUCED)
    return solve_by_products(state, run, store, PRODUCTS, 1e-2)


@kernel
def _change_at(state: Any, run: np.ndarray, row: int, distance: float) -> float:
    move(run, row, distance)
    return value_at(state, run, TRIAL, VALUE) - state.point_value


@kernel
def _scan(state: Any, run: np.ndarray, row: int, distance: float, tolerance: float) -> bool:
    """Goes on along a row until the objective rises, or else comes back. True if it never rose."""
    if not abs(distance) * longest(run, row) < math.inf:
        return False
    noise, lowest = 4.0 * noise_in(state, state.point_value), 0.0
    far = 100.0 * (1e3 * least_size(run) or 1.0) / longest(run, row)
    for count in range(40):
        change = _change_at(state, run, row, distance)
        if change > lowest + noise:
            for _ in range(6 if count == 0 and tolerance < 1.0 else 0):
                distance *= 0.1
                if _change_at(state, run, row, distance) < noise:
                    break
            return False
        if change >= lowest - noise and abs(distance) > far:
            break
        distance, lowest = distance * (4.0 if change < lowest - noise else 10.0), min(lowest, change)
    return True


@kernel
def _sample_neighbours(state: Any, run: np.ndarray) -> bool:
    """Along each axis and in scattered directions. False if the objective was the same everywhere."""
    size, floor, responds = run.shape[1], least_size(run), False
    for count in range(min(4 * size + 8, 200)):
        for j in range(size):
            run[STEP, j] = local_size(run, j, floor) * (j == count if count < size else scatter(count * size + j))
        for sign in (1.0, -1.0):
            distance = sign * 10.0 ** (-1 - count % 5)
            change = _change_at(state, run, STEP, distance)
            if change < 0.0 or (change == 0.0 and count < size):
                responds |= not _scan(state, run, STEP, distance, 1.0)
            responds |= change != 0.0
    return responds
