import tracemalloc

import numpy as np
import pytest

from minicl import (
    SGD,
    Adam,
    DivergenceError,
    Hook,
    InputError,
    Task,
    mlp,
    rotated,
    train_continually,
)
from minicl.continual import Trainer, accuracy, reference_epoch
from minicl.nn import Linear
from tests.helpers import assert_same_parameters, blobs


def masked_run(xp, digits, optimizer, run_epoch=reference_epoch):
    model = mlp([784] * 3, 24, 2, [10] * 3, alpha=0.5).astype(np.float64).to(xp)
    trainer = Trainer(optimizer, epochs=2, run_epoch=run_epoch)
    return model, trainer.learn(model, rotated(digits, [0, 45, 90]))


def test_a_network_learns_and_then_forgets(xp, digits):
    model = mlp(784, 32).to(xp)
    result = train_continually(model, rotated(digits, [0, 90]), SGD(0.1), epochs=10)
    (learned, unseen), (remembered, second) = result.accuracy
    assert max(result.initial_accuracy) < 0.25 and unseen < 0.25
    assert min(learned, second) > 0.7
    assert remembered < learned - 0.2
    assert result.backend == xp.__name__


@pytest.mark.parametrize("make", [lambda: SGD(0.05, 0.9, 1e-3), Adam])
def test_a_masked_run_is_the_same_on_cupy(cupy, digits, make):
    (model, result), (twin, expected) = (
        masked_run(cupy, digits, make()),
        masked_run(np, digits, make()),
    )
    assert (result.initial_accuracy, result.accuracy) == (
        expected.initial_accuracy,
        expected.accuracy,
    )
    assert_same_parameters(model, twin, 1e-9)


@pytest.mark.parametrize("make", [lambda: SGD(0.05, 0.9, 1e-3), Adam])
def test_an_epoch_never_synchronises(stand_in, digits, make):
    epochs = []

    def guarded(*args):
        epochs.append(args)
        with stand_in.no_synchronisation():
            return reference_epoch(*args)

    masked_run(stand_in, digits, make(), guarded)
    assert len(epochs) == 6


def test_one_seed_gives_one_result(xp, digits):
    def run(seed):
        model = mlp(784, 40, alpha=0.5).to(xp)
        train_continually(model, rotated(digits, [0, 45]), SGD(), 2, seed=seed)
        return model

    assert_same_parameters(run(0), run(0))
    with pytest.raises(AssertionError):
        assert_same_parameters(run(0), run(1))


def test_each_epoch_visits_every_example_in_a_new_order():
    orders = []

    def record(network, optimizer, x, y, order, batch_size):
        orders.append(tuple(order))
        return 0.0

    Trainer(SGD(), 2, run_epoch=record).learn(mlp(4, 3), [blobs(4, 2), blobs(4, 2)])
    assert len(set(orders)) == 4
    assert all(sorted(order) == list(range(120)) for order in orders)


def test_accuracy_counts_every_chunk():
    x, y = np.tile([1.0, 0.0], (1300, 1)), (np.arange(1300) < 1000).astype(int)
    assert accuracy(Linear(np.eye(2)), x, y) == 300 / 1300


@pytest.mark.filterwarnings("error::RuntimeWarning")
@pytest.mark.parametrize("lr", [1e3, 1e30])
def test_divergence_stops_the_run(xp, digits, lr):
    with pytest.raises(DivergenceError, match=r"epoch 1 of task 1/5.*lower learning rate"):
        train_continually(mlp(784, 16).to(xp), rotated(digits), SGD(lr))


@pytest.mark.parametrize(
    ("tasks", "message"),
    [
        ([], "at least one task"),
        ([blobs(4, 2), blobs(5, 2)], "5 inputs"),
        ([blobs(4, 2), blobs(4, 3)], "3 classes"),
    ],
)
def test_a_model_that_does_not_fit_is_refused_before_training(xp, tasks, message):
    model = mlp(4, 8, 1, 2).to(xp)
    with pytest.raises(InputError, match=message):
        train_continually(model, tasks, SGD())
    assert_same_parameters(model, mlp(4, 8, 1, 2))


def test_memory_does_not_grow_with_the_number_of_tasks(digits, monkeypatch):
    monkeypatch.setattr("minicl.continual.evaluation.KEPT_BYTES", 2_000_000)  # two test sets

    def peak(tasks):
        tracemalloc.start()
        train_continually(mlp(784, 256, alpha=0.9), rotated(digits, range(tasks)), SGD(), 1)
        most = tracemalloc.get_traced_memory()[1]
        tracemalloc.stop()
        return most

    peak(1)  # imports what it needs
    assert peak(12) < 1.1 * peak(2)


def test_divergence_in_the_very_last_step_is_noticed():
    with pytest.raises(DivergenceError, match="after task 1"):
        train_continually(mlp(4, 8), [blobs(4, 2)], SGD(1e30), epochs=1, batch_size=500)


@pytest.mark.parametrize(
    ("slip", "message"),
    [
        ({"optimizer": SGD}, "class SGD itself"),
        ({"tasks": [blobs(4, 2).dataset]}, "Task"),
        ({"hooks": Hook()}, "hooks"),
    ],
)
def test_slips_of_the_pen(slip, message):
    with pytest.raises(InputError, match=message):
        train_continually(mlp(4, 8), **{"tasks": [blobs(4, 2)], "optimizer": SGD()} | slip)


def test_a_transform_may_resize_and_work_in_place(xp):
    def crop(x):
        x[:, 0] = 0
        return x[:, :4]

    dataset = blobs(6, 2).dataset
    result = train_continually(mlp(4, 8).to(xp), [Task("cropped", dataset, crop)], SGD(0.1))
    assert result.metrics["AA"] == 1
    assert dataset.x_train[:, 0].all()
