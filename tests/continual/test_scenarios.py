from dataclasses import replace

import numpy as np
import pytest

from minicl import Dataset, InputError, rotated, split
from minicl.continual import one_task_each, with_new_classes


def labelled(*names):
    """Each example's only feature is its class's number."""
    y = np.tile(np.arange(len(names)), 2)
    return Dataset(y[:, None] * 1.0, y, y[:, None] * 1.0, y, class_names=names)


def summary(task):
    """Each of its classes: the original number, the label, and the name of that label."""
    d = task.dataset
    assert np.array_equal(d.y_train, d.y_test)
    return sorted(
        {(int(x), int(y), d.class_names[y]) for (x,), y in zip(d.x_test, d.y_test, strict=True)}
    )


ANIMALS = labelled("ant", "bee", "cat", "dog", "eel", "fox")


def test_in_the_class_setting_an_order_keeps_the_labels():
    first, second = split(ANIMALS, 2, "class", ["FOX", 0, "2", " dog"])
    assert (first.name, second.name, first.classes) == ("fox/ant", "cat/dog", 6)
    assert summary(first) == [(0, 0, "ant"), (5, 5, "fox")]


@pytest.mark.parametrize("setting", ["task", "domain"])
def test_otherwise_the_labels_follow_the_order(setting):
    first, second = split(ANIMALS, 2, setting, np.array([5, 0, 2, 3]))
    assert summary(first) == [(0, 1, "ant"), (5, 0, "fox")]
    assert (summary(second), second.classes) == ([(2, 0, "cat"), (3, 1, "dog")], 2)


def test_only_classes_in_a_row_are_named_as_a_range():
    assert [t.name for t in split(ANIMALS, 2)] == ["ant to cat", "dog to fox"]
    tasks = split(ANIMALS, 2, class_order=[0, 5, 1, 2, 3, 4])
    assert [t.name for t in tasks] == ["ant/fox/bee", "cat to eel"]


def test_a_name_wins_over_a_number_but_an_int_is_always_a_number():
    dataset = labelled("1", "2", "3")
    assert [t.name for t in split(dataset, 2, class_order=["2", "1"])] == ["2", "1"]
    assert [t.name for t in split(dataset, 2, class_order=[2, 1])] == ["3", "2"]
    assert [t.name for t in split(labelled("A", "a"), 2, class_order=["a", "A"])] == ["a", "A"]


@pytest.mark.parametrize(
    ("order", "message"),
    [
        (["ant", "owl"], "no class owl; give a number from 0 to 5, or one of the names ant, bee"),
        ([0, 6], "no class 6"),
        ([0, -1], "no class -1"),
        ([0, 1.5], "no class 1.5"),
        (["Bee", "1"], "class bee twice, as Bee and as 1"),
        (["ant"], "class order has 1 classes, too few"),
        ([0, 1, 2, 3, 4], "5 classes must divide evenly"),
    ],
)
def test_a_bad_class_order(order, message):
    with pytest.raises(InputError, match=message):
        split(ANIMALS, 2, "domain", order)


def test_a_name_that_fits_two_classes_is_refused():
    with pytest.raises(InputError, match="could be class Ab or aB"):
        split(labelled("Ab", "aB"), 1, class_order=["ab"])


def test_new_classes_are_named_after_their_tasks():
    x, y = np.zeros((2, 4, 4)), np.arange(2)
    _, turned = with_new_classes(rotated(Dataset(x, y, x, y), [0, 22.5]))
    assert turned.dataset.class_names == ("0°: 0", "0°: 1", "22.5°: 0", "22.5°: 1")
    assert turned.dataset.y_test.tolist() == [2, 3]


def in_tasks(dataset, task_of_class):
    tasks = np.array(task_of_class)[dataset.y_train]
    return replace(dataset, task_names=("north", "south"), task_train=tasks, task_test=tasks)


SITES = in_tasks(labelled("ant", "bee", "cat", "dog"), [1, 0, 1, 0])


@pytest.mark.parametrize(("setting", "labels"), [("class", (1, 3)), ("task", (0, 1))])
def test_one_task_each(setting, labels):
    north, south = one_task_each(SITES, setting)
    assert (north.name, south.name, north.dataset.task_names) == ("north", "south", ())
    assert summary(north) == [(1, labels[0], "bee"), (3, labels[1], "dog")]


def test_classes_share_outputs_only_in_the_domain_setting():
    dataset = replace(SITES, shared_outputs=(0, 0, 1, 1))
    north, south = one_task_each(dataset)
    assert summary(north) == [(1, 0, "bee"), (3, 1, "dog")]
    assert summary(south) == [(0, 0, "ant"), (2, 1, "cat")]
    assert [task.classes for task in (north, *one_task_each(dataset, "class"))] == [2, 4, 4]


def test_tasks_that_cannot_be_made():
    with pytest.raises(InputError, match="does not say which task"):
        one_task_each(ANIMALS)
    with pytest.raises(InputError, match="north has no training examples"):
        one_task_each(SITES.take([0], slice(None)))
    with pytest.raises(InputError, match="north has no test"):
        one_task_each(SITES.take(slice(None), [0]))
    with pytest.raises(InputError, match="north has only one class"):
        one_task_each(in_tasks(ANIMALS, [0, 1, 1, 1, 1, 1]), "task")


def test_a_thousand_tasks():
    rows = np.arange(4000)
    x, y, t = rows[:, None] * 1.0, rows // 2000, rows % 1000
    names = tuple(map(str, range(1000)))
    tasks = one_task_each(Dataset(x, y, x, y, task_names=names, task_train=t, task_test=t))
    assert tasks[999].dataset.x_train.ravel().tolist() == [999, 1999, 2999, 3999]
