"""Every safeguarded method, with every source of derivatives, on objectives that are known to mislead."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from objectives import SAFEGUARDED, START, rosenbrock, rosenbrock_gradient

import thalweg as tw

SIZES = np.array([1e-9, 1e9])
ROUTES = [(method, source) for method in SAFEGUARDED for source in ("differences", "grad", "jit")]
ROUTES.remove(("nelder-mead", "grad"))


@pytest.fixture(params=ROUTES, ids="-".join)
def solve(request):
    method, source = request.param

    def run(f, gradient, x0, traceable=True, **options):
        f = tw.jit(f) if source == "jit" and traceable else f
        return tw.minimize(f, x0, method=method, grad=gradient if source == "grad" else None, **options)

    return run


def check(result, x, rtol=1e-6, atol=0):
    assert result.status == "converged", result
    assert_allclose(result.x, x, rtol, atol)


@pytest.mark.parametrize("scale", [1e-14, 1e14, 1e-150])
def test_a_scaled_objective(solve, scale):
    check(solve(lambda x: scale * rosenbrock(x), lambda x: scale * rosenbrock_gradient(x), START), 1)


def test_a_large_constant_added(solve):
    check(solve(lambda x: rosenbrock(x) + 1e5, rosenbrock_gradient, START), 1, 1e-4)


@pytest.mark.parametrize("start", [SIZES * START, [0, 0]], ids=["to scale", "zero"])
def test_variables_of_very_different_sizes(solve, start):
    check(solve(lambda x: rosenbrock(x / SIZES), lambda x: rosenbrock_gradient(x / SIZES) / SIZES, start), SIZES)


def test_a_start_on_a_saddle(solve):
    result = solve(lambda x: 4 * x[0] * x[1] + np.sum(x**4), lambda x: 4 * x[::-1] + 4 * x**3, [0, 0])
    check(result, np.sign(result.x[0]) * np.array([1, -1]))


def test_a_start_on_a_maximum(solve):
    result = solve(lambda x: np.sum(np.cos(x - 2)), lambda x: -np.sin(x - 2), [2, 2, 2])
    assert result.success and result.fun == pytest.approx(-3, abs=1e-10)


def test_a_start_on_the_minimum(solve):
    check(solve(rosenbrock, rosenbrock_gradient, [1, 1]), 1, 1e-12)


def test_a_step_into_nan(solve):
    check(solve(lambda x: np.sum(x - 0.01 * np.log(x)), lambda x: 1 - 0.01 / x, [7, 0.5]), 0.01)


@pytest.mark.parametrize("floor", [0, 3])
def test_an_objective_in_float32(solve, floor):
    result = solve(lambda x: rosenbrock(x.astype("f4")) + floor, rosenbrock_gradient, START, traceable=False)
    check(result, 1, 1e-2)


@pytest.mark.parametrize("start", [START, (0.5, 2), (-2, -2)], ids=["inside", "upper corner", "lower corner"])
def test_an_optimum_on_a_bound(solve, start):
    check(solve(rosenbrock, rosenbrock_gradient, start, bounds=[(-2, 0.5), (-2, 2)]), [0.5, 0.25])


def test_a_start_on_a_bound_with_the_optimum_inside(solve):
    check(solve(rosenbrock, rosenbrock_gradient, [2, 2], bounds=(-2, 2)), 1)


@pytest.mark.parametrize(
    ("f", "gradient"),
    [
        (lambda x: x[0] + 2 * x[1], lambda x: [1, 2]),
        (lambda x: x[0] ** 2 - x[1] ** 2, lambda x: 2 * x * [1, -1]),
        (lambda x: x[0] ** 2 - np.log(x[1]), lambda x: [2 * x[0], -1 / x[1]]),
    ],
    ids=["plane", "saddle", "logarithm"],
)
def test_an_unbounded_objective(solve, f, gradient):
    result = solve(f, gradient, [1, 1])
    assert (result.status, result.success) == ("diverged", False)
    assert "no minimum" in result.message and np.isfinite(result.x).all()


def test_nan_at_the_start(solve):
    result = solve(lambda x: np.sum(np.sqrt(x)), lambda x: 0.5 / np.sqrt(x), [-1, 2])
    assert (result.status, result.success, result.x.tolist()) == ("non_finite", False, [-1, 2])
    assert "NaN" in result.message


def test_a_flat_start(solve):
    result = solve(lambda x: -np.exp(-(x - 900) @ (x - 900)), lambda x: 0 * x, [1, 1])
    assert (result.status, result.success) == ("dead_start", False)


def test_functions_that_change_their_argument(solve):
    def shifted(x):
        x -= 2
        return rosenbrock(x)

    def gradient(x):
        x -= 2
        return rosenbrock_gradient(x)

    start = np.add(START, 2)
    check(solve(shifted, gradient, start), 3)
    assert_allclose(start, [0.8, 3])


@pytest.mark.parametrize("size", [1, 2, 20])
@pytest.mark.parametrize("exponent", [-3, -5, -6, -7, -8, -9, -12, -16, -30])
@pytest.mark.parametrize("centre", [0, 1])
def test_a_start_beside_zero_does_not_set_the_scale(size, exponent, centre):
    def f(x):
        return 5 + np.sum(np.cosh(x - centre))

    start = 10.0**exponent * np.cos(np.arange(size))
    for result in (tw.minimize(f, start), tw.minimize(f, start, grad=lambda x: np.sinh(x - centre))):
        assert result.success and result.fun == pytest.approx(5 + size, rel=1e-12)


@pytest.mark.parametrize("method", ["bfgs", "cg", "nelder-mead"])
@pytest.mark.parametrize("size", [2, 3, 6])
def test_a_curved_edge_of_nan_is_followed_or_owned_up_to(method, size):
    slope = np.arange(1.0, size + 1)
    result = tw.minimize(lambda x: slope @ x if x @ x <= 1 else np.nan, 0.2 * (-1) ** np.arange(size), method=method)
    assert result.success or (size > 3 and result.status in ("stalled", "max_iter"))
    assert not result.success or result.fun == pytest.approx(-np.linalg.norm(slope), rel=1e-6)
