"""Deferred SGD with momentum μ and weight decay λ. Read `sgd.py` first.

A step with the gradient g is linear in the weights W, the velocity V and g:

    V ← μ V + g + λ W     that is     ⎡W⎤ ← A ⎡W⎤ + ⎡-lr⎤ g     with  A = ⎡1 - lr λ   -lr μ⎤
    W ← W - lr V                      ⎣V⎦     ⎣V⎦   ⎣  1⎦                 ⎣       λ       μ⎦

So after i steps, the block's first W and V have been multiplied by Aⁱ, and the gradient of step j
by Aⁱ⁻¹⁻ʲ (-lr, 1). Those are only numbers. The products are the ones of plain deferred SGD, with a
factor for each batch. But the large ones are now needed for V too, which doubles the arithmetic.

Multiplying all of W and V by A is deferred as well. What is stored is n steps behind, and the true
W and V are Aⁿ times that. A gradient is therefore multiplied by A⁻ⁿ before it is added.
"""

from collections.abc import Sequence
from functools import partial
from typing import NamedTuple

import numpy as np
from numpy.linalg import matrix_power

from minicl.backend import Array
from minicl.fast.batches import Batches
from minicl.fast.sgd import PlainSGD
from minicl.fast.step import Ops, UpperLayers, Weights, linear_names, weights_of
from minicl.fast.threads import row_pieces
from minicl.nn import SGD, Layer, Optimizer

MOST_BEHIND = 64  # steps
MOST_STRETCH = 20  # A⁻ⁿ also enlarges rounding errors, so it may not grow past this


class Factors(NamedTuple):
    """The numbers for one block. Each is repeated for the examples of its batch."""

    at_start: Array  # the shares of the stored W and V in the weights of each step
    between: Array  # [i, j]: the share of gradient j in the weights of step i, where j < i
    at_end: Array  # the shares of each gradient in the stored W and V
    waits: bool  # whether the multiplication by Aⁿ may still wait after this block


class MomentumSGD(PlainSGD):
    """Trains `network` as the `optimizer` does, whose `rule` has momentum or weight decay.

    `rates` has a learning rate for each layer. The optimiser itself moves the upper layers.
    """

    def __init__(
        self, ops: Ops, network: Layer, optimizer: Optimizer, rule: SGD, rates: Sequence[float]
    ) -> None:
        super().__init__(ops, weights_of(network), [0.0] * len(rates))
        self.optimizer, self.names = optimizer, linear_names(network)
        self.params = network.parameters()
        lr, mu, decay = rates[0], rule.momentum, rule.weight_decay
        count = 2 if mu else 1  # without momentum, no step reads V
        self.A = np.array([[1 - lr * decay, -lr * mu], [decay, mu]])[:count, :count]
        self.push = np.array([-lr, 1])[:count]
        self.behind, self._known = 0, dict[tuple[int, int, int], Factors]()
        if mu:
            W, b = self.layers[0]
            V = self._velocity(rule, "W", W)
            self.matrices.append(Weights(V, None if b is None else self._velocity(rule, "b", b)))

    def _velocity(self, rule: SGD, key: str, param: Array) -> Array:
        """It is the optimiser's own, so that this routine and the reference can take turns."""
        state = rule.state.setdefault(f"{self.names[0]}.{key}", {})
        if "v" not in state:
            state["v"] = self.ops.xp.zeros_like(param)
        return state["v"]

    def steps_a_block(self, size: int) -> int:
        """Twice the arithmetic is worth it only with a longer block, of at least four steps."""
        steps = super().steps_a_block(size)
        return steps if steps >= 4 or len(self.A) == 1 else 1

    def train(self, epoch: list[Batches]) -> Array:
        try:
            return super().train(epoch)
        finally:
            for arrays in zip(*self.matrices, strict=True):  # the weights, and then the biases
                if self.behind and arrays[0] is not None:
                    _multiply(matrix_power(self.A, self.behind), arrays)

    def first_outputs(self, X: Array, Z: Array, size: int) -> None:
        key = self.behind, len(X) // size, size
        if key not in self._known:  # they repeat, so few of them have to go to a GPU
            self._known[key] = self._factors(*key)
        self.factors = self._known[key]
        for i, matrix in enumerate(self.rows.in_use):
            self.ops.gemm(self.factors.at_start[i] * X, matrix, Z, keep=i)

    def correct(self, Z: Array, overlaps: Array, G: Array) -> None:
        overlaps *= self.factors.between[len(G) : len(G) + len(Z), : len(G)]  # only i - j matters
        self.ops.gemm(overlaps, G, Z, keep=1)

    def step(self, upper: UpperLayers, Z: Array, number: int) -> None:
        dz = upper.step(Z, number, self.rates)
        self._optimise(self.names[1:], dz[1:], upper.h)

    def update_first(self, X: Array, G: Array, size: int) -> None:
        self.behind += len(X) // size
        if not self.factors.waits:  # all the rows: the weights of a blank pixel move too
            _multiply(matrix_power(self.A, self.behind), self.rows.all)
            self.behind = 0
        for factors, matrix in zip(self.factors.at_end, self.rows.in_use, strict=True):
            self.ops.gemm((factors * X).T, G, matrix, keep=1)

    def update_now(self, dz: list[Array], inputs: list[Array]) -> None:
        self._optimise(self.names, dz, inputs)

    def _factors(self, behind: int, steps: int, size: int) -> Factors:
        powers = [np.eye(len(self.A))]
        for _ in range(behind + steps):
            powers.append(self.A @ powers[-1])
        pushes = np.array(powers[:steps]) @ self.push  # what a gradient has done, i steps later
        step = np.arange(steps).repeat(size)  # of each example
        # The entries of a 2 by 2 inverse are those of the matrix, over its determinant.
        safe = abs(powers[-1]).max() < MOST_STRETCH * min(1, abs(np.linalg.det(powers[-1])))
        waits = bool(safe) and behind + steps <= MOST_BEHIND
        undo = np.linalg.inv(powers[-1]) if waits else powers[0]
        at_start = np.array(powers)[behind + step, 0].T[:, :, None]
        between = pushes[step[:, None] - 1 - step, 0]
        at_end = (undo @ pushes[steps - 1 - step].T)[:, :, None]
        send = partial(self.ops.xp.asarray, dtype=self.layers[0].W.dtype)
        return Factors(send(at_start), send(between), send(at_end), waits)

    def _optimise(self, names: list[str], dz: list[Array], inputs: list[Array]) -> None:
        """Give the optimiser the gradients of the layers with those `names`."""
        grads, empty = {}, self.ops.xp.empty
        for name, dy, x in zip(names, dz, inputs, strict=True):
            grads[f"{name}.W"] = dW = empty((dy.shape[1], x.shape[1]), x.dtype)
            self.ops.gemm(dy.T, x, dW)
            if f"{name}.b" in self.params:
                grads[f"{name}.b"] = db = empty(dy.shape[1], x.dtype)
                self.ops.column_sums(dy, db)
        self.optimizer.step(self.params, grads)


def _multiply(matrix: Array, arrays: Sequence[Array]) -> None:
    """(W, V) ← `matrix` (W, V), in place. Without momentum, `arrays` holds only W."""
    for rows in row_pieces(arrays[0]):
        pieces = [array[rows] for array in arrays]
        sums = [sum(a * p for a, p in zip(row, pieces, strict=True)) for row in matrix.tolist()]
        for piece, total in zip(pieces, sums, strict=True):
            piece[...] = total
