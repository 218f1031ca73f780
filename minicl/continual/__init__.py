"""Continual learning: sequences of tasks, the loop that learns them, and what it measures.

Start with loop, and then hooks.
"""

from minicl.continual.augmentation import CropAndFlip, EpochSample
from minicl.continual.checkpoints import load_checkpoint, save_checkpoint
from minicl.continual.curves import LearningCurves
from minicl.continual.evaluation import (
    TEST_ON,
    accuracy,
    evaluate,
    placement,
    predict,
    untrained_result,
)
from minicl.continual.hooks import Hook, Origin, Step
from minicl.continual.lesson import Lesson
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
    minimum_accuracy,
    peak_forgetting,
    worst_case_accuracy,
)
from minicl.continual.online import OnlineAccuracy
from minicl.continual.probes import (
    DeadUnits,
    DistanceFromStart,
    EffectiveRank,
    FeatureDrift,
    GradientCosine,
    GradientSparsity,
    Probe,
    WeightSize,
)
from minicl.continual.result import Result
from minicl.continual.routing import for_earlier_tasks, for_task, plain_examples
from minicl.continual.scenarios import (
    Task,
    mixed_rotations,
    one_task_each,
    permuted,
    rotated,
    split,
    with_new_classes,
)
from minicl.continual.streams import stream

__all__ = [
    "TEST_ON",
    "CropAndFlip",
    "DeadUnits",
    "DistanceFromStart",
    "EffectiveRank",
    "EpochSample",
    "FeatureDrift",
    "GradientCosine",
    "GradientSparsity",
    "Hook",
    "LearningCurves",
    "Lesson",
    "OnlineAccuracy",
    "Origin",
    "Probe",
    "Result",
    "Step",
    "Task",
    "Trainer",
    "WeightSize",
    "accuracy",
    "avalanche_forgetting",
    "average_accuracy",
    "average_forgetting",
    "backward_transfer",
    "chaudhry_forgetting",
    "evaluate",
    "for_earlier_tasks",
    "for_task",
    "forgetting",
    "forward_transfer",
    "learning_accuracy",
    "load_checkpoint",
    "minimum_accuracy",
    "mixed_rotations",
    "one_task_each",
    "peak_forgetting",
    "permuted",
    "placement",
    "plain_examples",
    "predict",
    "reference_epoch",
    "rotated",
    "save_checkpoint",
    "split",
    "stream",
    "untrained_result",
    "with_new_classes",
    "worst_case_accuracy",
]
