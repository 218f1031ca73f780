"""Both papers' lemmas and theorems, each as a function of real networks.

Width: `comparison` fixes the notation, and docs/theory.md says which statements hold, and when.
Depth: read trajectory, steepness, euler and depth, in that order, with docs/depth-theory.md.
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
from minicl.theory.depth import appendix_a, depth_certificate, general_depth_bound, theorem_3
from minicl.theory.euler import ODE, amplification, theorem_2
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
from minicl.theory.steepness import convolution_norm, lipschitz_bound
from minicl.theory.trajectory import Trajectory, stage_input, trajectory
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
    "ODE",
    "Bound",
    "Comparison",
    "Norm",
    "PowerLaw",
    "Snapshots",
    "Trajectory",
    "activation_contractions",
    "amplification",
    "appendix_a",
    "certificate",
    "certified_accuracy",
    "certified_correct",
    "certified_errors",
    "compare",
    "compounded_bound",
    "constants",
    "convolution_norm",
    "depth_certificate",
    "fit_power_law",
    "general_depth_bound",
    "kappas",
    "lambda_bar",
    "layer_cushions",
    "lemma_4_2",
    "lemma_4_4",
    "lemma_4_5",
    "lemma_c3",
    "lipschitz_bound",
    "perturbation_bound",
    "power_iteration",
    "relative_movement",
    "shared_update",
    "spectral_norm",
    "stability_bound",
    "stage_input",
    "theorem_2",
    "theorem_3",
    "theorem_4_1",
    "theorem_4_8",
    "training_overlap",
    "trajectory",
    "weights_only_certificate",
]
