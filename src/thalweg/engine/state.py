"""The record that the evaluator shares between Python and compiled code, and the memory behind it."""

from typing import Any

import numba
import numpy as np

from thalweg.engine.compiling import kernel, returns_view, unspecialized
from thalweg.engine.memory import WORD, address_of, floats_at, integers_at, viewer

# What an evaluation of squares gives: their sum alone, or also the triangular factor of [J r] with the
# columns of the linear parameters, or with all columns.
VALUE, LINEAR, FULL = map(unspecialized, range(3))
# What one of a general objective gives besides its value: the gradient, the Hessian's product with the
# vector that follows the point in memory, or the whole Hessian.
GRADIENT, PRODUCT, HESSIAN = map(unspecialized, range(1, 4))
ANNOUNCEMENT = unspecialized(4)  # tells a hook of a point whose value will soon be asked for
CONSTRAINTS, CONSTRAINT_SLOPES = map(unspecialized, range(5, 7))  # asked of a hook without the objective's value

_INTEGERS = (
    # The program
    "routine", "setup", "setup_length", "body", "stage_ends", "outputs", "constants", "n_constants",
    "n_free", "n_linear", "memory_size", "first_with_vector",
    # Addresses within the workspace
    "memory", "factor", "scratch", "free_space",
    # The data, and which of its blocks to visit
    "data", "n_rows", "first_block", "block_step", "end_row",
    # One evaluation
    "request", "residuals", "needs_qr", "first_instruction",
    # Control
    "evaluations", "stop", "hook", "hook_interval", "reporter", "iterations",
    # A run of a general minimizer
    "slopes", "curvatures", "has_bounds", "is_central", "is_single", "is_saddle", "is_symmetric",
    "n_values", "n_gradients", "max_values", "max_iter", "announces",
)  # fmt: skip
_FLOATS = (
    "value",
    "ceiling",  # above this sum of squares the caller has no use for the factor
    "response_norm",
    "derivative_error",  # relative; columns closer than this to the others' span count as dependent
    "first_radius",  # of Levenberg-Marquardt's trust region, relative to the residuals
    "target",
    "noise",  # of the objective, where that was measured
    "first_value",
    "best_value",
    "point_value",
)
STATE = np.dtype([(name, np.int64) for name in _INTEGERS] + [(name, np.float64) for name in _FLOATS])
STATE_WORDS = len(_INTEGERS) + len(_FLOATS)

state_at = viewer(numba.from_dtype(STATE))


@kernel
def take(state: Any, words: int) -> int:
    """The address of so much unused workspace. An entry gives back what it took before it returns."""
    state.free_space += words * WORD
    return state.free_space - words * WORD


@returns_view
def new_vector(state: Any, size: int) -> np.ndarray:
    return numba.carray(floats_at(take(state, size)), size)


@returns_view
def new_integers(state: Any, size: int) -> np.ndarray:
    return numba.carray(integers_at(take(state, size)), size)


@returns_view
def matrix_at(address: int, n_columns: int, n_rows: int) -> np.ndarray:
    return numba.carray(floats_at(address), (n_columns, n_rows))


@returns_view
def new_matrix(state: Any, n_columns: int, n_rows: int) -> np.ndarray:
    return matrix_at(take(state, n_columns * n_rows), n_columns, n_rows)


@returns_view
def factor_of(state: Any) -> np.ndarray:
    """The last evaluation's factor. The residual's column follows the last one that was asked for."""
    return matrix_at(state.factor, state.n_free + 1, state.n_free + 1)


@kernel
def state_of(workspace: np.ndarray) -> Any:
    return state_at(address_of(workspace))
