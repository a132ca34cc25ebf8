"""The sentences that go with an answer: doubts, and how the data were handled."""

import numpy as np

from firstcause.core.table import Table
from firstcause.core.text import in_words
from firstcause.discovery.roles import Verdict
from firstcause.evidence.dataset.dataset import Dataset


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
    if method == "dynamics" and len(table.batch_names) == 1:
        doubts.append(
            "With one batch, the method dynamics can tell no direction. Use the method auto, or "
            "name the column of sites, runs or experiments with --batch."
        )
    elif method == "dynamics":
        doubts.append(
            "The method dynamics assumes that every other mechanism changes between batches. A "
            "child whose mechanism does not will pass for a parent; the method auto tests for that."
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
    column = table.columns[table.index(target)]
    n_rows = table.n_rows
    if column.n_observed < n_rows and column.observed[dataset.rows].all():
        n_rows = column.n_observed
        notes.append(f"Left out the {table.n_rows - n_rows:,} rows that have no {target}.")
    capped = max_rows is not None and max_rows < n_rows
    if capped or (table.series is None and dataset.n_rows < n_rows):
        how = "spread evenly" if table.series is None else "the last of each batch"
        notes.append(
            f"Graphs were compared on {dataset.n_rows:,} of the {n_rows:,} rows, {how}; "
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
    per_batch = [name for name in verdict.variables if _is_per_batch(dataset, dataset.index(name))]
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


def _is_per_batch(dataset: Dataset, index: int) -> bool:
    if (
        len(dataset.counts[index]) > len(dataset.batches)
        or 2 * len(dataset.batches) > dataset.n_rows
    ):
        return False
    values, batch = dataset.columns[index].with_groups(dataset.batches.of_row)
    return not np.any(np.diff(values)[np.diff(batch) == 0])
