"""What the gradient methods share: their start, and one step along a direction with the tests that follow it."""

import math
from typing import Any

import numpy as np

from thalweg.engine.compiling import FLOAT, INTEGER, MATRIX, VECTOR, entry, kernel
from thalweg.engine.gate import report
from thalweg.engine.state import VALUE, state_of
from thalweg.engine.status import CONVERGED, DIVERGED, MAX_ITER, NON_FINITE, RUNNING, STALLED
from thalweg.local.line_search import has_run_away, search_line
from thalweg.local.objective import gradient_at, value_at, value_before_gradient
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
    TRIAL_GRADIENT,
    UPPER,
    assign,
    inner,
    is_blocked,
    is_held,
    is_small,
    longest,
    move,
    noise_in,
    reduce_gradient,
    scatter,
    steepest,
)

ALIKE = 100.0  # variables whose starts are within this factor of the typical one share its scale
NOTICED = 1e-11  # a relative change of the objective
FIRST_STEP = 0.5  # in units of scale


@entry(VECTOR, MATRIX, INTEGER, INTEGER, INTEGER, INTEGER, INTEGER, FLOAT, INTEGER, INTEGER)
def begin(
    workspace: np.ndarray,
    run: np.ndarray,
    slopes: int,
    curvatures: int,
    has_bounds: int,
    max_iter: int,
    max_values: int,
    target: float,
    with_gradient: int,
    has_scales: int,
) -> tuple[int, float]:
    """Evaluates the START. Returns RUNNING or a status, and the value."""
    state = state_of(workspace)
    state.slopes, state.curvatures, state.has_bounds = slopes, curvatures, has_bounds
    state.max_iter, state.max_values, state.target = max_iter, max_values, target
    state.n_values = state.n_gradients = state.is_central = 0
    state.noise = 0.0
    state.best_value, state.is_single = math.inf, 1
    assign(run, POINT, START)
    assign(run, BEST, START)
    for j in range(run.shape[1]):
        run[TRAVEL, j] = run[SPACING, j] = run[STEP, j] = run[DIRECTION, j] = 0.0
        run[GRADIENT, j] = run[REDUCED, j] = 0.0
    if not has_scales:
        _guess_scales(run)
    state.point_value = state.first_value = value_before_gradient(state, run, POINT)
    if state.point_value == math.inf:
        return state.stop or NON_FINITE, math.inf
    for is_again in (False, True):
        if with_gradient:
            gradient_at(state, run, POINT, state.point_value, GRADIENT)
        if has_scales or is_again or not _enlarges_scales(state, run):
            break
    if with_gradient and not has_scales:
        correct_scales(run)
    reduce_gradient(state, run)
    return state.stop or RUNNING, state.point_value


@kernel
def _guess_scales(run: np.ndarray) -> None:
    """From the sizes of the start and the bounds."""
    logarithms, count = 0.0, 0
    for j in range(run.shape[1]):
        width = run[UPPER, j] - run[LOWER, j]
        size = abs(run[START, j]) or (0.1 * width if width < 1.0 else 0.0)
        run[SCALE, j] = min(size, width)
        if run[SCALE, j] > 0.0:
            logarithms, count = logarithms + math.log(run[SCALE, j]), count + 1
    typical = math.exp(logarithms / count) if count else 1.0
    for j in range(run.shape[1]):
        if run[SCALE, j] == 0.0 or typical / ALIKE < run[SCALE, j] < typical * ALIKE:
            run[SCALE, j] = typical


@kernel
def _enlarges_scales(state: Any, run: np.ndarray) -> bool:
    """A start that is too small for the objective to notice is only near zero, as an earlier answer may be."""
    size, value, largest = run.shape[1], state.point_value, 0.0
    for j in range(size):
        run[STEP, j], largest = scatter(j) * run[SCALE, j], max(largest, run[SCALE, j])
    factor, is_noticed = 1.0, steepest(run) > NOTICED * abs(value)
    while largest * factor < 0.1 and not is_noticed:
        move(run, STEP, factor)
        is_noticed = abs(value_at(state, run, TRIAL, VALUE) - value) > NOTICED * abs(value)
        factor *= 1.0 if is_noticed else 100.0
    for j in range(size):
        run[STEP, j] = 0.0
    for j in range(size if factor > 1.0 else 0):
        run[SCALE, j] *= min(1e4 * factor, 1.0 / largest)
        run[TRAVEL, j], run[SPACING, j] = run[SCALE, j], 0.0
    return factor > 1.0


