"""MATLAB's local solvers."""

from collections.abc import Callable
from functools import lru_cache
from typing import Any

import numpy as np

from thalweg.errors import InputError
from thalweg.fitting.tables import as_floats
from thalweg.matlab.options import Options, as_options
from thalweg.matlab.runs import Run, as_box
from thalweg.matlab.structs import Struct, check_nargout, outputs
from thalweg.minimizing.arguments import as_start
from thalweg.minimizing.least_squares import least_squares
from thalweg.minimizing.minimize import minimize
from thalweg.minimizing.slopes import Slopes


def fminunc(fun: Callable[..., Any], x0: Any, options: Any = None, *, nargout: int = 1) -> Any:
    """``x, fval, exitflag, output, grad, hessian``: a local minimum by a quasi-Newton method.

    `x0` is a scalar, a vector or a matrix. With SpecifyObjectiveGradient, `fun` returns its gradient too.

    Examples
    --------
    >>> x, fval, exitflag = fminunc(lambda x: (x - 3) ** 2, 0, nargout=3)
    >>> round(float(x), 6), exitflag
    (3.0, 1)
    """
    check_nargout(nargout, 6)
    settings, slopes = as_options("fminunc", options), Slopes(fun, (), as_start(x0)[0], None)

    def gradient(x: Any) -> np.ndarray:
        return np.ravel(fun(x)[1]) if settings.SpecifyObjectiveGradient else slopes.jacobian(x)

    if settings.UseParallel and settings.SpecifyObjectiveGradient:
        raise InputError("UseParallel takes differences, which SpecifyObjectiveGradient replaces. Leave one out.")
    method, run = _method_of(settings), Run(settings, x0, lambda x: float(np.abs(gradient(x)).max()))
    result = minimize(
        fun, x0, method=method, grad=settings.SpecifyObjectiveGradient,
        workers=-1 if settings.UseParallel else None, **run.arguments(),
    )  # fmt: skip
    slope = gradient(result.x) if nargout > 3 else np.zeros(1)
    flag, output = run.conclude(result, firstorderopt=float(np.abs(slope).max()))
    return outputs(
        nargout, result.x, result.fun, flag, output, slope, slopes.hessian(result.x) if nargout > 5 else None
    )


def _method_of(settings: Options) -> str | None:
    if settings.Algorithm != "trust-region":
        return settings.HessianApproximation
    if settings.HessianApproximation is not None:
        raise InputError("HessianApproximation belongs to the Algorithm 'quasi-newton', not to 'trust-region'.")
    return "newton"


def fminsearch(fun: Callable[..., Any], x0: Any, options: Any = None, *, nargout: int = 1) -> Any:
    """``x, fval, exitflag, output``: a local minimum by Nelder and Mead's simplex."""
    check_nargout(nargout, 4)
    run = Run(as_options("fminsearch", options), x0)
    result = minimize(fun, x0, method="nelder-mead", **run.arguments())
    return outputs(nargout, result.x, result.fun, *run.conclude(result))


def lsqnonlin(
    fun: Callable[..., Any], x0: Any, lb: Any = None, ub: Any = None, options: Any = None, *, nargout: int = 1
) -> Any:
    """``x, resnorm, residual, exitflag, output, lambda, jacobian``: the least sum of the squares of ``fun(x)``."""
    return _least_squares(fun, x0, lb, ub, as_options("lsqnonlin", options), nargout)


def lsqcurvefit(
    fun: Callable[..., Any],
    x0: Any,
    xdata: Any,
    ydata: Any,
    lb: Any = None,
    ub: Any = None,
    options: Any = None,
    *,
    nargout: int = 1,
) -> Any:
    """As `lsqnonlin`, for the residuals ``fun(x, xdata) - ydata``."""
    settings, y = as_options("lsqcurvefit", options), as_floats(ydata, "ydata")
    xdata = as_floats(xdata, "xdata") if isinstance(xdata, (list, tuple)) else xdata
    has_jacobian = settings.SpecifyObjectiveGradient

    def residuals(x: Any) -> Any:
        curve, *jacobian = fun(x, xdata) if has_jacobian else (fun(x, xdata),)
        if (curve := np.asarray(curve)).shape != y.shape and curve.squeeze().shape != y.squeeze().shape:
            raise InputError(f"fun returns the shape {curve.shape}, but ydata has {y.shape}. They must be equal.")
        misfit = curve.reshape(y.shape) - y
        return (misfit, *jacobian) if jacobian else misfit

    return _least_squares(residuals, x0, lb, ub, settings, nargout)


def _least_squares(fun: Callable[..., Any], x0: Any, lb: Any, ub: Any, settings: Options, nargout: int) -> Any:
    check_nargout(nargout, 7)
    start, shape = as_start(x0)
    box, nothing = as_box(lb, ub, start.size), np.empty(0)
    if (box[0] > box[1]).any():
        output = Struct(iterations=0, funcCount=0, message="A lower bound is above its upper bound.")
        return outputs(nargout, x0, nothing, nothing, -2, output, Struct(lower=nothing, upper=nothing), nothing)
    start, residuals, given = start.clip(*box), fun, None
    if settings.SpecifyObjectiveGradient:
        both = lru_cache(1)(lambda key: fun(np.frombuffer(key).reshape(shape).copy()[()]))
        residuals, given = (lambda x: both(x.tobytes())[0]), (lambda x: both(x.tobytes())[1])
    slopes = Slopes(residuals, (), start, box)

    def derivatives(x: Any) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """J, and the gradient's parts that the bounds hold back and that they leave."""
        matrix = np.reshape(given(x) if given else slopes.jacobian(x), (-1, start.size))
        gradient = np.ravel(residuals(x)) @ matrix
        held = ((np.ravel(x) == box) * gradient * [[1], [-1]]).clip(0)
        return matrix, held, np.abs(gradient - held[0] + held[1])

    run = Run(settings, start.reshape(shape)[()], lambda x: float(derivatives(x)[2].max()))
    bounds = None if lb is ub is None else list(map(tuple, box.T))
    result = least_squares(residuals, start.reshape(shape), given, bounds, **run.arguments())
    jacobian, held, free = derivatives(result.x) if nargout > 4 else (nothing, np.zeros((2, 1)), np.zeros(1))
    flag, output = run.conclude(result, firstorderopt=float(free.max()))
    residual = np.asarray(residuals(result.x)) if nargout > 2 else nothing
    return outputs(
        nargout, result.x, result.fun, residual, flag, output, Struct(lower=held[0], upper=held[1]), jacobian
    )
