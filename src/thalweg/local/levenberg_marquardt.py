"""Levenberg-Marquardt within bounds, optionally with the linear parameters projected out."""

import math
from typing import Any, NamedTuple

import numpy as np

from thalweg.engine.compiling import FLOAT, INTEGER, MATRIX, VECTOR, ZERO, entry, inlined, kernel, unspecialized
from thalweg.engine.dense import copy, norm, place
from thalweg.engine.gate import evaluate, report
from thalweg.engine.memory import address_of
from thalweg.engine.state import FULL, LINEAR, VALUE, factor_of, new_matrix, new_vector, state_at, state_of
from thalweg.engine.status import CONVERGED, NON_FINITE, RUNNING, STALLED
from thalweg.local.marquardt_loop import marquardt_loop
from thalweg.local.run import EPSILON
from thalweg.local.step import LOWER, UPPER, Subproblem, clear, new_subproblem, solve_step

GROWTH = 2.0
LAST_STEP = 2e-10  # how far it moves the curve, relative to the residuals
MAX_LAST_STEPS = 100
RSS, STATUS = 0, 1  # the columns of an outcome


# The figures that steer a descent
N_FIGURES = 8
(
    TOLERANCE,
    RESOLUTION,  # of the sum of squares at the point
    RADIUS,  # of the trust region
    DAMPING,
    LENGTH,  # of the trial's step
    PREDICTED,  # its gain
    LAST_GAIN,  # predicted for the last step that was taken
    HAS_FAILED,  # the last trial
) = map(unspecialized, range(N_FIGURES))


class Descent(NamedTuple):
    address: int  # of the state
    sub: Subproblem
    point: np.ndarray
    trial: np.ndarray
    factor: np.ndarray  # at `point`
    scale: np.ndarray
    figures: np.ndarray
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
    run = new_descent(state, box, state.n_linear if project else ZERO)
    for k in range(len(points)):
        row = place(points, k, ZERO)
        copy(address_of(run.trial), row, size)
        copy(address_of(run.point), row, size)
        if max_iter < 0:
            outcomes[k, RSS] = score_trial(run)
            copy(row, address_of(run.trial), size)
            continue
        status, rss = descend_from_trial(run, max_iter, tolerance)
        if status == CONVERGED and tolerance == 0.0:
            rss = _finish(run, rss)
        outcomes[k, RSS], outcomes[k, STATUS] = rss, status
        copy(row, address_of(run.point), size)
        copy(state.factor, address_of(run.factor), run.factor.size)
    state.free_space = free_space


@kernel
def new_descent(state: Any, box: np.ndarray, n_projected: int) -> Descent:
    size = state.n_free
    point, trial, scale = new_vector(state, size), new_vector(state, size), new_vector(state, size)
    factor, figures = new_matrix(state, size + 1, size + 1), new_vector(state, ZERO + N_FIGURES)
    return Descent(
        address_of(state), new_subproblem(state, size), point, trial, factor, scale, figures, box, n_projected
    )


@kernel
def descend_from_trial(run: Descent, max_iter: int, tolerance: float) -> tuple[int, float]:
    """Returns the status and the sum of squares. On convergence, the trial holds one further undamped step."""
    status, rss = _attempt(run, math.inf)
    if rss == math.inf:
        return NON_FINITE if status == RUNNING else status, rss
    for j in range(len(run.scale)):
        run.scale[j] = 0.0
    figures = run.figures
    figures[TOLERANCE], figures[RADIUS] = tolerance, math.inf
    figures[DAMPING] = figures[LAST_GAIN] = figures[HAS_FAILED] = 0.0
    _commit(run, rss)
    return _iterate(run, rss, max_iter)


@inlined
def _propose(run: Descent, rss: float) -> tuple[int, float]:
    """Gauss and Newton's step, or a damped one if that leaves the trust region."""
    state, figures, has_failed = state_at(run.address), run.figures, run.figures[HAS_FAILED] != 0.0
    negligible = max(figures[TOLERANCE] * rss, figures[RESOLUTION])
    while True:
        if not _set_trial(run, 0.0) > (max(negligible, 1e-11 * rss) if has_failed else negligible):
            return CONVERGED, 0.0
        if figures[RADIUS] == math.inf and state.n_linear < state.n_free:
            figures[RADIUS] = state.first_radius * math.sqrt(rss)
        if not figures[LENGTH] > 1.1 * figures[RADIUS]:
            return RUNNING, figures[PREDICTED]
        if _shorten_trial(run) > (negligible if has_failed else figures[RESOLUTION]):
            return RUNNING, figures[PREDICTED]
        if has_failed or not 0.0 < figures[RADIUS] < 1e300:
            return STALLED, 0.0
        figures[RADIUS] *= 10.0  # it hides a gain along a narrow valley


@inlined
def _attempt(run: Descent, ceiling: float) -> tuple[int, float]:
    """The trial's sum of squares and, unless that is above the ceiling, its factor."""
    is_hopeless = run.n_projected and not score_trial(run) < ceiling
    state = state_at(run.address)
    rss = math.inf if is_hopeless else evaluate(state, run.trial, FULL, ceiling)
    return state.stop or RUNNING, rss