@kernel
def correct_scales(run: np.ndarray) -> None:
    """A tiny variable with no steeper a slope than the others is only near zero, not small by nature."""
    effect, largest = steepest(run), 0.0
    for j in range(run.shape[1]):
        largest = max(largest, run[SCALE, j])
    for j in range(run.shape[1]):
        if run[SCALE, j] < largest / ALIKE and run[GRADIENT, j] != 0.0:
            run[SCALE, j] = max(run[SCALE, j], effect / abs(run[GRADIENT, j]))
        if run[SCALE, j] >= largest / ALIKE:
            run[SCALE, j] = largest


@kernel
def aim_downhill(run: np.ndarray) -> float:
    """Sets the direction of steepest descent in scaled variables. Returns a first distance to try."""
    for j in range(run.shape[1]):
        run[DIRECTION, j] = -run[REDUCED, j] * run[SCALE, j] * run[SCALE, j]
    return FIRST_STEP / longest(run, DIRECTION)


@kernel
def leads_downhill(state: Any, run: np.ndarray) -> bool:
    """Takes out of the direction what the bounds forbid, and tells whether the rest descends."""
    for j in range(run.shape[1] if state.has_bounds else 0):
        if is_held(run, j) or is_blocked(run, j, run[DIRECTION, j]):
            run[DIRECTION, j] = 0.0
    return -math.inf < inner(run, GRADIENT, DIRECTION) < 0.0


@kernel
def advance(state: Any, run: np.ndarray, distance: float, flatness: float, tolerance: float) -> tuple[int, float]:
    """One iteration along DIRECTION. Returns the distance taken too.

    The status is RUNNING, or CONVERGED or STALLED where the point should now be probed, or a reason to stop.
    """
    slope = inner(run, GRADIENT, DIRECTION)
    if not (slope < 0.0 and distance < math.inf):
        return CONVERGED, 0.0
    if state.iterations >= state.max_iter:
        return MAX_ITER, 0.0
    before = state.point_value
    distance, value = search_line(state, run, distance, flatness)
    if state.stop or distance == 0.0:
        return state.stop or STALLED, 0.0
    has_vanished = commit(state, run, value)
    if state.stop:
        return state.stop, distance
    if has_vanished or before - value <= 2.0 * noise_in(state, value) or is_small(run, STEP, tolerance):
        return CONVERGED, distance
    is_underflowing = 0.0 < abs(value) < 1e-140 and state.iterations > 100  # it only fades away, as exp(-x) does
    if is_underflowing or (state.iterations % 16 == 0 and has_run_away(run, POINT)):
        return DIVERGED, distance
    is_overdue = flatness > 0.01 and state.iterations % (1000 + 10 * run.shape[1]) == 0  # its scales may be wrong
    return CONVERGED if is_overdue else RUNNING, distance


@kernel
def commit(state: Any, run: np.ndarray, value: float) -> bool:
    """Makes the trial and its gradient current. True if all of the gradient has vanished at one stroke."""
    for j in range(run.shape[1]):
        run[STEP, j] = run[TRIAL, j] - run[POINT, j]
        run[CHANGE, j] = run[TRIAL_GRADIENT, j] - run[GRADIENT, j]
    for j in range(run.shape[1]):
        travel = abs(run[TRIAL, j] - run[START, j])
        run[TRAVEL, j] = travel if travel > run[TRAVEL, j] else run[TRAVEL, j]
    for j in range(run.shape[1] if state.has_bounds else 0):
        if run[STEP, j] == 0.0 and is_blocked(run, j, 0.0):
            run[CHANGE, j] = 0.0
    old = inner(run, REDUCED, REDUCED)
    assign(run, POINT, TRIAL)
    assign(run, GRADIENT, TRIAL_GRADIENT)
    reduce_gradient(state, run)
    state.point_value = value
    report(state, run[POINT], value)
    return inner(run, REDUCED, REDUCED) <= 1e-16 * old


@entry(VECTOR, MATRIX)
def refresh_gradient(workspace: np.ndarray, run: np.ndarray) -> None:
    state = state_of(workspace)
    gradient_at(state, run, POINT, value_before_gradient(state, run, POINT), GRADIENT)
    reduce_gradient(state, run)


@entry(VECTOR, MATRIX)
def report_point(workspace: np.ndarray, run: np.ndarray) -> None:
    state = state_of(workspace)
    report(state, run[POINT], state.point_value)


@entry(VECTOR)
def figures(workspace: np.ndarray) -> tuple[float, float, int, int, int]:
    state = state_of(workspace)
    return state.best_value, state.point_value, state.iterations, state.n_values, state.n_gradients
