"""Accuracy and cost of Algorithm 1 alone, and what its candidates add to the evidence step.

    python -m benchmarks.dynamics [accuracy] [gain] [speed] [figure] [--graphs 25] [--data FOLDER]

The settings were tuned on seeds below 1,000. These graphs start at seed 5,000.
"""

import argparse
import json
import pickle
import subprocess
import sys
import tempfile
import time
from itertools import product
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.figure import Figure

from benchmarks.accuracy.scoring import f1
from firstcause import discover, simulate

_FIRST_SEED = 5000
_RESULTS = Path(__file__).parent / "results" / "dynamics"
_FAMILIES: dict[str, dict[str, Any]] = {
    "the paper's task": {},
    "two states": {"states": 2},
    "sparse shifts": {"nodes": 8, "shift_share": 0.25},
    "100 rows a batch": {"rows": 100},
    "500 batches of 10": {"batches": 500, "rows": 10, "environments": 5},
    "100 columns": {"nodes": 100, "shift_share": 0.5},
    "linear": {"kind": "linear", "nodes": 8, "shift_share": 0.4, "arbitrary_units": True},
    "nonlinear": {"kind": "nonlinear", "nodes": 8, "shift_share": 0.4, "heavy_tails": 0.3},
    "parents act only jointly": {"joint": True},
    "no parents": {"target_parents": 0},
}
_WIDE: dict[str, dict[str, Any]] = {
    "100 categorical columns": {"nodes": 100, "shift_share": 0.5},
    "100 nonlinear columns": {"nodes": 100, "kind": "nonlinear", "shift_share": 0.4},
    "2 joint parents among 100": {"nodes": 100, "joint": True, "target_parents": 2},
    "2 joint parents among 300": {"nodes": 300, "joint": True, "target_parents": 2},
    "3 joint parents among 30": {"nodes": 30, "joint": True, "target_parents": 3, "states": 2},
    "3 joint parents among 100": {"nodes": 100, "joint": True, "target_parents": 3, "states": 2},
}
_SIZES: dict[str, dict[str, Any]] = {
    "6 columns, 5,000 rows": {},
    "100 columns": {"nodes": 100},
    "100 numeric columns": {"nodes": 100, "kind": "linear"},
    "1,000 columns": {"nodes": 1000},
    "6 columns, 1,000,000 rows": {"rows": 200_000},
    "6 columns, 10,000 batches of 100": {"batches": 10_000, "rows": 100, "environments": 5},
}
_IN_A_NEW_PROCESS = """
import pickle, sys, time
frame = pickle.load(open(sys.argv[1], "rb"))
began = time.process_time()
import jax
jax.config.update("jax_compilation_cache_dir", sys.argv[2])
jax.config.update("jax_persistent_cache_min_compile_time_secs", 0)
import firstcause
firstcause.discover(frame, "Y", "batch", "dynamics")
print(time.process_time() - began)
"""


def score(
    frame: pd.DataFrame, target: str, batch: str, parents: list[str], boundary: list[str]
) -> dict[str, float]:
    found = discover(frame, target, batch, "dynamics").dynamics
    leaders = {*found.ranking[: len(boundary) + 2]}
    return {
        "parent_f1": f1(found.parents, parents),
        "boundary_f1": f1(found.boundary, boundary),
        "ranked": len(leaders & {*boundary}) / len(boundary) if boundary else np.nan,
    }


def accuracy(graphs: int, data: Path | None) -> pd.DataFrame:
    """`ranked` is the share of a boundary of k columns that is among the first k + 2 ranked."""
    rows = []
    for family, settings in _FAMILIES.items():
        for seed in range(_FIRST_SEED, _FIRST_SEED + graphs):
            simulation = simulate(seed=seed, **settings)
            truth = simulation.truth
            found = score(simulation.frame, "Y", "batch", truth.parents, truth.markov_boundary)
            rows.append({"family": family, "case": seed, **found})
    for name, batch in (("sachs", "condition"), ("light-tunnel", "environment")) if data else ():
        folder = Path(str(data), name)
        edges = pd.read_csv(folder / "edges.csv").to_numpy().tolist()
        frame = pd.read_csv(folder / "measurements.csv")
        for target in sorted({effect for _, effect in edges}):
            children = {effect for cause, effect in edges if cause == target}
            family_of = {cause for cause, effect in edges if effect in {target, *children}}
            parents = [cause for cause, effect in edges if effect == target]
            found = score(frame, target, batch, parents, sorted((family_of | children) - {target}))
            rows.append({"family": name, "case": target, **found})
    return pd.DataFrame(rows)


