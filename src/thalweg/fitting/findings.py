"""A fit in words: how it ended, what to be careful of, and how the input was understood."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from functools import cached_property
from typing import Any

import numpy as np

from thalweg.engine.status import Status
from thalweg.fitting.clock import Clock
from thalweg.fitting.flaws import find_flaw
from thalweg.fitting.formula_model import FormulaModel
from thalweg.fitting.posing import Posed, PosedCurve
from thalweg.fitting.problem import CompiledProblem, Problem
from thalweg.fitting.solve import Solution
from thalweg.fitting.starts.breakpoints import gap_edges, gap_of, has_breaks
from thalweg.fitting.starts.explore import CALLS_PER_PARAMETER
from thalweg.fitting.starts.structure import Structure
from thalweg.fitting.statistics import BY_SIGMA, BY_WEIGHTS, UNWEIGHTED
from thalweg.fitting.tables import listed
from thalweg.fitting.uncertainty import Uncertainty

_WEIGHTING_NOTES = {
    UNWEIGHTED: "The errors are scaled by the scatter of the residuals.",
    BY_SIGMA: "The errors take sigma as the true standard deviation, and are not rescaled.",
    BY_WEIGHTS: "The weights are relative, so the errors are scaled by the scatter of the residuals.",
}


class Verdict(str):
    """A sentence. `kind` is "undetermined", "at_bound", "jump", "needle", "pole" or "no_dof"."""

    kind: str = ""
    params: tuple[str, ...] = ()


def _verdict(kind: str, params: Sequence[str], text: str) -> Verdict:
    verdict = Verdict(text)
    verdict.kind, verdict.params = kind, tuple(params)
    return verdict


class Findings:
    """Each part is put into words only when it is asked for."""

    def __init__(
        self, posed: Posed, solution: Solution, uncertainty: Uncertainty, problem: Problem | None
    ) -> None:
        self._posed, self._solution, self._uncertainty = posed, solution, uncertainty
        if problem is not None:
            self._problem = problem

    @cached_property
    def _problem(self) -> Problem:
        assert isinstance(self._posed, PosedCurve)
        return self._posed.problem(Clock())

    def __getstate__(self) -> dict[str, Any]:
        """Only the words: the problem holds addresses that mean nothing in another process."""
        return {name: getattr(self, name) for name in ("message", "verdicts", "notes", "flags")}

    def _names(self, indices: Sequence[int]) -> list[str]:
        return [
            self._posed.parameters.names[number] for number in sorted(self._posed.numbers[k] for k in indices)
        ]

    @cached_property
    def message(self) -> str:
        solution = self._solution
        if solution.best.status is not Status.CONVERGED:
            return self._failure()
        if not self._posed.numbers:
            return "All parameters are fixed, so nothing was fitted."
        if solution.route == "linear":
            return "The model is linear in its parameters, so it has a single minimum, which was solved for directly."
        if solution.exploration is None:
            why = "the fit is convincing" if solution.route == "start" else "a local fit was asked for"
            return f"Converged from the start. No wider search was made, since {why}."
        message = f"Converged at the best minimum of a global search: {solution.count:,} of {solution.exploration.n_descents:,} descents ended there."
        if solution.others:
            message += f" The next has a sum of squares of {solution.others[0].rss:.6g}."
        if solution.start_rss is not None:
            message += f" The start alone led to {solution.start_rss:.6g}."
        if solution.exploration.spent_budget:
            message += (
                f" The search used its whole budget of {CALLS_PER_PARAMETER:,} calls for each parameter."
            )
        return message

    def _failure(self) -> str:
        best, posed = self._solution.best, self._posed
        wider = "" if self._solution.route == "search" else ' Try search="global", or a better start.'
        if best.status is Status.NON_FINITE:
            rows = np.flatnonzero(~np.isfinite(self._solution.residuals))
            place = f", first in {posed.observations.place_of(rows[0])}" if rows.size else ""
            where = (
                "for any parameters that were tried" if self._solution.route != "local" else "at the start"
            )
            return (
                f"The model is not finite {where}{place}. Look for a logarithm or root of a negative number, "
                f"a division by zero or an overflow.{wider}"
            )
        if best.status is Status.MAX_TIME:
            return (
                f"The {self._problem.clock.max_time:g} s of max_time ran out; this is the best fit so far. "
                "Allow more time, or give a start or bounds."
            )
        if best.status is Status.DEAD_START:
            return f"From this start the model does not respond to {listed(self._names(best.insensitive))} at any point.{wider}"
        if best.status is Status.DIVERGED:
            return (
                f"The sum of squares, now {best.rss:.6g}, keeps falling as parameters run away together, so there may "
                f"be no best fit. Add bounds, fix a parameter, or use a simpler model.{wider}"
            )
        if best.status is Status.MAX_ITER:
            return (
                f"The sum of squares, now {best.rss:.6g}, was still falling after the last step allowed. Allow more "
                f"with method=LevenbergMarquardt(max_iter=...).{wider}"
            )
        return (
            f"The descent stalls at a sum of squares of {best.rss:.6g}, yet nearby points are lower. The model may be "
            f"noisy or have many kinks; a smoother form of it would help.{wider}"
        )

    @cached_property
    def verdicts(self) -> list[Verdict]:
        if self._solution.best.rss == np.inf:
            return []
        with np.errstate(all="ignore"):
            return [*self._flaws(), *self._undetermined(), *self._at_bounds()]

    @cached_property
    def flags(self) -> dict[str, str]:
        """A word for the margin of the table, by parameter."""
        words = {"undetermined": "undetermined", "at_bound": "at a bound", "jump": "between two points"}
        flagged = {name: words[v.kind] for v in self.verdicts if v.kind in words for name in v.params}
        return flagged | dict.fromkeys(self._posed.parameters.fixed, "fixed")

    def _flaws(self) -> Iterator[Verdict]:
        posed = self._posed
        if flaw := find_flaw(self._problem, self._solution.best.point):
            names, place = (
                [posed.parameters.names[number] for number in flaw.numbers],
                f"{posed.observations.predictor_names[0]} = {flaw.x:.6g}",
            )
            if flaw.kind == "needle":
                text = f"One term is a needle through only one or two points, at {place}. Check them for outliers"
            else:
                text = f"The curve has a pole between two points, at {place}. Check that you expect one"
            yield _verdict(flaw.kind, names, f"{text}, or bound {listed(names)}.")

    def _undetermined(self) -> Iterator[Verdict]:
        problem, uncertainty = self._problem, self._uncertainty
        idle = [
            k
            for k, error in enumerate(uncertainty.errors)
            if error == np.inf and k not in uncertainty.entangled
        ]
        if isinstance(problem, CompiledProblem) and has_breaks(problem):
            for index, rule in problem.curve.analysis(Structure).breaks.items():
                edges = gap_edges(problem, index, rule, self._solution.best.point)
                low, high = edges[gap_of(edges, self._solution.best.point[index]) :][:2]
                if index in idle and high - low < np.inf:
                    idle.remove(index)
                    names = self._names([index])
                    text = f"{names[0]} is the place of a jump: any value between {low:.10g} and {high:.10g} fits as well."
                    yield _verdict("jump", names, text)
        if names := self._names(uncertainty.entangled):
            hint = (
                " In a formula e is a parameter; write exp(...) for the exponential."
                if "e" in names and "e^" in self._posed.model.describe().replace("**", "^").replace(" ", "")
                else ""
            )
            text = f"The data cannot separate {listed(names)}, so their errors are infinite. Fix one of them, or use a simpler model.{hint}"
            yield _verdict("undetermined", names, text)
        if names := self._names(idle):
            text = f"The fit does not depend on {listed(names)}, so the error is infinite. Fix the value, or use a simpler model."
            yield _verdict("undetermined", names, text)
        if problem.n_rows == len(problem.numbers) and self._posed.observations.weighting != BY_SIGMA:
            text = "There are only as many points as parameters, so the scatter and the errors are unknown. Add data or give sigma."
            yield _verdict("no_dof", (), text)

    def _at_bounds(self) -> Iterator[Verdict]:
        point, box = self._solution.best.point, self._posed.box
        for side, index in zip(*np.nonzero(point == box), strict=True):
            names = self._names([index])
            text = (
                f"{names[0]} is at its {('lower', 'upper')[side]} bound, {point[index]:g}, where standard errors do not "
                "hold. Widen the bound, or fix the parameter."
            )
            yield _verdict("at_bound", names, text)

    @cached_property
    def notes(self) -> list[str]:
        posed, notes = self._posed, []
        observations = posed.observations
        used = f"{observations.n_rows:,} points"
        if left_out := observations.n_given - observations.n_rows:
            cause = "a missing value" + " or no weight" * (observations.weighting == BY_WEIGHTS)
            used += f"; {left_out:,} row{'s' * (left_out > 1)} with {cause} left out"
        if isinstance(posed.model, FormulaModel):
            columns = [
                name if name == column else f"{name} (column {column})"
                for name, column in posed.model.binding.columns.items()
            ]
            notes.append(f"Columns: {listed(columns, 50)}. Parameters: {listed(posed.parameters.names, 50)}.")
        notes.append(f"{used}. {_WEIGHTING_NOTES[observations.weighting]}")
        limits = self._solution.exploration.frequency_limits if self._solution.exploration else {}
        for number, (limit, is_even) in limits.items():
            if not is_even:
                name = posed.parameters.names[number]
                notes.append(
                    f"The sampling is uneven; the highest frequency searched was at {name} = {limit:.4g}. Bounds override that."
                )
        return [*notes, *posed.notes]
