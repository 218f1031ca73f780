"""Dropout (Srivastava et al., 2014). It is also the pattern for a random layer of your own."""

from minicl.backend import Array
from minicl.errors import require
from minicl.nn.layers import Cache, Grads, Layer
from minicl.nn.mode import is_training, random_like


class Dropout(Layer):
    """In training, sets each element to 0 with probability `p`. In prediction, does nothing.

    The elements that stay are divided by 1 - p, so that the mean of y is x in both cases.
    """

    def __init__(self, p: float = 0.5) -> None:
        require(0 <= p < 1, f"dropout is a probability, at least 0 and below 1, not {p}")
        self.p = float(p)

    def forward(self, x: Array) -> tuple[Array, Cache]:
        if not is_training():
            return x, 1
        factor = (random_like(x) >= self.p).astype(x.dtype) / (1 - self.p)  # 0 or 1 / (1 - p)
        return x * factor, factor

    def backward(self, dy: Array, factor: Cache) -> tuple[Array, Grads]:
        return dy * factor, {}
