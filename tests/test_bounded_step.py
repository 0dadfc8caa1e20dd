"""The damped step within bounds, against SciPy's bounded linear least squares."""

from typing import NamedTuple

import numba
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.optimize import lsq_linear

import thalweg as tw
from thalweg.local.step import Subproblem, solve_step


class State(NamedTuple):
    derivative_error: float = 1e-13


@numba.njit
def bounded_step(state, sub, factor, size, point, box, trial):
    return solve_step(state, sub, factor, size, point, box, trial)


def random_problem(seed, size):
    """Correlated columns, and a box around zero with some sides open and some touching it."""
    rng = np.random.default_rng(seed)
    design = rng.normal(size=(size + 6, size)) + 2 * rng.normal(size=(size + 6, 1))
    box = np.array([-rng.choice([0, 0.1, 1, np.inf], size), rng.choice([0.05, 1, np.inf], size)])
    return design, design @ rng.normal(size=size) + rng.normal(size=size + 6), box


@settings(max_examples=150)
@given(st.integers(0, 10**6), st.integers(1, 8), st.sampled_from([0.0, 0.1, 5.0]))
def test_one_step_reaches_the_best_point_in_the_box(seed, size, damping):
    design, residual, box = random_problem(seed, size)
    factor = np.linalg.qr(np.column_stack([design, residual]), mode="r").T.copy()
    vectors, integers = np.zeros((2, size)), np.zeros((2, size), np.int64)
    sub = Subproblem(np.zeros((size + 1, 2 * size)), np.full(size, damping), *vectors, *integers)
    point, trial = np.linspace(1, 2, size), np.empty(size)

    predicted = bounded_step(State(), sub, factor, size, point, box + point, trial)

    damped = np.vstack([design, damping * np.eye(size)]), np.append(residual, np.zeros(size))
    step = lsq_linear(*damped, box, method="bvls", tol=1e-14, max_iter=100).x
    assert trial - point == pytest.approx(step, abs=1e-9)
    assert predicted == pytest.approx(residual @ residual - np.sum((residual - design @ step) ** 2), abs=1e-8)


@given(st.integers(0, 10**6), st.integers(2, 6))
def test_a_bounded_linear_fit_equals_scipys(seed, size):
    design, y, box = random_problem(seed, size)
    formula = " + ".join(f"b{k}*x{k}" for k in range(1, size + 1))
    result = tw.fit(formula, design, y, bounds=[tuple(pair) for pair in box.T])
    expected = lsq_linear(design, y, box, method="bvls", tol=1e-14, max_iter=100).x
    assert list(result.params.values()) == pytest.approx(expected, abs=1e-9)
