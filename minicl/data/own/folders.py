"""Class folders: each image's class is the name of a folder that it is in."""

from collections.abc import Sequence

import numpy as np

from minicl.data.formats.images import are_deep, is_image, read_images
from minicl.data.formats.listing import File
from minicl.data.own.choices import Choices, some_of
from minicl.data.own.raw import Examples, Raw
from minicl.data.own.splits import by_name, leave_out, twins
from minicl.errors import require

NO_LABELS = (
    "and the images beside it have no labels; put each class's images in a folder of its own"
)


def read_folders(
    files: Sequence[File], where: str, choices: Choices, said: dict[str, str]
) -> tuple[Raw, list[File]]:
    """Return the data, and the files that it came from."""

    def is_split(train: list[File], roles: dict[str, str | None], level: int) -> bool:
        """A training folder holds class folders. One that holds images is a class: bullet_train."""
        if len({file.parts[level] for file in train}) == 1 and class_level(train):
            return True
        require(
            choices.test_set is not None or (None in roles.values() and not twins(roles)),
            f"{train[0]} {NO_LABELS}. If {some_of(sorted(roles))} are the classes, "
            "give --test-set 0.2",
        )
        return False

    images = [file for file in files if is_image(file)]
    train, test = by_name(images, choices.test_set, is_split)
    level = class_level(train, choices.label_column)
    require(level, f"{train[0]} {NO_LABELS}")
    labels = _labels(train, level)
    count, known = len(labels), set(labels.values())
    labels |= _labels(test, class_level(test, choices.label_column)) or {
        file: file.parts[-2] for file in test if file.parts[-2] in known - {"test"}
    }  # the second way finds a test set with a single class
    leave_out([file for file in train + test if file not in labels], "in no class folder")
    _note_unread(files, {file.parts[: level + 1] for file in list(labels)[:count]}, labels)

    used = list(labels)
    deep = are_deep(used)
    x, y = read_images(used, choices.image_size, deep, said), np.array(list(labels.values()))
    parts = [Examples(x[:count], y[:count], where)]
    said["labels"] = f"the names of the folders, such as {'/'.join(used[0].parts[1 : level + 1])}"
    if used[count:]:
        parts.append(Examples(x[count:], y[count:], f"the test set of {where}"))
        said["split"] = f"the test set is {'/'.join(used[count].parts[1:])} and those like it"
    return Raw(parts, said, deep=deep), used


def class_level(files: Sequence[File], number: str | int | None = None) -> int:
    """Return the place of the class in the files' `parts`, or 0 if they are in no class folders.

    It is the first level at which their folders differ, or else the `number`th such level.
    """
    depth = max((len(file.parts) - 1 for file in files), default=0)
    levels = [level for level in range(depth) if len(set(_labels(files, level).values())) > 1]
    require(
        not levels or number is None or str(number) in map(str, range(1, len(levels) + 1)),
        f"for class folders, --label-column is a level of folders from 1 to {len(levels)}",
    )
    return levels[int(number or 1) - 1] if levels else 0


def _labels(files: Sequence[File], level: int) -> dict[File, str]:
    return {file: file.parts[level] for file in files if 0 < level < len(file.parts) - 1}


def _note_unread(
    files: Sequence[File], classes: set[tuple[str, ...]], labels: dict[File, str]
) -> None:
    """Warn of the other files in the `classes`' folders, and of folders that are no class."""
    unread, folders = [f for f in files if not is_image(f)], {f.parts[:-1] for f in labels}
    reason = "not in an image format that minicl reads; convert them to PNG or JPEG"
    leave_out([file for file in unread if file.parts[:-1] in folders], reason)
    depth, parents = len(min(classes)), {folder[:-1] for folder in classes}
    beside = {
        f.parts[:depth] for f in unread if f.parts[depth:] and f.parts[: depth - 1] in parents
    }
    if lost := sorted(folder[-1] for folder in beside - classes):
        leave_out([f"the folder {some_of(lost)}"], f"its files are {reason}")
