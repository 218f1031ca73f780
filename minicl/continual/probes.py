"""Probes: hooks that measure a network between tasks, and do not change how it learns.

Each one tests an idea about why a network forgets, why a wider one forgets less, or why an
old one learns more slowly.

    cosine     Do two tasks pull the weights in different directions?
    sparsity   Does a task use only a few of the weights?
    distance   How far have the weights moved?
    size       How large have they become?
    dead       How many units have stopped responding?
    rank       In how many directions do the features vary?
    drift      How much have the first task's features changed?
"""

from collections.abc import Mapping, Sequence

import numpy as np

from minicl.backend import Array, to_host
from minicl.continual.evaluation import placement
from minicl.continual.geometry import cka, cosine, density, effective_rank, gram, random_cosine
from minicl.continual.hooks import Hook, Origin
from minicl.continual.lesson import Lesson
from minicl.continual.result import Result
from minicl.errors import require_count
from minicl.nn import Activation, Cache, Grads, Layer, Model, predicting
from minicl.nn.layers import WithoutDx
from minicl.nn.parameters import keeping_buffers

EXAMPLES = 512  # of each task, unless a probe is given another number


class Probe(Hook):
    """A hook that measures the model on a fixed sample of `examples` training examples a task.

    Subclass this and write `measure`.
    """

    timed = False

    def __init__(self, examples: int = EXAMPLES) -> None:
        require_count("a probe's examples", examples, least=2, most=4096)  # `gram` is its square
        self._examples = examples

    def measure(self, model: Model, task: int) -> None:
        """Log something about `model`, which has just learned task number `task`."""

    def before_training(self, lesson: Lesson) -> None:
        self._tasks, self._loss = lesson.scenario, lesson.loss_function

    def after_task(self, model: Model, result: Result) -> None:
        with keeping_buffers(model):
            self.measure(model, len(result.accuracy) - 1)

    def sample(self, model: Model, task: int) -> tuple[Array, Array]:
        """Return x and y for task number `task`. They are the same every time."""
        return self._tasks[task].sample(self._examples).train_data(*placement(model))

    def features(self, model: Model, task: int) -> Array:
        """Return the last hidden layer's outputs on the sample of `task`, as a NumPy array."""
        return to_host(model.features(self.sample(model, task)[0], task))

    def gradient(self, model: Model, task: int) -> Grads:
        """Return the gradient of the loss on the sample of `task`, for that task's sub-network."""
        (x, y), network = self.sample(model, task), model.subnetwork(task)
        with predicting(), keeping_buffers(model):
            logits, cache = network.forward(x)
            return WithoutDx(network).backward(self._loss(logits, y)[1], cache)[1]


class GradientCosine(Probe):
    """Before each later task, logs the cosine between its gradient and the last task's.

    Below 0, a step on the new task raises the old one's loss. Long vectors are nearly orthogonal
    just by chance, so the cosine that chance gives is logged beside it, as a control.
    """

    def before_training(self, lesson: Lesson) -> None:
        super().before_training(lesson)
        if lesson.task > 0:
            old, new = (self._whole(lesson.model, t) for t in (lesson.task - 1, lesson.task))
            self.log("gradient_cosine", cosine(old, new))
            self.log("gradient_cosine_by_chance", random_cosine(old, new))

    def _whole(self, model: Model, task: int) -> Array:
        """The gradient as one vector, with 0 for each parameter that `task` does not use."""
        whole = {name: 0 * param for name, param in model.parameters().items()}
        model.paste(whole, self.gradient(model, task), task)
        return _vector(list(whole.values()))


class GradientSparsity(Probe):
    """Before each task, logs how evenly its gradient is spread over the weights: see `density`."""

    def before_training(self, lesson: Lesson) -> None:
        super().before_training(lesson)
        grads = self.gradient(lesson.model, lesson.task)
        self.log("gradient_density", density(_vector(list(grads.values()))))


class DistanceFromStart(Probe):
    """After each task, logs ‖θ - θ₀‖, and that divided by ‖θ₀‖. θ holds all the parameters.

    When the network grows, a clone takes over its parent's θ₀, and a new block starts from there.
    """

    def before_task(self, model: Model, task: int) -> None:
        if task == 0:
            self.start = model.copy().parameters()

    def after_growth(self, lesson: Lesson, origins: Mapping[str, Origin]) -> None:
        inherited = {name: self.start[old] * factor for name, (old, factor) in origins.items()}
        grown = lesson.network.parameters()
        others = {name: p for name, p in self.start.items() if name not in grown}  # other heads
        self.start = lesson.model.copy().parameters() | others | inherited

    def measure(self, model: Model, task: int) -> None:
        now = model.parameters()
        start = _vector([self.start[name] for name in now])
        distance = np.linalg.norm(_vector(list(now.values())) - start)
        self.log("distance", distance)
        self.log("relative_distance", distance / np.linalg.norm(start))


class WeightSize(Probe):
    """After each task, logs the mean of |θ| over the parameters that the task has trained."""

    def measure(self, model: Model, task: int) -> None:
        params = model.subnetwork(task).parameters().values()
        total = sum(float(abs(p).sum(dtype=np.float64)) for p in params)
        self.log("weight_size", total / sum(p.size for p in params))


class DeadUnits(Probe):
    """After each task, logs the share of hidden units whose output is the same on every example.

    For a ReLU that output is 0, and then the unit gets no gradient. A channel is one unit.
    """

    def measure(self, model: Model, task: int) -> None:
        dead: list[Array] = []
        network = model.subnetwork(task)
        network.wrap(lambda layer: _Watched(layer, dead))(self.sample(model, task)[0])
        if dead:
            self.log("dead_units", np.concatenate(dead).mean())


class _Watched(Layer):
    """Acts as `layer`. If that is an activation, it adds to `dead` which of its units are dead."""

    def __init__(self, layer: Layer, dead: list[Array]) -> None:
        self.layer, self.dead = layer, dead

    def forward(self, x: Array) -> tuple[Array, Cache]:
        y = self.layer(x)
        if isinstance(self.layer, Activation):
            units = y.reshape(-1, y.shape[-1])
            self.dead.append(to_host(units.max(axis=0) == units.min(axis=0)))
        return y, None


class EffectiveRank(Probe):
    """After each task, logs the `effective_rank` of the features of that task's examples."""

    def measure(self, model: Model, task: int) -> None:
        self.log("effective_rank", effective_rank(gram(self.features(model, task))))


class FeatureDrift(Probe):
    """After each task, logs 1 - CKA between the first task's features now and when it ended.

    0 means that they have not changed, apart from a rotation or a common scale.
    """

    def measure(self, model: Model, task: int) -> None:
        now = gram(self.features(model, 0))
        if task == 0:
            self.first = now
        self.log("feature_drift", 1 - cka(to_host(self.first), now))


def _vector(arrays: Sequence[Array]) -> Array:
    return np.concatenate([to_host(array).ravel() for array in arrays], dtype=np.float64)


PROBES: dict[str, type[Probe]] = {
    "cosine": GradientCosine,
    "sparsity": GradientSparsity,
    "distance": DistanceFromStart,
    "size": WeightSize,
    "dead": DeadUnits,
    "rank": EffectiveRank,
    "drift": FeatureDrift,
}
