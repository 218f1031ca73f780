"""Testing on many tasks at once, by moving the weights instead of the pixels.

A rotation or a permutation only moves pixels. It turns an image x into x P, where the matrix P is
made of ones and zeros. So the first layer computes

    (x P) Wᵀ = x (W Pᵀ)ᵀ

Moving the columns of W is far less work than moving the pixels of 10,000 images. All the tasks then
share one test set, and their moved weights share one large product. That test set is sorted by
class and cut into pieces, and each piece leaves out the pixels that are blank in all its images.
"""

from collections.abc import Mapping, Sequence
from functools import partial

import numpy as np
from numpy.typing import DTypeLike

from minicl.backend import Array
from minicl.continual import Hook, Task, evaluation
from minicl.continual.kept import keep
from minicl.data import Dataset, transforms
from minicl.fast.guard import prediction_edits, task_edits
from minicl.fast.step import is_chain, weights_of
from minicl.nn import Sequential
from minicl.nn.tuning import textbook

FEWEST = 1000  # test images. With fewer, moving the weights is no less work.
WIDEST = 8192  # units. For a wider layer, the copies of its weights would take too much memory.
PIECE = 512  # images
UNITS = 2048  # Tasks share a product until their first layers have so many together.


def accuracy_on_each(
    network: Sequential, tasks: Mapping[int, Task], classifiers: Sequence[Hook]
) -> dict[int, float]:
    """`evaluation.accuracy_on_each`, which it calls for the tasks that it does not cover."""
    alike: dict[int, list[int]] = {}  # the numbers of the tasks that have the same images
    if not classifiers and is_chain(network):
        W = weights_of(network)[0].W
        for t, task in tasks.items():
            if _is_covered(task, W):
                alike.setdefault(id(task.dataset.x_test), []).append(t)
    found: dict[int, float] = {}
    if alike and not prediction_edits(network):
        together = max(1, UNITS // len(W))
        for numbers in alike.values():
            for some in (numbers[i : i + together] for i in range(0, len(numbers), together)):
                found.update(zip(some, _test(network, [tasks[t] for t in some]), strict=True))
    others = {t: task for t, task in tasks.items() if t not in found}
    return found | textbook(evaluation.accuracy_on_each)(network, others, classifiers)


def _is_covered(task: Task, W: Array) -> bool:
    """Tell whether `task` only moves pixels, and the first layer's `W` can be moved instead."""
    data, moves = task.dataset, (transforms.rotate, transforms.permute)
    return (
        len(data.x_test) >= FEWEST
        and isinstance(W, np.ndarray)
        and len(W) <= WIDEST
        and data.x_test[0].size == W.shape[1]
        and data.x_train.dtype == data.x_test.dtype == np.uint8
        and data.mean is None
        and data.std is None
        and (task.transform is None or getattr(task.transform, "func", None) in moves)
        and not task_edits(task)
    )


def _test(network: Sequential, tasks: list[Task]) -> list[float]:
    """Return the accuracy on each of the `tasks`, which have the same images."""
    (W, b), data = weights_of(network)[0], tasks[0].dataset
    order, *pieces = keep(data.x_test, W.dtype, partial(_pieces, data, W.dtype))[0]
    labels = np.stack([task.dataset.y_test[order] for task in tasks], axis=1)  # (N, tasks)

    # A row for each pixel, and a last one for the bias. In each row, the tasks lie side by side.
    moved, rows = np.zeros((W.shape[1] + 1, len(tasks), len(W)), W.dtype), W.T.copy()
    moved[-1] = 0 if b is None else b
    for i, task in enumerate(tasks):
        for pixels, places in keep(task, "moves", partial(_moves, task))[0]:
            moved[pixels, i] += rows[places]

    moved, right = moved.reshape(len(moved), -1), np.zeros(len(tasks), np.int64)
    room, zeros = np.empty((PIECE, moved.shape[1]), W.dtype), np.zeros_like(moved[0])
    for i, (pixels, x) in enumerate(zip(pieces[::2], pieces[1::2], strict=True)):
        z = np.matmul(x, moved[pixels], out=room[: len(x)])  # (images, tasks · H)
        z = np.maximum(z, zeros, out=z).reshape(-1, len(W))  # a row for each image and task
        for layer in [*network.children.values()][2:]:
            z = layer(z)
        right += (z.argmax(axis=1).reshape(len(x), -1) == labels[i * PIECE :][:PIECE]).sum(axis=0)
    return [int(count) / len(order) for count in right]


def _pieces(data: Dataset, dtype: DTypeLike) -> list[Array]:
    """Return an order of the test images. Then, for each piece, its pixels in use and their values.

    Each image gets one more pixel, for the bias, which is always 1.
    """
    order = np.argsort(data.y_test, kind="stable")  # images of one class have blanks in common
    arrays = [order]
    for start in range(0, len(order), PIECE):
        piece = data.x_test[order[start : start + PIECE]]
        piece = np.insert(piece.reshape(len(piece), -1), piece[0].size, 255, axis=1)
        pixels = np.flatnonzero(piece.max(axis=0))
        arrays += [pixels, np.divide(piece.take(pixels, axis=1), 255, dtype=dtype)]
    return arrays


def _moves(task: Task) -> list[Array]:
    """Return the pixels that `task` keeps, above the places to which it moves them.

    A rotation can also copy a pixel to a second place. A further array then has those.
    """
    image = task.dataset.x_test[:1]
    numbers = np.arange(1, image.size + 1).reshape(image.shape)
    source = (numbers if task.transform is None else task.transform(numbers)).ravel() - 1
    places, moves = np.flatnonzero(source >= 0), []
    while len(places):
        pixels, first = np.unique(source[places], return_index=True)
        moves.append(np.stack([pixels, places[first]]))
        places = np.delete(places, first)
    return moves
