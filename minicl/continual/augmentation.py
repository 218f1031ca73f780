"""Showing the network other data in every epoch: moved and mirrored images, or a new sample."""

import math
from collections.abc import Sequence

from minicl.backend import array_module
from minicl.continual.hooks import Hook
from minicl.continual.lesson import Lesson
from minicl.data import crop_and_flip
from minicl.errors import require, require_count
from minicl.seeding import random_stream


class CropAndFlip(Hook):
    """A hook that augments the data: in each epoch, it moves and mirrors the images at random.

    Each image of `shape` moves by up to `padding` pixels each way. With `flip`, half are mirrored.
    This is done to all examples between epochs, so that steps upload nothing to a GPU.
    """

    def __init__(self, shape: Sequence[int], padding: int = 4, flip: bool = True) -> None:
        require(len(shape) in (2, 3), f"crops and flips need images, not examples of shape {shape}")
        require_count("the padding for crops", padding, least=0, most=min(shape[:2]))
        self.shape, self.padding, self.flip = list(shape), padding, flip

    def before_training(self, lesson: Lesson) -> None:
        size = lesson.x.shape[1]
        require(
            size == math.prod(self.shape),
            f"crops of shape {self.shape} do not fit this task's examples of {size} values",
        )

    def before_epoch(self, lesson: Lesson) -> None:
        self._plain = lesson.x
        rng = random_stream(lesson.seed, "augmentation", lesson.task, lesson.epoch)
        images = lesson.x.reshape(len(lesson.x), *self.shape)
        lesson.x = crop_and_flip(images, rng, self.padding, self.flip).reshape(len(images), -1)

    def after_epoch(self, lesson: Lesson) -> None:
        lesson.x = self._plain
        del self._plain


class EpochSample(Hook):
    """A hook that makes epochs shorter: each is on a new random sample of `size` examples.

    Rates and growth change only between epochs, so this lets them change more often. List it
    before any hook that changes the examples.
    """

    def __init__(self, size: int) -> None:
        require_count("the size of an epoch", size)
        self.size = size

    def before_training(self, lesson: Lesson) -> None:
        self._x, self._y = lesson.x, lesson.y
        self.before_epoch(lesson)  # the first batch order is drawn for this many examples

    def before_epoch(self, lesson: Lesson) -> None:
        rng = random_stream(lesson.seed, "epoch sample", lesson.task, lesson.epoch)
        rows = array_module(self._x).asarray(rng.permutation(len(self._x))[: self.size])
        lesson.x, lesson.y = self._x[rows], self._y[rows]

    def after_training(self, lesson: Lesson) -> None:
        lesson.x, lesson.y = self._x, self._y
        del self._x, self._y
