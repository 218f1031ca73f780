"""Data that says which task each example is in: a task column, or several datasets."""

from dataclasses import replace

import numpy as np
import pytest

from minicl import Dataset, InputError, load_dataset
from minicl.continual import one_task_each
from minicl.data import load_datasets
from tests.data import files as f

pytestmark = pytest.mark.filterwarnings(
    "ignore:taking|.*dividing them|.*not the usual|.*only one example"
)

HEADER = "size,site,label\n"
ROWS = "0,south,cat\n2,north,dog\n0,south,dog\n2,north,fox\n" * 2
CLEAN = HEADER + ROWS


@pytest.fixture
def load(tmp_path):
    def load(text, task_column="site", **options):
        path = f.write(tmp_path, text if isinstance(text, dict) else {"a.csv": text})
        return load_dataset(path, task_column=task_column, **options)

    return load


def test_tasks_share_labels_and_scaling_and_each_is_split(load):
    south, north = one_task_each(load(CLEAN))
    assert (south.name, north.name) == ("south", "north")
    assert north.dataset.class_names == ("cat", "dog", "fox")
    for task, x, y in [(south, -1, [0, 1]), (north, 1, [1, 2])]:
        for data in (task.train_data(), task.test_data()):
            assert (data[0].tolist(), sorted(data[1])) == ([[x], [x]], y)


@pytest.mark.parametrize(
    ("text", "column"),
    [
        (CLEAN.replace(",", ";"), "Site"),
        ("Animals\n\n" + CLEAN.replace("\n", "\r\n,,\r\n"), "site"),
        (CLEAN.replace("north", " North ", 1).replace("site", "SITE"), "site"),
        (ROWS, "2"),
        (CLEAN.replace("label", "animal"), 2),
    ],
)
def test_the_way_a_table_is_saved_does_not_matter(load, text, column):
    assert load(text, column).digest == load(CLEAN).digest


def test_numbered_tasks_are_in_numeric_order(load):
    text = CLEAN.replace("south", "10").replace("north", "9.0", 1).replace("north", "9")
    dataset = load(text)
    assert dataset.task_names == ("9", "10")
    np.testing.assert_array_equal(dataset.task_test, dataset.x_test.ravel() < 0)


def test_a_test_table_has_its_own_task_column(load):
    dataset = load({"train.csv": CLEAN, "test.csv": "site,label,size\nnorth,cat,3\nsouth,cat,1\n"})
    assert (dataset.task_test.tolist(), dataset.x_test.tolist()) == ([1, 0], [[2], [0]])


@pytest.mark.parametrize(
    ("files", "message"),
    [
        (CLEAN.replace("north", "", 1), "line 3 .* has no task"),
        (CLEAN.replace("site", "place"), "no single column 'site'"),
        (CLEAN + "1,west,cat\n", "every label in task west .* only once"),
        ({"train.csv": CLEAN, "test.csv": HEADER + "1,north,cat\n"}, "test.csv has no .* south"),
        ({"train.csv": CLEAN, "test.csv": CLEAN + "1,west,cat\n"}, "train.csv has no .* west"),
        ({"a.npz": f.npz(x=f.GREY, y=f.LABELS)}, "applies to tables"),
    ],
)
def test_a_bad_task_column(load, files, message):
    with pytest.raises(InputError, match=message):
        load(files)


def test_options_that_do_not_fit(load):
    with pytest.raises(InputError, match="different columns"):
        load(CLEAN, label_column="2")
    with pytest.raises(InputError, match="applies to your own files"):
        load_datasets(["mnist"], task_column="site")
    with pytest.raises(InputError, match="a task already"):
        load_datasets(["mnist", "svhn"], task_column="site")


def test_examples_keep_their_tasks():
    x, t = np.arange(60.0).reshape(60, 1, 1), np.arange(60) % 3
    plain = Dataset(x, t * 0, x + 60, t * 0)
    dataset = replace(plain, task_names=("a", "b", "c"), task_train=t, task_test=t)
    some = dataset.validation(0.3).subset(20, 10).padded(1).standardised()
    np.testing.assert_array_equal(some.task_train, some.x_train[:, 1, 1] % 3)
    np.testing.assert_array_equal(some.task_test, some.x_test[:, 1, 1] % 3)
    assert len({plain.digest, dataset.digest, replace(dataset, task_test=t[::-1]).digest}) == 3
    with pytest.raises(InputError, match="a task number for each example"):
        replace(dataset, task_test=t + 1)


