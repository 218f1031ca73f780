"""How the papers' datasets are laid out. Each reader picks its files out of a listing."""

import math
import re
from collections.abc import Sequence
from pathlib import PurePosixPath

import numpy as np

from minicl.backend import Array
from minicl.data.formats.idx import is_idx, read_idx
from minicl.data.formats.images import is_image, read_images
from minicl.data.formats.limits import require_ratio, require_size
from minicl.data.formats.listing import File, NotFoundError, reading, tidy
from minicl.data.formats.rows import column_key, is_table, read_rows
from minicl.data.own.choices import Choices
from minicl.data.own.raw import Examples
from minicl.data.own.splits import role
from minicl.data.own.tables import read_tables
from minicl.errors import require

Splits = tuple[Examples, Examples]  # training, then test


def find(files: Sequence[File], pattern: str, what: str | None = None) -> File:
    """The file whose name matches; of several, the one nearest the top."""
    found = [file for file in files if re.fullmatch(pattern, file.name)]
    if not found:
        raise NotFoundError(f"there is no {what or pattern}")
    return min(found, key=lambda file: len(file.parts))


def read_mnist_like(files: Sequence[File]) -> Splits:
    """Four IDX files, or Kaggle's two CSV files."""

    def part(name: str, prefix: str) -> Examples:
        tables = [f for f in files if is_table(f) and "fashion" in f.name]
        tables = [f for f in tables if re.search(prefix, f.name)]
        if tables and not any(map(is_idx, files)):
            return _kaggle_table(tables[0])
        images, labels = (
            find(files, rf"({prefix})[-._]{kind}[-._]idx\d[-._]ubyte", f"{name} {kind} file")
            for kind in ("images", "labels")
        )
        return Examples(read_idx(images), read_idx(labels), str(images))

    return part("train", "train"), part("test", "t10k|test")


def _kaggle_table(file: File) -> Examples:
    x, y, _ = read_tables([file], Choices(), {}).parts[0]
    require(x.shape[1] == 784, f"{file} has {x.shape[1]} pixels a row, not 784")
    pixels = x.clip(0, 255).astype(np.uint8)
    require(np.array_equal(pixels, x), f"{file} has pixels that are not whole numbers in 0-255")
    with reading(file):
        return Examples(pixels.reshape(-1, 28, 28), y.astype(int), str(file))


def read_svhn(files: Sequence[File]) -> Splits:
    """X is (32, 32, 3, N), and the label 10 means the digit 0."""
    from scipy.io import loadmat, matlab, whosmat

    def part(file: File) -> Examples:
        with file.open() as stream:
            try:
                for _, shape, _ in whosmat(stream):
                    require_ratio(math.prod(shape), file.size, file)
                contents = loadmat(stream, variable_names=["X", "y"])
            except (matlab.MatReadError, TypeError, IndexError) as error:
                raise ValueError(error) from error
        require(
            {"X", "y"} <= contents.keys() and contents["X"].ndim == 4,
            f"{file} lacks SVHN's X and y",
        )
        x, y = contents["X"].transpose(3, 0, 1, 2), contents["y"].ravel().astype(int)
        return Examples(np.ascontiguousarray(x), np.where(y == 10, 0, y), str(file))

    train, test = find(files, "train_32x32.mat"), find(files, "test_32x32.mat")
    return part(train), part(test)


def refuse_pickled_cifar(files: Sequence[File]) -> None:
    for file in files:
        if re.fullmatch(r"data_batch_\d", file.name) or any(
            re.match(r"cifar-100?-python", tidy(part)) for part in file.parts
        ):
            raise NotFoundError(
                f"{file} is from CIFAR's Python version, a pickle, which minicl never opens; "
                "use the binary version (minicl data download cifar10, or cifar100)"
            )


