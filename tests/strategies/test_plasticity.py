"""Continual backprop, L2-init, and shrink and perturb."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from minicl import SGD, Adam, Grower, Hook, mlp, residual_mlp
from minicl.growth import BetweenTasks
from minicl.nn import cross_entropy
from minicl.strategies import ContinualBackprop, L2Init, ShrinkPerturb
from tests.helpers import assert_same_parameters, blobs, on_host
from tests.strategies.helpers import assert_steps_follow, problem, train, witnessed


@pytest.mark.parametrize("idle", [ContinualBackprop(0), L2Init(0), ShrinkPerturb(0)], ids=type)
def test_a_remedy_at_zero_is_plain_training(idle):
    assert_same_parameters(train(*problem(), idle), train(*problem(), ()))


@pytest.mark.parametrize("layout", ["shared", "heads and masks"])
def test_l2_init_pulls_towards_the_start_from_the_first_step_on(layout):
    (model, tasks), start = problem(layout), problem(layout)[0]

    def loss(step):
        now, then = (each.subnetwork(step["task"]) for each in (step["before"], start))
        pairs = zip(now.parameters().values(), then.parameters().values(), strict=True)
        penalty = sum(((a - b) ** 2).sum() for a, b in pairs)
        return cross_entropy(now(step["x"]), step["y"])[0] + 0.7 / 2 * penalty

    assert_steps_follow(witnessed(model, tasks, L2Init(0.7)).steps, loss)


def test_a_clone_keeps_its_parent_s_start():
    model, l2 = residual_mlp(3, 4, 1, 3), L2Init()
    start = on_host(model)["stage1.block0.f.linear1.W"]
    train(model, problem()[1], l2, hooks=[Grower([1, 2], BetweenTasks())])
    np.testing.assert_array_equal(l2.start["stage1.block1.f.linear1.W"], start)


def test_shrinking_alone_is_a_factor_and_with_its_noise_the_spread_stays():
    def after(strategy):
        model = mlp(40, 100, 1, [3, 3]).astype(np.float64)
        return on_host(train(model, [blobs(40, 3, size=80)], strategy, SGD(1e-30)))

    start, shrunk, mixed = (after(s) for s in ((), ShrinkPerturb(0.1, 0), ShrinkPerturb(0.1)))
    for name in ("hidden1.W", "hidden1.b", "head.task0.W"):
        np.testing.assert_allclose(shrunk[name], 0.9**20 * start[name])
    np.testing.assert_array_equal(mixed["head.task1.W"], start["head.task1.W"])
    a, b = start["hidden1.W"].ravel(), mixed["hidden1.W"].ravel()
    assert b.std() == pytest.approx(a.std(), rel=0.04)
    assert np.corrcoef(a, b)[0, 1] == pytest.approx(0.9**20, abs=0.04)


class ByTheBook(Hook):
    """Follows the published rule, unit by unit, and says which units are to be replaced now."""

    def __init__(self, rate, maturity, width):
        self.rate, self.maturity, self.due = rate, maturity, [0.0, 0.0]
        self.age, self.u = np.zeros((2, width)), np.zeros((2, width))

    def after_step(self, step):
        self.before, self.chosen = on_host(step.network), []
        for i, following in enumerate(["hidden2", "head"]):
            h, W = step.network.inputs_of(following, step.x), self.before[f"{following}.W"]
            self.age[i] += 1
            self.u[i] = 0.99 * self.u[i] + 0.01 * abs(h).mean(axis=0) * abs(W).mean(axis=0)
            mature = np.flatnonzero(self.age[i] > self.maturity)
            self.due[i] += self.rate * len(step.x) * len(mature)
            ranked = sorted(mature, key=lambda j: self.u[i, j] / (1 - 0.99 ** self.age[i, j]))
            self.chosen.append(units := ranked[: int(self.due[i])])
            self.due[i] -= len(units)
            self.age[i, units] = self.u[i, units] = 0


@given(st.sampled_from([1 / 64, 1 / 16, 1 / 4]), st.integers(0, 4), st.integers(0, 100))
def test_continual_backprop_replaces_the_least_useful_mature_units(rate, maturity, seed):
    book, adam, replaced = ByTheBook(rate, maturity, 6), Adam(0.01), []

    class Check(Hook):
        def after_step(self, step):
            first, second = (np.isin(range(6), units) for units in book.chosen)
            touched = {"hidden1.W": first[:, None], "hidden1.b": first, "hidden2.b": second}
            touched |= {"hidden2.W": second[:, None] | first, "head.W": second, "head.b": False}
            for name, where in touched.items():
                p, where = step.params[name], np.broadcast_to(where, step.params[name].shape)
                np.testing.assert_array_equal(p[~where], book.before[name][~where])
                assert (
                    not adam.state[name]["m"][where].any()
                    and not adam.state[name]["v"][where].any()
                )
            fresh = step.params["hidden1.W"][first]
            assert (fresh != book.before["hidden1.W"][first]).all() and (abs(fresh) < 3**-0.5).all()
            assert not step.params["head.W"][:, second].any()
            assert not step.params["hidden2.W"][~second][:, first].any()
            replaced.append(first.sum())

    model = mlp(3, 6, 2, 3, seed, activation="tanh").astype(np.float64)
    hooks = [book, ContinualBackprop(rate, maturity), Check()]
    train(model, problem()[1], (), adam, epochs=2, hooks=hooks, keep_optimizer=True)
    assert sum(replaced) > 0 == sum(replaced[:maturity])
