"""The datasets that ship with scikit-learn, saved as pandas saves them."""

import numpy as np
import pytest

from minicl import SGD, Dataset, InputError, Task, load_dataset, mlp, train_jointly

datasets = pytest.importorskip("sklearn.datasets")
pandas = pytest.importorskip("pandas")

pytestmark = pytest.mark.filterwarnings("ignore:taking|leaving out|.*dividing them")


def with_names(bunch):
    return bunch.data.assign(species=[f"kind {label}" for label in bunch.target])


FORMS = {
    "as it is": lambda b, path: b.frame.to_csv(path),
    "no index": lambda b, path: b.frame.to_csv(path, index=False),
    "no header": lambda b, path: b.frame.to_csv(path, header=False),
    "named index": lambda b, path: b.frame.to_csv(path, index_label="specimen", sep="\t"),
    "class names": lambda b, path: with_names(b).to_csv(path, sep=";", decimal=","),
    "one-hot": lambda b, path: pandas.get_dummies(with_names(b)).to_csv(path),
    "from arrays": lambda b, path: (
        pandas.DataFrame(b.data.to_numpy()).assign(kind=b.target).to_csv(path, index=False)
    ),
}


def accuracy(dataset):
    model = mlp(dataset.shape[0], 32, classes=dataset.classes, seed=0)
    return train_jointly(model, Task("", dataset), SGD(0.05), epochs=20, progress=False)


@pytest.mark.parametrize("name", ["iris", "wine", "breast_cancer", "digits"])
def test_a_dataset_loads_and_trains_as_when_prepared_by_hand(tmp_path, name):
    bunch, path = getattr(datasets, f"load_{name}")(as_frame=True), tmp_path / "a.csv"
    x, y, digests = bunch.data.to_numpy(), bunch.target.to_numpy(), set()
    for save in FORMS.values():
        save(bunch, path)
        digests.add((dataset := load_dataset(path)).digest)
    assert len(digests) == 1

    # Find out which rows are held out, from a table whose only feature is the row's number.
    path.write_text("label,row\n" + "".join(f"{label},{i}\n" for i, label in enumerate(y)))
    rows = load_dataset(path, scale=1)
    train, test = (part.ravel().astype(int) for part in (rows.x_train, rows.x_test))
    assert sorted([*train, *test]) == [*range(len(x))]
    x = x / 16 if name == "digits" else (x - x[train].mean(axis=0)) / x[train].std(axis=0)
    np.testing.assert_allclose([*dataset.x_train, *dataset.x_test], x[[*train, *test]], atol=1e-4)
    assert [*dataset.y_train, *dataset.y_test] == [*y[train], *y[test]]
    by_hand = accuracy(Dataset(x[train], y[train], x[test], y[test]))
    assert by_hand > 0.8 and accuracy(dataset) == pytest.approx(by_hand, abs=0.05)


@pytest.mark.parametrize("form", ["as it is", "no header"])
def test_a_regression_dataset_is_refused(tmp_path, form):
    FORMS[form](datasets.load_diabetes(as_frame=True), tmp_path / "a.csv")
    with pytest.raises(InputError, match="These look like regression targets"):
        load_dataset(tmp_path)
