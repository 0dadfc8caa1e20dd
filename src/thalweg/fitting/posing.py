"""What the user asked for, once it has been checked and is ready for the solvers."""

from __future__ import annotations

import math
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np

from thalweg.engine.clock import Clock
from thalweg.engine.evaluator import NO_GIVENS, Evaluator
from thalweg.errors import InputError, ShortageError
from thalweg.fitting.black_box import BlackBoxProblem
from thalweg.fitting.calls import Caller, Calls
from thalweg.fitting.curve import Curve, curve_for
from thalweg.fitting.noise import PLAIN, Noise
from thalweg.fitting.observations import Observations
from thalweg.fitting.parameters import Parameters
from thalweg.fitting.problem import CompiledProblem, Problem
from thalweg.fitting.statistics import BY_SIGMA, BY_WEIGHTS
from thalweg.fitting.tables import Reading, Table, as_floats

if TYPE_CHECKING:
    from thalweg.fitting.formula_model import FormulaModel
    from thalweg.fitting.function_model import FunctionModel

NEEDS_ARRAYS = "Give the data as fit(model, x, y), or as fit(formula, data=table)."
NEEDS_NAMES = "With data=, x and y can only be the names of its columns. Pass either arrays or a table."


@dataclass(slots=True)
class Request:
    """The arguments of `fit` that describe the problem. `reserved` are columns that only tell groups apart."""

    x: Any
    y: Any
    data: Any
    start: Any
    bounds: Any
    fixed: Any
    sigma: Any
    weights: Any
    noise: Noise = PLAIN
    n_params: int | None = None
    jit: bool | None = None
    reserved: tuple[str, ...] = ()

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

    __slots__ = ("box", "model", "noise", "numbers", "observations", "parameters", "reading", "start")

    def __init__(
        self,
        model: FormulaModel | FunctionModel,
        parameters: Parameters,
        observations: Observations,
        noise: Noise,
        reading: Reading,
        numbers: list[int],
    ) -> None:
        if observations.root is not None:
            if noise.misfit is not None:
                raise InputError("A robust loss needs independent points, so sigma cannot be a covariance matrix.")
            noise = Noise(root=observations.root)
        elif noise is not PLAIN and noise.is_poisson:
            observations.check_counts()
        self.model, self.parameters, self.observations = model, parameters, observations
        self.noise, self.reading, self.numbers = noise, reading, numbers
        names, start = parameters.names, parameters.start
        self.start = [start.get(names[number], math.nan) for number in numbers]
        self.box = parameters.box(numbers)

    def check_size(self, n_shared: int = 0) -> None:
        if self.observations.n_rows < (size := len(self.numbers) - n_shared):
            raise ShortageError(
                f"There are fewer points ({self.observations.n_rows}) than free parameters ({size}). "
                "Add data, or hold some parameters with fixed=."
            )

    def problem(self, clock: Clock, workers: int | None = None) -> Problem:
        raise NotImplementedError

    def scatter_of(self, problem: Problem) -> float:
        """What a constant would cost in that problem."""
        noise = problem.noise
        return self.observations.scatter if noise is PLAIN else noise.scatter(problem.data[0], problem.factors)

    def names_of(self, indices: Iterable[int]) -> list[str]:
        """Of these variables of the solver, in the model's order."""
        return [self.parameters.names[number] for number in sorted(self.numbers[index] for index in indices)]

    def values_at(self, point: np.ndarray) -> list[float]:
        """All parameters, in the model's order."""
        return self.parameters.with_fixed(self.numbers, point.tolist())

    def named(self, point: np.ndarray) -> dict[str, float]:
        return dict(zip(self.parameters.names, self.values_at(point), strict=True))

    def predict(self, x: Any, point: np.ndarray) -> np.ndarray:
        return self.model.predict(x, self.values_at(point), self.reading.origins)


class PosedCurve(Posed):
    """A formula, or a function that could be traced."""

    __slots__ = ("curve", "givens")

    def __init__(
        self,
        model: FormulaModel | FunctionModel,
        parameters: Parameters,
        observations: Observations,
        noise: Noise,
        reading: Reading,
        curve: Curve,
        constants: Sequence[float],
    ) -> None:
        Posed.__init__(self, model, parameters, observations, noise, reading, curve.numbers)
        self.curve = curve
        self.givens = np.array([*parameters.fixed.values(), *constants]) if curve.n_givens else NO_GIVENS
        if curve.derived:
            curve.fill_derived(observations.data, self.givens)

    def __reduce__(self) -> tuple[Any, ...]:
        """A program holds addresses that mean nothing in another process."""
        parts = self.model, self.parameters, self.observations, self.noise, self.reading
        return _posed_again, (parts, tuple(self.curve.recipe), self.constants)

    @property
    def constants(self) -> list[float]:
        return self.givens[len(self.parameters.fixed) :].tolist()

    def evaluator(self) -> Evaluator:
        """Of the plain sum of squares."""
        return Evaluator(self.curve.program, self.observations.data, self.givens, self.observations.response_norm)

    def problem(self, clock: Clock, workers: int | None = None) -> CompiledProblem:
        rows = self.observations
        return CompiledProblem(
            self.curve, rows.data, self.givens, self.box, rows.n_predictors, rows.is_ordered, rows.response_norm,
            clock, workers, self.noise,
        )  # fmt: skip


def _posed_again(parts: Any, recipe: tuple[Any, ...], constants: list[float]) -> PosedCurve:
    return PosedCurve(*parts, curve=curve_for(*recipe), constants=constants)  # type: ignore[misc]


class PosedCall(Posed):
    """A function that is called as it is."""

    __slots__ = ("caller",)

    def __init__(
        self,
        model: FunctionModel,
        parameters: Parameters,
        observations: Observations,
        noise: Noise,
        reading: Reading,
        caller: Caller,
    ) -> None:
        numbers = [number for number, name in enumerate(parameters.names) if name not in parameters.fixed]
        Posed.__init__(self, model, parameters, observations, noise, reading, numbers)
        self.caller = caller

    def problem(self, clock: Clock, workers: int | None = None) -> BlackBoxProblem:
        rows = self.observations
        calls = Calls(self.caller, self.parameters.with_fixed((), (), np.float64), rows.n_rows, clock)
        return BlackBoxProblem(
            calls, rows.data, bool(rows.weighting), rows.is_ordered, self.numbers, self.box, self.noise
        )
