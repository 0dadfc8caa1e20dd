"""exp, tanh, erf, log, sin and cos as loops that compile to vector instructions.

They are several times faster than NumPy's on processors without AVX-512, and within 3 ulps. Those that
return a truth value give False, for the ufunc to take over, if an argument is outside their range.
"""

import math
from fractions import Fraction
from typing import Any

from thalweg.engine.compiling import fused
from thalweg.engine.memory import bits_of, float_from

_ROUNDER = 1.5 * 2.0**52  # adding it rounds to a whole number, which then stands in the lowest bits


def _in_parts(digits: str, count: int) -> tuple[float, ...]:
    """A constant as a sum of 28-bit parts and a remainder, so that whole multiples are exact (Cody and Waite)."""
    rest, parts = Fraction(digits), []
    for _ in range(count - 1):
        unit = Fraction(2) ** (math.frexp(rest)[1] - 28)
        parts.append(float(rest // unit * unit))
        rest %= unit
    return (*parts, float(rest))


_LN2 = _in_parts("0.6931471805599453094172321214581765680755", 2)
_PI = _in_parts("3.14159265358979323846264338327950288419716939937510", 4)
_EXP = tuple(1 / math.factorial(k) for k in range(2, 14))
_SIN = tuple((-1) ** k / math.factorial(2 * k + 1) for k in range(1, 13))
_ATANH = tuple(2 / (2 * k + 1) for k in range(1, 13))
_ERF = tuple((-1) ** k * 2 / math.sqrt(math.pi) / (math.factorial(k) * (2 * k + 1)) for k in range(24))
_ERF_LOW, _ERF_HIGH = _ERF[:12], _ERF[12:]
# erfc(x) exp(x^2) in powers of (x - 2)/(x + 3): a least-squares fit, in 50 digits, to erfc from 1.5 to 6.
_ERFC = (
    0.25539567631050575, -0.5339823092674477, 0.5110865058207069, -0.37642439962790447, 0.20394656031087963,
    -0.07128988998194707, 0.007769788435457171, 0.005955672751884918, -0.002378554052409847, -0.0004917204776331862,
    0.0004230797894156918, 3.718588243694722e-05,
)  # fmt: skip
_SQRT_HALF_BITS = 0x3FE6A09E667F3BCD


@fused
def _polynomial(c: tuple[float, ...], t: float) -> float:
    """Twelve terms by Estrin's scheme, whose short chains of dependent steps keep the processor busy."""
    t2 = t * t
    t4 = t2 * t2
    low = c[0] + c[1] * t + t2 * (c[2] + c[3] * t)
    middle = c[4] + c[5] * t + t2 * (c[6] + c[7] * t)
    high = c[8] + c[9] * t + t2 * (c[10] + c[11] * t)
    return low + t4 * (middle + t4 * high)


@fused
def _split_exp(x: float) -> tuple[float, float]:
    """exp(x) = 2**k (1 + rest), with k plus the rounder first."""
    rounded = x * (1 / math.log(2)) + _ROUNDER
    k = rounded - _ROUNDER
    r = x - k * _LN2[0] - k * _LN2[1]
    return rounded, r + r * r * _polynomial(_EXP, r)


@fused
def exp(out: Any, values: Any, count: int) -> None:
    for i in range(count):
        x = values[i]
        x = -746.0 if x < -746.0 else x
        x = 710.0 if x > 710.0 else x
        rounded, rest = _split_exp(x)
        k = rounded - _ROUNDER
        # 2**k in two factors, so that overflow and gradual underflow come out right.
        half = bits_of(k * 0.5 + _ROUNDER)
        first, second = float_from((half + 1023) << 52), float_from((bits_of(rounded) - half + 1023) << 52)
        out[i] = (1.0 + rest) * first * second


@fused
def tanh(out: Any, values: Any, count: int) -> None:
    for i in range(count):
        x = values[i]
        rounded, rest = _split_exp(-40.0 if abs(x) > 20.0 else -2.0 * abs(x))
        power = float_from((bits_of(rounded) + 1023) << 52)
        drop = (1.0 - power) - power * rest  # 1 - exp(-2|x|), without cancellation near zero
        out[i] = math.copysign(drop / (2.0 - drop), x)


@fused
def erf(out: Any, values: Any, count: int) -> None:
    # Two short loops, since one would need more constants than there are registers.
    for i in range(count):
        size = 6.0 if abs(values[i]) > 6.0 else abs(values[i])
        rounded, rest = _split_exp(-size * size)
        bell = (1.0 + rest) * float_from((bits_of(rounded) + 1023) << 52)
        out[i] = math.copysign(1.0 - bell * _polynomial(_ERFC, (size - 2.0) / (size + 3.0)), values[i])
    for i in range(count):
        x, far = values[i], out[i]
        square = x * x
        cube = square * square * square
        near = x * (_polynomial(_ERF_LOW, square) + (cube * cube) * (cube * cube) * _polynomial(_ERF_HIGH, square))
        out[i] = near if abs(x) < 1.5 else far


@fused
def log(out: Any, values: Any, count: int) -> bool:
    outside = 0
    for i in range(count):
        x = values[i]
        outside += 0 if (x > 1e-300) & (x < 1e300) else 1
        # x = 2**k (1 + f) with 1 + f within a factor sqrt(2) of one, and log(1 + f) = 2 atanh(f/(2 + f)).
        exponent = (bits_of(x) - _SQRT_HALF_BITS) >> 52
        f = float_from(bits_of(x) - (exponent << 52)) - 1.0
        k = float_from(bits_of(_ROUNDER) + exponent) - _ROUNDER
        s = f / (2.0 + f)
        out[i] = k * _LN2[0] + (f + (k * _LN2[1] - s * (f - s * s * _polynomial(_ATANH, s * s))))
    return outside == 0


@fused
def sine(out: Any, values: Any, count: int, half_turns: float) -> bool:
    """sin(x + half_turns * pi): 0 gives the sine and 0.5 the cosine."""
    outside = 0
    for i in range(count):
        x = values[i]
        outside += 0 if abs(x) < 5e7 else 1
        rounded = (x * (1 / math.pi) + half_turns) + _ROUNDER
        k = (rounded - _ROUNDER) - half_turns
        r = x - k * _PI[0] - k * _PI[1] - k * _PI[2] - k * _PI[3]
        value = r + r * (r * r) * _polynomial(_SIN, r * r)
        out[i] = float_from(bits_of(value) ^ (bits_of(rounded) << 63))
    return outside == 0
