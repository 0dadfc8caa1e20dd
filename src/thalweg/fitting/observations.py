"""The measured rows of a fit, checked and packed into one matrix."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from thalweg.errors import InputError, RowsError, ShortageError
from thalweg.fitting import statistics
from thalweg.fitting.statistics import BY_SIGMA, BY_WEIGHTS
from thalweg.fitting.tables import locate

MAX_CORRELATED_ROWS = 20_000


class Observations:
    """A private copy of the usable rows.

    The rows of `data` are y, the factor of each residual (if weighted), the predictors, the `extra` columns
    of a traced function, and room for columns derived from these. `spread` is sigma or the weights, and
    `lines` are the rows' places in a file or a larger table. Where sigma is a covariance matrix, the factors come
    from its diagonal, and `root` is the Cholesky factor of the correlation.
    """

    __slots__ = (
        "data", "is_ordered", "kept", "lines", "n_given", "n_predictors", "n_rows", "predictor_names",
        "response_name", "response_norm", "root", "scatter", "shape", "weighting",
    )  # fmt: skip

    def __init__(
        self,
        y: np.ndarray,
        response_name: str,
        predictors: dict[str, np.ndarray],
        weighting: int,
        spread: np.ndarray | None,
        lines: Any,
        extra: Sequence[np.ndarray] = (),
        n_derived: int = 0,
    ) -> None:
        self.response_name, self.predictor_names = response_name, tuple(predictors)
        self.weighting, self.lines, self.shape = weighting, lines, y.shape
        self.n_given = self.n_rows = y.size
        self.n_predictors = len(predictors)
        self.kept: np.ndarray | None = None
        self.root: np.ndarray | None = None
        covariance = None
        if spread is not None and weighting == BY_SIGMA and spread.shape == (y.size, y.size) != y.shape:
            covariance, spread = spread, _deviations(spread).reshape(y.shape)
        row = 1 if spread is None else 2
        n_measured = row + len(predictors)
        self.data = data = np.empty((n_measured + len(extra) + n_derived, y.size))
        data[0] = y.ravel()
        if spread is not None:
            data[1] = self._matching(spread, self._spread_name) if spread.ndim else spread
        for name, column in predictors.items():
            data[row] = column if column.shape == y.shape and y.ndim == 1 else self._matching(column, name)
            row += 1
        for column in extra:
            data[row] = column
            row += 1
        if not y.size:
            raise ShortageError("There are no rows to fit.")
        while not (summary := statistics.survey.run(self.data, n_measured, weighting))[0]:
            self.kept = self._usable_rows(data[:n_measured])
            self.data, self.n_rows = data.take(self.kept, axis=1), len(self.kept)
        _, self.response_norm, self.scatter, self.is_ordered = summary
        if not 1e-140 < self.response_norm < 1e150 and self.data[0].any():
            raise RowsError(f"The squares of {response_name} are beyond the range of float64. Use other units for it.")
        if covariance is not None:
            kept = covariance if self.kept is None else covariance[np.ix_(self.kept, self.kept)]
            self.root = _root_of(kept, self.data[1])

    def check_counts(self) -> None:
        if (rows := np.flatnonzero(self.data[0] < 0)).size:
            raise RowsError(
                f"{self.response_name} is {self.data[0, rows[0]]:g} in {self.place_of(rows[0])}, but counts cannot be "
                "negative. Fit the raw counts, with any background as a term of the model."
            )

    @property
    def predictors(self) -> np.ndarray:
        return self.data[2 if self.weighting else 1 :][: self.n_predictors]

    @property
    def factors(self) -> Any:
        """What each residual is multiplied by, or one for all."""
        return self.data[1] if self.weighting else 1.0

    def in_input_order(self, values: np.ndarray) -> np.ndarray:
        """A new array with NaN for each row that was left out."""
        if self.kept is None:
            return values.copy()
        whole = np.full(self.n_given, np.nan)
        whole[self.kept] = values
        return whole

    def place_of(self, row: int) -> str:
        return locate(row if self.kept is None else int(self.kept[row]), self.lines)

    @property
    def _spread_name(self) -> str:
        return "sigma" if self.weighting == BY_SIGMA else "weights"

    def _matching(self, column: np.ndarray, name: str) -> np.ndarray:
        if column.squeeze().shape == tuple(length for length in self.shape if length != 1):
            return column.ravel()
        sizes = [
            f"{shape[0]:,} values" if len(shape) == 1 else f"the shape {shape}" for shape in (column.shape, self.shape)
        ]
        raise InputError(
            f"{name} has {sizes[0]} but {self.response_name} has {sizes[1]}. Their lengths must be equal, "
            "with one value for each row."
        )

    def _usable_rows(self, measured: np.ndarray) -> np.ndarray:
        """Rows with a missing value or a weight of zero are left out; any other fault is an error."""
        names = [self.response_name, *[self._spread_name] * bool(self.weighting), *self.predictor_names]
        way_out = "Correct it, or make it NaN to leave the row out."
        usable = ~np.isnan(measured).any(axis=0)
        if self.weighting == BY_WEIGHTS:
            usable &= measured[1] != 0
        if self.weighting and (rows := np.flatnonzero(usable & (measured[1] <= 0))).size:
            place = self.place_of(rows[0])
            raise RowsError(f"{names[1]} is {measured[1, rows[0]]:g} in {place}, but must be positive. {way_out}")
        for name, values in zip(names, measured, strict=True):
            if (rows := np.flatnonzero(usable & np.isinf(values))).size:
                raise RowsError(f"{name} is infinite in {self.place_of(rows[0])}. {way_out}")
        if not usable.any():
            empty = [name for name, values in zip(names, measured, strict=True) if np.isnan(values).all()]
            cause = f"{empty[0]} is missing in each" if empty else "each has a missing value or no weight"
            raise ShortageError(f"There are no rows to fit: of the {usable.size:,}, {cause}.")
        return np.flatnonzero(usable)


def _deviations(covariance: np.ndarray) -> np.ndarray:
    if len(covariance) > MAX_CORRELATED_ROWS:
        raise InputError(
            f"A covariance matrix may have {MAX_CORRELATED_ROWS:,} rows, and this one has {len(covariance):,}. "
            "Average neighbouring points, or leave it out: the intervals allow for correlation anyway."
        )
    variances = covariance.diagonal()
    return np.copysign(np.sqrt(np.abs(variances)), variances)


def _root_of(covariance: np.ndarray, factors: np.ndarray) -> np.ndarray:
    from scipy.linalg import issymmetric, lapack

    correlation = covariance * factors
    correlation *= factors[:, None]
    if not (issymmetric(covariance) or np.abs(correlation - correlation.T).max() <= 1e-6):
        raise InputError("sigma is taken for a covariance matrix, so it must be finite and symmetric.")
    root, failed = lapack.dpotrf(correlation.T, lower=1, overwrite_a=1)
    if failed or not np.isfinite(root.diagonal()).all():
        raise InputError(
            "sigma is a covariance matrix that is not positive definite. Leave out the points that others determine, "
            "or add each point's own noise to the diagonal."
        )
    return root
