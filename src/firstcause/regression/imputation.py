"""Filling missing cells by EM, under a Gaussian model of the basis functions.

A missing variable takes its mean given all the others. Its conditional covariance is returned too,
to be added to the sums of products. Without it a filled cell would pass for a perfect measurement.
Variables that are missing together are updated in turn, which is a mean-field approximation.
"""

import numpy as np

from firstcause.core.arrays import Floats, Indices, Mask

_POOLED_STEPS = 6
_GROUPED_STEPS = 3
_RIDGE = 1e-3


def impute(basis: Floats, missing: Mask, group: Indices) -> Floats:
    """Fill `basis` (variable, function, row) in place. Returns each variable's covariance.

    The first steps ignore the groups, so that a variable which a whole group lacks starts from
    its regression on the others.
    """
    size, width, n_rows = basis.shape
    values = basis.reshape(size * width, n_rows).T.copy()
    gaps = {int(node): np.flatnonzero(missing[node]) for node in np.flatnonzero(missing.any(1))}
    covariances = np.zeros((size, width, width))
    for node, rows in gaps.items():
        covariances[node] = basis[node] @ basis[node].T / max(n_rows - len(rows), 1)
    for step in range(_POOLED_STEPS + _GROUPED_STEPS):
        labels = group if step >= _POOLED_STEPS else np.zeros_like(group)
        member = (labels == np.arange(labels.max() + 1)[:, None]).astype(np.float32)
        means = (member @ values / np.maximum(member.sum(axis=1, keepdims=True), 1))[labels]
        values -= means
        scatter = (values.T @ values).astype(float) / n_rows
        # The ridge also keeps a table with few rows from predicting its own gaps exactly.
        scatter += (_RIDGE + width / n_rows) * np.eye(len(scatter))
        blocks = {node: slice(node * width, (node + 1) * width) for node in gaps}
        for node, own in blocks.items():
            scatter[own, own] += covariances[node] * len(gaps[node]) / n_rows
        precision = np.linalg.inv(scatter)
        for node, own in blocks.items():
            covariances[node] = np.linalg.inv(precision[own, own])
            step_to_mean = (precision[:, own] @ covariances[node]).astype(np.float32)
            values[gaps[node], own] -= values[gaps[node]] @ step_to_mean
        values += means
    basis[:] = values.T.reshape(basis.shape)
    return covariances


def conditional_means(
    values: Floats, missing: Mask, precision: Floats, slopes: Floats | None = None
) -> tuple[Floats, Floats]:
    """New centred rows with their `missing` values filled, given a fitted precision matrix P.

    The mean of the missing values is -P_mm⁻¹ P_mo x_o. Also returns each row's variance of
    `slopes` · x that the gaps leave, b_m' P_mm⁻¹ b_m.
    """
    filled, variances = np.where(missing, 0, values), np.zeros(len(values))
    incomplete = np.flatnonzero(missing.any(axis=1))
    patterns, kinds = np.unique(missing[incomplete], axis=0, return_inverse=True)
    for kind, gaps in enumerate(patterns):
        rows, covariance = incomplete[kinds == kind], np.linalg.inv(precision[np.ix_(gaps, gaps)])
        filled[np.ix_(rows, gaps)] = -filled[rows] @ precision[:, gaps] @ covariance
        if slopes is not None:
            variances[rows] = slopes[gaps] @ covariance @ slopes[gaps]
    return filled, variances
