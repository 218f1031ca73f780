"""Deferred SGD: exactly plain SGD, with the first layer's work done several batches at a time.

A step on a wide layer reads and rewrites all of W for little arithmetic, so it waits on memory.
But the first layer's inputs are known in advance. Take a block of batches X₁ ... Xₖ, and let Gⱼ
be the gradient at that layer's output in step j. Step i would see the weights

    Wᵢ = W - lr Σ_{j<i} Gⱼᵀ Xⱼ,   and so compute   Xᵢ Wᵢᵀ = Xᵢ Wᵀ - lr Σ_{j<i} (Xᵢ Xⱼᵀ) Gⱼ.

So one large product gives every Xᵢ Wᵀ, each step adds a small correction, and a second large
product applies all k updates. W passes through memory twice a block, instead of twice a step.
"""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager

from minicl.backend import Array, array_module
from minicl.fast.step import Ops, UpperLayers, Weights


def sgd_epoch(
    ops: Ops,
    layers: list[Weights],
    lr: float | Sequence[float],
    x: Array,
    y: Array,
    order: Array,
    batch_size: int,
) -> Array:
    """Train for one epoch. `lr` is one rate for all the `layers`, or a list with one for each."""
    rates = lr if isinstance(lr, Sequence) else [lr] * len(layers)
    xp, (width, inputs) = ops.xp, layers[0].W.shape
    block = batch_size * max(1, ops.block_size(width) // batch_size)
    with _bias_as_weight(layers[0]) as first:
        upper = UpperLayers(ops, [first, *layers[1:]], y[order], batch_size)
        X_block = xp.zeros((block, first.W.shape[1]), x.dtype)
        X_block[:, inputs] = layers[0].b is not None
        Z_block = xp.empty((block, width), x.dtype)

        for start in range(0, len(order), block):
            examples = order[start : start + block]
            X, Z = X_block[: len(examples)], Z_block[: len(examples)]
            X[:, :inputs] = x.take(examples, axis=0)
            ops.gemm(X, first.W.T, Z)  # every Xᵢ Wᵀ
            _steps(ops, upper, X, Z, start, batch_size, rates)  # which turn Z into the Gᵢ
            ops.sgd(Z, X, first, rates[0])  # every update
    return upper.mean_loss()


def _steps(
    ops: Ops,
    upper: UpperLayers,
    X: Array,
    Z: Array,
    start: int,
    batch_size: int,
    rates: Sequence[float],
) -> None:
    if len(X) > batch_size:
        gram = ops.xp.empty((len(X), len(X)), X.dtype)
        ops.gemm(X, X.T, gram)  # every Xᵢ Xⱼᵀ
    for step, i in enumerate(range(0, len(X), batch_size)):
        if step > 0:
            # Corrections too are cheaper in bulk. With s the largest power of 2 that divides the
            # step's number, the last s batches correct the next s. That covers each pair j < i
            # once and in time, as in a merge sort: 0→1, 01→23, 2→3, 0123→4567, ...
            rows = (step & -step) * batch_size
            done, coming = slice(i - rows, i), slice(i, i + rows)
            ops.gemm(gram[coming, done], Z[done], Z[coming], scale=-rates[0], keep=1)
        upper.step(Z[i : i + batch_size], start + i, rates)


@contextmanager
def _bias_as_weight(layer: Weights) -> Iterator[Weights]:
    """Lend out [W b 0...]: a bias is the weight of one more input, which is always 1.

    The zeros make a row's length a multiple of 4, which BLAS prefers.
    """
    W, b = layer
    width, inputs = W.shape
    joined = array_module(W).zeros((width, (inputs + 4) // 4 * 4), W.dtype)
    joined[:, :inputs] = W
    if b is not None:
        joined[:, inputs] = b
    try:
        yield Weights(joined, None)
    finally:  # also after Ctrl-C, or this layer would be an epoch behind the others
        W[...] = joined[:, :inputs]
        if b is not None:
            b[...] = joined[:, inputs]
