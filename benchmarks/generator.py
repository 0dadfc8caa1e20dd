"""Draw random, well-posed fitting problems from a model family, in random units.

A case is drawn and polished in natural units, where everything is of order one and SciPy is reliable. Each
parameter knows its dimension, so the data and the best fit then move exactly into the units of the case.
"""

import math
import zlib
from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np
from cases import Case, model_function, stack_predictors
from scipy.optimize import least_squares

MOST_POINTS = 1000
LEAST_NOISE, MOST_NOISE = 0.002, 0.1  # as fractions of the curve's range
UNIT_RANGE = (1e-7, 1e7)
SHIFT_RANGE = (3, 3000)  # in spans of x
SHIFTED_SHARE = 0.4
SIGMA_SHARE = 0.25
LARGEST_ERROR = 0.2  # a parameter's standard error, as a fraction of its size
MOST_DRAWS = 200

# A number, or a function of the natural parameters.
Coefficient = float | Callable[[dict[str, float]], float]


class Units(NamedTuple):
    """The first predictor becomes x*(natural + shift), a second z*natural, and the response y*natural."""

    x: float
    y: float
    z: float
    shift: float


@dataclass(frozen=True)
class Parameter:
    """A parameter's natural range, and the powers of the units x, y and z in its dimension."""

    low: float
    high: float
    x: Coefficient = 0
    y: Coefficient = 0
    z: Coefficient = 0
    per_shift: Coefficient = 0  # what it gains as the data moves along x by one
    is_scale: bool = True  # drawn evenly in its logarithm, and judged by its relative error
    either_sign: bool = False
    log_base: float | None = None  # the parameter is the logarithm of a quantity with that dimension
    is_smooth: bool = True

    def draw(self, rng):
        if not self.is_scale:
            return rng.uniform(self.low, self.high)
        sign = rng.choice([-1, 1]) if self.either_sign else math.copysign(1, self.low)
        return float(sign) * _log_uniform(rng, *sorted([abs(self.low), abs(self.high)]))

    def size(self, value):
        return abs(value) if self.is_scale else self.high - self.low

    def convert(self, value, natural, units):
        x, y, z, per_shift = (c(natural) if callable(c) else c for c in (self.x, self.y, self.z, self.per_shift))
        factor = units.x**x * units.y**y * units.z**z
        if self.log_base:
            return value + math.log(factor, self.log_base)
        return (value + per_shift * units.shift) * factor


def scale(low, high, **dimension):
    """A magnitude, such as `scale(1, 5, x=1, y=1)` for an area. With no dimension, a pure number."""
    return Parameter(low, high, **dimension)


def offset(low, high, **dimension):
    """A value for which zero is nothing special."""
    return Parameter(low, high, is_scale=False, **dimension)


def height(low=0.5, high=2.0):
    return scale(low, high, y=1)


def signed_height(low=0.5, high=2.0):
    return scale(low, high, y=1, either_sign=True)


def area(low, high):
    return scale(low, high, x=1, y=1)


def length(low, high):
    return scale(low, high, x=1)


def rate(low, high):
    return scale(low, high, x=-1)


def level(low=-1.0, high=2.0):
    return offset(low, high, y=1)


def slope(low=-1.0, high=1.0):
    return offset(low, high, x=-1, y=1)


def intercept(slope_name):
    return offset(-1, 2, y=1, per_shift=lambda p: -p[slope_name])


def position(low, high):
    return offset(low, high, x=1, per_shift=1)


def edge(low, high):
    """The position of a jump, which has no derivative and no standard error."""
    return replace(position(low, high), is_smooth=False)


def phase(angular_frequency=None):
    """A phase. Given the frequency that it goes with, it absorbs a shift of x."""
    per_shift = (lambda p: -angular_frequency(p)) if angular_frequency else 0
    return offset(-math.pi, math.pi, per_shift=per_shift)


