"""How far our answers can be relied on, and what Algorithm 1 adds to them."""

from collections.abc import Mapping, Sequence
from statistics import fmean

from benchmarks.accuracy.calibration import reliability
from benchmarks.accuracy.changes import (
    CHANGED_FAMILY,
    CHANGED_TABLES,
    CHANGES,
    LOGGED_FAMILIES,
    changed_label,
)
from benchmarks.accuracy.families import GROUPS
from benchmarks.accuracy.markdown import figure, table
from benchmarks.accuracy.ours import OURS
from benchmarks.accuracy.records import Answer, Record, Store
from benchmarks.accuracy.rows import Row
from benchmarks.accuracy.scoring import LIKELY, SURE, Score, chances, rand_indices, score

_HEADER = [
    "F1",
    "Likely F1",
    "Average precision",
    f"Runs with a wrong cause at {SURE}",
    f"Right among claims at {SURE}",
]


def pooled(rows: Sequence[Row], titles: Mapping[str, str]) -> str:
    """Each group's families together, for each method that was run on all of them."""
    lines = []
    for group in GROUPS:
        members = [row for row in rows if row.family.group == group and row.scores]
        for method, title in titles.items() if members and group != "checks" else ():
            found = score([record for row in members for record in row.records[method]])
            if found and all(method in row.scores for row in members):
                wrong = _count(round(found.wrong_runs * found.runs), found.runs)
                lines.append([group, title, str(found.tables), wrong, *_cells(found)])
    return table(["Families", "Method", "Tables", "Runs that name a non-parent", *_HEADER], lines)


def reliance(rows: Sequence[Row], method: str) -> str:
    """What `method`'s probabilities are worth in each family."""
    lines = [[r.family.title, *_cells(r.scores[method])] for r in rows if method in r.scores]
    return table(["Family", *_HEADER], lines)


def calibration(rows: Sequence[Row], method: str) -> str:
    """Over all simulated tables. A positive error means that `p_parent` is too high."""
    records = [record for row in rows if not row.family.is_real for record in row.records[method]]
    lines = [
        [
            f"{one.tenth / 10:.1f} to {(one.tenth + 1) / 10:.1f}",
            f"{one.columns:,}",
            f"{one.said:.2f}",
            f"{one.share:.2f} ({one.low:.2f} to {one.high:.2f})",
            f"{one.error:+.2f}",
        ]
        for one in reliability(chances(records)).itertuples()
    ]
    return table(["p_parent", "Columns", "Mean", "Share that are parents", "Error"], lines)


def checks(rows: Sequence[Row], store: Store, method: str) -> str:
    """The families that ask something other than which columns are parents."""
    lines = []
    for row in rows:
        family, records = row.family, row.records[method]
        if indices := rand_indices(records):
            found = f"{fmean(indices):.2f} (lowest {min(indices):.2f})"
            lines.append([family.title, "Adjusted Rand index", found])
        if family.name == "random-labels" and records:
            sure = chances(records).groupby("table")["p_parent"].max() >= SURE
            lines.append(
                [family.title, f"Runs with any cause at {SURE}", _count(sure.sum(), len(sure))]
            )
        if family.name in LOGGED_FAMILIES:
            first = {record.seed: record for record in records}
            outcomes = [
                flipped
                for record in store.load_all(family.name, first, changed_label(method, "logs"))
                for target, answer in record.answers.items()
                for flipped in flips(first[record.seed].answers[target], answer)
            ]
            if outcomes:
                lines.append(
                    [
                        family.title,
                        "Sure arrows that logs flip",
                        _count(sum(outcomes), len(outcomes)),
                    ]
                )
    return table(["Family", "Figure", "Result"], lines)


def flips(one: Answer, other: Answer) -> list[bool]:
    """For each link whose way is sure in either answer, whether the other favours its reverse."""
    flipped: dict[str, bool] = {}
    for sure, rival in ((one, other), (other, one)):
        for way, reverse in ((sure.p_parent, rival.p_child), (sure.p_child, rival.p_parent)):
            for name in (name for name, chance in way.items() if chance >= SURE):
                flipped[name] = flipped.get(name, False) or reverse.get(name, 0.0) > LIKELY
    return list(flipped.values())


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


def _cells(found: Score) -> list[str]:
    return [
        *map(figure, (found.f1, found.likely_f1, found.average_precision)),
        _count(found.sure_wrong_runs, found.runs),
        _count(found.sure_right, found.sure_claims),
    ]


def _count(part: int | None, whole: int | None) -> str:
    if part is None:
        return ""
    return f"{part} of {whole} ({part / whole:.1%})" if whole else "0 of 0"
