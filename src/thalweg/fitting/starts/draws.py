"""Draws candidate values for nonlinear parameters from the scales in the data."""

from collections.abc import Sequence
from functools import cached_property
from math import tau
from typing import Any, NamedTuple

import numpy as np

from thalweg.expr.graph import Node
from thalweg.fitting.problem import CompiledProblem, Problem
from thalweg.fitting.starts.guide import MAX_CYCLES, Band, Guide, highest_cycles, whole_below
from thalweg.fitting.starts.rules import Kind, Rule
from thalweg.fitting.starts.structure import Structure

POOL = 768  # values drawn ahead, since each call of NumPy costs as much as a hundred of them
FURTHEST_CYCLES = 2**15 - 16


class Drawer:
    """Knows nothing of the model, so it tries each kind of scale for each parameter."""

    def __init__(self, problem: Problem, rng: np.random.Generator, hint: np.ndarray) -> None:
        self.problem, self.rng, self.hint = problem, rng, hint
        self.decades = 1.0  # how far from one a value of no known kind is drawn
        self.nonlinear = list(range(problem.n_linear, len(problem.numbers)))
        self.groups: list[tuple[int, ...]] = [(index,) for index in self.nonlinear]
        self.frequency_limits: dict[int, tuple[float, bool]] = {}
        self._anchor_pools: dict[Guide | None, Any] = {}

    def redraw(self, points: np.ndarray, chosen: np.ndarray, guides: Sequence[Guide]) -> None:
        """Replaces the `chosen` elements of `points`."""
        for index in self.nonlinear:
            count, hint = len(points), self.hint[index]
            values = self.of_any_kind(count, guides, 1.0 if abs(hint) not in (0, 1) and hint == hint else self.decades)
            if abs(hint) > 0:
                values = np.where(self.rng.random(count) < 0.2, hint * self.rng.lognormal(0, 1, count), values)
            np.copyto(points[:, index], self.in_bounds(values, index), where=chosen[:, index])

    def grow_bolder(self) -> None:
        """Extreme values come only once moderate ones have failed, since they can make a black box very slow."""
        self.decades = min(self.decades + 3, 13)

    def of_any_kind(self, count: int, guides: Sequence[Guide], decades: float) -> np.ndarray:
        rng, order = self.rng, self.problem.order
        anchor, partner = self.anchors(count, guides)
        predictors = self.problem.predictors if self.problem.n_predictors else order[None] * 1.0
        x, y = predictors[rng.integers(len(predictors))], self.problem.data[0]
        spread = np.exp(rng.normal(0, 0.7, count))
        distance = np.abs(x[partner] - x[anchor]) * spread
        kinds = [x[anchor], x[anchor], distance, distance, 1 / distance, spread, spread**2, np.abs(y[anchor]) * spread]
        kinds += [10 ** rng.uniform(-decades, decades, count), spread / np.abs(x).max() ** rng.integers(1, 4, count)]
        if guides and (span := np.ptp(x)) > 0:
            frequency = (
                guides[-1].cycles("x", (x[order] - x.min()) / span, Band(0, highest_cycles(x)), count, rng) / span
            )
            kinds += [tau * frequency, np.where(rng.random(count) < 0.5, frequency, 1 / frequency)]
        kind = rng.integers(len(kinds), size=count)
        return np.choose(kind, kinds) * np.where(rng.random(count) < 0.15, -1.0, 1.0)

    def anchors(self, count: int, guides: Sequence[Guide]) -> np.ndarray:
        """Two rows of row numbers: the middle of a feature, and a place about one width away from it."""
        self._anchor_pools = {guide: self._anchor_pools.get(guide) for guide in (None, *guides)}
        for guide, pool in self._anchor_pools.items():
            self._anchor_pools[guide] = self._anchor_pool(guide) if pool is None else pool
        pools = np.concatenate(list(self._anchor_pools.values()), axis=1)
        return pools.take(whole_below(pools.shape[1], count, self.rng), axis=1)

    def _anchor_pool(self, guide: Guide | None) -> np.ndarray:
        rng, n, count = self.rng, self.problem.n_rows, POOL
        centre, width = (
            (whole_below(n, count, rng), n ** rng.random(count)) if guide is None else guide.places(count, rng)
        )
        offset = np.ceil(width).astype(np.intp) * np.where(rng.random(count) < 0.5, -1, 1)
        beyond = (centre + offset < 0) | (centre + offset >= n)
        partner = np.where(beyond, centre - offset, centre + offset)
        if self.problem.n_predictors > 1:  # neighbours in the first predictor are no neighbours in the others
            partner = np.where(rng.random(count) < 0.7, whole_below(n, count, rng), partner)
        return self.problem.order.take([centre, partner], mode="clip")

    def in_bounds(self, values: np.ndarray, index: int) -> np.ndarray:
        lower, upper = self.problem.box[:, index].tolist()
        rng, count = self.rng, len(values)
        if lower == -np.inf and upper == np.inf:
            return np.where(np.isfinite(values), values, 1.0)
        values = np.where((values < lower) | (values > upper), -values, values)
        outside = ~((lower <= values) & (values <= upper) & np.isfinite(values))
        if upper - lower < np.inf:
            outside |= rng.random(count) < 0.15
            inside = rng.uniform(lower, upper, count)
            if lower > 0:
                inside[::2] = lower * (upper / lower) ** rng.random(len(inside[::2]))
        else:
            edge, inward = (lower, 1) if lower > -np.inf else (upper, -1)
            inside = edge + inward * (abs(edge) or 1.0) * np.exp(rng.normal(-1, 2, count))
        return np.where(outside, inside, values).clip(lower, upper)


