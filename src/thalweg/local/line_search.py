"""The one line search: it meets the strong Wolfe conditions along a path that bounds may bend."""

import math
from typing import Any

import numpy as np

from thalweg.engine.compiling import kernel
from thalweg.engine.state import VALUE
from thalweg.engine.status import DIVERGED
from thalweg.local.objective import DIFFERENCES, JOINT, gradient_at, value_at, value_before_gradient
from thalweg.local.run import (
    DIRECTION,
    EPSILON,
    GRADIENT,
    POINT,
    START,
    TRIAL,
    TRIAL_GRADIENT,
    WORK,
    assign,
    inner,
    move,
    noise_in,
)  # fmt: skip

SUFFICIENT_DECREASE = 1e-4
MAX_TRIALS = 60
RUNAWAY = 1e25  # times a variable's scale


@kernel
def search_line(state: Any, run: np.ndarray, distance: float, flatness: float) -> tuple[float, float]:
    """Looks along DIRECTION for a point where the slope is within `flatness` of zero, relative to the first.

    Returns its distance and value, and leaves it in TRIAL with its gradient. The distance is zero if nothing
    lower was found. A bracket closes in on the point, as in Nocedal and Wright's algorithms 3.5 and 3.6.
    """
    first_value, first_slope = state.point_value, inner(run, GRADIENT, DIRECTION)
    noise = noise_in(state, first_value)
    is_thrifty = state.slopes == DIFFERENCES and flatness < 0.5  # many trials fail, so spare them a gradient
    low, low_value, low_slope = 0.0, first_value, first_slope
    high, high_value, high_slope = math.inf, math.inf, math.nan
    growth, last_width = 4.0, math.inf
    for count in range(MAX_TRIALS):
        move(run, DIRECTION, distance)
        expected, is_bent = _expected_change(state, run, distance * first_slope)
        if expected == 0.0 and high == math.inf and count < 20:  # too short to move at all
            distance *= 1e3
            continue
        value, slope = value_before_gradient(state, run, TRIAL), math.nan
        is_lower = value <= first_value + SUFFICIENT_DECREASE * expected and value < low_value
        is_unresolved = (
            high == math.inf and low == 0.0 and abs(value - first_value) <= noise and -expected <= 4.0 * noise
        )
        if is_unresolved and count < 3 and not is_lower:
            distance *= 100.0
            continue
        if is_lower or (state.slopes == JOINT and value < math.inf):
            slope = _slope(state, run, distance, value, is_thrifty)
        if state.stop:
            break
        if not is_lower:
            high, high_value, high_slope = distance, value, slope
            guess = _interpolate(low, low_value, low_slope, high, high_value, high_slope)
        else:
            guess = _interpolate(low, low_value, low_slope, distance, value, slope)
            is_flat = abs(slope) <= -flatness * first_slope or (is_bent and slope > 0.0)
            # On a parabola one more trial is exact, which conjugate gradient needs.
            is_parabola = abs(value - first_value - 0.5 * distance * (slope + first_slope)) < -1e-6 * expected
            is_flat &= not (flatness < 0.5 and is_parabola and low == 0.0 and abs(slope) > -1e-7 * first_slope)
            if slope * (distance - low) >= 0.0:
                high, high_value, high_slope = low, low_value, low_slope
            low, low_value, low_slope = distance, value, slope
            assign(run, WORK, TRIAL_GRADIENT)
            if is_flat or _has_run_away(state, run, count):
                break
        if high == math.inf:
            distance = (
                min(guess, growth * low) if guess > 1.001 * low and (count < 2 or guess > 2.0 * low) else growth * low
            )
            growth *= 2.0
            continue
        width = abs(high - low)
        if width * -first_slope <= noise or width <= 1e-10 * low or (low == 0.0 and _is_too_short(run, width)):
            break
        share = (guess - low) / (high - low)
        if high_value == math.inf:
            share = 0.5 if low > 0.0 else 0.3 ** (count + 1)
        elif not 0.0 < share < 1.0 or width > 0.66 * last_width:
            share = 0.5
        distance = (
            low + (high - low) * min(max(share, 1e-4 if high_slope == high_slope or count else 0.02), 0.9999)
            if high_value < math.inf
            else low + (high - low) * share
        )
        last_width = width
    if low > 0.0:
        move(run, DIRECTION, low)
        assign(run, TRIAL_GRADIENT, WORK)
        if is_thrifty:
            gradient_at(state, run, TRIAL, low_value, TRIAL_GRADIENT)
    return low, low_value


