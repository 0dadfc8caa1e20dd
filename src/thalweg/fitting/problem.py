"""A least-squares problem as the solvers see it: a model, rows of data, their noise and bounds."""

from __future__ import annotations

import math
from concurrent.futures import ThreadPoolExecutor
from functools import cached_property
from typing import Any

import numpy as np

from thalweg.engine.clock import Clock
from thalweg.engine.evaluator import Evaluator, reader
from thalweg.engine.status import Status
from thalweg.engine.threads import Parts, count_parts, usable_cores
from thalweg.engine.workspace import WORK_BETWEEN_HOOKS
from thalweg.expr.graph import Node
from thalweg.fitting.curve import Curve
from thalweg.fitting.noise import PLAIN, SOFTER_MEANS, Noise
from thalweg.local.descent import Descent, descend, race, score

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
    noise: Noise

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
        """Those whose squares are summed, for the rows in use."""
        raise NotImplementedError

    def columns(self, point: np.ndarray) -> np.ndarray:
        """A row of those residuals, and then the columns of J as rows."""
        raise NotImplementedError

    def under(self, noise: Noise, factors: np.ndarray | None = None) -> Problem:
        """The same model and rows with other noise, and perhaps other factors."""
        raise NotImplementedError

    def with_response(self, y: np.ndarray) -> Problem:
        raise NotImplementedError

    @property
    def plain(self) -> Problem:
        """Ordinary least squares, with the user's weights."""
        return self if self.noise is PLAIN else self._plain

    @cached_property
    def _plain(self) -> Problem:
        return self.under(PLAIN)

    def model_at(self, point: np.ndarray) -> np.ndarray:
        return self.data[0] - self.plain.residuals(point) / self.factors

    def as_squares(self, point: np.ndarray) -> Problem:
        """Ordinary least squares, with each row weighted as the noise weights it at this point."""
        noise = self.noise
        if noise.misfit is None:
            return self.plain
        weights = noise.misfit.compute("weight", self.data[0], self.model_at(point), self.factors, noise.knob)
        return self.under(PLAIN, self.factors * np.sqrt(weights))

    def entered(self, point: np.ndarray) -> np.ndarray:
        """A point nearby at which the model is positive wherever there are counts, if a descent can find one."""
        for least in SOFTER_MEANS if self.noise.is_poisson else ():
            if np.isfinite(self.residuals(point)).all():
                break
            point = descend(self.under(self.noise.at(least)).evaluator, point, self.box, 60, 1e-6).point
        return point

    def polish(self, point: np.ndarray, max_iter: int, tolerance: float, box: np.ndarray | None = None) -> Descent:
        """A descent with the best derivatives at hand, from a point near a minimum."""
        return descend(self.evaluator, point, self.box if box is None else box, max_iter, tolerance)

    def descend_held(self, point: np.ndarray, max_iter: int, tolerance: float, box: np.ndarray) -> Descent:
        """Where only the cost matters, and the box holds some variables."""
        return descend(self.evaluator, point, box, max_iter, tolerance)

    def costs_at(self, points: np.ndarray) -> np.ndarray:
        return score(self.evaluator, points, self.box, project=False)

    def score(self, points: np.ndarray) -> np.ndarray:
        """The costs with the linear parameters at their best, which are written into the points."""
        return score(self.evaluator, points, self.box)

    def race(self, points: np.ndarray, max_iter: int, tolerance: float) -> tuple[np.ndarray, np.ndarray]:
        return race(self.evaluator, points, self.box, max_iter, tolerance)

    @property
    def is_spent(self) -> bool:
        """Whether a search has used up its budget of calls."""
        return False

    def watch(self) -> None:
        """Makes sure that a long run heeds the clock and Ctrl-C."""