class _Axis(NamedTuple):
    """The phase of a periodic function over the sorted rows, scaled to run from 0 to 1."""

    values: np.ndarray
    ends: np.ndarray  # the rows where it is 0 and 1
    band: Band

    @property
    def key(self) -> tuple[bytes, float]:
        """Equal for axes that have the same periodogram."""
        return self.values[:: max(len(self.values) // 8, 1)].round(9).tobytes(), round(self.band.highest, 3)


class RuleDrawer(Drawer):
    """Draws each parameter by what it does in the graph."""

    problem: CompiledProblem

    def __init__(self, problem: CompiledProblem, rng: np.random.Generator, hint: np.ndarray, reach: float = 1) -> None:
        """`reach` multiplies the highest frequency under uneven sampling."""
        super().__init__(problem, rng, hint)
        self.reach = reach
        self.structure = structure = problem.curve.analysis(Structure)
        self.groups = list(dict.fromkeys([*structure.terms, *structure.features]))
        self._axes: dict[Rule, _Axis | None] = {}

    @cached_property
    def _wild(self) -> np.ndarray:
        return self.of_any_kind(POOL, (), 12)

    def redraw(self, points: np.ndarray, chosen: np.ndarray, guides: Sequence[Guide]) -> None:
        count, features = len(points), self.structure.features
        anchors = self.anchors(count * len(features), guides).reshape(2, len(features), count)
        rows = {index: anchors[:, number] for number, feature in enumerate(features) for index in feature}
        for index, rules in self.structure.rules.items():
            draw = _Draw(self, index, points.T, rows[index], guides)
            values, luck = (draw.by(rules[0]) if rules else draw.spread(1.5) * draw.signs(0.2), self.rng.random(count))
            for number, rule in enumerate(rules[1:], 1):
                share = 0.15 if rule.kind is Kind.RESPONSE else 0.9 / len(rules)
                values = np.where((luck * len(rules) - number) % len(rules) < share * len(rules), draw.by(rule), values)
            is_wild = ~np.isfinite(values) | (self.rng.random(count) < (0.03 if rules else 0.5))
            values = np.where(is_wild, self._wild[whole_below(POOL, count, self.rng)], values)
            np.copyto(points[:, index], self.in_bounds(values, index), where=chosen[:, index])

    def retuned(self, point: np.ndarray, guide: Guide, count: int) -> np.ndarray:
        """Copies of the point, each with one frequency moved to one of the guide's highest peaks."""
        copies = [np.empty((0, len(point)))]
        for index, rule in self.structure.frequencies:
            if axis := self.axis(index, rule, point):
                cycles, power = guide.peaks(axis.key, axis.values, axis.band)
                values = self._at_cycles(index, rule, axis, point, cycles[np.argsort(power)[-count:]])
                copies.append(np.tile(point, (len(values), 1)))
                copies[-1][:, index] = values
        return np.concatenate(copies).clip(*self.problem.box)

    def _at_cycles(self, index: int, rule: Rule, axis: _Axis, point: np.ndarray, cycles: np.ndarray) -> np.ndarray:
        return _Draw(self, index, point[:, None], np.zeros((2, 1), int), ()).with_cycles(rule, axis, cycles)

    @cached_property
    def extreme_rows(self) -> np.ndarray:
        predictors = self.problem.predictors
        return (
            np.concatenate((predictors.argmin(axis=1), predictors.argmax(axis=1)))[:, None]
            if len(predictors)
            else np.zeros((1, 1), int)
        )

    def axis(self, index: int, rule: Rule, point: np.ndarray) -> _Axis | None:
        if rule not in self._axes:
            self._axes[rule] = self._find_axis(index, rule, point)
        return self._axes[rule]

    def _find_axis(self, index: int, rule: Rule, point: np.ndarray) -> _Axis | None:
        problem = self.problem
        phase = problem.evaluate(rule.reference, point, problem.order)
        if not 0 < (span := np.ptp(phase)) < np.inf:
            return None
        values, ends = (phase - phase.min()) / span, problem.order[[phase.argmin(), phase.argmax()]]
        highest, (lower, upper) = highest_cycles(values), problem.box[:, index].tolist()

        def cycles_at(value: float) -> float:
            moved = point.copy()
            moved[index] = value
            return np.ptp(np.broadcast_to(problem.evaluate(rule.term, moved, ends), 2)) / tau

        limits = [cycles_at(bound) for bound in (lower, upper, *[0.0] * (lower < 0 < upper))]
        lowest, top = np.sort(np.nan_to_num(limits, nan=np.inf, posinf=np.inf))[[0, -1]]
        lowest = lowest if lowest < np.inf else 0.0
        spacings = np.diff(np.sort(values)) * 2 * highest
        is_even = bool(np.abs(spacings - np.rint(spacings)).max() < 0.02)  # x may have been rounded
        if top == np.inf:
            top = highest if lowest < highest else lowest + 2 * highest
            if not is_even and self.reach > 1:
                top = max(top, min(np.fmax(self.reach * top, 2 * cycles_at(self.hint[index])), FURTHEST_CYCLES))
        elif is_even:  # further on there are only aliases
            top = min(top, highest if lowest == 0 else lowest + 2 * highest)
        axis = _Axis(values, ends, Band(float(lowest), float(min(top, lowest + MAX_CYCLES))))
        limit = self._at_cycles(index, rule, axis, point, np.array([axis.band.highest]))[0]
        self.frequency_limits.setdefault(index, (abs(float(limit)), is_even))
        return axis


class _Draw:
    """One parameter's values for a batch of candidates, whose other parameters are the rows of `point`."""

    def __init__(
        self, drawer: RuleDrawer, index: int, point: np.ndarray, rows: np.ndarray, guides: Sequence[Guide]
    ) -> None:
        self.drawer, self.problem, self.rng = drawer, drawer.problem, drawer.rng
        self.index, self.point, self.rows, self.guides = index, point, rows, guides
        self.count = point.shape[1]

    def by(self, rule: Rule) -> np.ndarray:
        anchor, partner = self.rows
        if rule.kind in (Kind.POSITION, Kind.EDGE):
            return self.position(rule)
        if rule.kind is Kind.FREQUENCY and (axis := self.drawer.axis(self.index, rule, self.point[:, 0])):
            values = self.with_cycles(rule, axis, self.cycles(rule, axis))
            if not rule.reference.parameters:
                return values
            # The phase's course changes with other parameters, so the periodogram may be of the wrong one.
            return np.where(self.rng.random(self.count) < 0.6, values, self.argument(rule))
        if rule.kind in (Kind.ARGUMENT, Kind.FREQUENCY):
            return self.argument(rule)
        if rule.kind is Kind.EXPONENT:
            exponents = self.spread(0.9) * self.signs(0.35)
            exponents[::8] = np.rint(exponents[::8])  # a negative base takes no others
            return self.solve(rule, exponents, anchor)
        if rule.kind is Kind.UNIT:
            return self.solve(rule, self.spread(0.7) ** whole_below(3, self.count, self.rng), anchor)
        if rule.kind is Kind.RESPONSE:
            return self.solve(rule, self.at(rule.reference, partner) * self.spread(0.3), partner)
        values = self.solve(rule, self.at(rule.reference, partner) * self.spread(1.2) * self.signs(0.5), partner)
        return np.abs(values) * self.signs(0.3) if rule.is_scale else values

    def position(self, rule: Rule) -> np.ndarray:
        here, there = self.at(rule.reference, self.rows)
        ends = self.at(rule.reference, self.drawer.extreme_rows)
        low, high = ends.min(axis=0), ends.max(axis=0)
        margin = (high - low) * 10 ** self.rng.uniform(-2.5, 1.2 if rule.kind is Kind.EDGE else 0.3, self.count)
        inside = here + (there - here) * self.rng.normal(0, 0.2, self.count)
        outside = np.where(self.rng.random(self.count) < 0.5, low - margin, high + margin)
        shares = (0.15, 0.6) if rule.kind is Kind.EDGE else (0.85, 0.97)
        luck = self.rng.random(self.count)
        goal = np.where(luck < shares[0], inside, np.where(luck < shares[1], outside, -here * self.spread(1.0)))
        return self.solve(rule, goal, self.rows[0])

    def argument(self, rule: Rule) -> np.ndarray:
        """Mostly the argument's change between the two rows is of order one; sometimes its size is."""
        here, there = self.at(rule.reference, self.rows)
        is_larger_there = np.abs(there) > np.abs(here)
        level, luck = np.where(is_larger_there, there, here), self.rng.random(self.count)
        size = self.spread(0.8) * np.where(luck < 0.12, 10 ** self.rng.uniform(-2, 0, self.count), 1.0)
        goal = size * level / np.abs(np.where(luck > 0.8, level, there - here)) * self.signs(0.35)
        return self.solve(rule, goal, np.where(is_larger_there, self.rows[1], self.rows[0]))

    def cycles(self, rule: Rule, axis: _Axis) -> np.ndarray:
        lowest = max(axis.band.lowest, min(0.1, axis.band.highest / 10))
        cycles = lowest * (axis.band.highest / lowest) ** self.rng.random(self.count)
        source = (whole_below(2 * len(self.guides) + 1, self.count, self.rng) - 1) // 2
        for number, guide in enumerate(self.guides):
            guided = np.flatnonzero(source == number)
            cycles[guided] = guide.cycles(axis.key, axis.values, axis.band, len(guided), self.rng)
        if len(self.drawer.structure.frequencies) > 1:
            # Waves that multiply or modulate each other show up at their sums and differences.
            other, luck = self.rng.permutation(cycles), self.rng.random(self.count)
            mixed = np.where(luck < 0.4, (cycles + other) / 2, np.abs(cycles - other) / np.where(luck < 0.75, 2, 1))
            cycles[::4] = mixed[::4]  # the same candidates for each frequency, since they go together
        return cycles.clip(*axis.band) * self.signs(0.4 if self.problem.n_predictors > 1 else 0.03)

    def with_cycles(self, rule: Rule, axis: _Axis, cycles: np.ndarray) -> np.ndarray:
        first, last = self.at(rule.reference, axis.ends[:, None])
        use_last = np.abs(last) > np.abs(first)
        goal = tau * cycles * np.where(use_last, last, first) / np.abs(last - first)
        return self.solve(rule, goal, np.where(use_last, axis.ends[1], axis.ends[0]))

    def at(self, node: Node, rows: np.ndarray) -> np.ndarray:
        values = self.problem.evaluate(node, self.point, rows)
        return values if values.ndim == rows.ndim else np.broadcast_to(values, (*rows.shape[:-1], self.count))

    def solve(self, rule: Rule, goal: np.ndarray, rows: np.ndarray) -> np.ndarray:
        return self.problem.evaluate(rule.solution, self.point, rows, goal)

    def spread(self, width: float) -> np.ndarray:
        return np.exp(width * self.rng.standard_normal(self.count))

    def signs(self, negative_share: float) -> np.ndarray:
        return np.where(self.rng.random(self.count) < negative_share, -1.0, 1.0)
