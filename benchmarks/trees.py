"""`infer_tree` beside pgmpy's Chow-Liu search, on independent columns, and at scale.

python -m benchmarks.trees --data FOLDER [trna] [related] [simulated] [independent] [scale]
"""

import argparse
import os
import subprocess
import sys
import tempfile
import time
import warnings
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from threadpoolctl import threadpool_limits

from firstcause.simulation.sequences import LinearTask, MarkovTask, random_trees
from firstcause.trees.infer import infer_tree

Edges = set[frozenset[str]]
Row = dict[str, Any]

# The priors and models were chosen on seeds below this one.
FIRST_SEED = 2000
WEIGHTS = ("mutual_info", "normalized_mutual_info", "adjusted_mutual_info")
AMINO_ACIDS = "ACDEFGHIKLMNPQRSTVWY"
RESULTS = Path(__file__).parent / "results"


def ours(frame: pd.DataFrame, **options: Any) -> Edges:
    parents = infer_tree(frame, **options).parents
    return {frozenset((child, parent)) for child, parent in parents.items() if parent is not None}


def chow_liu(frame: pd.DataFrame, weight: str) -> Edges:
    """pgmpy is fastest on integer codes and with a given root, so it gets both."""
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        from pgmpy.estimators import TreeSearch  # type: ignore[import-untyped,unused-ignore]

        codes = pd.DataFrame({name: pd.factorize(frame[name])[0] for name in frame})
        search = TreeSearch(codes, root_node=frame.columns[0], n_jobs=1)
        graph = search.estimate(edge_weights_fn=weight, show_progress=False)
    return {frozenset(edge) for edge in graph.edges()}


METHODS: dict[str, Callable[[pd.DataFrame], Edges]] = {
    "firstcause": ours,
    "firstcause --weighting none": partial(ours, weighting="none"),
    "firstcause --kernel pair": partial(ours, kernel="pair"),
    "firstcause --p-no-parent 0": partial(ours, p_no_parent=0),
    **{f"pgmpy {weight}": partial(chow_liu, weight=weight) for weight in WEIGHTS},
}


def race(frame: pd.DataFrame, truth: Edges, **labels: Any) -> Iterator[Row]:
    for method, search in METHODS.items():
        search(frame.iloc[:, :3])
        started = time.process_time()
        edges = search(frame)
        seconds = time.process_time() - started
        counts = {"found": len(edges & truth), "others": len(edges - truth)}
        yield {**labels, "method": method, **counts, "cpu_seconds": seconds}


def trna(data: Path, seeds: range) -> Iterator[Row]:
    """How many of the 21 base pairs are edges."""
    frame = pd.read_csv(data / "trna" / "columns.csv")
    truth = {frozenset(pair) for pair in pd.read_csv(data / "trna" / "pairs.csv").to_numpy()}
    for count, stride in ((30, 1), (100, 3)):
        for seed in seeds[::stride]:
            yield from race(
                frame.sample(count, random_state=seed), truth, case=f"{count} sequences"
            )
    yield from race(frame, truth, case="all sequences")


def related(data: Path, seeds: range) -> Iterator[Row]:
    """200 sequences on a phylogeny. Of 60 positions, only 12 pairs evolve together."""
    cases = (("Yule, shallow", 1, 0.5), ("Yule, deep", 1, 1.5), ("coalescent", 2, 2.0))
    for case, power, depth in cases:
        for seed in seeds:
            waits = 1 / np.arange(2, 201) ** power
            yield from race(
                *_evolve(np.random.default_rng(seed), depth * waits / waits.sum()), case=case
            )


def _evolve(rng: np.random.Generator, waits: NDArray[np.float64]) -> tuple[pd.DataFrame, Edges]:
    """A random lineage splits before each wait. A pair mutates as one, to a base pair in 85%."""
    laws, rates = rng.dirichlet(np.full(4, 1.5), 60), rng.gamma(2, 0.5, 60)
    first, second = rng.permutation(60)[:24].reshape(2, 12)

    def draw(count: int) -> NDArray[np.intp]:
        codes = (rng.random((count, 60, 1)) > laws.cumsum(axis=1)[:, :-1]).sum(axis=-1)
        paired = rng.random((count, 12)) < 0.85
        codes[:, second] = np.where(paired, 3 - codes[:, first], codes[:, second])
        return np.asarray(codes)

    codes = draw(1)
    for wait in waits:
        codes = np.vstack([codes, codes[rng.integers(len(codes))]])
        mutates = rng.random(codes.shape) < -np.expm1(-rates * wait)
        mutates[:, second] = mutates[:, first]
        codes = np.where(mutates, draw(len(codes)), codes)
    frame = pd.DataFrame(np.array(list("ACGU"))[codes]).rename(columns=str)
    return frame, {frozenset(map(str, pair)) for pair in zip(first, second, strict=True)}


def simulated(data: Path, seeds: range) -> Iterator[Row]:
    """How many of the 19 edges are found on the paper's task, with 5 states."""
    for count in (10, 30, 100):
        for seed in seeds:
            rng = np.random.default_rng(seed)
            parents = random_trees(rng, 1, 20)
            codes = MarkovTask.random(rng, 5).sample(rng, parents, count)[0].argmax(axis=-1)
            frame = pd.DataFrame(np.array(list("vwxyz"))[codes]).rename(columns=str)
            truth = {frozenset((str(h), str(j))) for h, j in enumerate(parents[0]) if h}
            yield from race(frame, truth, case=f"{count} sequences")


