"""Tracing never changes an answer: the fit is that of the function as Python runs it."""

import functools
import math

import numpy as np
import pytest
from scipy import special
from scipy.integrate import solve_ivp
from support import DECAY_TRUTH, decay, noise, report, sample, scipy_fit

import thalweg as tw

X = np.linspace(0, 10, 60)
TRUTH = {"a": 3.0, "k": 0.7}
SETTINGS = {}


def in_place(x, a, k):
    x -= 1
    x *= -k
    return a * np.exp(x)


def accumulating(x, a, k):
    total = np.zeros_like(x)
    for n in (1, 2):
        total += a / n * np.exp(-n * k * x)
    return total


def aliasing(x, a, k):
    curve = a * np.exp(-k * x)
    same = curve
    curve *= 2
    return same + curve


def reusing_an_array(x, a, k):
    t = np.array(x)
    first = np.exp(-k * t)
    t *= 0.1
    return a * first + k * t


def assigning(x, a, k):
    curve = a * np.exp(-k * x)
    curve[x > 8] = 0
    return curve


def branching(x, a, k):
    return a * np.exp(-k * x) if k > 0.5 else a / (1 + k * x)


def checking_types(x, a, k):
    return a * np.exp(-k * x) * (2 if isinstance(k, float) else 1)


def catching(x, a, k):
    try:
        k = math.sqrt(k)
    except Exception:
        k = 1.0
    return a * np.exp(-k * x)


COMPILED = {
    "special": lambda x, a, k: a * special.erfc(k * x) + special.j0(k * x) + special.expit(x - a),
    "where": lambda x, a, k: np.where((x > 2) & ~(x > 9), a * np.exp(-k * (x - 2)), a),
    "clip": lambda x, a, k: np.clip(k * x, None, a),
    "select": lambda x, a, k: np.select([x < 3, x < 6], [a, k * x], default=a * k),
    "polyval": lambda x, a, k: np.polyval([k, 0, a], x),
    "asarray": lambda x, a, k: a * np.exp(-k * np.asarray(x, dtype=float)),
    "centred": lambda x, a, k: a * np.tanh(k * (x - x.mean())),
    "first row": lambda x, a, k: a * np.exp(-k * (x - x[0])),
    "sum of booleans": lambda x, a, k: a * np.exp(-k * x) * ((x > 1) | (x > 2)),
    "accumulating": accumulating,
}
CALLED = {
    "math": lambda x, a, k: np.array([a * math.exp(-k * t) for t in x]),
    "convolution": lambda x, a, k: np.convolve(a * np.exp(-k * x), [0.25, 0.5, 0.25], "same"),
    "cumulative": lambda x, a, k: np.cumsum(a * np.exp(-k * x)),
    "normalised": lambda x, a, k: a * np.exp(-k * x) / np.exp(-k * x).mean(),
    "branching": branching,
    "checking types": checking_types,
    "catching": catching,
}
EITHER = {
    "in place": in_place,
    "aliasing": aliasing,
    "reusing an array": reusing_an_array,
    "assigning": assigning,
    "added booleans": lambda x, a, k: a * np.exp(-k * x) * ((x > 1) + (x > 2)),
    "vectorized": np.vectorize(lambda x, a, k: a * math.exp(-k * x)),
    "piecewise": lambda x, a, k: np.piecewise(x, [x < 2], [a, lambda t: a * np.exp(-k * (t - 2))]),
}
FUNCTIONS = COMPILED | CALLED | EITHER


@pytest.mark.parametrize("start", [None, [2.5, 0.8]], ids=["no start", "start"])
@pytest.mark.parametrize("name", FUNCTIONS)
def test_the_fit_is_that_of_the_real_function(name, start):
    function, x = FUNCTIONS[name], X.copy()
    y = function(X.copy(), *TRUTH.values()) + noise(60)
    params, cov = scipy_fit(lambda x, *p: function(x.copy(), *p), X, y, TRUTH)
    result = tw.fit(function, x, y, start=start, n_params=2)
    assert list(result.params.values()) == pytest.approx(list(params.values()), rel=1e-6)
    assert list(result.stderr.values()) == pytest.approx(np.diag(cov) ** 0.5, rel=1e-4)
    assert (x == X).all()
    if name not in EITHER:
        assert ("called as it is, with finite differences" in report(result)) == (name in CALLED)


@pytest.mark.parametrize("tolerance", [1e-4, 1e-10])
def test_a_differential_equation_is_fitted_as_well_as_it_is_solved(tolerance):
    def solved(x, a, k):
        return solve_ivp(lambda t, y: -k * y, (0, 10), [a], t_eval=x, rtol=tolerance, atol=1e-12).y[0]

    y = 3 * np.exp(-0.7 * X) + noise(60)
    params, cov = scipy_fit(Decay(), X, y, TRUTH)
    result = tw.fit(solved, X, y, start=[2, 1])
    assert result.params == pytest.approx(params, rel=100 * tolerance + 1e-7)
    assert list(result.stderr.values()) == pytest.approx(np.diag(cov) ** 0.5, rel=0.01)
    assert "called as it is" in report(result)


