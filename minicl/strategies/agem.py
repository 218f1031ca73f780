"""Averaged Gradient Episodic Memory (Chaudhry et al., 2019): never step against the old tasks.

Let r be the gradient on a batch from the buffer. To first order, a step along -g raises the old
tasks' loss if g · r < 0. Then the part of g along r is removed:

    g ← g - r · min(g · r, 0) / (r · r)

The guarantee is about the gradient. Momentum and Adam bend the step away from it again.
"""

from minicl.backend import Array, array_module
from minicl.continual import Step
from minicl.nn.layers import Grads
from minicl.strategies.buffer import Rehearsal


class AGEM(Rehearsal):
    """Averaged GEM: removes the part of each gradient that would raise the loss on old examples.

    `buffer_size`, `ratio` and `fill` are those of `Rehearsal`.
    """

    def constrain(self, step: Step, grads: Grads) -> Grads:
        if not (old := self.draw(step.x)):
            return grads
        logits, cache = step.network.forward(old["x"])
        _, dlogits = self._planned_lesson.loss_function(logits, old["y"])
        return project(grads, step.network.param_grads(dlogits, cache))


def project(g: Grads, r: Grads) -> Grads:
    """Return the gradient nearest to `g` whose dot product with the gradient `r` is at least 0."""
    along, length = _dot(g, r), _dot(r, r)
    xp = array_module(next(iter(r.values())))
    # No `if` on the sign, since that would make the host wait for a GPU.
    amount = xp.minimum(along, 0) / (length + (length == 0))
    return g | {name: g[name] - amount * r[name] for name in r}


def _dot(a: Grads, b: Grads) -> Array:
    first, *rest = (a[name].ravel() @ b[name].ravel() for name in b)
    return sum(rest, first)
