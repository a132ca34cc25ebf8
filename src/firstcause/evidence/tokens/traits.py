"""What kind of column each node is, and how large the table is."""

import numpy as np

from firstcause.evidence.dataset.basis import WIDTH
from firstcause.evidence.scores.plain import PlainModels
from firstcause.evidence.statistics import Statistics
from firstcause.evidence.tokens.scales import Named


def trait_tokens(models: PlainModels) -> Named:
    statistics = models.statistics
    dataset, moments, nodes = statistics.dataset, statistics.moments, statistics.nodes
    counts = [dataset.counts[node] if len(dataset.counts[node]) else np.ones(1) for node in nodes]
    totals = np.array([each.sum() for each in counts])
    commonest = np.array([each.max() for each in counts]) / totals
    ends = np.array([max(each[0], each[-1]) for each in counts]) / totals
    nominal = dataset.nominal[nodes]
    pooled, values = moments.within + moments.between, np.arange(len(nodes)) * WIDTH
    recorded = np.array([_recorded(statistics, node) for node in nodes])
    n_rows = models.tempering * moments.n_rows
    return {
        "nominal": nominal,
        "counted": models.counts.counted >= 0,
        "values": np.log(np.minimum([len(each) for each in counts], 100)) / 2 - 1,
        "commonest value": 2 * commonest,
        "rarity": -np.log(1.001 - commonest) / 2,
        "floor or ceiling": 2 * ends * ~nominal,
        "categories nested in batches": [_nested(statistics, node) for node in nodes],
        "unlike its normal score": np.log1p(
            50 * abs(pooled[values, values] - pooled[values, values + 1])
        )
        * ~nominal
        / 2,
        "missing": 2 * np.sqrt(1 - recorded @ moments.rows / moments.n_rows),
        "missing in one group": 2 * (1 - recorded.min(axis=1)),
        "memory": 2 * dataset.memory[nodes],
        "long memory": -np.log(1.001 - dataset.memory[nodes].clip(0, 1)) / 2,
        "rows": np.log(n_rows / 1500) / 2,
        "batches": np.log(min(moments.n_batches, 1000) / 5) / 2,
        "groups": np.log(len(moments.rows) / 4),
        "rows a batch": np.log(n_rows / moments.n_batches / 200) / 2,
        "rows in the smallest group": np.log(models.tempering * moments.rows.min() / 200) / 2,
        "variables": np.log(min(len(dataset.columns), 150) / 8),
        "outliers": 4 * np.sqrt(max(models.covariances.outlier_share, 0)),
    }


def _recorded(statistics: Statistics, node: int) -> list[float]:
    """The share of each group's cells that hold a value."""
    dataset = statistics.dataset
    if dataset.columns[node].n_observed == dataset.n_rows:
        return [1.0] * len(statistics.groups)
    shares = dataset.batches.means(dataset.columns[node].observed * 1.0)
    return list((statistics.membership @ shares / statistics.moments.rows).clip(0, 1))


def _nested(statistics: Statistics, node: int) -> float:
    """The share of a nominal node's categories that occur in one batch only, as subjects do."""
    dataset = statistics.dataset
    if not dataset.nominal[node] or dataset.degrees[node] <= WIDTH:
        return 0.0
    codes, batch = dataset.columns[node].with_groups(dataset.batches.of_row)
    categories = np.unique(codes * np.intp(len(dataset.batches)) + batch) // len(dataset.batches)
    return float(np.mean(np.unique(categories, return_counts=True)[1] == 1))
