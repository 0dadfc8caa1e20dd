"""`thalweg.minimize`."""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from thalweg.engine.clock import Clock
from thalweg.errors import InputError
from thalweg.expr.graph import Shape
from thalweg.local.curvature import BY_DIFFERENCES, BY_PRODUCTS
from thalweg.local.driver import Run
from thalweg.local.history import Watcher
from thalweg.local.methods import default_max_iter, load_kernels, store_for
from thalweg.local.objective import JOINT
from thalweg.local.settings import BFGS, LBFGS, LevenbergMarquardt, Method, Newton, as_method
from thalweg.local.terms import Limits, Objective, Outcome
from thalweg.minimizing.arguments import as_box, as_limits, as_start, quiet_numpy, watcher_for
from thalweg.minimizing.callables import plain_objective
from thalweg.minimizing.jit import Bound, Jitted
from thalweg.minimizing.result import MinimizeResult

MANY_VARIABLES = 100
_WORK_WITHOUT_HOOK = 1e9  # a run that cannot take longer than this need not look out for Ctrl-C
_BFGS, _LBFGS, _NEWTON = BFGS(), LBFGS(), Newton()


def minimize(
    f: Callable[..., Any],
    x0: Any = None,
    *,
    args: Any = (),
    method: str | Method | None = None,
    grad: Callable[..., Any] | bool | None = None,
    hess: Callable[..., Any] | None = None,
    bounds: Any = None,
    tol: float | None = None,
    target: float | None = None,
    max_iter: int | None = None,
    max_evals: int | None = None,
    max_time: float | None = None,
    callback: Callable[..., Any] | None = None,
    history: bool = False,
) -> MinimizeResult:
    """Find a local minimum of ``f(x, *args)`` from the start `x0`.

    Parameters
    ----------
    f
        Returns one number. It gets a float64 array of its own, in the shape of `x0` and within the bounds.
        Wrap it in `jit` to run it compiled, with exact derivatives.
    x0
        A number, a vector or a matrix.
    method
        "bfgs", "lbfgs", "cg", "newton", "nelder-mead", "gd" or "momentum", or such a method's settings. The
        default is Newton's method if `hess` is given, and else BFGS, or L-BFGS above 100 variables.
    grad, hess
        Functions of the same arguments as `f`. ``grad=True`` means that `f` returns its value and its
        gradient. Without them, derivatives come from finite differences. Only Newton's method uses `hess`.
    bounds
        A ``(low, high)`` pair for each variable or for all, with None for no limit, or SciPy's ``Bounds``.
    tol
        The relative accuracy wanted in x; by default 1e-8, or as far as the objective resolves it.
    target
        Stop, with success, at a value this low.
    max_iter, max_evals, max_time
        Budgets of iterations, evaluations of `f`, and seconds. A run that they cut short is no success.
    callback
        Gets each iterate, with its `x`, `fun`, `nit` and `nfev`. It stops the run by returning True.
    history
        Keep each iterate in the result.

    Examples
    --------
    >>> import thalweg as tw
    >>> result = tw.minimize(lambda x: 100 * (x[1] - x[0] ** 2) ** 2 + (1 - x[0]) ** 2, [-1.2, 1])
    >>> result.success, result.x.round(6)
    (True, array([1., 1.]))
    """
    if not callable(f):
        raise InputError(f"f must be a function, not {type(f).__name__}.")
    if not ((grad is None or isinstance(grad, bool) or callable(grad)) and (hess is None or callable(hess))):
        raise InputError("grad and hess must be functions. grad may also be True, if f returns its gradient too.")
    start, shape = as_start(x0)
    box = None if bounds is None else as_box(bounds, start, shape)
    limits = as_limits(tol, target, max_iter, max_evals, max_time)
    args = args if isinstance(args, tuple) else (args,)
    chosen = _choose(method, start.size, hess is not None)
    hess = hess if isinstance(chosen, Newton) else None
    watcher = watcher_for(shape, history, callback)
    if max_time is not None:
        load_kernels(chosen)  # the limit is for minimizing, not for compiling
    if isinstance(f, Jitted) and not grad and hess is None:
        outcome = _minimize_compiled(f, args, start, shape, box, chosen, limits, max_time, watcher)
    else:
        store = store_for(chosen, start.size, hess is not None)
        objective = plain_objective(
            f, grad, hess, args, shape, store, None if max_time is None else Clock(max_time, False)
        )
        with quiet_numpy():
            outcome = Run(objective, start, box, limits, watcher).minimize(chosen, store)
    return MinimizeResult(outcome, shape, chosen, limits, max_time, watcher.history if watcher else None)


def _choose(method: Any, size: int, has_hessian: bool) -> Method:
    if method is None:
        return _NEWTON if has_hessian and size <= 10 * MANY_VARIABLES else _BFGS if size <= MANY_VARIABLES else _LBFGS
    chosen = as_method(method)
    if isinstance(chosen, LevenbergMarquardt):
        raise InputError('method="lm" needs the residuals whose squares are summed: use tw.least_squares.')
    return chosen


def _minimize_compiled(
    f: Jitted,
    args: Sequence[Any],
    start: np.ndarray,
    shape: Shape,
    box: np.ndarray | None,
    method: Method,
    limits: Limits,
    max_time: float | None,
    watcher: Watcher | None,
) -> Outcome:
    is_newton = isinstance(method, Newton)

    def descend(bound: Bound) -> Outcome:
        evaluator = bound.objective
        store = store_for(method, start.size, False, evaluator.work)
        own_work = 20 * start.size + 4 * store.size
        steps = limits.max_iter or default_max_iter(method, start.size)
        if max_time is not None or is_newton or steps * 10 * (evaluator.work + own_work) > _WORK_WITHOUT_HOOK:
            evaluator.set_hook(Clock(max_time, False).check, other_work=own_work)
        objective = Objective(evaluator, JOINT, BY_PRODUCTS if is_newton else BY_DIFFERENCES, is_compiled=True)
        return Run(objective, start, box, limits, watcher).minimize(method, store)

    return f.solve(descend, start, shape, args, "hessian" if is_newton else "gradient", box)
