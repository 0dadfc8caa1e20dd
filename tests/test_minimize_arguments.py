"""Shapes, extra arguments, supplied derivatives, sizes, and mistakes in any of them."""

import tracemalloc

import numpy as np
import pytest
from numpy.testing import assert_allclose
from objectives import SAFEGUARDED, SMOOTH, START, Recorded, rosenbrock, rosenbrock_gradient
from scipy.optimize import rosen_hess

import thalweg as tw


@pytest.mark.parametrize("method", SAFEGUARDED)
@pytest.mark.parametrize("shape", [(), (1,), (3,), (2, 3)], ids=str)
def test_the_shape_of_the_start_is_kept(method, shape):
    centre = 1.0 + np.arange(np.prod(shape)).reshape(shape)
    f = Recorded(lambda x: np.sum((x - centre) ** 2))
    for function, grad in (f, None), (f, lambda x: 2 * (x - centre)), (tw.jit(f.function), None):
        result = tw.minimize(function, np.zeros(shape, int, "F"), method=method, grad=grad, history=True)
        assert_allclose(result.x, centre, 1e-6, strict=True)
        assert result.success and result.history.x.shape[1:] == shape
    assert {(x.shape, x.dtype.name) for x in f.points} == {(shape, "float64")}
    assert [f.function(x) for x in f.points] == f.values


def test_args_reach_every_function_and_calls_are_counted():
    f, grad, hess = (
        Recorded(lambda x, shift, scale, part=part: scale * part(x - shift))
        for part in (rosenbrock, rosenbrock_gradient, rosen_hess)
    )
    result = tw.minimize(f, START, args=(2, 5), grad=grad, hess=hess)
    assert_allclose(result.x, 3, 1e-8)
    assert (result.method, result.nfev, result.ngev) == ("newton", len(f.points), len(grad.points))
    assert hess.points


def test_a_lone_argument_needs_no_tuple():
    assert_allclose(tw.minimize(lambda x, c: np.sum((x - c) ** 2), [0, 0], args=np.array([1, 2])).x, [1, 2], 1e-7)


@pytest.mark.parametrize("method", SAFEGUARDED)
def test_a_function_may_return_its_gradient(method):
    f = Recorded(lambda x: (rosenbrock(x), rosenbrock_gradient(x)))
    result = tw.minimize(f, START, grad=True, method=method)
    assert_allclose(result.x, 1, 1e-6)
    assert result.success and result.nfev == len(f.points)
    for budget in 1, 5, result.nfev - 1:
        f.points.clear()
        tw.minimize(f, START, grad=True, method=method, max_evals=budget)
        assert len(f.points) <= budget


def test_a_hessian_without_a_gradient():
    assert_allclose(tw.minimize(rosenbrock, START, hess=rosen_hess).x, 1, 1e-6)


def test_a_wrong_hessian_gives_no_false_success():
    result = tw.minimize(lambda x: np.sum(np.cos(x)), [0, 0], grad=lambda x: -np.sin(x), hess=lambda x: np.eye(2))
    assert not result.success or result.fun == pytest.approx(-2)


@pytest.mark.parametrize("method", SMOOTH)
@pytest.mark.parametrize("spoil", [lambda g: g * [1, -1], lambda g: g * [1, 0], lambda g: g + np.array([0, 3])])
def test_a_wrong_gradient_is_named(method, spoil):
    result = tw.minimize(rosenbrock, START, method=method, grad=lambda x: spoil(rosenbrock_gradient(x)))
    assert (result.status, result.success) == ("wrong_gradient", False)
    assert "x[1]" in result.message


@pytest.mark.parametrize("method", SMOOTH)
def test_a_gradient_of_nan_gives_no_false_success(method):
    result = tw.minimize(rosenbrock, START, method=method, grad=lambda x: x * np.nan)
    assert np.isfinite(result.fun) and (not result.success or result.fun < 1e-10)
    assert "objective is NaN" not in result.message


def test_a_loose_tolerance_saves_evaluations():
    loose, tight = (tw.minimize(rosenbrock, START, method="nelder-mead", tol=tol) for tol in (1e-3, 1e-10))
    assert loose.success and loose.nfev < tight.nfev
    assert_allclose(loose.x, 1, 1e-2)


@pytest.mark.parametrize(
    ("options", "words"),
    [
        ({"f": 3}, "f must be a function"),
        ({"x0": []}, "empty"),
        ({"x0": [1, np.nan]}, r"x0\[1\] is nan"),
        ({"x0": [1j, 2]}, "real"),
        ({"x0": [[1], [2, 3]]}, "real"),
        ({"method": "simplex"}, "nelder-mead"),
        ({"method": "lm"}, "least_squares"),
        ({"bounds": [(0, 1)] * 3}, "each of the 2"),
        ({"bounds": (0, 2)}, r"x0\[0\] is -1.2, outside"),
        ({"bounds": (2, -2)}, "leave no value"),
        ({"bounds": (np.nan, 2)}, "bounds"),
        ({"tol": 0}, "tol"),
        ({"target": np.nan}, "target"),
        ({"max_iter": -1}, "max_iter"),
        ({"max_evals": 2.5}, "max_evals"),
        ({"max_time": 0}, "max_time"),
        ({"callback": 1}, "callback"),
        ({"grad": "2-point"}, "grad"),
        ({"grad": True}, "pair"),
        ({"grad": lambda x: [1, 2, 3]}, r"grad returned the shape \(3,\)"),
        ({"hess": lambda x: x}, "hess returned the shape"),
        ({"f": lambda x: x}, "least_squares"),
        ({"f": lambda x: None}, "None"),
        ({"f": lambda x: x[0] + 1j}, "real"),
        ({"f": lambda x: (1.0, x)}, "grad=True"),
    ],
)
def test_a_bad_argument_is_named(options, words):
    with pytest.raises(tw.InputError, match=words):
        tw.minimize(**{"f": rosenbrock, "x0": START} | options)


@pytest.mark.parametrize(
    ("kind", "name", "value"),
    [(tw.GradientDescent, "learning_rate", 0), (tw.GradientDescent, "momentum", 1), (tw.LBFGS, "memory", 0)],
)
def test_a_bad_setting_is_named(kind, name, value):
    with pytest.raises(tw.InputError, match=name):
        kind(**{name: value})


@pytest.mark.parametrize(("method", "most_vectors"), [(None, 70), ("cg", 50)])
def test_a_million_variables_in_linear_memory(method, most_vectors):
    weights = np.tile([1.0, 3.0], 500_000)

    def f(x):
        gradient = weights * (x - 2)
        return np.einsum("i,i", gradient, x - 2) / 2, gradient

    tracemalloc.start()
    try:
        result = tw.minimize(f, np.ones(10**6), grad=True, method=method)
        peak = tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()
    assert result.success and np.abs(result.x - 2).max() < 1e-6
    assert peak < most_vectors * weights.nbytes


@pytest.mark.parametrize("method", ["bfgs", "nelder-mead", tw.Newton(pure=True), "lm"], ids=str)
def test_dense_methods_refuse_too_many_variables(method):
    solver, values = tw.least_squares if method == "lm" else tw.minimize, [1.0]

    def f(x):
        assert values, "the run went on beyond the start"
        return values.pop()

    with pytest.raises(tw.InputError, match="lbfgs"):
        solver(f, np.zeros(10_001), method=method)
