"""Residual blocks, read as Euler's method.

Euler's method follows dz/dt = f(t, z) from time 0 to T in N steps of h = T / N:

    z ← z + h · f(tₙ, z)

A residual block is one such step, with a small network fₙ in the place of f(tₙ, ·).
"""

from collections.abc import Sequence

from minicl.backend import Array
from minicl.errors import InputError, require, require_positive
from minicl.nn.layers import Cache, Grads, Layer, Sequential, prefixed


class Residual(Layer):
    """y = z + h · f(z), and so dz = dy + f.backward(h · dy).

    If f changes the shape, a `shortcut` layer must do the same to z: y = shortcut(z) + h · f(z).
    """

    def __init__(self, f: Layer, h: float = 1.0, shortcut: Layer | None = None) -> None:
        require_positive("the step h", h)
        self.children = {"f": f, "shortcut": shortcut or Sequential([])}
        self.h = float(h)

    @property
    def f(self) -> Layer:
        return self.children["f"]

    def forward(self, z: Array) -> tuple[Array, Cache]:
        velocity, f_cache = self.f.forward(z)
        skipped, shortcut_cache = self.children["shortcut"].forward(z)
        return self._step(skipped, velocity), (f_cache, shortcut_cache)

    def backward(self, dy: Array, cache: Cache) -> tuple[Array, Grads]:
        f_cache, shortcut_cache = cache
        through_f, f_grads = self.f.backward(self.h * dy, f_cache)
        around_f, shortcut_grads = self.children["shortcut"].backward(dy, shortcut_cache)
        return around_f + through_f, prefixed("f", f_grads) | prefixed("shortcut", shortcut_grads)

    def __call__(self, z: Array) -> Array:
        return self._step(self.children["shortcut"](z), self.f(z))

    def _step(self, z: Array, velocity: Array) -> Array:
        if velocity.shape != z.shape:  # the sum might broadcast, and so hide the mistake
            raise InputError(
                f"f gives shape {velocity.shape}, which cannot be added to {z.shape}; "
                "give the block a shortcut that changes the shape as f does"
            )
        return z + self.h * velocity


class Stage(Sequential):
    """One block for each function in `fs`. Together they take z from time 0 to T.

    An `entry` block may come first, to change the shape. It counts towards the stage's `depth`,
    but it is no step of the ODE, and keeps its own h.
    """

    def __init__(self, fs: Sequence[Layer], T: float = 1.0, entry: Residual | None = None) -> None:
        require_positive("the time T", T)
        super().__init__({"entry": entry} if entry else {})
        self.T = float(T)
        self.set_functions(fs)

    def set_functions(self, fs: Sequence[Layer]) -> None:
        require(len(fs) > 0, "a stage needs at least one block that keeps the shape")
        entry = {name: block for name, block in self.children.items() if name == "entry"}
        blocks = {f"block{n}": Residual(f, self.T / len(fs)) for n, f in enumerate(fs)}
        self.children = entry | blocks

    @property
    def fs(self) -> list[Layer]:
        return [block.children["f"] for name, block in self.children.items() if name != "entry"]

    @property
    def h(self) -> float:
        return self.T / len(self.fs)

    @property
    def depth(self) -> int:
        """The number of blocks."""
        return len(self.children)


def stages(network: Layer) -> dict[str, Stage]:
    """Every stage of a network, by name."""
    return {name: layer for name, layer in network.walk() if isinstance(layer, Stage)}
