"""Accuracy, intervals and speed on tables in time and on panels, beside PCMCI+.

    python -m benchmarks.time [systems unrelated panels intervals real speed]
                              [--runs 20] [--first-seed 1000] [--data FOLDER]

The design was tuned on seeds below 1000. PCMCI+ is given, for each row, the one of its 24
settings that does best on that row's own tables. Half of them remove trends and cycles first.
"""

import argparse
import time
from collections.abc import Callable, Iterator, Sequence
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd
from threadpoolctl import threadpool_limits

import firstcause
from benchmarks.time.methods import PCMCI_SETTINGS, Found, ours, pcmci_plus, tigramite_pcmci_plus
from benchmarks.time.systems import (
    Case,
    autocorrelated,
    known_effect,
    lagged_system,
    panel,
    unrelated,
)

NAMED, LIKELY, SURE = 0.75, 0.5005, 0.9

SYSTEMS: dict[str, Callable[[int], Case]] = {
    "Linear": lagged_system,
    "Curved": partial(lagged_system, curved=True),
    "Linear, same-step links": partial(lagged_system, same_step=True),
    "Linear, same-step links, changing": partial(lagged_system, same_step=True, changing=True),
    "Curved, same-step links, changing": partial(
        lagged_system, curved=True, same_step=True, changing=True
    ),
    "Linear, same-step links, trend and season": partial(
        lagged_system, same_step=True, seasonal=True
    ),
    "Linear, 500 steps": partial(lagged_system, steps=500),
    "Same-step links only, noise with memory, no `--lags`": autocorrelated,
}
PANELS: dict[str, Callable[[int], Case]] = {
    "Linear, 5 batches": panel,
    "Curved, 5 batches": partial(panel, curved=True),
    "Linear, 1 batch": partial(panel, batches=1),
    "Lagged, 5 batches, `--lags 1`": partial(panel, lags=1),
}
Row = list[object]


def f1(cases: Sequence[Case], found: Sequence[Found], threshold: float = NAMED) -> float:
    pairs = [
        (set(case.lags), each.above(threshold)) for case, each in zip(cases, found, strict=True)
    ]
    return 2 * sum(len(a & b) for a, b in pairs) / sum(len(a) + len(b) for a, b in pairs)


def right_lags(cases: Sequence[Case], found: Sequence[Found]) -> str:
    right = [
        each.lags[link] == lag
        for case, each in zip(cases, found, strict=True)
        for link, lag in case.lags.items()
        if lag is not None and link in each.above(NAMED)
    ]
    return f"{np.mean(right):.0%}" if right else "-"


def mistakes(cases: Sequence[Case], found: Sequence[Found], threshold: float = SURE) -> int:
    return sum(len(e.above(threshold) - set(c.lags)) for c, e in zip(cases, found, strict=True))


def best_pcmci(cases: Sequence[Case]) -> float:
    """The best F1, with open links either left out or counted both ways."""
    runs = ([pcmci_plus(case, **settings) for case in cases] for settings in PCMCI_SETTINGS)
    return max(f1(cases, found, threshold) for found in runs for threshold in (1, 0.5))


def systems(seeds: range, _: Path | None) -> Iterator[Row]:
    yield ["System", "F1", "F1 of `likely_parents`", "Right lag", "Sure mistakes", "PCMCI+ F1"]
    for name, draw in SYSTEMS.items():
        cases = list(map(draw, seeds))
        found = list(map(ours, cases))
        scores = f1(cases, found), f1(cases, found, LIKELY), right_lags(cases, found)
        yield [name, *scores, mistakes(cases, found), best_pcmci(cases)]


def no_causes(seeds: range, _: Path | None) -> Iterator[Row]:
    yield ["The series share", "Runs", "A cause at 0.9", "At 0.75", "PCMCI+ names one"]
    for kind in ("random walks", "trend", "season", "growing season", "wandering level"):
        cases = [unrelated(seed, kind, lags) for seed in seeds for lags in (0, 2)]
        found, peer = list(map(ours, cases)), [pcmci_plus(c, pc_alpha=0.0001) for c in cases]
        n_runs = sum(len(case.columns) for case in cases)
        wrong = [
            sum(len({effect for _, effect in each.above(threshold)}) for each in answers)
            for answers, threshold in ((found, SURE), (found, NAMED), (peer, 1))
        ]
        yield [kind, n_runs, *(f"{count / n_runs:.1%}" for count in wrong)]


