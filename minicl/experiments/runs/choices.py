"""The scenarios, networks and optimisers that a `Config` can name. An entry here is a choice."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import TYPE_CHECKING, Any

from minicl.continual import Task, one_task_each, permuted, rotated, split, with_new_classes
from minicl.data import Dataset
from minicl.errors import require, require_count
from minicl.nn import SGD, Adam, Model, Optimizer, mlp, residual_mlp, resnet
from minicl.nn.parameterisation import scale_head
from minicl.nn.resnets import depth_for_blocks
from minicl.seeding import random_stream

if TYPE_CHECKING:
    from minicl.experiments.runs.config import Config

DEGREES_PER_TASK = 22.5


def usual_angles(tasks: int) -> tuple[float, ...]:
    """Return the width paper's angles, continued for so many `tasks`."""
    return tuple(DEGREES_PER_TASK * t for t in range(tasks))


def sized(config: Config, tasks: Sequence[Task]) -> list[Task]:
    """Cut each of the `tasks` down to the training size and the test size."""
    if config.train_size is not None:
        fewest = min(len(task.dataset.x_train) for task in tasks)
        require_count("the training size of each task", config.train_size, most=fewest)
    datasets = {id(task.dataset): task.dataset for task in tasks}  # tasks may share one
    cut = {key: data.subset(config.train_size, config.test_size) for key, data in datasets.items()}
    return [replace(task, dataset=cut[id(task.dataset)]) for task in tasks]


def _rotated(config: Config, dataset: Dataset) -> list[Task]:
    return _in_setting(config, rotated(dataset, config.angles or usual_angles(config.tasks)))


def _permuted(config: Config, dataset: Dataset) -> list[Task]:
    return _in_setting(config, permuted(dataset, config.tasks, config.seed))


def _in_setting(config: Config, tasks: list[Task]) -> list[Task]:
    return with_new_classes(tasks) if config.setting == "class" else tasks


def _split(config: Config, dataset: Dataset) -> list[Task]:
    order: Sequence[int | str] | None = config.class_order or None
    if config.class_order == ("random",):
        order = random_stream(config.seed, "class order").permutation(dataset.classes).tolist()
    return split(dataset, config.tasks, config.setting, order)


def _given(config: Config, dataset: Dataset) -> list[Task]:
    tasks = one_task_each(dataset, config.setting)
    require(config.tasks <= len(tasks), f"{dataset.name} has only {len(tasks)} tasks")
    return tasks[: config.tasks]


SCENARIOS = {"rotated": _rotated, "permuted": _permuted, "split": _split, "given": _given}
DIVIDING = ("split", "given")  # these share the examples out; in the others each task has them all


def _mlp(config: Config, inputs: Any, classes: Any, activation: Any, **_: Any) -> Model:
    more = {name: getattr(config, name) for name in ("bias", "alpha", "exact_masks", "dropout")}
    sizes = inputs, config.width, config.depth, classes
    model = mlp(*sizes, config.seed, activation=activation, **more)
    scale_head(model, config.parameterisation, config.width)
    return model


def _dense(config: Config, inputs: Any, classes: Any, blocks: int, **_: Any) -> Model:
    more: dict[str, Any] = {"T": None} if config.unit_step else {}
    more |= {"alpha": config.alpha, "exact_masks": config.exact_masks}
    return residual_mlp(inputs, config.width, blocks, classes, config.seed, **more)


def _conv(config: Config, shape: Sequence[int], classes: Any, blocks: int, **_: Any) -> Model:
    depth = depth_for_blocks(blocks, len(config.widths))
    more: dict[str, Any] = {"T": None} if config.unit_step else {}
    return resnet(
        shape, depth, classes, config.seed, widths=config.widths, init=str(config.init), **more
    )


Builder = Callable[..., Model]
NETWORKS = dict[str, Builder](mlp=_mlp, dense=_dense, conv=_conv)
OPTIMIZERS: dict[str, Callable[..., Optimizer]] = {"sgd": SGD, "adam": Adam}
