"""The speed of `discover` beside its peers and as tables grow, with the parent F1 beside each time.

    python -m benchmarks.speed [PART...] [--data DIR] [--baseline DIR]

Times are CPU seconds on one core (Linux only), but `targets` and `demo` take every core and the
clock's time. A method marked `command` is the whole command in a new process, from start-up and
reading the CSV to printing. The others are called from Python, with imports left out.
"""

import argparse
import gc
import importlib
import json
import os
import pickle
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from threadpoolctl import threadpool_limits

import firstcause
from benchmarks.accuracy.cases import Case, Expected, Problem, load_case
from benchmarks.accuracy.families import FAMILIES, Family, Kind
from benchmarks.accuracy.ours import run_ours
from benchmarks.accuracy.peers import PEERS, Answers
from benchmarks.accuracy.preparation import prepared
from benchmarks.accuracy.scoring import f1

RESULTS = Path(__file__).parent / "results"
FIRST_SEED = 1000
SMALL_TABLES = 25
REPEATS = 3
CORES = os.sched_getaffinity(0)
# Each peer's best setting for a family, as tuned in `benchmarks.accuracy`. Ratios are to the first.
SETTINGS = {
    "paper": {"boss-invariant": "bdeu"},
    "wide": {"boss-invariant": "bdeu"},
    "linear": {"boss-invariant": "cg:2", "flop": "contrasts:4", "gfci": "cg:2:0.2"},
    "nonlinear": {"boss-invariant": "dg:4", "flop": "contrasts:8", "gfci": "cg:2:0.2"},
    "mixed": {"boss-invariant": "cg:2", "gfci": "dg:2:0.05:invariant"},
    "light-tunnel": {"boss": "cg:1", "flop": "centred:8"},
    "monitoring-web": {"boss": "dg:2+ranks", "flop": "contrasts:8"},
}
# The child reads its own peak, since the kernel's count for it starts from the parent's size.
COMMAND = (
    "import atexit, sys; from firstcause.cli.app import main;"
    "peak = lambda: open('/proc/self/status').read().split('VmHWM:')[1].split()[0];"
    "atexit.register(lambda: print(peak(), file=sys.stderr)); main()"
)
BASELINE = (
    "import json, pickle, sys; from benchmarks.speed import run_evidence;"
    "print(json.dumps(run_evidence(pickle.load(sys.stdin.buffer), 'evidence, baseline')))"
)

Row = dict[str, Any]


@dataclass(frozen=True)
class Options:
    scratch: Path
    tables: int
    data: Path | None
    baseline: Path | None

    @property
    def seeds(self) -> range:
        return range(FIRST_SEED, FIRST_SEED + self.tables)


Part = Callable[[Options], Iterator[Row]]


def scored(method: str, seconds: float, answers: Answers, truth: dict[str, Expected]) -> Row:
    named = {(parent, target) for target, one in answers.items() for parent in one.parents}
    true = {(parent, target) for target, one in truth.items() for parent in one.parents}
    return {"method": method, "seconds": seconds, "F1": f1(named, true)}


def run_evidence(case: Case, title: str = "evidence") -> Row:
    gc.collect()  # so that neither side pays for the garbage of the other
    answers, seconds = run_ours(case[0], "evidence")
    return scored(title, seconds, answers, case[1])


def run_peers(case: Case, family: str) -> Iterator[Row]:
    for name, tuned in SETTINGS[family].items():
        setting, _, preparation = tuned.partition("+")
        problem = prepared(case[0], preparation)
        importlib.import_module(PEERS[name].module)
        gc.collect()
        start = time.process_time()
        answers = PEERS[name].run(problem, setting)
        yield scored(PEERS[name].title, time.process_time() - start, answers, case[1])


def run_baseline(case: Case, source: Path) -> Row:
    """`evidence` from the version of firstcause that lies in `source`."""
    done = subprocess.run(
        [sys.executable, "-c", BASELINE],
        input=pickle.dumps(case),
        cwd=Path(__file__).parents[1],
        env={**os.environ, "PYTHONPATH": str(source.resolve())},
        stdout=subprocess.PIPE,
        check=True,
    )
    return dict(json.loads(done.stdout))


def command(*arguments: str | Path, cache: Path) -> subprocess.CompletedProcess[bytes]:
    return subprocess.run(
        [sys.executable, "-c", COMMAND, *arguments],
        env={**os.environ, "XDG_CACHE_HOME": str(cache)},
        capture_output=True,
        check=True,
    )


