"""What a picture of a fit shows."""

import io
from types import SimpleNamespace

import matplotlib
import numpy as np
import pytest
from matplotlib.figure import Figure
from numpy.testing import assert_allclose, assert_array_equal

from thalweg.plot import plot_fit


def result_of(model, x, success=True, **changes):
    """The part of a result that a plot uses, with residuals of 0.1 and -0.1 in turn."""
    view = {
        "x": x,
        "y": model(x) + 0.1 * (-1) ** np.arange(x.size),
        "fitted": model(x),
        "sigma": None,
        "curve": model,
        "x_label": "time",
        "y_label": "signal",
        "title": "signal ~ f(time)",
    }
    return SimpleNamespace(view=lambda: SimpleNamespace(**view | changes), success=success)


def draw(result):
    figure = Figure(layout="constrained")
    ax = figure.add_subplot()
    assert plot_fit(result, ax) is ax
    figure.savefig(io.BytesIO(), format="png")
    return figure.axes


def line(ax, label):
    (found,) = [line for line in ax.lines if line.get_label() == label]
    return found.get_data()


def test_data_curve_and_residuals():
    x = np.array([3.0, 0, 1, 2])
    ax, panel = draw(result_of(np.square, x, y=np.array([9.5, np.nan, 0.75, 4])))
    assert_array_equal(line(ax, "data"), [[3, 1, 2], [9.5, 0.75, 4]])
    assert_array_equal(panel.lines[-1].get_data(), [[3, 1, 2], [0.5, -0.25, 0]])
    grid, values = line(ax, "fit")
    assert (grid[0], grid[-1]) == (1, 3)
    assert_allclose(values, grid**2)
    assert (ax.get_title(), ax.get_ylabel(), panel.get_xlabel()) == ("signal ~ f(time)", "signal", "time")
    assert panel.get_shared_x_axes().joined(ax, panel)
    assert panel.get_position().y1 < ax.get_position().y0


def test_error_bars_span_sigma():
    x = np.arange(3.0)
    ax, _ = draw(result_of(np.square, x, y=x, sigma=np.array([1.0, 2, 3])))
    assert [bar[:, 1].tolist() for bar in ax.collections[0].get_segments()] == [[-1, 1], [-1, 3], [-1, 5]]


def test_the_curve_follows_many_cycles_between_few_points():
    ax, _ = draw(result_of(np.sin, np.linspace(0, 1000, 40)))
    everywhere = np.linspace(0, 1000, 50_000)
    assert_allclose(np.interp(everywhere, *line(ax, "fit")), np.sin(everywhere), atol=0.05)


def test_a_million_points_stay_few_and_keep_a_needle_and_an_outlier():
    def needle(x):
        return np.exp(-(((x - 0.300007) / 2e-6) ** 2))

    x = np.linspace(0, 1, 1_000_001)
    y = needle(x) + np.random.default_rng(0).normal(0, 0.05, x.size)
    y[777_777] = -2
    ax, _ = draw(result_of(needle, x, y=y))
    assert line(ax, "fit")[1].max() == pytest.approx(1)
    assert line(ax, "data")[1].min() == -2
    assert sum(len(drawn.get_xdata()) for drawn in ax.lines) < 50_000


@pytest.mark.parametrize(
    ("x", "scale"),
    [
        (np.geomspace(1e-9, 1e-4, 12), "log"),
        (np.repeat([0.1, 0.3, 1, 3, 10, 30, 100], 3), "log"),
        (np.linspace(1e-6, 1, 500), "linear"),
        (np.geomspace(1, 20, 12), "linear"),
        (np.array([0, 1, 10, 100, 1000.0]), "linear"),
    ],
)
def test_the_axis_is_logarithmic_for_log_spaced_x(x, scale):
    assert [ax.get_xscale() for ax in draw(result_of(np.sqrt, x))] == [scale, scale]


def test_several_predictors_give_observed_against_fitted():
    view = result_of(np.square, np.arange(3.0)).view()
    view.x = view.curve = None
    ax, panel = draw(SimpleNamespace(view=lambda: view, success=True))
    assert_allclose(line(ax, "data"), [[0, 1, 4], [0.1, 0.9, 4.1]])
    assert_array_equal(line(ax, "fit"), [[0, 1, 4], [0, 1, 4]])
    assert panel.get_xlabel() == "fitted signal"


def test_a_model_known_only_at_the_data_is_joined_in_order():
    ax, _ = draw(result_of(np.square, np.array([2.0, 0, 1]), curve=None))
    assert_array_equal(line(ax, "fit"), [[0, 1, 2], [0, 1, 4]])


def test_a_pole_does_not_flatten_the_data():
    ax, _ = draw(result_of(lambda x: 1 / (x - 4.5), np.arange(10.0)))
    assert 2.1 < ax.get_ylim()[1] < 4


def test_dollar_signs_stay_text():
    text = r"$\nonsense_$"
    ax, panel = draw(result_of(np.sin, np.arange(5.0), title=text, x_label=text, y_label=text))
    assert ax.get_title() == ax.get_ylabel() == panel.get_xlabel() == text


def test_a_failed_fit_is_marked_even_without_a_finite_curve():
    ax, _ = draw(result_of(lambda x: x * np.nan, np.arange(3.0), success=False, y=np.ones(3)))
    assert ax.get_title() == "Fit failed: signal ~ f(time)"
    assert_array_equal(line(ax, "data"), [[0, 1, 2], [1, 1, 1]])


def test_two_fits_share_one_panel_inside_the_given_axes():
    figure = Figure()
    ax = figure.add_axes((0.5, 0.5, 0.4, 0.4))
    for model in (np.sin, np.cos):
        plot_fit(result_of(model, np.arange(5.0)), ax)
    _, panel = figure.axes
    assert (panel.get_position().y0, ax.get_position().y1) == pytest.approx((0.5, 0.9))


def test_without_axes_a_figure_is_made_and_the_main_axes_are_current():
    matplotlib.use("agg")
    from matplotlib import pyplot

    ax = plot_fit(result_of(np.sin, np.arange(5.0)))
    assert pyplot.gca() is ax
    assert len(ax.figure.axes) == 2
    pyplot.close(ax.figure)
