"""The 35 sums of squares of Moré, Garbow and Hillstrom, with their standard starts and known minima.

From "Testing Unconstrained Optimization Software", ACM TOMS 7 (1981), 17-41, in its order and with its symbols.
Each formula takes points as the columns of x and returns their residuals as columns, so that one call with complex
steps gives a whole Jacobian, exact to rounding.

Beside the paper's minima stand some that descents from far starts find: local minima of the trigonometric and both
Broyden functions, and limits at infinity of Powell's badly scaled, Beale's, Jennrich and Sampson's and Box's. A plateau
where the model has underflowed is not a minimum.
"""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

FACTORS = (1, 10, 100)
RELATIVE_GAP = 1e-4
ZERO_LEVEL = 1e-8
COMPLEX_STEP = 1e-40
HESSIAN_STEP = 1e-6


def solved_gap(minimum):
    """How near f must come to a minimum. It ignores f at the start, which can be 1e30 or more."""
    return RELATIVE_GAP * minimum if minimum else ZERO_LEVEL


@dataclass(frozen=True)
class Problem:
    """Far from the start the formulas overflow. They then give inf or NaN, without a warning."""

    name: str
    formula: Callable
    standard_start: tuple[float, ...]
    minima: tuple[float, ...]  # values of f: the lowest, then local minima and limits at infinity

    def start(self, factor=1):
        """A multiple of the standard start. A start at the origin moves along the diagonal instead."""
        x = np.array(self.standard_start, dtype=float)
        return factor * x if x.any() or factor == 1 else x + factor

    @np.errstate(all="ignore")
    def residuals(self, x):
        return self.formula(np.asarray(x)[:, None])[:, 0]

    @np.errstate(all="ignore")
    def jacobian(self, x):
        return self._jacobians(np.asarray(x)[None])[:, 0]

    @np.errstate(all="ignore")
    def value(self, x):
        residuals = self.residuals(x)
        return float(residuals @ residuals)

    @np.errstate(all="ignore")
    def gradient(self, x):
        return 2 * self.residuals(x) @ self.jacobian(x)

    @np.errstate(all="ignore")
    def hessian(self, x):
        """The Gauss-Newton part is exact; the residuals' own curvature comes from central differences."""
        steps = HESSIAN_STEP * np.maximum(np.abs(x), 0.01)
        ahead, behind = (self._jacobians(x + sign * np.diag(steps)) for sign in (1, -1))
        curvature = np.tensordot(self.residuals(x), ahead - behind, 1) / (2 * steps[:, None])
        jacobian = self.jacobian(x)
        return 2 * jacobian.T @ jacobian + curvature + curvature.T

    def _jacobians(self, points):
        """The Jacobian at each row of `points`, indexed by residual, point and variable."""
        count, n = points.shape
        columns = points.T[:, :, None] + 1j * COMPLEX_STEP * np.eye(n)[:, None, :]
        return self.formula(columns.reshape(n, -1)).imag.reshape(-1, count, n) / COMPLEX_STEP

    def minimum_at(self, value):
        """The known minimum that this value of f matches, or None."""
        return next((minimum for minimum in self.minima if abs(value - minimum) <= solved_gap(minimum)), None)

    def is_solved(self, value):
        return self.minimum_at(value) is not None


PROBLEMS: dict[str, Problem] = {}


def _problem(start, minima=(0,)):
    def register(formula):
        PROBLEMS[formula.__name__] = Problem(formula.__name__, formula, tuple(map(float, start)), minima)
        return formula

    return register


def _column(text):
    return np.array(text.split(), dtype=float)[:, None]


def _indices(count):
    return np.arange(1.0, count + 1)[:, None]


def _neighbours(x):
    """x[i - 1] and x[i + 1], which are zero beyond the ends."""
    edge = np.zeros_like(x[:1])
    return np.concatenate([edge, x[:-1]]), np.concatenate([x[1:], edge])


