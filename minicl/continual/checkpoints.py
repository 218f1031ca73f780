"""Checkpoints: a model, its optimiser and its hooks in one file, from which a run can go on.

A hook's state may hold more than JSON can: tuples, sets, generators, networks, optimisers. `Packer`
writes each as a dictionary that names its kind, and `Unpacker` makes it again. That is no pickle:
nothing is imported or called, and the only objects made are layers and optimisers of classes that
the running program already has.
"""

import inspect
from collections import Counter, OrderedDict, defaultdict, namedtuple
from collections.abc import Callable, Iterator, Sequence
from dataclasses import asdict
from pathlib import Path
from typing import Any

import numpy as np

from minicl.backend import array_module, to_host
from minicl.continual.evaluation import placement
from minicl.continual.hooks import Hook
from minicl.errors import InputError, require
from minicl.nn import Layer, Model, Optimizer, RowMasks, load_parameters, load_state, save_model

KIND = "minicl-kind"
COLLECTIONS: dict[str, Callable[..., Any]] = {
    kind.__name__: kind for kind in (list, tuple, set, dict, OrderedDict, int, float)
}
GENERATORS = {kind.__name__: kind for kind in np.random.BitGenerator.__subclasses__()}


def save_checkpoint(
    path: str | Path, model: Model, optimizer: Optimizer, hooks: Sequence[Hook], notes: Any = None
) -> None:
    """Save `model`, `optimizer` and the state of the `hooks` in `path`, with any JSON `notes`."""
    save_model(model, path, notes, pack_state(model, optimizer, hooks))


def load_checkpoint(
    path: str | Path, model: Model, optimizer: Optimizer, hooks: Sequence[Hook]
) -> Any:
    """Bring a new `model`, `optimizer` and `hooks` to the state in `path`. Returns the notes."""
    state, unpacker = load_state(path, placement(model)[0]), Unpacker(model, optimizer)
    fits = isinstance(state, dict) and len(state.get("hooks", ())) == len(hooks)
    require(fits, f"{path} is not a checkpoint of a run with {len(hooks)} hooks")
    for hook, saved in zip(hooks, state["hooks"], strict=True):
        hook.restore(model, unpacker.attributes(hook, saved))
    optimizer.state = unpacker.unpack(state["optimizer"])
    vars(optimizer).update(unpacker.attributes(optimizer, state.get("optimizer_settings", {})))
    return load_parameters(model, path, settings=True)


def pack_state(model: Model, optimizer: Optimizer, hooks: Sequence[Hook]) -> dict[str, Any]:
    """Return the state of the `optimizer` and the `hooks`, in a form that `save_model` takes."""
    packer = Packer(model, optimizer)
    settings = {name: value for name, value in vars(optimizer).items() if name != "state"}
    return {
        "hooks": [packer.attributes(hook, hook.state()) for hook in hooks],
        "optimizer": packer.pack(optimizer.state),
        "optimizer_settings": packer.attributes(optimizer, settings),
    }


def _live_parts(model: Model, optimizer: Optimizer) -> dict[str, Any]:
    """What a hook may point at, and must point at again afterwards rather than at a copy."""
    parts: dict[str, Any] = {f"layer {name}": layer for name, layer in model.walk()}
    parts |= {f"array {name}": array for name, array in model.arrays().items()}
    return parts | {"optimizer": optimizer}


