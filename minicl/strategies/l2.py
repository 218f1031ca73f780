"""The simplest penalty: every parameter is equally important, Ω = 1.

    loss + (λ / 2) Σ (θ - θ*)²        gradient:  λ (θ - θ*)

θ* is where the last task left θ. This cannot protect the old task without hindering the new.
"""

from minicl.backend import array_module
from minicl.continual import Lesson
from minicl.strategies.penalty import Arrays, Penalty


class L2(Penalty):
    """Pulls every parameter back to where the last task left it, with the same `strength`."""

    def consolidate(self, lesson: Lesson, importance: Arrays) -> Arrays:
        # Only what this task used: a later task's own head or rows are still free.
        used = lesson.model.subnetwork(lesson.task).parameters()
        ones = {name: array_module(p).ones_like(p) for name, p in used.items()}
        lesson.model.paste(self.importance, ones, lesson.task)
        return lesson.cut(self.importance)
