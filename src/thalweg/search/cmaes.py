"""CMA-ES with negative weights and orthogonal samples. Equations are numbered as in Hansen's tutorial (2016).

A Cholesky factor stands in for the matrix's square root (Krause, Arbonès and Igel, 2016). The distribution lives in
a space without limits, which is folded smoothly into the box: clipping would teach it a flat objective there.
"""

import math
from typing import Any

import numpy as np

from thalweg.engine.compiling import INTEGERS, MATRIX, VECTOR, ZERO, entry, kernel, unspecialized
from thalweg.engine.dense import add_multiple, cholesky, dot, place
from thalweg.errors import InputError
from thalweg.search.chance import normal_pair
from thalweg.search.restarts import Restarts
from thalweg.search.settings import CMAES
from thalweg.search.space import GRAIN, HIGH, LOW, Space
from thalweg.search.strategy import (
    SHARED,
    Strategy,
    is_evaluated,
    is_exhausted,
    record,
    sort_order,
    take_note,
    type_of,
)

MOST_VARIABLES = 2000
MARGIN = 0.05  # the width, inside a limit, over which the fold bends
MEAN, SIGMA_PATH, PATH, MEAN_NORMAL, MEAN_STEP = map(unspecialized, range(5))  # rows of `vectors`
WEIGHT, SCORE = map(unspecialized, range(2))  # rows of `ranks`
OWN = record(
    ("factored_at", "window"),
    ("sigma", "mass", "c_sigma", "damping", "c_path", "c_one", "c_mu", "weight_sum", "norm", "low", "high", "level"),
)


@entry(*SHARED, type_of(OWN), MATRIX, MATRIX, MATRIX, MATRIX, MATRIX, MATRIX, INTEGERS)
def advance(
    engine: np.ndarray,
    control: np.ndarray,
    space: np.ndarray,
    trials: np.ndarray,
    points: np.ndarray,
    values: np.ndarray,
    settings: np.ndarray,
    vectors: np.ndarray,
    normals: np.ndarray,
    steps: np.ndarray,
    covariance: np.ndarray,
    factor: np.ndarray,
    ranks: np.ndarray,
    order: np.ndarray,
) -> None:
    """A trial is the fold of mean + sigma * step, and a step is the factor times a normal vector."""
    run, own = control[0], settings[0]
    while True:
        if run.count:
            take_note(run, trials, values)
            sort_order(order, values, run.size)
            for i in range(run.size):
                ranks[SCORE, i] = values[order[i]]
            is_steady = _move(run, own, vectors, normals, steps, ranks, order)
            _adapt(run, own, is_steady, vectors, normals, steps, covariance, ranks, order)
            run.is_done |= not _refactor(run, own, covariance, factor) or _has_ended(run, own, space, covariance, ranks)
        if run.is_done:
            return
        run.count = run.size
        for i in range(run.size):
            _draw(run, normals, i)
            for j in range(space.shape[1]):
                steps[i, j] = dot(place(factor, j, ZERO), place(normals, i, ZERO), j + 1)
                trials[i, j] = fold(vectors[MEAN, j] + own.sigma * steps[i, j], space[LOW, j], space[HIGH, j])
        if not is_evaluated(engine, run, space, trials, points, values):
            return


@kernel
def fold(position: float, low: float, high: float) -> float:
    """The identity well inside the limits, a parabola near each, and a mirror image beyond."""
    if not low - MARGIN <= position <= high + MARGIN:
        length = high - low + 2.0 * MARGIN
        beyond = (position - high - MARGIN if position > high else low - MARGIN - position) % (2.0 * length)
        depth = min(beyond, 2.0 * length - beyond)
        position = high + MARGIN - depth if position > high else low - MARGIN + depth
    if position < low + MARGIN:
        return low + (position - low + MARGIN) ** 2 / (4.0 * MARGIN)
    return high - (position - high - MARGIN) ** 2 / (4.0 * MARGIN) if position > high - MARGIN else position


@entry(VECTOR, MATRIX, VECTOR)
def write_folded(position: np.ndarray, space: np.ndarray, out: np.ndarray) -> None:
    for j in range(len(position)):
        out[j] = fold(position[j], space[LOW, j], space[HIGH, j])


def unfold(units: np.ndarray, space: Space) -> np.ndarray:
    low, high = space.table[LOW], space.table[HIGH]
    units = units.clip(low, high)
    units = np.where(units < low + MARGIN, low - MARGIN + np.sqrt(4 * MARGIN * (units - low)), units)
    return np.where(units > high - MARGIN, high + MARGIN - np.sqrt(4 * MARGIN * (high - units)), units)


