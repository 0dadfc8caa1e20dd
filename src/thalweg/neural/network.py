"""A multilayer perceptron, as a function of one flat vector of weights.

Signals have a row for each unit and a column for each sample, and a last row of ones. So a layer is one matrix, whose
last column holds the biases.
"""

import itertools
from collections.abc import Callable, Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np
from scipy.special import expit

STEEPNESS = 0.35  # half of Nguyen and Widrow's, which trains as surely and predicts better
INPUT_REACH = 3**0.5  # of evenly spread inputs, once they are standardized


class Activation(NamedTuple):
    apply: Callable[[np.ndarray], Any]  # in place
    slope: Callable[[np.ndarray], Any]  # from the output
    reach: float  # of the inputs over which it responds, beside tanh's


ACTIVATIONS = {
    "tanh": Activation(lambda z: np.tanh(z, out=z), lambda a: 1 - a * a, 1.0),
    "logistic": Activation(lambda z: expit(z, out=z), lambda a: a - a * a, 2.0),
    "relu": Activation(lambda z: np.maximum(z, 0, out=z), lambda a: a > 0, 1.0),
    "identity": Activation(lambda z: z, lambda a: 1.0, 1.0),
}


class Network:
    """`sizes` are those of the input, the hidden layers and the output, which is linear."""

    def __init__(self, sizes: Sequence[int], activation: str) -> None:
        self.sizes, self.activation = tuple(sizes), activation
        self.shapes = [(after, before + 1) for before, after in itertools.pairwise(sizes)]
        self.ends = [0, *itertools.accumulate(rows * columns for rows, columns in self.shapes)]
        self.size = self.ends[-1]

    def layers(self, weights: np.ndarray) -> list[np.ndarray]:
        """Views. `weights` may be a stack, with a row for each individual."""
        return [
            weights[..., first:last].reshape(*weights.shape[:-1], *shape)
            for (first, last), shape in zip(itertools.pairwise(self.ends), self.shapes, strict=True)
        ]

    def signals(self, weights: np.ndarray, inputs: np.ndarray) -> list[np.ndarray]:
        """What enters each layer, and then the output."""
        signals, (*hidden, last) = [inputs], self.layers(weights)
        for layer in hidden:
            signal = np.empty((*layer.shape[:-2], layer.shape[-2] + 1, inputs.shape[1]))
            signal[..., -1, :] = 1.0
            ACTIVATIONS[self.activation].apply(np.matmul(layer, signals[-1], out=signal[..., :-1, :]))
            signals.append(signal)
        return [*signals, last @ signals[-1]]

    def gradient(self, weights: np.ndarray, signals: list[np.ndarray], pull: np.ndarray) -> np.ndarray:
        """Of the sum of `pull` times the outputs."""
        parts = [(delta @ signals[k].T).ravel() for k, delta in self._deltas(weights, signals, pull)]
        return np.concatenate(parts[::-1])

    def fill_jacobian(self, weights: np.ndarray, signals: list[np.ndarray], pull: np.ndarray, out: np.ndarray) -> None:
        """The same gradient for each sample apart, as the columns of `out`, in its precision."""
        for k, delta in self._deltas(weights, signals, pull):
            rows = out[self.ends[k] : self.ends[k + 1]].reshape(*self.shapes[k], -1)
            np.multiply(
                delta.astype(out.dtype, copy=False)[:, None], signals[k].astype(out.dtype, copy=False), out=rows
            )

    def _deltas(
        self, weights: np.ndarray, signals: list[np.ndarray], delta: np.ndarray
    ) -> Iterator[tuple[int, np.ndarray]]:
        """Back-propagation, from the last layer to the first."""
        for k, layer in reversed(list(enumerate(self.layers(weights)))):
            yield k, delta
            if k:
                delta = np.dot(layer[:, :-1].T, delta)
                delta *= ACTIVATIONS[self.activation].slope(signals[k][:-1])

    def draw_weights(self, rng: np.random.Generator) -> np.ndarray:
        """Nguyen and Widrow's: each hidden layer's units respond in overlapping strips that cover its inputs' range."""
        weights = np.empty(self.size)
        *hidden, last = self.layers(weights)
        for k, layer in enumerate(hidden):
            count, n_inputs = layer.shape[0], layer.shape[1] - 1
            length = STEEPNESS * count ** (1 / n_inputs) * ACTIVATIONS[self.activation].reach
            directions = rng.normal(size=(count, n_inputs))
            directions /= np.linalg.norm(directions, axis=1, keepdims=True)
            layer[:, :-1] = length * directions / (1.0 if k else INPUT_REACH)
            layer[:, -1] = length * (2 * (np.arange(count) + rng.random(count)) / count - 1) * np.sign(directions[:, 0])
        last[:] = rng.uniform(-0.5, 0.5, last.shape) / last.shape[1] ** 0.5
        return weights


def joined(layers: Sequence[np.ndarray], activation: str) -> tuple[Network, np.ndarray]:
    sizes = [layers[0].shape[1] - 1, *(len(layer) for layer in layers)]
    return Network(sizes, activation), np.concatenate([layer.ravel() for layer in layers])
