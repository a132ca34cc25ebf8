"""Root causes, shares, false alarms and speed of `explain`, beside its peers.

    python -m benchmarks.explain [simulated real quiet dowhy] [--runs 20] [--first-seed 1000]
                                 [--dowhy-runs 8] [--data FOLDER] [--out FOLDER]

The design was tuned on seeds below 1000. DoWhy is slow, so its answers are kept in `--out`.
"""

import argparse
import time
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path

import numpy as np
from joblib import Memory
from threadpoolctl import threadpool_limits

from benchmarks.explain import real
from benchmarks.explain.incident import Incident
from benchmarks.explain.methods import Ranking, baro, dowhy_learned, dowhy_true, ours, z_score
from benchmarks.explain.services import draw_services
from benchmarks.explain.simulated import CHANGES, NOTHING, Recipe, draw, draw_pair

Row = list[object]
Answers = Sequence[tuple[Incident, Ranking]]
_RANKS = ["`explain`", "z-score", "BARO"]


def found(answers: Answers) -> tuple[int, ...]:
    """How often a root cause is first, and how often one is among the first three."""
    counts = (sum(bool({*r.columns[:top]} & {*i.roots}) for i, r in answers) for top in (1, 3))
    return tuple(counts)


def share_errors(answers: Answers) -> list[float]:
    """For each incident with known shares, the largest error in any column's."""
    return [
        max(abs(r.shares.get(name, 0) - i.shares.get(name, 0)) for name in i.frame)
        for i, r in answers
        if i.shares
    ]


def covered(answers: Answers) -> list[bool]:
    """A lone cause's share of 1 may be missed by rounding, so half a percent is allowed."""
    return [
        r.intervals[name][0] - 0.005 <= share <= r.intervals[name][1] + 0.005
        for i, r in answers
        for name, share in i.shares.items()
    ]


def compare(incidents: Sequence[Incident]) -> tuple[Answers, Row]:
    """A peer is run with the constant columns and without, and shows its better result."""
    answers = [(each, ours(each)) for each in incidents]
    peers = [
        max(found([(each, peer(each, keep)) for each in incidents]) for keep in (False, True))
        for peer in (z_score, baro)
    ]
    return answers, [len(incidents), *(f"{a} / {b}" for a, b in (found(answers), *peers))]


def simulated(given: argparse.Namespace) -> Iterator[Row]:
    yield ["Incident", "Runs", *_RANKS, "Shares within 0.10", "Intervals cover", "Sure and wrong"]
    kinds = {name: partial(draw, recipe) for name, recipe in CHANGES.items()}
    for name, kind in {**kinds, "A direction that cannot be told": draw_pair}.items():
        answers, row = compare([kind(seed) for seed in given.seeds])
        close = [error <= 0.1 for error in share_errors(answers)]
        shares = (f"{np.mean(each):.0%}" if each else "-" for each in (close, covered(answers)))
        yield [name, *row, *shares, sum(bool({*r.sure} - {*i.roots}) for i, r in answers)]
    for name, told in (("Services", False), ("Services, with the call graph", True)):
        _, row = compare([draw_services(seed, told) for seed in given.seeds])
        yield [name, *row, "-", "-", "-"]


def recorded(given: argparse.Namespace) -> Iterator[Row]:
    yield ["System", "Incidents", *_RANKS, "`changed`"]
    systems: dict[str, Callable[[Path], list[Incident]]] = {
        "Sock Shop, first runs": partial(real.sock_shop, run=1),
        "Sock Shop, second runs": partial(real.sock_shop, run=2),
        "PetShop": partial(real.petshop, told=False),
        "PetShop, with the call graph": partial(real.petshop, told=True),
        "Tennessee Eastman": real.tennessee_eastman,
        "Light tunnel": real.light_tunnel,
    }
    for name, read in systems.items() if given.data else ():
        answers, row = compare(read(given.data))
        yield [name, *row, sum(ranking.changed for _, ranking in answers)]


def quiet(given: argparse.Namespace) -> Iterator[Row]:
    yield ["Nothing changed", "Runs", "`changed`, with a target", "Without"]
    sets = {name: [draw(recipe, seed) for seed in given.seeds] for name, recipe in NOTHING.items()}
    if given.data:
        sets["Normal rows of the real systems"] = real.quiet_stretches(given.data)
    for name, incidents in sets.items():
        aimed = sum(ours(each).changed for each in incidents)
        unaimed = sum(ours(replace(each, target=None)).changed for each in incidents)
        yield [name, len(incidents), aimed, unaimed]


def timed(method: Callable[[Incident], Ranking], incident: Incident) -> tuple[Ranking, float]:
    start = time.process_time()
    return method(incident), time.process_time() - start


def beside_dowhy(given: argparse.Namespace) -> Iterator[Row]:
    yield ["30 columns", "Root cause", "Shares within 0.10", "Median share error", "CPU seconds"]
    recipes = Recipe(columns=(30,), amplified=True), Recipe(columns=(30,), roots=3)
    seeds = range(given.first_seed, given.first_seed + given.dowhy_runs)
    incidents = [draw(recipes[seed % 2], seed) for seed in seeds]
    ours(incidents[0])  # imports
    import dowhy.gcm  # noqa: F401

    kept = Memory(given.out, verbose=0).cache(timed)
    for name, run in (
        ("`explain`, no graph", partial(timed, ours)),
        ("DoWhy, true graph", partial(kept, dowhy_true)),
        ("DoWhy, graph from PC", partial(kept, dowhy_learned)),
    ):
        rankings, seconds = zip(*map(run, incidents), strict=True)
        answers = list(zip(incidents, rankings, strict=True))
        errors = np.array(share_errors(answers))
        yield [
            name,
            "{} / {}".format(*found(answers)),
            (errors <= 0.1).sum(),
            np.median(errors),
            np.mean(seconds),
        ]


def main() -> None:
    parts = {"simulated": simulated, "real": recorded, "quiet": quiet, "dowhy": beside_dowhy}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="*", help=f"any of {', '.join(parts)}; all by default")
    parser.add_argument("--runs", type=int, default=20)
    parser.add_argument("--dowhy-runs", type=int, default=8)
    parser.add_argument("--first-seed", type=int, default=1000)
    parser.add_argument("--data", type=Path, help="holds petshop/, tennessee-eastman/ and others")
    parser.add_argument("--out", type=Path, default=Path("benchmarks/results/explain"))
    given = parser.parse_args()
    given.seeds = range(given.first_seed, given.first_seed + given.runs)
    for part in given.parts or parts:
        with threadpool_limits(1):
            for number, row in enumerate(parts[part](given)):
                cells = [f"{cell:.2f}" if isinstance(cell, float) else str(cell) for cell in row]
                print(f"| {' | '.join(cells)} |", flush=True)
                print("|---" * len(row) + "|\n" if not number else "", end="")
        print()


if __name__ == "__main__":
    main()