@inlined
def _adapt(run: Descent, gain_ratio: float) -> None:
    figures = run.figures
    figures[HAS_FAILED] = not gain_ratio > 0.0
    if gain_ratio < 0.25:  # to the lowest point of a parabola along the step, within limits
        figures[RADIUS] = min(figures[RADIUS], figures[LENGTH]) * max(0.1, min(0.5, 1.0 / (2.0 - gain_ratio)))
    elif gain_ratio > 0.75:
        figures[RADIUS] = max(figures[RADIUS], GROWTH * figures[LENGTH])


@inlined
def _accept(run: Descent, rss: float) -> tuple[int, float]:
    run.figures[LAST_GAIN] = run.figures[PREDICTED]
    _commit(run, rss)
    report(state_at(run.address), run.point, rss)
    return RUNNING, rss


_iterate = inlined(marquardt_loop(_propose, _attempt, _adapt, _accept))


@kernel
def _set_trial(run: Descent, damping: float) -> float:
    """Returns the gain that is predicted there."""
    state, sub, root, square = state_at(run.address), run.sub, math.sqrt(damping), 0.0
    for j in range(state.n_free):
        sub.penalty[j] = root * run.scale[j]
    run.figures[PREDICTED] = solve_step(state, sub, run.factor, state.n_free, run.point, run.box, run.trial)
    for j in range(state.n_free):
        square += (run.scale[j] * sub.step[j]) ** 2
    run.figures[LENGTH] = math.sqrt(square)
    return run.figures[PREDICTED]


@kernel
def _shorten_trial(run: Descent) -> float:
    """Finds the damping that makes the undamped step about as long as the radius. Returns the predicted gain.

    One over the length is nearly linear in the damping (Moré, 1978), so secants converge fast.
    """
    size, figures = len(run.point), run.figures
    radius, damping, previous, previous_length = figures[RADIUS], figures[DAMPING], 0.0, figures[LENGTH]
    low, high = 0.0, math.sqrt(size) * norm(run.factor, size, ZERO, size) / radius
    for _ in range(12):
        if not low < damping < high:
            damping = math.sqrt(low * high) if low else 1e-3 * high
        _set_trial(run, damping)
        length = figures[LENGTH]
        if 0.75 * radius < length < 1.25 * radius:
            break
        low, high = (damping, high) if length > radius else (low, damping)
        secant = damping + (damping - previous) * (1.0 / radius - 1.0 / length) / (1.0 / length - 1.0 / previous_length)
        secant = secant if previous or length > radius else secant * length / radius
        previous, previous_length, damping = damping, length, secant
    figures[DAMPING] = damping
    return figures[PREDICTED]


@kernel
def _finish(run: Descent, rss: float) -> float:
    """The sum of squares no longer resolves progress, so take Gauss-Newton steps while they keep shrinking."""
    resolution, last_gain = run.figures[RESOLUTION], run.figures[LAST_GAIN]
    for count in range(MAX_LAST_STEPS):
        gain, enough = _set_trial(run, 0.0), LAST_STEP**2 * rss
        if not enough < gain < (0.9 * last_gain if count else math.inf):
            break
        if gain < last_gain and gain * (gain / last_gain) < enough and gain < 1e-12 * rss:
            copy(address_of(run.point), address_of(run.trial), len(run.point))  # too short to change the factor
            break
        trial_rss = _attempt(run, rss + resolution)[1]
        if not trial_rss <= rss + resolution:
            break
        rss, last_gain = trial_rss, gain
        _commit(run, rss)
    return rss


@kernel
def score_trial(run: Descent) -> float:
    """The trial's sum of squares, after solving for any projected parameters (Golub and Pereyra)."""
    state, size = state_at(run.address), run.n_projected
    for j in range(size):
        run.trial[j] = min(max(0.0, run.box[LOWER, j]), run.box[UPPER, j])
    rss = evaluate(state, run.trial, LINEAR if size else VALUE, math.inf)
    if size == 0 or rss == math.inf:
        return rss
    clear(run.sub)
    rest = rss - solve_step(state, run.sub, factor_of(state), size, run.trial, run.box, run.trial)
    return max(rest - 1e-13 * rss, 0.0) if abs(rest) < math.inf else math.inf


@inlined
def _commit(run: Descent, rss: float) -> None:
    """Makes the trial the current point."""
    state = state_at(run.address)
    copy(address_of(run.point), address_of(run.trial), state.n_free)
    copy(address_of(run.factor), state.factor, run.factor.size)
    for j in range(run.n_projected, state.n_free):
        # A scale never falls, so a fading parameter cannot run off.
        # Projection leaves only the part of a column that the linear ones cannot give.
        run.scale[j] = max(norm(run.factor, j, run.n_projected, j + 1), run.scale[j])
    rounding = rounding_at(state, run.factor, run.point)
    run.figures[RESOLUTION] = rounding * (rounding + 2.0 * math.sqrt(rss)) + 16.0 * EPSILON * rss


@kernel
def rounding_at(state: Any, factor: np.ndarray, point: np.ndarray) -> float:
    """The length of the residuals' rounding error, from the size of the data and of each parameter's effect."""
    size = state.response_norm
    for j in range(state.n_free):
        size += abs(point[j]) * norm(factor, j, ZERO, j + 1)
    return EPSILON * size
