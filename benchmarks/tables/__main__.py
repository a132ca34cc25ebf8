"""Count the certain causes and non-causes that each method names on ordinary real tables.

python -m benchmarks.tables DIR [PART...]
"""

import argparse
import warnings
from collections import defaultdict
from collections.abc import Callable
from functools import partial
from pathlib import Path

import numpy as np
from threadpoolctl import threadpool_limits

from benchmarks.accuracy.markdown import table as markdown
from benchmarks.tables import ours
from benchmarks.tables.peers import peer_claims, regression_claims
from benchmarks.tables.truth import RealTable, load_tables

METHODS: dict[str, Callable[[RealTable], ours.Claims]] = {
    "unaided": ours.unaided,
    "order": ours.with_order,
    "answers": ours.with_answers,
    "regression": regression_claims,
    "flop": partial(peer_claims, peer="flop"),
    "boss": partial(peer_claims, peer="boss"),
}
_NULL_DRAWS = 4
_CLEAR_T = 3.1


def compare(tables: list[RealTable], parts: list[str], each: bool) -> None:
    totals: dict[str, np.ndarray] = defaultdict(lambda: np.zeros(2, int))
    for table in tables:
        claims = {row: named for part in parts for row, named in METHODS[part](table).items()}
        for row, named in claims.items():
            totals[row] += table.count(named)
        if each:
            print(table.name, len(table.causes), {r: table.count(n) for r, n in claims.items()})
    causes = sum(len(table.causes) for table in tables)
    lines = [
        [row, f"{right}", f"{wrong}", f"{right / max(right + wrong, 1):.0%}"]
        for row, (right, wrong) in totals.items()
    ]
    print(markdown(["Claims", f"Causes, of {causes}", "Non-causes", "Right"], lines))


def check_decoys(tables: list[RealTable]) -> None:
    rng = np.random.default_rng(1000)
    found = [ours.linked_decoys(table, rng) for table in tables]
    for kind in ("shuffled", "noisy"):
        linked = [each[kind] for each in found if kind in each]
        print(f"A {kind} copy of a cause is linked in {sum(linked)} of {len(linked)} tables.")


def check_randomised(tables: list[RealTable]) -> None:
    rng = np.random.default_rng(1000)
    null = [ours.randomised(table, 0, rng) for table in tables * _NULL_DRAWS]
    clear = [ours.randomised(table, _CLEAR_T, rng) for table in tables]
    named, likely = (
        [p >= 0.75 for p in null if p is not None],
        [p > 0.5 for p in clear if p is not None],
    )
    print(f"A randomised column with no effect is named in {sum(named)} of {len(named)} runs.")
    print(f"One with t = {_CLEAR_T} is a likely parent in {sum(likely)} of {len(likely)}.")


def main() -> None:
    checks = {"decoys": check_decoys, "randomised": check_randomised}
    parser = argparse.ArgumentParser("python -m benchmarks.tables", description=__doc__)
    parser.add_argument("data", type=Path, metavar="DIR", help="holds tables/NAME/truth.json")
    parser.add_argument("parts", nargs="*", metavar="PART", help=", ".join([*METHODS, *checks]))
    parser.add_argument("--each", action="store_true", help="print every table's counts too")
    options = parser.parse_args()
    parts, tables = options.parts or [*METHODS, *checks], load_tables(options.data)
    if unknown := set(parts) - {*METHODS, *checks}:
        parser.error(f"there is no part called {min(unknown)}")
    if not tables:
        parser.error(f"{options.data} holds no tables/NAME/truth.json")
    if methods := [part for part in parts if part in METHODS]:
        compare(tables, methods, options.each)
    for part in filter(checks.__contains__, parts):
        checks[part](tables)


if __name__ == "__main__":
    with threadpool_limits(1), warnings.catch_warnings(action="ignore"):
        main()
