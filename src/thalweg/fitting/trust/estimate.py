"""A solved fit with its uncertainty, each part of which is worked out only when it is asked for."""

import math
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from thalweg.engine.clock import Clock
from thalweg.errors import ChangedModelError
from thalweg.fitting.errors import Errors, measuring
from thalweg.fitting.posing import Posed, PosedCall
from thalweg.fitting.problem import Problem
from thalweg.fitting.solve import Solution
from thalweg.fitting.trust.autocorrelation import Inflation, inflation_of, patterned_order
from thalweg.fitting.trust.profiles import Holder, holder_of, tolerance_at
from thalweg.fitting.trust.uneven import inflation_by_size, trend_of

LEAST_COUNTS = 12  # bins that are not empty


@dataclass
class Adjustment:
    """How residuals that are correlated, or uneven in size, change the errors."""

    mixing: np.ndarray  # the classical root of the covariance, times this, is the true one
    variance: float  # of the noise, over what the residuals show of it
    freedom: float


class Estimate:
    """Points are in the solver's order."""

    stands_alone = True  # no other group's data bears on it
    unevenness: float | None = None  # between the scatter of such groups

    def __init__(self, posed: Posed, solution: Solution, errors: Errors) -> None:
        self.posed, self.solution, self.errors = posed, solution, errors

    @property
    def point(self) -> np.ndarray:
        return self.solution.best.point

    @property
    def is_minimum(self) -> bool:
        return self.solution.best.status == "converged"

    @property
    def is_black_box(self) -> bool:
        return isinstance(self.posed, PosedCall)

    @property
    def is_exact(self) -> bool:
        """The residuals are rounding, or a solver's noise, and say nothing about the data."""
        length = math.sqrt(np.square(self.errors.residuals).sum())
        return length <= max(1e-10 * self.posed.observations.response_norm, 3 * self.solution.best.examination.rounding)

    @property
    def fitted(self) -> np.ndarray:
        """The model at the rows in use."""
        rows = self.posed.observations
        return rows.data[0] - self.errors.residuals / rows.factors

    def problem(self) -> Problem:
        """A new one each time, so that threads can share a result."""
        problem = self.posed.problem(Clock(progress=False))
        problem.watch()
        return problem

    def check_model(self) -> None:
        """A function may read globals, which may have changed since the fit."""
        if isinstance(self.posed, PosedCall):
            self._check(self.posed.caller(np.array(self.posed.values_at(self.point))))

    def check_function(self) -> None:
        """For one that was given anew. Of several predictors, the form in which it takes them is not known."""
        posed, rows = self.posed, self.posed.observations
        if self.is_black_box:
            self.check_model()
        elif rows.n_predictors == 1 and rows.kept is None and len(rows.shape) == 1:
            self._check(posed.model.predict(rows.predictors[0], posed.values_at(self.point), {}))

    def _check(self, curve: np.ndarray) -> None:
        rows, rounding = self.posed.observations, self.solution.best.examination.rounding
        change = (rows.data[0] - curve) * rows.factors - self.errors.residuals
        if (
            self.is_minimum
            and not np.linalg.norm(change) <= 1e-3 * np.linalg.norm(self.errors.residuals) + 1e3 * rounding
        ):
            raise ChangedModelError(
                "The function does not give the values that the fit had. Use that one, or fit again."
            )

    def columns(self) -> np.ndarray:
        """Those of the J that gives the errors, as rows."""
        if self.errors.columns is not None:
            return self.errors.columns
        return measuring(self.problem(), self.point).columns(self.point)[1:]

    def effects(self) -> np.ndarray:
        """How each of the independent errors moves the curve. These rows are orthonormal."""
        return self.errors.uncertainty.spread.T @ self.columns()

    @property
    def _is_judged(self) -> bool:
        """Whether the residuals can show what the noise is like. A handful of counts cannot."""
        is_sparse = self.posed.noise.is_poisson and np.count_nonzero(self.posed.observations.data[0]) < LEAST_COUNTS
        is_sound = self.is_minimum and self.errors.dof > 3 and len(self.point) > 0
        return is_sound and not (is_sparse or self.is_exact or (self.is_black_box and self.errors.columns is None))

    @cached_property
    def pattern(self) -> tuple[str, np.ndarray] | None:
        return (
            patterned_order(self.posed.observations, self.errors.standard, len(self.point)) if self._is_judged else None
        )

    @cached_property
    def trend(self) -> tuple[str, float] | None:
        """In the size of the residuals, where that is left to the data."""
        rows, errors = self.posed.observations, self.errors
        if not self._is_judged or self.pattern or errors.is_known or self.posed.noise.is_robust:
            return None
        return trend_of(rows, errors.standard, self.fitted)

    @cached_property
    def inflation(self) -> Inflation:
        """In units of the variance on which the classical errors rest."""
        effects, errors = self.effects(), self.errors
        if self.pattern is not None:
            found = inflation_of(effects[:, self.pattern[1]], errors.standard[self.pattern[1]])
        elif self.trend is not None:
            found = inflation_by_size(effects, errors.standard)
        else:
            return self.even_inflation(effects)
        unit = found.variance if errors.is_known else self.shown_variance
        return Inflation(found.matrix / unit, found.variance / unit, found.freedom)

    def even_inflation(self, effects: np.ndarray) -> Inflation:
        return Inflation(effects @ effects.T, 1.0, math.inf)

    @property
    def shown_variance(self) -> float:
        return float(np.square(self.errors.standard).sum()) / self.errors.dof

    @property
    def chi_square(self) -> tuple[float, float]:
        """And its degrees of freedom."""
        return self.solution.best.rss, self.errors.dof

    @cached_property
    def adjustment(self) -> Adjustment | None:
        return self.adjustment_from(self.inflation) if self.pattern or self.trend else None

    @staticmethod
    def adjustment_from(inflation: Inflation, least: float = 1.0) -> Adjustment:
        """By default never narrower than the classical errors."""
        sizes, directions = np.linalg.eigh(inflation.matrix)
        return Adjustment(directions * np.sqrt(sizes.clip(least)), max(inflation.variance, least), inflation.freedom)

    @cached_property
    def root(self) -> np.ndarray:
        """The covariance that allows for any correlation is root @ root.T, but for undetermined directions."""
        with np.errstate(invalid="ignore"):
            root = self.errors.uncertainty.spread * self.errors.scatter
            return root if self.adjustment is None else root @ self.adjustment.mixing

    @cached_property
    def widening(self) -> np.ndarray:
        """The factor by which each classical error falls short."""
        spread = self.errors.uncertainty.spread
        if self.adjustment is None:
            return np.ones(len(spread))
        with np.errstate(invalid="ignore"):
            factors = np.hypot.reduce(spread @ self.adjustment.mixing, axis=1) / np.hypot.reduce(spread, axis=1)
        return np.where(np.isfinite(factors), factors, np.linalg.norm(self.adjustment.mixing, 2))

    @property
    def deviations(self) -> np.ndarray:
        """Standard errors that allow for any correlation."""
        unit = np.array(self.errors.uncertainty.errors)
        with np.errstate(invalid="ignore"):
            return np.where(unit < np.inf, unit * self.errors.scatter * self.widening, np.inf)

    @property
    def freedom(self) -> float:
        """The degrees of freedom with which the size of the errors is known."""
        freedom = math.inf if self.errors.is_known else self.errors.dof
        return freedom if self.adjustment is None else min(freedom, self.adjustment.freedom)

    def quantile(self, level: float) -> float:
        """How many standard errors hold this share."""
        from scipy.special import stdtrit

        return float(stdtrit(min(self.freedom, 1e12), (1 + level) / 2)) if self.freedom > 0 else math.inf

    def tail(self, quantiles: np.ndarray) -> np.ndarray:
        from scipy.special import stdtr

        return stdtr(min(self.freedom, 1e12), -quantiles)

    @cached_property
    def limits(self) -> dict[tuple[int, float], tuple[float, float]]:
        """The profile intervals found so far, by the parameter's number in the model and the level."""
        return {}

    def owner_of(self, index: int) -> tuple["Estimate", int]:
        """The estimate that finds this variable's profile, and its index there."""
        return self, index

    def holder(self, index: int) -> tuple[Holder, float, float]:
        """For this variable's profile: the descents, the lowest cost, and the dispersion."""
        cost, dispersion = self.solution.best.rss, self.errors.dispersion
        return holder_of(self.problem(), tolerance_at(cost, dispersion), self.posed.box), cost, dispersion

    def redrawn(self, problem: Problem, rng: np.random.Generator) -> Problem:
        """With new counts, or with the residuals drawn again with replacement."""
        errors, noise, factors = self.errors, problem.noise, problem.factors
        model = self.fitted
        if noise.is_poisson:
            return problem.with_response(rng.poisson(model.clip(0)))
        if noise.is_robust:
            pool = errors.residuals * (errors.scatter / noise.knob if errors.is_known else 1.0)
        else:
            pool = errors.standard - errors.standard.mean()
            pool = pool * (errors.scatter / pool.std()) if pool.any() else rng.normal(0, errors.scatter, len(pool))
        drawn = rng.choice(pool, len(pool))
        return problem.with_response(model + (drawn if noise.root is None else noise.root @ drawn) / factors)

    def refits(self, samples: int, rng: np.random.Generator) -> np.ndarray:
        problem = self.problem()
        return np.array([self.redrawn(problem, rng).polish(self.point, 100, 1e-9).point for _ in range(samples)])
