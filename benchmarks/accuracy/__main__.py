"""Run firstcause and its peers on every family of tables, then print the comparison.

Each finished run is stored, so the same command resumes after an interruption.
"""

import argparse
import sys
from collections.abc import Sequence
from pathlib import Path

from benchmarks.accuracy.calibration import plot
from benchmarks.accuracy.cases import public_files
from benchmarks.accuracy.changes import CHANGED_FAMILY, CHANGED_TABLES, CHANGES, LOGGED_FAMILIES
from benchmarks.accuracy.families import FAMILIES, GROUPS, Family, choose
from benchmarks.accuracy.ours import OURS
from benchmarks.accuracy.peers import PEERS
from benchmarks.accuracy.records import Record, Store
from benchmarks.accuracy.report import all_scores, leading_method, report
from benchmarks.accuracy.rows import Row
from benchmarks.accuracy.running import Runner
from benchmarks.accuracy.tuning import tuning_tables
from firstcause import InputError
from firstcause.cli.terminal import progress_bar, remark
from firstcause.core.files import atomic_path

FIRST_SEED = 1000
"""Every method, ours and the peers', was tuned on seeds below this one."""
METHODS = (*OURS, *PEERS)
_RESULTS = Path(__file__).parent.parent / "results" / "accuracy"


def main(arguments: Sequence[str] | None = None) -> int:
    options = _parse(arguments)
    families = choose(options.families)
    seeds = range(options.first_seed, options.first_seed + options.tables)
    store = Store(options.out)
    try:
        if not options.report_only:
            _run(options, families, seeds, store)
        _publish([Row.load(store, family, seeds) for family in families], store, seeds)
    except InputError as error:
        remark("error", error.for_command)
        return 2
    except KeyboardInterrupt:
        remark("note", "Stopped. The same command, without --redo, goes on from here.")
        return 130
    return 0


def _parse(arguments: Sequence[str] | None) -> argparse.Namespace:
    parser = argparse.ArgumentParser("python -m benchmarks.accuracy", description=__doc__)
    add = parser.add_argument
    add("--data", type=Path, metavar="DIR", help="holds networks/ and the real data sets")
    for flag, names in (("--families", (*GROUPS, *FAMILIES)), ("--methods", METHODS)):
        add(flag, nargs="+", choices=names, default=names, metavar="NAME", help=", ".join(names))
    add("--tables", type=int, default=25, metavar="N", help="tables a family (default: 25)")
    add("--first-seed", type=int, default=FIRST_SEED, metavar="N", help="default: %(default)s")
    add("--out", type=Path, default=_RESULTS, metavar="DIR", help="where the records are kept")
    add("--jobs", type=int, default=1, metavar="N", help="processes, or -1 for every core")
    add("--scheduler", metavar="ADDRESS", help="a Dask scheduler whose workers have one thread")
    mode = parser.add_mutually_exclusive_group().add_argument
    mode("--redo", nargs="+", choices=METHODS, metavar="METHOD", help="run only these, afresh")
    mode("--report-only", action="store_true", help="run nothing, and print what is stored")
    options = parser.parse_args(arguments)
    if options.tables < 1 or options.first_seed < 0:
        parser.error("--tables must be at least 1, and --first-seed at least 0")
    return options


def _run(options: argparse.Namespace, families: list[Family], seeds: range, store: Store) -> None:
    for family in families:
        public_files(family, options.data)
    methods = options.redo or options.methods
    ours = [method for method in OURS if method in methods]
    for family in families if options.redo else ():
        for method in methods:
            store.forget(family.name, family.seeds(seeds), method)
            if method in PEERS and (tuning := tuning_tables(method, family))[0] is family:
                store.forget(family.name, tuning[1], method)
    with progress_bar() as bar:
        runner = Runner(store, options.data, options.jobs, options.scheduler, bar)
        for family in families:
            runner.run_ours(family, family.seeds(seeds), ours)
            for change in CHANGES if family.name == CHANGED_FAMILY else ():
                runner.run_ours(family, seeds[:CHANGED_TABLES], ours, change)
            if family.name in LOGGED_FAMILIES:
                runner.run_ours(family, family.seeds(seeds), ours, "logs")
        for peer in (peer for peer in PEERS if peer in methods):
            for family in families:
                runner.run_peer(family, family.seeds(seeds), peer)


def _publish(rows: list[Row], store: Store, seeds: range) -> None:
    if not any(records for row in rows for records in row.records.values()):
        raise InputError(f"{store.folder} holds no such runs yet. Leave out --report-only.")
    print(report(rows, store, seeds))
    with atomic_path(store.folder / "scores.csv") as scratch:
        all_scores(rows).to_csv(scratch, index=False)
    groups: dict[str, list[Record]] = {}
    for row in rows:
        for record in row.records[leading_method(rows)]:
            title = "Real data" if row.family.is_real else "Simulated tables"
            groups.setdefault(title, []).append(record)
    if groups:
        plot(groups, store.folder / "calibration.png")
    remark("note", f"Every record and score is in {store.folder}.")


if __name__ == "__main__":
    sys.exit(main())
