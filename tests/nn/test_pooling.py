import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from minicl import InputError, check_gradients, to_host
from minicl.nn import AveragePool, GlobalAveragePool, MaxPool, Reshape

few, extra, seeds = st.integers(1, 2), st.integers(0, 3), st.integers(0, 2**32 - 1)
IMAGE = np.array([[1.0, 2, 8, 4, 99], [3, 6, 0, 4, 99], [99, 99, 99, 99, 99]])[None, :, :, None]


@pytest.mark.parametrize("pool", [AveragePool, MaxPool])
@given(size=st.integers(1, 3), n=few, down=extra, across=extra, channels=few, seed=seeds)
def test_backward(pool, size, n, down, across, channels, seed):
    shape = (n, size + down, size + across, channels)
    check_gradients(pool(size), np.random.default_rng(seed).standard_normal(shape))


@given(st.tuples(few, st.integers(1, 4), st.integers(1, 4), few), seeds)
def test_global_pool_and_reshape_backward(shape, seed):
    x = np.random.default_rng(seed).standard_normal(shape)
    check_gradients(GlobalAveragePool(), x)
    check_gradients(Reshape(shape[1:]), x.reshape(len(x), -1))


@pytest.mark.parametrize(
    ("layer", "y", "dx"),
    [
        (AveragePool(), [3, 4], [[1, 1, 2, 2, 0], [1, 1, 2, 2, 0], [0] * 5]),
        (MaxPool(), [6, 8], [[0, 0, 8, 0, 0], [0, 4, 0, 0, 0], [0] * 5]),
    ],
)
def test_leftovers_are_dropped(xp, layer, y, dx):
    ours, cache = layer.forward(xp.asarray(IMAGE))
    assert ours.ravel().tolist() == y
    dy = xp.asarray([4.0, 8]).reshape(1, 1, 2, 1)
    assert layer.backward(dy, cache)[0][0, :, :, 0].tolist() == dx


def test_the_first_of_a_tie_gets_the_whole_gradient(xp):
    _, cache = MaxPool().forward(xp.asarray([0.0, 5, 5, 5]).reshape(1, 2, 2, 1))
    assert MaxPool().backward(xp.ones((1, 1, 1, 1)), cache)[0].ravel().tolist() == [0, 1, 0, 0]


@pytest.mark.parametrize(
    ("layer", "reduce"),
    [(AveragePool(3), np.mean), (MaxPool(3), np.max), (GlobalAveragePool(), np.mean)],
)
def test_channels_stay_apart_and_in_float32(xp, layer, reduce):
    x = np.random.default_rng(0).standard_normal((2, 3, 3, 4), dtype=np.float32)
    y, cache = layer.forward(xp.asarray(x))
    dx = to_host(layer.backward(y, cache)[0])
    np.testing.assert_allclose(to_host(y).reshape(2, 4), reduce(x, axis=(1, 2)), atol=1e-6)
    np.testing.assert_allclose(dx, layer.backward(*layer.forward(x))[0], atol=1e-6)
    assert y.dtype == dx.dtype == np.float32


@pytest.mark.parametrize("pool", [AveragePool, MaxPool])
def test_tiles_that_do_not_fit_are_refused(pool):
    with pytest.raises(InputError, match="size"):
        pool(0)
    for shape in [(2, 16), (2, 5, 2, 1)]:
        with pytest.raises(InputError, match="do not fit"):
            pool(3)(np.ones(shape))
