"""Grouping batches into environments, within which no difference can be shown.

A batch is summed up by the means of bounded features of its rows. Groups are split in two for as
long as a Bayes factor favours it. For two groups whose means of feature f differ by t_f standard
errors, with a prior of 0.5 standard deviations for a real difference,

    BF = mean over shares s of  prod_f [1 - s + s N(t_f; 0, 1 + v) / N(t_f; 0, 1)],

where v is that prior's variance in standard errors. A small s finds a change in one column of
many. A split also pays for naming its members, which keeps chance from dividing tiny batches.
"""

from dataclasses import dataclass

import numpy as np
from scipy.special import gammaln

from firstcause.core.arrays import Floats, Indices, Mask
from firstcause.core.batches import Batches

MOST_ENVIRONMENTS = 40
_PRIOR_VARIANCE = 0.25
_SPLIT_COST_NATS = 3.0
_MOST_WHITENED = 40
"""With more variables, features are taken as uncorrelated and products are left out."""
_LLOYD_STEPS = 4


@dataclass(frozen=True, eq=False)
class _Summaries:
    sizes: Floats
    means: Floats
    """(batch, feature), in units of the spread within batches."""
    squares: Floats
    """(batch, feature): the sum of squares about the batch's mean."""

    def log_bayes_factor(self, one: Indices, other: Indices) -> float:
        """The log odds that two sets of batches differ."""
        means, errors = [], []
        for members in (one, other):
            sizes = self.sizes[members]
            means.append(sizes @ self.means[members] / sizes.sum())
            variance = (self.squares[members].sum(axis=0) + 10) / ((sizes - 1).sum() + 10)
            errors.append(np.maximum(variance, 0.3) / sizes.sum())
        error = errors[0] + errors[1]
        ratio = _PRIOR_VARIANCE / error
        each = ((means[0] - means[1]) ** 2 / error * ratio / (1 + ratio) - np.log1p(ratio)) / 2
        shares = np.array([[1 / (len(each) + 1)], [0.2], [0.8]])
        evidence = np.logaddexp(np.log1p(-shares), np.log(shares) + each).sum(axis=1).max()
        naming = gammaln(len(one) + len(other)) - gammaln(len(one)) - gammaln(len(other))
        return float(evidence - naming - _SPLIT_COST_NATS)

    def reassign(self, members: Indices, labels: Indices) -> Indices:
        """Move each batch to the group with the nearest mean, a few times over."""
        sizes, means = self.sizes[members], self.means[members]
        for _ in range(_LLOYD_STEPS):
            labels = np.unique(labels, return_inverse=True)[1]
            weights = (labels == np.arange(labels.max() + 1)[:, None]) * sizes
            centres = weights @ means / weights.sum(axis=1, keepdims=True)
            nearest = ((centres**2).sum(axis=1) - 2 * means @ centres.T).argmin(axis=1)
            if np.array_equal(nearest, labels):
                break
            labels = nearest
        return np.unique(labels, return_inverse=True)[1]

    def bisect(self, members: Indices) -> tuple[float, Indices, Indices]:
        """The log odds for a split along the first principal axis, and its two sides."""
        if len(members) < 2:
            return -np.inf, members, members
        sizes, means = self.sizes[members], self.means[members]
        centred = (means - sizes @ means / sizes.sum()) * np.sqrt(sizes)[:, None]
        axis = centred[(centred**2).sum(axis=1).argmax()]
        for _ in range(6):
            axis = centred @ axis @ centred
            axis /= np.abs(axis).max() + 1e-300
        side = self.reassign(members, (centred @ axis > 0).astype(np.intp)) > 0
        if not side.any():
            return -np.inf, members, members
        return self.log_bayes_factor(members[side], members[~side]), members[side], members[~side]


def group_batches(basis: Floats, nominal: Mask, batches: Batches) -> Indices:
    """Each batch's environment, numbered from 0."""
    everyone = np.arange(len(batches))
    if len(batches) == 1:
        return everyone
    summaries = _summarise(basis, nominal, batches)
    groups, splits = [everyone], [summaries.bisect(everyone)]
    while len(groups) < MOST_ENVIRONMENTS and max(odds for odds, *_ in splits) > 0:
        best = int(np.argmax([odds for odds, *_ in splits]))
        del groups[best]
        halves = splits.pop(best)[1:]
        groups += halves
        splits += map(summaries.bisect, halves)
    labels = np.zeros(len(batches), np.intp)
    for label, members in enumerate(groups):
        labels[members] = label
    labels = summaries.reassign(everyone, labels)
    while (merged := _merge_once(summaries, labels)) is not None:
        labels = summaries.reassign(everyone, merged)
    return labels


def _merge_once(summaries: _Summaries, labels: Indices) -> Indices | None:
    """Rejoin a group with its nearest neighbour, if an early split cut one environment in two."""
    groups = [np.flatnonzero(labels == label) for label in range(labels.max() + 1)]
    if len(groups) < 2:
        return None
    centres = np.array([summaries.means[members].mean(axis=0) for members in groups])
    lengths = (centres**2).sum(axis=1)
    distances = lengths[:, None] + lengths - 2 * centres @ centres.T
    np.fill_diagonal(distances, np.inf)
    for one in np.argsort(distances.min(axis=1), kind="stable"):
        other = distances[one].argmin()
        if summaries.log_bayes_factor(groups[one], groups[other]) < 0:
            return np.where(labels == one, other, labels)
    return None


def _summarise(basis: Floats, nominal: Mask, batches: Batches) -> _Summaries:
    """Ranks, their squares, contrasts, and each variable times the one most like it."""
    # An ordered variable's rank and squared rank are its functions 2 and 4.
    chosen = np.where(nominal[:, None], True, np.isin(np.arange(basis.shape[1]), (2, 4)))
    used = np.argwhere(chosen & basis.any(axis=2))
    rows = [basis[variable, function] for variable, function in used]
    whiten = len(basis) <= _MOST_WHITENED
    if whiten and (ranks := basis[~nominal, 2]).shape[0] > 1:
        likeness = np.abs(ranks @ ranks.T)
        np.fill_diagonal(likeness, -1)
        pairs = np.unique(np.sort([np.arange(len(ranks)), likeness.argmax(axis=1)], axis=0), axis=1)
        rows += [ranks[one] * ranks[other] for one, other in pairs.T]
        del ranks
    features = np.array(rows, np.float32).reshape(len(rows), basis.shape[2])
    del rows
    means = batches.means(features)
    for feature, mean in zip(features, means, strict=True):  # in place, to spare memory
        feature -= np.repeat(mean, batches.sizes)
    # Where batches are single rows, the spread of the whole table stands in.
    degrees = features.shape[1] - len(batches)
    prior = 10 + 0.02 * degrees
    if whiten:
        within = (features @ features.T + prior * np.eye(len(features))) / (degrees + 10)
        values, vectors = np.linalg.eigh(within)
        root = ((vectors / np.sqrt(values)) @ vectors.T).astype(np.float32)
        means = root @ means
        for block in np.array_split(features, 8, axis=1):
            block[:] = root @ block
    else:
        spread = np.sqrt((np.einsum("fr,fr->f", features, features) + prior) / (degrees + 10))
        means, features = means / spread[:, None], features / spread[:, None]
    squares = np.add.reduceat(np.square(features, out=features), batches.starts, axis=1)
    return _Summaries(batches.sizes.astype(float), means.T.astype(float), squares.T.astype(float))
