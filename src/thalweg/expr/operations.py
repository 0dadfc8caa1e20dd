"""The one table of operations: each one's ufunc, derivatives and inverse."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass
from enum import Enum, auto
from functools import cached_property
from importlib import import_module
from math import log, pi, sqrt
from typing import TYPE_CHECKING, Any

import numpy as np

if TYPE_CHECKING:
    from thalweg.expr.graph import Node


class Role(Enum):
    """What an operation does with its argument, for the search for starting values."""

    ARITHMETIC = auto()
    SHAPE = auto()  # bends where its argument is of order one
    PERIODIC = auto()
    EDGE = auto()  # undefined on one side of zero
    KINK = auto()
    JUMP = auto()  # changes its value with no derivative to show it


@dataclass(frozen=True)
class Operation:
    """An elementwise operation.

    `partials` takes the result and then the arguments, and gives one derivative for each argument.
    `inverse` undoes a function of one argument, up to sign. `expansion` rewrites the operation in others
    that the tape runs.
    """

    source: str | Callable[..., Any]
    partials: Callable[..., tuple[Node | float, ...]]
    role: Role = Role.SHAPE
    inverse: Callable[[Node], Node] | None = None
    expansion: Callable[..., Node] | None = None

    @property
    def arity(self) -> int:
        return self.partials.__code__.co_argcount - 1

    @cached_property
    def function(self) -> Callable[..., Any]:
        """The NumPy form."""
        return special(self.source) if isinstance(self.source, str) else self.source


def special(name: str) -> np.ufunc:
    """One of SciPy's special functions, which are imported only for a model that needs them."""
    return getattr(import_module("scipy.special"), name)


def _indicator(comparison: np.ufunc) -> Operation:
    return Operation(lambda u, v: comparison(u, v) * 1.0, lambda f, u, v: (0, 0), Role.JUMP)


def _stair(ufunc: np.ufunc) -> Operation:
    return Operation(ufunc, lambda f, u: (0,), Role.JUMP)


def _absorbing_product(u: Any, v: Any) -> Any:
    return np.where((u == 0) | (v == 0), 0.0, u * v)


def _power_partials(f: Node, u: Node, v: Node) -> tuple[Node, Node]:
    return v.apply("chain", u ** (v - 1)), f.apply("chain", u.apply("log"))


def _log1p(u: Node) -> Node:
    whole = 1 + u
    return whole.apply("log") + (u - (whole - 1)).apply("chain", 1 / whole)  # what rounding took from u


def _logaddexp(u: Node, v: Node) -> Node:
    gap = u.apply("equal", v).apply("where", 0, -abs(u - v))  # two infinities are equal
    return u.apply("less", v).apply("where", v, u) + _log1p(gap.apply("exp"))


def _sinc(u: Node) -> Node:
    return u.apply("equal", 0).apply("where", 1, (pi * u).apply("sin") / (pi * u))


def _sinc_slope(f: Node, u: Node) -> tuple[Node]:
    # The closed form cancels near zero, where the series is exact to rounding.
    t2 = (pi * u) ** 2
    series = pi**2 * u * (-1 / 3 + t2 * (1 / 30 + t2 * (-1 / 840 + t2 / 45360)))
    return (t2.apply("less", 2e-3).apply("where", series, ((pi * u).apply("cos") - f) / u),)


def _by_order(name: str, order: Node, u: Node, step: Node | float) -> Node:
    """The derivative in a function's order has no closed form; this five-point rule gives about 11 digits."""
    near, far = ((order + h).apply(name, u) - (order - h).apply(name, u) for h in (step, 2 * step))
    return (8 * near - far) / (12 * step)


def _bessel(name: str, lower: float, upper: float) -> Operation:
    """A Bessel function of any order, whose slope is a weighted sum of the two neighbouring orders."""

    def partials(f: Node, n: Node, u: Node) -> tuple[Node, Node]:
        return _by_order(name, n, u, 1e-3), lower * (n - 1).apply(name, u) + upper * (n + 1).apply(name, u)

    return Operation(name, partials)


def _incomplete_gamma(name: str, sign: float) -> Operation:
    def partials(f: Node, a: Node, u: Node) -> tuple[Node, Node]:
        density = ((a - 1).apply("xlogy", u) - u - a.apply("gammaln")).apply("exp")
        return _by_order(name, a, u, 1e-3 * a / (1 + a).apply("sqrt")), sign * density

    return Operation(name, partials)


