"""Checks whether a run's point is a minimum, and moves it on if not.

It measures the curvature, takes Newton's step, and looks along the direction of least curvature. Where the
objective does not behave like its parabola, it also samples neighbours.
"""

import math
from typing import Any

import numpy as np

from thalweg.engine.compiling import FLOAT, INTEGER, MATRIX, VECTOR, ZERO, entry, kernel
from thalweg.engine.dense import dot, place
from thalweg.engine.state import VALUE, state_of
from thalweg.engine.status import CONVERGED, DEAD_START, DIVERGED, STALLED
from thalweg.local.curvature import VALUE_SPACING, local_size, measure_axes, measure_hessian
from thalweg.local.iteration import RUNNING, aim_downhill
from thalweg.local.line_search import has_run_away
from thalweg.local.newton_step import factorize, negate, rescale, solve, solve_by_products
from thalweg.local.objective import DIFFERENCES, gradient_at, value_at, value_before_gradient
from thalweg.local.run import (
    BEST,
    CHANGE,
    DIRECTION,
    GRADIENT,
    LOWER,
    POINT,
    REDUCED,
    SCALE,
    SPACING,
    START,
    STEP,
    TRAVEL,
    TRIAL,
    UPPER,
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
SINGULAR = 300.0
NEAR = 0.03  # Newton's steps go on from within this relative distance, which is cheaper than a restart
FEW_PRODUCTS, MANY_PRODUCTS = 3, 40  # with the Hessian, where there are too many variables to measure it whole


@entry(VECTOR, MATRIX, MATRIX, FLOAT, INTEGER)
def probe(workspace: np.ndarray, run: np.ndarray, store: np.ndarray, tolerance: float, is_thorough: int) -> int:
    """CONVERGED at a minimum; STALLED if nothing is lower but the objective is rough; RUNNING after a move.

    The store is empty if there are too many variables for a whole Hessian.
    """
    state = state_of(workspace)
    state.is_saddle, outcome = 0, RUNNING
    for _ in range(MAX_POLISHES):
        outcome = _look_around(state, run, store, tolerance, is_thorough)
        for j in range(run.shape[1]):
            run[STEP, j] = run[BEST, j] - run[POINT, j]
        if state.stop or _is_negligible(state, run, tolerance, outcome == CONVERGED):
            return state.stop or (CONVERGED if outcome == RUNNING else outcome)
        is_polish = outcome == RUNNING and is_small(run, STEP, NEAR)
        _move_to_best(state, run, is_polish)
        if not is_polish:
            break
    return state.stop or RUNNING


@kernel
def _is_negligible(state: Any, run: np.ndarray, tolerance: float, is_singular: bool) -> bool:
    """Of the move in STEP. A short one that still gains measurably is in a narrow valley, unless it gains most
    of what is left. Where the curvature is singular, values pin the point down to fewer digits.
    """
    gain = state.point_value - state.best_value
    is_singular &= gain < 1e-6 * tolerance**2 * (state.first_value - state.point_value)
    if not gain > 4.0 * noise_in(state, state.point_value):
        return True
    is_crawling = 10.0 * tolerance**2 < gain / abs(state.point_value) < 0.3
    return is_small(run, STEP, tolerance * (SINGULAR if is_singular else 1.0)) and not is_crawling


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
def _look_around(state: Any, run: np.ndarray, store: np.ndarray, tolerance: float, is_thorough: int) -> int:
    """The verdict if nothing much lower turns up, or RUNNING if all that was tried was Newton's step."""
    is_dense, size = len(store) > 0, run.shape[1]
    if is_dense:
        measure_hessian(state, run, store)
        shift, least_pivot = factorize(run, store)
        rescale(run, store)
        is_smooth = _is_parabola(state, run, store)
        is_firm = is_smooth and shift == 0.0 and least_pivot > (1e-4 if state.slopes == DIFFERENCES else 1e-6)
        negate(run, DIRECTION, REDUCED)
        solve(run, store, DIRECTION)
        _find_least_curvature(run, store, 0 if is_firm else 8)
        state.is_saddle = shift > 1e-4
    else:
        is_smooth, is_firm = True, _solve_roughly(state, run, store, is_thorough)
        state.is_saddle = not is_firm
    if is_firm and _polish(state, run, store, tolerance):
        return RUNNING
    gain = -0.5 * inner(run, GRADIENT, DIRECTION)
    is_endless = gain > 0.0 and _scan(state, run, DIRECTION, 1.0, ZERO + 6) and not is_small(run, DIRECTION, tolerance)
    if not is_firm:
        distance = VALUE_SPACING * (1e3 * least_size(run) or 1.0) / longest(run, STEP)
        _scan(state, run, STEP, distance, ZERO)
        _scan(state, run, STEP, -distance, ZERO)
        if is_thorough and is_dense:
            _follow_valley(state, run, store, distance)
    if gain > 4.0 * noise_in(state, state.point_value):
        _scan(state, run, DIRECTION, aim_downhill(run) * 1e-4 * least_size(run), ZERO)
    if is_dense:
        _try_steepest_axis(state, run, store)
    if is_endless and is_smooth:
        return DIVERGED
    if is_smooth and (is_firm or inner(run, GRADIENT, GRADIENT) > 0.0):
        return CONVERGED
    if not _sample_neighbours(state, run) and (state.iterations == 0 or state.point_value != 0.0):
        return DEAD_START
    return CONVERGED if is_smooth else STALLED


@kernel
def _polish(state: Any, run: np.ndarray, store: np.ndarray, tolerance: float) -> bool:
    """Takes Newton's steps with the one Hessian. False if they do not gain what they should.

    A short step is the last if it changes neither x nor the value much, or if the gains have been seen to collapse.
    """
    last_gain = 0.0
    for count in range(MAX_POLISHES):
        gain, noise = -0.5 * inner(run, GRADIENT, DIRECTION), noise_in(state, state.point_value)
        is_short = is_small(run, DIRECTION, tolerance)
        if not gain > 4.0 * noise:
            return is_short or count > 0
        is_as_expected = abs(_change_at(state, run, DIRECTION, 1.0) + gain) < 0.5 * gain
        is_slight = gain < 10.0 * tolerance**2 * abs(state.point_value) or _is_last_digits(run, 1e-3 * tolerance)
        if is_short and (is_slight or gain < 1e-4 * last_gain or len(store) == 0):
            return True
        if is_short and count and gain > 0.01 * last_gain:
            return False  # as slow as at an inflection, so look beyond
        if not is_as_expected:
            return is_small(run, DIRECTION, 1e-3 * tolerance)
        if (
            len(store) == 0
            or (count and gain > 0.01 * last_gain)
            or count == MAX_POLISHES - 1
            or not is_small(run, DIRECTION, NEAR)
        ):
            break
        _move_to_best(state, run, False)
        negate(run, DIRECTION, REDUCED)
        solve(run, store, DIRECTION)
        last_gain = gain
    return True


@kernel
def _is_last_digits(run: np.ndarray, share: float) -> bool:
    is_within = is_small(run, DIRECTION, share)
    for j in range(run.shape[1]):
        is_within &= abs(run[DIRECTION, j]) <= share * abs(run[POINT, j])
    return is_within


@kernel
def _follow_valley(state: Any, run: np.ndarray, store: np.ndarray, distance: float) -> None:
    """A straight line soon leaves a curved valley, so step along STEP and then back down the valley's side."""
    for count in range(6):
        move(run, STEP, distance * 30.0 ** (count // 2) * (1.0 if count % 2 else -1.0) / 3.0)
        for _ in range(3):
            value = value_before_gradient(state, run, TRIAL)
            if value == math.inf:
                break
            gradient_at(state, run, TRIAL, value, DIRECTION)
            solve(run, store, DIRECTION)
            along = _overlap(run, DIRECTION) / _overlap(run, STEP)
            for j in range(run.shape[1]):
                corrected = run[TRIAL, j] - run[DIRECTION, j] + along * run[STEP, j]
                run[TRIAL, j] = (
                    min(max(corrected, run[LOWER, j]), run[UPPER, j]) if abs(corrected) < math.inf else run[TRIAL, j]
                )


@kernel
def _try_steepest_axis(state: Any, run: np.ndarray, hessian: np.ndarray) -> None:
    """A shift of the Hessian can hide what one variable would gain alone."""
    steepest, best_gain = -1, 4.0 * noise_in(state, state.point_value)
    for j in range(run.shape[1]):
        run[STEP, j], gain = 0.0, 0.5 * run[REDUCED, j] ** 2 / abs(hessian[j, j])
        if best_gain < gain < math.inf:
            steepest, best_gain = j, gain
    if steepest >= 0:
        run[STEP, steepest] = -run[REDUCED, steepest] / abs(hessian[steepest, steepest])
        _scan(state, run, STEP, 1.0, ZERO + 6)


@kernel
def _overlap(run: np.ndarray, row: int) -> float:
    """The product with STEP, in the scaling of the Hessian's factor."""
    total = 0.0
    for j in range(run.shape[1]):
        total += (run[row, j] / run[WORK, j]) * (run[STEP, j] / run[WORK, j]) if run[WORK, j] else 0.0
    return total


@kernel
def _is_parabola(state: Any, run: np.ndarray, hessian: np.ndarray) -> bool:
    """Whether gradient and Hessian predict the value at one more point, which no kink and no wrong gradient do."""
    size, noise = run.shape[1], noise_in(state, state.point_value)
    reach = VALUE_SPACING * (1e3 * least_size(run) or 1.0)
    for j in range(size):
        length = (
            3.0 * run[SPACING, j]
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
def _solve_roughly(state: Any, run: np.ndarray, store: np.ndarray, is_thorough: int) -> bool:
    """Some products in search of negative curvature, and some for Newton's step. False if they find the first.

    Only symmetry leads a descent to a saddle, and it mostly shows as a variable that never moved.
    """
    if state.slopes == DIFFERENCES:
        measure_axes(state, run)
    is_suspect = is_thorough != 0
    for j in range(run.shape[1]):
        run[CHANGE, j] = 0.0 if is_held(run, j) else scatter(j) / run[SCALE, j]
        is_suspect |= run[TRAVEL, j] == 0.0 and not is_held(run, j)
    count = MANY_PRODUCTS if is_suspect else FEW_PRODUCTS + state.iterations // 20
    if not solve_by_products(state, run, store, min(count, MANY_PRODUCTS), 1e-6):
        for j in range(run.shape[1]):
            run[DIRECTION, j] = 0.0
        return False
    negate(run, CHANGE, REDUCED)
    return solve_by_products(state, run, store, min(count - 1, MANY_PRODUCTS), 0.1)


@kernel
def _change_at(state: Any, run: np.ndarray, row: int, distance: float) -> float:
    move(run, row, distance)
    return value_at(state, run, TRIAL, VALUE) - state.point_value


@kernel
def _scan(state: Any, run: np.ndarray, row: int, distance: float, retreats: int) -> bool:
    """Goes on along a row until the objective rises, and retreats if it does so at once. True if it never rose."""
    if not abs(distance) * longest(run, row) < math.inf:
        return False
    noise, lowest = 4.0 * noise_in(state, state.point_value), 0.0
    far = 100.0 * (1e3 * least_size(run) or 1.0) / longest(run, row)
    for count in range(40):
        change = _change_at(state, run, row, distance)
        if change > lowest + noise:
            for _ in range(retreats if count == 0 else 0):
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
    for j in range(size):
        run[STEP, j] = 0.0
    for j in range(min(size, 200)):  # a variable may have shrunk far below what its travel suggests
        if 0.0 < abs(run[POINT, j]) < 0.1 * local_size(run, j, floor):
            run[STEP, j] = run[POINT, j]
            for distance in (0.25, -0.25, 1e-3, -1e-3):
                _scan(state, run, STEP, distance, ZERO)
            run[STEP, j] = 0.0
    for count in range(min(4 * size + 8, 200)):
        for j in range(size):
            run[STEP, j] = local_size(run, j, floor) * (j == count if count < size else scatter(count * size + j))
        for sign in (1.0, -1.0):
            distance = sign * 10.0 ** (-1 - count % 5)
            change = _change_at(state, run, STEP, distance)
            if change < 0.0 or (change == 0.0 and count < size):
                _scan(state, run, STEP, distance, ZERO)
            responds |= change != 0.0
    return responds
