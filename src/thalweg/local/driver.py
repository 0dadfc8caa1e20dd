"""Runs a local method and the probe in turn, until the probe finds a minimum or the run has to stop."""

import math

import numpy as np

from thalweg.engine.status import (
    CONVERGED,
    DEAD_START,
    DIVERGED,
    MAX_EVALS,
    MAX_ITER,
    RUNNING,
    STALLED,
    STATUSES,
    Status,
)
from thalweg.local import (
    gradient_check,
    iteration,
    probe,
    scouting,
    textbook,
)
from thalweg.local.curvature import BY_DIFFERENCES, BY_MATRIX
from thalweg.local.history import Watcher
from thalweg.local.methods import NO_STORE, SMALL, default_max_iter, is_cheap, kernel_of
from thalweg.local.objective import DIFFERENCES
from thalweg.local.run import BEST, GRADIENT, LOWER, N_ROWS, POINT, REDUCED, SCALE, START, TRAVEL, UPPER
from thalweg.local.settings import BFGS, LBFGS, ConjugateGradient, GradientDescent, Method, NelderMead, Newton
from thalweg.local.terms import DEFAULT_TOLERANCE, Limits, Objective, Outcome

MAX_ROUNDS = 60
REMEMBERED = 1e-4  # of the travel, in a second look
_UNDECIDED = (STALLED, MAX_EVALS, MAX_ITER, DIVERGED, DEAD_START)
MOST_SCOUTED = 100  # variables
# How much sooner than the probe's own tolerance each method may stop. The slow ones gain most from its steps.
EARLY = {ConjugateGradient: 100, NelderMead: 100, Newton: 100, LBFGS: 3, BFGS: 3}


