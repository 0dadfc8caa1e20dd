"""Changes to a network's shape that keep as much as they can of what it computes. Each takes and gives its layers."""

import numpy as np

from thalweg.neural.network import ACTIVATIONS, Network, joined

Layers = list[np.ndarray]


def with_units(layers: Layers, k: int, incoming: np.ndarray, rng: np.random.Generator) -> Layers:
    """New units in hidden layer k, with these rows of weights. At first the next layer hardly listens to them."""
    after = layers[k + 1]
    outgoing = 0.01 * rng.normal(size=(len(after), len(incoming)))
    return [
        *layers[:k],
        np.vstack([layers[k], incoming]),
        np.hstack([after[:, :-1], outgoing, after[:, -1:]]),
        *layers[k + 2 :],
    ]


def with_random_units(layers: Layers, k: int, count: int, activation: str, rng: np.random.Generator) -> Layers:
    fresh = Network([layers[k].shape[1] - 1, count + len(layers[k]), 1], activation)
    return with_units(layers, k, 2 * rng.permutation(fresh.layers(fresh.draw_weights(rng))[0])[:count], rng)


def without_unit(layers: Layers, k: int, activation: str, inputs: np.ndarray) -> Layers:
    """Drops the unit of hidden layer k for which the others can best stand in, and has them do so."""
    network, weights = joined(layers, activation)
    signal, after = network.signals(weights, inputs)[k + 1], layers[k + 1]
    inverse = np.linalg.inv(_steadied(signal @ signal.T))
    unit = int((np.square(after).sum(axis=0) / np.diag(inverse))[:-1].argmin())
    after = after - np.outer(after[:, unit], inverse[unit] / inverse[unit, unit])
    return [*layers[:k], np.delete(layers[k], unit, axis=0), np.delete(after, unit, axis=1), *layers[k + 2 :]]


def with_layer(layers: Layers, count: int, activation: str, inputs: np.ndarray, rng: np.random.Generator) -> Layers:
    """A new last hidden layer, whose units each begin by passing on one of the outputs, with a little of their own."""
    last = layers[-1]
    hidden = 0.4 * last[np.arange(count) % len(last)] + 0.1 * rng.normal(size=(count, last.shape[1]))
    return _reconnected([*layers[:-1], hidden], layers, activation, inputs)


def without_layer(layers: Layers, activation: str, inputs: np.ndarray) -> Layers:
    return _reconnected(layers[:-2], layers, activation, inputs)


def _reconnected(hidden: Layers, original: Layers, activation: str, inputs: np.ndarray) -> Layers:
    """With the output layer that comes nearest to the original's outputs."""
    (network, weights), (trunk, trunk_weights) = joined(original, activation), joined(hidden, activation)
    outputs, signal = network.signals(weights, inputs)[-1], trunk.signals(trunk_weights, inputs)[-1]
    ACTIVATIONS[activation].apply(signal)
    signal = np.vstack([signal, inputs[-1]])
    return [*hidden, np.linalg.solve(_steadied(signal @ signal.T), signal @ outputs.T).T]


def _steadied(gram: np.ndarray) -> np.ndarray:
    return gram + 1e-6 * gram.diagonal().max() * np.eye(len(gram))
