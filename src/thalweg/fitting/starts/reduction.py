"""A small stand-in for large data, on which to search."""

import numpy as np

from thalweg.fitting.problem import CompiledProblem


def sorted_rows(problem: CompiledProblem) -> np.ndarray:
    """The data in an order that does not depend on the order in which it was given."""
    data, predictors = problem.data, problem.predictors
    if len(predictors) == 1 and (predictors[0, 1:] > predictors[0, :-1]).all():
        return data
    return data.take(np.lexsort((data[0], *predictors[::-1])) if data.shape[1] < 10**5 else problem.order, axis=1)


def spread_rows(n_rows: int, count: int) -> np.ndarray:
    """Rows all over the data, by the golden ratio, which shares no period with it."""
    return np.sort(np.arange(count) * 0.6180339887498949 % 1 * n_rows).astype(np.intp)


def sampled(data: np.ndarray, size: int, rng: np.random.Generator) -> np.ndarray:
    """One row from each of `size` equal stretches. Unlike averaging, this keeps fast oscillations."""
    edges = np.linspace(0, data.shape[1], size + 1).astype(np.intp)
    return data.take(rng.integers(edges[:-1], edges[1:]), axis=1)


def binned(data: np.ndarray, weighted: bool, size: int) -> np.ndarray:
    """Means over about `size` bins, which are narrow where y bends. Row 1 becomes their weights."""
    weights = np.square(data[1] / data[1].max()) if weighted else np.broadcast_to(1.0, data.shape[1])
    firsts = _bin_edges(data[0] * weights if weighted else data[0], weights, size)
    totals = np.add.reduceat(weights, firsts)
    rows = [np.add.reduceat(row * weights if weighted else row, firsts) / totals for row in data]
    return np.array([rows[0], np.sqrt(totals) * (data[1].max() if weighted else 1.0), *rows[1 + weighted :]])


def _bin_edges(sums: np.ndarray, totals: np.ndarray, size: int) -> np.ndarray:
    """Even bins, cut further wherever splitting a stretch in half would explain the most (Haar's wavelets)."""
    n, wanted, width = len(sums), size // 8, 1
    gains, cuts = [], []
    while width < n // size * 2:
        pairs = len(sums) // 2
        (left, right), (left_total, right_total) = (
            values[: 2 * pairs].reshape(pairs, 2).T for values in (sums, totals)
        )
        rise = left / left_total - right / right_total
        rise[1:-1] -= (rise[:-2] + rise[2:]) / 2  # a smooth slope needs no narrow bins
        gain = rise**2 / (1 / left_total + 1 / right_total)
        best = np.argpartition(gain, -wanted)[-wanted:] if pairs > wanted else np.arange(pairs)
        gains.append(gain[best])
        cuts.append(width * (2 * best[:, None] + np.arange(-1, 4)))
        sums, totals, width = left + right, left_total + right_total, 2 * width
    strongest = np.concatenate(cuts)[np.argsort(np.concatenate(gains))[-wanted:]]
    edges = np.union1d(np.linspace(0, n, size // 2 + 1).astype(np.intp), strongest)
    return edges[(edges >= 0) & (edges < n)]
