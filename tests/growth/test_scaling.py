"""Growth that scales a block's weights in place of h, and the authors' other choices."""

import numpy as np
import pytest

from minicl import SGD, Hook, InputError, load_model, residual_mlp, resnet, save_model
from minicl import train_continually as train
from minicl.continual import EpochSample, accuracy
from minicl.growth import (
    AtEpochs,
    Grower,
    TrialGrowth,
    block_lipschitz,
    grow,
    lipschitz,
    renew_statistics,
)
from minicl.nn import BatchNorm, Linear, Sequential, Stage, Tanh, cross_entropy, stages, trial
from minicl.strategies import make_strategies
from tests.helpers import assert_same_arrays, blobs

RNG = np.random.default_rng(0)
X, Y = RNG.standard_normal((20, 12)), RNG.integers(3, size=20)
NETWORKS = {
    "dense": lambda: residual_mlp(12, 4, 2, 3),
    "batch norm": lambda: residual_mlp(12, 4, 2, 3, batch_norm=True),
    "conv": lambda: resnet((3, 4), 10, 3, widths=(2, 3), T=None, init="he"),
}


def trained(kind):
    """With γ, β and running statistics that are no longer the initial ones."""
    model = NETWORKS[kind]().astype(np.float64)
    for _, layer in model.walk():
        if isinstance(layer, BatchNorm):
            layer.eps = 1e-14  # ε is not scaled, so only without it is sqrt exact
    train(model, [blobs(12, 3, size=24)], SGD(0.05), 2, 8, progress=False)
    return model


@pytest.mark.parametrize("method", ["clone", "zero", "random"])
@pytest.mark.parametrize("scaling", ["last-layer", "sqrt"])
@pytest.mark.parametrize("kind", NETWORKS)
def test_scaling_the_weights_gives_the_same_function_as_shortening_h(kind, scaling, method):
    by_h = trained(kind)
    by_weights, steps = by_h.copy(), [stage.h for stage in stages(by_h).values()]
    for blocks in (4,) if method == "random" else (4, 7):  # a new block has not shrunk before
        grow(by_h, blocks, method)
        grow(by_weights, blocks, method, scaling=scaling)
        np.testing.assert_allclose(by_weights(X), by_h(X), atol=1e-3 * (method != "clone") + 1e-9)
    with trial():
        np.testing.assert_allclose(by_weights.forward(X)[0], by_h.forward(X)[0], atol=1e-3)
    assert [stage.h for stage in stages(by_weights).values()] == pytest.approx(steps)


def test_sqrt_divides_both_filters_and_the_second_batch_norm_by_the_root_of_two():
    model = trained("conv")
    old = stages(model)["stage1"].fs[0].copy().parameters()
    grow(model, 4, scaling="sqrt")
    for name, new in stages(model)["stage1"].fs[1].parameters().items():
        np.testing.assert_allclose(new, old[name] / (1 if "norm1" in name else 2**0.5))


def test_a_halved_h_makes_the_last_layer_learn_at_a_quarter_of_the_rate():
    changes = []
    for scaling in ("h", "last-layer"):
        model = trained("dense")
        grow(model, scaling=scaling)
        before, (logits, cache) = model(X), model.forward(X)
        grads = model.backward(cross_entropy(logits, Y)[1], cache)[1]
        last = {name: grad for name, grad in grads.items() if "linear2" in name}
        SGD(1e-6).step(model.parameters(), last)
        changes.append(model(X) - before)
    np.testing.assert_allclose(4 * changes[0], changes[1], rtol=1e-3, atol=1e-12)


def test_a_block_that_cannot_be_scaled_is_refused_and_unchanged():
    one = [Linear.random(2, 2, RNG) for _ in range(3)]
    for f, scaling in [
        (Sequential([one[0], Tanh()]), "last-layer"),
        (Sequential([one[1], Tanh(), one[2]]), "sqrt"),
    ]:
        stage = Stage([f])
        before = stage.copy()
        with pytest.raises(InputError, match="scaling"):
            grow(stage, scaling=scaling)
        assert_same_arrays(stage, before)


