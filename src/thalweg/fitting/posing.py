"""What the user asked for, once it has been checked and is ready for the solvers."""

from __future__ import annotations

import math
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np

from thalweg.engine.clock import Clock
from thalweg.engine.evaluator import NO_GIVENS, Evaluator
from thalweg.errors import InputError
from thalweg.fitting.curve import Curve
from thalweg.fitting.observations import Observations
from thalweg.fitting.parameters import Parameters
from thalweg.fitting.problem import CompiledProblem
from thalweg.fitting.statistics import BY_SIGMA, BY_WEIGHTS
from thalweg.fitting.tables import Table, as_floats

if TYPE_CHECKING:
    from thalweg.fitting.formula_model import FormulaModel
    from thalweg.fitting.function_model import FunctionModel

NEEDS_ARRAYS = "Give the data as fit(model, x, y), or as fit(formula, data=table)."
NEEDS_NAMES = "With data=, x and y can only be the names of its columns. Pass either arrays or a table."


@dataclass(slots=True)
class Request:
    """The arguments of `fit` that describe the problem."""

    x: Any
    y: Any
    data: Any
    start: Any
    bounds: Any
    fixed: Any
    sigma: Any
    weights: Any

    def spread(self, table: Table | None) -> tuple[int, np.ndarray, tuple[str, ...]]:
        """The kind of weighting, its values, and the column that they come from."""
        if self.sigma is not None and self.weights is not None:
            raise InputError("Give sigma (standard deviations) or weights (relative), not both.")
        weighting, role = (BY_SIGMA, "sigma") if self.weights is None else (BY_WEIGHTS, "weights")
        values = getattr(self, role)
        if not isinstance(values, str):
            return weighting, as_floats(values, role), ()
        if table is None:
            raise InputError(f"{role} names the column {values!r}, but no table was given as data=.")
        name = table.find(values, role)
        return weighting, table.column(name), (name,)


class Posed:
    """`numbers`, `start` (NaN where none was given) and `box` are in the solver's order."""

    __slots__ = ("box", "model", "notes", "numbers", "observations", "parameters", "start")

    def __init__(
        self,
        model: FormulaModel | FunctionModel,
        parameters: Parameters,
        observations: Observations,
        numbers: list[int],
        notes: Sequence[str],
    ) -> None:
        if observations.n_rows < len(numbers):
            raise InputError(
                f"There are fewer points ({observations.n_rows}) than free parameters ({len(numbers)}). "
                "Add data, or hold some parameters with fixed=."
            )
        self.model, self.parameters, self.observations = model, parameters, observations
        self.numbers, self.notes = numbers, notes
        names, start = parameters.names, parameters.start
        self.start = [start.get(names[number], math.nan) for number in numbers]
        self.box = parameters.box(numbers)

    def names_of(self, indices: Iterable[int]) -> list[str]:
        """Of these variables of the solver, in the model's order."""
        return [self.parameters.names[number] for number in sorted(self.numbers[index] for index in indices)]


class PosedCurve(Posed):
    """A formula, or a function that could be traced."""

    __slots__ = ("curve", "evaluator", "givens")

    def __init__(
        self,
        model: FormulaModel | FunctionModel,
        parameters: Parameters,
        observations: Observations,
        curve: Curve,
        constants: Sequence[float],
        notes: Sequence[str],
    ) -> None:
        Posed.__init__(self, model, parameters, observations, curve.numbers, notes)
        self.curve = curve
        self.givens = np.array([*parameters.fixed.values(), *constants]) if curve.n_givens else NO_GIVENS
        if curve.derived:
            curve.fill_derived(observations.data, self.givens)
        self.evaluator = Evaluator(curve.program, observations.data, self.givens, observations.response_norm)

    def problem(self, clock: Clock, workers: int | None = None) -> CompiledProblem:
        rows = self.observations
        return CompiledProblem(
            self.curve,
            rows.data,
            self.givens,
            self.box,
            rows.n_predictors,
            rows.is_ordered,
            rows.response_norm,
            clock,
            workers,
        )
