"""Plug-ins: your own classes and functions, named FILE.py:NAME so that any process can find them.

A file is run only when you ask to train with it. Reading results that name it never runs it.
It may import the files beside it. A sweep reads all of them once, as a `snapshot`, so that its
runs use one version even if you go on editing.
"""

import ast
import builtins
import hashlib
import inspect
import sys
import warnings
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import AbstractContextManager
from contextvars import ContextVar
from functools import cache
from importlib import import_module
from importlib.abc import Loader, MetaPathFinder
from importlib.machinery import ModuleSpec
from pathlib import Path
from types import ModuleType
from typing import Any

from minicl.errors import InputError, require
from minicl.nn import Layer
from minicl.nn.mode import Temporarily

Sources = dict[str, bytes]  # a plug-in's file, and then its neighbours, by their paths from there
Snapshot = Mapping[str, Sources]  # by FILE.py

LIBRARIES = {"minicl", *sys.stdlib_module_names}  # never taken from beside a plug-in
_SNAPSHOT: ContextVar[Snapshot | None] = ContextVar("plug-ins", default=None)


def is_plugin(name: str) -> bool:
    return ".py:" in name


def snapshot(names: Iterable[str]) -> Snapshot:
    """Read the files of the plug-ins `names` as they are now."""
    return {file: _sources(file) for file in {name.rpartition(":")[0] for name in names}}


def using(files: Snapshot) -> AbstractContextManager[None]:
    """Within a `with` block, take plug-ins from a snapshot, and not from the disk."""
    return Temporarily(_SNAPSHOT, files)


def start_afresh(files: Snapshot) -> None:
    """Have these files run again when they are next needed, so that their variables start anew."""
    names = {_Package.name_of(sources) for sources in files.values()}
    for name in [name for name in list(sys.modules) if name.partition(".")[0] in names]:
        del sys.modules[name]


def plugin_digest(name: str) -> str:
    """Return a fingerprint of the plug-in's file, by which a sweep notices an edit."""
    return plugin_digests(name)[name]


def plugin_digests(name: str) -> dict[str, str]:
    """Return fingerprints of the plug-in `name`, and of each neighbour that it imports."""
    file = name.rpartition(":")[0]
    (_, own), *others = _sources(file).items()
    named = {name: own} | {(Path(file).parent / path).as_posix(): text for path, text in others}
    return {label: hashlib.sha256(text).hexdigest()[:16] for label, text in named.items()}


def load_plugin(name: str, base: type | None = None) -> Any:
    """Return the subclass of `base` that `name` stands for. Without a `base`, a function."""
    file, _, wanted = name.rpartition(":")
    module = _Package.of(file).main()
    if base is None:
        found = {key: value for key, value in vars(module).items() if callable(value)}
    else:
        classes = {key: value for key, value in vars(module).items() if inspect.isclass(value)}
        found = {key: value for key, value in classes.items() if issubclass(value, base)}
    own = [key for key in found if getattr(found[key], "__module__", "") == module.__name__]
    kind = base.__name__ if base else "function"
    require(
        wanted in found,
        f"{file} defines no {kind} called {wanted}; it has {', '.join(own) or 'none'}",
    )
    return found[wanted]


def layer_maker(name: str, **options: Any) -> Callable[[int], Layer]:
    """Return an activation for `mlp`. Its class is given the width if it needs an argument."""
    kind = load_plugin(name, Layer)
    return lambda width: kind(*[width] * wants_width(kind), **options)


def wants_width(kind: type) -> bool:
    return any(p.default is p.empty for p in inspect.signature(kind).parameters.values())


def _sources(file: str) -> Sources:
    if kept := (_SNAPSHOT.get() or {}).get(file):
        return kept
    path = Path(file).expanduser()
    require(path.is_file(), f"there is no file {path}, looking from {Path.cwd()}")
    sources, todo = {}, [path.name]
    while todo:
        if (name := todo.pop()) not in sources and (path.parent / name).is_file():
            sources[name] = (path.parent / name).read_bytes()
            try:
                todo += _imported_files(name, sources[name])
            except SyntaxError as error:
                where = f"{path.parent / name}, line {error.lineno}"
                raise InputError(f"there is a syntax error in {where}: {error.msg}") from error
    return sources


@cache
def _imported_files(name: str, source: bytes) -> list[str]:
    """List every path at which a neighbour that the file `name` imports could be."""

    def modules() -> Iterator[list[str]]:
        for node in ast.walk(ast.parse(source, name)):
            if isinstance(node, ast.Import):
                yield from (alias.name.split(".") for alias in node.names)
            elif isinstance(node, ast.ImportFrom):
                start = name.split("/")[: -node.level] if node.level else []
                start += node.module.split(".") if node.module else []
                yield from ([*start, alias.name] for alias in node.names)

    ours = [parts for parts in modules() if parts[0] not in LIBRARIES]
    stems = {"/".join(parts[:end]) for parts in ours for end in range(1, len(parts) + 1)}
    return [stem + ending for stem in sorted(stems) for ending in (".py", "/__init__.py")]


class _Package(MetaPathFinder, Loader):
    """One version of a plug-in and its neighbours, as a package that Python can import.

    A plain `import` would go on using the first version that it had seen.
    """

    def __init__(self, name: str, folder: Path, sources: Sources) -> None:
        self.name, self.folder, self.sources = name, folder, sources
        self.files = {self._module_name(path): path for path in sources}

    @staticmethod
    def name_of(sources: Sources) -> str:
        return f"minicl_plugin_{hashlib.sha256(repr(sources).encode()).hexdigest()[:16]}"

    @classmethod
    def of(cls, file: str) -> "_Package":
        sources = _sources(file)
        name = cls.name_of(sources)
        for finder in sys.meta_path:
            if isinstance(finder, cls) and finder.name == name:
                return finder
        package = cls(name, Path(file).expanduser().absolute().parent, sources)
        sys.meta_path.append(package)
        return package

    def main(self) -> ModuleType:
        return import_module(next(iter(self.files)))

    def find_spec(self, name: str, path: object, target: object = None) -> ModuleSpec | None:
        is_package = any(other.startswith(f"{name}.") for other in self.files)
        is_package |= self.files.get(name, "").endswith("/__init__.py")
        known = is_package or name in self.files
        return ModuleSpec(name, self, is_package=is_package) if known else None

    def exec_module(self, module: ModuleType) -> None:
        if path := self.files.get(module.__name__):
            module.__file__ = str(self.folder / path)
            vars(module)["__builtins__"] = vars(builtins) | {"__import__": self._import}
            exec(compile(self.sources[path], module.__file__, "exec"), vars(module))

    def _import(
        self, name: str, scope: Any = None, _: Any = None, names: Any = (), level: int = 0
    ) -> Any:
        """Take the place of `import`: look among the neighbours first."""
        top = name.partition(".")[0]
        beside = level == 0 and top not in LIBRARIES and self.find_spec(f"{self.name}.{top}", None)
        loaded = getattr(sys.modules.get(top), "__file__", None)
        if beside and loaded and Path(loaded).is_relative_to(self.folder):
            warnings.warn(
                f"this program has imported {top} itself, so the plug-in gets that module. If you "
                "have edited its file since, restart Python: the record would name the new version",
                stacklevel=2,
            )
        elif beside:
            scope, level = {"__package__": self.name}, 1
        return builtins.__import__(name, scope, None, names, level)

    def _module_name(self, path: str) -> str:
        stem = path.removesuffix(".py").removesuffix("/__init__")
        return f"{self.name}.{stem.replace('.', '_').replace('/', '.')}"
