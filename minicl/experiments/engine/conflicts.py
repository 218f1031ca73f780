"""Whether new runs belong with those that a folder holds already."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

from minicl.experiments.engine.record import Record
from minicl.experiments.engine.settings import Settings
from minicl.output import as_typed


class Entry(NamedTuple):
    """A run that is finished, begun or planned."""

    config: Settings
    sources: Mapping[str, Any]  # see `sources_of`

    @classmethod
    def of(cls, run: Record) -> Entry:
        return cls(run.config, run.environment | vars(run))

    def fingerprints(self) -> dict[str, Any]:
        """Return its sources, each under the words that say that it has changed."""
        found = {f"other contents of {self.config.dataset}": self.sources.get("data_digest")}
        for name, digest in self.sources.get("plugins", {}).items():
            found[f"an earlier version of {name}"] = digest
        own = tuple(f"{name.rpartition(':')[2]}." for name in self.config.plugins)
        for option, value in self.sources.get("defaults", {}).items():
            if not option.startswith(own):  # a plug-in's defaults are part of its version
                found[f"another default for {option}"] = value
        return {words: value for words, value in found.items() if value is not None}


def other_sources(held: Sequence[Entry], new: Sequence[Entry]) -> list[str]:
    """Say what goes by the same name in `held` and in `new`, but is not the same."""
    now = {words: value for entry in new for words, value in entry.fingerprints().items()}
    pairs = (pair for entry in held for pair in entry.fingerprints().items())
    return list(dict.fromkeys(words for words, value in pairs if now.get(words, value) != value))


def other_settings(
    held: Sequence[Entry], new: Sequence[Entry], varying: Sequence[str]
) -> list[str]:
    """Say how `held` differs from `new`, as in ["epochs 1, not 2"].

    A setting is free to differ if it is in `varying`, or if either side has several values of it.
    """
    datasets = dict.fromkeys(entry.config.dataset for entry in held)
    for dataset in datasets:
        ours = [entry.config for entry in held if entry.config.dataset == dataset]
        theirs = [entry.config for entry in new if entry.config.dataset == dataset]
        theirs = theirs or [entry.config for entry in new]
        before, now = ours[0].protocol(), theirs[0].protocol()
        free = {*varying, *["dataset"] * (len(datasets) > 1)}
        for side in (ours, theirs):
            free |= {name for name in before if len({getattr(c, name) for c in side}) > 1}
        changed = [name for name in before if name not in free and before[name] != now[name]]
        if changed:
            return [f"{name} {_shown(before[name])}, not {_shown(now[name])}" for name in changed]
    return []


def _shown(value: Any) -> Any:
    return "unset" if value == () else as_typed(value)
