"""GPM and PackNet: what each promises not to change."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from minicl import SGD, Adam, Hook, mlp
from minicl.continual import Trainer, untrained_result
from minicl.nn import Linear, cross_entropy
from minicl.strategies import EWC, GPM, PackNet, Replay
from minicl.strategies.gpm import Projected, new_directions
from tests.helpers import assert_same_parameters, blobs, on_host
from tests.strategies.helpers import assert_steps_follow, problem, train, witnessed

OPTIMIZERS = st.sampled_from(
    [lambda: SGD(0.1), lambda: SGD(0.1, 0.9), lambda: SGD(0.1, 0, 0.1), lambda: Adam(0.01)]
)


def one_at_a_time(model, tasks, optimizer, hooks, kept):
    """Yield after each task."""
    trainer = Trainer(optimizer, 2, 4, progress=False, keep_optimizer=kept)
    result = untrained_result(model, tasks)
    for t in range(len(tasks)):
        trainer.learn_next(model, tasks, result, hooks)
        yield t


def with_bias(params, name):
    return np.column_stack([params[f"{name}.{k}"] for k in "Wb" if f"{name}.{k}" in params])


@given(
    OPTIMIZERS,
    st.sampled_from([(), (EWC,), (Replay,)]),
    st.sampled_from([3, [3, 3, 3]]),
    st.booleans(),
    st.booleans(),
    st.integers(0, 100),
)
def test_gpm_never_moves_the_weights_along_the_basis(make, others, classes, bias, kept, seed):
    tasks, gpm = [blobs(12, 3, seed + t, size=7) for t in range(3)], GPM(0.9)
    model = mlp(12, 10, 2, classes, seed, bias=bias, activation="tanh").astype(np.float64)
    bases = before = {}
    for t in one_at_a_time(model, tasks, make(), [gpm, *(kind() for kind in others)], kept):
        for name, M in bases.items():
            change = with_bias(on_host(model), name) - with_bias(before, name)
            assert abs(change @ M).max() < 1e-12 < 1e-6 < abs(change).max()
        bases, before = dict(gpm.bases), on_host(model)
        assert len(bases) == (3 if classes == 3 else 2) and bases["hidden1"].shape[1] > t
        for M in bases.values():
            np.testing.assert_allclose(M.T @ M, np.eye(M.shape[1]), atol=1e-12)


@given(st.integers(0, 1000), st.integers(0, 6), st.floats(0.1, 0.999))
def test_the_fewest_directions_are_added_that_reach_the_threshold(seed, held, threshold):
    rng = np.random.default_rng(seed)
    M, R = np.linalg.qr(rng.normal(size=(6, 6)))[0][:, :held], rng.normal(size=(6, 20))
    whole = np.column_stack([M, new_directions(M, R, threshold)])
    covered = np.cumsum([0, *((whole.T @ R) ** 2).sum(axis=1)]) / (R**2).sum()
    assert covered[-1] >= threshold and (whole.shape[1] == held or covered[-2] < threshold)


@pytest.mark.parametrize("bias", [False, True])
def test_projecting_the_inputs_equals_projecting_the_gradient(bias):
    rng = np.random.default_rng(0)
    layer, M = Linear.random(5, 3, rng, bias), np.linalg.qr(rng.normal(size=(5 + bias, 2)))[0]
    x, dy = rng.normal(size=(4, 5)), rng.normal(size=(4, 3))
    G, ours = (
        np.column_stack([*each.param_grads(dy, x).values()])
        for each in (layer, Projected(layer, M))
    )
    np.testing.assert_allclose(ours, G - G @ M @ M.T, atol=1e-12)


@pytest.mark.parametrize(
    "moment", ["before_training", "before_epoch", "after_epoch", "before_step"]
)
def test_projecting_the_data_once_changes_nothing_even_if_a_hook_replaces_it(moment):
    class Watching(Hook):  # with this, each batch is projected in its own step
        def after_step(self, step):
            pass

    def trained(*more):
        setattr(changing := Hook(), moment, lambda holder: setattr(holder, "x", 0.9 * holder.x))
        return train(*problem(), (), epochs=2, hooks=[GPM(0.8), changing, *more])

    assert_same_parameters(trained(), trained(Watching()), 1e-12)


def test_gpm_s_first_task_is_plain_training_and_a_whole_basis_keeps_its_logits():
    tasks, gpm = [blobs(12, 3, t, size=4) for t in range(2)], GPM(1.0)
    witness = witnessed(mlp(12, 10, 1, 3).astype(np.float64), tasks, gpm)
    (old, _), (new, _) = (task.train_data(np, np.float64) for task in tasks)
    first, last = witness.ends
    np.testing.assert_allclose(last(old), first(old), atol=1e-12)
    assert not np.allclose(last(new), first(new))
    assert_steps_follow(
        witness.steps[:1], lambda s: cross_entropy(s["before"](old), tasks[0].dataset.y_train)[0]
    )
    assert gpm.stored_bytes() == 8 * 8 * (13 + 11)
    train(mlp(12, 10, 1, 3), tasks, few := GPM(1.0, directions=1))
    assert [M.shape[1] for M in few.bases.values()] == [2, 2]


@given(OPTIMIZERS, st.booleans(), st.sampled_from([np.float32, np.float64]), st.integers(0, 100))
def test_packnet_keeps_an_old_task_s_logits_bit_for_bit(make, kept, dtype, seed):
    tasks, packnet, logits = problem("heads")[1], PackNet(), []
    model = mlp(3, 9, 2, [2, 4, 3], seed, dropout=0.1).astype(dtype)
    x = tasks[0].test_data(np, dtype)[0]
    for t in one_at_a_time(model, tasks, make(), [packnet], kept):
        logits.append(model(x, t))
        for old in range(t + 1):
            now = packnet.class_scores(model.subnetwork(old), x, old)
            np.testing.assert_array_equal(now, logits[old])
    assert (model(x, 0) != logits[0]).any()  # so the masks are needed
    assert np.bincount(packnet.owners["hidden2.W"].ravel()).tolist() == [27, 27, 27]
    assert packnet.stored_bytes() == 9 * (3 + 1 + 9 + 1)


class AroundPruning(Hook):
    def __init__(self):
        self.epochs = []

    def after_epoch(self, lesson):
        self.epochs.append(lesson.network.parameters()["hidden2.W"].copy())


def test_packnet_keeps_the_largest_weights_and_retrains_only_those():
    (model, tasks), packnet, watch = problem("heads"), PackNet(0.2), AroundPruning()
    train(model, tasks[:1], packnet, epochs=2, hooks=[watch])
    _, full, pruned = watch.epochs
    largest = abs(full) >= np.sort(abs(full).ravel())[-5]
    np.testing.assert_array_equal(packnet.owners["hidden2.W"] == 0, largest)
    assert (pruned[largest] != full[largest]).all() and not pruned[~largest].any()


def test_packnet_prunes_by_rank_among_ties_and_also_when_a_task_ends_early():
    class Stop(Hook):
        def after_epoch(self, lesson):
            lesson.network.parameters()["hidden2.W"][...] = 1
            lesson.epochs = 1

    (model, tasks), packnet = problem("heads"), PackNet(0.2)
    train(model, tasks[:1], packnet, epochs=3, hooks=[Stop()])
    assert model.parameters()["hidden2.W"].sum() == (packnet.owners["hidden2.W"] == 0).sum() == 5
