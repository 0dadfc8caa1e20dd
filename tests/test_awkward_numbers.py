"""Fits at the edge of what float64 and finite differences can resolve."""

import functools
import math

import numpy as np
import pytest
from support import DECAY, decay, noise

import thalweg as tw

X = np.linspace(0, 10, 60)
Y = decay(X, 2, 0.5, 1) + noise(60, 0.02)
SECONDS = np.linspace(0, 600, 150)
YEARS = np.arange(1990, 2024.0)


@pytest.mark.parametrize(
    ("formula", "x", "y"),
    [
        ("a*exp(k*x)", YEARS, np.exp(-0.45 * (YEARS - 1990))),
        ("a*exp(k*x)", YEARS, np.exp(0.45 * (YEARS - 1990))),
        ("a*exp(-x/tau) + c", 1.7e9 + SECONDS, 2 * np.exp(-SECONDS / 100) + noise(150, 0.01)),
        ("a + b*x + c*x^2", 1.7e9 + SECONDS, 2 * np.exp(-SECONDS / 100)),
    ],
)
def test_an_answer_beyond_float64_is_no_success_and_the_way_out_works(formula, x, y):
    with pytest.warns(tw.FitWarning, match="subtract an origin"):
        result = tw.fit(formula, x, y)
    assert result.status == "precision_lost"
    assert set(result.stderr.values()) == {math.inf}
    assert tw.fit(formula, x - x[0], y).rss < 0.5 * result.rss


@pytest.mark.parametrize(
    ("model", "x", "y", "options"),
    [
        (
            lambda x, a, w, p: a * np.sin(w * x + p),
            1e6 + SECONDS,
            2 * np.sin(0.1 * SECONDS + 1) + noise(150, 0.1),
            {"start": [2, 0.1, (1 - 1e5) % math.tau]},
        ),
        (lambda x, a, b, c: a * x * x + b * x + c, 2000 + 3 * X, X**2 + noise(60, 0.1), {}),
        (decay, X, Y, {"sigma": np.where(X == 0, 1e-9, 0.02)}),
        (decay, X, Y + 1e11, {"start": [2, 0.5, 1e11]}),
    ],
    ids=["far sine", "parabola in years", "pinned point", "huge offset"],
)
def test_finite_differences_give_the_errors_of_exact_derivatives(model, x, y, options):
    exact, differenced = (tw.fit(model, x, y, jit=jit, **options) for jit in (True, False))
    assert differenced.rss == pytest.approx(exact.rss, rel=1e-3)
    assert differenced.stderr == pytest.approx(exact.stderr, rel=1e-2)


@pytest.mark.parametrize("blunt", [lambda curve: curve.round(5), lambda curve: curve.astype(np.float32)])
def test_a_model_with_few_digits_still_gets_its_fit_and_errors(blunt):
    result = tw.fit(lambda x, a, k, c: blunt(decay(x, a, k, c)), X, Y, start=[1.5, 0.3, 0.8])
    exact = tw.fit(DECAY, X, Y)
    assert result.params == pytest.approx(exact.params, rel=1e-3)
    assert result.stderr == pytest.approx(exact.stderr, rel=1e-2)


@pytest.mark.parametrize("bounds", [None, {"P": (None, 2)}])
def test_uneven_sampling_finds_a_period_far_below_its_spacing(bounds):
    x = np.sort(np.random.default_rng(0).uniform(0, 1000, 80))
    result = tw.fit("a*sin(2*pi*x/P + p)", x, 2 * np.sin(math.tau * x / 1.37 + 1) + noise(80, 0.3), bounds=bounds)
    assert result.params["P"] == pytest.approx(1.37, rel=1e-4)


def test_the_shape_of_a_vanished_term_is_undetermined():
    result = tw.fit("a*sin(w*x + p) + c", X, np.full(60, 3.0))
    assert result.stderr["w"] == math.inf
    assert result.params["c"] == pytest.approx(3)


def test_a_whole_exponent_is_found_for_a_negative_base():
    assert tw.fit("a*x^p + c", X - 5, 3 * (X - 5) ** 2).params == pytest.approx({"a": 3, "p": 2, "c": 0}, abs=1e-9)


def test_parameters_that_a_partial_makes_keyword_only_are_fitted():
    result = tw.fit(functools.partial(decay, k=0.5), X, decay(X, 2, 0.5, 1))
    assert result.params == pytest.approx({"a": 2, "c": 1})


def test_a_grid_may_go_with_flattened_values():
    grid = np.meshgrid(X[:5], X[:6])
    result = tw.fit(lambda xy, a, b: (a * xy[0] + b * xy[1]).ravel(), grid, (2 * grid[0] + 3 * grid[1]).ravel())
    assert result.params == pytest.approx({"a": 2, "b": 3})


def test_a_complex_result_at_a_trial_is_only_a_failed_trial():
    result = tw.fit(lambda x, a, k: a * float(k) ** 0.5 * np.exp(-x / k), X, 6 * np.exp(-X / 4))
    assert result.params == pytest.approx({"a": 3, "k": 4})
