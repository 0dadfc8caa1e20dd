"""The textbook methods follow their equations, and do what is taught of them."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose
from objectives import START, Bowl, rosenbrock, rosenbrock_gradient, valley, valley_jacobian
from scipy.optimize import rosen_hess
from support import noise

import thalweg as tw

LINE_X, SINE_X = np.linspace(-2, 2, 9), np.linspace(0.5, 5, 10)
LINE_Y, SINE_Y = 1 + 2 * LINE_X + noise(9, 0.3), 2.5 * np.sin(1.5 * SINE_X)
DESIGN = np.column_stack([np.ones(9), LINE_X])


def descent(gradient, start, rate, momentum, steps):
    path, direction = [np.array(start, float)], 0
    for _ in range(steps):
        direction = momentum * direction - gradient(path[-1])
        path.append(path[-1] + rate * direction)
    return np.array(path)


def sine_gradient(p):
    a, w = p
    return -2 * np.array([np.sin(w * SINE_X), a * SINE_X * np.cos(w * SINE_X)]) @ (SINE_Y - a * np.sin(w * SINE_X))


def turns(path):
    """The cosines of the angles between successive steps."""
    steps = np.diff(path, axis=0)
    steps /= np.linalg.norm(steps, axis=1, keepdims=True)
    return np.sum(steps[1:] * steps[:-1], axis=1)


@pytest.mark.parametrize("momentum", [0, 0.9])
@pytest.mark.parametrize("source", ["grad", "jit", "differences", "jac"])
def test_a_fixed_rate_step_for_step(momentum, source):
    options = {"method": tw.GradientDescent(1e-4, momentum), "max_iter": 30, "history": True}
    if source == "jac":
        result = tw.least_squares(valley, START, valley_jacobian, **options)
    else:
        f = tw.jit(rosenbrock) if source == "jit" else rosenbrock
        result = tw.minimize(f, START, grad=rosenbrock_gradient if source == "grad" else None, **options)
    expected = descent(rosenbrock_gradient, START, 1e-4, momentum, 30)
    assert_allclose(result.history.x, expected, 1e-6 if source == "differences" else 1e-12)
    assert (result.status, result.success, result.nit) == ("max_iter", False, 30)


@pytest.mark.parametrize("momentum", [0, 0.6])
def test_line_minimization_step_for_step(momentum):
    bowl = Bowl(3)
    path, direction = [bowl.start], 0
    for _ in range(8):
        slope = bowl.gradient(path[-1])
        direction = momentum * direction - slope
        path.append(path[-1] - (slope @ direction) / (direction @ bowl.matrix @ direction) * direction)
    method = tw.GradientDescent(momentum=momentum)
    result = tw.minimize(bowl, bowl.start, grad=bowl.gradient, method=method, max_iter=8, history=True)
    assert_allclose(result.history.x, path, 1e-7)


def test_line_minimization_takes_orthogonal_steps():
    result = tw.minimize(rosenbrock, START, grad=rosenbrock_gradient, method="gd", max_iter=20, history=True)
    assert_allclose(turns(result.history.x), np.zeros(19), atol=1e-6)


def test_momentum_cuts_the_zigzag():
    trough = tw.jit(lambda x: ((x[0] - 1) ** 2 + 50 * (x[1] - 1) ** 2) / 2)
    plain, heavy = (
        tw.minimize(trough, [3, 3], method=tw.GradientDescent(0.039, momentum), history=True) for momentum in (0, 0.6)
    )
    assert plain.success and heavy.success
    assert heavy.nit < plain.nit / 2
    assert np.sum(turns(heavy.history.x) < 0) < np.sum(turns(plain.history.x) < 0) / 2


def test_pure_newton_step_for_step():
    path = [np.array(START)]
    for _ in range(5):
        path.append(path[-1] - np.linalg.solve(rosen_hess(path[-1]), rosenbrock_gradient(path[-1])))
    for f, options in (rosenbrock, {"grad": rosenbrock_gradient, "hess": rosen_hess}), (tw.jit(rosenbrock), {}):
        result = tw.minimize(f, START, method=tw.Newton(pure=True), history=True, **options)
        assert_allclose(result.history.x[:6], path, 1e-8)
        assert result.success


@given(st.integers(1, 8), st.integers(0, 999), st.booleans())
def test_newton_solves_a_quadratic_in_one_step(size, seed, pure):
    bowl = Bowl(size, seed=seed)
    result = tw.minimize(bowl, bowl.start, grad=bowl.gradient, hess=bowl.hessian, method=tw.Newton(pure), history=True)
    assert_allclose(result.history.x[1], bowl.centre, 1e-11)
    assert result.success


@given(st.integers(2, 6), st.integers(0, 999))
def test_conjugate_gradient_solves_a_quadratic_in_n_steps(size, seed):
    bowl = Bowl(size, seed=seed)
    result = tw.minimize(bowl, bowl.start, grad=bowl.gradient, method="cg", max_iter=size)
    assert_allclose(result.x, bowl.centre, 1e-6)


@pytest.mark.parametrize("method", ["cg", "bfgs", "lm"])
def test_better_methods_beat_steepest_descent(method):
    better = tw.least_squares(valley, START, valley_jacobian, method=method, target=1e-8)
    steepest = tw.least_squares(valley, START, valley_jacobian, method="gd", target=1e-8, max_evals=5 * better.nfev)
    assert (better.status, steepest.status) == ("target", "max_evals")


@pytest.mark.parametrize(("rate", "status"), [(0.3, "converged"), (1.0, "oscillating"), (1.1, "diverged")])
def test_the_rate_decides_the_fate_on_a_parabola(rate, status):
    result = tw.minimize(lambda x: (x - 1) ** 2, 3.0, grad=lambda x: 2 * (x - 1), method=tw.GradientDescent(rate))
    assert result.status == status
    assert result.success or (f"learning rate from {rate:g}" in result.message and (result.x, result.fun) == (3, 4))


@pytest.mark.parametrize("method", [tw.Newton(pure=True), tw.GradientDescent(0.1), "gd"], ids=str)
def test_resting_on_a_saddle_is_no_success(method):
    result = tw.minimize(tw.jit(lambda x: x[0] ** 2 + (x[1] ** 2 - 1) ** 2), [1, 0], method=method, history=True)
    assert (result.status, result.success) == ("saddle", False)
    assert_allclose(result.history.x[-1], 0, atol=1e-6)


def test_pure_newton_diverges_where_the_safe_step_does_not():
    f = tw.jit(lambda x: np.sqrt(1 + x**2))
    pure = tw.minimize(f, 1.5, method=tw.Newton(pure=True), history=True)
    assert_allclose(pure.history.x[:3], [1.5, -(1.5**3), 1.5**9], 1e-10)
    assert (pure.status, pure.x) == ("diverged", 1.5)
    assert tw.minimize(f, 1.5, method="newton").x == pytest.approx(0, abs=1e-6)


@pytest.mark.parametrize("momentum", [0, 0.5])
@pytest.mark.parametrize(("model", "jit"), [("a + b*x", None), (lambda x, a, b: a + b * x, False)])
def test_a_fit_descends_the_plain_sum_of_squares(model, jit, momentum):
    method = tw.GradientDescent(0.01, momentum)
    result = tw.fit(model, LINE_X, LINE_Y, start=[-1, 5], method=method, history=True, jit=jit)
    expected = descent(lambda p: -2 * (LINE_Y - DESIGN @ p) @ DESIGN, [-1, 5], 0.01, momentum, 15)
    assert_allclose(result.history.x[:16], expected, atol=1e-6)
    assert_allclose(result.history.fun[:16], np.sum((LINE_Y - expected @ DESIGN.T) ** 2, axis=1), 1e-6)
    assert_allclose(list(result.params.values()), np.linalg.lstsq(DESIGN, LINE_Y)[0], 1e-6)


def test_the_same_rate_oscillates_on_a_sine():
    with pytest.warns(tw.FitWarning, match="oscillat"):
        result = tw.fit("a*sin(w*x)", SINE_X, SINE_Y, start=[1, 1], method=tw.GradientDescent(0.01), history=True)
    assert_allclose(result.history.x[:11], descent(sine_gradient, [1, 1], 0.01, 0, 10), 1e-9)
    assert result.status == "oscillating"
    assert result.rss == pytest.approx(result.history.fun.min())


def test_a_fit_says_that_it_diverged():
    with pytest.warns(tw.FitWarning, match="learning rate"):
        result = tw.fit("a + b*x", LINE_X, LINE_Y, start=[0, 0], method=tw.GradientDescent(0.1))
    assert result.status == "diverged"


def test_a_fit_says_that_pure_newton_found_a_saddle():
    with pytest.warns(tw.FitWarning, match="saddle"):
        result = tw.fit("a^2*x + b", LINE_X, LINE_Y, start=[0.1, 0], method=tw.Newton(pure=True))
    assert result.status == "saddle"


def test_a_fit_takes_the_full_newton_step():
    start = np.array([2.3, 1.47])
    hessian = [(sine_gradient(start + step) - sine_gradient(start - step)) / 2e-6 for step in 1e-6 * np.eye(2)]
    result = tw.fit("a*sin(w*x)", SINE_X, SINE_Y, start=start, method=tw.Newton(pure=True), history=True)
    assert_allclose(result.history.x[1], start - np.linalg.solve(hessian, sine_gradient(start)), 1e-6)


@pytest.mark.parametrize("method", ["lm", "gd", "momentum", "cg", "bfgs", "lbfgs", "newton", "nelder-mead"])
def test_every_method_fits_and_keeps_to_max_iter(method):
    y = SINE_Y + noise(10)
    best = tw.fit("a*sin(w*x)", SINE_X, y, start=[2.5, 1.5])
    result = tw.fit("a*sin(w*x)", SINE_X, y, start=[2, 1.4], method=method)
    assert result.params == pytest.approx(best.params, rel=1e-6)
    assert result.stderr == pytest.approx(best.stderr, rel=1e-4)
    with pytest.warns(tw.FitWarning):
        short = tw.fit("a*sin(w*x)", SINE_X, y, start=[2, 1.4], method=method, max_iter=2, history=True)
    assert (short.status, len(short.history)) == ("max_iter", 3)
