"""The genetic algorithm: select parents, cross them over or mutate them, and let their offspring replace others.

Each of those steps has a textbook form and a stronger one.
"""

import math
from typing import Any

import numpy as np

from thalweg.engine.compiling import INTEGERS, MATRIX, VECTOR, entry, inlined, kernel, unspecialized
from thalweg.search.chance import bell, below, bits, cauchy, normal_pair, other_than, uniform
from thalweg.search.restarts import Restarts
from thalweg.search.settings import GeneticAlgorithm
from thalweg.search.space import HIGH, LOW, WIDTH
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

FITNESS, CUMULATIVE, IS_MUTANT = map(unspecialized, range(3))  # rows of `ledger`
SURVIVE, SELECT, BREED = 1, 2, 4  # the steps that one call is to take
OWN = record(
    ("is_textbook", "has_fitness", "selected", "has_fixed_length", "steps"),
    ("crossover_share", "mutation_size", "stride"),
)


@entry(*SHARED, type_of(OWN), MATRIX, VECTOR, MATRIX, INTEGERS, INTEGERS)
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
    ledger: np.ndarray,
    parents: np.ndarray,
    order: np.ndarray,
) -> None:
    run, own = control[0], settings[0]
    while True:
        if own.steps & SURVIVE:
            take_note(run, trials, values)
            _survive(run, own, trials, values, members, scores, ledger, parents, order)
            run.is_done |= not own.has_fixed_length and has_gathered(run, space, members, scores)
            run.count = own.selected
        if run.is_done or own.steps == SURVIVE:
            return
        if own.steps & SELECT:
            _select(run, own, scores, ledger, parents, order)
        if own.steps & BREED:
            _breed(run, own, space, trials, members, scores, ledger, parents)
        if not is_evaluated(engine, run, space, trials, points, values):
            return


@kernel
def _select(run: Any, own: Any, scores: np.ndarray, ledger: np.ndarray, parents: np.ndarray, order: np.ndarray) -> None:
    if not (own.is_textbook or own.has_fitness):
        for i in range(run.count + 1):
            first, second = below(run, run.size), below(run, run.size)
            parents[i] = first if scores[first] <= scores[second] else second
        return
    if not own.has_fitness:
        _rate(run, scores, ledger, order)
    total = 0.0
    for i in range(run.size):
        ledger[CUMULATIVE, i] = total = total + ledger[FITNESS, i]
    for i in range(run.count + 1):  # an odd one out needs a mate too
        parents[i] = _spin(ledger, run.size, total * uniform(run)) if total > 0.0 else below(run, run.size)


