"""Constrained problems with published minima (Hock and Schittkowski's, and engineering designs), and awkward starts."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.optimize import Bounds, LinearConstraint, NonlinearConstraint, rosen

import thalweg as tw

INF = np.inf


def at_least_zero(function):
    return NonlinearConstraint(function, 0, INF)


def zero(function):
    return NonlinearConstraint(function, 0, 0)


def spring(x):
    d, coil, turns = x
    shear = (4 * coil**2 - d * coil) / (12566 * (coil * d**3 - d**4)) + 1 / (5108 * d**2)
    return [coil**3 * turns / (71785 * d**4) - 1, 1 - shear, 140.45 * d / (coil**2 * turns) - 1, 1 - (d + coil) / 1.5]


def exchanger(x):
    return [
        1 - 0.0025 * (x[3] + x[5]),
        1 - 0.0025 * (x[4] + x[6] - x[3]),
        1 - 0.01 * (x[7] - x[4]),
        x[0] * x[5] - 833.33252 * x[3] - 100 * x[0] + 83333.333,
        x[1] * x[6] - 1250 * x[4] - x[1] * x[3] + 1250 * x[3],
        x[2] * x[7] - 1250000 - x[2] * x[4] + 2500 * x[4],
    ]


def rosen_suzuki(x):
    return [
        8 - x @ x - x @ [1, -1, 1, -1],
        10 - x**2 @ [1, 2, 1, 2] + x[0] + x[3],
        5 - x**2 @ [2, 1, 1, 0] - x @ [2, -1, 0, -1],
    ]


def vessel(x):
    volume = np.pi * x[2] ** 2 * (x[3] + 4 / 3 * x[2])
    return [x[0] - 0.0193 * x[2], x[1] - 0.00954 * x[2], volume - 1296000]


# The objective, constraints, bounds, a start, and the minimum
PROBLEMS = {
    "hs6": (lambda x: (1 - x[0]) ** 2, zero(lambda x: 10 * (x[1] - x[0] ** 2)), None, [-1.2, 1], 0),
    "hs7": (
        lambda x: np.log1p(x[0] ** 2) - x[1],
        zero(lambda x: (1 + x[0] ** 2) ** 2 + x[1] ** 2 - 4),
        None,
        [2, 2],
        -(3**0.5),
    ),
    "hs10": (
        lambda x: x[0] - x[1],
        at_least_zero(lambda x: 1 - 3 * x[0] ** 2 + 2 * x[0] * x[1] - x[1] ** 2),
        None,
        [-10, 10],
        -1,
    ),
    "hs29": (lambda x: -np.prod(x), at_least_zero(lambda x: 48 - x**2 @ [1, 2, 4]), None, [1, 1, 1], -16 * 2**0.5),
    "hs39": (
        lambda x: -x[0],
        zero(lambda x: [x[1] - x[0] ** 3 - x[2] ** 2, x[0] ** 2 - x[1] - x[3] ** 2]),
        None,
        [2] * 4,
        -1,
    ),
    "hs43": (lambda x: x**2 @ [1, 1, 2, 1] + x @ [-5, -5, -21, 7], at_least_zero(rosen_suzuki), None, [0] * 4, -44),
    "hs106": (
        lambda x: x[:3].sum(),
        at_least_zero(exchanger),
        [(100, 1e4)] + [(1e3, 1e4)] * 2 + [(10, 1e3)] * 5,
        [5000, 5000, 5000, 200, 350, 150, 225, 425],
        7049.24802053,
    ),
    "spring": (
        lambda x: (x[2] + 2) * x[1] * x[0] ** 2,
        at_least_zero(spring),
        [(0.05, 2), (0.25, 1.3), (2, 15)],
        [1, 0.7, 8],
        0.0126652328,
    ),
    "vessel": (
        lambda x: 0.6224 * x[0] * x[2] * x[3] + 1.7781 * x[1] * x[2] ** 2 + x[0] ** 2 * (3.1661 * x[3] + 19.84 * x[2]),
        at_least_zero(vessel),
        [(0, 99)] * 2 + [(10, 200)] * 2,
        [50, 50, 100, 100],
        5885.3327736,
    ),
    "zero": (lambda x: np.sum((x - 1) ** 2), at_least_zero(lambda x: 1 - np.exp(x.sum())), None, [3, -7], 2),
}
DISC = at_least_zero(lambda x: 1 - x @ x)


@pytest.mark.parametrize("name", PROBLEMS)
@pytest.mark.parametrize("wrap", [lambda f: f, tw.jit], ids=["plain", "jit"])
def test_from_the_start(name, wrap):
    f, rules, bounds, start, best = PROBLEMS[name]
    result = tw.minimize(wrap(f), start, bounds=bounds, constraints=rules)
    assert result.success and result.fun == pytest.approx(best, rel=1e-7, abs=1e-12)


@pytest.mark.parametrize("name", ["hs106", "spring", "vessel"])
def test_with_no_start(name):
    f, rules, bounds, _, best = PROBLEMS[name]
    result = tw.minimize(f, bounds=bounds, constraints=rules, rng=0, max_evals=25_000)
    assert result.success and result.fun == pytest.approx(best, rel=1e-7)


@pytest.mark.parametrize("distance", [1e-3, 1e3, 3e3, 1e6])
@pytest.mark.parametrize("limit", [None, 1e10, 1e15, 1e20])
def test_neither_a_far_start_nor_wide_bounds_matter(distance, limit):
    options = {"x0": [distance, -0.3 * distance], "bounds": (limit and -limit, limit)}
    result = tw.minimize(lambda x: np.sum((x - [3, 4]) ** 2), constraints=zero(lambda x: x @ x - 1), **options)
    assert result.success and result.x == pytest.approx([0.6, 0.8]) and result.violation < 1e-11
    result = tw.minimize(np.sum, constraints=DISC, **options)
    assert result.success and result.fun == pytest.approx(-(2**0.5)) and result.violation < 1e-11
    clash = at_least_zero(lambda x: [1 - x.sum(), x.sum() - 1.1])
    assert tw.minimize(lambda x: x @ x, constraints=clash, **options).status == "infeasible"


@pytest.mark.parametrize("start", [[0, 0], [0.9, 0.1], [-0.5, 0.6], [0.1, -0.95]])
def test_an_objective_that_is_nan_outside_its_constraint(start):
    result = tw.minimize(lambda x: x[0] + 2 * x[1] if x @ x <= 1 else np.nan, start, constraints=DISC)
    assert result.success and result.fun == pytest.approx(-(5**0.5))


def test_faults_of_the_constraints_are_told_apart():
    assert tw.minimize(lambda x: x[0], [1, 2], constraints=zero(lambda x: x[0] - x[1])).status == "diverged"
    assert "A constraint is NaN" in tw.minimize(np.sum, [1, 2], constraints=zero(lambda x: np.nan)).message
    assert tw.minimize(np.sum, [0, 0], constraints=[DISC, at_least_zero(lambda x: INF)]).success
    with pytest.raises(tw.InputError, match="True or False"):
        tw.minimize(np.sum, [1, 2], constraints={"type": "ineq", "fun": lambda x: x[0] > 0.5})


@pytest.mark.parametrize("name", PROBLEMS)
def test_a_smooth_problem_takes_few_evaluations(name):
    f, rules, bounds, start, _ = PROBLEMS[name]
    size = len(start)
    assert tw.minimize(f, start, bounds=bounds, constraints=rules).nfev < 50 * (size + 1) + 2 * size**2


@given(st.integers(0, 10**6), st.integers(2, 12), st.sampled_from([1, 3, 300]), st.booleans())
def test_a_quadratic_programme_ends_where_its_multipliers_were_planted(seed, size, count, is_repeated):
    rng = np.random.default_rng(seed)
    root, best, normals = rng.normal(size=(2 * size, size)), rng.normal(size=size), rng.normal(size=(count, size))
    is_held, is_low = np.arange(count) < size // 2, np.arange(size) == size - 1
    slope = is_low * rng.uniform(0.1, 2) - (is_held * rng.uniform(0.1, 2, count)) @ normals
    limits = normals @ best + ~is_held * rng.uniform(0.1, 2, count)
    rules = [LinearConstraint(normals, np.where(np.arange(count), -INF, limits), limits)] * (1 + is_repeated)
    lower = best - 3 * ~is_low

    def f(x):
        return np.sum((root @ (x - best)) ** 2) + slope @ (x - best)

    result = tw.minimize(f, lower + 5 * rng.random(size), bounds=Bounds(lower, INF), constraints=rules)
    assert result.success and result.x == pytest.approx(best, abs=1e-5)
    assert is_repeated or result.nfev < 60 * (size + 1) + 2 * size**2


def test_a_saddle_that_symmetry_leads_to_is_left():
    result = tw.minimize(lambda x: x[2] - x[0] ** 2, [0, 0.3, 0.5], constraints=zero(lambda x: x @ x - 1))
    assert result.success and result.fun == pytest.approx(-1.25)


@pytest.mark.parametrize("grad", [None, np.ones_like])
def test_every_budget_is_kept_and_gives_no_false_success(grad):
    for budget in range(1, 70):
        calls = []
        f = lambda x, calls=calls: calls.append(x) or x.sum()  # noqa: E731
        result = tw.minimize(f, [0.3, -0.1], grad=grad, constraints=DISC, max_evals=budget)
        assert len(calls) == result.nfev <= budget
        assert result.status == "max_evals" or (result.success and result.fun == pytest.approx(-(2**0.5)))
    assert result.success


def test_a_wrong_jacobian_gives_no_false_success():
    rule = {"type": "ineq", "fun": lambda x: 1 - x @ x, "jac": lambda x: -2 * x * [1, 3]}
    for wrap in (lambda f: f, tw.jit):
        result = tw.minimize(wrap(lambda x: x[0] + x[1]), [0.3, -0.1], constraints=rule)
        assert not result.success or result.fun == pytest.approx(-(2**0.5))


def valley(x):
    return 100 * (x[1] - x[0] ** 2) ** 2 + (1 - x[0]) ** 2


# An objective, a constraint that is at least zero, and the least value
PLACED = {
    "plane": (lambda x: x @ [3, 4], lambda x: 1 - x @ x, -5),
    "bowl": (lambda x: np.sum((x - [3, 4]) ** 2), lambda x: 1 - x @ x, 16),
    "valley": (valley, lambda x: 1 - x @ x, 0.0456748087),
    "inside": (valley, lambda x: 4 - x.sum(), 0),
    "growth": (lambda x: np.exp(x).sum(), lambda x: x[0] + 2 * x[1] - 1, 3 * np.exp((1 - 2 * np.log(2)) / 3)),
}


@pytest.mark.parametrize("name", PLACED)
@pytest.mark.parametrize("start", [[0, 0], [0.5, 0]])
@pytest.mark.parametrize(
    ("origin", "unit"),
    [(100, 1), (1e3, 1), ([5e5, 5e6], 1), ([0, 1e6], 1), (0, 1e-8), (0, 1e-15), (0, [1, 1e-10]), (0, [1e-10, 1])],
)
def test_neither_origins_nor_units_matter(name, start, origin, unit):
    f, g, best = PLACED[name]
    rule = at_least_zero(lambda x: g((x - origin) / unit))
    result = tw.minimize(lambda x: f((x - origin) / unit), np.multiply(start, unit) + origin, constraints=rule)
    rounding = 1e-12 * (10 + np.max(origin))
    assert result.success and result.fun == pytest.approx(best, abs=1e-7 + 10 * rounding)
    assert result.violation <= rounding


@pytest.mark.parametrize("name", ["plane", "bowl", "valley", "inside"])
def test_a_narrow_minimum_far_from_its_start(name):
    f, g, best = PLACED[name]
    result = tw.minimize(lambda x: f(x - 1e4), [0, 0], constraints=at_least_zero(lambda x: g(x - 1e4)))
    assert result.success and result.fun == pytest.approx(best, abs=1e-7)


def test_the_tip_of_a_cone():
    cone = at_least_zero(lambda x: x[2] - np.hypot(x[0], x[1]))
    result = tw.minimize(lambda x: x[2] + 0.1 * x[0], [1, 1, 3], constraints=cone)
    assert result.success and result.fun == pytest.approx(0, abs=1e-7)


def test_messages_blame_the_constraint_that_is_at_fault():
    result = tw.minimize(np.sum, [0, 1], bounds=[(0, 9)] * 2, constraints=at_least_zero(lambda x: np.log(x).sum()))
    assert "A constraint is NaN or infinite" in result.message
    rule = {"type": "eq", "fun": lambda x: x[0] + 2 * x[1] - 1, "jac": lambda x: [1, 1]}
    assert "constraint's jac" in tw.minimize(lambda x: x @ x, [3, 1], grad=lambda x: 2 * x, constraints=rule).message


@pytest.mark.parametrize(
    ("f", "g", "start"),
    [
        (
            lambda x: (x[0] - x[1]) ** 2 + (x[1] - x[2]) ** 4,
            lambda x: (1 + x[1] ** 2) * x[0] + x[2] ** 4 - 3,
            [-2.6, 2, 2],
        ),
        (lambda x: np.sum((x - 1) ** 4), lambda x: x @ x - 3, [2, 0.3, 1.4]),
        (lambda x: np.sum(x**4), lambda x: x[0] + np.sin(x[1]) - x[2], [2, 0.3, 1.4]),
        (lambda x: (x[0] - 1) ** 2 + (x[1] - 1) ** 4 + (x[2] - 1) ** 6, lambda x: x[0] ** 2 * x[1] - x[2], [2, 3, 0.5]),
    ],
)
def test_a_flat_minimum_that_no_constraint_presses_on(f, g, start):
    result = tw.minimize(f, start, constraints=zero(g))
    assert result.success and result.fun < 1e-10 and result.nfev < 5000


@pytest.mark.parametrize("radius", [0.55, 0.7, 0.9, 1.0, 1.1, 1.25])
def test_huge_units_from_a_start_at_zero(radius):
    def least(unit):
        ball = at_least_zero(lambda x: radius - (x / unit) @ (x / unit))
        return tw.minimize(lambda x: rosen(x / unit), np.zeros(4), constraints=ball)

    assert (huge := least(1e10)).success and huge.fun == pytest.approx(least(1).fun, rel=1e-7)


@pytest.mark.parametrize("start", [[0, 0], [0.5, -1], [-3, 2]])
def test_an_objective_that_is_nan_beyond_a_straight_constraint(start):
    rule = at_least_zero(lambda x: 2 - x.sum())
    result = tw.minimize(lambda x: np.sum((x - 2) ** 2) if x.sum() <= 2 else np.nan, start, constraints=rule)
    assert result.success and result.fun == pytest.approx(2)


def test_a_start_on_a_saddle_is_soon_left():
    result = tw.minimize(lambda x: -x[0] * x[1], [0, 0], constraints=at_least_zero(lambda x: 2 - x @ x), max_evals=1500)
    assert result.success and result.fun == pytest.approx(-1)
