"""Hooks and layers in batches that mix tasks with their own heads, masks or batch norm."""

import numpy as np
import pytest

from minicl import (
    SGD,
    Hook,
    InputError,
    Model,
    check_gradients,
    mlp,
    rotated,
    to_host,
    train_jointly,
)
from minicl.continual import CropAndFlip, for_task, plain_examples
from minicl.continual.routing import Router
from minicl.nn import BatchNorm, Linear, PerTask, ReLU, cross_entropy
from minicl.strategies import Joint, LwF, Replay
from tests.helpers import assert_same_arrays, assert_same_parameters, blobs
from tests.released.record import tiny
from tests.strategies.helpers import problem, train


class Looking(Hook):
    """Reads x and runs the network at every moment, as a hook that knows nothing of tasks would."""

    def before_epoch(self, lesson):
        self.lesson = lesson
        assert lesson.x.shape[1] == 3 and not lesson.routed
        whole = lesson.network(lesson.x)
        np.testing.assert_allclose(lesson.network(lesson.x[[-1, 0]]), whole[[-1, 0]])
        np.testing.assert_allclose(lesson.network.copy()(lesson.x[::-1])[::-1], whole)

    def extra_grads(self, step):
        assert step.x.shape[1] == self.lesson.x.shape[1] == 3
        logits, cache = step.network.forward(step.x + 0)
        dx, grads = step.network.backward(cross_entropy(logits, step.y)[1], cache)
        assert dx.shape == step.x.shape
        np.testing.assert_equal(grads, step.grads)
        self.checked = True
        return {}


class Rearranging(Hook):
    """Changes each batch in a way that leaves its mean gradient as it is."""

    def __init__(self, how):
        self.how = how

    def before_step(self, step):
        if self.how == "recompute":
            step.x = step.x * 2 / 2
        else:
            rows = np.arange(len(step.x))[::-1].repeat(2 if self.how == "repeat" else 1)
            step.x, step.y = step.x[rows], step.y[rows]


@pytest.mark.parametrize("strategy", [lambda: Replay(10), Joint], ids=["replay", "joint"])
@pytest.mark.parametrize("how", ["recompute", "reverse", "repeat"])
def test_other_hooks_see_plain_examples_which_keep_their_tasks(strategy, how):
    hooks = [strategy(), Rearranging(how), looking := Looking()]
    watched = train(*problem("heads and masks"), (), hooks=hooks)
    assert looking.checked
    assert_same_parameters(watched, train(*problem("heads and masks"), strategy()), 1e-12)


def test_examples_that_a_hook_has_kept_still_go_through_their_own_task_s_layers(xp):
    class Probe(Hook):
        def after_training(self, lesson):
            kept.append(lesson.x[:4].copy())
            self.logits = [to_host(lesson.network(x)) for x in kept]

    (model, tasks), kept = problem("heads and masks"), []
    train(model.to(xp), tasks, Replay(10), hooks=[probe := Probe()])
    for t, (x, logits) in enumerate(zip(kept, probe.logits, strict=True)):
        np.testing.assert_allclose(logits[:, : tasks[t].classes], to_host(model(x, t)))


@pytest.mark.parametrize("copies", [1, 2])
def test_new_examples_in_a_mixed_batch_are_refused_rather_than_guessed(copies):
    class Views(Hook):
        def before_step(self, step):
            rows = np.arange(len(step.x))[::-1].repeat(copies)
            step.x, step.y = 0.9 * step.x[rows], step.y[rows]

    class Peeking(Hook):
        def before_step(self, step):
            step.network(0.9 * step.x[:1])

    train(*problem("heads"), Replay(10), hooks=[Views(), Peeking()])  # before it, all is well
    with pytest.raises(InputError, match="List the hook before the strategy"):
        train(*problem("heads"), (), hooks=[Replay(10), Views()])
    with pytest.warns(UserWarning, match="count as the current task's"):
        train(*problem("heads"), (), hooks=[Replay(10), Peeking()])


