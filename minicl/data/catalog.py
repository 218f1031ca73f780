"""Finding a dataset, by name or by path."""

import os
import re
import warnings
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

import numpy as np

from minicl.data.dataset import Dataset
from minicl.data.download import download_files
from minicl.data.listing import ARCHIVES, File, NotFoundError, list_files, tidy
from minicl.data.own import read_own
from minicl.data.sources import SOURCES
from minicl.errors import InputError, require

BUNDLED_MNIST = Path(__file__).parent / "mnist"
SYSTEM_DATASETS = Path("/usr/share/datasets")  # where Debian's dataset-fashion-mnist goes


def data_folder(data_dir: str | Path | None = None) -> Path:
    """Where datasets are kept: `data_dir`, else $MINICL_DATA, else the user's cache folder."""
    import pooch

    return Path(data_dir or os.environ.get("MINICL_DATA") or pooch.os_cache("minicl")).expanduser()


def known_name(text: str) -> str | None:
    """ "cifar10" for "CIFAR-10" and the like, or None if no dataset has that name."""
    return next(
        (name for name in SOURCES if name.replace("-", "") == re.sub("[-_ ]", "", text.lower())),
        None,
    )


def load_dataset(
    name: str | Path = "mnist",
    data_dir: str | Path | None = None,
    download: bool = False,
    *,
    mirror: str | None = None,
    label_column: str | None = None,
    image_size: int | None = None,
) -> Dataset:
    """One of `SOURCES`, or the path of your own data. Nothing is downloaded unless you ask.

    `label_column` is for your own CSV files, and `image_size` for your own images.
    """
    known = known_name(name) if isinstance(name, str) else None
    if known is None:
        return _load_path(Path(name).expanduser(), label_column, image_size)
    require(
        label_column is None and image_size is None,
        f"a label column or image size applies to your own files, not to {known}",
    )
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


def places(name: str, folder: Path, certain: bool = False) -> Iterator[list[Path]]:
    """The sets of paths that might hold the dataset, likeliest first. The rest of the folder is
    never opened, since it may hold other datasets of any size. With `certain`, only files whose
    names say that they are this dataset."""
    if name == "mnist":
        yield [BUNDLED_MNIST]
        return
    source = SOURCES[name]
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
                reason = (
                    f" Looked in {paths[0]}{' and beside it' if paths[1:] else ''}, but {error}."
                )
        reasons.append(reason)
    raise NotFoundError(
        f"{name} is not in {folder}.{''.join(reasons[:1])} Get it with `minicl data download "
        f"{name}`, "
        "or say where it is with --data-dir"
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
    # Fashion-MNIST's files have the very same names as MNIST's.
    if name == "fashion-mnist" and np.array_equal(test.y, load_dataset("mnist").y_test):
        raise NotFoundError(f"{test.where} is from MNIST, not Fashion-MNIST")
    sizes = len(train.x), len(test.x)
    if sizes != source.sizes:  # under another name, no result on it is mistaken for the papers'
        warnings.warn(
            f"this {name} has {sizes} training and test examples, not the usual {source.sizes}",
            stacklevel=2,
        )
        name = f"{name}-{sizes[0]}"
    return Dataset(train.x, train.y, test.x, test.y, name, source.mean, source.std, source.classes)


def _load_path(path: Path, label_column: str | None, image_size: int | None) -> Dataset:
    require(path.exists(), f"{path} is not a file or folder, nor one of {', '.join(SOURCES)}")
    path = Path(os.path.abspath(path))
    files = list_files([path], archives=False)
    if all(file.name.endswith(ARCHIVES) for file in files):
        files = list_files([path], archives=True)
    name = path.name if path.is_dir() else re.sub(r"(\.\w{2,4}){1,2}$", "", path.name)
    name += " (own files)" if known_name(name) else ""

    marks = {
        "gt-final_test.csv": "gtsrb",
        "wnids.txt": "tiny-imagenet",
        "train_32x32.mat": "svhn",
        "data_batch_1.bin": "cifar10",
        "train.bin": "cifar100",
    }
    for file in files:
        if file.name in marks:  # laid out as one of the named datasets
            require(
                image_size is None,
                f"{path} is laid out as {marks[file.name]}, whose image size is fixed",
            )
            return replace(_read_source(marks[file.name], files), name=name)
    return read_own(path, files, name, label_column, image_size)
