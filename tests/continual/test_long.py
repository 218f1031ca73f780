"""Long sequences of tasks: what is tested, what that costs, and how it is shown."""

import cProfile
import math
import weakref
from collections import Counter
from itertools import pairwise

import numpy as np
import pytest

from minicl import SGD, Dataset, Task, mlp, permuted, train_continually, train_jointly
from minicl.continual import (
    TEST_ON,
    Hook,
    LearningCurves,
    Result,
    Trainer,
    accuracy,
    evaluate,
    evaluation,
    load_checkpoint,
    save_checkpoint,
    untrained_result,
)
from minicl.continual.routing import routing
from minicl.errors import InputError
from minicl.nn import Layer, Model, ReLU
from minicl.plotting import accuracy_heat_map, learning_curves, new_figure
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


SET_BYTES = 32 * (16 * 4 + 8)  # of one prepared test set of `tiny`


@pytest.fixture
def prepared(monkeypatch):
    """Each test set that gets prepared: its task's name, and a weak reference to its x."""
    calls, test_data = [], Task.test_data

    def spy(task, *arguments):
        x, y = test_data(task, *arguments)
        calls.append((task.name, weakref.ref(x)))
        return x, y

    monkeypatch.setattr(Task, "test_data", spy)
    return calls


@pytest.mark.parametrize(
    ("budget", "times"),
    [(4 * SET_BYTES, [1, 1, 1, 1]), (3 * SET_BYTES - 1, [1, 1, 5, 5]), (0, [5, 5, 5, 5])],
)
def test_the_first_test_sets_that_fit_are_prepared_once(xp, prepared, monkeypatch, budget, times):
    expected = run(model=mlp(16, 8, classes=3).to(xp)).accuracy
    prepared.clear()
    monkeypatch.setattr(evaluation, "KEPT_BYTES", budget)
    assert run(model=mlp(16, 8, classes=3).to(xp)).accuracy == expected
    assert list(Counter(name for name, _ in prepared).values()) == times


def test_learning_curves_use_the_kept_sets(prepared):
    tasks = tiny(3)
    train_continually(mlp(16, 8), tasks, SGD(), 2, hooks=[LearningCurves(tasks, every=1)])
    assert len(prepared) == 3


def test_kept_sets_are_freed_when_a_run_ends_or_fails(prepared):
    class Stop(Hook):
        def after_task(self, model, result):
            raise KeyboardInterrupt

    run()
    with pytest.raises(KeyboardInterrupt) as stopped:
        run(hooks=[Stop()])
    assert stopped.traceback and [x() for _, x in prepared] == [None] * 8


def test_joint_training_keeps_no_test_set(prepared):
    alive = []

    class Counts(ReLU):
        def forward(self, x):
            alive.append(sum(x() is not None for _, x in prepared))
            return super().forward(x)

    train_jointly(mlp(16, 8, activation=Counts), tiny(4), SGD(), 1, reference=True)
    assert max(alive) == 1


class Shifts(Layer):
    """Breaks two rules: it changes x in place, and its buffer in prediction."""

    def __init__(self):
        self.buffers = {"calls": np.zeros(1, np.float32)}

    def forward(self, x):
        self.buffers["calls"] += 1
        x[:, 0] += self.buffers["calls"]
        return x, None

    def backward(self, dy, cache):
        return dy, {}


class Wipes(Hook):
    def class_scores(self, network, x, task):
        scores = network(x)
        x *= 0
        return scores


@pytest.mark.parametrize("hooks", [[], [Wipes()]])
def test_one_test_cannot_affect_the_next(hooks):
    model, tasks = Model([Shifts(), *mlp(16, 8, classes=3).children.values()]), tiny(4)
    result = train_continually(model, tasks, SGD(0.01), 1, hooks=hooks)
    calls = model.arrays()["0.calls"].copy()
    assert result.accuracy[-1] == [accuracy(model, *task.test_data()) for task in tasks]
    assert evaluate(model, tasks) == result.accuracy[-1]
    assert model.arrays()["0.calls"] == calls


def calls_of(function):
    """Count the calls of Python functions that `function()` makes."""
    profile = cProfile.Profile(builtins=False)
    profile.runcall(function)
    return sum(entry.callcount for entry in profile.getstats())


@pytest.mark.parametrize("alpha", [1, 0.5])
def test_the_cost_of_one_test_does_not_grow_with_the_number_of_heads(alpha):
    def cost(count):
        model, tasks = mlp([16] * count, 4, classes=[3] * count, alpha=alpha), tiny(count)
        return calls_of(lambda: untrained_result(model, tasks)) / count

    assert cost(80) < 1.05 * cost(10)


