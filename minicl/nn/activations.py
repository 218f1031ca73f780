"""Activations: one function φ applied to every element, so that dx = dy · φ'(x)."""

import math

from minicl.backend import Array, array_module
from minicl.errors import require
from minicl.nn.layers import Cache, Grads, Layer


class Activation(Layer):
    """A layer that applies one function φ to each element. Subclass this for a φ of your own."""

    lipschitz: float  # the steepest slope k, so that |φ(a) - φ(b)| ≤ k |a - b|


class ReLU(Activation):
    """The rectifier, which sets negative values to 0: φ(x) = max(x, 0). φ' is 1 where x > 0."""

    lipschitz = 1.0

    def forward(self, x: Array) -> tuple[Array, Cache]:
        return array_module(x).maximum(x, 0), x

    def backward(self, dy: Array, x: Cache) -> tuple[Array, Grads]:
        return dy * (x > 0), {}


class LeakyReLU(Activation):
    """A ReLU that keeps a little of negative values: φ(x) = `slope` · x there, and else x."""

    def __init__(self, slope: float = 0.01) -> None:
        require(math.isfinite(slope), f"slope must be a finite number, not {slope}")
        self.slope = float(slope)
        self.lipschitz = max(1.0, abs(self.slope))

    def forward(self, x: Array) -> tuple[Array, Cache]:
        return array_module(x).where(x > 0, x, self.slope * x), x

    def backward(self, dy: Array, x: Cache) -> tuple[Array, Grads]:
        return array_module(x).where(x > 0, dy, self.slope * dy), {}


class Tanh(Activation):
    """Squashes values into (-1, 1): φ(x) = tanh x, and φ' = 1 - φ²."""

    lipschitz = 1.0

    def forward(self, x: Array) -> tuple[Array, Cache]:
        y = array_module(x).tanh(x)
        return y, y

    def backward(self, dy: Array, y: Cache) -> tuple[Array, Grads]:
        return dy * (1 - y * y), {}


class Sigmoid(Activation):
    """Squashes values into (0, 1): φ(x) = 1 / (1 + e⁻ˣ), and φ' = φ (1 - φ)."""

    lipschitz = 0.25

    def forward(self, x: Array) -> tuple[Array, Cache]:
        y = (1 + array_module(x).tanh(x / 2)) / 2  # the same function, but it cannot overflow
        return y, y

    def backward(self, dy: Array, y: Cache) -> tuple[Array, Grads]:
        return dy * y * (1 - y), {}


def sigmoid(x: Array) -> Array:
    """Return 1 / (1 + e⁻ˣ), for where no backward pass is needed."""
    return Sigmoid().forward(x)[0]


ACTIVATIONS: dict[str, type[Activation]] = {
    "relu": ReLU,
    "leaky-relu": LeakyReLU,
    "tanh": Tanh,
    "sigmoid": Sigmoid,
}
