import json
from collections import Counter, OrderedDict, defaultdict

import numpy as np
import pytest

from minicl import SGD, Adam, Hook, InputError, Strategy, mlp, residual_mlp
from minicl.continual import Origin, load_checkpoint, save_checkpoint
from minicl.experiments import Config
from minicl.experiments.runs.job import Job
from minicl.nn import Layer, Linear
from tests.experiments.test_job import untimed
from tests.helpers import assert_same_arrays
from tests.released.record import tiny


class Block(Layer):
    def __init__(self):
        self.inner = self.children["inner"] = Linear(np.ones((2, 2)))


def through_a_checkpoint(tmp_path, state, model=None, optimizer=None, xp=np):
    """Returns the new hook, and the new model and optimiser that it was loaded with."""
    hook, new = Hook(), (mlp(2, 3, seed=9).to(xp), SGD(), [Hook()])
    vars(hook).update(state)
    save_checkpoint(tmp_path / "c.npz", model or mlp(2, 3), optimizer or SGD(), [hook], "notes")
    assert load_checkpoint(tmp_path / "c.npz", *new) == "notes"
    return new[2][0], *new[:2]


@pytest.mark.parametrize(
    "value",
    [
        (1, (2.5, "a")),
        {3, 4},
        {0: None, (1, 2): [True]},
        np.float32(0.1),
        np.int64(3),
        2**100,
        Origin("a", 2.0),
        Counter("aab"),
        defaultdict(list, {"a": [1]}),
        OrderedDict(b=1, a=2),
    ],
    ids=repr,
)
def test_a_value_comes_back_as_the_same_kind(tmp_path, value):
    hook, _, _ = through_a_checkpoint(tmp_path, {"value": value})
    assert repr(hook.value) == repr(value)


def test_a_defaultdict_keeps_its_own_function(tmp_path):
    old, new = Hook(), Hook()
    old.counts, new.counts = defaultdict(lambda: 7, a=1), defaultdict(lambda: 7)
    save_checkpoint(tmp_path / "c.npz", mlp(2, 3), SGD(), [old])
    load_checkpoint(tmp_path / "c.npz", mlp(2, 3), SGD(), [new])
    assert (new.counts["a"], new.counts["b"]) == (1, 7)


def test_each_array_comes_back_on_its_own_back_end(tmp_path, stand_in):
    state = {"host": np.arange(2), "device": stand_in.arange(2)}
    hook, _, _ = through_a_checkpoint(tmp_path, state, xp=stand_in)
    assert (type(hook.host), type(hook.device)) == (np.ndarray, stand_in.ndarray)


def test_networks_optimisers_and_generators_go_on_where_they_were(tmp_path):
    teacher, adam = residual_mlp(2, 3, 1, [2, 2], batch_norm=True), Adam(0.5, betas=(0.1, 0.2))
    adam.step(teacher.parameters(), {"stem.b": np.ones(3, np.float32)})
    (rng := np.random.default_rng(0)).random(5)
    state = {"teacher": teacher, "masked": mlp(2, 9, alpha=0.5), "adam": adam, "rng": rng}
    hook, _, _ = through_a_checkpoint(tmp_path, state)
    for side in (vars(hook), state):
        side["adam"].step(
            side["teacher"].parameters(), {"stem.b": side["rng"].random(3, np.float32)}
        )
    assert_same_arrays(hook.teacher, teacher)
    x = np.ones((1, 2), np.float32)
    for name in ("teacher", "masked"):
        np.testing.assert_array_equal(vars(hook)[name](x, 1), state[name](x, 1))


def test_what_was_one_object_is_one_object_again(tmp_path):
    model, optimizer, block = mlp(2, 3), SGD(), Block()
    state = {"block": block, "W": block.inner.params["W"], "model": model, "optimizer": optimizer}
    hook, *new = through_a_checkpoint(tmp_path, state | model.parameters(), model, optimizer)
    assert (
        hook.block.inner is hook.block.children["inner"] and hook.W is hook.block.inner.params["W"]
    )
    assert [hook.model, hook.optimizer] == new
    assert vars(hook)["head.W"] is new[0].parameters()["head.W"]


def test_only_layers_and_optimisers_are_ever_made(tmp_path):
    save_checkpoint(path := tmp_path / "c.npz", mlp(2, 3), SGD(), [])
    arrays = dict(np.load(path))
    header = json.loads(str(arrays["minicl-header"]))
    other = {"minicl-kind": "object", "content": ["0", "pathlib.Path", {}]}
    header["state"] = json.dumps({"hooks": [], "optimizer": other})
    np.savez(path, **arrays | {"minicl-header": json.dumps(header)})
    with pytest.raises(InputError, match=r"holds a pathlib\.Path"):
        load_checkpoint(path, mlp(2, 3), SGD(), [])


def test_a_function_may_stay_if_the_new_hook_has_it_too(tmp_path):
    hook = Hook()
    hook.after_step = print
    save_checkpoint(path := tmp_path / "c.npz", mlp(2, 3), SGD(), [hook])
    load_checkpoint(path, mlp(2, 3), SGD(), [hook])
    with pytest.raises(InputError, match="after_step became print"):
        load_checkpoint(path, mlp(2, 3), SGD(), [Hook()])
    with pytest.raises(InputError, match="not a checkpoint of a run with 2 hooks"):
        load_checkpoint(path, mlp(2, 3), SGD(), [hook, hook])


def test_a_strategy_s_networks_and_optimisers_count_as_stored():
    strategy = Strategy()
    strategy.teacher, strategy.optimizer = Linear(np.ones((2, 3))), SGD(momentum=0.5)
    strategy.optimizer.step(strategy.teacher.params, {"W": np.ones((2, 3))})
    assert strategy.stored_bytes() == 2 * 6 * 8


SLOWER = """
from minicl import Strategy

class Slower(Strategy):
    def before_training(self, lesson):
        lesson.optimizer.lr *= 0.3
        self.log("lr", lesson.optimizer.lr)
"""


def test_a_sweep_s_run_resumes_with_the_rate_that_a_hook_had_reached(tmp_path):
    (tmp_path / "own.py").write_text(SLOWER)
    config = Config(dataset="tiny", tasks=3, epochs=2, lr=1.0, width=8, joint=True, movement=True)
    job = Job(Config(**vars(config) | {"strategy": f"{tmp_path}/own.py:Slower"}), "numpy")
    whole = job.run(tiny(), tmp_path / "a.npz")
    *_, resumed = [job.run(tiny(), tmp_path / "b.npz", one_stage=True) for _ in range(4)]
    assert untimed(resumed) == untimed(whole)
    rates = [m["value"] for m in resumed.result.measurements["lr"]]
    assert rates == pytest.approx([0.3, 0.09, 0.027])
    plain = Job(config, "numpy").run(tiny(), tmp_path / "c.npz")
    assert whole.result.joint_accuracy == plain.result.joint_accuracy  # at the rate that was given
