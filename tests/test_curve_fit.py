"""SciPy's calls: its own tests of curve_fit, and our methods within its minimize."""

import inspect
import pickle
import warnings
from itertools import product

import numpy as np
import pandas as pd
import pytest
import scipy.optimize as scipy
from numpy.testing import assert_allclose
from scipy.optimize.tests import test_minpack
from support import DECAY_TRUTH, WAVE_TRUTH, decay, sample, wave

import thalweg as tw

X, Y = sample(decay, DECAY_TRUTH)
# Each is explained in docs/moving.md.
DIFFERENT = {"test_gh13670", "test_gh4555b"}


def scipys_cases():
    for name, test in inspect.getmembers(test_minpack.TestCurveFit, inspect.isfunction):
        marks = [mark.args for mark in getattr(test, "pytestmark", []) if mark.name == "parametrize"]
        if name.startswith("test_"):
            for values in product(*(choices for _, choices in marks)):
                yield name, dict(zip((argument for argument, _ in marks), values, strict=True))


def test_scipys_own_tests_pass(monkeypatch):
    monkeypatch.setattr(test_minpack, "curve_fit", tw.curve_fit)
    monkeypatch.setattr(scipy, "curve_fit", tw.curve_fit)
    cases, failures = list(scipys_cases()), {}
    for name, arguments in cases:
        suite = test_minpack.TestCurveFit()
        suite.setup_method()
        try:
            getattr(suite, name)(**arguments)
        except (Exception, pytest.fail.Exception) as error:
            if "nan_policy must be one of {" not in str(error):  # SciPy 1.13 puts None in quotes
                failures[name] = repr(error)[:300]
    assert len(cases) > 30
    assert {name: why for name, why in failures.items() if name not in DIFFERENT} == {}


@pytest.mark.parametrize(
    "options",
    [
        {},
        {"sigma": X + 1},
        {"sigma": X + 1, "absolute_sigma": True},
        {"bounds": (0, 10)},
        {"maxfev": 10_000, "ftol": 1e-12},
        {"sigma": np.where(X > 9, np.inf, 1)},
        {"method": "trf", "x_scale": "jac"},
    ],
)
@pytest.mark.parametrize("x", [X, X.tolist(), pd.Series(X, index=np.arange(80) + 5)])
def test_the_answers_are_scipys(x, options):
    for ours, theirs in zip(
        *(fit(decay, x, Y, (2, 1, 1), **options) for fit in (tw.curve_fit, scipy.curve_fit)), strict=True
    ):
        assert_allclose(ours, theirs, rtol=2e-4)


@pytest.mark.parametrize("loss", ["soft_l1", "huber", "cauchy", "arctan"])
def test_scipys_losses_at_its_scale(loss):
    y, options = Y + 3 * (np.arange(80) % 9 == 4), {"loss": loss, "f_scale": 0.05, "method": "trf"}
    assert_allclose(
        *(fit(decay, X, y, (3, 0.7, 0.5), **options)[0] for fit in (tw.curve_fit, scipy.curve_fit)), rtol=1e-4
    )


@pytest.mark.parametrize(
    ("model", "x"),
    [
        (lambda x, a, k, c: decay(x["t"], a, k, c), {"t": X}),
        (lambda x, a, k, c: decay(x.values, a, k, c), pd.Series(X)),
        (lambda _, a, k, c: decay(X, a, k, c), None),
        (lambda x, a, k, c: decay(x[::2], a, k, c), X.repeat(2)),
        (lambda x, a, k, c: decay(x[0] + x[1], a, k, c), (X / 2, X / 2)),
    ],
)
def test_xdata_may_be_anything(model, x):
    assert_allclose(tw.curve_fit(model, x, Y)[0], scipy.curve_fit(decay, X, Y)[0], rtol=1e-5)


def test_a_start_is_local_unless_it_fails():
    x, y = sample(wave, WAVE_TRUTH)
    assert_allclose(tw.curve_fit(wave, x, y)[0], list(WAVE_TRUTH.values()), atol=0.02)
    assert abs(tw.curve_fit(wave, x, y, [1, 1, 0, 0])[0][1]) < 2
    assert_allclose(tw.curve_fit(decay, X + 1, Y, [1, 1e4, 0])[0][1], 0.7, rtol=0.02)


def test_failures_are_scipys_exceptions_and_warnings():
    with pytest.raises(RuntimeError, match="Optimal parameters not found"):
        tw.curve_fit(decay, X, Y, [1, 5, 0], maxfev=5)
    with pytest.raises(TypeError, match="maxiter"):
        tw.curve_fit(decay, X, Y, maxiter=5)
    with pytest.warns(scipy.OptimizeWarning, match="run away"):
        assert np.isinf(tw.curve_fit(decay, X, X, [1, 1, 1])[1]).all()


def test_the_full_output_factors_the_jacobian():
    popt, pcov, info, message, flag = tw.curve_fit(decay, X, Y, [2, 1, 0], absolute_sigma=True, full_output=True)
    assert_allclose(info["fvec"], decay(X, *popt) - Y, atol=1e-12)
    factor = np.triu(info["fjac"].T[:3])
    assert_allclose(np.linalg.inv(factor.T @ factor), pcov, rtol=1e-8)
    assert flag == 1 and "Converged" in message and info["nfev"] > 0


