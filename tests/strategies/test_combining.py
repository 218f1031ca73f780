"""Strategies with each other, with masks, heads and growth, and on both back ends."""

from dataclasses import replace

import numpy as np
import pytest

from minicl import Adam, Grower, Hook, InputError, mlp, residual_mlp
from minicl.continual import Trainer, loop
from minicl.fast import fused as fused_module
from minicl.growth import AtEpochs
from minicl.strategies import EWC, L2, SI, DERPlusPlus, LwF, Replay, make_strategies
from tests.helpers import assert_same_parameters, on_host
from tests.stand_in import no_synchronisation
from tests.strategies.helpers import EVERY, VARIANTS, problem, tiny_config, train


@pytest.mark.parametrize("variant", VARIANTS)
@pytest.mark.parametrize("name", EVERY)
def test_both_back_ends_agree_and_no_step_synchronises(cupy, tiny, monkeypatch, name, variant):
    config, models = tiny_config(name, variant), []
    epoch = no_synchronisation()(loop.reference_epoch)
    monkeypatch.setattr(loop, "reference_epoch", epoch)
    tasks = config.make_tasks(tiny)
    for xp in (np, cupy):
        models.append(config.make_model(tasks).astype(np.float64).to(xp))
        trainer = Trainer(
            config.make_optimizer(), config.epochs, 8, 0, epoch, False, config.keep_optimizer
        )
        trainer.learn(models[-1], tasks, hooks := config.make_hooks(tasks))
    assert_same_parameters(*models, tolerance=1e-7)
    if config.network == "dense":
        epochs = [growth["epoch"] for growth in hooks[0].growths]
        assert epochs == [3 if config.grow == "trigger" else 1]


class AroundGrowth(Hook):
    """Copies a penalty's arrays before and after the network grows."""

    def __init__(self, penalty):
        self.penalty = penalty

    def read(self):
        names = ("importance", "anchor", "_start", "_credit")
        found = {name: getattr(self.penalty, name, {}) for name in names}
        return {name: {k: v.copy() for k, v in arrays.items()} for name, arrays in found.items()}

    def before_epoch(self, lesson):
        self.latest = self.read()

    def before_step(self, step):
        if "stage1.block1.f.linear2.W" in step.params and not hasattr(self, "after"):
            self.before, self.after = self.latest, self.read()
            self.pull = self.penalty.extra_grads(step)
            self.params = {name: p.copy() for name, p in step.params.items()}


def grown(penalty, epoch, method):
    (_, tasks), watch = problem("heads"), AroundGrowth(penalty)
    model = residual_mlp(3, 6, 1, [task.classes for task in tasks]).astype(np.float64)
    grower = Grower([1, 2], AtEpochs([epoch]), method)
    train(model, tasks, penalty, epochs=2, hooks=[watch, grower])
    assert penalty.importance.keys() == penalty.anchor.keys() == model.parameters().keys()
    return watch


@pytest.mark.parametrize("epoch", [2, 3], ids=["between tasks", "in mid-task"])
@pytest.mark.parametrize("kind", [L2, EWC, SI])
def test_clones_keep_their_parent_s_anchor_and_share_its_importance(kind, epoch):
    watch, parent = grown(kind(0.5), epoch, "clone"), "stage1.block0.f.linear2.W"
    shares = {"importance": 0.5, "anchor": 1} | (
        {"_start": 1, "_credit": 0.5} if kind is SI else {}
    )
    omega, anchor = (watch.before[what][parent] for what in ("importance", "anchor"))
    assert omega.any()
    for clone in (parent, parent.replace("block0", "block1")):
        for what, share in shares.items():
            before, after = watch.before[what], watch.after[what]
            np.testing.assert_array_equal(after[clone], share * before[parent], what)
            np.testing.assert_array_equal(after["stem.W"], before["stem.W"], what)
        pull = 0.5 * omega / 2 * (watch.params[clone] - anchor)
        np.testing.assert_allclose(watch.pull[clone], pull)


def test_inserting_blocks_keeps_the_penalty_as_it_keeps_the_function():
    watch, name = grown(EWC(0.5), 3, "zero"), "stage1.block0.f.linear2.W"
    before = (
        watch.before["importance"][name]
        * (watch.params[name] / 2 - watch.before["anchor"][name]) ** 2
    )
    after = (
        watch.after["importance"][name] * (watch.params[name] - watch.after["anchor"][name]) ** 2
    )
    np.testing.assert_allclose(after, before)
    assert before.any() and not any("block1" in name for name in watch.pull)


@pytest.mark.parametrize("classes", [3, [3, 3, 3]])
def test_the_fast_adam_equals_the_reference_when_its_state_is_kept(xp, monkeypatch, classes):
    def trained(**how):
        model = mlp(3, 6, 2, classes).astype(np.float64).to(xp)
        return train(model, problem()[1], (), Adam(0.01), epochs=2, **how)

    fused, adam_epoch = [], fused_module.adam_epoch
    monkeypatch.setattr(fused_module, "adam_epoch", lambda *a: fused.append(a) or adam_epoch(*a))
    kept = trained(keep_optimizer=True)
    assert_same_parameters(trained(keep_optimizer=True, reference=False), kept, 1e-9)
    assert len(fused) >= (6 if classes == 3 else 2)
    assert not np.allclose(on_host(trained())["hidden2.W"], on_host(kept)["hidden2.W"], atol=1e-4)


@pytest.mark.parametrize("name", ["ewc+si+lwf+replay+agem", "der+++l2", "joint"])
def test_strategies_can_be_used_for_a_second_run(name):
    strategies = make_strategies(
        name, {f"{part}.strength": 0.5 for part in ("ewc", "si", "l2") if part in name}
    )
    first, second = (train(*problem("heads"), strategies) for _ in range(2))
    assert_same_parameters(first, second)


def test_der_beside_a_hook_that_enlarges_the_batch():
    class Doubled(Hook):
        def before_step(self, step):
            step.x, step.y = np.concatenate([step.x] * 2), np.concatenate([step.y] * 2)

    (model, tasks), twin = problem(), problem()[0]
    tasks = [replace(task, dataset=task.dataset.subset(4)) for task in tasks]
    train(model, tasks, DERPlusPlus(0.5), hooks=[Doubled()])
    assert_same_parameters(model, train(twin, tasks, DERPlusPlus(0.5)), 1e-12)


def test_options_reach_the_strategies_that_they_name():
    options = {"online_ewc.strength": 2, "DER++.strength": 3, "buffer_size": 7, "decay": 0.5}
    der, ewc, agem = make_strategies("DER+++online-ewc + A-GEM", options)
    assert (der.strength, ewc.strength, ewc.decay) == (3, 2, 0.5)
    assert [s.state()["buffer"]["capacity"] for s in (der, agem)] == [7, 7]


def test_python_refuses_nonsense_too():
    with pytest.raises(InputError, match="replays the labels already"):
        train(*problem(), [Replay(), DERPlusPlus()])
    with pytest.raises(InputError, match="the class EWC itself"):
        train(*problem(), EWC)
    with pytest.raises(InputError, match="inactive rows"):
        train(*problem("masks"), (), keep_optimizer=True)
    with pytest.raises(InputError, match="shared input layer"):
        train(mlp([3, 3, 3], 4), problem()[1], LwF())
