"""Random expressions: sharing, simplifying and reusing registers must not change their values."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose
from support import on_tape

from thalweg.expr.derivatives import derivatives
from thalweg.expr.graph import Graph

# Each takes a way to apply a function by name. They are bounded, so that rounding errors stay small.
SMOOTH = [
    lambda call, u, v: u + v,
    lambda call, u, v: u - v,
    lambda call, u, v: -u,
    lambda call, u, v: u * call("cos", v),
    lambda call, u, v: u / (1 + v**2),
    lambda call, u, v: call("sin", u * v),
    lambda call, u, v: call("exp", -(u**2)),
    lambda call, u, v: call("log", 1 + u * u) - 2 * v,
    lambda call, u, v: (2 + call("tanh", u)) ** call("sin", v),
    lambda call, u, v: (1 + u**2) ** -1.5,
]
KINKED = [lambda call, u, v: call("maximum", u, v), lambda call, u, v: abs(u) - call("minimum", v, 0.5)]
PARAMETERS = np.array([0.6, -1.3])


def programs(rules):
    earlier = st.integers(0, 6)
    return st.lists(st.tuples(st.sampled_from(rules), earlier, earlier), min_size=1, max_size=12)


def compute(program, call, leaves):
    values = list(leaves)
    for rule, first, second in program:
        values.append(rule(call, values[~first], values[~second]))
    return values[-1] + values[-2] * values[-3]


def by_numpy(program, columns, parameters):
    value = compute(program, lambda name, *args: getattr(np, name)(*args), [0.0, 1.0, 2.5, *parameters, *columns])
    return np.broadcast_to(value, columns.shape[1])


def as_node(program):
    graph = Graph()
    leaves = [*map(graph.constant, (0, 1, 2.5)), *map(graph.parameter, (0, 1)), *map(graph.column, (0, 1))]
    return compute(program, graph.apply, leaves)


@settings(max_examples=150)
@given(programs(SMOOTH + KINKED), st.sampled_from([1, 3, 4, 255, 256, 257, 700]))
def test_a_random_expression_equals_numpy(program, size):
    columns = np.random.default_rng(size).uniform(-2, 2, (2, size))
    expected = by_numpy(program, columns, PARAMETERS)
    assert_allclose(on_tape(as_node(program), columns, PARAMETERS), expected, rtol=1e-11, atol=1e-11)


@settings(max_examples=80)
@given(programs(SMOOTH))
def test_a_random_expressions_gradient_equals_the_complex_step(program):
    columns, node = np.random.default_rng(0).uniform(-2, 2, (2, 20)), as_node(program)
    slopes = derivatives(node, [node.graph.parameter(0), node.graph.parameter(1)])
    for slope, direction in zip(slopes, np.eye(2), strict=True):
        expected = by_numpy(program, columns, PARAMETERS + 1e-30j * direction).imag / 1e-30
        assert_allclose(on_tape(slope, columns, PARAMETERS), expected, rtol=1e-10, atol=1e-10)


@pytest.mark.parametrize("exponent", [-17, -16, -3, -1.5, -1, -0.5, 0, 0.5, 1, 2, 2.5, 7, 16, 17, 0.3])
def test_constant_powers_equal_numpy(exponent):
    x = np.array([-2.5, -1.0, 0.0, 1e-3, 0.7, 1.0, 30.0, np.inf, np.nan])
    with np.errstate(all="ignore"):
        expected = x**exponent
    assert_allclose(on_tape(Graph().column(0) ** exponent, [x]), expected, rtol=1e-14)
