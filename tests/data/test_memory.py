"""Reading takes little more memory than the data, and a file that would swell is refused."""

import bz2
import gzip
import io
import os
import subprocess
import sys
import zipfile

import numpy as np
import pytest
from scipy.io import savemat

from minicl import InputError, load_dataset
from minicl.data.formats import limits, listing, rows
from minicl.machine import THREAD_VARIABLES
from tests.data import files as f
from tests.helpers import ROOT

Y = np.arange(40) % 2


def packed_npz(**arrays):
    return f.saved(lambda file: np.savez_compressed(file, **arrays))


def deflated(files):
    with zipfile.ZipFile(buffer := io.BytesIO(), "w", zipfile.ZIP_DEFLATED) as archive:
        for name, data in files.items():
            archive.writestr(name, data)
    return buffer.getvalue()


def swelling(size):
    """Small files, and the functions that make them. Each unpacks to `size` bytes."""
    zeros, tenth = np.zeros((40, size // 40), np.uint8), bytes(size // 10)
    images = {f"{i % 2}/{i}.bmp": tenth for i in range(10)}
    mat = {"X": zeros.reshape(4, 10, 1, -1), "y": Y}
    return {
        "long labels.npz": lambda: packed_npz(x=f.GREY[Y], y=Y.astype(f"<U{size // 160}")),
        "zeros.npz": lambda: packed_npz(x=zeros, y=Y),
        "rows.csv.gz": lambda: gzip.compress(b"1,0\n" * (size // 4)),
        "one line.csv.gz": lambda: gzip.compress(b"1" * size),
        "images.zip": lambda: deflated(images),
        "images.tgz": lambda: f.tarred(images),
        "images.tar.bz2": lambda: bz2.compress(gzip.decompress(f.tarred(images))),
        "train_32x32.mat": lambda: f.saved(lambda file: savemat(file, mat, do_compression=True)),
    }


@pytest.fixture
def small_limit(monkeypatch):
    for module in (limits, listing):
        monkeypatch.setattr(module, "ANY_RATIO", 2**20)
    monkeypatch.setattr(listing, "MOST_RATIO", 1)  # so that all of so small a file is tried


@pytest.mark.parametrize("name", swelling(40))
def test_a_file_that_swells_is_refused(tmp_path, small_limit, name):
    f.write(tmp_path, {name: swelling(4_000_000)[name]()})
    if name.endswith(".mat"):
        f.write(tmp_path, {"test_32x32.mat": b""})
    with pytest.raises(InputError, match=f"{name} unpacks to over .* without compression"):
        load_dataset(tmp_path)


def test_an_unused_array_is_never_unpacked(tmp_path, small_limit):
    f.write(tmp_path, {"a.npz": packed_npz(x=f.GREY[Y], y=Y, spare=np.zeros(10**6))})
    assert load_dataset(tmp_path).description["left out"] == "the arrays spare"


def test_the_limits_count_bytes(tmp_path, monkeypatch):
    monkeypatch.setattr(limits, "MOST_BYTES", 40_000)
    monkeypatch.setattr(rows, "MOST_LINE", 100)
    f.write(tmp_path, {"a.npz": f.npz(x=f.GREY[Y], y=Y.astype("<U300")), "a.csv": "1," * 99})
    with pytest.raises(InputError, match=r"y\.npy .* holds 40 values, .* 40,000 bytes"):
        load_dataset(tmp_path / "a.npz")
    with pytest.raises(InputError, match="a line past the limit of 100"):
        load_dataset(tmp_path / "a.csv")


def write_table(path, count, width):
    """Write `count` rows of a row number, `width` features and a label."""
    values = np.random.default_rng(0).normal(size=(500, width)).round(2).tolist()
    lines = [",".join(map(str, row)) for row in values]
    with path.open("w") as file:
        file.write(",".join(["row", *(f"f{i}" for i in range(width)), "label"]) + "\n")
        file.writelines(f"{i},{lines[i % 500]},{'ab'[i % 2]}\n" for i in range(count))


MEASURE = """
import resource, sys
resource.setrlimit(resource.RLIMIT_AS, (int(sys.argv[2]),) * 2)
from minicl.cli import main
try:
    main(["data", "show", sys.argv[1]])
finally:
    status = open("/proc/self/status").read()
    print(1024 * int(status.partition("VmHWM:")[2].split()[0]))
"""
on_linux = pytest.mark.skipif(sys.platform != "linux", reason="reads /proc")


def show(path, most_bytes):
    """Run `minicl data show` in so much memory. Returns the process, and its peak memory."""
    command = [sys.executable, "-c", MEASURE, path, str(most_bytes)]
    one_thread = os.environ | dict.fromkeys(THREAD_VARIABLES, "1")
    done = subprocess.run(command, cwd=ROOT, env=one_thread, capture_output=True, text=True)
    return done, int(done.stdout.split()[-1])


@on_linux
@pytest.mark.processes
def test_a_table_of_300_mb_takes_under_three_times_that(tmp_path):
    write_table(tmp_path / "a.csv", 750_000, 100)
    done, peak = show(tmp_path / "a.csv", 4 * 10**9)
    (tmp_path / "a.csv").unlink()
    assert "600,000 training and 150,000 test examples of shape (100,)" in done.stdout
    assert peak < 3 * 300e6


@on_linux
@pytest.mark.processes
@pytest.mark.parametrize("name", ["long labels.npz", "rows.csv.gz", "images.zip", "images.tgz"])
def test_a_file_that_swells_to_over_a_gigabyte_is_refused_in_less(tmp_path, name):
    done, _ = show(f.write(tmp_path, {name: swelling(1_200_000_000)[name]()}) / name, 10**9)
    assert done.returncode == 2 and "unpacks to over" in done.stderr
