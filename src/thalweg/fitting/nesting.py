"""Whether one model is a special case of another."""

from enum import Enum, auto

import numpy as np

from thalweg.fitting.groups.members import Member
from thalweg.fitting.noise import PLAIN
from thalweg.fitting.result import FitResult
from thalweg.fitting.settle import settle
from thalweg.fitting.starts.explore import explore
from thalweg.fitting.trust.estimate import Estimate

SAME = 1e-10  # the squared distance between two curves, relative to the sum of squares


class Nesting(Enum):
    NONE = auto()
    INSIDE = auto()
    EDGE = auto()  # there the larger model has a parameter at a bound, or one without effect


def nesting_of(smaller: list[FitResult], larger: list[FitResult]) -> Nesting:
    """Each is one fit, or the groups of one."""
    inner, outer = smaller[0].estimate, larger[0].estimate
    if len(smaller) == len(larger) == 1:
        return _by_curves(inner, outer)
    held, other = inner.posed.parameters.fixed, outer.posed.parameters.fixed
    is_same = inner.posed.model.describe() == outer.posed.model.describe() and other.items() <= held.items()
    if not is_same or len(smaller) not in (1, len(larger)):
        return Nesting.NONE
    return Nesting.INSIDE if len(smaller) == 1 or _tied(outer) <= _tied(inner) else Nesting.NONE


def _tied(estimate: Estimate) -> set[int]:
    return {*estimate.posed.parameters.fixed_numbers, *(estimate.family.shared if isinstance(estimate, Member) else ())}


def _by_curves(inner: Estimate, outer: Estimate) -> Nesting:
    """The larger model contains the smaller if it can give exactly that one's curve, however each is written."""
    rows, problem = inner.posed.observations, outer.problem().under(PLAIN)
    curve = inner.fitted
    if not np.array_equal(rows.data[0], problem.data[0]):  # the same rows in another order
        curve = curve[np.argsort(rows.data[0])][np.argsort(np.argsort(problem.data[0]))]
    problem = problem.with_response(curve)
    allowed = SAME * float(np.square(inner.errors.residuals).sum()) + 100 * problem.exact_rss
    allowed += 10 * (inner.solution.best.examination.rounding + outer.solution.best.examination.rounding) ** 2
    values = outer.posed.named(0 * outer.point) | inner.posed.named(inner.point)
    alike = np.array([values[outer.posed.parameters.names[number]] for number in problem.numbers]).clip(*problem.box)
    with np.errstate(all="ignore"):
        best = min((settle(problem, start, 200) for start in (alike, outer.point)), key=lambda found: found.rss)
        if best.rss > allowed and problem.n_linear < len(alike) and not outer.is_black_box:
            found = next(explore(problem, outer.point, [best.point], np.random.default_rng(0))).candidates
            best = settle(problem, found[0].point, 200) if found else best
    if best.rss > allowed:
        return Nesting.NONE
    is_regular = best.factor is None or (outer.is_black_box and best.examination.full_rank)
    at_bound = np.isclose(best.point, problem.box, rtol=1e-6, atol=0).any()
    return Nesting.INSIDE if is_regular and not at_bound else Nesting.EDGE
