"""Every row of the operations table: its value on the tape, and its first and second derivatives."""

from dataclasses import replace

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import special
from support import on_tape

from thalweg.expr.derivatives import derivatives
from thalweg.expr.graph import Graph
from thalweg.expr.operations import OPERATIONS, SHORTHANDS, arity_of

NAMES = [*OPERATIONS, *SHORTHANDS]
UNIT, POSITIVE, SIGNED = (0.1, 0.9), (0.3, 4.0), (-2.5, 2.5)
DOMAINS = {
    **dict.fromkeys(["arcsin", "arccos", "arctanh", "erfinv", "tan"], ((-0.9, 0.9),)),
    **dict.fromkeys(["ndtri", "logit"], (UNIT,)),
    **dict.fromkeys(["sqrt", "log", "log2", "log10", "log1p", "exp1", "y0", "y1", "k0", "k1"], (POSITIVE,)),
    **dict.fromkeys(["gammainc", "gammaincc", "jv", "yv", "iv", "kv", "beta", "betaln"], (POSITIVE,) * 2),
    **dict.fromkeys(["divide", "remainder", "floor_divide", "xlogy", "faddeeva_imag"], (SIGNED, POSITIVE)),
    "arccosh": ((1.2, 4.0),),
    "power": (POSITIVE, SIGNED),
    "voigt_profile": (SIGNED, POSITIVE, POSITIVE),
}
OUTSIDE_THE_LIBRARIES = {
    "chain": np.multiply,
    "faddeeva_imag": lambda u, v: special.wofz(np.vectorize(complex)(u, v)).imag,
}


def reference(name):
    return OUTSIDE_THE_LIBRARIES.get(name) or getattr(np if hasattr(np, name) else special, name)


def arguments(name, size):
    """Values within the domain, at least 0.04 from the whole and half numbers where poles and jumps lie."""
    rng = np.random.default_rng(1)
    values = np.array([rng.uniform(*span, 4 * size) for span in DOMAINS.get(name, [SIGNED] * arity_of(name))])
    return values[:, (np.abs(values - np.rint(2 * values) / 2) > 0.04).all(axis=0)][:, :size]


def shifted_call(name):
    """The operation on column + parameter, so that each argument has a derivative at every row."""
    graph = Graph()
    parameters = [graph.parameter(k) for k in range(arity_of(name))]
    return graph.apply(name, *(graph.column(k) + p for k, p in enumerate(parameters))), parameters


def check_derivatives(name, order, step=2e-4):
    node, parameters = shifted_call(name)
    columns, shifts = arguments(name, 12), step * np.eye(len(parameters))
    for output in [node] if order == 1 else derivatives(node, parameters):
        for slope, shift in zip(derivatives(output, parameters), shifts, strict=True):
            near, far = (on_tape(output, columns, k * shift) - on_tape(output, columns, -k * shift) for k in (1, 2))
            numerical = (8 * near - far) / (12 * step)
            exact = on_tape(slope, columns, 0 * shift)
            assert_allclose(exact, numerical, rtol=1e-6, atol=1e-7, equal_nan=False)


@pytest.mark.parametrize("name", NAMES)
def test_the_tape_gives_the_librarys_value(name):
    node, parameters = shifted_call(name)
    columns = arguments(name, 300)
    expected = reference(name)(*columns) * 1.0
    actual = on_tape(node, columns, [0.0] * len(parameters))
    assert_allclose(actual, expected, rtol=1e-13, atol=1e-16, equal_nan=False)

    of_scalars = node.graph.apply(name, *parameters)
    assert_allclose(on_tape(of_scalars, columns, columns[:, 0]), expected[0], rtol=1e-13, equal_nan=False)


@pytest.mark.parametrize("name", sorted(set(NAMES) - {"chain", "beta", "betaln", "floor_divide", "exp10"}))
def test_the_tape_agrees_at_zeros_ties_and_non_finite_values(name):
    values = [0.0, 1.0, -1.0, 2.0, 0.5, np.inf, -np.inf, np.nan]
    columns = np.reshape(np.meshgrid(*[values] * arity_of(name)), (arity_of(name), -1))
    graph = Graph()
    node = graph.apply(name, *map(graph.column, range(len(columns))))
    with np.errstate(all="ignore"):
        expected = reference(name)(*columns) * 1.0
    assert_allclose(on_tape(node, columns), expected, rtol=1e-13, atol=1e-15)


@pytest.mark.parametrize("order", [1, 2])
@pytest.mark.parametrize("name", NAMES)
def test_derivatives_match_differences(name, order):
    check_derivatives(name, order)


def test_the_checker_catches_a_wrong_first_derivative(monkeypatch):
    wrong = replace(OPERATIONS["sin"], partials=lambda f, u: (1.0001 * u.apply("cos"),))
    monkeypatch.setitem(OPERATIONS, "sin", wrong)
    with pytest.raises(AssertionError, match="Not equal"):
        check_derivatives("sin", 1)


def test_the_checker_catches_a_wrong_second_derivative(monkeypatch):
    monkeypatch.setitem(OPERATIONS, "cos", replace(OPERATIONS["cos"], partials=lambda f, u: (u.apply("sin"),)))
    check_derivatives("sin", 1)
    with pytest.raises(AssertionError, match="Not equal"):
        check_derivatives("sin", 2)


@pytest.mark.parametrize(
    ("build", "x", "expected"),
    [
        (lambda x, p: x**p, 0.0, 0.0),
        (lambda x, p: (x / p) ** p, 0.0, 0.0),
        (lambda x, p: (p * x).apply("sqrt"), 0.0, 0.0),
        (lambda x, p: x.apply("less", 0).apply("where", p, (p * x).apply("log")), -1.0, 1.0),
        (lambda x, p: x.apply("less", p).apply("where", 0, (x - p) ** 1.5), 1.0, 0.0),
        (lambda x, p: (x - p).apply("maximum", 0) ** p, 1.0, 0.0),
        (lambda x, p: (-p / x).apply("exp"), 0.0, 0.0),
        (lambda x, p: 1 / (1 + (p * x).apply("exp")), 1000.0, 0.0),
        (lambda x, p: (p * x).apply("tanh"), 1000.0, 0.0),
        (lambda x, p: (x - p).apply("sinc"), 2.0, 0.0),
        (lambda x, p: (x - p).apply("sinc"), 2.0 + 2.0**-30, np.pi**2 / 3 * 2.0**-30),
        (lambda x, p: (x - p).apply("j1"), 2.0, -0.5),
    ],
)
def test_slopes_stay_finite_where_the_plain_rule_gives_nan(build, x, expected):
    graph = Graph()
    (slope,) = derivatives(build(graph.column(0), graph.parameter(0)), [graph.parameter(0)])
    assert_allclose(on_tape(slope, [[x] * 8], [2.0]), expected, rtol=1e-12, atol=1e-300)
