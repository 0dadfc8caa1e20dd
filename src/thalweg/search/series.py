"""A population method or annealing, as a series of ever longer runs that each end in a local descent."""

from collections.abc import Callable
from typing import Any, NamedTuple

from thalweg.engine.compiling import Entry
from thalweg.search import annealing, cmaes, differential_evolution, genetic, operators
from thalweg.search.driver import Search
from thalweg.search.restarts import Restarts
from thalweg.search.settings import CMAES, DifferentialEvolution, GeneticAlgorithm, GlobalMethod, SimulatedAnnealing
from thalweg.search.strategy import Strategy


class Breeder(NamedTuple):
    next_run: Callable[[Any, Restarts], Strategy]
    kernel: Entry


BREEDERS: dict[type, Breeder] = {
    CMAES: Breeder(cmaes.next_run, cmaes.advance),
    DifferentialEvolution: Breeder(differential_evolution.next_run, differential_evolution.advance),
    GeneticAlgorithm: Breeder(operators.next_run, genetic.advance),
    SimulatedAnnealing: Breeder(annealing.next_run, annealing.advance),
}
AGREEING = 3  # runs that end at the best minimum, and so end the search


def is_one_run(method: GlobalMethod) -> bool:
    return isinstance(method, GeneticAlgorithm) and method.generations is not None


def next_run(method: GlobalMethod, restarts: Restarts) -> Strategy:
    return BREEDERS[type(method)].next_run(method, restarts)


def explore(search: Search, method: GlobalMethod, has_start: bool) -> None:
    restarts = Restarts(search.space, search.rng, has_start, search.remaining)
    if is_one_run(method):
        _follow(search, next_run(method, restarts))
        return
    while not search.is_settled(AGREEING):
        finish(search, next_run(method, restarts), restarts)


def _follow(search: Search, run: Strategy) -> None:
    run.set(rival=search.record)
    while not run["is_done"]:
        search.generation(run)


def finish(search: Search, run: Strategy, restarts: Restarts) -> None:
    """Follows the run to its end, and descends from its best point. If that is infeasible, later runs pay more."""
    _follow(search, run)
    start = run.best
    if search.terrain.violations(start[None])[0] > (0 if search.space.integers.any() else 1e-3):
        search.penalty = min(5 * search.penalty, 1e300)
    search.descend([search.sketch(start, descent_cost(search) * (2 + search.space.size / 10))])
    restarts.follow(run, search.best.point, search.remaining)


def descent_cost(search: Search) -> int:
    """Evaluations that are enough for most descents by finite differences."""
    n = search.space.size
    return (n + 1) * (50 + 5 * min(n, 30)) * (8 if search.terrain.is_constrained else 1)
