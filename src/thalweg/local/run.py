"""The vectors of a local run, which are the rows of one matrix, and the measures of a step's size."""

import math
from typing import Any

import numpy as np

from thalweg.engine.compiling import ZERO, kernel, unspecialized
from thalweg.engine.dense import copy, dot, place

N_ROWS = 17
(
    LOWER,
    UPPER,
    START,
    POINT,
    BEST,
    TRAVEL,  # the furthest that each variable has been from its start
    SCALE,  # steps of this size in each variable are thought to matter equally
    SPACING,  # of finite differences
    GRADIENT,
    REDUCED,  # the gradient, less the parts that only press on a bound
    DIRECTION,
    TRIAL,
    TRIAL_GRADIENT,
    STEP,  # the last one taken
    CHANGE,  # of the gradient, over that step
    WORK,
    SHIFTED,  # a point for finite differences
) = map(unspecialized, range(N_ROWS))

EPSILON = 2.0**-52
SINGLE_EPSILON = 2.0**-23
NEGLIGIBLE = 1e-3


@kernel
def assign(run: np.ndarray, target: int, source: int) -> None:
    copy(place(run, target, ZERO), place(run, source, ZERO), run.shape[1])


@kernel
def inner(run: np.ndarray, first: int, second: int) -> float:
    return dot(place(run, first, ZERO), place(run, second, ZERO), run.shape[1])


@kernel
def move(run: np.ndarray, row: int, distance: float) -> None:
    """Sets the trial to the point plus this multiple of a row, within the bounds."""
    for j in range(run.shape[1]):
        value = run[POINT, j] + distance * run[row, j]
        value = run[LOWER, j] if value < run[LOWER, j] else value
        run[TRIAL, j] = run[UPPER, j] if value > run[UPPER, j] else value


@kernel
def is_blocked(run: np.ndarray, j: int, way: float) -> bool:
    """Whether a bound keeps this variable from moving with this sign."""
    return ((run[POINT, j] <= run[LOWER, j]) & (way <= 0.0)) | ((run[POINT, j] >= run[UPPER, j]) & (way >= 0.0))


@kernel
def is_held(run: np.ndarray, j: int) -> bool:
    """Whether the gradient presses the variable on a bound that it has reached, or all but reached."""
    slope, margin = run[GRADIENT, j], 1e-10 * run[TRAVEL, j]
    is_low, is_high = run[POINT, j] <= run[LOWER, j] + margin, run[POINT, j] >= run[UPPER, j] - margin
    return (is_low & (slope > 0.0)) | (is_high & (slope < 0.0)) | (run[LOWER, j] == run[UPPER, j])


@kernel
def reduce_gradient(state: Any, run: np.ndarray) -> None:
    assign(run, REDUCED, GRADIENT)
    for j in range(run.shape[1] if state.has_bounds else 0):
        if is_held(run, j):
            run[REDUCED, j] = 0.0


@kernel
def noise_in(state: Any, value: float) -> float:
    """The rounding error of a value. If all values so far fit in float32, they are taken to come from it."""
    size = abs(value) + state.response_norm * math.sqrt(abs(value))  # a residual is as inexact as its data
    return state.noise + size * (SINGLE_EPSILON if state.is_single and state.n_values > 3 else EPSILON)


@kernel
def size_of(run: np.ndarray, j: int) -> float:
    """A variable's size, which its travel bounds on both sides: it may end near zero, or be far from there."""
    size, travel = abs(run[POINT, j]), run[TRAVEL, j]
    size = size if size > 0.01 * travel else 0.01 * travel
    return size if size < 3.0 * travel else 3.0 * travel


@kernel
def least_size(run: np.ndarray) -> float:
    """In units of SCALE, the size below which a variable is negligible beside the others."""
    largest = 0.0
    for j in range(run.shape[1]):
        largest = max(largest, size_of(run, j) / run[SCALE, j])
    return NEGLIGIBLE * largest


@kernel
def typical_size(run: np.ndarray) -> float:
    """Of the largest variable, in units of SCALE."""
    return least_size(run) / NEGLIGIBLE or 1.0


@kernel
def is_small(run: np.ndarray, row: int, tolerance: float) -> bool:
    floor = -1.0
    for j in range(run.shape[1]):
        length = abs(run[row, j]) - 4.0 * EPSILON * abs(run[POINT, j])
        if not length <= tolerance * size_of(run, j):
            if length > tolerance * 1e6 * max(run[SCALE, j], run[TRAVEL, j]):
                return False  # spares most iterations the pass below
            floor = least_size(run) if floor < 0.0 else floor
            if not length <= tolerance * floor * run[SCALE, j]:
                return False
    return True


@kernel
def longest(run: np.ndarray, row: int) -> float:
    """The largest element, in units of SCALE."""
    largest = 0.0
    for j in range(run.shape[1]):
        largest = max(largest, abs(run[row, j]) / run[SCALE, j])
    return largest


@kernel
def steepest(run: np.ndarray) -> float:
    """The gradient's largest element, for a step of SCALE."""
    largest = 0.0
    for j in range(run.shape[1]):
        largest = max(largest, abs(run[GRADIENT, j]) * run[SCALE, j])
    return largest


@kernel
def scatter(number: int) -> float:
    """A fixed series in -1 to 1 that has no pattern in common with a problem, and stays away from zero."""
    wave = math.sin(12.9898 * number + 0.7) * 43758.5453
    share = 2.0 * (wave - math.floor(wave)) - 1.0
    return math.copysign(0.3, share) + 0.7 * share
