"""Differential evolution: Storn and Price's two classics, and L-SHADE (Tanabe and Fukunaga, 2014)."""

import math
from typing import Any

import numpy as np

from thalweg.engine.compiling import INTEGERS, MATRIX, VECTOR, entry, inlined, unspecialized
from thalweg.search.chance import bell, below, bits, cauchy, pick, roll
from thalweg.search.restarts import Restarts
from thalweg.search.settings import STRATEGIES, DifferentialEvolution
from thalweg.search.strategy import (
    SHARED,
    Strategy,
    copy_row,
    has_gathered,
    inside,
    is_evaluated,
    record,
    sort_order,
    take_note,
    type_of,
)

SHADE, RANDOM, BEST = range(3)
MUTATION, CROSSOVER = map(unspecialized, range(2))  # rows of `rates`: F and CR of each trial, and then the memory
MEMORY = 6
ELITE = 0.11  # the share of the population that may lead a mutation
LAST_SIZE = 4
OWN = record(("strategy", "first_size", "n_archived", "slot"), ())


@entry(*SHARED, type_of(OWN), MATRIX, VECTOR, INTEGERS, MATRIX)
def advance(
    engine: np.ndarray,
    control: np.ndarray,
    space: np.ndarray,
    trials: np.ndarray,
    points: np.ndarray,
    values: np.ndarray,
    settings: np.ndarray,
    members: np.ndarray,
    scores: np.ndarray,
    order: np.ndarray,
    rates: np.ndarray,
) -> None:
    """The rows of `members` after the population are an archive of those that were replaced."""
    run, own = control[0], settings[0]
    while True:
        take_note(run, trials, values)
        if own.strategy == SHADE and run.generation > 1:
            _learn_rates(run, own, values, scores, rates)
        _select(run, own, trials, values, members, scores)
        sort_order(order, scores, run.size)
        if own.strategy == SHADE:
            _shrink(run, own, members, scores, order)
            _draw_rates(run, own, rates)
        run.is_done |= has_gathered(run, space, members, scores)
        if run.is_done:
            return
        run.count = run.size
        for i in range(run.size):
            _propose(run, own, space, trials, i, members, order, rates)
        if not is_evaluated(engine, run, space, trials, points, values):
            return


@inlined
def _draw_rates(run: Any, own: Any, rates: np.ndarray) -> None:
    for i in range(run.size):
        remembered, mutation = own.first_size + (i + run.generation) % MEMORY, 0.0
        while mutation <= 0.0:
            mutation = rates[MUTATION, remembered] + 0.1 * cauchy(run)
        rates[MUTATION, i] = min(mutation, 1.0)
        rates[CROSSOVER, i] = min(max(rates[CROSSOVER, remembered] + 0.1 * bell(run), 0.0), 1.0)


@inlined
def _propose(
    run: Any,
    own: Any,
    space: np.ndarray,
    trials: np.ndarray,
    i: int,
    members: np.ndarray,
    order: np.ndarray,
    rates: np.ndarray,
) -> None:
    """The mutant is base + F (leader - base) + F (first - second); some of its genes replace member i's."""
    mutation, crossover = rates[MUTATION, i], rates[CROSSOVER, i]
    dice, first = pick(bits(run), run.size - 1)
    dice, second = pick(dice, run.size + own.n_archived - 2)
    first += first >= i
    second += second >= min(i, first)
    second += second >= max(i, first)
    base = leader = order[0] if own.strategy == BEST else i
    if own.strategy == SHADE:
        dice, rank = pick(dice, max(2, int(ELITE * run.size + 0.5)))
        leader = order[rank]
    while own.strategy == RANDOM and (base == i) | (base == first) | (base == second):
        base = leader = below(run, run.size)
    dice, certain = pick(dice, space.shape[1])
    threshold, is_outside = int((crossover - 0.5) * 2.0**32), False
    for j in range(space.shape[1]):
        dice = roll(dice)
        step = members[leader, j] - members[base, j] + members[first, j] - members[second, j]
        mutant, gene = members[base, j] + mutation * step, members[i, j]
        trials[i, j] = gene = mutant if (dice >> 32 < threshold) | (j == certain) else gene
        is_outside |= abs(gene - 0.5) >= 0.5  # of the cube, which the limits enclose
    for j in range(space.shape[1] if is_outside else 0):
        trials[i, j] = inside(run, space, j, trials[i, j], members[i, j])


