import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.special import logsumexp

from minicl import InputError
from minicl.nn import cross_entropy, mean_squared_error, numerical_gradient


@given(st.integers(1, 6), st.integers(1, 6), st.integers(0, 1000))
def test_values_and_gradients(n, classes, seed):
    rng = np.random.default_rng(seed)
    z, target = 4 * rng.standard_normal((2, n, classes))
    labels = rng.integers(classes, size=n)
    loss, dz = cross_entropy(z, labels)
    assert loss == pytest.approx(np.mean(logsumexp(z, axis=1) - z[range(n), labels]))
    np.testing.assert_allclose(
        dz, numerical_gradient(lambda: cross_entropy(z, labels)[0], z), atol=1e-7
    )
    expected = numerical_gradient(lambda: mean_squared_error(z, target)[0], z)
    np.testing.assert_allclose(mean_squared_error(z, target)[1], expected, atol=1e-6)


def test_mean_squared_error_by_hand(xp):
    loss, dy = mean_squared_error(xp.asarray([[1.0, 2.0]]), xp.asarray([[0.0, 5.0]]))
    assert (float(loss), dy.tolist()) == (5, [[1, -3]])


@pytest.mark.filterwarnings("error")
def test_cross_entropy_survives_huge_logits(xp):
    logits = xp.asarray(np.float32([[1e4, -1e4], [1e4, -1e4]]))
    loss, dlogits = cross_entropy(logits, xp.asarray([0, 1]))
    assert (float(loss), dlogits.tolist()) == (1e4, [[0, 0], [0.5, -0.5]])


def test_shapes_that_would_broadcast_are_refused():
    with pytest.raises(InputError, match="shape"):
        mean_squared_error(np.ones((3, 1)), np.ones(3))
    with pytest.raises(InputError, match="shape"):
        cross_entropy(np.ones((3, 2)), np.ones((3, 1), int))
