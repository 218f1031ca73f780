"""Training on several tasks in one batch, when each has its own head or mask.

Replay mixes old examples into a batch, and each must go through its own task's sub-network. So
each is *addressed*: it is padded with zeros to the longest, and its task's number is put last.

    an example of task 2:   [0.1, 0.7, 0.3]   ->   [0.1, 0.7, 0.3, 2]

No other file knows this. A hook that `revisits` earlier tasks gets addressed rows, which it can
keep, join and give to the network. Every other hook gets plain examples.
"""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager, nullcontext
from functools import cached_property, partial
from itertools import pairwise
from typing import TYPE_CHECKING, Any

import numpy as np

from minicl.backend import Array, array_module, to_host
from minicl.continual.evaluation import placement
from minicl.continual.hooks import STEP_MOMENTS, Hook, Step, overrides
from minicl.continual.scenarios import Task
from minicl.nn import Cache, Grads, Layer, Model, PerTask, Sequential
from minicl.nn.switching import Gate, Switch, mixes_examples

if TYPE_CHECKING:
    from minicl.continual.lesson import Lesson


@contextmanager
def routing(model: Model, tasks: Sequence[Task], latest: int) -> Iterator[Router]:
    """Give a `with` block the whole model, to be trained on the tasks up to number `latest`.

    Rows that none of them uses get a gradient of 0, but weight decay would still shrink them.
    So they are put back afterwards.
    """
    kept = model.copy().parameters() if model.masks else {}
    try:
        yield Router(model, tasks, latest)
    finally:
        if model.masks:
            for task in range(latest + 1):
                model.paste(kept, model.cut(model.parameters(), task), task)
            model.paste(model.parameters(), kept, None)


class Router(Sequential):
    """A whole `model` as one network, which sends each example through its own task's layers.

    Plain examples count as those of task number `latest`. Later tasks' layers get no gradient.
    """

    def __init__(self, model: Model, tasks: Sequence[Task], latest: int) -> None:
        self.children, self._model = model.children, model
        self.latest, self.inputs = latest, [task.inputs for task in tasks]
        self.columns = max(self.inputs) + 1  # of an addressed row
        self.mixing = {name for name, layer in self.children.items() if mixes_examples(layer)}
        self.gates: dict[str, Array] = {}  # by the layer whose input they gate; each (tasks, W)
        self.shown: Shown | None = None  # what a hook is looking at right now
        xp, dtype = placement(model)
        for t in range(len(tasks)):
            layers = model.task_layers(t)
            place = dict(zip(layers, model.children, strict=True))  # "head.task2" -> "head"
            for (name, active), (following, _) in pairwise(model.active_rows(t).items()):
                shape = (len(tasks), len(layers[name].params["W"]))
                gate = self.gates.setdefault(place[following], xp.zeros(shape, dtype=dtype))
                gate[t, xp.asarray(active)] = 1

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
            x = self.shown.addressed(x) if self.shown else self.address(x, self.latest)
        task = x[:, -1].astype(np.int64)
        layers: dict[str, Layer] = {}
        for name, layer in self.children.items():
            if name in self.gates:
                layers[f"gate before {name}"] = Gate(self.gates[name][task])
            if isinstance(layer, PerTask):
                sizes = None if layers else self.inputs  # only a first layer's inputs are padded
                layer = Switch(layer, task, self.latest, sizes, apart=name in self.mixing)
            layers[name] = layer
        return Sequential(layers), x[:, :-1]


class Shown:
    """Within `with Shown(router, holder)`, `holder.x` is plain. Then it is addressed again."""

    def __init__(self, router: Router, holder: Lesson | Step) -> None:
        self.router, self.holder, self.rows, self.y = router, holder, holder.x, holder.y
        self.plain = self.rows[:, : router.inputs[router.latest]]

    def __enter__(self) -> None:
        self.holder.x, self.outer, self.router.shown = self.plain, self.router.shown, self

    def __exit__(self, error: type | None, *_: object) -> None:
        holder, self.router.shown = self.holder, self.outer
        if holder.x is self.plain or error:
            holder.x = self.rows
        else:
            holder.x = self.addressed(holder.x, maybe_moved=holder.y is not self.y)

    def addressed(self, x: Array, maybe_moved: bool = False) -> Array:
        """Address examples that the hook has made from those that it was shown.

        As many rows as before keep their tasks, row by row, as they should after a crop. If the
        hook has picked, repeated or shuffled rows, they are recognised by their values.
        """
        if x is self.plain or is_addressed(self.router, x):
            return self.rows if x is self.plain else x
        as_many = len(x) == len(self.rows)
        rows = self.rows.copy() if as_many else self.router.address(x, self.router.latest)
        rows[:, : x.shape[1]] = x
        if (maybe_moved or not as_many) and self._places:
            xp, found = array_module(x), np.array([self._places.get(k, -1) for k in _keys(x)], int)
            rows[xp.asarray(np.flatnonzero(found >= 0))] = self.rows[xp.asarray(found[found >= 0])]
        return rows

    @cached_property
    def _places(self) -> dict[int, int]:
        """Where each example lies. It is left empty if they all belong to the latest task."""
        if bool((self.rows[:, -1] == self.router.latest).all()):
            return {}
        return {key: place for place, key in enumerate(_keys(self.plain))}

    def __deepcopy__(self, memo: Any) -> None:
        """A copy of the network takes no data with it."""


def _keys(x: Array) -> Iterator[int]:
    return (hash(row.tobytes()) for row in to_host(x))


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


def shown_to(hook: Hook, holder: Lesson | Step) -> AbstractContextManager[None]:
    """Within this, `holder.x` holds plain examples, unless `hook` revisits earlier tasks."""
    network = holder.network
    if isinstance(network, Router) and not hook.revisits and is_addressed(network, holder.x):
        return Shown(network, holder)
    return nullcontext()


def for_steps(hook: Hook, lesson: Lesson) -> Hook:
    """Return `hook`, or a stand-in that calls it with plain examples in each step."""
    router = lesson.network
    if hook.revisits or not isinstance(router, Router):
        return hook

    def call(moment: str, step: Step, *more: Grads) -> Any:
        with Shown(router, lesson), Shown(router, step):
            return getattr(hook, moment)(step, *more)

    stand_in = Hook()
    for moment in STEP_MOMENTS:
        if overrides(hook, moment):
            setattr(stand_in, moment, partial(call, moment))
    return stand_in
