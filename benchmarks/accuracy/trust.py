"""How far our answers can be relied on, and what the transformer adds to them."""

from collections.abc import Sequence

from benchmarks.accuracy.calibration import chances
from benchmarks.accuracy.changes import CHANGED_FAMILY, CHANGED_TABLES, CHANGES, changed_label
from benchmarks.accuracy.markdown import table
from benchmarks.accuracy.ours import OURS
from benchmarks.accuracy.records import Record, Store
from benchmarks.accuracy.rows import Row
from benchmarks.accuracy.scoring import score

SURE = 0.9


def reliance(rows: Sequence[Row]) -> str:
    """The goals are at most 5% of runs with a wrong name, and 95% right among the sure."""
    groups = {
        "Simulated, with a goal": [r for r in rows if not r.family.is_real and r.family.has_goal],
        "Simulated, all": [row for row in rows if not row.family.is_real],
        "Real": [row for row in rows if row.family.is_real],
    }
    lines = []
    for title, group in groups.items():
        for method in OURS:
            records = [record for row in group for record in row.records[method]]
            if (found := score(records)) is None:
                continue
            runs = sum(len(record.truth) for record in records)
            columns = chances(records)
            sure = columns["is_parent"][columns["p_parent"] >= SURE]
            wrong = _count(round(found.wrong_runs * runs), runs)
            lines.append([title, method, wrong, _count(int(sure.sum()), len(sure))])
    header = ["Rows", "Method", "Runs that name a non-parent", f"Parents among p_parent >= {SURE}"]
    return table(header, lines)


def transformer_gain(rows: Sequence[Row]) -> str:
    """The families in which `auto` and `evidence` ever name different parents, and the total."""
    lines, total = [], [0, 0, 0, 0]
    for row in rows:
        plain = {record.seed: record for record in row.records["evidence"]}
        counts = [0, 0, 0, 0]
        for record in row.records["auto"]:
            for target in record.answers if record.seed in plain else ():
                before, after = _mistakes(plain[record.seed], target), _mistakes(record, target)
                outcome = (
                    True,
                    before != after,
                    len(after) < len(before),
                    len(after) > len(before),
                )
                counts = [count + one for count, one in zip(counts, outcome, strict=True)]
        total = [a + b for a, b in zip(total, counts, strict=True)]
        if counts[1]:
            lines.append([row.family.title, *map(str, counts)])
    if total[0]:
        lines.append(["All families", *map(str, total)])
    return table(["Family", "Runs", "Parents differ", "auto is better", "auto is worse"], lines)


def steadiness(store: Store, seeds: range) -> str:
    """How many tables get other parents, and how many another boundary, after each change."""
    lines = []
    for method in OURS:
        first = {r.seed: r for r in store.load_all(CHANGED_FAMILY, seeds[:CHANGED_TABLES], method)}
        cells = []
        for change in CHANGES:
            pairs = [
                (answer, first[record.seed].answers[target])
                for record in store.load_all(CHANGED_FAMILY, first, changed_label(method, change))
                for target, answer in record.answers.items()
            ]
            parents = sum(one.parents != other.parents for one, other in pairs)
            boundary = sum(one.boundary != other.boundary for one, other in pairs)
            cells.append(f"{parents} / {boundary} of {len(pairs)}" if pairs else "")
        if any(cells):
            lines.append([method, *cells])
    return table(["Method", "Row order", "Column order", "Category names", "Seed"], lines)


def _mistakes(record: Record, target: str) -> set[str]:
    return set(record.answers[target].parents) ^ set(record.truth[target].parents)


def _count(part: int, whole: int) -> str:
    return f"{part} of {whole} ({part / whole:.1%})" if whole else ""
