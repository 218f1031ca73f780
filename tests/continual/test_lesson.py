"""What a hook changes in a lesson is obeyed, or refused."""

import numpy as np
import pytest

from minicl import SGD, Adam, Hook, InputError, Task, mlp, residual_mlp, train_continually
from minicl.continual import reference_epoch, untrained_result
from minicl.fast import fastest_epoch
from minicl.nn import BatchNorm, Sequential
from minicl.strategies import Replay
from tests.helpers import assert_same_parameters, blobs
from tests.strategies.helpers import problem, train


def hook(**moments):
    """A hook whose methods are assigned, as in `hook.after_step = f`."""
    made = Hook()
    vars(made).update(moments)
    return made


def double(lesson):
    if lesson.epoch == 0:
        lesson.x, lesson.y = (np.concatenate([a, a]) for a in (lesson.x, lesson.y))


@pytest.mark.parametrize("layout", ["shared", "heads"])
def test_examples_added_before_an_epoch_are_trained_on_whichever_hook_comes_first(layout):
    models, sizes = [], []
    count = hook(before_step=lambda step: sizes.append(len(step.x)))
    for order in (1, -1):
        hooks = [count, *[hook(before_epoch=double), Replay(5)][::order]]
        models.append(train(*problem(layout), (), hooks=hooks, epochs=2))
    assert sizes == [4, 4, 4, 2] * 2 * 3 * 2
    assert_same_parameters(*models)


@pytest.mark.parametrize("moment", ["before_training", "before_epoch"])
@pytest.mark.parametrize(
    ("name", "make"),
    [("optimizer", lambda: Adam(0.01)), ("epochs", lambda: 3), ("batch_size", lambda: 7)],
)
def test_an_assigned_setting_is_obeyed(moment, name, make):
    task, value = blobs(4, 2), make()
    model, twin, settings = mlp(4, 3), mlp(4, 3), {"optimizer": SGD(), "epochs": 2}
    assigning = hook(**{moment: lambda lesson: setattr(lesson, name, value)})
    train_continually(model, task, hooks=[assigning], **settings)
    train_continually(twin, task, **settings | {name: make()})
    assert_same_parameters(model, twin)


def test_a_hook_may_stop_a_task_early():
    seen = []

    def stop(lesson):
        seen.append(lesson.task)
        lesson.epochs = 2

    train(*problem(count=2), (), epochs=50, hooks=[hook(after_epoch=stop)])
    assert seen == [0, 0, 1, 1]


@pytest.mark.parametrize(
    ("name", "value", "message"),
    [
        ("seed", 5, "may not replace lesson.seed"),
        ("task", 1, "may not replace lesson.task"),
        ("model", mlp(3, 2), "may not replace lesson.model"),
        ("loss", lambda z, y: 0, "should set lesson.loss_function"),
        ("loss_function", "mse", "the loss must be a function"),
        ("batch_size", 0, "batch size must be"),
        ("optimizer", Adam, "the class Adam itself"),
        ("y", np.zeros(3, int), "7 examples and 3 labels"),
    ],
)
def test_what_cannot_be_obeyed_is_refused(name, value, message):
    with pytest.raises(InputError, match=message):
        train(*problem(), (), hooks=[hook(before_epoch=lambda it: setattr(it, name, value))])


def test_a_lowered_rate_goes_on_to_the_next_task_but_not_into_the_next_run():
    rates, optimizer = [], SGD(0.5, momentum=0.5)

    def lower(lesson):
        lesson.optimizer.lr /= 2
        lesson.optimizer.momentum = 0.0
        rates.append(lesson.optimizer.lr)

    for _ in range(2):
        train(*problem(), (), optimizer, hooks=[hook(before_training=lower)])
    assert rates == [0.25, 0.125, 0.0625] * 2
    with pytest.raises(ZeroDivisionError):
        train(
            *problem(),
            (),
            optimizer,
            hooks=[hook(before_training=lower, after_step=lambda _: 1 / 0)],
        )
    assert (optimizer.lr, optimizer.momentum) == (0.5, 0.5)


@pytest.mark.parametrize("epoch", [reference_epoch, fastest_epoch])
@pytest.mark.parametrize(("left_over", "weight"), [(1, 1 / 16), (3, 9 / 16), (4, 1), (7, 1)])
def test_a_last_batch_under_half_full_takes_a_shorter_step(xp, epoch, left_over, weight):
    x, y = blobs(4, 3, size=8 + left_over).train_data(np, np.float64)
    model, twin = (mlp(4, 5, 2, 3).astype(np.float64) for _ in range(2))
    epoch(model.to(xp), SGD(0.1), *map(xp.asarray, (x, y, np.arange(len(x)))), 8)
    reference_epoch(twin, SGD(0.1), x, y, np.arange(8), 8)
    reference_epoch(twin, SGD(0.1 * weight), x, y, np.arange(8, len(x)), 8)
    assert_same_parameters(model, twin, 1e-12)


@pytest.mark.parametrize("epoch", [reference_epoch, fastest_epoch])
@pytest.mark.parametrize(
    ("size", "batch_size", "normalised"), [(18, 16, 1), (19, 16, 1), (20, 16, 2), (4, 2, 2)]
)
def test_batch_norm_takes_no_statistics_from_two_or_three_examples_left_over(
    xp, epoch, size, batch_size, normalised
):
    # Each batch that is normalised moves the running mean half of the way from where it is to 1.
    model = Sequential({"norm": BatchNorm(2, momentum=0.5)}).to(xp)
    x, y = xp.ones((size, 2), np.float32), xp.zeros(size, np.int64)
    epoch(model, SGD(0.1), x, y, xp.arange(size), batch_size)
    assert model.children["norm"].buffers["mean"].tolist() == [1 - 0.5**normalised] * 2


@pytest.mark.protocol
@pytest.mark.parametrize("batch_norm", [False, True])
def test_a_few_more_examples_change_the_accuracy_by_under_two_points(mnist, batch_norm):
    def accuracy(size, seed):
        model = residual_mlp(784, 32, 2, seed=seed, batch_norm=batch_norm)
        task = Task("digits", mnist.subset(size))
        return train_continually(model, task, SGD(0.05), 3, seed=seed).metrics["AA"]

    even, *others = (np.mean([accuracy(n, seed) for seed in range(10)]) for n in range(992, 996))
    assert others == pytest.approx([even] * 3, abs=0.02)


def test_an_untrained_result_prints_and_says_why_it_has_no_metrics():
    result = untrained_result(mlp(4, 3), [blobs(4, 2)])
    assert repr(result).splitlines()[1].split() == [
        "untrained",
        f"{100 * result.initial_accuracy[0]:.1f}",
    ]
    for ask in (lambda: result.metrics, result.plot):
        with pytest.raises(InputError, match="no task has been learned"):
            ask()


def test_a_log_file_gets_no_progress_bar(capsys):
    train_continually(mlp(4, 3), blobs(4, 2), SGD(), 2, progress=True)
    assert capsys.readouterr() == ("", "")