def written(problem: Problem, scratch: Path) -> list[str | Path]:
    """Write the table, and give the arguments that run `discover` on it."""
    problem.frame.to_csv(scratch / "table.csv", index=False, float_format="%.6g")
    return ["discover", scratch / "table.csv", "--batch", problem.batch, "--json"]


def run_commands(case: Case, scratch: Path, methods: list[str]) -> Iterator[Row]:
    """A method that ends in `cold` starts with an empty compile cache."""
    problem, truth = case
    (target,) = problem.targets
    arguments = [*written(problem, scratch), "--target", target]
    for method in methods:
        cache = tempfile.mkdtemp(dir=scratch) if method.endswith("cold") else scratch / "cache"
        before = sum(os.times()[2:4])
        done = command(*arguments, "--method", method.split()[0], cache=Path(cache))
        yield {
            "method": f"{method}, command",
            "seconds": sum(os.times()[2:4]) - before,
            "F1": f1(json.loads(done.stdout)["parents"], truth[target].parents),
            "peak GB": int(done.stderr.split()[-1]) / 1e6,
        }


def small(options: Options) -> Iterator[Row]:
    for seed in range(FIRST_SEED - 1, FIRST_SEED + SMALL_TABLES):
        case = load_case(FAMILIES["paper"], seed, None)
        for _ in range(REPEATS):
            rows = [*run_peers(case, "paper"), run_evidence(case)]
            if seed >= FIRST_SEED:  # the first table pays for late imports
                yield from ({"size": "6 x 5,000", **row} for row in rows)


def numeric(options: Options) -> Iterator[Row]:
    """The peers take no missing cells, so only `evidence` also gets a twentieth of them gone."""
    for family in ("linear", "nonlinear", "mixed"):
        for seed in range(FIRST_SEED - 1, FIRST_SEED + SMALL_TABLES):
            problem, truth = case = load_case(FAMILIES[family], seed, None)
            gone = np.random.default_rng(seed).random(problem.frame.shape) < 0.05
            patchy = problem.frame.mask(gone & (problem.frame.columns != problem.batch))
            rows = [
                *run_peers(case, family),
                run_evidence(case),
                run_evidence((replace(problem, frame=patchy), truth), "evidence, with gaps"),
            ]
            if seed >= FIRST_SEED:
                yield from ({"size": f"8 x 5,000, {family}", **row} for row in rows)


def wide(options: Options) -> Iterator[Row]:
    for seed in options.seeds:
        case = load_case(FAMILIES["wide"], seed, None)
        if seed == FIRST_SEED:
            list(run_commands(case, options.scratch, ["auto"]))  # fills the compile cache
        commands = run_commands(case, options.scratch, ["evidence", "auto", "auto cold"])
        rows = [*run_peers(case, "wide"), run_evidence(case), *commands]
        yield from ({"size": "100 x 5,000", **row} for row in rows)


def real(family: str) -> Part:
    """Every target of a real table. The peers find one graph for them all."""

    def measure(options: Options) -> Iterator[Row]:
        case = load_case(FAMILIES[family], 0, options.data)
        rows = [
            row for _ in options.seeds for row in (*run_peers(case, family), run_evidence(case))
        ]
        rows += [run_baseline(case, options.baseline)] if options.baseline else []
        yield from ({"size": f"{family}, {len(case[1])} targets", **row} for row in rows)

    return measure


def growing(*sizes: Family) -> Part:
    def measure(options: Options) -> Iterator[Row]:
        for size in sizes:
            for seed in options.seeds:
                case = load_case(size, seed, None)
                if seed == FIRST_SEED:
                    list(run_commands(case, options.scratch, ["dynamics"]))  # fills the cache
                for row in run_commands(case, options.scratch, ["evidence", "auto"]):
                    yield {"size": size.title, **row}

    return measure


def sized(title: str, kind: Kind = "categorical", **keywords: Any) -> Family:
    return Family(title, title, kind=kind, keywords=keywords)


