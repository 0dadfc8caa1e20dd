"""From the solution of a joint fit to an estimate for each of its groups."""

import math

import numpy as np

from thalweg.engine.status import Status
from thalweg.fitting.black_box import BlackBoxProblem
from thalweg.fitting.errors import Errors, measuring, robust_scatter
from thalweg.fitting.groups.joint import Joint
from thalweg.fitting.groups.members import Family, Member
from thalweg.fitting.groups.sharing import Group, Outcome, Sharing
from thalweg.fitting.settle import Settled
from thalweg.fitting.solve import Solution
from thalweg.fitting.starts.explore import Candidate
from thalweg.fitting.tables import listed
from thalweg.fitting.uncertainty import Uncertainty, uncertainty_from


def members_of(sharing: Sharing, outcome: Outcome) -> list[Member]:
    groups, family = outcome.groups, Family(sharing.shared)
    points = np.array([group.values[group.problem.numbers] for group in groups])
    squares = [measuring(group.problem, point) for group, point in zip(groups, points, strict=True)]
    joint, noise = Joint(squares, sharing.shared, sharing.clock), groups[0].posed.noise
    uncertainties = _uncertainties(joint, points, groups)
    residuals = [group.problem.plain.residuals(point) for group, point in zip(groups, points, strict=True)]
    dof = joint.n_rows - joint.n_own * len(groups) - len(sharing.shared)
    assert groups[0].alone is not None
    is_known = groups[0].alone.errors.is_known
    dispersion = 1.0 if is_known else outcome.rank[1] / dof if dof > 0 else math.inf
    scatter = math.sqrt(dispersion)
    if noise.is_robust:
        scatter, dispersion = robust_scatter(groups[0].problem, np.concatenate(residuals), dof, is_known)
    for group, point, own, plain, uncertainty in zip(groups, points, squares, residuals, uncertainties, strict=True):
        costs = plain if noise.misfit is None else group.problem.residuals(point)
        rss, standard = (group.cost, plain * own.factors) if noise.is_poisson else (float(plain @ plain), costs)
        columns = own.evaluator.data[1:].copy() if isinstance(own, BlackBoxProblem) else None
        errors = Errors(uncertainty, rss, dof, scatter, dispersion, is_known, plain, standard, columns)
        Member(group.posed, _solution(group, point, costs, sharing, outcome), errors, family)
    return family.members


def _uncertainties(joint: Joint, points: np.ndarray, groups: list[Group]) -> list[Uncertainty]:
    factors, error = joint.information(points), joint.derivative_error
    lengths = np.hypot.reduce(factors, axis=1)
    is_regular = (np.abs(factors.diagonal(axis1=1, axis2=2)) > max(10 * error, 1e-9) * lengths).all(axis=1)
    spreads = np.linalg.inv(np.where(is_regular[:, None, None], factors, np.eye(points.shape[1])))
    uncertainties = []
    for group, factor, spread, order, is_plain in zip(groups, factors, spreads, joint.orders, is_regular, strict=True):
        assert group.alone is not None
        back, alone = np.argsort(order), group.alone
        idle = [group.posed.numbers.index(alone.posed.numbers[k]) for k in alone.solution.best.insensitive]
        if is_plain and not idle:
            uncertainties.append(Uncertainty(spread[back], np.hypot.reduce(spread[back], axis=1).tolist(), []))
        else:
            factor = factor[:, back]
            factor[:, idle] = 0.0
            uncertainties.append(uncertainty_from(factor, error, 0))
    return uncertainties


def _solution(group: Group, point: np.ndarray, residuals: np.ndarray, sharing: Sharing, outcome: Outcome) -> Solution:
    alone, status = group.alone, outcome.status
    assert alone is not None
    status = alone.solution.best.status if status is Status.CONVERGED else status
    best = Settled(point, group.cost, status, alone.solution.best.examination)
    solution = Solution(best, residuals, "search" if sharing.has_searched else "start", max_time=sharing.clock.max_time)
    if not group.posed.noise.is_robust:
        found = ((alone.posed.values_at(other.point), other) for other in alone.solution.others)
        solution.others = [Candidate(np.take(values, group.posed.numbers), *other[1:]) for values, other in found]
    shared = listed([sharing.names[number] for number in sharing.shared])
    solution.account = f"Converged in one fit of {len(outcome.groups):,} groups that share {shared}, "
    solution.account += "at the best minimum of a search." if sharing.has_searched else "from the start."
    if not sharing.has_searched:
        solution.account += " No wider search was made."
    return solution
