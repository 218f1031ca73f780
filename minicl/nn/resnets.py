"""Residual networks, dense and convolutional.

Blocks are pre-activation ones: normalise, activate, multiply, and all that once more. Nothing
comes after the addition, so a block is exactly z + h · f(z).
"""

from collections.abc import Callable, Sequence

import numpy as np

from minicl.errors import require, require_count
from minicl.nn.activations import ReLU
from minicl.nn.batchnorm import BatchNorm
from minicl.nn.convolution import Conv2d
from minicl.nn.layers import Layer, Linear, Sequential
from minicl.nn.masks import RowMasks
from minicl.nn.model import Model, shared_or_per_task
from minicl.nn.pooling import GlobalAveragePool, Reshape
from minicl.nn.residual import Branch, Residual, Stage
from minicl.seeding import random_stream

CIFAR_WIDTHS = (16, 32, 64)  # at depth 20, 38 or 74
TINY_IMAGENET_WIDTHS = (64, 128, 256, 512)  # at depth 18, 34 or 66
MOST_BLOCKS = 1000


def dense_branch(
    width: int, rng: np.random.Generator, batch_norm: bool = False, alpha: float = 1.0
) -> Branch:
    """Build the function f of a dense block: two Linear layers of `width` units, each after a ReLU.

    The weights are drawn from `rng`. With `batch_norm`, a BatchNorm comes before each ReLU.
    `alpha` is the share of the first layer's units that will be active under row masks.
    """
    layers: dict[str, Layer] = {}
    for i in (1, 2):
        layers |= _activation(width, batch_norm, i)
        layers[f"linear{i}"] = Linear.random(width, width, rng, active=1.0 if i == 1 else alpha)
    return Branch(layers)


def conv_branch(
    channels: int,
    filters: int,
    rng: np.random.Generator,
    stride: int = 1,
    batch_norm: bool = True,
    init: str = "uniform",
) -> Sequential:
    """Build the function f of a convolutional block: two 3 by 3 convolutions, each after a ReLU.

    It takes `channels` channels and gives `filters`. The first convolution has the `stride`. The
    weights are drawn from `rng`, by the rule `init`: see `Conv2d.random`. With `batch_norm`, a
    BatchNorm comes before each ReLU.
    """
    layers = _activation(channels, batch_norm, 1)
    layers["conv1"] = Conv2d.random(channels, filters, rng, stride=stride, init=init)
    layers |= _activation(filters, batch_norm, 2)
    layers["conv2"] = Conv2d.random(filters, filters, rng, init=init)
    return Sequential(layers)


def residual_mlp(
    inputs: int | Sequence[int],
    width: int,
    blocks: int = 2,
    classes: int | Sequence[int] = 10,
    seed: int = 0,
    *,
    T: float | None = 3.0,
    batch_norm: bool = False,
    alpha: float = 1.0,
    exact_masks: bool = False,
) -> Model:
    """Build a dense residual network: a Linear layer, one `Stage`, and a head.

    The stage has `blocks` blocks of `width` units, each with the step h = `T` / blocks, or with
    h = 1 if `T` is None. With `batch_norm`, a BatchNorm comes before each ReLU. The other
    arguments are `mlp`'s. Row masks cover the units between the two layers of each block.
    """
    recipe: dict[str, object] = {"builder": "residual_mlp", "inputs": inputs, "width": width}
    recipe |= {"blocks": blocks, "classes": classes, "T": T, "batch_norm": batch_norm}
    require_count("blocks", blocks, most=MOST_BLOCKS)
    masks = None if alpha == 1 else RowMasks(float(alpha), exact_masks, seed)
    require(not (masks and batch_norm), "row masks do not go with batch norm")
    fs = [dense_branch(width, _weights(seed, 1, n), batch_norm, alpha) for n in range(blocks)]
    for n, f in enumerate(fs if masks else []):
        f.mask = n
    layers: dict[str, Layer] = {
        "stem": shared_or_per_task(
            inputs, lambda size, task: Linear.random(size, width, _weights(seed, 0, task))
        ),
        "stage1": Stage(fs, len(fs) if T is None else T),
        **_activation(width, batch_norm),
        "head": shared_or_per_task(classes, _head(width, seed)),
    }
    return Model(layers, masks, recipe)