@pytest.mark.parametrize(
    "method", [tw.BFGS(), tw.NelderMead(), tw.Newton(), tw.DifferentialEvolution(), tw.Portfolio()]
)
def test_our_methods_serve_scipys_minimize(method):
    seen = []
    result = scipy.minimize(
        scipy.rosen, [-1.2, 1], method=method, jac=scipy.rosen_der, bounds=[(-2, 2)] * 2, callback=seen.append
    )
    assert isinstance(result, scipy.OptimizeResult) and (result.success, result.status) == (True, 0)
    assert_allclose(result.x, 1, atol=1e-5)
    assert seen[0].shape == (2,)


def test_scipys_options_constraints_and_hopping():
    line = {"type": "eq", "fun": lambda x: x[0] + x[1] - 1}
    assert_allclose(
        scipy.minimize(lambda x, k: k * x @ x, [2, 0], (3,), tw.BFGS(), constraints=line, tol=1e-6).x, 0.5, atol=1e-5
    )
    assert scipy.minimize(scipy.rosen, [-1.2, 1], method=tw.BFGS(), options={"maxiter": 2}).status == 1
    with pytest.raises(tw.InputError, match="maxcor"):
        scipy.minimize(scipy.rosen, [-1.2, 1], method=tw.BFGS(), options={"gtol": 1e-3, "maxcor": 3})
    with warnings.catch_warnings(action="ignore"):
        assert scipy.basinhopping(scipy.rosen, [0, 0], 2, minimizer_kwargs={"method": tw.LBFGS()}).fun < 1e-12


def test_results_have_scipys_fields():
    result = tw.minimize(lambda x: scipy.rosen(x), [-1.2, 1])
    assert result["x"] is result.x and "nit" in result and result.njev == result.ngev and dict(result)["success"]
    assert_allclose(result.jac, 0, atol=1e-5)
    assert_allclose(result.hess_inv, np.linalg.inv(scipy.rosen_hess([1, 1])), rtol=1e-3)
    assert pickle.loads(pickle.dumps(result)).fun == result.fun
    ours, theirs = (solve(lambda p: decay(X, *p) - Y, [2, 1, 0]) for solve in (tw.least_squares, scipy.least_squares))
    assert ours.cost == pytest.approx(theirs.cost)
    assert_allclose(ours.jac, theirs.jac, atol=1e-5)


def falling(x, a, k, c):
    return a * np.exp(-k * x) + c


TIMES = np.linspace(0, 10, 40)
FALLEN = falling(TIMES, 3, 0.5, 1) + np.random.default_rng(0).normal(0, 0.01, 40)


@pytest.mark.parametrize(("error", "least"), [(AssertionError, 0), (RuntimeError, -3)])
def test_a_model_that_refuses_some_parameters_needs_no_start(error, least):
    def guarded(x, a, k, c):
        if not (a > least and 3 > k > least):
            raise error
        return falling(x, a, k, c)

    assert tw.curve_fit(guarded, TIMES, FALLEN)[0] == pytest.approx([3, 0.5, 1], rel=0.02)


def test_a_start_at_which_a_term_has_vanished_is_not_kept():
    assert tw.curve_fit(falling, 1000 * TIMES, FALLEN, [1, 1, 1])[0] == pytest.approx([3, 5e-4, 1], rel=0.02)


def test_masked_rows_are_left_out():
    spoilt = np.ma.masked_greater(np.where(TIMES > 9, 99, FALLEN), 50)
    expected = scipy.curve_fit(falling, TIMES[TIMES <= 9], FALLEN[TIMES <= 9], [1, 1, 1])[0]
    assert tw.curve_fit(falling, TIMES, spoilt, [1, 1, 1])[0] == pytest.approx(expected)


def test_an_angle_that_has_no_effect_at_the_start_stays_put_until_it_has():
    def spot(xy, height, wide, tall, angle):
        cosine, sine = np.cos(float(angle)), np.sin(float(angle))
        along, across = cosine * xy[0] + sine * xy[1], cosine * xy[1] - sine * xy[0]
        return height * np.exp(-((along / wide) ** 2) - (across / tall) ** 2)

    xy = np.mgrid[-9:9, -8:8].reshape(2, -1)
    z = spot(xy, 3, 3, 5, 0.3) + np.random.default_rng(0).normal(0, 0.1, xy.shape[1])
    found, covariance = tw.curve_fit(spot, xy, z, [3, 3, 3, 0])
    best, expected = scipy.curve_fit(spot, xy, z, [3, 3, 5, 0.3])
    assert_allclose(spot(xy, *found), spot(xy, *best), atol=1e-4)
    assert_allclose(np.sort(np.diag(covariance)), np.sort(np.diag(expected)), rtol=1e-2)


def test_a_mask_excuses_only_what_it_hides():
    x, y = np.arange(6.0), np.ma.masked_array([0, 2, np.nan, 6, 99, 10], [0, 0, 0, 0, 1, 0])
    for policy in (None, "raise"):
        with pytest.raises(ValueError, match="infs or NaNs"):
            tw.curve_fit(lambda x, a: a * x, x, y, nan_policy=policy)
    assert tw.curve_fit(lambda x, a: a * x, x, y, nan_policy="omit")[0] == pytest.approx([2])


@pytest.mark.parametrize("term", [lambda b: 0 * b + 3, int], ids=["unused", "whole"])
def test_a_parameter_without_a_slope_keeps_its_start_and_spoils_no_other(term):
    x = np.linspace(0, 5, 50)
    y = 2 * x + 3 + np.random.default_rng(0).normal(0, 0.01, 50)
    with pytest.warns(scipy.OptimizeWarning):
        found, _ = tw.curve_fit(lambda x, a, b: a * x + term(b), x, y, [1, 3.005])
    assert found == pytest.approx([x @ (y - 3) / (x @ x), 3.005], rel=1e-9)
