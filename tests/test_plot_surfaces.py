"""What pictures of objectives and descents show, and the tutorial that is built on them."""

import io
import math
import re
import runpy
from pathlib import Path
from types import SimpleNamespace

import matplotlib
import numpy as np
import pytest
from matplotlib.contour import ContourSet
from matplotlib.figure import Figure
from mpl_toolkits.mplot3d import Axes3D
from numpy.testing import assert_allclose, assert_array_equal
from PIL import Image

import thalweg as tw

ROOT = Path(__file__).parent.parent
BOX = [(-2, 2), (-1, 3)]
X = np.linspace(0, 5, 30)
Y = 3 * np.exp(-X / 2) + 0.5 + np.random.default_rng(1).normal(0, 0.05, X.size)


def rosenbrock(w):
    return 100 * (w[1] - w[0] ** 2) ** 2 + (1 - w[0]) ** 2


def bowl(w):
    return (w[0] - 1) ** 2 + 3 * w[1] ** 2


def history_of(f, points):
    points = np.array(points, float)
    with np.errstate(all="ignore"):
        return SimpleNamespace(x=points, fun=np.array([f(p) for p in points]), nfev=1 + 3 * np.arange(len(points)))


def new_axes(projection=None):
    return Figure((4, 3), dpi=50).add_subplot(projection=projection)


def draw(picture, *arguments, **options):
    ax = new_axes("3d" if picture is tw.plot.surface else None)
    if picture is not tw.plot.convergence:
        options.setdefault("resolution", 41)
    assert picture(*arguments, ax=ax, **options) is ax
    ax.figure.savefig(io.BytesIO(), format="png")
    return ax


def line(ax, label):
    (found,) = [line for line in ax.lines if line.get_label() == label]
    return np.column_stack(found.get_data_3d() if ax.name == "3d" else found.get_data())


def contour_set(ax, filled):
    (found,) = [drawn for drawn in ax.collections if isinstance(drawn, ContourSet) and drawn.filled == filled]
    return found


def assert_contours_follow(ax, f):
    lines = contour_set(ax, filled=False)
    assert len(lines.levels) >= 10
    for level, path in zip(lines.levels, lines.get_paths(), strict=True):
        assert_allclose([f(vertex) for vertex in path.vertices], level, rtol=0.03)


@pytest.fixture(scope="module")
def decay():
    return tw.fit("a*exp(-x/tau) + c", X, Y, start={"a": 2, "tau": 1.5, "c": 0}, method="lm", history=True)


@pytest.fixture(scope="module")
def descent():
    return tw.minimize(rosenbrock, [-1.2, 1], method="bfgs", history=True)


@pytest.mark.parametrize("wrap", [lambda f: f, lambda f: tw.jit(f)], ids=["plain", "compiled"])
def test_each_contour_lies_at_its_level(wrap):
    ax = draw(tw.plot.contours, wrap(bowl), BOX, resolution=161)
    assert [ax.get_xlim(), ax.get_ylim()] == BOX
    assert_contours_follow(ax, bowl)


def test_the_surface_and_its_path_have_the_heights_of_the_function(monkeypatch):
    grids, plot_surface = [], Axes3D.plot_surface
    monkeypatch.setattr(
        Axes3D, "plot_surface", lambda ax, *grid, **style: grids.append(grid) or plot_surface(ax, *grid, **style)
    )
    ax = draw(tw.plot.surface, bowl, BOX, paths=history_of(bowl, [(-1, 2), (0, 1), (9, 9), (1, 0)]))
    ((across, up, heights),) = grids
    assert_allclose(heights, bowl((across, up)))
    assert_allclose(ax.get_zlim(), (0, 36), atol=1e-12)
    assert_array_equal(line(ax, "path"), [(-1, 2, 16), (0, 1, 4), [np.nan] * 3, (1, 0, 0)])


def test_the_function_gets_a_fresh_float64_array_in_the_shape_of_the_start():
    seen = []

    def spoiling(w):
        seen.append(w)
        value = bowl(w.ravel())
        w[:] = np.nan
        return value

    path = history_of(lambda w: bowl(w.ravel()), [[[-1], [2]], [[1], [0]]])
    ax = draw(tw.plot.surface, spoiling, paths=path)
    assert all(w.dtype == np.float64 and w.shape == (2, 1) and w.base is None for w in seen)
    assert_array_equal(line(ax, "path"), [(-1, 2, 16), (1, 0, 0)])


