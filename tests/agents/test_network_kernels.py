"""The float32 kernels, against the reference in float64."""

import numpy as np
import pytest
from hypothesis import assume, given
from hypothesis import strategies as st

import strategies
from reference import network
from tdzero._core.network import gradients, random_weights

pytestmark = pytest.mark.simd
widths = st.integers(1, 20) | st.sampled_from([31, 32, 64, 65, 100, 137])
layer_sizes = st.lists(widths, min_size=2, max_size=4)


def drawn(sizes, samples, rng):
    inputs, by_output = (rng.normal(size=(samples, width)) for width in (sizes[0], sizes[-1]))
    weights = random_weights(sizes, int(rng.integers(1000)))
    if rng.random() < 0.3:
        inputs = np.eye(sizes[0])[rng.integers(sizes[0], size=samples)]
        inputs[-1] *= rng.choice([1, 1, 2])
    for layer in network.unflat(weights, sizes):
        # Some layers have units that are always off.
        layer[-1] -= 5 * (rng.random(layer.shape[1]) < rng.choice([0, 0.5, 1]))

    def away_from_kink(sums):
        """Rounding may put a rectifier on either side of 0."""
        assume(abs(sums).min() > 1e-6)
        return network.relu(sums)

    network.activations(network.unflat(weights, sizes), inputs, away_from_kink)
    return weights, inputs, by_output


def of_engine(sizes, tanh, *arrays):
    return gradients(sizes, tanh, *(np.float32(array).ravel() for array in arrays))


@given(layer_sizes, st.booleans(), widths, strategies.generators)
def test_outputs_and_gradients_match_the_reference(sizes, tanh, samples, rng):
    assert_matches(sizes, tanh, *drawn(sizes, samples, rng))


@pytest.mark.parametrize("sizes", [(40, 64, 64, 2), (17, 100, 45, 70, 9), (16, 40, 1)])
@pytest.mark.parametrize("off", [0.5, 0.95])
@pytest.mark.parametrize("one_hot", [False, True])
def test_one_hot_inputs_and_units_that_are_always_off(sizes, off, one_hot):
    rng, weights = np.random.default_rng(0), random_weights(sizes, 0)
    for layer in network.unflat(weights, sizes):
        layer[-1] = np.where(rng.permutation(layer.shape[1]) < off * layer.shape[1], -9, 0.3)
    inputs, by_output = (rng.normal(size=(70, width)) for width in (sizes[0], sizes[-1]))
    if one_hot:
        inputs = np.eye(sizes[0])[inputs.argmax(axis=1)]
    assert_matches(sizes, False, weights, inputs, by_output)


def assert_matches(sizes, tanh, weights, inputs, by_output):
    layers, activation = network.unflat(weights, sizes), np.tanh if tanh else network.relu
    expected = [network.activations(layers, inputs, activation)[-1]]
    expected += network.batch_gradients(layers, inputs, by_output, activation)
    found = of_engine(sizes, tanh, weights, inputs, by_output)
    for ours, theirs in zip(found, expected, strict=True):
        np.testing.assert_allclose(
            ours, theirs.ravel(), rtol=0, atol=1e-5 * (1 + abs(theirs).max())
        )


@given(layer_sizes, st.booleans(), st.integers(1, 5), strategies.generators)
def test_gradients_match_finite_differences(sizes, tanh, samples, rng):
    weights, inputs, by_output = drawn(sizes, samples, rng)
    _, by_weight, by_input = of_engine(sizes, tanh, weights, inputs, by_output)
    dw, dx = rng.normal(size=weights.shape), rng.normal(size=inputs.shape)

    def loss(step):
        layers, activation = (
            network.unflat(weights + step * dw, sizes),
            np.tanh if tanh else network.relu,
        )
        return (network.activations(layers, inputs + step * dx, activation)[-1] * by_output).sum()

    slope, size = (loss(1e-9) - loss(-1e-9)) / 2e-9, 1 + float(np.linalg.norm(by_weight))
    assert by_weight @ dw + by_input @ dx.ravel() == pytest.approx(slope, abs=1e-4 * size)


@given(layer_sizes, st.booleans(), widths, strategies.generators)
def test_a_row_has_the_same_bits_in_any_batch(sizes, tanh, samples, rng):
    weights, inputs, by_output = drawn(sizes, samples, rng)
    together = of_engine(sizes, tanh, weights, inputs, by_output)[0].reshape(samples, -1)
    for row in (0, samples - 1):
        alone = of_engine(sizes, tanh, weights, inputs[row], by_output[row])[0]
        np.testing.assert_array_equal(alone, together[row])