@pytest.mark.parametrize(
    ("name", "cause"),
    [
        ("math", "math module"),
        ("convolution", "convolve"),
        ("cumulative", "cumsum"),
        ("normalised", "mean"),
        ("branching", "branches"),
        ("checking types", "other values"),
    ],
)
def test_jit_true_raises_and_names_the_operation(name, cause):
    with pytest.raises(tw.TraceError, match=cause):
        tw.fit(CALLED[name], X, CALLED[name](X, **TRUTH), jit=True)


@pytest.mark.parametrize(
    "values",
    [(1.0, 2.0), (0.123, 0.456), (np.ones(60), np.linspace(1, 2, 60))],
    ids=["whole", "real", "array"],
)
def test_a_changed_global_is_seen(values, monkeypatch):
    def model(x, a, k):
        return SETTINGS["gain"] * a * np.exp(-k * x)

    for value in values:
        monkeypatch.setitem(SETTINGS, "gain", value)
        assert tw.fit(model, X, value * 3 * np.exp(-0.7 * X), jit=True).params == pytest.approx(TRUTH)


@pytest.mark.filterwarnings("ignore::thalweg.FitWarning")
def test_random_numbers_are_not_frozen_into_a_trace():
    rng = np.random.default_rng(0)

    def noisy(x, a, k):
        return a * np.exp(-k * x) + rng.normal(0, 1e-7, len(x))

    result = tw.fit(noisy, X, 3 * np.exp(-0.7 * X) + noise(60), start=[2, 1])
    assert "called as it is" in report(result)
    assert result.params == pytest.approx(TRUTH, rel=0.02)


def test_a_trace_is_checked_at_the_solution_too():
    def capped(x, a, k):
        return (min(a, 2.0) if isinstance(a, float) else a) * np.exp(-k * x)

    y = 3 * np.exp(-0.7 * X)
    with pytest.raises(tw.TraceError, match="other values"):
        tw.fit(capped, X, y, start=[1, 1], jit=True)


@pytest.mark.parametrize("function", [COMPILED["centred"], CALLED["convolution"]], ids=["centred", "convolution"])
@pytest.mark.parametrize("size", [60, 12_000])
def test_a_model_that_is_not_pointwise_gets_all_of_x_in_its_order(function, size):
    x, seen = np.random.default_rng(0).uniform(0, 10, size), []

    def watched(given, a, k):
        if isinstance(given, np.ndarray):
            seen.append(np.array_equal(given, x))
        return function(given, a, k)

    y = np.where(x < 2, np.nan, function(x, **TRUTH))
    result = tw.fit(watched, x, y)
    assert seen and all(seen)
    assert result.params == pytest.approx(TRUTH)
    assert (np.isnan(result.residuals) == (x < 2)).all()


def test_a_black_box_gets_plain_floats_within_its_bounds():
    calls = []

    def watched(x, a, k, c):
        calls.append((a, k, c))
        return decay(x, a, k, c)

    result = tw.fit(watched, *sample(decay, DECAY_TRUTH), bounds={"a": (0, 2.5), "k": (0.1, 2)}, jit=False)
    assert result.params["a"] == 2.5
    assert all(isinstance(value, float) for call in calls for value in call)
    assert all(0 <= a <= 2.5 and 0.1 <= k <= 2 and math.isfinite(c) for a, k, c in calls)


def test_a_black_box_may_return_the_same_buffer_each_time():
    buffer = np.empty(60)
    result = tw.fit(lambda x, a, k: np.multiply(a, np.exp(-k * x), out=buffer), X, 3 * np.exp(-0.7 * X))
    assert result.params == pytest.approx(TRUTH)


@pytest.mark.parametrize(("error", "after"), [(KeyError("gain"), 0), (ValueError("bad"), 0), (OSError(), 20)])
def test_a_functions_exception_comes_out_as_it_is(error, after):
    calls = []

    def failing(x, a, k):
        calls.append(float(k))
        if len(calls) > after:
            raise error
        return a * np.exp(-k * x)

    with pytest.raises(type(error)) as caught:
        tw.fit(failing, X, np.exp(-X))
    assert caught.value is error


class Decay:
    def __call__(self, x, a, k):
        return a * np.exp(-k * x)


@pytest.mark.parametrize("model", [Decay(), Decay().__call__, functools.partial(decay, c=0)])
def test_any_callable_is_a_model(model):
    assert tw.fit(model, X, 3 * np.exp(-0.7 * X), jit=True).params == pytest.approx(TRUTH)