def resnet(
    shape: Sequence[int] = (32, 32, 3),
    depth: int = 20,
    classes: int | Sequence[int] = 10,
    seed: int = 0,
    *,
    widths: Sequence[int] = CIFAR_WIDTHS,
    T: float | None = 3.0,
    batch_norm: bool = True,
    init: str = "uniform",
) -> Model:
    """Build a convolutional residual network (ResNet) for images of `shape`.

    It has a stage for each number of channels in `widths`. Each stage after the first starts with
    an entry block, which halves the height and width. `depth` counts the layers with weights on
    the longest path: two a block, and two more. `init` is `Conv2d.random`'s, and the other
    arguments are `residual_mlp`'s. LipGrow's authors use `T=None` and `init="he"`.
    """
    recipe = {"builder": "resnet", "shape": shape, "depth": depth, "classes": classes}
    recipe |= {"widths": widths, "T": T, "batch_norm": batch_norm, "init": init}
    require(len(shape) in (2, 3), f"convolution needs images, not examples of shape {shape}")
    blocks = blocks_for_depth(depth, len(widths))
    image = tuple(shape) if len(shape) == 3 else (*shape, 1)  # a grey image has one channel
    stem = Conv2d.random(image[2], widths[0], _weights(seed, 0, 0), init=init)
    layers: dict[str, Layer] = {"image": Reshape(image), "stem": stem}
    for s, width in enumerate(widths, 1):
        entry = None
        if s > 1:
            rng, before = _weights(seed, s, 0), widths[s - 2]
            shortcut = Conv2d.random(before, width, rng, size=1, stride=2, init=init)
            f = conv_branch(before, width, rng, 2, batch_norm, init)
            entry = Residual(f, shortcut=shortcut)
        places = range(1 if entry else 0, blocks)
        fs = [conv_branch(width, width, _weights(seed, s, n), 1, batch_norm, init) for n in places]
        layers[f"stage{s}"] = Stage(fs, len(fs) if T is None else T, entry)
    layers |= _activation(widths[-1], batch_norm)
    layers["pool"] = GlobalAveragePool()
    layers["head"] = shared_or_per_task(classes, _head(widths[-1], seed))
    return Model(layers, recipe=recipe)


def depth_for_blocks(blocks: int, stages: int) -> int:
    """Return the depth of a ResNet of `stages` stages, with `blocks` blocks in each."""
    return 2 * stages * blocks + 2


def blocks_for_depth(depth: int, stages: int) -> int:
    """Return the number of blocks in each stage of a ResNet of `depth` and `stages`."""
    require_count("the number of widths", stages)
    require_count("depth", depth, most=depth_for_blocks(MOST_BLOCKS, stages))
    blocks, rest = divmod(depth - 2, 2 * stages)
    fewest = 1 if stages == 1 else 2  # an entry block, and one that can be cloned
    possible = ", ".join(str(depth_for_blocks(fewest + more, stages)) for more in range(3))
    require(
        rest == 0 and blocks >= fewest,
        f"a ResNet of {stages} stages has depth {2 * stages}n + 2, with n of at least {fewest} "
        f"blocks a stage: {possible} and so on, but not {depth}",
    )
    return blocks


def check_blocks(blocks: int, stages: int) -> None:
    """Refuse a number of blocks a stage that `resnet` could not build."""
    blocks_for_depth(depth_for_blocks(blocks, stages), stages)


def _activation(width: int, batch_norm: bool, number: int | str = "") -> dict[str, Layer]:
    norm: dict[str, Layer] = {f"norm{number}": BatchNorm(width)} if batch_norm else {}
    return norm | {f"activation{number}": ReLU()}


def _head(width: int, seed: int) -> Callable[[int, int], Layer]:
    return lambda classes, task: Linear.random(width, classes, random_stream(seed, "head", task))


def _weights(seed: int, stage: int, place: int) -> np.random.Generator:
    return random_stream(seed, "weights", stage, place)
