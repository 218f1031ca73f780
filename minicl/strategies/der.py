"""Dark Experience Replay++ (Buzzega et al., 2020): replay old logits z* as well as old labels.

Two batches are drawn, and α is the `strength` and β the `label_strength`:

    loss + α · mean of (z - z*)² on the first  +  β · cross-entropy on the second

The gradients at their logits are 2α (z - z*) / (N K) and β (p - onehot) / N. With fill="step",
and in a stream, z* is what the network said in the step that stored the example, as in the authors'
code. Otherwise it is taken when the example's task ends.

With batch norm, the new and the replayed examples share one forward pass. Normalised apart, the
new classes would lose what sets them off from the old ones, which a test needs.
"""

from functools import partial

from minicl.backend import Array, array_module
from minicl.continual import Lesson, Step, predict
from minicl.errors import require_not_negative
from minicl.nn import BatchNorm, Grads, Loss
from minicl.nn.losses import ABSENT
from minicl.strategies.buffer import Columns, Rehearsal, join


class DERPlusPlus(Rehearsal):
    """Dark Experience Replay++: replays `buffer_size` old examples, with their old logits.

    `strength` is the weight of matching those logits, and `label_strength` that of the labels.
    `fill` is that of `Rehearsal`.
    """

    def __init__(
        self,
        strength: float = 0.1,
        label_strength: float = 0.5,
        buffer_size: int = 200,
        fill: str | None = None,
    ) -> None:
        super().__init__(buffer_size, ratio=2, fill=fill)
        require_not_negative("the strength", strength)
        require_not_negative("the label strength", label_strength)
        self.strength, self.label_strength = strength, label_strength
        self.revisits = self.revisits and strength + label_strength > 0

    def remember(self, lesson: Lesson) -> Columns:
        if not self.revisits:
            return super().remember(lesson)
        z = self._logits if self.fills_each_step(lesson) else predict(lesson.network, lesson.x)
        return super().remember(lesson) | {"logits": z}

    def before_epoch(self, lesson: Lesson) -> None:
        super().before_epoch(lesson)
        # Logits from the end of a task are larger than those from its steps, and pull harder.
        self.if_diverged = "" if self.fills_each_step(lesson) else "fill=step, as its authors do"
        self._one_pass = any(isinstance(layer, BatchNorm) for _, layer in lesson.network.walk())

    def before_step(self, step: Step) -> None:
        step.loss_function = partial(self._note_logits, step.loss_function)
        if self.revisits and self._one_pass and (old := self.draw(step.x)):
            join(step, old)
            step.loss_function = partial(self._joined_loss, step.loss_function, old)

    def extra_grads(self, step: Step) -> Grads:
        if not (self.revisits and not self._one_pass and (old := self.draw(step.x))):
            return {}
        z, cache = step.network.forward(old["x"])
        return step.network.param_grads(array_module(z).concatenate(self._dlogits(z, old)), cache)

    def _note_logits(self, loss: Loss, z: Array, y: Array) -> tuple[Array, Array]:
        self._logits = z
        return loss(z, y)

    def _joined_loss(self, loss: Loss, old: Columns, z: Array, y: Array) -> tuple[Array, Array]:
        """For new examples that are followed by `old` ones. The value is the new ones' loss."""
        new = len(z) - len(old["x"])
        value, dlogits = loss(z[:new], y[:new])
        return value, array_module(z).concatenate([dlogits, *self._dlogits(z[new:], old)])

    def _dlogits(self, z: Array, old: Columns) -> list[Array]:
        """The gradients at the logits `z` of the `old` examples: for each of the two batches."""
        xp, n = array_module(z), len(z) // 2
        stored = old["logits"][:n]
        error = xp.where(stored > ABSENT, z[:n] - stored, 0)  # a class that was left out has none
        _, from_labels = self._planned_lesson.loss_function(z[n:], old["y"][n:])
        return [self.strength * 2 * error / error.size, self.label_strength * from_labels]
