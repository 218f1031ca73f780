"""Tuning: trying every candidate on validation data, to choose which ones see the test set."""

import json
import sys
import warnings
from collections.abc import Mapping, Sequence
from statistics import fmean
from typing import Any, NamedTuple

from minicl.errors import DivergenceError, require
from minicl.experiments.engine.curating import set_aside
from minicl.experiments.engine.folder import Folder
from minicl.experiments.engine.record import Record, percents, pool_seeds
from minicl.experiments.engine.report import Report
from minicl.experiments.engine.settings import Settings, differing, without_files
from minicl.experiments.engine.sweep import Sweep, raise_failures
from minicl.files import write_text
from minicl.plugins import using

VALIDATION = 0.1


class Choice(NamedTuple):
    """The winner of one contest, and how it was found."""

    config: Any  # its settings, with seed 0
    tuned: list[str]
    cells: dict[str, object]  # for the table of winners


def tune(
    sweep: Sweep,
    names: Sequence[str] = (),
    seeds: Sequence[int] = (),
    validation: float = VALIDATION,
    formats: Sequence[str] = (),
    metric: str | None = None,
) -> Sweep:
    """Return a sweep of the winners among `sweep`'s runs, and print how they were chosen.

    Runs that differ only in the settings or options `names` compete: by default in any number but
    those of the data and the network's size. Each is run with the `seeds`, by default the first.
    It is scored on the share `validation` of the training set, in the subfolder tuning/.
    The highest `metric` wins, by default the run's first one.

    An earlier winner in that folder competes too. If it loses, its test runs move to dropped/.
    """
    require(not any(c.validation for c in sweep.configs), "the winners are to run on the test set")
    require(validation > 0, "tuning needs a validation share above 0")
    seeds = list(dict.fromkeys(seeds or [sweep.configs[0].seed]))
    folder, subfolder = sweep.folder, type(sweep.folder)(sweep.folder.path / "tuning")
    if (configs := subfolder.as_begun(sweep.configs)) != sweep.configs:
        sweep = _like(sweep, configs, folder)
    earlier = _read_choices(subfolder)
    with using(sweep.plugins):
        contests, names = _contests(sweep.configs, [choice.config for choice in earlier], names)

    trials = [
        config.replace(validation=validation, seed=seed)
        for rivals in contests.values()
        for config in rivals
        for seed in seeds
    ]
    tuning = _like(sweep, trials, subfolder)
    folder.prepare(reused=0)
    print("Tuning on validation data", file=sys.stderr)
    # A candidate that diverges has only lost.
    raise_failures({c: e for c, e in tuning.run().items() if not isinstance(e, DivergenceError)})
    pooled = pool_seeds(run for run in subfolder.runs() if run.config.seed in seeds)
    finished = {
        config.replace(validation=0.0): runs
        for config, runs in pooled.items()
        if config.validation == validation and len(runs) == len(seeds)
    }
    winners = {key: _choose(rivals, finished, names, metric) for key, rivals in contests.items()}

    others = [choice for choice in earlier if choice.config.without(names) not in contests]
    beaten = {c.config for c in earlier} - {c.config for c in [*others, *winners.values()]}
    if old := {run.config for run in folder.runs() if run.config.replace(seed=0) in beaten}:
        place = set_aside(folder, old)
        print(f"An earlier winner has been beaten. Its runs are now in {place}", file=sys.stderr)
    _write_choices(subfolder, [*others, *winners.values()], formats)
    print("Testing the winners", file=sys.stderr)
    final = []
    for config in sweep.configs:
        best = winners[_candidate(config).without(names)].config
        final.append(best.replace(seed=config.seed).with_output_of(config))
    tested = _like(sweep, final, folder)
    tested.reproduction = sweep.reproduction
    return tested


def _candidate(config: Settings) -> Settings:
    return config.without_output().replace(seed=0)


def _like(sweep: Sweep, configs: Sequence[Settings], folder: Folder[Any, Any]) -> Sweep:
    """Make another sweep, whose folder may hold whatever differs among the candidates."""
    varying = [*sweep.varying, *differing([*sweep.configs, *configs])]
    return sweep.another(configs, folder, [name for name in varying if name != "validation"])


