"""From what the user passed to a problem that the solvers can work on."""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from thalweg.errors import InputError, TraceError
from thalweg.expr.formula import parse
from thalweg.expr.graph import Listing
from thalweg.expr.trace import Trace
from thalweg.fitting.binding import bind
from thalweg.fitting.black_box import BlackBoxProblem, Calls
from thalweg.fitting.clock import Clock
from thalweg.fitting.curve import curve_for
from thalweg.fitting.formula_model import FormulaModel, response_of
from thalweg.fitting.function_model import (
    FunctionModel,
    argument_and_predictors,
    as_rows,
    parameter_names,
    private_copy,
)
from thalweg.fitting.observations import Measurements, Observations
from thalweg.fitting.parameters import Parameters, declared_names
from thalweg.fitting.problem import CompiledProblem, Problem
from thalweg.fitting.statistics import BY_SIGMA, BY_WEIGHTS, UNWEIGHTED
from thalweg.fitting.tables import Table, array_row, as_floats, listed, predictor_columns


class Request(NamedTuple):
    """The arguments of `fit` that describe the problem."""

    x: Any
    y: Any
    data: Any
    start: Any
    bounds: Any
    fixed: Any
    sigma: Any
    weights: Any
    n_params: int | None
    clock: Clock
    workers: int | None


class Posed(NamedTuple):
    model: FormulaModel | FunctionModel
    parameters: Parameters
    observations: Observations
    problem: Problem
    response_name: str
    predictor_names: tuple[str, ...]
    shape: tuple[int, ...]  # of the residuals
    notes: tuple[str, ...]


def pose_formula(text: str, request: Request) -> Posed:
    formula = parse(text)
    table = _formula_table(request)
    weighting, spread, reserved = _spread(request, table)
    declared = declared_names(request.start, request.bounds, request.fixed)
    binding = bind(formula, tuple(table.keys), declared, reserved)
    if (
        request.data is None
        and "x1" in table.keys
        and len(binding.predictors) < len(table.keys) - 1
        and "x0" in binding.parameters
    ):
        raise InputError(
            f"The columns of a matrix x count from 1: {listed(list(table.keys)[:-1])}. There is no x0."
        )
    parameters = Parameters(binding.parameters, request.start, request.bounds, request.fixed)
    predictors = {name: table.column(name) for name in binding.predictors}
    given = Measurements(
        response_of(binding, table), binding.response_text, predictors, weighting, spread, table.locate
    )
    first = 2 if weighting else 1
    rows = tuple([first + list(predictors).index(name) for name in binding.predictors])
    return _compiled(
        FormulaModel(formula.text, binding), binding.model, parameters, given, request, rows, (), (), table
    )


def _formula_table(request: Request) -> Table:
    x, y = request.x, request.y
    if request.data is None:
        _require_arrays(request)
        y = as_floats(y, "y")
        return Table({**predictor_columns(x, y.size), "y": y})
    table = Table(request.data)
    if x is None and y is None:
        return table
    if not all(name is None or isinstance(name, str) for name in (x, y)):
        raise InputError(
            "With data=, x and y can only be the names of its columns. Pass either arrays or a table."
        )
    table.keys |= {role: table.keys[table.find(name, role)] for role, name in (("x", x), ("y", y)) if name}
    return table


def _require_arrays(request: Request) -> None:
    if request.x is None or request.y is None or isinstance(request.x, str):
        raise InputError("Give the data as fit(model, x, y), or as fit(formula, data=table).")


def _spread(request: Request, table: Table | None) -> tuple[int, np.ndarray | None, tuple[str, ...]]:
    """The kind of weighting, its values, and the column that they come from."""
    if request.sigma is None and request.weights is None:
        return UNWEIGHTED, None, ()
    if request.sigma is not None and request.weights is not None:
        raise InputError("Give sigma (standard deviations) or weights (relative), not both.")
    weighting, role, values = (
        (BY_SIGMA, "sigma", request.sigma)
        if request.weights is None
        else (BY_WEIGHTS, "weights", request.weights)
    )
    if not isinstance(values, str):
        return weighting, as_floats(values, role), ()
    if table is None:
        raise InputError(f"{role} names the column {values!r}, but no table was given as data=.")
    name = table.find(values, role)
    return weighting, table.column(name), (name,)


def _compiled(
    model: FormulaModel | FunctionModel,
    listing: Listing,
    parameters: Parameters,
    given: Measurements,
    request: Request,
    rows: tuple[int, ...],
    extra: Any,
    numbers: Any,
    table: Table | None,
) -> Posed:
    n_columns = (2 if given.weighting else 1) + len(given.predictors) + len(extra)
    names = parameters.names
    curve = curve_for(
        listing,
        len(names),
        parameters.fixed_numbers,
        len(numbers),
        rows,
        n_columns,
        given.weighting != UNWEIGHTED,
    )
    observations = Observations(given, extra, len(curve.derived))
    givens = np.array([*parameters.fixed.values(), *numbers], np.float64)
    if curve.derived:
        curve.fill_derived(observations.data, givens)
    problem = CompiledProblem(
        curve,
        observations.data,
        givens,
        parameters.box([names[number] for number in curve.numbers]),
        observations.n_predictors,
        observations.is_ordered,
        observations.response_norm,
        request.clock,
        request.workers,
    )
    return _posed(model, parameters, given, observations, problem, table)


