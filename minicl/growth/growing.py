"""Making a residual network deeper: more Euler steps, and shorter ones, over the same time T.

    clone    each block is repeated, so the ODE stays the same and is solved more finely
    zero     new blocks add nothing and old ones make up for the shorter step, so the
             network's function stays exactly the same (appendix B)
    random   like zero, but the new blocks are drawn as at the start of training

A copied block takes its batch-norm statistics with it, since they are part of its function.

The step can also stay as it is, if the blocks' weights shrink instead: see scaling.py.
"""

import math
from collections.abc import Callable
from functools import partial

import numpy as np

from minicl.backend import array_module
from minicl.continual import Origin
from minicl.errors import require, require_choice, require_count
from minicl.growth.scaling import SCALINGS, powers_of, scale
from minicl.nn import BatchNorm, Conv2d, Layer, Linear, Stage, stages
from minicl.nn.resnets import MOST_BLOCKS
from minicl.seeding import random_stream

METHODS = ("clone", "zero", "random")


def parents(shallow: int, deep: int) -> list[int]:
    """List the old block that each block copies, when a stage of `shallow` blocks grows to `deep`.

    Block j copies the one that was at work at its time: number ⌊j · shallow / deep⌋.
    """
    return [j * shallow // deep for j in range(deep)]


def grow(
    network: Layer,
    blocks: int | None = None,
    method: str = "clone",
    seed: int = 0,
    scaling: str = "h",
    init: str = "uniform",
) -> dict[str, Origin]:
    """Make `network` deeper, in place: every stage gets `blocks` blocks, or twice what it has.

    With the `method` "clone", old blocks are repeated. With "zero" or "random", new blocks are
    drawn from `seed`, and their filters by the rule `init`; with "zero" they add nothing at first.
    `scaling` says what shrinks: "h", "last-layer" or "sqrt".

    Returns the origin of each parameter that is not new. An optimiser's state no longer fits the
    parameters' names afterwards, so reset it; `Grower` does.
    """
    check_growth(network, blocks, method, scaling)  # everything, before changing anything
    origins = {name: Origin(name) for name in network.parameters()}
    for s, (name, stage) in enumerate(stages(network).items()):
        added = (blocks or 2 * stage.depth) - stage.depth
        rng = random_stream(seed, "new blocks", s, stage.depth)
        prefix = f"{name}." if name else ""  # the network may be a bare stage
        origins = {k: v for k, v in origins.items() if not k.startswith(f"{prefix}block")}
        draw = partial(_draw_afresh, rng=rng, init=init)
        for new, old in _grow_stage(stage, len(stage.fs) + added, method, scaling, draw).items():
            origins[prefix + new] = Origin(prefix + old.name, old.factor)
    return origins


def check_growth(network: Layer, blocks: int | None, method: str, scaling: str = "h") -> None:
    """Refuse what `grow` could not do."""
    require_choice("the way of growing", method, METHODS)
    require_choice("the scaling", scaling, SCALINGS)
    found = stages(network)
    require(found, "only a residual network can grow: use residual_mlp, resnet, or a Stage")
    for stage in found.values():
        wanted = 2 * stage.depth if blocks is None else blocks
        require_count("blocks after growing", wanted, least=stage.depth, most=MOST_BLOCKS)
        if method != "clone" or scaling != "h":
            for f in stage.fs:
                powers_of(f, scaling)  # which refuses a block that cannot be scaled


def _grow_stage(
    stage: Stage, count: int, method: str, scaling: str, draw: Callable[[Layer], None]
) -> dict[str, Origin]:
    old, fs, origins = stage.fs, [], {}
    lineage = parents(len(old), count)
    shrink = 1.0 if scaling == "h" else len(old) / count  # the part of c that goes into f
    keep = count / len(old) if scaling == "h" else 1.0  # this leaves h · f as it was
    for j, n in enumerate(lineage):
        f = old[n].copy()
        fs.append(f)
        if method == "clone" or lineage.index(n) == j:  # otherwise only the first copy is kept
            factors = scale(f, shrink if method == "clone" else keep, scaling)
            for name in f.parameters():
                origins[f"block{j}.f.{name}"] = Origin(f"block{n}.f.{name}", factors.get(name, 1.0))
        else:
            draw(f)
            scale(f, shrink, scaling)
            if method == "zero":  # were the first layer zero too, neither would get a gradient
                scale(f, 0, "last-layer")
    if scaling != "h":
        stage.T = stage.h * count  # more steps of the same size take longer
    stage.set_functions(fs)  # which sets h = T / count
    return origins


def _draw_afresh(f: Layer, rng: np.random.Generator, init: str) -> None:
    for _, layer in f.walk():
        if isinstance(layer, BatchNorm):
            fresh = BatchNorm(len(layer.params["gamma"])).arrays()
        elif isinstance(layer, Conv2d) and init != "uniform":
            filters, size, _, channels = layer.params["W"].shape
            bias = "b" in layer.params
            fresh = Conv2d.random(channels, filters, rng, size, bias=bias, init=init).params
        elif isinstance(layer, Linear | Conv2d):
            limit = 1 / math.sqrt(layer.params["W"][0].size)  # 1 / √fan-in
            fresh = {name: rng.uniform(-limit, limit, p.shape) for name, p in layer.params.items()}
        else:
            continue
        for name, array in layer.arrays().items():
            array[...] = array_module(array).asarray(fresh[name], dtype=array.dtype)
