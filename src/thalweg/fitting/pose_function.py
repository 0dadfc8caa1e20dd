"""Poses the fit of a function, traced or as a black box, and checks a trace against its function."""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from thalweg.errors import InputError, TraceError
from thalweg.expr.trace import Trace
from thalweg.fitting import statistics
from thalweg.fitting.calls import Caller, called
from thalweg.fitting.curve import curve_for
from thalweg.fitting.function_model import FunctionModel, argument_and_predictors, as_rows, private_copy, stacked
from thalweg.fitting.observations import Observations
from thalweg.fitting.parameters import Parameters
from thalweg.fitting.posing import NEEDS_ARRAYS, NEEDS_NAMES, Posed, PosedCall, PosedCurve, Request
from thalweg.fitting.signature import positional_form
from thalweg.fitting.starts.reduction import spread_rows
from thalweg.fitting.statistics import UNWEIGHTED
from thalweg.fitting.tables import Reading, Table, as_floats, as_table, is_table
from thalweg.local.terms import as_count

LARGE = 4096  # rows
CHECKED_ROWS = 1024  # of large data, at which a function that is proved pointwise is compared with its trace
AGREEMENT = 1e-10  # between a trace and its function, relative to the length of y


class FunctionPoser:
    __slots__ = (
        "argument", "measured", "model", "parameters", "predictors", "reading", "request", "weighting",
        "y",
    )  # fmt: skip

    def __init__(self, function: Callable[..., Any], request: Request) -> None:
        table = None if request.data is None else as_table(request.data)
        self.request, self.reading = request, Reading([], {}) if table is None else table.reading
        x, self.y, columns, response_name = _arrays(request, table)
        start, bounds, fixed = request.start, request.bounds, request.fixed
        n_params = None if request.n_params is None else as_count(request.n_params, "n_params", 1)
        name = getattr(function, "__name__", None) or type(function).__name__
        self.model = FunctionModel(*positional_form(function, n_params, start, bounds, fixed), columns, name)
        self.parameters = Parameters(self.model.parameters, start, bounds, fixed)
        self.argument, self.predictors = argument_and_predictors(x, self.y, self.reading)
        if columns and len(columns) == len(self.predictors):
            self.predictors = dict(zip(columns, self.predictors.values(), strict=True))
        elif self.argument is not self.predictors.get("x") and is_table(x):
            self._drop_unread_gaps()
        is_weighted = request.sigma is not None or request.weights is not None
        self.weighting, spread, _ = request.spread(table) if is_weighted else (UNWEIGHTED, None, ())
        lines = None if table is None else table.lines
        self.measured = (self.y, response_name, self.predictors, self.weighting, spread, lines)

    def _drop_unread_gaps(self) -> None:
        """A function may read only some of a table's columns, and a gap in another must not cost its row."""
        gaps = {name: gap for name, column in self.predictors.items() if (gap := ~np.isfinite(column)).any()}
        if gaps:
            values = np.array(
                [(self.parameters.start | self.parameters.fixed).get(name, 1.0) for name in self.parameters.names]
            )
            curve = as_rows(self.model.function(private_copy(self.argument), *values), self.y)
            for name in [name for name, gap in gaps.items() if np.isfinite(curve[gap.ravel()]).any()]:
                del self.predictors[name]

    def traced(self) -> PosedCurve:
        """Raises TraceError if the function cannot be traced."""
        if self.request.jit is not None and not self.request.jit:
            raise TraceError("jit=False was given")
        parameters, trace, weighted = self.parameters, self._trace(), self.weighting != UNWEIGHTED
        rows, n_measured = [], 1 + weighted + len(self.predictors)
        extra: list[np.ndarray] = []
        for column in trace.columns:
            if column is self.argument and len(self.predictors) == 1:
                rows.append(n_measured - 1)
            elif column.size == 1 or column.squeeze().shape == self.y.squeeze().shape:
                rows.append(n_measured + len(extra))
                extra.append(column.ravel())
            else:
                raise TraceError(f"it computes with an array of the shape {column.shape}, which is not that of y")
        self.model.is_pointwise &= not extra
        curve = curve_for(
            trace.listing,
            len(parameters.names),
            parameters.fixed_numbers,
            len(trace.givens),
            tuple(rows),
            n_measured + len(extra),
            weighted,
        )
        observations = Observations(*self.measured, extra, len(curve.derived))
        return PosedCurve(self.model, parameters, observations, self.request.noise, self.reading, curve, trace.givens)

    def _trace(self) -> Trace:
        function, x, size = self.model.function, self.argument, len(self.parameters.names)
        self.model.is_pointwise = type(x) is np.ndarray and x.shape == self.y.shape
        if self.model.is_pointwise:
            try:
                return Trace(function, x, size, stand_in=True)
            except Exception:
                self.model.is_pointwise = False
        try:
            return Trace(function, private_copy(x), size, stand_in=False)
        except TraceError:
            raise
        except Exception as error:
            raise TraceError(f"it raised {type(error).__name__}: {error}") from error

    def verify_before_search(self, posed: PosedCurve) -> None:
        """So that no long run is spent on a wrong trace. On large data this would cost more than it saves."""
        if posed.observations.n_rows <= LARGE:
            self.verify_at_start(posed)

    def verify_at_start(self, posed: PosedCurve) -> None:
        point = np.nan_to_num(posed.start, nan=1.0).clip(*posed.box)
        self.verify(posed, point, posed.evaluator().residuals(point), 0.0)

    def verify(self, posed: Posed, point: np.ndarray, residuals: np.ndarray, rounding: float) -> None:
        """Raises TraceError unless the function itself gives these weighted residuals at this point."""
        observations, data = posed.observations, posed.observations.data
        values = self.parameters.with_fixed(posed.numbers, point, np.float64)
        try:
            if self.model.is_pointwise and observations.n_rows > LARGE:
                rows = spread_rows(observations.n_rows, CHECKED_ROWS)
                data, residuals, x = (data.take(rows, axis=1), residuals[rows], observations.predictors[0, rows])
                curve = as_rows(self.model.function(x, *values), x)
            else:
                curve = called(self.model.function, self.argument, self.y, observations.kept, values)
        except Exception as error:
            if not np.isfinite(residuals).all():
                return
            raise TraceError(f"with plain numbers it raised {type(error).__name__}: {error}") from error
        allowed = AGREEMENT * observations.response_norm + 1e3 * rounding
        if statistics.count_disagreements.run(data, self.weighting, curve, residuals, allowed):
            raise TraceError("its compiled form gave other values than the function itself")

    def black_box(self, reason: TraceError) -> PosedCall:
        if self.request.jit:
            raise TraceError(
                f"The model cannot be compiled: {reason}. Leave jit unset to call it as it is."
            ) from reason
        observations, self.model.is_pointwise = Observations(*self.measured), False
        note = f"The model was called as it is, with finite differences, because {reason}."
        reading = self.reading._replace(notes=[*self.reading.notes, note])
        caller = Caller(self.model.function, private_copy(self.argument), self.y, observations.kept)
        return PosedCall(self.model, self.parameters, observations, self.request.noise, reading, caller)


def _arrays(request: Request, table: Table | None) -> tuple[Any, np.ndarray, Sequence[str], str]:
    """x and y, and the names of the columns that they are."""
    x, y = request.x, request.y
    if table is None:
        if x is None or y is None or isinstance(x, str):
            raise InputError(NEEDS_ARRAYS)
        return x, as_floats(y, "y"), (), "y"
    names = ("x",) if x is None else tuple(x) if isinstance(x, (list, tuple)) else (x,)
    if not all(isinstance(name, str) for name in (*names, "y" if y is None else y)):
        raise InputError(NEEDS_NAMES)
    response = table.find(y or "y", "y")
    return stacked(table, names), table.column(response), names, response
