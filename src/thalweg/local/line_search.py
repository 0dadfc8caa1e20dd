"""The one line search: it meets the strong Wolfe conditions along a path that bounds may bend."""

import math
from typing import Any, NamedTuple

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
)

SUFFICIENT_DECREASE = 1e-4
MAX_TRIALS = 60
RUNAWAY = 1e25  # times the size of the start


class Sample(NamedTuple):
    distance: float
    value: float
    slope: float  # NaN if it was not worth measuring


@kernel
def search_line(state: Any, run: np.ndarray, distance: float, flatness: float) -> tuple[float, float]:
    """Looks along DIRECTION for a point where the slope is within `flatness` of zero, relative to the first.

    Returns its distance and value, and leaves it in TRIAL with its gradient. The distance is zero if nothing
    lower was found. A bracket closes in on the point, as in Nocedal and Wright's algorithms 3.5 and 3.6.
    """
    first = low = Sample(0.0, state.point_value, inner(run, GRADIENT, DIRECTION))
    high, noise = Sample(math.inf, math.inf, math.nan), noise_in(state, first.value)
    is_thrifty = state.slopes == DIFFERENCES and flatness < 0.5  # many trials fail, so spare them a gradient
    growth, last_width, may_refine = 4.0, math.inf, flatness < 0.5
    for count in range(MAX_TRIALS):
        move(run, DIRECTION, distance)
        expected, is_bent = _expected_change(state, run, distance * first.slope)
        if expected == 0.0 and high.distance == math.inf and count < 20:  # too short to move at all
            distance *= 1e3
            continue
        value = value_before_gradient(state, run, TRIAL)
        is_lower = value <= first.value + SUFFICIENT_DECREASE * expected and value < low.value
        is_unresolved = not is_lower and abs(value - first.value) <= noise and -expected <= 4.0 * noise
        if is_unresolved and count < 3 and low.distance == 0.0 and high.distance == math.inf:
            distance *= 100.0
            continue
        has_slope = is_lower or (state.slopes == JOINT and value < math.inf)
        trial = Sample(distance, value, _slope(state, run, distance, value, is_thrifty) if has_slope else math.nan)
        if state.stop:
            break
        guess = _interpolate(low, trial)
        if is_lower:
            is_flat = abs(trial.slope) <= -flatness * first.slope or (is_bent and trial.slope > 0.0)
            if is_flat and may_refine and _can_be_exact(first, trial):
                is_flat = may_refine = False
            low, high = trial, low if trial.slope * (distance - low.distance) >= 0.0 else high
            assign(run, WORK, TRIAL_GRADIENT)
            if is_flat or _has_run_away(state, run, count):
                break
        else:
            high = trial
        width = abs(high.distance - low.distance)
        if width == math.inf:
            is_useful = guess > (1.0 if count < 2 or abs(trial.slope) < -0.5 * first.slope else 2.0) * distance
            distance, growth = min(guess, growth * distance) if is_useful else growth * distance, 2.0 * growth
        elif width * -first.slope <= noise or width <= 1e-10 * low.distance or _is_too_short(run, width):
            break
        else:
            distance, last_width = _within(low, high, guess, width > 0.66 * last_width, count), width
    if low.distance > 0.0:
        move(run, DIRECTION, low.distance)
        assign(run, TRIAL_GRADIENT, WORK)
        if is_thrifty:
            gradient_at(state, run, TRIAL, low.value, TRIAL_GRADIENT)
    return low.distance, low.value


@kernel
def _can_be_exact(first: Sample, trial: Sample) -> bool:
    """On a parabola one more trial is exact, which conjugate gradient needs to end in n steps."""
    misfit = trial.value - first.value - 0.5 * trial.distance * (trial.slope + first.slope)
    return abs(misfit) < -1e-6 * trial.distance * first.slope and abs(trial.slope) > -1e-7 * first.slope


@kernel
def _within(low: Sample, high: Sample, guess: float, is_slow: bool, count: int) -> float:
    """The next distance in a bracket: the guess, unless that is outside or the bracket hardly shrinks."""
    share = (guess - low.distance) / (high.distance - low.distance)
    if high.value == math.inf:
        share = 0.5 if low.distance > 0.0 else 0.3 ** (count + 1)
    elif is_slow or not 0.0 < share < 1.0:
        share = 0.5
    else:
        share = min(max(share, 0.02 if count == 0 and math.isnan(high.slope) else 1e-4), 0.9999)
    return low.distance + share * (high.distance - low.distance)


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
def _interpolate(a: Sample, b: Sample) -> float:
    """The minimum of the cubic through both, or of the parabola if b has no slope. NaN if there is none."""
    width = b.distance - a.distance
    secant = (b.value - a.value) / width
    rise = secant - a.slope
    parabolic = a.distance - 0.5 * width * a.slope / rise if rise * width > 0.0 else math.nan
    unit = abs(a.slope)  # keeps the squares in range
    bend = (a.slope + b.slope - 3.0 * secant) / unit
    radicand = bend * bend - (a.slope / unit) * (b.slope / unit)
    if not radicand >= 0.0:
        return parabolic
    root = math.copysign(math.sqrt(radicand), width)
    cubic = b.distance - width * (b.slope / unit + root - bend) / ((b.slope - a.slope) / unit + 2.0 * root)
    # After a rise, the cubic alone creeps back from a steep wall (Moré and Thuente).
    is_timid = b.value > a.value and abs(cubic - a.distance) > abs(parabolic - a.distance)
    return 0.5 * (cubic + parabolic) if is_timid else cubic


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
