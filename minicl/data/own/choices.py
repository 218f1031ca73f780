"""The options that override minicl's decisions about a user's data. None leaves one to minicl."""

from collections.abc import Sequence
from dataclasses import dataclass
from numbers import Real

from minicl.errors import require, require_choice, require_count, require_positive

# A dataset's `description` has a sentence on each of these topics that applies to it.
OPTIONS = {  # the topic, and the option that decides it
    "files": "files",
    "passed over": "files",
    "header": "header",
    "kind": "kind",
    "axes": "axes",
    "size": "image_size",
    "labels": "label_column",
    "classes": "classes",
    "tasks": "task_column",
    "features": "features",
    "left out": "features",
    "scaling": "scale",
    "split": "test_set",
}


@dataclass(frozen=True, kw_only=True)
class Choices:
    """Each is a keyword of `load_dataset`, and a flag: `label_column` is --label-column."""

    files: Sequence[str] | None = None  # patterns such as "*.png"; no other file is read
    header: bool | None = None  # whether a table's first row names its columns
    kind: str | None = None  # "images" or "table"
    axes: str | None = None  # of an array of images, such as "nchw"
    image_size: int | None = None
    label_column: str | int | None = None  # or an array's name, or a level of folders
    classes: int | None = None  # how many there are, if the labels do not look like classes
    task_column: str | int | None = None
    features: Sequence[str | int] | None = None  # columns, ranges such as "2-9", or an array's name
    scale: float | str | None = None  # a number to divide by, or "standardise"
    test_set: float | str | None = None  # a share to hold out, or a file's or an array's name

    def __post_init__(self) -> None:
        for name in ("files", "features"):
            if isinstance(value := getattr(self, name), str | int):
                object.__setattr__(self, name, [value])
        if isinstance(self.test_set, Real):
            object.__setattr__(self, "test_set", float(self.test_set))
        for name in ("image_size", "classes"):
            if getattr(self, name) is not None:
                require_count(flag(name), getattr(self, name))
        if self.kind is not None:
            require_choice("--kind", self.kind, ("images", "table"))
        if self.scale not in (None, "standardise"):
            require_positive("--scale, if it is not standardise,", self.scale)
        require(self.header in (None, True, False), "header must be True or False")
        require(
            self.axes is None or "".join(sorted(self.axes)) in ("hnw", "chnw"),
            "--axes takes the letters n (examples), h (height), w (width) and perhaps c "
            f"(channels), in the array's order, such as nchw; not {self.axes!r}",
        )
        require(
            not isinstance(self.test_set, float) or 0 < self.test_set < 1,
            f"--test-set takes a name, or a share between 0 and 1, not {self.test_set}",
        )

    def refuse(self, names: Sequence[str], reason: str) -> None:
        """Refuse any of the options `names` that is given, since it would have no effect."""
        for name in names:
            require(getattr(self, name) is None, f"{flag(name)} {reason}; leave it out")


def flag(name: str) -> str:
    return "--" + name.replace("_", "-")


def some_of(names: Sequence[object], most: int = 8) -> str:
    """Return text such as "a, b, c and 7 more"."""
    more = f" and {len(names) - most:,} more" if len(names) > most else ""
    return ", ".join(map(str, names[:most])) + more