def panels(seeds: range, _: Path | None) -> Iterator[Row]:
    yield ["Panel", "F1", "Sure mistakes", "F1 without `--subject`", "Sure mistakes without"]
    for name, draw in PANELS.items():
        cases = list(map(draw, seeds))
        plain = [Case(c.frame[[*c.columns, "batch"]], c.lags, {"batch": "batch"}) for c in cases]
        both = [list(map(ours, each)) for each in (cases, plain)]
        yield [name, *(score(cases, found) for found in both for score in (f1, mistakes))]


def intervals(seeds: range, _: Path | None) -> Iterator[Row]:
    yield [
        "Rows",
        "Mean effect (truth 0.5)",
        "Coverage",
        "Mean without the option",
        "Coverage without",
    ]
    for kind in ("noise with memory", "shared drift", "lagged", "subjects", "subjects, lagged"):
        cases = [
            known_effect(seed, kind) for seed in range(seeds.start, seeds.start + 10 * len(seeds))
        ]
        row: Row = [kind]
        for told in (True, False):
            effects = pd.concat(
                firstcause.discover(
                    case.frame if told else case.frame[case.columns], "y", method="evidence",
                    require="x", **(case.options if told else {}),
                ).effects
                for case in cases
            )  # fmt: skip
            row += [
                effects["size"].mean(),
                f"{((effects.low < 0.5) & (effects.high > 0.5)).mean():.0%}",
            ]
        yield row


def _real_cases(data: Path) -> Iterator[tuple[str, Case]]:
    files = {
        name: (f"monitoring/{name}/measurements.csv", f"monitoring/{name}/edges.csv")
        for name in ("web", "storm")
    }
    files["PetShop"] = (
        "petshop/incidents/high_traffic-train-00.csv",
        "petshop/edges-high_traffic.csv",
    )
    for name, paths in files.items():
        frame, edges = (pd.read_csv(data / path) for path in paths)
        if "period" in frame:
            frame = frame.query("period == 'normal'").drop(columns="period")
            frame = frame.loc[:, frame.notna().all() & (frame.nunique() > 10)]
        truth = dict.fromkeys(tuple(edge) for edge in edges.to_numpy() if set(edge) <= set(frame))
        yield name, Case(frame, truth, {"time": "time"})


def real(_: range, data: Path | None) -> Iterator[Row]:
    yield [
        "Table",
        "Options",
        "F1 of `likely_parents`",
        "Sure mistakes",
        "PCMCI+ F1",
        "At its best",
    ]
    for name, case in _real_cases(data) if data else ():
        peer = f1([case], [pcmci_plus(case)]), best_pcmci([case])
        for options in ({}, {"lags": 2}, {"lags": 2, "batch": "batch"})[
            : 2 + ("batch" in case.frame)
        ]:
            found = [ours(case, **options)]
            flags = " ".join(f"--{key} {value}" for key, value in (case.options | options).items())
            yield [name, f"`{flags}`", f1([case], found, LIKELY), mistakes([case], found), *peer]


def speed(seeds: range, _: Path | None) -> Iterator[Row]:
    yield ["Method", "CPU seconds", "F1"]
    case = lagged_system(seeds.start, 30, 20_000, same_step=True)
    methods = {"firstcause": ours, "PCMCI+, andrey-core": partial(pcmci_plus, detrend=False)}
    for name, method in (methods | {"PCMCI+, tigramite": tigramite_pcmci_plus}).items():
        method(lagged_system(0, 4, 200))  # imports
        start, found = time.process_time(), method(case)
        yield [name, time.process_time() - start, f1([case], [found])]


def main() -> None:
    parts = {"systems": systems, "unrelated": no_causes, "panels": panels}
    parts |= {"intervals": intervals, "real": real, "speed": speed}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="*", help=f"any of {', '.join(parts)}; all by default")
    parser.add_argument("--runs", type=int, default=20)
    parser.add_argument("--first-seed", type=int, default=1000)
    parser.add_argument("--data", type=Path, help="the folder that holds monitoring/")
    given = parser.parse_args()
    seeds = range(given.first_seed, given.first_seed + given.runs)
    for part in given.parts or parts:
        with threadpool_limits(1):
            for number, row in enumerate(parts[part](seeds, given.data)):
                cells = [f"{cell:.2f}" if isinstance(cell, float) else str(cell) for cell in row]
                print(f"| {' | '.join(cells)} |", flush=True)
                print("|---" * len(row) + "|\n" if not number else "", end="")
        print()


if __name__ == "__main__":
    main()
