"""Points that look like minima to a method, and starts that mislead it about scales."""

import numpy as np
import pytest

import thalweg as tw

RNG = np.random.default_rng(0)
DESIGN = RNG.normal(size=(300, 150))
RESPONSE = DESIGN[:, :3] @ [1, 2, 3] + RNG.normal(size=300)
LEAST = np.linalg.lstsq(DESIGN, RESPONSE)[1][0]


def squares(x):
    return np.sum((DESIGN @ x - RESPONSE) ** 2)


def squares_gradient(x):
    return 2 * DESIGN.T @ (DESIGN @ x - RESPONSE)


@pytest.mark.parametrize("level", [1e-8, 1e-5, 1e-3])
@pytest.mark.parametrize("seed", range(4))
def test_noise_does_not_make_a_minimum_of_the_start(level, seed):
    rng = np.random.default_rng(seed)
    result = tw.minimize(lambda x: np.sum((x - 2) ** 2) + level * rng.normal(), np.zeros(5))
    assert result.x == pytest.approx(2, abs=10 * level**0.5)


@pytest.mark.parametrize("seed", range(4))
def test_noise_does_not_make_a_right_gradient_wrong(seed):
    rng = np.random.default_rng(seed)
    result = tw.minimize(lambda x: squares(x) + 1e-6 * rng.normal(), np.zeros(150), grad=squares_gradient)
    assert result.success
    assert result.fun == pytest.approx(LEAST, abs=1e-3)


@pytest.mark.parametrize("bounds", [None, (0, None)])
def test_a_symmetric_start_of_a_factorization_leaves_its_saddle(bounds):
    rng = np.random.default_rng(0)
    matrix = rng.random((10, 2)) @ rng.random((2, 10))
    misfit = tw.jit(lambda factors: np.sum((factors[:10] @ factors[10:].T - matrix) ** 2))
    assert tw.minimize(misfit, np.ones((20, 2)), bounds=bounds).fun < 1e-12


def test_one_weak_downward_direction_among_many_is_found():
    weights = np.logspace(0, 3, 300)
    weights[150] = -1
    result = tw.minimize(
        lambda x: weights @ x**2 + np.sum(x**4), np.zeros(300), grad=lambda x: 2 * weights * x + 4 * x**3
    )
    assert result.fun == pytest.approx(-0.25)


@pytest.mark.parametrize("size", [20, 30, 300])
def test_many_variables_of_unlike_sizes_from_a_start_of_ones(size):
    sizes = np.logspace(-5, 5, size)
    result = tw.minimize(
        lambda x: np.sum((x / sizes - 1) ** 2) + 1, np.ones(size), grad=lambda x: 2 * (x / sizes - 1) / sizes
    )
    assert result.x == pytest.approx(sizes, rel=1e-5)


def test_a_lasso_meets_its_optimality_conditions():
    result = tw.minimize(tw.jit(lambda x: squares(x) + 100 * np.abs(x).sum()), np.zeros(150))
    slopes, is_zero = squares_gradient(result.x), np.abs(result.x) < 1e-5
    assert np.abs(slopes[is_zero]).max() < 100.5
    assert slopes[~is_zero] == pytest.approx(-100 * np.sign(result.x[~is_zero]), abs=0.5)


def test_tiny_values_in_a_start_are_not_taken_for_scales():
    result = tw.minimize(squares, np.resize([1e-10, 1.0], 150), grad=squares_gradient)
    assert result.fun == pytest.approx(LEAST)
    assert result.nfev < 150


@pytest.mark.parametrize("distance", [100, 1000, 3000, 10_000])
def test_a_narrow_valley_at_the_end_of_a_long_way(distance):
    def valley(x):
        return 100 * (x[1] - x[0] ** 2) ** 2 + (1 - x[0]) ** 2

    result = tw.minimize(lambda x: valley(x - distance), [0, 0])
    assert result.success and result.x - distance == pytest.approx([1, 1], abs=1e-4)


def test_a_budget_that_ends_during_a_second_look_keeps_the_minimum():
    def corner(x):
        return np.abs(x - 1).max()

    whole = tw.minimize(corner, [-1.2, 0.7], method="nelder-mead")
    short = tw.minimize(corner, [-1.2, 0.7], method="nelder-mead", max_evals=whole.nfev - 1)
    assert short.success and short.x == pytest.approx([1, 1])