def with_factors(data: np.ndarray, weighted: bool, factors: np.ndarray) -> np.ndarray:
    return np.vstack((data[0], factors, data[1 + weighted :]))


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
        noise: Noise = PLAIN,
    ) -> None:
        self.curve, self.data, self.givens, self.box, self.noise = curve, data, givens, box, noise
        self.numbers, self.weighted, self.n_predictors = curve.numbers, curve.weighted, n_predictors
        self.is_ordered, self.clock, self.workers = is_ordered, clock, workers
        self.response_norm = response_norm if noise is PLAIN else noise.response_norm(data[0], self.factors)
        program = curve.program
        if noise.misfit is not None:
            program, givens = curve.program_for(noise.misfit), np.append(givens, noise.knob)
        self.n_linear = program.n_linear
        self.evaluator = self._tape = Evaluator(program, data, givens, self.response_norm)
        self._source: Evaluator | Parts = self.evaluator
        self._watched = False
        if noise.root is not None:
            self._whiten()
        elif program.work_per_row * data.shape[1] > WORK_WITHOUT_HOOK or clock.max_time is not None:
            if count_parts(program, data.shape[1]) > 1:
                self._spread_over_threads(Parts(program, data, givens, workers))
            self.watch()

    def _read_from(self, rows: np.ndarray) -> np.ndarray:
        """Has the solvers work on a matrix that a hook fills, and gives the point for which to fill it."""
        self.evaluator = Evaluator(reader(len(self.numbers), self.n_linear), rows, response_norm=self.response_norm)
        self._watched = True
        return self.evaluator.point

    def _spread_over_threads(self, parts: Parts) -> None:
        self._source, point, clock = parts, self._read_from(parts.stacked), self.clock

        def reduce(request: int) -> Status | None:
            parts.reduce(point, request)
            return clock.check(request)

        self.evaluator.set_hook(reduce, fills_data=True)

    def _whiten(self) -> None:
        rows, tape, noise, clock = np.zeros((len(self.numbers) + 1, self.n_rows)), self._tape, self.noise, self.clock
        point = self._read_from(rows)

        def fill(request: int) -> Status | None:
            columns = tape.columns(point, request)
            if not math.isfinite(columns.sum()):
                np.nan_to_num(columns[1:], copy=False, posinf=0.0, neginf=0.0)
            rows[: len(columns)] = noise.whitened(columns)
            return clock.check(request)

        self.evaluator.set_hook(fill, fills_data=True)

    def watch(self) -> None:
        if not self._watched:
            self.evaluator.set_hook(self.clock.check)
            self._watched = True

    def residuals(self, point: np.ndarray) -> np.ndarray:
        residuals = self._source.residuals(point)
        return residuals if self.noise.root is None else self.noise.whitened(residuals)

    def columns(self, point: np.ndarray) -> np.ndarray:
        columns = np.nan_to_num(self._tape.columns(point), copy=False, posinf=0.0, neginf=0.0)
        return columns if self.noise.root is None else self.noise.whitened(columns)

    def costs_at(self, points: np.ndarray) -> np.ndarray:
        n_parts = min(int(self._tape.work * len(points) / WORK_BETWEEN_HOOKS), len(points))
        if n_parts < 2 or self.evaluator is not self._tape:
            return super().costs_at(points)
        with ThreadPoolExecutor(usable_cores()) as pool:
            parts = np.array_split(points, n_parts)
            return np.hstack(list(pool.map(lambda part: Problem.costs_at(self.under(self.noise), part), parts)))

    def evaluate(self, node: Node, point: Any, rows: Any = slice(None), goal: Any = None) -> Any:
        return self.curve.evaluate(node, self.data, self.givens, point, rows, goal)

    def under(self, noise: Noise, factors: np.ndarray | None = None) -> CompiledProblem:
        if factors is None:
            return self.on(self.data, self.is_ordered, noise=noise)
        data = with_factors(self.data, self.weighted, factors)
        return self.on(data, self.is_ordered, self.curve.weighted_form(), noise=noise)

    def with_response(self, y: np.ndarray) -> CompiledProblem:
        return self.on(np.vstack((y, self.data[1:])), self.is_ordered)

    def on(
        self,
        data: np.ndarray,
        is_ordered: bool,
        curve: Curve | None = None,
        box: np.ndarray | None = None,
        noise: Noise | None = None,
    ) -> CompiledProblem:
        """This problem on other rows, and perhaps with another form of its curve."""
        curve = curve or self.curve
        weighted_y = data[0] * data[1] if curve.weighted else data[0]
        length = math.sqrt(np.square(weighted_y).sum())
        return CompiledProblem(
            curve, data, self.givens, self.box if box is None else box, self.n_predictors, is_ordered, length,
            self.clock, self.workers, noise or self.noise,
        )  # fmt: skip
