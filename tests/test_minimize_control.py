"""Budgets, targets, callbacks, histories, exceptions and threads, for both minimizing functions."""

import signal
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from functools import partial

import numpy as np
import pytest
from numpy.testing import assert_allclose
from objectives import SAFEGUARDED, START, Recorded, rosenbrock, rosenbrock_gradient, valley, valley_jacobian

import thalweg as tw

ROUTES = {
    **{method: (tw.minimize, rosenbrock, {"method": method}) for method in SAFEGUARDED},
    "grad": (tw.minimize, rosenbrock, {"grad": rosenbrock_gradient}),
    "pure": (tw.minimize, rosenbrock, {"method": tw.Newton(pure=True)}),
    "lm": (tw.least_squares, valley, {}),
    "lm with jac": (tw.least_squares, valley, {"jac": valley_jacobian}),
    "squares by bfgs": (tw.least_squares, valley, {"method": "bfgs"}),
    "squares by simplex": (tw.least_squares, valley, {"method": "nelder-mead"}),
}


@pytest.fixture(params=ROUTES)
def route(request):
    """A solver of Rosenbrock's problem, and the function to give it."""
    solver, f, options = ROUTES[request.param]
    return partial(solver, x0=START, **options), f


def test_max_evals_holds_and_the_best_point_is_returned(route):
    solve, function = route
    needed = solve(function).nfev
    for budget in {*range(1, 12), needed // 2, *range(needed - 6, needed)}:
        f = Recorded(function)
        result = solve(f, max_evals=budget)
        assert result.nfev == len(f.points) <= budget
        assert result.status == "max_evals" or (result.success and budget >= needed - 6)
        assert result.fun == pytest.approx(min(map(rosenbrock, f.points)), rel=1e-12, abs=1e-25)
        assert result.fun == pytest.approx(rosenbrock(result.x), rel=1e-12, abs=1e-25)


@pytest.mark.parametrize("budget", [0, 1, 3])
def test_max_iter(route, budget):
    solve, f = route
    result = solve(f, max_iter=budget, history=True)
    assert (result.status, result.nit, len(result.history), result.minima) == ("max_iter", budget, budget + 1, [])


@pytest.mark.parametrize("target", [100, 0.5])
def test_a_target_ends_the_run_at_once(route, target):
    solve, function = route
    f = Recorded(function)
    result = solve(f, target=target)
    assert (result.status, result.success) == ("target", True) and result.fun <= target
    assert [rosenbrock(x) <= target for x in f.points].index(True) == len(f.points) - 1


def test_a_target_out_of_reach_leaves_the_minimum(route):
    solve, f = route
    assert solve(f, target=-1).status == "converged"


def test_history_holds_each_iterate_and_changes_nothing(route):
    solve, f = route
    result, plain = solve(f, history=True), solve(f)
    history = result.history
    assert plain.history is None and (plain.fun, plain.nfev) == (result.fun, result.nfev)
    assert [iterate.nit for iterate in history] == list(range(result.nit + 1))
    assert_allclose(history.x[[0, -1]], [START, result.x], 1e-12)
    assert_allclose(history.fun, [rosenbrock(x) for x in history.x], 1e-10, 1e-25)
    assert np.all(np.diff(history.nfev) >= 0) and history.nfev[-1] <= result.nfev


@pytest.mark.parametrize(
    "stop", [lambda: True, lambda: np.True_, lambda: next(iter([]))], ids=["True", "NumPy", "raise"]
)
def test_a_callback_stops_the_run(route, stop):
    (solve, function), seen = route, []
    f = Recorded(function)

    def callback(iterate):
        seen.append((iterate.nit, iterate.nfev - len(f.points)))
        iterate.x[:] = np.nan
        return stop() if iterate.nit == 3 else None

    result = solve(f, callback=callback)
    assert seen == [(1, 0), (2, 0), (3, 0)]
    assert (result.status, result.success, result.nit) == ("stopped", False, 3)
    assert result.fun == pytest.approx(rosenbrock(result.x))


@pytest.mark.parametrize("kind", [ZeroDivisionError, StopIteration, KeyboardInterrupt])
def test_exceptions_come_out_as_they_are(route, kind):
    solve, function = route
    for last in 1, 2, 9, solve(function).nfev:
        error, calls = kind("mine"), []

        def f(x, error=error, calls=calls, last=last):
            calls.append(x)
            if len(calls) >= last:
                raise error
            return function(x)

        with pytest.raises(kind) as caught:
            solve(f)
        assert caught.value is error and len(calls) == last


@pytest.mark.parametrize(
    ("solver", "f", "name"),
    [(tw.minimize, rosenbrock, name) for name in ("grad", "hess", "callback")]
    + [(tw.least_squares, valley, name) for name in ("jac", "callback")]
    + [(tw.minimize, tw.jit(rosenbrock), "callback")],
)
def test_so_do_those_of_the_other_functions(solver, f, name):
    with pytest.raises(KeyError, match="mine"):
        solver(f, START, **{name: lambda _: {}["mine"]})


def test_max_time(route):
    solve, function = route
    solve(function)
    f = Recorded(lambda x: time.sleep(0.01) or function(x))
    result = solve(f, max_time=0.03)
    assert (result.status, result.success) == ("max_time", False)
    assert len(f.points) <= 5 and np.isfinite(result.fun)


def test_max_time_when_compiled():
    f = tw.jit(rosenbrock)
    tw.minimize(f, START, method="lbfgs", max_time=10)
    started = time.monotonic()
    assert tw.minimize(f, np.zeros(50_000), max_time=0.1).status == "max_time"
    assert time.monotonic() - started < 3


@pytest.mark.parametrize(
    ("f", "size", "method"),
    [
        (rosenbrock, 5000, "lbfgs"),
        (tw.jit(rosenbrock), 50_000, "lbfgs"),
        (tw.jit(rosenbrock), 50_000, "newton"),
        (tw.jit(rosenbrock), 400, "nelder-mead"),
        (tw.jit(rosenbrock), 1000, tw.Newton(pure=True)),
    ],
    ids=["plain", "compiled", "newton", "simplex", "pure newton"],
)
def test_ctrl_c(f, size, method):
    tw.minimize(f, START, method=method)
    previous = signal.signal(signal.SIGINT, signal.default_int_handler)
    timer, started = threading.Timer(0.3, signal.raise_signal, [signal.SIGINT]), time.monotonic()
    timer.start()
    try:
        with pytest.raises(KeyboardInterrupt):
            tw.minimize(f, np.zeros(size), method=method)
    finally:
        timer.cancel()
        signal.signal(signal.SIGINT, previous)
    assert time.monotonic() - started < 0.3 + 1.5
    assert tw.minimize(f, START, method=method).success


@pytest.mark.parametrize("wrap", [lambda f: f, tw.jit], ids=["plain", "jit"])
def test_threads_get_the_answers_that_they_would_alone(wrap):
    f = wrap(lambda x, shift: rosenbrock(x - shift))

    def solve(k):
        return tw.minimize(f, np.zeros(2 + k % 3), args=(k / 10,), method=SAFEGUARDED[k % 4]).x.tolist()

    with ThreadPoolExecutor(4) as pool:
        together = list(pool.map(solve, range(16)))
    assert together == [solve(k) for k in range(16)]


def test_an_objective_may_itself_minimize():
    def profile(a):
        return tw.minimize(lambda b: (b - a) ** 2 + (b - 2) ** 2 + (a - 5) ** 2, 0.0).fun

    assert tw.minimize(profile, 0.0).x == pytest.approx(4, rel=1e-6)
