"""An objective as a global search sees it: values at many points, and whole local descents."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from thalweg.engine.clock import Clock
from thalweg.engine.objective import CompiledObjective
from thalweg.engine.status import RunEndedError, Status
from thalweg.local.history import Watcher
from thalweg.local.settings import Method
from thalweg.local.terms import Limits, Outcome


@dataclass(slots=True)
class Errand:
    """One local descent, which may be sent to a worker."""

    start: np.ndarray
    box: np.ndarray | None
    limits: Limits
    clock: Clock | None = None
    method: Method | None = None
    scales: np.ndarray | None = None
    is_sketch: bool = False  # it ends without the probe
    integers: np.ndarray | None = None  # a mask
    # Only for one that stays at home:
    watcher: Watcher | None = None
    measure: Callable[[np.ndarray], np.ndarray] | None = None  # spreads points over the workers


class Terrain:
    work = np.inf  # the arithmetic operations in one evaluation, where it is compiled
    grain = 1  # points that are evaluated together, and so must not be parted between workers
    is_constrained = False
    is_vectorized = False

    @property
    def engine(self) -> CompiledObjective | None:
        """For a method's kernel to call by itself."""
        return None

    def values(self, points: np.ndarray, clock: Clock) -> np.ndarray:
        """Of the first rows only, if the time runs out."""
        raise NotImplementedError

    def violations(self, points: np.ndarray) -> np.ndarray:
        """Of the constraints, each relative to its own spread. Zero means feasible."""
        return np.zeros(len(points))

    def descend(self, errand: Errand) -> Outcome:
        raise NotImplementedError

    def prepare(self, method: Method | None) -> None:
        """Has the kernels for descents compiled, so that no worker and no time limit has to."""

    def measure(self, points: np.ndarray, clock: Clock) -> np.ndarray:
        """A row for each point: its value and its violation. Both are infinite where the objective is not finite."""
        values = self.values(points, clock)
        measured = np.zeros((len(values), 2))
        measured[:, 0] = values
        if self.is_constrained:
            measured[:, 1] = self.violations(points[: len(values)])
        if not values[values.argmax()] < np.inf:
            measured[~(values < np.inf)] = np.inf
        return measured


def check_budgets(spent: int, allowed: int, clock: Clock) -> None:
    """The first evaluation is made whatever the time, so that there is a result."""
    if status := Status.MAX_EVALS if spent >= allowed else clock.check() if spent else None:
        raise RunEndedError(status)


def standing(outcome: Outcome) -> tuple[float, float]:
    """The lower is the better: feasibility comes before the value."""
    return (outcome.violation, outcome.value) if outcome.value < np.inf else (np.inf, np.inf)


def leader_of(measured: np.ndarray) -> int:
    violations = measured[:, 1]
    return int(np.where(violations == violations.min(), measured[:, 0], np.inf).argmin())
