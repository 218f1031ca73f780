"""Streaming linear discriminant analysis (Hayes and Kanan, 2020), here on the raw inputs.

Each class k is taken to be a Gaussian with its own mean μₖ. All share one covariance Σ. An example
gets the class whose mean is nearest, where a direction counts less if the data varies much in it:

    distance² = (x - μₖ)ᵀ ((1 - ε) Σ + ε I)⁻¹ (x - μₖ)

The small ε is needed because Σ has no inverse if a pixel is always blank. It is enough to keep
each class's count nₖ and sum sₖ, and the sum S of x xᵀ over all N examples:

    μₖ = sₖ / nₖ        Σ = (S - Σₖ nₖ μₖ μₖᵀ) / N

A sum does not depend on the order of its terms, so the order of the tasks does not matter at all.
"""

from collections.abc import Sequence

import numpy as np

from minicl.backend import Array, array_module, to_host
from minicl.continual import Hook, Lesson, Step, Task
from minicl.errors import DivergenceError, require, require_positive
from minicl.nn import Grads, Model, Sequential
from minicl.strategies.base import Strategy
from minicl.strategies.needs import require_shared_inputs
from minicl.strategies.templates import template_scores

MOST_INPUTS = 10_000  # S then takes 800 MB


class StreamingLDA(Strategy):
    """Streaming LDA: classifies by class means and one covariance. `shrinkage` is its ε.

    It sees each example once, whatever the number of epochs, and leaves the network untrained.
    """

    def __init__(self, shrinkage: float = 1e-4) -> None:
        require_positive("the shrinkage", shrinkage)
        require(shrinkage <= 1, f"the shrinkage must be at most 1, not {shrinkage}")
        self.shrinkage = shrinkage
        self.counts: list[Array] = []  # (K,) for all tasks, or for each if it is told the task
        self.sums: list[Array] = []  # (K, D), likewise
        self.told_task = False
        self._factor: Array | None = None  # L, with L Lᵀ = (1 - ε) Σ + ε I

    def check_run(self, model: Model, tasks: Sequence[Task], hooks: Sequence[Hook]) -> None:
        require_shared_inputs("streaming LDA", model)
        growing = any(hook.grows_network for hook in hooks)
        require(not growing, "streaming LDA trains no network, so there is none to grow")
        require(
            tasks[0].inputs <= MOST_INPUTS,
            f"streaming LDA keeps a number for each pair of inputs, so it takes at most "
            f"{MOST_INPUTS:,} inputs, not {tasks[0].inputs:,}; use smaller examples",
        )

    def before_training(self, lesson: Lesson) -> None:
        xp, inputs, lesson.epochs = array_module(lesson.x), lesson.x.shape[1], 1
        lesson.loss_function = _no_loss  # or the unused network's loss could stop the run
        if lesson.task == 0:
            self.counts, self.sums, self.told_task = [], [], lesson.model.needs_task
            self.squares = xp.zeros((inputs, inputs))  # S, in float64
        if lesson.task == 0 or self.told_task:
            classes = lesson.network(lesson.x[:1]).shape[1]
            self.counts.append(xp.zeros(classes))
            self.sums.append(xp.zeros((classes, inputs)))

    def constrain(self, step: Step, grads: Grads) -> Grads:
        return {}  # the network is not used, so it need not learn

    def after_step(self, step: Step) -> None:
        x, classes = step.x.astype(np.float64), array_module(step.x).arange(len(self.counts[-1]))
        onehot = (step.y[:, None] == classes).astype(np.float64)  # (N, K)
        self.counts[-1] += onehot.sum(axis=0)
        self.sums[-1] += onehot.T @ x
        self.squares += x.T @ x.copy()  # for x.T @ x itself, NumPy takes a slower routine
        self._factor = None

    def covariance(self) -> Array:
        """Return Σ, the covariance within a class, pooled over all classes. It is (D, D)."""
        n, s = (np.concatenate([*map(to_host, each)]) for each in (self.counts, self.sums))
        means = s[n > 0] / n[n > 0, None]
        return (to_host(self.squares) - s[n > 0].T @ means) / n.sum()

    def _cholesky_factor(self) -> Array:
        shrunk = (1 - self.shrinkage) * self.covariance()
        shrunk[np.diag_indices_from(shrunk)] += self.shrinkage
        try:
            return np.linalg.cholesky(shrunk)
        except np.linalg.LinAlgError:
            advice = f"try a larger shrinkage than {self.shrinkage:g}, or standardise the inputs"
            raise DivergenceError(f"the covariance has no inverse; {advice}") from None

    def class_scores(self, network: Sequential, x: Array, task: int) -> Array | None:
        from scipy.linalg import solve_triangular

        group = task if self.told_task else 0
        if group >= len(self.counts) or not (counts := to_host(self.counts[group])).any():
            return None  # nothing is known yet, and the untrained network's guess is as good as any
        if self._factor is None:
            self._factor = self._cholesky_factor()
        # After multiplying by L⁻¹, the distance above is the ordinary one.
        seen = np.flatnonzero(counts)
        means = to_host(self.sums[group])[seen] / counts[seen, None]
        x, means = (solve_triangular(self._factor, a.T, lower=True).T for a in (to_host(x), means))
        return template_scores(x, means, seen.tolist())


def _no_loss(logits: Array, y: Array) -> tuple[Array, Array]:
    zeros = array_module(logits).zeros_like(logits)
    return zeros.sum(), zeros