@kernel
def _rate(run: Any, scores: np.ndarray, ledger: np.ndarray, order: np.ndarray) -> None:
    """A positive fitness that rises as the objective falls, whatever its units."""
    sort_order(order, scores, run.size)
    best, last = scores[order[0]], run.size - 1
    while last and scores[order[last]] == math.inf:
        last -= 1
    spread = scores[order[(last + 1) // 2]] - best or scores[order[last]] - best or 1.0
    for i in range(run.size):
        ledger[FITNESS, i] = 1.0 / (1.0 + (scores[i] - best) / spread) if scores[i] < math.inf else 0.0


@kernel
def _spin(ledger: np.ndarray, size: int, mark: float) -> int:
    """Where the roulette wheel stops."""
    low, high = 0, size - 1
    while low < high:
        middle = (low + high) // 2
        low, high = (low, middle) if mark < ledger[CUMULATIVE, middle] else (middle + 1, high)
    return low


@kernel
def _breed(
    run: Any,
    own: Any,
    space: np.ndarray,
    trials: np.ndarray,
    members: np.ndarray,
    scores: np.ndarray,
    ledger: np.ndarray,
    parents: np.ndarray,
) -> None:
    n = space.shape[1]
    for pair in range(0, run.count, 2):
        is_crossed = uniform(run) < own.crossover_share and (n > 1 or not own.is_textbook)
        cut = 1 + below(run, n - 1)
        for i in range(pair, min(pair + 2, run.count)):
            parent, mate = parents[i], parents[i ^ 1]
            copy_row(trials, i, members, parent)
            ledger[IS_MUTANT, i] = not is_crossed
            if is_crossed and own.is_textbook:
                for j in range(cut, n):
                    trials[i, j] = members[mate, j]
            elif is_crossed:
                mate = mate if mate != parent else other_than(run, run.size, parent)
                _blend(run, space, trials, i, members, mate, scores[mate] < scores[parent])
            else:
                _mutate(run, own, space, trials, i)


@inlined
def _blend(
    run: Any, space: np.ndarray, trials: np.ndarray, i: int, members: np.ndarray, mate: int, is_mate_fitter: bool
) -> None:
    """Gene by gene, which suits separate variables, or along the parents' line, which suits a slanted valley."""
    is_along_line, share, dice = uniform(run) < 0.4, (1.0 if is_mate_fitter else 0.0) + 0.7 * bell(run), 0
    for j in range(space.shape[1]):
        dice = dice >> 13 if j % 4 else bits(run)
        wobble = ((dice >> 1 & 4095) - 2047.5) / 2048.0
        own_share = share + 0.1 * wobble if is_along_line else (dice & 1) + 0.9 * wobble * wobble * wobble
        gene = trials[i, j]
        trials[i, j] = inside(run, space, j, gene + own_share * (members[mate, j] - gene), gene)


@inlined
def _mutate(run: Any, own: Any, space: np.ndarray, trials: np.ndarray, i: int) -> None:
    j = below(run, space.shape[1])
    gene = trials[i, j]
    if own.is_textbook or own.mutation_size:
        gene += (own.mutation_size / space[WIDTH, j] or 0.1) * normal_pair(run)[0]
        trials[i, j] = min(max(gene, space[LOW, j]), space[HIGH, j])
    elif uniform(run) < 0.5:
        trials[i, j] = inside(run, space, j, gene + 0.1 * cauchy(run), gene)
    else:
        for j in range(space.shape[1]):
            trials[i, j] = inside(run, space, j, trials[i, j] + own.stride * bell(run), trials[i, j])


@kernel
def _survive(
    run: Any,
    own: Any,
    trials: np.ndarray,
    values: np.ndarray,
    members: np.ndarray,
    scores: np.ndarray,
    ledger: np.ndarray,
    parents: np.ndarray,
    order: np.ndarray,
) -> None:
    """Each offspring takes the place that `parents` ends up holding for it, if any."""
    if run.generation > 1 and own.is_textbook:
        _choose_deaths(run, scores, ledger, parents)
    for i in range(run.count):
        place = parents[i] if run.generation > 1 else i
        if run.generation > 1 and not own.is_textbook:
            if ledger[IS_MUTANT, i]:  # the stride settles where one mutation in eight succeeds
                own.stride = min(max(own.stride * (1.15 if values[i] < scores[place] else 0.98), 1e-15), 0.3)
            rival = below(run, run.size)
            place = rival if scores[rival] > scores[place] and values[i] < scores[place] else place
            if values[i] > scores[place]:
                continue
        copy_row(members, place, trials, i)
        scores[place] = values[i]


@kernel
def _choose_deaths(run: Any, scores: np.ndarray, ledger: np.ndarray, doomed: np.ndarray) -> None:
    """One after another, each in proportion to 1 - P among those still alive. The fittest is spared."""
    total, fittest = 0.0, 0
    for i in range(run.size):
        total += ledger[FITNESS, i]
        is_tie = ledger[FITNESS, i] == ledger[FITNESS, fittest]
        if scores[i] < scores[fittest] if is_tie else ledger[FITNESS, i] > ledger[FITNESS, fittest]:
            fittest = i
    for i in range(run.size):
        ledger[CUMULATIVE, i] = 1.0 - ledger[FITNESS, i] / total if total > 0.0 else 1.0
    ledger[CUMULATIVE, fittest], count = 0.0, 0
    while count < run.count:
        candidate = below(run, run.size)
        if uniform(run) < ledger[CUMULATIVE, candidate]:
            doomed[count], ledger[CUMULATIVE, candidate], count = candidate, 0.0, count + 1


class Genetic(Strategy):
    kernel = advance

    def __init__(self, method: GeneticAlgorithm, restarts: Restarts, size: int, budget: int) -> None:
        selected = offspring_of(method, size)
        super().__init__(restarts.space, restarts.rng, restarts.population(size), size, budget)
        fields = (
            *(method.is_textbook, method.fitness is not None, selected, method.generations is not None),
            *(SURVIVE | SELECT | BREED, method.crossover_share, method.mutation_size or 0.0, 0.1),
        )
        self.settings, self.members = np.array([fields], OWN), np.empty((size, self.space.size))
        self.scores, self.ledger, self.parents = np.empty(size), np.zeros((3, size)), np.zeros(size, np.int64)
        self.own = self.settings, self.members, self.scores, self.ledger, self.parents, np.arange(size, dtype=np.int64)
        self.set(precision=1e-6)


def offspring_of(method: GeneticAlgorithm, size: int) -> int:
    return method.selected or min(2 * max(size // 4, 1), size - 1)


def shape_of_run(method: GeneticAlgorithm, restarts: Restarts) -> tuple[int, int]:
    """Its population and its evaluations."""
    n, least = restarts.space.size, 2 * (method.selected or 0)
    if method.generations is not None:
        size = method.population or max(4 * min(n + 12, 250), least)
        return size, size + method.generations * offspring_of(method, size)
    budget = restarts.fitted(70 * n, 4)
    return method.population or max(4 * int(min(math.sqrt(budget) / 6 + 2, 250)), least), budget
