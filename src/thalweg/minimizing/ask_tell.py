"""`thalweg.AskTell`."""

import math
from typing import Any

import numpy as np

from thalweg.errors import InputError
from thalweg.local.settings import Method
from thalweg.local.terms import as_count, as_seed
from thalweg.minimizing.arguments import as_variables
from thalweg.search.restarts import Restarts
from thalweg.search.series import BREEDERS, is_one_run, next_run
from thalweg.search.settings import GlobalMethod, as_any_method


class AskTell:
    """A global search whose points you evaluate yourself, as in an experiment. It can be pickled between steps.

    It restarts with a larger population whenever a run has converged, and makes no local polish.

    Parameters
    ----------
    method
        "cmaes", "de", "ga" or "annealing", or such a method's settings.
    x0, bounds, integers, rng
        As for `minimize`.
    max_evals
        The evaluations that you plan, to which it fits its cooling or shrinking. It is done after these.

    Attributes
    ----------
    x, fun
        The best point that it has been told of, and its value.
    nfev, nit, seed
        The values and the generations that it has been told, and the seed that repeats the search.

    Examples
    --------
    >>> import thalweg as tw
    >>> search = tw.AskTell("cmaes", bounds=[(-5, 5), (-5, 5)], max_evals=600, rng=0)
    >>> while not search.done:
    ...     points = search.ask()
    ...     search.tell([(x - 1) ** 2 + (y - 2) ** 2 for x, y in points])
    >>> search.x.round(3)
    array([1., 2.])
    """

    def __init__(
        self,
        method: str | Method = "cmaes",
        x0: Any = None,
        *,
        bounds: Any = None,
        integers: Any = None,
        max_evals: int | None = None,
        rng: Any = None,
    ) -> None:
        chosen = as_any_method(method)
        if not isinstance(chosen, GlobalMethod) or type(chosen) not in BREEDERS:
            raise InputError(f'AskTell takes "cmaes", "de", "ga" or "annealing", not "{chosen.name}".')
        space, self._shape = as_variables(x0, bounds, integers)
        if not space.size:
            raise InputError("The bounds fix every variable, so there is nothing to ask.")
        self.method, self.seed = chosen, as_seed(rng)
        self._budget = math.inf if max_evals is None else as_count(max_evals, "max_evals", 1)
        self._restarts = Restarts(space, np.random.default_rng(self.seed), x0 is not None, self._budget)
        self._run = next_run(chosen, self._restarts)
        self._best, self.fun, self.nfev, self.nit = space.centre, math.inf, 0, 0

    @property
    def x(self) -> Any:
        return self._best.reshape(self._shape).copy()[()]

    @property
    def done(self) -> bool:
        """Whether `max_evals`, or a genetic algorithm's generations, are used up."""
        return self.nfev >= self._budget or bool(self._run["is_done"])

    def ask(self) -> np.ndarray:
        """The points to evaluate, one in each row. They stay the same until their values are told."""
        return self._pending().reshape(-1, *self._shape).copy()

    def tell(self, values: Any) -> None:
        """The value of each point that was asked for, in their order. NaN marks one that failed."""
        points, given = self._pending(), np.asanyarray(values)
        if given.dtype.kind not in "biuf" or given.size != len(points):
            raise InputError(f"tell needs {len(points):,} real numbers, one for each point of ask, not {values!r:.80}.")
        given = np.fmin(np.ma.filled(given.astype(float), math.inf), math.inf).ravel()
        if given.min() < self.fun:
            self._best, self.fun = points[given.argmin()].copy(), float(given.min())
        if len(points) == self._run["count"]:
            self._run.tell(given)
        self.nfev, self.nit = self.nfev + len(points), self.nit + 1
        if self._run["is_done"] and not is_one_run(self.method):
            self._restarts.follow(self._run, self._best, self._budget - self.nfev)
            self._run = next_run(self.method, self._restarts)

    def _pending(self) -> np.ndarray:
        if self.done:
            raise InputError(f"The search is done, after {self.nfev:,} evaluations. Its best point is in x.")
        return self._run.ask()[: int(min(self._budget - self.nfev, self._run["count"]))]
