"""Which columns of a table are the features, and how to find the same ones in another table."""

from collections import Counter
from collections.abc import Sequence
from itertools import product
from typing import NamedTuple

from minicl.errors import require

FEATURE, LABEL, TASK, UNUSED = "x", "y", "t", "-"


class Columns(NamedTuple):
    """What the reader decided about a table. The header id,length,mass,label gives "-xxy"."""

    roles: str  # a letter for each column
    names: tuple[str, ...] | None = None  # of the features, if there is a header
    origin: tuple[float, ...] = ()  # of each feature, if float32 alone would lose digits

    def by_name(self, names: Sequence[str], where: object) -> list[int]:
        """Return the place of each feature among the `names` in another table's header."""
        wanted, place = Counter(self.names), {name: i for i, name in enumerate(names)}
        missing = [name for name in wanted if name not in place]
        require(
            not missing,
            f"{where} has no column {', '.join(map(repr, missing[:5]))}, which training had",
        )
        places = [i for i, name in enumerate(names) if name in wanted]
        if tuple(names[i] for i in places) == self.names:
            return places
        ((name, count),) = (wanted | Counter(names[i] for i in places)).most_common(1)
        require(
            count == 1,
            f"several columns are called {name!r}, so {where} must have the same features as in "
            "training, in the same order",
        )
        return [place[name] for name in wanted]

    def by_place(self, count: int, where: object) -> list[int]:
        """Return the place of each feature among `count` columns that have no names.

        The labels, the tasks or the unused columns may be absent, if only one reading then fits.
        """
        layouts = [
            [role for role in self.roles if role not in absent]
            for absent in product(("", LABEL), ("", TASK), ("", UNUSED))
        ]
        fitting = {
            tuple(i for i, role in enumerate(roles) if role == FEATURE)
            for roles in layouts
            if len(roles) == count
        }
        require(
            len(fitting) == 1,
            f"cannot tell which of the {count} columns of {where} are the features; give it only "
            f"the {self.roles.count(FEATURE)} that training had"
            + (", or a header that names them" if self.names else ""),
        )
        return list(fitting.pop())
