"""The engine's own elementary functions, against extended precision."""

import math

import numpy as np
import pytest
from numpy.testing import assert_allclose
from support import on_tape

from thalweg.expr.graph import Graph

SIZE = 20_000
RNG = np.random.default_rng(0)
ANGLES = {
    "small": RNG.choice([-1, 1], SIZE) * 10.0 ** RNG.uniform(-300, 0, SIZE),
    "a few turns": RNG.uniform(-20, 20, SIZE),
    "many turns": RNG.uniform(-4.9e7, 4.9e7, SIZE),
    "beside zeros": RNG.integers(1, 3 * 10**7, SIZE) * (np.pi / 2),
    "huge": 10.0 ** RNG.uniform(7, 300, SIZE),
}
RANGES = {
    "exp": {
        "small": ANGLES["small"],
        "ordinary": RNG.uniform(-20, 20, SIZE),
        "whole range": RNG.uniform(-708, 709.78, SIZE),
        "denormal results": RNG.uniform(-746, -708, SIZE),
    },
    "log": {
        "beside one": 1 + RNG.choice([-0.5, 1], SIZE) * 10.0 ** RNG.uniform(-16, 0, SIZE),
        "ordinary": RNG.uniform(0.01, 10, SIZE),
        "whole range": 10.0 ** RNG.uniform(-299, 299, SIZE),
        "denormal": 10.0 ** RNG.uniform(-323, -300, SIZE),
    },
    "tanh": {"small": ANGLES["small"], "ordinary": RNG.uniform(-1, 1, SIZE), "far": RNG.uniform(-25, 25, SIZE)},
    "sin": ANGLES,
    "cos": ANGLES,
}
EXTREMES = [0.0, np.inf, np.nan, 5e-324, 1e-310, 1.7e308, 1e18, 5e7, 709.78, 709.79, 745.1, 745.2, 1.0]


def on_engine(name, x):
    return on_tape(Graph().column(0).apply(name), [x])


@pytest.mark.parametrize(("name", "span"), [(name, span) for name in RANGES for span in RANGES[name]])
def test_the_error_is_within_three_ulps(name, span):
    x = RANGES[name][span]
    exact = getattr(np, name)(x.astype(np.longdouble))
    ulps = np.abs(on_engine(name, x) - exact) / np.spacing(np.abs(exact.astype(float)))
    is_extended = np.finfo(np.longdouble).eps < 1e-18
    assert ulps.max() <= (3 if is_extended else 4)


@pytest.mark.parametrize("name", RANGES)
def test_an_extreme_argument_gives_numpys_value_and_spares_its_neighbours(name):
    for extreme in [*EXTREMES, *np.negative(EXTREMES)]:
        x = np.linspace(0.5, 1.4, 19)
        x[[5, 18]] = extreme
        with np.errstate(all="ignore"):
            expected = getattr(np, name)(x)
        assert_allclose(on_engine(name, x), expected, rtol=1e-15, err_msg=f"at {extreme}")


@pytest.mark.parametrize("x", [ANGLES["small"], RNG.uniform(-2, 2, SIZE), RNG.uniform(-7, 7, SIZE), np.array(EXTREMES)])
def test_erf_is_within_a_few_ulps_of_the_c_librarys(x):
    assert_allclose(on_engine("erf", x), list(map(math.erf, x)), rtol=7e-16)


def test_a_power_is_as_accurate_as_its_exponent():
    rng, graph = np.random.default_rng(1), Graph()
    base, exponent = 10.0 ** rng.uniform(-30, 30, SIZE), rng.uniform(-9, 9, SIZE)
    error = np.abs(on_tape(graph.column(0) ** graph.column(1), [base, exponent]) / base**exponent - 1)
    assert (error <= 3 * np.finfo(float).eps * (1 + np.abs(exponent * np.log(base)))).all()


@pytest.mark.parametrize("exponent", [np.inf, -np.inf, np.nan, 0.0])
def test_a_power_of_positive_bases_takes_any_exponent(exponent):
    base, graph = np.array([0.5, 1.0, 2.0, 3.0]), Graph()
    assert_allclose(on_tape(graph.column(0) ** graph.parameter(0), [base], [exponent]), base**exponent)
