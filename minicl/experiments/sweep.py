"""Running many configurations."""

import sys
from collections.abc import Sequence
from types import ModuleType

from minicl.data import Dataset, load_dataset
from minicl.experiments.config import Config
from minicl.experiments.folder import ResultFolder
from minicl.experiments.memory import check_memory
from minicl.experiments.record import Run, environment
from minicl.training import train_continually, train_jointly


def run_one(config: Config, dataset: Dataset, xp: ModuleType, reference: bool = False) -> Run:
    tasks = config.make_tasks(dataset)
    how = (config.make_optimizer(), config.epochs, config.batch_size, config.seed)
    result = train_continually(config.make_model(tasks).to(xp), tasks, *how, reference=reference)
    if config.joint:
        result.joint_accuracy = train_jointly(
            config.make_model(tasks).to(xp), tasks, *how, reference=reference
        )
    return Run(config, result, environment(xp))


def sweep(
    configs: Sequence[Config], folder: ResultFolder, xp: ModuleType, reference: bool = False
) -> None:
    dataset = load_dataset(configs[0].dataset)
    configs[0].make_tasks(dataset)
    check_memory(configs, dataset, xp)
    for config in folder.pending(configs):
        print(config, file=sys.stderr)
        folder.save(run_one(config, dataset, xp, reference))