def gain(graphs: int) -> pd.DataFrame:
    """`auto` beside `evidence`. `linked` is the share of parents with `p_linked` above one half."""
    rows = []
    for (family, settings), seed in product(_WIDE.items(), range(graphs)):
        simulation = simulate(seed=_FIRST_SEED + seed, **settings)
        truth = simulation.truth
        for method in ("evidence", "auto"):
            found = discover(simulation.frame, "Y", "batch", method)
            scores = {
                "parent_f1": f1(found.parents, truth.parents),
                "boundary_f1": f1(found.markov_boundary, truth.markov_boundary),
                "linked": (found.variables["p_linked"][truth.parents] > 0.5).mean(),
            }
            rows.append({"family": family, "method": method, **scores})
    return pd.DataFrame(rows)


def speed() -> dict[str, dict[str, float]]:
    """CPU seconds: a new process with an empty cache, one with a warm cache, and a second call."""
    times = {}
    for size, settings in _SIZES.items():
        frame = simulate(seed=_FIRST_SEED, **settings).frame
        with tempfile.TemporaryDirectory() as folder:
            stored = Path(folder, "frame")
            stored.write_bytes(pickle.dumps(frame))
            command = [sys.executable, "-c", _IN_A_NEW_PROCESS, str(stored), f"{folder}/cache"]
            cold, warm = (float(subprocess.check_output(command)) for _ in range(2))
        discover(frame, "Y", "batch", "dynamics")
        began = time.process_time()
        discover(frame, "Y", "batch", "dynamics")
        times[size] = {"cold": cold, "warm": warm, "again": time.process_time() - began}
    return times


def figure() -> Figure:
    """The curves of the example in docs/dynamics.md."""
    frame = simulate(graph="g -> a -> y -> c, b -> y, s -> c, lone", target="y").frame
    found = discover(frame, "y", "batch", "dynamics").dynamics
    roles = {"a": "parent", "b": "parent", "c": "child", "s": "spouse", "g": "grandparent"}
    drawn = Figure(figsize=(7.5, 3.4), layout="constrained")
    axes = drawn.subplots()
    for name, norms in sorted(zip(found.names, found.norms.T, strict=True), key=lambda c: c[0]):
        axes.plot(found.steps, norms, label=f"{name}: {roles.get(name, 'unrelated')}")
    axes.axvspan(0, found.window, color="0.92", label="window")
    axes.axhline(found.threshold, color="0.3", linestyle=":", label="threshold")
    axes.set(xlabel="training step", ylabel="norm of the positional embedding", xlim=(0, 300))
    drawn.legend(loc="outside right center", frameon=False)
    return drawn


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="*", metavar="accuracy|gain|speed|figure")
    parser.add_argument("--graphs", type=int, default=25)
    parser.add_argument("--data", type=Path, help="the folder of public data")
    options = parser.parse_args()
    parts = set(options.parts or ["accuracy", "gain", "speed", "figure"])
    if unknown := parts - {"accuracy", "gain", "speed", "figure"}:
        parser.error(f"there is no part {min(unknown)!r}")
    _RESULTS.mkdir(parents=True, exist_ok=True)
    if "accuracy" in parts:
        scores = accuracy(options.graphs, options.data)
        scores.to_csv(_RESULTS / "accuracy.csv", index=False)
        families = scores.drop(columns="case").groupby("family", sort=False)
        print(families.mean().assign(parent_sd=families["parent_f1"].std()).round(3).to_string())
    if "gain" in parts:
        by_method = gain(options.graphs).groupby(["family", "method"], sort=False)
        print(by_method.mean().round(2).to_string())
    if "speed" in parts:
        times = speed()
        (_RESULTS / "speed.json").write_text(json.dumps(times, indent=1))
        print(pd.DataFrame(times).T.round(1).to_string())
    if "figure" in parts:
        figure().savefig(_RESULTS / "dynamics.png", dpi=90)


if __name__ == "__main__":
    main()
