"""The iterates of a run, as a callback sees them and as a result keeps them."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import Any, overload

import numpy as np

from thalweg.engine.status import Status
from thalweg.engine.workspace import Workspace


@dataclass(frozen=True)
class Iterate:
    """A point and its value, after `nit` iterations and `nfev` evaluations. NumPy takes it for `x`."""

    x: Any
    fun: float
    nit: int
    nfev: int

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> np.ndarray:
        return np.array(self.x, dtype)


@dataclass(frozen=True)
class Generation(Iterate):
    """In a global search `x` and `fun` are the best so far, and `best` and `mean` are the population's values.

    The fitness is NaN unless it is the user's own.
    """

    best: float
    mean: float
    best_fitness: float = math.nan
    mean_fitness: float = math.nan


class History(Sequence[Iterate]):
    """Each iterate from the start on. Their fields, such as `x`, `fun` and `nfev`, are arrays over them."""

    def __init__(self, iterates: Sequence[Iterate]) -> None:
        self._iterates = iterates

    def __len__(self) -> int:
        return len(self._iterates)

    @overload
    def __getitem__(self, index: int) -> Iterate: ...
    @overload
    def __getitem__(self, index: slice) -> "History": ...
    def __getitem__(self, index: int | slice) -> "Iterate | History":
        return History(self._iterates[index]) if isinstance(index, slice) else self._iterates[index]

    def __repr__(self) -> str:
        return f"History of {len(self):,} iterates"

    def __getattr__(self, field: str) -> np.ndarray:
        if field not in Generation.__dataclass_fields__:
            raise AttributeError(f"A history has no {field!r}.")
        self.__dict__[field] = column = np.array([getattr(iterate, field) for iterate in self._iterates])
        return column


class Watcher:
    """Keeps the iterates and shows them to the callback. `present` turns a flat point into the user's own."""

    def __init__(self, present: Callable[[np.ndarray], Any], keep: bool, callback: Callable[..., Any] | None) -> None:
        self.present, self.callback = present, callback
        self.iterates: list[Iterate] | None = [] if keep else None
        self.count_values: Callable[[], int] | None = None  # where the evaluator does not see every call

    def watch(self, evaluator: Workspace, start: np.ndarray, value: float) -> None:
        point, state = evaluator.point, evaluator.state
        self.see(start, value, 0, 1)
        evaluator.set_reporter(
            lambda nit: self.see(point, float(state["value"]), nit, int(state["n_values"] or state["evaluations"]))
        )

    def see(self, point: np.ndarray, value: float, nit: int, nfev: int, *census: float) -> Status | None:
        """`census` holds the further fields of a generation."""
        nfev, kind = self.count_values() if self.count_values else nfev, Generation if census else Iterate
        if self.iterates is not None:
            self.iterates[nit:] = [kind(self.present(point), value, nit, nfev, *census)]
        if self.callback is None or nit == 0:
            return None
        try:
            answer = self.callback(kind(self.present(point), value, nit, nfev, *census))
        except StopIteration:
            return Status.STOPPED
        return Status.STOPPED if isinstance(answer, (bool, np.bool_)) and answer else None

    def end_at(self, point: np.ndarray, value: float, nfev: int) -> None:
        """The last digits that the final check adds belong to the last iteration."""
        if self.iterates and len(self.iterates) > 1:
            nfev = self.count_values() if self.count_values else nfev
            self.iterates[-1] = replace(self.iterates[-1], x=self.present(point), fun=value, nfev=nfev)

    @property
    def history(self) -> History | None:
        return None if self.iterates is None else History(self.iterates)
