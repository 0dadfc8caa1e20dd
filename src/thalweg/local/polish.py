"""The Newton steps that give a minimum its last digits, and show that it is one."""

from typing import Any

import numpy as np

from thalweg.engine.compiling import kernel
from thalweg.engine.status import DIVERGED
from thalweg.local.line_search import has_run_away
from thalweg.local.newton_step import negate, solve
from thalweg.local.objective import DIFFERENCES, gradient_at, value_before_gradient
from thalweg.local.run import (
    BEST,
    DIRECTION,
    GRADIENT,
    POINT,
    REDUCED,
    START,
    TRAVEL,
    assign,
    inner,
    is_small,
    noise_in,
    reduce_gradient,
)
from thalweg.local.scans import change_at

MAX_POLISHES = 6
NEAR = 0.03  # Newton's steps go on from within this relative distance, which is cheaper than a restart


@kernel
def polish(state: Any, run: np.ndarray, store: np.ndarray, tolerance: float) -> bool:
    """Takes Newton's steps with the one Hessian. False if they do not gain what they should.

    A short step is the last if it changes neither x nor the value much, or if the gains have been seen to collapse.
    """
    last_gain = 0.0
    for count in range(MAX_POLISHES):
        gain, noise = -0.5 * inner(run, GRADIENT, DIRECTION), noise_in(state, state.point_value)
        is_short = is_small(run, DIRECTION, tolerance)
        if not gain > 4.0 * noise:
            return is_short or count > 0
        is_as_expected = abs(change_at(state, run, DIRECTION, 1.0) + gain) < 0.5 * gain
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
        move_to_best(state, run, False)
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
def move_to_best(state: Any, run: np.ndarray, will_measure: bool) -> None:
    assign(run, POINT, BEST)
    state.point_value = state.best_value
    for j in range(run.shape[1]):
        run[TRAVEL, j] = max(run[TRAVEL, j], abs(run[POINT, j] - run[START, j]))
    if not (will_measure and state.slopes == DIFFERENCES):
        gradient_at(state, run, POINT, value_before_gradient(state, run, POINT), GRADIENT)
        reduce_gradient(state, run)
    if has_run_away(run, POINT) and not state.stop:
        state.stop = DIVERGED
