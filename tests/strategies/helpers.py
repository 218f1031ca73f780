"""Tiny problems, a hook that records a run, and the Fisher information by its definition."""

import numpy as np
import pytest

from minicl import SGD, Hook, mlp, train_continually
from minicl.continual import with_new_classes
from minicl.experiments import Config
from minicl.nn import BatchNorm, cross_entropy
from minicl.strategies import STRATEGIES
from minicl.strategies.catalog import takers
from tests.helpers import blobs

EVERY = [*STRATEGIES, "ewc+replay"]
LAYOUTS = ["shared", "new classes", "heads", "masks", "heads and masks"]
GENTLE = {"strength": 0.5, "buffer_size": 10}  # so that no test depends on a default
VARIANTS = {
    "masks and heads": {"alpha": 0.5, "depth": 2, "setting": "task", "momentum": 0.9},
    "growing between tasks": {"network": "dense", "blocks": (1, 2), "setting": "task"}
    | {"optimizer": "adam", "keep_optimizer": True},
    "growing in mid-task": {"network": "dense", "blocks": (1, 2), "setting": "class"}
    | {"grow": "trigger", "tolerance": 9, "window": 1, "reserve": 3, "epochs": 2}
    | {"momentum": 0.9, "keep_optimizer": True},
}


def problem(layout="shared", count=3, width=5):
    """A float64 model and its tasks. Heads differ in size, and a last batch of 4 is short."""
    classes = [2, 4, 3, 2][:count] if "heads" in layout else [3] * count
    tasks = [blobs(3, k, seed=t, size=7) for t, k in enumerate(classes)]
    tasks = with_new_classes(tasks) if layout == "new classes" else tasks
    outputs = classes if "heads" in layout else tasks[0].classes
    alpha = 0.5 if "masks" in layout else 1
    model = mlp(3, width, 2, outputs, activation="tanh", alpha=alpha, exact_masks=True)
    return model.astype(np.float64), tasks


def train(model, tasks, strategy, optimizer=None, epochs=1, **more):
    more = {"strategy": strategy, "reference": True, "progress": False} | more
    train_continually(model, tasks, optimizer or SGD(0.1), epochs, batch_size=4, **more)
    return model


def zeros_like(model):
    return {name: np.zeros_like(p) for name, p in model.parameters().items()}


class Recorder(SGD):
    """An optimiser that keeps the last gradient that it was given."""

    def step(self, params, grads):
        self.grads = grads
        super().step(params, grads)


class Witness(Hook):
    """Keeps the model at each task's end, and each step. Arrays get the whole model's shapes."""

    def __init__(self, optimizer):
        self.optimizer, self.ends, self.steps = optimizer, [], []

    def before_training(self, lesson):
        self.lesson = lesson

    def before_step(self, step):
        self.x, self.y, self.before = step.x, step.y, self._model()

    def after_step(self, step):
        self.steps.append(
            {"task": self.lesson.task, "before": self.before, "after": self._model()}
            | {"plain": self._whole(step.grads), "whole": self._whole(self.optimizer.grads)}
            | {"trained": self._whole({k: np.ones_like(g) for k, g in step.grads.items()})}
            | {"x": self.x[:, :3], "y": self.y, "weight": step.weight}
            | {"joined x": step.x, "joined y": step.y}
        )

    def after_task(self, model, result):
        self.ends.append(model.copy())

    def _model(self):
        model = self.lesson.model.copy()
        self.lesson.paste(model.parameters(), self.lesson.network.parameters())
        return model

    def _whole(self, part):
        self.lesson.paste(whole := zeros_like(self.lesson.model), part)
        return whole


def witnessed(model, tasks, strategy):
    witness = Witness(optimizer := Recorder(0.1))
    train(model, tasks, strategy, optimizer, hooks=[witness])
    return witness


def fisher_by_loop(network, x):
    network, total = network.copy(), zeros_like(network)
    for _, layer in network.walk():
        if isinstance(layer, BatchNorm):
            layer.frozen = True
    for example in x:
        logits, cache = network.forward(example[None])
        for c in range(logits.shape[1]):
            minus_log_p, dlogits = cross_entropy(logits, np.array([c]))
            for name, grad in network.backward(dlogits, cache)[1].items():
                total[name] += np.exp(-minus_log_p) * grad**2 / len(x)
    return total


def assert_close(actual, expected, tolerance=1e-9):
    assert actual.keys() == expected.keys()
    for name in expected:
        np.testing.assert_allclose(actual[name], expected[name], tolerance, 1e-13, False, name)


def gentle(text, **changes):
    """The options in `GENTLE` that this strategy has."""
    return {key: value for key, value in (GENTLE | changes).items() if takers(text, key)}


def tiny_config(strategy, variant):
    common = {"dataset": "tiny", "tasks": 3, "width": 6, "epochs": 1, "train_size": 12}
    settings = (
        common | {"scenario": "permuted", "batch_size": 8} | gentle(strategy) | VARIANTS[variant]
    )
    return Config(strategy=strategy, **settings)


def assert_steps_follow(steps, loss):
    """The optimiser got the gradient of `loss(step)`, which is computed from step["before"]."""
    rng = np.random.default_rng(0)
    for step in steps:
        for name, param in step["before"].parameters().items():
            direction, start = rng.normal(size=param.shape), param.copy()
            ends = []
            for h in (1e-6, -1e-6):
                param[...] = start + h * direction
                ends.append(loss(step))
            param[...] = start
            found = (step["whole"][name] * direction).sum() / step["weight"]
            assert found == pytest.approx((ends[0] - ends[1]) / 2e-6, abs=1e-7), name
