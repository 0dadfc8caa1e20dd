"""Success means a checked minimum. Every other ending has its own status and warns."""

import time

import numpy as np
import pytest
from support import DECAY, DECAY_TRUTH, PEAK, PEAK_TRUTH, WAVE, decay, noise, peak, report, sample, scipy_fit

import thalweg as tw

X, Y = sample(decay, DECAY_TRUTH)
TRACED_OR_NOT = pytest.mark.parametrize("jit", [True, False])


def failing_fit(*args, **options):
    with pytest.warns(tw.FitWarning) as caught:
        result = tw.fit(*args, **options)
    assert [warning.filename for warning in caught] == [__file__]
    assert result.message in str(caught[0].message)
    assert not result.success
    assert f"FAILED ({result.status})" in report(result)
    assert result.to_dict()["status"] == result.status
    return result


@TRACED_OR_NOT
def test_a_descent_cut_short_returns_its_best_point(jit):
    start = {"a": 1, "k": 5, "c": 0}
    result = failing_fit(decay, X, Y, start=start, method="lm", max_iter=3, jit=jit)
    assert result.status == "max_iter"
    assert result.rss == pytest.approx(np.sum((Y - decay(X, **result.params)) ** 2))
    assert result.rss < np.sum((Y - decay(X, **start)) ** 2)


@TRACED_OR_NOT
def test_a_dead_start_names_the_parameters(jit):
    result = failing_fit(peak, *sample(peak, PEAK_TRUTH), start=[1, 500, 0.1, 0], search="local", jit=jit)
    assert result.status == "dead_start"
    assert "m and s" in result.message


@TRACED_OR_NOT
def test_a_model_that_is_never_finite_fails(jit):
    result = failing_fit(lambda x, a, k: a * np.log(x - 20) + np.exp(k * x), X, Y, jit=jit)
    assert result.status == "non_finite"
    assert "row 0" in result.message


def test_a_linear_model_that_is_not_finite_names_the_row():
    result = failing_fit("a/(x - 3) + b", np.arange(8), np.arange(8))
    assert result.status == "non_finite"
    assert "row 3" in result.message


@TRACED_OR_NOT
@pytest.mark.parametrize("search", ["local", "auto"])
def test_a_fit_with_no_minimum_is_no_success(jit, search):
    # A decay only bends upwards, so it comes nearest to this curve as the straight line at infinite k.
    y = 5 - 0.3 * X - 0.01 * X**2
    result = failing_fit(lambda x, a, k, c: a * np.exp(-x / k**2) + c, X, y, start=[3, 2, 1], search=search, jit=jit)
    assert result.status in ("diverged", "precision_lost")


def test_a_saturation_that_never_sets_in_is_no_success():
    result = failing_fit("V*x/(K + x)", X, 2 * X + 0.01 * X**2, bounds={"K": (0, None)})
    assert result.status in ("diverged", "precision_lost")


@TRACED_OR_NOT
@pytest.mark.filterwarnings("ignore::thalweg.FitWarning")
@pytest.mark.parametrize(
    "model", [lambda x, a, b: a * b * x, lambda x, a, b: a**2 * x + b, lambda x, a, b: a**3 * x + b]
)
def test_a_saddle_is_left_or_reported(model, jit):
    result = tw.fit(model, X, 2 * X, start=[0, 0], search="local", jit=jit)
    assert result.success == (result.rss < 1e-15)


@TRACED_OR_NOT
def test_a_descent_survives_trial_points_that_are_not_finite(jit):
    def root(x, a, m):
        return a * np.sqrt(x - m)

    y = root(X, 2, -0.01) + noise(80, 0.001)
    result = tw.fit(root, X, y, start=[1, -30], search="local", jit=jit)
    assert result.params == pytest.approx(scipy_fit(root, X, y, {"a": 2, "m": -0.01})[0], rel=1e-6)


def test_a_start_that_is_not_finite_fails_only_a_local_fit():
    y = 2 * np.log(X + 1)
    assert failing_fit("a*log(x - m)", X, y, start=[1, 5], search="local").status == "non_finite"
    assert tw.fit("a*log(x - m)", X, y, start=[1, 5]).params == pytest.approx({"a": 2, "m": -1})


@pytest.mark.parametrize("formula", [DECAY, PEAK, WAVE])
@pytest.mark.parametrize("level", [0.0, 4.0])
def test_flat_data_is_fitted_exactly(formula, level):
    result = tw.fit(formula, X, np.full(80, level))
    assert result.predict(X) == pytest.approx(level, abs=1e-12)
    assert np.isnan(result.r2)


def test_max_time_ends_a_long_search_with_the_best_fit_so_far():
    formula = " + ".join(f"a{k}*sin(w{k}*x + q{k}*x^2 + p{k})" for k in range(8))
    x, y = np.linspace(0, 10, 3000), noise(3000, 1.0)
    tw.fit(DECAY, X, Y, max_time=60)
    started = time.monotonic()
    result = failing_fit(formula, x, y, max_time=0.3)
    assert time.monotonic() - started < 2
    assert result.status == "max_time"
    assert "0.3 s" in result.message
    assert result.rss == pytest.approx(np.sum((y - result.predict(x)) ** 2))
    assert result.rss < y @ y


def test_max_time_ends_the_fit_of_a_slow_function():
    def slow(x, a, k, c):
        time.sleep(0.02)
        return decay(x, a, k, c)

    tw.fit(decay, X, Y, jit=False, start=DECAY_TRUTH)
    started = time.monotonic()
    result = failing_fit(slow, X, Y, jit=False, max_time=0.3)
    assert time.monotonic() - started < 1.5
    assert result.status == "max_time"
    assert result.rss == pytest.approx(np.sum((Y - decay(X, **result.params)) ** 2))


@pytest.mark.parametrize(("progress", "is_shown"), [(True, True), (False, False), (None, False)])
def test_progress_goes_to_standard_error_when_asked_for(progress, is_shown, capsys):
    tw.fit(DECAY, X, Y, progress=progress)
    out, err = capsys.readouterr()
    assert (out, bool(err)) == ("", is_shown)
