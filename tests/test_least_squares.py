"""`least_squares` against closed forms and SciPy."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from objectives import SAFEGUARDED, START, Recorded, valley, valley_jacobian
from scipy import optimize
from support import DECAY_TRUTH, decay, sample

import thalweg as tw

DATA = sample(decay, DECAY_TRUTH)
SIZES = np.array([1e-9, 1e9])


def misfit(p, x, y):
    return decay(x, *p) - y


def misfit_jacobian(p, x, y):
    return np.column_stack([np.exp(-p[1] * x), -p[0] * x * np.exp(-p[1] * x), np.ones(len(x))])


@pytest.fixture(params=["differences", "jac", "jit"])
def solve(request):
    def run(f, jac, x0, **options):
        return tw.least_squares(
            tw.jit(f) if request.param == "jit" else f, x0, jac if request.param == "jac" else None, **options
        )

    return run


@pytest.mark.parametrize("method", ["lm", *SAFEGUARDED])
@pytest.mark.parametrize("high", [np.inf, 2.5])
def test_a_decay_agrees_with_scipy(solve, method, high):
    expected = optimize.least_squares(
        misfit, [1, 1, 0], misfit_jacobian, (-1, high), args=DATA, xtol=1e-14, ftol=1e-14, gtol=1e-14
    )
    result = solve(misfit, misfit_jacobian, [1, 1, 0], args=DATA, method=method, bounds=(-1, high))
    assert result.success and result.fun == pytest.approx(2 * expected.cost, rel=1e-9)
    assert_allclose(result.x, expected.x, 1e-6)


@pytest.mark.parametrize(
    ("f", "jac", "start", "minimum"),
    [
        (lambda x: 1e-14 * valley(x), lambda x: 1e-14 * valley_jacobian(x), START, 1),
        (lambda x: np.append(valley(x), 300), lambda x: [*valley_jacobian(x), [0, 0]], START, 1),
        (lambda x: valley(x / SIZES), lambda x: valley_jacobian(x / SIZES) / SIZES, SIZES * START, SIZES),
        (lambda x: np.log(100 * x), lambda x: np.diag(1 / x), [5, 9], 0.01),
        (lambda x: x**2 - 4, lambda x: np.diag(2 * x), [0, 0], 2),
        (lambda x: x**2 - 2, lambda x: 2 * x, 1.0, np.sqrt(2)),
        (lambda x: x - [[1, 2], [3, 4]], lambda x: np.eye(4), np.zeros((2, 2)), [[1, 2], [3, 4]]),
    ],
    ids=["tiny", "offset", "mixed sizes", "step into NaN", "on a maximum", "scalar", "matrix"],
)
def test_awkward_problems(solve, f, jac, start, minimum):
    result = solve(f, jac, start)
    assert result.success and np.shape(result.x) == np.shape(start), result
    assert_allclose(np.abs(result.x), minimum, 1e-5)


def test_fewer_residuals_than_variables(solve):
    result = solve(lambda x: x @ x - 1, lambda x: 2 * x, [1, 2, 3])
    assert result.success and np.linalg.norm(result.x) == pytest.approx(1)


@pytest.mark.parametrize("method", ["lm", "bfgs"])
def test_nan_at_the_start(solve, method):
    result = solve(np.log if method == "lm" else np.sqrt, lambda x: np.diag(1 / x), [-1, 2], method=method)
    assert (result.status, result.x.tolist()) == ("non_finite", [-1, 2])


def test_a_minimum_at_infinity_is_no_success(solve):
    assert not solve(lambda x: 1 + 1 / x, lambda x: -1 / x**2, 1.0, bounds=(0.5, None)).success


def test_residuals_in_float32():
    result = tw.least_squares(lambda p: misfit(p.astype("f4"), *np.float32(DATA)), [1, 1, 0])
    assert result.success
    assert_allclose(result.x, optimize.least_squares(misfit, [1, 1, 0], args=DATA).x, 1e-3)


def test_a_function_may_reuse_its_output_and_change_its_input():
    output = np.empty(2)

    def f(x):
        output[:], x[:] = valley(x), 0
        return output

    assert_allclose(tw.least_squares(f, START).x, 1, 1e-7)


def test_calls_are_counted():
    f, jac = Recorded(valley), Recorded(valley_jacobian)
    result = tw.least_squares(f, START, jac)
    assert (result.nfev, result.ngev) == (len(f.points), len(jac.points))


@pytest.mark.parametrize("method", ["lm", "bfgs"])
@pytest.mark.parametrize("factor", [-1, 0])
def test_a_wrong_jacobian_is_named(method, factor):
    result = tw.least_squares(
        misfit, [1, 1, 0], lambda *a: misfit_jacobian(*a) * [1, factor, 1], args=DATA, method=method
    )
    assert result.status == "wrong_gradient" and "x[1]" in result.message


@pytest.mark.parametrize(
    ("f", "jac", "words"),
    [
        (None, None, "must be a function"),
        (valley, "2-point", "jac"),
        (lambda x: [], None, "at least one"),
        (lambda x: x * 1j, None, "real"),
        (lambda x: np.ones(2 + (x[0] != START[0])), None, "shape"),
        (lambda x: [*x, 1], lambda x: np.eye(2, 3), r"\(3, 2\) is needed"),
    ],
)
def test_a_bad_function_is_named(f, jac, words):
    with pytest.raises(tw.InputError, match=words):
        tw.least_squares(f, START, jac)
