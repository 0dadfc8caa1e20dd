"""Decides how far to look for the minimum: nowhere, near the start, or everywhere."""

import math
import time
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from thalweg.engine.clock import Clock
from thalweg.engine.status import Status
from thalweg.errors import InputError
from thalweg.fitting.flaws import handicap
from thalweg.fitting.linear import solve_linear
from thalweg.fitting.named_method import settle_by, watcher_of
from thalweg.fitting.named_search import lacks_region, search_by
from thalweg.fitting.noise import PLAIN
from thalweg.fitting.pattern import PATTERN_LIMIT, beats_a_constant, may_miss_a_bump, pattern_along
from thalweg.fitting.posing import Posed
from thalweg.fitting.problem import CompiledProblem, Problem
from thalweg.fitting.runaway import mark_runaway
from thalweg.fitting.settle import Settled, settle, unfinished
from thalweg.fitting.starts.breakpoints import jump_parameters
from thalweg.fitting.starts.catalogue import are_same
from thalweg.fitting.starts.explore import MAX_MINIMA, Candidate, Exploration, explore
from thalweg.fitting.starts.natural import labelled_like, may_have_lost_labels, most_natural
from thalweg.fitting.tables import listed
from thalweg.local.descent import descend
from thalweg.local.history import History, Watcher
from thalweg.local.settings import LevenbergMarquardt, Method
from thalweg.local.terms import as_count, as_seconds, as_workers, check_rng
from thalweg.minimizing.arguments import check_executor
from thalweg.search.explanations import explain_search, weigh
from thalweg.search.settings import GlobalMethod, as_any_method

SEED = 0
MAX_STEPS = 1000
SEARCH_SHARE = 0.8  # of max_time; the rest is for the last descent


@dataclass(slots=True)
class Options:
    search: str
    method: Method | None
    max_iter: int | None
    max_time: float | None
    rng: Any
    workers: int | None
    progress: bool | None
    history: bool
    executor: Any = None
    parent: Clock | None = None

    @property
    def max_steps(self) -> int:
        """For one descent by Levenberg-Marquardt."""
        return self.max_iter if self.max_iter is not None and self.is_lm else MAX_STEPS

    @property
    def is_lm(self) -> bool:
        return self.method is None or isinstance(self.method, LevenbergMarquardt)

    def within(self, clock: Clock) -> "Options":
        """For one of several fits that share this clock's time, and its progress line."""
        clock.check()
        left = None if self.max_time is None else max(clock.deadline - time.monotonic(), 1e-6)
        return replace(self, max_time=left, progress=False, parent=clock)

    def generator(self) -> np.random.Generator:
        return np.random.default_rng(SEED if self.rng is None else self.rng)

    def search_from(self, start: list[float]) -> str:
        """A local method that is named together with a whole start asks for a local fit."""
        is_named = self.method is not None and not isinstance(self.method, GlobalMethod)
        is_local = is_named and self.search == "auto" and not any(map(math.isnan, start))
        return "local" if is_local or not start else self.search


def checked_options(
    search: str,
    method: Any,
    max_iter: Any,
    max_time: Any,
    rng: Any,
    workers: Any,
    progress: bool | None,
    history: bool,
    executor: Any,
) -> Options:
    method = None if method is None else as_any_method(method)
    if search not in ("auto", "global", "local"):
        raise InputError(f'search must be "auto", "global" or "local", not {search!r}.')
    if search == "local" and isinstance(method, GlobalMethod):
        raise InputError(f'"{method.name}" is a global method, so search cannot be "local". Leave one of them out.')
    if rng is not None:
        check_rng(rng)
    if executor is not None:
        check_executor(executor)
    max_iter = None if max_iter is None else as_count(max_iter, "max_iter", 0)
    workers = None if workers is None else as_workers(workers)
    return Options(search, method, max_iter, as_seconds(max_time), rng, workers, progress, history, executor)


@dataclass(slots=True)
class Solution:
    best: Settled
    residuals: np.ndarray
    route: str  # "linear", "local", "start" (which convinced) or "search"
    count: int = 1  # how many descents ended at the best minimum
    others: Sequence[Candidate] = ()
    exploration: Exploration | None = None
    start_rss: float | None = None  # where the user's start led, if the search did better
    history: History | None = None
    account: str = ""  # in place of the usual message of success
    max_time: float | None = None


def solve(posed: Posed, problem: Problem, options: Options) -> Solution:
    try:
        with np.errstate(all="ignore"):
            if not posed.start or (options.is_lm and not options.history):
                solution = _solve(posed, problem, options)
            elif isinstance(options.method, GlobalMethod):
                solution = _search_as_asked(options.method, posed, problem, options)
            else:
                solution = _solve_as_asked(posed, problem, options)
        solution.max_time = options.max_time
        return solution
    finally:
        problem.clock.clear()


