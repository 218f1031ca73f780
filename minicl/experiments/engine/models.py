"""Saving a run's model, with all that it takes to classify new examples with it."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

from minicl.continual import Hook, Task, save_checkpoint
from minicl.continual.hooks import overrides
from minicl.data import Preparation
from minicl.experiments.engine.settings import Settings
from minicl.nn import SGD, Model

FINAL = "model.npz"


class ModelSaver:
    """Writes the models that `config.save_model` asks for, into a folder of the run's own."""

    def __init__(
        self, config: Settings, tasks: Sequence[Task], checkpoint: Path, plugins: Any
    ) -> None:
        self._config, self._count = config, len(tasks)
        self._folder = checkpoint.parent.parent / "models" / checkpoint.stem
        self._notes = {} if config.save_model == "no" else describe(tasks)
        self._notes |= {
            "kind": type(config).__name__,
            "config": config.as_dict(),
            "plugins": plugins,
        }

    def after_task(self, model: Model, hooks: Sequence[Hook], learned: int) -> None:
        """Save `model`, which has `learned` so many tasks, if one is wanted after each."""
        if self._config.save_model == "each-task":
            self._save(f"task{learned}.npz", model, hooks, learned)

    def at_end(self, model: Model, hooks: Sequence[Hook]) -> dict[str, str]:
        """Save the final `model`, if it is wanted. Returns what the run's record says of it."""
        if self._config.save_model == "no":
            return {}
        self._save(FINAL, model, hooks, self._count)
        return {"model": f"models/{self._folder.name}/{FINAL}"}

    def _save(self, name: str, model: Model, hooks: Sequence[Hook], learned: int) -> None:
        # Of the hooks, only one that classifies in its own way is needed for prediction.
        own = [hook for hook in hooks if overrides(hook, "class_scores")]
        names = [p.name for p in self._config.pieces() for hook in own if type(hook) is p.make]
        self._folder.mkdir(parents=True, exist_ok=True)
        notes = self._notes | {"learned": learned, "classifiers": names}
        notes["options"] = {name: repr(own) for name, own in self._config.shares().items()}
        save_checkpoint(self._folder / name, model, SGD(), own, notes)


def describe(tasks: Sequence[Task]) -> dict[str, Any]:
    """Return each task's name and the number of its form: its inputs and its classes' names."""
    forms: dict[tuple[Any, ...], int] = {}  # most tasks share theirs, so each is kept once
    named = []
    for task in tasks:
        data = task.dataset
        names = data.class_names or tuple(map(str, range(data.classes)))
        form = Preparation.of(data).to_json(), data.shape, task.inputs, task.classes, names
        named.append({"name": task.name, "form": forms.setdefault(form, len(forms))})
    keys = ("preparation", "shape", "inputs", "classes", "class_names")
    return {"tasks": named, "forms": [dict(zip(keys, form, strict=True)) for form in forms]}
