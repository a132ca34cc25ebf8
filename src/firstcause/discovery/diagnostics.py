"""Warnings about what strains an answer. They read the posterior and never change it."""

import numpy as np

from firstcause.core.arrays import Indices
from firstcause.core.table import Table
from firstcause.core.text import in_words
from firstcause.evidence.dataset.dataset import Dataset
from firstcause.evidence.evidence import Evidence
from firstcause.evidence.lags import LaggedEvidence
from firstcause.evidence.screening import MOST_CANDIDATES

_FEW_ROWS = 100
_NOTICEABLE_MEMORY = 0.2
_JUMP = 4.0
"""In robust standard deviations."""
_FEWEST_JUMPING = 3


def diagnose(
    dataset: Dataset,
    evidence: Evidence | LaggedEvidence,
    target: str,
    changed_in: list[str],
) -> list[str]:
    """`changed_in` names the batches in which the target's own mechanism differs."""
    index, posterior = dataset.index(target), evidence.posterior
    warnings = []
    if changed_in:
        everywhere = len(changed_in) == len(dataset.batches)
        some = f"in batch{'es' * (len(changed_in) > 1)} {in_words(changed_in)}"
        warnings.append(
            f"{target}'s own mechanism differs {'from batch to batch' if everywhere else some}. "
            "Something unrecorded acts on it there, or the model misses the shape of its response."
        )
    if evidence.crowded:
        warnings.append(
            f"More columns seem linked to {target} than the cap of {MOST_CANDIDATES} candidates, "
            "so a weak parent may be missing. Drop columns known to be effects with --ignore."
        )
    if (n_rows := dataset.columns[index].n_observed) < _FEW_ROWS:
        warnings.append(f"Only {n_rows} rows bear on {target}, so only strong causes can show.")
    likely = posterior.nodes[posterior.edges[:, posterior.node(index)] > 0.5]
    if odd := [each for each in (index, *likely.tolist()) if each in posterior.unusual]:
        names = [target if each == index else dataset.columns[each].name for each in odd]
        warnings.append(
            f"The data on {in_words(names)} are unlike any table that the model was trained on, "
            f"above all in the statistic '{posterior.unusual[odd[0]]}'. Trust the probabilities "
            "less, and look at those columns for faults."
        )
    return warnings


def describe_memory(table: Table, target: str, dataset: Dataset | None = None) -> list[str]:
    """A warning if rows depend on their neighbours, and the table has no time to allow for it.

    `dataset` shows what is left of that within subjects.
    """
    memory = table.memory.get(target)
    if dataset is not None and table.subjects is not None and table.times is None:
        within = dataset.memory[dataset.index(target)]
        memory = within if within > _NOTICEABLE_MEMORY else None
    if memory is None:
        return []
    return [
        f"Rows within a batch are autocorrelated (lag 1: {memory:.2f} in {target}), as in a time "
        "series or repeated measures. The intervals are widened for that, but a shared drift can "
        "still pass for a cause. Name the column that orders the rows with --time"
        f"{', or the one that groups them with --subject' * (table.subjects is None)}."
    ]


def describe_jumps(dataset: Dataset, source_rows: Indices | None) -> list[str]:
    """A warning of the rows in which most numeric columns are extreme at once.

    `source_rows` are the positions in the source of the table's rows, unless it holds them all.
    """
    numeric = [index for index, column in enumerate(dataset.columns) if column.is_numeric]
    if len(numeric) < _FEWEST_JUMPING:
        return []
    jumps = np.zeros(dataset.n_rows, np.intp)
    for index in numeric:
        distance = np.abs(dataset.batches.centre(dataset.basis[index, 0]))
        # Four fifths of a normal sample lie within 1.28 standard deviations.
        sample = np.sort(distance[dataset.sample])
        jumps += distance > _JUMP * sample[len(sample) * 4 // 5] / 1.28 + 1e-3
    rows = np.sort(dataset.rows[jumps >= max(_FEWEST_JUMPING, len(numeric) / 2)])
    if not len(rows):
        return []
    numbers = [f"{row + 1}" for row in (rows if source_rows is None else source_rows[rows])]
    return [
        f"Most numeric columns jump at once in data row{'s' * (len(rows) > 1)} "
        f"{in_words(numbers, most=20)}. If that is a fault of recording, remove such rows."
    ]