def test_a_test_subset_is_fixed_and_leaves_the_training_subset_alone():
    y = np.arange(50)
    dataset = Dataset(y[:, None] * 1.0, y, y[:, None] * 1.0, y)
    some = dataset.subset(20, 10)
    assert len(set(some.y_test)) == 10 and some.y_test.max() > 10
    np.testing.assert_array_equal(some.x_test.ravel(), dataset.subset(None, 10).y_test)
    np.testing.assert_array_equal(some.y_train, dataset.subset(20).y_train)
    assert dataset.subset(None, 51).digest == dataset.digest
    with pytest.raises(InputError, match="the test size"):
        dataset.subset(None, 0)


def several(folder, files, **options):
    return load_datasets([f.write(folder, files) / name for name in files], **options)


def test_published_datasets_share_outputs_but_not_classes(tmp_path, mnist):
    f.write(tmp_path, f.under("fashion-mnist", f.FASHION))
    both = load_datasets(["mnist", "fashion-mnist"], tmp_path)
    assert both.name == "mnist+fashion-mnist-5"
    for setting, labels, classes in [("class", [10, 12], 20), ("domain", [0, 2], 10)]:
        digits, clothes = (task.dataset for task in one_task_each(both, setting))
        assert digits.digest == mnist.digest
        assert (clothes.y_test.tolist(), clothes.classes) == (labels, classes)
        assert clothes.class_names[labels[1]] == "fashion-mnist-5: 2"


def test_own_tables_share_classes_by_name_and_their_scaling(tmp_path):
    a, b = "u,v,label\n" + "0,5,cat\n0,5,dog\n" * 2, "label,V,U\n" + "Dog,1,2\nant,1,2\n" * 2
    dataset = several(tmp_path, {"a/data.csv": a, "b/data.csv": b})
    assert dataset.task_names == ("data", "data (2)")
    assert [name.lower() for name in dataset.class_names] == ["ant", "cat", "dog"]
    for setting in ("class", "domain"):
        first, second = (task.test_data() for task in one_task_each(dataset, setting))
        assert (first[0].tolist(), sorted(first[1])) == ([[-1, 1]] * 2, [1, 2])
        assert (second[0].tolist(), sorted(second[1])) == ([[1, -1]] * 2, [0, 2])


def test_a_dataset_holds_out_the_same_examples_alone_as_among_others(tmp_path):
    files = {
        f"{n}.npz": f.npz(x=f.pixels(30, 4, 4, seed=n), y=np.arange(30) % 2 + n) for n in (0, 5)
    }
    second = one_task_each(several(tmp_path, files), "task")[1]
    assert second.dataset.digest == load_datasets([tmp_path / "5.npz"]).digest


def test_images_are_made_alike_and_stay_bytes(tmp_path):
    grey, colour = np.full((4, 5, 7), 0.2), np.full((4, 8, 8, 3), [10, 20, 30], np.uint8)
    files = {"a.npz": f.npz(x=grey, y=[0, 1] * 2), "b.npz": f.npz(x=colour, y=[0, 1] * 2)}
    with pytest.warns(UserWarning, match="resized to 32x32"):
        assert several(tmp_path, files).shape == (32, 32, 3)
    x = several(tmp_path, files, image_size=6).x_test
    assert (x.shape, x.dtype) == ((4, 6, 6, 3), np.uint8)
    assert (x[:2] == 51).all() and (x[2:] == [10, 20, 30]).all()


TABLE, IMAGES = "u,v,label\n" + "0,5,0\n1,5,1\n" * 2, f.npz(x=f.GREY[:4], y=[0, 1] * 2)


@pytest.mark.parametrize(
    ("files", "message"),
    [
        ({"a.csv": TABLE, "b.csv": TABLE.replace("v", "w")}, r"different columns: \['v', 'w'\]"),
        ({"a.csv": TABLE, "b.csv": "1,cat\n2,dog\n" * 2}, "2 features, but .*b.csv has 1"),
        ({"a.npz": IMAGES, "b.csv": TABLE}, "b.csv is a table"),
        ({"a.npz": IMAGES, "b.npz": f.npz(x=f.GREY / 64 - 2, y=f.LABELS)}, "values from -2"),
    ],
)
def test_datasets_that_do_not_go_together(tmp_path, files, message):
    with pytest.raises(InputError, match=message):
        several(tmp_path, files)
