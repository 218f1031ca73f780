"""The `minicl` command when it is stopped, killed, started twice, or cannot write its files."""

import errno
import io
import os
import random
import signal
import subprocess
import sys
import time
from contextlib import suppress
from pathlib import Path

import psutil
import pytest

from minicl.cli import main
from minicl.data.readers.download import download_files
from minicl.data.readers.sources import SOURCES
from minicl.experiments import ResultFolder
from minicl.experiments.engine import store
from minicl.experiments.engine.store import Store
from tests.experiments.tiny import save_tiny, wait_until
from tests.experiments.watching import HOOK, PLUGINS, outcome, write_plugins
from tests.helpers import stored_runs

HANG = 120  # seconds. Only so that a fault cannot hang the tests.
TINY = "--dataset tiny.npz --backend numpy --widths 8"
RUN = f"run {TINY} --tasks 2 --epochs 1"
posix = pytest.mark.skipif(os.name != "posix", reason="needs signals and groups of processes")


@pytest.fixture(autouse=True)
def workplace(one_blas_thread, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    save_tiny(tmp_path / "tiny.npz")
    write_plugins(tmp_path)


@pytest.fixture
def start(tmp_path):
    """Start `minicl ...`. Its stderr goes to the file `log`."""
    started = []

    def run(arguments):
        log = tmp_path / f"log{len(started)}"
        with log.open("wb") as file:
            process = subprocess.Popen(
                [sys.executable, "-m", "minicl", *arguments.split()],
                stdout=subprocess.DEVNULL,
                stderr=file,
                start_new_session=True,  # so that it and its children form a group
            )
        process.log = log
        started.append(process)
        return process

    yield run
    for process in started:
        for member in group_of(process):
            with suppress(psutil.NoSuchProcess):
                member.kill()
        process.wait(HANG)


def group_of(process):
    """The command and all that it has started, as far as they still run."""
    members = []
    for other in psutil.process_iter():
        with suppress(OSError, psutil.Error):
            if os.getpgid(other.pid) == process.pid and other.status() != psutil.STATUS_ZOMBIE:
                members.append(other)
    return members


def lines(process):
    """What it has said on stderr, apart from how it read its data."""
    text = process.log.read_bytes().decode()
    assert "Traceback" not in text and "\r" not in text, text
    return [line for line in text.splitlines() if not line.startswith("[data]")]


@posix
@pytest.mark.processes
@pytest.mark.parametrize(
    ("name", "send"), [("SIGTERM", "kill"), ("SIGTERM", "killpg"), ("SIGKILL", "kill")]
)
def test_no_process_outlives_the_command(start, name, send):
    """Slurm sends SIGTERM to the whole group, and `kill` only to the command."""
    number = getattr(signal, name)
    command = start(f"{RUN} --hook {PLUGINS}:Endless --seeds 0 1 2 3 --jobs 2 --out out")
    wait_until(lambda: len([*Path().glob("endless-*")]) == 2 and len(lines(command)) == 2)
    assert len(group_of(command)) >= 3
    getattr(os, send)(command.pid, number)
    command.wait(HANG)
    deadline = time.monotonic() + 10
    wait_until(lambda: not group_of(command) or time.monotonic() > deadline)
    assert not group_of(command)
    assert [run["config"]["seed"] for run in stored_runs(Path("out"))] == [0, 1]
    if name == "SIGTERM":
        assert command.returncode == 143 and len(lines(command)) == 3
        assert "repeat the command with --out out" in lines(command)[-1]


def together(start, first, second):
    """Start two commands, and let neither finish a run until both have looked at the folder."""
    commands = [start(f"{RUN} --hook {PLUGINS}:Gate --out out {own}") for own in (first, second)]
    wait_until(lambda: all(lines(command) for command in commands))
    Path("open").touch()
    return sorted(commands, key=lambda command: command.wait(HANG))


@posix
@pytest.mark.parametrize(
    "other", ["--lr 0.02", pytest.param("--dataset b/tiny.npz", marks=pytest.mark.processes)]
)
def test_of_two_different_commands_one_is_refused(start, other):
    Path("b").mkdir()
    save_tiny(Path("b/tiny.npz"), seed=1)
    winner, loser = together(start, "--seeds 0 1", f"--seeds 0 2 {other}")
    assert (winner.returncode, loser.returncode) == (0, 2)
    (line,) = lines(loser)
    assert line.startswith("error: out holds runs with ")
    runs = stored_runs(Path("out"))
    last = 2 if other in " ".join(winner.args) else 1
    assert [run["config"]["seed"] for run in runs] == [0, last]
    assert len({(run["config"]["lr"], run["data_digest"]) for run in runs}) == 1


@posix
@pytest.mark.processes
@pytest.mark.parametrize(("seeds", "count"), [("1 2", 3), ("2 3", 4)])
def test_two_like_commands_do_each_run_once(start, seeds, count):
    commands = together(start, "--seeds 0 1", f"--seeds {seeds}")
    assert [command.returncode for command in commands] == [0, 0]
    assert sum(line.endswith(": training") for c in commands for line in lines(c)) == count
    assert [run["config"]["seed"] for run in stored_runs(Path("out"))] == [*range(count)]
    assert len(Path("out/results.csv").read_text().splitlines()) == count + 1
    assert not Path("out/checkpoints").exists()


@posix
@pytest.mark.processes
@pytest.mark.parametrize(
    ("arguments", "epochs"),
    [
        ("run --tasks 4 --epochs 2 --dropout 0.2 --strategy replay --joint", 24),
        ("run --tasks 24 --scenario permuted --epochs 1 --dropout 0.2", 72),
        ("grow --epochs 9 --schedules fixed --crop 1 --batch-size 16", 27),
    ],
    ids=["run", "many tasks", "grow"],
)
def test_kills_at_random_moments_change_no_bit(start, arguments, epochs):
    arguments += f" {TINY} --seeds 0 1 2 --hook {HOOK} --save-model each-task --out"
    main(f"{arguments} unbroken".split())
    rng, ticks, log = random.Random(0), Path("ticks"), []
    for _ in range(3):
        ticks.write_text("")
        command, goal = start(f"{arguments} out"), rng.randint(2, epochs // 4)
        wait_until(lambda: ticks.stat().st_size >= goal or command.poll() is not None)  # noqa: B023
        time.sleep(rng.uniform(0, 0.02))
        command.kill()
        assert command.wait(HANG) == -signal.SIGKILL
        log += lines(command)
    command = start(f"{arguments} out")
    assert command.wait(HANG) == 0
    assert any(line.startswith("Continuing from") for line in log + lines(command))
    assert outcome(Path("out")) == outcome(Path("unbroken"))
    assert files_in("out") == files_in("unbroken")


def test_what_a_kill_leaves_is_cleared(monkeypatch):
    """As after kills while files are written, and between saving a run and tidying up."""
    arguments = f"{RUN} --save-model --out out".split()
    with monkeypatch.context() as patch:
        patch.setattr(ResultFolder, "discard_checkpoint", lambda *_: None)
        main(arguments)
    (model,), (checkpoint,) = Path("out/models").glob("*/*"), Path("out/checkpoints").iterdir()
    for path in (model, checkpoint, Path("out/results.json")):
        path.with_name(f".{path.name}.0123abcd.partial").touch()
    main(arguments)
    assert model.exists() and not checkpoint.parent.exists() and not [*Path().rglob("*.partial")]


def test_two_sigterms_during_the_last_save_lose_no_run(monkeypatch, capsys):
    """`timeout` sends two. Here the JSON file counts as large, so runs wait to be merged."""
    merges = []

    def merge(self, real=Store.merge):
        merges.append(self)
        if len(merges) > 1:
            signal.raise_signal(signal.SIGTERM)
        real(self)

    monkeypatch.setattr(store, "SMALL_BYTES", 0)
    monkeypatch.setattr(store.Pace, "due", False)
    monkeypatch.setattr(Store, "merge", merge)
    with pytest.raises(SystemExit, match="143"):
        main(f"{RUN} --seeds 0 1 2 --out out".split())
    assert len(merges) == 3 and len(stored_runs(Path("out"))) == 3
    assert capsys.readouterr().err.splitlines()[-1].startswith("Stopped by SIGTERM. To continue")


def files_in(folder):
    return sorted(path.relative_to(folder) for path in Path(folder).rglob("*"))


class FullFile(io.FileIO):
    def write(self, data):
        raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))


