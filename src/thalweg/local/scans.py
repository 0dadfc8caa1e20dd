"""Ways to look for lower values around a run's point. Whatever they find is kept as the best point."""

import math
from typing import Any

import numpy as np

from thalweg.engine.compiling import ZERO, kernel, unspecialized
from thalweg.engine.state import VALUE
from thalweg.local.curvature import local_size
from thalweg.local.iteration import aim_downhill
from thalweg.local.newton_step import solve
from thalweg.local.objective import gradient_at, value_at, value_before_gradient
from thalweg.local.run import (
    DIRECTION,
    LOWER,
    POINT,
    REDUCED,
    STEP,
    TRIAL,
    UPPER,
    WORK,
    inner,
    least_size,
    longest,
    move,
    noise_in,
    scatter,
    typical_size,
)

MAX_AXES = 2000
RETREATS = unspecialized(6)


@kernel
def change_at(state: Any, run: np.ndarray, row: int, distance: float) -> float:
    move(run, row, distance)
    return value_at(state, run, TRIAL, VALUE) - state.point_value


@kernel
def scan(state: Any, run: np.ndarray, row: int, distance: float, retreats: int) -> bool:
    """Goes on along a row until the objective rises, and retreats if it does so at once. True if it never rose."""
    if not abs(distance) * longest(run, row) < math.inf:
        return False
    noise, lowest = 4.0 * noise_in(state, state.point_value), 0.0
    far = 100.0 * typical_size(run) / longest(run, row)
    for count in range(40):
        change = change_at(state, run, row, distance)
        if change > lowest + noise:
            for _ in range(retreats if count == 0 else 0):
                distance *= 0.1
                if change_at(state, run, row, distance) < noise:
                    break
            return False
        if change >= lowest - noise and abs(distance) > far:
            break
        distance, lowest = distance * (4.0 if change < lowest - noise else 10.0), min(lowest, change)
    return True


@kernel
def finds_noise(state: Any, run: np.ndarray) -> bool:
    """Measures the noise by a fourth difference over a tiny line. True if it is far more than was thought."""
    floor, difference, largest = least_size(run), 0.0, 0.0
    for j in range(run.shape[1]):
        run[STEP, j] = 1e-12 * scatter(j) * max(abs(run[POINT, j]), local_size(run, j, floor))
    for side in (1.0, -1.0):
        for k, weight in ((1, 1.0), (2, -4.0), (3, 6.0), (4, -4.0), (5, 1.0)):
            difference += weight * change_at(state, run, STEP, side * k)
        largest, difference = max(largest, abs(difference) / 4.0), 0.0
    if not 100.0 * noise_in(state, state.point_value) < largest < math.inf or state.noise:
        return False
    state.noise = largest
    return True


@kernel
def try_relative_descent(state: Any, run: np.ndarray) -> None:
    """Steepest descent in each variable's own size, in case its scale was misjudged."""
    steepest = 0.0
    for j in range(run.shape[1]):
        size = abs(run[POINT, j])
        run[STEP, j], steepest = -run[REDUCED, j] * size * size, max(steepest, abs(run[REDUCED, j]) * size)
    if 1e-4 * steepest > 100.0 * noise_in(state, state.point_value):
        scan(state, run, STEP, 1e-4 / steepest, ZERO)


@kernel
def try_steepest_axis(state: Any, run: np.ndarray, hessian: np.ndarray) -> None:
    """A shift of the Hessian can hide what one variable would gain alone."""
    steepest, best_gain = -1, 4.0 * noise_in(state, state.point_value)
    for j in range(run.shape[1]):
        run[STEP, j], gain = 0.0, 0.5 * run[REDUCED, j] ** 2 / abs(hessian[j, j])
        if best_gain < gain < math.inf:
            steepest, best_gain = j, gain
    if steepest >= 0:
        run[STEP, steepest] = -run[REDUCED, steepest] / abs(hessian[steepest, steepest])
        scan(state, run, STEP, 1.0, RETREATS)


@kernel
def follow_valley(state: Any, run: np.ndarray, store: np.ndarray, distance: float) -> None:
    """A straight line soon leaves a curved valley, so step along STEP and then back down the valley's side."""
    for count in range(6):
        move(run, STEP, distance * 30.0 ** (count // 2) * (1.0 if count % 2 else -1.0) / 3.0)
        for _ in range(3):
            value = value_before_gradient(state, run, TRIAL)
            if value == math.inf:
                break
            gradient_at(state, run, TRIAL, value, DIRECTION)
            solve(run, store, DIRECTION)
            along = _overlap(run, DIRECTION) / _overlap(run, STEP)
            for j in range(run.shape[1]):
                corrected = run[TRIAL, j] - run[DIRECTION, j] + along * run[STEP, j]
                run[TRIAL, j] = (
                    min(max(corrected, run[LOWER, j]), run[UPPER, j]) if abs(corrected) < math.inf else run[TRIAL, j]
                )


@kernel
def _overlap(run: np.ndarray, row: int) -> float:
    """The product with STEP, in the scaling of the Hessian's factor."""
    total = 0.0
    for j in range(run.shape[1]):
        total += (run[row, j] / run[WORK, j]) * (run[STEP, j] / run[WORK, j]) if run[WORK, j] else 0.0
    return total


@kernel
def follow_edge(state: Any, run: np.ndarray) -> None:
    """Where NaN bars the way down, a level step may lead away from that edge, and leave room to descend."""
    size, floor = run.shape[1], least_size(run)
    aim_downhill(run)
    down, slope = typical_size(run) / longest(run, DIRECTION), inner(run, REDUCED, DIRECTION)
    if not slope < 0.0 or change_at(state, run, DIRECTION, 1e-4 * down) < math.inf:
        return
    for count in range(10 * min(size, 200)):
        j, share = count // 10, (-1.0) ** count * 0.1 ** (1 + count % 10 // 2)
        side, depth = share * local_size(run, j, floor), 0.1 * share * share * down
        for _ in range(40):
            for i in range(size):
                run[STEP, i] = side * (i == j) + (depth - side * run[REDUCED, j] / slope) * run[DIRECTION, i]
            if change_at(state, run, STEP, 1.0) == math.inf:
                break
            depth *= 2.0


@kernel
def sample_neighbours(state: Any, run: np.ndarray) -> bool:
    """Along each axis and in scattered directions. False if the objective was the same everywhere."""
    size, floor, responds = run.shape[1], least_size(run), False
    for j in range(size):
        run[STEP, j] = 0.0
    for j in range(min(size, 200)):  # a variable may have shrunk far below what its travel suggests
        if 0.0 < abs(run[POINT, j]) < 0.1 * local_size(run, j, floor):
            run[STEP, j] = run[POINT, j]
            for distance in (0.25, -0.25, 1e-3, -1e-3):
                scan(state, run, STEP, distance, ZERO)
            run[STEP, j] = 0.0
    for count in range(min(size, MAX_AXES) + min(3 * size + 8, 100)):
        for j in range(size):
            run[STEP, j] = local_size(run, j, floor) * (
                j == count if count < min(size, MAX_AXES) else scatter(count * size + j)
            )
        for sign in (1.0, -1.0):
            distance = sign * 10.0 ** (-1 - count % 5)
            change = change_at(state, run, STEP, distance)
            if change < 0.0 or (change == 0.0 and count < size):
                scan(state, run, STEP, distance, ZERO)
            elif count < size and count % 5 < 2:  # a kink may lie closer
                scan(state, run, STEP, 1e-3 * distance, ZERO)
            responds |= change != 0.0
    return responds
