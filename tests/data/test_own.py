import struct

import numpy as np
import pytest

from minicl import InputError, from_arrays, load_dataset
from minicl.data.formats import limits, listing
from tests.data import files as f
from tests.data.files import idx, npz, write

X, Y = f.pixels(8, 5, 6), np.array([3, 7] * 4)
TRAIN = {"images.idx3-ubyte": idx(X[:6]), "labels.idx1-ubyte": idx(Y[:6])}
TEST = {"images.idx3-ubyte": idx(X[6:]), "labels.idx1-ubyte": idx(Y[6:])}
SPLIT = f.under("Train", TRAIN) | f.under("Test", TEST)


@pytest.mark.parametrize(
    "files",
    [
        SPLIT,
        SPLIT | f.gzipped(SPLIT),
        {name.replace("/", "-"): data for name, data in SPLIT.items()},
        {"all.zip": f.zipped({name.replace("/", "\\"): data for name, data in SPLIT.items()})},
        {"train.tgz": f.tarred(TRAIN), "test.zip": f.zipped(TEST), "README.txt": "Hello"},
        {"a.npz": npz(x_train=X[:6], y_train=Y[:6, None], x_test=X[6:], y_test=Y[6:, None])},
        {"a.npz": npz(train_images=X[:6], train_labels=Y[:6], val_images=X[6:], val_labels=Y[6:])},
        {"a.npz": npz(X=X[:6], y=Y[:6], X_test=X[6:], y_test=Y[6:])},
        {"training.npz": npz(x=X[:6], y=Y[:6]), "latest_test.npz": npz(x=X[6:], y=Y[6:])},
    ],
)
def test_training_and_test_sets_are_told_by_name(tmp_path, files):
    dataset = load_dataset(write(tmp_path, files))
    f.assert_holds(dataset, X, [0, 1] * 4, train=6)
    assert dataset.class_names == ("3", "7")


@pytest.mark.parametrize("files", [TRAIN, {"a.npz": npz(arr_0=X[:6], arr_1=Y[:6])}])
def test_a_single_set_is_split_as_arrays_are(tmp_path, files):
    assert load_dataset(write(tmp_path, files)).digest == from_arrays(X[:6], Y[:6]).digest


def test_idx_files_may_hold_big_endian_floats(tmp_path):
    x = (X[:6] / 255).astype(">f4")
    files = TRAIN | {"images.idx3-ubyte": struct.pack(">4I", 0xD03, *x.shape) + x.tobytes()}
    assert load_dataset(write(tmp_path, files)).digest == from_arrays(X[:6] / 255, Y[:6]).digest


@pytest.mark.parametrize(
    ("file", "name"), [("run.v2.npz", "run.v2"), ("mnist.npz", "mnist (own files)")]
)
def test_a_dataset_is_named_for_its_file_but_never_as_a_known_one(tmp_path, file, name):
    assert load_dataset(write(tmp_path, {file: npz(x=X, y=Y)}) / file).name == name


@pytest.mark.parametrize(
    ("file", "data", "cause"),
    [
        ("images.idx3-ubyte", idx(X[:6])[:-1], "cut short: it has 179 of 180 bytes"),
        ("images.idx3-ubyte", idx(X[:6])[:9], "cut short within its header"),
        ("images.idx3-ubyte", idx(X[:6]) + b"0", "longer than its header says"),
        ("images.idx3-ubyte", b"<html>", "not an IDX file"),
        ("images.idx3-ubyte", struct.pack(">4I", 0x803, 10**9, 28, 28), "the limit is"),
        ("labels.idx1-ubyte", idx(Y[:5]), "6 examples but 5 labels"),
        ("a.npz", npz(x=X, y=Y)[:-30], "cut short"),
        ("a.npz", npz(x=X, y=Y[:5]), "8 examples but 5 labels"),
        ("a.npz", npz(x=np.where(X[2, 0, 0] == X, np.nan, X), y=Y), "NaN"),
        ("a.npz", npz(x=X, y=Y.astype(object)), "a pickle"),
        ("a.npz", npz(a=X, b=Y), "should hold x and y.*not a, b"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_bad_file_is_named_with_the_cause(tmp_path, file, data, cause):
    with pytest.raises(InputError, match=cause) as error:
        load_dataset(write(tmp_path, (TRAIN if file in TRAIN else {}) | {file: data}))
    assert file in str(error.value)


@pytest.mark.parametrize(
    ("files", "message"),
    [
        ({}, "no dataset that minicl knows"),
        ({"a.pdf": b"text"}, "no dataset that minicl knows; save the data as a .csv"),
        ({"a.pkl": b"pickle"}, "a.pkl may hold arrays; save them with numpy.savez"),
        ({"a.XLSX": f.zipped({"xl/workbook.xml": ""})}, "is a spreadsheet; save its sheet as CSV"),
        ({"a.arff": "@relation a\n@data\n1,x\n"}, "ARFF format; save the rows after"),
        ({"a.libsvm": "+1 1:0.5 3:1\n"}, "libsvm's format.*save it as CSV"),
        ({"a.csv": "+1 1:0.5 3:1\n-1 2:1e-3\n"}, "libsvm's format.*save it as CSV"),
        ({"a.csv": "", "b.csv": ""}, "should have one table.*a.csv, b.csv"),
    ],
)
def test_a_folder_without_one_dataset(tmp_path, files, message):
    with pytest.raises(InputError, match=message):
        load_dataset(write(tmp_path, files))


@pytest.mark.parametrize(
    ("module", "limit", "files", "message"),
    [
        (limits, "MOST_VALUES", {"a.npz": npz(x=X, y=Y)}, "a.npz holds 240 values"),
        (limits, "MOST_VALUES", {"a.csv": "label,a\n" + "0,1\n1,2\n" * 9}, "a.csv holds 18 values"),
        (limits, "MOST_VALUES", dict.fromkeys(["a/1.png", "b/1.png"], f.image(X[0])), "png holds"),
        (listing, "MOST_BYTES", {"a.csv": "1,2,3"}, "a.csv has 5 bytes"),
        (listing, "MOST_BYTES", {"a.tgz": f.tarred(TRAIN)}, "a.tgz unpacks to more"),
        (listing, "MOST_FILES", SPLIT, "limit of 3 files"),
    ],
)
def test_limits(tmp_path, monkeypatch, module, limit, files, message):
    monkeypatch.setattr(module, limit, 3)
    with pytest.raises(InputError, match=message):
        load_dataset(write(tmp_path, files))
