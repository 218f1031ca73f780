"""Scaling a block's weights, in the place of its step h.

A block adds h · f(z). So when N blocks become N⁺, either h or f has to shrink by c = N / N⁺:

    h            h becomes c · h, as in the theory
    last-layer   h stays, and the last layer of f is multiplied by c
    sqrt         h stays, and both layers of f are multiplied by √c, as in the authors' code

All three give the same function, but they do not learn alike afterwards. A smaller h makes the
gradient of f smaller, and also what a change of f does. So f then learns at c² of its old rate.
"""

from itertools import dropwhile

from minicl.errors import require
from minicl.nn import BatchNorm, Conv2d, Layer, Linear, ReLU, Sequential

SCALINGS = ("h", "last-layer", "sqrt")


def scale(f: Layer, c: float, scaling: str) -> dict[str, float]:
    """Make `f` into `c` · f, in place. Returns the factor of each changed array, by its name."""
    factors = {name: c**power for name, power in powers_of(f, scaling).items()} if c != 1 else {}
    for name, array in f.arrays().items():
        if name in factors:
            array *= factors[name]
    return factors


def powers_of(f: Layer, scaling: str) -> dict[str, float]:
    """To make f into c · f, multiply each of these arrays by c to the power that is given."""
    name, last = _last_layer(f)
    powers = {f"{name}.{key}".lstrip("."): 1.0 for key in last.params}
    if scaling != "sqrt":
        return powers

    # After the first layer everything is √c times as large, and ReLU passes that factor on. So
    # does batch norm, if γ, β and its running mean get it too. Its variance is a square: it gets c.
    for layer in _from_first_layer(f)[:-1]:
        powers |= {f"{layer}.{key}": 0.5 for key in f.children[layer].arrays()}
    powers |= {name: 1.0 for name in powers if name.endswith(".var")}
    return powers | {f"{name}.W": 0.5}  # the last layer's bias is added afterwards, so it keeps c


def _from_first_layer(f: Layer) -> list[str]:
    """The names of the layers of f, from its first Linear or Conv2d layer to its second."""
    layers = f.children if isinstance(f, Sequential) else {}
    names = list(dropwhile(lambda name: not isinstance(layers[name], Linear | Conv2d), layers))
    require(
        len(names) > 1
        and isinstance(layers[names[-1]], Linear | Conv2d)
        and all(isinstance(layers[name], BatchNorm | ReLU) for name in names[1:-1]),
        "the scaling sqrt needs two layers in each block, with only batch norm and ReLU between",
    )
    return names


def _last_layer(f: Layer) -> tuple[str, Layer]:
    """The layer that makes all of f's output, and its name within f."""
    path, last = [], f
    while isinstance(last, Sequential) and last.children:
        path.append(list(last.children)[-1])
        last = last.children[path[-1]]
    require(
        isinstance(last, Linear | Conv2d),
        "inserting or scaling blocks needs each block to end in a Linear or Conv2d layer; "
        "clone them instead, with the scaling h",
    )
    return ".".join(path), last