def _trigamma(f: Node, u: Node) -> tuple[Node]:
    # Reflect to the right half, step up by twelve, and there use the series in Bernoulli's numbers.
    left = u.apply("less", 0)
    v = left.apply("where", 1 - u, u)
    t = 1 / (v + 12)
    total = t + t**2 / 2
    for k, bernoulli in enumerate((1 / 6, -1 / 30, 1 / 42, -1 / 30, 5 / 66, -691 / 2730)):
        total = total + bernoulli * t ** (2 * k + 3)
    for k in range(12):
        total = total + (v + k) ** -2
    return (left.apply("where", (pi / (pi * u).apply("sin")) ** 2 - total, total),)


def _faddeeva_imag(u: Any, v: Any) -> Any:
    return special("wofz")(u + 1j * v).imag


def _faddeeva_partials(f: Node, u: Node, v: Node) -> tuple[Node, Node]:
    # Faddeeva's function obeys w'(z) = 2i/sqrt(pi) - 2 z w(z).
    real = sqrt(pi) * u.apply("voigt_profile", sqrt(0.5), v)
    return _ERF_SLOPE - 2 * (u * f + v * real), 2 * (v * f - u * real)


def _voigt_partials(f: Node, u: Node, sigma: Node, gamma: Node) -> tuple[Node, Node, Node]:
    # The profile and its dispersion are the two parts of w((u + i gamma)/width), over width sqrt(pi).
    width = sigma * sqrt(2)
    dispersion = (u / width).apply("faddeeva_imag", gamma / width) / (width * sqrt(pi))
    by_u = (gamma * dispersion - u * f) / sigma**2
    by_gamma = (gamma * f + u * dispersion - 1 / pi) / sigma**2
    return by_u, -(f + u * by_u + gamma * by_gamma) / sigma, by_gamma


_ERF_SLOPE = 2 / sqrt(pi)
_ARITHMETIC, _PERIODIC, _EDGE, _KINK = Role.ARITHMETIC, Role.PERIODIC, Role.EDGE, Role.KINK

