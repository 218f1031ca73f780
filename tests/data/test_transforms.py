import numpy as np
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image

from minicl import rotated, to_host
from minicl.data import rotate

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
