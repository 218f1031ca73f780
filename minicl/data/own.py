"""A user's own data: IDX files, an .npz, CSV, or class folders of images."""

import re
import zipfile
from collections.abc import Sequence
from pathlib import Path

import numpy as np
from numpy.lib import format as npy

from minicl.backend import Array
from minicl.data.arrays import Examples, assemble
from minicl.data.dataset import Dataset
from minicl.data.folders import by_role, read_class_folders
from minicl.data.idx import is_idx, read_idx
from minicl.data.images import is_image
from minicl.data.layouts import refuse_pickled_cifar
from minicl.data.limits import require_size
from minicl.data.listing import File, role
from minicl.data.rows import is_table
from minicl.data.tables import Table, read_table
from minicl.errors import InputError, require

Splits = tuple[Examples, Examples | None]


def read_own(
    path: Path, files: Sequence[File], name: str, label_column: str | None, image_size: int | None
) -> Dataset:
    if path.is_file() and len(files) == 1 and files[0].name.endswith((".txt", ".data")):
        return assemble(*_tables(files, [], path, label_column), name)

    idx, npz = [f for f in files if is_idx(f)], [f for f in files if f.name.endswith(".npz")]
    tables, images = [f for f in files if is_table(f)], [f for f in files if is_image(f)]
    # Arrays beside a few pictures are the data. A table beside class folders only describes them.
    if idx:
        train, test = by_role(idx)
        splits: Splits = _idx(train, path), _idx(test, path) if test else None
    elif npz:
        splits = _npz(*by_role(npz), path)
    elif len({file.parts[:-1] for file in images}) > 1 or (images and not tables):
        splits = read_class_folders(files, path, image_size)
    elif tables:
        splits = _tables(*by_role(tables), path, label_column)
    else:
        refuse_pickled_cifar(files)
        raise InputError(
            f"{path} is no dataset that minicl knows: it takes IDX files, .npz, CSV, "
            "or class folders of images"
        )
    return assemble(*splits, name)


def _only(files: Sequence[File], what: str, where: object) -> File:
    require(
        len(files) == 1,
        f"{where} should have one {what}, or one each with train and test in their names, but has "
        f"{', '.join(file.parts[-1] for file in files[:6]) or 'none'}",
    )
    return files[0]


def _idx(files: Sequence[File], path: Path) -> Examples:
    # torchvision keeps each file both gzipped and unpacked.
    once = {re.sub(r"[._]", "-", file.name): file for file in files[::-1]}.values()
    labels = [file for file in once if re.search("label|idx1", file.name)]
    x = _only([file for file in once if file not in labels], "IDX file of images", path)
    y = _only(labels, "IDX file of labels", path)
    return Examples(read_idx(x), read_idx(y), f"{x} (labelled by {y.parts[-1]})")


def _npz(train: list[File], test: list[File], path: Path) -> Splits:
    file = _only(train, ".npz file", path)
    arrays = _arrays(file)
    if test:
        file_test = _only(test, ".npz file", path)
        return _pair(arrays, file), _pair(_arrays(file_test), file_test)
    groups = {
        name: {k: v for k, v in arrays.items() if role(k) == name}
        for name in ("train", "test", "validation", None)
    }
    held_out = groups["test"] or groups["validation"]
    if not held_out or len(held_out) == len(arrays):
        return _pair(arrays, file), None
    return _pair(groups["train"] or groups[None], file), _pair(held_out, file)


def _arrays(file: File) -> dict[str, Array]:
    with file.open() as stream, zipfile.ZipFile(stream) as npz:
        for member in npz.namelist():  # the headers tell the size before any memory is taken
            with npz.open(member) as array:
                if npy.read_magic(array) == (1, 0):
                    shape, _, dtype = npy.read_array_header_1_0(array)
                else:
                    shape, _, dtype = npy.read_array_header_2_0(array)
            where = f"{member} in {file}"
            require_size(shape, where)
            require(
                not dtype.hasobject,
                f"{where} is a pickle, which minicl never opens; save numbers or strings",
            )
        stream.seek(0)
        with np.load(stream, allow_pickle=False) as arrays:
            return dict(arrays)


def _pair(arrays: dict[str, Array], file: File) -> Examples:
    def named(pattern: str) -> list[Array]:
        bare = {
            key: re.sub(r"train(ing)?|test(ing)?|val(id|idation)?|[\W_]", "", key.lower())
            for key in arrays
        }
        return [arrays[key] for key in arrays if re.fullmatch(pattern, bare[key])]

    x, y = named("x|images?|imgs|data|features|inputs|arr0"), named("y|labels?|targets?|arr1")
    require(
        len(x) == len(y) == 1,
        f"{file} should hold x and y, or x_train, y_train, x_test and y_test, "
        f"not {', '.join(arrays)}",
    )
    return Examples(x[0], y[0], str(file))


def _tables(
    train: Sequence[File], test: Sequence[File], path: Path, label_column: str | None
) -> Splits:
    files = [_only(part, "table", path) for part in (train, test) if part]
    first, *others = (read_table(file, label_column) for file in files)
    examples = Examples(first.x, first.y, str(files[0]))
    if not others:
        return examples, None
    return examples, Examples(_in_same_order(others[0], first, files), others[0].y, str(files[1]))


def _in_same_order(test: Table, train: Table, files: Sequence[File]) -> Array:
    if not test.columns or not train.columns or test.columns == train.columns:
        return test.x
    same = sorted(test.columns) == sorted(train.columns) == sorted(set(train.columns))
    require(
        same,
        f"{files[0]} and {files[1]} have different columns: "
        f"{sorted(set(test.columns) ^ set(train.columns))[:5]}",
    )
    return test.x[:, [test.columns.index(name) for name in train.columns]]
