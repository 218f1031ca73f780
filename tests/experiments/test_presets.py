import pytest

from minicl import InputError
from minicl.experiments import PRESETS, Config
from minicl.experiments.papers.width import published

TABLES = {f"table{n}{part}": f"Table {n}{part}" for n in "134" for part in ("", "a", "b")}
TABLES |= {"figure9": "Figure 9", "figure10": "Figure 10"}


@pytest.mark.parametrize(("name", "source"), TABLES.items())
def test_a_preset_has_exactly_the_papers_rows(name, source):
    rows = {config for config, row in published().items() if row.source.startswith(source)}
    configs, datasets = PRESETS[name].configs(), PRESETS[name].datasets
    narrow = [2**power for power in range(5, 11)]
    if name.startswith("table4"):  # Table 1's dense rows, to compare with
        rows |= {Config(dataset=dataset, width=w) for dataset in datasets for w in narrow}
    if name == "figure10":  # the illegible rows of its parts (a) and (b)
        rows |= {Config(dataset=d, width=2 * w) for d in datasets for w in narrow}
    assert set(configs) == rows and len(configs) == len(rows)
    assert all(c.joint for c in configs if not name.startswith("table4") or c.alpha < 1)


def test_the_control_has_masks_and_heads_alone_and_together():
    found = {(c.alpha, c.heads) for c in PRESETS["control"].configs()}
    assert found == {(1, "shared"), (1, "per-task"), (0.1, "shared"), (0.1, "per-task")}


def test_scaling_down():
    configs = PRESETS["table1a"].configs(
        seeds=[3, 4], min_width=64, max_width=200, joint_max_width=64
    )
    expected = [(64, 3, True), (64, 4, True), (128, 3, False), (128, 4, False)]
    assert [(c.width, c.seed, c.joint) for c in configs] == expected
    with pytest.raises(InputError, match="from 32 to 1,024"):
        PRESETS["control"].configs(min_width=2048)
