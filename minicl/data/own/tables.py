"""Reading tables. The training table decides what each column is, and other tables follow it."""

import re
import warnings
from collections.abc import Iterator, Sequence

import numpy as np

from minicl.backend import Array
from minicl.data.formats.listing import File
from minicl.data.formats.rows import Row, is_number
from minicl.data.own import evidence
from minicl.data.own.choices import Choices
from minicl.data.own.columns import FEATURE, LABEL, TASK, UNUSED, Columns
from minicl.data.own.labels import is_missing
from minicl.data.own.numbers import read_numbers
from minicl.data.own.raw import Examples, Raw
from minicl.data.own.sheet import LABEL_NAMES, Sheet
from minicl.errors import InputError, require


def read_tables(files: Sequence[File], choices: Choices, said: dict[str, str]) -> Raw:
    """Read a training table and perhaps a test table. What is decided goes into `said`."""
    sheet = Sheet(files[0], choices)
    said["header"] = f"line {sheet.first_line}" if sheet.header else "none"
    features, label, task = _roles(sheet, choices, said)
    x, origin, y, tasks = _read(sheet, features, label, task)
    if not choices.features:  # only a whole column shows that shuffled numbers count the rows
        kept = [k for k, i in enumerate(features) if not _numbers_rows(sheet, i, x[:, k])]
        if 0 < len(kept) < len(features):
            lost = sorted({*features} - {features[k] for k in kept})
            _leave_out(sheet, lost, "that number the rows", said)
            features, x = [features[k] for k in kept], x.take(kept, axis=1)
            origin = origin and tuple(origin[k] for k in kept)
    said["features"] = f"{len(features):,}: {sheet.titles(features)}"

    role = {i: r for r, some in [(LABEL, label), (TASK, task), (FEATURE, features)] for i in some}
    roles = "".join(role.get(i, UNUSED) for i in range(min(sheet.names), max(sheet.names) + 1))
    names = tuple(sheet.names[i] for i in features) if sheet.header else None
    columns, parts = Columns(roles, names, origin), [Examples(x, y, str(files[0]))]
    for file in files[1:]:
        test = Sheet(file, choices, names)
        features = _same_features(test, columns)
        task = _same_columns(test, sheet, task, features, "tasks")
        label = _same_columns(test, sheet, label, features + task, "labels")
        x, _, y, more_tasks = _read(test, features, label, task, origin)
        parts, tasks = [*parts, Examples(x, y, str(file))], np.concatenate([tasks, more_tasks])
    return Raw(parts, said, columns=columns, tasks=tasks if task else None)


def read_features(file: File, columns: Columns) -> Array:
    """Read new examples, which need no labels. `columns` says what the training table had."""
    sheet = Sheet(file, Choices(), columns.names)
    x, origin = read_numbers(sheet, sheet.rows(), _same_features(sheet, columns), columns.origin)
    return x + np.array(origin) if origin else x


def _roles(
    sheet: Sheet, choices: Choices, said: dict[str, str]
) -> tuple[list[int], list[int], list[int]]:
    """Return the columns of the features, of the labels, and of the tasks (one or none)."""
    require(len(sheet.names) > 1, f"{sheet.file} needs a column of labels and one of numbers")
    task = [] if choices.task_column is None else [sheet.find(choices.task_column)]
    given = {i for wanted in choices.features or () for i in _span(sheet, wanted)}
    free = [i for i in sheet.names if i not in task and i not in given]
    if choices.label_column is None:
        require(free, f"--features leaves no column of {sheet.file} for the labels")
        label, why = evidence.find_labels(sheet, free)
    else:
        label, why = evidence.with_one_hot(sheet, sheet.find(choices.label_column), free), ""
    require(label != task, f"the labels and the tasks of {sheet.file} must be in different columns")
    said["labels"] = f"{'one-hot columns' if label[1:] else 'column'} {sheet.titles(label)}{why}"
    if task:
        said["tasks"] = f"column {sheet.titles(task)}"

    rest = [i for i in sheet.names if i not in label + task]
    if given:
        dropped = {"that --features does not name": [i for i in rest if i not in given]}
    else:
        numbered = [i for i in rest if evidence.called_row_number(sheet, i)]
        notes = [i for i in rest if i not in numbered and evidence.is_notes(sheet, i)]
        dropped = {"that number the rows": numbered, "without numbers": notes}
    for reason, columns in dropped.items():
        _leave_out(sheet, columns, reason, said, warn=reason == "without numbers")
    features = sorted(set(rest).difference(*dropped.values()))
    require(features, f"{sheet.file} needs a column of numbers besides the labels and row numbers")
    return features, label, task


