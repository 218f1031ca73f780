"""Saving a network as a NumPy .npz file: its arrays by name, and a JSON header. No pickle."""

import json
import zipfile
import zlib
from collections.abc import Callable
from dataclasses import asdict
from pathlib import Path
from types import ModuleType
from typing import Any

import numpy as np

from minicl.backend import Array, array_module, to_backend, to_host
from minicl.errors import InputError, require
from minicl.files import replacing
from minicl.nn.layers import Layer
from minicl.nn.masks import RowMasks
from minicl.nn.mlp import mlp
from minicl.nn.model import Model
from minicl.nn.printing import settings_of
from minicl.nn.residual import Stage, stages
from minicl.nn.resnets import depth_for_blocks, residual_mlp, resnet

FORMAT = 1
HEADER = "minicl-header"
STATE = "minicl-state"  # the arrays within `state` have this name, and a number
BUILDERS: dict[str, Callable[..., Model]] = {f.__name__: f for f in (mlp, residual_mlp, resnet)}


def save_model(model: Layer, path: str | Path, notes: Any = None, state: Any = None) -> None:
    """Save the network `model` in the file `path`.

    `notes` may be anything that JSON can hold. `state` may hold arrays too. It is for what else
    a run needs in order to go on, such as momentum.
    """
    header = {"format": FORMAT, "recipe": None, "masks": None, "notes": notes}
    header["settings"] = {name: own for name, layer in model.walk() if (own := settings_of(layer))}
    if isinstance(model, Model):
        header |= {"recipe": _recipe(model), "masks": model.masks and asdict(model.masks)}
    arrays: dict[str, Any] = {name: to_host(array) for name, array in model.arrays().items()}

    def set_aside(array: Array) -> object:
        """JSON cannot hold an array, so it gets the name under which the array is saved."""
        if isinstance(array, np.generic):
            return array.item()
        if not isinstance(array, array_module(array).ndarray) or array.dtype == object:
            raise TypeError(type(array).__name__)
        name = f"{STATE}{len(arrays)}"
        arrays[name] = to_host(array)
        return {STATE: name}

    try:
        header["state"] = json.dumps(state, default=set_aside)
        arrays[HEADER] = json.dumps(header, default=lambda value: value.tolist())  # NumPy's types
    except (AttributeError, TypeError) as error:
        raise InputError(
            f"notes and state must be made of numbers, text, lists and dictionaries ({error})"
        ) from error
    with replacing(Path(path)) as file:
        np.savez(file, **arrays)


def _recipe(model: Model) -> dict[str, Any] | None:
    """How to build the model as it is now, unless a layer has been swapped for another kind."""

    def kinds(network: Layer) -> object:
        settings = ("slope", "stride", "padding", "eps")
        return [
            (name, type(layer), [getattr(layer, setting, None) for setting in settings])
            for name, layer in network.walk()
        ]

    if model.recipe is None:
        return None
    recipe = dict(model.recipe)
    if depths := [stage.depth for stage in stages(model).values()]:  # it may have grown
        # A stage's T is among the saved settings, so its blocks may have any h that they share.
        even = all(map(_has_one_step, stages(model).values()))
        if min(depths) != max(depths) or not even:  # no builder makes such a network
            return None
        now = {"blocks": depths[0], "depth": depth_for_blocks(depths[0], len(depths))}
        recipe |= {name: value for name, value in now.items() if name in recipe}
    # The comparison ignores widths, so the twin is built as narrow, and as cheaply, as can be.
    narrow = {"widths": [1] * len(recipe["widths"])} if "widths" in recipe else {"width": 1}
    return recipe if kinds(model) == kinds(_build(recipe | narrow)) else None


def _has_one_step(stage: Stage) -> bool:
    return all(vars(b)["h"] == stage.h for name, b in stage.children.items() if name != "entry")


def _build(recipe: dict[str, Any]) -> Model:
    arguments = dict(recipe)
    return BUILDERS[arguments.pop("builder", "mlp")](**arguments)


def load_model(path: str | Path) -> Model:
    """Load the model that is saved in `path`, on NumPy.

    It must have come from `mlp`, `residual_mlp` or `resnet`, and may have grown since. For any
    other network, use `load_parameters`.
    """
    header, arrays = _read(path, _of_network)
    advice = "build the network, then load_parameters"
    require(header["recipe"], f"mlp did not make {path}, and nor did a ResNet builder: {advice}")
    model = _build(header["recipe"]).astype(np.result_type(*arrays.values()))
    _fill(model, header, arrays, path, settings=True)
    return model


def load_parameters(model: Layer, path: str | Path, settings: bool = False) -> Any:
    """Copy the arrays and masks saved in `path` into `model`, a network of the same shape.

    A layer that was `frozen` is frozen again. With `settings`, the layers also get their other
    saved settings, such as dropout's p, in the place of their own. Returns the notes.
    """
    header, arrays = _read(path, _of_network)
    _fill(model, header, arrays, path, settings)
    return header["notes"]


def load_notes(path: str | Path) -> Any:
    """Return the notes that are saved in `path`, without reading the parameters."""
    return _read(path, lambda _: False)[0]["notes"]


def load_state(path: str | Path, xp: ModuleType = np) -> Any:
    """Return the state that is saved in `path`, with its arrays on the back end `xp`."""
    header, arrays = _read(path, lambda name: name.startswith(STATE))
    return json.loads(
        header.get("state", "null"),
        object_hook=lambda item: to_backend(arrays[item[STATE]], xp) if STATE in item else item,
    )


def check_saved(path: str | Path) -> None:
    """Raise `InputError` unless every array in the file can be read."""
    _read(path, lambda _: True)


def _of_network(name: str) -> bool:
    return not name.startswith((HEADER, STATE))


def _read(
    path: str | Path, wanted: Callable[[str], bool]
) -> tuple[dict[str, Any], dict[str, Array]]:
    try:
        with open(path, "rb") as file:
            npz = np.lib.npyio.NpzFile(file, allow_pickle=False)
            header = json.loads(str(npz[HEADER]))
            arrays = {name: npz[name] for name in npz if wanted(name)}
    except (OSError, ValueError, KeyError, EOFError, zipfile.BadZipFile, zlib.error) as error:
        raise InputError(f"{path} is not a complete file from save_model: {error}") from error
    require(header["format"] == FORMAT, f"{path} is in a newer format; upgrade minicl")
    return header, arrays


def _fill(
    model: Layer, header: dict[str, Any], arrays: dict[str, Array], path: str | Path, settings: bool
) -> None:
    own = model.arrays()
    for name in sorted(own.keys() | arrays.keys()):  # check everything before changing anything
        ours, saved = (d[name].shape if name in d else "absent" for d in (own, arrays))
        require(ours == saved, f"{name} is {saved} in {path}, but {ours} in this network")
    if isinstance(model, Model):
        model.masks = header["masks"] and RowMasks(**header["masks"])
    for name, array in own.items():
        array[...] = array_module(array).asarray(arrays[name])
    for name, layer in model.walk():
        for key, value in header.get("settings", {}).get(name, {}).items():
            wanted = key in settings_of(layer) and (settings or (key == "frozen" and value))
            if wanted or (key == "mask" and header["masks"]):  # a block's rows belong to the masks
                setattr(layer, key, value)