@inlined
def _select(
    run: Any, own: Any, trials: np.ndarray, values: np.ndarray, members: np.ndarray, scores: np.ndarray
) -> None:
    for i in range(run.size):
        if values[i] <= scores[i]:
            if own.strategy == SHADE and values[i] < scores[i] < math.inf:
                is_full = own.n_archived >= run.size
                copy_row(members, run.size + (i if is_full else own.n_archived), members, i)
                own.n_archived += not is_full
            copy_row(members, i, trials, i)
            scores[i] = values[i]


@inlined
def _learn_rates(run: Any, own: Any, values: np.ndarray, scores: np.ndarray, rates: np.ndarray) -> None:
    """Remembers the means of the rates that succeeded, weighted by their gains: Lehmer's mean for F."""
    total = mutations = squares = crossovers = 0.0
    for i in range(run.size):
        gain = scores[i] - values[i]
        gain = gain if 0.0 < gain < math.inf else 0.0
        total += gain
        mutations += gain * rates[MUTATION, i]
        squares += gain * rates[MUTATION, i] ** 2
        crossovers += gain * rates[CROSSOVER, i]
    if squares > 0.0 and total < math.inf:
        rates[MUTATION, own.first_size + own.slot] = squares / mutations
        rates[CROSSOVER, own.first_size + own.slot] = crossovers / total
        own.slot = (own.slot + 1) % MEMORY


@inlined
def _shrink(run: Any, own: Any, members: np.ndarray, scores: np.ndarray, order: np.ndarray) -> None:
    """The worst leave, so that the size falls in a line to its last. It stays even, to suit two workers."""
    planned = own.first_size - (own.first_size - LAST_SIZE) * run.evaluations / run.budget
    while run.size > max(LAST_SIZE, min(own.first_size, 2 * math.ceil(0.5 * planned))):
        run.size -= 1
        worst = order[run.size]
        copy_row(members, worst, members, run.size)
        scores[worst] = scores[run.size]
        for k in range(run.size):
            order[k] = worst if order[k] == run.size else order[k]
        own.n_archived = min(own.n_archived, run.size)


class Differential(Strategy):
    kernel = advance

    def __init__(self, method: DifferentialEvolution, restarts: Restarts, size: int, budget: int) -> None:
        super().__init__(restarts.space, restarts.rng, restarts.population(size), size, budget)
        settings = np.array([(STRATEGIES.index(method.strategy), size, 0, 0)], OWN)
        rates = np.repeat([[float(method.mutation)], [float(method.crossover)]], size + MEMORY, axis=1)
        self.scores = np.full(size, math.inf)
        self.own = settings, np.zeros((2 * size, self.space.size)), self.scores, np.arange(size, dtype=np.int64), rates
        self.set(precision=1e-7)


def next_run(method: DifferentialEvolution, restarts: Restarts) -> Strategy:
    n, number = restarts.space.size, restarts.number
    if method.strategy == "l-shade":
        budget = restarts.fitted(400 * n, 4) if number else restarts.fitted(60 * n, 1)
        size = min(math.sqrt(budget * math.sqrt(n)) / 2, 18 * n * max(1, number - 2), 1000)
    else:
        budget, size = restarts.fitted(2000 * n, 2), min(5 * n * (number + 2), 1000)
    return Differential(method, restarts, method.population or 2 * max(int(size) // 2, 4), budget)
