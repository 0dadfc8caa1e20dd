"""Nelder and Mead's simplex, with Gao and Han's coefficients for many variables."""

import math
from typing import Any

import numpy as np

from thalweg.engine.compiling import FLOAT, MATRIX, VECTOR, ZERO, entry, kernel
from thalweg.engine.dense import add_multiple, copy, place
from thalweg.engine.gate import report
from thalweg.engine.state import VALUE, state_of
from thalweg.engine.status import CONVERGED, DIVERGED, MAX_ITER
from thalweg.local.line_search import has_run_away
from thalweg.local.objective import inward, value_at
from thalweg.local.run import (
    CHANGE,
    LOWER,
    POINT,
    SCALE,
    SHIFTED,
    START,
    STEP,
    TRAVEL,
    TRIAL,
    UPPER,
    WORK,
    assign,
    is_small,
    noise_in,
)

FIRST_EDGE = 0.25  # in units of scale
ROUND = 300  # iterations for each variable, after which a simplex is likely to have flattened, and is probed
SUM = CHANGE  # of all vertices


@entry(VECTOR, MATRIX, MATRIX, FLOAT)
def nelder_mead(workspace: np.ndarray, run: np.ndarray, simplex: np.ndarray, tolerance: float) -> int:
    """Each vertex of `simplex` ends with its value."""
    state, size = state_of(workspace), run.shape[1]
    _surround_point(state, run, simplex)
    for _ in range(ROUND * size):
        if state.stop:
            break
        if state.iterations >= state.max_iter:
            return MAX_ITER
        best, next_worst, worst = _rank(simplex)
        if state.iterations % (4 * size) == 0:  # rounding builds up in a running sum
            _add_up(run, simplex)
        _step(state, run, simplex, best, next_worst, worst)
        best = worst if simplex[worst, size] < simplex[best, size] else best
        if state.stop:
            break
        copy(place(run, POINT, ZERO), place(simplex, best, ZERO), size)
        state.point_value = simplex[best, size]
        for j in range(size):
            run[TRAVEL, j] = max(run[TRAVEL, j], abs(simplex[worst, j] - run[START, j]))
        report(state, run[POINT], state.point_value)
        if has_run_away(run, POINT):
            return DIVERGED
        if _has_collapsed(state, run, simplex, tolerance):
            return state.stop or CONVERGED
    return state.stop or CONVERGED


@kernel
def _surround_point(state: Any, run: np.ndarray, simplex: np.ndarray) -> None:
    size = run.shape[1]
    assign(run, SHIFTED, POINT)
    for k in range(size + 1):
        assign(run, TRIAL, POINT)
        if k < size:
            run[TRIAL, k] = inward(run, k, FIRST_EDGE * run[SCALE, k])
        copy(place(simplex, k, ZERO), place(run, TRIAL, ZERO), size)
        simplex[k, size] = value_at(state, run, TRIAL, VALUE) if k < size else state.point_value
    _add_up(run, simplex)


@kernel
def _add_up(run: np.ndarray, simplex: np.ndarray) -> None:
    copy(place(run, SUM, ZERO), place(simplex, ZERO, ZERO), run.shape[1])
    for k in range(1, len(simplex)):
        add_multiple(place(run, SUM, ZERO), 1.0, place(simplex, k, ZERO), run.shape[1])


@kernel
def _rank(simplex: np.ndarray) -> tuple[int, float, int]:
    """The best vertex, the value of the next to worst, and the worst vertex."""
    size = len(simplex) - 1
    best = worst = ZERO
    lowest, highest, next_highest = math.inf, -math.inf, -math.inf
    for k in range(size + 1):
        value = simplex[k, size]
        if value < lowest:
            best, lowest = k, value
        if value >= highest:
            worst, highest, next_highest = k, value, highest
        elif value > next_highest:
            next_highest = value
    return best, next_highest, worst


@kernel
def _step(state: Any, run: np.ndarray, simplex: np.ndarray, best: int, next_worst: float, worst: int) -> None:
    size = run.shape[1]
    n = max(size, 2)
    value = _try(state, run, simplex, worst, 1.0)
    if value >= next_worst:
        contraction, limit = 0.75 - 0.5 / n, min(value, simplex[worst, size])
        value = _try(state, run, simplex, worst, contraction if value < simplex[worst, size] else -contraction)
        if not (value <= limit and value < simplex[worst, size]):
            _shrink(state, run, simplex, best, 1.0 - 1.0 / n)
            return
    elif value < simplex[best, size]:
        assign(run, WORK, TRIAL)
        expanded = _try(state, run, simplex, worst, 1.0 + 2.0 / n)
        if expanded < value:
            value = expanded
        else:
            assign(run, TRIAL, WORK)
    for j in range(size):
        run[SUM, j] += run[TRIAL, j] - simplex[worst, j]
        simplex[worst, j] = run[TRIAL, j]
    simplex[worst, size] = value


@kernel
def _try(state: Any, run: np.ndarray, simplex: np.ndarray, worst: int, reach: float) -> float:
    """Evaluates a point on the line from the worst vertex through the centre of the others."""
    size = run.shape[1]
    for j in range(size):
        centre = (run[SUM, j] - simplex[worst, j]) / size
        value = centre + reach * (centre - simplex[worst, j])
        value = run[LOWER, j] if value < run[LOWER, j] else value
        run[TRIAL, j] = run[UPPER, j] if value > run[UPPER, j] else value
    return value_at(state, run, TRIAL, VALUE)


@kernel
def _shrink(state: Any, run: np.ndarray, simplex: np.ndarray, best: int, share: float) -> None:
    size = run.shape[1]
    for k in range(size + 1):
        if k != best:
            for j in range(size):
                run[TRIAL, j] = simplex[k, j] = simplex[best, j] + share * (simplex[k, j] - simplex[best, j])
            simplex[k, size] = value_at(state, run, TRIAL, VALUE)
    _add_up(run, simplex)


@kernel
def _has_collapsed(state: Any, run: np.ndarray, simplex: np.ndarray, tolerance: float) -> bool:
    """Whether every vertex is close to the best, or ties with it."""
    size, is_level = run.shape[1], True
    for k in range(size + 1):
        is_level &= simplex[k, size] - state.point_value <= 2.0 * noise_in(state, state.point_value)
    for k in range(0 if is_level else size + 1):
        for j in range(size):
            run[STEP, j] = simplex[k, j] - run[POINT, j]
        if not is_small(run, STEP, tolerance):
            return False
    return True
