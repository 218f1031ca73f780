#!/usr/bin/env bash
# On a machine with an NVIDIA GPU: the GPU tests, then the tables for docs/performance.md.
# Needs minicl with its `test` and a `cuda` extra, and the CUDA builds of PyTorch and JAX.
set -euo pipefail
cd "$(dirname "$0")/.."
python -c 'import minicl; minicl.select_backend("cupy", fallback=False)'  # or all would be skipped
python -m pytest -q -m gpu
python benchmarks/step.py --backend cupy --turns 3 "$@"
python benchmarks/runs.py --backend cupy --turns 1
python benchmarks/many_tasks.py --backend cupy
python benchmarks/resnet.py --backend cupy
python benchmarks/strategies.py --backend cupy
