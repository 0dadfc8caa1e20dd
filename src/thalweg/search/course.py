"""The course of a global search: explore, polish the best point, check the runners-up, and weigh the evidence."""

import math
from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any

from thalweg.engine.status import RunEndedError, Status
from thalweg.local.settings import Method
from thalweg.local.terms import Outcome
from thalweg.search import axes, cmaes, differential_evolution, multistart, series, space
from thalweg.search.catalogue import Found
from thalweg.search.driver import Search
from thalweg.search.genetic import shape_of_run
from thalweg.search.restarts import Restarts
from thalweg.search.settings import (
    GeneticAlgorithm,
    GlobalMethod,
    MultiStart,
    Portfolio,
    local_method_of,
)
from thalweg.search.terrain import standing

EXPLORING_SHARE = 0.9  # of max_time
MOST_CHECKED = 10  # runners-up
_PORTFOLIO_KERNELS = [axes.take_round, cmaes.advance, cmaes.write_folded, differential_evolution.advance]


@dataclass(frozen=True)
class Evidence:
    minima: list[Found]  # those that were checked, the lowest first
    hits: int  # of the runs, those that ended at the best value
    n_runs: int
    budget: int
    ended_by: Status | None  # what ended the exploring, if not the method's own rule


def conduct(search: Search, method: GlobalMethod, has_start: bool) -> tuple[Outcome, Evidence]:
    if isinstance(method, GeneticAlgorithm) and series.is_one_run(method) and search.limits.max_evals is None:
        search.budget += shape_of_run(method, Restarts(search.space, search.rng, has_start))[1]
    search.limit = search.budget - (0 if method.is_textbook else _reserve(search))
    ended_by = None
    try:
        with search.clock.shortened(1.0 if method.is_textbook else EXPLORING_SHARE):
            if search.space.size:
                _explorer_of(method)(search, method, has_start)
            else:
                search.evaluate(search.space.centre[None])
    except RunEndedError as over:
        ended_by = over.status
    search.limit = search.budget
    status = _conclude(search, method, ended_by)
    best, minima = search.best, [found for found in search.catalogue.minima if found.is_checked]
    outcome = replace(best, status=status, iterations=max(search.n_reports - 1, 0), n_values=search.nfev)
    outcome.n_gradients = search.ngev
    if search.watcher is not None and not method.is_textbook:
        search.watcher.end_at(best.point, best.value, search.nfev)
    hits = search.catalogue.hits_at(best.value)
    return outcome, Evidence(minima, hits, max(search.n_runs, hits), search.budget, ended_by)


def load_search_kernels(method: GlobalMethod) -> None:
    """Has them compiled, or loaded from the cache."""
    entries = [space.write_points, *(_PORTFOLIO_KERNELS if isinstance(method, Portfolio) else ())]
    if breeder := series.BREEDERS.get(type(method)):
        entries.append(breeder.kernel)
    for entry in entries:
        _ = entry.run
    _explorer_of(method)


def _explorer_of(method: GlobalMethod) -> Callable[[Search, Any, bool], None]:
    if isinstance(method, Portfolio):
        from thalweg.search import portfolio  # loads SciPy's LAPACK

        return portfolio.explore
    return multistart.explore if isinstance(method, MultiStart) else series.explore


def _reserve(search: Search) -> int:
    """For the polish and its probe."""
    n = search.space.size
    needed = series.descent_cost(search) + 4 * n * min(n, 30) + 800
    return min(needed * (2 if search.space.integers.any() else 1), search.budget // 3)


def _conclude(search: Search, method: GlobalMethod, ended_by: Status | None) -> Status:
    status = ended_by
    if ended_by in (None, Status.MAX_EVALS, Status.MAX_ITER, Status.MAX_TIME):
        status = ended_by or Status.MAX_ITER
        if search.best.value < math.inf and not method.is_textbook:
            status = _polish(search, method)
    earlier = standing(search.best)
    search.recall_earlier_best()
    if standing(search.best) < earlier and status is Status.CONVERGED:
        status = _polish(search, method)
    if search.best.value == math.inf:
        return Status.NON_FINITE
    if search.best.violation and ended_by not in (Status.MAX_TIME, Status.STOPPED):
        return Status.INFEASIBLE
    if search.record <= search.limits.target and search.record > -math.inf:
        return Status.TARGET
    if status in (Status.MAX_EVALS, Status.STALLED) and search.space.is_left_behind(search.best.point):
        return Status.DIVERGED
    assert status is not None
    return Status.MAX_TIME if ended_by is Status.MAX_TIME else status


def _polish(search: Search, method: GlobalMethod) -> Status:
    catalogue = search.catalogue
    if not search.space.size:
        catalogue.add(search.best.point, search.best.value, True)
        return Status.CONVERGED
    local, leader = local_method_of(method), catalogue.leader_at(search.record)
    status = Status.CONVERGED if leader and leader.is_checked else _check(search, leader, search.remaining, local)
    record, limit = search.record, min(search.budget, search.nfev + search.nfev // 10)
    for found in [found for found in catalogue.minima[: MOST_CHECKED + 1] if not found.is_checked]:
        if (
            status is Status.CONVERGED
            and found in catalogue.minima
            and not search.clock.check()
            and search.nfev < limit
        ):
            checked = _check(search, found, limit - search.nfev, local)
            if search.record < record - catalogue.blur(record) and checked is not Status.CONVERGED:
                return _check(search, None, search.remaining, local)  # it led below the best, and is not there yet
    return status


def _check(search: Search, found: Found | None, evaluations: int, local: Method | None) -> Status:
    """An unchecked minimum, or else the best point."""
    if evaluations <= 0:
        return Status.MAX_EVALS
    return search.amend(found, search.errand((found or search.best).point, evaluations, local))
