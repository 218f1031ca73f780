"""The width paper's lemmas and theorems, each as a function of real networks.

`comparison` fixes the notation, and docs/theory.md says which statements hold, and when.
"""

from minicl.theory.bound import Bound
from minicl.theory.certificate import (
    certificate,
    certified_accuracy,
    certified_correct,
    certified_errors,
    weights_only_certificate,
)
from minicl.theory.comparison import Comparison, compare
from minicl.theory.movement import PowerLaw, Snapshots, fit_power_law, relative_movement
from minicl.theory.norms import Norm, power_iteration, spectral_norm
from minicl.theory.overlap import lemma_4_2, training_overlap
from minicl.theory.perturbation import lemma_c3, perturbation_bound
from minicl.theory.stability import (
    activation_contractions,
    kappas,
    layer_cushions,
    stability_bound,
    theorem_4_8,
)
from minicl.theory.width import (
    compounded_bound,
    constants,
    lambda_bar,
    lemma_4_4,
    lemma_4_5,
    shared_update,
    theorem_4_1,
)

__all__ = [
    "Bound",
    "Comparison",
    "Norm",
    "PowerLaw",
    "Snapshots",
    "activation_contractions",
    "certificate",
    "certified_accuracy",
    "certified_correct",
    "certified_errors",
    "compare",
    "compounded_bound",
    "constants",
    "fit_power_law",
    "kappas",
    "lambda_bar",
    "layer_cushions",
    "lemma_4_2",
    "lemma_4_4",
    "lemma_4_5",
    "lemma_c3",
    "perturbation_bound",
    "power_iteration",
    "relative_movement",
    "shared_update",
    "spectral_norm",
    "stability_bound",
    "theorem_4_1",
    "theorem_4_8",
    "training_overlap",
    "weights_only_certificate",
]
