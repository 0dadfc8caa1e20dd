"""All that it takes to fit any chunk of a stack, in a form that can be sent to a worker."""

import math
import threading
from contextlib import suppress
from dataclasses import replace
from typing import Any

import numpy as np

from thalweg.engine.clock import Clock
from thalweg.engine.status import BAD_DATA, STATUSES, Status
from thalweg.errors import InputError, RowsError, ShortageError
from thalweg.fitting.formula_model import FormulaModel
from thalweg.fitting.many.batch import Batch, FaultyCurveError
from thalweg.fitting.many.chunk_fit import ChunkFit
from thalweg.fitting.many.curves import Chunk
from thalweg.fitting.many.kernels import N_POINTS, RSS, STATUS
from thalweg.fitting.many.pilot import Lessons, has_signal, lessons_from
from thalweg.fitting.posing import PosedCurve, Request
from thalweg.fitting.single import Model, fit_one, pose
from thalweg.fitting.solve import Options
from thalweg.fitting.statistics import BY_SIGMA
from thalweg.fitting.trust.estimate import Estimate
from thalweg.search.terrain import Terrain

# The rows of a chunk's answers: these figures, then the parameters, then their errors.
FIGURES = ("rss", "status", "n_points", "searched")
SAMPLE = 96  # curves, of which the pilot fits as many as it needs
FEW = 8  # no more curves than this are each searched in full