class Run:
    """One local minimization. `scales` are steps that matter equally; by default they are guessed from the start."""

    def __init__(
        self,
        objective: Objective,
        start: np.ndarray,
        box: np.ndarray | None,
        limits: Limits,
        watcher: Watcher | None = None,
        scales: np.ndarray | None = None,
    ) -> None:
        self.objective, self.evaluator, self.limits, self.watcher = objective, objective.evaluator, limits, watcher
        self.vectors = np.empty((N_ROWS, len(start)))
        self.vectors[START] = start
        self.has_bounds, self.has_scales = box is not None, scales is not None
        if scales is not None:
            self.vectors[SCALE] = scales
        self.vectors[LOWER], self.vectors[UPPER] = (-math.inf, math.inf) if box is None else box
        self.wrong_slope: tuple[int, float, float] | None = None

    def minimize(self, method: Method, store: np.ndarray) -> Outcome:
        status = self.begin(method, type(method) is not NelderMead)
        if status == RUNNING:
            status = self._follow_textbook(method, store) if method.is_textbook else self._descend(method, store)
        self.evaluator.raise_any_error()
        outcome = self._outcome(STATUSES[status])
        if self.watcher is not None and status == CONVERGED and not method.is_textbook:
            self.watcher.end_at(outcome.point, outcome.value, outcome.n_values)
        return outcome

    def sketch(self, method: Method, store: np.ndarray) -> Outcome:
        """The method alone, with no probe. CONVERGED says only that it has come to rest."""
        status = self.begin(method, type(method) is not NelderMead)
        if status == RUNNING:
            workspace, tolerance = self.evaluator.workspace, self.limits.tolerance
            if type(method) is BFGS and len(store) <= MOST_SCOUTED:
                status = scouting.scout.run(workspace, self.vectors, store, np.empty_like(store), tolerance)
            else:
                status = kernel_of(method).run(workspace, self.vectors, store, tolerance)
        self.evaluator.raise_any_error()
        return self._outcome(STATUSES[CONVERGED if status == STALLED else status])

    def check(self, travel: np.ndarray, first_value: float) -> Outcome:
        """Probes the start, which a descent reached from this far and this high. STALLED means that it moved on."""
        status = self.begin(BFGS(), with_gradient=self.objective.slopes != DIFFERENCES or not self.has_scales)
        self.vectors[TRAVEL], self.evaluator.state["first_value"] = travel, first_value
        status = self._probe(1) if status == RUNNING else status
        if status in (RUNNING, STALLED) and self._is_gradient_wrong():
            status = STATUSES.index(Status.WRONG_GRADIENT)
        self.evaluator.raise_any_error()
        return self._outcome({RUNNING: Status.STALLED, STALLED: Status.CONVERGED}.get(status) or STATUSES[status])

    def begin(self, method: Method, with_gradient: bool) -> int:
        limits, objective = self.limits, self.objective
        self.max_iter = default_max_iter(method, self.evaluator.size) if limits.max_iter is None else limits.max_iter
        status, value = iteration.begin.run(
            self.evaluator.workspace,
            self.vectors,
            objective.slopes,
            objective.curvatures,
            self.has_bounds,
            self.max_iter,
            2**62 if limits.max_evals is None else limits.max_evals,
            limits.target,
            with_gradient,
            self.has_scales,
        )
        if self.watcher is not None:
            self.watcher.watch(self.evaluator, self.vectors[START], value)
        return status

    def _descend(self, method: Method, store: np.ndarray) -> int:
        """Steps count as small beside the way travelled, which may be too long a measure for a troubled run's end."""
        status = self._take_rounds(method, store)
        is_troubled = status in (CONVERGED, STALLED) and self.n_rounds > 1
        if not (is_troubled and self.limits.tolerance <= DEFAULT_TOLERANCE and self.evaluator.size <= 10 * SMALL):
            return status
        vectors, first = self.vectors, self.vectors[BEST].copy()
        vectors[START], vectors[TRAVEL] = vectors[POINT], (reach := REMEMBERED * vectors[TRAVEL])
        second = self._take_rounds(method, store)
        is_lost_in_rounding = second in _UNDECIDED and (np.abs(vectors[BEST] - first) <= reach).all()
        return status if is_lost_in_rounding and status == CONVERGED else second

    def _take_rounds(self, method: Method, store: np.ndarray) -> int:
        """Of the method and the probe."""
        descend, workspace = kernel_of(method).run, self.evaluator.workspace
        # The probe's Newton steps give the last digits cheaply, so the method itself may stop early.
        tolerance, rough_value = (
            self._probe_tolerance(0) * (EARLY.get(type(method), 1) if self._is_dense(0) else 1),
            None,
        )
        for attempt in range(MAX_ROUNDS):
            self.n_rounds = attempt + 1
            status = descend(workspace, self.vectors, store, tolerance)
            if status not in (CONVERGED, STALLED):
                return status
            if type(method) is NelderMead and self.objective.slopes != DIFFERENCES:
                iteration.refresh_gradient.run(workspace, self.vectors)
            if status == STALLED and attempt > 0 and self._is_gradient_wrong():
                return STATUSES.index(Status.WRONG_GRADIENT)
            status = self._probe(attempt, store if type(method) is Newton else NO_STORE)
            if status not in (RUNNING, STALLED):
                return status
            if self._is_gradient_wrong():
                return STATUSES.index(Status.WRONG_GRADIENT)
            if status == STALLED:  # no curvature to go by: it is a minimum once a fresh, strict descent gains nothing
                value = self.evaluator.state["best_value"]
                if rough_value is not None and not value < rough_value - 1e-13 * abs(rough_value):
                    return CONVERGED
                tolerance, rough_value = self.limits.tolerance / 100, value
            elif self._count_move() >= self.max_iter:
                return MAX_ITER
            else:
                tolerance = max(tolerance / 10, self.limits.tolerance / 100)
        return STALLED

    def _follow_textbook(self, method: Method, store: np.ndarray) -> int:
        """The probe only judges: its moves are undone, and a method that stopped too soon goes on."""
        workspace, state, tolerance = self.evaluator.workspace, self.evaluator.state, self.limits.tolerance
        while True:
            if isinstance(method, GradientDescent):
                rates = float(method.learning_rate or 0), float(method.momentum)
                ended = textbook.gradient_descent.run(workspace, self.vectors, store, tolerance, *rates)
            else:
                ended = textbook.pure_newton.run(workspace, self.vectors, store, tolerance)
            if ended not in (CONVERGED, STALLED):
                return ended
            saved, value = self.vectors.copy(), state["point_value"]
            status = self._probe(0)
            if status != RUNNING:
                return CONVERGED if status == STALLED else status
            saved[BEST] = self.vectors[BEST]
            self.vectors[:], state["point_value"], tolerance = saved, value, tolerance / 1000
            if self._is_gradient_wrong():
                return STATUSES.index(Status.WRONG_GRADIENT)
            if state["is_saddle"] or ended == STALLED or tolerance < 1e-18:
                return STATUSES.index(Status.SADDLE) if state["is_saddle"] else STALLED

    def _probe(self, attempt: int, own_store: np.ndarray = NO_STORE) -> int:
        """Newton's method lends its store, into which its source of Hessians writes."""
        size, store = self.evaluator.size, own_store
        if store.shape != (2 * size, size):
            store = np.empty((2 * size, size)) if self._is_dense(attempt) else NO_STORE
        if not len(store):
            self.evaluator.state["is_symmetric"] = self._is_symmetric()
        hides_source = self.objective.curvatures == BY_MATRIX and store is not own_store
        if hides_source:
            self.evaluator.state["curvatures"] = BY_DIFFERENCES
        status = probe.probe.run(
            self.evaluator.workspace, self.vectors, store, self._probe_tolerance(attempt), min(attempt, 1)
        )
        if hides_source:
            self.evaluator.state["curvatures"] = BY_MATRIX
        return status

    def _is_symmetric(self) -> bool:
        """Only symmetry leads a descent to a saddle. It shows as variables that never moved, or moved alike."""
        vectors = self.vectors
        is_free = (vectors[REDUCED] == vectors[GRADIENT]) if self.has_bounds else slice(None)
        values = np.sort(np.abs(vectors[POINT][is_free]))
        n_alike = np.count_nonzero(np.diff(values) <= 1e-13 * values[1:])
        return bool(4 * n_alike > len(values) or not vectors[TRAVEL][is_free].all())

    def _is_dense(self, attempt: int) -> bool:
        """Whether a whole Hessian is cheap beside the descent, or a first attempt has shown the need for one."""
        size = self.evaluator.size
        if size <= SMALL or (attempt > 0 and size <= 10 * SMALL):
            return True
        return self.objective.is_compiled and is_cheap(self.evaluator.work, size)

    def _probe_tolerance(self, attempt: int) -> float:
        tolerance = self.limits.tolerance
        return max(0.1 * math.sqrt(tolerance), tolerance) if self._is_dense(attempt) else 10 * tolerance

    def _is_gradient_wrong(self) -> bool:
        if self.objective.is_compiled or self.objective.slopes == DIFFERENCES:
            return False
        index, slope = gradient_check.find_wrong_element.run(self.evaluator.workspace, self.vectors)
        if index >= 0:
            self.wrong_slope = index, float(self.vectors[GRADIENT, index]), slope
        return index >= 0

    def _count_move(self) -> int:
        """A move by the probe is an iteration too."""
        state = self.evaluator.state
        if state["iterations"] < self.max_iter:
            iteration.report_point.run(self.evaluator.workspace, self.vectors)
            return int(state["iterations"]) - 1
        return self.max_iter

    def _outcome(self, status: Status) -> Outcome:
        value, last_value, nit, nfev, ngev = iteration.figures.run(self.evaluator.workspace)
        return Outcome(self.vectors[BEST].copy(), value, status, nit, nfev, ngev, last_value, self.wrong_slope)
