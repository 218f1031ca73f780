"""The settings in which LipGrow's code differs from its theory. `run` and `grow` both have them.

               the theory: dense blocks       the authors' code: convolutions
unit_step      no: h = T / blocks             yes: h = 1
init           uniform                        he
scaling        growing shortens h             it scales the blocks' weights
entry_blocks   not in the Lipschitz mean      in it
"""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, ClassVar

from minicl.errors import require
from minicl.experiments.engine.declaring import declare
from minicl.experiments.engine.settings import Settings
from minicl.growth import Grower, Trigger
from minicl.growth.scaling import SCALINGS
from minicl.nn.convolution import INITS

RESIDUAL = "residual networks"
THEORY = {"unit_step": False, "init": "uniform", "scaling": "h", "entry_blocks": False}
AUTHORS = {"unit_step": True, "init": "he", "scaling": "sqrt", "entry_blocks": True}


@dataclass(frozen=True, kw_only=True)
class ResidualSettings(Settings):
    """Settings whose `network` may be a residual one. Each default depends on that network."""

    FORMER: ClassVar[dict[str, Any]] = THEORY

    unit_step: bool | None = declare(None, RESIDUAL, "start with h = 1 (default: only if conv)")
    init: str | None = declare(None, RESIDUAL, "how filters are drawn (default: he)", choices=INITS)
    scaling: str | None = declare(
        None,
        RESIDUAL,
        "what growing makes smaller (default: h; conv: sqrt)",
        choices=SCALINGS,
    )
    entry_blocks: bool | None = declare(
        None, RESIDUAL, "count them in the mean Lipschitz constant (default: yes)"
    )

    def __post_init__(self) -> None:
        super().__post_init__()
        for name, value in self.usual().items():
            if getattr(self, name) is None:
                self._derive(name, value)
        require(self._is_conv or self.init == "uniform", "init he is for convolutions")

    @property
    def _is_conv(self) -> bool:
        return vars(self)["network"] == "conv"

    def usual(self) -> dict[str, Any]:
        """Return the defaults that its network has for these settings."""
        return dict(AUTHORS if self._is_conv else THEORY)

    def grower(self, blocks: Sequence[int], trigger: Trigger, method: str = "clone") -> Grower:
        """Make a `Grower` with these settings."""
        return Grower(blocks, trigger, method, str(self.scaling), bool(self.entry_blocks))

    @classmethod
    def differing(cls, configs: Sequence[Any]) -> list[str]:
        """A setting that only follows the network needs no column of its own."""
        names = super().differing(configs)
        chosen = {k for c in configs for k, usual in c.usual().items() if getattr(c, k) != usual}
        return [name for name in names if name in chosen or name not in cls.FORMER]