@pytest.mark.parametrize(
    "name",
    [
        "-seed0-",  # a checkpoint
        "results.csv",
        *(
            pytest.param(name, marks=pytest.mark.processes)
            for name in [
                "plan-",
                "model.npz",
                "results-recent",
                "results.json",
                ".png",
                "report.md",
            ]
        ),
    ],
)
def test_a_full_disk_is_one_line_that_names_the_file(name, monkeypatch, capsys):
    """The disk is full from the moment when the file with `name` in its path is written."""
    full, arguments = [], f"{RUN} --seeds 0 1 --save-model --out out".split()

    def opened(file, mode="r", *args, real=open, **options):
        if "w" in mode and "b" in mode and (full or name in str(file)):
            full.append(file)
            return io.BufferedWriter(FullFile(file, "w"))
        return real(file, mode, *args, **options)

    with monkeypatch.context() as patch, pytest.raises(SystemExit, match="2"):
        patch.setattr("builtins.open", opened)
        patch.setattr("io.open", opened)
        main(arguments)
    said = capsys.readouterr().err.splitlines()
    (line,) = [line for line in said if not line.startswith("[")]
    assert os.strerror(errno.ENOSPC) in line and name in line and "partial" not in line
    assert not [*Path("out").rglob("*.partial")]
    if name == "results.csv":
        main(arguments)
        assert len(stored_runs(Path("out"))) == 2


