"""Sequential quadratic programming with damped BFGS (Powell, 1978; Nocedal and Wright, section 18.4).

It comes near a minimum in few evaluations where f and g are smooth, and gives up at any other trouble.
"""

import math
from typing import Any

import numpy as np

from thalweg.engine.compiling import FLOAT, INTEGER, MATRIX, VECTOR, ZERO, entry, kernel
from thalweg.engine.dense import add_multiple, copy, dot, place
from thalweg.engine.gate import evaluate
from thalweg.engine.memory import address_of
from thalweg.engine.state import CONSTRAINT_SLOPES, CONSTRAINTS, VALUE, new_vector, state_of
from thalweg.engine.status import CONVERGED, STALLED
from thalweg.local.iteration import FIRST_STEP, commit, correct_scales
from thalweg.local.line_search import SUFFICIENT_DECREASE, has_run_away
from thalweg.local.objective import (
    DIFFERENCES,
    FORWARD_SPACING,
    announce_steps,
    gradient_at,
    inward,
    may_announce,
    value_at,
    value_before_gradient,
)
from thalweg.local.run import (
    CHANGE,
    DIRECTION,
    GRADIENT,
    LOWER,
    POINT,
    SCALE,
    SHIFTED,
    SPACING,
    STEP,
    TRAVEL,
    TRIAL,
    TRIAL_GRADIENT,
    UPPER,
    WORK,
    assign,
    inner,
    longest,
    move,
    noise_in,
    steepest,
)
from thalweg.minimizing.constrained.quadratic import Programme, find_step, new_programme
from thalweg.minimizing.constrained.rows import LEVEL, MULTIPLIER, excess_of

MOST_VARIABLES = 150
MAX_RETREATS = 8
FAR_OUT = 30.0  # scales from the origin, beyond which a variable's value no longer says how soon f bends
LONGEST_STEP = 10.0  # in sizes
MENDINGS = (1.0, 0.3, 0.01, 1e-6)  # less is asked of tangents that cannot all be met
MOST_WIDENING = 2.0  # of the inverse Hessian in one step, which the update alone is slow to enlarge


@entry(VECTOR, MATRIX, MATRIX, MATRIX, VECTOR, INTEGER)
def measure_start(
    workspace: np.ndarray, run: np.ndarray, table: np.ndarray, jacobian: np.ndarray, levels: np.ndarray, is_given: int
) -> None:
    """Sets the gradient, the levels of the rows and their slopes, for a run that has just begun."""
    state = state_of(workspace)
    _measure(state, run, POINT, state.point_value, GRADIENT, table, jacobian, levels, is_given)


@entry(VECTOR, MATRIX, MATRIX, MATRIX, VECTOR, INTEGER, VECTOR, FLOAT)
def sqp(
    workspace: np.ndarray,
    run: np.ndarray,
    table: np.ndarray,
    jacobian: np.ndarray,
    levels: np.ndarray,
    is_given: int,
    memory: np.ndarray,
    tolerance: float,
) -> int:
    """Goes on from `measure_start`. CONVERGED means that the next step is short; the table then has the multipliers."""
    state, size = state_of(workspace), run.shape[1]
    state.free_space = address_of(memory)
    qp, prices = new_programme(state, table), new_vector(state, len(levels))
    _guess_root(state, run, qp.root)
    for count in range(60 + 10 * size):
        copy(address_of(qp.normals), address_of(jacobian), jacobian.size)
        mending = _mending_of_step(state, run, qp, levels)
        length = _relative_length(run)
        share, value = 0.0, math.inf
        if mending and (length > tolerance or mending < 1.0 or _outruns_travel(run, 100 * tolerance)):
            share, value = _follow(state, run, table, qp, levels, prices, mending, min(1.0, LONGEST_STEP / length))
        if not share or has_run_away(run, TRIAL):
            is_near = mending == 1.0 and min(length, longest(run, DIRECTION)) < 100 * tolerance and not share
            copy(place(table, MULTIPLIER, ZERO), address_of(qp.multipliers), len(levels) if is_near else ZERO)
            return state.stop or (CONVERGED if is_near else STALLED)
        _measure(state, run, TRIAL, value, TRIAL_GRADIENT, table, jacobian, levels, is_given)
        if state.stop:
            break
        _expect_change(run, qp, share)
        commit(state, run, value)
        for k in range(len(levels)):
            add_multiple(place(run, CHANGE, ZERO), qp.multipliers[k], place(jacobian, k, ZERO), size)
            add_multiple(place(run, CHANGE, ZERO), -qp.multipliers[k], place(qp.normals, k, ZERO), size)
        _learn(run, qp, share, 100.0 if count == 0 else MOST_WIDENING, 0.0 if count == 0 else 1.0)
    return state.stop or STALLED


