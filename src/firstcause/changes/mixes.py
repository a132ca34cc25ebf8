"""A variable with many classes as a few signals, which stand for it as a cause and as an effect.

The first signal is each class's change in frequency, s(c) = (p_new(c) - p_old(c)) / p(c). The mean
of any function of the class changes by its covariance with s, so a regression on s predicts how far
the mix moves any other column. Then come an indicator of classes that the baseline lacks, and the
class means of the columns that depend most on the class. No row has a part in its own signals.
"""

from collections.abc import Sequence

import numpy as np
from scipy.special import chdtrc

from firstcause.core.arrays import Floats, Indices, Mask

_MOST_ENCODED = 4
_LEAST_EXPLAINED = 0.01


def summarise_mix(codes: Indices, n_baseline: int, others: Sequence[Floats]) -> list[Floats]:
    """`codes` and each of `others` have the baseline's rows first. A missing cell gives NaN."""
    known, old = codes >= 0, np.arange(len(codes)) < n_baseline
    codes = np.where(known, codes, codes.max() + 1)
    before, after = (_others_in_class(codes, known & part) for part in (old, ~old))
    n_before, n_after = ((known & part).sum() - part for part in (old, ~old))
    pooled = (before + after + 1) / known.sum()
    found = [(after / np.maximum(n_after, 1) - before / n_before) / pooled]
    if not before[known & ~old].all():
        found.append((before == 0) * 1.0)
    encoded = [_class_means(codes, each, known & old & ~np.isnan(each)) for each in others]
    # These are standard scores, so the variance is the share of its column that the class explains.
    encoded = [each for each in encoded if each[old].var() > _LEAST_EXPLAINED]
    encoded.sort(key=lambda each: -each[old].var() - (each[~old].mean() - each[old].mean()) ** 2)
    return [np.where(known, each, np.nan) for each in (*found, *encoded[:_MOST_ENCODED])]


def changed_within(codes: Indices, groups: Indices, changed: Mask) -> bool:
    """Pearson's test, at 1%, of whether the mix of `codes` changed inside the `groups`."""
    _, first, codes = np.unique(codes, return_index=True, return_inverse=True)
    rate = (np.bincount(groups, changed) / np.bincount(groups).clip(1))[groups[first]]
    sizes, free = np.bincount(codes), (rate > 0) & (rate < 1)
    squares = (np.bincount(codes, changed) - sizes * rate)[free] ** 2
    degrees = free.sum() - len(np.unique(groups[first][free]))
    statistic = np.sum(squares / (sizes * rate * (1 - rate))[free])
    return bool(degrees and chdtrc(degrees, statistic) < 0.01)


def _others_in_class(codes: Indices, values: Floats | Mask) -> Floats:
    """For each row, the sum of `values` over the other rows of its class."""
    return np.asarray(np.bincount(codes, values)[codes] - values)


def _class_means(codes: Indices, values: Floats, used: Mask) -> Floats:
    """The standard score of each row's class in the `used` rows, shrunk by empirical Bayes."""
    if not used.any() or not (spread := values[used].std()):
        return np.zeros(len(codes))
    scores = np.where(used, (values - values[used].mean()) / spread, 0)
    sums, counts = _others_in_class(codes, scores), _others_in_class(codes, used)
    between = np.clip(scores @ sums / max(float(counts[used].sum()), 1), 1e-6, 1 - 1e-6)
    return np.asarray(sums / (counts + (1 - between) / between))