@pytest.mark.processes
def test_no_space_for_the_data_of_several_jobs_is_one_line(monkeypatch, capsys):
    save_tiny(Path("tiny.npz"), size=40_000)  # joblib puts only large arrays in a file
    monkeypatch.setattr("joblib._memmapping_reducer.dump", lambda *_: FullFile.write(None, b""))
    with pytest.raises(SystemExit, match="2"):
        main(f"{RUN} --seeds 0 1 --jobs 2 --out out".split())
    _, line = capsys.readouterr().err.splitlines()  # the first says how the data was read
    assert "JOBLIB_TEMP_FOLDER" in line


def test_an_open_csv_file_stops_no_sweep(monkeypatch, capsys):
    def replace(self, target, real=Path.replace):
        if target.suffix == ".csv":  # as on Windows, while Excel has it open
            raise PermissionError(errno.EACCES, "Access is denied", str(self))
        return real(self, target)

    monkeypatch.setattr(Path, "replace", replace)
    main(f"{RUN} --seeds 0 1 2 --out out".split())
    assert len(stored_runs(Path("out"))) == 3 and Path("out/report.md").exists()
    assert capsys.readouterr().err.count("results.csv could not be written") == 1


def test_a_download_writes_no_bar_into_a_log(server, capsys):
    server.publish("fashion-mnist", dict.fromkeys(SOURCES["fashion-mnist"].files, b"contents"))
    download_files("fashion-mnist", Path("data"))
    assert len(server.asked) == 4 and "\r" not in capsys.readouterr().err


@pytest.mark.processes
def test_grading_writes_no_bar_into_a_log(capsys):
    Path("class/ada").mkdir(parents=True)
    Path("class/ada/backprop.py").write_text("")
    main(["course", "grade", "backprop", "class", "--out", "graded"])
    assert Path("graded/gradebook.csv").exists() and "\r" not in capsys.readouterr().err