def _solve_as_asked(posed: Posed, problem: Problem, options: Options) -> Solution:
    """One descent by the method named, or one that is recorded: from the start, or else from the search's best."""
    start, searched = np.array(posed.start), None
    if options.search_from(posed.start) != "local" or np.isnan(start).any():
        searched = _solve(posed, problem, options)
        if searched.best.status is Status.MAX_TIME:
            return searched
        start = start if searched.route == "start" else searched.best.point
    watcher = watcher_of(posed) if options.history else None
    if options.method is None or options.is_lm:
        best = _recorded_descent(problem, start, options.max_steps, watcher)
    else:
        best = settle_by(options.method, posed, problem, start, options.max_iter, watcher)
    solution = searched or Solution(best, start, "local")
    solution.best, solution.residuals, solution.history = (
        best,
        problem.residuals(best.point),
        watcher.history if watcher else None,
    )
    return solution


def _search_as_asked(method: GlobalMethod, posed: Posed, problem: Problem, options: Options) -> Solution:
    """The method searches the bounds, or outward from the start. Our own search supplies a start where both are
    missing, and has its turn if the method's answer does not convince.
    """
    hint, own, scatter = np.array(posed.start), None, posed.scatter_of(problem)
    if lacks_region(problem, hint):
        own = _solve(posed, problem, options)
        if own.best.status is Status.MAX_TIME or own.best.rss == math.inf:
            return own
    watcher, start = watcher_of(posed) if options.history else None, hint if own is None else own.best.point
    outcome, evidence = search_by(method, problem, start, options.max_iter, options.generator(), watcher)
    if method.is_textbook or outcome.status in (Status.MAX_TIME, Status.NON_FINITE):
        best = unfinished(problem, outcome.point, outcome.status)
        if outcome.status is not Status.NON_FINITE:
            best.status, best.explanation = outcome.status, explain_search(outcome, evidence, method) or ""
        solution = Solution(best, problem.residuals(best.point), "search")
    else:
        candidates = [Candidate(outcome.point, outcome.value, max(evidence.hits, 1))]
        candidates += [Candidate(found.point, found.value, found.hits) for found in evidence.minima[:MAX_MINIMA]]
        local = own.best if own else None if np.isnan(hint).any() else _from_start(problem, hint, MAX_STEPS)
        solution = _conclude(problem, Exploration(candidates, evidence.n_runs, {}), hint, local, MAX_STEPS)
        solution.account = f'Converged at the best minimum of a search by "{method.name}"'
        solution.account += "." if own is None else ", which began at the best of the automatic search."
        solution.account += f" {weigh(replace(evidence, minima=[], ended_by=None), outcome.n_values)}"
        if own is None and not _is_convincing(problem, solution, scatter):
            wider = _widen(problem, hint, solution.best, scatter, options)
            if wider.best is not solution.best:
                solution, wider.start_rss = wider, None
                wider.account = (
                    f'Converged by the automatic search, since "{method.name}" had reached only {outcome.value:.6g}.'
                )
    solution.history = watcher.history if watcher else None
    return solution


def _recorded_descent(problem: Problem, start: np.ndarray, max_steps: int, watcher: Watcher | None) -> Settled:
    assert watcher is not None
    evaluator, state = problem.evaluator, problem.evaluator.state
    state["iterations"] = state["evaluations"] = 0
    watcher.watch(evaluator, start, descend(evaluator, start, problem.box, 0).rss)
    run = descend(evaluator, start, problem.box, max_steps, 1e-14)
    state["reporter"] = 0
    if run.status not in (Status.CONVERGED, Status.STALLED):
        return unfinished(problem, run.point, run.status)
    best = _from_start(problem, run.point, max_steps)
    watcher.end_at(best.point, best.rss, int(state["evaluations"]))
    return best


def _solve(posed: Posed, problem: Problem, options: Options) -> Solution:
    if isinstance(problem, CompiledProblem) and problem.n_linear == len(posed.start):
        best = solve_linear(problem, posed.start)
        return Solution(best, problem.residuals(best.point), "linear")
    search, hint, scatter = options.search_from(posed.start), np.array(posed.start), posed.scatter_of(problem)
    missing = np.flatnonzero(np.isnan(hint))
    if search == "local" and (
        needed := [posed.parameters.names[posed.numbers[k]] for k in missing if k >= problem.plain.n_linear]
    ):
        raise InputError(f'search="local" needs a start for {listed(needed)}. Give one, or leave search unset.')
    if missing.size and search != "local":
        return _widen(problem, hint, None, scatter, options)
    local = _from_start(problem, hint, options.max_steps)
    solution = Solution(local, problem.residuals(local.point), "local")
    if search == "local" or local.status is Status.MAX_TIME:
        return solution
    if search == "auto" and _is_convincing(problem, solution, scatter):
        solution.route = "start"
        return solution
    return _widen(problem, hint, local, scatter, options)


def _from_start(problem: Problem, hint: np.ndarray, max_iter: int) -> Settled:
    if np.isnan(hint).any():  # only linear parameters are missing
        hint = descend(problem.plain.evaluator, np.nan_to_num(hint), problem.box, 0, project=True).point
    local = settle(problem, problem.entered(hint), max_iter)
    if local.status is not Status.CONVERGED:
        return local
    if isinstance(problem, CompiledProblem) and may_have_lost_labels(
        problem.curve, hint.tolist(), local.point.tolist()
    ):
        relabelled = labelled_like(problem.as_squares(local.point), local.point, hint)
        if (relabelled != local.point).any():
            local = settle(problem, relabelled, max_iter)
    if set(local.insensitive) - jump_parameters(problem) and local.rss > problem.exact_rss:
        local.status = Status.DEAD_START
    mark_runaway(problem, local)
    return local


