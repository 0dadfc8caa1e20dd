"""Finds the deepest minimum of groups with shared parameters."""

import math
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from itertools import combinations

import numpy as np

from thalweg.engine.clock import Clock
from thalweg.engine.status import Status
from thalweg.errors import InputError
from thalweg.fitting.groups.joint import Joint
from thalweg.fitting.pattern import PATTERN_LIMIT, beats_a_constant
from thalweg.fitting.posing import Posed, PosedCurve, Request
from thalweg.fitting.problem import Problem
from thalweg.fitting.robust import least_scale, steady_scale
from thalweg.fitting.scales import deviation_of, roughness_of
from thalweg.fitting.single import Model, fit_one
from thalweg.fitting.solve import Options
from thalweg.fitting.starts.natural import like_terms
from thalweg.fitting.trust.estimate import Estimate
from thalweg.local.descent import race, score

N_PILOTS, N_FINALISTS, MAX_SEEDS = 10, 3, 48
MAX_ROUNDS = 8


@dataclass(eq=False)
class Group:
    """`values` has all the parameters in the model's order. `alone` is its last fit with the shared ones fixed."""

    request: Request
    posed: Posed
    problem: Problem
    values: np.ndarray
    cost: float = math.inf
    alone: Estimate | None = None


@dataclass
class Outcome:
    groups: list[Group]  # those that are still in the fit
    status: Status

    @property
    def rank(self) -> tuple[int, float]:
        return -len(self.groups), math.fsum(group.cost for group in self.groups)


