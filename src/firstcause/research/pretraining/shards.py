"""Drawing examples in shards, each saved as it is finished, and loading them by size."""

from collections import defaultdict
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
from safetensors import safe_open
from safetensors.numpy import save_file
from threadpoolctl import threadpool_limits

from firstcause.core.files import atomic_path
from firstcause.core.parallel import run_tasks
from firstcause.core.progress import Progress, silent
from firstcause.research.pretraining.examples import Example, draw_example

SHARD_TABLES = 500

Examples = dict[int, Example]
"""For each number of nodes, its examples stacked along a first axis."""


def draw_shards(
    folder: Path, seeds: range, jobs: int, scheduler: str | None, progress: Progress = silent
) -> list[Path]:
    """The files that hold an example for each of `seeds`. Those that exist are kept."""
    shards = [seeds[start : start + SHARD_TABLES] for start in range(0, len(seeds), SHARD_TABLES)]
    paths = {shard: folder / f"{shard.start}-{shard.stop}.safetensors" for shard in shards}
    left = [shard for shard in shards if not paths[shard].exists()]
    drawn = run_tasks(_draw_shard, left, jobs=jobs, scheduler=scheduler)
    for done, (shard, arrays) in enumerate(zip(left, drawn, strict=True), 1):
        with atomic_path(paths[shard]) as scratch:
            save_file(arrays, scratch)
        progress("Drawing tables", len(shards) - len(left) + done, len(shards))
    return list(paths.values())


def _draw_shard(seeds: range) -> dict[str, np.ndarray]:
    stacks = defaultdict(list)
    with threadpool_limits(1):
        for example in filter(None, map(draw_example, seeds)):
            for name, values in example.items():
                stacks[f"{len(example['nodes'])}/{name}"].append(values)
    return {key: np.stack(values) for key, values in stacks.items()}


def load_shards(paths: Sequence[Path]) -> Examples:
    files: list[Any] = [safe_open(path, "numpy") for path in paths]
    keys = [set(file.keys()) for file in files]
    examples: Examples = defaultdict(dict)
    for key in sorted(set().union(*keys)):
        size, name = key.split("/")
        parts = [
            file.get_tensor(key) for file, held in zip(files, keys, strict=True) if key in held
        ]
        examples[int(size)][name] = np.concatenate(parts)
    return dict(sorted(examples.items()))