def _is_convincing(problem: Problem, solution: Solution, scatter: float) -> bool:
    """Converged, clearly better than a constant, and with no strong pattern left."""
    best, size = solution.best, len(solution.best.point)
    if best.status is not Status.CONVERGED:
        return False
    if best.rss <= problem.exact_rss:
        return True
    if not best.examination.full_rank and not (best.insensitive and jump_parameters(problem)):
        return False
    is_clear = beats_a_constant(best.rss, scatter, problem.n_rows, size)
    residuals = solution.residuals
    if is_clear and problem.noise.is_poisson:  # those of the deviance lean to one side where counts are low
        residuals = problem.as_squares(best.point).residuals(best.point)
    elif problem.noise.is_robust:  # outliers on one side make them lean too
        residuals = residuals - residuals.mean()
    if not (is_clear and pattern_along(problem, residuals, size) < PATTERN_LIMIT):
        return False
    terms = problem.curve.amplitudes if isinstance(problem, CompiledProblem) else list(range(size))
    amplitudes, errors = best.point[terms], best.examination.spread[-1, terms]
    return len(terms) < 2 or not may_miss_a_bump(problem, residuals, amplitudes, errors, best.rss)


def _widen(problem: Problem, hint: np.ndarray, local: Settled | None, scatter: float, options: Options) -> Solution:
    seeds = [local.point] if local is not None and local.rss < np.inf else []
    explorations = explore(problem, hint, seeds, options.generator())
    solution = None
    while solution is None or not (
        _is_convincing(problem, solution, scatter) or solution.best.status is Status.MAX_TIME
    ):
        with problem.clock.shortened(SEARCH_SHARE) as ran_out:
            exploration = next(explorations, None)
        if exploration is None:
            break
        problem.evaluator.resume()
        solution = _conclude(problem, exploration, hint, local, options.max_steps)
        if ran_out():
            solution.best.status = Status.MAX_TIME
    assert solution is not None
    return solution


def _conclude(
    problem: Problem, exploration: Exploration, hint: np.ndarray, local: Settled | None, max_iter: int
) -> Solution:
    """Polishes the search's best, and lets it beat the start's own minimum only if it is clearly lower."""
    candidates = _ranked(problem, exploration.candidates)
    if isinstance(problem, CompiledProblem) and problem.noise is PLAIN:
        candidates = [found._replace(point=most_natural(problem, found.point)) for found in candidates]
    if candidates:
        best, count = _polished(problem, candidates[0].point, max_iter), candidates[0].hits
    else:
        best, count = (
            local or unfinished(problem, np.nan_to_num(hint, nan=1.0).clip(*problem.box), Status.MAX_TIME),
            0,
        )
        if not problem.clock.check() and best is not local:
            best = _polished(problem, best.point, max_iter)
        if best.rss == np.inf and not problem.clock.check():
            best.status = Status.NON_FINITE
    start_rss = None
    if local is not None and local is not best and local.rss < np.inf:
        is_tie = (
            local.rss * handicap(problem, local.point)
            <= best.rss * handicap(problem, best.point) * (1 + 1e-7) + problem.exact_rss
        )
        if is_tie and (local.status is Status.CONVERGED or best.status is not Status.CONVERGED):
            best = local
        else:
            start_rss = local.rss
            candidates.insert(0, Candidate(local.point, local.rss, 1))
    others: list[Candidate] = []
    for found in candidates:
        known = [(best.point, best.rss), *((other.point, other.rss) for other in others)]
        if found.rss < np.inf and not any(are_same(problem, *minimum, found.point, found.rss) for minimum in known):
            others.append(found)
    others.sort(key=lambda found: found.rss)
    return Solution(best, problem.residuals(best.point), "search", count, others, exploration, start_rss)


def _ranked(problem: Problem, candidates: list[Candidate]) -> list[Candidate]:
    """The winner on the whole data first. The search's own choice stands unless another is lower there."""
    best = candidates[0] if candidates else None
    for found in candidates[1:]:
        assert best is not None
        if found.rss < best.rss and found.rss * handicap(problem, found.point) < best.rss * handicap(
            problem, best.point
        ):
            best = found
    return sorted(candidates, key=lambda found: found is not best)


def _polished(problem: Problem, point: np.ndarray, max_iter: int) -> Settled:
    settled = settle(problem, point, max_iter)
    if isinstance(problem, CompiledProblem) and settled.status is Status.CONVERGED:
        # Far from the origin, the last digits of a frequency turn its phase round.
        natural = most_natural(problem.as_squares(settled.point), settled.point)
        if (natural != settled.point).any():
            settled = settle(problem, natural, max_iter)
    mark_runaway(problem, settled)
    return settled
