"""Constraints and whole numbers, in local and in global search."""

import itertools

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from landscapes import BOX, METHODS, Watched, bowl, rastrigin
from scipy import optimize
from scipy.optimize import LinearConstraint, NonlinearConstraint

import thalweg as tw

every_method = pytest.mark.parametrize("method", METHODS)


def hs71(x):
    return x[0] * x[3] * (x[0] + x[1] + x[2]) + x[2]


HS71 = {
    "bounds": [(1, 5)] * 4,
    "constraints": [NonlinearConstraint(np.prod, 25, np.inf), {"type": "eq", "fun": lambda x: x @ x - 40}],
}
HS71_BEST = 17.0140172891563


@pytest.mark.parametrize("method", [None, "lbfgs", "cg", "newton", "nelder-mead"])
@pytest.mark.parametrize("wrap", [lambda f: f, tw.jit])
def test_hock_and_schittkowski_71_from_its_start(method, wrap):
    result = tw.minimize(wrap(hs71), [1, 5, 5, 1], method=method, **HS71)
    assert result.success and result.fun == pytest.approx(HS71_BEST, rel=1e-8) and result.violation < 1e-9


@every_method
def test_the_same_with_no_start(method):
    result = tw.minimize(hs71, method=method, rng=0, **HS71)
    assert result.success and result.fun == pytest.approx(HS71_BEST, rel=1e-8)


@every_method
def test_a_thin_crescent(method):
    rules = NonlinearConstraint(lambda x: [np.sum((x - 5) ** 2), np.sum((x - [6, 5]) ** 2)], [100, 0], [np.inf, 82.81])
    f = lambda x: (x[0] - 10) ** 3 + (x[1] - 20) ** 3  # noqa: E731
    result = tw.minimize(f, bounds=[(13, 100), (0, 100)], constraints=rules, method=method, rng=0)
    assert result.success and result.fun == pytest.approx(-6961.81387558, rel=1e-8)


@pytest.mark.parametrize(
    "rule",
    [
        {"type": "ineq", "fun": lambda x, most: most - x.sum(), "args": (-3,)},
        {"type": "EQ", "fun": lambda x: 1e9 * (x.sum() + 3), "jac": lambda x: np.full(3, 1e9)},
        LinearConstraint(1e-9 * np.ones(3), ub=-3e-9),
        (NonlinearConstraint(np.sum, -7, -3), optimize.Bounds(-9, 9)),
    ],
)
@pytest.mark.parametrize(("scale", "shift"), [(1, 0), (1e-9, 0), (1e9, 0), (1, 1e4)])
def test_each_form_in_any_units(rule, scale, shift):
    result = tw.minimize(lambda x: scale * bowl(x) + shift, np.zeros(3), constraints=rule)
    assert result.success
    np.testing.assert_allclose(result.x, np.array([1.3, -2.1, 0.7]) - 2.9 / 3, atol=1e-5)
    assert result.x.sum() == pytest.approx(-3, abs=1e-10)


@given(st.integers(0, 10**6), st.integers(2, 6), st.integers(1, 5))
def test_convex_problems_agree_with_slsqp(seed, size, count):
    rng = np.random.default_rng(seed)
    root, centre, matrix = rng.normal(size=(size + 2, size)), 3 * rng.normal(size=size), rng.normal(size=(count, size))
    f = lambda x: np.sum((root @ (x - centre)) ** 2)  # noqa: E731
    rules = [LinearConstraint(matrix, ub=rng.random(count)), NonlinearConstraint(lambda x: x @ x, 0, 9)]
    expected = optimize.minimize(f, np.zeros(size), method="SLSQP", constraints=rules, tol=1e-12)
    result = tw.minimize(f, 3 * rng.normal(size=size), constraints=rules)
    assert result.success and result.violation < 1e-9
    assert result.fun == pytest.approx(expected.fun, rel=1e-6, abs=1e-8)


