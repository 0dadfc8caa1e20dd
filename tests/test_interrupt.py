"""Ctrl-C stops a fit within a second, and leaves the library fit for use."""

import signal
import threading
import time

import numpy as np
import pytest
from support import PEAK, PEAK_TRUTH, WAVE, WAVE_TRUTH, noise, peak, sample, wave

import thalweg as tw

CHIRPS = " + ".join(f"a{k}*sin(w{k}*x + q{k}*x^2 + p{k})" for k in range(8))
BESSELS = " + ".join(f"a{k}*jv(n{k}, w{k}*x + 1)" for k in range(2))
DELAY = 0.4


def slow_wave(x, a, w, phi, c):
    time.sleep(0.002)
    return wave(x, a, w, phi, c)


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
    timer = threading.Timer(DELAY, signal.raise_signal, [signal.SIGINT])
    started = time.monotonic()
    timer.start()
    try:
        with pytest.raises(KeyboardInterrupt):
            tw.fit(model, x, y, **options)
    finally:
        timer.cancel()
    assert time.monotonic() - started < DELAY + 1
    assert tw.fit(WAVE, *sample(wave, WAVE_TRUTH)).params == pytest.approx(WAVE_TRUTH, abs=0.02)
