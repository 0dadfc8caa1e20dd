"""MATLAB's global solvers."""

from collections import deque
from collections.abc import Callable, Mapping
from functools import lru_cache
from typing import Any

import numpy as np

from thalweg.errors import InputError
from thalweg.local.terms import as_count
from thalweg.matlab.options import as_options, next_seed
from thalweg.matlab.runs import Run, as_box
from thalweg.matlab.structs import check_nargout, is_empty, outputs
from thalweg.minimizing.arguments import as_start
from thalweg.minimizing.minimize import minimize
from thalweg.search.settings import GeneticAlgorithm, SimulatedAnnealing

REACH = 10.0  # of the first population, where there are no bounds
_SCHEDULES = {"temperatureexp": "geometric", "temperaturefast": "fast", "temperatureboltz": "logarithmic"}


def ga(
    fun: Callable[..., Any],
    nvars: int,
    A: Any = None,
    b: Any = None,
    Aeq: Any = None,
    beq: Any = None,
    lb: Any = None,
    ub: Any = None,
    nonlcon: Callable[..., Any] | None = None,
    intcon: Any = None,
    options: Any = None,
    *,
    nargout: int = 1,
) -> Any:
    """``x, fval, exitflag, output, population, scores``: a minimum by the genetic algorithm. It needs no bounds.

    The constraints are ``A @ x <= b``, ``Aeq @ x == beq``, and ``c <= 0`` and ``ceq == 0`` for
    ``c, ceq = nonlcon(x)``. `intcon` lists the whole variables, counting from 1. `population` holds x and the
    individuals that were bred last.
    """
    check_nargout(nargout, 6)
    intcon, options = (None, intcon) if isinstance(intcon, Mapping) and options is None else (intcon, options)
    settings, size = as_options("ga", options), as_count(nvars, "nvars", 1)
    box = as_box(lb, ub, size)
    region = _first_region(box, settings.InitialPopulationRange)
    run, share = Run(settings, region.mean(axis=0)), settings.CrossoverFraction
    herd = _Herd(fun, int(settings.PopulationSize or (50 if size <= 5 else 200)))
    if nargout > 4:
        if settings.UseParallel:
            raise InputError("The population cannot be returned together with UseParallel. Leave one of them out.")
        fun, run.on_generation = herd, herd.take_census
    constraints = [*_linear(A, b, size, "ineq"), *_linear(Aeq, beq, size, "eq"), *_nonlinear(nonlcon, run.last.x)]
    result = minimize(
        fun, bounds=list(map(tuple, box.T)), region=list(map(tuple, region.T)),
        method=GeneticAlgorithm(settings.PopulationSize, crossover_share=0.8 if share is None else share),
        constraints=constraints or None,
        integers=_integers(intcon, size), vectorized=bool(settings.UseVectorized), rng=next_seed(),
        workers=-1 if settings.UseParallel else None, **run.arguments(),
    )  # fmt: skip
    flag, output = run.conclude(result, generations=result.nit, funccount=result.nfev, maxconstraint=result.violation)
    members, scores = zip((result.x, result.fun), *sorted(herd.census[1:], key=lambda one: one[1]), strict=True)
    return outputs(nargout, result.x, result.fun, flag, output, np.array(members), np.array(scores))


def simulannealbnd(
    fun: Callable[..., Any], x0: Any, lb: Any = None, ub: Any = None, options: Any = None, *, nargout: int = 1
) -> Any:
    """``x, fval, exitflag, output``: a minimum by simulated annealing, within the bounds or outward from `x0`."""
    check_nargout(nargout, 4)
    settings, (start, shape) = as_options("simulannealbnd", options), as_start(x0)
    box, run = as_box(lb, ub, start.size), Run(settings, x0)
    method = SimulatedAnnealing(_SCHEDULES[settings.TemperatureFcn or "temperatureexp"], settings.InitialTemperature)
    result = minimize(
        fun, start.clip(*box).reshape(shape), bounds=list(map(tuple, box.T)), method=method, rng=next_seed(),
        **run.arguments(),
    )  # fmt: skip
    return outputs(nargout, result.x, result.fun, *run.conclude(result, funccount=result.nfev))


class _Herd:
    """Calls the function, and remembers the latest individuals."""

    def __init__(self, fun: Callable[..., Any], size: int) -> None:
        self.fun, self.latest = fun, deque[tuple[np.ndarray, float]](maxlen=size)
        self.census: list[tuple[np.ndarray, float]] = []

    def __call__(self, x: np.ndarray) -> Any:
        values = self.fun(x.copy())
        self.latest.extend(zip(np.atleast_2d(x), np.ravel(values).tolist(), strict=True))
        return values

    def take_census(self) -> None:
        self.census = list(self.latest)


def _first_region(box: np.ndarray, given: Any) -> np.ndarray:
    if given is not None:
        if np.shape(given) not in ((2,), (2, 1), box.shape):
            raise InputError("InitialPopulationRange must have a row of lower and a row of upper limits.")
        return np.broadcast_to(np.reshape(given, (2, -1)), box.shape).clip(*box)
    lower = np.where(box[0] > -np.inf, box[0], np.where(box[1] < np.inf, box[1] - 2 * REACH, -REACH))
    return np.array([lower, np.where(box[1] < np.inf, box[1], lower + 2 * REACH)])


def _linear(matrix: Any, limits: Any, size: int, kind: str) -> list[dict[str, Any]]:
    if is_empty(matrix) and is_empty(limits):
        return []
    has_sizes = np.size(matrix) == np.size(limits) * size and np.shape(matrix)[-1:] in ((), (size,))
    if is_empty(matrix) or is_empty(limits) or not has_sizes:
        raise InputError(f"A constraint's matrix needs {size} columns, and its vector a number for each of its rows.")
    matrix, limits = np.reshape(matrix, (-1, size)).astype(float), np.ravel(limits)
    return [{"type": kind, "fun": lambda x: limits - matrix @ x, "jac": lambda x: -matrix}]


def _nonlinear(nonlcon: Any, somewhere: np.ndarray) -> list[dict[str, Any]]:
    if is_empty(nonlcon):
        return []

    @lru_cache(1)
    def both(key: bytes) -> list[np.ndarray]:
        answer = nonlcon(np.frombuffer(key).copy())
        if not (isinstance(answer, tuple) and len(answer) == 2):
            raise InputError("nonlcon must return a tuple (c, ceq). Either may be empty: [].")
        return [-np.ravel([] if is_empty(part) else part) for part in answer]

    sizes = [part.size for part in both(somewhere.tobytes())]
    return [
        {"type": kind, "fun": lambda x, k=k: both(x.tobytes())[k]} for k, kind in enumerate(("ineq", "eq")) if sizes[k]
    ]


def _integers(intcon: Any, size: int) -> Any:
    if is_empty(intcon):
        return None
    if not np.isin(intcon, np.arange(1, size + 1)).all():
        raise InputError(
            f"intcon counts the variables from 1 to {size}, as MATLAB does, so it cannot be {intcon!r:.80}."
        )
    return np.unique(intcon).astype(int) - 1
