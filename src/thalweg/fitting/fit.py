"""`thalweg.fit`."""

import math
import warnings
from collections.abc import Callable, Mapping, Sequence
from typing import Any

import numpy as np

from thalweg.errors import FitWarning, InputError, TraceError
from thalweg.fitting.black_box import BlackBoxProblem
from thalweg.fitting.clock import Clock
from thalweg.fitting.posing import FunctionPoser, Posed, Request, pose_formula
from thalweg.fitting.result import FitResult
from thalweg.fitting.solve import Options, Solution, solve
from thalweg.fitting.tables import listed
from thalweg.fitting.warm_up import load_kernels
from thalweg.local.settings import LevenbergMarquardt

_DEFAULT_METHOD = LevenbergMarquardt()
_CHECKED_EARLY_UP_TO = 10_000  # rows; beyond that a call of the function costs more than a wasted fit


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
    method: str | LevenbergMarquardt | None = None,
    search: str = "auto",
    jit: bool | None = None,
    max_time: float | None = None,
    rng: Any = None,
    workers: int | None = None,
    progress: bool | None = None,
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
        ``"lm"`` or a `LevenbergMarquardt`. Naming it together with a whole start makes the fit local.
    search
        ``"local"`` only descends from the start, ``"global"`` always searches, and ``"auto"`` decides.
    jit
        Whether a function is traced and compiled. By default it is, where that gives the same values.
        True makes it an error if not, and False calls the function as it is.
    max_time
        Seconds, after which the best fit so far is returned, without success.
    rng
        A seed or generator for the search. The default is a fixed seed, so that fits are repeatable.
    workers
        The most threads to use on large data; by default, one for each core. The answer is the same.
    progress
        Whether to show a search's progress. By default it is shown in a terminal or notebook once it is long.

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
    _check_options(search, max_time, workers, n_params)
    settings = _DEFAULT_METHOD if method is None else _settings_of(method)
    if max_time is not None:
        load_kernels()  # the limit is for fitting, not for compiling
    clock = Clock(max_time, progress)
    request = Request(x, y, data, start, bounds, fixed, sigma, weights, n_params, clock, workers)

    def solved(posed: Posed) -> Solution:
        return _solve(posed, Options(search, settings.max_iter, rng), method is not None)

    try:
        if isinstance(model, str):
            posed = pose_formula(model, request)
            result = FitResult(posed, solved(posed))
        elif callable(model):
            result = _fit_function(FunctionPoser(model, request), jit, solved)
        else:
            raise InputError(f"The model must be a formula or a function, not {type(model).__name__}.")
    finally:
        clock.clear()
    if not result.success:
        warnings.warn(f"The fit failed ({result.status}). {result.message}", FitWarning, stacklevel=2)
    return result


def _fit_function(poser: FunctionPoser, jit: bool | None, solved: Callable[[Posed], Solution]) -> FitResult:
    reason = "jit=False was given"
    if jit is None or jit:
        try:
            posed = poser.compiled()
            problem = posed.problem
            if problem.n_rows <= _CHECKED_EARLY_UP_TO and problem.n_linear < len(problem.numbers):
                poser.verify_at_start(posed)
            solution = solved(posed)
            poser.verify(posed, solution.best.point, solution.residuals, solution.best.examination.rounding)
            return FitResult(posed, solution)
        except TraceError as error:
            if jit:
                raise TraceError(
                    f"The model cannot be compiled: {error}. Leave jit unset to call it as it is."
                ) from error
            reason = str(error)
    posed = poser.black_box(reason)
    with np.errstate(all="ignore"):
        solution = solved(posed)
    assert isinstance(posed.problem, BlackBoxProblem)
    posed.problem.calls.raise_if_all_failed()
    return FitResult(posed, solution)


def _solve(posed: Posed, options: Options, is_method_named: bool) -> Solution:
    names, given, problem = posed.parameters.names, posed.parameters.start, posed.problem
    start = [given.get(names[number], math.nan) for number in problem.numbers]
    if not start or (is_method_named and options.search == "auto" and not any(map(math.isnan, start))):
        options = options._replace(search="local")
    if options.search == "local":
        missing = [
            names[number] for number in problem.numbers[problem.n_linear :] if names[number] not in given
        ]
        if missing:
            raise InputError(
                f'search="local" needs a start for {listed(missing)}. Give one, or leave search unset.'
            )
    return solve(problem, start, posed.observations.scatter, options)


def _settings_of(method: Any) -> LevenbergMarquardt:
    if isinstance(method, LevenbergMarquardt):
        return method
    if isinstance(method, str) and method.lower() == "lm":
        return _DEFAULT_METHOD
    raise InputError(f'method must be "lm" or a LevenbergMarquardt, not {method!r}.')


def _check_options(search: Any, max_time: Any, workers: Any, n_params: Any) -> None:
    if search not in ("auto", "global", "local"):
        raise InputError(f'search must be "auto", "global" or "local", not {search!r}.')
    if max_time is not None and not (isinstance(max_time, (int, float, np.number)) and max_time > 0):
        raise InputError(f"max_time must be a positive number of seconds, not {max_time!r}.")
    for name, count in (("workers", workers), ("n_params", n_params)):
        if count is not None and not (isinstance(count, (int, np.integer)) and count >= 1):
            raise InputError(f"{name} must be a whole number of at least 1, not {count!r}.")
