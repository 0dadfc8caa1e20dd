"""Training data in the network's form: merged, weighted and scaled."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

MUCH_REPEATED = 10
MOST_COMPARED = 4000
LEAST_TO_SPLIT = 5  # distinct rows


class Scaling(NamedTuple):
    """A constant column has a spread of zero, and is scaled to zero whatever it holds later."""

    centre: np.ndarray
    spread: np.ndarray

    @classmethod
    def of(cls, table: np.ndarray, counts: np.ndarray) -> "Scaling":
        centres, spreads, shares = np.zeros(table.shape[1]), np.zeros(table.shape[1]), counts / counts.sum()
        for j, column in enumerate(table.T):
            centres[j] = column[0]
            if np.ptp(0.5 * column) > 4 * np.spacing(size := np.abs(column).max()):
                mean = (column / size * shares).sum()  # in units that cannot overflow
                centres[j], spreads[j] = size * mean, size * np.sqrt((np.square(column / size - mean) * shares).sum())
        return cls(centres, spreads)

    @classmethod
    def none(cls, count: int) -> "Scaling":
        return cls(np.zeros(count), np.ones(count))

    @property
    def divisor(self) -> np.ndarray:
        return np.where(self.spread > 0, self.spread, np.inf)

    def signal(self, table: np.ndarray) -> np.ndarray:
        """With a row for each column, and then one of ones."""
        signal = np.ones((table.shape[1] + 1, len(table)))
        np.subtract(table.T, self.centre[:, None], out=signal[:-1])
        signal[:-1] /= self.divisor[:, None]
        return signal


@dataclass
class Samples:
    """A column for each. `counts` say how many observations each stands for."""

    inputs: np.ndarray
    targets: np.ndarray
    counts: np.ndarray

    def __len__(self) -> int:
        return len(self.counts)

    def __getitem__(self, chosen: slice | np.ndarray) -> "Samples":
        return Samples(self.inputs[:, chosen], self.targets[:, chosen], self.counts[chosen])

    def blocks(self, length: int) -> Iterator["Samples"]:
        return (self[first : first + length] for first in range(0, len(self), length))

    def have_structure(self) -> bool:
        """Whether nearest neighbours' targets are far more alike than chance makes them, or far less."""
        from scipy.spatial import KDTree

        some = self[:MOST_COMPARED]
        distances, neighbours = KDTree(some.inputs.T).query(some.inputs.T, [2])
        if not (0 < np.median(distances) < np.inf and (scatter := some.targets.var(axis=1).sum())):
            return False
        contrast = np.square(some.targets - some.targets[:, neighbours[:, 0]]).sum(axis=0).mean() / (2 * scatter)
        return bool(abs(contrast - 1) > max(0.5, 3.5 / len(some) ** 0.5))

    def split(self, share: float, rng: np.random.Generator) -> tuple["Samples", "Samples"]:
        """For training and for validation, each with its share of every class, or of every range of the first target.

        A much repeated row goes to both, since without it a whole case would be missing.
        """
        order = rng.permutation(len(self))
        order = order[np.lexsort(self.targets[::-1, order])]
        count = min(max(round(share * len(self)), 1), len(self) - 1)
        held = np.zeros(len(self))
        held[order[((np.arange(count) + rng.random()) * len(self) / count).astype(int)]] = 1
        held[self.counts >= MUCH_REPEATED] = share
        training, validation = (Samples(self.inputs, self.targets, self.counts * part) for part in (1 - held, held))
        return training[np.flatnonzero(held < 1)], validation[np.flatnonzero(held)]


def merged(
    inputs: np.ndarray, targets: np.ndarray, weights: np.ndarray
) -> tuple[np.ndarray, np.ndarray, np.ndarray, float]:
    """Equal rows become one, in an order of their own, so neither the rows' order nor a repeat in place of a weight
    changes the network. Returns their counts too, and the weight that counts as one observation.

    A copy of a row brings no new noise, so that weight is the mean. Only where the same inputs commonly come with
    different targets are repeats real observations, and then it is the least.
    """
    input_keys = _hashed(np.zeros(len(inputs), np.uint64), inputs)
    order = np.argsort(_hashed(input_keys, targets))
    order = order[weights[order] > 0]
    inputs, targets = inputs[order], targets[order]
    is_new = np.append(True, (inputs[1:] != inputs[:-1]).any(axis=1) | (targets[1:] != targets[:-1]).any(axis=1))
    totals = np.add.reduceat(weights[order], np.flatnonzero(is_new))
    n_inputs = 1 + np.count_nonzero(np.diff(np.sort(input_keys[order])))
    unit = float(max(totals.min(), 1e-3 * totals.mean()) if n_inputs <= 0.75 * len(totals) else totals.mean())
    return (
        (inputs, targets, totals / unit, unit)
        if is_new.all()
        else (inputs[is_new], targets[is_new], totals / unit, unit)
    )


def _hashed(keys: np.ndarray, table: np.ndarray) -> np.ndarray:
    for column in table.T:
        keys = keys + (column + 0.0).view(np.uint64)
        keys = (keys ^ (keys >> np.uint64(32))) * np.uint64(0x9E3779B97F4A7C15)
    return keys