def test_the_cost_of_putting_masked_rows_back_grows_only_with_the_number_of_tasks():
    def cost(count):
        def route():
            with routing(model, tasks, count - 1):
                pass

        model, tasks = mlp(16, 4, classes=[3] * count, alpha=0.5), tiny(count)
        return calls_of(route) / count

    assert cost(80) < 1.05 * cost(10)


def test_a_model_that_does_not_need_the_task_is_prepared_once_for_a_row(monkeypatch):
    asked, subnetwork = [], Model.subnetwork
    monkeypatch.setattr(Model, "subnetwork", lambda m, t: asked.append(t) or subnetwork(m, t))
    evaluate(mlp(16, 4), tiny(5))
    assert asked == [0]


def test_a_model_with_its_own_subnetwork_method_is_asked_for_each_task():
    asked = []

    class Own(Model):
        def subnetwork(self, task):
            asked.append(task)
            return super().subnetwork(task)

    evaluate(Own(mlp(16, 4).children), tiny(3))
    assert asked == [0, 1, 2]


def test_a_model_with_many_heads_prints_a_few():
    text = repr(mlp(16, 4, classes=[3] * 200))
    assert len(text.splitlines()) == 8 and "... 197 more" in text and "task199" in text
    assert "more" not in repr(mlp(16, 4, classes=[3] * 12))


def made_up(count, done):
    """A result whose accuracy is 10% before a task is learned, 90% just after, and then 50%."""
    rows = [[0.5] * i + [0.9] + [0.1] * (count - i - 1) for i in range(done)]
    return Result([f"t{j + 1}" for j in range(count)], "numpy", [0.1] * count, rows)


def test_a_small_result_prints_its_matrix():
    assert repr(made_up(2, 2)).splitlines()[:4] == [
        "tested on     t1     t2",
        "untrained   10.0   10.0",
        "after t1    90.0   10.0",
        "after t2    50.0   90.0",
    ]
    assert repr(made_up(12, 12)).startswith("tested on")


@pytest.mark.parametrize(("count", "done"), [(13, 13), (200, 200), (200, 50), (200, 2)])
def test_a_long_result_prints_a_dozen_tasks(count, done):
    heading, *rows, note, summary = repr(made_up(count, done)).splitlines()
    assert heading.endswith("at the end" if done == count else "now")
    assert len(rows) == min(12, done)
    assert rows[0].split() == ["1", "t1", "10.0", "90.0", "50.0"]
    assert rows[-1].split() == [str(done), f"t{done}", "10.0", "90.0", "90.0"]
    assert "result.accuracy" in note and "LA 90.0%" in summary


def test_a_long_untrained_result_prints():
    assert repr(made_up(200, 0)).splitlines()[-3].split() == ["200", "t200", "10.0"]


@pytest.mark.parametrize("name", ["{}", "order {}", "aquarium_fish to maple_tree, $number {}$"])
@pytest.mark.parametrize(("count", "done"), [(5, 5), (10, 10), (200, 200), (200, 3)])
def test_the_heat_map_s_labels_do_not_overlap(name, count, done):
    figure, (axes,) = new_figure(size=(4.2, 4.2))
    accuracy_heat_map(axes, made_up(count, done).accuracy, [*map(name.format, range(count))], "R")
    figure.draw_without_rendering()
    for labels in (axes.get_xticklabels(), axes.get_yticklabels()):
        assert len({label.get_text() for label in labels}) == len(labels)
        boxes = [label.get_window_extent() for label in labels]
        assert not any(a.overlaps(b) for a, b in pairwise(boxes))


@pytest.mark.parametrize(("count", "dotted", "has_legend"), [(10, 9, True), (200, 0, False)])
def test_many_learning_curves_get_a_colour_scale_and_no_dotted_lines(count, dotted, has_legend):
    result, (figure, (axes,)) = made_up(count, count), new_figure()
    learning_curves(axes, range(count), result.accuracy, range(count), result.tasks)
    assert len(axes.lines) == count + dotted and not axes.collections
    assert (axes.get_legend() is not None) == has_legend == (len(figure.axes) == 1)


def test_a_band_is_one_sd_on_each_side_of_its_curve():
    _, (axes,) = new_figure()
    arguments = axes, [0, 1, 2], [[0.5, 0.2]] * 3, [1, 2], ["a", "b"]
    learning_curves(*arguments, sd=[[0.1, 0.05]] * 3)
    heights = [set(band.get_paths()[0].vertices[:, 1].round(6)) for band in axes.collections]
    assert heights == [{40, 60}, {15, 25}]
    with pytest.raises(InputError, match="sd must have the shape of accuracy"):
        learning_curves(*arguments, sd=[0.1, 0.05])