class Sharing:
    def __init__(self, model: Model, groups: list[Group], shared: list[int], options: Options, clock: Clock) -> None:
        self.model, self.groups, self.shared, self.options, self.clock = model, groups, shared, options, clock
        self.names = groups[0].posed.parameters.names
        self.has_searched = False

    def solve(self, pooled: Request) -> Outcome:
        """Leaves the best values in `groups`."""
        first = self.groups[0]
        search, outcome = self.options.search_from(first.posed.start), None
        if first.posed.noise.is_robust:
            self._set_scale(max(float(np.median([roughness_of(g.problem) for g in self.groups])), 1e3 * self._least))
        if search == "local" and np.isnan(first.values).any():
            for group in self.groups:  # this refuses, unless only linear parameters lack a start
                group.values = _values_of(self._fit(pooled if group is first else group.request, "local", 0))
        if not np.isnan(first.values).any():
            outcome = self._settled(self.groups, "local" if search == "local" else "auto")
        if search != "local" and not (search == "auto" and outcome and self._is_convincing(outcome)):
            outcome = self._searched(pooled, outcome)
        assert outcome is not None
        return self._at_steady_scale(outcome) if first.posed.noise.is_robust and outcome.groups else outcome

    def _searched(self, pooled: Request, from_start: Outcome | None) -> Outcome:
        """A few groups' own fits suggest the shared values, and the best on those groups is tried on all."""
        kept = [replace(group) for group in self.groups]
        pilots = [self.groups[k] for k in np.unique(np.linspace(0, len(self.groups) - 1, N_PILOTS).astype(int))]
        seeds, self.has_searched = self._seeds(pooled, pilots), True
        trials = [self._raced(pilots, shared, seeds) for shared in _distinct(seeds[:, self.shared])]
        trials = [self._descended(trial, 1e-7) for trial in sorted(trials, key=lambda trial: trial.rank)[:8]]
        trials.sort(key=lambda trial: trial.rank)
        rivals = {f"{trial.rank[1]:.4e}": trial for trial in trials if trial.rank[1] <= 2 * trials[0].rank[1]}
        finals = [self._settled(trial.groups, "global") for trial in list(rivals.values())[:N_FINALISTS]]
        best = min(finals, key=lambda final: final.rank)
        seeds = np.vstack([*(group.values for group in best.groups), *seeds])[:MAX_SEEDS]
        for group, raced in zip(
            self.groups, self._raced(self.groups, seeds[0, self.shared], seeds, True).groups, strict=True
        ):
            group.values, group.cost, group.alone = raced.values, raced.cost, None
        outcome = self._settled(self.groups, "global" if N_PILOTS < len(self.groups) <= 4 * N_PILOTS else "auto")
        if from_start is None:
            return outcome
        found = Outcome([kept[self.groups.index(group)] for group in from_start.groups], from_start.status)
        if found.status is not Status.CONVERGED or outcome.rank < (found.rank[0], found.rank[1] * (1 - 1e-7)):
            return outcome
        for group, old in zip(self.groups, kept, strict=True):  # on a tie, the start's labelling stays
            group.values, group.cost, group.alone = old.values, old.cost, old.alone
        return from_start

    def _seeds(self, pooled: Request, pilots: list[Group]) -> np.ndarray:
        seeds = []
        for request in (*(group.request for group in pilots), pooled):
            with suppress(InputError):  # too few points to be fitted alone
                estimate = self._fit(request, "global")
                others = estimate.solution.others[: request is pooled or len(pilots) < 4]
                seeds += [estimate.posed.values_at(p) for p in (estimate.point, *(o.point for o in others))]
        found = np.array([*seeds, np.nan_to_num(pilots[0].values, nan=1.0)])
        posed = pilots[0].posed
        # Alone, each group puts like terms in order, but the shared one may be any of them.
        for terms in posed.curve.analysis(like_terms) if isinstance(posed, PosedCurve) else ():
            for one, other in list(combinations(np.array(posed.numbers)[terms].tolist(), 2))[:6]:
                if set(one + other) & set(self.shared):
                    found = np.vstack((found, found[: len(seeds)]))
                    found[-len(seeds) :, one + other] = found[: len(seeds), other + one]
        return found

    def _raced(self, groups: list[Group], shared: np.ndarray, seeds: np.ndarray, keeps_all: bool = False) -> Outcome:
        """Copies of the groups, each at the best that a few of the seeds give it with these shared values."""
        raced, seeds = [], seeds.copy()
        seeds[:, self.shared] = shared
        for group in groups:
            problem, values = group.problem, seeds[0].copy()
            points, box = seeds.take(problem.numbers, axis=1).clip(*problem.box), problem.box.copy()
            held = [problem.numbers.index(number) for number in self.shared]
            box[:, held] = points[0, held]
            points = points[np.argsort(score(problem.plain.evaluator, points, box))[:3]]
            race(problem.plain.evaluator, points, box, 20, 1e-6)
            costs = race(problem.evaluator, points, box, 20, 1e-6)[0]
            values[problem.numbers] = points[costs.argmin()]
            if keeps_all or costs.min() < math.inf:
                raced.append(replace(group, values=values, cost=float(costs.min()), alone=None))
        return Outcome(raced, Status.MAX_ITER)

    def _descended(self, outcome: Outcome, tolerance: float) -> Outcome:
        if outcome.groups:
            joint = self._joint(outcome.groups)
            joint.descend(_points_of(outcome.groups), 25, tolerance)
            _take_from(joint, outcome.groups)
        return outcome

    def _settled(self, groups: list[Group], search: str) -> Outcome:
        """The joint descent and each group's own check in turn, until neither gains. A group that fails drops out."""
        for group in groups:
            if not np.isfinite(group.problem.residuals(group.values[group.problem.numbers])).all():
                group.cost = math.inf
                self._check_alone(group, search)
        groups = [group for group in groups if group.alone is None or group.cost < math.inf]
        status = Status.NON_FINITE
        for _ in range(MAX_ROUNDS if groups else 0):
            joint = self._joint(groups)
            status = joint.settle(_points_of(groups), self.options.max_steps)
            _take_from(joint, groups)
            gains = [self._check_alone(group, search) for group in groups]
            sound = [group for group in groups if group.alone and group.alone.is_minimum]
            if self.clock.check() or not sound or (len(sound) == len(groups) and not any(gains)):
                return Outcome(groups, self.clock.check() or status)
            groups = groups if any(gains) else sound
        return Outcome(groups, status if not groups else Status.MAX_ITER)

    def _check_alone(self, group: Group, search: str) -> bool:
        """Whether it finds a lower minimum for itself."""
        values, parameters = dict(zip(self.names, group.values.tolist(), strict=True)), group.posed.parameters
        fixed = parameters.fixed | {self.names[number]: values[self.names[number]] for number in self.shared}
        start = {name: value for name, value in values.items() if name not in fixed}
        request = replace(group.request, start=start, fixed=fixed, n_params=len(self.names))
        group.alone = self._fit(request, search)
        found, problem = _values_of(group.alone), group.problem
        if np.abs(found - group.values).max() <= 1e-6 * np.abs(found).min() and group.cost < math.inf:
            return False
        cost = float(np.square(problem.residuals(found[problem.numbers])).sum())
        if is_lower := cost < group.cost * (1 - 1e-7) - problem.exact_rss:
            group.values, group.cost = found, cost
        return is_lower

    def _is_convincing(self, outcome: Outcome) -> bool:
        groups = outcome.groups
        if outcome.status is not Status.CONVERGED or len(groups) < len(self.groups):
            return outcome.status is Status.MAX_TIME
        cost, n_rows = outcome.rank[1], sum(group.problem.n_rows for group in groups)
        if cost <= sum(group.problem.exact_rss for group in groups):
            return True
        series = [group.alone.errors.standard[group.problem.order] for group in groups if group.alone]
        products = np.concatenate([residuals[1:] * residuals[:-1] for residuals in series]) / cost
        scatter = sum(group.posed.scatter_of(group.problem) for group in groups)
        is_clear = beats_a_constant(
            cost, scatter, n_rows, len(groups) * (len(groups[0].posed.numbers) - len(self.shared))
        )
        return is_clear and products.sum() < 0.8 * PATTERN_LIMIT * np.linalg.norm(products)

    def _at_steady_scale(self, outcome: Outcome) -> Outcome:
        groups = outcome.groups
        n_free = len(groups) * (len(groups[0].posed.numbers) - len(self.shared)) + len(self.shared)

        def refit(scale: float) -> tuple[float, None]:
            self._set_scale(scale)
            self._descended(outcome, 1e-13)
            residuals = [group.problem.plain.residuals(group.values[group.problem.numbers]) for group in groups]
            return scale if self.clock.check() else max(
                deviation_of(np.concatenate(residuals), n_free), self._least
            ), None

        steady_scale(groups[0].problem.noise.knob, refit)
        return self._settled(groups, "local")

    @property
    def _least(self) -> float:
        return least_scale(self.groups[0].problem)

    def _set_scale(self, scale: float) -> None:
        for group in self.groups:
            group.posed.noise = group.posed.noise.at(scale)
            group.problem = group.problem.under(group.posed.noise)

    def _joint(self, groups: Sequence[Group]) -> Joint:
        return Joint([group.problem for group in groups], self.shared, self.clock)

    def _fit(self, request: Request, search: str, max_iter: int | None = None) -> Estimate:
        return fit_one(self.model, request, replace(self.options.within(self.clock), search=search, max_iter=max_iter))


def _values_of(estimate: Estimate) -> np.ndarray:
    return np.array(estimate.posed.values_at(estimate.point))


def _points_of(groups: Sequence[Group]) -> np.ndarray:
    return np.array([group.values[group.problem.numbers] for group in groups])


def _take_from(joint: Joint, groups: Sequence[Group]) -> None:
    for group, point, cost in zip(groups, joint.points, joint.costs.tolist(), strict=True):
        group.values, group.cost = group.values.copy(), cost
        group.values[group.problem.numbers] = point


def _distinct(rows: np.ndarray) -> list[np.ndarray]:
    """With their median."""
    rows = np.vstack((np.median(rows, axis=0), rows))
    return list({tuple(f"{value:.2g}" for value in row): row for row in rows}.values())
