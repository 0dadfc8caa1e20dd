"""Among parameters that give the same curve, the fit returns those that a person would write."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from support import PEAK, PEAK_TRUTH, WAVE, WAVE_TRUTH, kinds, noise, peak, report, sample, wave

import thalweg as tw

X = np.linspace(0, 10, 101)
TWO_PEAKS = "a*exp(-(x - m)^2/(2*s^2)) + b*exp(-(x - n)^2/(2*t^2))"
TWO_PEAKS_Y = peak(X, 1, 3, 0.8, 0) + peak(X, 2, 7, 0.4, 0) + noise(101)
SEEDS = st.integers(0, 1000)


@given(st.floats(1, 29), st.floats(-3, 3), SEEDS)
def test_a_wave_has_a_positive_amplitude_the_lowest_alias_and_a_phase_within_a_turn(w, phi, rng):
    params = tw.fit(WAVE, X, wave(X, 1.5, w, phi, 0.4), rng=rng).params
    assert params == pytest.approx({"a": 1.5, "w": w, "phi": phi, "c": 0.4}, abs=1e-7)


@pytest.mark.parametrize("rng", range(4))
def test_a_black_box_gets_natural_answers_too(rng):
    found = tw.fit(wave, X, wave(X, 1.5, 9, -2, 0.4), jit=False, rng=rng).params
    assert found == pytest.approx({"a": 1.5, "w": 9, "phi": -2, "c": 0.4})
    assert tw.fit(peak, X, peak(X, **PEAK_TRUTH), jit=False, rng=rng).params == pytest.approx(PEAK_TRUTH)


@given(SEEDS)
def test_widths_and_areas_are_positive(rng):
    y = 3 / 0.5 / (1 + ((X - 4) / 0.5) ** 2)
    params = tw.fit("A/s/(1 + ((x - m)/s)^2)", X, y, rng=rng).params
    assert params == pytest.approx({"A": 3, "s": 0.5, "m": 4})


def test_a_period_is_the_longest_of_its_aliases():
    x = np.arange(60.0)
    params = tw.fit("a*cos(2*pi*(x - t0)/T)", x, 2 * np.cos(2 * np.pi * (x - 1) * (1 + 1 / 7))).params
    assert (params["a"], params["T"], params["t0"] % 7) == pytest.approx((2, 7, 1))


def test_bounds_choose_a_higher_alias():
    w = 4 + 2 * np.pi / 0.1
    params = tw.fit(WAVE, X, wave(X, 1.5, w, 1, 0), bounds={"w": (63, 90)}).params
    assert (params["a"], params["w"], params["phi"]) == pytest.approx((1.5, w, 1))


def test_under_uneven_sampling_the_highest_frequency_is_stated_and_bounds_override_it():
    x = np.sort(np.random.default_rng(0).uniform(0, 10, 100))
    result = tw.fit(WAVE, x, wave(x, 1.5, 45, 1, 0) + noise(100))
    assert result.params["w"] == pytest.approx(45, abs=0.01)
    limit = float(report(result).split("searched was at w = ")[1].split()[0].rstrip("."))
    assert limit > 45
    beyond = tw.fit(WAVE, x, wave(x, 1.5, 3 * limit, 1, 0), bounds={"w": (0, 4 * limit)})
    assert beyond.params["w"] == pytest.approx(3 * limit)


@given(SEEDS)
def test_like_terms_come_in_one_order(rng):
    peaks = tw.fit(TWO_PEAKS, X, TWO_PEAKS_Y, rng=rng).params
    assert peaks == pytest.approx({"a": 1, "m": 3, "s": 0.8, "b": 2, "n": 7, "t": 0.4}, abs=0.03)
    decays = tw.fit("a*exp(-x/s) + b*exp(-x/t)", X, 3 * np.exp(-X / 4) + np.exp(-2 * X), rng=rng).params
    assert decays == pytest.approx({"a": 1, "s": 0.5, "b": 3, "t": 4})


@pytest.mark.parametrize("search", ["auto", "global"])
def test_on_a_tie_the_starts_labelling_stays(search):
    start = {"a": 1.5, "m": 6.8, "s": 0.5, "b": 1.5, "n": 3.2, "t": 0.5}
    params = tw.fit(TWO_PEAKS, X, TWO_PEAKS_Y, start=start, search=search).params
    assert (params["m"], params["n"]) == pytest.approx((7, 3), abs=0.03)
    turned = {"a": -1.5, "w": 4, "phi": 1 + np.pi, "c": 0}
    found = tw.fit(WAVE, X, wave(X, 1.5, 4, 1, 0), start=turned, search=search).params
    assert found == pytest.approx(turned)


def test_a_phase_ends_within_a_turn_of_its_start():
    x, y = sample(wave, WAVE_TRUTH)
    params = tw.fit(WAVE, x, y, start={"a": 1, "w": 1.3, "phi": 0, "c": 0}).params
    assert params == pytest.approx(WAVE_TRUTH, abs=0.02)


def test_a_needle_through_an_outlier_is_flagged():
    result = tw.fit(PEAK, X, noise(101) + 5.0 * (X == 4))
    assert result.params["m"] == pytest.approx(4, abs=0.1)
    assert "needle" in kinds(result)
    assert "x = 4" in report(result)


def test_a_real_peak_beats_a_needle_that_is_barely_deeper():
    x, y = sample(peak, {"a": 0.05, "m": 6, "s": 0.6, "c": 0}, 101)
    y[10] = 0.16
    needle_rss = 100 * np.delete(y, 10).var()
    result = tw.fit(PEAK, x, y)
    assert needle_rss < result.rss
    assert result.params["m"] == pytest.approx(6, abs=0.4)


def test_a_pole_between_two_points_is_flagged():
    result = tw.fit("a/(x - m) + c", X, 2 / (X - 4.03) + 1 + noise(101))
    assert result.params["m"] == pytest.approx(4.03, abs=1e-3)
    assert kinds(result) == {"pole": ("m",)}


def test_a_denominator_that_its_numerator_cancels_is_no_pole():
    result = tw.fit("a*sin(x - m)/(x - m)", X, 2 * np.sinc((X - 4.03) / np.pi))
    assert result.params == pytest.approx({"a": 2, "m": 4.03})
    assert kinds(result) == {}
