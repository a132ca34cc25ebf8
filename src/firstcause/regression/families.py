"""The four likelihoods: statsmodels' fit of each, and the sums that the sandwich needs.

statsmodels copies the design several times, and its Cox model loops over the event times in Python.
So it fits a sample of a long table, and Newton steps on these sums carry that fit to all the rows.
With 100 regressors its logistic fit takes several times as long as those steps, so a wide design
starts them from zero.
"""

from dataclasses import dataclass, replace
from typing import Literal

import numpy as np
from scipy import linalg
from scipy.special import expit

from firstcause.core.arrays import Floats, Indices

Family = Literal["linear", "logistic", "count", "cox"]

_MOST_ROWS = {"linear": 20_000, "logistic": 5_000, "count": 5_000, "cox": 1_000}
_MOST_REGRESSORS = 30
_MOST_STEPS = 50
_CONVERGED = 1e-6
"""The squared length of a negligible step, in standard errors."""
_NEGLIGIBLE = 1e-9
_CHUNK = 2048


@dataclass(frozen=True, eq=False)
class Problem:
    family: Family
    regressors: Floats
    """(row, regressor), of full rank."""
    response: Floats
    weights: Floats
    offset: Floats
    events: Floats
    strata: Indices
    """With `events`, only for Cox's model."""
    prior: Floats
    """(pseudo-row, regressor). Each adds one success and one failure at its log odds.

    This is Greenland's data augmentation. It keeps a coefficient finite where a category decides
    the outcome.
    """

    def take(self, rows: Indices) -> "Problem":
        by_row = "regressors", "response", "weights", "offset", "events", "strata"
        return replace(self, **{name: getattr(self, name)[rows] for name in by_row})


@dataclass(frozen=True, eq=False)
class Sums:
    """Row i's score is residuals[i] * regressors[i] - at_risk[i]."""

    residuals: Floats
    curvatures: Floats
    """Each row's weight in the information."""
    information: Floats
    at_risk: Floats | None = None
    """(row, regressor): in Cox's model, the part of a score that its risk sets explain."""


def sample_rows(n_rows: int, most: int = 40_000) -> Indices:
    """Sorted indices of at most `most` rows, the same on every call."""
    if n_rows <= most:
        return np.arange(n_rows)
    return np.sort(np.random.default_rng(0).choice(n_rows, most, replace=False))


def mean_and_slope(family: Family, score: Floats) -> tuple[Floats, Floats]:
    """The inverse link and its derivative. Cox's model stays on the scale of the log hazard."""
    if family == "logistic":
        chance = expit(score)
        return chance, chance * (1 - chance)
    if family == "count":
        return (mean := np.exp(score)), mean
    return score, np.ones_like(score)


