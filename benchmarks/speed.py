"""The speed of `discover` beside BOSS and as tables grow, with the parent F1 beside each time.

    python -m benchmarks.speed [small] [numeric] [wide] [rows] [columns] [batches] [targets]

Times are CPU seconds on one core (Linux only), but `targets` takes every core and the clock's time.
`small` and `numeric` call `discover` from Python. The others time the whole command in a new
process, from start-up and reading the CSV to printing. BOSS is timed without imports or reading.
"""

import argparse
import gc
import json
import os
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from threadpoolctl import threadpool_limits

import firstcause
from benchmarks.accuracy.cases import Problem
from benchmarks.accuracy.families import FAMILIES
from benchmarks.accuracy.peers import boss
from benchmarks.accuracy.scoring import f1
from firstcause.simulation.simulation import Simulation

RESULTS = Path(__file__).parent / "results"
FIRST_SEED = 1000
SMALL_TABLES = 25
REPEATS = 3
CORES = os.sched_getaffinity(0)
# BOSS's best score for each kind of table, as tuned in `benchmarks.accuracy`.
BOSS_SCORES = {"categorical": "bdeu", "linear": "cg:2", "nonlinear": "dg:4", "mixed": "cg:2"}
# The child reads its own peak, since the kernel's count for it starts from the parent's size.
COMMAND = (
    "import atexit, sys; from firstcause.cli.app import main;"
    "peak = lambda: open('/proc/self/status').read().split('VmHWM:')[1].split()[0];"
    "atexit.register(lambda: print(peak(), file=sys.stderr)); main()"
)

Row = dict[str, Any]


def timed(method: str, world: Simulation, find: Callable[[], list[str]]) -> Row:
    gc.collect()  # so that neither side pays for the garbage of the other
    start = time.process_time()
    named = find()
    seconds = time.process_time() - start
    return {"method": method, "seconds": seconds, "F1": f1(named, world.truth.parents)}


def run_boss(world: Simulation, kind: str = "categorical") -> Row:
    problem = Problem(world.frame, "batch", ["Y"], list(world.frame.select_dtypes("category")))
    score = BOSS_SCORES[kind]
    return timed("BOSS", world, lambda: list(boss(problem, score, invariant=True)["Y"].parents))


def run_evidence(world: Simulation, frame: pd.DataFrame, method: str = "evidence") -> Row:
    return timed(
        method, world, lambda: firstcause.discover(frame, "Y", "batch", "evidence").parents
    )


def command(
    folder: Path, method: str, options: list[str], **variables: str
) -> subprocess.CompletedProcess[bytes]:
    options = [*options, "--batch", "batch", "--method", method, "--json"]
    return subprocess.run(
        [sys.executable, "-c", COMMAND, "discover", folder / "table.csv", *options],
        env={**os.environ, **variables},
        capture_output=True,
        check=True,
    )


def run_commands(world: Simulation, folder: Path, methods: list[str]) -> Iterator[Row]:
    """A method that ends in `cold` starts with an empty compile cache."""
    world.frame.to_csv(folder / "table.csv", index=False, float_format="%.6g")
    for method in methods:
        cache = tempfile.mkdtemp(dir=folder) if method.endswith("cold") else folder / "cache"
        before = sum(os.times()[2:4])
        done = command(folder, method.split()[0], ["--target", "Y"], XDG_CACHE_HOME=str(cache))
        yield {
            "method": method,
            "seconds": sum(os.times()[2:4]) - before,
            "F1": f1(json.loads(done.stdout)["parents"], world.truth.parents),
            "peak GB": int(done.stderr.split()[-1]) / 1e6,
        }


def small(folder: Path, tables: int) -> Iterator[Row]:
    for seed in range(FIRST_SEED - 1, FIRST_SEED + SMALL_TABLES):
        world = firstcause.simulate(seed=seed)
        for _ in range(REPEATS):
            rows = [run_evidence(world, world.frame), run_boss(world)]
            if seed >= FIRST_SEED:  # the first table pays for imports
                yield from ({"size": "6 x 5,000", **row} for row in rows)


