"""Row masks inside dense residual blocks, in a network that grows."""

import numpy as np
import pytest

from minicl import SGD, Adam, Hook, InputError, load_model, residual_mlp, save_model, to_host
from minicl import train_continually as train
from minicl.continual import Trainer, load_checkpoint, save_checkpoint, untrained_result
from minicl.continual.routing import Router
from minicl.growth import AtEpochs, Grower, grow
from minicl.nn import check_gradients, load_parameters, stages
from minicl.strategies import STRATEGIES, make_strategies
from tests.helpers import assert_same_arrays, blobs, on_host

TASKS = [blobs(6, 3, seed, size=24) for seed in range(3)]
X = np.random.default_rng(0).standard_normal((9, 6))


def masked(blocks=2, **more):
    return residual_mlp(6, 16, blocks, [3] * 3, alpha=0.25, **more).astype(np.float64)


def rows(model, task):
    active = model.active_rows(task)
    return [active[name].tolist() for name in active if name.endswith("linear1")]


def test_a_masked_network_is_the_whole_one_with_units_set_to_zero():
    model = masked()
    p = model.parameters()
    for task in range(3):
        z = X @ p["stem.W"].T + p["stem.b"]
        for n, active in enumerate(rows(model, task)):
            W1, b1, W2, b2 = (p[f"stage1.block{n}.f.linear{i}.{k}"] for i in "12" for k in "Wb")
            hidden = np.maximum(np.maximum(z, 0) @ W1.T + b1, 0) * np.isin(np.arange(16), active)
            z = z + 1.5 * (hidden @ W2.T + b2)
        logits = np.maximum(z, 0) @ p[f"head.task{task}.W"].T + p[f"head.task{task}.b"]
        np.testing.assert_allclose(model(X, task), logits)
        router = Router(model, TASKS, 2)
        np.testing.assert_allclose(router(router.address(X, task)), logits)
    assert rows(model, 0)[0] != rows(model, 0)[1] != rows(model, 1)[1]
    check_gradients(model.subnetwork(1), X)


def test_clones_inherit_their_parents_rows_also_through_a_file(tmp_path):
    model = masked()
    a, b = rows(model, 1)
    grow(model, 3)
    grow(model, 4, scaling="last-layer")
    assert rows(model, 1) == [a, a, a, b]  # and not a, a, b, b, as in one step
    save_model(model, tmp_path / "m.npz")
    assert (load_model(tmp_path / "m.npz")(X, 1) == model(X, 1)).all()
    load_parameters(other := masked(4), tmp_path / "m.npz")
    assert rows(other, 1) == [a, a, a, b]


@pytest.mark.parametrize("strategy", ["naive", "ewc", "si", "replay", "lwf"])
@pytest.mark.parametrize("make", [lambda: SGD(0.01, 0.9, 0.1), lambda: Adam(0.01)])
def test_inactive_rows_stay_bit_identical_through_growth(xp, strategy, make):
    model = masked().to(xp)
    start = on_host(model)
    hooks = [Grower([2, 4], AtEpochs([3])), *make_strategies(strategy)]  # in the middle of a task
    train(model, TASKS[:2], make(), 2, 8, hooks=hooks)
    for j, f in enumerate(stages(model)["stage1"].fs):
        used = sorted({*rows(model, 0)[j], *rows(model, 1)[j]})
        same = {
            name: to_host(p) == start[f"stage1.block{j // 2}.f.{name}"]
            for name, p in f.parameters().items()
        }
        for unit in (same["linear1.W"], same["linear1.b"][:, None], same["linear2.W"].T):
            assert np.delete(unit, used, axis=0).all() and not unit[used].all()


@pytest.mark.parametrize("strategy", ["naive", "replay"])
def test_growing_keeps_what_the_task_has_learned_so_far(strategy):
    logits = []

    class Watch(Hook):
        def after_epoch(self, lesson):
            logits.append(lesson.network(X))

        def after_growth(self, lesson, origins):
            logits.append(lesson.network(X))

    grower = Grower([2, 4], AtEpochs([3]), "zero", "last-layer")
    model = masked()
    train(model, TASKS[:2], SGD(0.01), 2, 8, hooks=[grower, *make_strategies(strategy), Watch()])
    np.testing.assert_allclose(logits[3], logits[2])
    assert not np.allclose(logits[4], logits[3])
    np.testing.assert_allclose(model(X, 1), logits[4])


@pytest.mark.parametrize("strategy", STRATEGIES)
def test_a_masked_network_that_grows_resumes_exactly(tmp_path, strategy):
    def start():
        grower = Grower([2, 3, 4], AtEpochs([1, 3]), scaling="sqrt")
        return masked(), Trainer(SGD(0.005), 2, 8), [grower, *make_strategies(strategy)]

    model, trainer, hooks = start()
    result = untrained_result(model, TASKS)
    for _ in range(2):
        trainer.learn_next(model, TASKS, result, hooks)
    save_checkpoint(tmp_path / "c.npz", model, trainer.optimizer, hooks)
    trainer.learn_next(model, TASKS, result, hooks)

    resumed, trainer, hooks = start()
    load_checkpoint(tmp_path / "c.npz", resumed, trainer.optimizer, hooks)
    result.accuracy.pop()
    trainer.learn_next(resumed, TASKS, result, hooks)
    assert_same_arrays(resumed, model)


def test_masks_with_batch_norm_are_refused():
    with pytest.raises(InputError, match="batch norm"):
        masked(batch_norm=True)
