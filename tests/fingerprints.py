"""Write minicl/originals.json: `python -m tests.fingerprints`.

Do this after changing a function of the core, once the tests show that its shortcuts still agree.
"""

import inspect
import json

from minicl import edits, nn
from minicl.continual import Task, evaluation, loop
from minicl.data import transforms
from minicl.strategies import Replay, replay

METHODS = ("forward", "backward", "param_grads", "step", "update", "__call__")
FUNCTIONS = {
    loop: ("train_step", "whole_gradient", "batch_weight", "reference_epoch"),
    nn.losses: ("cross_entropy", "log_softmax"),
    nn.convolution: ("places", "padded", "patches", "add_patches", "channel_sums"),
    evaluation: ("accuracy_on_each", "_test", "class_scores", "_share_right"),
    transforms: ("rotate", "permute"),
    Task: ("test_data", "_prepare"),
    Replay: ("before_step", "draw", "after_step"),
    replay: ("join",),
}


def fingerprints():
    classes = [getattr(nn, name) for name in nn.__all__] + [nn.layers.WithoutDx]
    owners = FUNCTIONS | {kind: METHODS for kind in classes if inspect.isclass(kind)}
    return {
        edits.label(owner, name): edits.fingerprint(edits.code_of(getattr(owner, name)))
        for owner, names in owners.items()
        for name in names
        if edits.code_of(getattr(owner, name, None))
    }


if __name__ == "__main__":
    text = json.dumps(fingerprints(), indent=1, sort_keys=True)
    (edits.PACKAGE / "originals.json").write_text(text + "\n", encoding="utf-8")
