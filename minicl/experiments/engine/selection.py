"""Choosing runs by their settings, with terms such as "seed=2", "lr=0.1" or just "replay"."""

from collections.abc import Sequence
from contextlib import suppress
from typing import Any

from minicl.errors import require
from minicl.experiments.engine.settings import S, Settings, without_files
from minicl.options import usual_spelling
from minicl.output import as_typed


def matching(configs: Sequence[S], terms: Sequence[str]) -> list[S]:
    """Return those of `configs` that match all `terms`. Refuses terms that match none."""
    found = [config for config in configs if matches(config, terms)]
    if not found:
        names = (
            configs[0].differing([c for c in configs if type(c) is type(configs[0])])
            if configs
            else []
        )
        known = ", ".join(f"{name}=..." for name in [*names, "seed"])
        require(False, f"no run has {' and '.join(terms)}; these runs are told apart by {known}")
    return found


def matches(config: Settings, terms: Sequence[str]) -> bool:
    """Tell whether `config` matches all `terms`. Of several for one setting, any will do."""
    wanted: dict[str, list[str]] = {}
    for term in terms:
        name, _, text = term.partition("=") if "=" in term else ("", "", term)
        wanted.setdefault(name.strip().replace("-", "_").lower(), []).append(text)
    values = {name.lower(): value for name, value in config.with_options().items()}

    def candidates(name: str) -> list[Any]:
        if not name:  # a value by itself may be that of any setting that is a name
            return [value for value in values.values() if isinstance(value, str)] + [*config.hooks]
        return [value for key, value in values.items() if name in (key, key.rpartition(".")[2])]

    return all(
        any(_same(value, text) for value in candidates(name) for text in texts)
        for name, texts in wanted.items()
    )


def _same(value: Any, text: str) -> bool:
    with suppress(ValueError):
        if isinstance(value, int | float) and value == float(text):
            return True
    shown = str(as_typed(value)) or "none"
    return usual_spelling(text) in (usual_spelling(shown), usual_spelling(without_files(shown)))
