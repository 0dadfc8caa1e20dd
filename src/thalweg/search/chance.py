"""Random numbers in compiled code (SplitMix64). The whole state is one word, `run.seed`."""

import math
from typing import Any

import numpy as np

from thalweg.engine.compiling import kernel

_GOLDEN, _FIRST, _SECOND = map(np.uint64, (0x9E3779B97F4A7C15, 0xBF58476D1CE4E5B9, 0x94D049BB133111EB))
_SHIFTS = tuple(map(np.uint64, (30, 27, 31, 11)))


@kernel
def bits(run: Any) -> int:
    """53 of them."""
    run.seed += _GOLDEN
    word = (run.seed ^ (run.seed >> _SHIFTS[0])) * _FIRST
    word = (word ^ (word >> _SHIFTS[1])) * _SECOND
    return np.int64((word ^ (word >> _SHIFTS[2])) >> _SHIFTS[3])  # type: ignore[return-value]


@kernel
def uniform(run: Any) -> float:
    return bits(run) * 2.0**-53


@kernel
def below(run: Any, count: int) -> int:
    return ((bits(run) >> 21) * count) >> 32


@kernel
def other_than(run: Any, count: int, taken: int) -> int:
    choice = below(run, count - 1)
    return choice + (choice >= taken)


@kernel
def _in_disc(run: Any) -> tuple[float, float]:
    while True:
        word = bits(run)
        x, y = ((word >> 27) + 0.5) * 2.0**-25 - 1.0, ((word & 0x3FFFFFF) + 0.5) * 2.0**-25 - 1.0
        if x * x + y * y < 1.0:
            return x, y


@kernel
def normal_pair(run: Any) -> tuple[float, float]:
    """Marsaglia's polar method."""
    x, y = _in_disc(run)
    square = x * x + y * y
    factor = math.sqrt(-2.0 * math.log(square) / square)
    return x * factor, y * factor


@kernel
def cauchy(run: Any) -> float:
    x, y = _in_disc(run)
    return x / y


@kernel
def bell(run: Any) -> float:
    """A cheap stand-in for a normal deviate: the sum of four uniform ones, with unit variance."""
    word = bits(run)
    total = (word & 8191) + (word >> 13 & 8191) + (word >> 26 & 8191) + (word >> 39 & 8191)
    return (total - 16382) * (math.sqrt(3.0) / 8192)
