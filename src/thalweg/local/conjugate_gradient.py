"""Polak and Ribière's conjugate gradient method, in scaled variables."""

import numpy as np

from thalweg.engine.compiling import FLOAT, MATRIX, VECTOR, entry, summing
from thalweg.engine.state import state_of
from thalweg.engine.status import RUNNING
from thalweg.local.iteration import advance, aim_downhill, leads_downhill
from thalweg.local.run import CHANGE, DIRECTION, GRADIENT, REDUCED, SCALE, inner

FLATNESS = 0.2


@entry(VECTOR, MATRIX, MATRIX, FLOAT)
def conjugate_gradient(workspace: np.ndarray, run: np.ndarray, _store: np.ndarray, tolerance: float) -> int:
    state, distance = state_of(workspace), aim_downhill(run)
    while True:
        square, slope = _scaled_product(run, REDUCED), inner(run, GRADIENT, DIRECTION)
        status, distance = advance(state, run, distance, FLATNESS, tolerance)
        if status != RUNNING:
            return status
        momentum = max(_scaled_product(run, CHANGE) / square, 0.0)
        for j in range(run.shape[1]):
            run[DIRECTION, j] = momentum * run[DIRECTION, j] - run[REDUCED, j] * run[SCALE, j] * run[SCALE, j]
        if not leads_downhill(state, run):
            aim_downhill(run)
        distance *= min(slope / inner(run, GRADIENT, DIRECTION), 10.0)  # expect the same gain again


@summing
def _scaled_product(run: np.ndarray, row: int) -> float:
    total = 0.0
    for j in range(run.shape[1]):
        total += (run[REDUCED, j] * run[SCALE, j]) * (run[row, j] * run[SCALE, j])
    return total
