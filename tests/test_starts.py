"""A start is a hint: it saves the search when it is right, and does no harm when it is wrong."""

import numpy as np
import pytest
from support import (
    DECAY,
    DECAY_TRUTH,
    PEAK,
    PEAK_TRUTH,
    WAVE,
    WAVE_TRUTH,
    decay,
    noise,
    peak,
    report,
    sample,
    scipy_fit,
    wave,
)  # fmt: skip

import thalweg as tw

X, Y = sample(wave, WAVE_TRUTH)
BEST, _ = scipy_fit(wave, X, Y, WAVE_TRUTH)
POOR = {"a": 1, "w": 11.0, "phi": 0, "c": 0}


@pytest.mark.parametrize("jit", [True, False])
def test_a_good_start_is_not_widened_and_the_report_says_so(jit):
    result = tw.fit(wave, X, Y, start=[1, 3.9, 1.2, 0], jit=jit)
    assert result.params == pytest.approx(BEST)
    assert not result.searched
    assert "No wider search was made" in report(result)


@pytest.mark.parametrize("jit", [True, False])
def test_a_poor_start_is_beaten_and_its_minimum_is_listed(jit):
    local = tw.fit(wave, X, Y, start=POOR, search="local", jit=jit)
    result = tw.fit(wave, X, Y, start=POOR, jit=jit)
    assert result.params == pytest.approx(BEST)
    assert local.rss > 100 * result.rss
    assert pytest.approx(local.rss) in [minimum.rss for minimum in result.minima]


@pytest.mark.parametrize("start", [{"a": 1}, {"w": 0.1}, {"w": 4, "phi": -2}, [0, 0, 0, 0], [1e8] * 4])
def test_partial_and_senseless_starts_reach_the_best_fit(start):
    assert tw.fit(WAVE, X, Y, start=start).rss == pytest.approx(np.sum((Y - wave(X, **BEST)) ** 2))


@pytest.mark.parametrize("method", ["lm", tw.LevenbergMarquardt()])
def test_a_named_method_is_local_only_with_a_start(method):
    assert not tw.fit(WAVE, X, Y, start=POOR, method=method).searched
    assert tw.fit(WAVE, X, Y, method=method).params == pytest.approx(BEST)
    assert tw.fit(WAVE, X, Y, start=POOR, method=method, search="global").params == pytest.approx(BEST)


def test_a_global_search_can_be_forced():
    result = tw.fit(WAVE, X, Y, start=BEST, search="global")
    assert result.searched
    assert result.params == pytest.approx(BEST)


@pytest.mark.parametrize("shuffled", [False, True])
def test_a_start_on_the_lesser_of_two_peaks_is_widened(shuffled):
    x = np.linspace(0, 10, 200)
    x = np.random.default_rng(0).permutation(x) if shuffled else x
    y = peak(x, 1.6, 2.5, 0.5, 0) + peak(x, 2, 7.5, 0.5, 0) + noise(200)
    assert tw.fit(PEAK, x, y, start=[1.6, 2.5, 0.5, 0]).params["m"] == pytest.approx(7.5, abs=0.02)


@pytest.mark.parametrize(("size", "weighted"), [(12, False), (100, False), (100, True), (1000, False)])
def test_a_right_fit_is_hardly_ever_widened(size, weighted):
    # At one in 10^4, more than three of 5,000 would come about once in 500 such tests.
    x, rng = np.linspace(0, 10, size), np.random.default_rng(size)
    curve, sigma = decay(x, **DECAY_TRUTH), 0.01 + 0.005 * x if weighted else None
    draws = (rng.normal(curve, sigma if weighted else 0.03) for _ in range(5000))
    assert sum(tw.fit(DECAY, x, y, start=DECAY_TRUTH, sigma=sigma).searched for y in draws) <= 3


def test_bounds_confine_the_search():
    x, y = sample(peak, PEAK_TRUTH, 200)
    result = tw.fit(PEAK, x, y + peak(x, 1.8, 2, 0.5, 0), bounds={"m": (0, 4), "s": (0, 1)})
    assert result.params["m"] == pytest.approx(2, abs=0.1)
    assert all(0 <= minimum.params["m"] <= 4 for minimum in result.minima)


@pytest.mark.parametrize(
    ("formula", "curve", "truth"),
    [
        (PEAK, peak(X, -1, 3, 0.3, 5), {"a": -1, "m": 3, "s": 0.3, "c": 5}),
        ("a*x^p + c", 2 * X**1.7 - 3, {"a": 2, "p": 1.7, "c": -3}),
        ("a*exp(k*x) + c", 0.01 * np.exp(0.8 * X) + 1, {"a": 0.01, "k": 0.8, "c": 1}),
        ("a*x + b*max(x - m, 0)", X - 3 * np.maximum(X - 6.2, 0), {"a": 1, "b": -3, "m": 6.2}),
        ("a*abs(x - m) + c", 2 * np.abs(X - 3.3) + 1, {"a": 2, "m": 3.3, "c": 1}),
        ("a*sinc(w*(x - m))", 2 * np.sinc(1.3 * (X - 4)), {"a": 2, "w": 1.3, "m": 4}),
        (
            "a*exp(-k*x)*cos(w*x + p)",
            2 * np.exp(-0.3 * X) * np.cos(7 * X - 2),
            {"a": 2, "k": 0.3, "w": 7, "p": -2},
        ),
    ],
    ids=["dip", "power", "growth", "breakpoint", "vee", "sinc", "ringing"],
)
def test_exact_data_gives_back_its_parameters(formula, curve, truth):
    assert tw.fit(formula, X, curve).params == pytest.approx(truth, rel=1e-8)


@pytest.mark.parametrize("start", [None, [1, 2.0, 0]])
@pytest.mark.parametrize("step", ["heaviside(x - m, 1)", "(x > m)", "where(x < m, 0, 1)"])
def test_a_step_is_placed_between_the_right_points(step, start):
    y = 2.0 * (X > 6.3) + noise(80)
    result = tw.fit(f"a*{step} + c", X, y, start=start)
    assert X[X < 6.3].max() < result.params["m"] < X[X > 6.3].min()
    assert result.params["a"] == pytest.approx(y[X > 6.3].mean() - y[X < 6.3].mean())
    assert [verdict.kind for verdict in result.verdicts] == ["jump"]
