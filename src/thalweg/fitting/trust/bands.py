"""Where the true curve lies, and where a new point will."""

import math
from typing import Any, NamedTuple

import numpy as np

from thalweg.errors import InputError
from thalweg.fitting.tables import as_floats
from thalweg.fitting.trust.estimate import Estimate
from thalweg.fitting.trust.uneven import sizes_along


class Band(NamedTuple):
    low: np.ndarray
    high: np.ndarray


def band(estimate: Estimate, x: Any, level: float, is_prediction: bool, sigma: Any) -> Band:
    posed, quantile = estimate.posed, estimate.quantile(level)
    with np.errstate(all="ignore"):
        curve, deviation = _curve_and_deviation(estimate, x)
        if not is_prediction:
            low = curve - quantile * deviation
            return Band(np.maximum(low, 0.0) if posed.noise.is_poisson else low, curve + quantile * deviation)
        if posed.noise.is_poisson:
            return _counts_between(curve, deviation, level)
        deviation = np.hypot(deviation, _new_noise(estimate, x, sigma, np.shape(curve)))
        return Band(curve - quantile * deviation, curve + quantile * deviation)


def _curve_and_deviation(estimate: Estimate, x: Any) -> tuple[Any, Any]:
    """By differences along the independent errors, which stay accurate however correlated the parameters are."""
    posed, point, errors = estimate.posed, estimate.point, estimate.errors

    def change_along(step: np.ndarray) -> Any:
        ends = np.array([point + step, point - step])
        clipped = ends.clip(posed.box[0], posed.box[1])
        is_inside = (ends == clipped).all(axis=1).tolist()
        if sum(is_inside) == 1:
            return posed.predict(x, ends[is_inside.index(True)]) - curve
        return (posed.predict(x, clipped[0]) - posed.predict(x, clipped[1])) * (0.5 if is_inside[0] else 1.0)

    curve = posed.predict(x, point)
    if not estimate.is_minimum or errors.scatter == math.inf:
        return curve, np.full(np.shape(curve), np.inf)
    estimate.check_model()
    rounding = estimate.solution.best.examination.rounding
    share = min(max(rounding / errors.scatter, 1e-15) ** (1 / 3), 1.0) if errors.scatter else 1.0
    unit = share * float(np.abs(posed.observations.data[0, :100]).max()) or 1.0  # keeps the squares in range
    variance = sum(
        (np.square(change_along(share * step) / unit) for step in estimate.root.T), np.zeros(np.shape(curve))
    )
    deviation = np.sqrt(variance) * (unit / share)
    for direction in () if errors.uncertainty.flat is None else errors.uncertainty.flat.T:
        step = 1e-4 * direction / np.abs(direction / np.where(point, point, 1.0)).max()
        is_free = np.abs(change_along(step)) > 1e-2 * deviation + 1e-7 * np.abs(curve) + rounding
        deviation = np.where(is_free, np.inf, deviation)
    return curve, deviation[()]


def _new_noise(estimate: Estimate, x: Any, sigma: Any, shape: tuple[int, ...]) -> Any:
    """The standard deviation of a new measurement: as given, or as that of the points nearby."""
    posed, errors, rows = estimate.posed, estimate.errors, estimate.posed.observations
    if sigma is not None:
        deviations = as_floats(sigma, "sigma")
        if deviations.shape not in ((), shape) or (deviations < 0).any():
            raise InputError("sigma must be one standard deviation, or one for each x, and not negative.")
        return deviations
    if estimate.trend is not None and rows.n_predictors == 1:
        sizes = sizes_along(rows.predictors[0], errors.residuals / rows.factors)
        return np.interp(posed.model.first_predictor(x, posed.reading.origins), *sizes)
    scatter = 1.0 if errors.is_known else posed.noise.knob if posed.noise.is_robust else errors.scatter
    scatter *= 1.0 if estimate.adjustment is None else math.sqrt(estimate.adjustment.variance)
    if estimate.trend is None and not (rows.weighting and np.ptp(rows.data[1])):
        return scatter / (rows.data[1, 0] if rows.weighting else 1.0)
    if rows.n_predictors != 1:
        raise InputError("The noise differs between the points, so a prediction band needs sigma= for the new ones.")
    places, slots = np.unique(rows.predictors[0], return_inverse=True)
    variances = np.bincount(slots, rows.data[1] ** -2) / np.bincount(slots)
    return scatter * np.interp(posed.model.first_predictor(x, posed.reading.origins), places, np.sqrt(variances))


def _counts_between(mean: Any, deviation: Any, level: float) -> Band:
    """Poisson counts about an uncertain mean have a negative binomial distribution."""
    from scipy.stats import gamma, nbinom

    mean, shares = np.maximum(mean, 1e-100), ((1 - level) / 2, (1 + level) / 2)
    is_huge = ~(mean < 1e12)  # SciPy's search does not end there, but a gamma distribution is as good
    modest = np.where(is_huge, 1.0, mean)
    size, spread = np.clip((mean / deviation) ** 2, 1e-3, 1e9 * modest), mean + deviation**2
    low, high = (
        np.where(
            is_huge, gamma.ppf(share, mean**2 / spread) * spread / mean, nbinom.ppf(share, size, size / (size + modest))
        )
        for share in shares
    )
    return Band(np.where(deviation < np.inf, low, 0.0)[()], np.where(deviation < np.inf, high, np.inf)[()])
