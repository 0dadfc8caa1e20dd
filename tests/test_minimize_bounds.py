"""No call is made outside the bounds, and the minimum within them is found."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose
from objectives import SAFEGUARDED, START, Bowl, Recorded, rosenbrock, valley
from scipy.optimize import Bounds, lsq_linear

import thalweg as tw


@pytest.mark.parametrize("method", [*SAFEGUARDED, "gd", "lm"])
@given(size=st.integers(1, 4), seed=st.integers(0, 9999), has_derivative=st.booleans())
def test_a_quadratic_in_a_random_box(method, size, seed, has_derivative):
    bowl, rng = Bowl(size, 10, seed), np.random.default_rng(seed + 1)
    low = rng.uniform(-1, 2, size)
    high = low + rng.choice([1e-7, 0.1, 1, 5], size)
    start = np.choose(rng.integers(3, size=size), [low, high, (low + high) / 2])
    if method == "lm":
        f, slope = Recorded(lambda x: bowl.root @ (x - bowl.centre)), Recorded(lambda x: bowl.root)
        result = tw.least_squares(f, start, slope if has_derivative else None, Bounds(low, high))
    else:
        f, slope = Recorded(bowl), Recorded(bowl.gradient)
        result = tw.minimize(f, start, grad=slope if has_derivative else None, method=method, bounds=Bounds(low, high))
    points = np.array([*f.points, *slope.points, result.x])
    assert np.all((low <= points) & (points <= high))
    assert result.success, result
    assert_allclose(result.x, lsq_linear(bowl.root, bowl.root @ bowl.centre, (low, high), "bvls").x, atol=2e-6)


@pytest.mark.parametrize("method", [tw.GradientDescent(0.5, 0.9), tw.Newton(pure=True), "momentum"], ids=str)
def test_wild_textbook_steps_stay_inside(method):
    f = Recorded(rosenbrock)
    tw.minimize(f, START, method=method, bounds=(-1.2, 1.1), max_iter=30)
    assert len(f.points) > 5 and np.min(f.points) >= -1.2 and np.max(f.points) <= 1.1


@pytest.mark.parametrize("method", [*SAFEGUARDED, "lm"])
def test_equal_bounds_hold_a_variable(method):
    f = Recorded(valley)
    result = tw.least_squares(f, [0.5, 3], bounds=[(0.5, 0.5), (None, None)], method=method)
    assert {x[0] for x in f.points} == {0.5}
    assert result.success and result.x[1] == pytest.approx(0.25)


@pytest.mark.parametrize("method", [*SAFEGUARDED, "lm"])
def test_all_variables_held(method):
    result = tw.least_squares(valley, [2, 2], bounds=(2, 2), method=method)
    assert (result.x.tolist(), result.fun, result.success) == ([2, 2], pytest.approx(401), True)


@pytest.mark.parametrize("bounds", [(None, 2), [(0, 2), (None, 2)], Bounds(-np.inf, 2), np.array([[0, 2], [0, 2]])])
def test_ways_to_write_bounds(bounds):
    assert tw.minimize(lambda x: np.sum((x - 5) ** 2), [1, 1], bounds=bounds).x.tolist() == [2, 2]


def test_bounds_of_a_matrix():
    high = np.arange(6.0).reshape(2, 3)
    result = tw.minimize(lambda x: np.sum((x - 9) ** 2), -np.ones((2, 3)), bounds=Bounds(-2, high))
    assert result.x.tolist() == high.tolist()
