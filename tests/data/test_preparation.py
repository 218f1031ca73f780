import json

import numpy as np
import pytest

from minicl import Dataset, InputError, Task, from_arrays, load_dataset
from minicl.data import Preparation, load_datasets
from tests.data import files as f

pytestmark = pytest.mark.filterwarnings("ignore:taking|.*resized to|.*dividing them")

Y = [0, 1, 0, 1]


def saved(dataset):
    text = Preparation.of(dataset).to_json()
    assert json.loads(text) and Preparation.from_json(text) == Preparation.of(dataset)
    return Preparation.from_json(text)


def assert_as_in_training(x, dataset):
    np.testing.assert_array_equal(x, Task("t", dataset).test_data()[0], strict=True)


@pytest.fixture
def read(tmp_path):
    def read(dataset, files):
        return saved(dataset).read([f.write(tmp_path / "new", files) / name for name in files])

    return read


def npy(array):
    return f.saved(lambda file: np.save(file, array))


X = f.pixels(4, 6, 5, 3)
ARRAYS = {
    "bytes": X,
    "grey": X[..., 0],
    "one channel": X[..., :1],
    "channels first": X.transpose(0, 3, 1, 2),
    "whole numbers": X * 1.0,
    "0-1": X / 255,
    "0-255": X * 0.999,
    "normalised": X / 64 - 2,
    "large": X * 16.0,
    "black and white": X // 128,
    "rows of pixels": f.pixels(4, 16),
    "table": f.pixels(4, 7) * 0.37,
}


@pytest.mark.parametrize("kind", ARRAYS)
@pytest.mark.parametrize("make", [from_arrays, Dataset])
def test_arrays_are_prepared_as_the_test_set_was(read, kind, make):
    x = ARRAYS[kind]
    plain = make(x[:3], np.array(Y[:3]), x[1:], np.array(Y[1:]))
    padded = plain.padded(2 * (x.ndim > 2))
    for dataset in (plain, padded.standardised(), plain.standardised().padded(int(x.ndim > 2))):
        assert_as_in_training(saved(dataset).apply(x[1:]), dataset)
        files = {"a.npy": npy(x[1]), "b.npz": f.npz(x_train=x, x_test=x[2:], y_test=Y[2:])}
        assert_as_in_training(read(dataset, files), dataset)


def test_pixels_may_come_on_the_other_scale_or_as_rows(read):
    in_bytes, fractions = from_arrays(X, Y, X, Y), from_arrays(X / 255, Y, X / 255, Y)
    assert_as_in_training(saved(in_bytes).apply(X / 255), in_bytes)
    assert_as_in_training(saved(fractions).apply(X), fractions)
    assert_as_in_training(read(fractions, {f"{i}.png": f.image(X[i]) for i in range(4)}), fractions)
    header = ",".join(["label", *(f"p{i}" for i in range(90))])
    rows = [",".join(map(str, [7, *x.ravel()])) for x in X]
    assert_as_in_training(read(in_bytes, {"a.csv": "\n".join([header, *rows])}), in_bytes)


def photos(*shapes):
    return {
        f"{part}/{name}/{i}.png": f.image(f.pixels(*shape, seed=i + len(name)))
        for part in ("train", "test")
        for name in ("cat", "horse")
        for i, shape in enumerate(shapes)
    }


@pytest.mark.parametrize("shapes", [[(5, 7)], [(9, 4, 3), (70, 80)]])
@pytest.mark.parametrize("size", [None, 6])
def test_image_files(tmp_path, shapes, size):
    dataset = load_dataset(f.write(tmp_path, photos(*shapes)), image_size=size)
    dataset = dataset.padded(1).standardised()
    assert_as_in_training(saved(dataset).read([tmp_path / "test"]), dataset)


@pytest.mark.parametrize("size", [None, 40])
def test_inputs_of_several_datasets(tmp_path, size):
    flat = f.pixels(4, 256)
    f.write(tmp_path, f.under("a", photos((70, 80))) | f.under("b", photos((40, 40, 3))))
    f.write(tmp_path, {"c.npz": f.npz(x_train=flat, y_train=Y, x_test=flat[:2], y_test=Y[:2])})
    dataset = load_datasets([tmp_path / name for name in ("a", "b", "c.npz")], image_size=size)
    x = saved(dataset).read([tmp_path / name for name in ("a/test", "b/test", "c.npz")])
    assert_as_in_training(x, dataset)


