"""Tuning: trying every candidate on validation data, to choose which ones see the test set."""

import sys
import warnings
from collections.abc import Sequence
from statistics import fmean
from typing import Any

from minicl.errors import DivergenceError, require
from minicl.experiments.engine.record import percents, pool_seeds
from minicl.experiments.engine.report import Report
from minicl.experiments.engine.settings import Settings, differing, without_files
from minicl.experiments.engine.sweep import Sweep, raise_failures

VALIDATION = 0.1


def tune(
    sweep: Sweep,
    names: Sequence[str] = (),
    seeds: Sequence[int] = (),
    validation: float = VALIDATION,
    formats: Sequence[str] = (),
) -> Sweep:
    """Return a sweep of the winners among `sweep`'s runs, and print how they were chosen.

    Runs that differ only in the settings or options `names` compete: by default in any number but
    those of the data and the network's size. Each is run with the `seeds`, by default the first.
    It is scored on the share `validation` of the training set, in the subfolder tuning/.
    """
    require(not any(c.validation for c in sweep.configs), "the winners are to run on the test set")
    require(validation > 0, "tuning needs a validation share above 0")
    contests, names = _contests(sweep.configs, names)
    seeds = list(dict.fromkeys(seeds or [sweep.configs[0].seed]))
    trial = {
        c: c.without_output().replace(validation=validation) for rivals in contests for c in rivals
    }
    trials = [config.replace(seed=seed) for config in trial.values() for seed in seeds]
    folder, datasets = sweep.folder, list(sweep.datasets.values())
    varying = [*sweep.varying, *differing(sweep.configs)]
    tuning = Sweep(trials, datasets, type(folder)(folder.path / "tuning"), sweep.resources, varying)
    tuning.plugins = sweep.plugins  # the winners must run the code that was tuned
    folder.prepare(reused=0)
    print(f"Tuning: {len(trials)} runs on validation data", file=sys.stderr)
    # A candidate that diverges has only lost.
    raise_failures({c: e for c, e in tuning.run().items() if not isinstance(e, DivergenceError)})

    finished = pool_seeds(run for run in tuning.folder.runs() if run.config.seed in seeds)
    rows, losers, labels = [], set(), differing(trial)
    for rivals in contests:
        runs = {
            c: finished[trial[c]] for c in rivals if len(finished.get(trial[c], [])) == len(seeds)
        }
        require(runs, f"every candidate like {rivals[0]} diverged; try lower rates or strengths")
        metric = next(iter(next(iter(runs.values()))[0].metrics))
        scores = {config: fmean(percents(own, metric)) for config, own in runs.items()}
        best = max(scores, key=scores.__getitem__)
        losers |= set(rivals) - {best}
        chosen = without_files(best.describe(labels))
        _warn_of_edges(best, rivals, names, chosen)
        row: dict[str, object] = {"chosen": chosen}
        row |= {f"validation {metric}": f"{scores[best]:.1f}", "candidates": len(rivals)}
        rows.append(row | {"diverged": len(rivals) - len(runs)})

    tuning.folder.report(formats=formats)
    report = Report(tuning.folder.path, formats)
    notes = (
        f"Tuned {', '.join(names)} on {validation:.0%} of the training set, which was held out, "
        f"with seed {' and '.join(map(str, seeds))}.\nEvery candidate is in {tuning.folder.path}"
    )
    report.table(rows, "chosen", notes)
    report.write("chosen.md", "Tuning")
    print(report.plain(), end="\n\n", flush=True)
    winners = [config for config in sweep.configs if config.replace(seed=0) not in losers]
    final = Sweep(winners, datasets, folder, sweep.resources, varying)
    final.plugins = sweep.plugins
    print(f"The winners: {len(winners)} runs on the test set", file=sys.stderr)
    return final


def _contests(
    configs: Sequence[Settings], names: Sequence[str]
) -> tuple[list[list[Any]], list[str]]:
    """Group the candidates that compete. Also returns the names of what differs within a group."""
    candidates = list(dict.fromkeys(config.replace(seed=0) for config in configs))
    known = dict.fromkeys(name for config in candidates for name in config.with_options())
    tuned = [name for name in known if candidates[0].is_tunable(name)] if not names else []
    for name in [name.replace("-", "_") for name in names]:
        found = [key for key in known if name in (key, f"{key}s", key.rpartition(".")[2])]
        require(found, f"there is no setting or option {name} to tune")
        tuned += found
    groups: dict[Any, list[Settings]] = {}
    for config in candidates:
        groups.setdefault(config.without(tuned), []).append(config)
    varied = [name for name in tuned if any(len(_values(g, name)) > 1 for g in groups.values())]
    require(varied, "there is nothing to tune; give several values, as in --lr 0.01 0.1")
    return list(groups.values()), varied


def _values(configs: Sequence[Settings], name: str) -> list[Any]:
    return list({repr(v): v for v in (c.with_options().get(name) for c in configs)}.values())


def _warn_of_edges(
    best: Settings, rivals: Sequence[Settings], names: Sequence[str], label: str
) -> None:
    for name in names:
        tried, won = _values(rivals, name), best.with_options().get(name)
        numbers = len(tried) > 2 and all(isinstance(value, int | float) for value in tried)
        if numbers and won and won in (min(tried), max(tried)):
            edge = "largest" if won == max(tried) else "smallest"
            warnings.warn(
                f"{label} won, but its {name} is the {edge} that was tried; try one beyond it",
                stacklevel=3,
            )
