"""Simulated annealing: Metropolis's rule under a falling temperature, with steps that follow the rate of acceptance."""

import math
from typing import Any

import numpy as np

from thalweg.engine.compiling import INTEGERS, MATRIX, VECTOR, entry, inlined, kernel, unspecialized
from thalweg.search.chance import bell, below, cauchy, uniform
from thalweg.search.restarts import Restarts
from thalweg.search.settings import SCHEDULES, SimulatedAnnealing
from thalweg.search.space import GRAIN
from thalweg.search.strategy import SHARED, Strategy, copy_row, inside, is_evaluated, record, take_note, type_of

GEOMETRIC, LINEAR, FAST, LOGARITHMIC = range(4)
CURRENT, STEP = map(unspecialized, range(2))  # rows of `walker`
ALL_AXES, LEAP = -1, -2  # kinds of move, beside the number of one axis
LAST_TEMPERATURE = 1e-5  # of the first, under the geometric schedule
GROWTH, SHRINKAGE = 1.3, 0.88  # of a step that is accepted or refused: they balance at a third accepted
OWN = record(("schedule", "proposals"), ("first_temperature", "value", "stride"))


@entry(*SHARED, type_of(OWN), MATRIX, INTEGERS, VECTOR)
def advance(
    engine: np.ndarray,
    control: np.ndarray,
    space: np.ndarray,
    trials: np.ndarray,
    points: np.ndarray,
    values: np.ndarray,
    settings: np.ndarray,
    walker: np.ndarray,
    moves: np.ndarray,
    scores: np.ndarray,
) -> None:
    """The first generation is a sample, which gives the start and the temperature."""
    run, own = control[0], settings[0]
    while True:
        take_note(run, trials, values)
        if run.generation == 1:
            _begin(run, own, trials, values, walker)
        else:
            _judge(run, own, space, trials, values, walker, moves)
        run.size = run.count
        for i in range(run.count):
            scores[i] = values[i]
        if run.is_done:
            return
        run.count = own.proposals
        for i in range(run.count):
            moves[i] = _propose(run, own, space, trials, i, walker)
        if not is_evaluated(engine, run, space, trials, points, values):
            return


@kernel
def _begin(run: Any, own: Any, trials: np.ndarray, values: np.ndarray, walker: np.ndarray) -> None:
    """The geometric mean of the heights above the best is not swayed by a few huge ones."""
    copy_row(walker, CURRENT, trials, len(trials) - 1)
    own.value, logarithms, count = run.best_value, 0.0, 0
    for i in range(run.count):
        if run.best_value < values[i] < math.inf:
            logarithms, count = logarithms + math.log(values[i] - run.best_value), count + 1
    if count and not own.first_temperature:
        own.first_temperature = math.exp(logarithms / count) / walker.shape[1]


@kernel
def temperature(run: Any, own: Any) -> float:
    progress = run.evaluations / run.budget
    if own.schedule == GEOMETRIC:
        return own.first_temperature * math.exp(progress * math.log(LAST_TEMPERATURE))
    if own.schedule == LINEAR:
        return own.first_temperature * max(1.0 - progress, 0.0)
    return own.first_temperature / (
        1.0 + run.evaluations if own.schedule == FAST else math.log(math.e + run.evaluations)
    )


@inlined
def _propose(run: Any, own: Any, space: np.ndarray, trials: np.ndarray, i: int, walker: np.ndarray) -> int:
    copy_row(trials, i, walker, CURRENT)
    dice, axis = uniform(run), below(run, space.shape[1])
    here = walker[CURRENT, axis]
    if dice < 0.4 or own.value == math.inf:
        stride = own.stride if own.value < math.inf else 3.0
        for j in range(space.shape[1]):
            trials[i, j] = inside(run, space, j, trials[i, j] + stride * walker[STEP, j] * bell(run), trials[i, j])
        return ALL_AXES
    if dice < 0.7:  # of any size, and so not bound to the present basin
        trials[i, axis] = inside(run, space, axis, here + 0.1 * cauchy(run), here)
        return LEAP
    trials[i, axis] = inside(run, space, axis, here + walker[STEP, axis] * cauchy(run), here)
    return axis


@kernel
def _judge(
    run: Any, own: Any, space: np.ndarray, trials: np.ndarray, values: np.ndarray, walker: np.ndarray, moves: np.ndarray
) -> None:
    """Steps adapt to whether each would pass from where it was drawn. The walker takes them in turn."""
    heat, origin = temperature(run, own), own.value
    for i in range(run.count):
        slack, axis = -heat * math.log(1.0 - uniform(run)), moves[i]
        factor = GROWTH if values[i] <= origin + slack else SHRINKAGE
        if axis == ALL_AXES:
            own.stride = min(max(own.stride * factor, 1e-6), 3.0)
        elif axis != LEAP:
            walker[STEP, axis] = min(max(walker[STEP, axis] * factor, 0.5 * space[GRAIN, axis], 1e-15), 0.3)
        if values[i] <= own.value + slack:
            own.value = values[i]
            copy_row(walker, CURRENT, trials, i)


class Annealing(Strategy):
    kernel = advance

    def __init__(self, method: SimulatedAnnealing, restarts: Restarts, budget: int) -> None:
        n = restarts.space.size
        sample = restarts.population(2 * min(n + 2, 50))
        capacity = max(len(sample), method.proposals)
        super().__init__(restarts.space, restarts.rng, sample, capacity, budget)
        fields = SCHEDULES.index(method.schedule), method.proposals, method.temperature or 0.0, math.inf, n**-0.5
        self.scores = np.empty(capacity)
        self.own = np.array([fields], OWN), np.full((2, n), 0.2), np.zeros(capacity, np.int64), self.scores


def next_run(method: SimulatedAnnealing, restarts: Restarts) -> Strategy:
    """A quench comes first, since a local descent from there solves many problems."""
    return Annealing(method, restarts, restarts.fitted(restarts.space.size * (50 if restarts.past else 10), 2))
