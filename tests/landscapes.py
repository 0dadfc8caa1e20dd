"""Objectives with known global minima, and a wrapper that watches from outside."""

import numpy as np

METHODS = ["global", "multistart", "annealing", "ga", "de", "cmaes"]
CENTRE = np.array([1.3, -2.1, 0.7])
BOX = [(-5.12, 5.12)] * 3


def bowl(x):
    return np.sum((x - CENTRE) ** 2, axis=-1)


def rastrigin(x):
    z = x - CENTRE
    return np.sum(z * z + 10 - 10 * np.cos(2 * np.pi * z), axis=-1)


def himmelblau(x):
    return (x[0] ** 2 + x[1] - 11) ** 2 + (x[0] + x[1] ** 2 - 7) ** 2


def camel(x):
    a, b = x
    return (4 - 2.1 * a**2 + a**4 / 3) * a**2 + a * b + (4 * b**2 - 4) * b**2


class Watched:
    def __init__(self, function):
        self.function, self.points, self.values = function, [], []

    def __call__(self, x, *args):
        self.points.append(np.array(x))
        self.values.append(self.function(x, *args))
        return self.values[-1]


def summary(result):
    return result.x.tolist(), result.fun, result.nfev, result.nit, result.status
