"""Gradient descent and Newton's method exactly as they are taught, in unscaled variables and with no safeguard."""

import math
from typing import Any

import numpy as np

from thalweg.engine.compiling import FLOAT, MATRIX, VECTOR, entry, kernel
from thalweg.engine.dense import norm, reflect
from thalweg.engine.state import state_of
from thalweg.engine.status import CONVERGED, DIVERGED, MAX_ITER, OSCILLATING, RUNNING, STALLED
from thalweg.local.curvature import measure_hessian
from thalweg.local.iteration import advance, commit, leads_downhill
from thalweg.local.line_search import has_run_away
from thalweg.local.objective import gradient_at, value_before_gradient
from thalweg.local.run import (
    DIRECTION,
    GRADIENT,
    REDUCED,
    STEP,
    TRIAL,
    TRIAL_GRADIENT,
    inner,
    is_held,
    is_small,
    longest,
    move,
    noise_in,
)

PATIENCE = 2000  # steps without a new lowest value, many of them uphill, that show an oscillation
EXACT = 1e-9  # the slope that is left by a line minimization, relative to the first


@entry(VECTOR, MATRIX, MATRIX, FLOAT, FLOAT, FLOAT)
def gradient_descent(
    workspace: np.ndarray, run: np.ndarray, _store: np.ndarray, tolerance: float, learning_rate: float, momentum: float
) -> int:
    """d = -gradient + momentum * d, and then w = w + rate * d. A rate of zero minimizes along each line."""
    state, distance = state_of(workspace), 0.0
    tally = (0, 0, state.point_value)
    while True:
        for j in range(run.shape[1]):
            run[DIRECTION, j] = momentum * run[DIRECTION, j] - run[GRADIENT, j]
        if learning_rate:
            status, tally = _take_step(state, run, learning_rate, tolerance, tally)
        else:
            if not leads_downhill(state, run):  # only rounding or a bound can bring this about
                for j in range(run.shape[1]):
                    run[DIRECTION, j] = -run[REDUCED, j]
            status, distance = advance(state, run, distance or 0.01 / longest(run, DIRECTION), EXACT, tolerance)
        if status != RUNNING:
            return status


@entry(VECTOR, MATRIX, MATRIX, FLOAT)
def pure_newton(workspace: np.ndarray, run: np.ndarray, store: np.ndarray, tolerance: float) -> int:
    """w = w - inverse(H) gradient."""
    state = state_of(workspace)
    tally = (0, 0, state.point_value)
    while True:
        measure_hessian(state, run, store)
        if not _solve(run, store):
            return state.stop or STALLED
        status, tally = _take_step(state, run, 1.0, tolerance, tally)
        if status != RUNNING:
            return status


@kernel
def _solve(run: np.ndarray, store: np.ndarray) -> bool:
    """By reflections, since the Hessian need not be positive. False if it is singular."""
    size = run.shape[1]
    for j in range(size):
        store[size, j] = -run[REDUCED, j]
        for i in range(size):
            if is_held(run, i) or is_held(run, j):
                store[j, i] = 1.0 if i == j else 0.0
    for j in range(size):
        length = norm(store, j, j, size)
        if not 0.0 < length < math.inf:
            return False
        reflect(store, j, j, size, size + 1, length)
    for j in range(size - 1, -1, -1):
        run[DIRECTION, j] = store[size, j] / store[j, j]
        for i in range(j):
            store[size, i] -= store[j, i] * run[DIRECTION, j]
    return True


@kernel
def _take_step(
    state: Any, run: np.ndarray, rate: float, tolerance: float, tally: tuple[int, int, float]
) -> tuple[int, tuple[int, int, float]]:
    """`tally` counts the steps, and the rises among them, since the lowest value, which it also holds."""
    n_steps, n_rises, lowest = tally
    is_unstable = n_steps >= 4 and n_steps >= state.iterations // 4 and 5 * n_rises >= n_steps
    if state.iterations >= state.max_iter or (is_unstable and n_steps >= PATIENCE):
        return (
            DIVERGED if n_rises == n_steps and state.point_value > lowest else OSCILLATING
        ) if is_unstable else MAX_ITER, tally
    move(run, DIRECTION, rate)
    if has_run_away(run, TRIAL):
        return DIVERGED, tally
    before, value = state.point_value, value_before_gradient(state, run, TRIAL)
    if value == math.inf:
        return state.stop or DIVERGED, tally
    gradient_at(state, run, TRIAL, value, TRIAL_GRADIENT)
    if state.stop:
        return state.stop, tally
    has_vanished = commit(state, run, value)
    has_overshot = inner(run, GRADIENT, STEP) > 0.0
    is_rise = value > before + noise_in(state, before) or (value == before and has_overshot)
    is_lowest = value < lowest - 1e-9 * abs(before - value) - noise_in(state, lowest)
    tally = (0, 0, value) if is_lowest else (n_steps + 1, n_rises + is_rise, lowest)
    return state.stop or (CONVERGED if has_vanished or is_small(run, STEP, tolerance) else RUNNING), tally
