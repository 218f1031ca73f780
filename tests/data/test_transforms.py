from itertools import product

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image

from minicl import InputError, rotated, to_host
from minicl.continual import mixed_rotations
from minicl.data import crop_and_flip, rotate

angles = st.sampled_from([0, 22.5, 45, 67.5, 90, 180, 270]) | st.floats(-720, 720)


@given(st.integers(1, 40), st.integers(1, 40), st.sampled_from([(), (3,)]), angles)
def test_rotation_equals_pillows(xp, height, width, channels, angle):
    images = np.random.default_rng(0).integers(1, 256, (2, height, width, *channels), np.uint8)
    expected = [np.array(Image.fromarray(image).rotate(angle)) for image in images]
    np.testing.assert_array_equal(to_host(rotate(xp.asarray(images), angle)), expected)


def test_the_papers_tasks_equal_pillows(digits):
    for task, angle in zip(rotated(digits), [0, 22.5, 45, 67.5, 90], strict=True):
        x, _ = task.test_data()
        expected = np.array([Image.fromarray(image).rotate(angle) for image in digits.x_test])
        np.testing.assert_array_equal(x, expected.reshape(-1, 784) / np.float32(255), strict=True)
        assert x.flags.c_contiguous  # gathering batches from columns is three times slower


def test_rotation_is_counter_clockwise():
    assert rotate(np.array([[[1, 2], [3, 4]]]), 90).tolist() == [[[2, 4], [1, 3]]]


def test_mixed_rotations_take_the_angles_in_turn(xp, digits):
    task, turns = mixed_rotations(digits, [0, 30, 90]), [0, 30, 90] * 100
    expected = [Image.fromarray(x).rotate(a) for x, a in zip(digits.x_test, turns, strict=True)]
    for _ in range(2):  # the dataset itself is not turned
        x, y = map(to_host, task.test_data(xp))
        np.testing.assert_allclose(x, np.reshape(expected, (-1, 784)) / 255, atol=1e-6)
    np.testing.assert_array_equal(y, digits.y_test)
    assert task.inputs == 784  # which turns one image, fewer than there are angles
    with pytest.raises(InputError, match="at least one angle"):
        mixed_rotations(digits, [])


@pytest.mark.parametrize("channels", [(), (2,)])
@pytest.mark.parametrize(("padding", "flip"), [(0, False), (0, True), (1, False), (2, True)])
def test_every_crop_and_flip_of_the_padded_image_is_equally_likely(xp, channels, padding, flip):
    rng, n = np.random.default_rng(0), 1100  # more than are padded at a time
    images = rng.integers(1, 10**6, (n, 4, 5, *channels), np.int32)
    padded = np.pad(images, [(0, 0), *[(padding, padding)] * 2, *[(0, 0)] * len(channels)])
    ours = to_host(crop_and_flip(xp.asarray(images), rng, padding, flip))
    places, directions = range(2 * padding + 1), [1, -1] if flip else [1]
    counts = [
        (ours == padded[:, i : i + 4, j : j + 5][:, :, ::way]).reshape(n, -1).all(axis=1).sum()
        for i, j, way in product(places, places, directions)
    ]
    assert sum(counts) == n and ours.dtype == np.int32
    expected = n / len(counts)
    assert np.abs(np.array(counts) - expected).max() < 4 * np.sqrt(expected)


def test_back_ends_crop_alike(cupy):
    images = np.random.default_rng(0).random((9, 5, 5))
    crops = [crop_and_flip(xp.asarray(images), np.random.default_rng(1), 2) for xp in (np, cupy)]
    np.testing.assert_array_equal(*map(to_host, crops))


@pytest.mark.parametrize("padding", [-1, 1.5, 5])
def test_impossible_paddings_are_refused(padding):
    with pytest.raises(InputError, match="padding must be a whole number from 0 to 4"):
        crop_and_flip(np.ones((1, 4, 6)), np.random.default_rng(0), padding)
