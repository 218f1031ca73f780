"""Each decision about a user's data is described, can be overridden, and in doubt is a question."""

import warnings

import numpy as np
import pytest

from minicl import SGD, InputError, Task, from_arrays, load_dataset, mlp, rotated, split
from minicl import train_continually as train
from minicl.continual import one_task_each
from minicl.data import Preparation, load_datasets
from tests.data import files as f

pytestmark = pytest.mark.filterwarnings("ignore:taking|leaving out|.*dividing them|.*only one ex")

RNG = np.random.default_rng(0)
Y = np.arange(60) % 3
A, B = RNG.normal(size=(2, 60)).round(3)
PLAIN = from_arrays(np.float32([A, B]).T, Y).digest
IMAGES = f.pixels(60, 5, 6)


def csv(separator=",", **columns):
    rows = [columns, *zip(*columns.values(), strict=True)]
    return "".join(separator.join(map(str, row)) + "\n" for row in rows)


def folders(*names, x=IMAGES):
    return {f"{n}/{i}.png": f.image(x[5 * k + i]) for k, n in enumerate(names) for i in range(5)}


@pytest.fixture
def load(tmp_path_factory):
    def load(files, /, **options):
        files = files if isinstance(files, dict) else {"a.csv": files}
        return load_dataset(f.write(tmp_path_factory.mktemp("data"), files), **options)

    return load


def test_a_table_is_described(load):
    table = csv(nr=range(60), a=A, note=["ok", "late"] * 30, b=B, label=np.array([*"xyz"])[Y])
    files = {"train.csv": "My data\n" + table, "test.csv": table, "notes.txt": ""}
    assert load(files).description == {
        "files": "train.csv, test.csv",
        "passed over": "notes.txt",
        "header": "line 2",
        "kind": "a table",
        "labels": "column label, since it has that name",
        "classes": "3: x, y, z",
        "features": "2: a, b",
        "left out": "columns without numbers: note; columns that number the rows: nr",
        "scaling": "each column to mean 0 and deviation 1",
        "split": "the test set is test.csv",
    }


def test_arrays_are_described(load):
    said = load({"a.npz": f.npz(X=f.pixels(60, 3, 5, 6), y=Y, ids=Y)}, test_set=0.5).description
    assert said == {
        "files": "a.npz",
        "kind": "images of 5x6x3 values",
        "axes": "nchw, for the shape (60, 3, 5, 6)",
        "labels": "the array y",
        "classes": "3: 0, 1, 2",
        "features": "the array X",
        "left out": "the arrays ids",
        "scaling": "divided by 255, since the values run from 0 to 255",
        "split": "50% of each class is held out for testing",
    }


# Tables

NAMES = [f"{a}{b}" for a in ("ant", "bee", "cow", "doe", "elk", "fox") for b in "abcdefghij"]
NAMES[7] = NAMES[8]
HOT = {name: 1 * (k == Y) for k, name in enumerate(["cat", "dog", "fox"])}
TABS = csv("\t", a=A, b=B, label=Y).splitlines()
SAME = {
    "names of examples": csv(name=NAMES, a=A, b=B, type=Y + 1),
    "names of examples, last": csv(type=Y + 1, a=A, b=B, name=NAMES),
    "a remark in every row": csv(a=A, b=B, kind=np.array([*"xyz"])[Y], remark=["ok"] * 60),
    "names of examples, after the labels": csv(a=A, b=B, type=Y + 1, name=NAMES),
    "one-hot": csv(a=A, b=B, **HOT),
    "one-hot, first": csv(**HOT, a=A, b=B),
    "one-hot, as True and False": csv(a=A, b=B, **{k: v == 1 for k, v in HOT.items()}),
    "doubled tabs": "\n".join(t.replace("\t", "\t\t", i in (0, 3, 9)) for i, t in enumerate(TABS)),
}