def _mesh(n):
    return _indices(n) / (n + 1)


BARD_Y = _column(".14 .18 .22 .25 .29 .32 .35 .39 .37 .58 .73 .96 1.34 2.10 4.39")
GAUSSIAN_Y = _column(".0009 .0044 .0175 .0540 .1295 .2420 .3521 .3989 .3521 .2420 .1295 .0540 .0175 .0044 .0009")
MEYER_Y = _column("34780 28610 23650 19630 16370 13720 11540 9744 8261 7030 6005 5147 4427 3820 3307 2872")
KOWALIK_Y = _column(".1957 .1947 .1735 .1600 .0844 .0627 .0456 .0342 .0323 .0235 .0246")
KOWALIK_U = _column("4 2 1 .5 .25 .167 .125 .1 .0833 .0714 .0625")
OSBORNE_1_Y = _column(
    """.844 .908 .932 .936 .925 .908 .881 .850 .818 .784 .751 .718 .685 .658 .628 .603 .580 .558 .538 .522 .506 .490
    .478 .467 .457 .448 .438 .431 .424 .420 .414 .411 .406"""
)
OSBORNE_2_Y = _column(
    """1.366 1.191 1.112 1.013 .991 .885 .831 .847 .786 .725 .746 .679 .608 .655 .616 .606 .602 .626 .651 .724 .649
    .649 .694 .644 .624 .661 .612 .558 .533 .495 .500 .423 .395 .375 .372 .391 .396 .405 .428 .429 .523 .562 .607
    .653 .672 .708 .633 .668 .645 .632 .591 .559 .597 .625 .739 .710 .729 .720 .636 .581 .428 .292 .162 .098 .054"""
)
SIZE = 10  # variables, where the paper leaves the number open
LINEAR_ROWS = 20
MESH_START = (_mesh(SIZE) * (_mesh(SIZE) - 1)).ravel()


@_problem((-1.2, 1))
def rosenbrock(x):
    return np.concatenate([10 * (x[1::2] - x[::2] ** 2), 1 - x[::2]])


@_problem((0.5, -2), (0, 48.9842))
def freudenstein_roth(x):
    x1, x2 = x
    return np.array([-13 + x1 + ((5 - x2) * x2 - 2) * x2, -29 + x1 + ((x2 + 1) * x2 - 14) * x2])


@_problem((0, 1), (0, 1e-8))
def powell_badly_scaled(x):
    x1, x2 = x
    return np.array([1e4 * x1 * x2 - 1, np.exp(-x1) + np.exp(-x2) - 1.0001])


@_problem((1, 1))
def brown_badly_scaled(x):
    x1, x2 = x
    return np.array([x1 - 1e6, x2 - 2e-6, x1 * x2 - 2])


@_problem((1, 1), (0, 0.452009))
def beale(x):
    x1, x2 = x
    return np.array([1.5 - x1 * (1 - x2), 2.25 - x1 * (1 - x2**2), 2.625 - x1 * (1 - x2**3)])


@_problem((0.3, 0.4), (124.362, 259.580))
def jennrich_sampson(x):
    i = _indices(10)
    return 2 + 2 * i - np.exp(i * x[0]) - np.exp(i * x[1])


@_problem((-1, 0, 0))
def helical_valley(x):
    x1, x2, x3 = x
    theta = np.arctan(x2 / x1) / (2 * np.pi) + 0.5 * (x1.real < 0)
    return np.array([10 * (x3 - 10 * theta), 10 * (np.sqrt(x1**2 + x2**2) - 1), x3])


@_problem((1, 1, 1), (8.21487e-3, 17.4286))
def bard(x):
    u = _indices(15)
    v = 16 - u
    return BARD_Y - x[0] - u / (v * x[1] + np.minimum(u, v) * x[2])


