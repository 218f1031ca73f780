import os
from hashlib import sha256

import pytest

from minicl import InputError, load_dataset
from tests.data import files as f
from tests.data.files import load_small, write

PUBLISHED = {
    "fashion-mnist": (f.gzipped(f.FASHION), f.GREY),
    "svhn": (f.SVHN, f.COLOUR),
    "gtsrb": (f.GTSRB_ZIPS, f.COLOUR),
    "cifar10": ({"cifar-10-binary.tar.gz": f.tarred(f.CIFAR10)}, f.COLOUR),
    "cifar100": ({"cifar-100-binary.tar.gz": f.tarred(f.CIFAR100)}, f.COLOUR),
    "tiny-imagenet": ({"tiny-imagenet-200.zip": f.zipped(f.TINY_IMAGENET)}, f.LARGE),
}


@pytest.mark.parametrize("name", PUBLISHED)
def test_a_dataset_is_fetched_once_and_only_on_request(server, tmp_path, name):
    files, x = PUBLISHED[name]
    server.publish(name, files)
    with pytest.raises(InputError, match=f"minicl data download {name}"):
        load_dataset(name, tmp_path)
    assert server.asked == []
    for _ in range(2):
        f.assert_holds(load_small(name, tmp_path, download=True), x, f.LABELS, train=5)
    assert server.asked == [f"/publisher/{file}" for file in files]
    assert {path.name: path.read_bytes() for path in (tmp_path / name).iterdir()} == files


@pytest.mark.parametrize(
    ("fault", "cause"),
    [
        ("truncated", "IncompleteRead"),
        ("truncated, of no stated length", "checksum differs"),
        ("html", "checksum differs"),
        ("404", "404"),
    ],
)
def test_a_failure_leaves_nothing_and_says_what_to_do(server, tmp_path, fault, cause):
    server.publish("svhn", f.SVHN)
    server.fault = fault
    with pytest.raises(InputError, match=cause) as error:
        load_dataset("svhn", tmp_path, download=True)
    assert f"{server.url}/publisher/train_32x32.mat" in str(error.value)
    assert f"save it as {tmp_path / 'svhn' / 'train_32x32.mat'}" in str(error.value)
    assert sha256(f.SVHN["train_32x32.mat"]).hexdigest() in str(error.value)
    assert [path for path in tmp_path.rglob("*") if path.is_file()] == []


def test_the_mirror_is_the_option_or_else_the_variable(server, tmp_path, monkeypatch):
    server.publish("svhn", f.SVHN)
    monkeypatch.setenv("MINICL_MIRROR", f"{server.url}/class/")
    load_small("svhn", tmp_path / "a", download=True)
    load_small("svhn", tmp_path / "b", download=True, mirror=f"{server.url}/mine")
    assert server.asked == [f"/{top}/svhn/{file}" for top in ("class", "mine") for file in f.SVHN]


def test_a_mirror_that_is_no_url_is_not_blamed_on_the_checksum(tmp_path):
    with pytest.raises(InputError, match="No scheme supplied"):
        load_dataset("svhn", tmp_path, download=True, mirror="hashes")


def test_only_the_damaged_file_is_fetched_again(server, tmp_path):
    server.publish("svhn", f.SVHN)
    write(tmp_path / "svhn", f.SVHN | {"test_32x32.mat": b"<html>"})
    f.assert_holds(load_small("svhn", tmp_path, download=True), f.COLOUR, f.LABELS, train=5)
    assert server.asked == ["/publisher/test_32x32.mat"]


def test_a_download_is_preferred_to_the_damaged_copy_that_it_replaces(server, tmp_path):
    server.publish("svhn", f.SVHN)
    load_small("svhn", write(tmp_path, dict.fromkeys(f.SVHN, b"<html>")), download=True)
    f.assert_holds(load_small("svhn", tmp_path), f.COLOUR, f.LABELS, train=5)


@pytest.mark.skipif(os.name != "posix", reason="needs file modes")
@pytest.mark.parametrize(("folder", "file"), [(0o755, 0o644), (0o700, 0o600)])
def test_whoever_may_read_the_folder_may_read_a_download(server, tmp_path, folder, file):
    server.publish("svhn", f.SVHN)
    (tmp_path / "svhn").mkdir()
    (tmp_path / "svhn").chmod(folder)
    load_small("svhn", tmp_path, download=True)
    assert {path.stat().st_mode & 0o777 for path in (tmp_path / "svhn").iterdir()} == {file}


@pytest.mark.parametrize("place", ["svhn", "."])
def test_a_copy_that_was_placed_by_hand_is_checked(server, tmp_path, place):
    server.publish("svhn", f.SVHN)
    write(tmp_path / place, f.SVHN | {"test_32x32.mat": f.mat(f.COLOUR[:2], [1, 2])})
    with pytest.warns(UserWarning) as notes:
        load_dataset("svhn", tmp_path)
    (note,) = [str(note.message) for note in notes if "not the published" in str(note.message)]
    assert "test_32x32.mat is" in note and sha256(f.SVHN["test_32x32.mat"]).hexdigest() in note
