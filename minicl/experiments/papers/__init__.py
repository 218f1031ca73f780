"""The presets of `minicl reproduce`. Each file has the runs and the analysis of one paper or study.

Importing a file adds its presets to `engine.presets.PRESETS`, in the order of this import.
"""

from minicl.experiments.papers import (  # noqa: I001
    width,
    why_width,
    bounds,
    lipgrow,
    lipgrow_conv,
    hsu,
    anchors,
    equal_memory,
    stream,
    stability_gap,
    plasticity,
)

__all__ = [
    "anchors",
    "bounds",
    "equal_memory",
    "hsu",
    "lipgrow",
    "lipgrow_conv",
    "plasticity",
    "stability_gap",
    "stream",
    "why_width",
    "width",
]