@_problem((0.4, 1, 0), (1.12793e-8,))
def gaussian(x):
    t = (8 - _indices(15)) / 2
    return x[0] * np.exp(-x[1] * (t - x[2]) ** 2 / 2) - GAUSSIAN_Y


@_problem((0.02, 4000, 250), (87.9458,))
def meyer(x):
    t = 45 + 5 * _indices(16)
    return x[0] * np.exp(x[1] / (t + x[2])) - MEYER_Y


@_problem((5, 2.5, 0.15))
def gulf(x):
    t = _indices(99) / 100
    offset = 25 + (-50 * np.log(t)) ** (2 / 3) - x[1]
    distance = offset * np.sign(offset.real)  # abs would drop the complex step
    return np.exp(-(distance ** x[2]) / x[0]) - t


@_problem((0, 10, 20), (0, 7.55887e-2))
def box_3d(x):
    t = _indices(10) / 10
    return np.exp(-t * x[0]) - np.exp(-t * x[1]) - x[2] * (np.exp(-t) - np.exp(-10 * t))


@_problem((3, -1, 0, 1))
def powell_singular(x):
    x1, x2, x3, x4 = (x[first::4] for first in range(4))
    return np.concatenate([x1 + 10 * x2, 5**0.5 * (x3 - x4), (x2 - 2 * x3) ** 2, 10**0.5 * (x1 - x4) ** 2])


@_problem((-3, -1, -3, -1))
def wood(x):
    x1, x2, x3, x4 = x
    valleys = [10 * (x2 - x1**2), 1 - x1, 90**0.5 * (x4 - x3**2), 1 - x3]
    return np.array([*valleys, 10**0.5 * (x2 + x4 - 2), (x2 - x4) / 10**0.5])


@_problem((0.25, 0.39, 0.415, 0.39), (3.07505e-4, 1.02734e-3))
def kowalik_osborne(x):
    u = KOWALIK_U
    return KOWALIK_Y - x[0] * (u**2 + u * x[1]) / (u**2 + u * x[2] + x[3])


@_problem((25, 5, -5, -1), (85822.2,))
def brown_dennis(x):
    t = _indices(20) / 5
    return (x[0] + t * x[1] - np.exp(t)) ** 2 + (x[2] + x[3] * np.sin(t) - np.cos(t)) ** 2


@_problem((0.5, 1.5, -1, 0.01, 0.02), (5.46489e-5,))
def osborne_1(x):
    t = 10 * (_indices(33) - 1)
    return OSBORNE_1_Y - x[0] - x[1] * np.exp(-t * x[3]) - x[2] * np.exp(-t * x[4])


@_problem((1, 2, 1, 1, 1, 1), (0, 5.65565e-3))
def biggs_exp6(x):
    t = _indices(13) / 10
    y = np.exp(-t) - 5 * np.exp(-10 * t) + 3 * np.exp(-4 * t)
    return x[2] * np.exp(-t * x[0]) - x[3] * np.exp(-t * x[1]) + x[5] * np.exp(-t * x[4]) - y


@_problem((1.3, 0.65, 0.65, 0.7, 0.6, 3, 5, 7, 2, 4.5, 5.5), (4.01377e-2,))
def osborne_2(x):
    t = (_indices(65) - 1) / 10
    peaks = sum(x[k] * np.exp(-((t - x[k + 7]) ** 2) * x[k + 4]) for k in (1, 2, 3))
    return OSBORNE_2_Y - x[0] * np.exp(-t * x[4]) - peaks


@_problem([0] * 9, (1.39976e-6,))
def watson(x):
    powers = np.vander(np.arange(1, 30) / 29, len(x), increasing=True)
    slope = powers[:, :-1] @ (_indices(len(x) - 1) * x[1:])
    return np.concatenate([slope - (powers @ x) ** 2 - 1, [x[0], x[1] - x[0] ** 2 - 1]])


