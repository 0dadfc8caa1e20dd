"""The Hessian at a run's point, or its products with vectors: exact where they are to be had, else by differences."""

import math
from typing import Any

import numpy as np

from thalweg.engine.array_runner import output_of, products
from thalweg.engine.compiling import ZERO, kernel
from thalweg.engine.dense import copy, dot, place
from thalweg.engine.gate import announce, evaluate
from thalweg.engine.memory import WORD
from thalweg.engine.state import HESSIAN, PRODUCT, VALUE
from thalweg.local.objective import (
    DIFFERENCES,
    announce_steps,
    gradient_alone,
    inward,
    may_announce,
    parabola_along,
    value_at,
)
from thalweg.local.run import (
    CHANGE,
    GRADIENT,
    LOWER,
    POINT,
    SCALE,
    SHIFTED,
    SPACING,
    TRIAL,
    TRIAL_GRADIENT,
    UPPER,
    assign,
    is_held,
    least_size,
    longest,
    move,
    noise_in,
    reduce_gradient,
    size_of,
    typical_size,
)

# Where second derivatives come from: differences, a tape's exact products, or a function that gives the matrix.
BY_DIFFERENCES, BY_PRODUCTS, BY_MATRIX = range(3)
VALUE_SPACING, GRADIENT_SPACING = 1e-4, 1e-7  # relative to a variable's size
SIGNAL = 1e4  # how far a second difference must stand out from rounding


@kernel
def measure_hessian(state: Any, run: np.ndarray, hessian: np.ndarray) -> None:
    """Without a gradient of its own, the objective also gets a more accurate one, and central spacings."""
    if state.curvatures == BY_MATRIX:
        evaluate(state, run[POINT], HESSIAN, math.inf)  # the hook writes it in place
        if state.slopes == DIFFERENCES:
            measure_axes(state, run)
    elif state.curvatures == BY_PRODUCTS:
        products(state, run[POINT], PRODUCT, hessian, run.shape[1])
    elif state.slopes == DIFFERENCES:
        _from_values(state, run, hessian)
    else:
        _from_gradients(state, run, hessian)


@kernel
def local_size(run: np.ndarray, j: int, floor: float) -> float:
    size = max(size_of(run, j), floor * run[SCALE, j])
    return (
        max(size, 1e-6 * abs(run[POINT, j]))
        if size > 0.0
        else min(run[SCALE, j], 1e-3 * abs(run[POINT, j]) or math.inf)
    )


@kernel
def measure_axes(state: Any, run: np.ndarray) -> None:
    """Sets the gradient, the spacings, and in CHANGE the curvature along each axis."""
    value, floor = state.point_value, least_size(run)
    spacing = VALUE_SPACING * (1.0 if state.is_single else 0.1)
    assign(run, SHIFTED, POINT)
    for j in range(run.shape[1] if may_announce(state, run) else 0):
        announce_steps(state, run, j, spacing * local_size(run, j, floor), True)
    for j in range(run.shape[1]):
        step, slope, curvature, taken = spacing * local_size(run, j, floor), 0.0, 0.0, 0.0
        for count in range(16 if run[LOWER, j] < run[UPPER, j] else 0):
            new_slope, new_curvature, new_taken = parabola_along(state, run, j, step, value)
            if not abs(new_curvature) < math.inf:
                break
            slope, curvature, taken = new_slope, new_curvature, new_taken
            wanted = SIGNAL * noise_in(state, value) * (0.03 if state.is_single or state.noise else 1.0)
            effect = max(abs(curvature) * taken * taken, 1e-3 * abs(slope * taken))
            shorter = max(spacing * abs(run[POINT, j]), step * math.sqrt(1e-5 * abs(value) / effect))
            if (
                state.is_central and count == 0 and not state.noise and 0.0 < shorter < 0.1 * step
            ):  # it has become far smaller than it was
                step = shorter
                continue
            if effect > wanted or abs(taken) < 0.9 * step:
                break
            step *= min(max(2.0 * math.sqrt(wanted / effect), 3.0), 30.0) if effect > 0.0 else 30.0
        run[GRADIENT, j], run[CHANGE, j], run[TRIAL, j] = slope, curvature, taken
        run[SPACING, j] = abs(taken) if slope != 0.0 or curvature != 0.0 else VALUE_SPACING * local_size(run, j, floor)
    state.is_central = 1
    reduce_gradient(state, run)


@kernel
def _from_values(state: Any, run: np.ndarray, hessian: np.ndarray) -> None:
    measure_axes(state, run)
    for j in range(run.shape[1]):
        hessian[j, j] = run[CHANGE, j]
        for i in range(j if may_announce(state, run) else 0):
            for sign in (1.0, -1.0):
                if _shift_to_corner(run, i, j, sign):
                    announce(state, run[SHIFTED])
            run[SHIFTED, i], run[SHIFTED, j] = run[POINT, i], run[POINT, j]
        for i in range(j):
            hessian[j, i] = hessian[i, j] = _mixed_difference(state, run, i, j)


