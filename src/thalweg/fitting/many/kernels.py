"""The compiled loops over a chunk of curves. Each curve's answer depends on that curve alone."""

import math
from typing import Any

import numpy as np

from thalweg.engine.compiling import FLOAT, INTEGER, INTEGERS, MATRIX, VECTOR, ZERO, entry, kernel
from thalweg.engine.dense import copy, place
from thalweg.engine.gate import spell_out
from thalweg.engine.memory import address_of
from thalweg.engine.stack import last_residuals, load_curve, loaded_data
from thalweg.engine.state import VALUE, new_matrix, new_vector, state_of
from thalweg.engine.status import BAD_DATA, CONVERGED, DEAD_START, STALLED
from thalweg.expr.tape import BLOCK
from thalweg.fitting.statistics import length_and_scatter, size_of_bump, strength_of_pattern
from thalweg.local.examination import examine_factor
from thalweg.local.levenberg_marquardt import descend_from_trial, new_descent, score_trial
from thalweg.local.step import LOWER, UPPER

# The columns of a curve's figures.
RSS, STATUS, N_POINTS, LENGTH, SCATTER, PATTERN, BUMP, N_FIGURES = range(8)
INFINITE = -1  # in place of the number of points
RACE_TOLERANCE, RACE_STEPS = 1e-5, 25
SAME_RSS = 1e-4


@entry(VECTOR, INTEGERS, INTEGERS, INTEGERS, MATRIX, INTEGER, FLOAT, INTEGER, MATRIX, MATRIX, MATRIX, VECTOR, VECTOR)
def descend_curves(
    workspace: np.ndarray,
    directory: np.ndarray,
    layout: np.ndarray,
    curves: np.ndarray,
    box: np.ndarray,
    max_iter: int,
    tolerance: float,
    test: int,
    points: np.ndarray,
    errors: np.ndarray,
    figures: np.ndarray,
    residuals: np.ndarray,
    scratch: np.ndarray,
) -> None:
    """Moves each point to a minimum of its curve, checks that, and measures what is left in the residuals."""
    state = state_of(workspace)
    size, free_space = state.n_free, state.free_space
    run, spread = new_descent(state, box, ZERO), new_matrix(state, size + 1, size)
    for k in range(len(curves)):
        count, scatter = _load(state, directory, layout, curves[k])
        figures[k, RSS], figures[k, STATUS], figures[k, N_POINTS] = math.inf, BAD_DATA, count
        if count < max(size, 1):
            continue
        copy(address_of(run.trial), place(points, k, ZERO), size)
        status, rss = descend_from_trial(run, max_iter, tolerance * size / count)
        figures[k, RSS], figures[k, STATUS] = rss, status
        figures[k, LENGTH], figures[k, SCATTER] = state.response_norm, scatter
        if rss == math.inf:
            continue
        is_converged = status == CONVERGED
        full_rank, is_minimum, _ = examine_factor(
            state, run.sub, run.factor, run.point, box, spread, test * is_converged
        )
        if is_converged and not is_minimum:
            figures[k, STATUS] = STALLED if full_rank else DEAD_START
        copy(place(points, k, ZERO), address_of(run.trial if is_converged and is_minimum else run.point), size)
        for j in range(size):
            errors[k, j] = spread[size, j] if full_rank else math.inf
        if count <= BLOCK and is_converged and is_minimum:  # the last evaluation was here, or a hair's breadth away
            copy(address_of(residuals), last_residuals(state), count)
        else:
            spell_out(state, run.point, VALUE, residuals)
        figures[k, PATTERN] = strength_of_pattern(residuals, count, size, scratch)
        figures[k, BUMP] = size_of_bump(residuals, count)
    state.free_space = free_space


@entry(VECTOR, INTEGERS, INTEGERS, INTEGERS, MATRIX, MATRIX, MATRIX, MATRIX, MATRIX, MATRIX, MATRIX)
def race_curves(
    workspace: np.ndarray,
    directory: np.ndarray,
    layout: np.ndarray,
    curves: np.ndarray,
    box: np.ndarray,
    seeds: np.ndarray,
    kept: np.ndarray,
    shifts: np.ndarray,
    hints: np.ndarray,
    points: np.ndarray,
    outcomes: np.ndarray,
) -> None:
    """Each runner descends from the best of its own share of the seeds, with the linear parameters projected out.

    A curve's `shifts` are added to the seeds, and its finite `hints` replace theirs where a runner's row of `kept`
    says so. Its outcome is the lowest sum of squares, and how many runners ended there; hinted ones confirm nothing.
    """
    state = state_of(workspace)
    size, free_space, n_runners = state.n_free, state.free_space, len(kept)
    share = len(seeds) // n_runners
    run, leader = new_descent(state, box, state.n_linear), new_vector(state, size)
    for k in range(len(curves)):
        best, hits = math.inf, 0
        for runner in range(n_runners if _load(state, directory, layout, curves[k])[0] >= max(size, 1) else 0):
            lowest, is_fresh = math.inf, True
            for seed in range(runner * share, (runner + 1) * share):
                for j in range(size):
                    is_kept = kept[runner, j] > 0.0 and math.isfinite(hints[k, j])
                    value, is_fresh = (
                        hints[k, j] if is_kept else seeds[seed, j] + shifts[k, j],
                        is_fresh and not is_kept,
                    )
                    run.trial[j] = min(max(value, box[LOWER, j]), box[UPPER, j])
                rss = score_trial(run)
                if rss < lowest:
                    lowest = rss
                    copy(address_of(leader), address_of(run.trial), size)
            if lowest < math.inf:
                copy(address_of(run.trial), address_of(leader), size)
                rss = descend_from_trial(run, ZERO + RACE_STEPS, RACE_TOLERANCE)[1]
                tie = SAME_RSS * rss + (1e-6 * state.response_norm) ** 2
                hits = 1 if rss < best - tie else hits + (is_fresh and rss < best + tie)
                if rss < best:
                    best = rss
                    copy(place(points, k, ZERO), address_of(run.point), size)
        outcomes[k, 0], outcomes[k, 1] = best, hits
    state.free_space = free_space


@kernel
def _load(state: Any, directory: np.ndarray, layout: np.ndarray, curve: int) -> tuple[int, float]:
    """`layout` holds the number of points, the number of measured rows, and whether row 1 weights the residuals."""
    count = load_curve(state, directory, curve, layout[0], layout[1])
    if count <= 0:
        return count, 0.0
    state.response_norm, scatter = length_and_scatter(loaded_data(state, len(directory) // 2), layout[2])
    return count, scatter
