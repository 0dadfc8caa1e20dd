"""An objective with its constraints, as a search sees it."""

from dataclasses import replace

import numpy as np

from thalweg.engine.clock import Clock
from thalweg.engine.status import RunEndedError
from thalweg.local.settings import Method
from thalweg.local.terms import Outcome
from thalweg.minimizing.constrained import rows, sqp
from thalweg.minimizing.constrained.constraints import Constraints
from thalweg.minimizing.constrained.lagrangian import Lagrangian
from thalweg.minimizing.constrained.ledger import Ledger
from thalweg.minimizing.terrains import FunctionTerrain
from thalweg.search.terrain import Errand, Terrain


class ConstrainedTerrain(Terrain):
    is_constrained = True

    def __init__(self, terrain: FunctionTerrain, constraints: Constraints) -> None:
        self.terrain, self.constraints, self.is_vectorized = terrain, constraints, terrain.is_vectorized

    @property
    def grain(self) -> int:  # type: ignore[override]
        return self.terrain.grain

    def values(self, points: np.ndarray, clock: Clock) -> np.ndarray:
        return self.terrain.values(points, clock)

    def violations(self, points: np.ndarray) -> np.ndarray:
        return self.constraints.violations(points)

    def descend(self, errand: Errand) -> Outcome:
        ledger = Ledger(self.terrain, self.constraints, errand)
        try:
            with np.errstate(all="ignore"):
                status = Lagrangian(ledger).descend()
        except RunEndedError as ended:
            status = ended.status
        return replace(ledger.best, status=status, iterations=ledger.nit, n_values=ledger.nfev, n_gradients=ledger.ngev)

    def prepare(self, method: Method | None) -> None:
        self.terrain.prepare(method)
        _ = rows.assess.run, sqp.measure_start.run, sqp.sqp.run
