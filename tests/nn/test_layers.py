import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from minicl import InputError, check_gradients, mlp, to_host
from minicl.nn import LeakyReLU, Linear, ReLU, Sequential, Sigmoid, Tanh, cross_entropy
from minicl.nn.activations import ACTIVATIONS

sizes, seeds = st.integers(1, 6), st.integers(0, 2**32 - 1)
EVERY_ACTIVATION = [ReLU(), LeakyReLU(), LeakyReLU(-2.5), Tanh(), Sigmoid()]


@given(sizes, sizes, sizes, st.booleans(), seeds)
def test_linear_backward(n, inputs, outputs, bias, seed):
    rng = np.random.default_rng(seed)
    check_gradients(Linear.random(inputs, outputs, rng, bias), rng.standard_normal((n, inputs)))


@pytest.mark.parametrize("activation", EVERY_ACTIVATION)
@given(n=sizes, width=sizes, seed=seeds)
def test_activation_backward(activation, n, width, seed):
    check_gradients(activation, 3 * np.random.default_rng(seed).standard_normal((n, width)))


@given(sizes, sizes, st.integers(1, 3), st.sampled_from(list(ACTIVATIONS)), st.booleans(), seeds)
def test_network_backward(n, width, depth, activation, bias, seed):
    model = mlp(3, width, depth, 4, seed, activation=activation, bias=bias).astype(np.float64)
    x = np.random.default_rng(seed).standard_normal((n, 3))
    check_gradients(model, x)
    y, cache = model.forward(x)
    np.testing.assert_equal(model.param_grads(y, cache), model.backward(y, cache)[1])


def test_linear_by_hand(xp):
    layer = Linear(np.array([[1.0, 2], [3, 4], [5, 6]]), np.array([10.0, 20, 30])).to(xp)
    y, cache = layer.forward(xp.asarray([[1.0, -1]]))
    dx, grads = layer.backward(xp.asarray([[1.0, 0, 2]]), cache)
    assert (y.tolist(), dx.tolist()) == ([[9, 19, 29]], [[11, 14]])
    assert (grads["W"].tolist(), grads["b"].tolist()) == ([[1, -1], [0, 0], [2, -2]], [1, 0, 2])


@pytest.mark.parametrize("activation", EVERY_ACTIVATION)
def test_the_lipschitz_constant_is_the_steepest_slope(activation):
    x = np.linspace(-5, 5, 10001)
    slopes = np.abs(np.diff(activation(x)) / np.diff(x))
    assert slopes.max() == pytest.approx(activation.lipschitz, rel=1e-4)


@pytest.mark.filterwarnings("error")
def test_sigmoid_is_the_logistic_function_and_cannot_overflow():
    from scipy.special import expit

    x = np.array([-1e4, -3, 0, 0.5, 1e4])
    np.testing.assert_allclose(Sigmoid()(x), expit(x), atol=1e-15)


@pytest.mark.parametrize("activation", ACTIVATIONS)
def test_back_ends_agree_and_stay_in_float32(xp, activation):
    def gradients(xp):
        model = mlp(5, 7, 2, 3, activation=activation).to(xp)
        x = xp.asarray(np.random.default_rng(0).standard_normal((4, 5), dtype=np.float32))
        logits, cache = model.forward(x)
        loss, dlogits = cross_entropy(logits, xp.asarray([0, 2, 1, 2]))
        dx, grads = model.backward(dlogits, cache)
        return [to_host(array) for array in (loss, dx, *grads.values())]

    for ours, reference in zip(gradients(xp), gradients(np), strict=True):
        assert ours.dtype == np.float32
        np.testing.assert_allclose(ours, reference, atol=1e-6)


def test_another_forward_pass_does_not_disturb_backward():
    network = Sequential([Linear.random(2, 3, np.random.default_rng(0)), Tanh()])
    y, cache = network.forward(np.ones((1, 2)))
    before = network.backward(y, cache)
    network.forward(np.zeros((5, 2)))
    np.testing.assert_equal(network.backward(y, cache), before)


def test_initial_weights_are_uniform_within_one_over_root_fan_in():
    from scipy.stats import kstest

    for param in Linear.random(100, 500, np.random.default_rng(0)).params.values():
        assert kstest(param.ravel(), "uniform", (-0.1, 0.2)).pvalue > 1e-3


def test_linear_refuses_a_bias_of_the_wrong_shape():
    with pytest.raises(InputError, match="outputs"):
        Linear(np.ones((3, 2)), np.ones(2))
