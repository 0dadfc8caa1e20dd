"""Newton's method with a line search, safe where the Hessian is not positive."""

import numpy as np

from thalweg.engine.compiling import FLOAT, MATRIX, VECTOR, entry
from thalweg.engine.state import state_of
from thalweg.engine.status import RUNNING
from thalweg.local.curvature import BY_MATRIX, measure_hessian
from thalweg.local.iteration import advance, aim_downhill, leads_downhill
from thalweg.local.newton_step import factorize, negate, rescale, solve, solve_by_products
from thalweg.local.run import CHANGE, DIRECTION, REDUCED, inner, longest

FLATNESS = 0.9
LONGEST_SHIFTED_STEP = 0.5  # in units of scale; with a shift the step's length means little


@entry(VECTOR, MATRIX, MATRIX, FLOAT)
def newton(workspace: np.ndarray, run: np.ndarray, store: np.ndarray, tolerance: float) -> int:
    """The Hessian is factored if the store has room for that, and otherwise used through its products."""
    state, size = state_of(workspace), run.shape[1]
    is_dense, accuracy = len(store) == 2 * size, 1e-2
    while True:
        if is_dense or state.curvatures == BY_MATRIX:
            measure_hessian(state, run, store)
        distance, square = 1.0, inner(run, REDUCED, REDUCED)
        if is_dense:
            is_positive = factorize(run, store)[0] == 0.0
            rescale(run, store)
            negate(run, DIRECTION, REDUCED)
            solve(run, store, DIRECTION)
        else:
            negate(run, CHANGE, REDUCED)
            is_positive = solve_by_products(state, run, store, min(2 * size, 500), accuracy)
        if not is_positive:
            distance = min(1.0, LONGEST_SHIFTED_STEP / longest(run, DIRECTION))
        if not leads_downhill(state, run):
            distance = aim_downhill(run)
        status, _ = advance(state, run, distance, FLATNESS, tolerance)
        if state.stop or status != RUNNING:
            return state.stop or status
        # Eisenstat and Walker: solve only as exactly as the last step has earned.
        accuracy = min(max(inner(run, REDUCED, REDUCED) / square, 1e-8), 0.3)