@pytest.mark.parametrize("strategy", ["replay", "lwf", "der++", "agem", "joint"])
def test_crops_combine_with_per_task_heads(xp, strategy):
    def trained(*hooks):
        model = mlp(49, 6, 1, [10, 10]).astype(np.float64).to(xp)
        return train(model, rotated(tiny(), [0, 90]), strategy, hooks=list(hooks))

    assert_same_parameters(trained(CropAndFlip((7, 7), 0, flip=False)), plain := trained())
    with pytest.raises(AssertionError):
        assert_same_parameters(trained(CropAndFlip((7, 7), 1)), plain, 1e-3)


@pytest.mark.parametrize("layout", ["shared", "heads and masks"])
def test_a_hook_that_revisits_may_take_rows_apart_and_make_them(layout):
    class Old(Hook):
        revisits = True

        def before_training(self, lesson):
            x, _ = lesson.examples_of(0)
            plain = plain_examples(lesson.network, x)
            np.testing.assert_array_equal(plain, lesson.scenario[0].train_data(np, np.float64)[0])
            self.logits = lesson.network(for_task(lesson.network, plain, 0))
            self.expected = lesson.model(plain, task=0)

    train(*problem(layout), (), hooks=[old := Old()])
    np.testing.assert_allclose(old.logits[:, : old.expected.shape[1]], old.expected)


def with_own_batch_norm(tasks=3):
    rng = np.random.default_rng(0)
    norms = PerTask([BatchNorm(4) for _ in range(tasks)])
    layers = {"hidden": Linear.random(3, 4, rng), "norm": norms, "relu": ReLU()}
    return Model(layers | {"head": Linear.random(4, 3, rng)}).astype(np.float64)


def test_each_task_s_batch_norm_sees_only_its_own_examples(xp):
    (_, tasks), model, twin = problem(), with_own_batch_norm().to(xp), with_own_batch_norm()
    x, task = np.random.default_rng(0).standard_normal((7, 3)), np.array([0, 1, 1, 0, 1, 0, 1])
    logits, _ = Router(model, tasks, 2).forward(xp.asarray(np.column_stack([x, task])))
    for t in (0, 1):  # and task 2 has no example
        expected, _ = twin.subnetwork(t).forward(x[task == t])
        np.testing.assert_allclose(to_host(logits)[task == t], expected, atol=1e-12)
    assert_same_arrays(model, twin, 1e-12)


@pytest.mark.parametrize(
    "make", [with_own_batch_norm, lambda: mlp([3] * 3, 4, 1, [3] * 3, alpha=0.5)]
)
def test_the_router_s_backward_pass(make):
    class Mixed(Router):
        def forward(self, x):
            y, (chain, cache, _) = super().forward(np.column_stack([x, [0, 1, 1, 0, 1, 0, 1]]))
            return y, (chain, cache, x.shape)

    check_gradients(Mixed(make(), problem()[1], 2), np.random.default_rng(0).normal(size=(7, 3)))


@pytest.mark.parametrize("strategy", [Replay, LwF, Joint])
def test_no_strategy_moves_the_statistics_of_a_task_without_examples(strategy):
    class Means(Hook):
        def after_task(self, model, result):
            means.append([model.arrays()[f"norm.task{t}.mean"].tolist() for t in range(3)])

    means = []
    train(with_own_batch_norm(), problem()[1][:2], strategy(), hooks=[Means()])
    assert means[0][1] == means[0][2] == means[1][2] == [0] * 4 != means[1][1]
    assert (means[0][0] == means[1][0]) == (strategy is LwF)  # which keeps no old example


def test_joint_training_keeps_each_task_s_statistics_apart():
    model, tasks = with_own_batch_norm(2), [blobs(3, 3, seed, size=60) for seed in (0, 1)]
    train_jointly(model, tasks, SGD(1e-9), 60, 120)
    for t, task in enumerate(tasks):
        z = model.inputs_of("norm", task.train_data(np, np.float64)[0], t)
        np.testing.assert_allclose(model.arrays()[f"norm.task{t}.mean"], z.mean(axis=0), rtol=0.01)
