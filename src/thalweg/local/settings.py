"""The settings of each local method."""

from dataclasses import dataclass

from thalweg.errors import InputError


@dataclass(frozen=True)
class LevenbergMarquardt:
    """Levenberg and Marquardt's method for sums of squares, also named "lm".

    Parameters
    ----------
    max_iter
        The most steps that one descent to a final answer may try.
    """

    max_iter: int = 1000

    def __post_init__(self) -> None:
        if not isinstance(self.max_iter, int) or not 1 <= self.max_iter <= 10**9:
            raise InputError(f"max_iter must be a whole number from 1 to 10^9, not {self.max_iter!r}.")
