"""Among parameter sets with the same curve, picks the natural one.

Each move is only a proposal. It is kept if the fit is as good afterwards, so no symmetry is assumed.
"""

from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator
from itertools import product
from math import pi, sqrt, tau
from typing import Any

import numpy as np

from thalweg.fitting.curve import Curve
from thalweg.fitting.problem import CompiledProblem, Problem
from thalweg.fitting.starts.phases import Phase, find_phases, within_bounds
from thalweg.fitting.starts.rules import Kind, Rule
from thalweg.fitting.starts.structure import Structure
from thalweg.local.descent import descend, examine

TIE = 1e-7


def most_natural(problem: Problem, point: np.ndarray) -> np.ndarray:
    form = _Form(problem, point)
    if not isinstance(problem, CompiledProblem):
        form.tidy_without_graph()
        return form.point
    moves = _Moves(problem, form)
    moves.lower_aliases()
    moves.flip_signs()
    for terms in problem.curve.analysis(like_terms):
        moves.sort(terms)
    moves.wrap_phases(list(moves.phases))
    return form.point


def may_have_lost_labels(curve: Curve, start: list[float], end: list[float]) -> bool:
    """Whether a descent flipped a sign, turned a phase round or exchanged two terms. Quick where it did not."""
    nonlinear = range(curve.n_linear, len(start))
    for k, first in enumerate(start):
        last = end[k]
        if last < 0 < first or abs(last - first) > pi:
            phases = curve.analysis(find_phases)
            is_signed = (
                k in curve.analysis(Structure).scales
                if k in nonlinear
                else any(p.amplitude is curve.free[k] for p in phases)
            )
            if (is_signed and last < 0 < first) or (
                abs(last - first) > pi and any(p.parameter is curve.free[k] for p in phases)
            ):
                return True
    if min(curve.n_linear, len(nonlinear)) < 2 or sorted(nonlinear, key=start.__getitem__) == sorted(
        nonlinear, key=end.__getitem__
    ):
        return False
    leads = [[term[0] for term in terms] for terms in curve.analysis(like_terms)]
    return any(sorted(lead, key=start.__getitem__) != sorted(lead, key=end.__getitem__) for lead in leads)


def labelled_like(problem: Problem, point: np.ndarray, start: np.ndarray) -> np.ndarray:
    """The same curve with natural signs, and with like terms in the order that they have in `start`."""
    assert isinstance(problem, CompiledProblem)
    form = _Form(problem, point)
    moves = _Moves(problem, form)
    if (start[moves.structure.scales] >= 0).all():
        moves.flip_signs()
    for terms in problem.curve.analysis(like_terms):
        moves.sort(sorted(terms, key=lambda term: start[term[0]]))
    moves.wrap_phases([index for index in moves.phases if abs(form.point[index] - start[index]) > pi])
    return form.point


def like_terms(curve: Curve) -> list[list[list[int]]]:
    """Sets of terms of the same make-up. Each leads with its position, or else its frequency."""
    structure, phases = curve.analysis(Structure), {phase.parameter for phase in curve.analysis(find_phases)}
    groups = structure.terms if len(structure.terms) > 1 else structure.features
    own = [[k for k in group if sum(k in other for other in groups) == 1] for group in groups]

    def precedence(k: int) -> tuple[bool, bool, bool, int]:
        kind = structure.kind(k)
        return (curve.free[k] in phases, kind is not Kind.POSITION, kind is not Kind.FREQUENCY, curve.numbers[k])

    alike = defaultdict(list)
    for term in sorted((sorted(term, key=precedence) for term in own if term), key=lambda term: curve.numbers[term[0]]):
        alike[tuple(map(structure.kind, term))].append(term)
    return [terms for terms in alike.values() if len(terms) > 1]


