"""Using a model that a sweep has saved: classifying new examples, and naming their classes."""

import ast
import math
import warnings
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from minicl.backend import Array
from minicl.continual import Hook, Task, load_checkpoint, predict
from minicl.data import Dataset, Preparation
from minicl.errors import InputError, require
from minicl.experiments.engine.folder import KINDS
from minicl.experiments.engine.models import FINAL, describe
from minicl.nn import SGD, Model, load_model, load_notes
from minicl.plugins import is_plugin, plugin_digests


class SavedModel:
    """The model in the file `path`, or the only one in that folder. `.model` is the network.

    If it needs a plug-in, that file is run, but only if you allow it by `plugins`.
    """

    def __init__(self, path: str | Path, plugins: bool = False) -> None:
        self.path = _find(Path(path).expanduser())
        notes = load_notes(self.path)
        self._hooks: list[Hook] = []
        if not (isinstance(notes, dict) and "forms" in notes):  # from `save_model` itself
            self.model = load_model(self.path)
            notes = describe(_plain_tasks(self.model))
        else:
            self._load(notes, plugins)
        self.tasks: list[str] = [task["name"] for task in notes["tasks"]]
        self._forms = [notes["forms"][task["form"]] for task in notes["tasks"]]
        self._learned: int = notes.get("learned", len(self.tasks))

    def predict(self, x: ArrayLike, task: int | None = None) -> list[str]:
        """Return the name of the class of each raw example in `x`. `task` is counted from 0."""
        return self._classify(self._preparation(task).apply(x), task)

    def predict_files(self, paths: Sequence[str | Path], task: int | None = None) -> list[str]:
        """Do the same for the examples in images, folders of images, arrays and tables."""
        return self._classify(self._preparation(task).read(paths), task)

    def predict_each(
        self, paths: Sequence[str | Path], task: int | None = None
    ) -> Iterator[tuple[str, str]]:
        """Yield each example's file, with the name of its class."""
        for file, x in self._preparation(task).read_each(paths):
            yield from ((file, name) for name in self._classify(x, task))

    def task_number(self, text: str) -> int:
        """Return the place of the task that `text` names, or else gives as a number from 1."""
        names, wanted = [name.lower() for name in self.tasks], text.strip().lower()
        for name in (wanted, f"{wanted}°"):
            if name in names:
                return names.index(name)
        known = wanted.isdecimal() and 1 <= int(wanted) <= len(names)
        require(known, f"there is no task {text}; give {self._choices()}")
        return int(wanted) - 1

    def _choices(self) -> str:
        some = ", ".join(self.tasks[:10]) + ", ..." * (len(self.tasks) > 10)
        return f"a number from 1 to {len(self.tasks)}, or one of {some}"

    def _preparation(self, task: int | None) -> Preparation:
        require(
            task is not None or not self.model.needs_task or len(self.tasks) == 1,
            f"this model has to be told the task; give --task, with {self._choices()}",
        )
        require(0 <= (task or 0) < len(self.tasks), f"there are only {len(self.tasks)} tasks")
        return Preparation.from_json(self._forms[task or 0]["preparation"])

    def _classify(self, x: Array, task: int | None) -> list[str]:
        t = task or 0
        network, inputs = self.model.subnetwork(t), self._forms[t]["inputs"]
        require(x.shape[1] == inputs, f"the task changes the size of its examples, to {inputs}")
        scores = self._hooks[0].class_scores(network, x, t) if self._hooks else None
        outputs = (predict(network, x) if scores is None else scores).argmax(axis=1).tolist()
        # If tasks share their outputs, an output stands for one class of each task.
        forms = self._forms[: self._learned] if task is None else [self._forms[t]]
        tables = [form["class_names"] for form in forms]
        names = {
            k: " or ".join(dict.fromkeys(table[k] for table in tables if k < len(table))) or str(k)
            for k in set(outputs)
        }
        return [names[k] for k in outputs]

    def _load(self, notes: dict[str, Any], plugins: bool) -> None:
        require(notes["kind"] in KINDS, f"{self.path} needs a newer minicl")
        config = KINDS[notes["kind"]].settings.from_record(notes["config"])
        try:
            self.model, needed = load_model(self.path), []
        except InputError:  # no builder of minicl's makes it
            if not (needed := config.network_plugins):
                raise
        for name in filter(is_plugin, [*needed, *notes["classifiers"]]):
            require(plugins, f"this model needs {name}; if you trust that file, give --plugins")
            if any(notes["plugins"].get(k) != v for k, v in plugin_digests(name).items()):
                warnings.warn(f"{name} has been edited since this model was trained", stacklevel=3)
        forms = [(task["name"], notes["forms"][task["form"]]) for task in notes["tasks"]]
        tasks = [_empty_task(name, f["shape"], f["inputs"], f["classes"]) for name, f in forms]
        # The other plug-ins were needed only for training, and are not loaded.
        options = {name: ast.literal_eval(text) for name, text in notes["options"].items()}
        if needed:
            self.model = config.make_model(tasks, options=options)
        for name in notes["classifiers"]:
            self._hooks.append(config.piece(name)(options[name], tasks=tasks, seed=config.seed))
        load_checkpoint(self.path, self.model, SGD(), self._hooks)


def _find(path: Path) -> Path:
    require(path.exists(), f"there is no file or folder {path}")
    if path.is_file():
        return path
    found = sorted([*path.glob(FINAL), *path.glob(f"*/{FINAL}"), *path.glob(f"models/*/{FINAL}")])
    found = found or sorted(path.glob("*.npz"))
    require(found, f"{path} holds no model; train with --save-model")
    some = ", ".join(map(str, found[:3])) + ", ..." * (len(found) > 3)
    require(len(found) == 1, f"{path} holds {len(found)} models; name one: {some}")
    return found[0]


def _empty_task(name: str, shape: Sequence[int], inputs: int, classes: int) -> Task:
    """Make a task of the right sizes, with one blank example."""
    x = np.zeros((1, *shape) if math.prod(shape) == inputs else (1, inputs), np.float32)
    y = np.zeros(1, np.int64)
    return Task(name, Dataset(x + 2, y, x + 2, y, classes=classes))  # 2 is no pixel: never scale


def _plain_tasks(model: Model) -> list[Task]:
    """Make up the tasks of a model that was saved without any. Its inputs are taken as they are."""
    recipe = model.recipe or {}
    sizes = [np.atleast_1d(recipe.get(name, 0)).tolist() for name in ("inputs", "classes")]
    tasks = []
    for t, (inputs, classes) in enumerate(np.broadcast(*sizes)):
        shape = recipe.get("shape", [inputs])
        tasks.append(_empty_task(str(t + 1), shape, math.prod(shape), int(classes)))
    return tasks
