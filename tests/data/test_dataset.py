import hashlib
import struct

import numpy as np
import pytest

from minicl import Dataset, InputError, Task, rotated


def test_the_bundled_mnist_is_the_published_one(mnist):
    def md5(array):
        header = struct.pack(f">{1 + array.ndim}I", 0x800 + array.ndim, *array.shape)
        return hashlib.md5(header + array.astype(np.uint8).tobytes()).hexdigest()

    assert [md5(a) for a in (mnist.x_train, mnist.y_train, mnist.x_test, mnist.y_test)] == [
        "6bbc9ace898e44ae57da46a324031adb",
        "a25bea736e30d166cdddb491f175f624",
        "2646ac647ad5339dbf082846283269ea",
        "27ae3e4e09519cfbb04c329615203637",
    ]


def test_a_subset_of_sorted_data_has_every_class_and_keeps_its_labels():
    y = np.repeat(np.arange(4), 100)
    subset = Dataset(y[:, None] * 1.0, y, y[:, None] * 1.0, y).subset(40)
    assert len(subset.y_train) == 40
    assert set(subset.y_train) == {0, 1, 2, 3}
    np.testing.assert_array_equal(subset.x_train[:, 0], subset.y_train)


def test_normalisation_is_per_channel_and_follows_the_transform(xp):
    x, y = np.full((1, 1, 1, 2), 255, np.uint8), np.array([0])
    dataset = Dataset(x, y, x, y, mean=(0.5, 0.25), std=(0.5, 0.125))
    assert Task("", dataset).train_data(xp)[0].tolist() == [[1, 6]]
    assert Task("", dataset, lambda x: x * 0).train_data(xp)[0].tolist() == [[-1, -2]]


@pytest.mark.parametrize(
    ("x", "y", "message"),
    [
        (np.ones((3, 2)), np.zeros(2, int), "3 examples"),
        (np.ones((0, 2)), np.zeros(0, int), "shape"),
        (np.ones((2, 3)), np.zeros(2, int), "shapes differ"),
        (np.ones((2, 2)), np.array([-1, 0]), "labels"),
        (np.ones((2, 2), np.uint8), np.zeros(2, int), "in bytes"),
        (np.full((2, 2), np.nan), np.zeros(2, int), "NaN"),
    ],
)
def test_bad_arrays(x, y, message):
    with pytest.raises(InputError, match=message):
        Dataset(x, y, np.ones((2, 2)), np.zeros(2, int))


def test_a_table_of_four_columns_is_not_taken_for_an_image():
    x, y = np.ones((2, 4)), np.arange(2)
    with pytest.raises(InputError, match="permuted"):
        rotated(Dataset(x, y, x, y))


def test_the_validation_split_comes_out_of_the_training_set():
    x, y = np.arange(50.0)[:, None], np.arange(50) // 10
    dataset = Dataset(x, y, x + 100, y)
    tuning = dataset.validation(0.2)
    assert len(tuning.x_test) == 10 and len(set(tuning.y_test)) > 2
    assert sorted([*tuning.x_train[:, 0], *tuning.x_test[:, 0]]) == list(range(50))
    np.testing.assert_array_equal(tuning.x_test[:, 0] // 10, tuning.y_test)
    np.testing.assert_array_equal(tuning.x_test, dataset.validation(0.2).x_test)
    np.testing.assert_array_equal(dataset.x_test, x + 100)
    for share in (-0.1, 0.001, 0.999, 1):
        with pytest.raises(InputError, match="validation"):
            dataset.validation(share)


def test_padded_mnist_has_the_mean_and_sd_of_hsu_et_al(mnist):
    dataset = mnist.padded(2).standardised()
    assert (dataset.mean[0], dataset.std[0]) == pytest.approx((0.1000, 0.2752), abs=5e-5)
    assert dataset.shape == (32, 32)
    np.testing.assert_array_equal(dataset.x_test[:9, 2:-2, 2:-2], mnist.x_test[:9])


@pytest.mark.parametrize("shape", [(40, 3), (10, 2, 2, 3)])
def test_standardising_is_by_column_or_channel_and_by_the_training_set_alone(shape):
    x = np.random.default_rng(0).random(shape) * [1, 50, 0] + [0, 5, 7]
    y = np.zeros(len(x), int)
    task = Task("", Dataset(x, y, x + 1, y).standardised())
    train, test = (part[0].reshape(-1, 3) for part in (task.train_data(), task.test_data()))
    np.testing.assert_allclose([train.mean(0), train.std(0)], [[0, 0, 0], [1, 1, 0]], atol=1e-5)
    np.testing.assert_allclose(test[:, 0].mean(), 1 / x[..., 0].std(), rtol=1e-4)
