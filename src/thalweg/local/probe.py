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
from thalweg.engine.status import CONVERGED, DEAD_START, DIVERGED, RUNNING, STALLED
from thalweg.local.curvature import VALUE_SPACING, hessian_times, local_size, measure_axes, measure_hessian
from thalweg.local.iteration import aim_downhill
from thalweg.local.newton_step import factorize, negate, rescale, solve, solve_by_products
from thalweg.local.objective import DIFFERENCES, value_at
from thalweg.local.polish import MAX_POLISHES, NEAR, move_to_best, polish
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
    STEP,
    TRIAL,
    TRIAL_GRADIENT,
    UPPER,
    WORK,
    assign,
    inner,
    is_held,
    is_small,
    least_size,
    longest,
    noise_in,
    reduce_gradient,
    scatter,
    typical_size,
)
from thalweg.local.scans import (
    MAX_AXES,
    RETREATS,
    change_at,
    finds_noise,
    follow_edge,
    follow_valley,
    sample_neighbours,
    scan,
    try_relative_descent,
    try_steepest_axis,
)

SINGULAR = 300.0  # times the tolerance
# Products with the Hessian, where there are too many variables to measure it whole
FEW_PRODUCTS, MANY_PRODUCTS, MOST_PRODUCTS = 3, 40, 1000


@entry(VECTOR, MATRIX, MATRIX, FLOAT, INTEGER)
def probe(workspace: np.ndarray, run: np.ndarray, store: np.ndarray, tolerance: float, is_thorough: int) -> int:
    """CONVERGED at a minimum; STALLED if nothing is lower but the objective is rough; RUNNING after a move.

    The store is empty if there are too many variables for a whole Hessian.
    """
    state = state_of(workspace)
    state.is_saddle, outcome = 0, RUNNING
    state.noise = 0.0  # what was measured elsewhere need not hold here
    _snap_to_bounds(state, run)
    for _ in range(MAX_POLISHES):
        outcome = _look_around(state, run, store, tolerance, is_thorough)
        for j in range(run.shape[1]):
            run[STEP, j] = run[BEST, j] - run[POINT, j]
        if state.stop or _is_negligible(state, run, tolerance, outcome == CONVERGED):
            return state.stop or (CONVERGED if outcome == RUNNING else outcome)
        is_polish = outcome == RUNNING and is_small(run, STEP, NEAR)
        move_to_best(state, run, is_polish)
        if not is_polish:
            break
    return state.stop or RUNNING


@kernel
def _snap_to_bounds(state: Any, run: np.ndarray) -> None:
    is_off = False
    for j in range(run.shape[1] if state.has_bounds else 0):
        run[TRIAL, j] = run[LOWER if run[GRADIENT, j] > 0.0 else UPPER, j] if is_held(run, j) else run[POINT, j]
        is_off |= run[TRIAL, j] != run[POINT, j]
    value = value_at(state, run, TRIAL, VALUE) if is_off else math.inf
    if value <= state.best_value + 4.0 * noise_in(state, state.best_value):
        state.best_value = state.point_value = value
        assign(run, BEST, TRIAL)
        assign(run, POINT, TRIAL)


@kernel
def _is_open(run: np.ndarray) -> bool:
    """Whether the bounds let DIRECTION go on for ever."""
    is_open = False
    for j in range(run.shape[1]):
        is_open |= run[DIRECTION, j] != 0.0 and abs(run[UPPER if run[DIRECTION, j] > 0.0 else LOWER, j]) == math.inf
    return is_open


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
def _look_around(state: Any, run: np.ndarray, store: np.ndarray, tolerance: float, is_thorough: int) -> int:
    """The verdict if nothing much lower turns up, or RUNNING if all that was tried was Newton's step."""
    is_dense = len(store) > 0
    if is_dense:
        while True:
            measure_hessian(state, run, store)
            shift, least_pivot = factorize(run, store)
            rescale(run, store)
            is_smooth = _is_parabola(state, run, store)
            if is_smooth or not finds_noise(state, run):
                break
        is_firm = is_smooth and shift == 0.0 and least_pivot > (1e-4 if state.slopes == DIFFERENCES else 1e-6)
        negate(run, DIRECTION, REDUCED)
        solve(run, store, DIRECTION)
        _find_least_curvature(run, store, 0 if is_firm else 8)
        state.is_saddle = shift > 1e-4
    else:
        _prepare_many(state, run, is_thorough)
        is_smooth = _is_parabola_along_one(state, run, store) or finds_noise(state, run)
        try_relative_descent(state, run)
        state.is_saddle = not _solve_roughly(state, run, store, is_thorough)
        is_firm = is_smooth and not state.is_saddle
    if is_firm and polish(state, run, store, tolerance):
        return RUNNING
    gain = -0.5 * inner(run, GRADIENT, DIRECTION)
    is_endless = gain > 0.0 and scan(state, run, DIRECTION, 1.0, RETREATS) and not is_small(run, DIRECTION, tolerance)
    is_endless &= _is_open(run)
    if not is_firm:
        distance = VALUE_SPACING * typical_size(run) / longest(run, STEP)
        scan(state, run, STEP, distance, ZERO)
        scan(state, run, STEP, -distance, ZERO)
        if is_thorough and is_dense:
            follow_valley(state, run, store, distance)
    if gain > 4.0 * noise_in(state, state.point_value):
        scan(state, run, DIRECTION, aim_downhill(run) * 1e-4 * least_size(run), ZERO)
    if is_dense:
        try_steepest_axis(state, run, store)
    follow_edge(state, run)
    if is_endless and is_smooth:
        return DIVERGED
    if is_smooth and (is_firm or inner(run, GRADIENT, GRADIENT) > 0.0):
        return CONVERGED
    if not sample_neighbours(state, run) and (state.point_value == state.first_value or state.point_value != 0.0):
        return DEAD_START
    return CONVERGED if is_smooth else STALLED


