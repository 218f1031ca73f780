"""Preparing new examples for a trained model, exactly as its training data was prepared."""

from __future__ import annotations

import json
import math
import os
from collections.abc import Iterator, Sequence
from dataclasses import asdict, dataclass
from itertools import groupby
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from minicl.backend import Array
from minicl.data.dataset import Dataset
from minicl.data.formats.images import is_image, read_images_as, reshaped
from minicl.data.formats.listing import File, list_files
from minicl.data.formats.rows import is_table
from minicl.data.own.arrays import check_examples
from minicl.data.own.columns import FEATURE, Columns
from minicl.data.own.files import read_examples
from minicl.data.own.pixels import as_squares, find_axes, in_our_order
from minicl.data.own.steps import STEPS, Step, as_bytes, run_steps
from minicl.data.own.tables import read_features
from minicl.errors import InputError, require, require_choice


@dataclass(frozen=True)
class Preparation:
    """Turns raw examples into a network's inputs. Make one with `Preparation.of(dataset)`.

    It holds no examples, so it can be saved beside a model. A task's own transform, such as a
    rotation, is not part of it.
    """

    shape: tuple[int, ...]  # of a raw example, before any padding
    pixels: str | None  # the raw values: "bytes", "0-255", "0-1", or None for any others
    columns: Columns | None
    steps: tuple[Step, ...]
    mean: tuple[float, ...] | None
    std: tuple[float, ...] | None
    axes: str | None = None  # of the training array, if the user named them
    deep: bool = False  # whether image files keep their 16 bits

    @classmethod
    def of(cls, dataset: Dataset) -> Preparation:
        """Return the preparation that `dataset` has had, with any padding and standardising."""
        border = 2 * sum(step[1] for step in dataset.steps if step[0] == "pad")
        shape = (*(side - border for side in dataset.shape[:2]), *dataset.shape[2:])
        same = {k: getattr(dataset, k) for k in ("columns", "steps", "mean", "std", "axes", "deep")}
        return cls(shape, _kind_of_pixels(dataset), **same)

    def to_json(self) -> str:
        """Return it as JSON text."""
        return json.dumps(asdict(self))

    @classmethod
    def from_json(cls, text: str) -> Preparation:
        """Read the text that `to_json` gave."""
        try:
            fields = {key: _with_tuples(value) for key, value in json.loads(text).items()}
            fields["columns"] = fields["columns"] and Columns(*fields["columns"])
            for step in fields["steps"]:
                require_choice("each step", step[0], STEPS)
            return cls(**fields)
        except (ValueError, TypeError, LookupError, AttributeError) as error:
            raise InputError(
                f"the saved preparation is damaged, or from a newer minicl ({error})"
            ) from error

    def read(self, paths: Sequence[str | Path]) -> Array:
        """Return the examples in `paths`, in order, as (N, inputs) of float32.

        A path is an image, a folder of images, an .npy or .npz file, or a table.
        """
        pieces = []
        for images, group in groupby(_all_files(paths), is_image):
            some = list(group)
            pieces += [self._images(some)] if images else [self._array_or_table(f) for f in some]
        return np.concatenate(pieces)

    def read_each(self, paths: Sequence[str | Path]) -> Iterator[tuple[str, Array]]:
        """Yield the same examples file by file, each time with the file's path."""
        for file in _all_files(paths):
            yield str(file), self._images([file]) if is_image(file) else self._array_or_table(file)

    def apply(self, x: ArrayLike, where: str = "the input") -> Array:
        """Return the raw examples `x`, or a single one, as (N, inputs) of float32."""
        try:
            given = np.asarray(x)
        except ValueError as error:
            raise InputError(f"{where} has rows of different lengths ({error})") from error
        if self.axes and len(self.axes) == given.ndim:
            given = in_our_order(given, self.axes, where)
        raw = given[None] if self._is_one_example(given.shape) else given
        check_examples(raw, where)
        fits = raw.shape[1:] in (self.shape, (math.prod(self.shape),))
        if not fits and raw.ndim == 4:
            raw = in_our_order(raw, find_axes(raw.shape, where), where)
        if not fits and raw.shape[1:] != self._image_shape:
            require(
                self.pixels
                and self._image_shape
                and as_squares(raw).ndim > 2
                and max(raw.ndim - 1, len(self.shape)) > 1,  # or both are tables
                f"the examples in {where} have shape {raw.shape[1:]}, but those in training had "
                f"shape {self.shape}",
            )
            raw = reshaped(as_bytes(as_squares(raw), where), self._image_shape, where)
            return self._finished(raw / 255 if self.pixels == "0-1" else raw)
        if self.pixels == "bytes":
            raw = as_bytes(raw, where)
        elif self.pixels == "0-1" and raw.max() > 10:
            raw = as_bytes(raw, where) / 255
        return self._finished(raw)

    @property
    def _image_shape(self) -> tuple[int, ...]:
        """The shape of a raw example as an image, or () if it is not one."""
        if len(self.shape) > 1:
            return self.shape[:2] if self.shape[2:] == (1,) else self.shape
        side = math.isqrt(self.shape[0])
        return (side, side) if self.pixels and side * side == self.shape[0] else ()

    def _is_one_example(self, shape: tuple[int, ...]) -> bool:
        if shape[1:] in (self.shape, (math.prod(self.shape),)):
            return False
        grey = len(shape) == 2 and shape[0] == shape[1]
        channels_last = len(shape) == 3 and shape[2] in (1, 3, 4) and shape[1] != shape[2]
        channels_first = len(shape) == 3 and (*shape[1:], shape[0]) == self.shape
        one_image = bool(self._image_shape) and (grey or channels_last or channels_first)
        return shape == self.shape or len(shape) == 1 or one_image

    def _images(self, files: list[File]) -> Array:
        require(
            (self.pixels or self.deep)
            and self._image_shape
            and self._image_shape[2:] in ((), (3,)),
            f"{files[0]} is an image, but the training examples were not grey or RGB pixels in "
            f"0-255 or 0-1; give a table or an array with examples of shape {self.shape}",
        )
        x = read_images_as(files, self._image_shape, self.deep)
        return self._finished(x / 255 if self.pixels == "0-1" else x)

    def _array_or_table(self, file: File) -> Array:
        if file.name.endswith((".npy", ".npz")):
            return self.apply(read_examples(file), str(file))
        require(
            is_table(file, alone=True),
            f"{file} is not an image, an .npy or .npz file, or a table (.csv, .tsv, .txt)",
        )
        # A model that was trained on arrays has no columns. Its means then serve as the origin.
        means = [step[1] for step in self.steps[:1] if step[0] == "standardise"]
        x = read_features(
            file, self.columns or Columns(FEATURE * math.prod(self.shape), None, *means)
        )
        other_size = len(self.shape) > 1 and x.shape[1] != math.prod(self.shape)
        return self.apply(as_squares(x) if other_size else x, str(file))

    def _finished(self, x: Array) -> Array:
        """Run the dataset's steps, and then scale as a `Task` does."""
        x = run_steps(self.steps, x.reshape(-1, *self.shape))
        in_bytes = self.pixels == "bytes" and x.dtype == np.uint8
        x = x.astype(np.float32, order="C")
        if in_bytes:
            x /= 255
        if self.mean is not None:
            x -= np.asarray(self.mean, np.float32)
        if self.std is not None:
            x /= np.asarray(self.std, np.float32)
        return x.reshape(len(x), -1)


