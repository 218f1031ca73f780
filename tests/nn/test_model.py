import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from minicl import SGD, Adam, Hook, InputError, Model, mlp, to_host, train_continually
from minicl.nn import Linear, RowMasks, Sequential
from tests.helpers import blobs, on_host


@given(
    st.integers(4, 12), st.integers(1, 3), st.sampled_from(["relu", "sigmoid"]), st.integers(0, 9)
)
def test_a_subnetwork_is_the_whole_network_with_inactive_units_silenced(
    xp, width, depth, activation, task
):
    model = mlp(5, width, depth, 3, activation=activation, alpha=0.5).astype(np.float64)
    x = a = np.random.default_rng(0).standard_normal((4, 5))
    for i in range(1, depth + 1):
        a = model.children[f"activation{i}"](model.children[f"hidden{i}"](a))
        a = a * np.isin(range(width), model.active_rows(task)[f"hidden{i}"])
    expected = model.children["head"](a)
    np.testing.assert_allclose(to_host(model.to(xp)(xp.asarray(x), task)), expected, atol=1e-12)


@pytest.mark.parametrize(
    "make",
    [lambda: SGD(0.05, momentum=0.9, weight_decay=0.1), lambda: Adam(0.01, weight_decay=0.1)],
)
def test_training_changes_the_subnetwork_and_not_a_bit_outside_it(xp, make):
    snapshots = []

    class Snapshots(Hook):
        def before_task(self, model, task):
            snapshots.append(on_host(model))

    model = mlp(6, 20, 2, [3, 3], alpha=0.4).to(xp)
    train_continually(model, [blobs(6, 3, 0), blobs(6, 3, 1)], make(), 2, hooks=[Snapshots()])

    first, second = (np.isin(range(20), model.active_rows(1)[f"hidden{i}"]) for i in (1, 2))
    inside = {
        "hidden1.W": first[:, None], "hidden1.b": first,
        "hidden2.W": np.outer(second, first), "hidden2.b": second,
        "head.task0.W": False, "head.task0.b": False,
        "head.task1.W": second, "head.task1.b": True,
    }  # fmt: skip
    for name, after in on_host(model).items():
        changed = after != snapshots[1][name]
        np.testing.assert_array_equal(changed, np.broadcast_to(inside[name], after.shape), name)


def test_training_sees_only_the_active_rows():
    with mlp(7, 100, 2, 3, alpha=0.1, exact_masks=True).training(0) as network:
        shapes = [p.shape for name, p in network.parameters().items() if name.endswith("W")]
    assert shapes == [(10, 7), (10, 10), (3, 10)]


def test_masks_differ_by_task_layer_and_seed_but_are_repeatable():
    def rows(seed, task, layer):
        return tuple(RowMasks(0.5, seed=seed).active_rows(task, layer, 64))

    assert len({rows(0, 0, 0), rows(1, 0, 0), rows(0, 1, 0), rows(0, 0, 1), rows(0, 0, 0)}) == 4


def test_an_empty_mask_is_drawn_again():
    masks = RowMasks(0.25)  # at width 2, a first draw is empty 56% of the time
    assert min(len(masks.active_rows(task, 0, 2)) for task in range(200)) == 1


def test_initial_weights_are_scaled_for_the_inputs_that_a_task_uses():
    masked, dense = on_host(mlp(4, 8, 2, alpha=0.25)), on_host(mlp(4, 8, 2))
    for name in dense:
        np.testing.assert_array_equal(masked[name], dense[name] * (1 if "hidden1" in name else 2))


def test_tasks_may_differ_in_inputs_and_classes(xp):
    tasks = [blobs(4, 2, 0), blobs(9, 5, 1)]
    model = mlp([4, 9], 32, 2, [2, 5], alpha=0.5).to(xp)
    assert train_continually(model, tasks, SGD(0.1), 15).metrics["LA"] > 0.95
    assert model(xp.zeros((1, 9), dtype=np.float32), task=1).shape == (1, 5)


@pytest.mark.parametrize(
    ("make", "message"),
    [
        (lambda: mlp(4, 0), "width"),
        (lambda: mlp(4, 2.5), "width"),
        (lambda: mlp(4, 8, alpha=1.5), "alpha"),
        (lambda: mlp(4, 8, alpha=0.01), "no active row"),
        (lambda: mlp(4, 8, seed=-1), "seed"),
        (lambda: mlp(4, 8, activation="swish"), "relu"),
        (lambda: mlp([4, 4], 8, 1, [2, 2, 2]), "one entry per task"),
        (lambda: mlp(4, 8, alpha=0.5)(np.ones((1, 4))), r"model\(x, task\)"),
        (lambda: mlp(4, 8, alpha=0.5).forward(np.ones((1, 4))), "subnetwork"),
        (lambda: mlp(4, 8, 1, [2, 2]).subnetwork(2), "only 2 tasks"),
        (
            lambda: Model([Sequential([Linear(np.ones((2, 2)))])], RowMasks(0.5)),
            "Linear layers only",
        ),
    ],
)
def test_bad_input(make, message):
    with pytest.raises(InputError, match=message):
        make()


def test_subclasses_whose_code_would_be_skipped_are_refused():
    class Frozen(Linear):
        pass

    class Custom(Model):
        def forward(self, x):
            return x, None

    with pytest.raises(InputError, match="Linear layers only"):
        Model([Frozen(np.ones((4, 2))), Linear(np.ones((2, 4)))], RowMasks(0.5))
    with pytest.raises(InputError, match="own forward"):
        train_continually(Custom([Linear(np.ones((2, 2)))]), [blobs(2, 2)], SGD())
