"""Values and gradients for the general minimizers, from wherever they come. It keeps the best point seen."""

import math
from typing import Any

import numpy as np

from thalweg.engine import state as requests
from thalweg.engine.array_runner import output_of
from thalweg.engine.compiling import ZERO, kernel
from thalweg.engine.dense import copy, dot, place
from thalweg.engine.gate import announce, evaluate
from thalweg.engine.state import FULL, VALUE, factor_of
from thalweg.engine.status import DIVERGED, MAX_EVALS, TARGET
from thalweg.local.run import BEST, LOWER, SCALE, SHIFTED, SPACING, UPPER, assign, noise_in

# Where gradients come from: finite differences, a function of their own, the same evaluation as the value,
# or the factor of a sum of squares.
DIFFERENCES, SEPARATE, JOINT, SQUARES = range(4)
FORWARD_SPACING = 1.5e-8


@kernel
def value_at(state: Any, run: np.ndarray, row: int, request: int) -> float:
    """Infinite where the objective is not finite, and once the run has been stopped."""
    if state.n_values >= state.max_values and not state.stop:
        state.stop = MAX_EVALS
    if state.stop:
        return math.inf
    value = evaluate(state, run[row], request, math.inf)
    state.n_values += not state.stop
    if value == -math.inf:
        state.stop = DIVERGED
        return math.inf
    state.is_single &= np.float32(value) == value
    if value < state.best_value:
        state.best_value = value
        assign(run, BEST, row)
        if value <= state.target:
            state.stop = TARGET
    return value


@kernel
def value_before_gradient(state: Any, run: np.ndarray, row: int) -> float:
    """The value, where the gradient is likely to be wanted next."""
    return value_at(state, run, row, requests.GRADIENT if state.slopes == JOINT else VALUE)


@kernel
def gradient_at(state: Any, run: np.ndarray, row: int, value: float, out: int) -> None:
    """Follows `value_before_gradient` at the same row. An element that is not finite comes from differences."""
    size = run.shape[1]
    state.n_gradients += state.slopes != DIFFERENCES
    if state.slopes == SQUARES:
        evaluate(state, run[row], FULL, math.inf)
        factor = factor_of(state)
        for j in range(size):
            run[out, j] = -2.0 * dot(place(factor, j, ZERO), place(factor, size, ZERO), j + 1)
    elif state.slopes != DIFFERENCES:
        if state.slopes == SEPARATE:
            evaluate(state, run[row], requests.GRADIENT, math.inf)
        copy(place(run, out, ZERO), output_of(state, requests.GRADIENT), size)
    if state.slopes == DIFFERENCES or not dot(place(run, out, ZERO), place(run, out, ZERO), size) < math.inf:
        assign(run, SHIFTED, row)
        if abs(value) < math.inf:
            announce_differences(state, run)
        for j in range(size):
            if state.slopes == DIFFERENCES or not abs(run[out, j]) < math.inf:
                run[out, j] = _difference(state, run, j, value)


@kernel
def announce_differences(state: Any, run: np.ndarray) -> None:
    """Those of a gradient at SHIFTED."""
    for j in range(run.shape[1] if state.slopes == DIFFERENCES and may_announce(state, run) else 0):
        announce_steps(state, run, j, spacing_at(state, run, j), state.is_central != 0)


@kernel
def may_announce(state: Any, run: np.ndarray) -> bool:
    """Not near the end of the budget, where a point might be evaluated in vain."""
    return state.announces != 0 and not state.stop and state.max_values - state.n_values > 16 * run.shape[1]


@kernel
def announce_steps(state: Any, run: np.ndarray, j: int, step: float, is_central: bool) -> None:
    """The points that a difference along one axis begins with."""
    here = run[SHIFTED, j]
    run[SHIFTED, j] = there = inward(run, j, step)
    if there != here:
        announce(state, run[SHIFTED])
        run[SHIFTED, j] = here - (there - here)
        if is_central and run[LOWER, j] <= run[SHIFTED, j] <= run[UPPER, j]:
            announce(state, run[SHIFTED])
    run[SHIFTED, j] = here


@kernel
def gradient_alone(state: Any, run: np.ndarray, row: int, out: int) -> None:
    """Evaluates the objective only if the gradient cannot be had without."""
    needs_value = state.slopes == JOINT or state.slopes == DIFFERENCES
    gradient_at(state, run, row, value_before_gradient(state, run, row) if needs_value else math.nan, out)


@kernel
def spacing_at(state: Any, run: np.ndarray, j: int) -> float:
    if state.is_central:
        return max(run[SPACING, j], 1e-12 * abs(run[SHIFTED, j]))
    return max(run[SPACING, j], FORWARD_SPACING * max(abs(run[SHIFTED, j]), 0.01 * run[SCALE, j]))


@kernel
def _difference(state: Any, run: np.ndarray, j: int, value: float) -> float:
    if run[LOWER, j] == run[UPPER, j] or not abs(value) < math.inf:
        return 0.0
    if state.is_central:
        slope = parabola_along(state, run, j, spacing_at(state, run, j), value)[0]
        if abs(slope) < math.inf:
            return slope
    taken, change = change_along(state, run, j, spacing_at(state, run, j), value)
    if change == math.inf:
        taken, change = change_along(state, run, j, -taken, value)
    # The first gradient finds, for each variable, a spacing whose effect stands out from rounding.
    for _ in range(12 if state.iterations == 0 and not state.is_central else 0):
        if not abs(change) <= 300.0 * noise_in(state, value) or abs(taken) < 0.9 * run[SPACING, j]:
            break
        run[SPACING, j] = 30.0 * abs(taken)
        taken, change = change_along(state, run, j, run[SPACING, j], value)
        if change > 1e7 * noise_in(state, value) > 0.0:  # a wall beyond a flat stretch is no slope here
            change = 0.0
            break
    if change == 0.0 and state.iterations == 0:
        run[SPACING, j] = 0.0
    return change / taken if change < math.inf else 0.0


@kernel
def inward(run: np.ndarray, j: int, step: float) -> float:
    """SHIFTED's variable after this step, which turns round at a bound."""
    here = run[SHIFTED, j]
    if not run[LOWER, j] <= here + step <= run[UPPER, j]:
        step = abs(step) if run[UPPER, j] - here > here - run[LOWER, j] else -abs(step)
    return min(max(here + step, run[LOWER, j]), run[UPPER, j])


@kernel
def change_along(state: Any, run: np.ndarray, j: int, step: float, value: float) -> tuple[float, float]:
    """The step really taken from SHIFTED along one axis, and the change in the objective."""
    here = run[SHIFTED, j]
    run[SHIFTED, j] = there = inward(run, j, step)
    change = value_at(state, run, SHIFTED, VALUE) - value
    run[SHIFTED, j] = here
    return there - here, change


@kernel
def parabola_along(state: Any, run: np.ndarray, j: int, step: float, value: float) -> tuple[float, float, float]:
    """The slope and the curvature from two more values: one on each side, or both on one beside a bound or NaN.

    Also returns the first step.
    """
    first, first_change = change_along(state, run, j, step, value)
    if first_change == math.inf:
        first, first_change = change_along(state, run, j, -first, value)
    is_open = run[LOWER, j] <= run[SHIFTED, j] - first <= run[UPPER, j]
    second, second_change = change_along(state, run, j, -first if is_open else 0.5 * first, value)
    if second_change == math.inf:
        second, second_change = change_along(state, run, j, 0.5 * first, value)
    curvature = 2.0 * (first_change / first - second_change / second) / (first - second)
    return first_change / first - 0.5 * curvature * first, curvature, first
