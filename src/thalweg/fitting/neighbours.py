"""Looks around a point, where derivatives cannot tell whether it is a minimum."""

import numpy as np

from thalweg.fitting.problem import CompiledProblem, Problem
from thalweg.local.descent import Descent, Examination, score

_DISTANCES = np.array([1e-3, 0.03, 0.5])


def find_lower_neighbour(
    problem: Problem, run: Descent, examination: Examination, factor: np.ndarray, seed: int
) -> np.ndarray | None:
    """Tries each axis, and random directions in which the curve changes little, at several distances."""
    size, rng = len(run.point), np.random.default_rng(seed)
    if run.rss <= problem.exact_rss or not size:
        return None
    scatter = np.sqrt(run.rss / problem.n_rows)
    whitened = examination.spread[:-1].T * scatter
    if not isinstance(problem, CompiledProblem) and run.status == "converged" and examination.full_rank:
        offsets = 0.1 * whitened
    else:
        axes = np.diag(_reach(run, factor, scatter))
        count = 8 * size if problem.n_rows > 10_000 or not isinstance(problem, CompiledProblem) else 24 * size
        random = rng.normal(size=(count, size)) * 10 ** rng.uniform(-4, 0, (count, 1))
        offsets = np.concatenate(
            (
                *np.multiply.outer(_DISTANCES, axes),
                0.3 * np.diag(np.abs(run.point)),
                random[::4] @ axes,
                random @ whitened,
            )
        )
    points = np.nan_to_num(run.point + np.concatenate((offsets, -offsets))).clip(*problem.box, order="C")
    if problem.n_linear:
        score(problem.evaluator, points, problem.box)  # for its projection; its scores have too few digits
    scores = score(problem.evaluator, points, problem.box, project=False)
    is_lower = scores.min() < run.rss - _negligible(run, examination)
    return points[scores.argmin()] if is_lower else None


def insensitive_parameters(
    problem: Problem, run: Descent, examination: Examination, factor: np.ndarray
) -> tuple[int, ...]:
    """Those that can change by a thousandth, or more if they are near zero, and leave the curve as it is."""
    lengths = np.abs(factor).max(axis=0)
    negligible = 1e-10 * np.sqrt(run.rss) + examination.rounding
    suspects = np.flatnonzero(lengths * np.abs(run.point) * 1e-3 <= negligible).tolist()
    here, insensitive = problem.residuals(run.point), []
    for index in suspects:
        # One that is merely close to zero has the effect that its derivative predicts.
        step = 10 * negligible / lengths[index]
        moved = run.point.copy()
        moved[index] += step if moved[index] + step <= problem.box[1, index] else -step
        if (
            not np.isfinite(moved[index])
            or not problem.box[0, index] <= moved[index]
            or (
                not 0.5
                < np.sqrt(np.square(problem.residuals(moved) - here).sum() / np.square(factor[:, index] * step).sum())
                < 2
            )
        ):
            insensitive.append(index)
    return tuple(insensitive)


def _reach(run: Descent, factor: np.ndarray, scatter: float) -> np.ndarray:
    """How far each variable can go alone before the curve moves by the scatter, or else its own size."""
    reach = scatter / np.abs(factor).max(axis=0)
    size = np.where(run.point == 0, 1.0, np.abs(run.point))
    return np.where((reach < 1e3 * size) | ((run.point == 0) & (reach < np.inf)), reach, size)


def _negligible(run: Descent, examination: Examination) -> float:
    return 1e-9 * run.rss + 4 * examination.rounding * (examination.rounding + np.sqrt(run.rss))
