"""The sentences that go with an answer: advice, doubts, and how the data were handled."""

import numpy as np

from firstcause.core.table import Table
from firstcause.core.text import in_words
from firstcause.discovery.roles import Verdict
from firstcause.evidence.dataset.dataset import Dataset

_SURELY_LINKED = 0.75


def advise(
    target: str, verdict: Verdict, shifts: dict[str, list[str]], n_batches: int
) -> list[str]:
    """What more data would settle the undecided columns."""
    alike = {name for group in verdict.indistinguishable for name in group}
    unoriented: list[str] = []
    faint: list[str] = []
    for name, variable in sorted(verdict.variables.items()):
        if variable.role == "undecided" and name not in alike:
            p_parent, p_child = variable.p_parent, variable.p_child
            linked = p_parent is None or p_child is None or p_parent + p_child >= _SURELY_LINKED
            # Time orients a delayed link, so only its presence can be in doubt.
            (unoriented if linked and not variable.lag else faint).append(name)
    advice = []
    if unoriented:
        why = "No batch clearly changes one end of the link without the other"
        if n_batches == 1:
            why = "There is only one batch"
        elif not any(shifts.values()):
            why = "The batches do not differ"
        advice.append(
            f"{why}, so the direction between {target} and {in_words(unoriented)} stays open. "
            f"Add a batch in which {'it' if len(unoriented) == 1 else 'each'} is set or pushed "
            f"to other values while nothing acts on {target} directly."
        )
    if faint:
        advice.append(
            f"The link from {in_words(faint)} is in doubt. A batch in which "
            f"{'it' if len(faint) == 1 else 'each'} is set by hand, or more rows, would settle it."
        )
    advice += [
        f"Add a batch in which {in_words(group)} move apart." for group in verdict.indistinguishable
    ]
    return advice


def describe_doubts(verdict: Verdict, method: str, table: Table) -> list[str]:
    doubts = [
        f"{in_words(group)} are near-duplicates and cannot be told apart."
        for group in verdict.indistinguishable
    ]
    doubts += [
        f"{parent} is a near-duplicate of {in_words(others)}. The data prefer {parent}, but only "
        "the small gap between them tells them apart."
        for parent, others in verdict.rivals.items()
    ]
    if len(table.batch_names) == 1 and (table.times is None or method == "dynamics"):
        doubts.append(
            "All rows are in one batch, so few directions can be told. If the data came in sites, "
            "runs or experiments, name that column with --batch."
        )
    elif method == "dynamics":
        doubts.append(
            "Algorithm 1 alone assumes that every other mechanism changes between batches. A child "
            "whose mechanism does not will pass for a parent; the method auto tests for that."
        )
    return doubts


def describe_handling(
    table: Table,
    dataset: Dataset,
    verdict: Verdict,
    target: str,
    n_left_out: int,
    max_rows: int | None,
) -> list[str]:
    """How the evidence step took the rows and columns. It left out `n_left_out` batches in turn."""
    notes = []
    if max_rows is not None and max_rows < table.n_rows:
        how = "spread evenly" if table.series is None else "the last of each batch"
        notes.append(
            f"Graphs were compared on {dataset.n_rows:,} of the {table.n_rows:,} rows, {how}; "
            "effects use all of them. --max-rows sets that number."
        )
    for names in dataset.members:
        if len(names) > 1 and target in names:
            notes.append(
                f"{in_words(names)} spell out one variable, so the answer gives that variable's "
                "causes, and none of them counts as a cause of another."
            )
        elif len(names) > 1:
            notes.append(f"{in_words(names)} spell out one variable, and share one role.")
    per_batch = [name for name in verdict.variables if _is_per_batch(dataset, dataset.place(name))]
    if per_batch:
        notes.append(
            f"Constant within each batch, and so judged on only {len(dataset.batches):,} points: "
            f"{in_words(per_batch)}."
        )
    retested = any(variable.stable is not None for variable in verdict.variables.values())
    if retested and n_left_out < len(dataset.batches):
        notes.append(
            f"Parents were retested without each of the {n_left_out} most telling batches, of "
            f"{len(dataset.batches):,}."
        )
    return notes


def _is_per_batch(dataset: Dataset, place: int) -> bool:
    if (
        len(dataset.counts[place]) > len(dataset.batches)
        or 2 * len(dataset.batches) > dataset.n_rows
    ):
        return False
    values, batch = dataset.columns[place].with_groups(dataset.batches.of_row)
    return not np.any(np.diff(values)[np.diff(batch) == 0])
