"""What `print` shows of a layer, a model or an optimiser."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from minicl.nn.layers import Layer
    from minicl.nn.optimizers import Optimizer

LONG_LIST = 12  # layers


def settings_of(thing: object) -> dict[str, Any]:
    """Return the public attributes of `thing` that are numbers or flags, such as `p` or `lr`."""
    attributes = vars(thing).items()
    return {k: v for k, v in attributes if isinstance(v, int | float) and not k.startswith("_")}


def describe_layer(layer: Layer, shorten: bool = False) -> str:
    """Write a line for `layer`, and an indented one for each layer within it.

    With `shorten`, a long list of layers shows only its first two and its last.
    """
    parts = [f"{name} {getattr(p, 'shape', p)}" for name, p in layer.params.items()]
    parts += [f"{name}={_short(value)}" for name, value in settings_of(layer).items()]
    if (masks := getattr(layer, "masks", None)) is not None:
        parts.append(repr(masks))
    title = type(layer).__name__ + (f"({', '.join(parts)})" if parts else "")
    count = sum(getattr(p, "size", 1) for p in layer.parameters().values())
    lines = [f"{title}: {count:,} parameters" if count else title]
    room = max(map(len, layer.children), default=0)
    rows = [f"{name:{room}}  {child!r}" for name, child in layer.children.items()]
    if shorten and len(rows) > LONG_LIST:
        rows[2:-1] = [f"... {len(rows) - 3:,} more"]
    return "\n  ".join(lines + "\n".join(rows).splitlines())


def describe_optimizer(optimizer: Optimizer) -> str:
    """Write a line with the settings, and one for each parameter for which it keeps arrays."""
    numbers = {k: v for k, v in vars(optimizer).items() if isinstance(v, int | float | tuple)}
    settings = ", ".join(f"{name}={_short(value)}" for name, value in numbers.items())
    lines, count = [], 0
    for name, state in optimizer.state.items():
        if arrays := {key: value for key, value in state.items() if getattr(value, "ndim", 0)}:
            lines.append(f"{name}  " + ", ".join(f"{k} {v.shape}" for k, v in arrays.items()))
            count += max(array.size for array in arrays.values())
    title = f"{type(optimizer).__name__}({settings})"
    return "\n  ".join([f"{title}: state for {count:,} parameters" if count else title, *lines])


def _short(value: object) -> str:
    return f"{value:g}" if isinstance(value, float) else str(value)
