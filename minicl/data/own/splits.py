"""Which examples are for testing: those whose names say so, or a share of each class."""

import math
import re
import warnings
from collections.abc import Callable, Collection, Sequence

import numpy as np

from minicl.backend import Array
from minicl.data.formats.listing import File
from minicl.data.own.choices import some_of
from minicl.errors import require
from minicl.seeding import random_stream

TEST_SHARE = 0.2
WORDS = {
    "train": "train(ing)?",
    "test": "test(ing)?|t10k",
    "validation": "val(id|idation)?(?![a-z])",
}


def role(name: str) -> str | None:
    """Return "train", "test" or "validation", if a word of `name` begins with just one of them."""
    words = re.sub(r"(?<=[a-z])(?=[A-Z])", " ", name).lower()
    found = [role for role, word in WORDS.items() if re.search(f"(?<![a-z])({word})", words)]
    return found[0] if len(found) == 1 else None


def twins(names: Collection[str]) -> dict[str, str]:
    """Return the roles of the `names` that differ only in their role, as xtrain and xtest do."""
    groups: dict[str, dict[str, str]] = {}
    for name in names:
        for role, word in WORDS.items():
            if re.search(word, name.lower()):
                rest = re.sub("[^a-z]", "", re.sub(word, "", name.lower()))
                groups.setdefault(rest, {})[name] = role
    pairs = [group for group in groups.values() if {*group.values()} > {"train"}]
    return {name: role for group in pairs for name, role in group.items()}


def _roles(names: set[str], test_set: float | str | None) -> dict[str, str | None]:
    """Return the role of each of the `names`. If `test_set` is a name, only that is for testing."""
    paired = twins(names)
    roles = {name: role(name) or paired.get(name) for name in names}
    if not isinstance(test_set, str):
        return roles
    word = re.compile(rf"(?<![^\W_]){re.escape(test_set)}(?![^\W_])", re.IGNORECASE)
    roles = {name: old if old in ("train", None) else "unused" for name, old in roles.items()}
    return roles | {name: "test" for name in names if word.search(name)}


def by_name(
    files: Sequence[File],
    test_set: float | str | None,
    is_split: Callable[[list[File], dict[str, str | None], int], bool] | None = None,
) -> tuple[list[File], list[File]]:
    """Return the training files and the test files, by the first level of names that has both.

    A validation set stands in for a missing test set. Without such names, all are for training.
    For class folders, only folders count, and `is_split` may overrule their names.
    """
    paths = {file: file.parts[: -1 if is_split else None] for file in files}
    for level in range(max(map(len, paths.values()))):
        roles = _roles({path[level] for path in paths.values() if path[level:]}, test_set)
        groups: dict[str | None, list[File]] = {}
        for file, path in paths.items():
            groups.setdefault(roles[path[level]] if path[level:] else "unused", []).append(file)
        # Beside x_test, a plain x is for training. But beside a folder `test`, `cat` is a class.
        unnamed = groups.get(None) if not is_split or isinstance(test_set, str) else None
        train, test = groups.get("train", unnamed), groups.get("test", groups.get("validation"))
        if train and test and (not is_split or is_split(train, roles, level)):
            used = {*train, *test}
            leave_out([f for f in files if f not in used], "for neither training nor testing")
            return train, [] if isinstance(test_set, float) else test
    require(
        not isinstance(test_set, str),
        f"the name {test_set!r} sets no test set apart among {some_of(files, 3)}; "
        "give --test-set another name, or a share such as 0.2",
    )
    return list(files), []


def leave_out(files: Sequence[object], reason: str) -> None:
    if files:
        warnings.warn(f"leaving out {some_of(files, 1)}: {reason}", stacklevel=3)


def hold_out(y: Array, where: str, share: float) -> Array:
    """Return a mask of a `share` of each class, the same every time. Each keeps one to train on."""
    held_out, rng = np.zeros(len(y), bool), random_stream(0, "test split")
    for label in np.flatnonzero(np.bincount(y)):
        members = rng.permutation(np.flatnonzero(y == label))
        held_out[members[: min(math.ceil(share * len(members)), len(members) - 1)]] = True
    require(held_out.any(), f"every label in {where} occurs only once, so none can be tested on")
    return held_out