def _posed(
    model: FormulaModel | FunctionModel,
    parameters: Parameters,
    given: Measurements,
    observations: Observations,
    problem: Problem,
    table: Table | None,
) -> Posed:
    if problem.n_rows < len(problem.numbers):
        raise InputError(
            f"There are fewer points ({problem.n_rows}) than free parameters ({len(problem.numbers)}). "
            "Add data, or hold some parameters with fixed=."
        )
    shape = given.y.shape if given.y.ndim > 1 and 1 not in given.y.shape else (given.y.size,)
    notes = () if table is None else tuple(table.notes)
    return Posed(
        model, parameters, observations, problem, given.response_name, tuple(given.predictors), shape, notes
    )


class FunctionPoser:
    """Poses a function as a compiled problem or as a black box, and checks one against the other."""

    def __init__(self, function: Callable[..., Any], request: Request) -> None:
        self.request = request
        self.table = None if request.data is None else Table(request.data)
        x, y, response_name = self._arrays()
        self.argument, predictors = argument_and_predictors(x, y)
        if isinstance(request.x, str) and len(predictors) == 1:
            predictors = {request.x: predictors["x"]}
        weighting, spread, _ = _spread(request, self.table)
        self.given = Measurements(
            y, response_name, predictors, weighting, spread, self.table.locate if self.table else array_row
        )
        declared = declared_names(request.start, request.bounds, request.fixed)
        self.model = FunctionModel(
            function, parameter_names(function, request.start, request.n_params, declared)
        )
        self.parameters = Parameters(self.model.parameters, request.start, request.bounds, request.fixed)

    def _arrays(self) -> tuple[Any, np.ndarray, str]:
        x, y, table = self.request.x, self.request.y, self.table
        if table is None:
            _require_arrays(self.request)
            return x, as_floats(y, "y"), "y"
        names = [x or "x"] if x is None or isinstance(x, str) else x
        if not all(isinstance(name, str) for name in (*names, "y" if y is None else y)):
            raise InputError(
                "With data=, x and y can only be the names of its columns. Pass either arrays or a table."
            )
        columns = [table.column(table.find(name, "x")) for name in names]
        response = table.find(y or "y", "y")
        return columns[0] if len(columns) == 1 else columns, table.column(response), response

    def compiled(self) -> Posed:
        """Raises TraceError if the function cannot be traced."""
        given, lent = self.given, self._lend()
        try:
            trace = Trace(self.model.function, lent, len(self.model.parameters))
        except TraceError:
            raise
        except Exception as error:
            raise TraceError(f"it raised {type(error).__name__}: {error}") from error
        first = 2 if given.weighting else 1
        rows, extra = [], []
        for column in trace.columns:
            if column is lent and len(given.predictors) == 1:
                rows.append(first)
            elif column.size == 1 or column.squeeze().shape == given.y.squeeze().shape:
                rows.append(first + len(given.predictors) + len(extra))
                extra.append(column.ravel())
            else:
                raise TraceError(
                    f"it computes with an array of the shape {column.shape}, which is not that of y"
                )
        return _compiled(
            self.model,
            trace.listing,
            self.parameters,
            given,
            self.request,
            tuple(rows),
            extra,
            trace.givens,
            self.table,
        )

    def _lend(self) -> Any:
        """x, such that the function cannot change the user's data."""
        if not isinstance(self.argument, np.ndarray) or self.argument.size < 10_000:
            return private_copy(self.argument)
        view = self.argument.view()
        view.flags.writeable = False
        return view

    def verify_at_start(self, posed: Posed) -> None:
        problem, names, start = posed.problem, self.parameters.names, self.parameters.start
        if len(start) >= len(problem.numbers):
            point = np.array([start.get(names[number], 1.0) for number in problem.numbers]).clip(*problem.box)
            self.verify(posed, point, problem.residuals(point), 0.0)

    def verify(self, posed: Posed, point: np.ndarray, residuals: np.ndarray, rounding: float) -> None:
        """Raises TraceError unless the function itself gives these residuals at this point."""
        problem = posed.problem
        with np.errstate(all="ignore"):
            values = self._values()
            values[problem.numbers] = point
            try:
                difference = self._call(self._lend(), values, posed.observations) - problem.data[0]
            except Exception as error:
                if not np.isfinite(residuals).all():
                    return
                raise TraceError(f"with plain numbers it raised {type(error).__name__}: {error}") from error
            if problem.weighted:
                difference *= problem.data[1]
            difference += residuals
            allowed = 1e-10 * problem.response_norm + 1e3 * rounding
            if np.einsum("i,i", difference, difference) <= allowed**2:
                return
            both_failed = ~np.isfinite(residuals) & ~np.isfinite(difference)
            if not ((np.abs(difference) <= allowed + 1e-10 * np.abs(residuals)) | both_failed).all():
                raise TraceError("its compiled form gave other values than the function itself")

    def black_box(self, reason: str) -> Posed:
        observations, parameters = Observations(self.given), self.parameters
        numbers = [number for number, name in enumerate(parameters.names) if name not in parameters.fixed]
        argument, call = private_copy(self.argument), self._call
        calls = Calls(
            lambda values: call(private_copy(argument), values, observations),
            list(self._values()),
            observations.data.shape[1],
        )
        box = parameters.box([parameters.names[number] for number in numbers])
        problem = BlackBoxProblem(calls, observations, numbers, box, self.request.clock)
        posed = _posed(self.model, parameters, self.given, observations, problem, self.table)
        note = f"The model was called as it is, with finite differences, because {reason}."
        return posed._replace(notes=(*posed.notes, note))

    def _values(self) -> np.ndarray:
        return np.array([self.parameters.fixed.get(name, 0.0) for name in self.parameters.names])

    def _call(self, x: Any, values: Any, observations: Observations) -> np.ndarray:
        curve = as_rows(self.model.function(x, *values), self.given.y)
        return curve if observations.kept is None else curve[observations.kept]
