"""A bound, the quantity that it bounds, and whether it was entitled to."""

import math
from dataclasses import dataclass

from minicl.theory.norms import ratio


@dataclass(frozen=True)
class Bound:
    """The claim `measured ≤ value`. An infinite value means that there is no bound.

    The formula is evaluated whatever the networks are. `failed` lists the hypotheses that they
    do not meet; if there are any, nothing guarantees the claim, though it may well be true.
    """

    name: str
    value: float
    measured: float
    failed: tuple[str, ...] = ()

    def __post_init__(self) -> None:
        # NaN comes from 0 · ∞, when one of a formula's constants does not exist.
        object.__setattr__(self, "value", math.inf if math.isnan(self.value) else float(self.value))
        object.__setattr__(self, "measured", float(self.measured))

    @property
    def hypotheses_hold(self) -> bool:
        return not self.failed

    @property
    def holds(self) -> bool:
        """Whether the claim is true of these networks, up to float64 rounding."""
        return self.measured <= self.value * (1 + 1e-9) + 1e-12

    @property
    def looseness(self) -> float:
        """How many times larger the bound is than what it bounds."""
        return ratio(self.value, self.measured)

    def __str__(self) -> str:
        value = "no bound" if self.value == math.inf else f"bound {self.value:.4g}"
        text = f"{self.name}: measured {self.measured:.4g}, {value}"
        text += "" if self.holds else ", VIOLATED"
        return text + (
            f" (not guaranteed; it needs: {'; '.join(self.failed)})" if self.failed else ""
        )


def unmet(hypotheses: dict[str, bool]) -> tuple[str, ...]:
    return tuple(name for name, met in hypotheses.items() if not met)
