import numpy as np
import pytest

from minicl import InputError, from_arrays, load_dataset
from minicl.data.formats import rows
from tests.data import files as f

HEADER = "length,mass,label\n"
ROWS = "1.5,2100,cat\n-2.5,950,red fox\n3.25,1200,cat\n4.5,800,red fox\n"
CLEAN = HEADER + ROWS
X = np.array([[1.5, 2100], [-2.5, 950], [3.25, 1200], [4.5, 800]], np.float32)
NUMBERED = ROWS.replace("cat", "3").replace("red fox", "10")
EUROPEAN = CLEAN.replace(",", ";").replace(".", ",")

pytestmark = pytest.mark.filterwarnings("ignore:taking")


@pytest.fixture
def load(tmp_path):
    return lambda text, **options: load_dataset(f.write(tmp_path, {"a.CSV": text}), **options)


SAME = {
    "clean": CLEAN,
    "no header": ROWS,
    "numeric labels": HEADER + NUMBERED,
    "numeric labels and no header": NUMBERED,
    "excel": "\ufeff" + CLEAN.replace("\n", ",\r\n") + ",,,\r\n",
    "tabs": CLEAN.replace(",", "\t"),
    "spaces": NUMBERED.replace(",", "  "),
    "decimal commas": "sep=;\n" + EUROPEAN,
    "empty rows": CLEAN.replace("\n", "\n \n"),
    "title": "My animals,,\nExported by,Ann\n\n" + CLEAN,
    "title and no header": "My animals\n" + ROWS,
    "header in capitals": " Length , Mass ,LABEL \n" + ROWS,
    "years in the header": "2023,2024,label\n" + NUMBERED,
    "joined": CLEAN.replace("3.25", HEADER + "3.25"),
    "pandas index": "Title\n,"
    + HEADER
    + "".join(f"{i},{r}\n" for i, r in enumerate(ROWS.splitlines())),
    "id last": CLEAN.replace("label", "label,ID").replace("cat", "cat,1").replace("fox", "fox,2"),
    "label's case": CLEAN.replace("cat", " Cat ", 1),
    "label's full stop": CLEAN.replace("cat", "cat.", 1),
    "accent in two parts": CLEAN.replace("cat", "cát", 1).replace("cat", "ca\u0301t"),
    "full width": ROWS.replace("1.5", "１．５").replace("cat", "ｃａｔ", 1),
    "typeset minus": CLEAN.replace("-", "−"),
    "a class called digit": ROWS.replace("cat", "digit"),
}


@pytest.mark.parametrize("form", SAME)
def test_the_way_a_table_is_saved_does_not_matter(load, form):
    assert load(SAME[form]).digest == from_arrays(X, [0, 1, 0, 1]).digest


BAD = {
    "is empty": "\n",
    "has a header but no rows": HEADER,
    "is not UTF-8": CLEAN.encode("utf-16"),
    "line 3 .* 'NaN' in column mass": CLEAN.replace("950", "NaN"),
    "line 3 .* '1e99' in column mass": CLEAN.replace("950", "1e99"),
    "line 3 .* '' in column mass": CLEAN.replace("950", ""),
    "line 1 .* '' in column 1": ROWS.replace("1.5", ""),
    "line 1 .* '' in column 2": "1,,,cat\n"
    + ROWS.replace(",", ",7,", 1).replace("0,", "0,1,").replace(",7", ""),
    "line 1 .* 'n/a' among numbers": ROWS.replace("1.5", "n/a"),
    "line 5 .* has 2 cells": CLEAN[:-10],
    "line 2 .* has 3 cells, but the table has 2": "mass,label\n" + ROWS,
    "line 2 .* has no label": CLEAN.replace("cat", "#N/A", 1),
    "spans lines": CLEAN.replace("1200,cat", '1200,"cat'),
    "'2,100' on line 2, so a mark could": HEADER + '1,"2,100",cat\n2,950,dog\n',
    "'2.100' on line 2 and '1,5' on line 2": EUROPEAN.replace("2100", "2.100"),
    "cannot tell which column": "1,5,0\n2,6,1\n" * 3,
    "several columns that could be the labels": "class,mass,label\n" + ROWS,
}


@pytest.mark.parametrize("message", BAD)
def test_a_bad_or_ambiguous_table_is_named_with_the_cause(load, message):
    with pytest.raises(InputError, match=message) as error:
        load(BAD[message])
    assert "a.CSV" in str(error.value)


def test_rows_after_the_sample_are_read_and_checked(load, monkeypatch):
    monkeypatch.setattr(rows, "SAMPLE", 4)
    assert load(HEADER + ROWS * 3).digest == from_arrays(np.tile(X, (3, 1)), [0, 1] * 6).digest
    with pytest.raises(InputError, match="'2,100' on line 14"):
        load(HEADER + ROWS * 3 + '1,"2,100",cat\n')


@pytest.mark.parametrize(
    ("text", "note"),
    [
        (ROWS, "taking column 3 of .* as the labels"),
        ("Animals\n\n" + CLEAN, "above line 3 of .* as a title"),
        (HEADER.replace("\n", ",Remarks\n") + ROWS.replace("\n", ",ok\n"), "numbers: Remarks"),
    ],
)
def test_guesses_are_noted(load, text, note):
    with pytest.warns(UserWarning, match=note):
        assert load(text).digest == from_arrays(X, [0, 1, 0, 1]).digest


@pytest.mark.parametrize("column", ["Pen no.", "1"])
def test_the_label_column_can_be_chosen(load, column):
    text = "pen no,mass,label\n" + "1,5,0\n2,6,9\n" * 3
    assert load(text, label_column=column).class_names == ("1", "2")
    with pytest.raises(InputError, match="no single column 'age'"):
        load(text, label_column="age")


def test_the_test_tables_columns_are_matched_by_name(tmp_path):
    f.write(tmp_path, {"train.csv": CLEAN, "test.csv": "label,mass,length\ncat,2100,1.5\n"})
    dataset = load_dataset(tmp_path)
    np.testing.assert_array_equal(dataset.x_test, dataset.x_train[:1])
    f.write(tmp_path, {"test.csv": "label,mass,age\ncat,2100,1.5\n"})
    with pytest.raises(InputError, match=r"test.csv has no column 'length'"):
        load_dataset(tmp_path)


def test_rows_of_pixels_stay_bytes(tmp_path):
    files = {"train.csv": f.fashion_csv(slice(5)), "test.csv": f.fashion_csv(slice(5, 7))}
    with pytest.warns(UserWarning, match=r"only one example of \['1', '9'\]"):
        dataset = load_dataset(
            f.write(tmp_path, f.gzipped({k: v.encode() for k, v in files.items()}))
        )
    f.assert_holds(dataset, f.GREY.reshape(7, 784), [0, 0, 1, 2, 3, 0, 2], train=5)