def weighted_gram(regressors: Floats, weights: Floats) -> Floats:
    """X' W X, without a second copy of X. No weight is negative."""
    rows = np.flatnonzero(weights >= _NEGLIGIBLE * weights.max(initial=0))
    parts = np.array_split(rows, 1 + len(rows) // _CHUNK)
    scaled = (regressors[at] * np.sqrt(weights[at, None]) for at in parts)
    return np.asarray(sum(part.T @ part for part in scaled))


def solve(problem: Problem) -> tuple[Floats, Sums]:
    """The coefficients, and the sums there."""
    sample = sample_rows(len(problem.response), _MOST_ROWS[problem.family])
    coefficients: Floats = np.zeros(problem.regressors.shape[1])
    prior = problem.prior
    if 0 < len(coefficients) <= _MOST_REGRESSORS or problem.family == "count":
        coefficients = _statsmodels_fit(problem.take(sample))
    for _ in range(_MOST_STEPS):
        sums = (_cox_sums if problem.family == "cox" else _glm_sums)(problem, coefficients)
        chance, slope = mean_and_slope("logistic", prior @ coefficients)
        sums = replace(sums, information=sums.information + 2 * (prior.T * slope) @ prior)
        score = sums.residuals @ problem.regressors + (1 - 2 * chance) @ prior
        if sums.at_risk is not None:
            score -= sums.at_risk.sum(axis=0)
        step = linalg.lstsq(sums.information, score, lapack_driver="gelsy")[0]
        if step @ score < _CONVERGED:
            break
        coefficients = coefficients + step * _step_length(problem, coefficients, step)
    return coefficients, sums


def _step_length(problem: Problem, coefficients: Floats, step: Floats) -> float:
    """A logistic fit takes the best of a few lengths. Others move no row's score far at once."""
    if problem.family == "linear":
        return 1.0
    move = problem.regressors @ step
    short = 1 / max(float(np.abs(move).max()) / 3, 1)
    if problem.family != "logistic" or np.abs(move).max() < 0.5:
        return short
    score = problem.regressors @ coefficients + problem.offset

    def loss(length: float) -> float:
        rows, pseudo = score + length * move, problem.prior @ (coefficients + length * step)
        penalty = np.sum(2 * np.logaddexp(0, pseudo) - pseudo)
        return float(problem.weights @ (np.logaddexp(0, rows) - problem.response * rows) + penalty)

    return min((short, 0.4, 1.0, 2.0), key=loss)


def _statsmodels_fit(problem: Problem) -> Floats:
    regressors, response, prior = problem.regressors, problem.response, problem.prior
    if problem.family == "cox":
        return _statsmodels_cox(problem)
    if problem.family == "linear":
        from statsmodels.regression.linear_model import WLS

        model = WLS(response - problem.offset, regressors, problem.weights, hasconst=True)
        return np.asarray(model.fit().params)
    from statsmodels.genmod import families
    from statsmodels.genmod.generalized_linear_model import GLM

    model = GLM(
        np.append(response, np.full(len(prior), 0.5)),
        np.vstack([regressors, prior]),
        families.Binomial() if problem.family == "logistic" else families.Poisson(),
        offset=np.append(problem.offset, np.zeros(len(prior))),
        var_weights=np.append(problem.weights, np.full(len(prior), 2.0)),
        hasconst=True,
    )
    with np.errstate(over="ignore"):  # The logit link overflows to a probability of 0.
        return np.asarray(model.fit(maxiter=_MOST_STEPS, tol=1e-6).params)


def _statsmodels_cox(problem: Problem) -> Floats:
    """A pseudo-row is two strata of two rows. PHReg takes no weights, so `solve` adds them."""
    from statsmodels.duration.hazard_regression import PHReg

    prior = np.vstack([problem.prior, -problem.prior])
    ones, pairs = np.ones(len(prior)), problem.strata.max() + 1 + np.arange(len(prior))
    model = PHReg(
        np.concatenate([problem.response - problem.response.min() + 1, ones, 2 * ones]),
        np.vstack([problem.regressors, prior, 0 * prior]),
        np.concatenate([problem.events, ones, 0 * ones]),
        strata=np.concatenate([problem.strata, pairs, pairs]),
        offset=np.concatenate([problem.offset, 0 * ones, 0 * ones]),
        ties="efron",
    )
    return np.asarray(model.fit(method="bfgs", gtol=1e-4, warn_convergence=False).params)


def _glm_sums(problem: Problem, coefficients: Floats) -> Sums:
    mean, slope = mean_and_slope(problem.family, problem.regressors @ coefficients + problem.offset)
    curvatures = problem.weights * slope
    information = weighted_gram(problem.regressors, curvatures)
    return Sums(problem.weights * (problem.response - mean), curvatures, information)


def _cox_sums(problem: Problem, coefficients: Floats) -> Sums:
    """With Efron's rule: the k-th of d tied events sees the risk set less k / d of those d."""
    import pandas as pd
    from scipy import sparse

    regressors, events, weights = problem.regressors, problem.events, problem.weights
    ranks = np.unique(problem.response, return_inverse=True)[1]
    keys, moment = np.unique(problem.strata * len(ranks) + ranks, return_inverse=True)
    strata, failed = keys // len(ranks), np.flatnonzero(events)
    when = moment[failed]
    by_moment = sparse.csr_array((np.ones(len(moment)), (moment, np.arange(len(moment)))))
    of_events = by_moment[:, failed]
    ties = of_events.sum(axis=1)[when]
    gone = (pd.Series(when).groupby(when).cumcount().to_numpy() / ties)[:, None]
    event_weights = (of_events @ weights[failed])[when] / ties

    def running(values: Floats, order: slice) -> Floats:
        return pd.DataFrame(values[order]).groupby(strata[order]).cumsum().to_numpy()[order]

    def over_risk_set(values: Floats) -> Floats:
        """For each event, the sum of the rows' `values` over its risk set."""
        later = running(by_moment @ values, slice(None, None, -1))
        return np.asarray(later[when] - gone * (of_events @ values[failed])[when])

    def over_events(values: Floats) -> Floats:
        """For each row, the sum of the events' `values` over the risk sets that hold it."""
        sums = running(of_events @ values, slice(None))[moment]
        sums[failed] -= (of_events @ (gone * values))[when]
        return sums

    risks = (weights * np.exp(regressors @ coefficients + problem.offset))[:, None]
    totals = over_risk_set(risks)
    means = over_risk_set(risks * regressors) / totals
    hazards = event_weights[:, None] / totals
    expected = (risks * over_events(hazards))[:, 0]
    at_risk = -risks * over_events(hazards * means)
    at_risk[failed] += (weights[failed] / ties)[:, None] * (of_events @ means)[when]
    information = weighted_gram(regressors, expected) - weighted_gram(means, event_weights)
    return Sums(weights * events - expected, expected, information, at_risk)