class Axis(NamedTuple):
    """The natural range of a predictor, and the ways in which it may be sampled."""

    low: float
    high: float
    spacings: tuple[str, ...] = ("even", "random")

    def sample(self, rng, count):
        match rng.choice(self.spacings):
            case "even":
                return np.linspace(self.low, self.high, count)
            case "random":
                return np.sort(rng.uniform(self.low, self.high, count))
            case "shuffled":
                return rng.uniform(self.low, self.high, count)
            case "log":
                return np.geomspace(self.low or self.high / 1000, self.high, count)
            case "replicates":
                return np.resize(np.geomspace(self.low, self.high, max(count // 3, 10)), count)
            case "seasons":
                return self._in_seasons(rng, count)
            case unknown:
                raise ValueError(f"Unknown spacing {unknown}.")

    def _in_seasons(self, rng, count, seasons=5, observed=0.6):
        """Regular gaps, as in astronomy, which give every frequency strong side lobes."""
        times = np.sort(rng.integers(seasons, size=count) + rng.uniform(0, observed, count))
        return self.low + (self.high - self.low) * times / (seasons - 1 + observed)


UNIT_INTERVAL = Axis(0, 1)
CENTRED = Axis(-1, 1)
TIMES = Axis(0, 1, ("even", "random", "log"))
LOG_TIMES = Axis(0, 1, ("log",))
OBSERVATIONS = Axis(0, 1, ("even", "random", "seasons"))
DOSES = Axis(1e-3, 1e3, ("log", "replicates"))
DECADES = Axis(0.1, 10, ("even", "random", "log"))


class Family:
    """A formula with the ranges of its parameters. `shifts` says that it can absorb a shift of x."""

    def __init__(self, name, formula, axes=UNIT_INTERVAL, /, *, shifts=False, points=20, **parameters):
        self.name = name
        self.formula = formula
        self.axes = axes if isinstance(axes, dict) else {"x": axes}
        self.shifts = shifts
        self.fewest_points = points
        self.parameters = parameters
        self._is_smooth = np.array([parameter.is_smooth for parameter in parameters.values()])

    def __repr__(self):
        return f"Family({self.name!r})"

    def case(self, seed):
        """The case for a seed. It does not depend on which other families exist."""
        rng = np.random.default_rng([zlib.crc32(self.name.encode()), seed])
        for _ in range(MOST_DRAWS):
            if natural := self._draw_natural(rng):
                return replace(self._convert(natural, self._draw_units(rng)), seed=seed)
        raise RuntimeError(f"The ranges of {self.name} give no well-posed case.")

    def _draw_natural(self, rng):
        """A polished case in natural units, or None if the data would not determine the parameters."""
        count = round(_log_uniform(rng, self.fewest_points, MOST_POINTS))
        predictors = {name: axis.sample(rng, count) for name, axis in self.axes.items()}
        truth = {name: parameter.draw(rng) for name, parameter in self.parameters.items()}
        model = model_function(self.formula, tuple(predictors), tuple(truth))
        with np.errstate(all="ignore"):
            curve = model(stack_predictors(predictors), *truth.values())
        has_sigma = rng.random() < SIGMA_SHARE
        spread = np.ptp(curve) * (_uneven_noise(rng, curve) if has_sigma else np.ones(count))
        exact = Case(self.name, self.formula, predictors, curve, truth, rss=0.0, sigma=spread)
        most_noise = min(self._tolerable_noise(exact), MOST_NOISE)
        if not most_noise > LEAST_NOISE:
            return None
        sigma = spread * _log_uniform(rng, LEAST_NOISE, most_noise)
        return self._polish(replace(exact, y=rng.normal(curve, sigma), sigma=sigma if has_sigma else None))

    def _moves(self, params):
        """One row for each smooth parameter, which changes it by its own size."""
        sizes = [self.parameters[name].size(value) for name, value in params.items()]
        return np.diag(sizes)[self._is_smooth]

    def _tolerable_noise(self, exact):
        """The multiple of `exact.sigma` at which the least certain parameter has `LARGEST_ERROR`."""
        jacobian = _jacobian(exact, np.array(list(exact.params.values())), self._moves(exact.params))
        if not np.isfinite(jacobian).all():
            return 0.0
        _, singular_values, directions = np.linalg.svd(jacobian, full_matrices=False)
        if singular_values[-1] <= 1e-8 * singular_values[0]:
            return 0.0
        return LARGEST_ERROR / np.linalg.norm(directions.T / singular_values, axis=1).max()

    def _polish(self, case):
        """Descend from the true parameters. None if the noise moves the minimum far from them."""
        truth = np.array(list(case.params.values()))
        moves = self._moves(case.params)
        found = least_squares(
            lambda amounts: case.residuals(truth + amounts @ moves),
            np.zeros(len(moves)),
            lambda amounts: _jacobian(case, truth + amounts @ moves, moves),
            method="lm",
            x_scale="jac",
            ftol=1e-13,
            xtol=1e-13,
            gtol=1e-13,
            max_nfev=100,
        )
        if not (found.success and np.abs(found.x).max() < 4 * LARGEST_ERROR):
            return None
        best = dict(zip(case.params, (truth + found.x @ moves).tolist(), strict=True))
        return replace(case, params=best, rss=2 * found.cost)

    def _draw_units(self, rng):
        x, y, z = (_log_uniform(rng, *UNIT_RANGE) for _ in range(3))
        axis = next(iter(self.axes.values()))
        is_shifted = self.shifts and rng.random() < SHIFTED_SHARE
        return Units(x, y, z, (axis.high - axis.low) * _log_uniform(rng, *SHIFT_RANGE) if is_shifted else 0.0)

    def _convert(self, natural, units):
        (first, x), *others = natural.predictors.items()
        case = replace(
            natural,
            predictors={first: units.x * (x + units.shift)} | {name: units.z * z for name, z in others},
            y=units.y * natural.y,
            sigma=None if natural.sigma is None else units.y * natural.sigma,
            params={
                name: self.parameters[name].convert(value, natural.params, units)
                for name, value in natural.params.items()
            },
        )
        rss = case.rss_at(case.params)
        expected = natural.rss * (units.y**2 if natural.sigma is None else 1)
        if not math.isclose(rss, expected, rel_tol=1e-6):
            raise RuntimeError(f"The dimensions of {self.name} are wrong: its rss changes with the units.")
        return replace(case, rss=rss)


def by_name(*families):
    return {family.name: family for family in families}


def numbered(term, count):
    """The sum of `count` copies of a term, in which # stands for the number of the copy."""
    return " + ".join(term.replace("#", str(number)) for number in range(1, count + 1))


def in_a_row(count, low, high, *, centre, **others):
    """Parameters for `numbered` peaks: one centre in each equal part of a range, and the others alike."""
    cell = (high - low) / count
    parameters = {}
    for index in range(count):
        parameters |= {f"{name}{index + 1}": parameter for name, parameter in others.items()}
        parameters[f"{centre}{index + 1}"] = position(low + cell * (index + 0.2), low + cell * (index + 0.8))
    return parameters


def _jacobian(case, values, moves, step=1e-6):
    """Central differences of the residuals along each of the moves."""
    ahead, behind = (case.residuals((values + side * moves).T[..., None]) for side in (step, -step))
    return (ahead - behind).T / (2 * step)


def _log_uniform(rng, low, high):
    return math.exp(rng.uniform(math.log(low), math.log(high)))


def _uneven_noise(rng, curve):
    """Relative sizes of error bars: growing with the signal, as for counts, or different at every point."""
    if rng.random() < 0.5:
        return np.sqrt(0.02 + np.abs(curve) / np.abs(curve).max())
    return np.exp(rng.uniform(-1.5, 0, len(curve)))
