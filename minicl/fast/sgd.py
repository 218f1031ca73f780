"""Deferred SGD: exactly plain SGD, with the first layer's work done several batches at a time.

A step on a wide layer reads and rewrites all of W for little arithmetic, so it waits on memory.
But the first layer's inputs are known in advance. Take a block of batches X₁ ... Xₖ, and let Gⱼ
be the gradient at that layer's output in step j. Step i would see the weights

    Wᵢ = W - lr Σ_{j<i} Gⱼᵀ Xⱼ,   and so compute   Xᵢ Wᵢᵀ = Xᵢ Wᵀ - lr Σ_{j<i} (Xᵢ Xⱼᵀ) Gⱼ.

So one large product gives every Xᵢ Wᵀ, each step adds a small correction, and a second large
product applies all k updates. W passes through memory twice a block, instead of twice a step.
"""

from minicl.backend import Array
from minicl.fast.step import Ops, UpperLayers, Weights


def sgd_epoch(
    ops: Ops, layers: list[Weights], lr: float, x: Array, y: Array, order: Array, batch_size: int
) -> Array:
    xp, (W, b) = ops.xp, layers[0]
    width, inputs = W.shape
    block = batch_size * max(1, ops.block_size(width) // batch_size)

    # The bias becomes the weight of one more input, which is always 1. BLAS likes rows whose
    # length is a multiple of 4, so any further columns are 0.
    columns = (inputs + 4) // 4 * 4
    first = Weights(xp.zeros((width, columns), x.dtype), None)
    X_block, Z_block = xp.zeros((block, columns), x.dtype), xp.empty((block, width), x.dtype)
    first.W[:, :inputs] = W
    if b is not None:
        first.W[:, inputs], X_block[:, inputs] = b, 1
    upper = UpperLayers(ops, [first, *layers[1:]], y[order], batch_size)

    for start in range(0, len(order), block):
        examples = order[start : start + block]
        X, Z = X_block[: len(examples)], Z_block[: len(examples)]
        X[:, :inputs] = x.take(examples, axis=0)
        ops.gemm(X, first.W.T, Z)
        if len(X) > batch_size:
            gram = xp.empty((len(X), len(X)), x.dtype)
            ops.gemm(X, X.T, gram)  # every Xᵢ Xⱼᵀ
        for step, i in enumerate(range(0, len(X), batch_size)):
            if step > 0:
                # Corrections too are cheaper in bulk. With s the largest power of 2 dividing the
                # step's number, the last s batches correct the next s. That covers each pair
                # j < i once and in time, as in a merge sort: 0→1, 01→23, 2→3, 0123→4567, ...
                rows = (step & -step) * batch_size
                done, coming = slice(i - rows, i), slice(i, i + rows)
                ops.gemm(gram[coming, done], Z[done], Z[coming], scale=-lr, keep=1)
            upper.step(Z[i : i + batch_size], start + i, lr)  # turns these rows of Z into Gᵢ
        ops.sgd(Z, X, first, lr)

    W[...] = first.W[:, :inputs]
    if b is not None:
        b[...] = first.W[:, inputs]
    return upper.mean_loss()
