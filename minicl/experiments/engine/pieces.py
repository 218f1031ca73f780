"""The strategies and plug-ins that a run's settings name, and the options that each one gets."""

from collections.abc import Sequence
from typing import Any, ClassVar

from minicl.continual import Hook, Task
from minicl.continual.probes import PROBES
from minicl.errors import require
from minicl.options import Piece, parse_options, share_out
from minicl.plugins import is_plugin, load_plugin


class WithPieces:
    """A part of `Settings`. Only these methods ever load a file of the user's."""

    OPTIONS: ClassVar[tuple[str, ...]] = ()  # settings that are short for an option of that name
    hooks: tuple[str, ...]
    probes: tuple[str, ...]
    options: tuple[str, ...]
    seed: int

    @property
    def piece_names(self) -> list[str]:
        """The names of the strategies and plug-ins that it has."""
        return list(self.hooks)

    @property
    def plugins(self) -> list[str]:
        """The classes and functions of your own that it names."""
        return [name for name in self.piece_names if is_plugin(name)]

    @property
    def network_plugins(self) -> list[str]:
        """Those of the `plugins` that its network is made with."""
        return []

    def piece(self, name: str) -> Piece:
        """Load one of the `piece_names`."""
        return Piece(name, load_plugin(name, Hook), supplied=("tasks", "seed"))

    def pieces(self) -> list[Piece]:
        """Load all of them."""
        return [self.piece(name) for name in self.piece_names]

    def shares(self) -> dict[str, dict[str, Any]]:
        """Return the options that each piece is given, under its name."""
        options = parse_options(self.options)
        for name in [name for name in self.OPTIONS if getattr(self, name) is not None]:
            require(name not in options, f"the option {name} is given twice")
            options[name] = getattr(self, name)
        return share_out(self.pieces(), options)

    def defaults(self) -> dict[str, Any]:
        """Return the options that are left at their defaults, as in {"ewc.strength": 10.0}."""
        shares = self.shares()
        return {
            f"{piece.short}.{key}": value
            for piece in self.pieces()
            for key, value in piece.options.items()
            if key not in shares[piece.name] and isinstance(value, int | float | str | None)
        }

    def filled(self) -> dict[str, Any]:
        """Return the value that is really used for each setting that is left to a piece."""
        pieces, defaults, found = self.pieces(), self.defaults(), {}
        for name in self.OPTIONS:
            takers = [f"{piece.short}.{name}" for piece in pieces if piece.takes(name)]
            if len(takers) == 1 and defaults.get(takers[0]) is not None:
                found[name] = defaults[takers[0]]
        return found

    def make_probes(self) -> list[Hook]:
        """Make the `probes`."""
        return [PROBES[name]() for name in self.probes]

    def make_own_hooks(self, tasks: Sequence[Task]) -> list[Hook]:
        """Make the `hooks`. One with an argument `tasks` or `seed` is given the run's."""
        shares = self.shares()
        return [self.piece(name)(shares[name], tasks=tasks, seed=self.seed) for name in self.hooks]