class Packer:
    """Turns a hook's state into numbers, text, arrays, lists and dictionaries with text keys."""

    def __init__(self, model: Model, optimizer: Optimizer) -> None:
        self._names = {id(part): name for name, part in _live_parts(model, optimizer).items()}
        self._packed: list[Any] = []  # kept alive, so that no two get the same id

    def attributes(self, owner: object, state: dict[str, Any]) -> dict[str, Any]:
        """Pack the attributes `state` of `owner`. Of a function, only the name is kept."""
        packed = {}
        for name, value in state.items():
            try:
                is_function = inspect.isroutine(value)
                packed[name] = (
                    _of("function", value.__qualname__) if is_function else self.pack(value)
                )
            except TypeError as error:
                raise InputError(
                    f"{type(owner).__name__}.{name} cannot go in a checkpoint: it holds {error}. "
                    "Use numbers, text, arrays, networks, optimisers, random generators, and "
                    f"collections of them; or, if it need not outlast a task, call it _{name}"
                ) from None
        return packed

    def pack(self, value: Any) -> Any:
        """Pack any value. Raises `TypeError` if there is no way to."""
        if isinstance(value, np.generic):
            return _of("scalar", np.asarray(value))
        if value is None or isinstance(value, int | float | str):
            return value
        if id(value) in self._names:
            return _of("same", self._names[id(value)])
        if isinstance(value, list):
            return [self.pack(item) for item in value]
        if isinstance(value, tuple) and hasattr(value, "_asdict"):
            return _of("namedtuple", [type(value).__name__, self.pack(value._asdict())])
        if isinstance(value, tuple | set):
            return _of("set" if isinstance(value, set) else "tuple", self.pack(list(value)))
        if isinstance(value, dict):
            return self._pack_dict(value)
        if isinstance(value, RowMasks):
            return _of("masks", asdict(value))
        if isinstance(value, np.random.Generator):
            return _of("generator", self.pack(value.bit_generator.state))
        return self._pack_object(value)

    def _pack_dict(self, table: dict[Any, Any]) -> Any:
        if type(table) is dict and all(isinstance(key, str) for key in table):
            return {key: self.pack(item) for key, item in table.items()}
        pairs = [self.pack(list(pair)) for pair in table.items()]
        for name, collection in COLLECTIONS.items():
            if isinstance(table, defaultdict) and table.default_factory is collection:
                return _of("defaultdict", [name, pairs])
        return _of(type(table).__name__ if type(table) in (Counter, OrderedDict) else "dict", pairs)

    def _pack_object(self, value: Any) -> Any:
        """An array, a layer or an optimiser. It gets a number, in case it is met again."""
        self._names[id(value)] = number = str(len(self._packed))
        self._packed.append(value)
        if isinstance(value, Layer | Optimizer):
            return _of("object", [number, _class_name(type(value)), self.pack(vars(value))])
        if isinstance(value, array_module(value).ndarray) and value.dtype != object:
            return _of("array", [number, isinstance(value, np.ndarray), value])
        raise TypeError(f"a {type(value).__name__}")


class Unpacker:
    """The reverse of `Packer`."""

    def __init__(self, model: Model, optimizer: Optimizer) -> None:
        self._model, self._optimizer = model, optimizer
        self._made: dict[str, Any] = {}

    def attributes(self, owner: object, packed: dict[str, Any]) -> dict[str, Any]:
        """Unpack the attributes of `owner`. It must have its functions already."""
        state: dict[str, Any] = {}
        for name, value in packed.items():
            if isinstance(value, dict) and value.get(KIND) == "function":
                state[name] = getattr(owner, name, None)
                require(
                    getattr(state[name], "__qualname__", None) == value["content"],
                    f"{type(owner).__name__}.{name} became {value['content']} during the run, but "
                    "a checkpoint cannot hold a function; keep a flag, and choose by that",
                )
            else:
                state[name], fresh = self.unpack(value), getattr(owner, name, None)
                if isinstance(fresh, defaultdict) and type(state[name]) is dict:
                    state[name] = defaultdict(fresh.default_factory, state[name])  # a lambda
        return state

    def unpack(self, value: Any) -> Any:
        """Unpack any value."""
        if isinstance(value, list):
            return [self.unpack(item) for item in value]
        if not isinstance(value, dict):
            return value
        if KIND not in value:
            return {key: self.unpack(item) for key, item in value.items()}
        kind, content = value[KIND], value["content"]
        if kind in COLLECTIONS:
            return COLLECTIONS[kind](self.unpack(content))
        if kind == "Counter":
            return Counter(dict(self.unpack(content)))
        if kind == "defaultdict":
            return defaultdict(COLLECTIONS[content[0]], self.unpack(content[1]))
        if kind == "namedtuple":
            name, fields = self.unpack(content)
            return namedtuple(name, fields)(**fields)
        if kind == "scalar":
            return to_host(content)[()]
        if kind == "masks":
            return RowMasks(**content)
        if kind == "generator":
            bits = GENERATORS[content["bit_generator"]]()
            bits.state = self.unpack(content)
            return np.random.Generator(bits)
        if kind == "array":
            number, on_host, array = content
            return self._made.setdefault(number, to_host(array) if on_host else array)
        if kind == "object":
            number, name, attributes = content
            made: object = object.__new__(_known_class(name))
            self._made[number] = made
            vars(made).update(self.unpack(attributes))
            return made
        if content in self._made:
            return self._made[content]
        live = _live_parts(self._model, self._optimizer)  # only now: the model may have grown
        require(content in live, f"a hook kept the model's {content}; list the Grower before it")
        return live[content]


def _of(kind: str, content: Any) -> dict[str, Any]:
    return {KIND: kind, "content": content}


def _class_name(kind: type) -> str:
    return f"{kind.__module__}.{kind.__qualname__}"


def _known_class(name: str) -> type:
    """The layer or optimiser class of that name. If it has been defined twice, the later one."""

    def family(kind: type) -> Iterator[type]:
        yield kind
        subclasses: list[type] = kind.__subclasses__()
        for subclass in subclasses:
            yield from family(subclass)

    known = {_class_name(kind): kind for base in (Layer, Optimizer) for kind in family(base)}
    require(name in known, f"this checkpoint holds a {name}; define or import that class first")
    return known[name]