class _Form:
    def __init__(self, problem: Problem, point: np.ndarray) -> None:
        self.problem, self.point = problem, point.copy()
        self._limit: float | None = None

    @property
    def limit(self) -> float:
        """The largest sum of squares that still ties."""
        if self._limit is None:
            run = descend(self.problem.evaluator, self.point, self.problem.box, 0)
            rounding = examine(self.problem.evaluator, self.point, self.problem.box, False).rounding
            self._limit = run.rss * (1 + TIE) + 4 * rounding * sqrt(run.rss) + self.problem.exact_rss
        return self._limit

    def adopt_first(
        self, proposals: Iterable[np.ndarray], wanted: Callable[[np.ndarray], bool] | None = None, steps: int = 0
    ) -> bool:
        problem = self.problem
        for proposal in proposals:
            nonlinear = slice(problem.n_linear, None)
            if (proposal.clip(*problem.box)[nonlinear] == proposal[nonlinear]).all():
                run = descend(problem.evaluator, proposal, problem.box, steps, 1e-10, project=True)
                if run.rss <= self.limit and (wanted is None or wanted(run.point)):
                    self.point = run.point
                    return True
        return False

    def changed(self, changes: dict[int, float]) -> np.ndarray:
        point = self.point.copy()
        point[list(changes)] = list(changes.values())
        return point

    def tidy_without_graph(self) -> None:
        linear, nonlinear = [*range(self.problem.n_linear)], range(self.problem.n_linear, len(self.point))
        phases = [
            k
            for k in nonlinear
            if abs(self.point[k]) < 1e12 and self.adopt_first([self.changed({k: self.point[k] + tau})])
        ]
        signed = [k for k in nonlinear if k not in phases]
        for index in signed:
            if (value := self.point[index]) < 0:
                partners = [{k: -self.point[k]} for k in nonlinear if k != index and len(nonlinear) <= 8]
                flips = (self.changed({index: -value} | other) for other in [{}, *partners])
                self.adopt_first(flips, self.has_fewer_negative(signed))
        for index in phases:
            self.adopt_first([self.changed({index: _wrapped(self.point[index], tau)})])
            if (self.point[linear] < 0).any():
                turned = self.changed({index: _wrapped(self.point[index] + pi, tau)})
                self.adopt_first([turned], self.has_fewer_negative(linear))

    def has_fewer_negative(self, indices: list[int]) -> Callable[[np.ndarray], bool]:
        count = (self.point[indices] < 0).sum()
        return lambda point: (point[indices] < 0).sum() < count


