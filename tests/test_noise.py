"""Counts, robust losses and covariance matrices, beside independent answers."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose
from scipy.optimize import curve_fit, least_squares, minimize
from scipy.special import xlogy
from support import DECAY, DECAY_TRUTH, PEAK, WAVE, WAVE_TRUTH, decay, kinds, noise, peak, report, sample, wave

import thalweg as tw
from thalweg.fitting.noise import POISSON

X = np.linspace(0, 10, 100)
CORNERS = {"huber": 1.345, "soft_l1": 1.287, "cauchy": 2.385}


def deviance(y, mean):
    return 2 * np.sum(xlogy(y, y / mean) - y + mean) if mean.min() > 0 else np.inf


def values(result):
    return np.array(list(result.params.values()))


@given(st.integers(0, 10**6), st.floats(-0.5, 0.5) | st.floats(-8, 8))
def test_the_deviance_residual_has_all_its_digits(count, log_ratio):
    from decimal import Decimal, localcontext

    mean = (count or 1) * np.exp(log_ratio)
    with localcontext(prec=60):
        y, m = Decimal(count), Decimal(mean)
        exact = float((2 * ((y * (y / m).ln() if y else 0) - y + m)).max(0).sqrt())
    assert POISSON.compute("residual", float(count), mean, 1.0, 0.0) == pytest.approx(
        np.sign(count - mean) * exact, rel=1e-12 if count else 1e-6, abs=1e-20
    )


@pytest.mark.parametrize("jit", [True, False])
@pytest.mark.parametrize(
    ("model", "truth"), [(peak, (6, 7, 0.5, 0.3)), (decay, (40, 0.8, 0.2)), (wave, (3, 7, 1, 3.5))]
)
def test_counts_reach_the_greatest_likelihood_with_no_start(model, truth, jit):
    y = np.random.default_rng(1).poisson(model(X, *truth))
    assert (y == 0).any()
    result = tw.fit(model, X, y, noise="poisson", jit=jit)
    best = minimize(
        lambda p: deviance(y, model(X, *p)), truth, method="Nelder-Mead", options={"xatol": 1e-8, "fatol": 1e-12}
    )
    assert result.success and not result.verdicts
    assert result.rss == pytest.approx(best.fun, rel=1e-8)
    assert_allclose(values(result), best.x, rtol=1e-4)
    assert_allclose(result.residuals, y - model(X, *values(result)), atol=1e-9)
    assert "deviance" in report(result)


def test_the_errors_of_counts_are_fishers():
    y = np.random.default_rng(0).poisson(np.exp(2 - 0.4 * X))
    result = tw.fit("exp(a + b*x)", X, y, noise="poisson")
    design = np.array([X**0, X])
    assert_allclose(result.cov, np.linalg.inv(design * result.predict(X) @ design.T), rtol=1e-7)
    assert_allclose(design @ result.residuals, 0, atol=1e-6)


def test_a_constant_rate_is_the_mean_count():
    result = tw.fit("rate + 0*x", X[:5], [0, 3, 1, 0, 2], noise="poisson")
    assert (result.params["rate"], result.stderr["rate"]) == pytest.approx((1.2, np.sqrt(1.2 / 5)))


def test_a_background_with_no_counts_is_held_at_zero():
    y = np.random.default_rng(2).poisson(peak(X, 20, 5, 0.4, 0))
    result, bare = tw.fit(PEAK, X, y, noise="poisson"), tw.fit(PEAK, X, y, noise="poisson", fixed={"c": 0})
    assert result.success and bare.success
    assert result.params == pytest.approx(bare.params, rel=1e-4, abs=1e-7)
    assert "at_bound" in kinds(result)
    assert 0.01 < result.intervals()["c"][1] < 0.1
    assert result.band(0.0).high == pytest.approx(result.intervals()["c"][1], rel=0.3)
    many = tw.fit_many(PEAK, X, [y] * 9, [20, 5, 0.4, 0.1], noise="poisson")
    assert many.stderr["c"][0] == pytest.approx(result.stderr["c"], rel=1e-3)


def test_no_counts_at_all_give_an_upper_limit():
    result = tw.fit("a*x", X[1:], 0 * X[1:], noise="poisson")
    assert result.intervals()["a"] == pytest.approx((0, 1.92 / X.sum()), abs=1e-5) and set(kinds(result)) == {
        "at_bound"
    }
    assert tw.fit("a", X, X > 5, noise="poisson", by=X > 5).to_frame()["value"].tolist() == pytest.approx([0, 1])


def test_a_start_with_a_negative_mean_still_serves():
    y = np.random.default_rng(3).poisson(decay(X, 30, 0.5, 2))
    local = tw.fit(DECAY, X, y, noise="poisson", start=[20, 1, -3], search="local")
    assert local.params == pytest.approx(tw.fit(DECAY, X, y, noise="poisson").params, rel=1e-6)


def test_counts_with_a_gain_get_a_verdict():
    y = 4 * np.random.default_rng(3).poisson(decay(X, 30, 0.5, 2))
    assert "times that of Poisson noise" in report(tw.fit(DECAY, X, y, noise="poisson"))


def spoilt(model, truth, size=1e3):
    x, y = sample(model, truth, 120, 0.05)
    y[[3, 20, 21, 22, 50, 77, 90, 119]] += size * np.array([1, 2, 2, 2, -1, 3, 1, 2])
    return x, y


@pytest.mark.parametrize("jit", [True, False])
@pytest.mark.parametrize("loss", CORNERS)
def test_a_robust_loss_finds_the_wave_among_gross_outliers(loss, jit):
    x, y = spoilt(wave, WAVE_TRUTH)
    result = tw.fit(wave, x, y, loss=loss, jit=jit)
    assert result.success
    assert result.params == pytest.approx(WAVE_TRUTH, abs=0.03)
    scale = result.estimate.posed.noise.knob
    assert scale == pytest.approx(0.05, rel=0.2)
    peer = least_squares(
        lambda p: wave(x, *p) - y, values(result), loss=loss, f_scale=CORNERS[loss] * scale, xtol=1e-14
    )
    assert_allclose(values(result), peer.x, rtol=1e-5)
    assert result.cost == pytest.approx(2 * peer.cost)
    assert result.rss == pytest.approx(np.sum(result.residuals**2))
    assert "8 points are outliers" in report(result)
    assert result.stderr == pytest.approx(tw.fit(WAVE, *sample(wave, WAVE_TRUTH, 120, 0.05)).stderr, rel=0.5)


@pytest.mark.parametrize("loss", CORNERS)
def test_a_robust_fit_does_not_depend_on_units(loss):
    x, y = spoilt(decay, DECAY_TRUTH, 2)
    plain, scaled = tw.fit(DECAY, x, y, loss=loss), tw.fit(DECAY, x * 1e6, y * 1e-9, loss=loss)
    assert_allclose(values(scaled) / [1e-9, 1e-6, 1e-9], values(plain), rtol=1e-6)


@pytest.mark.parametrize("loss", CORNERS)
@pytest.mark.parametrize(("formula", "truth"), [(DECAY, DECAY_TRUTH), ("a*x + c", {"a": 2, "c": 1})])
def test_exact_data_with_outliers_gives_the_truth(formula, truth, loss):
    y = decay(X, **truth) if formula == DECAY else 2 * X + 1
    y[[5, 40, 80]] += 9
    result = tw.fit(formula, X, y, loss=loss)
    assert result.success
    assert result.params == pytest.approx(truth, rel=1e-6)


def covariance(size, memory=0.8):
    deviations = np.linspace(0.03, 0.1, size)
    return np.outer(deviations, deviations) * memory ** np.abs(np.subtract.outer(np.arange(size), np.arange(size)))


@pytest.mark.parametrize("jit", [True, False])
@pytest.mark.parametrize(("model", "truth"), [(wave, (1.5, 4, 1, 0.4)), (lambda x, a, b: a * x + b, (2, 1))])
def test_a_covariance_matrix_gives_generalized_least_squares(model, truth, jit):
    matrix = covariance(100)
    y, kept = model(X, *truth) + np.linalg.cholesky(matrix) @ noise(100, 1), np.arange(100) != 7
    y[7] = np.nan
    result = tw.fit(model, X, y, sigma=matrix, jit=jit)
    best, cov = curve_fit(model, X[kept], y[kept], truth, matrix[kept][:, kept], True, xtol=1e-13, ftol=1e-13)
    assert_allclose(values(result), best, rtol=1e-6)
    assert_allclose(result.cov, cov, rtol=1e-3, atol=1e-10)
    assert_allclose(result.residuals, y - model(X, *best), atol=1e-6)
    assert not result.verdicts


@pytest.mark.parametrize(
    ("options", "words"),
    [
        ({"noise": "binomial"}, "gaussian"),
        ({"loss": "l1"}, "huber"),
        ({"noise": "poisson", "loss": "huber"}, "takes no loss"),
        ({"noise": "poisson", "sigma": 1}, "neither sigma"),
        ({"noise": "poisson", "y": X - 1}, r"-1 in row 0 .* cannot be negative"),
        ({"sigma": np.ones((100, 100))}, "positive definite"),
        ({"sigma": np.triu(covariance(100))}, "symmetric"),
        ({"sigma": covariance(100), "loss": "huber"}, "independent points"),
    ],
)
def test_bad_noise_is_refused(options, words):
    with pytest.raises(tw.InputError, match=words):
        tw.fit(DECAY, X, **{"y": X} | options)


@pytest.mark.parametrize("options", [{"noise": "poisson"}, {"loss": "soft_l1"}])
@pytest.mark.parametrize("more", [{"method": "bfgs"}, {"history": True}, {"search": "global", "start": [30, 0.5, 2]}])
def test_every_route_minimizes_the_same_cost(options, more):
    y = np.random.default_rng(3).poisson(decay(X, 30, 0.5, 2))
    assert tw.fit(DECAY, X, y, **options, **more).params == pytest.approx(
        tw.fit(DECAY, X, y, **options).params, rel=1e-4
    )


@pytest.mark.parametrize("options", [{"noise": "poisson"}, {"loss": "huber"}])
def test_large_data_needs_no_start(options):
    x = np.linspace(0, 10, 200_000)
    result = tw.fit(PEAK, x, np.random.default_rng(0).poisson(peak(x, 60, 3, 0.2, 50)), **options)
    assert_allclose(values(result), [60, 3, 0.2, 50], rtol=0.01)


def test_outliers_on_one_side_do_not_make_a_good_start_look_wrong():
    rng, x = np.random.default_rng(0), np.linspace(0, 10, 10_000)
    y = 3 * np.exp(-0.6 * x) + 1 + rng.normal(0, 0.03, x.size) + (rng.random(x.size) < 0.06)
    result = tw.fit("a*exp(-k*x) + c", x, y, start=[3, 0.6, 1], loss="huber")
    assert result.estimate.solution.route == "start"


def test_a_prediction_band_for_huge_counts_is_the_normal_one():
    x = np.linspace(0, 1, 4000)
    mean = 1e14 * (1 + x)
    result = tw.fit("a + b*x", x, np.random.default_rng(0).normal(mean, np.sqrt(mean)).round(), noise="poisson")
    low, high = result.band(0.5, kind="prediction")
    assert (high - low) / 2 == pytest.approx(1.96 * np.sqrt(1.5e14), rel=0.01)
