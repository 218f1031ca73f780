"""Buffers that fill at every step: the reservoir, DER++'s logits, and ER-ACE."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.special import log_softmax

from minicl import SGD, Hook, InputError, mlp, residual_mlp, split, stream
from minicl.errors import DivergenceError
from minicl.nn import cross_entropy
from minicl.strategies import ERACE, DERPlusPlus, LwF, Replay, Reservoir
from minicl.strategies.er_ace import asymmetric
from tests.helpers import blobs
from tests.strategies.helpers import assert_steps_follow, problem, train, witnessed


@given(st.integers(0, 12), st.integers(1, 30), st.integers(1, 8), st.integers(0, 1000))
def test_a_planned_epoch_fills_the_reservoir_as_one_offer_does(capacity, count, batch, seed):
    whole, planned, y = Reservoir(capacity), Reservoir(capacity), np.arange(count)
    whole.offer({"y": y}, np.random.default_rng(seed))
    for i, offer in enumerate(planned.plan(count, batch, np.random.default_rng(seed), np)):
        planned.take({"y": y[i * batch :][:batch]}, offer)
        held = planned.columns["y"][: len(planned)]
        assert len(set(held)) == len(held) == min(capacity, count, (i + 1) * batch)
    assert planned.columns["y"].tolist() == whole.columns["y"].tolist()


def test_only_examples_of_earlier_steps_are_replayed():
    steps, met = witnessed(*problem(), Replay(10, fill="step")).steps, set()
    assert [len(step["joined y"]) for step in steps] == [4, 6, 8, 6, 8, 6]
    for step, new in zip(steps, [4, 3] * 3, strict=True):
        rows = [(*x, y) for x, y in zip(step["joined x"], step["joined y"], strict=True)]
        assert set(rows[new:]) <= met
        met |= set(rows[:new])


@pytest.mark.parametrize("batch_norm", [False, True])
def test_der_stores_the_logits_of_the_step_s_own_forward_pass(batch_norm):
    class Logits(Hook):
        def before_step(self, step):
            logits = step.network.copy().forward(step.x)[0]
            for x, z in zip(step.x, logits, strict=True):
                first.setdefault(tuple(x), z)

    model = residual_mlp(3, 4, 1, 3, batch_norm=batch_norm).astype(np.float64)
    der, first = DERPlusPlus(buffer_size=9, fill="step"), {}
    train(model, problem()[1], (), hooks=[der, Logits()])
    kept = der.state()["buffer"]["columns"]
    np.testing.assert_array_equal(kept["logits"], [first[tuple(x)] for x in kept["x"]])


@pytest.mark.parametrize("fill", [None, "step"])
def test_a_der_that_diverges_points_to_its_authors_form_unless_it_has_it(fill):
    with pytest.raises(DivergenceError, match="lower strength") as caught:
        train(*problem(), DERPlusPlus(1e6, fill=fill), SGD(0.5), epochs=3)
    assert ("fill=step" in str(caught.value)) == (fill is None)


def test_a_hook_that_cuts_the_batch_is_named():
    class Cut(Hook):
        def before_step(self, step):
            step.x, step.y = step.x[:1], step.y[:1]

    with pytest.raises(InputError, match="has made it smaller"):
        train(*problem(), Replay(fill="step"), hooks=[Cut()])


def test_a_subclass_whose_buffer_would_stay_empty_in_a_stream_is_told_why():
    class Older(Replay):
        def after_step(self, step):
            pass

    model, tasks = problem()
    with pytest.raises(InputError, match=r"Older has to call super\(\).after_step"):
        train(model, stream(tasks), Older())


def test_der_ignores_the_logits_of_classes_that_another_strategy_left_out():
    model = train(*problem("new classes"), [DERPlusPlus(fill="step"), LwF(balanced=True)])
    assert abs(model.parameters()["head.b"]).max() < 2


@given(st.permutations(range(6)), st.integers(0, 100))
def test_er_ace_s_new_batch_gives_old_absent_classes_no_gradient(order, seed):
    class Watch(Hook):
        def before_step(self, step):
            if len(step.y) > 4:  # then the second half is replayed
                _, dlogits = step.loss_function(step.network(step.x), step.y)
                spared.append(absent := sorted(seen - set(step.y[:4])))
                assert not dlogits[:4, absent].any() and dlogits[4:].all()
                assert np.delete(dlogits[:4], absent, axis=1).all() or len(absent) == 5
            seen.update(step.y[:4])

    seen, spared = set(), []
    tasks = split(blobs(3, 6, seed, size=24).dataset, 3, class_order=order)
    train(mlp(3, 5, 1, 6).astype(np.float64), tasks, (), hooks=[ERACE(5), Watch()])
    assert set(spared[-1]) >= set(order[:4])


def test_er_ace_s_gradient_is_that_of_its_loss():
    steps, seen = witnessed(*problem("new classes"), ERACE(5)).steps, set()
    for step in steps:
        step["absent"] = sorted(seen - set(step["y"]))
        seen |= set(step["y"])

    def loss(step):
        z, n = step["before"](step["joined x"]), len(step["y"])
        z[:n, step["absent"]] = -np.inf
        each = -log_softmax(z, axis=1)[np.arange(len(z)), step["joined y"]]
        return each[:n].mean() + (each[n:].mean() if len(z) > n else 0)

    assert_steps_follow(steps, loss)
    value, _ = asymmetric(cross_entropy, np.arange(4) < 2, 1, np.zeros((3, 4)), np.zeros(3, int))
    assert value == pytest.approx(np.log(2) + np.log(4))
