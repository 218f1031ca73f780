"""Training on several tasks in one batch, when each has its own head or mask.

Replay mixes old examples into a batch, and each must go through its own task's sub-network. So
each is *addressed*: it is padded with zeros to the longest, and its task's number is put last.

    an example of task 2:   [0.1, 0.7, 0.3]   ->   [0.1, 0.7, 0.3, 2]

No other file knows this. A hook that `revisits` earlier tasks gets addressed rows, which it can
keep, join and give to the network. Every other hook gets plain examples.
"""

from __future__ import annotations

import warnings
from collections.abc import Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager, nullcontext
from contextvars import ContextVar
from functools import cached_property, partial
from itertools import pairwise
from typing import TYPE_CHECKING, Any, cast

import numpy as np

from minicl.backend import Array, array_module, to_host
from minicl.continual.evaluation import placement
from minicl.continual.hooks import STEP_MOMENTS, Hook, Step, overrides
from minicl.continual.recognition import UNKNOWN, Register, keys_of
from minicl.continual.scenarios import Task
from minicl.errors import require
from minicl.nn import Cache, Grads, Layer, Model, PerTask, Sequential
from minicl.nn.switching import Switch, mixes_examples, with_gates

if TYPE_CHECKING:
    from minicl.continual.lesson import Lesson

_SHOWN: ContextVar[Shown | None] = ContextVar("shown", default=None)  # what a hook is looking at
MIXED = (
    "that mixes tasks with their own heads or masks, so their tasks are not known. List the hook "
    "before the strategy, or set its `revisits = True` and use `plain_examples` and `for_task`"
)


@contextmanager
def routing(model: Model, tasks: Sequence[Task], latest: int) -> Iterator[Router]:
    """Give a `with` block the whole model, to be trained on the tasks up to number `latest`."""
    router = Router(model, tasks, latest)
    router.remember_rows()
    try:
        yield router
    finally:
        router.restore_unused_rows()


class Router(Sequential):
    """A whole `model` as one network, which sends each example through its own task's layers.

    Plain examples count as those of task number `latest`. Later tasks' layers get no gradient.
    """

    def __init__(self, model: Model, tasks: Sequence[Task], latest: int) -> None:
        self.children, self._model = model.children, model
        self.latest, self.inputs = latest, [task.inputs for task in tasks]
        self.columns = max(self.inputs) + 1  # of an addressed row
        self.mixing = {name for name, layer in self.children.items() if mixes_examples(layer)}
        self.make_gates()

    def make_gates(self) -> None:
        """Turn the masks into gates, each (tasks, W), named after the layer that comes next."""
        model, (xp, dtype) = self._model, placement(self._model)
        self.gates: dict[str, Array] = {}
        for t in range(len(self.inputs) if model.masks else 0):
            params = model.task_parameters(t)
            place = dict(zip(model.task_layers(t), model.children, strict=True))  # head.task2: head
            for (name, active), (following, _) in pairwise(model.active_rows(t).items()):
                # The last layer of one block and the first of the next have no mask between them.
                if name in place or name.rpartition(".")[0] == following.rpartition(".")[0]:
                    zeros = xp.zeros((len(self.inputs), len(params[f"{name}.W"])), dtype=dtype)
                    gate = self.gates.setdefault(place.get(following, following), zeros)
                    gate[t, xp.asarray(active)] = 1

    def remember_rows(self) -> None:
        """Copy the parameters of a masked model, for `restore_unused_rows`."""
        self._kept = self._model.copy().parameters() if self._model.masks else {}

    def restore_unused_rows(self) -> None:
        """Put back the rows that no task so far uses. Weight decay would have shrunk them."""
        model = self._model
        if model.masks:
            for task in range(self.latest + 1):
                model.paste(self._kept, model.cut(model.task_parameters(task), task), task)
            model.paste(model.parameters(), self._kept, None)

    def address(self, x: Array, task: int) -> Array:
        """Return the plain examples `x` as rows that are addressed to task number `task`."""
        rows = array_module(x).zeros((len(x), self.columns), dtype=x.dtype)
        rows[:, : x.shape[1]] = x
        rows[:, -1] = task
        return rows

    def forward(self, x: Array) -> tuple[Array, Cache]:
        chain, values = self._chain(x)
        y, cache = chain.forward(values)
        return y, (chain, cache, x.shape)

    def backward(self, dy: Array, cache: Cache, need_dx: bool = True) -> tuple[Array, Grads]:
        chain, cache, shape = cache
        if not need_dx:
            return chain.backward(dy, cache, need_dx=False)
        dvalues, grads = chain.backward(dy, cache)
        return self.address(dvalues, 0)[:, : shape[1]], grads  # a task's number has no gradient

    def param_grads(self, dy: Array, cache: Cache) -> Grads:
        return self.backward(dy, cache, need_dx=False)[1]

    def __call__(self, x: Array) -> Array:
        chain, values = self._chain(x)
        return chain(values)

    def inputs_of(self, name: str, x: Array) -> Array:
        if not is_addressed(self, x):  # then masks leave units out, just as they do in a test
            return self._model.inputs_of(name, x, self.latest)
        chain, values = self._chain(x)
        return chain.inputs_of(name, values)

    def _chain(self, x: Array) -> tuple[Sequential, Array]:
        """An ordinary chain of layers for this one batch, and the batch without its addresses."""
        if not is_addressed(self, x):
            x = shown.addressed(x) if (shown := _SHOWN.get()) else self.address(x, self.latest)
        task = x[:, -1].astype(np.int64)
        layers: dict[str, Layer] = {}
        for name, layer in self.children.items():
            if isinstance(layer, PerTask):
                sizes = None if layers else self.inputs  # only a first layer's inputs are padded
                layer = Switch(layer, task, self.latest, sizes, apart=name in self.mixing)
            layers[name] = layer
        gates = {name: gate[task] for name, gate in self.gates.items()}
        return with_gates(Sequential(layers), gates), x[:, :-1]


