"""Draw the figures of docs/tutorial.md. All the data is simulated.

Usage: python examples/tutorial_figures.py [folder]
"""

import sys
import warnings
from pathlib import Path

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

import thalweg as tw

LINE, SINE = "w0 + w1*x", "w1*sin(w2*x)"
LINE_X, SINE_X = np.linspace(-2, 2, 9), np.linspace(0.5, 5, 10)
LINE_Y = 1 + 2 * LINE_X + np.random.default_rng(1).normal(0, 0.5, LINE_X.size)
SINE_Y = 2.5 * np.sin(1.5 * SINE_X)
LINE_RANGES = {"w0": (-3, 5), "w1": (-2, 6)}
SINE_RANGES = {"w1": (-4, 4), "w2": (-4, 4)}
FIXED_RATE = tw.GradientDescent(learning_rate=0.01)
METHOD_NAMES = {
    "gd": "steepest descent",
    "momentum": "momentum",
    "nelder-mead": "Nelder-Mead",
    "cg": "conjugate gradient",
    "bfgs": "BFGS",
    "lbfgs": "L-BFGS",
    "newton": "Newton",
    "lm": "Levenberg-Marquardt",
}


def valley(w: np.ndarray) -> float:
    return w[0] ** 2 + 10 * w[1] ** 2


def rosenbrock_residuals(w: np.ndarray) -> np.ndarray:
    return np.array([10 * (w[1] - w[0] ** 2), 1 - w[0]])


def rosenbrock(w: np.ndarray) -> float:
    return 100 * (w[1] - w[0] ** 2) ** 2 + (1 - w[0]) ** 2


def new_figure(width: float, height: float) -> Figure:
    figure = Figure((width, height), dpi=90)
    figure.set_layout_engine("constrained", wspace=0.07)
    return figure


def draw_data(ax: Axes, fit: tw.FitResult, x: np.ndarray, y: np.ndarray) -> None:
    dense = np.linspace(x[0], x[-1], 200)
    ax.plot(dense, fit.predict(dense), color="tab:orange", label="best fit")
    ax.plot(x, y, "o", label="simulated data")
    ax.set(xlabel="x", ylabel="y")
    ax.margins(y=0.3)
    ax.legend(loc="upper left", fontsize="small")


def error_surface(
    formula: str, x: np.ndarray, y: np.ndarray, ranges: dict, title: str, minima: list | bool = True
) -> Figure:
    fit = tw.fit(formula, x, y)
    figure = new_figure(12, 4)
    left, middle, right = figure.add_gridspec(1, 3, width_ratios=(3, 4.4, 3.6))
    draw_data(figure.add_subplot(left, title=title), fit, x, y)
    ax = figure.add_subplot(middle, projection="3d", title="Error surface")
    tw.plot.surface(fit, ranges, minima=False, ax=ax).view_init(40, -15)
    tw.plot.contours(fit, ranges, minima=minima, ax=figure.add_subplot(right, title="Error contours"))
    return figure


def line_surface() -> Figure:
    return error_surface(LINE, LINE_X, LINE_Y, LINE_RANGES, "9 points of 1 + 2x, with noise")


def sine_surface() -> Figure:
    starts = [(2.5, 1.5), (-0.5, 0.7), (-0.5, 2.4), (0.5, 3), (-0.5, 3.6)]
    minima = [
        tw.fit(SINE, SINE_X, SINE_Y, start=sign * np.array(start), method="lm") for start in starts for sign in (1, -1)
    ]
    figure = error_surface(SINE, SINE_X, SINE_Y, SINE_RANGES, "10 points of 2.5 sin(1.5x)", minima)
    figure.axes[2].get_legend().remove()  # it would hide a minimum
    return figure


def line_descent() -> Figure:
    fit = tw.fit(LINE, LINE_X, LINE_Y, start={"w0": -2, "w1": -1}, method=FIXED_RATE, history=True)
    figure = new_figure(10, 4)
    left, right = figure.subplots(1, 2)
    tw.plot.contours(fit, LINE_RANGES, paths={"rate 0.01": fit}, ax=left).set_title("The path from (-2, -1)")
    tw.plot.convergence({"rate 0.01": fit}, ax=right).set_title("The error falls at every step")
    return figure