@kernel
def _is_parabola(state: Any, run: np.ndarray, hessian: np.ndarray) -> bool:
    """Whether gradient and Hessian predict the value at one more point, which no kink and no wrong gradient do."""
    size, noise = run.shape[1], noise_in(state, state.point_value)
    reach = VALUE_SPACING * typical_size(run)
    for j in range(size):
        length = (
            3.0 * run[SPACING, j]
            if state.slopes == DIFFERENCES
            else max(reach * run[SCALE, j], 30.0 * math.sqrt(noise) * run[WORK, j])
        )
        run[STEP, j] = scatter(j) * length if run[WORK, j] else 0.0
    actual = change_at(state, run, STEP, 1.0)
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
def _prepare_many(state: Any, run: np.ndarray, is_thorough: int) -> None:
    """Each axis gives differences their accuracy, and a run that has had trouble better scales."""
    size, unit = run.shape[1], 0.0
    if state.slopes == DIFFERENCES or (is_thorough and size <= MAX_AXES):
        assign(run, WORK, GRADIENT)
        measure_axes(state, run)
        if state.slopes != DIFFERENCES:
            assign(run, GRADIENT, WORK)
            reduce_gradient(state, run)
        for j in range(size):
            unit = max(unit, local_size(run, j, 0.0) * math.sqrt(abs(run[CHANGE, j])))
        for j in range(size):
            if 0.0 < unit / math.sqrt(abs(run[CHANGE, j])) < 1e100:
                run[SCALE, j] = unit / math.sqrt(abs(run[CHANGE, j]))


@kernel
def _is_parabola_along_one(state: Any, run: np.ndarray, store: np.ndarray) -> bool:
    noise, reach = noise_in(state, state.point_value), VALUE_SPACING * typical_size(run)
    for j in range(run.shape[1]):
        run[STEP, j] = 0.0 if is_held(run, j) else scatter(j) * reach * run[SCALE, j]
    actual = change_at(state, run, STEP, 1.0)
    for j in range(run.shape[1]):
        run[STEP, j] = run[TRIAL, j] - run[POINT, j]
    if longest(run, STEP) == 0.0:
        return True
    hessian_times(state, run, store, STEP)
    linear, quadratic = inner(run, GRADIENT, STEP), 0.5 * inner(run, STEP, TRIAL_GRADIENT)
    return abs(actual - linear - quadratic) <= 0.05 * (abs(quadratic) + abs(linear)) + 10.0 * run.shape[1] * noise


@kernel
def _solve_roughly(state: Any, run: np.ndarray, store: np.ndarray, is_thorough: int) -> bool:
    """Some products in search of negative curvature, and some for Newton's step. False if they find the first."""
    for j in range(run.shape[1]):
        run[CHANGE, j] = 0.0 if is_held(run, j) else scatter(j) / run[SCALE, j]
    count = min(FEW_PRODUCTS + state.iterations // 20, MANY_PRODUCTS)
    count = max(count, MANY_PRODUCTS if is_thorough else 0)
    if not solve_by_products(state, run, store, MOST_PRODUCTS if state.is_symmetric else count, 1e-6):
        for j in range(run.shape[1]):
            run[DIRECTION, j] = 0.0
        return False
    negate(run, CHANGE, REDUCED)
    return solve_by_products(state, run, store, count - 1, 0.1)