def test_a_colour_image_of_another_size_becomes_grey_and_is_padded(read):
    grey = f.pixels(4, 2, 2)
    red = np.full((9, 7, 3), [255, 0, 0], np.uint8)
    x = read(from_arrays(grey, Y).padded(1), {"a.png": f.image(red), "b.npy": npy(red)})
    np.testing.assert_allclose(x, [np.pad(np.full((2, 2), 76 / 255), 1).ravel()] * 2, rtol=1e-6)


@pytest.fixture
def table(tmp_path):
    """Length has mean 2 and deviation 1, and mass has mean 300 and deviation 200."""
    text = "id,length,site,mass,label\n" + "1,1,a,500,cat\n2,3,a,100,dog\n" * 2
    return load_dataset(f.write(tmp_path / "old", {"a.csv": text}), task_column="site")


TABLES = {
    "as in training": "id,length,site,mass,label\n8,4.5,a,300,cat\n9,2,b,700,owl\n",
    "empty labels": "id,length,site,mass,label\n8,4.5,,300,\n9,2,,700,\n",
    "features only": "length,mass\n4.5,300\n2,700\n",
    "another order": "Notes;MASS;Length\nok;300;4,5\n;700;2\n",
    "title": "New animals\n\nlength\tmass\n4.5\t300\n\n2\t700\n",
    "no header": "4.5,300\n2,700\n",
    "no header, all columns": "8,4.5,a,300,cat\n9,2,b,700,owl\n",
}


@pytest.mark.parametrize("form", TABLES)
def test_tables(read, table, form):
    assert read(table, {"a.csv": TABLES[form]}).tolist() == [[2.5, 0], [0, 2]]


def test_inputs_keep_their_order_and_may_be_a_single_row(read, table):
    files = {"b.csv": "8,4.5,a,300,cat\n", "a.npy": npy([2, 700]), "c.txt": "1 100"}
    assert read(table, files).tolist() == [[2.5, 0], [0, 2], [-1, -1]]


def test_small_counts_in_a_wide_table_are_not_taken_for_fractions(read):
    dataset = from_arrays(f.pixels(4, 16) % 9, Y, np.ones((1, 16), np.uint8), [0])
    assert_as_in_training(read(dataset, {"a.csv": ",".join("1" * 16)}), dataset)


@pytest.mark.parametrize(
    ("name", "data", "message"),
    [
        ("a.csv", "length,weight\n1,2\n", "no column 'mass'"),
        ("a.csv", "length,mass,mass\n1,2,3\n", "several columns are called 'mass'"),
        ("a.csv", "length,mass\n1,2\n3,\n", "line 3 .* '' in column mass"),
        ("a.csv", "length,mass\n", "no rows"),
        ("a.csv", "1,2,3,4\n", "cannot tell which of the 4 columns"),
        ("a.csv", "1,2,3\n", "cannot tell which of the 3 columns"),
        ("a.png", f.image(X[0]), "is an image, but"),
        ("a.npy", npy(np.ones((2, 3))), r"shape \(3,\), but those in training had shape \(2,\)"),
        ("a.npy", npy([[1, np.nan]]), "NaN"),
        ("a.npy", npy(np.array([{}])), "pickle"),
        ("a.npy", b"junk", "cannot be read"),
        ("a.npz", f.npz(u=[1], v=[2]), "not u, v"),
        ("a.pdf", b"", "is not an image"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_unfit_input_is_named_with_the_cause(read, table, name, data, message):
    with pytest.raises(InputError, match=message) as error:
        read(table, {name: data})
    assert name in str(error.value)


def test_other_refusals(tmp_path):
    preparation = saved(from_arrays(X, Y))
    for paths, message in [([], "no inputs"), ([tmp_path], "no images"), (["absent"], "not a")]:
        with pytest.raises(InputError, match=message):
            preparation.read(paths)
    with pytest.raises(InputError, match="values from -"):
        preparation.apply(X / 64 - 2)
    for text in ["", "[]", "{}", preparation.to_json().replace('["bytes"]', '["blur"]')]:
        with pytest.raises(InputError, match="damaged"):
            Preparation.from_json(text)
