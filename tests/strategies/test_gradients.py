"""The gradient that reaches the optimiser, against finite differences of each strategy's loss."""

import numpy as np
import pytest
from scipy.special import log_softmax, softmax

from minicl import SGD, Model
from minicl.continual import Lesson, Step
from minicl.nn import Linear
from minicl.strategies import EWC, L2, SI, DERPlusPlus, LwF, OnlineEWC, Replay
from tests.strategies.helpers import LAYOUTS, fisher_by_loop, problem, witnessed, zeros_like

every_layout = pytest.mark.parametrize("layout", LAYOUTS)


def surprise(logits, y):
    """-log p[y] of each example."""
    return -log_softmax(logits, axis=1)[np.arange(len(y)), y]


def check_last_step(witness, loss):
    """`loss(model, new)` is given the new batch's surprises. Each array gets a random direction."""
    step, rng, h = witness.steps[-1], np.random.default_rng(0), 1e-6
    model = step["before"]

    def value():
        return loss(model, surprise(model(step["x"], step["task"]), step["y"]))

    assert abs(value() - surprise(model(step["x"], step["task"]), step["y"]).mean()) > 1e-5
    for name, p in model.parameters().items():
        direction = rng.standard_normal(p.shape) * step["trained"][name]
        p += h * direction
        above = value()
        p -= 2 * h * direction
        below = value()
        p += h * direction
        slope = (step["whole"][name] * direction).sum()
        assert slope == pytest.approx((above - below) / (2 * h), abs=2e-8), name


def bowl(model, importance, centre):
    theta, anchor = model.parameters(), centre.parameters()
    return sum((importance[k] * (theta[k] - anchor[k]) ** 2).sum() for k in theta) / 2


def fishers(witness, tasks):
    found = []
    for t, (end, task) in enumerate(zip(witness.ends[:-1], tasks, strict=False)):
        F = fisher_by_loop(end.subnetwork(t), task.train_data(np, np.float64)[0])
        end.paste(whole := zeros_like(end), F, t)
        found.append(whole)
    return found


def spy_on_draws(strategy):
    draws, draw = [], strategy.draw
    strategy.draw = lambda batch: draws.append(draw(batch)) or draws[-1]
    return draws


def traced(drawn, tasks):
    """Each drawn example as (x, its task, its label), looked up in the tasks themselves."""
    known = {
        x.tobytes(): (x[None], t, np.array([y]))
        for t, task in enumerate(tasks[:-1])
        for x, y in zip(*task.train_data(np, np.float64), strict=True)
    }
    return [known[x[:3].tobytes()] for x in drawn["x"]]


@every_layout
def test_l2_holds_what_earlier_tasks_used(layout):
    witness = witnessed(*problem(layout), L2(0.7))
    end = witness.ends[1]
    used = zeros_like(end)
    for t in (0, 1):
        end.paste(used, dict.fromkeys(end.subnetwork(t).parameters(), np.ones(())), t)
    check_last_step(witness, lambda model, new: new.mean() + 0.7 * bowl(model, used, end))


@pytest.mark.parametrize(
    ("layout", "routed"), [*((layout, False) for layout in LAYOUTS), ("heads and masks", True)]
)
def test_ewc_is_the_sum_of_three_tasks_bowls(layout, routed):
    model, tasks = problem(layout, count=4)
    ewc = EWC(3)
    ewc.revisits = routed  # as it is beside replay
    witness = witnessed(model, tasks, ewc)
    bowls = list(zip(fishers(witness, tasks), witness.ends, strict=False))
    assert len(bowls) == 3
    check_last_step(witness, lambda m, new: new.mean() + 3 * sum(bowl(m, *b) for b in bowls))


@every_layout
def test_online_ewc_is_one_bowl_of_decayed_fishers(layout):
    model, tasks = problem(layout, count=4, width=8)
    witness = witnessed(model, tasks, OnlineEWC(3, decay=0.5))
    F = fishers(witness, tasks)
    omega = {name: F[0][name] / 4 + F[1][name] / 2 + F[2][name] for name in F[0]}
    check_last_step(witness, lambda m, new: new.mean() + 3 * bowl(m, omega, witness.ends[2]))


