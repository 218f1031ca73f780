import numpy as np
import pytest

from minicl import InputError, Task, from_arrays, permuted, rotated, to_host
from minicl.data import permute
from tests.data.files import pixels

X, Y = pixels(4, 6, 5), [0, 1, 0, 1]


def seen(x):
    """What a network is given, one example a row."""
    return Task("", from_arrays(x, Y, x, Y)).train_data()[0]


@pytest.mark.parametrize(
    ("labels", "names"),
    [
        ([2, 10, 2, 10], ("2", "10")),
        ([-1.0, 1.0, -1.0, 1.0], ("-1", "1")),
        (["2", "10", "2.0", " 10"], ("2", "10")),
        (["A", "a", "A", "a"], ("A", "a")),
        ([b"cat", "dög".encode()] * 2, ("cat", "dög")),
        ([False, True] * 2, ("False", "True")),
        (np.eye(2)[Y], ("0", "1")),
    ],
)
def test_labels_are_numbered_in_order(labels, names):
    dataset = from_arrays(X, labels, X, labels)
    assert (dataset.class_names, dataset.y_train.tolist()) == (names, Y)


def test_a_class_that_training_lacks_keeps_one_numbering_and_is_noted():
    with pytest.warns(UserWarning, match=r"training lacks: \['2'\]"):
        dataset = from_arrays(X, [1, 3, 1, 3], X, [2, 2, 3, 3])
    assert (dataset.y_train.tolist(), dataset.y_test.tolist()) == ([0, 2, 0, 2], [1, 1, 2, 2])


@pytest.mark.filterwarnings("ignore:.*dividing them")
def test_a_fifth_of_each_class_is_held_out_and_keeps_its_labels():
    x, y = np.arange(60).reshape(60, 1, 1), np.repeat([0, 1], [50, 10])
    dataset = from_arrays(x, y)
    assert np.bincount(dataset.y_test).tolist() == [10, 2]
    assert sorted([*dataset.x_train.ravel(), *dataset.x_test.ravel()]) == list(range(60))
    np.testing.assert_array_equal(dataset.y_test, dataset.x_test.ravel() >= 50)
    assert dataset.digest == from_arrays(x.tolist(), y.tolist()).digest


@pytest.mark.parametrize("x", [X, X.astype(int), X * 1.0, X / 255, X * 0.999999, X[..., None]])
def test_pixels_may_be_0_to_255_or_0_to_1(x):
    np.testing.assert_allclose(seen(x), X.reshape(4, -1) / 255, atol=1e-5)


@pytest.mark.parametrize("x", [X / 250, X / 64 - 2, pixels(4, 784) / 64 - 2, X // 128])
def test_images_on_a_small_scale_are_left_alone(x):
    np.testing.assert_allclose(seen(x), x.reshape(4, -1), atol=1e-6)


def test_larger_values_are_scaled_with_a_note():
    with pytest.warns(UserWarning, match="dividing them by"):
        np.testing.assert_allclose(seen(X * 16.0), X.reshape(4, -1) / X.max(), atol=1e-6)


def test_channels_may_come_first():
    x = pixels(4, 6, 5, 3)
    np.testing.assert_array_equal(seen(x.transpose(0, 3, 1, 2)), seen(x))


def test_a_table_is_standardised_by_its_training_rows():
    dataset = from_arrays([[1, 500, 7], [3, 100, 7]] * 2, Y, [[4, 300, 8]], [0])
    assert dataset.x_train[:2].tolist() == [[-1, 1, 0], [1, -1, 0]]
    assert dataset.x_test.tolist() == [[2, 0, 1]]


@pytest.mark.parametrize(
    ("arrays", "message"),
    [
        ((X, Y[:3]), "4 examples but 3 labels"),
        ((X, Y, X), "both x_test and y_test"),
        ((X, Y, X[:, 1:], Y), r"\(6, 5\) in the training set, but \(5, 5\)"),
        ((X, Y, X / 255, Y), "scale both alike"),
        (([[1, 2], [3, np.inf]], [0, 1]), "example 2 .* NaN or infinity"),
        (([[1, 2], [3]], [0, 1]), "rows of different lengths"),
        (([["a"], ["b"]], [0, 1]), "must be numbers"),
        (([1, 2], [0, 1]), "expected rows or images"),
        ((X, [0, 1, 0, np.nan]), "empty or NaN"),
        ((X, ["a", "b", "a", None]), "empty or NaN"),
        ((X, [1] * 4), "from 2 to 1,000 classes"),
        ((np.ones((1001, 2)), range(1001)), "1,001 different labels"),
        ((X, [0.1, 0.2, 0.3, 0.4]), "occurs only once"),
    ],
)
@pytest.mark.filterwarnings("ignore:.*only one example")
def test_bad_arrays(arrays, message):
    with pytest.raises(InputError, match=message):
        from_arrays(*arrays)


def test_flat_square_rows_rotate_with_a_note():
    x = pixels(4, 784)
    with pytest.warns(UserWarning, match="rows of 784 values as 28x28 images"):
        (task,) = rotated(from_arrays(x, Y, x, Y), [90])
    expected = np.rot90(x.reshape(4, 28, 28), axes=(1, 2)).reshape(4, 784) / np.float32(255)
    np.testing.assert_array_equal(task.test_data()[0], expected)


def test_other_rows_are_permuted_but_not_rotated():
    dataset = from_arrays(pixels(4, 30), Y, pixels(4, 30), Y)
    with pytest.raises(InputError, match="use the permuted scenario"):
        rotated(dataset)
    first, second, third = (task.train_data()[0] for task in permuted(dataset, 3))
    np.testing.assert_array_equal(first, dataset.x_train)
    assert sorted(second.T.tolist()) == sorted(third.T.tolist()) == sorted(first.T.tolist())
    assert len({x.tobytes() for x in (first, second, third)}) == 3


def test_an_order_depends_on_the_seed_and_is_the_same_for_testing():
    dataset = from_arrays(X, Y, X, Y)
    x = permuted(dataset, 2)[1].train_data()[0]
    np.testing.assert_array_equal(permuted(dataset, 5)[1].test_data()[0], x)
    assert not np.array_equal(permuted(dataset, 2, seed=1)[1].train_data()[0], x)


def test_permuting_keeps_a_pixels_channels_together(xp):
    x = xp.asarray(np.arange(8).reshape(1, 2, 2, 2))
    shuffled = to_host(permute(x, np.array([2, 0, 3, 1])))
    assert shuffled.tolist() == [[[[4, 5], [0, 1]], [[6, 7], [2, 3]]]]
