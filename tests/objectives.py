"""Objectives with known minima, and a recorder of calls, for the tests of the minimizers."""

import numpy as np

SMOOTH = ["bfgs", "lbfgs", "cg", "newton"]
SAFEGUARDED = [*SMOOTH, "nelder-mead"]
START = (-1.2, 1.0)


def rosenbrock(x):
    return np.sum(100 * (x[1:] - x[:-1] ** 2) ** 2 + (1 - x[:-1]) ** 2)


def rosenbrock_gradient(x):
    gap, gradient = x[1:] - x[:-1] ** 2, np.zeros(len(x))
    gradient[1:] += 200 * gap
    gradient[:-1] -= 400 * x[:-1] * gap + 2 * (1 - x[:-1])
    return gradient


def valley(x):
    """The residuals whose squares sum to Rosenbrock's function of two variables."""
    return np.stack([10 * (x[1] - x[0] ** 2), 1 - x[0]])


def valley_jacobian(x):
    return np.array([[-20 * x[0], 10], [-1, 0]])


class Bowl:
    """A turned quadratic, with curvatures from 1 to `condition` and a minimum of zero at `centre`."""

    def __init__(self, size, condition=20, seed=0):
        rng = np.random.default_rng(seed)
        self.root = np.sqrt(np.geomspace(1, condition, size))[:, None] * np.linalg.qr(rng.normal(size=(size, size)))[0]
        self.matrix, self.centre = self.root.T @ self.root, rng.uniform(1, 2, size)
        self.start = self.centre + np.linalg.solve(self.matrix, self.root.T @ np.geomspace(1, condition, size) ** -0.5)

    def __call__(self, x):
        return (x - self.centre) @ self.matrix @ (x - self.centre) / 2

    def gradient(self, x):
        return self.matrix @ (x - self.centre)

    def hessian(self, x):
        return self.matrix


class Recorded:
    """Keeps the very arrays that a function was given, and what it returned."""

    def __init__(self, function):
        self.function, self.points, self.values = function, [], []

    def __call__(self, x, *args):
        self.points.append(x)
        self.values.append(self.function(x, *args))
        return self.values[-1]
