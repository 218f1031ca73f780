"""Continual learning: sequences of tasks, the loop that learns them, and what it measures."""

from minicl.continual.evaluation import accuracy, evaluate, placement
from minicl.continual.loop import Hook, Trainer, reference_epoch
from minicl.continual.metrics import (
    average_accuracy,
    average_forgetting,
    forgetting,
    learning_accuracy,
)
from minicl.continual.result import Result
from minicl.continual.scenarios import Task, permuted, rotated

__all__ = [
    "Hook",
    "Result",
    "Task",
    "Trainer",
    "accuracy",
    "average_accuracy",
    "average_forgetting",
    "evaluate",
    "forgetting",
    "learning_accuracy",
    "permuted",
    "placement",
    "reference_epoch",
    "rotated",
]
