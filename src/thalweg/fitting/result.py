"""What a fit returns."""

from __future__ import annotations

import math
from collections.abc import Callable, Mapping
from functools import cached_property
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from thalweg.errors import InputError
from thalweg.fitting import report
from thalweg.fitting.findings import Findings
from thalweg.fitting.formula_model import FormulaModel
from thalweg.fitting.posing import Posed
from thalweg.fitting.problem import Problem
from thalweg.fitting.solve import Solution
from thalweg.fitting.statistics import BY_SIGMA
from thalweg.fitting.tables import as_floats, listed
from thalweg.fitting.uncertainty import uncertainty_of
from thalweg.fitting.verdicts import Verdict
from thalweg.local.descent import score

if TYPE_CHECKING:
    from matplotlib.axes import Axes


class Minimum(NamedTuple):
    """A distinct minimum, and how many descents ended there."""

    params: dict[str, float]
    rss: float
    hits: int


class FitView(NamedTuple):
    """What a plot of a fit needs."""

    x: np.ndarray | None
    y: np.ndarray
    fitted: np.ndarray
    sigma: np.ndarray | None
    curve: Callable[[np.ndarray], np.ndarray] | None
    x_label: str
    y_label: str
    title: str


class FitResult:
    """A fitted model. Print it for a report.

    Attributes
    ----------
    params, stderr : dict
        Values and standard errors by name, in the model's order. A fixed parameter has an error of zero,
        and one that the data does not determine an infinite one.
    rss : float
        The weighted sum of squared residuals.
    n_points, dof : int
        The rows used, and that number less the free parameters.
    success : bool
        Whether the fit ended at a minimum that was checked. `status` and `message` say more.
    searched : bool
        Whether minima away from the start were looked for.
    history : History or None
        The iterates of the last descent, in the order of `params`, if they were asked for.
    """

    def __init__(self, posed: Posed, solution: Solution, problem: Problem | None) -> None:
        best, parameters = solution.best, posed.parameters
        self._model, self._observations = posed.model, posed.observations
        self._parameters, self._numbers = parameters, posed.numbers
        self._solution, self._uncertainty = solution, uncertainty_of(problem, best)
        self._findings = Findings(posed, solution, self._uncertainty, problem)
        self.rss, self.n_points = best.rss, posed.observations.n_rows
        self.dof = self.n_points - len(posed.numbers)
        self.status, self.success = best.status, best.status == "converged"
        self.history = solution.history
        self.searched = solution.route == "search"
        if posed.observations.weighting == BY_SIGMA:
            self._scatter = 1.0
        else:
            self._scatter = math.sqrt(self.rss / self.dof) if self.dof else math.inf
        self.params, self.stderr = dict.fromkeys(parameters.names, 0.0), dict.fromkeys(parameters.names, 0.0)
        self.params.update(parameters.fixed)
        for number, value, error in zip(posed.numbers, best.point.tolist(), self._uncertainty.errors, strict=True):
            name = parameters.names[number]
            self.params[name], self.stderr[name] = (value, error * self._scatter if error < math.inf else math.inf)

    @cached_property
    def cov(self) -> np.ndarray:
        """The covariance of `params`. An undetermined parameter has an infinite variance and NaN beside it."""
        errors = np.array(list(self.stderr.values()))
        cov = np.zeros((len(errors), len(errors)))
        with np.errstate(all="ignore"):
            spread = self._uncertainty.spread * self._scatter
            cov[np.ix_(self._numbers, self._numbers)] = spread @ spread.T
        unknown = np.isinf(errors)
        cov[unknown, :] = cov[:, unknown] = np.nan
        cov[unknown, unknown] = np.inf
        return cov

    @cached_property
    def residuals(self) -> np.ndarray:
        """y minus the model, unweighted and in input order, with NaN for a row that was left out."""
        observations = self._observations
        weighted, shape = self._solution.residuals, observations.shape
        whole = observations.in_input_order(weighted / observations.data[1] if observations.weighting else weighted)
        return whole if 1 in shape or not shape else whole.reshape(shape)

    @property
    def n_left_out(self) -> int:
        return self._observations.n_given - self.n_points

    @property
    def r2(self) -> float:
        """The share of the weighted scatter about the mean that the model explains; NaN if y is constant."""
        observations = self._observations
        is_constant = observations.scatter <= (1e-15 * observations.response_norm) ** 2
        return math.nan if is_constant else 1 - self.rss / observations.scatter

    @property
    def aic(self) -> float:
        """Akaike's criterion, up to a constant that is the same for all models of the same data."""
        return self._deviance + 2 * len(self._numbers)

    @property
    def bic(self) -> float:
        """The Bayesian criterion, up to the same constant as `aic`."""
        return self._deviance + math.log(self.n_points) * len(self._numbers)

    @property
    def _deviance(self) -> float:
        if self._observations.weighting == BY_SIGMA:
            return self.rss
        return self.n_points * math.log(self.rss / self.n_points) if self.rss else -math.inf

    @cached_property
    def minima(self) -> list[Minimum]:
        """This fit, and then the lowest of the other distinct minima that were found."""
        solution, parameters = self._solution, self._parameters
        found = [(solution.best.point, self.rss, solution.count), *solution.others] if self.rss < math.inf else []
        return [
            Minimum(
                dict(zip(parameters.names, parameters.with_fixed(self._numbers, point.tolist()), strict=True)),
                rss,
                hits,
            )
            for point, rss, hits in found
        ]

    @property
    def message(self) -> str:
        """How the fit ended, with what to try if it failed."""
        return self._findings.message

    @property
    def verdicts(self) -> list[Verdict]:
        """Reasons to be careful with this fit. Each is a sentence, with a `kind` and its `params`."""
        return self._findings.verdicts

    @property
    def bounds(self) -> dict[str, tuple[float, float]]:
        """Of the parameters that have any."""
        return dict(self._parameters.bounds)

    def rss_at(self, values: Mapping[str, Any]) -> np.ndarray:
        """The sum of squares at other values of some free parameters, given as arrays that broadcast."""
        free = [self._parameters.names[number] for number in self._numbers]
        if unknown := [name for name in values if name not in free]:
            raise InputError(f"{unknown[0]!r} is not a free parameter. Those are {listed(sorted(free))}.")
        grids = np.broadcast_arrays(*(as_floats(values.get(name, self.params[name]), name) for name in free))
        points, problem = np.stack(grids, axis=-1).reshape(-1, len(free)).copy(), self._findings.problem
        problem.watch()
        with problem.clock.suspended(), np.errstate(all="ignore"):
            return score(problem.evaluator, points, problem.box, project=False).reshape(grids[0].shape)[()]

    def predict(self, x: Any) -> np.ndarray:
        """The fitted model at new x: an array, or a table of several predictors.

        For a formula such as ``log(y) ~ ...`` this is the right side, so it predicts log(y).
        """
        return self._model.predict(x, list(self.params.values()))

    def plot(self, ax: Axes | None = None) -> Axes:
        """Draws the data, the curve and the residuals, and returns the main Matplotlib axes."""
        from thalweg.plot.fit import plot_fit

        return plot_fit(self, ax)

    def view(self) -> FitView:
        observations = self._observations
        whole, is_curve = observations.in_input_order, observations.n_predictors == 1
        x, y = whole(observations.predictors[0]) if is_curve else None, whole(observations.data[0])
        fitted = y - self.residuals.ravel()
        sigma = whole(1 / observations.data[1]) if observations.weighting == BY_SIGMA else None
        curve = self.predict if x is not None and self._holds_between_points(x, fitted) else None
        x_label = ", ".join(observations.predictor_names)
        return FitView(x, y, fitted, sigma, curve, x_label, observations.response_name, self._model.describe())

    def _holds_between_points(self, x: np.ndarray, fitted: np.ndarray) -> bool:
        """A function may depend on all of x, or on arrays of its own, and then has no curve to draw."""
        if isinstance(self._model, FormulaModel):
            return True
        rows = np.flatnonzero(np.isfinite(fitted))
        rows = rows[: len(rows) * 3 // 4 + 1 : 2]
        try:
            with np.errstate(all="ignore"):
                return bool(np.abs(self.predict(x[rows]) - fitted[rows]).max() <= 1e-3 * np.nanstd(fitted))
        except Exception:
            return False

    def to_dict(self) -> dict[str, Any]:
        """The result as plain data for JSON. A number that is not finite becomes None."""
        figures = (
            "params",
            "stderr",
            "rss",
            "n_points",
            "n_left_out",
            "dof",
            "r2",
            "aic",
            "bic",
            "success",
            "searched",
        )
        return _plain(
            {
                "model": self._model.describe(),
                **{name: getattr(self, name) for name in figures},
                "status": str(self.status),
                "message": self.message,
                "cov": self.cov.tolist(),
                "verdicts": [{"kind": v.kind, "params": list(v.params), "text": str(v)} for v in self.verdicts],
                "notes": self._findings.notes,
                "minima": [minimum._asdict() for minimum in self.minima],
            }
        )

    def __repr__(self) -> str:
        return report.as_text(self._report())

    def _repr_html_(self) -> str:
        return report.as_html(self._report())

    def _report(self) -> report.Report:
        findings = self._findings
        rows = [
            report.Row(name, value, self.stderr[name], findings.flags.get(name, ""))
            for name, value in self.params.items()
        ]
        squares = "chi-square" if self._observations.weighting == BY_SIGMA else "sum of squares"
        figures = {squares: self.rss, "degrees of freedom": self.dof, "R^2": self.r2, "AIC": self.aic, "BIC": self.bic}
        outcome = self.message if self.success else f"FAILED ({self.status}). {self.message}"
        return report.Report(self._model.describe(), outcome, rows, figures, self.verdicts, findings.notes)


def _plain(value: Any) -> Any:
    if isinstance(value, dict):
        return {key: _plain(item) for key, item in value.items()}
    if isinstance(value, list):
        return [_plain(item) for item in value]
    return None if isinstance(value, float) and not math.isfinite(value) else value