OPERATIONS: dict[str, Operation] = {
    "add": Operation(np.add, lambda f, u, v: (1, 1), _ARITHMETIC),
    "subtract": Operation(np.subtract, lambda f, u, v: (1, -1), _ARITHMETIC),
    "multiply": Operation(np.multiply, lambda f, u, v: (v, u), _ARITHMETIC),
    "divide": Operation(np.divide, lambda f, u, v: (1 / v, -f.apply("chain", 1 / v)), _ARITHMETIC),
    "negative": Operation(np.negative, lambda f, u: (-1,), _ARITHMETIC, lambda f: -f),
    "power": Operation(np.power, _power_partials, _ARITHMETIC),
    # The chain rule's product: zero times anything is zero, so an unused branch cannot spread NaN.
    "chain": Operation(_absorbing_product, lambda f, u, v: (v, u), _ARITHMETIC),
    "where": Operation(np.where, lambda f, c, u, v: (0, c.apply("not_equal", 0), c.apply("equal", 0)), _ARITHMETIC),
    "less": _indicator(np.less),
    "less_equal": _indicator(np.less_equal),
    "equal": _indicator(np.equal),
    "not_equal": _indicator(np.not_equal),
    "sign": _stair(np.sign),
    "floor": _stair(np.floor),
    "ceil": _stair(np.ceil),
    "rint": _stair(np.rint),
    "trunc": _stair(np.trunc),
    "heaviside": Operation(np.heaviside, lambda f, u, v: (0, u.apply("equal", 0)), Role.JUMP),
    "remainder": Operation(np.remainder, lambda f, u, v: (1, -((u - f) / v).apply("rint")), Role.JUMP),
    "absolute": Operation(np.absolute, lambda f, u: (u.apply("sign"),), _KINK, lambda f: f),
    "maximum": Operation(np.maximum, lambda f, u, v: (v.apply("less_equal", u), u.apply("less", v)), _KINK),
    "minimum": Operation(np.minimum, lambda f, u, v: (u.apply("less_equal", v), v.apply("less", u)), _KINK),
    "sqrt": Operation(np.sqrt, lambda f, u: (0.5 / f,), _EDGE, lambda f: f**2),
    "cbrt": Operation(np.cbrt, lambda f, u: (1 / (3 * f**2),), inverse=lambda f: f**3),
    "hypot": Operation(np.hypot, lambda f, u, v: (u.apply("chain", 1 / f), v.apply("chain", 1 / f))),
    "exp": Operation(np.exp, lambda f, u: (f,), inverse=lambda f: abs(f).apply("log")),
    "expm1": Operation(np.expm1, lambda f, u: (u.apply("exp"),), inverse=lambda f: f.apply("log1p")),
    "log": Operation(np.log, lambda f, u: (1 / u,), _EDGE, lambda f: f.apply("exp")),
    "log2": Operation(np.log2, lambda f, u: (1 / log(2) / u,), _EDGE, lambda f: 2**f),
    "log10": Operation(np.log10, lambda f, u: (1 / log(10) / u,), _EDGE, lambda f: 10**f),
    "log1p": Operation(np.log1p, lambda f, u: (1 / (1 + u),), inverse=lambda f: f.apply("expm1"), expansion=_log1p),
    "logaddexp": Operation(
        np.logaddexp, lambda f, u, v: ((u - v).apply("expit"), (v - u).apply("expit")), expansion=_logaddexp
    ),
    "sin": Operation(np.sin, lambda f, u: (u.apply("cos"),), _PERIODIC),
    "cos": Operation(np.cos, lambda f, u: (-u.apply("sin"),), _PERIODIC),
    "tan": Operation(np.tan, lambda f, u: (1 + f**2,)),
    "arcsin": Operation(np.arcsin, lambda f, u: (1 / (1 - u**2).apply("sqrt"),)),
    "arccos": Operation(np.arccos, lambda f, u: (-1 / (1 - u**2).apply("sqrt"),)),
    "arctan": Operation(np.arctan, lambda f, u: (1 / (1 + u**2),)),
    "arctan2": Operation(np.arctan2, lambda f, u, v: (v / (u**2 + v**2), -u / (u**2 + v**2))),
    "sinh": Operation(np.sinh, lambda f, u: (u.apply("cosh"),)),
    "cosh": Operation(np.cosh, lambda f, u: (u.apply("sinh"),)),
    "tanh": Operation(np.tanh, lambda f, u: (4 / ((2 * u).apply("exp") + 2 + (-2 * u).apply("exp")),)),
    "arcsinh": Operation(np.arcsinh, lambda f, u: (1 / u.apply("hypot", 1),)),
    "arccosh": Operation(np.arccosh, lambda f, u: (1 / (u**2 - 1).apply("sqrt"),)),
    "arctanh": Operation(np.arctanh, lambda f, u: (1 / (1 - u**2),)),
    "sinc": Operation(np.sinc, _sinc_slope, expansion=_sinc),
    "erf": Operation("erf", lambda f, u: (_ERF_SLOPE * (-(u**2)).apply("exp"),)),
    "erfc": Operation("erfc", lambda f, u: (-_ERF_SLOPE * (-(u**2)).apply("exp"),)),
    "erfcx": Operation("erfcx", lambda f, u: (2 * u * f - _ERF_SLOPE,)),
    "erfinv": Operation("erfinv", lambda f, u: ((f**2).apply("exp") / _ERF_SLOPE,)),
    "dawsn": Operation("dawsn", lambda f, u: (1 - 2 * u * f,)),
    "ndtr": Operation("ndtr", lambda f, u: ((-0.5 * u**2).apply("exp") / sqrt(2 * pi),)),
    "log_ndtr": Operation("log_ndtr", lambda f, u: (sqrt(2 / pi) / (-u / sqrt(2)).apply("erfcx"),)),
    "ndtri": Operation("ndtri", lambda f, u: ((0.5 * f**2).apply("exp") * sqrt(2 * pi),)),
    "expit": Operation(
        "expit", lambda f, u: (f * (-u).apply("expit"),), expansion=lambda u: 1 / (1 + (-u).apply("exp"))
    ),
    "logit": Operation("logit", lambda f, u: (1 / (u * (1 - u)),)),
    "xlogy": Operation("xlogy", lambda f, u, v: (v.apply("log"), u.apply("chain", 1 / v))),
    "gamma": Operation("gamma", lambda f, u: (f * u.apply("psi"),)),
    "gammaln": Operation("gammaln", lambda f, u: (u.apply("psi"),)),
    "psi": Operation("psi", _trigamma),
    "gammainc": _incomplete_gamma("gammainc", 1),
    "gammaincc": _incomplete_gamma("gammaincc", -1),
    "exp1": Operation("exp1", lambda f, u: (-(-u).apply("exp") / u,), _EDGE),
    "expi": Operation("expi", lambda f, u: (u.apply("exp") / u,)),
    "j0": Operation("j0", lambda f, u: (-u.apply("j1"),)),
    "j1": Operation("j1", lambda f, u: (u.apply("equal", 0).apply("where", 0.5, u.apply("j0") - f / u),)),
    "y0": Operation("y0", lambda f, u: (-u.apply("y1"),)),
    "y1": Operation("y1", lambda f, u: (u.apply("y0") - f / u,)),
    "i0": Operation("i0", lambda f, u: (u.apply("i1"),)),
    "i1": Operation("i1", lambda f, u: (u.apply("equal", 0).apply("where", 0.5, u.apply("i0") - f / u),)),
    "k0": Operation("k0", lambda f, u: (-u.apply("k1"),)),
    "k1": Operation("k1", lambda f, u: (-u.apply("k0") - f / u,)),
    "jv": _bessel("jv", 0.5, -0.5),
    "yv": _bessel("yv", 0.5, -0.5),
    "iv": _bessel("iv", 0.5, 0.5),
    "kv": _bessel("kv", -0.5, -0.5),
    "voigt_profile": Operation("voigt_profile", _voigt_partials),
    "faddeeva_imag": Operation(_faddeeva_imag, _faddeeva_partials),
}


