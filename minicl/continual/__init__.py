"""Continual learning: sequences of tasks, the loop that learns them, and what it measures."""

from minicl.continual.augmentation import CropAndFlip
from minicl.continual.curves import LearningCurves
from minicl.continual.evaluation import accuracy, evaluate, placement, predict, untrained_result
from minicl.continual.hooks import Hook, Lesson, Origin, Step
from minicl.continual.loop import Trainer, reference_epoch
from minicl.continual.metrics import (
    avalanche_forgetting,
    average_accuracy,
    average_forgetting,
    backward_transfer,
    chaudhry_forgetting,
    forgetting,
    forward_transfer,
    learning_accuracy,
    peak_forgetting,
)
from minicl.continual.result import Result
from minicl.continual.scenarios import (
    Task,
    mixed_rotations,
    permuted,
    rotated,
    split,
    with_new_classes,
)

__all__ = [
    "CropAndFlip",
    "Hook",
    "LearningCurves",
    "Lesson",
    "Origin",
    "Result",
    "Step",
    "Task",
    "Trainer",
    "accuracy",
    "avalanche_forgetting",
    "average_accuracy",
    "average_forgetting",
    "backward_transfer",
    "chaudhry_forgetting",
    "evaluate",
    "forgetting",
    "forward_transfer",
    "learning_accuracy",
    "mixed_rotations",
    "peak_forgetting",
    "permuted",
    "placement",
    "predict",
    "reference_epoch",
    "rotated",
    "split",
    "untrained_result",
    "with_new_classes",
]
