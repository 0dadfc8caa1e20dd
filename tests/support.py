"""Models, data and independent answers that several test files share."""

import os
import subprocess
import sys
import textwrap

import numpy as np
from scipy.optimize import curve_fit

from thalweg.engine.evaluator import Evaluator, Program
from thalweg.expr.graph import beneath
from thalweg.expr.tape import lay_out

DECAY, DECAY_TRUTH = "a*exp(-k*x) + c", {"a": 3.0, "k": 0.7, "c": 0.5}
PEAK, PEAK_TRUTH = "a*exp(-(x - m)^2/(2*s^2)) + c", {"a": 2.0, "m": 6.0, "s": 0.6, "c": 0.3}
WAVE, WAVE_TRUTH = "a*sin(w*x + phi) + c", {"a": 1.5, "w": 4.0, "phi": 1.0, "c": 0.4}


def decay(x, a, k, c):
    return a * np.exp(-k * x) + c


def peak(x, a, m, s, c):
    return a * np.exp(-((x - m) ** 2) / (2 * s**2)) + c


def wave(x, a, w, phi, c):
    return a * np.sin(w * x + phi) + c


def noise(size, level=0.02, seed=0):
    return np.random.default_rng(seed).normal(0, level, size)


def sample(function, truth, size=80, level=0.02, seed=0):
    """Noisy values at even steps from 0 to 10."""
    x = np.linspace(0, 10, size)
    return x, function(x, *truth.values()) + noise(size, level, seed)


def scipy_fit(function, x, y, truth, **options):
    """SciPy's parameters by name and its covariance, descending from the true values."""
    tolerances = {"xtol": 1e-14, "ftol": 1e-14, "gtol": 1e-14}
    values, cov = curve_fit(function, x, y, list(truth.values()), method="trf", jac="3-point", **tolerances, **options)
    return dict(zip(truth, values.tolist(), strict=True)), cov


def report(result):
    """The report on one line, so that a phrase is found wherever the text wraps."""
    return " ".join(str(result).split())


def kinds(result):
    return {verdict.kind: verdict.params for verdict in result.verdicts}


def on_tape(node, columns, parameters=()):
    """A node's values from the compiled engine. Its leaves are numbered columns and parameters."""
    graph = node.graph
    inputs = [graph.parameter(k) for k in range(len(parameters))]
    leaves = [graph.column(k) for k in range(len(columns))]
    assert all(n.args or n.constant is not None or n in (*inputs, *leaves) for n in beneath([node]))
    program = Program(lay_out([[node], [], []], inputs, leaves), 0)
    evaluator = Evaluator(program, np.ascontiguousarray(columns, float), np.array(parameters, float))
    return evaluator.residuals(np.empty(0))


def run_python(code, **environment):
    """The output of a script in a fresh interpreter, which can import this module."""
    folder = os.path.dirname(__file__)
    path = os.pathsep.join(filter(None, (folder, os.environ.get("PYTHONPATH"))))
    finished = subprocess.run(
        [sys.executable, "-c", textwrap.dedent(code)],
        env=os.environ | {"PYTHONPATH": path} | environment,
        capture_output=True,
        text=True,
        timeout=300,
    )
    assert finished.returncode == 0, finished.stderr
    return finished.stdout.strip()
