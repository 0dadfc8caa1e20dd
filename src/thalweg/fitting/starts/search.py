"""Races short descents from drawn starts, and redraws parts of the leader, until the best keeps coming back."""

from collections.abc import Sequence

import numpy as np

from thalweg.fitting.black_box import BlackBoxProblem
from thalweg.fitting.pattern import PATTERN_LIMIT, beats_a_constant, pattern_along
from thalweg.fitting.problem import CompiledProblem
from thalweg.fitting.starts.breakpoints import has_breaks, slide
from thalweg.fitting.starts.catalogue import SAME_RSS, Catalogue, Found
from thalweg.fitting.starts.draws import Drawer, RuleDrawer
from thalweg.fitting.starts.guide import N_PEAKS, Guide

TOLERANCE = 1e-6
HEATS = (10, 30, 150)  # steps in each heat; a third of the unfinished runners go on to the next
KEPT_FROM_A_ROUND = 3
MAX_BARREN_SEARCHES = 4


class Search:
    """A series of independent searches, each a round of fresh starts and then rounds of redrawing."""

    def __init__(self, drawer: Drawer, max_searches: int | None = None) -> None:
        self.drawer, self.problem, self.rng = drawer, drawer.problem, drawer.rng
        self.hint = drawer.hint
        self.catalogue = Catalogue(self.problem)
        self.size = size = len(drawer.nonlinear)
        self.is_compiled = isinstance(self.problem, CompiledProblem)
        self.n_runners = min(6 + 3 * size, 32) if self.is_compiled else 4 + size
        self.max_searches = max_searches or 6 + 3 * min(size, 8)
        self.is_smooth = isinstance(self.problem, CompiledProblem) and self.problem.curve.is_smooth
        self.is_struggling = False
        self.n_searches = self.n_descents = 0
        factors, y = self.problem.factors, self.problem.data[0]
        deviations = (y - np.average(y, weights=np.square(factors / factors.max()))) * factors
        self.data_guide, self._scatter = self._guide(deviations), float(np.square(deviations).sum())
        self._last_guide: tuple[Found | None, Guide] = (None, self.data_guide)

    def run(self, seeds: Sequence[np.ndarray] = ()) -> list[Found]:
        """The minima, best first. `seeds` join the first round."""
        self.problem.watch()
        while self.n_searches < self.max_searches and not self._is_stopped():
            leader = self._fresh_round(() if self.n_searches else seeds)
            self.n_searches += 1
            if leader is not None:
                self._improve(leader).wins += 1
            if self._is_settled():
                break
        return self.catalogue.ranked()

    def _is_stopped(self) -> bool:
        return bool(self.problem.evaluator.stopped or self.problem.is_spent or self.problem.clock.check())

    def _is_settled(self) -> bool:
        if not self.catalogue.minima:
            self.drawer.grow_bolder()
            return self.n_searches >= MAX_BARREN_SEARCHES
        best = self.catalogue.best_of(self.catalogue.minima)
        self.problem.clock.news = f"searching: {self.n_descents:,} descents, lowest sum of squares {best.rss:.6g}"
        if best.rss <= self.problem.exact_rss:
            return True
        pattern = pattern_along(self.problem, self.problem.residuals(best.point), len(best.point))
        is_clear = beats_a_constant(best.rss, self._scatter, self.problem.n_rows, len(self.hint))
        if not is_clear or (pattern > PATTERN_LIMIT and self.n_searches > 2):
            self.drawer.grow_bolder()
        rivals = sum(found.wins > 0 for found in self.catalogue.minima) - 1
        needed = 2 + min(rivals, 2) + (not self.is_compiled)
        if best.wins < needed:
            return False
        is_doubtful = not best.is_finished or self.catalogue.rank(best) > best.rss
        is_doubtful |= pattern > PATTERN_LIMIT - 1
        self.is_struggling |= is_doubtful and (rivals > 0 or self.size > 2)
        return best.wins >= needed + 3 + 2 * rivals or not is_doubtful

    def _improve(self, leader: Found) -> Found:
        """Redraws parts of the leader until that fails; a leader that was challenged enough is left alone."""
        patience = 1 + (len(self.drawer.groups) > 2) + (not self.is_compiled)
        for _ in range(6 + 2 * self.size):
            if leader.rss <= self.problem.exact_rss or self._is_stopped():
                break
            if self.size <= 1 and leader.challenges >= self.size:
                break
            challenger = self._redraw_round(leader)
            if challenger is not None and self.catalogue.rank(challenger) < self.catalogue.rank(leader) * (
                1 - SAME_RSS
            ):
                leader = challenger
                continue
            leader.challenges += 1
            if leader.challenges >= patience:
                break
        return leader

    def _fresh_round(self, seeds: Sequence[np.ndarray]) -> Found | None:
        is_hinted = np.isfinite(self.hint)
        # A third of the runners keep what the user suggested, or a part of it.
        kept = np.zeros((self.n_runners, len(self.hint)), bool)
        share = 0.5 if is_hinted[self.drawer.nonlinear].all() else 0.9
        kept[::3] = is_hinted & (self.rng.random(kept[::3].shape) < share)
        base = np.where(is_hinted, self.hint, 1.0).clip(*self.problem.box)
        return self._round(self._draws(base, ~kept, [self.data_guide]), seeds)

    def _redraw_round(self, leader: Found) -> Found | None:
        groups, chosen = self.drawer.groups, np.zeros((self.n_runners, len(self.hint)), bool)
        turns = self.rng.permutation(len(groups))
        for runner, luck in enumerate(self.rng.random(self.n_runners)):
            chosen[runner, groups[turns[runner % len(groups)]]] = True
            if luck < 0.3:
                chosen[runner, groups[self.rng.integers(len(groups))]] = True
            elif luck < 0.4:
                chosen[runner] = self.rng.random(len(self.hint)) < 0.4
        if self._last_guide[0] is not leader:
            self._last_guide = leader, self._guide(self.problem.residuals(leader.point))
        # Some runners only nudge all parameters towards new values, which matters most where no derivative leads.
        nudged = slice(-(self.n_runners // (6 if self.is_smooth else 2)) - 1, None)
        chosen[nudged] = True
        points = self._draws(leader.point, chosen, [self.data_guide, self._last_guide[1]])
        share = 10 ** self.rng.uniform(-1 if self.is_smooth else -3, -0.3, (len(points[nudged]), 1, 1))
        points[nudged] = leader.point + share * (points[nudged] - leader.point) * self.rng.normal(
            size=points[nudged].shape
        )
        return self._round(points.clip(*self.problem.box), () if leader.challenges else self._retuned(leader))

    def _retuned(self, leader: Found) -> list[np.ndarray]:
        """The best few of the leader's copies at every peak of the data's periodogram, which draws could miss."""
        if not isinstance(self.drawer, RuleDrawer) or not self.drawer.structure.frequencies:
            return []
        points = self.drawer.retuned(leader.point, self.data_guide, N_PEAKS)
        return list(points[np.argsort(self.problem.score(points))[:4]])

    def _draws(self, base: np.ndarray, chosen: np.ndarray, guides: list[Guide]) -> np.ndarray:
        """For each runner, several copies of `base` with its chosen parameters drawn anew."""
        count = self._draws_for_each_runner()
        points = np.tile(base, (self.n_runners * count, 1))
        self.drawer.redraw(points, chosen.repeat(count, axis=0), guides)
        return points.reshape(self.n_runners, count, len(base))

    def _draws_for_each_runner(self) -> int:
        # Many draws find a narrow basin; few keep the runners diverse.
        return (12, 4, 24)[self.n_searches % 3] * (3 if self.is_struggling or not self.is_compiled else 1)

    def _guide(self, residuals: np.ndarray) -> Guide:
        return Guide(residuals[self.problem.order], self.problem.factors[self.problem.order])

    def _round(self, points: np.ndarray, seeds: Sequence[np.ndarray] = ()) -> Found | None:
        """Each runner starts from the best of its own draws."""
        problem = self.problem
        if isinstance(problem, BlackBoxProblem):
            problem.stay_near(np.vstack((*points, *seeds)))
        scores = problem.score(points.reshape(-1, points.shape[2])).reshape(points.shape[:2])
        alive = np.flatnonzero(scores.min(axis=1) < np.inf)
        runners = np.array([*seeds, *points[alive, scores.argmin(axis=1)[alive]]]).reshape(-1, points.shape[2])
        rss = np.concatenate((np.full(len(seeds), np.inf), scores.min(axis=1)[alive]))
        unfinished = self._run_heats(runners, rss)
        found = self._record(runners, rss, unfinished)
        return self.catalogue.best_of(found) if found else None

    def _run_heats(self, runners: np.ndarray, rss: np.ndarray) -> np.ndarray:
        self.n_descents += len(runners)
        unfinished, running = np.ones(len(runners), bool), np.arange(len(runners))
        for steps in HEATS:
            heat = runners[running]
            reached, is_cut_short = self.problem.race(heat, steps, TOLERANCE)
            ran = reached < np.inf  # a runner that time did not allow keeps its score
            runners[running[ran]], rss[running[ran]], unfinished[running[ran]] = (
                heat[ran],
                reached[ran],
                is_cut_short[ran],
            )
            going_on = running[is_cut_short][np.argsort(reached[is_cut_short])]
            running = going_on[: -(-len(running) // 3)]
            if not len(running):
                break
        return unfinished

    def _record(self, runners: np.ndarray, rss: np.ndarray, unfinished: np.ndarray) -> list[Found]:
        found: list[Found] = []
        waiting = [runner for runner in np.argsort(rss).tolist() if rss[runner] < np.inf]
        while waiting and len(found) < KEPT_FROM_A_ROUND:
            first = waiting[0]
            point, lowest = runners[first], float(rss[first])
            waiting, count = ([runner for runner in waiting if rss[runner] > lowest * (1 + SAME_RSS)], len(waiting))
            if has_breaks(self.problem) and len(found) < 2:
                point, lowest, _ = slide(self.problem, point, lowest, TOLERANCE)
            found.append(self.catalogue.add(point, lowest, not unfinished[first], count - len(waiting)))
        return found