def _kind_of_pixels(dataset: Dataset) -> str | None:
    x, scaling = dataset.x_train, [step for step in dataset.steps if step[0] != "pad"]
    if x.dtype == np.uint8 or ("bytes",) in scaling:
        return "bytes"
    if any(step[0] == "divide" and 1 < step[1] <= 255 for step in scaling) and not dataset.is_table:
        return "0-255"
    unscaled_images = scaling == [("divide", 1)] or (x.ndim > 2 and not scaling)
    fractions = all(v.min() >= 0 and v.max() <= 1 for v in (x, dataset.x_test))
    return "0-1" if unscaled_images and fractions else None


def _all_files(paths: Sequence[str | Path]) -> list[File]:
    paths = [paths] if isinstance(paths, str | Path) else paths
    require(len(paths) > 0, "there are no inputs to read")
    return [file for path in paths for file in _files(Path(path).expanduser())]


def _files(path: Path) -> list[File]:
    """Return the file at `path`, or the images in the folder at `path`, sorted by name."""
    require(path.exists(), f"{path} is not a file or folder")
    files = list_files([Path(os.path.abspath(path))], archives=False)
    files = [file for file in files if is_image(file) or not path.is_dir()]
    require(files, f"{path} holds no images; for arrays and tables, name the files themselves")
    return files


def _with_tuples(value: Any) -> Any:
    return tuple(map(_with_tuples, value)) if isinstance(value, list) else value