def test_a_start_on_a_constrained_maximum_is_left():
    result = tw.minimize(np.sum, [1.0, 1.0], constraints={"type": "eq", "fun": lambda x: x @ x - 2})
    assert result.success and result.x == pytest.approx([-1, -1])


@pytest.mark.parametrize("method", [None, *METHODS])
def test_with_nothing_feasible_the_least_infeasible_point_is_returned(method):
    rule = {"type": "ineq", "fun": lambda x: -1 - np.sum((x - 2) ** 2)}
    result = tw.minimize(bowl, np.zeros(3), bounds=BOX, constraints=rule, method=method, rng=0, max_evals=8000)
    assert (result.success, result.status, result.minima) == (False, "infeasible", [])
    assert result.violation == pytest.approx(1, abs=1e-6) and "misses by 1" in result.message


@pytest.mark.parametrize("method", [None, *METHODS])
def test_the_best_feasible_point_is_returned(method):
    f = Watched(rastrigin)
    result = tw.minimize(
        f, np.zeros(3), bounds=BOX, constraints=LinearConstraint([1, 1, 0], 0.5), method=method, rng=0, max_evals=3000
    )
    assert result.x[:2].sum() >= 0.5 - 1e-11 and result.nfev == len(f.values)
    assert result.fun <= min(value for x, value in zip(f.points, f.values, strict=True) if x[:2].sum() >= 0.5)


@pytest.mark.parametrize("method", [None, *METHODS])
@pytest.mark.parametrize("integers", [[0, 1], [True, True, False]])
def test_whole_and_continuous_variables_together(method, integers):
    f = Watched(lambda x: bowl(x) + 50 * (x[2] - x[0]) ** 2)
    result = tw.minimize(f, [-4.2, 4, 0], bounds=BOX, integers=integers, method=method, rng=0)
    assert result.success and result.x == pytest.approx([1, -2, 50.7 / 51])
    whole = np.array(f.points)[:, :2]
    assert (whole == whole.round()).all() and np.abs(whole).max() <= 5


def test_a_far_whole_minimum_is_reached_in_few_steps():
    result = tw.minimize(lambda x: (x[0] - 123456.4) ** 2 + (x[1] + 77) ** 2, [0, 0], integers=True)
    assert result.success and result.x.tolist() == [123456, -77] and result.nfev < 1000
    assert tw.minimize(np.sum, [0, 0], integers=True).status == "diverged"


@every_method
def test_a_knapsack(method):
    worth, weight = np.random.default_rng(4).integers(5, 40, (2, 12))
    choices = np.array(list(itertools.product((0, 1), repeat=12)))
    best = (choices @ worth)[choices @ weight <= 110].max()
    options = {"bounds": [(0, 1)] * 12, "integers": True, "constraints": LinearConstraint(weight, ub=110)}
    result = tw.minimize(lambda x: -worth @ x, method=method, rng=0, max_evals=20_000, **options)
    assert result.success and -result.fun == best


@pytest.mark.parametrize(
    ("options", "words"),
    [
        ({"constraints": bowl}, "must be a dict"),
        ({"constraints": {"type": "less", "fun": bowl}}, '"eq" or "ineq"'),
        ({"constraints": {"type": "eq", "fun": lambda x: None}}, "real numbers"),
        ({"constraints": LinearConstraint([1, 1], 0, 1)}, "2 columns"),
        ({"constraints": NonlinearConstraint(bowl, 2, 1)}, "leave no value"),
        ({"constraints": NonlinearConstraint(bowl, [0, 0], 1)}, "gives 1 values"),
        ({"integers": [3]}, "indices"),
        ({"integers": [1, 0, 1]}, "True or False"),
        ({"integers": True, "bounds": [(0.2, 0.8)] * 3}, "hold none"),
    ],
)
def test_bad_arguments(options, words):
    with pytest.raises(tw.InputError, match=words):
        tw.minimize(bowl, **{"bounds": BOX} | options)