class Shown:
    """Within `with Shown(lesson, holder)`, `holder.x` is plain. Then it is addressed again."""

    def __init__(self, lesson: Lesson, holder: Lesson | Step) -> None:
        self.lesson, self.holder, self.rows, self.y = lesson, holder, holder.x, holder.y
        self.router = cast(Router, lesson.network)
        self.plain = self.rows[:, : self.router.inputs[self.router.latest]]

    def __enter__(self) -> None:
        self.holder.x, self._token = self.plain, _SHOWN.set(self)

    def __exit__(self, error: type | None, *_: object) -> None:
        _SHOWN.reset(self._token)
        x, self.holder.x = self.holder.x, self.rows
        if x is not self.plain and not error:
            self.holder.x = self.addressed(x, self.holder.y)

    def addressed(self, x: Array, y: Array | None = None) -> Array:
        """Address the examples `x` that a hook gives the network, or hands back with labels `y`."""
        if x is self.plain or is_addressed(self.router, x):
            return self.rows if x is self.plain else x
        as_many, xp = len(x) == len(self.rows), array_module(x)
        rows = self.rows.copy() if as_many else self.router.address(x, self.router.latest)
        rows[:, : x.shape[1]] = x
        if as_many and y is self.y:  # changed where they stand, as by a crop
            return rows

        # Otherwise look for them among those that were shown, and then among earlier tasks'.
        keys = keys_of(x)
        places = self._register.find(keys)
        found, lost = np.flatnonzero(places != UNKNOWN), np.flatnonzero(places == UNKNOWN)
        rows[xp.asarray(found)] = self.rows[xp.asarray(places[found])]
        if len(lost):
            earlier = self.lesson.earlier_examples
            places = earlier.find(keys[lost])
            found, lost = lost[places != UNKNOWN], lost[places == UNKNOWN]
            tasks = earlier.tasks[places[places != UNKNOWN]]
            rows[xp.asarray(found), -1] = xp.asarray(tasks, dtype=rows.dtype)

        in_place = as_many and (y is None or bool((y == self.y).all()))
        if len(lost) and not in_place and (self._register.tasks != self.router.latest).any():
            require(y is None, f"a hook has made new examples from a batch {MIXED}")
            warnings.warn(
                f"new examples count as the current task's, beside a batch {MIXED}", stacklevel=1
            )
        return rows

    @cached_property
    def _register(self) -> Register:
        return Register(keys_of(self.plain), to_host(self.rows[:, -1]))


def is_addressed(network: Layer, x: Array) -> bool:
    """Tell whether the rows of `x` carry their tasks' numbers for `network`."""
    return isinstance(network, Router) and x.shape[1:] == (network.columns,)


def plain_examples(network: Layer, x: Array) -> Array:
    """Return the examples in `x`, a batch for `network`, without any task's number. Not a copy."""
    if isinstance(network, Router) and is_addressed(network, x):
        return x[:, : network.inputs[network.latest]]
    return x


def for_task(network: Layer, x: Array, task: int) -> Array:
    """Return the examples `x` in the form that `network` sends through `task`'s head and mask."""
    return network.address(x[:, : network.columns - 1], task) if isinstance(network, Router) else x


def for_earlier_tasks(network: Layer, x: Array) -> Array:
    """Repeat the batch `x` once for each earlier task, if tasks have their own heads or masks."""
    if not isinstance(network, Router) or network.latest == 0:
        return x
    xp, x = array_module(x), x if is_addressed(network, x) else network.address(x, 0)
    rows = xp.concatenate([x] * network.latest)
    rows[:, -1] = xp.arange(len(rows)) // len(x)
    return rows


def shown_to(hook: Hook, lesson: Lesson) -> AbstractContextManager[None]:
    """Within this, `lesson.x` holds plain examples, unless `hook` revisits earlier tasks."""
    return Shown(lesson, lesson) if lesson.routed and not hook.revisits else nullcontext()


def for_steps(hook: Hook, lesson: Lesson) -> Hook:
    """Return `hook`, or a stand-in that calls it with plain examples in each step."""
    if hook.revisits or not lesson.routed:
        return hook

    def call(moment: str, step: Step, *more: Grads) -> Any:
        with Shown(lesson, lesson), Shown(lesson, step):
            return getattr(hook, moment)(step, *more)

    stand_in = Hook()
    for moment in STEP_MOMENTS:
        if overrides(hook, moment):
            setattr(stand_in, moment, partial(call, moment))
    return stand_in
