"""Broyden, Fletcher, Goldfarb and Shanno's quasi-Newton method, on the inverse Hessian."""

import numpy as np

from thalweg.engine.compiling import FLOAT, MATRIX, VECTOR, ZERO, entry, fused, kernel
from thalweg.engine.dense import dot, place
from thalweg.engine.state import state_of
from thalweg.engine.status import RUNNING
from thalweg.local.iteration import advance, aim_downhill, leads_downhill
from thalweg.local.run import CHANGE, DIRECTION, REDUCED, SCALE, STEP, WORK, inner

FLATNESS = 0.9


@entry(VECTOR, MATRIX, MATRIX, FLOAT)
def bfgs(workspace: np.ndarray, run: np.ndarray, inverse: np.ndarray, tolerance: float) -> int:
    state, is_fresh = state_of(workspace), True
    while True:
        if not is_fresh:
            multiply(inverse, run, REDUCED, DIRECTION, -1.0)
            is_fresh = not leads_downhill(state, run)
        status, _ = advance(state, run, aim_downhill(run) if is_fresh else 1.0, FLATNESS, tolerance)
        if status != RUNNING:
            return status
        if inner(run, STEP, CHANGE) > 0.0:
            _learn(inverse, run, is_fresh)
            is_fresh = False


@kernel
def multiply(inverse: np.ndarray, run: np.ndarray, row: int, out: int, sign: float) -> None:
    for j in range(run.shape[1]):
        run[out, j] = sign * dot(place(inverse, j, ZERO), place(run, row, ZERO), run.shape[1])


@kernel
def reset(inverse: np.ndarray, run: np.ndarray, factor: float) -> None:
    for j in range(run.shape[1]):
        for i in range(run.shape[1]):
            inverse[j, i] = 0.0
        inverse[j, j] = factor * run[SCALE, j] ** 2


@kernel
def _learn(inverse: np.ndarray, run: np.ndarray, is_fresh: bool) -> None:
    if is_fresh:
        reset(inverse, run, 1.0)
    multiply(inverse, run, CHANGE, WORK, 1.0)
    # The update is slow to enlarge a matrix that is too small, so that is done by scaling (Al-Baali).
    scaling = inner(run, STEP, CHANGE) / inner(run, CHANGE, WORK)
    if is_fresh or scaling > 1.0:
        update(inverse, run, scaling, 2.0)
    else:
        update(inverse, run, 1.0, 1.0 + 1.0 / scaling)


@fused
def update(inverse: np.ndarray, run: np.ndarray, scaling: float, weight: float) -> None:
    """The change of rank two, given the matrix times CHANGE in WORK. `weight` is that of the step's own square."""
    size, curvature = run.shape[1], inner(run, STEP, CHANGE)
    for j in range(size):
        by_step = (weight * run[STEP, j] - scaling * run[WORK, j]) / curvature
        by_work = scaling * run[STEP, j] / curvature
        for i in range(size):
            inverse[j, i] = scaling * inverse[j, i] + by_step * run[STEP, i] - by_work * run[WORK, i]
