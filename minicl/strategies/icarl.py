"""iCaRL (Rebuffi et al., 2017): keep a few typical examples of each class, and compare with those.

φ(x) is the last hidden layer's output, scaled to length 1. The kept examples are called exemplars.

1. Train on the new examples and the exemplars, shuffled together. Each output has a sigmoid and a
   binary cross-entropy. A new class's target is 1 or 0. An old class's is the teacher's sigmoid.
2. Share the buffer equally among the classes so far. Choose each new class's exemplars by `herd`.
3. Classify x as the class whose template is nearest to φ(x). A template is the mean φ of a class's
   exemplars, scaled to length 1.

If a class comes again in a later task, it counts as new there, and gets another template.
"""

from collections.abc import Sequence

import numpy as np

from minicl.backend import Array, array_module, to_host
from minicl.continual import Hook, Lesson, Step, Task
from minicl.continual.paths import default_loss
from minicl.errors import require, require_count
from minicl.nn import Model, Sequential
from minicl.nn.activations import sigmoid
from minicl.nn.losses import binary_cross_entropy
from minicl.strategies.distillation import Distillation
from minicl.strategies.needs import require_no_online_accuracy
from minicl.strategies.templates import template_scores


class ICaRL(Distillation):
    """iCaRL: keeps `buffer_size` exemplars, trains with them, and classifies by their means.

    The teacher's logits are divided by `temperature`. The authors use 1, and van de Ven 2.
    """

    needs_boundaries = "it chooses a class's exemplars when that class's task ends"

    def __init__(self, buffer_size: int = 200, temperature: float = 1.0) -> None:
        super().__init__(temperature)
        require_count("the buffer size", buffer_size)
        self.buffer_size = buffer_size
        self.exemplars: list[Array] = []  # (m, D) for each class of each task, the best first
        self.labels: list[int] = []  # their classes

    def check_run(self, model: Model, tasks: Sequence[Task], hooks: Sequence[Hook]) -> None:
        require(
            not model.needs_task,
            "iCaRL compares all classes in one network, so it takes no masks or per-task layers; "
            "use the class or the domain setting",
        )
        require_no_online_accuracy("iCaRL", hooks)
        needed = sum(len(np.unique(task.dataset.y_train)) for task in tasks)
        require(
            self.buffer_size >= needed,
            f"iCaRL keeps an example of each class of each task, so it needs a buffer size of at "
            f"least {needed}, not {self.buffer_size}",
        )

    def before_training(self, lesson: Lesson) -> None:
        super().before_training(lesson)
        if lesson.task == 0:
            self.exemplars, self.labels = [], []
        xp, self._own = array_module(lesson.x), (lesson.x, lesson.y)
        kept = zip(self.exemplars, self.labels, strict=True)
        labels = [xp.full(len(x), label, dtype=np.int64) for x, label in kept]
        lesson.x = xp.concatenate([lesson.x, *self.exemplars])
        lesson.y = xp.concatenate([lesson.y, *labels])

    def before_epoch(self, lesson: Lesson) -> None:
        require(
            lesson.loss_function is default_loss(), "iCaRL has a loss of its own; give no other"
        )

    def before_step(self, step: Step) -> None:
        step.loss_function = lambda logits, y: self._loss(step.x, logits, y)

    def _loss(self, x: Array, logits: Array, y: Array) -> tuple[Array, Array]:
        xp = array_module(x)
        targets = (y[:, None] == xp.arange(logits.shape[1])).astype(logits.dtype)
        if self._teacher is not None:
            targets = xp.where(self._new, targets, sigmoid(self._teacher(x) / self.temperature))
        losses, dlogits = binary_cross_entropy(logits, targets)  # each (N, K)
        return (losses * self._so_far).sum() / len(y), dlogits * self._so_far / len(y)

    def after_training(self, lesson: Lesson) -> None:
        super().after_training(lesson)
        lesson.x, lesson.y = x, y = vars(self).pop("_own")
        new = np.unique(to_host(y)).tolist()
        m = self.buffer_size // (len(self.labels) + len(new))
        self.exemplars = [kept[:m].copy() for kept in self.exemplars]
        for label in new:
            own = x[y == label]
            chosen = herd(_phi(lesson.network, own), m)
            self.exemplars.append(own[array_module(x).asarray(chosen)])
        self.labels += new

    def class_scores(self, network: Sequential, x: Array, task: int) -> Array | None:
        if not self.exemplars:
            return None
        means = np.array([_phi(network, kept).mean(axis=0) for kept in self.exemplars])
        return template_scores(_phi(network, x), _of_length_1(means), self.labels)


def herd(features: Array, count: int) -> Array:
    """Choose up to `count` rows of `features` (N, H), one after another. Returns their numbers.

    Each time, take the row that brings the mean of the chosen rows nearest to the mean of all. So
    the first few are a good choice by themselves, and the list can later be cut short.
    """
    mean, chosen = features.mean(axis=0), list[int]()
    total, lengths = np.zeros_like(mean), (features * features).sum(axis=1)
    for k in range(1, min(count, len(features)) + 1):
        missing = k * mean - total  # the row that would make the mean exactly right
        distances = lengths - 2 * (features @ missing) + missing @ missing
        distances[chosen] = np.inf
        chosen.append(int(distances.argmin()))
        total += features[chosen[-1]]
    return np.array(chosen)


def _phi(network: Sequential, x: Array) -> Array:
    return _of_length_1(to_host(network.features(x)).reshape(len(x), -1))


def _of_length_1(rows: Array) -> Array:
    lengths = np.linalg.norm(rows, axis=1, keepdims=True)
    return rows / np.where(lengths > 0, lengths, 1)  # after a ReLU, a row can be all zeros
