"""`thalweg.fit`."""

import warnings
from collections.abc import Callable, Mapping, Sequence
from typing import Any

import numpy as np

from thalweg.engine.clock import Clock
from thalweg.errors import FitWarning, InputError, TraceError
from thalweg.fitting.pose_formula import pose_formula
from thalweg.fitting.pose_function import FunctionPoser
from thalweg.fitting.posing import PosedCurve, Request
from thalweg.fitting.result import FitResult
from thalweg.fitting.shortcut import solve_directly
from thalweg.fitting.solve import Options, solve
from thalweg.fitting.warm_up import load_kernels
from thalweg.local import methods
from thalweg.local.settings import Method
from thalweg.local.terms import as_count, as_seconds, as_workers, check_rng
from thalweg.search.course import load_search_kernels
from thalweg.search.settings import GlobalMethod, as_any_method


def fit(
    model: str | Callable[..., Any],
    x: Any = None,
    y: Any = None,
    *,
    data: Any = None,
    start: Mapping[str, float] | Sequence[float] | np.ndarray | None = None,
    bounds: Any = None,
    fixed: Mapping[str, float] | None = None,
    sigma: Any = None,
    weights: Any = None,
    n_params: int | None = None,
    method: str | Method | None = None,
    search: str = "auto",
    jit: bool | None = None,
    max_iter: int | None = None,
    max_time: float | None = None,
    rng: Any = None,
    workers: int | None = None,
    progress: bool | None = None,
    history: bool = False,
) -> FitResult:
    """Fit a model to data by least squares. No starting values are needed.

    Parameters
    ----------
    model
        A formula such as ``"a*exp(-x/tau) + c"`` or ``"rate ~ Vm*conc/(K + conc)"``, or a NumPy function
        ``f(x, a, b, ...)`` or ``f(x, *p)``.
    x, y
        The data. Rows with NaN or a mask are left out and counted. With `data`, the names of its columns.
    data
        A DataFrame, a dict of columns or a file's path. A name in the formula is a column if the table has
        it, and otherwise a parameter.
    start
        Guesses for some or all parameters, by name or in the model's order. They save time, but are only a
        hint: unless they lead to a convincing fit, a wider search follows.
    bounds
        ``{"k": (0, None)}`` keeps k from being negative.
    fixed
        Values for parameters that are not to be fitted.
    sigma
        The standard deviation of each y, or of all. It sets the size of the errors.
    weights
        Relative weights of the squared residuals. The errors are then scaled by the scatter.
    n_params
        The number of parameters of ``f(x, *p)``, if there is no `start`.
    method
        Levenberg-Marquardt by default, or any method of `minimize`. Naming a local one together with a whole start
        makes the fit local. A global one searches the bounds, or outward from the start.
    search
        ``"local"`` only descends from the start, ``"global"`` always searches, and ``"auto"`` decides.
    jit
        Whether a function is traced and compiled. By default it is, where that gives the same values.
        True makes it an error if not, and False calls the function as it is.
    max_iter
        The most steps that the last descent may try, or the generations of a global method.
    max_time
        Seconds, after which the best fit so far is returned, without success.
    rng
        A seed or generator for the search. The default is a fixed seed, so that fits are repeatable.
    workers
        The most threads to use on large data; by default, one for each core. The answer is the same.
    progress
        Whether to show a search's progress. By default it is shown in a terminal or notebook once it is long.
    history
        Keep the iterates of the last descent in the result.

    Returns
    -------
    FitResult
        Print it for a report. If `success` is false, a `FitWarning` has been raised.

    Examples
    --------
    >>> import numpy as np, thalweg as tw
    >>> x = np.linspace(0, 20, 80)
    >>> result = tw.fit("a*sin(w*x + phi)", x, 2.5 * np.sin(4 * x + 1))
    >>> {name: round(value, 6) for name, value in result.params.items()}
    {'a': 2.5, 'w': 4.0, 'phi': 1.0}
    """
    method = None if method is None else as_any_method(method)
    if search != "auto":
        _check_search(search, method)
    if rng is not None:
        check_rng(rng)
    max_iter = None if max_iter is None else as_count(max_iter, "max_iter", 0)
    n_params = None if n_params is None else as_count(n_params, "n_params", 1)
    workers = None if workers is None else as_workers(workers)
    options = Options(search, method, max_iter, as_seconds(max_time), rng, workers, progress, history)
    request = Request(x, y, data, start, bounds, fixed, sigma, weights)
    if isinstance(model, str):
        result = _fit_curve(pose_formula(model, request), options)
    elif callable(model):
        with np.errstate(all="ignore"):  # the points at which it is called are our choice
            result = _fit_function(FunctionPoser(model, request, n_params), jit, options)
    else:
        raise InputError(f"The model must be a formula or a function, not {type(model).__name__}.")
    if not result.success:
        warnings.warn(f"The fit failed ({result.status}). {result.message}", FitWarning, stacklevel=2)
    return result


def _fit_curve(posed: PosedCurve, options: Options, poser: FunctionPoser | None = None) -> FitResult:
    search, problem, solution = options.search_from(posed.start), None, None
    if search != "global" and options.max_iter is None and options.is_lm and not options.history:
        solution = solve_directly(posed, search)
    if solution is None:
        if poser is not None:
            poser.verify_before_search(posed)
        problem = posed.problem(_started_clock(options), options.workers)
        solution = solve(posed, problem, options)
    if poser is not None:
        poser.verify(posed, solution.best.point, solution.residuals, solution.best.examination.rounding)
    return FitResult(posed, solution, problem)


def _fit_function(poser: FunctionPoser, jit: bool | None, options: Options) -> FitResult:
    reason = "jit=False was given"
    if jit is None or jit:
        try:
            return _fit_curve(poser.traced(), options, poser)
        except TraceError as error:
            if jit:
                raise TraceError(
                    f"The model cannot be compiled: {error}. Leave jit unset to call it as it is."
                ) from error
            reason = str(error)
    posed, problem = poser.black_box(reason, _started_clock(options))
    solution = solve(posed, problem, options)
    problem.calls.raise_if_all_failed()
    return FitResult(posed, solution, problem)


def _started_clock(options: Options) -> Clock:
    if options.max_time is not None:
        load_kernels()  # the limit is for fitting, not for compiling
        if isinstance(options.method, GlobalMethod):
            load_search_kernels(options.method)
        elif options.method is not None and not options.is_lm:
            methods.load_kernels(options.method)
    return Clock(options.max_time, options.progress)


def _check_search(search: Any, method: Method | None) -> None:
    if search not in ("global", "local"):
        raise InputError(f'search must be "auto", "global" or "local", not {search!r}.')
    if search == "local" and isinstance(method, GlobalMethod):
        raise InputError(f'"{method.name}" is a global method, so search cannot be "local". Leave one of them out.')