class Plan(Terrain):
    def __init__(self, model: Model, sample: Chunk, options: Options) -> None:
        self.model, self.sample, self.options = model, sample, options
        self.posed = posed = pose(model, sample.common)
        posed.check_size()
        self.count, self._lock = math.prod(sample.shape), threading.Lock()
        self._lessons: Lessons | None = None
        has_own_x = any(argument == "x" for argument, _ in sample.parts)
        self.is_batched = (
            isinstance(posed, PosedCurve)
            and bool(posed.numbers)
            and (isinstance(posed.model, FormulaModel) or posed.model.is_pointwise or not has_own_x)
            and not (posed.noise.is_robust or posed.noise.root is not None)
        )
        self.work = 1e6 if isinstance(posed, PosedCurve) else math.inf  # threads suit the one, and processes the other
        if options.search == "local" and len(sample):
            self._estimate(sample.request(0), Clock(), options.search)  # refuses if a start is missing

    def __getstate__(self) -> dict[str, Any]:
        if self.is_batched and self.options.search != "local":
            self.lessons(Clock())  # once, and not in each worker
        return self.__dict__ | {"_lock": None}

    def __setstate__(self, state: dict[str, Any]) -> None:
        self.__dict__ = state | {"_lock": threading.Lock()}

    def lessons(self, clock: Clock) -> Lessons | None:
        with self._lock, np.errstate(all="ignore"):
            if self._lessons is None and (estimates := self._pilot(clock)):
                self._lessons = lessons_from(estimates, self.options.generator())
            return self._lessons

    def _pilot(self, clock: Clock) -> list[Estimate]:
        """Curves of noise alone teach nothing, so others are tried in their place."""
        wanted, n_searched, n_taught = min(max(self.count // 500, 5), 24), 0, 0
        estimates: list[Estimate] = []
        for curve in np.argsort(np.arange(len(self.sample)) * 0.618034 % 1):
            if n_taught >= wanted or n_searched >= 3 * wanted or len(estimates) >= 32 + n_searched:
                break
            if clock.check():
                return []
            estimate = self._estimate(self.sample.request(curve), clock, "auto")
            if estimate and isinstance(estimate.posed, PosedCurve) and estimate.solution.best.rss < math.inf:
                estimates.append(estimate)
                n_searched += estimate.solution.route == "search"
                n_taught += estimate.solution.route == "search" and has_signal(estimate)
        return estimates

    def _estimate(self, request: Request, clock: Clock, search: str) -> Estimate | None:
        with suppress(RowsError):
            return fit_one(self.model, request, replace(self.options.within(clock), search=search, workers=1))
        return None

    def answers(self, chunk: Chunk, clock: Clock) -> np.ndarray:
        """A column for each curve."""
        size = len(self.posed.parameters.names)
        answers = np.full((len(FIGURES) + 2 * size, len(chunk)), np.nan)
        answers[1:4] = [[STATUSES.index(Status.MAX_TIME)], [0], [0]]
        with np.errstate(all="ignore"):
            jobs = self._in_batch(chunk, clock, answers) if self.is_batched and not clock.check() else None
            for curve, start, search in jobs if jobs is not None else ((k, None, "") for k in range(len(chunk))):
                if clock.check():
                    answers[1, curve] = STATUSES.index(Status.MAX_TIME)
                else:
                    self._alone(chunk, curve, start, search or self.options.search, clock, answers)
        return answers

    def _in_batch(self, chunk: Chunk, clock: Clock, answers: np.ndarray) -> list[tuple[int, Any, str]] | None:
        """Returns the fits that are left to do, each with its start and search, or None for all as they were asked."""
        posed, starts = self.posed, self._starts(chunk)
        assert isinstance(posed, PosedCurve)
        if self.count <= FEW and np.isnan(starts[:, posed.curve.n_linear :]).any():
            return None
        try:
            batch = Batch(posed, chunk, clock)
            done = ChunkFit(batch, starts, lambda: self.lessons(clock), self.options.search)
        except FaultyCurveError as fault:
            self._alone(chunk, fault.curve, None, "auto", clock, answers)
            raise InputError(f"The values of {chunk.name_of(fault.curve)} cannot be fitted.") from None
        points, figures = done.ends.points, done.ends.figures
        is_fitted, parameters = figures[:, RSS] < np.inf, posed.parameters
        if not isinstance(posed.model, FormulaModel) and is_fitted.any():
            curve = int(is_fitted.argmax())
            if not isinstance(pose(self.model, self._started(chunk, curve, points[curve])), PosedCurve):
                return None  # its trace does not give the function's own values
        dof, is_known = figures[:, N_POINTS] - len(posed.numbers), posed.observations.weighting == BY_SIGMA
        scatter = (
            1.0 if is_known or posed.noise.is_poisson else np.where(dof > 0, np.sqrt(figures[:, RSS] / dof), np.inf)
        )
        answers[:4] = figures[:, RSS], figures[:, STATUS], figures[:, N_POINTS], done.is_searched
        values, errors = answers[len(FIGURES) :].reshape(2, len(parameters.names), -1)
        values[posed.numbers] = points.T
        errors[posed.numbers] = np.where(np.inf > done.ends.errors.T, done.ends.errors.T * scatter, np.inf)
        for number, value in zip(parameters.fixed_numbers, parameters.fixed.values(), strict=True):
            values[number], errors[number] = value, 0.0
        values[:, ~is_fitted] = errors[:, ~is_fitted] = answers[0, ~is_fitted] = np.nan
        jobs = [(k, points[k] if is_fitted[k] else None, "global") for k in done.to_search.tolist()]
        return jobs + [
            (k, points[k], "local" if self.options.search == "local" else "auto") for k in done.to_settle.tolist()
        ]

    def _starts(self, chunk: Chunk) -> np.ndarray:
        posed, parameters = self.posed, self.posed.parameters
        starts, free = np.tile(posed.start, (len(chunk), 1)), [parameters.names[number] for number in posed.numbers]
        for (argument, part), values in chunk.parts.items():
            if argument == "start":
                name = part if isinstance(part, str) else parameters.names_for(len(chunk.common.start))[part]
                if name in free:
                    starts[:, free.index(name)] = values[:, 0]
        if np.isinf(starts).any() or (starts < posed.box[0]).any() or (starts > posed.box[1]).any():
            curve, index = np.argwhere(np.isinf(starts) | (starts < posed.box[0]) | (starts > posed.box[1]))[0]
            raise InputError(
                f"The start of {free[index]} for {chunk.name_of(curve)}, {starts[curve, index]:g}, is infinite "
                "or outside its bounds. Change it, or make it NaN to have none."
            )
        return starts

    def _started(self, chunk: Chunk, curve: int, point: np.ndarray | None) -> Request:
        request, names = chunk.request(curve), self.posed.parameters.names
        return request if point is None else replace(request, start=self.posed.named(point), n_params=len(names))

    def _alone(self, chunk: Chunk, curve: int, start: Any, search: str, clock: Clock, answers: np.ndarray) -> None:
        options = replace(self.options.within(clock), search=search, workers=1)
        try:
            estimate = fit_one(self.model, self._started(chunk, curve, start), options)
        except ShortageError:
            answers[1, curve] = BAD_DATA
            return
        except RowsError as error:
            raise InputError(f"In {chunk.name_of(curve)}: {error}") from None
        posed, errors, solution = estimate.posed, estimate.errors, estimate.solution
        is_searched = answers[3, curve] or solution.route == "search"
        answers[:4, curve] = errors.rss, STATUSES.index(solution.best.status), posed.observations.n_rows, is_searched
        deviations = [error * errors.scatter if error < math.inf else math.inf for error in errors.uncertainty.errors]
        values = [
            *posed.values_at(estimate.point),
            *posed.parameters.with_fixed(posed.numbers, deviations, lambda _: 0.0),
        ]
        answers[len(FIGURES) :, curve] = values if errors.rss < math.inf else np.nan
