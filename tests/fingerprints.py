"""Write minicl/originals.json: `python -m tests.fingerprints`.

Do this after changing a function of the core, once the tests show that its shortcuts still agree.
"""

import inspect
import json

from minicl import edits, nn
from minicl.continual import loop

METHODS = ("forward", "backward", "param_grads", "step", "update")
FUNCTIONS = {
    loop: ("train_step", "whole_gradient", "batch_weight", "reference_epoch"),
    nn.losses: ("cross_entropy", "log_softmax"),
    nn.convolution: ("places", "padded", "patches", "add_patches", "channel_sums"),
}


def fingerprints():
    classes = [getattr(nn, name) for name in nn.__all__] + [nn.layers.WithoutDx]
    owners = FUNCTIONS | {kind: METHODS for kind in classes if inspect.isclass(kind)}
    return {
        edits.label(owner, name): edits.fingerprint(edits.code_of(getattr(owner, name)))
        for owner, names in owners.items()
        for name in names
        if hasattr(owner, name)
    }


if __name__ == "__main__":
    text = json.dumps(fingerprints(), indent=1, sort_keys=True)
    (edits.PACKAGE / "originals.json").write_text(text + "\n", encoding="utf-8")
