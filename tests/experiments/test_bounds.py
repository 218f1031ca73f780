import pytest

from minicl import SGD, mlp, rotated, theory, train_continually
from minicl.experiments import Resources, Sweep
from minicl.experiments.papers import bounds


def test_the_bounds_are_those_of_plain_training_also_after_an_interruption(
    tiny, tmp_path, monkeypatch, capsys
):
    config = bounds.BoundsConfig(dataset=tiny.name, width=8, depth=2, epochs=2, trace=True)
    folder = bounds.BoundsFolder(tmp_path / "out")

    def sweep():
        return Sweep([config], [tiny], folder, Resources(backend="numpy")).run()

    with monkeypatch.context() as patch:
        patch.setattr(bounds, "bounds", lambda *_: 1 / 0)
        assert list(sweep()) == [config] and folder.checkpoint(config).exists()
    with monkeypatch.context() as patch:
        patch.setattr(bounds.Checkpoint, "save", pytest.fail)  # the first task is not learned again
        assert sweep() == {}

    tasks, snapshots = rotated(tiny, [0, 22.5]), theory.Snapshots()
    train_continually(mlp(36, 8, 2, classes=3), tasks, SGD(0.01), 2, hooks=[snapshots])
    (run,) = folder.runs()
    assert run.bounds == bounds.bounds(*snapshots.models, tasks[0])
    assert [point["steps"] for point in run.trace] == [1, 2, 4]
