"""The answer moves with the units and the origin of x and y, and changes in no other way."""

import numpy as np
import pytest
from hypothesis import example, given, settings
from hypothesis import strategies as st
from support import noise, peak, scipy_fit, wave

import thalweg as tw

X = np.linspace(0, 10, 80)
POWERS = st.floats(-12, 12)

# Each model's true values, and the powers of the units of x and y in each parameter.
MODELS = {
    "peak": (peak, {"a": 2, "m": 6, "s": 0.6, "c": 0.3}, [0, 1, 1, 0], [1, 0, 0, 1]),
    "wave": (wave, {"a": 1.5, "w": 4, "phi": 1, "c": 0.4}, [0, -1, 0, 0], [1, 0, 0, 1]),
    "decay": (lambda x, a, t, c: a * np.exp(-x / t) + c, {"a": 3, "t": 2, "c": 1}, [0, 1, 0], [1, 0, 1]),
    "sigmoid": (
        lambda x, a, k, m: a / (1 + np.exp(-k * (x - m))),
        {"a": 2, "k": 1.5, "m": 4},
        [0, -1, 1],
        [1, 0, 0],
    ),
}


@pytest.mark.parametrize("name", MODELS)
@pytest.mark.parametrize("route", ["search", "start", "black box"])
@settings(max_examples=8)
@given(POWERS, POWERS)
@example(-30, 60)
@example(30, -60)
def test_values_and_errors_scale_with_the_units(name, route, x_power, y_power):
    model, truth, in_x, in_y = MODELS[name]
    y = model(X, **truth) + noise(80)
    params, cov = scipy_fit(model, X, y, truth)
    factors = 10.0 ** (x_power * np.array(in_x) + y_power * np.array(in_y))
    start = None if route == "search" else 1.02 * factors * list(truth.values())

    result = tw.fit(model, X * 10.0**x_power, y * 10.0**y_power, start=start, jit=route != "black box")

    assert result.searched == (start is None)
    assert list(result.params.values()) / factors == pytest.approx(list(params.values()), rel=1e-6)
    assert list(result.stderr.values()) / factors == pytest.approx(np.diag(cov) ** 0.5, rel=1e-4)


@pytest.mark.parametrize("jit", [True, False])
@pytest.mark.parametrize(("x_origin", "y_origin"), [(2024, 0), (-1.7e9, 0), (0, 1e7), (1e6, -1e6)])
def test_a_peak_is_found_far_from_the_origin(x_origin, y_origin, jit):
    model, truth, *_ = MODELS["peak"]
    y = model(X, **truth) + noise(80)
    params, cov = scipy_fit(model, X, y, truth)
    result = tw.fit(model, X + x_origin, y + y_origin, jit=jit)
    moved = params | {"m": params["m"] + x_origin, "c": params["c"] + y_origin}
    assert result.params == pytest.approx(moved, abs=1e-4, rel=0)
    assert list(result.stderr.values()) == pytest.approx(np.diag(cov) ** 0.5, rel=1e-2)


@pytest.mark.parametrize("origin", [2024, 2.46e6, 1.7e9])
def test_a_wave_is_found_far_from_the_origin(origin):
    model, truth, *_ = MODELS["wave"]
    y = model(X, **truth) + noise(80)
    params, cov = scipy_fit(model, X, y, truth)
    result = tw.fit(model, X + origin, y)
    assert result.params["w"] == pytest.approx(params["w"], rel=1e-5)
    assert result.stderr["w"] == pytest.approx(cov[1, 1] ** 0.5, rel=1e-2)


@given(POWERS, POWERS)
def test_a_parameter_may_have_any_unit(first, second):
    u, v = 10.0**first, 10.0**second
    result = tw.fit(f"{u}*a*exp(-{v}*k*x)", X, 3 * np.exp(-0.7 * X))
    assert (result.params["a"] * u, result.params["k"] * v) == pytest.approx((3, 0.7))
