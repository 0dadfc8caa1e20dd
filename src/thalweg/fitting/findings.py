"""The words of a fit's report, each part of which is written only when it is asked for."""

from functools import cached_property
from typing import Any

from thalweg.engine.clock import Clock
from thalweg.engine.status import Status
from thalweg.errors import InputError
from thalweg.fitting.messages import failure_message, notes_on, success_message
from thalweg.fitting.posing import Posed, PosedCurve
from thalweg.fitting.problem import Problem
from thalweg.fitting.solve import Solution
from thalweg.fitting.uncertainty import Uncertainty
from thalweg.fitting.verdicts import Verdict, verdicts_on

_FLAGS = {"undetermined": "undetermined", "at_bound": "at a bound", "jump": "moves a jump"}


class Findings:
    def __init__(self, posed: Posed, solution: Solution, uncertainty: Uncertainty, problem: Problem | None) -> None:
        self._posed, self._solution, self._uncertainty = posed, solution, uncertainty
        if problem is not None:
            self.problem = problem

    def __getstate__(self) -> dict[str, Any]:
        """Only the words: the problem holds addresses that mean nothing in another process."""
        return {name: getattr(self, name) for name in ("message", "verdicts", "notes", "flags")}

    @cached_property
    def problem(self) -> Problem:
        if not hasattr(self, "_posed"):
            raise InputError("A result that was pickled no longer has its model compiled. Fit again.")
        assert isinstance(self._posed, PosedCurve)
        return self._posed.problem(Clock())

    @cached_property
    def message(self) -> str:
        if self._solution.best.status is Status.CONVERGED:
            return success_message(self._posed, self._solution)
        return failure_message(self._posed, self._solution, self._uncertainty, self.problem.clock.max_time)

    @cached_property
    def verdicts(self) -> list[Verdict]:
        return verdicts_on(self._posed, self.problem, self._solution.best, self._uncertainty)

    @cached_property
    def notes(self) -> list[str]:
        return notes_on(self._posed, self._solution)

    @cached_property
    def flags(self) -> dict[str, str]:
        """A word for the margin of the table, by parameter."""
        flagged = {name: _FLAGS[v.kind] for v in self.verdicts if v.kind in _FLAGS for name in v.params}
        return flagged | dict.fromkeys(self._posed.parameters.fixed, "fixed")
