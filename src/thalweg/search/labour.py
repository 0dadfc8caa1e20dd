"""The two units of work, a batch of points and a whole descent: done by the crew, or recalled from a checkpoint."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from thalweg.engine.clock import Clock
from thalweg.engine.status import Status
from thalweg.local.terms import Outcome
from thalweg.search import lattice
from thalweg.search.checkpoint import Checkpoint, digest_of
from thalweg.search.crew import Crew
from thalweg.search.terrain import Errand, Terrain

# A checkpoint knows a descent's status by its place here. One that ends in any other way is not kept.
_KEPT = (
    Status.CONVERGED, Status.TARGET, Status.STALLED, Status.MAX_ITER, Status.MAX_EVALS, Status.NON_FINITE,
    Status.DEAD_START, Status.SADDLE, Status.OSCILLATING, Status.DIVERGED, Status.INFEASIBLE,
)  # fmt: skip


def _measure(terrain: Terrain, points: np.ndarray, clock: Clock) -> tuple[np.ndarray, int]:
    return terrain.measure(points, clock), len(points)


def _descend(terrain: Terrain, errands: Sequence[Errand], clock: Clock) -> list[Outcome]:
    return [lattice.descend(terrain, replace(errand, clock=clock)) for errand in errands]


class Labour:
    """`moment` tells apart the same request made twice, to which a noisy objective gives two answers."""

    def __init__(self, crew: Crew, clock: Clock, checkpoint: Checkpoint | None = None) -> None:
        self.crew, self.terrain, self.clock, self.checkpoint = crew, crew.terrain, clock, checkpoint
        self.is_plain = crew.executor is None and checkpoint is None

    def measure(self, points: np.ndarray, moment: int) -> np.ndarray:
        """Rows of value and violation. NaN stands for a point that there was no time for."""
        if self.is_plain and self.clock.max_time is None:
            return self.terrain.measure(points, self.clock)
        digest = digest_of(points, moment) if self.checkpoint else b""
        if (recalled := self._recall(digest, 2 * len(points))) is not None:
            return recalled.reshape(-1, 2)
        measured, first = np.full((len(points), 2), np.nan), 0
        for part, count in self.crew.map(_measure, points, self.clock, self.terrain.grain):
            measured[first : first + len(part)], first = part, first + count
        if self.checkpoint and not np.isnan(measured).any():
            self._keep_witness(points, measured)
            self.checkpoint.keep(digest, measured)
        return measured

    def descend_at_home(self, errand: Errand, moment: int) -> Outcome:
        """The crew still takes its finite differences."""
        if not self.is_plain or self.terrain.is_vectorized:
            errand.measure = lambda points: np.nan_to_num(self.measure(points, moment), False, np.inf, np.inf, -np.inf)
        digest = self._digest(errand, moment)
        if errand.watcher is None and (recalled := self._recall_descent(digest, errand)) is not None:
            return recalled
        return self._kept(digest, _descend(self.terrain, [errand], self.clock)[0])

    def descend(self, errands: Sequence[Errand], moment: int) -> list[Outcome]:
        if self.crew.executor is None or len(errands) == 1:
            return [self.descend_at_home(errand, moment) for errand in errands]
        digests = [self._digest(errand, moment) for errand in errands]
        recalled = list(map(self._recall_descent, digests, errands))
        shares: Sequence[list[Outcome]] = []
        if missing := [errand for errand, result in zip(errands, recalled, strict=True) if result is None]:
            self.terrain.prepare(missing[0].method)
            shares = self.crew.map(_descend, missing, self.clock, guess=1.0)
        fresh = (outcome for share in shares for outcome in share)
        return [
            self._kept(digest, next(fresh)) if result is None else result
            for digest, result in zip(digests, recalled, strict=True)
        ]

    def check_objective(self) -> None:
        """Refuses a checkpoint whose values this objective does not give. One that is noisy need only come close."""
        assert self.checkpoint is not None
        for name in ("witness", "best"):
            if (noted := self.checkpoint.point(name)) is None:
                continue
            point, saved = noted.point[None], np.array([noted.value, noted.violation])
            fresh = self.terrain.measure(point, Clock(None, False))
            if not np.allclose(fresh[0], saved, 1e-12, 0):
                fresh = np.vstack([fresh, self.terrain.measure(point.repeat(4, axis=0), Clock(None, False))])
                if not np.isclose(fresh.mean(axis=0), saved, 1e-12, 10 * np.ptp(fresh, axis=0)).all():
                    raise self.checkpoint.refusal("function, arguments or constraints")

    def _recall(self, digest: bytes, size: int) -> np.ndarray | None:
        return self.checkpoint.recall(digest, size) if self.checkpoint else None

    def _recall_descent(self, digest: bytes, errand: Errand) -> Outcome | None:
        if self.checkpoint is None or (result := self.checkpoint.recall(digest, 6 + len(errand.start))) is None:
            return None
        with self.checkpoint.guard():
            (value, violation), (nit, nfev, ngev, status) = result[:2].tolist(), map(int, result[2:6])
            if min(nit, nfev, ngev, status) < 0 or (
                errand.box is not None and (result[6:] != result[6:].clip(*errand.box)).any()
            ):
                raise ValueError("a descent ends outside the bounds")
            return Outcome(result[6:], value, _KEPT[status], nit, nfev, ngev, violation=violation)

    def _digest(self, errand: Errand, moment: int) -> bytes:
        limits = errand.limits
        numbers = moment, limits.max_evals or 0, limits.max_iter or 0, limits.target, errand.is_sketch
        return digest_of(errand.start, *numbers) if self.checkpoint else b""

    def _kept(self, digest: bytes, outcome: Outcome) -> Outcome:
        if self.checkpoint and outcome.status in _KEPT:
            counts = outcome.iterations, outcome.n_values, outcome.n_gradients, _KEPT.index(outcome.status)
            self._keep_witness(outcome.point[None], np.array([[outcome.value, outcome.violation]]))
            self.checkpoint.keep(digest, np.append([outcome.value, outcome.violation, *counts], outcome.point))
        return outcome

    def _keep_witness(self, points: np.ndarray, measured: np.ndarray) -> None:
        """The most infeasible point, since it speaks for the constraints too."""
        assert self.checkpoint is not None
        if (
            "witness" not in self.checkpoint.notes
            and (finite := np.flatnonzero(np.isfinite(measured).all(axis=1))).size
        ):
            k = finite[np.argsort(measured[finite, 1], kind="stable")[-1]]
            self.checkpoint.note_point("witness", points[k], *measured[k])
