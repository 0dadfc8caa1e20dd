"""One fit, from the request to the estimate."""

from collections.abc import Callable
from typing import Any

import numpy as np

from thalweg.engine.clock import Clock
from thalweg.errors import InputError, TraceError
from thalweg.fitting.errors import errors_of
from thalweg.fitting.noise import PLAIN
from thalweg.fitting.pose_formula import pose_formula
from thalweg.fitting.pose_function import FunctionPoser
from thalweg.fitting.posing import Posed, PosedCurve, Request
from thalweg.fitting.robust import solve_with_noise
from thalweg.fitting.settle import PATIENCE
from thalweg.fitting.shortcut import solve_directly
from thalweg.fitting.solve import Options
from thalweg.fitting.trust.estimate import Estimate
from thalweg.fitting.warm_up import load_kernels
from thalweg.local import methods
from thalweg.search.course import load_search_kernels
from thalweg.search.settings import GlobalMethod

Model = str | Callable[..., Any]


def fit_one(model: Model, request: Request, options: Options) -> Estimate:
    if isinstance(model, str):
        return _fit_curve(pose_formula(model, request), options)
    return _fit_function(model, request, options)


@np.errstate(all="ignore")  # the points at which it is called are our choice
def _fit_function(function: Callable[..., Any], request: Request, options: Options) -> Estimate:
    poser = FunctionPoser(function, request)
    try:
        return _fit_curve(poser.traced(), options, poser)
    except TraceError as error:
        posed = poser.black_box(error)
    posed.check_size()
    problem = posed.problem(started_clock(options))
    with problem.calls.shared_out(options.workers, options.executor):
        solved, solution = solve_with_noise(posed, problem, options)
    problem.calls.raise_if_all_failed()
    posed.noise = solved.noise
    return Estimate(posed, solution, errors_of(posed, solved, solution))


def pose(model: Model, request: Request) -> Posed:
    """Without a fit. A trace is checked at the start only."""
    if isinstance(model, str):
        return pose_formula(model, request)
    with np.errstate(all="ignore"):
        poser = FunctionPoser(model, request)
        try:
            poser.verify_at_start(posed := poser.traced())
        except TraceError as error:
            return poser.black_box(error)
    return posed


def check_model(model: Any) -> None:
    if not (isinstance(model, str) or callable(model)):
        raise InputError(f"The model must be a formula or a function, not {type(model).__name__}.")


def _fit_curve(posed: PosedCurve, options: Options, poser: FunctionPoser | None = None) -> Estimate:
    posed.check_size()
    search, problem, solution = options.search_from(posed.start), None, None
    if search != "global" and options.max_steps >= PATIENCE and options.is_lm and not options.history:
        solution = solve_directly(posed, search) if posed.noise is PLAIN else None
    if solution is None:
        if poser is not None:
            poser.verify_before_search(posed)
        problem, solution = solve_with_noise(posed, posed.problem(started_clock(options), options.workers), options)
        posed.noise = problem.noise
    errors = errors_of(posed, problem, solution)
    if poser is not None:
        poser.verify(posed, solution.best.point, errors.residuals, solution.best.examination.rounding)
    return Estimate(posed, solution, errors)


def started_clock(options: Options) -> Clock:
    if options.max_time is not None:
        load_kernels()  # the limit is for fitting, not for compiling
        if isinstance(options.method, GlobalMethod):
            load_search_kernels(options.method)
        elif options.method is not None and not options.is_lm:
            methods.load_kernels(options.method)
    return Clock(options.max_time, options.progress, options.parent)
