"""Streams, online accuracy, and the metrics of the stability gap."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from minicl import SGD, Adam, Dataset, Hook, InputError, Task, mlp, stream, train_continually
from minicl.continual import (
    LearningCurves,
    OnlineAccuracy,
    WeightSize,
    minimum_accuracy,
    with_new_classes,
    worst_case_accuracy,
)
from minicl.strategies import Replay
from tests.helpers import assert_same_parameters, blobs
from tests.strategies.helpers import problem, train, witnessed


def numbered(sizes):
    """Tasks whose examples are (task, row), with the task as their label."""
    arrays = [
        (np.c_[np.full(n, t), np.arange(n)] + 0.0, np.full(n, t)) for t, n in enumerate(sizes)
    ]
    return [Task(str(t), Dataset(x, y, x, y)) for t, (x, y) in enumerate(arrays)]


@given(st.lists(st.integers(1, 40), min_size=1, max_size=6), st.floats(0, 1), st.integers(0, 99))
def test_every_example_comes_once_with_its_label(sizes, blur, seed):
    xs, ys = zip(*(task.train_data() for task in stream(numbered(sizes), blur, seed)), strict=True)
    assert [len(y) for y in ys] == sizes
    x = np.concatenate(xs)
    assert sorted(x.tolist()) == [[t, i] for t, n in enumerate(sizes) for i in range(n)]
    np.testing.assert_array_equal(x[:, 0], np.concatenate(ys))


def test_the_tasks_cross_along_a_straight_line():
    y = np.concatenate([task.train_data()[1] for task in stream(numbered([20_000] * 3), 0.5)])
    middles = np.arange(500, 60_000, 1000)
    expected = np.interp(middles, [15_000, 25_000, 35_000, 45_000], [0, 1, 1, 2])
    np.testing.assert_allclose(y.reshape(60, 1000).mean(axis=1), expected, atol=0.05)


@given(st.integers(0, 99), st.sampled_from([SGD, Adam]), st.booleans())
def test_a_blur_of_0_gives_the_ordinary_scenario(seed, kind, replay):
    (model, tasks), twin = problem("new classes"), problem("new classes")[0]
    train(model, stream(tasks, 0, seed), [Replay(5)] * replay, kind(), seed=seed)
    filled = [Replay(5, fill="step")] * replay
    train(twin, tasks, filled, kind(), seed=seed, keep_optimizer=True)
    assert_same_parameters(model, twin)


def test_nothing_depends_on_where_the_stream_is_tested():
    tasks = stream([blobs(3, 3, t, size=8) for t in range(3)], 1)
    x, y = map(np.concatenate, zip(*(t.train_data(np, np.float64) for t in tasks), strict=True))
    (whole,) = stream([Task("all", Dataset(x, y, x, y))])

    class InThatOrder(Hook):
        def before_training(self, lesson):
            lesson.x, lesson.y = x, y

    parts = train(problem()[0], tasks, "l2-init", Adam())
    assert_same_parameters(
        parts, train(problem()[0], whole, "l2-init", Adam(), hooks=[InThatOrder()])
    )


def test_online_accuracy_scores_new_examples_before_their_step():
    model, tasks = problem()
    steps = witnessed(model, stream(tasks), Replay(5)).steps
    right = [
        (s["before"](s["x"]).argmax(axis=1) == s["y"])[:n]
        for s, n in zip(steps, [4, 3] * 3, strict=True)
    ]
    expected = np.concatenate(right).reshape(3, 7).mean(axis=1).tolist()
    result = train_continually(problem()[0], stream(tasks), SGD(0.1), 1, 4, strategy=Replay(5))
    assert [each["value"] for each in result.measurements["online_accuracy"]] == expected
    assert result.metrics["OA"] == pytest.approx(np.mean(expected)) and "OA" in result.summary


def test_online_accuracy_counts_only_the_first_epoch():
    found = [
        train_continually(mlp(4, 8, 1, 3), blobs(4, 3), SGD(0.02), epochs, hooks=[OnlineAccuracy()])
        for epochs in (1, 9)
    ]
    assert found[0].metrics["OA"] == found[1].metrics["OA"] < found[1].metrics["AA"]


def test_a_probe_samples_the_task_itself_and_measures_the_weights():
    model, tasks = mlp(2, 3, 1, 2), stream(numbered([9, 9]), 1)
    result = train_continually(model, tasks, SGD(), 1, hooks=[probe := WeightSize(4)])
    assert probe.sample(model, 1)[1].tolist() == [1] * 4
    sizes = np.concatenate([abs(p).ravel() for p in model.parameters().values()])
    assert result.measurements["weight_size"][-1]["value"] == pytest.approx(sizes.mean())


def test_a_stream_is_refused_more_epochs_and_later_changes():
    model, tasks = problem()
    with pytest.raises(InputError, match="epochs must be 1, not 5"):
        train_continually(model, stream(tasks), SGD())
    with pytest.raises(InputError, match="and then call stream"):
        with_new_classes(stream(tasks))
    for wrong in ([], tasks[0], tasks[0].dataset):
        with pytest.raises(InputError, match="a list of tasks"):
            stream(wrong)
    with pytest.raises(InputError, match="equal inputs"):
        stream([blobs(3, 2), blobs(4, 2)])


def test_min_acc_and_wc_acc_by_hand():
    steps, ends = [0, 1, 2, 3, 4, 5], [1, 3, 5]
    accuracy = np.transpose(
        [[0.1, 0.3, 0.6, 0.9, 0.7, 0.8], [0, 0.1, 0.2, 0.4, 0.5, 0.9], [0, 0, 0, 0, 1, 0.7]]
    )
    assert minimum_accuracy(steps, accuracy, ends) == pytest.approx((0.6 + 0.5) / 2)
    assert worst_case_accuracy(steps, accuracy, ends) == pytest.approx((0.6 + 0.5 + 0.7) / 3)
    assert worst_case_accuracy(steps[:2], accuracy[:2], ends[:1]) == 0.3


@given(st.integers(0, 99), st.integers(1, 3))
def test_the_worst_case_is_never_above_the_average(seed, every):
    model, tasks = problem()
    curves = LearningCurves(tasks, every)
    result = train_continually(model, tasks, SGD(0.5), 1, 2, seed, hooks=[curves], progress=False)
    assert curves.metrics["WC-ACC"] <= result.metrics["AA"] + 1e-12
    assert curves.metrics["min-ACC"] <= np.mean(result.accuracy[-1][:-1]) + 1e-12
