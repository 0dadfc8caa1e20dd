"""The derivatives of `jit` against differences of the plain function."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose
from objectives import rosenbrock, rosenbrock_gradient
from scipy.optimize import rosen_hess

import thalweg as tw

RNG = np.random.default_rng(0)
POINT, TABLE, SQUARE = RNG.uniform(0.5, 1.5, 6), RNG.normal(size=(4, 6)), RNG.normal(size=(6, 6))


def assigned(x):
    y = np.zeros_like(x)
    y[0], y[1:4] = x[5] ** 2, x[:3] * x[3:]
    y[2:] += x[:4]
    return y


def looped(x):
    total = 0
    for k, value in enumerate(x):
        total += value * x[k - 1] ** 2
    return total


def assigned_through_a_view(x):
    y = x.reshape(2, 3) * 1
    y[0][1] = x[0] * x[5]
    return y


def updated_through_another_name(x):
    y = x * 1
    same = y
    same *= x
    return y


FUNCTIONS = {
    "index": lambda x: x[0] * x[-1],
    "identity": lambda x: x,
    "slices": lambda x: x[::2] * x[::-2] + x[1:4],
    "empty slice": lambda x: np.sum(x[6:] ** 2) + x,
    "repeated indices": lambda x: x[[0, 0, 5, 2, 0]] * x[np.array([1, -1, 1, 3, 3])],
    "mask": lambda x: x[TABLE[0] > 0] ** 3,
    "matrix indices": lambda x: x.reshape(2, 3)[[1, 0], [2, 2]] * x.reshape(2, 3)[..., 0],
    "broadcast": lambda x: x[:, None] * x[None, :3] + TABLE[0, :3],
    "scalar with data": lambda x: x[0] * np.exp(x[1] * TABLE),
    "sums over axes": lambda x: (TABLE * x).sum(0)[:4] * np.sum(TABLE * x**2, axis=-1),
    "three axes": lambda x: (x.reshape(2, 1, 3) * x[:4, None]).sum((0, 2), keepdims=True),
    "sum of a broadcast": lambda x: np.sum(x[0] * np.ones_like(x)) * np.sum(x[1] + np.zeros(4)),
    "products": lambda x: np.prod(x[:5]) * x.reshape(3, 2).prod(axis=0),
    "product with a zero": lambda x: np.prod(x - POINT * [1, 0, 0, 0, 0, 0]),
    "moments": lambda x: np.mean(x) * x.var(ddof=1) + x.reshape(2, 3).std(axis=1),
    "extremes": lambda x: x.max() * np.min(x.reshape(2, 3), axis=0),
    "cumsum": lambda x: np.cumsum(x) * x.reshape(2, 3).cumsum(1).ravel(),
    "norms": lambda x: np.linalg.norm(x) * np.linalg.norm(x, 1) + np.linalg.norm(x, np.inf),
    "matrix times vector": lambda x: TABLE @ x,
    "vector times matrix": lambda x: x[:4] @ TABLE,
    "quadratic form": lambda x: x @ SQUARE @ x,
    "matrix of variables": lambda x: x.reshape(2, 3) @ x[:3] + x[:3] @ x.reshape(3, 2),
    "matrix times matrix": lambda x: x.reshape(2, 3).T @ x.reshape(2, 3) @ TABLE[:3],
    "one row or column": lambda x: TABLE[:1] @ x + x[:, None] @ x[:1],
    "equal elements": lambda x: TABLE @ (x[0] * np.ones_like(x)) + (x[1] + np.zeros((4, 6))) @ x,
    "dots": lambda x: np.dot(TABLE, x)[0] * np.outer(x[:2], x) * np.vdot(x, x) + np.inner(x, TABLE[1]),
    "a data array's dot": lambda x: TABLE.dot(x),
    "concatenation": lambda x: np.concatenate([x**2, [1.0, x[0]], TABLE[0]]) * x[1],
    "stacks": lambda x: np.vstack([x, x**2]) * np.column_stack([x, TABLE[0]]).T,
    "array of elements": lambda x: np.array([[x[0] * x[1], 1], [np.exp(x[2]), x[3]]]) @ x[4:],
    "list": lambda x: [x[0] * x[1], x[2]],
    "asarray": lambda x: np.exp(np.asarray(x)) * x,
    "moves": lambda x: np.roll(x, 2) * np.flip(x) + np.tile(x[:2], 3) * np.repeat(x[:3], 2),
    "diagonals": lambda x: np.diag(np.diff(x, 2), 1) * np.trace(np.outer(x, x)),
    "where": lambda x: np.where(x > 1, np.sqrt(x - 1), x**2),
    "clip": lambda x: np.clip(x, 0.7, 1.2) * np.maximum(x, 1) * abs(x - 1),
    "powers": lambda x: x ** x[::-1] + 2**x / x,
    "assignment": assigned,
    "loop": looped,
    "builtin sum": lambda x: sum(a * b for a, b in zip(x, x[::-1], strict=True)),
    "update through another name": updated_through_another_name,
}


def differences(f, x, step=1e-4):
    """A column for each variable, with an error of the fourth order."""

    def across(move):
        return np.ravel(f(x + move)) - np.ravel(f(x - move))

    with np.errstate(invalid="ignore"):
        return np.transpose([8 * across(move) - across(2 * move) for move in step * np.eye(len(x))]) / (12 * step)


def check_derivatives(f, x):
    def total(x):
        return np.sum(np.sin(0.1 * np.ravel(f(x)) + 1))

    compiled = tw.jit(total)
    assert_allclose(tw.jit(f).jacobian(x), differences(f, x), 1e-6, 1e-8)
    assert_allclose(compiled.gradient(x), differences(total, x)[0], 1e-6, 1e-8)
    assert_allclose(compiled.hessian(x), differences(compiled.gradient, x), 1e-6, 1e-7)


@pytest.mark.parametrize("name", FUNCTIONS)
def test_derivatives(name):
    check_derivatives(FUNCTIONS[name], POINT)


def test_assignment_through_a_view_is_followed_or_refused():
    try:
        jacobian = tw.jit(assigned_through_a_view).jacobian(POINT)
    except tw.TraceError as error:
        assert "random" not in str(error)
    else:
        assert_allclose(jacobian, differences(assigned_through_a_view, POINT), atol=1e-8)


UNARY = [
    np.sin, np.tanh, np.cumsum, lambda v: v[::-1], lambda v: v[[0, 0, 3, 5, 3, 1]], lambda v: SQUARE @ v / 3,
    lambda v: v - v.mean(), lambda v: v[2] * np.ones_like(v), lambda v: np.concatenate([v[4:], [0.5], v[:3]]),
    lambda v: np.tile(v.reshape(2, 3).sum(0), 2), lambda v: v.reshape(3, 2).T.ravel(), assigned,
]  # fmt: skip
BINARY = [np.add, np.subtract, np.multiply, lambda u, v: u / (2 + v**2), lambda u, v: u * np.tanh(u @ v)]
EXPRESSIONS = st.recursive(
    st.sampled_from(["x", "x", "data"]),
    lambda inner: st.tuples(st.sampled_from(UNARY), inner) | st.tuples(st.sampled_from(BINARY), inner, inner),
    max_leaves=6,
)


def evaluated(tree, x):
    if isinstance(tree, str):
        return x if tree == "x" else TABLE[0] + 0 * x
    return tree[0](*(evaluated(branch, x) for branch in tree[1:]))


@settings(max_examples=60)
@given(EXPRESSIONS)
def test_random_expressions(tree):
    check_derivatives(lambda x: evaluated(tree, x), POINT)


@pytest.mark.parametrize("size", [2, 3, 257, 5001])
def test_rosenbrock_at_any_size(size):
    f, x = tw.jit(rosenbrock), np.cos(np.arange(size))
    assert_allclose(f.gradient(x), rosenbrock_gradient(x), 1e-12, 1e-11)
    assert_allclose(f.hessian(x[:300]), rosen_hess(x[:300]), 1e-12, 1e-11)


def test_a_likelihood_over_many_points():
    data = np.random.default_rng(1).normal(3, 2, 100_000)
    result = tw.minimize(tw.jit(lambda p: np.sum(np.log(p[1]) + ((data - p[0]) / p[1]) ** 2 / 2)), [0, 1])
    assert result.success
    assert_allclose(result.x, [data.mean(), data.std()], 1e-7)


def test_shapes_of_derivatives():
    f, matrix = tw.jit(lambda x: np.sum(x**3)), POINT.reshape(2, 3).T
    assert (f(2.0), f.gradient(2), f.hessian(2), np.shape(f.hessian(2))) == (8, 12, 12, ())
    assert_allclose(f.gradient(matrix), 3 * matrix**2, strict=True)
    assert_allclose(f.hessian(matrix), np.diag(6 * matrix.ravel()), strict=True)


def test_a_constant_has_no_slope():
    assert tw.jit(lambda x: [x[0] * x[1], 2.0]).jacobian([3, 4]).tolist() == [[4, 3], [0, 0]]
    assert tw.jit(lambda x: 3.0).gradient([1, 2]).tolist() == [0, 0]
