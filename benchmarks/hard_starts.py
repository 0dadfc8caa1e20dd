"""Plain Levenberg-Marquardt, geodesic acceleration and variable projection, from poor starts.

Each NIST model is started from its certified values times random factors between 0.1 and 10. One descent
is allowed, with no search. Geodesic acceleration is not in the engine, so it is compared within a small
Levenberg-Marquardt written here, on the engine's exact derivatives.
"""

import statistics

import cases
import numpy as np
from harness import data_parser, print_table, share

from thalweg.engine.clock import Clock
from thalweg.fitting.pose_formula import pose_formula
from thalweg.fitting.posing import Request
from thalweg.local.descent import descend

MAX_STEPS = 300
STARTS = 10


def engine_descent(problem, start, project):
    before = int(problem.evaluator.state["evaluations"])
    run = descend(problem.evaluator, start, problem.box, MAX_STEPS, 1e-10, project)
    return run.rss, int(problem.evaluator.state["evaluations"]) - before


def reference_descent(problem, point, geodesic):
    """The acceleration is that of Transtrum and Sethna, with their finite-difference step and limit."""
    residuals, damping, scale, passes = problem.residuals(point), 1e-3, 0.0, 1
    for _ in range(MAX_STEPS):
        slopes = [np.broadcast_to(problem.evaluate(slope, point), residuals.shape) for slope in problem.curve.slopes]
        jacobian = np.transpose(slopes)
        scale = np.maximum(np.linalg.norm(jacobian, axis=0), 0.5 * scale)
        if not (np.isfinite(residuals @ residuals) and np.isfinite(scale).all() and scale.all()) or damping > 1e16:
            break
        stacked = np.vstack((jacobian / scale, np.sqrt(damping) * np.eye(len(point))))
        solver = np.linalg.pinv(stacked)[:, : len(residuals)] / scale[:, None]
        step = solver @ residuals
        if np.sum((jacobian @ step) ** 2) < 1e-10 * (residuals @ residuals) and damping < 1e-9:
            break
        is_allowed = True
        if geodesic:
            bend = 20 * (10 * (residuals - problem.residuals(point + 0.1 * step)) - jacobian @ step)
            acceleration, passes = -solver @ bend, passes + 1
            is_allowed = 2 * np.linalg.norm(scale * acceleration) < 0.75 * np.linalg.norm(scale * step)
            step = step + acceleration / 2
        trial, passes = problem.residuals(point + step), passes + is_allowed
        if is_allowed and trial @ trial < residuals @ residuals:
            point, residuals, damping = point + step, trial, damping / 5
        else:
            damping *= 3
    return residuals @ residuals, passes


METHODS = {
    "Reference, plain": lambda problem, start: reference_descent(problem, start, geodesic=False),
    "Reference, geodesic acceleration": lambda problem, start: reference_descent(problem, start, geodesic=True),
    "Engine, plain": lambda problem, start: engine_descent(problem, start, project=False),
    "Engine, variable projection": lambda problem, start: engine_descent(problem, start, project=True),
}


def main():
    rng, outcomes = np.random.default_rng(0), {name: [] for name in METHODS}
    for case in cases.nist(data_parser(__doc__).parse_args().data):
        posed = pose_formula(case.formula, Request(None, None, case.predictors | {"y": case.y}, *[None] * 5))
        best = np.array([case.params[posed.parameters.names[number]] for number in posed.numbers])
        for start in best * 10 ** rng.uniform(-1, 1, (STARTS, len(best))):
            for name, method in METHODS.items():
                with np.errstate(all="ignore"):
                    rss, passes = method(posed.problem(Clock(progress=False)), start)
                outcomes[name].append((rss <= max(case.rss * (1 + cases.RSS_TOLERANCE), case.rss_floor), passes))
    rows = [
        (
            name,
            share(bool(solved) for solved, _ in runs),
            f"{statistics.median(n for solved, n in runs if solved):.0f}",
        )
        for name, runs in outcomes.items()
    ]
    print_table("One descent from a poor start", ("Method", "Solved", "Median passes over the data, if solved"), rows)


if __name__ == "__main__":
    main()
