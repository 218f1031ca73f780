"""Showing the network a slightly different picture of each example in every epoch."""

import math
from collections.abc import Sequence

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