def independent(data: Path, seeds: range) -> Iterator[Row]:
    """How many of 50 independent columns get a parent. Chow-Liu always draws 49 edges."""

    def drawn(laws: NDArray[np.float64], letters: str) -> NDArray[Any]:
        return np.stack([rng.choice(list(letters), count, p=law) for law in laws], axis=1)

    def conserved() -> NDArray[Any]:
        return drawn(0.9 * np.eye(4)[rng.integers(4, size=50)] + 0.025, "ACGT")

    families: dict[str, Callable[[], NDArray[Any]]] = {
        "even nucleotides": lambda: drawn(np.full((50, 4), 0.25), "ACGT"),
        "conserved nucleotides": conserved,
        "amino acids": lambda: drawn(rng.dirichlet(np.full(20, 0.1), 50), AMINO_ACIDS),
        "numbers": lambda: rng.standard_normal((count, 50)),
    }
    for family, draw in families.items():
        for count in (30, 300):
            for seed in seeds:
                rng = np.random.default_rng(seed)
                found = len(ours(pd.DataFrame(draw())))
                yield {"case": f"{family}, {count}", "method": "firstcause", "found": found}


def scale(data: Path, seeds: range) -> Iterator[Row]:
    """The whole command on 10,000 sequences of 1,000 positions: 999 edges to find."""
    for case in ("nucleotides.fasta", "nucleotides.csv", "proteins.fasta", "numbers.csv"):
        with tempfile.TemporaryDirectory() as folder:
            path, out = Path(folder, case), Path(folder, "out")
            parents = _write_large(path, np.random.default_rng(seeds[0]))
            # A child's peak memory starts from its parent's, so a small process stands between.
            command = [Path(sys.executable).with_name("firstcause"), "tree", path, "--out", out]
            measured = subprocess.run(
                [sys.executable, "-c", _MEASURE, *map(str, command)],
                env={**os.environ, "OMP_NUM_THREADS": "1", "OPENBLAS_NUM_THREADS": "1"},
                capture_output=True,
                check=True,
            )
            seconds, kilobytes = map(float, measured.stdout.split())
            found = int((pd.read_csv(out / "parents.csv").parent == parents + 1).sum())
        cost = {"cpu_seconds": seconds, "peak_gb": kilobytes * 1024 / 1e9}
        yield {"case": case, "method": "firstcause", "found": found, **cost}


_MEASURE = """
import resource, subprocess, sys
subprocess.run(sys.argv[1:], stdout=subprocess.DEVNULL, check=True)
used = resource.getrusage(resource.RUSAGE_CHILDREN)
print(used.ru_utime + used.ru_stime, used.ru_maxrss)
"""


def _write_large(path: Path, rng: np.random.Generator) -> NDArray[np.intp]:
    parents = random_trees(rng, 1, 1000)
    if path.stem == "numbers":
        cells = LinearTask.random(rng, 1, 0.6).sample(rng, parents, 10_000)[0, ..., 0].round(4)
    else:
        letters = np.array(list(AMINO_ACIDS if path.stem == "proteins" else "ACGT"))
        task = MarkovTask.random(rng, len(letters))
        parts = [task.sample(rng, parents, 1000)[0].argmax(axis=-1) for _ in range(10)]
        cells = letters[np.concatenate(parts)]
        cells[rng.random(cells.shape) < 0.05] = "-"
    if path.suffix == ".csv":
        pd.DataFrame(cells, columns=range(1, 1001)).to_csv(path, index=False)
    else:
        path.write_text("".join(f">s{i}\n{''.join(row)}\n" for i, row in enumerate(cells)))
    return np.asarray(parents[0])


def main() -> None:
    parts = {part.__name__: part for part in (trna, related, simulated, independent, scale)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="*", metavar="PART", help=", ".join(parts))
    parser.add_argument("--data", type=Path, required=True, help="the public data folder")
    parser.add_argument("--repeats", type=int, default=10)
    parser.add_argument("--no-peers", action="store_true", help="leave out pgmpy, which is slow")
    arguments = parser.parse_args()
    for weight in WEIGHTS if arguments.no_peers else ():
        del METHODS[f"pgmpy {weight}"]
    if unknown := set(arguments.parts) - set(parts):
        parser.error(f"no such part: {', '.join(sorted(unknown))}")
    seeds = range(FIRST_SEED, FIRST_SEED + arguments.repeats)
    RESULTS.mkdir(exist_ok=True)
    for name in arguments.parts or parts:
        with threadpool_limits(1):
            table = pd.DataFrame(parts[name](arguments.data, seeds))
        table.to_csv(RESULTS / f"trees-{name}.csv", index=False)
        groups = table.groupby(["case", "method"], sort=False)
        summary = groups.mean().join(groups.found.agg(["min", "max"]))
        print(f"\n{name}: {parts[name].__doc__}\n{summary.round(3).to_string()}", flush=True)


if __name__ == "__main__":
    main()