@kernel
def _draw(run: Any, normals: np.ndarray, i: int) -> None:
    """Turned, at its own length, to be orthogonal to the others of its group: a sample then says more."""
    n, here = normals.shape[1], place(normals, i, ZERO)
    for j in range(0, n, 2):
        normals[i, min(j + 1, n - 1)], normals[i, j] = normal_pair(run)
    square = dot(here, here, n)
    for k in range(i - i % n, i):
        other = place(normals, k, ZERO)
        add_multiple(here, -dot(here, other, n) / dot(other, other, n), other, n)
    stretch = math.sqrt(square / dot(here, here, n))
    for j in range(n):
        normals[i, j] *= stretch


@kernel
def _move(
    run: Any,
    own: Any,
    vectors: np.ndarray,
    normals: np.ndarray,
    steps: np.ndarray,
    ranks: np.ndarray,
    order: np.ndarray,
) -> bool:
    """The mean, both paths and the step size (41 to 45). False while the step size is far too small."""
    n = vectors.shape[1]
    for j in range(n):
        vectors[MEAN_NORMAL, j] = vectors[MEAN_STEP, j] = 0.0
    for i in range(run.size // 2):
        add_multiple(place(vectors, MEAN_NORMAL, ZERO), ranks[WEIGHT, i], place(normals, order[i], ZERO), n)
        add_multiple(place(vectors, MEAN_STEP, ZERO), ranks[WEIGHT, i], place(steps, order[i], ZERO), n)
    push = math.sqrt(own.c_sigma * (2.0 - own.c_sigma) * own.mass)
    for j in range(n):
        vectors[MEAN, j] += own.sigma * vectors[MEAN_STEP, j]
        vectors[SIGMA_PATH, j] = (1.0 - own.c_sigma) * vectors[SIGMA_PATH, j] + push * vectors[MEAN_NORMAL, j]
    length = math.sqrt(dot(place(vectors, SIGMA_PATH, ZERO), place(vectors, SIGMA_PATH, ZERO), n)) / own.norm
    is_steady = length < (1.4 + 2.0 / (n + 1)) * math.sqrt(1.0 - (1.0 - own.c_sigma) ** (2.0 * run.generation))
    push = math.sqrt(own.c_path * (2.0 - own.c_path) * own.mass) if is_steady else 0.0
    for j in range(n):
        vectors[PATH, j] = (1.0 - own.c_path) * vectors[PATH, j] + push * vectors[MEAN_STEP, j]
    own.sigma *= math.exp(min(own.c_sigma / own.damping * (length - 1.0), 1.0))
    return is_steady


@kernel
def _adapt(
    run: Any,
    own: Any,
    is_steady: bool,
    vectors: np.ndarray,
    normals: np.ndarray,
    steps: np.ndarray,
    covariance: np.ndarray,
    ranks: np.ndarray,
    order: np.ndarray,
) -> None:
    """The lower triangle of the covariance (46 and 47)."""
    n = vectors.shape[1]
    lost = 0.0 if is_steady else own.c_path * (2.0 - own.c_path)
    kept = 1.0 - own.c_one * (1.0 - lost) - own.c_mu * own.weight_sum
    for j in range(n):
        for k in range(j + 1):
            covariance[j, k] = kept * covariance[j, k] + own.c_one * vectors[PATH, j] * vectors[PATH, k]
    for i in range(run.size):
        weight, normal = own.c_mu * ranks[WEIGHT, i], place(normals, order[i], ZERO)
        weight *= n / dot(normal, normal, n) if weight < 0.0 else 1.0
        for j in range(n):
            add_multiple(place(covariance, j, ZERO), weight * steps[order[i], j], place(steps, order[i], ZERO), j + 1)


@kernel
def _refactor(run: Any, own: Any, covariance: np.ndarray, factor: np.ndarray) -> bool:
    """Only when the matrix has changed enough. False if it has become singular."""
    n = len(factor)
    if (run.generation - own.factored_at) * (own.c_one + own.c_mu) * n * 5.0 < 1.0:
        return True
    own.factored_at = run.generation
    for j in range(n):
        for k in range(j + 1):
            factor[j, k] = covariance[j, k]
    return cholesky(factor, n, n, 1e-15)


@kernel
def _has_ended(run: Any, own: Any, space: np.ndarray, covariance: np.ndarray, ranks: np.ndarray) -> bool:
    """It has shrunk to a point or outgrown the box, its values have stopped changing, or it has long found nothing."""
    n, extent, is_point = space.shape[1], 0.0, True
    for j in range(n):
        deviation = own.sigma * math.sqrt(covariance[j, j])
        extent = max(extent, deviation / (space[HIGH, j] - space[LOW, j]))
        is_point &= deviation < max(run.precision, 0.05 * space[GRAIN, j])
    own.low, own.high = min(own.low, ranks[SCORE, 0]), max(own.high, ranks[SCORE, run.size // 2])
    if is_point or not extent < 10.0:
        return True
    if run.generation % own.window:
        return False
    span, level, earlier = own.high - own.low, own.high, own.level
    own.low, own.high = math.inf, -math.inf
    if run.generation % (5 * own.window) == 0:
        own.level = level
        if not level < earlier and run.generation - run.improved_at > 10 * own.window:
            return True
    return is_exhausted(run, span)


class Evolution(Strategy):
    kernel = advance

    def __init__(self, restarts: Restarts, centre: np.ndarray, sigma: float, size: int, budget: int = 2**62) -> None:
        space, n = restarts.space, restarts.space.size
        super().__init__(space, restarts.rng, np.empty((0, n)), size, budget)
        self.vectors, self.normals, self.steps = np.zeros((5, n)), np.empty((size, n)), np.empty((size, n))
        self.vectors[MEAN], self.factor = unfold(centre, space), np.eye(n)
        ranks, self.settings = np.zeros((2, size)), np.zeros(1, OWN)
        ranks[WEIGHT], rates = _rates(n, size)
        window = 4 + int(10 * n / size)
        for name, value in dict(
            rates, sigma=sigma, window=window, low=math.inf, high=-math.inf, level=math.inf
        ).items():
            self.settings[name] = value
        self.ranks, order = ranks, np.arange(size, dtype=np.int64)
        self.own = self.settings, self.vectors, self.normals, self.steps, np.eye(n), self.factor, ranks, order
        self.set(size=size, precision=1e-13)
        self.tell(np.empty(0))

    def replace_last(self, normal: np.ndarray, step: np.ndarray) -> None:
        """A trial of the caller's choice takes the place of the last one drawn."""
        last, table = self["size"] - 1, self.space.table
        self.normals[last], self.steps[last] = normal, step
        write_folded.run(self.vectors[MEAN] + self.settings["sigma"] * step, table, self.trials[last])
        self.ask()[last] = self.space.points(self.trials[last : last + 1])

    def census(self) -> tuple[np.ndarray, None]:
        return self.ranks[SCORE], None


def _rates(n: int, size: int) -> tuple[np.ndarray, dict[str, float]]:
    """The weights and the default settings (49 to 58)."""
    weights = math.log((size + 1) / 2) - np.log(np.arange(1, size + 1))
    better, worse = weights[: size // 2], weights[size // 2 :]
    mass, worse_mass = (part.sum() ** 2 / np.square(part).sum() for part in (better, worse))
    c_one = 2 / ((n + 1.3) ** 2 + mass)
    c_mu = min(1 - c_one, 2 * (0.25 + mass + 1 / mass - 2) / ((n + 2) ** 2 + mass))
    better /= better.sum()
    worse *= min(1 + c_one / c_mu, 1 + 2 * worse_mass / (mass + 2), (1 - c_one - c_mu) / (n * c_mu)) / -worse.sum()
    c_sigma = (mass + 2) / (n + mass + 3)
    return weights, {
        "mass": mass,
        "c_sigma": c_sigma,
        "damping": 1 + 2 * max(0, math.sqrt((mass - 1) / (n + 1)) - 1) + c_sigma,
        "c_path": (4 + mass / n) / (n + 4 + 2 * mass / n),
        "c_one": c_one,
        "c_mu": c_mu,
        "weight_sum": weights.sum(),
        "norm": math.sqrt(n) * (1 - 1 / (4 * n) + 1 / (21 * n * n)),
    }


def usual_size(n: int) -> int:
    """Even, to suit two workers."""
    return 2 * ((5 + int(3 * math.log(n))) // 2)


def next_run(method: CMAES, restarts: Restarts) -> Strategy:
    """BIPOP (Hansen, 2009): populations that double take turns with small ones that search close by."""
    n, rng = restarts.space.size, restarts.rng
    if n > MOST_VARIABLES:
        raise InputError(f'"cmaes" takes at most {MOST_VARIABLES:,} variables, not {n:,}. Use method="de".')
    first = method.population or usual_size(n)
    if not restarts.past:  # a short run, since a local descent from its end solves many problems
        return Evolution(restarts, restarts.space.units(restarts.space.centre), method.sigma, first, 30 * n)
    centre = rng.uniform(0.25, 0.75, n)
    if restarts.number == 1:
        return Evolution(restarts, centre, method.sigma, first)
    large, last, lead = first, 0, 0.0
    for size, evaluations in restarts.past[2:]:
        if size >= large:
            large, last = size, evaluations
        lead += 0.4 * evaluations if size >= large else -evaluations
    if lead <= 0:
        return Evolution(restarts, centre, method.sigma, min(2 * large, 512 * first))
    size = 2 * int(0.5 * first * (0.5 * large / first) ** (rng.random() ** 2))
    return Evolution(restarts, centre, method.sigma * 0.01 ** rng.random(), max(size, 4), last // 4)
