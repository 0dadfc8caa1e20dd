"""`thalweg.minimize`."""

from collections.abc import Callable
from typing import Any

import numpy as np

from thalweg.engine.clock import Clock
from thalweg.errors import InputError
from thalweg.local.methods import load_kernels
from thalweg.local.settings import LevenbergMarquardt, Method, Newton
from thalweg.local.terms import Outcome, as_workers, check_rng
from thalweg.minimizing.arguments import (
    as_box,
    as_limits,
    as_region,
    as_start,
    as_variables,
    check_executor,
    quiet_errors,
    watcher_for,
)
from thalweg.minimizing.constrained.constraints import Constraints, as_list
from thalweg.minimizing.jit import Jitted
from thalweg.minimizing.result import MinimizeResult
from thalweg.minimizing.searching import Expedition
from thalweg.minimizing.terrains import CompiledTerrain, FunctionTerrain, PlainTerrain, default_method
from thalweg.search.settings import GlobalMethod, Portfolio, as_any_method, local_method_of
from thalweg.search.terrain import Errand


def minimize(
    f: Callable[..., Any],
    x0: Any = None,
    *,
    args: Any = (),
    method: str | Method | None = None,
    grad: Callable[..., Any] | bool | None = None,
    hess: Callable[..., Any] | None = None,
    bounds: Any = None,
    region: Any = None,
    constraints: Any = None,
    integers: Any = None,
    vectorized: bool = False,
    tol: float | None = None,
    target: float | None = None,
    max_iter: int | None = None,
    max_evals: int | None = None,
    max_time: float | None = None,
    callback: Callable[..., Any] | None = None,
    history: bool = False,
    rng: Any = None,
    workers: int | None = None,
    executor: Any = None,
    checkpoint: Any = None,
    progress: bool | None = None,
) -> MinimizeResult:
    """Minimize ``f(x, *args)``: locally from the start `x0`, or globally within `bounds` if there is no start.

    Parameters
    ----------
    f
        Returns one number. It gets a float64 array of its own, in the shape of `x0` and within the bounds.
        Wrap it in `jit` to run it compiled, with exact derivatives.
    x0
        A number, a vector or a matrix. A global method takes it as a hint, and where bounds are missing it
        searches outward from there.
    method
        A name, or that method's settings. Local: "bfgs", "lbfgs", "cg", "newton", "nelder-mead", "gd" or "momentum".
        The default is Newton's method if `hess` is given, and else BFGS, or L-BFGS above 100 variables.
        Global: "global" (the default), "multistart", "annealing", "ga", "de" or "cmaes".
    grad, hess
        Functions of the same arguments as `f`. ``grad=True`` means that `f` returns its value and its
        gradient. Without them, derivatives come from finite differences. Only Newton's method uses `hess`.
    bounds
        A ``(low, high)`` pair for each variable or for all, with None for no limit, or SciPy's ``Bounds``.
    region
        In the same form, where a global search begins for the variables that lack a bound. It may leave it.
    constraints
        SciPy's ``LinearConstraint`` or ``NonlinearConstraint``, a dict such as ``{"type": "ineq", "fun": g}``
        for g(x) >= 0, or a list of those.
    integers
        The variables that are whole numbers: their indices, a mask of True and False, or True for all.
    vectorized
        `f` takes many points at once, one in each row, and returns their values.
    tol
        The relative accuracy wanted in x; by default 1e-8, or as far as the objective resolves it.
    target
        Stop, with success, at a value this low.
    max_iter, max_evals, max_time
        Budgets of iterations or generations, evaluations of `f`, and seconds. A run that they cut short before a
        minimum is confirmed is no success. A global search has 10,000 evaluations a variable by default.
    callback
        Gets each iterate, with its `x`, `fun`, `nit` and `nfev`. It stops the run by returning True.
    history
        Keep each iterate or generation in the result.
    rng
        A seed or generator for a global search. The result's `seed` repeats it.
    workers, executor
        Evaluate in parallel: on so many processes (threads if `f` is compiled; -1 for all cores), or on a
        ``concurrent.futures`` executor or a Dask client. The answer is the same.
    checkpoint
        A file in which finished work is kept. The same call resumes from it.
    progress
        Whether to show a progress bar. By default a long search shows one in a terminal or notebook.

    Examples
    --------
    >>> import thalweg as tw
    >>> result = tw.minimize(lambda x: 100 * (x[1] - x[0] ** 2) ** 2 + (1 - x[0]) ** 2, [-1.2, 1])
    >>> result.success, result.x.round(6)
    (True, array([1., 1.]))
    >>> tw.minimize(lambda x: (x[0] ** 2 - 4) ** 2 + x[0], bounds=[(-5, 5)]).x.round(4)
    array([-2.0305])
    """
    _check_functions(f, grad, hess, vectorized)
    limits = as_limits(tol, target, max_iter, max_evals, max_time)
    args, chosen = args if isinstance(args, tuple) else (args,), None if method is None else as_any_method(method)
    if rng is not None:
        check_rng(rng)
    is_global = isinstance(chosen, GlobalMethod) or (x0 is None and chosen is None)
    is_bare = constraints is integers is workers is executor is checkpoint is progress is None
    box: np.ndarray | None
    if region is not None:
        if not is_global or x0 is not None:
            raise InputError("region takes the place of x0 in a global search. Give one of them.")
        space, shape = as_region(region, bounds, integers)
        start, box = space.centre, space.box
    elif is_global or vectorized or not is_bare:
        space, shape = as_variables(x0 if is_global else as_start(x0)[0].reshape(np.shape(x0)), bounds, integers)
        start, box = space.centre, space.box
    else:
        space, (start, shape) = None, as_start(x0)
        box = None if bounds is None else as_box(bounds, start, shape)
    chosen = chosen or (Portfolio() if is_global else default_method(start.size, hess is not None))
    local = local_method_of(chosen) if is_global else chosen
    if type(local) is LevenbergMarquardt:
        raise InputError('method="lm" needs the residuals whose squares are summed: use tw.least_squares.')
    watcher, expedition = watcher_for(shape, history, callback), None

    def descend(terrain: FunctionTerrain) -> Outcome:
        clock = None
        if max_time is not None:
            load_kernels(chosen)  # the limit is for minimizing, not for compiling
            clock = Clock(max_time, False)
        return terrain.descend(Errand(start, box, limits, clock, chosen, watcher=watcher))

    if space is not None:
        check_executor(executor)
        workers = None if workers is None else as_workers(workers)
        with np.errstate(**quiet_errors()):
            rules = Constraints(given, shape, space, not is_global) if (given := as_list(constraints)) else None
        expedition = Expedition(
            space, x0 is not None, chosen, rules, limits, max_time, watcher, rng, workers, executor,
            checkpoint, progress,
        )  # fmt: skip
    solve = descend if expedition is None else expedition.run
    is_newton = type(local) is Newton
    if isinstance(f, Jitted) and not (grad or vectorized or (hess and is_newton)):
        need = "hessian" if is_newton else "gradient"
        outcome = f.solve(lambda bound: solve(CompiledTerrain(f, bound, start, box)), start, shape, args, need, box)
    else:
        outcome = solve(PlainTerrain(f, grad, hess, args, shape, start.size, quiet_errors(), bool(vectorized)))
    result = MinimizeResult(outcome, shape, chosen, limits, max_time, watcher.history if watcher else None)
    result.add_function((lambda x, *args: f(x[None], *args)) if vectorized else f, args, start, box)
    if expedition is not None:
        result.add_search(expedition.seed, expedition.evidence, expedition.constraints)
    return result


def _check_functions(f: Any, grad: Any, hess: Any, vectorized: bool) -> None:
    if not callable(f):
        raise InputError(f"f must be a function, not {type(f).__name__}.")
    if not ((grad is None or isinstance(grad, bool) or callable(grad)) and (hess is None or callable(hess))):
        raise InputError("grad and hess must be functions. grad may also be True, if f returns its gradient too.")
    if vectorized and grad is True:
        raise InputError("A vectorized function returns only values. Give grad as a function of one point.")
