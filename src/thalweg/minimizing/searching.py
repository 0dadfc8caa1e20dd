"""A call of `minimize` with a global method, integers, constraints, workers or a checkpoint."""

from collections.abc import Callable
from dataclasses import dataclass, fields, is_dataclass
from typing import Any

import numpy as np

from thalweg.engine.clock import Clock
from thalweg.local.history import Watcher
from thalweg.local.settings import Method
from thalweg.local.terms import Limits, Outcome, as_seed
from thalweg.minimizing.constrained.constraints import Constraints
from thalweg.minimizing.constrained.terrain import ConstrainedTerrain
from thalweg.minimizing.terrains import FunctionTerrain
from thalweg.search.checkpoint import Checkpoint, open_checkpoint
from thalweg.search.course import Evidence, conduct, load_search_kernels
from thalweg.search.crew import hire
from thalweg.search.driver import Search
from thalweg.search.labour import Labour
from thalweg.search.settings import GlobalMethod, local_method_of
from thalweg.search.space import Space
from thalweg.search.terrain import Errand, Terrain


@dataclass
class Expedition:
    """`seed` and `evidence` are set by a global run."""

    space: Space
    has_start: bool
    method: Method
    constraints: Constraints | None
    limits: Limits
    max_time: float | None
    watcher: Watcher | None
    rng: Any
    workers: int | None
    executor: Any
    checkpoint: Any
    progress: bool | None
    seed: int | None = None
    evidence: Evidence | None = None

    def run(self, function: FunctionTerrain) -> Outcome:
        terrain: Terrain = function if self.constraints is None else ConstrainedTerrain(function, self.constraints)
        is_global = isinstance(self.method, GlobalMethod)
        if self.max_time is not None:  # the limit is for minimizing, not for compiling
            self._load_kernels(terrain)
        with open_checkpoint(self.checkpoint) as checkpoint, hire(terrain, self.workers, self.executor) as crew:
            if is_global and self.seed is None:
                saved = checkpoint.notes.get("problem", {}).get("seed") if checkpoint and self.rng is None else None
                self.seed = as_seed(self.rng if saved is None else saved)
            labour = Labour(crew, Clock(self.max_time, self.progress), checkpoint)
            try:
                with np.errstate(all="ignore"):
                    if checkpoint is not None:
                        self._resume(checkpoint, labour)
                    return self._search(labour) if is_global else self._descend(labour)
            finally:
                labour.clock.clear()

    def _load_kernels(self, terrain: Terrain) -> None:
        terrain.prepare(local_method_of(self.method))
        if isinstance(self.method, GlobalMethod):
            load_search_kernels(self.method)

    def _search(self, labour: Labour) -> Outcome:
        assert isinstance(self.method, GlobalMethod)
        search = Search(labour, self.space, self.limits, np.random.default_rng(self.seed), self.watcher)
        outcome, self.evidence = conduct(search, self.method, self.has_start)
        return outcome

    def _descend(self, labour: Labour) -> Outcome:
        space = self.space
        errand = Errand(space.centre, space.box, self.limits, method=self.method, watcher=self.watcher)
        errand.integers = space.integers if space.integers.any() else None
        return labour.descend_at_home(errand, 0)

    def _resume(self, checkpoint: Checkpoint, labour: Labour) -> None:
        space, constraints = self.space, self.constraints
        problem = {
            "bounds": space.box.tolist(),
            "start": space.centre.tolist() if self.has_start else None,
            "integers": np.flatnonzero(space.integers).tolist(),
            "constraints": constraints and constraints.fingerprint(),
            "method": _described(self.method),
            "tol": self.limits.tolerance,
            "seed": self.seed,
        }
        checkpoint.claim(problem)
        labour.check_objective()


def _described(setting: Any) -> Any:
    """The same in every process, which a function's repr is not."""
    if is_dataclass(setting):
        return {"name": type(setting).__name__} | {
            f.name: _described(getattr(setting, f.name)) for f in fields(setting)
        }
    if isinstance(setting, Callable):  # type: ignore[arg-type]
        return getattr(setting, "__qualname__", type(setting).__name__)
    return setting.item() if isinstance(setting, np.generic) else setting
