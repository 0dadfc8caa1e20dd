"""Local descents from well-spread points."""

import math

import numpy as np

from thalweg.search.driver import Search
from thalweg.search.series import descent_cost
from thalweg.search.settings import MultiStart, local_method_of
from thalweg.search.space import Space

FIRST_ROUND, LARGEST_ROUND = 8, 256
LEAST_STARTS = 32


def explore(search: Search, method: MultiStart, has_start: bool) -> None:
    """Rounds of descents, which workers can share. Each descent gets an equal part of what remains."""
    wanted, cost, number = method.starts or math.inf, descent_cost(search) / 4, 0
    while search.n_runs < wanted and (method.starts or not _has_seen_all(search)):
        count = min(max(search.n_runs // 2, FIRST_ROUND), LARGEST_ROUND, wanted - search.n_runs)
        count = int(min(count, max(search.remaining / (2.5 * cost) // 2 * 2, 1)))
        starts = starts_in(search, search.space.reaching(number, search.best.point), count, count // 2)
        if has_start and not number:
            starts[-1] = search.space.centre
        share = max(search.remaining // count, 1)
        outcomes = search.descend(
            [search.errand(start, share, local_method_of(method)) for start in starts[: search.remaining or 1]]
        )
        cost, number = float(np.mean([outcome.n_values for outcome in outcomes])), number + 1


def starts_in(search: Search, space: Space, count: int, n_screened: int) -> np.ndarray:
    """Some are the lowest of several, which favours deep basins. The others give every basin its chance."""
    starts = space.points(space.spread(count, search.rng))
    if n_screened:
        rivals = space.points(space.spread(n_screened * min(4 + 4 * space.size, 40), search.rng))
        values = search.evaluate(rivals).reshape(n_screened, -1)
        starts[:n_screened] = rivals.reshape(*values.shape, -1)[range(n_screened), values.argmin(axis=1)]
    return starts


def _has_seen_all(search: Search) -> bool:
    """Boender and Rinnooy Kan's estimate of the number of minima is within a half of those seen."""
    runs, seen = search.n_runs, search.catalogue.n_distinct
    if runs < LEAST_STARTS or not search.is_settled(2):
        return False
    return seen * (runs - 1) < (seen + 0.5) * (runs - seen - 2) or search.catalogue.hits_at(search.record) > 0.9 * runs
