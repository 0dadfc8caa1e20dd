"""Noise whose neighbouring values are alike: finding it, and what it does to sums over the points."""

from dataclasses import dataclass

import numpy as np

from thalweg.fitting.observations import Observations
from thalweg.fitting.pattern import strength_along

CLEARLY = 3.2  # standard deviations; independent noise goes beyond that in about 3 fits of 1,000
MAX_ORDER = 24
LONGEST = 4096  # a longer series is also looked at in block sums, where slow drifts show
BLOCK = 32


def patterned_order(rows: Observations, residuals: np.ndarray, n_fitted: int) -> tuple[str, np.ndarray] | None:
    """The predictor along which the residuals have a clear pattern ("" for the rows' own order), and that order."""
    axes = dict(zip(rows.predictor_names[:4], rows.predictors, strict=False))
    if not (rows.n_predictors and rows.is_ordered):
        axes[""] = np.arange(float(rows.n_rows))
    strengths = {name: strength_along(axis, residuals, n_fitted) for name, axis in axes.items()}
    name = max(strengths, key=strengths.__getitem__)
    is_clear = strengths[name] > CLEARLY + 0.3 * np.log(len(axes))
    return (name, np.argsort(axes[name], kind="stable")) if is_clear else None


@dataclass
class Inflation:
    matrix: np.ndarray  # the covariance of the rows' sums with the noise
    variance: float  # of the noise itself
    freedom: float  # the degrees of freedom with which its slow part is known


def inflation_of(rows: np.ndarray, residuals: np.ndarray) -> Inflation:
    """`rows` span what the fit has taken out of the residuals. Both are in the order of the pattern."""
    n = len(residuals)
    fine = _by_autoregression(rows, residuals)
    if n <= LONGEST:
        return fine
    series = np.pad(np.vstack((rows, residuals)), ((0, 0), (0, -n % BLOCK))).reshape(len(rows) + 1, -1, BLOCK)
    sums = series.sum(axis=2) / np.sqrt(BLOCK)
    coarse = inflation_of(sums[:-1], sums[-1])
    # Each sees the other's scale too weakly, so take the larger in every direction.
    excess, directions = np.linalg.eigh(coarse.matrix - fine.matrix)
    matrix = fine.matrix + (directions * excess.clip(0)) @ directions.T
    return Inflation(matrix, fine.variance, min(fine.freedom, coarse.freedom))


def _by_autoregression(rows: np.ndarray, residuals: np.ndarray) -> Inflation:
    n = len(residuals)
    sizes, directions = np.linalg.eigh(rows @ rows.T)
    is_used = sizes > 1e-9 * sizes.max(initial=0.0)
    unit = np.sqrt(np.mean(np.square(residuals)))
    series = np.vstack(((directions[:, is_used] / np.sqrt(sizes[is_used])).T @ rows, residuals / unit))
    lagged = np.array([series[:, lag:] @ series[:, : n - lag].T for lag in range(min(MAX_ORDER, max(n // 10, 1)) + 1)])
    lagged = (lagged + lagged.transpose(0, 2, 1)) / 2
    order = _best_order(lagged[:, -1, -1] / n, n)
    covariances = _restored(lagged[: order + 1], n)
    whitener, innovation = _yule_walker(covariances)
    size = 1 << int(max(2 * n, min(8 * n, 2**15))).bit_length()
    spectrum = innovation / np.abs(np.fft.rfft(whitener, size)) ** 2
    spectrum[1:-1] *= 2  # for the negative frequencies
    waves = np.fft.rfft(rows, size) * np.sqrt(spectrum / size)
    blur = innovation * np.linalg.solve(_toeplitz(covariances[:-1]), np.ones(order)).sum() / whitener.sum() ** 2
    freedom = max(n / (1 + 2 * blur), 2.0)  # two over the variance of the spectrum's logarithm at zero
    return Inflation((waves @ waves.conj().T).real * unit**2, float(covariances[0] * unit**2), float(freedom))


def _restored(lagged: np.ndarray, n: int) -> np.ndarray:
    """The noise's autocovariances, with what the fit absorbed put back: restricted likelihood, by the EM method."""
    covariances = lagged[:, -1, -1] / n
    for _ in range(30):
        whitener, innovation = _yule_walker(covariances)
        weights = np.correlate(whitener, whitener, "full")[len(whitener) - 1 :] * (2 - (np.arange(len(whitener)) == 0))
        gram = np.tensordot(weights, lagged, 1)
        inverse = np.linalg.pinv(gram[:-1, :-1], hermitian=True)
        mean = np.append(-inverse @ gram[:-1, -1], 1.0)
        absorbed = innovation * np.tensordot(lagged[:, :-1, :-1], inverse, 2)
        before, covariances = covariances, (lagged @ mean @ mean + absorbed) / n
        if abs(covariances[0] - before[0]) < 1e-4 * before[0]:
            break
    return covariances


def _best_order(covariances: np.ndarray, n: int) -> int:
    """By Akaike's criterion."""
    orders = range(1, len(covariances))
    return min(orders, key=lambda order: n * np.log(_yule_walker(covariances[: order + 1])[1]) + 2 * order)


def _yule_walker(covariances: np.ndarray) -> tuple[np.ndarray, float]:
    """The filter that makes the series independent, and the variance that is left."""
    whitener = np.append(1.0, -np.linalg.solve(_toeplitz(covariances[:-1]), covariances[1:]))
    return whitener, max(float(whitener @ covariances), 1e-12 * covariances[0])


def _toeplitz(covariances: np.ndarray) -> np.ndarray:
    lags = np.arange(len(covariances))
    return covariances[np.abs(lags[:, None] - lags)] + 1e-12 * covariances[0] * np.eye(len(lags))
