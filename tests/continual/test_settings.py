"""Each scenario in each setting, and learning curves."""

from dataclasses import replace

import numpy as np
import pytest

from minicl import SGD, Dataset, InputError, Task, mlp, split, train_continually
from minicl.continual import LearningCurves, mixed_rotations, untrained_result
from minicl.experiments import Config
from tests.helpers import assert_same_parameters, blobs


@pytest.fixture
def numbered():
    """Six classes of 4x4 images, each filled with its own number: test images count from 100."""

    def images(numbers):
        return np.tile(numbers[:, None, None], (1, 4, 4)).astype(np.float32), numbers % 6

    return Dataset(*images(np.arange(60)), *images(np.arange(100, 130)))


@pytest.mark.parametrize("setting", ["task", "domain", "class"])
@pytest.mark.parametrize("scenario", ["split", "rotated", "permuted"])
def test_labels_outputs_and_the_printed_setting(numbered, scenario, setting):
    config = Config(scenario=scenario, setting=setting, tasks=3, width=4)
    tasks, each = config.make_tasks(numbered), 2 if scenario == "split" else 6
    model = config.make_model(tasks)
    for t, task in enumerate(tasks):
        for (x, y), size in [(task.train_data(), 60), (task.test_data(), 30)]:
            digit = x[:, 5].round().astype(int) % 6  # a central pixel, which any rotation keeps
            assert len(x) == size * each // 6
            assert set(digit) == ({2 * t, 2 * t + 1} if scenario == "split" else set(range(6)))
            np.testing.assert_array_equal(y, digit % each + (t * each if setting == "class" else 0))
        assert model(x, t).shape[1] == (3 * each if setting == "class" else each)
    assert model.needs_task == (setting == "task")
    assert untrained_result(model, tasks).setting == setting


def test_masks_make_it_the_task_setting(numbered):
    assert untrained_result(mlp(16, 8, alpha=0.5), split(numbered, 3, "domain")).setting == "task"


def test_classes_that_do_not_divide_evenly(numbered):
    assert [task.name for task in split(numbered, 4)] == ["0/1", "2/3", "4", "5"]
    with pytest.raises(InputError, match="too few for 4 tasks"):
        split(numbered, 4, "task")
    seven = blobs(2, 7).dataset
    assert [task.classes for task in split(seven, 3, "task")] == [3, 2, 2]
    with pytest.raises(InputError, match="divide evenly"):
        split(seven, 3, "domain")


@pytest.mark.parametrize("scenario", ["split", "rotated", "permuted"])
def test_tuning_sees_no_test_example_and_trains_on_none_that_it_validates_on(numbered, scenario):
    config = Config(scenario=scenario, tasks=2, validation=0.3, train_size=15)
    for task in config.make_tasks(numbered):
        trained, held = (set(x[:, 5].round()) for x, _ in (task.train_data(), task.test_data()))
        assert len(trained) == 15 and not trained & held and max(trained | held) < 100


@pytest.mark.parametrize(("alpha", "strategy"), [(1, "naive"), (0.5, "naive"), (0.5, "replay")])
def test_learning_curves_follow_training_and_do_not_change_it(xp, alpha, strategy):
    tasks = [blobs(3, 3, seed, size=20) for seed in range(2)]

    def train(tasks, epochs, *hooks):
        model = mlp(3, 8, 1, 3, alpha=alpha).astype(np.float64).to(xp)
        how = {"strategy": strategy, "hooks": hooks, "progress": False}
        return model, train_continually(model, tasks, SGD(0.5), epochs, 7, **how)

    curves = LearningCurves(tasks, every=3)
    (watched, result), (unwatched, _) = train(tasks, 2, curves), train(tasks, 2)
    assert_same_parameters(watched, unwatched, 1e-10)
    assert (curves.steps, curves.ends) == ([0, 3, 6, 9, 12], [6, 12])
    assert curves.accuracy[::2] == [result.initial_accuracy, *result.accuracy]
    one_epoch = train(tasks, 1)[1].accuracy[0]
    assert curves.accuracy[1] == one_epoch != result.initial_accuracy


def test_a_curve_has_a_point_at_each_task_s_end():
    tasks = [blobs(3, 3, seed, size=20) for seed in range(2)]
    curves = LearningCurves(tasks, every=4)
    train_continually(mlp(3, 4), tasks, SGD(), 1, 7, hooks=[curves], progress=False)
    assert curves.steps == [0, 3, 4, 6]


def test_tasks_too_small_to_show_every_class_are_still_domain_incremental(numbered):
    zeros, ones = (
        Task(str(c), replace(numbered, y_train=np.full_like(numbered.y_train, c))) for c in (0, 1)
    )
    assert untrained_result(mlp(16, 2, classes=6), [zeros, ones]).setting == "domain"


def test_too_large_a_training_size_is_told_the_smallest_split_task(numbered):
    config = Config(scenario="split", setting="class", tasks=4, train_size=50)  # 20, 20, 10, 10
    with pytest.raises(InputError, match="from 1 to 10,"):
        config.make_tasks(numbered)


def test_mixed_rotations_of_a_table_are_refused_with_a_remedy_that_applies():
    x, y = np.zeros((4, 5)), np.arange(4)
    with pytest.raises(InputError, match="leave it unrotated"):
        mixed_rotations(Dataset(x, y, x, y))
