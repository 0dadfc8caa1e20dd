"""Newton's direction, made safe for a Hessian that is not positive: by a shift, or by truncated CG."""

import math
from typing import Any

import numpy as np

from thalweg.engine.compiling import ZERO, kernel
from thalweg.engine.dense import add_multiple, cholesky, dot, place
from thalweg.local.curvature import hessian_times, local_size
from thalweg.local.run import (
    CHANGE,
    DIRECTION,
    GRADIENT,
    SCALE,
    STEP,
    TRIAL_GRADIENT,
    WORK,
    assign,
    inner,
    is_held,
    least_size,
)

# A store for n variables has the Hessian in its first n columns, and its factor in the next n.


@kernel
def factorize(run: np.ndarray, store: np.ndarray) -> tuple[float, float]:
    """Factors the Hessian, scaled to a unit diagonal by WORK, with the least shift that makes it positive.

    Returns that shift and the least pivot. A variable that is held, or has no curvature at all, is set apart.
    """
    size = run.shape[1]
    factor, largest = store[size:], 0.0
    for j in range(size):
        largest = max(largest, abs(store[j, j]) * run[SCALE, j] ** 2) if abs(store[j, j]) < math.inf else largest
    for j in range(size):
        curvature = abs(store[j, j])
        for i in range(size):  # a positive Hessian's diagonal is at least this already
            if abs(store[i, i]) * run[SCALE, i] ** 2 > abs(store[j, j]) * run[SCALE, j] ** 2 and not is_held(run, i):
                curvature = max(curvature, store[j, i] ** 2 / abs(store[i, i]))
        run[WORK, j] = (
            1.0 / math.sqrt(curvature) if 0.0 < curvature < math.inf else run[SCALE, j] / math.sqrt(largest or 1.0)
        )
        run[WORK, j] = 0.0 if is_held(run, j) else run[WORK, j]
    shift = 0.0
    for _ in range(200):
        for j in range(size):
            for i in range(j + 1):
                element = store[j, i] * run[WORK, j] * run[WORK, i]
                factor[j, i] = element if abs(element) < math.inf else 0.0
            factor[j, j] += shift if run[WORK, j] else 1.0
        if cholesky(factor, size, size, 1e-13):
            break
        shift = 1e-9 if shift == 0.0 else shift * (100.0 if shift < 1e-4 else 3.0)
    least = 1.0
    for j in range(size):
        least = min(least, factor[j, j] ** 2)
    return shift, least


@kernel
def rescale(run: np.ndarray, store: np.ndarray) -> None:
    """Scales the variables by their curvature, such that none gets a scale far above its size."""
    floor, unit = least_size(run), 0.0
    for j in range(run.shape[1]):
        if run[WORK, j] and store[j, j]:
            unit = max(unit, local_size(run, j, 0.0) / run[WORK, j])
    for j in range(run.shape[1]):
        if run[WORK, j] and store[j, j] and 0.0 < unit * run[WORK, j] < 1e100:
            run[SCALE, j] = min(
                unit * run[WORK, j], 1e6 * max(local_size(run, j, floor), abs(run[GRADIENT, j] / store[j, j]))
            )


@kernel
def solve(run: np.ndarray, store: np.ndarray, row: int) -> None:
    """Overwrites a row with the shifted Hessian's inverse times it."""
    size, values = run.shape[1], place(run, row, ZERO)
    for j in range(size):
        run[row, j] = (run[row, j] * run[WORK, j] - dot(place(store, size + j, ZERO), values, j)) / store[size + j, j]
    for j in range(size - 1, -1, -1):
        run[row, j] /= store[size + j, j]
        add_multiple(values, -run[row, j], place(store, size + j, ZERO), j)
    for j in range(size):
        run[row, j] *= run[WORK, j]


@kernel
def solve_by_products(state: Any, run: np.ndarray, store: np.ndarray, max_steps: int, accuracy: float) -> bool:
    """Sets DIRECTION to the Hessian's inverse times CHANGE, roughly, by conjugate gradients.

    False if it met a direction without positive curvature, which is then in STEP.
    """
    size = run.shape[1]
    for j in range(size):
        run[DIRECTION, j] = run[STEP, j] = 0.0
    square = first = 1.0
    for count in range(max_steps):
        for j in range(size):
            run[WORK, j] = run[CHANGE, j] * run[SCALE, j] * run[SCALE, j]
        previous, square = square, inner(run, WORK, CHANGE)
        first = first if count else square
        if not square > accuracy * accuracy * first or state.stop:
            break
        add_multiple(place(run, WORK, ZERO), square / previous if count else 0.0, place(run, STEP, ZERO), size)
        assign(run, STEP, WORK)
        hessian_times(state, run, store, STEP)
        curvature = inner(run, STEP, TRIAL_GRADIENT)
        if not 0.0 < curvature < math.inf:
            return False
        add_multiple(place(run, DIRECTION, ZERO), square / curvature, place(run, STEP, ZERO), size)
        add_multiple(place(run, CHANGE, ZERO), -square / curvature, place(run, TRIAL_GRADIENT, ZERO), size)
    return True


@kernel
def negate(run: np.ndarray, target: int, source: int) -> None:
    for j in range(run.shape[1]):
        run[target, j] = -run[source, j]
