"""Deferred SGD: exactly plain SGD, with the first layer's work done several batches at a time.

A step on a wide layer reads and rewrites all of W for little arithmetic, so it waits on memory.
But the first layer's inputs are known in advance. Take a block of batches X₁ ... Xₖ, and let Gⱼ
be the gradient at that layer's output in step j. Step i would see the weights

    Wᵢ = W - lr Σ_{j<i} Gⱼᵀ Xⱼ,   and so compute   Xᵢ Wᵢᵀ = Xᵢ Wᵀ - lr Σ_{j<i} (Xᵢ Xⱼᵀ) Gⱼ.

So one large product gives every Xᵢ Wᵀ, each step adds a small correction, and a second large
product applies all k updates. W passes through memory twice a block, instead of twice a step.
"""

from collections.abc import Sequence

from minicl.backend import Array
from minicl.fast.batches import Batches
from minicl.fast.pixels import PixelRows
from minicl.fast.step import Ops, UpperLayers, Weights, step_by_step

FEWEST_STEPS = 16  # in an epoch. A shorter one would not win back the time to make `PixelRows`.


class PlainSGD:
    """Trains the `layers` with plain SGD. `rates` has a learning rate for each."""

    def __init__(self, ops: Ops, layers: list[Weights], rates: Sequence[float]) -> None:
        self.ops, self.layers, self.rates, self.lr = ops, layers, rates, rates[0]
        self.matrices = [layers[0]]  # all that has the shape of the first layer

    def train(self, epoch: list[Batches]) -> Array:
        """Train for one `epoch`, and return the mean loss."""
        ops, full = self.ops, epoch[0]
        block = self.steps_a_block(full.size)
        if block < 2 or full.steps < FEWEST_STEPS:
            return step_by_step(ops, self.layers, epoch, self.rates, self.update_now)

        losses, without_bias = [], Weights(self.layers[0].W, None)  # `PixelRows` has the bias
        with PixelRows(self.matrices, full.inputs(0, block)) as self.rows:
            for batches in epoch:
                upper = UpperLayers(ops, [without_bias, *self.layers[1:]], batches)
                for start in range(0, batches.steps, block):
                    self.train_block(upper, self.rows.arrange(batches.inputs(start, block)), start)
                losses.append(upper.loss())
        return sum(losses[1:], start=losses[0])

    def train_block(self, upper: UpperLayers, X: Array, start: int) -> None:
        """Take the steps whose batches are in `X`. The first of them has the number `start`."""
        size, Z = upper.batches.size, self.rows.outputs[: len(X)]
        self.first_outputs(X, Z, size)
        for step, i in enumerate(range(0, len(X), size)):
            if step > 0:
                # Corrections too are cheaper in bulk. With s the largest power of 2 that divides
                # the step's number, the last s batches correct the next s. That covers each pair
                # j < i once and in time, as in a merge sort: 0→1, 01→23, 2→3, 0123→4567, ...
                rows = (step & -step) * size
                done, coming = slice(i - rows, i), slice(i, i + rows)
                overlaps = self.ops.xp.empty((len(X[coming]), rows), X.dtype)
                self.ops.gemm(X[coming], X[done].T, overlaps)  # each Xᵢ Xⱼᵀ
                self.correct(Z[coming], overlaps, Z[done])
            self.step(upper, Z[i : i + size], start + step)  # which turns this Zᵢ into Gᵢ
        self.update_first(X, Z, size)

    # The optimiser's part. `momentum.py` has another form of each of these.

    def steps_a_block(self, size: int) -> int:
        """Return how many batches of that `size` to take at a time."""
        return self.ops.block_size(len(self.layers[0].W)) // size

    def first_outputs(self, X: Array, Z: Array, size: int) -> None:
        """Zᵢ ← Xᵢ Wᵀ, for all the batches of `size` in X."""
        self.ops.gemm(X, self.rows.in_use[0], Z)

    def correct(self, Z: Array, overlaps: Array, G: Array) -> None:
        """Zᵢ ← Zᵢ - lr Σⱼ (Xᵢ Xⱼᵀ) Gⱼ, where the steps j come just before the steps i."""
        self.ops.gemm(overlaps, G, Z, -self.lr, keep=1)

    def step(self, upper: UpperLayers, Z: Array, number: int) -> None:
        """Go forward and back from `Z`, and move the upper layers."""
        upper.step(Z, number, self.rates)

    def update_first(self, X: Array, G: Array, size: int) -> None:
        """Wᵀ ← Wᵀ - lr Σⱼ Xⱼᵀ Gⱼ"""
        self.ops.gemm(X.T, G, self.rows.in_use[0], -self.lr, keep=1)

    def update_now(self, dz: list[Array], inputs: list[Array]) -> None:
        """Finish a step that is not deferred."""
        self.ops.sgd(dz[0], inputs[0], self.layers[0], self.lr)
