import csv
from dataclasses import replace

import numpy as np
import pytest

from minicl import InputError, Result
from minicl.experiments import Config, ResultFolder
from minicl.experiments.runs import estimate
from minicl.experiments.runs.published import paper_row


def result(final):
    return Result(["a", "b"], "numpy", [0.1, 0.1], [[0.9, 0.2], [final, 0.9]])


def test_the_table_pools_seeds_and_quotes_the_paper(tmp_path):
    folder = ResultFolder(tmp_path)
    folder.add(Config(seed=0), result(0.3))
    folder.add(Config(seed=1), result(0.5))
    report = folder.report()
    row = [cell.strip() for cell in report.splitlines()[4].strip("|").split("|")]
    assert row[:7] == ["32", "domain", "2", "65.0 ± 7.1", "56.3", "25.0 ± 7.1", "37.7"]
    assert "Table 1a" in report


@pytest.mark.parametrize(
    "change",
    [
        {"epochs": 1},
        {"lr": 0.1},
        {"train_size": 100},
        {"width": 33},
        {"alpha": 0.1},
        {"bias": False},
        {"tasks": 4},
    ],
)
def test_the_paper_is_quoted_only_for_its_own_protocol(change):
    assert paper_row(Config(seed=3, joint=True, lr=0.01)).source == "Table 1a"
    assert paper_row(Config(**change)) is None


def test_a_stored_run_comes_back_whole(tmp_path):
    measured = replace(result(0.3), joint_accuracy=0.8, train_seconds=2.5)
    ResultFolder(tmp_path).add(Config(joint=True), measured)
    (run,) = ResultFolder(tmp_path).runs()
    assert (run.config, run.config.joint, run.result) == (Config(), True, measured)


def test_users_text_stays_text(tmp_path):
    folder = ResultFolder(tmp_path)
    folder.add(Config(dataset=r"=SUM(A1) $\oops$"), result(0.3))
    folder.report()
    with open(tmp_path / "results.csv", newline="", encoding="utf-8") as file:
        assert next(csv.DictReader(file))["dataset"] == r"'=SUM(A1) $\oops$"


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("results.json", "{"),
        ("results.json", "[1]"),
        ("results.json", '{"format": 2, "runs": []}'),
        ("results.csv", "mine"),
        ("forgetting.png", "mine"),
    ],
)
def test_files_that_are_not_ours_are_never_overwritten(tmp_path, name, text):
    (tmp_path / name).write_text(text)
    with pytest.raises(InputError, match=name):
        ResultFolder(tmp_path).pending([Config()])
    assert (tmp_path / name).read_text() == text


def test_the_estimate_grows_with_the_work(tiny):
    def seconds(**settings):
        configs = [Config(dataset=tiny.name, **settings)]
        return estimate.estimate_seconds(configs, {tiny.name: tiny}, np)

    assert seconds() > 0  # the trials are timed once, so these ratios are exact
    assert seconds(joint=True) == pytest.approx(2 * seconds())
    assert seconds(strategy="dgr") > seconds(strategy="lwf")  # it trains a VAE too
    assert seconds(epochs=15) == pytest.approx(3 * seconds())
