"""Dark Experience Replay++ (Buzzega et al., 2020): replay old logits z* as well as old labels.

Two batches are drawn, and α is the `strength` and β the `label_strength`:

    loss + α · mean of (z - z*)² on the first  +  β · cross-entropy on the second

The gradients at their logits are 2α (z - z*) / (N K) and β (p - onehot) / N. The authors store z*
in the middle of training; here it is taken when the example's task ends.
"""

from minicl.backend import array_module
from minicl.continual import Lesson, Step
from minicl.continual.evaluation import predict
from minicl.errors import require_not_negative
from minicl.nn import cross_entropy
from minicl.nn.layers import Grads
from minicl.strategies.buffer import Columns, Rehearsal


class DERPlusPlus(Rehearsal):
    def __init__(
        self, strength: float = 0.1, label_strength: float = 0.5, buffer_size: int = 200
    ) -> None:
        super().__init__(buffer_size, ratio=2)
        require_not_negative("the strength", strength)
        require_not_negative("the label strength", label_strength)
        self.strength, self.label_strength = strength, label_strength
        self.revisits = self.revisits and strength + label_strength > 0

    def remember(self, lesson: Lesson) -> Columns:
        logits = {"logits": predict(lesson.network, lesson.x)} if self.revisits else {}
        return super().remember(lesson) | logits

    def extra_grads(self, step: Step) -> Grads:
        if not (self.revisits and (old := self.draw(step.x))):
            return {}
        xp, n = array_module(step.x), len(old["x"]) // 2
        z, cache = step.network.forward(old["x"])
        # A class that an example's own task lacks has the logit -∞, then as now.
        error = xp.where(xp.isfinite(z[:n]), z[:n] - old["logits"][:n], 0)
        dlogits = [
            self.strength * 2 * error / error.size,
            self.label_strength * cross_entropy(z[n:], old["y"][n:])[1],
        ]
        return step.network.param_grads(xp.concatenate(dlogits), cache)
