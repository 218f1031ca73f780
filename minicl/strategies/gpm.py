"""Gradient Projection Memory (Saha et al., 2021): learn only in directions that are still free.

A layer computes W a. If a change ΔW has ΔW a = 0 for the old tasks' inputs a, they notice nothing.
So each layer keeps an orthonormal basis M of those inputs, and its gradient G loses its part in M:

    G ← G - G M Mᵀ

For a batch of inputs A, G is dyᵀ A. Projecting A gives the same result, and is much cheaper.
A bias is treated as the weight of one more input, which is always 1.
"""

from collections.abc import Sequence

import numpy as np

from minicl.backend import Array, array_module, in_chunks, to_host
from minicl.continual import Hook, Lesson, Step, Task
from minicl.continual.hooks import overrides
from minicl.errors import require, require_count, require_positive
from minicl.nn import SGD, Cache, Grads, Layer, Linear, Model
from minicl.seeding import random_stream
from minicl.strategies.base import Strategy
from minicl.strategies.needs import require_whole_network, shared_layers


class GPM(Strategy):
    """Gradient Projection Memory: keeps each layer's outputs the same on the old tasks' inputs.

    After a task, each basis grows until it covers the share `threshold` of the layer's inputs, as
    measured on `samples` examples. A list has a share for each layer, and its last is for all the
    rest. `directions` is the most that one task may add to a basis.
    """

    needs_boundaries = "it finds the inputs to protect when a task ends"

    def __init__(
        self,
        threshold: float | Sequence[float] = (0.95, 0.99),
        samples: int = 300,
        directions: int | None = None,
    ) -> None:
        self._thresholds: list[float] = np.ravel(threshold).tolist()
        require(self._thresholds, "give at least one threshold")
        for share in self._thresholds:
            require_positive("the threshold", share)
            require(share <= 1, f"the threshold is a share, at most 1, not {share}")
        require_count("the number of samples", samples, most=10_000)
        if directions is not None:
            require_count("the number of directions", directions)
        self._samples, self._directions = samples, directions
        self.bases: dict[str, Array] = {}  # M by layer, each (inputs, directions)
        self._x: Array | None = None  # the task's examples,
        self._data: Array | None = None  # and the same, projected

    def check_run(self, model: Model, tasks: Sequence[Task], hooks: Sequence[Hook]) -> None:
        require_whole_network("GPM", model, hooks)
        for name, layer in shared_layers(model).walk():
            covered = type(layer) is Linear or not (layer.params or layer.buffers)
            require(covered, f"GPM protects Linear layers only, not {name}; use an mlp")

    def before_training(self, lesson: Lesson) -> None:
        if lesson.task == 0:
            self.bases = {}
        layers = _linear_layers(lesson.model)
        self._layers = {name: Projected(layers[name], M) for name, M in self.bases.items()}
        self._network = lesson.network.replacing(self._layers)
        self._others = [hook for hook in lesson.hooks if hook is not self]
        self._x = self._data = None

    def before_epoch(self, lesson: Lesson) -> None:
        # Adam, old momentum, weight decay or a penalty would still move W along M.
        rule = lesson.optimizer
        plain = type(rule) is SGD and not (rule.momentum or rule.weight_decay)
        self._update_needs_projecting = not plain or any(
            hook.changes_gradient for hook in self._others
        )
        # The first layer's inputs are the data. Unless a hook may change that, project it once.
        self._first = self._layers.get(next(iter(lesson.network.children)))
        if self._first and lesson.x is not self._x and not any(map(_changes_data, self._others)):
            self._x, self._data = lesson.x, in_chunks(self._first.project, lesson.x)

    def before_step(self, step: Step) -> None:
        step.network = self._network
        if self._first and self._data is not None and step.rows is not None:
            self._first.ready = self._data[step.rows]

    def after_step(self, step: Step) -> None:
        if self._update_needs_projecting:
            for layer in self._layers.values():
                layer.undo_change_along_basis()

    def after_training(self, lesson: Lesson) -> None:
        self._x = self._data = None
        xp, rng = array_module(lesson.x), random_stream(lesson.seed, "gpm", lesson.task)
        x = lesson.x[xp.asarray(rng.permutation(len(lesson.x))[: self._samples])]
        for i, (name, layer) in enumerate(_linear_layers(lesson.model).items()):
            A = to_host(lesson.model.inputs_of(name, x, lesson.task)).astype(np.float64)
            A = _with_ones(A) if "b" in layer.params else A
            M = to_host(self.bases.get(name, A.T[:, :0]))
            threshold = self._thresholds[min(i, len(self._thresholds) - 1)]
            new = new_directions(M, A.T, threshold)[:, : self._directions]
            self.bases[name] = xp.asarray(np.column_stack([M, new]), dtype=x.dtype)


def new_directions(M: Array, R: Array, threshold: float) -> Array:
    """Return the fewest columns to add to the basis `M`, so that it covers `threshold` of ‖R‖².

    `R` has an input in each column. The best columns are the left singular vectors of what M leaves
    of R, and each covers the square of its singular value.
    """
    M = np.linalg.qr(M.astype(np.float64))[0]  # orthonormal again, after its time in float32
    U, singular, _ = np.linalg.svd(R - M @ (M.T @ R), full_matrices=False)
    left = np.cumsum(singular[::-1] ** 2)[::-1]  # left[i] stays uncovered if we take i columns
    return U[:, left > max(1 - threshold, 1e-12) * (R * R).sum()]


class Projected(Linear):
    """The same weights as `layer`, but their gradient has no part in the basis `M`."""

    ready: Array | None = None  # `project(x)` of the present batch, if that is known already

    def __init__(self, layer: Layer, M: Array) -> None:
        self.params, self.M, self.inputs = layer.params, M, layer.params["W"].shape[1]
        self.protected = self._along_basis()

    def project(self, x: Array) -> Array:
        """Return A - A M Mᵀ for the inputs A, which are `x` and any bias's 1."""
        A = _with_ones(x) if "b" in self.params else x
        return A - (A @ self.M) @ self.M.T

    def param_grads(self, dy: Array, x: Cache) -> Grads:
        return self._outer(dy, self.project(x) if self.ready is None else self.ready)

    def undo_change_along_basis(self) -> None:
        """Make W M what it was when the task began. That projects the optimiser's whole update."""
        change = self._along_basis() - self.protected
        for name, part in self._outer(change.T, self.M.T).items():
            self.params[name] -= part

    def _outer(self, dy: Array, A: Array) -> Grads:
        """Return dyᵀ A, as a part for W and, from A's last column, a part for b."""
        parts = {"W": dy.T @ A[:, : self.inputs]}
        return parts | {"b": dy.T @ A[:, -1]} if "b" in self.params else parts

    def _along_basis(self) -> Array:
        along = self.params["W"] @ self.M[: self.inputs]
        return along + self.params["b"][:, None] * self.M[-1] if "b" in self.params else along


def _with_ones(x: Array) -> Array:
    xp = array_module(x)
    return xp.concatenate([x, xp.ones((len(x), 1), dtype=x.dtype)], axis=1)


def _changes_data(hook: Hook) -> bool:
    return hook.acts_on_steps or overrides(hook, "before_epoch")


def _linear_layers(model: Model) -> dict[str, Layer]:
    """A task's own head or input layer needs no protection, since no other task trains it."""
    return {name: layer for name, layer in shared_layers(model).walk() if type(layer) is Linear}