@pytest.mark.parametrize(("scale", "offset"), [(1, 0), (1e-14, 0), (1e200, 0), (1, -1e5), (1e-6, 1e5)])
def test_levels_show_the_valley_and_the_walls_in_any_units(scale, offset):
    ax = draw(tw.plot.contours, lambda w: scale * rosenbrock(w) + offset, BOX)
    levels = (contour_set(ax, filled=True).levels - offset) / scale
    assert (levels < 10).sum() >= 4 and (levels > 300).sum() >= 4
    labels = [label.get_text() for label in ax.figure.axes[1].get_yticklabels()]
    assert len(set(labels)) == len(labels) >= 4


def test_a_plateau_does_not_take_all_the_levels():
    levels = contour_set(draw(tw.plot.contours, lambda w: -np.exp(-9 * w @ w), BOX), filled=True).levels
    assert (levels < -0.05).sum() >= 6


def test_given_levels_are_kept():
    assert_array_equal(contour_set(draw(tw.plot.contours, bowl, BOX, levels=[1, 2, 5]), filled=True).levels, [1, 2, 5])


def test_nothing_is_drawn_where_the_function_is_undefined():
    ax = draw(tw.plot.contours, lambda w: w[0] - np.log(w[0]) + w[1] ** 2, BOX)
    across = np.concatenate([path.vertices[:, 0] for path in contour_set(ax, filled=True).get_paths()])
    assert 0 < across.min() < 0.11 and across.max() == 2


def test_a_pole_does_not_flatten_the_surface():
    assert draw(tw.plot.surface, lambda w: bowl(w) + 1 / (1e-12 + w @ w), BOX).get_zlim()[1] < 500


@pytest.mark.parametrize("picture", ["contours", "surface"])
@pytest.mark.parametrize("f", [lambda w: 3, lambda w: np.floor(w[0]), lambda w: np.exp(200 * w @ w)])
def test_flat_stepped_and_overflowing_functions_are_drawn(picture, f):
    assert draw(getattr(tw.plot, picture), f, BOX).collections


def test_a_run_sets_the_ranges_and_shows_its_path_and_minimum(descent):
    ax = draw(tw.plot.contours, rosenbrock, paths=descent)
    path = descent.history.x
    assert_array_equal(line(ax, "bfgs"), path)
    assert_allclose(line(ax, "minimum"), [(1, 1)], atol=1e-4)
    for (low, high), along in zip((ax.get_xlim(), ax.get_ylim()), path.T, strict=True):
        assert low < along.min() and along.max() < high < low + 2 * np.ptp(along)


def test_one_range_may_be_left_to_the_paths():
    ax = draw(tw.plot.contours, bowl, [None, (-5, 5)], paths=history_of(bowl, [(-4, 0), (1, 0)]))
    assert (ax.get_xlim(), ax.get_ylim()) == ((-5, 2), (-5, 5))


def test_a_diverging_run_leaves_the_picture_and_marks_no_minimum(descent):
    runaway = tw.minimize(rosenbrock, [-1.2, 1], method=tw.GradientDescent(learning_rate=0.01), history=True)
    assert runaway.status == "diverged"
    alone, both = (draw(tw.plot.contours, rosenbrock, paths=runs) for runs in (descent, [descent, runaway]))
    assert (both.get_xlim(), both.get_ylim()) == (alone.get_xlim(), alone.get_ylim())
    assert_array_equal(line(both, "gd")[:3], runaway.history.x[:3])
    assert len(line(both, "minimum")) == 1
    assert np.abs(draw(tw.plot.contours, rosenbrock, paths=runaway).get_xlim()).max() < 5
    assert draw(tw.plot.convergence, [descent, runaway]).get_ylim()[1] < 1e6


def test_a_step_to_a_far_point_keeps_its_direction():
    path = line(
        draw(tw.plot.contours, bowl, BOX, paths=history_of(bowl, [(0, 1), (2e300, 1e300), (-1e308, 0)])), "path"
    )
    step = path[1] - path[0]
    assert_allclose(step[0] / step[1], 2)
    assert np.isnan(path[2]).all()


def test_the_lowest_minima_stand_out_and_none_is_marked_twice():
    ax = draw(tw.plot.contours, bowl, BOX, minima=[(0, 2), (1, 0), (1, 1e-9), (7, 7)])
    assert_array_equal(line(ax, "lowest minimum"), [(1, 0)])
    assert_array_equal(line(ax, "other minima"), [(0, 2)])


def test_a_fit_is_sliced_through_its_best_values(decay):
    ax = draw(tw.plot.contours, decay, params=("c", "tau"), resolution=200)
    assert (ax.get_xlabel(), ax.get_ylabel()) == ("c", "tau")
    assert_contours_follow(ax, lambda p: np.sum((Y - decay.params["a"] * np.exp(-X / p[1]) - p[0]) ** 2))
    assert_array_equal(ax.lines[0].get_xydata(), decay.history.x[:, [2, 1]])
    assert_array_equal(line(ax, "minimum"), [(decay.params["c"], decay.params["tau"])])


