"""One dataset, written in many ordinary forms. Each loads to the same thing, or says why not."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from minicl import InputError, Task, load_dataset
from tests.data import files as f

pytestmark = pytest.mark.filterwarnings("ignore:taking|leaving out|.*dividing them")

Y = np.repeat([0, 1, 2], 15)  # sorted by class, so that a row number gives the label away
CLASS_NAMES = [  # each in the order that a person would give them
    ["0", "1", "2"],
    ["-1", "2", "10"],
    ["class_2", "class_10", "class_11"],
    ["Ant", "bee", "Cow"],
    ["bullet_train", "protest", "test_tube"],
    ["contest", "freight_train", "strain"],
]
ROW_NUMBERS = {
    "from 0": np.arange(45),
    "from 1001, in tens": 1001 + 10 * np.arange(45),
    "with gaps": np.arange(45) * 3 // 2,
    "shuffled": np.random.default_rng(0).permutation(45),
    "falling": 45 - np.arange(45),
    "long": 20240000001 + np.arange(45),
    "as text": np.array([f"S{i:03}" for i in range(45)]),
}


def rows_in(dataset, x):
    """Return what a network sees and its labels, and which row of `x` each one is."""
    task = Task("", dataset)
    seen, y = map(np.concatenate, zip(task.train_data(), task.test_data(), strict=True))
    assert seen.shape == x.shape
    ours, theirs = ((v - v.mean(axis=0)) / (v.std(axis=0) + 1e-12) for v in (seen, x))
    return seen, y, np.linalg.norm(ours[:, None] - theirs, axis=2).argmin(axis=1)


@settings(max_examples=100)
@given(
    count=st.sampled_from([2, 5, 15, 16, 17, 25, 36, 64]),
    unit=st.sampled_from([(0, 1), (0.5, 0.1), (120, 25), (-3e4, 900), (1e9, 1), (0, 1e-6)]),
    whole=st.booleans(),
    names=st.sampled_from(CLASS_NAMES),
    style=st.sampled_from(["series", "words", None]),
    label=st.sampled_from([("label", 0), ("Class", 0.5), ("outcome", 1), ("kind", 0)]),
    counter=st.none() | st.sampled_from(list(ROW_NUMBERS)),
    counter_name=st.sampled_from(["sample_id", "Nr", "", "measurement", "f99"]),
    counter_place=st.sampled_from([0, 0.5, 1]),
    separator=st.sampled_from([",", ";", "\t"]),
)
def test_a_table(
    tmp_path_factory, count, unit, whole, names, style, label, counter, counter_name,
    counter_place, separator,
):  # fmt: skip
    rng = np.random.default_rng(count)
    x = unit[0] + unit[1] * (rng.normal(size=(45, count)) + rng.normal(size=(3, count))[Y] / 2)
    x = np.rint(x) if whole and unit[1] > 1 else x
    titles = [f"f{i}" if style == "series" else "abc"[i % 3] + str(i) for i in range(count)]
    columns = [[title, *values] for title, values in zip(titles, x.T, strict=True)]
    columns.insert(int(label[1] * count), [label[0], *np.array(names)[Y]])
    if counter:
        columns.insert(int(counter_place * len(columns)), [counter_name, *ROW_NUMBERS[counter]])
    lines = [separator.join(map(str, row)) for row in zip(*columns, strict=True)]
    path = f.write(tmp_path_factory.mktemp("t"), {"a.csv": "\n".join(lines[not style :])})

    options = {}
    if not style and label[1] == 0.5 and names in CLASS_NAMES[:2]:
        with pytest.raises(InputError, match="--label-column"):  # numbers in the middle, unnamed
            load_dataset(path)
        options["label_column"] = [column[0] for column in columns].index("Class") + 1
    try:
        dataset = load_dataset(path, **options)
    except InputError as error:  # only what could as well be small images may be asked about
        assert "--kind" in str(error) and whole and unit[0] == 120 and count in (16, 25, 36)
        dataset = load_dataset(path, kind="table", **options)
    if not dataset.is_table:  # 8x8 whole numbers that fill 0-255, under no names, are pixels
        assert (count, unit[0], whole) == (64, 120, True) and style != "words"
        dataset = load_dataset(path, kind="table", **options)

    seen, y, rows = rows_in(dataset, x)
    train = x[rows[:36]]
    np.testing.assert_allclose(seen, (x[rows] - train.mean(0)) / train.std(0), atol=2e-3)
    assert (sorted(rows), list(y), dataset.class_names) == ([*range(45)], [*Y[rows]], (*names,))


@settings(max_examples=60)
@given(
    white=st.sampled_from([1, 16, 255, 1023, 4095, 65535]),
    channels=st.sampled_from([1, 2, 3, 4]),
    form=st.sampled_from(["nhwc", "nchw", "hwcn", "png", "csv", "rows"]),
    names=st.sampled_from(CLASS_NAMES),
)
def test_images(tmp_path_factory, mnist, white, channels, form, names):
    channels = channels if form in ("nhwc", "nchw", "hwcn") else 1
    digits = mnist.x_test[: 45 * channels, 2:26, 2:26].reshape(45, channels, 8, 3, 8, 3)
    x = np.rint(digits.mean(axis=(3, 5)) / 255 * 16).transpose(0, 2, 3, 1) / 16  # (45, 8, 8, c)
    white = 255 if (white, form) == (1, "png") else white
    raw = x if white == 1 else np.rint(x * white).astype(np.uint8 if white < 256 else np.uint16)
    y, folder, options = np.array(names)[Y], tmp_path_factory.mktemp("i"), {}
    if form == "png":
        f.write(folder, {f"{y[i]}/{i}.png": f.image(raw[i, :, :, 0]) for i in range(45)})
    elif form == "csv":
        rows = [["label", *(f"p{i}" for i in range(64))]]
        rows += [[name, *image.ravel()] for name, image in zip(y, raw, strict=True)]
        f.write(folder, {"a.csv": "\n".join(",".join(map(str, row)) for row in rows)})
    else:
        stored = raw.reshape(45, 64) if form == "rows" else np.einsum(f"nhwc->{form}", raw)
        f.write(folder, {"a.npz": f.npz(x=stored, y=y)})
    if form == "hwcn":
        with pytest.raises(InputError, match="--axes"):
            load_dataset(folder)
        options["axes"] = form
    if form in ("csv", "rows") and white > 255:
        assert "not within 0-255" in load_dataset(folder).description["kind"]
        options["kind"] = "images"

    dataset = load_dataset(folder, **options)
    seen, y, rows = rows_in(dataset, x.reshape(45, -1))
    np.testing.assert_allclose(seen, x.reshape(45, -1)[rows], atol=0.003)
    assert (sorted(rows), list(y), dataset.class_names) == ([*range(45)], [*Y[rows]], (*names,))
