"""What full searches on a fixed sample of the curves teach about the others: where to start, and what is usual."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from thalweg.engine.clock import Clock
from thalweg.fitting import statistics
from thalweg.fitting.noise import PLAIN
from thalweg.fitting.pattern import PATTERN_LIMIT, beats_a_constant, bump_limit, pattern_along
from thalweg.fitting.posing import PosedCurve
from thalweg.fitting.problem import CompiledProblem
from thalweg.fitting.starts.draws import RuleDrawer
from thalweg.fitting.starts.guide import Guide
from thalweg.fitting.starts.phases import Pairing
from thalweg.fitting.starts.rules import Kind
from thalweg.fitting.starts.structure import Structure
from thalweg.fitting.trust.estimate import Estimate

# Each round of races: its runners, the seeds of each, and the share of them that owes nothing to the pilot's answers.
ROUNDS = ((3, 24, 0.15), (6, 48, 0.4), (16, 64, 0.6))


def has_signal(estimate: Estimate) -> bool:
    posed, best = estimate.posed, estimate.solution.best
    scatter = posed.scatter_of(estimate.problem())
    return estimate.is_minimum and beats_a_constant(best.rss, scatter, posed.observations.n_rows, len(best.point))


@dataclass
class Lessons:
    seeds: list[np.ndarray]  # for each round: in the paired form, with positions measured from `anchors`
    natural: np.ndarray  # the sound answers
    highest: dict[int, float]  # frequencies, by index
    is_patterned: bool  # even at the best minimum, as a rule
    is_bumpy: bool
    worst_share: float  # of the scatter, that an answer left unexplained
    worst_variance: float


def lessons_from(estimates: list[Estimate], rng: np.random.Generator) -> Lessons:
    sound = [estimate for estimate in estimates if has_signal(estimate)]
    teachers = [_Teacher(estimate, rng) for estimate in (sound or estimates)[:12]]
    answers = np.array([_Teacher(estimate, rng).answer for estimate in sound or estimates])
    scales = teachers[0].pairing.curve.analysis(Structure).scales
    seeds = []
    for n_runners, each, wild_share in ROUNDS:
        count = n_runners * each
        per_teacher = int(count * (wild_share if sound else 0.9) / len(teachers)) + 1
        wild = np.vstack([teacher.draws(per_teacher) for teacher in teachers])
        seeds.append(rng.permutation(np.vstack((wild, _mixtures(answers, scales, count - len(wild), rng)))))
    limits = teachers[0].drawer.frequency_limits
    highest = {teachers[0].problem.numbers.index(teachers[0].drawer.problem.numbers[k]): limits[k][0] for k in limits}
    patterns = [
        pattern_along(one.posed.observations, one.errors.standard, len(one.point)) > PATTERN_LIMIT for one in sound
    ]
    misfits = [float(np.square(one.errors.standard).sum()) for one in sound]
    shares = [one.solution.best.rss / one.posed.scatter_of(one.problem()) for one in sound]
    variances = [misfit / max(one.errors.dof, 1) for one, misfit in zip(sound, misfits, strict=True)]
    natural = np.array([one.point for one in sound]).reshape(len(sound), answers.shape[1])
    series = [one.errors.standard[one.problem().order] for one in sound]
    bumps = [statistics.bump_size.run(residuals) > bump_limit(len(residuals), 100) for residuals in series]
    usual = 4 * sum(patterns) > len(sound), 4 * sum(bumps) > len(sound)
    return Lessons(seeds, natural, highest, *usual, max(shares, default=0.0), max(variances, default=np.inf))


def _mixtures(answers: np.ndarray, scales: list[int], count: int, rng: np.random.Generator) -> np.ndarray:
    """Half keep the proportions of one or two answers, and half take each parameter from others."""
    is_logged = np.isin(np.arange(answers.shape[1]), scales) & (np.abs(np.sign(answers).sum(axis=0)) == len(answers))
    values = np.where(is_logged, np.log(np.abs(answers)), answers)
    picks = rng.integers(len(answers), size=(2, count, answers.shape[1]))
    shares = rng.uniform(-0.4, 0.5, picks.shape[1:])
    picks[:, ::2], shares[::2] = picks[:, ::2, :1], shares[::2, :1]
    first, second = values[picks, np.arange(answers.shape[1])]
    mixed = (
        first
        + shares * (second - first)
        + rng.normal(0, 0.15, first.shape) * np.where(is_logged, 1, values.std(axis=0))
    )
    return np.where(is_logged, np.sign(answers[0]) * np.exp(mixed), mixed)


def anchors_of(pairing: Pairing, givens: np.ndarray, firsts: list[np.ndarray]) -> np.ndarray:
    """For each position, its value at the lowest x. So what is learnt carries over to a curve whose x lies elsewhere.

    `firsts` holds the lowest of each row of the data, for one curve or for many.
    """
    curve = pairing.curve
    anchors = np.zeros((*np.broadcast_shapes(*map(np.shape, firsts)), len(curve.free)))
    for index, rules in curve.analysis(Structure).rules.items():
        if rules and rules[0].kind is Kind.POSITION and not rules[0].needs:
            goal = curve.evaluate(rules[0].reference, firsts, givens, (), ())
            anchors[..., index] = curve.evaluate(rules[0].solution, firsts, givens, (), (), goal)
    return np.nan_to_num(anchors, posinf=0.0, neginf=0.0)


class _Teacher:
    def __init__(self, estimate: Estimate, rng: np.random.Generator) -> None:
        assert isinstance(estimate.posed, PosedCurve)
        self.problem, self.rng = estimate.posed.problem(Clock(progress=False)).under(PLAIN), rng
        self.pairing = Pairing(self.problem)
        self.anchors = anchors_of(self.pairing, self.problem.givens, list(self.problem.data.min(axis=1)))
        self.answer = self.pairing.to_paired(estimate.point) - self.anchors

    @cached_property
    def drawer(self) -> RuleDrawer:
        problem = self.problem
        paired: CompiledProblem = problem.on(problem.data, problem.is_ordered, self.pairing.curve, self.pairing.box)
        return RuleDrawer(paired, self.rng, np.full(len(self.answer), np.nan))

    @cached_property
    def _guide(self) -> Guide:
        y, factors, order = self.problem.data[0], self.problem.factors, self.problem.order
        return Guide(((y - y.mean()) * factors)[order], factors[order])

    def draws(self, count: int) -> np.ndarray:
        """By the rules of the search, mostly without regard to where this curve has its features."""
        points = np.tile(self.answer + self.anchors, (count, 1))
        if self.drawer.nonlinear:
            self.drawer.redraw(points, np.ones(points.shape, bool), [self._guide] * (self.rng.random() < 0.3))
        return points - self.anchors