def test_the_ranges_of_a_fit_follow_its_errors(decay):
    ax = draw(tw.plot.contours, decay, paths=[])
    for name, limits in zip(("a", "tau"), (ax.get_xlim(), ax.get_ylim()), strict=True):
        assert_allclose((np.array(limits) - decay.params[name]) / decay.stderr[name], (-4.2, 4.2))


def test_the_ranges_of_a_fit_stop_at_its_bounds_and_skip_fixed_parameters():
    fit = tw.fit("a*exp(-x/tau) + c", X, Y, fixed={"a": 3}, bounds={"c": (0.6, None)})
    ax = draw(tw.plot.contours, fit)
    assert (ax.get_xlabel(), ax.get_ylabel(), ax.get_ylim()[0]) == ("tau", "c", 0.6)


def test_an_exact_fit_gets_ranges_of_the_size_of_its_values():
    ax = draw(tw.plot.surface, tw.fit("a + b*x", X, 1e-9 + 2e-9 * X))
    assert_allclose([ax.get_xlim(), ax.get_ylim()], [(0.5e-9, 1.5e-9), (1e-9, 3e-9)])


def test_a_path_from_a_fit_with_another_order_is_matched_by_name(decay):
    other = tw.fit("c + a*exp(-x/tau)", X, Y, start={"a": 2, "tau": 1, "c": 0}, method="lm", history=True)
    ax = draw(tw.plot.contours, decay, {"tau": (0.5, 3), "a": (1, 4)}, paths={"other": other})
    assert_array_equal(line(ax, "other"), other.history.x[:, [2, 1]])


@pytest.mark.parametrize("picture", ["contours", "surface", "convergence"])
def test_labels_are_shown_as_typed(picture):
    runs = dict.fromkeys([r"$\nonsense^$", "_private"], history_of(bowl, [(0, 1), (1, 0)]))
    if picture == "convergence":
        ax = draw(tw.plot.convergence, runs)
    else:
        ax = draw(getattr(tw.plot, picture), bowl, paths=runs, names=(r"$\cost$", "$_^$"))
        assert (ax.get_xlabel(), ax.get_ylabel()) == (r"$\cost$", "$_^$")
    assert [text.get_text() for text in ax.get_legend().get_texts()] == list(runs)


def test_convergence_is_measured_from_the_lowest_value_or_the_floor():
    runs = [history_of(lambda w: w[0], points) for points in ([[3], [-1], [-2]], [[3], [0]])]
    ax = draw(tw.plot.convergence, runs)
    assert (ax.get_yscale(), ax.get_ylabel()) == ("log", "objective above -2")
    assert_array_equal(line(ax, "path 1"), [(0, 5), (1, 1), (2, 0)])
    assert_array_equal(line(ax, "path 2"), [(0, 5), (1, 2)])
    ax = draw(tw.plot.convergence, runs, by="evaluations", floor=-3)
    assert_array_equal(line(ax, "path 1"), [(1, 6), (4, 2), (7, 1)])


def test_a_run_that_was_cut_short_does_not_seem_to_converge():
    run = tw.minimize(rosenbrock, [-1.2, 1], method="gd", max_iter=5, history=True)
    assert_array_equal(line(draw(tw.plot.convergence, run), "gd")[:, 1], run.history.fun)


