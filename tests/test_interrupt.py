"""Ctrl-C stops a fit or a search within a second, and leaves the library fit for use."""

import gc
import signal
import threading
import time
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from support import PEAK, PEAK_TRUTH, WAVE, WAVE_TRUTH, noise, peak, run_python, sample, wave

import thalweg as tw

CHIRPS = " + ".join(f"a{k}*sin(w{k}*x + q{k}*x^2 + p{k})" for k in range(8))
BESSELS = " + ".join(f"a{k}*jv(n{k}, w{k}*x + 1)" for k in range(2))
DELAY = 0.4
THREADS = ThreadPoolExecutor(2)


def slow_wave(x, a, w, phi, c):
    time.sleep(0.002)
    return wave(x, a, w, phi, c)


def seconds_until_interrupted(call):
    gc.collect()  # Python drops a Ctrl-C that lands in a finalizer, and other tests leave many
    timer = threading.Timer(DELAY, signal.raise_signal, [signal.SIGINT])
    started = time.monotonic()
    timer.start()
    try:
        with pytest.raises(KeyboardInterrupt):
            call()
    finally:
        timer.cancel()
    return time.monotonic() - started


@pytest.fixture(autouse=True)
def _ready():
    """Kernels are loaded, and the signal is handled even where the test runner's parent ignores it."""
    tw.fit(WAVE, *sample(wave, WAVE_TRUTH))
    tw.fit(PEAK, *sample(peak, PEAK_TRUTH, 400_000))
    previous = signal.signal(signal.SIGINT, signal.default_int_handler)
    yield
    signal.signal(signal.SIGINT, previous)


@pytest.mark.parametrize(
    ("model", "size", "options"),
    [
        (CHIRPS, 3000, {}),
        (slow_wave, 100, {"jit": False}),
        (CHIRPS, 10**6, {}),
        (CHIRPS, 10**6, {"start": np.linspace(1, 2, 32), "search": "local"}),
        (BESSELS, 10**6, {"start": np.linspace(1, 2, 6), "search": "local", "workers": 1}),
    ],
    ids=["search", "black box", "large search", "large descent", "costly descent"],
)
def test_ctrl_c_stops_a_fit(model, size, options):
    x, y = np.linspace(0, 10, size), noise(size, 1.0)
    assert seconds_until_interrupted(lambda: tw.fit(model, x, y, **options)) < DELAY + 1
    assert tw.fit(WAVE, *sample(wave, WAVE_TRUTH)).params == pytest.approx(WAVE_TRUTH, abs=0.02)


TIMES = np.linspace(0, 6, 20_000)
RUGGED = tw.jit(lambda x: np.sum(np.sin(997 * x * np.roll(x, 1))))
COSTLY = tw.jit(lambda x: np.sum(np.sin(997 * x[0] * TIMES + x[1]) ** 3) + np.sum(np.sin(997 * x)))
LONG_CALLS = {
    "compiled generations": lambda budget: tw.minimize(RUGGED, bounds=[(-5, 5)] * 30, method="de", max_evals=budget),
    "portfolio": lambda budget: tw.minimize(RUGGED, bounds=[(-5, 5)] * 30, max_evals=budget),
    "threads": lambda budget: tw.minimize(
        COSTLY, bounds=[(-5, 5)] * 9, method="multistart", workers=2, max_evals=budget
    ),
    "processes": lambda budget: tw.minimize(
        lambda x: time.sleep(budget / 1e9) or x @ x, bounds=[(-5, 5)] * 3, method="de", workers=2, max_evals=budget
    ),
}


@pytest.mark.parametrize("name", LONG_CALLS)
def test_ctrl_c_stops_a_search(name):
    LONG_CALLS[name](60_000 if name == "portfolio" else 600)
    assert seconds_until_interrupted(lambda: LONG_CALLS[name](10**10)) < DELAY + 1


def long_calls():
    x, y = sample(wave, WAVE_TRUTH, 100, 0.3)
    stack, labels = y + noise((20_000, 100), 0.3), np.arange(3000).repeat(100)
    rows = np.random.default_rng(0).normal(size=(4000, 8))
    return {
        "fit_many": lambda size: tw.fit_many(WAVE if size == 1 else CHIRPS, x, stack[: 20 * size**2]),
        "groups": lambda size: tw.fit(WAVE, np.tile(x, size), stack[:size].ravel(), by=labels[: 100 * size]),
        "shared": lambda size: tw.fit(
            WAVE, np.tile(x, 3 * size), stack[: 3 * size].ravel(), by=labels[: 300 * size], shared="w"
        ),
        "bootstrap": lambda size: tw.fit(WAVE, x, y).intervals(method="bootstrap", samples=1000 * size),
        "workers": lambda size: tw.fit(
            slow_wave, x, y, start=[1.5, 4, 1, 0.4] if size == 1 else None, executor=THREADS, jit=False
        ),
        "network": lambda size: tw.neural.MLPRegressor(min(size, 60), tol=0.5 / size**2).fit(
            rows, np.sin(rows).prod(axis=1)
        ),
    }


@pytest.mark.parametrize("name", long_calls())
def test_ctrl_c_stops_the_other_long_calls(name):
    call = long_calls()[name]
    call(1)
    assert seconds_until_interrupted(lambda: call(1000)) < DELAY + 1


def test_ctrl_c_is_not_lost_in_a_callback_of_the_compiler(tmp_path):
    script = """
        import signal, numpy as np
        from numba.core.codegen import JITCodeLibrary
        hook = JITCodeLibrary._object_compiled_hook
        armed = [True]

        def interrupted(*arguments):
            if armed and armed.pop():
                signal.raise_signal(signal.SIGINT)
            return hook(*arguments)

        JITCodeLibrary._object_compiled_hook = staticmethod(interrupted)
        from thalweg.engine.dense import square_of
        try:
            square_of.run
        except KeyboardInterrupt:
            print(square_of.run(np.ones(3)), signal.getsignal(signal.SIGINT) is signal.default_int_handler)
    """
    assert run_python(script, THALWEG_CACHE_DIR=str(tmp_path)) == "3.0 True"
