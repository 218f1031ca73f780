"""Any mix of hooks, strategies and layers is refused with a reason, or can be trusted."""

import json
from dataclasses import asdict

import numpy as np
from hypothesis import event, given, settings
from hypothesis import strategies as st

from minicl import SGD, Adam, Dataset, Grower, Hook, InputError, Model, Result, permuted
from minicl.continual import (
    CropAndFlip,
    LearningCurves,
    Trainer,
    evaluate,
    load_checkpoint,
    save_checkpoint,
    untrained_result,
)
from minicl.fast import fastest_epoch
from minicl.growth import BetweenTasks, RateSchedule
from minicl.nn import (
    BatchNorm,
    Dropout,
    Layer,
    Linear,
    PerTask,
    ReLU,
    RowMasks,
    Stage,
    cross_entropy,
    dense_branch,
)
from minicl.strategies import ALL_STRATEGIES, make_strategies
from tests.continual.own.dead_units import DeadUnits
from tests.continual.own.nearest_mean import NearestMean
from tests.continual.own.sigmoid_loss import SigmoidLoss
from tests.helpers import assert_same_arrays, blobs

DATA = blobs(9, 3, size=13).dataset  # batches of 4 leave one example over
IMAGES = Dataset(
    *(a.reshape(-1, 3, 3) / 3 if a.ndim == 2 else a for a in [*vars(DATA).values()][:4])
)
TASKS = permuted(IMAGES, 3)
WIDTH = 6
REASONS = [
    "do not combine",
    "use only one",
    "Linear layers only",
    "shared input layer",
    "cannot be kept",
]
REASONS += ["no row masks", "does not grow", "per-task layers", "a head of its own", "use an mlp"]
REASONS += ["a loss of its own", "none to grow"]
SMALL = {"dgr": {"units": 4, "code": 2}, "cbp": {"rate": 0.1, "maturity": 2}}


class OwnBlock(Layer):
    """Holds a batch norm, and has only `forward` and `backward`."""

    def __init__(self):
        self.children = {"norm": BatchNorm(WIDTH)}

    def forward(self, x):
        return self.children["norm"].forward(x)

    def backward(self, dy, cache):
        dx, grads = self.children["norm"].backward(dy, cache)
        return dx, {f"norm.{name}": grad for name, grad in grads.items()}


class Slower(Hook):
    def before_training(self, lesson):
        lesson.optimizer.lr *= 0.7


class Doubling(Hook):
    def before_epoch(self, lesson):
        if lesson.epoch == 1:
            lesson.x, lesson.y = (np.concatenate([a, a]) for a in (lesson.x, lesson.y))


class Noisy(Hook):
    def __init__(self):
        self.rng = np.random.default_rng(0)

    def before_step(self, step):
        step.x = step.x + self.rng.normal(0, 0.1, (len(step.x), 9))


class Freezing(Hook):
    def after_task(self, model, result):
        for _, layer in model.walk():
            if isinstance(layer, BatchNorm) and len(result.accuracy) == 1:
                layer.frozen = True


class Apprentice(Hook):
    """Trains a network of its own, with its own optimiser and dropout."""

    def __init__(self):
        self.network = Model([Dropout(0.2), Linear(np.zeros((3, 9)))])
        self.optimizer = Adam(0.1)

    def after_step(self, step):
        logits, cache = self.network.forward(step.x)
        loss, dlogits = cross_entropy(logits, step.y)
        self.optimizer.step(self.network.parameters(), self.network.param_grads(dlogits, cache))
        self.log("apprentice", loss)


HOOKS = {
    "crop": lambda: CropAndFlip((3, 3), 1),
    "schedule": lambda: RateSchedule("cosine", 0.02),
    **{kind.__name__: kind for kind in (Slower, Doubling, Noisy, Freezing, Apprentice)},
    **{kind.__name__: kind for kind in (DeadUnits, NearestMean, SigmoidLoss)},
}
NORMS = {
    "none": None,
    "shared": lambda: BatchNorm(WIDTH),
    "per task": lambda: PerTask([BatchNorm(WIDTH) for _ in TASKS]),
    "in a block": OwnBlock,
}
MIXES = st.fixed_dictionaries(
    {
        "strategies": st.lists(st.sampled_from([*ALL_STRATEGIES][1:]), max_size=2, unique=True),
        "hooks": st.lists(st.sampled_from([*HOOKS]), max_size=3, unique=True),
        "norm": st.sampled_from([*NORMS]),
        "masks": st.sampled_from([False, False, False, True]),
        "optimizer": st.sampled_from(["sgd", "momentum", "adam", "adam, kept"]),
    }
    | dict.fromkeys(["heads", "inputs", "dropout", "growth", "hooks first"], st.booleans())
)


def start(mix, tested=False):
    """A new model, trainer and hooks, as a new program would make them."""
    rng = np.random.default_rng(0)

    def linear(inputs, outputs, own):
        layers = [Linear.random(inputs, outputs, rng) for _ in TASKS]
        return PerTask(layers) if own else layers[0]

    layers = {"first": linear(9, WIDTH, mix["inputs"])}
    layers |= {"norm": NORMS[mix["norm"]]()} if NORMS[mix["norm"]] else {}
    layers |= {"stage": Stage([dense_branch(WIDTH, rng)], T=1)} if mix["growth"] else {}
    layers |= {"relu": ReLU()} | ({"dropout": Dropout(0.3)} if mix["dropout"] else {})
    masks = RowMasks(0.5, exact=True) if mix["masks"] else None
    model = Model(layers | {"head": linear(WIDTH, 3, mix["heads"])}, masks).astype(np.float64)

    own = [HOOKS[name]() for name in mix["hooks"]]
    options = {key: v for name in mix["strategies"] for key, v in SMALL.get(name, {}).items()}
    strategies = make_strategies("+".join(mix["strategies"]), options) if mix["strategies"] else []
    hooks = [Grower([1, 2], BetweenTasks())] if mix["growth"] else []
    hooks += own + strategies if mix["hooks first"] else strategies + own
    hooks += [LearningCurves(TASKS, every=3 if tested else 1000)]
    name = mix["optimizer"]
    optimizer = Adam(0.01) if "adam" in name else SGD(0.01, 0.5 * (name == "momentum"))
    return model, Trainer(optimizer, 2, 4, 1, fastest_epoch, False, "kept" in name), hooks


def measured(result):
    return result.accuracy, result.measurements


@settings(max_examples=120)
@given(MIXES)
def test_a_mix_is_refused_or_runs_and_resumes_exactly_and_is_not_changed_by_testing(tmp_path, mix):
    try:
        model, trainer, hooks = start(mix)
        whole = trainer.learn(model, TASKS, hooks)
    except InputError as refusal:
        assert any(reason in str(refusal) for reason in REASONS), refusal
        event("refused")
        return

    # Again, but with tests between the steps, and with a new start after every task.
    result, path = untrained_result(start(mix)[0], TASKS), tmp_path / "checkpoint.npz"
    for t in range(len(TASKS)):
        resumed, trainer, hooks = start(mix, tested=True)
        if t > 0:
            result = Result(**load_checkpoint(path, resumed, trainer.optimizer, hooks))
        with fastest_epoch.layers(resumed):
            trainer.learn_next(resumed, TASKS, result, hooks)
        before = resumed.copy()
        evaluate(resumed, TASKS, hooks)
        assert_same_arrays(resumed, before)
        save_checkpoint(path, resumed, trainer.optimizer, hooks, asdict(result))
    assert_same_arrays(resumed, model)
    assert json.dumps(measured(result)) == json.dumps(measured(whole))
