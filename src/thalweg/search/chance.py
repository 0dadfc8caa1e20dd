"""Random numbers in compiled code (SplitMix64). The whole state is one word, `run.seed`."""

import math
from typing import Any

import numpy as np

from thalweg.engine.compiling import kernel

_GOLDEN, _FIRST, _SECOND = map(np.uint64, (0x9E3779B97F4A7C15, 0xBF58476D1CE4E5B9, 0x94D049BB133111EB))
_MULTIPLIER = np.uint64(6364136223846793005)  # unsigned, since signed overflow is undefined in compiled code
_SHIFTS = tuple(map(np.uint64, (30, 27, 31, 11)))


@kernel
def bits(run: Any) -> int:
    """53 of them."""
    run.seed += _GOLDEN
    word = (run.seed ^ (run.seed >> _SHIFTS[0])) * _FIRST
    word = (word ^ (word >> _SHIFTS[1])) * _SECOND
    return np.int64((word ^ (word >> _SHIFTS[2])) >> _SHIFTS[3])  # type: ignore[return-value]


@kernel
def roll(dice: int) -> int:
    """A congruential step, for a short series from one draw. Its high bits serve, as a signed number."""
    return np.int64(np.uint64(dice) * _MULTIPLIER + _GOLDEN)  # type: ignore[return-value]


@kernel
def pick(dice: int, count: int) -> tuple[int, int]:
    """The dice after a roll, and a number below `count` from them."""
    dice = roll(dice)
    return dice, ((dice >> 32 & 0xFFFFFFFF) * count) >> 32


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
def normal_pair(run: Any) -> tuple[float, float]:
    """Marsaglia's polar method."""
    x = y = square = 1.0
    while square >= 1.0:
        word = bits(run)
        x, y = ((word >> 27) + 0.5) * 2.0**-25 - 1.0, ((word & 0x3FFFFFF) + 0.5) * 2.0**-25 - 1.0
        square = x * x + y * y
    factor = math.sqrt(-2.0 * math.log(square) / square)
    return x * factor, y * factor


@kernel
def cauchy(run: Any) -> float:
    """The tangent of a uniform angle, to three digits."""
    u = (bits(run) >> 1) * 2.0**-51 + (2.0**-52 - 1.0)
    return u * (0.5 * math.pi - (0.5 * math.pi - 4.0 / math.pi) * u * u) / (1.0 - u * u)


@kernel
def bell(run: Any) -> float:
    """A cheap stand-in for a normal deviate: the sum of four uniform ones, with unit variance."""
    word = bits(run)
    total = (word & 8191) + (word >> 13 & 8191) + (word >> 26 & 8191) + (word >> 39 & 8191)
    return (total - 16382) * (math.sqrt(3.0) / 8192)