def test_an_animation_grows_each_path_and_can_be_saved(tmp_path):
    long, short = history_of(bowl, np.linspace((-2, 2), (1, 0), 500)), history_of(bowl, [(0, 2), (1, 0)])
    ax = new_axes()
    animation = tw.plot.animate(bowl, paths={"long": long, "short": short}, frames=4, resolution=20, ax=ax)
    assert animation.ax is ax
    assert (animation.iterations[0], animation.iterations[-1]) == (0, 499)
    animation.show_iteration(7)
    assert_array_equal(line(ax, "long"), long.x[:8])
    assert_array_equal(line(ax, "short"), short.x)
    animation.save(tmp_path / "descent.gif", writer="pillow")
    with Image.open(tmp_path / "descent.gif") as movie:
        assert movie.n_frames == 4
    assert_array_equal(line(ax, "long"), long.x)


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda fit: tw.plot.contours(bowl), "give ranges"),
        (lambda fit: tw.plot.contours("x**2", BOX), "not str"),
        (lambda fit: tw.plot.contours(bowl, (-2, 2)), r"range of x\[0\]"),
        (lambda fit: tw.plot.contours(bowl, [(0, 1)]), "two pairs"),
        (lambda fit: tw.plot.contours(bowl, [(0, 1), (1, 1)]), "low < high"),
        (lambda fit: tw.plot.contours(bowl, [(0, 1), (0, np.inf)]), "finite"),
        (lambda fit: tw.plot.contours(lambda w: w, BOX), "one real number"),
        (lambda fit: tw.plot.contours(lambda w: np.nan, BOX, resolution=3), "not finite anywhere"),
        (lambda fit: tw.plot.contours(bowl, paths=history_of(bowl, [(1, 2, 3)])), "has 3"),
        (lambda fit: tw.plot.contours(bowl, paths=tw.minimize(bowl, [0, 1])), "history=True"),
        (lambda fit: tw.plot.contours(bowl, paths=np.ones((3, 2))), "result or its history"),
        (lambda fit: tw.plot.contours(bowl, BOX, params=("a", "b")), "parameters of a fit"),
        (lambda fit: tw.plot.contours(bowl, BOX, minima="all"), "minima must be"),
        (lambda fit: tw.plot.contours(bowl, BOX, names="xy"), "two axes"),
        (lambda fit: tw.plot.contours(bowl, BOX, resolution=1), "at least 2"),
        (lambda fit: tw.plot.contours(fit, levels=[2, 1]), "rising"),
        (lambda fit: tw.plot.contours(fit, params=("a", "k")), "no parameter 'k'"),
        (lambda fit: tw.plot.contours(fit, params=("a", "a")), "two different"),
        (lambda fit: tw.plot.contours(fit, {"c": (0, 1)}, params=("a", "tau")), "a and tau"),
        (lambda fit: tw.plot.contours(fit, paths=history_of(bowl, [(1, 2)])), "a, tau, c"),
        (lambda fit: tw.plot.contours(tw.fit("a*x", X, Y)), "only 'a'"),
        (lambda fit: tw.plot.contours(fit, ax=new_axes("3d")), "2-D axes"),
        (lambda fit: tw.plot.surface(fit, ax=new_axes()), "3-D axes"),
        (lambda fit: tw.plot.convergence([]), "no runs"),
        (lambda fit: tw.plot.convergence(fit, by="time"), "by must be"),
        (lambda fit: tw.plot.convergence(fit, floor=np.nan), "finite"),
        (lambda fit: tw.plot.animate(bowl, BOX, resolution=3), "no descent"),
        (lambda fit: tw.plot.animate(fit, fps=0), "positive"),
    ],
)
def test_bad_input_is_named(decay, call, message):
    with pytest.raises(tw.InputError, match=message):
        call(decay)


def test_an_error_of_the_function_comes_out_with_its_point():
    with pytest.raises(ZeroDivisionError) as caught:
        tw.plot.contours(lambda w: 1 / float(w[0] + 2), BOX)
    assert "[-2.0, -1.0]" in caught.value.__notes__[0]


@pytest.mark.parametrize("page", ["tutorial.md", "plots.md"])
@pytest.mark.filterwarnings("ignore::thalweg.FitWarning")
def test_the_code_of_a_page_runs(page, tmp_path, monkeypatch):
    matplotlib.use("agg")
    from matplotlib import pyplot

    blocks = re.findall(r"```python\n(.*?)```", (ROOT / "docs" / page).read_text(encoding="utf-8"), re.DOTALL)
    (tmp_path / "page.py").write_text("\n".join(blocks), encoding="utf-8")
    monkeypatch.chdir(tmp_path)
    try:
        runpy.run_path("page.py")
        assert pyplot.get_fignums()
    finally:
        pyplot.close("all")


def test_the_script_draws_every_figure_of_the_tutorial(tmp_path):
    runpy.run_path(str(ROOT / "examples" / "tutorial_figures.py"))["main"](tmp_path)
    shown = set(re.findall(r"\(figures/(.+?)\)", (ROOT / "docs" / "tutorial.md").read_text(encoding="utf-8")))
    assert {path.name for path in tmp_path.iterdir()} == shown
    assert {path.name for path in (ROOT / "docs" / "figures").glob("*.png")} == shown | {"first-fit.png"}
    assert sum(path.stat().st_size for path in tmp_path.iterdir()) < 1.5e6


def test_default_ranges_stay_within_the_bounds_of_a_run():
    def root(w):
        return math.sqrt(w[0]) + (w[1] - 1) ** 2  # raises below zero

    run = tw.minimize(root, [1, 2], bounds=[(0, 1), (None, None)], history=True)
    assert tw.plot.contours(root, paths=run, resolution=9, ax=Figure().add_subplot()).get_xlim() == (0, 1)
