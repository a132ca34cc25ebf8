"""`effect` on studies with a published answer, on simulated ones, and beside its peers.

    python -m benchmarks.effect studies DATA
    python -m benchmarks.effect coverage|peers [--runs 200] [--first-seed 1000] [--only WORLD ...]
    python -m benchmarks.effect speed [--rows 10000]

`peers` needs the benchmark extra. Times are CPU seconds. Seeds below 1,000 were used for tuning.
"""

import argparse
import resource
import time
import warnings
from pathlib import Path

import numpy as np

import firstcause
from benchmarks.accuracy.markdown import table
from benchmarks.effect.peers import PEERS
from benchmarks.effect.worlds import WORLDS, World, draw


def _ours(world: World):
    return firstcause.effect(
        world.frame, "t", "y", knowledge={"tiers": world.tiers}, **world.options
    )


def studies(data: Path) -> str:
    cps = {"on": "treated"}
    cases = [
        ("studies/nsw.csv", "treat", "re78", {}, "1,794"),
        ("studies/nsw.csv", "treat", "re78", {"randomised": "treat"}, "1,794"),
        ("studies/nsw-cps.csv", "treat", "re78", cps, "1,794"),
        ("studies/nsw-cps.csv", "treat", "re78", cps | {"before": "*"}, "1,794"),
        ("studies/nhefs.csv", "qsmk", "wt82_71", {"knowledge": data / "studies/nhefs.toml"}, "3.4"),
        ("tables/star_class_size/measurements.csv", "classk", "tmathssk",
         {"batch": "schidkn"}, "9.5"),
        ("tables/star_class_size/measurements.csv", "classk", "tmathssk",
         {"batch": "schidkn", "randomised": "classk"}, "9.5"),
        ("studies/npk.csv", "N", "yield", {"batch": "block"}, "5.6"),
        ("studies/npk.csv", "K", "yield", {"batch": "block"}, "-4.0"),
        ("studies/cotton.csv", "nitrogen", "yield", {"batch": "year"}, "differs with date"),
    ]  # fmt: skip
    lines = []
    for path, treatment, target, options, known in cases:
        found = firstcause.effect(data / path, treatment, target, **options)
        estimate = f"{found.size:.4g} ({found.low:.4g} to {found.high:.4g})"
        differs = ", ".join(found.interactions["column"].unique())
        lines.append(
            [path, treatment, " ".join(options), known, estimate, str(found.rows), differs]
        )
    return table(
        ["Table", "Treatment", "Options", "Known", "Estimate", "Rows", "Differs with"], lines
    )


def coverage(names: list[str], seeds: range) -> str:
    lines = []
    for name in names:
        found = []
        for world in (draw(name, seed) for seed in seeds):
            ours = _ours(world)
            covers = ours.low <= world.truth <= ours.high
            found.append(
                (covers, ours.size - world.truth, ours.high - ours.low, len(ours.interactions))
            )
        covers, errors, widths, interactions = np.array(found).T
        figures = errors.mean(), np.sqrt(np.mean(errors**2)), widths.mean()
        shares = covers.mean(), np.mean(interactions > 0)
        lines.append(
            [name, *(f"{each:.1%}" for each in shares), *(f"{each:.3f}" for each in figures)]
        )
    return table(["World", "Covered", "Interaction reported", "Bias", "RMSE", "Width"], lines)


def peers(names: list[str], seeds: range) -> str:
    warnings.simplefilter("ignore")
    methods = {"firstcause": lambda world: _ours(world).size}
    methods |= {name: lambda world, peer=peer: peer(world.frame) for name, peer in PEERS.items()}
    lines = []
    for name, method in methods.items():
        method(draw(names[0], 0))  # Imports are not timed.
        start, cells = time.process_time(), []
        for worlds in ([draw(each, seed) for seed in seeds] for each in names):
            cells.append(f"{np.sqrt(np.mean([(method(w) - w.truth) ** 2 for w in worlds])):.3f}")
        seconds = (time.process_time() - start) / len(seeds) / len(names)
        lines.append([name, *cells, f"{seconds:.2f}"])
    return table(["RMSE", *names, "Seconds"], lines)


def speed(rows: int) -> str:
    """With the imports, and with nothing stated, which is slowest."""
    frame = draw("curved", 1000, rows, columns=18).frame
    firstcause.effect(frame, "t", "y")
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1024
    return f"{rows:,} rows and {frame.shape[1]} columns: {time.process_time():.1f} s, {peak:.0f} MB"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("part", choices=["studies", "coverage", "peers", "speed"])
    parser.add_argument("data", type=Path, nargs="?")
    parser.add_argument("--runs", type=int, default=200)
    parser.add_argument("--first-seed", type=int, default=1000)
    parser.add_argument("--only", nargs="+", choices=WORLDS)
    parser.add_argument("--rows", type=int, default=10_000)
    given = parser.parse_args()
    seeds = range(given.first_seed, given.first_seed + given.runs)
    parts = {
        "studies": lambda: studies(given.data),
        "coverage": lambda: coverage(given.only or WORLDS, seeds),
        "peers": lambda: peers(given.only or WORLDS[:4], seeds),
        "speed": lambda: speed(given.rows),
    }
    print(parts[given.part]())


if __name__ == "__main__":
    main()
