"""Finding a dataset, by name or by path."""

import os
import re
import warnings
from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path

import numpy as np

from minicl.data.arrays import Examples, Raw, assemble
from minicl.data.combining import combine
from minicl.data.dataset import Dataset
from minicl.data.download import download_files
from minicl.data.listing import ARCHIVES, File, NotFoundError, list_files, tidy
from minicl.data.own import read_own
from minicl.data.sources import SOURCES
from minicl.errors import InputError, require

BUNDLED_MNIST = Path(__file__).parent / "mnist"
SYSTEM_DATASETS = Path("/usr/share/datasets")  # where Debian's dataset-fashion-mnist goes
MARKS = {  # a path with such a file is laid out as a named dataset
    "gtsrb": r"gt-(final_test|\d{5})\.csv|00000_00000_00000\.png",
    "tiny-imagenet": r"wnids\.txt",
    "svhn": r"train_32x32\.mat",
    "cifar10": r"data_batch_1\.bin",
    "cifar100": r"train\.bin",
}


def data_folder(data_dir: str | Path | None = None) -> Path:
    """Where datasets are kept: `data_dir`, else $MINICL_DATA, else the user's cache folder."""
    import pooch

    return Path(data_dir or os.environ.get("MINICL_DATA") or pooch.os_cache("minicl")).expanduser()


def known_name(text: str) -> str | None:
    """The name in `SOURCES` that is meant, such as "cifar10" for "CIFAR-10", or None."""
    names = {name.replace("-", ""): name for name in SOURCES}
    return names.get(re.sub("[-_ ]", "", text.lower()))


def load_dataset(
    name: str | Path = "mnist",
    data_dir: str | Path | None = None,
    download: bool = False,
    *,
    mirror: str | None = None,
    label_column: str | None = None,
    image_size: int | None = None,
    task_column: str | None = None,
) -> Dataset:
    """One of `SOURCES`, or the path of your own data. Nothing is downloaded unless you ask.

    `label_column` is for your own CSV files, and `image_size` for your own images. `task_column`
    is the column of a table that names each row's task.
    """
    known = known_name(name) if isinstance(name, str) else None
    if known is None:
        data = _load_path(Path(name).expanduser(), label_column, image_size, task_column)
        return assemble(data) if isinstance(data, Raw) else data
    require(
        label_column is None and image_size is None,
        f"a label column or image size applies to your own files, not to {known}",
    )
    require(task_column is None, f"a task column applies to tables, which {known} is not")
    if known == "mnist":
        return _read_source(known, list_files([BUNDLED_MNIST], archives=False))
    folder = data_folder(data_dir)
    try:
        return _load_known(known, folder)
    except InputError:
        if not download:
            raise
    download_files(known, folder / known, mirror)  # which also replaces a damaged download
    return _read_source(
        known, list_files([folder / known / file for file in SOURCES[known].files], archives=True)
    )


def load_datasets(
    names: Sequence[str | Path],
    data_dir: str | Path | None = None,
    download: bool = False,
    *,
    mirror: str | None = None,
    label_column: str | None = None,
    image_size: int | None = None,
    task_column: str | None = None,
) -> Dataset:
    """Load several datasets as one, in which each is a task. With one name, it is `load_dataset`.

    Images are given one size and one number of channels. Tables must have the same features.
    """
    names = [names] if isinstance(names, str | Path) else names
    require(len(names) > 0, "name at least one dataset")
    load = partial(load_dataset, data_dir=data_dir, download=download, mirror=mirror)
    if len(names) == 1:
        return load(
            names[0], label_column=label_column, image_size=image_size, task_column=task_column
        )
    require(
        task_column is None,
        "each of several datasets is a task already; give one table, or no task column",
    )
    members = [
        load(name)
        if isinstance(name, str) and known_name(name)
        else _load_path(Path(name).expanduser(), label_column, image_size, resized_later=True)
        for name in names
    ]
    require(
        label_column is None or any(isinstance(member, Raw) for member in members),
        f"a label column applies to your own files, not to {names[0]}",
    )
    return combine(members, image_size)


