"""What the cells of a table's column say about it: is it labels, row numbers, or notes?"""

import re
import warnings
from collections import Counter

import numpy as np

from minicl.backend import Array
from minicl.data.formats.rows import is_number
from minicl.data.own.sheet import LABEL_NAMES, Sheet
from minicl.errors import require

ROW_NUMBERS = ("id", "index", "unnamed0")  # a header may say what a column is
BITS = {"0": False, "0.0": False, "false": False, "1": True, "1.0": True, "true": True}
NO_REGRESSION = "and minicl cannot learn regression targets"
ADVICE = "name the column of labels with --label-column NAME, or give its number"


def find_labels(sheet: Sheet, columns: list[int]) -> tuple[list[int], str]:
    """Return the one of `columns` that holds the labels, or several one-hot ones, and why."""
    file, names = sheet.file, sheet.names
    named = [i for i in columns if names[i] in LABEL_NAMES]
    if not named and "x" not in names.values():  # beside x, y is a coordinate
        named = [i for i in columns if names[i] == "y"]
    require(len(named) < 2, f"{file} has several columns that could be the labels; {ADVICE}")
    if named:
        return named, ", since it has that name"

    counters = {i for i in columns if called_row_number(sheet, i) or counts_rows(whole(sheet, i))}
    sheet, columns = sheet.shuffled(), [i for i in columns if i not in counters] or columns
    numeric = [i for i in columns if any(map(is_number, sheet.sample(i)))]
    text = [i for i in sorted({*columns} - {*numeric}) if _recurs(sheet, i)]
    ends = _class_numbers_at_ends(sheet, columns)
    if not text and not ends:  # a column of names may stand before or after the labels
        ends = _class_numbers_at_ends(sheet, numeric)
    if columns[-1] in text:
        ends = []
    elif text:  # such as a column of M and F. The last column is a rival if it stands out.
        ends = [i for i in ends if i == columns[-1] and not _are_class_numbers(sheet, columns[-2])]
    guesses: list[list[int]] = []
    for i in text + ends:
        if not any(i in guess for guess in guesses):
            guesses.append(with_one_hot(sheet, i, columns))
    doubt = f"cannot tell which column of {file} holds the labels"
    require(guesses, f"{doubt}: neither end looks like classes, {NO_REGRESSION}; {ADVICE}")
    require(
        len(guesses) == 1,
        f"{doubt}: it could be {' or '.join(map(sheet.titles, guesses[:4]))}; {ADVICE}",
    )
    warnings.warn(f"taking column {sheet.titles(guesses[0])} of {file} as the labels", stacklevel=2)
    return guesses[0], ", since its values recur"


def with_one_hot(sheet: Sheet, label: int, columns: list[int]) -> list[int]:
    """Return the run of `columns` around `label` that has one 1 in each row, or else [label]."""
    bits = {i for i in columns if all(cell.lower() in BITS for cell in sheet.sample(i))}
    if label not in bits or bits.isdisjoint((label - 1, label + 1)):
        return [label]
    order = sorted(bits)
    cells = (BITS.get(row[i].strip().lower(), False) for _, row in sheet.rows() for i in order)
    hot = dict(zip(order, np.fromiter(cells, bool).reshape(-1, len(order)).T, strict=True))
    run, taken = [label], hot[label].copy()
    for step in (1, -1):
        i = label + step
        while i in hot and not taken.all() and not (taken & hot[i]).any():
            run, taken, i = [*run, i], taken | hot[i], i + step
    return sorted(run) if taken.all() and len(run) < len(columns) else [label]


def called_row_number(sheet: Sheet, i: int) -> bool:
    """pandas and R put the row numbers first, in a column without a name."""
    unnamed = i == 0 and bool(sheet.header) and not sheet.header[0].strip(" #")
    return unnamed or sheet.names[i] in ROW_NUMBERS


def counts_rows(values: Array) -> bool:
    """Tell whether whole numbers are all different, and too close together for that to be chance.

    N measurements among S possible values have about N² / 2S equal pairs. So none is a surprise
    if S < N² / 20. Row numbers may be in any order, go up in steps, or have gaps.
    """
    count = len(values)
    if count < 8 or np.abs(values).max() > 2**53 or (values % 1).any():
        return False
    steps = np.diff(np.sort(values)).astype(np.int64)
    possible = 1 + steps.sum() / max(1, np.gcd.reduce(steps))
    return bool(steps.all() and possible <= np.clip(count**2 / 20, count, 10 * count))


def is_notes(sheet: Sheet, i: int) -> bool:
    """Tell whether a column holds text, such as "red" or "S017". "12 kg" is a number gone wrong."""
    cells = sheet.sample(i)
    words = not any(map(is_number, cells)) and any(cell[:1].isalpha() for cell in cells)
    return words or not any(re.search(r"\d", cell) for cell in cells)


def whole(sheet: Sheet, i: int) -> Array:
    """Return the sample of a column if its cells are all whole numbers, and otherwise none."""
    try:
        values = np.array([float(cell.replace(",", ".")) for cell in sheet.sample(i)])
    except ValueError:
        return np.zeros(0)
    return values if all(value.is_integer() for value in values) else np.zeros(0)


def _recurs(sheet: Sheet, i: int) -> bool:
    """Classes recur, and the names of examples hardly do."""
    cells = sheet.sample(i)
    return 1 < len(set(cells)) <= max(0.7 * len(cells), 5)


def _class_numbers_at_ends(sheet: Sheet, columns: list[int]) -> list[int]:
    return [i for i in sorted({*columns[:1], *columns[-1:]}) if _are_class_numbers(sheet, i)]


def _are_class_numbers(sheet: Sheet, i: int) -> bool:
    """They are whole numbers that recur, but not nearly all the same, as a corner pixel's are."""
    counts = Counter(whole(sheet, i).tolist())
    return 0 < len(counts) <= counts.total() / 2 and max(counts.values()) < 0.9 * counts.total()