def targets(options: Options) -> Iterator[Row]:
    """Every column of a nonlinear table as the target. F1 is over all the edges of its graph."""
    os.sched_setaffinity(0, CORES)
    for seed in options.seeds:
        world = firstcause.simulate(kind="nonlinear", nodes=20, shift_share=0.4, seed=seed)
        names = list(world.frame.columns.drop("batch"))
        common = written(Problem(world.frame, "batch", names, ["batch"]), options.scratch)
        ways = {
            "a command each": [["--target", name] for name in names],
            "--all-targets": [["--all-targets"]],
            f"--jobs {len(CORES)}": [["--all-targets", "--jobs", "-1"]],
        }
        for way, commands in ways.items():
            start = time.perf_counter()
            done = [
                command(*common, "--method", "evidence", *flags, cache=options.scratch / "cache")
                for flags in commands
            ]
            seconds = time.perf_counter() - start
            answers = [json.loads(line) for one in done for line in one.stdout.splitlines()]
            named = {(parent, one["target"]) for one in answers for parent in one["parents"]}
            score = f1(named, set(world.truth.edges))
            yield {"size": "20 x 5,000", "method": way, "seconds": seconds, "F1": score}


def demo(options: Options) -> Iterator[Row]:
    """The `discover` command of `make demo`, report included: with an empty cache, then again."""
    os.sched_setaffinity(0, CORES)
    world = firstcause.example("factory")
    truth = world.truth
    common = written(Problem(world.frame, truth.batch, [truth.target], []), options.scratch)
    for _ in options.seeds:
        folder = Path(tempfile.mkdtemp(dir=options.scratch))
        for run in ("first", "second"):
            start = time.perf_counter()
            done = command(*common, "--target", truth.target, "--out", folder / run, cache=folder)
            yield {
                "size": "factory",
                "method": f"auto, command, {run} run",
                "seconds": time.perf_counter() - start,
                "F1": f1(json.loads(done.stdout)["parents"], truth.parents),
            }


REAL_PARTS = {"tunnel": "light-tunnel", "web": "monitoring-web"}
PARTS: dict[str, Part] = {
    "small": small,
    "numeric": numeric,
    "wide": wide,
    **{part: real(family) for part, family in REAL_PARTS.items()},
    "rows": growing(
        *(
            sized(f"{rows:,} rows, {kind}", kind, nodes=20, rows=rows // 5)
            for kind in ("categorical", "linear")
            for rows in (100_000, 1_000_000)
        )
    ),
    "columns": growing(*(sized(f"{n:,} columns", nodes=n, shift_share=0.5) for n in (100, 1000))),
    "batches": growing(
        *(sized(f"{n:,} batches", batches=n, rows=10, environments=5) for n in (1000, 10_000))
    ),
    "targets": targets,
    "demo": demo,
}


def summary(rows: pd.DataFrame) -> pd.DataFrame:
    """The means, and each time as a multiple of the first method's at that size."""
    means = rows.groupby(["size", "method"], sort=False).mean()
    first = means["seconds"].groupby("size").transform("first")
    return means.assign(ratio=means["seconds"] / first).round(3)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    add = parser.add_argument
    add("parts", nargs="*", metavar="PART", help=f"some of {', '.join(PARTS)}")
    add("--tables", type=int, default=3, help="tables, or runs of one table, to average over")
    add("--data", type=Path, metavar="DIR", help="holds light-tunnel/ and monitoring/web/")
    add("--baseline", type=Path, metavar="DIR", help="another version's src/, for tunnel and web")
    arguments = parser.parse_args()
    parts = arguments.parts or [p for p in PARTS if arguments.data or p not in REAL_PARTS]
    if unknown := set(parts) - set(PARTS):
        parser.error(f"there is no part {min(unknown)}")
    if arguments.data is None and (needy := REAL_PARTS.keys() & parts):
        parser.error(f"the part {min(needy)} needs --data")
    if arguments.baseline and not (arguments.baseline / "firstcause").is_dir():
        parser.error(f"{arguments.baseline} does not hold the package firstcause")
    os.environ.update(OMP_NUM_THREADS="1", OPENBLAS_NUM_THREADS="1")
    RESULTS.mkdir(exist_ok=True)
    with tempfile.TemporaryDirectory() as scratch, threadpool_limits(1):
        options = Options(Path(scratch), arguments.tables, arguments.data, arguments.baseline)
        for part in parts:
            os.sched_setaffinity(0, {max(CORES)})
            rows = pd.DataFrame(PARTS[part](options))
            rows.to_csv(RESULTS / f"speed-{part}.csv", index=False)
            print(summary(rows).to_string(), flush=True)


if __name__ == "__main__":
    main()