@kernel
def _expected_change(state: Any, run: np.ndarray, straight: float) -> tuple[float, bool]:
    """The change that the gradient predicts at the trial, and whether a bound has bent the path."""
    change = 0.0
    for j in range(run.shape[1] if state.has_bounds or run.shape[1] < 50 else 0):
        change += run[GRADIENT, j] * (run[TRIAL, j] - run[POINT, j])
    if state.has_bounds:
        return min(change, 0.0), abs(change - straight) > -1e-3 * straight
    return min(change, 0.0) if run.shape[1] < 50 else straight, False


@kernel
def _slope(state: Any, run: np.ndarray, distance: float, value: float, is_thrifty: bool) -> float:
    if is_thrifty:
        back = max(1e-5, math.sqrt(noise_in(state, value) / (abs(state.point_value - value) + 1e-300)))
        back = distance * min(back, 0.3)
        move(run, DIRECTION, distance - back)
        return (value - value_at(state, run, TRIAL, VALUE)) / back
    gradient_at(state, run, TRIAL, value, TRIAL_GRADIENT)
    slope = inner(run, TRIAL_GRADIENT, DIRECTION)
    for j in range(run.shape[1] if state.has_bounds else 0):
        if run[TRIAL, j] != run[POINT, j] + distance * run[DIRECTION, j]:
            slope -= run[TRIAL_GRADIENT, j] * run[DIRECTION, j]
    return slope


@kernel
def _interpolate(a: float, a_value: float, a_slope: float, b: float, b_value: float, b_slope: float) -> float:
    """The minimum of the cubic through both ends, or of the parabola if b has no slope. NaN if it has none."""
    width = b - a
    secant = (b_value - a_value) / width
    parabolic = a - 0.5 * width * a_slope / (secant - a_slope) if (secant - a_slope) * width > 0.0 else math.nan
    if b_slope != b_slope:
        return parabolic
    bend = (a_slope + b_slope - 3.0 * secant) / abs(a_slope)
    radicand = bend * bend - (a_slope / abs(a_slope)) * (b_slope / abs(a_slope))
    if not radicand >= 0.0:
        return parabolic
    root = math.copysign(math.sqrt(radicand), width)
    cubic = b - width * (b_slope / abs(a_slope) + root - bend) / ((b_slope - a_slope) / abs(a_slope) + 2.0 * root)
    # After a rise, the cubic alone creeps back from a steep wall (Moré and Thuente).
    return 0.5 * (cubic + parabolic) if b_value > a_value and abs(cubic - a) > abs(parabolic - a) else cubic


@kernel
def _is_too_short(run: np.ndarray, distance: float) -> bool:
    is_short = True
    for j in range(run.shape[1]):
        is_short &= abs(distance * run[DIRECTION, j]) <= EPSILON * abs(run[POINT, j])
    return is_short


@kernel
def _has_run_away(state: Any, run: np.ndarray, count: int) -> bool:
    if count > 2 and has_run_away(run, TRIAL):
        state.stop = DIVERGED
    return state.stop != 0


@kernel
def has_run_away(run: np.ndarray, row: int) -> bool:
    is_near = True
    for j in range(run.shape[1]):
        is_near &= abs(run[row, j]) < RUNAWAY * (1.0 + abs(run[START, j]))
    return not is_near