def _span(sheet: Sheet, wanted: str | int) -> list[int]:
    """Return the column `wanted`, or all the columns in a range of numbers such as "2-9"."""
    ends = re.fullmatch(r"(\d+)-(\d+)", str(wanted))
    if not ends or wanted in sheet.header:
        return [sheet.find(wanted)]
    found = [i for i in sheet.names if int(ends[1]) <= i + 1 <= int(ends[2])]
    require(found and int(ends[2]) <= max(sheet.names) + 1, f"{sheet.file} has no columns {wanted}")
    return found


def _numbers_rows(sheet: Sheet, i: int, values: Array) -> bool:
    """Tell whether column `i` numbers the rows. Warn if it only might, since it always rises."""
    start = evidence.whole(sheet, i)  # which has all its digits, unlike `values`
    if len(np.unique(start)) < max(len(start), 1):
        return False
    if evidence.counts_rows(start) or evidence.counts_rows(values):
        return True
    if len(start) >= 20 and abs(np.sign(np.diff(start)).sum()) == len(start) - 1:
        warnings.warn(
            f"{sheet.file} is sorted by column {sheet.title(i)}, which is kept as a feature; if it "
            "is an identifier, leave it out with --features",
            stacklevel=2,
        )
    return False


def _leave_out(
    sheet: Sheet, columns: list[int], reason: str, said: dict[str, str], warn: bool = True
) -> None:
    if columns:
        text = f"columns {reason}: {sheet.titles(columns)}"
        said["left out"] = f"{said['left out']}; {text}" if "left out" in said else text
        if warn:
            warnings.warn(f"leaving out {sheet.file}'s {text}", stacklevel=2)


def _same_features(sheet: Sheet, columns: Columns) -> list[int]:
    """Return the columns of `sheet` that are the training table's features, in that order."""
    places = list(sheet.names)
    if sheet.header and columns.names:
        return [places[k] for k in columns.by_name(list(sheet.names.values()), sheet.file)]
    plain = [i for i in places if sheet.names[i] not in LABEL_NAMES]
    plain = [i for i in plain if not evidence.called_row_number(sheet, i)]
    if sheet.header and len(plain) == columns.roles.count(FEATURE):
        return plain
    return [places[0] + k for k in columns.by_place(places[-1] - places[0] + 1, sheet.file)]


def _same_columns(
    test: Sheet, train: Sheet, wanted: list[int], taken: list[int], what: str
) -> list[int]:
    """Find the columns `wanted` of `train` in `test`: by name, by place, or as the only new one."""
    free = [i for i in test.names if i not in taken and any(test.sample(i))]
    if test.header and train.header:
        found = [i for w in wanted for i in free if test.names[i] == train.names[w]]
        free = [i for i in free if test.names[i] not in train.names.values()]
    else:
        found = [i for i in wanted if i in free and test.names.keys() == train.names.keys()]
    found = found or (free if wanted else [])
    require(
        len(found) == len(wanted),
        f"{test.file} has no {what}, which {train.file} has in column {train.titles(wanted)}. So "
        "it cannot be the test set; give --test-set 0.2 to test on a fifth of the training table",
    )
    return found


def _read(
    sheet: Sheet,
    features: list[int],
    label: list[int],
    task: list[int],
    origin: Sequence[float] | None = None,
) -> tuple[Array, tuple[float, ...], Array, Array]:
    """Return the numbers, their origin, and each row's label and task as text."""
    labels: list[str] = []
    tasks: list[str] = []
    seen: dict[str, str] = {}  # so that a name is checked once, and is in memory once

    def name(line: int, cell: str, what: str) -> str:
        if cell not in seen:
            where = f"line {line} of {sheet.file}"
            require(not is_missing(cell), f"{where} has no {what}; fill it in or remove the row")
            require(
                "\n" not in cell.strip(),
                f"the {what} ending on {where} spans lines; check its quotes",
            )
            seen[cell] = cell.replace(",", ".") if is_number(cell) else cell
        return seen[cell]

    def hot(line: int, cells: list[str]) -> str:
        ones = [i for i in label if evidence.BITS.get(cells[i].strip().lower())]
        if len(ones) != 1:
            raise InputError(f"line {line} of {sheet.file} needs one 1 in {sheet.titles(label)}")
        return sheet.title(ones[0])

    def rows() -> Iterator[Row]:
        for line, cells in sheet.rows():
            labels.append(name(line, hot(line, cells) if label[1:] else cells[label[0]], "label"))
            if task:
                tasks.append(name(line, cells[task[0]], "task"))
            yield line, cells

    x, origin = read_numbers(sheet, rows(), features, origin)
    return x, origin, np.array(labels, object), np.array(tasks, object)
