"""Finding a dataset, by name or by path."""

import os
import re
import warnings
from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from minicl.data.dataset import Dataset
from minicl.data.formats.listing import ARCHIVES, File, NotFoundError, list_files, tidy
from minicl.data.own.arrays import assemble
from minicl.data.own.choices import Choices
from minicl.data.own.combining import combine
from minicl.data.own.files import chosen_files, read_files
from minicl.data.own.raw import Examples, Raw
from minicl.data.readers.download import check_copies, download_files
from minicl.data.readers.layouts import refuse_pickled_cifar
from minicl.data.readers.sources import SOURCES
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
    **options: Any,
) -> Dataset:
    """Load one of `SOURCES`, or the path of your own data. Nothing is downloaded unless you ask.

    For your own data, the dataset's `description` says how it was read. `label_column`,
    `image_size` and the other `options` override those decisions: see `Choices`.
    """
    options |= {"label_column": label_column, "image_size": image_size}
    return load_datasets([name], data_dir, download, mirror=mirror, **options)


def load_datasets(
    names: Sequence[str | Path],
    data_dir: str | Path | None = None,
    download: bool = False,
    *,
    mirror: str | None = None,
    **options: Any,
) -> Dataset:
    """Load several datasets as one, in which each is a task. With one name, it is `load_dataset`.

    Images are given one size and one number of channels. Tables must have the same features.
    """
    names, choices = [names] if isinstance(names, str | Path) else names, Choices(**options)
    require(len(names) > 0, "name at least one dataset")
    if names[1:]:
        choices.refuse(["task_column"], "is for one table; each of several is a task already")
    known = [known_name(name) if isinstance(name, str) else None for name in names]
    own = {
        i: _load_path(Path(n).expanduser(), choices) for i, n in enumerate(names) if not known[i]
    }
    if not any(isinstance(member, Raw) for member in own.values()):
        usable = ["image_size", "scale"] * (len(names) > 1) + ["files"] * bool(own)
        reason = f"applies to your own files, not to a published dataset such as {names[0]}"
        choices.refuse([name for name in vars(choices) if name not in usable], reason)
    members = [
        _load_named(name, data_dir, download, mirror) if name else own[i]
        for i, name in enumerate(known)
    ]
    if names[1:]:
        return combine(members, choices)
    return assemble(members[0], choices) if isinstance(members[0], Raw) else members[0]


def _load_named(
    name: str, data_dir: str | Path | None, download: bool, mirror: str | None
) -> Dataset:
    if name == "mnist":
        return _read_source(name, list_files([BUNDLED_MNIST], archives=False))
    folder = data_folder(data_dir)
    try:
        return _load_known(name, folder)
    except InputError:
        if not download:
            raise
    download_files(name, folder / name, mirror)  # which also replaces a damaged download
    files = [folder / name / file for file in SOURCES[name].files]
    return _read_source(name, list_files(files, archives=True))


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
                dataset = _read_source(name, list_files(paths, archives))
                check_copies(name, folder, paths)
                return dataset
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


def _load_path(path: Path, choices: Choices) -> Dataset | Raw:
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

    chosen = chosen_files(files, choices.files)
    for known, mark in MARKS.items():
        if any(re.fullmatch(mark, file.name) for file in chosen):
            try:
                said = {"files": f"those of {known}'s published layout, prepared as {known} is"}
                return replace(_read_source(known, chosen), name=name, description=said)
            except NotFoundError as error:
                raise InputError(f"{path} is laid out as {known}, but {error}") from error
    try:
        return read_files(path, files, choices)._replace(name=name)
    except InputError:
        refuse_pickled_cifar(chosen)  # which is then the better reason
        raise
