"""Sets a search up for a problem of any kind and size, and brings its minima back to that problem."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from thalweg.fitting.black_box import BlackBoxProblem, find_linear
from thalweg.fitting.curve import Curve
from thalweg.fitting.problem import CompiledProblem, Problem
from thalweg.fitting.starts import reduction
from thalweg.fitting.starts.draws import Drawer, RuleDrawer
from thalweg.fitting.starts.natural import most_natural
from thalweg.fitting.starts.phases import Pairing
from thalweg.fitting.starts.search import Search
from thalweg.fitting.starts.structure import Structure
from thalweg.local.descent import race

MAX_MINIMA = 6
CALLS_PER_PARAMETER = 10_000
BINS, SAMPLE = 384, 1024
GROWTH = 8


class Candidate(NamedTuple):
    point: np.ndarray
    rss: float
    hits: int


class Exploration(NamedTuple):
    candidates: list[Candidate]  # best first, in the problem's own order of parameters
    n_descents: int
    frequency_limits: dict[
        int, tuple[float, bool]
    ]  # by number in the model: the last value tried, if x is even
    spent_budget: bool = False


def explore(
    problem: Problem, hint: np.ndarray, seeds: list[np.ndarray], rng: np.random.Generator
) -> Iterator[Exploration]:
    """One exploration, and for large data further ones on more of it, for as long as the caller asks."""
    if isinstance(problem, BlackBoxProblem):
        yield _explore_black_box(problem, hint, seeds, rng)
        return
    assert isinstance(problem, CompiledProblem)
    pairing, data = Pairing(problem), reduction.sorted_rows(problem)
    for stage, (curve, rows) in enumerate(_stand_ins(pairing.curve, data, problem.n_predictors, rng)):
        small = problem.on(rows, True, curve, pairing.box)
        search = Search(RuleDrawer(small, rng), pairing.to_paired(hint), 2 if stage else None)
        found = search.run([pairing.to_paired(seed) for seed in seeds])
        found = [minimum for minimum in found if minimum.is_finished or minimum is found[0]][:MAX_MINIMA]
        points = np.array([pairing.from_paired(minimum.point) for minimum in found]).reshape(
            len(found), len(hint)
        )
        rss = np.array([minimum.rss for minimum in found])
        if rows is not data:
            rss = race(problem.evaluator, points, problem.box, 12, 1e-9)[0]
        candidates = [
            Candidate(*parts)
            for parts in zip(points, rss.tolist(), [minimum.count for minimum in found], strict=True)
        ]
        seeds = list(points[:2])
        limits = {small.numbers[index]: limit for index, limit in search.drawer.frequency_limits.items()}
        yield Exploration(candidates, search.n_descents, limits)


def _stand_ins(
    curve: Curve, data: np.ndarray, n_predictors: int, rng: np.random.Generator
) -> Iterator[tuple[Curve, np.ndarray]]:
    can_average = n_predictors == 1 and not curve.analysis(Structure).frequencies
    size = max(BINS if can_average else SAMPLE, 24 * len(curve.free))
    for _ in range(2 if can_average else 3):
        if data.shape[1] <= 2 * size:
            yield curve, data
            return
        if can_average:
            yield curve.weighted_form(), reduction.binned(data, curve.weighted, size)
        else:
            yield curve, reduction.sampled(data, size, rng)
        size *= GROWTH


def _explore_black_box(
    problem: BlackBoxProblem, hint: np.ndarray, seeds: list[np.ndarray], rng: np.random.Generator
) -> Exploration:
    calls, size = problem.calls, len(hint)
    calls.limit = calls.count + CALLS_PER_PARAMETER * size
    probes = np.ones((60, size))
    Drawer(problem, rng).redraw(probes, np.ones(probes.shape, bool), ())
    linear = find_linear(problem, np.array([*seeds, *probes]))
    ordered = problem.with_linear(linear)
    places = [problem.numbers.index(number) for number in ordered.numbers]
    search = Search(Drawer(ordered, rng), hint[places], None if len(linear) < size else 1)
    found = search.run([seed[places] for seed in seeds])[:MAX_MINIMA]
    spent_budget, calls.limit = calls.count >= calls.limit, np.inf
    ordered.evaluator.resume()
    candidates = [
        Candidate(most_natural(ordered, minimum.point)[np.argsort(places)], minimum.rss, minimum.count)
        for minimum in found
        if minimum.is_finished or minimum is found[0]
    ]
    return Exploration(candidates, search.n_descents, {}, spent_budget)
