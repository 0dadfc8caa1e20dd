"""When `jit` traces, what it refuses, and that an old trace never changes an answer."""

import math
import pickle

import numpy as np
import pytest
from numpy.testing import assert_allclose
from objectives import START, Recorded, rosenbrock, rosenbrock_gradient

import thalweg as tw


@tw.jit
def distance(x, centre):
    """The squared distance from a centre."""
    return np.sum((x - centre) ** 2)


def n_traces(recorded):
    return sum(not isinstance(x, np.ndarray) for x in recorded.points)


def test_new_arguments_need_no_new_trace_but_a_new_shape_does():
    f = Recorded(lambda x, centre, weight: weight * np.sum((x - centre) ** 2))
    compiled = tw.jit(f)
    for centre, weight in ([1.0, 2.0], 1.0), ([5.0, -3.0], 0.25):
        assert_allclose(tw.minimize(compiled, [0, 0], args=(np.array(centre), weight)).x, centre, 1e-8)
    assert n_traces(f) == 1 and len(f.points) < 10
    assert compiled.gradient([0, 0, 0], np.ones(3), 2.0).tolist() == [-4, -4, -4]
    assert n_traces(f) == 2


@pytest.mark.parametrize(
    "centre", [np.arange(12.0)[::4], np.float32([1, 2, 3]), np.array([1, 2, 3]), [1, 2, 3], 2, 2.5]
)
def test_kinds_of_argument(centre):
    assert_allclose(distance.gradient([1, 1, 1], centre), 2 * (np.ones(3) - centre))


def test_arguments_that_steer_the_function():
    f = tw.jit(lambda x, power, switch: np.sum(x**power) if switch > 0 else np.sum(x))
    assert [f.gradient(2.0, *args) for args in [(2, 1.0), (3, 1.0), (3, -1.0)]] == [4, 12, 1]


def test_a_changed_argument_counts_where_the_value_is_the_same():
    f = tw.jit(lambda x, slope: slope * np.sum(x))
    assert [f.gradient(0.0, slope) for slope in (2, 3)] == [2, 3]


def test_a_changed_global_counts_where_the_value_is_the_same():
    centre = np.array([1.0, 2.0])
    f = tw.jit(lambda x: np.sum((x - centre) ** 2))
    assert f.gradient([0, 0]).tolist() == [-2, -4]
    centre[:] = 2, 1
    assert f.gradient([0, 0]).tolist() == [-4, -2]


@pytest.mark.parametrize("solver", [tw.minimize, tw.least_squares])
@pytest.mark.parametrize("new", [[7.0, 8.0], [-1.0, -2.0]], ids=["other value", "same value at the start"])
def test_data_changed_in_place(solver, new):
    centre = np.array([1.0, 2.0])
    f = tw.jit((lambda x: np.sum((x - centre) ** 2)) if solver is tw.minimize else lambda x: (x - centre) ** 2)
    assert_allclose(solver(f, [0, 0]).x, [1, 2], 1e-4)
    centre[:] = new
    result = solver(f, [0, 0], history=True)
    assert_allclose(result.x, new, 1e-4)
    assert len(result.history) == result.nit + 1


def test_a_penalty_that_vanishes_at_the_old_minimum():
    floor = 0.0
    f = tw.jit(lambda x: np.sum(x**2 * ((x - 3) ** 2 - floor)))
    tw.minimize(f, [0.0])
    floor = 16.0
    result = tw.minimize(f, [0.0])
    assert result.success and result.fun < -1


@pytest.mark.parametrize(
    ("f", "words"),
    [
        (lambda x: x[0] if x[0] > 0 else x[1], "branch|if"),
        (lambda x: math.exp(x[0]), "math|float"),
        (lambda x: np.linalg.solve(np.eye(2), x)[0], "solve"),
        (lambda x: np.sort(x)[0], "sort"),
        (lambda x: np.sum(x[x > 0]), "where"),
        (lambda x: x.astype("f4").sum(), "float32"),
        (lambda x: np.abs(np.sum(x * 1j)), "complex"),
        (lambda x: None, "None"),
        (lambda x, rng=np.random.default_rng(0): x @ x + rng.random(), "random"),  # noqa: B008
    ],
)
def test_what_cannot_be_compiled_is_named(f, words):
    with pytest.raises(tw.TraceError, match=words):
        tw.minimize(tw.jit(f), [1, 2])


def test_other_mistakes():
    with pytest.raises(IndexError):
        tw.jit(lambda x: x[5]).gradient([1, 2])
    with pytest.raises(tw.InputError, match="jacobian"):
        tw.jit(lambda x: x).gradient([1, 2])
    with pytest.raises(tw.InputError, match="takes a function"):
        tw.jit("x^2")


def test_it_stays_the_same_function():
    assert (distance.__name__, distance.__doc__) == ("distance", "The squared distance from a centre.")
    assert distance(np.ones(2), centre=3) == 8 and tw.jit(distance) is distance


def test_pickling():
    f = tw.jit(rosenbrock)
    result = tw.minimize(f, START, history=True)
    assert_allclose(pickle.loads(pickle.dumps(f)).gradient(START), rosenbrock_gradient(np.array(START)))
    assert pickle.loads(pickle.dumps(distance)) is distance
    assert repr(pickle.loads(pickle.dumps(result))) == repr(result)
