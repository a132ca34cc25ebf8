"""Warnings for when the method's assumptions look strained."""

import numpy as np

from firstcause.discovery.evidence import Evidence
from firstcause.discovery.graphs import MOST_PARENTS
from firstcause.discovery.sample import Floats, Mask, Sample, cells_of
from firstcause.discovery.scores.family import Parents
from firstcause.discovery.scores.features import standardise
from firstcause.discovery.scores.local import LocalScores
from firstcause.discovery.scores.mechanisms import by_frequency
from firstcause.discovery.screening import MOST_CANDIDATES
from firstcause.text import in_words

_FEW_ROWS = 100
_FEWEST_TO_CHECK = 30
_NOTICEABLE = 0.2
"""A correlation between residuals that is worth a warning, if it is also significant."""
_ROWS_A_CELL = 5


def check(evidence: Evidence, changed_in: list[str]) -> list[str]:
    """`changed_in` names the batches in which the target's own mechanism differs."""
    graphs, (target, *_) = evidence.graphs, evidence.names
    warnings = []
    if changed_in:
        everywhere = len(changed_in) == len(graphs.scores.sample.batches)
        where = "from batch to batch" if everywhere else f"in {in_words(changed_in)}"
        warnings.append(
            f"No set of parents makes {target} invariant: its own mechanism differs {where}. "
            "Something unrecorded acts on it there, or the model misses the shape of its response."
        )
    leaning = evidence.average.leaning
    if tentative := [evidence.names[n] for n in np.flatnonzero(leaning[0] + leaning[:, 0] > 0.25)]:
        warnings.append(
            f"For {in_words(tentative)}, the direction of the link with {target} is tentative. "
            "Both ends change in every batch, so it rests on how the batches resemble each other."
        )
    if evidence.crowded:
        warnings.append(
            f"More columns seem linked to {target} than the cap of {MOST_CANDIDATES} candidates, "
            "so a weak parent may be missing. Drop columns known to be effects with --ignore."
        )
    if evidence.average.best[0].bit_count() >= MOST_PARENTS:
        warnings.append(f"{target} reached the cap of {MOST_PARENTS} parents, and may have more.")
    if evidence.siblings:
        names = in_words(evidence.siblings)
        warnings.append(
            f"Left undecided: {names}. Causes shared with {target} fix nearly all of each, and no "
            "batch moves the rest, so a direct effect cannot be told from shared noise."
        )
    parents = graphs.parents(evidence.average.best[0])
    return warnings + _check_fit(graphs.scores, graphs.columns[0], parents)


def _check_fit(scores: LocalScores, target: int, parents: Parents) -> list[str]:
    sample, name = scores.sample, scores.sample.names[target]
    rows = scores.observed((target, *parents))
    n_rows = int(rows.sum())
    warnings = []
    if n_rows < _FEW_ROWS:
        warnings.append(f"Only {n_rows} rows bear on {name}, so only strong causes can show.")
    if n_rows < _FEWEST_TO_CHECK:
        return warnings
    if scores.is_table((target, *parents)):
        residual, n_cells = _table_residual(sample, target, parents, rows)
        if n_rows < _ROWS_A_CELL * n_cells:
            warnings.append(
                f"The model of {name} fits poorly: its parents take {n_cells} combinations in "
                f"{n_rows} rows. Merge categories or add rows."
            )
    else:
        residual = scores.regressions.fit(target, parents, rows).residual
        if _is_noticeable(likeness := _neighbour_likeness(sample, parents, rows, residual), n_rows):
            warnings.append(
                f"The model of {name} fits badly: rows with similar parents have similar errors "
                f"(correlation {likeness:.2f}). Another column may be named only because it fills "
                "that gap. Add the missing term as a column, or transform the target."
            )
    if _is_noticeable(abs(lag := _autocorrelation(sample, rows, residual)), n_rows):
        warnings.append(
            f"Rows within a batch are autocorrelated (lag 1: {lag:.2f} in what the parents leave "
            f"of {name}), so probabilities and intervals are too certain. If the rows are a time "
            "series, thin them or average them in blocks. If they are only sorted, ignore this."
        )
    return warnings


def _is_noticeable(correlation: float, n_rows: int) -> bool:
    return correlation > max(_NOTICEABLE, 4 / n_rows**0.5)


def _table_residual(
    sample: Sample, target: int, parents: Parents, rows: Mask
) -> tuple[Floats, int]:
    codes = sample.columns[target].values
    event = codes[rows] == by_frequency(codes, sample.batches)[0]
    cell = cells_of(
        [np.zeros(len(event), np.intp), *(sample.columns[p].values[rows] for p in parents)]
    )
    return event - (np.bincount(cell, event) / np.bincount(cell))[cell], int(cell.max()) + 1


def _autocorrelation(sample: Sample, rows: Mask, residual: Floats) -> float:
    batches = sample.batches.select(rows)
    order = np.lexsort((sample.rows[rows], batches.of_row))
    # Centring a short batch would itself make neighbours disagree.
    long = np.repeat(batches.sizes >= _FEWEST_TO_CHECK, batches.sizes)
    centred = batches.centre(residual)[order] * long
    same_batch = np.diff(batches.of_row) == 0
    return float((centred[1:] * centred[:-1]) @ same_batch / (centred @ centred + 1e-300))


def _neighbour_likeness(sample: Sample, parents: Parents, rows: Mask, residual: Floats) -> float:
    """The correlation of each residual with that of the nearest row in the space of parents."""
    from scipy.spatial import KDTree

    axes = []
    for column in (sample.columns[parent] for parent in parents):
        values = column.values[rows]
        axes += (
            [standardise(values)]
            if column.is_numeric
            else [3.0 * (values == v) for v in np.unique(values)]
        )
    if not axes:
        return 0.0
    points, cell = np.unique(np.stack(axes, axis=1), axis=0, return_inverse=True)
    if len(points) < _FEWEST_TO_CHECK:
        return 0.0
    size = np.bincount(cell)
    total = np.bincount(cell, residual)
    nearest = KDTree(points).query(points, k=2)[1][:, 1]
    twins = (total[cell] - residual) / np.maximum(size[cell] - 1, 1)
    beside = np.where(size[cell] > 1, twins, (total / size)[nearest][cell])
    return float(residual @ beside / (residual @ residual + 1e-300))
