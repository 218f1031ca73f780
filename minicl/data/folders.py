"""What the names of a user's files say: which are for testing, and which class an image is in."""

import warnings
from collections.abc import Sequence
from pathlib import Path

import numpy as np

from minicl.data.arrays import Examples
from minicl.data.images import is_image, read_images
from minicl.data.listing import File, role
from minicl.errors import require


def by_role(files: Sequence[File], folders_only: bool = False) -> tuple[list[File], list[File]]:
    """Training and test files, by the first level of names that tells them apart. If there is
    none, all are for training. A validation set stands in for a missing test set."""
    for level in range(max(len(file.parts) for file in files)):
        groups: dict[str | None, list[File]] = {}
        for file in files:
            names = file.parts[:-1] if folders_only else file.parts
            groups.setdefault(role(names[level]) if names[level:] else None, []).append(file)
        if "train" in groups and (test := groups.get("test") or groups.get("validation")):
            used = {*groups["train"], *test}
            _leave_out([f for f in files if f not in used], "for neither training nor testing")
            return groups["train"], test
    return list(files), []


def read_class_folders(
    files: Sequence[File], path: Path, size: int | None
) -> tuple[Examples, Examples | None]:
    train_files, test_files = by_role([f for f in files if is_image(f)], folders_only=True)
    train = _classes(train_files)
    require(
        train,
        f"{train_files[0]} and the images beside it have no labels; "
        "put each class's images in a folder named for it",
    )
    known = set(train.values())
    test = _classes(test_files) or {  # a test set may have a single class
        file: file.parts[-2] for file in test_files if file.parts[-2] in known - {"test"}
    }
    labels = train | test
    _leave_out([f for f in train_files + test_files if f not in labels], "in no class folder")
    folders = {file.parts[:-1] for file in labels}
    others = [f for f in files if f.parts[:-1] in folders and not is_image(f)]
    _leave_out(others, "not in an image format that minicl reads")

    x, y, n = read_images(list(labels), size), np.array(list(labels.values())), len(train)
    held_out = Examples(x[n:], y[n:], f"the test set of {path}") if test else None
    return Examples(x[:n], y[:n], str(path)), held_out


def _classes(files: Sequence[File]) -> dict[File, str]:
    """An image's class is the first folder in which the paths differ."""
    for level in range(max((len(file.parts) - 1 for file in files), default=0)):
        classes = {file: file.parts[level] for file in files if level < len(file.parts) - 1}
        if len(set(classes.values())) > 1:
            return classes
    return {}


def _leave_out(files: Sequence[File], reason: str) -> None:
    if files:
        more = f" and {len(files) - 1:,} more" if files[1:] else ""
        warnings.warn(f"leaving out {files[0]}{more}: {reason}", stacklevel=3)