def _true(u: Node) -> Node:
    return u.apply("not_equal", 0)


# Functions that are written in terms of the table's.
SHORTHANDS: dict[str, Callable[..., Node]] = {
    "positive": lambda u: u,
    "square": lambda u: u**2,
    "reciprocal": lambda u: 1 / u,
    "exp2": lambda u: 2**u,
    "exp10": lambda u: 10**u,
    "deg2rad": lambda u: u * (pi / 180),
    "rad2deg": lambda u: u * (180 / pi),
    "floor_divide": lambda u, v: ((u - u.apply("remainder", v)) / v).apply("rint"),
    "clip": lambda u, low, high: u.apply("maximum", low).apply("minimum", high),
    "greater": lambda u, v: v.apply("less", u),
    "greater_equal": lambda u, v: v.apply("less_equal", u),
    "logical_and": lambda u, v: _true(u) * _true(v),
    "logical_or": lambda u, v: _true(_true(u) + _true(v)),
    "logical_not": lambda u: u.apply("equal", 0),
    "betaln": lambda u, v: u.apply("gammaln") + v.apply("gammaln") - (u + v).apply("gammaln"),
    "beta": lambda u, v: u.apply("gamma") * v.apply("gamma") / (u + v).apply("gamma"),
}

# Other spellings, from NumPy, C, R and MATLAB.
SYNONYMS = {
    "abs": "absolute",
    "fabs": "absolute",
    "ln": "log",
    "pow": "power",
    "float_power": "power",
    "mod": "remainder",
    "max": "maximum",
    "min": "minimum",
    "round": "rint",
    "ifelse": "where",
    "asin": "arcsin",
    "acos": "arccos",
    "atan": "arctan",
    "atan2": "arctan2",
    "asinh": "arcsinh",
    "acosh": "arccosh",
    "atanh": "arctanh",
    "radians": "deg2rad",
    "degrees": "rad2deg",
    "lgamma": "gammaln",
    "digamma": "psi",
    "voigt": "voigt_profile",
    "bitwise_and": "logical_and",
    "bitwise_or": "logical_or",
    "invert": "logical_not",
}


def arity_of(name: str) -> int | None:
    """The number of arguments of an operation or a shorthand, or None if there is no such function."""
    if name in SHORTHANDS:
        return SHORTHANDS[name].__code__.co_argcount
    return OPERATIONS[name].arity if name in OPERATIONS else None
