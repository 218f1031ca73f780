"""Running several growth configurations into one folder, and resuming them."""

from collections.abc import Sequence
from dataclasses import replace
from types import ModuleType

from minicl.backend import select_backend
from minicl.data import Dataset
from minicl.errors import require
from minicl.experiments.depth.config import GrowthConfig, differing
from minicl.experiments.depth.folder import GrowthFolder
from minicl.experiments.depth.job import GrowthJob
from minicl.experiments.estimate import trial_seconds
from minicl.experiments.memory import GB
from minicl.experiments.running import Resources, run_jobs
from minicl.machine import available_memory


class GrowthSweep:
    """Making a sweep checks everything that can be checked; `run` then does the work."""

    def __init__(
        self,
        configs: Sequence[GrowthConfig],
        dataset: Dataset,
        folder: GrowthFolder,
        resources: Resources | None = None,
        varying: Sequence[str] = (),
    ) -> None:
        require(configs, "a sweep needs at least one configuration")
        self.configs, self.dataset, self.folder = configs, dataset, folder
        self.resources = resources or Resources()
        self.backend = self.resources.backend
        self.pending = folder.unfinished(configs, dataset, varying)
        if not self.resources.scheduler:  # there, each worker looks for a GPU of its own
            xp = select_backend(self.backend, self.resources.fallback)
            self.backend = xp.__name__
            sizes = sorted(config.peak_bytes(dataset) for config in self.pending)
            needed, available = sum(sizes[-self.resources.jobs :]), available_memory(xp)
            require(
                needed <= available,
                f"this needs about {needed / GB:,.1f} GB of memory, but {available / GB:,.1f} GB "
                "is available; lower the widths, blocks, batch size, training size or jobs",
            )
        # These refuse data that they cannot use.
        task = configs[0].make_task(dataset)
        configs[0].make_augmentation(task)
        configs[0].make_model(task)

    def run(self) -> dict[GrowthConfig, Exception]:
        """Save each run as it finishes. Returns the runs that failed, with their errors."""
        self.folder.prepare(reused=len(self.configs) - len(self.pending))
        given, names = self.resources, [*differing(self.configs), "seed"]
        alone = given.alone(len(self.pending))
        jobs = [
            GrowthJob(config, self.backend, given.fallback, given.reference, alone)
            for config in self.pending
        ]
        return run_jobs(
            jobs,
            {self.dataset.name: self.dataset},
            self.folder,
            given,
            label=lambda config: config.describe(names),
            news=lambda run: f"accuracy {100 * run.accuracy:.1f}%",
        )

    def estimate_seconds(self, xp: ModuleType) -> float:
        """Roughly, for one job at a time, from trial steps at the mean of the depths."""
        config = self.configs[0]
        middle = sum(config.blocks) // len(config.blocks)
        task = config.make_task(self.dataset)
        model = replace(config, schedule="deep", blocks=(middle,)).make_model(task).to(xp)
        optimizer = config.make_optimizer()
        step = trial_seconds(model, optimizer, task.inputs, config.batch_size, steps=2)
        steps = len(task.dataset.x_train) / config.batch_size
        return step * steps * sum(config.epochs for config in self.pending)