@kernel
def _shift_to_corner(run: np.ndarray, i: int, j: int, sign: float) -> bool:
    """False if the value there is of no use, or must not be asked for."""
    run[SHIFTED, i], run[SHIFTED, j] = run[POINT, i] + sign * run[TRIAL, i], run[POINT, j] + sign * run[TRIAL, j]
    if is_held(run, i) or is_held(run, j) or run[TRIAL, i] * run[TRIAL, j] == 0.0:
        return False
    return run[LOWER, i] <= run[SHIFTED, i] <= run[UPPER, i] and run[LOWER, j] <= run[SHIFTED, j] <= run[UPPER, j]


@kernel
def _mixed_difference(state: Any, run: np.ndarray, i: int, j: int) -> float:
    """The mean over two opposite corners, whose third-order errors cancel; or one, if the other is barred."""
    total, count = 0.0, 0
    for sign in (1.0, -1.0):
        a, b = sign * run[TRIAL, i], sign * run[TRIAL, j]
        if _shift_to_corner(run, i, j, sign):
            rest = value_at(state, run, SHIFTED, VALUE) - state.point_value
            rest -= a * (run[GRADIENT, i] + 0.5 * a * run[CHANGE, i]) + b * (
                run[GRADIENT, j] + 0.5 * b * run[CHANGE, j]
            )
            if rest < math.inf:
                total += rest / (a * b) if abs(rest) > 4.0 * noise_in(state, state.point_value) else 0.0
                count += 1
    run[SHIFTED, i], run[SHIFTED, j] = run[POINT, i], run[POINT, j]
    return total / count if count else 0.0


@kernel
def _from_gradients(state: Any, run: np.ndarray, hessian: np.ndarray) -> None:
    size, floor = run.shape[1], least_size(run)
    for j in range(size):
        step = (VALUE_SPACING if state.is_single else GRADIENT_SPACING) * local_size(run, j, floor)
        step = max(step, min(1e-9 * abs(run[POINT, j]), 1e4 * step))  # the gradient is blurred by the last digits of x
        assign(run, TRIAL_GRADIENT, GRADIENT)
        taken = 1.0
        for _ in range(0 if is_held(run, j) else 12):
            assign(run, SHIFTED, POINT)
            assign(run, TRIAL, POINT)
            run[TRIAL, j] = inward(run, j, step)
            taken = run[TRIAL, j] - run[POINT, j]
            gradient_alone(state, run, TRIAL, TRIAL_GRADIENT)
            if abs(run[TRIAL_GRADIENT, j] - run[GRADIENT, j]) > 1e-9 * abs(run[GRADIENT, j]) or abs(taken) < 0.9 * step:
                break
            if state.stop or (run[GRADIENT, j] != 0.0 and step > local_size(run, j, floor) * 1e11):
                break
            step *= 100.0
        for i in range(size):
            hessian[j, i] = (run[TRIAL_GRADIENT, i] - run[GRADIENT, i]) / taken
    for j in range(size):
        for i in range(j):
            hessian[j, i] = hessian[i, j] = 0.5 * (hessian[j, i] + hessian[i, j])


@kernel
def hessian_times(state: Any, run: np.ndarray, hessian: np.ndarray, row: int) -> None:
    """Sets TRIAL_GRADIENT to the Hessian times a row, for the variables that no bound holds."""
    size = run.shape[1]
    if state.curvatures == BY_MATRIX:
        for j in range(size):
            run[TRIAL_GRADIENT, j] = dot(place(hessian, j, ZERO), place(run, row, ZERO), size)
    elif state.curvatures == BY_PRODUCTS:
        copy(state.memory + size * WORD, place(run, row, ZERO), size)
        evaluate(state, run[POINT], PRODUCT, math.inf)
        copy(place(run, TRIAL_GRADIENT, ZERO), output_of(state, PRODUCT), size)
    else:
        spacing = VALUE_SPACING if state.slopes == DIFFERENCES or state.is_single else GRADIENT_SPACING
        distance = spacing * typical_size(run) / longest(run, row)
        move(run, row, distance)
        gradient_alone(state, run, TRIAL, TRIAL_GRADIENT)
        for j in range(size):
            run[TRIAL_GRADIENT, j] = (run[TRIAL_GRADIENT, j] - run[GRADIENT, j]) / distance
    for j in range(size if state.has_bounds else 0):
        if is_held(run, j):
            run[TRIAL_GRADIENT, j] = 0.0
