import numpy as np
import pytest
from hypothesis import example, given
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays
from scipy.stats import chisquare

from minicl import Dataset, Hook, Task, to_host
from minicl.nn import cross_entropy
from minicl.strategies import AGEM, Joint, Replay, Reservoir
from minicl.strategies.agem import project
from tests.strategies.helpers import problem, train, witnessed

vectors = arrays(np.float64, 6, elements=st.integers(-1000, 1000).map(lambda n: n / 7))


def test_the_reservoir_is_uniform_over_offers_of_unequal_size():
    rng, counts = np.random.default_rng(0), np.zeros(12)
    for _ in range(1200):
        reservoir = Reservoir(3)
        for offer in np.split(np.arange(12), [2, 9, 10]):
            reservoir.offer({"y": offer}, rng)
        counts[reservoir.columns["y"]] += 1
    assert counts.sum() == 3 * 1200  # so none was held twice
    # Drawing 3 of 12 without replacement shrinks the statistic by (12 - 3) / (12 - 1).
    assert chisquare(counts).statistic * 11 / 9 < 24.7  # χ² with 11 degrees of freedom, p = 0.01


@pytest.mark.parametrize("capacity", [0, 5, 100])
def test_the_reservoir_keeps_x_and_y_together(xp, capacity):
    reservoir, rng = Reservoir(capacity), np.random.default_rng(0)
    for y in np.split(np.arange(1, 31), [3, 20]):
        reservoir.offer({"x": xp.asarray(np.outer(y, [1.0, -1.0])), "y": xp.asarray(y)}, rng)
        x, kept = (to_host(reservoir.columns[name]) for name in "xy")
        assert len(set(kept) - {0}) == len(kept) == len(reservoir) == min(capacity, y[-1])
        np.testing.assert_array_equal(x, np.outer(kept, [1, -1]))


@given(vectors, vectors)
@example(np.ones(6), np.zeros(6))
@example(np.ones(6), -np.ones(6))
def test_the_projected_gradient_never_opposes_the_reference(g, r):
    def named(v):
        return {"W": v[:4].reshape(2, 2), "b": v[4:]}

    new = np.concatenate([part.ravel() for part in project(named(g), named(r)).values()])
    assert new @ r >= -1e-9
    if g @ r >= 1e-9 or not r.any():
        np.testing.assert_array_equal(new, g)
    else:  # what least squares leaves of g
        fit = np.linalg.lstsq(r[:, None], g, rcond=None)[0]
        np.testing.assert_allclose(new, g - fit * r, atol=1e-8)


def test_agem_steps_never_oppose_the_buffer():
    agem, projected = AGEM(buffer_size=1), 0
    model, tasks = problem(count=2)
    train(model, tasks[:1], agem)
    old = dict(agem.state()["buffer"]["columns"])
    model, _ = problem(count=2)
    x, y = tasks[0].train_data()
    contrary = Task("contrary", Dataset(x, (y + 1) % 3, x, y))
    witness = witnessed(model, [tasks[0], contrary], agem)
    for step in witness.steps[2:]:
        logits, cache = step["before"].forward(old["x"])
        r = step["before"].param_grads(cross_entropy(logits, old["y"])[1], cache)
        before, after = (sum((step[g][k] * r[k]).sum() for k in r) for g in ("plain", "whole"))
        assert after == pytest.approx(max(before, 0), abs=1e-12)
        projected += before < 0
    assert projected


class Batches(Hook):
    def __init__(self):
        self.labels = []

    def after_step(self, step):
        self.labels.append(step.y.tolist())


def test_the_ratio_sets_how_much_is_replayed():
    train(*problem(count=2), Replay(5, ratio=0.5), hooks=[batches := Batches()])
    assert [len(labels) for labels in batches.labels] == [4, 3, 6, 5]


def test_joint_trains_on_every_example_so_far_and_counts_them_as_stored():
    (model, tasks), joint = problem("new classes"), Joint()
    train(model, tasks, joint, hooks=[batches := Batches()])
    everything = np.concatenate([task.dataset.y_train for task in tasks])
    assert sorted(np.concatenate(batches.labels[-6:])) == sorted(everything)
    assert joint.stored_bytes() == 2 * 7 * (3 + 1) * 8