def read_cifar(files: Sequence[File], classes: int) -> Splits:
    """A record is its label and then (3, 32, 32) pixels. CIFAR-100 puts a coarse label first."""
    labels = 1 if classes == 10 else 2
    names = (
        [*(f"data_batch_{i}.bin" for i in range(1, 6)), "test_batch.bin"]
        if classes == 10
        else ["train.bin", "test.bin"]
    )
    if not any(file.name in names for file in files):
        refuse_pickled_cifar(files)

    def records(file: File) -> Array:
        with file.open() as stream:
            require_size([file.size], file)
            data = np.frombuffer(stream.read(), np.uint8)
        require(
            data.size and data.size % (labels + 3072) == 0,
            f"{file} is cut short, or not from CIFAR-{classes}",
        )
        return data.reshape(-1, labels + 3072)

    def part(chosen: Sequence[File]) -> Examples:
        table = np.concatenate([records(file) for file in chosen])
        x = table[:, labels:].reshape(-1, 3, 32, 32).transpose(0, 2, 3, 1)
        return Examples(np.ascontiguousarray(x), table[:, labels - 1].copy(), str(chosen[0]))

    *train, test = (find(files, name) for name in names)
    return part(train), part([test])


def read_gtsrb(files: Sequence[File]) -> Splits:
    """Training images in numbered folders, and test images labelled by a table. Kaggle's too.

    If both training sets are present, this takes the 26,640-image one that the width paper used.
    """
    images = [file for file in files if is_image(file) and len(file.parts) > 2]
    in_classes = [file for file in images if file.parts[-2].isdigit()]
    in_classes = [file for file in in_classes if file.parts[-3].lower() == "training"] or in_classes
    train = {(int(file.parts[-2]), file.name): file for file in in_classes}  # each image once
    if not train:
        raise NotFoundError("there are no training images")

    table = find(files, r"(gt-final_)?test\.csv", "GT-final_test.csv, which holds the test labels")
    (_, header), *rows = read_rows(table)
    records = [dict(zip(map(column_key, header), cells, strict=False)) for _, cells in rows]
    valid = all(
        record.get("classid", "").strip().isdigit() and ("filename" in record or "path" in record)
        for record in records
    )
    require(valid, f"{table} must give a Filename and a ClassId in every row")
    labelled = {
        PurePosixPath(record.get("filename") or record["path"]).name: int(record["classid"])
        for record in records
    }
    tests = [file for file in images if any(role(part) == "test" for part in file.parts[-3:-1])]
    return _images(train, 32), _images(_listed(labelled, tests, table), 32)


def read_tiny_imagenet(files: Sequence[File]) -> Splits:
    """train/<class>/images/, and val/images/ as the test set. Classes are numbered by sorted id."""
    with find(files, "wnids.txt").open() as stream:
        numbers = {
            wnid: i for i, wnid in enumerate(sorted(stream.read().decode("utf-8-sig").split()))
        }
    table = find(files, "val_annotations.txt")
    rows = [[cell.strip() for cell in cells] for _, cells in read_rows(table)]
    require(
        all(row[1:] and row[1] in numbers for row in rows),
        f"{table} has a row with no class, or one that wnids.txt lacks",
    )

    def under(folder: str) -> list[File]:
        return [f for f in files if is_image(f) and folder in map(str.lower, f.parts[-4:-1])]

    train = {
        (numbers[wnid], f.name): f
        for f in under("train")
        for wnid in f.parts[-3:-1]
        if wnid in numbers
    }
    if not train:
        raise NotFoundError("there are no training images")
    test = _listed({row[0]: numbers[row[1]] for row in rows}, under("val"), table)
    return _images(train, 64), _images(test, 64)


def _listed(
    labels: dict[str, int], files: Sequence[File], table: File
) -> dict[tuple[int, str], File]:
    require(labels, f"{table} lists no images")
    by_name = {file.name: file for file in files}
    for name in labels:
        if name.lower() not in by_name:
            raise NotFoundError(f"there is no {name}, which {table} lists")
    return {(label, name.lower()): by_name[name.lower()] for name, label in labels.items()}


def _images(files: dict[tuple[int, str], File], size: int) -> Examples:
    """From files by (label, name), in colour and in an order that no file system can change."""
    keys = sorted(files)
    x = read_images([files[key] for key in keys], size)
    x = x if x.ndim == 4 else np.repeat(x[..., None], 3, axis=3)
    return Examples(x, np.array([label for label, _ in keys]), str(files[keys[0]]))
