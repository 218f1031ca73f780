import time

import numpy as np
import pytest

from minicl import (
    SGD,
    Hook,
    InputError,
    mlp,
    residual_mlp,
    resnet,
    save_model,
    train_continually,
)
from minicl.continual import Trainer
from minicl.growth import AtEpochs, BetweenTasks, Grower, LipschitzTrigger, Trigger
from minicl.growth import grower as grower_module
from minicl.nn import Layer, Tanh, load_parameters, load_state
from tests.helpers import assert_same_arrays, blobs

TASKS = [blobs(12, classes, seed, size=24) for seed, classes in enumerate([2, 3, 2])]


def growths(grower):
    return [(g["epoch"], g["blocks"], g["cause"]) for g in grower.growths]


@pytest.fixture
def rehearse(monkeypatch):
    """Runs the loop without training, and with the Lipschitz constants made up."""

    def run(trigger, constants, blocks=(1, 2, 4), tasks=1):
        script, grower = iter(constants), Grower(blocks, trigger)
        monkeypatch.setattr(grower_module, "block_lipschitz", lambda *_: [next(script)])
        trainer = Trainer(SGD(), len(constants) // tasks, run_epoch=lambda *_: 0.5, progress=False)
        trainer.learn(residual_mlp(12, 2, blocks[0], 3), TASKS[:tasks], [grower])
        return grower

    return run


def test_a_flat_constant_forces_growth_at_the_papers_epochs(rehearse):
    grower = rehearse(LipschitzTrigger(), [1] * 164, [3, 6, 12])
    assert growths(grower) == [(124, 6, "forced"), (134, 12, "forced")]


@pytest.mark.parametrize(
    ("window", "constants", "expected"),
    [
        (1, [2, 2, 3, 4, 9, 9, 9, 9, 9, 9], [(4, "triggered"), (8, "forced")]),  # 3/2 is not enough
        (1, [1, 2, 2, 4, 9, 99, 999, 1, 1, 1], [(2, "triggered"), (4, "triggered")]),
        (1, [5, 1, 4, 4, 4, 4, 4, 1, 1, 1], [(7, "forced"), (8, "forced")]),
        (1, [1, 1, 1, 1, 1, 1, 2, 1, 1, 1], [(7, "triggered"), (8, "forced")]),
        (2, [1, 1, 1.9, 1, 1, 1, 1, 1, 1, 1], [(6, "forced"), (8, "forced")]),  # a smoothed spike
        (2, [1, 3, 3, 3.1, 1, 1, 3, 1, 1, 1], [(4, "triggered"), (7, "triggered")]),
        (2, [0] * 10, [(6, "forced"), (8, "forced")]),
    ],
)
def test_the_trigger_by_hand(rehearse, window, constants, expected):
    grower = rehearse(LipschitzTrigger(1.5, window, reserve=2), constants)
    assert [(epoch, cause) for epoch, _, cause in growths(grower)] == expected
    assert grower.lipschitz == constants


def test_the_ratio_compares_the_latest_window_with_the_first():
    ratio = LipschitzTrigger(window=3).ratio
    assert (ratio([1, 2]), ratio([1, 2, 3]), ratio([1, 2, 3, 99, 4, 5, 6])) == (None, 1, 2.5)


def test_window_and_reserve_scale_with_the_epochs():
    assert LipschitzTrigger.scaled(164, 1.4, None, None) == LipschitzTrigger(1.4, 10, 30)
    assert LipschitzTrigger.scaled(33, 1.2, None, 9) == LipschitzTrigger(1.2, 2, 9)
    assert LipschitzTrigger.scaled(2, 1.2, None, None) == LipschitzTrigger(1.2, 1, 1)


@pytest.mark.parametrize(
    ("trigger", "epochs", "cause"),
    [
        (AtEpochs([1, 8]), [1, 8], "scheduled"),
        (BetweenTasks(), [3, 6], "new task"),
        (LipschitzTrigger(1.4, 3, 5), [1, 4], "forced"),  # which only just fits
    ],
)
def test_epochs_are_counted_over_all_tasks(rehearse, trigger, epochs, cause):
    grower = rehearse(trigger, [1] * 9, [1, 2, 5], tasks=3)
    assert growths(grower) == [(epochs[0], 2, cause), (epochs[1], 5, cause)]


def test_ppe_by_hand(rehearse):
    grower = rehearse(AtEpochs([2, 3]), [1] * 4)
    # The stem has 26 parameters, the head 9, and each block 12.
    assert grower.parameters == [47, 47, 59, 83]
    assert grower.ppe == pytest.approx(59e-6)


@pytest.mark.parametrize(
    ("make", "cause"),
    [
        (lambda: Grower([], BetweenTasks()), "must rise"),
        (lambda: Grower([1, 2, 2], BetweenTasks()), "must rise"),
        (lambda: Grower([0, 1], BetweenTasks()), "blocks in a stage"),
        (lambda: Grower([1, 2], BetweenTasks), "the class BetweenTasks itself"),
        (lambda: Grower([1, 2], BetweenTasks(), "copy"), "way of growing"),
        (lambda: Grower([1, 2], LipschitzTrigger(1, 1, 1)), "above 1"),
        (lambda: Grower([1, 2], LipschitzTrigger(2, 0, 1)), "the window"),
        (lambda: Grower([1, 2], LipschitzTrigger(2, 1, 0)), "the reserve"),
        (lambda: Grower([1, 2, 4], LipschitzTrigger(2, 2, 4)), "at least 7 epochs, not 6"),
        (lambda: Grower([1, 2, 4], AtEpochs([3])), "3 depths need 2 growth epochs"),
        (lambda: Grower([1, 2, 4], AtEpochs([3, 3])), "impossible"),
        (lambda: Grower([1, 2], AtEpochs([0])), "from 1 to at most 5"),
        (lambda: Grower([1, 2], AtEpochs([6])), "from 1 to at most 5"),
        (lambda: Grower([1, 2], AtEpochs([2.5])), "impossible"),
        (lambda: Grower([1, 2, 4], BetweenTasks()), "3 depths need as many tasks"),
        (lambda: Grower([2, 4], BetweenTasks()), r"2 blocks in each stage.*\[1\]"),
    ],
)
def test_impossible_plans_are_refused_before_any_training(make, cause):
    trainer = Trainer(SGD(), epochs=3, run_epoch=lambda *_: pytest.fail("it trained"))
    with pytest.raises(InputError, match=cause):
        trainer.learn(residual_mlp(12, 2, 1, 3), TASKS[:2], [make()])


def test_blocks_that_cannot_be_measured_or_inserted_are_refused_before_any_training():
    class Unknown(Layer):
        def forward(self, x):
            return x, None

    trainer = Trainer(SGD(), epochs=3, run_epoch=lambda *_: pytest.fail("it trained"))
    for last, method, cause in [(Unknown(), "clone", "not known"), (Tanh(), "zero", "end in a")]:
        model = residual_mlp(12, 2, 1, 3)
        model.children["stage1"].fs[0].children["last"] = last
        with pytest.raises(InputError, match=cause):
            trainer.learn(model, TASKS[:1], [Grower([1, 2], AtEpochs([2]), method)])


def test_a_plain_network_and_a_used_grower_are_refused():
    grower = Grower([1, 2], AtEpochs([1]))
    with pytest.raises(InputError, match="no stage"):
        train_continually(mlp(12, 2), TASKS[:1], SGD(), 2, hooks=[grower])
    train_continually(residual_mlp(12, 2, 1), TASKS[:1], SGD(), 2, hooks=[grower])
    with pytest.raises(InputError, match="of its own"):
        train_continually(residual_mlp(12, 2, 1), TASKS[:1], SGD(), 2, hooks=[grower])


def test_growth_resets_the_optimiser_and_then_every_block_trains(xp):
    remembered = []

    class Watcher(Hook):
        def before_epoch(self, lesson):
            remembered.append(len(lesson.optimizer.state))

    model = residual_mlp(12, 4, 1, 2).to(xp)
    hooks = [Grower([1, 2], AtEpochs([2])), Watcher()]
    train_continually(model, TASKS[:1], SGD(0.01, 0.9), 4, hooks=hooks)
    assert remembered == [0, 8, 0, 12]
    a, b = (f.parameters()["linear2.W"] for f in model.children["stage1"].fs)
    assert (a != b).any()


def test_a_network_with_a_head_for_each_task_grows_between_them(xp):
    heads = []

    class Watcher(Hook):
        def after_task(self, model, result):
            heads.append(model.children["head"].children["task0"].copy())

    model, grower = residual_mlp(12, 8, 1, [2, 3, 2]).to(xp), Grower([1, 2], BetweenTasks())
    result = train_continually(model, TASKS, SGD(0.05), 3, 8, hooks=[grower, Watcher()])
    assert growths(grower) == [(3, 2, "new task")] and model.children["stage1"].depth == 2
    assert min(np.diag(result.accuracy)) > 0.9 > np.mean(result.initial_accuracy)
    assert_same_arrays(heads[0], heads[2])
    assert grower.parameters[::3] == [104 + 144 + 18, 104 + 288 + 27, 104 + 288 + 18]


def test_real_training_triggers_growth_alike_on_both_back_ends(cupy):
    runs = []
    for xp in (np, cupy):
        model = resnet((3, 4), 4, [2, 3], widths=[2]).astype(np.float64).to(xp)
        grower = Grower([1, 2], LipschitzTrigger(1.2, 1, 1))
        train_continually(model, TASKS[:2], SGD(0.1, 0.9), 2, 8, hooks=[grower])
        runs.append((model, grower))
    (model, grower), (twin, expected) = runs
    assert growths(grower) == growths(expected) == [(2, 2, "triggered")]
    assert grower.lipschitz == pytest.approx(expected.lipschitz)
    assert_same_arrays(model, twin, 1e-8)


@pytest.mark.parametrize(
    ("trigger", "seconds"), [(AtEpochs([1]), 0), (LipschitzTrigger(2, 1, 1), 30)]
)
def test_measuring_is_training_time_only_if_the_trigger_needs_it(monkeypatch, trigger, seconds):
    waits, grower = [1234], Grower([1, 2], trigger)
    monkeypatch.setattr(time, "perf_counter", lambda: sum(waits))
    monkeypatch.setattr(grower_module, "block_lipschitz", lambda *_: waits.append(10) or [1])
    result = train_continually(residual_mlp(12, 2, 1), TASKS[:1], SGD(), 3, hooks=[grower])
    assert (result.train_seconds, grower.lipschitz_seconds) == (seconds, 30)


def test_a_restored_grower_makes_room_for_the_saved_network(tmp_path):
    model, fresh = (residual_mlp(12, 2, 1, 3, batch_norm=True) for _ in range(2))
    grower, restored = (Grower([1, 3, 4], AtEpochs([1, 2]), "zero") for _ in range(2))
    train_continually(model, TASKS[:1], SGD(), 3, hooks=[grower])
    save_model(model, tmp_path / "m.npz", state=grower.state())
    restored.restore(fresh, load_state(tmp_path / "m.npz"))
    load_parameters(fresh, tmp_path / "m.npz")
    assert_same_arrays(fresh, model)
    assert (growths(restored), restored.ppe) == (growths(grower), grower.ppe)
    assert fresh.children["stage1"].h == 0.75


def test_a_trigger_that_never_fires_is_reported():
    class Never(Trigger):
        def cause(self, lesson, left, estimates):
            return None

    model, hooks = residual_mlp(12, 4, 1, 3), [Grower([1, 2], Never())]
    with pytest.warns(UserWarning, match="ended at 1 blocks a stage, not 2"):
        train_continually(model, TASKS, SGD(), 1, hooks=hooks, progress=False)