def _contests(
    configs: Sequence[Settings], earlier: Sequence[Settings], names: Sequence[str]
) -> tuple[dict[str, list[Any]], list[str]]:
    """Group the candidates that compete, by what they share. Also returns what may differ."""
    candidates = list(dict.fromkeys(map(_candidate, configs)))
    known = dict.fromkeys(name for c in [*candidates, *earlier] for name in c.with_options())
    scenarios = [piece for c in candidates for piece in c.pieces() if piece.makes_tasks]
    usual = [name for name in known if not any(piece.takes(name) for piece in scenarios)]
    tuned = [] if names else list(filter(configs[0].is_tunable, usual))
    for name in [name.replace("-", "_") for name in names]:
        found = [key for key in known if name in (key, f"{key}s", key.rpartition(".")[2])]
        require(found, f"there is no setting or option {name} to tune")
        tuned += found
    contests: dict[str, list[Any]] = {}
    for config in candidates:
        contests.setdefault(config.without(tuned), []).append(config)
    for config in [config for config in earlier if config not in candidates]:
        contests.get(config.without(tuned), []).append(config)
    several = any(len(rivals) > 1 for rivals in contests.values())
    require(several, "there is nothing to tune; give several values, as in --lr 0.01 0.1")
    return contests, tuned


def _choose(
    rivals: Sequence[Settings],
    finished: Mapping[Any, list[Record]],
    names: Sequence[str],
    metric: str | None,
) -> Choice:
    runs = {config: finished[config] for config in rivals if config in finished}
    require(runs, f"every candidate like {rivals[0]} diverged; try lower rates or strengths")
    first = next(iter(runs.values()))
    metric = metric or next(iter(first[0].metrics))
    scores = {config: fmean(percents(own, metric)) for config, own in runs.items()}
    best = max(scores, key=scores.__getitem__)
    tuned = [name for name in names if len(_values(rivals, name)) > 1]
    for name in tuned:
        _warn_of_an_edge(best, name, _values(rivals, name))
    cells: dict[str, object] = {f"validation {metric}": f"{scores[best]:.1f}"}
    cells |= {"held out": f"{first[0].config.validation:.0%}", "seeds": len(first)}
    cells |= {"candidates": len(rivals), "diverged": len(rivals) - len(runs)}
    return Choice(best, tuned, cells)


def _values(configs: Sequence[Settings], name: str) -> list[Any]:
    return list({repr(v): v for v in (c.with_options().get(name) for c in configs)}.values())


def _warn_of_an_edge(best: Settings, name: str, tried: Sequence[Any]) -> None:
    won = best.with_options().get(name)
    numbers = len(tried) > 2 and all(isinstance(value, int | float) for value in tried)
    if numbers and won and won in (min(tried), max(tried)):
        edge = "largest" if won == max(tried) else "smallest"
        warnings.warn(
            f"for {_label(best, best.FREE[-1:])}, the best {name} is the {edge} that was tried, "
            f"{won:g}; try one beyond it",
            stacklevel=1,
        )


def _label(config: Settings, names: Sequence[str]) -> str:
    """Describe `config` by its method, and then by the settings `names`."""
    method = [term.partition("=")[0] for term in config.BASELINE]
    return without_files(config.describe(dict.fromkeys([*method, *names])))


def _read_choices(folder: Folder[Any, Any]) -> list[Choice]:
    """Return the earlier winners, unless their runs on validation data have been dropped."""
    path = folder.path / f"{folder.prefix}chosen.json"
    stored = json.loads(path.read_bytes()) if path.exists() else []
    choices = [Choice(folder.settings.from_record(config), *rest) for config, *rest in stored]
    held = {run.config.replace(seed=0, validation=0.0) for run in folder.runs()}
    return [choice for choice in choices if choice.config in held]


def _write_choices(
    folder: Folder[Any, Any], choices: Sequence[Choice], formats: Sequence[str]
) -> None:
    stored = [[choice.config.as_dict(), *choice[1:]] for choice in choices]
    write_text(folder.path / f"{folder.prefix}chosen.json", json.dumps(stored))
    varying, rows = differing(choice.config for choice in choices), list[dict[str, object]]()
    for config, tuned, cells in choices:
        options = [name for name in config.with_options() if name not in config.as_dict()]
        apart = [name for name in [*varying, *options] if name not in (*tuned, "options")]
        named = {"for": _label(config, apart), "chosen": config.describe(tuned)}
        rows.append(named | cells)
    folder.report(formats=formats)
    report = Report(folder.path, formats, folder.prefix)
    report.table(rows, "chosen", f"Chosen on validation data. Every candidate is in {folder.path}")
    report.write(f"{folder.prefix}chosen.md", "Tuning")
    print(report.plain(), end="\n\n", flush=True)
