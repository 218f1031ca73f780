import math

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from pytest import approx

from minicl import InputError
from minicl.growth import estimated_norm, lipschitz
from minicl.nn import BatchNorm, Conv2d, Linear, Sequential, Sigmoid
from minicl.theory import convolution_norm, lipschitz_bound
from tests.theory.stages import line, random_block, seeds

ALLOWANCE = 1 / math.cos(math.pi / 16) ** 2


@given(seeds, st.integers(1, 4), st.integers(1, 2), st.integers(4, 7))
def test_no_convolutions_matrix_has_a_larger_norm(seed, k, stride, side):
    rng = np.random.default_rng(seed)
    conv = Conv2d(rng.standard_normal((3, k, k, 2)), stride=stride, padding=int(rng.integers(k)))
    basis = np.eye(side * side * 2)
    matrix = conv(basis.reshape(-1, side, side, 2)).reshape(len(basis), -1)
    assert np.linalg.norm(matrix, 2) <= lipschitz_bound(conv) * (1 + 1e-12)


@given(seeds, st.integers(2, 5))
def test_peaks_between_the_frequencies_tried_are_covered(seed, k):
    W = np.random.default_rng(seed).standard_normal((1, k, k, 1))
    peak = abs(np.fft.rfft2(W[0, :, :, 0], (256, 256))).max()
    assert peak <= convolution_norm(W) <= peak * ALLOWANCE * 1.001


def test_the_allowance_is_attained():
    """Two channels are one complex number. Four corners then make the wave of steepest fall, and
    their phases put its peak of 4 midway between the frequencies tried."""
    W = np.zeros((2, 3, 3, 2))
    for a, b in [(0, 0), (0, 2), (2, 0), (2, 2)]:
        cos, sin = math.cos((a + b) * math.pi / 16), math.sin((a + b) * math.pi / 16)
        W[:, a, b] = [[cos, -sin], [sin, cos]]
    assert convolution_norm(W) == approx(4)


def test_by_hand(xp):
    assert convolution_norm(xp.ones((1, 3, 3, 1))) == approx(9 * ALLOWANCE)
    assert convolution_norm(xp.ones((4, 1, 1, 9))) == approx(6)
    norm = BatchNorm(1, eps=1)
    norm.params["gamma"][...], norm.buffers["var"][...] = -5, 2
    f = Sequential([norm, line(-3, 7), Sigmoid()]).astype(np.float32).to(xp)
    assert lipschitz_bound(f) == approx(5 / math.sqrt(3) * 3 / 4, rel=1e-14)


@given(seeds, st.booleans())
def test_no_slope_of_a_block_is_steeper(seed, conv):
    rng = np.random.default_rng(seed)
    f, shape = random_block(rng, conv).astype(float), (50, *[3, 3] * conv, 2)
    a, step = rng.standard_normal(shape), 0.01 * rng.standard_normal(shape)
    rise, run = (np.linalg.norm(v.reshape(50, -1), axis=1) for v in (f(a + step) - f(a), step))
    assert (rise <= lipschitz_bound(f) * run * (1 + 1e-9)).all()


def test_power_iteration_underestimates():
    dense = Linear(np.diag(np.linspace(0.9, 1, 50)))
    assert lipschitz(dense) < 0.999 and lipschitz_bound(dense) == approx(1)
    blur, image = Conv2d(np.ones((1, 3, 3, 1)), padding=1), np.ones((1, 32, 32, 1))
    stretch = np.linalg.norm(blur(image)) / np.linalg.norm(image)
    assert estimated_norm(blur) < stretch < lipschitz_bound(blur)


@pytest.mark.parametrize(
    ("W", "message"), [(np.full((1, 3, 3, 1), np.nan), "NaN"), (np.ones((3, 3)), "must be")]
)
def test_refusals(W, message):
    with pytest.raises(InputError, match=message):
        convolution_norm(W)