def places(name: str, folder: Path, certain: bool = False) -> Iterator[list[Path]]:
    """The sets of paths that might hold the dataset, likeliest first. The rest of the folder is
    never opened, since it may hold other datasets of any size. With `certain`, only files whose
    names say that they are this dataset."""
    if name == "mnist":
        yield [BUNDLED_MNIST]
        return
    source = SOURCES[name]
    downloaded = [folder / name / file for file in source.files]
    if all(path.is_file() for path in downloaded):  # before any stray or damaged copy
        yield [folder / name]
    for parent in (folder, SYSTEM_DATASETS):
        children = sorted(parent.iterdir()) if parent.is_dir() else []
        named = [
            child
            for child in children
            if re.search(source.names, tidy(child.name))
            and (child.is_file() or any(child.glob("*")))
        ]
        loose = [child for child in children if re.search(source.loose, tidy(child.name))]
        kaggle = [[child] for child in children if tidy(child.name) in ("archive", "archive.zip")]
        itself = (
            [parent] if children and re.search(source.names, tidy(parent.resolve().name)) else []
        )
        candidates = (named, itself) if certain else (named, loose, *kaggle, itself)
        yield from (paths for paths in candidates if paths)


def _load_known(name: str, folder: Path) -> Dataset:
    reasons = []
    for paths in places(name, folder):
        for archives in (False, True):  # what is already unpacked is quicker to read
            try:
                return _read_source(name, list_files(paths, archives))
            except NotFoundError as error:
                reason = f" Looked in {paths[0]}{' and beside it' * (len(paths) > 1)}, but {error}."
        reasons.append(reason)
    raise NotFoundError(
        f"{name} is not in {folder}.{''.join(reasons[:1])} "
        f"Get it with `minicl data download {name}`, or say where it is with --data-dir"
    )


def _read_source(name: str, files: list[File]) -> Dataset:
    source = SOURCES[name]
    train, test = source.read(files)
    for x, y, where in (train, test):
        require(y.shape == x.shape[:1], f"{where} has {len(x):,} examples but {len(y):,} labels")
        require(
            y.max(initial=0) < source.classes,
            f"{where} has labels beyond {name}'s {source.classes} classes",
        )
    if name == "fashion-mnist":
        _refuse_mnist(train, test)
    sizes = len(train.x), len(test.x)
    if sizes != source.sizes:  # under another name, no result on it is mistaken for the papers'
        found, usual = ("{:,} + {:,}".format(*pair) for pair in (sizes, source.sizes))
        warnings.warn(f"this {name} has {found} examples, not the usual {usual}", stacklevel=2)
        name = f"{name}-{sizes[0]}"
    return Dataset(train.x, train.y, test.x, test.y, name, source.mean, source.std, source.classes)


def _refuse_mnist(train: Examples, test: Examples) -> None:
    """Its files have the very same names as Fashion-MNIST's, so only the contents can tell."""
    if {len(train.y), len(test.y)}.isdisjoint(SOURCES["mnist"].sizes):
        return
    mnist = SOURCES["mnist"].read(list_files([BUNDLED_MNIST], archives=False))
    for part, digits in zip((train, test), mnist, strict=True):
        if np.array_equal(part.x, digits.x) or np.array_equal(part.y, digits.y):
            raise NotFoundError(f"{part.where} or its labels are from MNIST, not Fashion-MNIST")


def _load_path(
    path: Path,
    label_column: str | None,
    image_size: int | None,
    task_column: str | None = None,
    resized_later: bool = False,
) -> Dataset | Raw:
    """Read a path. A published layout is a finished dataset, and anything else is still raw."""
    require(path.exists(), f"{path} is not a file or folder, nor one of {', '.join(SOURCES)}")
    path = Path(os.path.abspath(path))
    files = list_files([path], archives=False)
    others = [file for file in files if not file.name.endswith(ARCHIVES)]
    if all(re.match("readme|licen[cs]e", file.name) for file in others):
        files = list_files([path], archives=True)
    name = (
        path.name if path.is_dir() else re.sub(r"(\.tar)?\.\w+$", "", path.name.removesuffix(".gz"))
    )
    name += " (own files)" if known_name(name) else ""

    for known, mark in MARKS.items():
        if any(re.fullmatch(mark, file.name) for file in files):
            require(
                image_size is None or resized_later,
                f"{path} is laid out as {known}, whose image size is fixed",
            )
            require(task_column is None, f"a task column applies to tables, which {path} is not")
            try:
                return replace(_read_source(known, files), name=name)
            except NotFoundError as error:
                raise InputError(f"{path} is laid out as {known}, but {error}") from error
    return read_own(path, files, name, label_column, image_size, task_column)
