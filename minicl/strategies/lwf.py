"""Learning without Forgetting (Li and Hoiem, 2017): keep the old answers on the new examples.

The teacher is a copy of the network from before this task. With its probabilities q and the
network's p, both softened by the temperature τ and taken over the old classes:

    loss + λ τ² · mean of -Σ q log p        gradient at the logits:  λ τ (p - q) / N

If tasks have their own heads or masks, there is such a term for each earlier task. Both networks
compute in the same way, with the batch's statistics and the same dropout. So while they are equal,
the gradient is 0.
"""

from collections.abc import Sequence

from minicl.continual import Hook, Lesson, Step, Task, for_earlier_tasks
from minicl.edits import is_patch
from minicl.errors import require_not_negative, require_switch
from minicl.nn import Grads, Model, trial
from minicl.strategies.distillation import Distillation
from minicl.strategies.needs import require_shared_inputs


class LwF(Distillation):
    """Learning without Forgetting: keeps the network's answers near those of its older self.

    `strength` is λ, the weight of that term. A higher `temperature` makes it care more about the
    classes that were not the answer. `balanced` gives van de Ven and Tolias's form, in which all
    tasks count equally, and p is taken over the new classes too.
    """

    def __init__(
        self, strength: float = 1.0, temperature: float = 2.0, balanced: bool = False
    ) -> None:
        super().__init__(temperature)
        require_not_negative("the strength", strength)
        require_switch("balanced", balanced)
        self.strength, self.balanced = strength, balanced
        self.revisits = strength > 0

    def check_run(self, model: Model, tasks: Sequence[Task], hooks: Sequence[Hook]) -> None:
        require_shared_inputs("LwF", model)

    def before_training(self, lesson: Lesson) -> None:
        super().before_training(lesson)
        if self.strength == 0:
            self._teacher = None
        # A layer with its own way to predict may be random in a way that no trial repeats.
        self._predicts = any(is_patch(layer.__call__) for _, layer in lesson.network.walk())

    def before_step(self, step: Step) -> None:
        if self.balanced:
            self.count_tasks_equally(step)

    def extra_grads(self, step: Step) -> Grads:
        if self._teacher is None:
            return {}
        x = for_earlier_tasks(step.network, step.x)
        with trial():
            answers = self._teacher(x) if self._predicts else self._teacher.forward(x)[0]
        q = self.soften(answers, self._old)
        if self.balanced:
            return self.distil(step.network, x, q, self._so_far, self.strength * (1 - self._share))
        terms = len(x) / len(step.x)  # one for each earlier head
        return self.distil(step.network, x, q, self._old, self.strength * terms)
