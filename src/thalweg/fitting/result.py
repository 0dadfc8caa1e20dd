"""What a fit returns."""

from __future__ import annotations

import math
from collections.abc import Callable, Mapping
from contextlib import suppress
from functools import cached_property
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from thalweg.errors import InputError
from thalweg.fitting import criteria, report
from thalweg.fitting.exports import plain
from thalweg.fitting.formula_model import FormulaModel
from thalweg.fitting.messages import failure_message, notes_on, success_message
from thalweg.fitting.statistics import BY_SIGMA
from thalweg.fitting.tables import as_floats, listed
from thalweg.fitting.trust import bands, derived
from thalweg.fitting.trust.bootstrap import bootstrap_limits
from thalweg.fitting.trust.estimate import Estimate
from thalweg.fitting.trust.intervals import METHODS, as_level, linear_limits, profile_limits, trace_profile
from thalweg.fitting.trust.verdict import Verdict
from thalweg.fitting.trust.verdicts import verdicts_on
from thalweg.local.terms import as_count, check_rng

if TYPE_CHECKING:
    import pandas as pd
    from matplotlib.axes import Axes

_FLAGS = {"undetermined": "undetermined", "at_bound": "at a bound", "jump": "moves a jump"}
_FIGURES = ("rss", "n_points", "n_left_out", "dof", "r2", "aic", "aicc", "bic", "success", "searched")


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
        Values and classical standard errors by name, in the model's order. A fixed parameter has an error of zero,
        and one that the data does not determine an infinite one.
    rss : float
        The weighted sum of squared residuals, or the deviance for Poisson noise.
    cost : float
        What was minimized. It differs from `rss` only under a robust loss.
    n_points, dof : int
        The rows used, and that number less the free parameters.
    success : bool
        Whether the fit ended at a minimum that was checked. `status` and `message` say more.
    searched : bool
        Whether minima away from the start were looked for.
    history : History or None
        The iterates of the last descent, in the order of `params`, if they were asked for.
    """

    def __init__(self, estimate: Estimate) -> None:
        posed, solution, errors = estimate.posed, estimate.solution, estimate.errors
        best, parameters, scatter = solution.best, posed.parameters, errors.scatter
        self.estimate, self.history, self.searched = estimate, solution.history, solution.route == "search"
        self.rss, self.cost, self.n_points, self.dof = errors.rss, best.rss, posed.observations.n_rows, errors.dof
        self.status, self.success = best.status, best.status == "converged"
        self.params, self.stderr = dict.fromkeys(parameters.names, 0.0), dict.fromkeys(parameters.names, 0.0)
        self.params.update(parameters.fixed)
        for index, value in enumerate(best.point.tolist()):
            name, error = parameters.names[posed.numbers[index]], errors.uncertainty.errors[index]
            self.params[name], self.stderr[name] = (value, error * scatter if error < math.inf else math.inf)

    @cached_property
    def cov(self) -> np.ndarray:
        """The classical covariance. An undetermined parameter has an infinite variance and NaN beside it."""
        errors, numbers = self.estimate.errors, self.estimate.posed.numbers
        cov = np.zeros((len(self.params), len(self.params)))
        with np.errstate(all="ignore"):
            spread = errors.uncertainty.spread * errors.scatter
            cov[np.ix_(numbers, numbers)] = spread @ spread.T
        unknown = np.isinf(list(self.stderr.values()))
        cov[unknown, :] = cov[:, unknown] = np.nan
        cov[unknown, unknown] = np.inf
        return cov

    @cached_property
    def adjusted_stderr(self) -> dict[str, float]:
        """Standard errors that allow for residuals that are clearly correlated, or uneven in size. Else `stderr`."""
        return self._by_name(self.estimate.deviations.tolist(), lambda _: 0.0)

    @cached_property
    def residuals(self) -> np.ndarray:
        """y minus the model, unweighted and in input order, with NaN for a row that was left out."""
        rows, weighted = self.estimate.posed.observations, self.estimate.errors.residuals
        whole = rows.in_input_order(weighted / rows.data[1] if rows.weighting else weighted)
        return whole if 1 in rows.shape or not rows.shape else whole.reshape(rows.shape)

    @property
    def n_left_out(self) -> int:
        return self.estimate.posed.observations.n_given - self.n_points

    @property
    def r2(self) -> float:
        """The share of a constant's `rss` that the model explains; NaN if y is constant."""
        return criteria.explained_share(self.estimate)

    @property
    def aic(self) -> float:
        """Akaike's criterion, up to a constant that is the same for all models of the same data."""
        return criteria.of_estimate(self.estimate).aic

    @property
    def aicc(self) -> float:
        """`aic` with the correction for few points."""
        return criteria.of_estimate(self.estimate).aicc

    @property
    def bic(self) -> float:
        """The Bayesian criterion, up to the same constant as `aic`."""
        return criteria.of_estimate(self.estimate).bic

    @cached_property
    def minima(self) -> list[Minimum]:
        """This fit, and then the lowest of the other distinct minima that were found."""
        solution, named = self.estimate.solution, self.estimate.posed.named
        found = [(solution.best.point, self.cost, solution.count), *solution.others] if self.cost < math.inf else []
        return [Minimum(named(point), rss, hits) for point, rss, hits in found]

    @cached_property
    def message(self) -> str:
        """How the fit ended, with what to try if it failed."""
        posed, solution, errors = self.estimate.posed, self.estimate.solution, self.estimate.errors
        return (
            success_message(posed, solution) if self.success else failure_message(posed, solution, errors.uncertainty)
        )

    @cached_property
    def verdicts(self) -> list[Verdict]:
        """Reasons to be careful with this fit. Each is a sentence, with a `kind` and its `params`."""
        return verdicts_on(self.estimate)

    @cached_property
    def notes(self) -> list[str]:
        """How the input was understood."""
        return notes_on(self.estimate.posed, self.estimate.solution)

    @property
    def bounds(self) -> dict[str, tuple[float, float]]:
        """Of the parameters that have any."""
        return dict(self.estimate.posed.parameters.bounds)

    def intervals(
        self, level: float = 0.95, method: str = "profile", *, samples: int = 2000, rng: Any = 0
    ) -> dict[str, tuple[float, float]]:
        """Confidence intervals as ``{name: (low, high)}``. They allow for correlated or uneven residuals.

        Parameters
        ----------
        level
            The share of such intervals that hold the truth.
        method
            ``"profile"`` follows the likelihood: an interval may be asymmetric, and is infinite on a side that
            neither the data nor a bound limits. ``"linear"`` is symmetric, from the standard errors.
            ``"bootstrap"`` refits `samples` sets of data that are drawn again with the seed `rng`.
        """
        estimate, level = self.estimate, as_level(level)
        if method == "profile":
            limits: Any = [profile_limits(estimate, level, index) for index in range(len(estimate.point))]
        elif method == "linear":
            limits = linear_limits(estimate, level).T.tolist()
        elif method == "bootstrap":
            check_rng(rng)
            limits = bootstrap_limits(estimate, level, as_count(samples, "samples", 20), rng).T.tolist()
        else:
            raise InputError(f"method must be one of {listed(METHODS)}, not {method!r}.")
        return self._by_name([tuple(pair) for pair in limits], lambda value: (value, value))

    def profile(self, name: str, level: float = 0.99) -> tuple[np.ndarray, np.ndarray]:
        """Values of a parameter across its interval, and the rise in chi-square with it held at each."""
        return trace_profile(self.estimate, as_level(level), self._index_of(name))

    def band(self, x: Any, level: float = 0.95, kind: str = "confidence", *, sigma: Any = None) -> bands.Band:
        """The `low` and `high` edges, at each x, of where the true curve lies or, for "prediction", a new point.

        A new point's noise is `sigma`, or else that of the measured points around it.
        """
        if kind not in ("confidence", "prediction"):
            raise InputError(f'kind must be "confidence" or "prediction", not {kind!r}.')
        return bands.band(self.estimate, x, as_level(level), kind == "prediction", sigma)

    def derive(self, formula: str, level: float = 0.95) -> derived.Derived:
        """A formula of the parameters, such as ``"log(2)/k"``: its `value` and `stderr`, `low` and `high`."""
        return derived.derive(self.estimate, formula, as_level(level))

    def rss_at(self, values: Mapping[str, Any]) -> np.ndarray:
        """The cost at other values of some free parameters, given as arrays that broadcast."""
        posed, given = self.estimate.posed, {self._index_of(name): values[name] for name in values}
        axes = (as_floats(given.get(k, best), posed.names_of([k])[0]) for k, best in enumerate(self.estimate.point))
        grids = np.broadcast_arrays(*axes)
        points = np.stack(grids, axis=-1).reshape(-1, len(grids)).copy()
        with np.errstate(all="ignore"):
            return self.estimate.problem().costs_at(points).reshape(grids[0].shape)[()]

    def predict(self, x: Any) -> np.ndarray:
        """The fitted model at new x: an array, or a table of several predictors.

        For a formula such as ``log(y) ~ ...`` this is the right side, so it predicts log(y).
        """
        posed = self.estimate.posed
        return posed.model.predict(x, list(self.params.values()), posed.reading.origins)

    def plot(self, ax: Axes | None = None, band: bool | float = False) -> Axes:
        """Draws the data, the curve and the residuals, and returns the main Matplotlib axes.

        `band` adds the confidence and prediction bands, at 95% or at the level given.
        """
        from thalweg.plot.fit import plot_fit

        return plot_fit(self, ax, band)

    def view(self) -> FitView:
        posed = self.estimate.posed
        rows, whole = posed.observations, posed.observations.in_input_order
        x, y = whole(rows.predictors[0]) if rows.n_predictors == 1 else None, whole(rows.data[0])
        fitted = y - self.residuals.ravel()
        sigma = whole(1 / rows.data[1]) if rows.weighting == BY_SIGMA else None
        curve = self.predict if x is not None and self._holds_between_points(x, fitted) else None
        since = {name: f" (days from {day.removesuffix('T00:00:00')})" for name, day in posed.reading.origins.items()}
        x_label = ", ".join(name + since.get(name, "") for name in rows.predictor_names)
        return FitView(x, y, fitted, sigma, curve, x_label, rows.response_name, posed.model.describe())

    def _holds_between_points(self, x: np.ndarray, fitted: np.ndarray) -> bool:
        """A function may depend on all of x, or on arrays of its own, and then has no curve to draw."""
        if isinstance(self.estimate.posed.model, FormulaModel):
            return True
        rows = np.flatnonzero(np.isfinite(fitted))
        rows = rows[: len(rows) * 3 // 4 + 1 : 2]
        with suppress(Exception), np.errstate(all="ignore"):
            return bool(np.abs(self.predict(x[rows]) - fitted[rows]).max() <= 1e-3 * np.nanstd(fitted))
        return False

    def rows(self, level: float = 0.95, method: str = "profile") -> list[dict[str, Any]]:
        """Those of `to_frame`."""
        return [
            {"parameter": name, "value": self.params[name], "stderr": self.stderr[name]}
            | {"adjusted_stderr": self.adjusted_stderr[name], "low": low, "high": high}
            for name, (low, high) in self.intervals(level, method).items()
        ]

    def to_frame(self, level: float = 0.95, method: str = "profile") -> pd.DataFrame:
        """A row for each parameter: its value, both standard errors, and its interval."""
        import pandas as pd

        return pd.DataFrame(self.rows(level, method)).set_index("parameter")

    def to_csv(self, path: Any = None, level: float = 0.95, method: str = "profile") -> str | None:
        """Writes the rows of `to_frame`, or gives their text. A spreadsheet takes no name in it for a formula."""
        from thalweg.storage.spreadsheets import write_csv

        return write_csv(self.rows(level, method), path)

    def to_dict(self, level: float = 0.95, method: str | None = None) -> dict[str, Any]:
        """The result as plain data for JSON. A number that is not finite becomes None."""
        return plain(
            {
                "model": self.estimate.posed.model.describe(),
                **{name: getattr(self, name) for name in ("params", "stderr", "adjusted_stderr")},
                "intervals": self.intervals(level, method or self.quick_method),
                "level": level,
                "interval_method": method or self.quick_method,
                **{name: getattr(self, name) for name in _FIGURES},
                "status": str(self.status),
                "message": self.message,
                "cov": self.cov.tolist(),
                "verdicts": [{"kind": v.kind, "params": v.params, "text": str(v)} for v in self.verdicts],
                "notes": self.notes,
                "minima": [minimum._asdict() for minimum in self.minima],
            }
        )

    def save(self, path: Any) -> None:
        """Writes the fit with its data as JSON, for `thalweg.load`."""
        from thalweg.storage import save

        save(self, path)

    @property
    def quick_method(self) -> str:
        """For intervals that nobody asked for by name, which must not take many calls of a black box."""
        return "linear" if self.estimate.is_black_box else "profile"

    def __repr__(self) -> str:
        return report.as_text(self.report())

    def _repr_html_(self) -> str:
        return report.as_html(self.report())

    def report(self, level: float | None = None, method: str | None = None) -> report.Report:
        """With intervals at this level, or at 95% if the residuals are correlated."""
        posed, is_adjusted = self.estimate.posed, self.estimate.adjustment is not None
        level = 0.95 if level is None and is_adjusted else level
        intervals = {} if level is None else self.intervals(level, method or self.quick_method)
        rows = [
            report.Row((name,), value, self.stderr[name], intervals.get(name), self.flags.get(name, ""))
            for name, value in self.params.items()
        ]
        figures = {criteria.name_of_rss(posed): self.rss, "degrees of freedom": self.dof}
        figures |= {"R^2": self.r2, "AIC": self.aic, "BIC": self.bic}
        outcome = self.message if self.success else f"FAILED ({self.status}). {self.message}"
        table = report.cells(["parameter"], rows, level, is_adjusted)
        return report.Report(posed.model.describe(), outcome, table, figures, self.verdicts, self.notes)

    @cached_property
    def flags(self) -> dict[str, str]:
        """A word for the margin of the table, by parameter."""
        flagged = {name: _FLAGS[v.kind] for v in self.verdicts if v.kind in _FLAGS for name in v.params}
        return flagged | dict.fromkeys(self.estimate.posed.parameters.fixed, "fixed")

    def _index_of(self, name: str) -> int:
        posed = self.estimate.posed
        free = [posed.parameters.names[number] for number in posed.numbers]
        if name not in free:
            raise InputError(f"{name!r} is not a free parameter. Those are {listed(sorted(free))}.")
        return free.index(name)

    def _by_name(self, free: list[Any], of_fixed: Callable[[float], Any]) -> dict[str, Any]:
        posed = self.estimate.posed
        return dict(zip(self.params, posed.parameters.with_fixed(posed.numbers, free, of_fixed), strict=True))
