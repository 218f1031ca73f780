"""Keeping track of a network's arrays: listing, copying, moving and printing them.

There is no mathematics here. Every `Layer` inherits these methods.
"""

from __future__ import annotations

import copy
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from functools import cached_property
from types import ModuleType
from typing import TYPE_CHECKING, TypeVar, cast

from numpy.typing import DTypeLike

from minicl.backend import Array, to_backend
from minicl.nn.printing import describe_layer

if TYPE_CHECKING:
    from minicl.nn.layers import Layer

T = TypeVar("T", bound="ParameterTree")


class ParameterTree:
    """A layer's own arrays, and the layers within it. Each of the three tables starts empty."""

    @cached_property
    def params(self) -> dict[str, Array]:
        """The layer's own parameters, by name."""
        return {}

    @cached_property
    def buffers(self) -> dict[str, Array]:
        """The layer's own arrays that no gradient trains, such as running statistics."""
        return {}

    @cached_property
    def children(self) -> dict[str, Layer]:
        """The layers that this one is made of, by name."""
        return {}

    def parameters(self) -> dict[str, Array]:
        """Return every parameter, the children's too, by names such as "head.W". Not copies."""
        found = dict(self.params)
        for name, child in self.children.items():
            found |= prefixed(name, child.parameters())
        return found

    def arrays(self) -> dict[str, Array]:
        """Return every parameter and every buffer, by name: all that a saved network holds."""
        found = {**self.params, **self.buffers}
        for name, child in self.children.items():
            found |= prefixed(name, child.arrays())
        return found

    def walk(self, name: str = "") -> Iterator[tuple[str, Layer]]:
        """Yield this layer, called `name`, and then every layer within it, each with its name."""
        yield name, cast("Layer", self)
        for key, child in self.children.items():
            yield from ParameterTree.walk(child, f"{name}.{key}" if name else key)

    def wrap(self, wrapper: Callable[[Layer], Layer]) -> Layer:
        """Make a network with the same arrays, in which each innermost layer is `wrapper(it)`."""
        twin = cast("Layer", copy.copy(self))
        twin.children = {name: child.wrap(wrapper) for name, child in self.children.items()}
        return twin if self.children else wrapper(twin)

    def replacing(self: T, layers: Mapping[str, Layer]) -> T:
        """Make a network with the same arrays, in which the `layers` take the places so named."""
        twin = copy.copy(self)
        twin.children = dict(self.children)
        for name, layer in layers.items():
            child, _, rest = name.partition(".")
            twin.children[child] = twin.children[child].replacing({rest: layer}) if rest else layer
        return twin

    def to(self: T, xp: ModuleType) -> T:
        """Move the arrays to the back end `xp`, NumPy or CuPy. Returns this same layer."""
        return self._convert(lambda p: to_backend(p, xp))

    def astype(self: T, dtype: DTypeLike) -> T:
        """Change the arrays' precision to `dtype`. Returns this same layer."""
        return self._convert(lambda p: p.astype(dtype, copy=False))

    def copy(self: T) -> T:
        """Make a copy that shares no memory with this layer."""
        return copy.deepcopy(self)

    def _convert(self: T, convert: Callable[[Array], Array]) -> T:
        self.params = {name: convert(p) for name, p in self.params.items()}
        self.buffers = {name: convert(buffer) for name, buffer in self.buffers.items()}
        for child in self.children.values():
            child._convert(convert)
        return self

    def __repr__(self) -> str:
        return describe_layer(cast("Layer", self))


def prefixed(prefix: str, arrays: Mapping[str, Array]) -> dict[str, Array]:
    """Put `prefix` before each name: with "head", {"W": ...} becomes {"head.W": ...}."""
    return {f"{prefix}.{name}": array for name, array in arrays.items()}


def remember_buffers(network: Layer) -> Callable[[], None]:
    """Copy all buffers of `network`. Returns a function that puts them back, as often as needed."""
    tables = [layer.buffers for _, layer in network.walk()]
    kept = [(table, name, b, copy.deepcopy(b)) for table in tables for name, b in table.items()]

    def restore() -> None:
        for table, name, buffer, values in kept:
            if table[name] is not buffer:
                table[name] = buffer
            if getattr(buffer, "ndim", 0):
                buffer[...] = values

    return restore


@contextmanager
def keeping_buffers(network: Layer) -> Iterator[None]:
    """Put all buffers back afterwards, in case a layer updates its own even in prediction."""
    restore = remember_buffers(network)
    try:
        yield
    finally:
        restore()
