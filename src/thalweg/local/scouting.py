"""BFGS for the many descents of a global search, which start far away and pay n evaluations for a gradient.

The inverse Hessian is kept in two parts: what the steps have shown, and what is left of the first guess. That rest is
scaled anew in each iteration, as if directions not yet explored were as flat as the flattest one met. On an
ill-conditioned objective this saves most of the iterations that BFGS spends on enlarging a matrix that began too small.
"""

import numpy as np

from thalweg.engine.compiling import FLOAT, MATRIX, VECTOR, entry, kernel
from thalweg.engine.state import state_of
from thalweg.engine.status import CONVERGED, RUNNING, STALLED
from thalweg.local.bfgs import multiply, reset, update
from thalweg.local.curvature import measure_axes
from thalweg.local.iteration import advance, aim_downhill, leads_downhill
from thalweg.local.objective import DIFFERENCES
from thalweg.local.run import CHANGE, DIRECTION, REDUCED, SCALE, STEP, WORK, inner, longest

FLATNESS = 0.4
FINE = 1e-7  # a tolerance below this asks for central differences at the end


@entry(VECTOR, MATRIX, MATRIX, MATRIX, FLOAT)
def scout(workspace: np.ndarray, run: np.ndarray, learnt: np.ndarray, guessed: np.ndarray, tolerance: float) -> int:
    state, size, flattest = state_of(workspace), run.shape[1], 0.0
    while True:
        if flattest:
            multiply(learnt, run, REDUCED, DIRECTION, -1.0)
            multiply(guessed, run, REDUCED, WORK, -flattest)
            for j in range(size):
                run[DIRECTION, j] += run[WORK, j]
            flattest = flattest if leads_downhill(state, run) else 0.0
        distance = min(1.0, 2.0 / longest(run, DIRECTION)) if flattest else aim_downhill(run)
        status, _ = advance(state, run, distance, FLATNESS, tolerance)
        if status == RUNNING:
            flattest = _learn(learnt, guessed, run, flattest)
        else:
            is_coarse = state.slopes == DIFFERENCES and not state.is_central and tolerance < FINE
            if not (is_coarse and status in (CONVERGED, STALLED)):
                return status
            measure_axes(state, run)
            if state.stop:
                return state.stop


@kernel
def _learn(learnt: np.ndarray, guessed: np.ndarray, run: np.ndarray, flattest: float) -> float:
    """Returns the largest inverse curvature so far, which is zero before the first step."""
    curvature, square = inner(run, STEP, CHANGE), 0.0
    if not curvature > 0.0:
        return flattest
    if not flattest:
        reset(learnt, run, 0.0)
        reset(guessed, run, 1.0)
    for part, share in ((learnt, 1.0), (guessed, 0.0)):
        multiply(part, run, CHANGE, WORK, 1.0)
        update(part, run, 1.0, share + inner(run, CHANGE, WORK) / curvature)
    for j in range(run.shape[1]):
        square += (run[STEP, j] / run[SCALE, j]) ** 2
    return max(flattest, square / curvature)
