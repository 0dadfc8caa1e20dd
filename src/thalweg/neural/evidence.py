"""The penalty on the weights that makes the data most probable (MacKay, 1992; Foresee and Hagan, 1997)."""

import numpy as np
from scipy.linalg import lapack

from thalweg.neural.surface import Surface

FIRST_ALPHA, LEAST_ALPHA, MOST_ALPHA = 0.05, 1e-10, 1e6
GROWTH = 3.0
FEW = 20  # rows; so few cannot show that they are all noise, as the four of XOR would seem to be


def shifted_factor(curvature: np.ndarray, shift: float) -> np.ndarray | None:
    """Cholesky's, of the lower triangle with this added to its diagonal. None if that is not positive."""
    matrix = curvature.copy(order="F")
    matrix.flat[:: len(matrix) + 1] += shift
    factor, failed = lapack.dpotrf(matrix, lower=1, overwrite_a=1, clean=0)
    return None if failed else factor


def count_determined(curvature: np.ndarray, alpha: float) -> float | None:
    """The effective number of weights: those that the data determines more than the penalty does."""
    if (factor := shifted_factor(curvature, alpha)) is None:
        return None
    inverse = lapack.dtrtri(factor, lower=1, overwrite_c=1)[0].ravel("K")
    return max(len(curvature) - alpha * float(inverse @ inverse), 0.0)


def better_alpha(surface: Surface, weights: np.ndarray, error: float, determined: float, alpha: float) -> float:
    """The noise's variance over the weights'. It rises by steps, lest an unfinished fit be taken for noise.

    The noise is that of generalized cross-validation. MacKay's smaller one lets a large network stay overfitted.
    """
    share = max(1 - determined / surface.n_values, 0.1)
    noise = (error / surface.n_values if surface.loss.has_scale else 1.0) / share**2
    most = min(GROWTH * alpha, (surface.count / FEW) ** 2, MOST_ALPHA)
    return min(max(noise * determined / (float(weights @ weights) or 1e-300), LEAST_ALPHA), most)
