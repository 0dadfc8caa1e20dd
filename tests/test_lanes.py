"""A small compiled objective evaluates several points at a time, with the values that NumPy gives."""

import numpy as np
import pytest

import thalweg as tw
from thalweg.engine.clock import Clock
from thalweg.minimizing.terrains import CompiledTerrain

TABLE = np.arange(1.0, 7)
OBJECTIVES = [
    lambda x, w: np.sum(100 * (x[1:] - x[:-1] ** 2) ** 2 + (1 - x[:-1]) ** 2),
    lambda x, w: x[0] * x[5] - np.exp(x[2]) / w[0],
    lambda x, w: np.prod(np.cos(x / np.sqrt(TABLE))) + np.max(w * x),
    lambda x, w: np.sum((x - x.mean()) ** 2 * x[3]) + np.std(x[::2]),
    lambda x, w: np.sum(np.cumsum(x) ** 2) + np.sum(np.where(x > 0, np.log(x), w)),
    lambda x, w: np.sum(np.concatenate([w[:2], x[::-1], [x[0] + 1, 2.0]]) ** 3),
    lambda x, w: np.sum(np.outer(x, w).sum(axis=0) ** 2) + np.sum(x[1] + 0 * w),
    lambda x, w: np.sum((np.outer(TABLE, TABLE + 1) @ x) ** 2),
    lambda x, w: x[4],
    lambda x, w: w.sum(),
]


@pytest.mark.parametrize("objective", OBJECTIVES)
@pytest.mark.parametrize("count", [1, 16, 37])
def test_batches_equal_numpy(objective, count):
    rng = np.random.default_rng(count)
    points, weights, f = rng.normal(size=(count, 6)), rng.normal(size=6), tw.jit(objective)
    terrain = CompiledTerrain(f, f.bound(points[0], (6,), (weights,)), points[0], None)
    with np.errstate(invalid="ignore"):
        expected = [objective(point, weights) for point in points]
    np.testing.assert_allclose(terrain.values(points, Clock()), expected, rtol=1e-12, atol=1e-13)
