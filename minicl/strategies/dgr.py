"""Deep generative replay (Shin et al., 2017): replay made-up examples, and store no real ones.

A VAE learns to make examples like those seen so far. When a task begins, its decoder and the
classifier are copied and frozen. In each step the old decoder "dreams" a batch, and the old
classifier labels it. In task t, both the classifier and the VAE then learn from

    loss = (1 / t) · the loss on the new batch  +  (1 - 1 / t) · the loss on the dreams

A dream's label is the old classifier's best guess. With distillation it is all of that
classifier's probabilities, which suits a dream that looks like two classes at once.
"""

from __future__ import annotations

from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING

from minicl.backend import Array, array_module, to_host
from minicl.continual import Hook, Lesson, Step, Task, for_earlier_tasks, plain_examples
from minicl.errors import require, require_count, require_switch
from minicl.nn import Adam, Grads, Layer, Model, seeded
from minicl.nn.vae import VAE, generate
from minicl.seeding import random_stream
from minicl.strategies.base import size_in_bytes
from minicl.strategies.distillation import Distillation
from minicl.strategies.dreams import plot_by_task
from minicl.strategies.needs import require_shared_inputs

if TYPE_CHECKING:
    from matplotlib.figure import Figure

PLOTTED = 500  # dreams, from which a plot picks a few for each task


class GenerativeReplay(Distillation):
    """Generative replay: a VAE makes up old examples, and the older classifier labels them.

    With `distil`, the labels are probabilities at that `temperature`. The VAE has hidden layers of
    `units`, and codes of size `code`. It has an optimiser of its own: Adam at 0.001.
    """

    revisits = True

    def __init__(
        self, distil: bool = True, temperature: float = 2.0, units: int = 400, code: int = 100
    ) -> None:
        super().__init__(temperature if distil else 1.0)
        require_switch("distil", distil)
        require_count("the VAE's units", units, most=4096)
        require_count("the size of the VAE's code", code, most=4096)
        self._soft, self._sizes = distil, (units, code)

    def check_run(self, model: Model, tasks: Sequence[Task], hooks: Sequence[Hook]) -> None:
        require_shared_inputs("generative replay", model)

    def before_training(self, lesson: Lesson) -> None:
        super().before_training(lesson)
        x = plain_examples(lesson.network, lesson.x)
        low, high = float(x.min()), float(x.max())
        if lesson.task == 0:
            rng = random_stream(lesson.seed, "vae")
            self.vae = VAE(x.shape[1], *self._sizes, rng).astype(x.dtype).to(array_module(x))
            self.optimizer, self.limits = Adam(0.001), (low, high)
        self._decoder = self.vae.children["decoder"].copy() if lesson.task > 0 else None
        # The VAE needs values from 0 to 1. Those two stand for the `limits` of all data so far.
        self._old_limits = self.limits
        self.limits = min(low, self.limits[0]), max(high, self.limits[1])

    def before_step(self, step: Step) -> None:
        self.count_tasks_equally(step)
        xp, x, n = array_module(step.x), plain_examples(step.network, step.x), len(step.x)
        weights = xp.full((n, 1), self._share / n, dtype=x.dtype)
        if self._decoder is not None:
            self._dreams = _dream(self._decoder, n, *self._old_limits)
            x = xp.concatenate([x, self._dreams])
            weights = xp.concatenate(
                [weights, xp.full((n, 1), (1 - self._share) / n, dtype=x.dtype)]
            )
        low, high = self.limits
        _, grads = self.vae.loss_and_grads(((x - low) / (high - low or 1)).clip(0, 1), weights)
        self.optimizer.step(self.vae.parameters(), grads)

    def extra_grads(self, step: Step) -> Grads:
        if self._teacher is None:
            return {}
        x = for_earlier_tasks(step.network, self._dreams)
        q = self.soften(self._teacher(x), self._old)  # the new classes get a probability of 0
        if not self._soft:
            q = (q.argmax(axis=1)[:, None] == array_module(q).arange(q.shape[1])).astype(q.dtype)
        return self.distil(step.network, x, q, self._so_far, 1 - self._share)

    def stored_bytes(self) -> int:
        return super().stored_bytes() + size_in_bytes(getattr(self, "_decoder", None))

    def dream(self, count: int, seed: int = 0) -> Array:
        """Return `count` examples that the VAE makes up now, as a NumPy array (count, inputs)."""
        require(hasattr(self, "vae"), "there are no dreams yet: train with this strategy first")
        with seeded(seed):
            return to_host(_dream(self.vae.children["decoder"], count, *self.limits))

    def plot(self, tasks: Sequence[Task], path: str | Path | None = None) -> Figure:
        """Draw a row of dreams for each of the `tasks`, on the screen or into the file `path`."""
        return plot_by_task(self.dream(PLOTTED), tasks, path)


def _dream(decoder: Layer, count: int, low: float, high: float) -> Array:
    return low + (high - low) * generate(decoder, count)
