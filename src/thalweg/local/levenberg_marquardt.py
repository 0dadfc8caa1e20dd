"""Levenberg-Marquardt within bounds, optionally with the linear parameters projected out."""

import math
from typing import Any, NamedTuple

import numpy as np

from thalweg.engine.compiling import FLOAT, INTEGER, MATRIX, VECTOR, ZERO, entry, inlined, kernel
from thalweg.engine.dense import copy, norm, place
from thalweg.engine.gate import evaluate, report
from thalweg.engine.memory import address_of
from thalweg.engine.state import FULL, LINEAR, VALUE, factor_of, new_matrix, new_vector, state_of
from thalweg.engine.status import CONVERGED, MAX_ITER, NON_FINITE, STALLED
from thalweg.local.run import EPSILON
from thalweg.local.step import LOWER, UPPER, Subproblem, clear, new_subproblem, solve_step

GROWTH = 2.0
LAST_STEP = 2e-10  # how far it moves the curve, relative to the residuals
MAX_LAST_STEPS = 100
RSS, STATUS = 0, 1  # the columns of an outcome


class Descent(NamedTuple):
    point: np.ndarray
    trial: np.ndarray
    factor: np.ndarray  # at `point`
    scale: np.ndarray
    box: np.ndarray
    n_projected: int


@entry(VECTOR, MATRIX, MATRIX, MATRIX, INTEGER, FLOAT, INTEGER)
def descend_each(
    workspace: np.ndarray,
    points: np.ndarray,
    box: np.ndarray,
    outcomes: np.ndarray,
    max_iter: int,
    tolerance: float,
    project: int,
) -> None:
    """Moves each point downhill until the relative gain in sight is below `tolerance`, or zero for all digits.

    A negative `max_iter` only scores the points. Otherwise the evaluator keeps the last point's factor.
    """
    state = state_of(workspace)
    size, free_space = state.n_free, state.free_space
    sub, run = new_subproblem(state, size), new_descent(state, box, state.n_linear if project else ZERO)
    for k in range(len(points)):
        row = place(points, k, ZERO)
        copy(address_of(run.trial), row, size)
        copy(address_of(run.point), row, size)
        if max_iter < 0:
            outcomes[k, RSS] = score_trial(state, run, sub)
            copy(row, address_of(run.trial), size)
            continue
        rss, status, last_gain = descend_from_trial(state, run, sub, max_iter, tolerance)
        if status == CONVERGED and tolerance == 0.0:
            rss = _finish(state, run, sub, rss, last_gain)
        outcomes[k, RSS], outcomes[k, STATUS] = rss, status
        copy(row, address_of(run.point), size)
        copy(state.factor, address_of(run.factor), run.factor.size)
    state.free_space = free_space


@kernel
def new_descent(state: Any, box: np.ndarray, n_projected: int) -> Descent:
    size = state.n_free
    vectors = new_vector(state, size), new_vector(state, size), new_vector(state, size)
    return Descent(vectors[0], vectors[1], new_matrix(state, size + 1, size + 1), vectors[2], box, n_projected)


@kernel
def descend_from_trial(
    state: Any, run: Descent, sub: Subproblem, max_iter: int, tolerance: float
) -> tuple[float, int, float]:
    """Returns the sum of squares, the status, and the gain that was predicted for the last step taken.

    On convergence, the trial holds one further undamped step.
    """
    rss = _try(state, run, sub, math.inf)
    if rss == math.inf:
        return rss, state.stop or NON_FINITE, 0.0
    for j in range(state.n_free):
        run.scale[j] = 0.0
    resolution = _commit(state, run, rss)
    radius, damping, last_gain, has_failed = math.inf, 0.0, 0.0, False
    for _ in range(max_iter):
        predicted, negligible = _propose(state, run, sub, 0.0), max(tolerance * rss, resolution)
        if not predicted > (max(negligible, 1e-11 * rss) if has_failed else negligible):
            return rss, CONVERGED, last_gain
        length = _length(run, sub)
        if radius == math.inf and state.n_linear < state.n_free:
            radius = state.first_radius * math.sqrt(rss)
        if length > 1.1 * radius:
            predicted, length, damping = _propose_within(state, run, sub, radius, length, damping)
            if not predicted > (negligible if has_failed else resolution):
                if has_failed:
                    return rss, STALLED, last_gain
                radius *= 10.0  # it hides a gain along a narrow valley
                continue
        trial_rss = _try(state, run, sub, rss)
        if state.stop:
            return rss, state.stop, last_gain
        gain_ratio, has_failed = (rss - trial_rss) / predicted, not trial_rss < rss
        if gain_ratio < 0.25:  # to the lowest point of a parabola along the step, within limits
            radius = min(radius, length) * max(0.1, min(0.5, 1.0 / (2.0 - gain_ratio)))
        elif gain_ratio > 0.75:
            radius = max(radius, GROWTH * length)
        if not has_failed:
            rss, last_gain = trial_rss, predicted
            resolution = _commit(state, run, rss)
            report(state, run.point, rss)
    return rss, MAX_ITER, last_gain