@pytest.mark.parametrize("name", ["ewc", "si", "l2"])
@pytest.mark.parametrize("scaling", ["last-layer", "sqrt"])
def test_a_penalty_is_the_same_after_scaling_as_after_halving_h(name, scaling):
    def penalties(scaling):
        (strategy,), found = make_strategies(name), []

        def penalty(network):
            moved = {k: (p - strategy.anchor[k]) ** 2 for k, p in network.parameters().items()}
            return sum((strategy.importance[k] * moved[k]).sum() for k in moved)

        class Watch(Hook):
            def after_epoch(self, lesson):
                if lesson.epochs_done == 3:
                    found.append(penalty(lesson.network))

            def after_growth(self, lesson, origins):
                found.append(penalty(lesson.network))

        hooks = [Grower([2, 4], AtEpochs([3]), scaling=scaling), strategy, Watch()]
        tasks = [blobs(12, 3, seed, size=24) for seed in (0, 1)]
        train(NETWORKS["batch norm"]().astype(float), tasks, SGD(), 2, 8, hooks=hooks)
        return found

    before, after = penalties(scaling)
    assert before > 0 and after == pytest.approx(before) == penalties("h")[1]


@pytest.mark.parametrize("scaling", ["h", "last-layer"])
@pytest.mark.parametrize("T", [None, 3.0])
def test_a_grown_model_is_saved_with_its_step(tmp_path, scaling, T):
    model = resnet((3, 4), 10, 3, widths=(2, 3), T=T, init="he")
    grow(model, scaling=scaling)
    save_model(model, tmp_path / "m.npz")
    x = X.astype(np.float32)
    assert (load_model(tmp_path / "m.npz")(x) == model(x)).all()


def test_the_authors_network_has_unit_steps_and_normal_filters():
    model = resnet((8, 8, 3), 20, T=None, init="he")
    grow(model, method="random", scaling="last-layer", init="he")
    assert {block.h for s in stages(model).values() for block in s.children.values()} == {1}
    for name in ("entry.f.conv1", "entry.shortcut", "block0.f.conv1", "block1.f.conv1"):
        W = model.parameters()[f"stage3.{name}.W"]
        assert W.std() == pytest.approx(np.sqrt(2 / (W.shape[1] ** 2 * 64)), rel=0.05)
        assert abs(W).max() > 2.5 * W.std()  # a uniform one ends at 1.73


def test_entry_blocks_can_count_in_the_mean():
    model = NETWORKS["conv"]()
    entry = lipschitz(stages(model)["stage2"].children["entry"].f)
    a, b, c = block_lipschitz(model)
    assert block_lipschitz(model, entry_blocks=True) == [a, b, entry, c]


def test_renewed_statistics_are_those_of_the_examples():
    x, norm = 3 * RNG.standard_normal((1000, 2)) + 5, BatchNorm(2).astype(float)
    renew_statistics(norm, x)
    np.testing.assert_allclose(norm.buffers["mean"], x.mean(axis=0))
    np.testing.assert_allclose(norm.buffers["var"], x.var(axis=0), rtol=0.01)
    assert norm.momentum == 0.1


def test_a_trial_growth_measures_a_copy_and_changes_nothing(xp):
    task, models = blobs(12, 3, size=24), [NETWORKS["batch norm"]().to(xp) for _ in range(2)]
    train(models[0], [task], SGD(0.001), 2, 8)
    logged = train(models[1], [task], SGD(0.001), 2, 8, hooks=[TrialGrowth()]).measurements
    assert_same_arrays(*models)
    grow(models[0])
    data = task.train_data(xp)
    assert 0 < logged["grown_error"][-1]["value"] == 1 - accuracy(models[0], *data)
    renew_statistics(models[0], data[0])
    assert logged["grown_error_renewed"][-1]["value"] == 1 - accuracy(models[0], *data)


def test_each_epoch_can_be_a_new_sample():
    task, seen = blobs(12, 3, size=40), []

    class Watch(Hook):
        def before_step(self, step):
            seen.append({(*x, y) for x, y in zip(step.x.tolist(), step.y.tolist(), strict=True)})

    train(NETWORKS["dense"](), [task], SGD(), 2, 99, hooks=[EpochSample(10), Watch()])
    everything = {(*x, y) for x, y in zip(*(a.tolist() for a in task.train_data()), strict=True)}
    assert [len(s) for s in seen] == [10, 10] and seen[0] != seen[1]
    assert seen[0] | seen[1] < everything