class _Moves:
    def __init__(self, problem: CompiledProblem, form: _Form) -> None:
        self.problem, self.form = problem, form
        self.structure = problem.curve.analysis(Structure)
        self.phases = {problem.curve.index_of[phase.parameter]: phase for phase in problem.curve.analysis(find_phases)}

    def lower_aliases(self) -> None:
        for index, rule in self.structure.frequencies:
            self.form.adopt_first(self._aliases(index, rule), steps=2)

    def _aliases(self, index: int, rule: Rule) -> Iterator[np.ndarray]:
        problem, point = self.problem, self.form.point
        angles = problem.evaluate(rule.term, point)
        if np.ndim(angles) == 0 or np.ptp(angles) < pi * (min(len(angles), 8) - 1):
            return
        spacings = np.diff(np.unique(angles))
        spacings = spacings[spacings > 1e-9 * spacings.sum()]
        if not spacings.size or spacings.min() <= pi:
            return
        step = spacings.sum() / np.rint(spacings / spacings.min()).sum()
        row = int(np.abs(angles).argmax())
        offsets = tau * np.arange(min(int(step / tau) + 1, 1000))
        steps = np.concatenate((step % tau + offsets, step % tau - tau - offsets))
        steps = steps[np.argsort(np.abs(steps))]
        values = problem.evaluate(rule.solution, point, row, angles[row] * np.abs(steps) / step)
        allowed = (np.abs(steps) < step * (1 - 1e-9)) & (values == values.clip(*problem.box[:, index]))
        for value, lower_step in list(zip(values[allowed], steps[allowed], strict=True))[:1]:
            alias = self.form.changed({index: value})
            yield self._keeping_angles(alias, index, np.sign(lower_step), 0.0)
            yield self._keeping_angles(alias, index, np.sign(lower_step), pi)

    def _keeping_angles(self, proposal: np.ndarray, moved: int, sign: float, shift: float) -> np.ndarray:
        """Sets the phases of the waves that `moved` enters, to give `sign*angle + shift` at the first row."""
        problem, proposal = self.problem, proposal.copy()
        for index, phase in self.phases.items():
            if phase.wave.parameters & problem.curve.free[moved].parameters:
                old, new = (problem.evaluate(phase.wave.args[0], point, 0) for point in (self.form.point, proposal))
                proposal[index] += (sign * old + shift - new) / problem.evaluate(phase.slope, proposal)
                proposal[index] = in_one_turn(self.problem, proposal, index, phase)
        return proposal

    def flip_signs(self) -> None:
        scales, form = self.structure.scales, self.form
        for index in scales:
            if form.point[index] < 0:
                form.adopt_first(self._flips(index), form.has_fewer_negative(scales))
        amplitudes = [*range(self.problem.n_linear), *scales]
        for index in self.phases:
            if (form.point[amplitudes] < 0).any():
                form.adopt_first(
                    [self._keeping_angles(form.point, index, 1.0, pi)], form.has_fewer_negative(amplitudes)
                )

    def _flips(self, index: int) -> Iterator[np.ndarray]:
        """The parameter negated: alone, with its wave mirrored, with another parameter, or with a half turn."""
        point = self.form.point
        flipped = self.form.changed({index: -point[index]})
        yield flipped
        if any(moved == index for moved, _ in self.structure.frequencies):
            yield from (self._keeping_angles(flipped, index, -1.0, shift) for shift in (0.0, pi))
            return
        groups = [group for group in (*self.structure.features, *self.structure.terms) if index in group]
        for other in sorted({k for group in groups for k in group} - {index})[:6]:
            if other in self.phases:
                yield self._keeping_angles(flipped, other, 1.0, pi)
            else:
                yield self.form.changed({index: -point[index], other: -point[other]})

    def sort(self, terms: list[list[int]]) -> None:
        """Gives the terms rising values of their leading parameters."""
        form = self.form

        def exchanged(places: list[list[int]], sources: list[list[int]]) -> Iterator[np.ndarray]:
            yield form.changed(
                {
                    k: form.point[j]
                    for place, source in zip(places, sources, strict=True)
                    for k, j in zip(place, source, strict=True)
                }
            )

        rising = sorted(terms, key=lambda term: form.point[term[0]])
        if rising == terms or form.adopt_first(exchanged(terms, rising)):
            return
        # Only some of them are interchangeable, or a mixing fraction has to follow.
        for first, second in product(terms[:6], repeat=2):
            if terms.index(first) < terms.index(second) and form.point[first[0]] > form.point[second[0]]:
                form.adopt_first(
                    exchanged([first, second], [second, first]),
                    lambda point, a=first[0], b=second[0]: point[a] <= point[b],  # type: ignore[misc]
                    steps=8,
                )

    def wrap_phases(self, indices: list[int]) -> None:
        for index in indices:
            if (value := in_one_turn(self.problem, self.form.point, index, self.phases[index])) != self.form.point[
                index
            ]:
                self.form.adopt_first([self.form.changed({index: value})])


def in_one_turn(problem: CompiledProblem, point: np.ndarray, index: int, phase: Phase) -> Any:
    """An angle goes within half a turn of zero, and a shift in x within half a period of the first x."""
    slope = problem.evaluate(phase.slope, point)
    turn, centre = abs(tau / slope), 0.0
    if phase.slope.parameters:
        centre = point[index] - problem.evaluate(phase.wave.args[0], point, problem.order[0]) / slope
    value = point[index] - turn * np.rint((point[index] - centre) / turn)
    return within_bounds(value, turn, *problem.box[:, index])


def _wrapped(value: float, turn: float) -> float:
    return value - turn * np.rint(value / turn)
