"""Residual blocks, read as Euler's method.

Euler's method follows dz/dt = f(t, z) from time 0 to T in N steps of h = T / N:

    z ← z + h · f(tₙ, z)

A residual block is one such step, with a small network fₙ in the place of f(tₙ, ·).
"""

from collections.abc import Sequence

from minicl.backend import Array
from minicl.edits import is_original
from minicl.errors import InputError, require, require_choice, require_positive
from minicl.nn.layers import Cache, Grads, Layer, Sequential
from minicl.nn.parameters import prefixed


class Residual(Layer):
    """A residual block: it adds the output of the layer `f`, times the step `h`, to its input z.

        y = z + h · f(z)        dz = dy + f.backward(h · dy)

    If f changes the shape, a `shortcut` layer must do the same to z: y = shortcut(z) + h · f(z).
    """

    def __init__(self, f: Layer, h: float = 1.0, shortcut: Layer | None = None) -> None:
        require_positive("the step h", h)
        self.children = {"f": f, "shortcut": shortcut or Sequential([])}
        self.h = float(h)

    @property
    def f(self) -> Layer:
        """The block's function."""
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
        if not is_original(self, "forward"):  # then only `forward` knows what to compute
            return super().__call__(z)
        return self._step(self.children["shortcut"](z), self.f(z))  # which keeps no caches

    def inputs_of(self, name: str, z: Array) -> Array:
        branch, _, rest = name.partition(".")
        require_choice("a part of a residual block", branch, self.children)
        return self.children[branch].inputs_of(rest, z) if rest else z

    def _step(self, z: Array, velocity: Array) -> Array:
        if velocity.shape != z.shape:  # the sum might broadcast, and so hide the mistake
            raise InputError(
                f"f gives shape {velocity.shape}, which cannot be added to {z.shape}; "
                "give the block a shortcut that changes the shape as f does"
            )
        return z + self.h * velocity


class Branch(Sequential):
    """The layers of a block's function f. Under row masks, `mask` says which mask they use.

    A copy keeps that number. So when a block is cloned, each task uses the same units in both.
    """

    mask: int | None = None


class Stage(Sequential):
    """A chain of residual blocks, one for each layer in `fs`. They take z from time 0 to `T`.

    An `entry` block may come first, to change the shape. It counts towards the stage's `depth`,
    but it is no step of the ODE, and keeps its own h.
    """

    def __init__(self, fs: Sequence[Layer], T: float = 1.0, entry: Residual | None = None) -> None:
        require_positive("the time T", T)
        super().__init__({"entry": entry} if entry else {})
        self.T = float(T)
        self.set_functions(fs)

    def set_functions(self, fs: Sequence[Layer]) -> None:
        """Replace the blocks by one for each layer in `fs`, each with the step T / len(fs)."""
        require(len(fs) > 0, "a stage needs at least one block that keeps the shape")
        entry = {name: block for name, block in self.children.items() if name == "entry"}
        blocks = {f"block{n}": Residual(f, self.T / len(fs)) for n, f in enumerate(fs)}
        self.children = entry | blocks

    @property
    def fs(self) -> list[Layer]:
        """The function of each block, without the entry block's."""
        return [block.children["f"] for name, block in self.children.items() if name != "entry"]

    @property
    def h(self) -> float:
        """The step of each block, without the entry block's."""
        return self.T / len(self.fs)

    @property
    def depth(self) -> int:
        """The number of blocks."""
        return len(self.children)


def stages(network: Layer) -> dict[str, Stage]:
    """Return every `Stage` in `network`, by name."""
    return {name: layer for name, layer in network.walk() if isinstance(layer, Stage)}
