import time

import numpy as np
import pytest

from minicl import SGD, Hook, InputError, mlp, residual_mlp, to_host, train_continually
from minicl.continual import CropAndFlip, Trainer, reference_epoch
from minicl.growth import BetweenTasks, Grower
from tests.helpers import blobs

TASKS = [blobs(12, 2, seed, size=10) for seed in (0, 1)]
IN_A_LESSON = ["before_training", "before_epoch", "after_growth", "after_epoch", "after_training"]


def at_every_moment(action):
    """A hook that calls `action(moment, *arguments)`."""
    moments = ["before_task", *IN_A_LESSON, "after_task"]
    methods = {name: lambda _, *args, name=name: action(name, *args) for name in moments}
    return type("Everywhere", (Hook,), methods)()


def test_the_moments_come_in_order_and_so_do_the_hooks():
    log = []
    a, b = (at_every_moment(lambda moment, *_, n=n: log.append((moment, n))) for n in "ab")
    hooks = [Grower([1, 2], BetweenTasks()), a, b]
    train_continually(residual_mlp(12, 3, 1, 2), TASKS, SGD(), 2, hooks=hooks)
    start, end = ["before_task", "before_training"], ["after_training", "after_task"]
    epochs = ["before_epoch", "after_epoch"] * 2
    moments = [*start, *epochs, *end, *start, "after_growth", *epochs, *end]
    assert log == [(moment, n) for moment in moments for n in "ab"]


def test_a_lesson_counts_its_epochs_and_holds_the_last_loss():
    seen, losses = [], iter([4.0, 3.0, 2.0, 1.0])

    class Watcher(Hook):
        def after_epoch(self, lesson):
            seen.append((lesson.task, lesson.epoch, lesson.epochs_done, lesson.loss))

    trainer = Trainer(SGD(), epochs=2, run_epoch=lambda *_: next(losses))
    trainer.learn(mlp(12, 3), TASKS, [Watcher()])
    assert seen == [(0, 1, 1, 4), (0, 2, 2, 3), (1, 1, 3, 2), (1, 2, 4, 1)]


@pytest.mark.parametrize(("timed", "seconds"), [(False, 4), (True, 4 + 2 * 6 * 100)])
def test_only_a_timed_hook_counts_as_training(monkeypatch, timed, seconds):
    waits = [1234]
    monkeypatch.setattr(time, "perf_counter", lambda: sum(waits))

    def epoch(*_):
        waits.append(1)
        return 0.5

    hook = at_every_moment(lambda moment, *_: waits.append(100 * (moment in IN_A_LESSON)))
    hook.timed = timed
    result = Trainer(SGD(), epochs=2, run_epoch=epoch).learn(mlp(12, 3), TASKS, [hook])
    assert result.train_seconds == seconds


def test_a_checkpoint_keeps_only_public_attributes():
    hook, resumed = Hook(), Hook()
    hook.seen, hook._scratch = [1, 2], object()
    resumed.restore(mlp(2, 2), hook.state())
    assert vars(resumed) == {"seen": [1, 2]}


def shown(xp, hook, seed=0):
    """The training set of each of two epochs of two tasks, which have the same data."""
    sets = []

    def epoch(network, optimizer, x, *rest):
        sets.append(to_host(x).reshape(10, 3, 4))
        return reference_epoch(network, optimizer, x, *rest)

    Trainer(SGD(), 2, seed=seed, run_epoch=epoch).learn(mlp(12, 3).to(xp), TASKS[:1] * 2, [hook])
    return np.array(sets)


def test_each_epoch_crops_the_original_images_afresh(xp):
    sets = shown(xp, CropAndFlip((3, 4), padding=1, flip=False))
    padded = np.pad(TASKS[0].train_data()[0].reshape(10, 3, 4), [(0, 0), (1, 1), (1, 1)])
    crops = np.array([padded[:, i : i + 3, j : j + 4] for i, j in np.ndindex(3, 3)])
    assert (sets[:, None] == crops).all(axis=(3, 4)).any(axis=1).all()
    assert len({images.tobytes() for images in sets}) == 4


def test_one_seed_gives_one_augmentation():
    a, b, other = (shown(np, CropAndFlip((3, 4), padding=0), seed) for seed in (0, 0, 1))
    assert (a == b).all() and (a != other).any()


@pytest.mark.parametrize(
    ("shape", "padding", "cause"),
    [((12,), 1, "need images"), ((3, 4), 4, "from 0 to 3"), ((4, 4), 1, r"\[4, 4\].*12 values")],
)
def test_impossible_crops_are_refused(shape, padding, cause):
    with pytest.raises(InputError, match=cause):
        shown(np, CropAndFlip(shape, padding))
