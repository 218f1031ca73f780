import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from minicl import InputError, check_gradients, to_host
from minicl.nn import Conv2d
from minicl.nn.convolution import channel_sums


@st.composite
def cases(draw):
    """A layer, and images that it fits. Some are smaller than its filters."""
    rng = np.random.default_rng(draw(st.integers(0, 2**32 - 1)))
    size, stride = draw(st.integers(1, 4)), draw(st.integers(1, 3))
    padding = draw(st.integers(0, size - 1))
    n, channels, filters = (draw(st.integers(1, most)) for most in (3, 2, 3))
    height, width = (draw(st.integers(max(1, size - 2 * padding), 5)) for _ in range(2))
    layer = Conv2d.random(channels, filters, rng, size, stride, padding, draw(st.booleans()))
    return layer.astype(np.float64), rng.standard_normal((n, height, width, channels))


@given(cases())
def test_backward(case):
    check_gradients(*case)


@given(cases())
def test_forward_equals_scipys_correlation(xp, case):
    from scipy.signal import correlate

    layer, x = case
    p, s = layer.padding, layer.stride
    padded = np.pad(x, [(0, 0), (p, p), (p, p), (0, 0)])
    maps = [correlate(padded, W[None], "valid", "direct") for W in layer.params["W"]]
    expected = np.concatenate(maps, axis=3)[:, ::s, ::s] + layer.params.get("b", 0)
    y = to_host(layer.to(xp)(xp.asarray(x)))
    assert y.shape == expected.shape
    np.testing.assert_allclose(y, expected, atol=1e-12)


@given(cases())
def test_back_ends_agree_on_the_gradients(cupy, case):
    layer, x = case
    y, cache = layer.forward(x)
    dx, grads = layer.backward(y, cache)
    our_dx, ours = layer.to(cupy).backward(*layer.forward(cupy.asarray(x)))
    np.testing.assert_allclose(to_host(our_dx), dx, atol=1e-12)
    for name, grad in grads.items():
        np.testing.assert_allclose(to_host(ours[name]), grad, atol=1e-12)


def test_by_hand(xp):
    layer = Conv2d(np.array([1.0, 2, 3, 4]).reshape(1, 2, 2, 1), np.array([10.0])).to(xp)
    y, cache = layer.forward(xp.asarray([1.0, 0, 2, 0, 1, -1]).reshape(1, 2, 3, 1))
    dx, grads = layer.backward(xp.asarray([1.0, 10]).reshape(1, 1, 2, 1), cache)
    assert y.ravel().tolist() == [15, 13]
    assert dx.ravel().tolist() == [1, 12, 20, 3, 34, 40]
    assert (grads["W"].ravel().tolist(), grads["b"].tolist()) == ([1, 20, 10, -9], [11])


@pytest.mark.parametrize("shape", [(7, 3), (5, 4, 2, 3)])
def test_channel_sums(xp, shape):
    x = np.random.default_rng(0).integers(100, size=shape).astype(np.float32)
    expected = x.sum(axis=tuple(range(x.ndim - 1)))
    np.testing.assert_array_equal(to_host(channel_sums(xp.asarray(x))), expected, strict=True)


def test_initial_weights_are_uniform_within_one_over_root_fan_in():
    from scipy.stats import kstest

    layer = Conv2d.random(4, 50, np.random.default_rng(0), size=5)
    assert (list(layer.params), layer.padding) == (["W"], 2)
    assert kstest(layer.params["W"].ravel(), "uniform", (-0.1, 0.2)).pvalue > 1e-3


@pytest.mark.parametrize(
    ("shape", "options", "cause"),
    [
        ((2, 3, 2, 1), {}, "W of shape"),
        ((2, 9), {}, "W of shape"),
        ((2, 3, 3, 1), {"b": np.ones(3)}, "b of shape"),
        ((2, 3, 3, 1), {"stride": 0}, "stride"),
        ((2, 3, 3, 1), {"padding": 3}, "padding must be a whole number from 0 to 2"),
    ],
)
def test_impossible_layers_are_refused(shape, options, cause):
    with pytest.raises(InputError, match=cause):
        Conv2d(np.ones(shape), **options)


@pytest.mark.parametrize("shape", [(1, 32), (1, 2, 4, 4), (1, 4, 2, 2)])
def test_images_that_do_not_fit_are_refused(shape):
    with pytest.raises(InputError, match="do not fit"):
        Conv2d(np.ones((1, 3, 3, 2)))(np.ones(shape))


@pytest.mark.parametrize("dtype", [np.uint8, np.float32, np.float64])
@pytest.mark.parametrize("precision", [np.float32, np.float64])
def test_precision_is_promoted_as_in_a_linear_layer(dtype, precision):
    W, x = np.full((1, 1, 1, 1), 0.1, precision), np.full((1, 1, 1, 1), 3, dtype)
    np.testing.assert_array_equal(Conv2d(W)(x), x @ W, strict=True)
