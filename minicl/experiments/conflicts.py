"""Whether a run that a folder already holds belongs with the runs that are to be added."""

from collections.abc import Sequence

from minicl.data import Dataset
from minicl.experiments.config import Config
from minicl.experiments.record import Run
from minicl.plugins import plugin_digest


def conflicts(
    runs: Sequence[Run],
    configs: Sequence[Config],
    datasets: Sequence[Dataset] = (),
    varying: Sequence[str] = (),
) -> list[str]:
    """How the first stray run differs, such as ["epochs 1, not 2"]. Empty if none is a stray.

    Width, depth, alpha, seed and the settings named in `varying` are free to differ.
    """
    digests = {dataset.name: dataset.digest for dataset in datasets}
    distinct = dict.fromkeys(tuple(config.protocol().items()) for config in configs)
    protocols = [dict(items) for items in distinct]
    plugins = {name: plugin_digest(name) for name in {p for c in configs for p in c.plugins}}
    for run in runs:
        name, stored = run.config.dataset, run.config.protocol()
        rivals = [protocol for protocol in protocols if protocol["dataset"] == name] or protocols
        differences = (
            [
                f"{key} {stored[key]}, not {value}"
                for key, value in protocol.items()
                if key not in varying and stored[key] != value
            ]
            for protocol in rivals
        )
        found = min(differences, key=len)
        if run.data_digest and name in digests and digests[name] != run.data_digest:
            found.append(f"other contents of {name}")
        for plugin, digest in run.environment.get("plugins", {}).items():
            if plugins.get(plugin, digest) != digest:
                found.append(f"an earlier version of {plugin}")
        if found:
            return found
    return []