def sine_descent() -> Figure:
    start = {"w1": 1, "w2": 1}
    with warnings.catch_warnings(action="ignore", category=tw.FitWarning):  # its failure is the point
        unstable = tw.fit(SINE, SINE_X, SINE_Y, start=start, method=FIXED_RATE, max_iter=200, history=True)
    stable = tw.fit(SINE, SINE_X, SINE_Y, start=start, method=tw.GradientDescent(learning_rate=0.003), history=True)
    runs = {"rate 0.01": unstable, "rate 0.003": stable}
    figure = new_figure(10, 4)
    left, right = figure.subplots(1, 2)
    tw.plot.contours(stable, {"w1": (0, 3), "w2": (0.5, 2.5)}, paths=runs, ax=left).set_title("The paths from (1, 1)")
    tw.plot.convergence(runs, floor=0, ax=right)
    right.set(title="At 0.01 the error never settles", yscale="linear", xlim=(0, 60), ylim=(0, 40))
    return figure


def step_rules() -> Figure:
    methods = {
        "(a) Line minimization": tw.GradientDescent(),
        "(b) Small steps: rate 0.01": tw.GradientDescent(learning_rate=0.01),
        "(c) Large steps: rate 0.095": tw.GradientDescent(learning_rate=0.095),
        "(d) Rate 0.095 with momentum 0.3": tw.GradientDescent(learning_rate=0.095, momentum=0.3),
    }
    figure = new_figure(10, 5)
    for ax, (title, method) in zip(figure.subplots(2, 2).flat, methods.items(), strict=True):
        run = tw.minimize(tw.jit(valley), [-9, 1.5], method=method, max_iter=20, history=True)
        ranges, names = [(-10, 2), (-2.4, 2.4)], ("w[0]", "w[1]")
        tw.plot.contours(valley, ranges, paths=run, minima=[(0, 0)], names=names, resolution=100, colorbar=False, ax=ax)
        ax.set(title=title, aspect="equal")
        ax.get_legend().remove()
    return figure


def rosenbrock_runs() -> dict:
    options = {"x0": [-1.2, 1], "max_iter": 1000, "history": True}
    return {
        name: tw.least_squares(tw.jit(rosenbrock_residuals), method=method, **options)
        if method == "lm"
        else tw.minimize(tw.jit(rosenbrock), method=method, **options)
        for method, name in METHOD_NAMES.items()
    }


def method_paths() -> Figure:
    figure = new_figure(12, 6.4)
    panels = figure.subplots(2, 4, sharex=True, sharey=True).flat
    for ax, (name, run) in zip(panels, rosenbrock_runs().items(), strict=True):
        ranges, names = [(-1.5, 1.6), (-0.5, 2)], ("w[0]", "w[1]")
        tw.plot.contours(rosenbrock, ranges, paths=run, minima=[(1, 1)], names=names, levels=8, colorbar=False, ax=ax)
        ax.set_title(
            f"{name}\n{'converged in' if run.success else 'unfinished after'} {run.nit:,} iterations", fontsize="medium"
        )
        ax.get_legend().remove()
        ax.label_outer()
    return figure


def method_convergence() -> Figure:
    runs = rosenbrock_runs()
    figure = new_figure(12, 4.4)
    left, right = figure.subplots(1, 2, sharey=True)
    tw.plot.convergence(runs, floor=0, ax=left).set(xlim=(0, 150))
    tw.plot.convergence(runs, floor=0, by="evaluations", ax=right).set(xlim=(0, 600), ylim=(1e-16, 1e2))
    right.get_legend().remove()
    right.label_outer()
    return figure


FIGURES = (line_surface, sine_surface, line_descent, sine_descent, step_rules, method_paths, method_convergence)


def main(folder: Path) -> None:
    folder.mkdir(parents=True, exist_ok=True)
    for draw in FIGURES:
        draw().savefig(folder / f"{draw.__name__.replace('_', '-')}.png")


if __name__ == "__main__":
    main(Path(sys.argv[1]) if len(sys.argv) > 1 else Path(__file__).parent.parent / "docs" / "figures")
