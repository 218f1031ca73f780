"""Saving a network as a NumPy .npz file: one array per parameter, and a JSON header. No pickle."""

import json
import zipfile
import zlib
from dataclasses import asdict
from pathlib import Path
from typing import Any

import numpy as np

from minicl.backend import Array, array_module, to_host
from minicl.errors import InputError, require
from minicl.files import replacing
from minicl.nn.layers import Layer
from minicl.nn.masks import RowMasks
from minicl.nn.model import Model, mlp

FORMAT = 1
HEADER = "minicl-header"


def save_model(model: Layer, path: str | Path, notes: Any = None) -> None:
    """Write any network to `path`, along with `notes`, which may be anything JSON can hold."""
    header = {"format": FORMAT, "recipe": None, "masks": None, "notes": notes}
    if isinstance(model, Model):
        header |= {"recipe": _recipe(model), "masks": model.masks and asdict(model.masks)}
    arrays: dict[str, Any] = {name: to_host(p) for name, p in model.parameters().items()}
    try:
        arrays[HEADER] = json.dumps(header, default=lambda value: value.tolist())  # NumPy's types
    except (AttributeError, TypeError) as error:
        raise InputError("notes must be made of numbers, text, lists and dictionaries") from error
    with replacing(Path(path)) as file:
        np.savez(file, **arrays)


def _recipe(model: Model) -> dict[str, Any] | None:
    """`mlp`'s arguments, unless a layer has since been swapped for one that it would not make."""

    def kinds(layer: Layer) -> object:
        inner = [(name, kinds(child)) for name, child in layer.children.items()]
        return type(layer), getattr(layer, "slope", None), inner

    if model.recipe is None:
        return None
    miniature: dict[str, Any] = model.recipe | {"width": 1}
    return model.recipe if kinds(model) == kinds(mlp(**miniature)) else None


def load_model(path: str | Path) -> Model:
    """Rebuild, on NumPy, a saved model that `mlp` made. For any other, use `load_parameters`."""
    header, arrays = _read(path)
    require(header["recipe"], f"mlp did not make {path}: build the network, then load_parameters")
    model = mlp(**header["recipe"]).astype(np.result_type(*arrays.values()))
    _fill(model, header, arrays, path)
    return model


def load_parameters(model: Layer, path: str | Path) -> Any:
    """Copy saved parameters and masks into a network of the same shape. Returns the notes."""
    header, arrays = _read(path)
    _fill(model, header, arrays, path)
    return header["notes"]


def load_notes(path: str | Path) -> Any:
    """The notes alone, without reading the parameters."""
    return _read(path, parameters=False)[0]["notes"]


def _read(path: str | Path, parameters: bool = True) -> tuple[dict[str, Any], dict[str, Array]]:
    try:
        with open(path, "rb") as file:
            npz = np.lib.npyio.NpzFile(file, allow_pickle=False)
            header = json.loads(str(npz[HEADER]))
            arrays = {name: npz[name] for name in npz if parameters and name != HEADER}
    except (OSError, ValueError, KeyError, EOFError, zipfile.BadZipFile, zlib.error) as error:
        raise InputError(f"{path} is not a complete file from save_model: {error}") from error
    require(header["format"] == FORMAT, f"{path} is in a newer format; upgrade minicl")
    return header, arrays


def _fill(model: Layer, header: dict[str, Any], arrays: dict[str, Array], path: str | Path) -> None:
    params = model.parameters()
    for name in sorted(params.keys() | arrays.keys()):  # check everything before changing anything
        ours, saved = (d[name].shape if name in d else "absent" for d in (params, arrays))
        require(ours == saved, f"{name} is {saved} in {path}, but {ours} in this network")
    if isinstance(model, Model):
        model.masks = header["masks"] and RowMasks(**header["masks"])
    for name, param in params.items():
        param[...] = array_module(param).asarray(arrays[name])
