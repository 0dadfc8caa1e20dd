"""What the population methods and annealing share: one run, as a series of generations to ask for and tell about.

Each has one kernel, which takes in the values of a generation and proposes the next. Given a compiled objective it
evaluates that itself and goes on, for as long as its allowance lasts.
"""

import math
from collections.abc import Sequence
from typing import Any

import numba
import numpy as np

from thalweg.engine.batch import evaluate_rows
from thalweg.engine.compiling import MATRIX, VECTOR, Entry, inlined, kernel
from thalweg.engine.state import state_of
from thalweg.errors import InputError
from thalweg.local.run import EPSILON
from thalweg.search.chance import uniform
from thalweg.search.space import GRAIN, HIGH, LOW, Space, decode

NO_ENGINE = np.empty(0)
MOST_GENES = 50_000_000


def record(integers: Sequence[str], floats: Sequence[str]) -> np.dtype:
    return np.dtype(
        [(name, np.uint64 if name == "seed" else np.int64) for name in integers] + [(f, float) for f in floats]
    )


def type_of(fields: np.dtype) -> Any:
    """For a kernel's signature. A record is passed as an array of one."""
    return numba.from_dtype(fields)[::1]


RUN = record(
    (
        "seed",
        "count",  # of the trials that await their values
        "size",  # of the population
        "generation",
        "evaluations",
        "budget",  # the evaluations after which the run ends
        "allowance",  # those that the kernel may still make by itself
        "improved_at",  # the generation that found the best value
        "is_done",
    ),
    (
        "best_value",
        "target",
        "rival",  # the best value of earlier runs
        "precision",  # the population's extent, in unit coordinates, at which a local method takes over
    ),
)
SHARED = (VECTOR, type_of(RUN), MATRIX, MATRIX, MATRIX, VECTOR)  # the first arguments of each method's kernel


def check_population(size: int, space: Space) -> None:
    if size * len(space.centre) > MOST_GENES:
        raise InputError(
            f"A population of {size:,} in {len(space.centre):,} variables is more than the {MOST_GENES:,} numbers "
            "allowed. Choose a smaller population."
        )


class Strategy:
    """`trials` are in unit coordinates, and their last row holds the best so far. `scores` are the population's."""

    kernel: Entry
    own: tuple[np.ndarray, ...]  # the kernel's further arguments
    scores: np.ndarray
    is_compiled = True  # whether generations can follow each other without Python

    def __init__(self, space: Space, rng: np.random.Generator, first: np.ndarray, capacity: int, budget: int) -> None:
        check_population(capacity, space)
        self.space, self.control = space, np.zeros(1, RUN)
        self.trials, self.values = np.zeros((capacity + 1, space.size)), np.empty(capacity)
        self._points = space.blank(capacity)
        self.trials[: len(first)], self._points[: len(first)] = first, space.points(first)
        self.set(seed=rng.integers(2**63), count=len(first), size=len(first), budget=min(budget, 2**62))
        self.set(best_value=math.inf, target=-math.inf, rival=math.inf)

    def __getitem__(self, field: str) -> Any:
        return self.control[field].item()

    def set(self, **fields: Any) -> None:
        for name, value in fields.items():
            self.control[name] = value

    @property
    def best(self) -> np.ndarray:
        return self.space.points(self.trials[-1:])[0]

    def ask(self) -> np.ndarray:
        return self._points[: self["count"]]

    def tell(self, values: np.ndarray, engine: np.ndarray = NO_ENGINE) -> None:
        self.values[: len(values)] = values
        self.kernel.run(engine, self.control, self.space.table, self.trials, self._points, self.values, *self.own)

    def census(self) -> tuple[np.ndarray, np.ndarray | None]:
        """The population's values, and their fitness if that is the user's own."""
        return self.scores[: self["size"]], None


@inlined
def take_note(run: Any, trials: np.ndarray, values: np.ndarray) -> None:
    """Counts a generation and keeps its best. NaN becomes infinity."""
    leader = -1 if run.generation else 0
    for i in range(run.count):
        values[i] = values[i] if values[i] < math.inf else math.inf
        if values[i] < run.best_value:
            leader, run.best_value = i, values[i]
    run.generation += 1
    run.evaluations += run.count
    run.is_done = run.evaluations >= run.budget
    if leader >= 0:
        run.improved_at = run.generation
        copy_row(trials, len(trials) - 1, trials, leader)


@inlined
def is_evaluated(
    engine: np.ndarray, run: Any, space: np.ndarray, trials: np.ndarray, points: np.ndarray, values: np.ndarray
) -> bool:
    """Turns the trials into points, and evaluates those if the kernel may. If not, that is left to Python."""
    decode(space, trials, points, run.count)
    if run.count > run.allowance or run.best_value <= run.target:
        return False
    run.allowance -= run.count
    evaluate_rows(state_of(engine), points, values, run.count)
    return True


@inlined
def copy_row(target: np.ndarray, row: int, source: np.ndarray, source_row: int) -> None:
    for j in range(target.shape[1]):
        target[row, j] = source[source_row, j]


@kernel
def sort_order(order: np.ndarray, keys: np.ndarray, count: int) -> None:
    """Shell's sort, whose last pass alone is enough for the few members of most populations."""
    gap = 1 if count < 200 else count // 9
    while gap:
        for i in range(gap, count):
            member, k = order[i], i
            key = keys[member]
            while k >= gap and keys[order[k - gap]] > key:
                order[k] = order[k - gap]
                k -= gap
            order[k] = member
        gap = max(gap // 3, 1) if gap > 1 else 0


@inlined
def inside(run: Any, space: np.ndarray, j: int, trial: float, parent: float) -> float:
    """A trial beyond a limit lands between that and its parent."""
    if space[LOW, j] <= trial <= space[HIGH, j]:
        return trial
    limit = space[LOW, j] if trial < space[LOW, j] else space[HIGH, j]
    return limit + uniform(run) * (parent - limit)


@kernel
def is_exhausted(run: Any, span: float) -> bool:
    """Whether values that differ by this span are equal but for rounding, or too alike to overtake the rival."""
    return (
        span <= 8.0 * EPSILON * abs(run.best_value) < math.inf or span < 0.02 * (run.best_value - run.rival) < math.inf
    )


@inlined
def has_gathered(run: Any, space: np.ndarray, members: np.ndarray, scores: np.ndarray) -> bool:
    if run.generation % 4:
        return False
    worst = -math.inf
    for i in range(run.size):
        worst = max(worst, scores[i])
    for j in range(space.shape[1]):
        for i in range(1, run.size):
            if abs(members[i, j] - members[0, j]) > max(run.precision, 0.3 * space[GRAIN, j]):
                return is_exhausted(run, worst - run.best_value)
    return True
