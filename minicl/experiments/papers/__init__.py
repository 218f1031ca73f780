"""The presets of `minicl reproduce`. Each file has the runs and the analysis of one paper or study.

Importing a file adds its presets to `engine.presets.PRESETS`.
"""

from minicl.experiments.papers import width, lipgrow, hsu, equal_memory  # noqa: I001  (as listed)

__all__ = ["equal_memory", "hsu", "lipgrow", "width"]
