"""Time one training step of a CIFAR ResNet (batch 128, 32x32) in minicl and in PyTorch.

The contenders take turns within one process, and each figure is the median of the turns. PyTorch
is timed in both of its memory formats. Memory is the most that one minicl step allocates.
"""

import argparse
import time
import tracemalloc
from collections.abc import Callable
from statistics import median
from types import ModuleType

import numpy as np
import torch
from contenders import setup
from torch import nn

from minicl import SGD, resnet, select_backend
from minicl.continual import reference_epoch
from minicl.continual.paths import EpochRoutine
from minicl.experiments import markdown_table
from minicl.fast import fastest_epoch

BATCH = 128
Step = Callable[[], float]  # returning the loss makes it wait for a GPU


class Block(nn.Module):
    """minicl's block, except that h is 1, which saves PyTorch a multiplication."""

    def __init__(self, channels: int, filters: int) -> None:
        super().__init__()
        stride = filters // channels
        self.f = nn.Sequential(
            nn.BatchNorm2d(channels),
            nn.ReLU(inplace=True),
            nn.Conv2d(channels, filters, 3, stride, 1, bias=False),
            nn.BatchNorm2d(filters),
            nn.ReLU(inplace=True),
            nn.Conv2d(filters, filters, 3, 1, 1, bias=False),
        )
        same = stride == 1
        self.shortcut = nn.Identity() if same else nn.Conv2d(channels, filters, 1, 2, bias=False)

    def forward(self, z: torch.Tensor) -> torch.Tensor:
        return self.shortcut(z) + self.f(z)


def pytorch_step(depth: int, device: str, layout: torch.memory_format) -> Step:
    widths = [16] + [width for width in (16, 32, 64) for _ in range((depth - 2) // 6)]
    network = nn.Sequential(
        nn.Conv2d(3, 16, 3, padding=1, bias=False),
        *map(Block, widths, widths[1:]),
        *(nn.BatchNorm2d(64), nn.ReLU(), nn.AdaptiveAvgPool2d(1), nn.Flatten(), nn.Linear(64, 10)),
    ).to(device, memory_format=layout)
    optimizer = torch.optim.SGD(network.parameters(), 0.01, momentum=0.9, weight_decay=1e-4)
    x = torch.randn(BATCH, 3, 32, 32).to(device, memory_format=layout)
    y = torch.randint(10, (BATCH,), device=device)

    def step() -> float:
        optimizer.zero_grad()
        loss = nn.functional.cross_entropy(network(x), y)
        loss.backward()
        optimizer.step()
        return loss.item()

    return step


def minicl_step(depth: int, xp: ModuleType, run_epoch: EpochRoutine) -> Step:
    network, optimizer = resnet(depth=depth).to(xp), SGD(0.01, momentum=0.9, weight_decay=1e-4)
    rng = np.random.default_rng(0)
    x = xp.asarray(rng.standard_normal((BATCH, 32 * 32 * 3), dtype=np.float32))
    y, order = xp.asarray(rng.integers(10, size=BATCH)), xp.arange(BATCH)
    return lambda: float(run_epoch(network, optimizer, x, y, order, BATCH))


def seconds(step: Step) -> float:
    """Two steps, after one that lets the other library's threads stop spinning."""
    step()
    start = time.perf_counter()
    step(), step()
    return (time.perf_counter() - start) / 2


def peak_bytes(step: Step, xp: ModuleType) -> int:
    if xp is not np:
        pool = xp.cuda.MemoryPool()
        with xp.cuda.using_allocator(pool.malloc):
            step()
        return int(pool.total_bytes())
    tracemalloc.start()
    step()
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    return peak


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--backend", choices=["numpy", "cupy"], default="numpy")
    parser.add_argument("--depths", type=int, nargs="+", default=[20, 74])
    parser.add_argument("--turns", type=int, default=5)
    args = parser.parse_args()
    xp = select_backend(args.backend, fallback=False)
    device, layouts = "cpu" if xp is np else "cuda", (torch.contiguous_format, torch.channels_last)

    rows = []
    for depth in args.depths:
        steps = [minicl_step(depth, xp, epoch) for epoch in (fastest_epoch, reference_epoch)]
        steps += [pytorch_step(depth, device, layout) for layout in layouts]
        turns = [[seconds(step) for step in steps] for _ in range(args.turns)]
        ours, *theirs = (median(times) for times in zip(*turns, strict=True))
        versus = [f"{1000 * other:,.0f} ({ours / other:.2f}x)" for other in theirs]
        rows.append(
            [depth, f"{1000 * ours:,.0f}", *versus, f"{peak_bytes(steps[0], xp) / 1e6:,.0f}"]
        )
    print(setup(xp))
    print("Milliseconds a step, and in brackets minicl's time over that\n")
    print(
        markdown_table(
            ["depth", "minicl", "reference", "PyTorch", "PyTorch, channels last", "MB"], rows
        )
    )


if __name__ == "__main__":
    main()
