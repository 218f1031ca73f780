"""A user's own data: IDX files, an .npz, CSV, or class folders of images."""

import re
import zipfile
from collections.abc import Sequence
from pathlib import Path
from typing import IO

import numpy as np
from numpy.lib import format as npy

from minicl.backend import Array
from minicl.data.arrays import Examples, Raw
from minicl.data.columns import Columns
from minicl.data.folders import by_role, read_class_folders
from minicl.data.idx import is_idx, read_idx
from minicl.data.images import is_image
from minicl.data.layouts import refuse_pickled_cifar
from minicl.data.limits import require_size
from minicl.data.listing import File, role
from minicl.data.rows import is_table
from minicl.data.tables import read_table
from minicl.errors import InputError, require

Splits = tuple[Examples, Examples | None]
X_NAMES, Y_NAMES = "x|images?|imgs|data|features|inputs|arr0", "y|labels?|targets?|arr1"


def read_own(
    path: Path,
    files: Sequence[File],
    name: str,
    label_column: str | None,
    image_size: int | None,
    task_column: str | None = None,
) -> Raw:
    if path.is_file() and len(files) == 1 and files[0].name.endswith((".txt", ".data")):
        return _tables(files, [], path, name, label_column, task_column)

    idx, npz = [f for f in files if is_idx(f)], [f for f in files if f.name.endswith(".npz")]
    tables, images = [f for f in files if is_table(f)], [f for f in files if is_image(f)]
    # Arrays beside a few pictures are the data. A table beside class folders only describes them.
    pictures = len({file.parts[:-1] for file in images}) > 1 or (images and not tables)
    if tables and not (idx or npz or pictures):
        return _tables(*by_role(tables), path, name, label_column, task_column)
    require(task_column is None, f"a task column applies to tables, which {path} is not")
    if idx:
        train, test = by_role(idx)
        splits: Splits = _idx(train, path), _idx(test, path) if test else None
    elif npz:
        splits = _npz(*by_role(npz), path)
    elif pictures:
        splits = read_class_folders(files, path, image_size)
    else:
        refuse_pickled_cifar(files)
        raise InputError(
            f"{path} is no dataset that minicl knows: it takes IDX files, .npz, CSV, "
            "or class folders of images"
        )
    return Raw(name, *splits)


def read_examples(file: File) -> Array:
    """Read examples without labels: an .npy file, or an .npz file's x_test, x or only array."""
    if file.name.endswith(".npy"):
        with file.open() as stream:
            _check_header(stream, str(file))
            stream.seek(0)
            return np.load(stream, allow_pickle=False)
    arrays = _arrays(file)
    keys = _named(arrays, X_NAMES) or list(arrays)
    keys = [key for key in keys if role(key) == "test"] or keys
    require(len(keys) == 1, f"{file} should hold x, x_test or one array, not {', '.join(arrays)}")
    return arrays[keys[0]]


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
        for member in npz.namelist():
            with npz.open(member) as array:
                _check_header(array, f"{member} in {file}")
        stream.seek(0)
        with np.load(stream, allow_pickle=False) as arrays:
            return dict(arrays)


def _check_header(stream: IO[bytes], where: str) -> None:
    """An array's header tells its size and type before any memory is taken."""
    if npy.read_magic(stream) == (1, 0):
        shape, _, dtype = npy.read_array_header_1_0(stream)
    else:
        shape, _, dtype = npy.read_array_header_2_0(stream)
    require_size(shape, where)
    require(
        not dtype.hasobject,
        f"{where} is a pickle, which minicl never opens; save numbers or strings",
    )


def _named(arrays: dict[str, Array], pattern: str) -> list[str]:
    extras = r"train(ing)?|test(ing)?|val(id|idation)?|[\W_]"
    return [key for key in arrays if re.fullmatch(pattern, re.sub(extras, "", key.lower()))]


def _pair(arrays: dict[str, Array], file: File) -> Examples:
    x, y = _named(arrays, X_NAMES), _named(arrays, Y_NAMES)
    require(
        len(x) == len(y) == 1,
        f"{file} should hold x and y, or x_train, y_train, x_test and y_test, "
        f"not {', '.join(arrays)}",
    )
    return Examples(arrays[x[0]], arrays[y[0]], str(file))


def _tables(
    train: Sequence[File],
    test: Sequence[File],
    path: Path,
    name: str,
    label_column: str | None,
    task_column: str | None,
) -> Raw:
    files = [_only(part, "table", path) for part in (train, test) if part]
    tables = [read_table(file, label_column, task_column) for file in files]
    first, *rest = (Examples(t.x, t.y, str(file)) for t, file in zip(tables, files, strict=True))
    columns = tables[0].columns
    held_out = in_same_order(rest[0], tables[1].columns, first, columns) if rest else None
    tasks = None if task_column is None else np.concatenate([table.tasks for table in tables])
    return Raw(name, first, held_out, columns, tasks)


def in_same_order(
    part: Examples, columns: Columns | None, first: Examples, first_columns: Columns | None
) -> Examples:
    """Put the features of `part` in the order that `first` has, if both tables name them."""
    names, wanted = columns and columns.names, first_columns and first_columns.names
    if not names or not wanted or names == wanted:
        return part
    require(
        sorted(names) == sorted(wanted) == sorted(set(wanted)),
        f"{first.where} and {part.where} have different columns: "
        f"{sorted(set(names) ^ set(wanted))[:5]}",
    )
    return part._replace(x=part.x[:, [names.index(name) for name in wanted]])
