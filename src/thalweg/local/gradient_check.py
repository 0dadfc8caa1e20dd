"""Compares a gradient that the user supplied with the objective's own slopes."""

import math

import numpy as np

from thalweg.engine.compiling import MATRIX, VECTOR, entry
from thalweg.engine.state import state_of
from thalweg.local.curvature import local_size
from thalweg.local.objective import change_along
from thalweg.local.run import GRADIENT, LOWER, POINT, SHIFTED, UPPER, assign, least_size, noise_in
from thalweg.local.scans import finds_noise

MAX_CHECKED = 200


@entry(VECTOR, MATRIX)
def find_wrong_element(workspace: np.ndarray, run: np.ndarray) -> tuple[int, float]:
    """The variable whose slope disagrees most, and that slope by differences; or -1.

    A right element lies between the slopes on its two sides, even at a kink.
    """
    state, size = state_of(workspace), run.shape[1]
    finds_noise(state, run)
    value, floor = state.point_value, least_size(run)
    worst, worst_slope, worst_excess = -1, 0.0, 0.0
    assign(run, SHIFTED, POINT)
    for j in range(0, size, -(-size // MAX_CHECKED)):
        if run[LOWER, j] == run[UPPER, j]:
            continue
        step, claimed = (1e-3 if state.is_single else 1e-6) * local_size(run, j, floor), run[GRADIENT, j]
        first, first_change = change_along(state, run, j, step, value)
        second, second_change = change_along(
            state, run, j, -first if run[LOWER, j] <= run[POINT, j] - first <= run[UPPER, j] else 2.0 * first, value
        )
        one, other = first_change / first, second_change / second
        slope = 0.5 * (one + other)
        margin = 4.0 * abs(one - other) + 1e-2 * abs(slope) + 1e3 * noise_in(state, value) / abs(first)
        excess = (abs(claimed - slope) - margin) * abs(first)
        if worst_excess < excess < math.inf:
            worst, worst_slope, worst_excess = j, slope, excess
    return worst, worst_slope
