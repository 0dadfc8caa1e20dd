"""Training data in the network's form: merged, weighted and scaled."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

MUCH_REPEATED = 10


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

    def split(self, share: float, rng: np.random.Generator) -> tuple["Samples", "Samples"]:
        """For training and for validation, each with its share of every class, or of every range of the first target.

        A much repeated row goes to both, since without it a whole case would be missing.
        """
        order = rng.permutation(len(self))
        order = order[np.lexsort(self.targets[::-1, order])]
        count = min(max(round(share * len(self)), 1), len(self) - 1)
        held = np.zeros(len(self))
        held[order[((np.arange(count) + rng.random()) * len(self) / count).astype(int)]] = 1
        held[(self.counts >= MUCH_REPEATED) & (self.counts % 1 == 0)] = share
        training, validation = (Samples(self.inputs, self.targets, self.counts * part) for part in (1 - held, held))
        return training[np.flatnonzero(held < 1)], validation[np.flatnonzero(held)]


def merged(inputs: np.ndarray, targets: np.ndarray, weights: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Equal rows become one, in an order of their own. So neither the rows' order nor repeating one in place of a
    weight changes the network. Whole weights from 1 up are counts, and any others are relative.
    """
    keys = np.zeros(len(inputs), np.uint64)
    for column in (*inputs.T, *targets.T):
        keys = (keys ^ (keys >> np.uint64(29))) * np.uint64(0x9E3779B97F4A7C15) + (column + 0.0).view(np.uint64)
    keys = (keys ^ (keys >> np.uint64(29))) * np.uint64(0x9E3779B97F4A7C15)
    order = np.argsort(keys)
    order = order[weights[order] > 0]
    inputs, targets = inputs[order], targets[order]
    is_new = np.append(True, (inputs[1:] != inputs[:-1]).any(axis=1) | (targets[1:] != targets[:-1]).any(axis=1))
    counts = np.add.reduceat(weights[order], np.flatnonzero(is_new))
    are_counts = weights[order].min() == 1 and (weights == np.rint(weights)).all()
    counts = counts if are_counts else counts * (len(order) / counts.sum())
    return (inputs, targets, counts) if is_new.all() else (inputs[is_new], targets[is_new], counts)
