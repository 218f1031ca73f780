"""ER-ACE (Caccia et al., 2022): replay in which new examples do not push the old classes down.

A cross-entropy lowers the logit of every class but the right one. When a new class arrives, its
large errors therefore hit all the old classes at once. ER-ACE leaves them out of the new batch's
softmax. Only the replayed batch, in which old and new classes meet on equal terms, compares them:

    loss = cross-entropy on the new batch, among its own classes and those not yet seen
         + the usual cross-entropy on a batch from the buffer

So the buffer has to hold the new classes too, and it is filled at every step.
"""

from functools import partial

import numpy as np

from minicl.backend import Array, array_module
from minicl.continual import Lesson, Step
from minicl.errors import require_count
from minicl.nn import Loss
from minicl.nn.losses import loss_among
from minicl.strategies.buffer import Rehearsal, join


class ERACE(Rehearsal):
    """Experience replay with an asymmetric cross-entropy.

    It keeps `buffer_size` examples, and replays `ratio` of them for each new one.
    """

    def __init__(self, buffer_size: int = 200, ratio: float = 1.0) -> None:
        require_count("the buffer size", buffer_size)
        super().__init__(buffer_size, ratio, fill="step")

    def before_training(self, lesson: Lesson) -> None:
        super().before_training(lesson)
        if lesson.task == 0:  # for each class, whether it has been in a batch
            outputs = lesson.network(lesson.x[:1]).shape[1]
            self.seen = array_module(lesson.x).zeros(outputs, dtype=np.bool_)

    def before_step(self, step: Step) -> None:
        present = (step.y[:, None] == array_module(step.y).arange(len(self.seen))).any(axis=0)
        classes, self.seen = present | ~self.seen, present | self.seen
        if old := self.draw(step.x):
            join(step, old)
            step.loss_function = partial(asymmetric, step.loss_function, classes, len(old["y"]))


def asymmetric(loss: Loss, classes: Array, n: int, z: Array, y: Array) -> tuple[Array, Array]:
    """The loss above, for logits `z` whose last `n` rows are replayed. Returns (loss, dz)."""
    on_new, dnew = loss_among(loss, classes, z[:-n], y[:-n])
    on_old, dold = loss(z[-n:], y[-n:])
    return on_new + on_old, array_module(z).concatenate([dnew, dold])