@pytest.mark.parametrize("form", SAME)
def test_the_labels_are_found_by_their_values(load, form):
    assert load(SAME[form]).digest == PLAIN


def test_one_hot_labels_beside_a_feature_of_0_and_1_and_in_a_test_table(load):
    table = csv(a=A, tall=1 * (B > 0), **HOT)
    dataset = load({"train.csv": table, "test.csv": table}, label_column="dog")
    assert (dataset.class_names, dataset.shape) == (("cat", "dog", "fox"), (2,))
    assert dataset.y_test.tolist() == Y.tolist()


GAP = TABS[5].split("\t")
DOUBTS = {
    "could be sex or outcome; name the column": csv(sex=["F", "M"] * 30, a=A, outcome=Y),
    "cannot learn regression targets": csv(name=NAMES, a=A, price=B),
    "look like regression targets.*--classes 60": csv(a=A, target=B),
    "from 0 to 3481. These look like regression": csv(a=A, y=np.arange(60) ** 2),
    r"missing, and written \['NA'\]": csv(a=A, label=[*Y[2:], "NA", "NA"]),
    r"missing, and written \['\?'\]": csv(a=A, label=[*Y[2:], "?", "?"]),
    "line 6 .* '' in column b": "\n".join([*TABS[:5], f"{GAP[0]}\t\t{GAP[2]}", *TABS[6:]]),
    "line 2 .* '1 kg' in column b": csv(a=A, b=["1 kg", "2 kg"] * 30, label=Y),
    "test.csv has no labels.*--test-set 0.2": {
        "train.csv": csv(nr=range(60), a=A, b=B, label=Y),
        "test.csv": csv(nr=range(60, 120), a=A, b=B),
        "sample_submission.csv": csv(nr=range(60, 120), label=Y * 0),
    },
    "test.csv has no labels, which": {
        "train.csv": csv(a=A, b=B, label=Y),
        "test.csv": csv(a=A, b=B, label=[""] * 60),
    },
    "4x4 images, or a table; give --kind": csv(
        label=Y, **{f"v{i}": v for i, v in enumerate(f.pixels(16, 60))}
    ),
    "give --axes nchw or": {"a.npz": f.npz(x=f.pixels(60, 5, 6, 7), y=Y)},
    r"both class folders of images and a.npz.*'\*.png' or '\*.npz'": folders("a", "b")
    | {"a.npz": f.npz(x=IMAGES, y=Y)},
    "If car, test, train are the classes, give --test-set": folders("car", "test", "train"),
    "name the examples with --features": {"a.npz": f.npz(u=IMAGES, v=Y)},
}


@pytest.mark.parametrize("message", DOUBTS)
def test_a_doubt_is_a_question(load, message):
    with pytest.raises(InputError, match=message):
        load(DOUBTS[message])


@pytest.mark.parametrize(
    ("doubt", "answer", "shape", "classes"),
    [
        ("sex or", {"label_column": "outcome"}, (1,), 3),
        ("'NA'", {"classes": 4}, (1,), 4),
        ("1 kg", {"features": "a"}, (1,), 3),
        ("--test-set 0.2", {"test_set": 0.2}, (2,), 3),
        ("--test-set 0.2", {"files": "train*"}, (2,), 3),
        ("--kind", {"kind": "table"}, (16,), 3),
        ("--kind", {"kind": "images", "image_size": 3}, (3, 3), 3),
        ("--axes", {"axes": "nchw"}, (6, 7, 5), 3),
        ("both class", {"files": ["*.png"]}, (5, 6), 2),
        ("both class", {"files": ["*.NPZ"]}, (5, 6), 3),
        ("car, test", {"test_set": 0.2}, (5, 6), 3),
        ("with --features", {"features": ["u"], "label_column": "v"}, (5, 6), 3),
    ],
)
def test_the_option_answers_the_question(load, doubt, answer, shape, classes):
    dataset = load(next(DOUBTS[key] for key in DOUBTS if doubt in key), **answer)
    assert (dataset.shape, dataset.classes) == (shape, classes)