def numeric(folder: Path, tables: int) -> Iterator[Row]:
    """BOSS takes no missing cells, so only `evidence` also gets the table with a twentieth gone."""
    for kind in ("linear", "nonlinear", "mixed"):
        for seed in range(FIRST_SEED - 1, FIRST_SEED + SMALL_TABLES):
            world = firstcause.simulate(kind=kind, seed=seed, **FAMILIES[kind].keywords)
            gone = np.random.default_rng(seed).random(world.frame.shape) < 0.05
            patchy = world.frame.mask(gone & (world.frame.columns != "batch"))
            rows = [
                run_evidence(world, world.frame),
                run_evidence(world, patchy, "evidence, with gaps"),
                run_boss(world, kind),
            ]
            if seed >= FIRST_SEED:
                yield from ({"size": f"8 x 5,000, {kind}", **row} for row in rows)


def wide(folder: Path, tables: int) -> Iterator[Row]:
    for seed in range(FIRST_SEED, FIRST_SEED + tables):
        world = firstcause.simulate(nodes=100, shift_share=0.5, seed=seed)
        if seed == FIRST_SEED:
            list(run_commands(world, folder, ["auto"]))
        rows = [*run_commands(world, folder, ["evidence", "auto", "auto cold"]), run_boss(world)]
        yield from ({"size": "100 x 5,000", **row} for row in rows)


def growing(sizes: dict[str, dict[str, Any]]) -> Callable[[Path, int], Iterator[Row]]:
    def measure(folder: Path, tables: int) -> Iterator[Row]:
        for size, keywords in sizes.items():
            for seed in range(FIRST_SEED, FIRST_SEED + tables):
                world = firstcause.simulate(seed=seed, **keywords)
                if seed == FIRST_SEED:
                    list(run_commands(world, folder, ["dynamics"]))  # fills the compile cache
                for row in run_commands(world, folder, ["evidence", "auto"]):
                    yield {"size": size, **row}

    return measure


def targets(folder: Path, tables: int) -> Iterator[Row]:
    """Every column of a nonlinear table as the target. F1 is over all the edges of its graph."""
    os.sched_setaffinity(0, CORES)
    for seed in range(FIRST_SEED, FIRST_SEED + tables):
        world = firstcause.simulate(kind="nonlinear", nodes=20, shift_share=0.4, seed=seed)
        world.frame.to_csv(folder / "table.csv", index=False, float_format="%.6g")
        ways = {
            "a command each": [["--target", name] for name in world.frame if name != "batch"],
            "--all-targets": [["--all-targets"]],
            f"--jobs {len(CORES)}": [["--all-targets", "--jobs", "-1"]],
        }
        for way, commands in ways.items():
            start = time.perf_counter()
            lines = [
                line
                for options in commands
                for line in command(folder, "evidence", options).stdout.splitlines()
            ]
            seconds = time.perf_counter() - start
            named = {(p, a["target"]) for a in map(json.loads, lines) for p in a["parents"]}
            score = f1(named, set(world.truth.edges))
            yield {"size": "20 x 5,000", "method": way, "seconds": seconds, "F1": score}


PARTS = {
    "small": small,
    "numeric": numeric,
    "wide": wide,
    "rows": growing(
        {
            f"{rows:,} rows, {kind}": {"nodes": 20, "rows": rows // 5, "kind": kind}
            for kind in ("categorical", "linear")
            for rows in (100_000, 1_000_000)
        }
    ),
    "columns": growing({f"{n:,} columns": {"nodes": n, "shift_share": 0.5} for n in (100, 1000)}),
    "batches": growing(
        {f"{n:,} batches": {"batches": n, "rows": 10, "environments": 5} for n in (1000, 10_000)}
    ),
    "targets": targets,
}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="*", metavar="PART", help=f"some of {', '.join(PARTS)}")
    parser.add_argument("--tables", type=int, default=3, help="tables to average over")
    arguments = parser.parse_args()
    if unknown := set(arguments.parts) - set(PARTS):
        parser.error(f"there is no part {min(unknown)}")
    os.environ.update(OMP_NUM_THREADS="1", OPENBLAS_NUM_THREADS="1")
    RESULTS.mkdir(exist_ok=True)
    with tempfile.TemporaryDirectory() as folder, threadpool_limits(1):
        for part in arguments.parts or PARTS:
            os.sched_setaffinity(0, {max(CORES)})
            rows = pd.DataFrame(PARTS[part](Path(folder), arguments.tables))
            rows.to_csv(RESULTS / f"speed-{part}.csv", index=False)
            print(rows.groupby(["size", "method"], sort=False).mean().round(3), flush=True)


if __name__ == "__main__":
    main()
