"""A censored duration as an ordinary number: the log of the cumulative hazard at the event.

Under proportional hazards that number is linear in the causes. A censored row's is drawn from a
Cox model, so that whatever decided the censoring, such as the date of entry, leaves no trace.
"""

from collections.abc import Sequence

import numpy as np

from firstcause.core.arrays import Floats, Indices
from firstcause.core.column import Column
from firstcause.evidence.dataset.basis import expand, is_nominal
from firstcause.regression.fit import fit_model

_EVENTS_A_TERM = 10
_CLEAR_Z = 3.0
"""A term that is less clear stays out of the draws, which would otherwise repeat its noise."""


def uncensored(
    duration: Column, event: Column, columns: Sequence[Column], batch: Indices
) -> Column:
    rows = np.flatnonzero(duration.observed)
    times, events = duration.values[rows], event.values[rows]
    others = [column for column in columns if column is not duration]
    terms = [
        f for c in others for f in expand(c, ())[0][: None if is_nominal(c) else 1, rows] if f.any()
    ]
    design = np.array(terms, float).reshape(-1, len(rows)).T
    # The log-rank statistics choose the candidates, and their joint fit the terms.
    ranked = np.argsort(-np.abs((events - _hazard(times, events, np.ones(len(rows)))) @ design))
    design, score = design[:, ranked[: int(events.sum() // _EVENTS_A_TERM)]], np.zeros(len(rows))
    if design.size:
        fit = fit_model(design, times, "cox", batches=batch[rows], events=events)
        clear = fit.coefficients**2 > _CLEAR_Z**2 * fit.covariance.diagonal()
        score = design @ (fit.coefficients * clear)
    rate = np.exp(np.clip(score, -30, 30))
    # Rows take their draws in an order that the file's own does not alter.
    order = np.lexsort((*np.sort(design.round(4) ** 2).T, events, times))
    waits = np.empty(len(rows))
    waits[order] = np.random.default_rng(0).exponential(size=len(rows))
    values = np.full(len(duration.values), np.nan)
    values[rows] = np.log(_hazard(times, events, rate) + (1 - events) * waits / rate)
    return Column(duration.name, values)


def _hazard(times: Floats, events: Floats, rate: Floats) -> Floats:
    """Breslow's estimate of the baseline's cumulative hazard at each row's time."""
    rank = np.unique(times, return_inverse=True)[1]
    at_risk = np.bincount(rank, rate)[::-1].cumsum()[::-1]
    return np.asarray(np.cumsum(np.bincount(rank, events) / at_risk)[rank])