@every_layout
def test_si(layout):
    witness = witnessed(*problem(layout, width=8), SI(2, damping=0.01))
    omega = zeros_like(witness.ends[0])
    for t in (0, 1):
        steps = [step for step in witness.steps if step["task"] == t]
        for name in omega:
            path = [s["before"].parameters()[name] for s in steps]
            path.append(witness.ends[t].parameters()[name])
            credit = -(np.diff(path, axis=0) * [s["plain"][name] for s in steps]).sum(axis=0)
            omega[name] += credit.clip(0) / ((path[-1] - path[0]) ** 2 + 0.01)
    check_last_step(witness, lambda m, new: new.mean() + 2 * bowl(m, omega, witness.ends[1]))


def test_si_on_a_path_worked_by_hand():
    model, si = Model([Linear(np.zeros((1, 2)))]), SI(strength=2, damping=1)
    lesson, params = Lesson(model, model, None, None, SGD(), 1, 1, 0), model.parameters()
    si.before_training(lesson)
    for grad, move in [([-2, 1], [1, 1]), ([-3, -1], [2, 0.5])]:
        step = Step(model, params, None, None, {"0.W": np.array([grad], float)})
        assert si.extra_grads(step) == {}
        params["0.W"] += move
        si.after_step(step)
    si.after_training(lesson)
    # The first gains 2·1 + 3·2 over a distance of 3. The second loses 1 and gains back only 0.5.
    assert si.importance["0.W"].tolist() == [[8 / (3**2 + 1), 0]]
    lesson.task = 1
    si.before_training(lesson)
    params["0.W"] += 0.5
    assert si.extra_grads(step)["0.W"].tolist() == [[2 * 0.8 * 0.5, 0]]


@every_layout
def test_lwf(layout):
    witness = witnessed(*problem(layout), LwF(0.7, temperature=3))
    teacher, x = witness.ends[1], witness.steps[-1]["x"]
    seen = slice(6 if layout == "new classes" else None)

    def distillation(model, t):
        q = softmax(teacher(x, t)[:, seen] / 3, axis=1)
        return -(q * log_softmax(model(x, t)[:, seen] / 3, axis=1)).sum(axis=1).mean()

    paths = (0, 1) if teacher.needs_task else (0,)
    check_last_step(
        witness, lambda m, new: new.mean() + 0.7 * 3**2 * sum(distillation(m, t) for t in paths)
    )


@every_layout
def test_replay_is_one_mean_over_the_new_batch_and_an_equally_large_old_one(layout):
    (model, tasks), replay = problem(layout), Replay(10)
    draws = spy_on_draws(replay)
    witness = witnessed(model, tasks, replay)
    assert [len(drawn["x"]) if drawn else 0 for drawn in draws] == [0, 0, 4, 3, 4, 3]
    old = traced(draws[-1], tasks)
    check_last_step(
        witness, lambda m, new: np.mean([*new, *(surprise(m(x, t), y)[0] for x, t, y in old)])
    )


@every_layout
def test_der(layout):
    (model, tasks), der = problem(layout), DERPlusPlus(0.7, label_strength=0.4, buffer_size=14)
    draws = spy_on_draws(der)
    witness = witnessed(model, tasks, der)
    old, K = traced(draws[-1], tasks), max(task.classes for task in tasks)
    assert len(old) == 6 and {t for _, t, _ in old} == {0, 1}

    def loss(m, new):
        squares = sum(((m(x, t) - witness.ends[t](x, t)) ** 2).sum() for x, t, _ in old[:3])
        labels = np.mean([surprise(m(x, t), y) for x, t, y in old[3:]])
        return new.mean() + 0.7 * squares / (3 * K) + 0.4 * labels

    check_last_step(witness, loss)
