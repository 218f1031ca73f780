"""Continual learning: sequences of tasks, the loop that learns them, and what it measures."""

from minicl.continual.augmentation import CropAndFlip
from minicl.continual.evaluation import accuracy, evaluate, placement
from minicl.continual.hooks import Hook, Lesson
from minicl.continual.loop import Trainer, reference_epoch
from minicl.continual.metrics import (
    average_accuracy,
    average_forgetting,
    forgetting,
    learning_accuracy,
)
from minicl.continual.result import Result
from minicl.continual.scenarios import Task, mixed_rotations, permuted, rotated

__all__ = [
    "CropAndFlip",
    "Hook",
    "Lesson",
    "Result",
    "Task",
    "Trainer",
    "accuracy",
    "average_accuracy",
    "average_forgetting",
    "evaluate",
    "forgetting",
    "learning_accuracy",
    "mixed_rotations",
    "permuted",
    "placement",
    "reference_epoch",
    "rotated",
]
