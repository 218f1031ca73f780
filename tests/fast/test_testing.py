"""The tuned test gives the accuracies of the textbook one, and steps aside for a change."""

from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from minicl import Dataset, Task, mlp, permuted, rotated
from minicl.continual import evaluate, evaluation, stream
from minicl.continual.kept import keeping_test_sets
from minicl.continual.scenarios import with_new_classes
from minicl.data import transforms
from minicl.fast import fastest_epoch, testing
from minicl.nn import Linear, ReLU


@pytest.fixture
def tuned_tests(monkeypatch):
    """Makes small test sets count as large, and collects the tasks that the tuned test took."""
    taken, test = [], testing._test
    for name, value in {"FEWEST": 1, "PIECE": 64, "UNITS": 20}.items():
        monkeypatch.setattr(testing, name, value)
    monkeypatch.setattr(testing, "_test", lambda n, tasks: taken.extend(tasks) or test(n, tasks))
    return taken


def images(shape=(6, 6), size=150):
    rng = np.random.default_rng(0)
    x = rng.integers(256, size=(size, *shape), dtype=np.uint8) * (rng.random((size, *shape)) < 0.3)
    x[:, 0] = 0  # a blank row of pixels
    y = rng.integers(3, size=size)
    return Dataset(x[:9], np.arange(9) % 3, x, y)


def sensitive(inputs=36, **how):
    """A model whose answers depend on the image, and not mostly on the biases."""
    model = mlp(inputs, 7, **{"classes": 3} | how).astype(np.float64)
    for name, array in model.parameters().items():
        array *= 30 if name.endswith("W") else 1
    return model


def tuned_evaluate(model, tasks, **how):
    with fastest_epoch.layers(model), keeping_test_sets(10**6):
        first = evaluate(model, tasks, **how)
        np.testing.assert_array_equal(evaluate(model, tasks, **how), first)  # from what was kept
    return first


@given(
    shape=st.sampled_from([(6, 6), (5, 8), (7, 4, 3)]),
    angles=st.lists(st.floats(-360, 360), min_size=1, max_size=4),
    depth=st.integers(1, 2),
    bias=st.booleans(),
    alpha=st.sampled_from([0.7, 1]),
)
def test_rotations_and_permutations(tuned_tests, shape, angles, depth, bias, alpha):
    data = images(shape)
    tasks = [*rotated(data, angles), *permuted(data, 3)]
    model = sensitive(data.x_test[0].size, depth=depth, bias=bias, alpha=alpha, exact_masks=True)
    tuned_tests.clear()
    assert tuned_evaluate(model, tasks) == evaluate(model, tasks)
    assert len(tuned_tests) == 2 * len(tasks)


@pytest.mark.parametrize("arrange", [with_new_classes, stream])
def test_each_task_keeps_its_own_labels(tuned_tests, arrange):
    tasks, model = arrange(permuted(images(), 3)), sensitive(classes=9)
    expected = evaluate(model, tasks, only=[2, 0])
    np.testing.assert_array_equal(tuned_evaluate(model, tasks, only=[2, 0]), expected)
    assert tuned_tests and expected[0] != expected[2]


class Inverted(Task):
    def test_data(self, xp=np, dtype=np.float32):
        x, y = super().test_data(xp, dtype)
        return 1 - x, y


def test_other_tasks_take_the_textbook_test(tuned_tests):
    data = images()
    floats = replace(data, x_train=data.x_train / 9, x_test=data.x_test / 9)
    others = [Task("own", data, lambda x: 255 - x), Inverted("inverted", data), Task("x", floats)]
    others += [Task("standardised", replace(data, mean=0.5, std=0.2))]
    tasks = [Task("plain", data), *others]
    assert tuned_evaluate(sensitive(), tasks) == evaluate(sensitive(), tasks)
    assert {task.name for task in tuned_tests} == {"plain"}


@pytest.mark.parametrize(
    ("owner", "name", "patch"),
    [
        (ReLU, "forward", lambda self, x: (-x, x)),
        (Linear, "forward", lambda self, x: (-x @ self.params["W"].T, x)),
        (evaluation, "_share_right", lambda scores, y: 0.5),
        (evaluation, "class_scores", lambda hooks, network, task, x: -network(x)),
        (Task, "test_data", lambda self, xp, dtype: self.train_data(xp, dtype)),
        (transforms, "rotate", lambda images, degrees: 255 - images),
    ],
)
def test_a_patch_is_what_tests(tuned_tests, monkeypatch, owner, name, patch):
    usual = tuned_evaluate(sensitive(), rotated(images(), [0, 30]))
    monkeypatch.setattr(owner, name, patch)
    monkeypatch.setattr("minicl.continual.scenarios.rotate", transforms.rotate)
    tasks = rotated(images(), [0, 30])
    assert tuned_evaluate(sensitive(), tasks) == evaluate(sensitive(), tasks) != usual
