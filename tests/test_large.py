"""Large data: the search keeps fine detail, the last digits come from all rows, and memory stays small."""

import gc
import tracemalloc

import numpy as np
import pytest
from support import PEAK, PEAK_TRUTH, WAVE, decay, noise, peak, sample, scipy_fit, wave

import thalweg as tw

SIZE = 200_000


def sampled(kind):
    rng = np.random.default_rng(1)
    return {
        "even": np.linspace(0, 10, SIZE),
        "shuffled": rng.permutation(np.linspace(0, 10, SIZE)),
        "uneven": rng.uniform(0, 10, SIZE),
    }[kind]


@pytest.mark.parametrize("kind", ["even", "shuffled", "uneven"])
@pytest.mark.parametrize("height", [1.0, -0.1])
def test_a_peak_of_a_few_dozen_points_is_found(kind, height):
    x, truth = sampled(kind), {"a": height, "m": 7.31, "s": 5e-4, "c": 0.3}
    params = tw.fit(PEAK, x, peak(x, **truth) + noise(SIZE)).params
    assert params["m"] == pytest.approx(7.31, abs=2e-4)
    assert params == pytest.approx(truth, rel=0.2)


@pytest.mark.parametrize("kind", ["even", "shuffled", "uneven"])
@pytest.mark.parametrize("cycles", [3, 900, 31_234])
def test_many_cycles_are_counted_exactly(kind, cycles):
    x, w = sampled(kind), 2 * np.pi * cycles / 10
    params = tw.fit(WAVE, x, wave(x, 1.5, w, 1, 0.4) + noise(SIZE, 1.0)).params
    assert params == pytest.approx({"a": 1.5, "w": w, "phi": 1, "c": 0.4}, abs=0.02)


def test_all_rows_count_in_the_answer_and_its_errors():
    x, y = sample(peak, PEAK_TRUTH, SIZE + 1, level=0.5)
    sigma = 0.4 + 0.02 * x
    result = tw.fit(PEAK, x, y, sigma=sigma)
    params, cov = scipy_fit(peak, x, y, PEAK_TRUTH, sigma=sigma, absolute_sigma=True)
    assert result.params == pytest.approx(params, rel=1e-7)
    assert list(result.stderr.values()) == pytest.approx(np.diag(cov) ** 0.5, rel=1e-6)
    assert np.abs(result.residuals - (y - peak(x, **result.params))).max() < 1e-12


@pytest.mark.parametrize("model", [PEAK, peak], ids=["formula", "function"])
@pytest.mark.parametrize("start", [None, PEAK_TRUTH], ids=["no start", "start"])
def test_a_million_points_take_at_most_three_times_their_memory(model, start):
    x, y = sample(peak, PEAK_TRUTH, 10**6)
    tw.fit(model, x[::3], y[::3], start=start)
    tracemalloc.start()
    try:
        result = tw.fit(model, x, y, start=start)
        _, most = tracemalloc.get_traced_memory()
    finally:
        tracemalloc.stop()
    assert result.params == pytest.approx(PEAK_TRUTH, rel=1e-3)
    assert most / (x.nbytes + y.nbytes) <= 3


@pytest.mark.parametrize("options", [{"start": [2, 1, 1]}, {}, {"start": [2, 1, 1], "jit": False}])
def test_a_dropped_result_frees_its_data_without_the_collector(options):
    x = np.linspace(0, 10, 200_000)
    y = decay(x, 3, 0.7, 0.5) + noise(x.size, 0.05)
    tw.fit(decay, x, y, **options)
    gc.disable()
    tracemalloc.start()
    try:
        tw.fit(decay, x, y, **options)
        assert tracemalloc.get_traced_memory()[0] < x.nbytes / 4
    finally:
        tracemalloc.stop()
        gc.enable()


def test_the_opposed_neighbours_that_many_parameters_leave_are_no_pattern():
    def peaks(x, *p):
        return sum(p[k] / (1 + ((x - p[k + 1]) / p[k + 2]) ** 2) for k in range(0, len(p), 3))

    x, truth = np.linspace(0, 60, 900), np.ravel([(2 + k % 3, k + 0.5, 0.15) for k in range(60)])
    y = peaks(x, *truth) + np.random.default_rng(0).normal(0, 0.02, x.size)
    result = tw.fit(peaks, x, y, start=truth, max_time=20)
    assert result.success and not result.searched and not result.verdicts


@pytest.mark.parametrize("place", range(0, 24, 5))
@pytest.mark.parametrize("pull", [0.4, 0.55, 3.0])
def test_one_direction_of_descent_is_found_among_many(place, pull):
    # The waves are orthogonal, so the cost in b is b^2 + (b^2 - pull)^2, with a saddle at zero if pull > 1/2.
    def waves(x, *p):
        return sum(a * np.sin((k + 2) * x) for k, a in enumerate(p)) + p[place] ** 2 * np.sin(x)

    x, truth = np.linspace(0, 2 * np.pi, 200, endpoint=False), 1.0 * (np.arange(24) != place)
    result = tw.fit(waves, x, waves(x, *truth) + pull * np.sin(x), start=truth, search="local")
    assert result.success
    assert list(result.params.values())[place] ** 2 == pytest.approx(max(pull - 0.5, 0), abs=1e-6)


@pytest.mark.parametrize("options", [{}, {"sigma": 0.5}, {"fixed": {"c": 1.0}}], ids=["plain", "sigma", "fixed"])
def test_the_costs_on_a_large_grid_are_numpy_s(options):
    x = np.linspace(0.1, 5, 400)
    result = tw.fit("a*x^b + c", x, y := 2 * x**0.7 + 1 + 0.1 * np.sin(50 * x), **options)
    a, b = np.linspace(1, 3, 150)[:, None], np.linspace(0.5, 1, 130)
    misfits = (a[..., None] * x ** b[:, None] + result.params["c"] - y) / options.get("sigma", 1)
    assert result.rss_at({"a": a, "b": b}) == pytest.approx(np.square(misfits).sum(axis=-1), rel=1e-11)
