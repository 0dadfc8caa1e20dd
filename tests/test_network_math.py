"""A network's derivatives, its evidence and its surgery, against independent answers."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from thalweg.neural import surgery
from thalweg.neural.evidence import count_determined
from thalweg.neural.losses import LOSSES
from thalweg.neural.network import ACTIVATIONS, Network, joined
from thalweg.neural.samples import Samples
from thalweg.neural.surface import Surface


def random_surface(hidden, activation, loss, rng, count=15):
    network, inputs = Network([2, *hidden, 3], activation), np.vstack([rng.normal(size=(2, count)), np.ones(count)])
    samples = Samples(inputs, np.eye(3)[:, rng.integers(3, size=count)], rng.uniform(0.5, 2, count))
    return Surface(network, LOSSES[loss], samples), rng.normal(size=network.size)


def differences(function, point):
    return np.array([(function(point + step) - function(point - step)) / 2e-6 for step in 1e-6 * np.eye(len(point))])


@given(
    st.lists(st.integers(1, 3), max_size=3),
    st.sampled_from(list(ACTIVATIONS)),
    st.sampled_from(list(LOSSES)),
    st.integers(0, 99),
)
def test_slope_and_curvature_equal_finite_differences(hidden, activation, loss, seed):
    surface, weights = random_surface(hidden, activation, loss, np.random.default_rng(seed))
    error, slope = surface.error_and_slope(weights)
    np.testing.assert_allclose(2 * slope, differences(surface.error, weights), atol=1e-6 * error)
    assert surface.errors(np.array([weights, 2 * weights])) == pytest.approx([error, surface.error(2 * weights)])
    # Where the targets are the predictions, Gauss and Newton's curvature is the Hessian.
    surface.samples.targets[:] = surface.loss.link(surface.network.signals(weights, surface.samples.inputs)[-1])
    hessian = differences(lambda point: surface.error_and_slope(point)[1], weights)
    for kind in (np.float64, np.float32):
        np.testing.assert_allclose(
            surface.curvature(weights, kind), np.tril(hessian), atol=1e-5 * np.abs(hessian).max() + 1e-8
        )


def test_blocks_add_up():
    surface, weights = random_surface([30], "tanh", "softmax", np.random.default_rng(0), 9000)
    parts = [Surface(surface.network, surface.loss, block) for block in surface.samples.blocks(250)]
    assert surface.error(weights) == pytest.approx(sum(part.error(weights) for part in parts))
    assert surface.error_and_slope(weights)[1] == pytest.approx(sum(part.error_and_slope(weights)[1] for part in parts))
    np.testing.assert_allclose(surface.curvature(weights), sum(part.curvature(weights) for part in parts), atol=1e-8)


def test_the_effective_number_of_weights():
    surface, weights = random_surface([4], "tanh", "identity", np.random.default_rng(0))
    spectrum = np.linalg.eigvalsh(curvature := surface.curvature(weights))
    assert count_determined(curvature, 0.3) == pytest.approx(np.sum(spectrum / (spectrum + 0.3)))


def test_surgery_keeps_what_a_network_computes():
    rng = np.random.default_rng(0)
    surface, weights = random_surface([4], "tanh", "identity", rng, 200)
    layers, inputs = surface.network.layers(0.5 * weights), surface.samples.inputs

    def outputs(layers):
        network, weights = joined(layers, "tanh")
        return network.signals(weights, inputs)[-1]

    doubled = surgery.with_units(layers, 0, layers[0][1:2], rng)
    doubled[1][:, [1, 4]] = 0.5 * layers[1][:, 1:2]
    deeper = surgery.with_layer(layers, 8, "tanh", inputs, rng)
    changed = [surgery.without_unit(doubled, 0, "tanh", inputs), deeper, surgery.without_layer(deeper, "tanh", inputs)]
    assert [joined(one, "tanh")[0].sizes for one in changed] == [(2, 4, 3), (2, 4, 8, 3), (2, 4, 3)]
    for one in changed:
        assert np.std(outputs(one) - outputs(layers)) < 0.05 * np.std(outputs(layers))
