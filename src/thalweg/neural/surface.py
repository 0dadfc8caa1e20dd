"""A network's error on its samples, with its slope and curvature. Samples are taken in blocks, so memory stays flat."""

import numpy as np
from scipy.linalg import blas

from thalweg.neural.losses import SquaredLoss
from thalweg.neural.network import Network
from thalweg.neural.samples import Samples

SIGNAL_WORDS, JACOBIAN_WORDS = 2**17, 2**19  # in one block


class Surface:
    """`slope` and `curvature` are half the error's derivatives, as J^T r and J^T J are for a sum of squares."""

    def __init__(self, network: Network, loss: SquaredLoss, samples: Samples) -> None:
        self.network, self.loss, self.samples = network, loss, samples
        self.count = float(samples.counts.sum())
        self.n_values = self.count * network.sizes[-1]
        self._blocks = list(samples.blocks(max(SIGNAL_WORDS // sum(network.sizes), 256)))
        self._latest: tuple[np.ndarray, Samples, list[np.ndarray]] | None = None

    def error(self, weights: np.ndarray) -> float:
        return sum(float(self.loss.of(self._signals(weights, b)[-1], b.targets) @ b.counts) for b in self._blocks)

    def errors(self, population: np.ndarray) -> np.ndarray:
        """Of each row, as many at once as fit the cache."""
        errors, step = (
            np.zeros(len(population)),
            1 + SIGNAL_WORDS // (len(self._blocks[0]) * max(self.network.sizes[1:])),
        )
        for block in self._blocks:
            for first in range(0, len(population), step):
                outputs = self.network.signals(population[first : first + step], block.inputs)[-1]
                errors[first : first + step] += (self.loss.of(outputs, block.targets) * block.counts).sum(axis=-1)
        return errors

    def error_and_slope(self, weights: np.ndarray) -> tuple[float, np.ndarray]:
        error, slope = 0.0, np.zeros(len(weights))
        for block in self._blocks:
            signals = self._signals(weights, block)
            error += float(self.loss.of(signals[-1], block.targets) @ block.counts)
            slope += self.network.gradient(
                weights, signals, (self.loss.link(signals[-1]) - block.targets) * block.counts
            )
        return error, slope

    def curvature(self, weights: np.ndarray, kind: type = np.float64) -> np.ndarray:
        """Gauss and Newton's, in the lower triangle. Each block's part is computed in this precision."""
        size, multiply = len(weights), blas.ssyrk if kind is np.float32 else blas.dsyrk
        total, length = np.zeros((size, size), order="F"), max(JACOBIAN_WORDS // size, 256)
        for block in self._blocks if len(self._blocks[0]) <= length else self.samples.blocks(length):
            signals = self._signals(weights, block)
            jacobian: np.ndarray = np.empty((size, len(block)), kind)
            for pull in self.loss.pulls(self.loss.link(signals[-1])):
                self.network.fill_jacobian(weights, signals, pull * np.sqrt(block.counts), jacobian)
                total += multiply(1.0, jacobian.T, trans=1, lower=1)
        return total

    def constant_error(self) -> float:
        """That of the best prediction which ignores the inputs."""
        samples = self.samples
        means = (samples.targets @ samples.counts / self.count)[:, None]
        return float(self.loss.of(self.loss.unlink(means), samples.targets) @ samples.counts)

    def _signals(self, weights: np.ndarray, block: Samples) -> list[np.ndarray]:
        """A step's derivatives are wanted where its error has just been found."""
        if self._latest is None or self._latest[0] is not weights or self._latest[1] is not block:
            self._latest = weights, block, self.network.signals(weights, block.inputs)
        return self._latest[2]