def test_features_are_chosen_by_name_number_or_range(load):
    table = csv(id=range(60), a=A, label=Y, b=B, c=A * B)
    for features in (["a", "B"], [2, "4"], ["2", "4-4"]):
        assert load(table, features=features).digest == PLAIN
    assert load(table, features=["1-5"], label_column=3).description["features"] == "4: id, a, b, c"


def test_the_header_can_be_given(load):
    table = csv(**{"2023": A, "2024": B, "7": Y})
    assert load(table, header=True).digest == PLAIN != load(table).digest
    assert (
        load("0,1,2,3\n" + "5,1,2,3\n0,1,1,1\n" * 3, header=False, label_column=1).x_train.size
        == 15
    )


def test_measurements_that_are_all_different_stay_features(load):
    prices = np.sort(RNG.choice(10**6, 60, replace=False))
    with pytest.warns(UserWarning, match="sorted by column price, which is kept"):
        assert load(csv(price=prices, a=A, label=Y)).shape == (2,)
    assert load(csv(age=RNG.integers(18, 90, 60), a=A, label=Y)).shape == (2,)


def test_the_labels_of_a_long_sorted_table_are_judged_by_all_of_it(load):
    a, y = np.tile(A, 50), np.arange(3000) // 1000
    assert load(csv(a=a, b=-a, kind=y)).classes == 3
    with pytest.raises(InputError, match="could be age or kind"):
        load(csv(age=np.tile(Y, 50) + 20, a=a, kind=y))


def test_row_numbers_are_found_beyond_the_sample(load):
    table = csv(nr=RNG.permutation(30000), a=np.tile(A, 500), label=np.tile(Y, 500))
    assert load(table).description["features"] == "1: a"


@pytest.mark.parametrize("large", [1e7, 1.7e12])
def test_large_values_that_differ_little_are_kept_everywhere(tmp_path, large):
    time, standard = large + Y, (Y - 1) / Y.std()
    one, other = csv(a=A, time=time, label=Y), csv(label=Y[:3], time=time[:3], a=A[:3])
    f.write(tmp_path, {"d/train.csv": one, "d/test.csv": other, "e.csv": other + other})
    arrays = from_arrays(np.c_[A, time], Y, np.c_[A, time][:3], Y[:3])
    for dataset in (load_dataset(tmp_path / "d"), arrays):
        np.testing.assert_allclose(dataset.x_train[:, 1], standard, atol=1e-3)
        np.testing.assert_allclose(dataset.x_test[:, 1], standard[:3], atol=1e-3)
        f.write(tmp_path, {"new.csv": csv(a=A[2:3], time=time[2:3])})
        new = Preparation.from_json(Preparation.of(dataset).to_json()).read([tmp_path / "new.csv"])
        np.testing.assert_allclose(new, dataset.x_test[2:], atol=1e-6)
    both = load_datasets([tmp_path / "e.csv", tmp_path / "d"])
    np.testing.assert_allclose(both.x_test[:, 0], standard[both.y_test], atol=1e-3)


def test_a_long_constant_column_becomes_zero():
    x = np.c_[np.arange(120_000), np.full(120_000, 0.1)]
    assert np.abs(from_arrays(x, np.arange(120_000) % 2).x_train[:, 1]).max() < 1e-6


def test_a_table_of_square_width_is_not_rotated(load):
    x = RNG.uniform(0, 255, (16, 60)).round(2)
    dataset = load(csv(**dict(zip("abcdefghijklmnop", x, strict=True)), label=Y))
    assert dataset.x_train.std(axis=0) == pytest.approx(np.ones(16))
    with pytest.raises(InputError, match="permuted scenario, or give --kind images"):
        rotated(dataset)


def test_a_time_series_is_no_image():
    walks = 100 + RNG.normal(size=(60, 64)).cumsum(axis=1)
    assert from_arrays(walks, Y).is_table


