"""BFGS with limited memory: the inverse Hessian is implied by the last few steps (Nocedal, 1980)."""

import numpy as np

from thalweg.engine.compiling import FLOAT, MATRIX, VECTOR, ZERO, entry, kernel, summing
from thalweg.engine.dense import add_multiple, copy, dot, place
from thalweg.engine.state import state_of
from thalweg.engine.status import RUNNING
from thalweg.local.iteration import advance, aim_downhill, leads_downhill
from thalweg.local.run import CHANGE, DIRECTION, REDUCED, SCALE, STEP, inner

FLATNESS = 0.9


@entry(VECTOR, MATRIX, MATRIX, FLOAT)
def lbfgs(workspace: np.ndarray, run: np.ndarray, pairs: np.ndarray, tolerance: float) -> int:
    """`pairs` has a ring of steps and their gradient changes, each with one number more at its end."""
    state, size = state_of(workspace), run.shape[1]
    count, scaling = ZERO, 1.0
    while True:
        if count:
            _two_loops(run, pairs, count, scaling)
            count *= leads_downhill(state, run)
        status, _ = advance(state, run, 1.0 if count else aim_downhill(run), FLATNESS, tolerance)
        if status != RUNNING:
            return status
        curvature = inner(run, STEP, CHANGE)
        if curvature > 0.0:
            slot = 2 * count % len(pairs)
            copy(place(pairs, slot, ZERO), place(run, STEP, ZERO), size)
            copy(place(pairs, slot + 1, ZERO), place(run, CHANGE, ZERO), size)
            pairs[slot, size], scaling = 1.0 / curvature, curvature / _scaled_square(run, CHANGE)
            count += 1


@summing
def _scaled_square(run: np.ndarray, row: int) -> float:
    total = 0.0
    for j in range(run.shape[1]):
        total += (run[row, j] * run[SCALE, j]) ** 2
    return total


@kernel
def _two_loops(run: np.ndarray, pairs: np.ndarray, count: int, scaling: float) -> None:
    size, direction = run.shape[1], place(run, DIRECTION, ZERO)
    kept, slot = min(count, len(pairs) // 2), 2 * count % len(pairs)
    for j in range(size):
        run[DIRECTION, j] = -run[REDUCED, j]
    for _ in range(kept):
        slot = (slot or len(pairs)) - 2
        pairs[slot + 1, size] = pairs[slot, size] * dot(place(pairs, slot, ZERO), direction, size)
        add_multiple(direction, -pairs[slot + 1, size], place(pairs, slot + 1, ZERO), size)
    for j in range(size):
        run[DIRECTION, j] *= scaling * run[SCALE, j] * run[SCALE, j]
    for _ in range(kept):
        share = pairs[slot + 1, size] - pairs[slot, size] * dot(place(pairs, slot + 1, ZERO), direction, size)
        add_multiple(direction, share, place(pairs, slot, ZERO), size)
        slot = slot + 2 if slot + 2 < len(pairs) else 0
