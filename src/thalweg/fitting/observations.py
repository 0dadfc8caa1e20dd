"""The measured rows of a fit, checked and packed into one matrix."""

from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np

from thalweg.errors import InputError
from thalweg.fitting import statistics
from thalweg.fitting.statistics import BY_SIGMA, BY_WEIGHTS, UNWEIGHTED


class Measurements(NamedTuple):
    """What the user gave, as float64 arrays."""

    y: np.ndarray
    response_name: str
    predictors: dict[str, np.ndarray]
    weighting: int
    spread: np.ndarray | None  # sigma or the weights
    locate: Callable[[int], str]


class Observations:
    """A private copy of the usable rows.

    The rows of `data` are y, the factor of each residual (if weighted), the predictors, the columns of a
    traced function, and room for columns derived from these.
    """

    __slots__ = (
        "data", "first_predictor", "is_ordered", "kept", "locate", "n_given", "n_predictors", "response_norm",
        "scatter", "weighting",
    )  # fmt: skip

    def __init__(self, given: Measurements, extra: Sequence[np.ndarray] = (), n_derived: int = 0) -> None:
        self.weighting, self.locate = given.weighting, given.locate
        self.first_predictor, self.n_predictors = 2 if given.weighting else 1, len(given.predictors)
        self.n_given = given.y.size
        self.kept: np.ndarray | None = None
        if not self.n_given:
            raise InputError("There are no rows to fit.")
        n_measured = self.first_predictor + self.n_predictors
        self.data = data = np.empty((n_measured + len(extra) + n_derived, self.n_given))
        data[0] = given.y.ravel()
        if given.spread is not None:
            data[1] = (
                given.spread
                if given.spread.ndim == 0
                else _matching(given.spread, _spread_name(given), given)
            )
        for row, (name, column) in enumerate(given.predictors.items(), self.first_predictor):
            data[row] = _matching(column, name, given)
        for row, column in enumerate(extra, n_measured):
            data[row] = column
        while not (summary := statistics.survey.run(self.data, n_measured, given.weighting))[0]:
            self.kept = _usable_rows(data[:n_measured], given)
            self.data = data.take(self.kept, axis=1)
        _, self.response_norm, self.scatter, self.is_ordered = summary
        if not self.response_norm < 1e150 or (self.response_norm < 1e-140 and self.data[0].any()):
            raise InputError(
                f"The squares of {given.response_name} are beyond the range of float64. Use other units for it."
            )

    @property
    def predictors(self) -> np.ndarray:
        return self.data[self.first_predictor : self.first_predictor + self.n_predictors]

    def in_input_order(self, values: np.ndarray) -> np.ndarray:
        """A new array with NaN for each row that was left out."""
        whole = np.full(self.n_given, np.nan)
        whole[slice(None) if self.kept is None else self.kept] = values
        return whole

    def place_of(self, row: int) -> str:
        return self.locate(row if self.kept is None else int(self.kept[row]))


def _spread_name(given: Measurements) -> str:
    return "sigma" if given.weighting == BY_SIGMA else "weights"


def _matching(column: np.ndarray, name: str, given: Measurements) -> np.ndarray:
    if column.shape == given.y.shape:
        return column.ravel()
    if column.squeeze().shape == given.y.squeeze().shape:
        return column.ravel()
    sizes = [f"{len(a):,} values" if a.ndim == 1 else f"the shape {a.shape}" for a in (column, given.y)]
    raise InputError(
        f"{name} has {sizes[0]} but {given.response_name} has {sizes[1]}. Their lengths must be equal, "
        "with one value for each row."
    )


def _usable_rows(measured: np.ndarray, given: Measurements) -> np.ndarray:
    """Rows with a missing value or a weight of zero are left out; any other fault is an error."""
    names = [given.response_name, *[_spread_name(given)] * (given.weighting != UNWEIGHTED), *given.predictors]
    usable = ~np.isnan(measured).any(axis=0)
    if given.weighting == BY_WEIGHTS:
        usable &= measured[1] != 0
    if given.weighting and (rows := np.flatnonzero(usable & (measured[1] <= 0))).size:
        raise InputError(
            f"{names[1]} is {measured[1, rows[0]]:g} in {given.locate(rows[0])}, but must be positive. "
            "Correct it, or make it NaN to leave the row out."
        )
    for name, values in zip(names, measured, strict=True):
        if (rows := np.flatnonzero(usable & np.isinf(values))).size:
            raise InputError(
                f"{name} is infinite in {given.locate(rows[0])}. Correct it, or make it NaN to leave the row out."
            )
    if not usable.any():
        raise InputError(
            f"There are no rows to fit: each of the {usable.size:,} has a missing value or no weight."
        )
    return np.flatnonzero(usable)