@_problem((-1.2, 1) * (SIZE // 2))
def extended_rosenbrock(x):
    return rosenbrock(x)


@_problem((3, -1, 0, 1) * 3)
def extended_powell_singular(x):
    return powell_singular(x)


@_problem(range(1, SIZE + 1), (7.08765e-5,))
def penalty_1(x):
    return np.concatenate([1e-5**0.5 * (x - 1), [(x**2).sum(axis=0) - 0.25]])


@_problem([0.5] * SIZE, (2.93660e-4,))
def penalty_2(x):
    j = _indices(len(x))
    growth, wanted = np.exp(x / 10), np.exp(j / 10)
    pairs = growth[1:] + growth[:-1] - wanted[1:] - wanted[:-1]
    singles = growth[1:] - np.exp(-0.1)
    return np.concatenate([x[:1] - 0.2, 1e-5**0.5 * pairs, 1e-5**0.5 * singles, j[::-1].T @ x**2 - 1])


@_problem(1 - np.arange(1, SIZE + 1) / SIZE)
def variably_dimensioned(x):
    total = _indices(len(x)).T @ (x - 1)
    return np.concatenate([x - 1, total, total**2])


@_problem([1 / SIZE] * SIZE, (0, 2.79506e-5, 4.21863e-5))
def trigonometric(x):
    drop = 1 - np.cos(x)
    return drop.sum(axis=0) + _indices(len(x)) * drop - np.sin(x)


@_problem([0.5] * SIZE, (0, 1))
def brown_almost_linear(x):
    return np.concatenate([x[:-1] + x.sum(axis=0) - (len(x) + 1), [x.prod(axis=0) - 1]])


@_problem(MESH_START)
def discrete_boundary_value(x):
    t = _mesh(len(x))
    before, after = _neighbours(x)
    return 2 * x - before - after + t[0] ** 2 * (x + t + 1) ** 3 / 2


@_problem(MESH_START)
def discrete_integral_equation(x):
    t = _mesh(len(x))
    kernel = np.minimum(t, t.T) * (1 - np.maximum(t, t.T))
    return x + t[0] * (kernel @ (x + t + 1) ** 3) / 2


@_problem([-1] * SIZE, (0, 1.02865))
def broyden_tridiagonal(x):
    before, after = _neighbours(x)
    return (3 - 2 * x) * x - before - 2 * after + 1


@_problem([-1] * SIZE, (0, 2.68022, 3.05728))
def broyden_banded(x):
    i = _indices(len(x))
    band = (i - 5 <= i.T) & (i + 1 >= i.T) & (i != i.T)
    return x * (2 + 5 * x**2) + 1 - band @ (x * (1 + x))


@_problem([1] * SIZE, (LINEAR_ROWS - SIZE,))
def linear_full_rank(x):
    return np.eye(LINEAR_ROWS, len(x)) @ x - 2 * x.sum(axis=0) / LINEAR_ROWS - 1


@_problem([1] * SIZE, (LINEAR_ROWS * (LINEAR_ROWS - 1) / (2 * (2 * LINEAR_ROWS + 1)),))
def linear_rank_1(x):
    return _indices(LINEAR_ROWS) * (_indices(len(x)).T @ x) - 1


@_problem([1] * SIZE, ((LINEAR_ROWS**2 + 3 * LINEAR_ROWS - 6) / (2 * (2 * LINEAR_ROWS - 3)),))
def linear_rank_1_with_zeros(x):
    row_weights = _indices(LINEAR_ROWS) - 1
    row_weights[-1] = 0
    return row_weights * (_indices(len(x))[1:-1].T @ x[1:-1]) - 1


@_problem(_mesh(8).ravel(), (3.51687e-3,))
def chebyquad(x):
    means = np.polynomial.chebyshev.chebvander(2 * x - 1, len(x)).mean(axis=0).T[1:]
    integrals = [[0 if i % 2 else 1 / (1 - i * i)] for i in range(1, len(x) + 1)]
    return means - integrals
