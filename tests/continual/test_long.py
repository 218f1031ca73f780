"""Long sequences of tasks: what is tested, what that costs, and how it is shown."""

import math

import numpy as np
import pytest

from minicl import SGD, Dataset, mlp, permuted, train_continually
from minicl.continual import (
    TEST_ON,
    Hook,
    LearningCurves,
    Trainer,
    load_checkpoint,
    save_checkpoint,
    untrained_result,
)
from minicl.errors import InputError
from minicl.plotting import accuracy_heat_map, new_figure
from tests.helpers import assert_same_arrays

TESTED = {
    "all": [[1, 1, 1, 1]] * 4,
    "seen": [[1, 0, 0, 0], [1, 1, 0, 0], [1, 1, 1, 0], [1, 1, 1, 1]],
    "needed": [[1, 0, 0, 0], [0, 1, 0, 0], [0, 0, 1, 0], [1, 1, 1, 1]],
}


def tiny(count):
    x, y = np.random.default_rng(0).standard_normal((64, 16)), np.arange(64) % 3
    x[np.arange(64), y] += 3
    return permuted(Dataset(x[:32], y[:32], x[32:], y[32:]), count)


def run(count=4, model=None, **options):
    model = model or mlp(16, 8, classes=3)
    return train_continually(model, tiny(count), SGD(0.1), 2, 8, **options)


@pytest.mark.parametrize("test_on", TEST_ON)
@pytest.mark.parametrize(
    ("options", "strategy"),
    [({"classes": 3, "dropout": 0.2}, "ewc"), ({"classes": [3] * 4, "alpha": 0.5}, "replay")],
)
def test_test_on_leaves_out_tests_and_changes_nothing_else(xp, test_on, options, strategy):
    first, second = (mlp(16, 8, **options).to(xp) for _ in range(2))
    whole = run(model=first, strategy=strategy)
    part = run(model=second, strategy=strategy, test_on=test_on)
    assert_same_arrays(first, second)
    expected = np.where(TESTED[test_on], whole.accuracy, math.nan)
    np.testing.assert_array_equal(part.accuracy, expected)
    assert part.initial_accuracy == whole.initial_accuracy
    assert part.metrics == whole.metrics


@pytest.mark.parametrize(
    ("test_on", "missing"),
    [("seen", {"FWT"}), ("needed", {"FWT", "peak_forgetting", "chaudhry_forgetting"})],
)
def test_a_metric_that_needs_an_untested_entry_is_left_out(test_on, missing):
    expected = {name: value for name, value in run().all_metrics.items() if name not in missing}
    assert run(test_on=test_on).all_metrics == expected


def test_a_hook_can_read_and_print_a_result_with_gaps():
    seen = []

    class Reader(Hook):
        def after_task(self, model, result):
            assert "nan" not in repr(result)
            assert np.isfinite(list(result.all_metrics.values())).all()
            seen.append(list(result.metrics))

    run(test_on="needed", hooks=[Reader()])
    assert seen == [["AA", "AF", "LA"], ["LA"], ["LA"], ["AA", "AF", "LA"]]


def test_learning_curves_still_cover_every_task():
    whole, part = (LearningCurves(tiny(4), every=5) for _ in range(2))
    run(hooks=[whole])
    run(hooks=[part], test_on="needed")
    assert part.accuracy == whole.accuracy


@pytest.mark.parametrize("test_on", TEST_ON)
def test_a_run_that_resumes_after_each_task_tests_the_same(test_on, tmp_path):
    tasks, model, path = tiny(4), mlp(16, 8, classes=3), tmp_path / "checkpoint.npz"
    result = untrained_result(model, tasks)
    for _ in tasks:
        trainer = Trainer(SGD(0.1), 2, 8, test_on=test_on)
        trainer.learn_next(model, tasks, result)
        save_checkpoint(path, model, trainer.optimizer, [], {"accuracy": result.accuracy})
        model = mlp(16, 8, classes=3)
        result.accuracy = load_checkpoint(path, model, trainer.optimizer, [])["accuracy"]
    np.testing.assert_array_equal(result.accuracy, run(test_on=test_on, reference=True).accuracy)


def test_an_unknown_test_on_is_refused_before_training():
    with pytest.raises(InputError, match="test_on must be one of all, seen, needed, not 'last'"):
        Trainer(SGD(), test_on="last")


def test_untested_cells_are_blank():
    result = run(test_on="needed")
    lines = repr(result).splitlines()
    assert lines[3].split() == ["after", "order", "2", f"{100 * result.accuracy[1][1]:.1f}"]
    assert len(lines[3]) == lines[0].index("order 2") + len("order 2")
    _, (axes,) = new_figure()
    accuracy_heat_map(axes, result.accuracy, result.tasks, "")
    assert len(axes.texts) == 7