@kernel
def _measure(
    state: Any,
    run: np.ndarray,
    row: int,
    value: float,
    out: int,
    table: np.ndarray,
    jacobian: np.ndarray,
    levels: np.ndarray,
    is_given: int,
) -> None:
    """At the row that was last evaluated. The points of f's differences serve for those of g too."""
    copy(address_of(levels), place(table, LEVEL, ZERO), len(levels))
    by_differences = state.slopes == DIFFERENCES
    if not by_differences:
        gradient_at(state, run, row, value, out)
    assign(run, SHIFTED, row)
    _space_differences(state, run, value)
    for j in range(run.shape[1] if by_differences and may_announce(state, run) else 0):
        announce_steps(state, run, j, run[SPACING, j], state.is_central != 0)
    for j in range(run.shape[1]):
        run[SHIFTED, j] = there = inward(run, j, run[SPACING, j])
        taken = there - run[row, j]
        if by_differences:
            slope = (value_at(state, run, SHIFTED, VALUE) - value) / taken if taken else 0.0
            run[out, j] = slope if abs(slope) < math.inf else 0.0
        elif not is_given:
            evaluate(state, run[SHIFTED], CONSTRAINTS, math.inf)
        run[SHIFTED, j] = run[row, j]
        for k in range(len(levels)):
            slope = (table[LEVEL, k] - levels[k]) / taken
            jacobian[k, j] = slope if abs(slope) < math.inf else 0.0
    if is_given:
        evaluate(state, run[row], CONSTRAINT_SLOPES, math.inf)


@kernel
def _space_differences(state: Any, run: np.ndarray, value: float) -> None:
    """Wider where f is large beside its slope, and narrower once all variables have become small."""
    unit, least = max(steepest(run), abs(state.first_value - value)), min(max(longest(run, SHIFTED), 1e-4), 1.0)
    share = min(max(math.sqrt(noise_in(state, value) / unit), FORWARD_SPACING * least), 1e-5) if unit else 1e-7
    for j in range(run.shape[1]):
        size, scale = abs(run[SHIFTED, j]), run[SCALE, j]
        rounded = size if size < FAR_OUT * scale else math.sqrt(size * scale)
        run[SPACING, j] = max(share * scale, FORWARD_SPACING * max(rounded, 0.01 * scale))


@kernel
def _guess_root(state: Any, run: np.ndarray, root: np.ndarray) -> None:
    correct_scales(run)
    unit = steepest(run) or abs(state.point_value) or 1.0
    for j in range(run.shape[1]):
        if run[LOWER, j] < run[UPPER, j]:
            root[j, j] = run[SCALE, j] * math.sqrt(FIRST_STEP / unit)


@kernel
def _mending_of_step(state: Any, run: np.ndarray, qp: Programme, levels: np.ndarray) -> float:
    """The share of the excesses that the step removes, or zero if there is no step."""
    for mending in MENDINGS:
        if find_step(state, run, qp, levels, mending):
            return mending
    return 0.0