@inlined
def _length(run: Descent, sub: Subproblem) -> float:
    square = 0.0
    for j in range(len(run.scale)):
        square += (run.scale[j] * sub.step[j]) ** 2
    return math.sqrt(square)


@kernel
def _propose_within(
    state: Any, run: Descent, sub: Subproblem, radius: float, length: float, damping: float
) -> tuple[float, float, float]:
    """Finds the damping that makes the step about as long as the radius. `length` is the undamped step's.

    One over the length is nearly linear in the damping (Moré, 1978), so secants converge fast.
    """
    low, high = 0.0, math.sqrt(state.n_free) * norm(run.factor, state.n_free, ZERO, state.n_free) / radius
    previous, previous_length, predicted = 0.0, length, 0.0
    for _ in range(12):
        if not low < damping < high:
            damping = math.sqrt(low * high) if low else 1e-3 * high
        predicted, length = _propose(state, run, sub, damping), _length(run, sub)
        if 0.75 * radius < length < 1.25 * radius:
            break
        low, high = (damping, high) if length > radius else (low, damping)
        secant = damping + (damping - previous) * (1.0 / radius - 1.0 / length) / (1.0 / length - 1.0 / previous_length)
        previous, previous_length, damping = (
            damping,
            length,
            secant if previous or length > radius else secant * length / radius,
        )
    return predicted, length, damping


@kernel
def _finish(state: Any, run: Descent, sub: Subproblem, rss: float, last_gain: float) -> float:
    """The sum of squares no longer resolves progress, so take Gauss-Newton steps while they keep shrinking."""
    resolution = resolution_at(state, run.factor, run.point, rss)
    for count in range(MAX_LAST_STEPS):
        gain, enough = _propose(state, run, sub, 0.0), LAST_STEP**2 * rss
        if not enough < gain < (0.9 * last_gain if count else math.inf):
            break
        if gain < last_gain and gain * (gain / last_gain) < enough and gain < 1e-12 * rss:
            copy(address_of(run.point), address_of(run.trial), state.n_free)  # too short to change the factor
            break
        trial_rss = _try(state, run, sub, rss + resolution)
        if not trial_rss <= rss + resolution:
            break
        rss, last_gain = trial_rss, gain
        _commit(state, run, rss)
    return rss


@kernel
def _propose(state: Any, run: Descent, sub: Subproblem, damping: float) -> float:
    root = math.sqrt(damping)
    for j in range(state.n_free):
        sub.penalty[j] = root * run.scale[j]
    return solve_step(state, sub, run.factor, state.n_free, run.point, run.box, run.trial)


@kernel
def score_trial(state: Any, run: Descent, sub: Subproblem) -> float:
    """The trial's sum of squares, after solving for any projected parameters (Golub and Pereyra)."""
    size = run.n_projected
    for j in range(size):
        run.trial[j] = min(max(0.0, run.box[LOWER, j]), run.box[UPPER, j])
    rss = evaluate(state, run.trial, LINEAR if size else VALUE, math.inf)
    if size == 0 or rss == math.inf:
        return rss
    clear(sub)
    rest = rss - solve_step(state, sub, factor_of(state), size, run.trial, run.box, run.trial)
    return max(rest - 1e-13 * rss, 0.0) if abs(rest) < math.inf else math.inf


@inlined
def _try(state: Any, run: Descent, sub: Subproblem, ceiling: float) -> float:
    """The trial's sum of squares and, unless that is above the ceiling, its factor."""
    if run.n_projected and not score_trial(state, run, sub) < ceiling:
        return math.inf
    return evaluate(state, run.trial, FULL, ceiling)


@kernel
def _commit(state: Any, run: Descent, rss: float) -> float:
    """Makes the trial the current point, and returns the resolution there."""
    copy(address_of(run.point), address_of(run.trial), state.n_free)
    copy(address_of(run.factor), state.factor, run.factor.size)
    for j in range(run.n_projected, state.n_free):
        # A scale never falls, so a fading parameter cannot run off.
        # Projection leaves only the part of a column that the linear ones cannot give.
        run.scale[j] = max(norm(run.factor, j, run.n_projected, j + 1), run.scale[j])
    return resolution_at(state, run.factor, run.point, rss)


@kernel
def rounding_at(state: Any, factor: np.ndarray, point: np.ndarray) -> float:
    """The length of the residuals' rounding error, from the size of the data and of each parameter's effect."""
    size = state.response_norm
    for j in range(state.n_free):
        size += abs(point[j]) * norm(factor, j, ZERO, j + 1)
    return EPSILON * size


@kernel
def resolution_at(state: Any, factor: np.ndarray, point: np.ndarray, rss: float) -> float:
    """The least change in the sum of squares that is more than rounding."""
    rounding = rounding_at(state, factor, point)
    return rounding * (rounding + 2.0 * math.sqrt(rss)) + 16.0 * EPSILON * rss