# Images and folders


@pytest.mark.parametrize(("white", "divisor"), [(16, 16), (100, 255), (4000, 4000)])
def test_an_unusual_range_gets_a_warning_with_the_remedy(white, divisor):
    x = np.rint(IMAGES / 255 * white)
    with pytest.warns(UserWarning, match=f"dividing them by {divisor}. .* --scale"):
        assert Task("", from_arrays(x, Y, x, Y)).test_data()[0].max() == np.float32(white / divisor)
    with warnings.catch_warnings():
        warnings.simplefilter("error")
        given = from_arrays(x, Y, x, Y, scale=2 * white)
    assert Task("", given).test_data()[0].max() == 0.5


@pytest.mark.parametrize("x", [IMAGES // 16, IMAGES * np.uint16(16), IMAGES.astype(np.uint16)])
def test_new_image_files_are_scaled_as_in_training(tmp_path, x):
    files = folders("train/a", "train/b", "test/a", "test/b", x=x)
    dataset = load_dataset(f.write(tmp_path, files), image_size=4)
    new = Preparation.from_json(Preparation.of(dataset).to_json()).read([tmp_path / "test"])
    np.testing.assert_array_equal(new, Task("", dataset).test_data()[0])
    assert new.max() > 0.7


def test_new_arrays_have_the_axes_that_were_given():
    x = f.pixels(60, 4, 4, 4)
    dataset = from_arrays(x, Y, x, Y, axes="nchw")
    expected = x.transpose(0, 2, 3, 1).reshape(60, -1) / np.float32(255)
    np.testing.assert_array_equal(Preparation.of(dataset).apply(x), expected)


def test_words_in_class_names_make_no_split(load):
    names = ("bullet_train", "freight_train", "parade", "protest", "test_tube")
    assert load(folders(*names[:4])).class_names == names[:4]
    assert load(folders(*names)).class_names == names


@pytest.mark.parametrize(
    ("train", "test", "option"),
    [("xtrain", "xtest", None), ("TrainData", "ValData", None), ("lab", "field", "Field")],
)
def test_folders_that_hold_classes_are_a_split(load, train, test, option):
    files = folders(f"{train}/a", f"{train}/b", f"{test}/a", f"{test}/b")
    f.assert_holds(load(files, test_set=option), IMAGES[:20], np.arange(20) // 5 % 2, train=10)


def test_the_level_of_the_class_folders_can_be_given(load):
    files = folders("lab/a", "lab/b", "field/a", "field/b")
    assert load(files).class_names == ("field", "lab")
    assert load(files, label_column=2).class_names == ("a", "b")


def test_the_validation_arrays_can_be_the_test_set(load):
    parts = {"train": slice(30), "val": slice(30, 39), "test": slice(39, 60)}
    arrays = {
        f"{k}_{name}": v[s] for k, v in {"x": IMAGES, "y": Y}.items() for name, s in parts.items()
    }
    files = {"a.npz": f.npz(**arrays)}
    assert [len(load(files, test_set=t).y_test) for t in (None, "val", 0.1)] == [21, 9, 3]


def test_a_class_folder_that_cannot_be_read_is_named(load):
    files = folders("cat", "dog") | {"cat/notes.txt": "", "fox/1.HEIC": "", "owl/day/1.HEIC": ""}
    with pytest.warns(UserWarning, match="the folder fox, owl: .* convert them to PNG"):
        assert "fox/1.HEIC" in load(files).description["passed over"]


def test_arrays_are_resized_as_files_are(load):
    arrays = load({"a.npz": f.npz(x=IMAGES[:10], y=np.arange(10) // 5)}, image_size=4)
    assert arrays.digest == load(folders("a", "b"), image_size=4).digest


@pytest.mark.parametrize(
    ("option", "message"),
    [
        ({"image_size": 8}, "--image-size applies to images"),
        ({"axes": "nchw"}, "--axes nchw does not fit"),
        ({"axes": "nxy"}, "--axes takes the letters"),
        ({"files": ["b*"]}, "matches none of a.csv"),
        ({"features": ["2-9"]}, "has no columns 2-9"),
        ({"features": ["c"]}, "no single column 'c'; it has a, b, label"),
        ({"classes": 4}, "has 3 classes, not 4"),
        ({"scale": 0}, "--scale"),
        ({"scale": "auto"}, "--scale"),
        ({"test_set": 20}, "a share between 0 and 1"),
        ({"test_set": "exam"}, "sets no test set apart"),
    ],
)
def test_an_option_that_does_not_fit_is_refused(load, option, message):
    with pytest.raises(InputError, match=message):
        load(csv(a=A, b=B, label=Y), **option)


# Labels, validation and groups


def test_many_classes_are_no_regression_if_they_are_numbered_in_a_row_or_confirmed():
    y = np.r_[np.arange(30), np.arange(15)]
    assert from_arrays(IMAGES[:45], y).classes == 30
    assert from_arrays(IMAGES[:45], y * 1.5, classes=30).classes == 30


def test_na_is_a_class_among_text():
    assert from_arrays(IMAGES, np.array(["EU", "NA", "SA"])[Y]).class_names == ("EU", "NA", "SA")


@pytest.mark.parametrize(("share", "count"), [(0.01, 10), (0.1, 12), (0.5, 60), (0.99, 110)])
def test_each_class_is_on_both_sides_of_the_validation_split(share, count):
    tuning = from_arrays(f.pixels(150, 2, 2), np.arange(150) // 15).validation(share)
    assert len(tuning.y_test) == count and {*tuning.y_test} == {*tuning.y_train} == {*range(10)}


def test_a_validation_split_that_had_every_class_is_as_it_was(mnist):
    assert mnist.validation(0.1).digest == "a99a6719e20b3623"  # from the first release


GROUP = np.arange(60) // 30
SHIFTED, OVERLAPPING = np.c_[A + 10 * GROUP], Y % 2 + GROUP  # classes {0, 1}, and then {1, 2}


def learn(tasks, **sizes):
    train(mlp(1, 4, **{"classes": 3} | sizes), tasks, SGD(), epochs=1, progress=False)


@pytest.mark.filterwarnings("error")
def test_groups_can_share_their_labels_and_scaling():
    dataset = from_arrays(SHIFTED, OVERLAPPING, tasks=GROUP)
    first, second = tasks = one_task_each(dataset)
    assert ({*first.dataset.y_train}, {*second.dataset.y_train}) == ({0, 1}, {1, 2})
    assert first.dataset.x_train.max() < 0 < second.dataset.x_train.min()
    learn(tasks)
    learn(split(from_arrays(SHIFTED, np.arange(60) % 4), 2, "domain"))  # outputs shared on purpose


def test_groups_that_were_numbered_separately_get_a_warning():
    tasks = [
        Task(f"{g}", from_arrays(SHIFTED[g == GROUP], OVERLAPPING[g == GROUP])) for g in (0, 1)
    ]
    with pytest.warns(UserWarning, match="class 0 in task 0, but for class 1 in task 1.*tasks="):
        learn(tasks)
    with warnings.catch_warnings():
        warnings.simplefilter("error")
        learn(tasks, classes=[2, 2])  # each has a head of its own


def test_row_numbers_in_an_array_are_kept_with_a_warning():
    rng = np.random.default_rng(0)
    x, y = np.c_[rng.random(90), rng.integers(10**6, size=90)], np.arange(90) // 30
    with warnings.catch_warnings():
        warnings.simplefilter("error")
        from_arrays(x, y)
    with pytest.warns(UserWarning, match="column 3 of the training set seems to number the rows"):
        assert from_arrays(np.c_[x, 500 + rng.permutation(90)], y).shape == (3,)
