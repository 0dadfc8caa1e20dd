"""A least-squares problem as the solvers see it: a model, rows of data and bounds."""

from __future__ import annotations

import math
from functools import cached_property
from typing import Any

import numpy as np

from thalweg.engine.clock import Clock
from thalweg.engine.evaluator import Evaluator, reader
from thalweg.engine.status import Status
from thalweg.engine.threads import Parts, count_parts
from thalweg.expr.graph import Node
from thalweg.fitting.curve import Curve

WORK_WITHOUT_HOOK = 1e5  # a thousand evaluations of this end long before Ctrl-C would be missed


class Problem:
    """Points and `box` are in the solver's order; `numbers` gives each one's place in the model's."""

    evaluator: Evaluator
    data: np.ndarray
    box: np.ndarray
    numbers: list[int]
    n_linear: int
    weighted: bool
    n_predictors: int
    is_ordered: bool
    response_norm: float
    clock: Clock

    @property
    def n_rows(self) -> int:
        return self.data.shape[1]

    @property
    def predictors(self) -> np.ndarray:
        return self.data[1 + self.weighted : 1 + self.weighted + self.n_predictors]

    @property
    def factors(self) -> np.ndarray:
        """What each residual is multiplied by."""
        return self.data[1] if self.weighted else np.ones(self.n_rows)

    @cached_property
    def order(self) -> np.ndarray:
        """The rows, by rising first predictor."""
        return np.argsort(self.predictors[0], kind="stable") if self.n_predictors else np.arange(self.n_rows)

    @property
    def exact_rss(self) -> float:
        """Below this, a sum of squares is mostly rounding."""
        return (1e-11 * self.response_norm) ** 2

    def residuals(self, point: np.ndarray) -> np.ndarray:
        """Weighted, for the rows in use."""
        raise NotImplementedError

    def watch(self) -> None:
        """Makes sure that a long run heeds the clock and Ctrl-C."""


class CompiledProblem(Problem):
    def __init__(
        self,
        curve: Curve,
        data: np.ndarray,
        givens: np.ndarray,
        box: np.ndarray,
        n_predictors: int,
        is_ordered: bool,
        response_norm: float,
        clock: Clock,
        workers: int | None = None,
    ) -> None:
        self.curve, self.data, self.givens, self.box = curve, data, givens, box
        self.numbers, self.n_linear, self.weighted = curve.numbers, curve.n_linear, curve.weighted
        self.n_predictors, self.is_ordered, self.response_norm = n_predictors, is_ordered, response_norm
        self.clock, self.workers = clock, workers
        program = curve.program
        self.evaluator = Evaluator(program, data, givens, response_norm)
        self._source: Evaluator | Parts = self.evaluator
        self._watched = False
        if program.work_per_row * data.shape[1] > WORK_WITHOUT_HOOK or clock.max_time is not None:
            if count_parts(program, data.shape[1]) > 1:
                self._spread_over_threads()
            self.watch()

    def _spread_over_threads(self) -> None:
        parts, clock = Parts(self.curve.program, self.data, self.givens, self.workers), self.clock
        self.evaluator = Evaluator(
            reader(len(self.numbers), self.n_linear), parts.stacked, response_norm=self.response_norm
        )
        self._source, point = parts, self.evaluator.point

        def reduce(request: int) -> Status | None:
            parts.reduce(point, request)
            return clock.check(request)

        self.evaluator.set_hook(reduce, fills_data=True)
        self._watched = True

    def watch(self) -> None:
        if not self._watched:
            self.evaluator.set_hook(self.clock.check)
            self._watched = True

    def residuals(self, point: np.ndarray) -> np.ndarray:
        return self._source.residuals(point)

    def evaluate(self, node: Node, point: Any, rows: Any = slice(None), goal: Any = None) -> Any:
        return self.curve.evaluate(node, self.data, self.givens, point, rows, goal)

    def on(
        self, data: np.ndarray, is_ordered: bool, curve: Curve | None = None, box: np.ndarray | None = None
    ) -> CompiledProblem:
        """This problem on other rows, and perhaps with another form of its curve."""
        curve = curve or self.curve
        weighted_y = data[0] * data[1] if curve.weighted else data[0]
        length = math.sqrt(np.square(weighted_y).sum())
        box = self.box if box is None else box
        return CompiledProblem(
            curve, data, self.givens, box, self.n_predictors, is_ordered, length, self.clock, self.workers
        )
