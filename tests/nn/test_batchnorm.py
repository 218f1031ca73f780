import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from minicl import InputError, check_gradients, to_host
from minicl.nn import BatchNorm

sizes, seeds = st.integers(1, 3), st.integers(0, 2**32 - 1)


def used(channels, rng):
    """A layer none of whose arrays has its initial value."""
    layer = BatchNorm(channels, eps=0.01).astype(np.float64)
    for name, array in layer.arrays().items():
        array[...] = rng.uniform(0.5, 2, channels) if name == "var" else rng.normal(size=channels)
    return layer


@pytest.mark.parametrize("frozen", [False, True])
@given(n=sizes, image=st.just(()) | st.tuples(sizes, sizes), channels=sizes, seed=seeds)
def test_backward(frozen, n, image, channels, seed):
    rng = np.random.default_rng(seed)
    layer = used(channels, rng)
    layer.frozen = frozen
    check_gradients(layer, rng.normal(1, 2, (n, *image, channels)))


def test_by_hand(xp):
    layer = BatchNorm(1, momentum=0.25, eps=7).astype(np.float64).to(xp)
    layer.params["gamma"] *= 2
    layer.params["beta"] += 10
    y, _ = layer.forward(xp.asarray([[1.0], [7]]))  # μ = 4, variance 9 (unbiased 18), σ = 4
    assert y.tolist() == [[8.5], [11.5]]
    assert (layer.buffers["mean"].tolist(), layer.buffers["var"].tolist()) == ([1], [5.25])
    assert layer(xp.asarray([[8.0]])).tolist() == [[pytest.approx(14)]]  # now μ = 1 and σ = 3.5


@pytest.mark.parametrize("shape", [(6, 3), (2, 4, 5, 3)])
def test_each_channel_is_standardised_over_examples_and_pixels(xp, shape):
    from scipy.stats import zscore

    x = np.random.default_rng(0).normal([-5, 0, 9], [1, 3, 0.5], shape)
    y, _ = BatchNorm(3, eps=1e-14).astype(np.float64).to(xp).forward(xp.asarray(x))
    np.testing.assert_allclose(to_host(y).reshape(-1, 3), zscore(x.reshape(-1, 3)), atol=1e-10)


@pytest.mark.parametrize(("frozen", "n"), [(True, 4), (False, 1)])
def test_a_frozen_layer_or_a_single_value_uses_the_running_statistics_and_keeps_them(frozen, n):
    rng = np.random.default_rng(0)
    layer, x = used(3, rng), rng.standard_normal((n, 3))
    layer.frozen, before = frozen, layer.copy().arrays()
    gamma, beta, mean, var = (before[name] for name in ("gamma", "beta", "mean", "var"))
    for y in (layer.forward(x)[0], layer(x)):
        np.testing.assert_allclose(y, gamma * (x - mean) / np.sqrt(var + 0.01) + beta)
    np.testing.assert_equal(layer.arrays(), before)


def test_another_forward_pass_does_not_disturb_backward():
    rng = np.random.default_rng(0)
    layer = used(2, rng)
    for n in (1, 4):
        dy, cache = layer.forward(rng.standard_normal((n, 2)))
        before = layer.backward(dy, cache)
        layer.forward(rng.normal(5, 5, (3, 2)))
        np.testing.assert_equal(layer.backward(dy, cache), before)


def test_a_large_mean_does_not_swamp_the_variance_in_float32():
    x = np.random.default_rng(0).normal(1e4, 1, (64, 2)).astype(np.float32)
    np.testing.assert_allclose(BatchNorm(2).forward(x)[0].std(axis=0), 1, atol=1e-3)


def test_statistics_are_buffers_that_move_with_the_layer(xp):
    layer = BatchNorm(2).astype(np.float64).to(xp)
    assert list(layer.parameters()) == ["gamma", "beta"]
    assert list(layer.arrays()) == ["gamma", "beta", "mean", "var"]
    assert all(isinstance(a, xp.ndarray) and a.dtype == np.float64 for a in layer.arrays().values())


@pytest.mark.parametrize("bad", [{"channels": 0}, {"momentum": 1.5}, {"eps": 0}])
def test_impossible_layers_are_refused(bad):
    with pytest.raises(InputError, match=next(iter(bad))):
        BatchNorm(**{"channels": 2} | bad)


def test_the_wrong_number_of_channels_is_not_broadcast():
    layer = BatchNorm(3)
    for run in (layer, layer.forward):
        with pytest.raises(InputError, match="expected 3 channels"):
            run(np.ones((4, 1)))
    assert not layer.buffers["mean"].any()