@kernel
def _relative_length(run: np.ndarray) -> float:
    """Of the step. A variable near zero takes its size from the others."""
    least, length = min(longest(run, POINT), 1.0) or 1.0, 0.0
    for j in range(run.shape[1]):
        length = max(length, abs(run[DIRECTION, j]) / max(abs(run[POINT, j]), least * run[SCALE, j]))
    return length


@kernel
def _outruns_travel(run: np.ndarray, share: float) -> bool:
    """A step that is short beside a variable far from its origin may yet be long beside the way that it has come."""
    for j in range(run.shape[1]):
        if abs(run[DIRECTION, j]) > share * run[TRAVEL, j] and abs(run[POINT, j]) > FAR_OUT * run[TRAVEL, j]:
            return True
    return False


@kernel
def _follow(
    state: Any,
    run: np.ndarray,
    table: np.ndarray,
    qp: Programme,
    levels: np.ndarray,
    prices: np.ndarray,
    mending: float,
    share: float,
) -> tuple[float, float]:
    """This share of the step or less, such that f plus the price of the excesses falls; and f there. Zero if none."""
    for k in range(len(levels)):
        prices[k] = max(abs(qp.multipliers[k]), 0.5 * (prices[k] + abs(qp.multipliers[k])))
    price = _price_of(table, levels, prices)
    slope = inner(run, GRADIENT, DIRECTION) - mending * price
    for _ in range(MAX_RETREATS if slope < -1e3 * noise_in(state, state.point_value) else 0):
        move(run, DIRECTION, share)
        value = value_before_gradient(state, run, TRIAL)
        change = value - state.point_value + _price_of(table, table[LEVEL], prices) - price
        if change <= SUFFICIENT_DECREASE * share * slope:
            return share, value
        lowest = 0.5 / (1.0 - change / (share * slope))  # of a parabola along the step
        share *= lowest if lowest > 0.1 else 0.1
    return 0.0, math.inf


@kernel
def _price_of(table: np.ndarray, levels: np.ndarray, prices: np.ndarray) -> float:
    total = 0.0
    for k in range(len(levels)):
        total += prices[k] * excess_of(table, k, levels[k])
    return total


@kernel
def _expect_change(run: np.ndarray, qp: Programme, share: float) -> None:
    """Sets WORK to how the model expects the Lagrangian's slope to change: the whole step would end that slope."""
    for j in range(run.shape[1]):
        run[WORK, j] = -share * run[GRADIENT, j]
    for k in range(len(qp.room)):
        if qp.multipliers[k]:
            add_multiple(place(run, WORK, ZERO), -share * qp.multipliers[k], place(qp.normals, k, ZERO), run.shape[1])


@kernel
def _learn(run: np.ndarray, qp: Programme, share: float, most_widening: float, least_widening: float) -> None:
    """Updates the root itself, so that no matrix has to be factored (Brodlie, Gourlay and Greenstadt, 1973)."""
    size = run.shape[1]
    length = math.sqrt(dot(address_of(qp.whitened), address_of(qp.whitened), size))
    bend, expected = inner(run, STEP, CHANGE), (share * length) ** 2
    widening = max(min(expected / bend, most_widening), least_widening) if bend > 0.0 else 1.0
    expected /= widening
    if bend < 0.2 * expected:  # Powell's damping keeps the matrix positive
        weight, bend = 0.8 * expected / (expected - bend), 0.2 * expected
        for j in range(size):
            run[CHANGE, j] = weight * run[CHANGE, j] + (1.0 - weight) * run[WORK, j] / widening
    for k in range(size):
        for j in range(size):
            qp.root[k, j] *= math.sqrt(widening)
        along = dot(place(qp.root, k, ZERO), place(run, CHANGE, ZERO), size) / bend
        add_multiple(
            place(qp.root, k, ZERO), qp.whitened[k] / (length * math.sqrt(bend)) - along, place(run, STEP, ZERO), size
        )
