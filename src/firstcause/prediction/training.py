"""Fitting a predictor on the table in which its target's causes were discovered."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial
from numbers import Integral

import numpy as np
from scipy.special import softmax

from firstcause.core.arrays import Floats, Mask
from firstcause.core.errors import InputError
from firstcause.core.progress import Progress, silent
from firstcause.core.table import Table
from firstcause.core.text import FEWEST_SHOWN
from firstcause.models.row import RowTransformer
from firstcause.models.runtime import on_device
from firstcause.prediction import basis
from firstcause.prediction.familiarity import summarise_batches
from firstcause.prediction.fitting import Examples, encode_examples, fit_transformer, hold_out
from firstcause.prediction.forward import row_outputs
from firstcause.prediction.intervals import fit_errors
from firstcause.prediction.linear import fit_on_causes, fit_pooled
from firstcause.prediction.predictor import Predictor
from firstcause.regression.imputation import impute
from firstcause.regression.ridge import losses

_PLAIN_PATIENCE = 150
_CONTEXT_PATIENCE = 400
_PRIOR_ROWS = 20
_JITTER = 0.002
_MOST_FOR_PRECISION = 20_000
_ENOUGH_ERRORS = 1000
"""With fewer held-out rows than this, a regression's errors come from cross-validation."""
_FOLDS = 5

Regression = Callable[[Examples], RowTransformer]


@dataclass(frozen=True, eq=False)
class Chosen:
    """A model, its loss on the held-out rows, and its outputs for `rows` when they are left out."""

    model: RowTransformer
    loss: float
    rows: Mask
    outputs: Floats


def fit_predictor(
    table: Table,
    finding: basis.KnownCauses,
    *,
    seed: int = 0,
    max_steps: int = basis.MAX_STEPS,
    device: str = "auto",
    progress: Progress = silent,
    private: bool = True,
) -> Predictor:
    """Train on the `table` in which `finding` was discovered.

    A `private` predictor holds no cell, no rare category and no subject's name.
    """
    if not isinstance(max_steps, Integral) or max_steps < 1:
        raise InputError(f"max_steps must be a whole number, 1 or more, not {max_steps!r}.")
    boundary = tuple(sorted({*finding.parents, *finding.markov_boundary}))
    reason = basis.why_not_parents(table, finding)
    required = boundary if reason else tuple(sorted(finding.parents))
    if not reason and not finding.parents:
        reason = "No column is a direct cause"
    relevant = basis.relevances(finding)
    examples = encode_examples(table, finding.target, list(relevant), seed, private)
    encoding, precision = examples.encoding, _fit_precision(examples)
    filled = replace(examples, cells=encoding.filled(examples.cells, precision))
    held = hold_out(examples.batch, np.random.default_rng([seed, 0, 3]))
    train = partial(fit_transformer, held=held, seed=seed, max_steps=max_steps, progress=progress)

    def choose(given: Examples, read: Examples, regression: Regression, stage: str) -> Chosen:
        """The regression on `given`, or a transformer trained on `read`."""
        if not held.any():
            return _cross_validated(regression, given, 0.0)
        trained, _ = train(read.without_context(), patience=_PLAIN_PATIENCE, stage=stage)
        return _simplest_adequate(trained, regression, given, held)

    plain = adaptive = None
    with on_device(device):
        if not reason:
            chances = basis.cause_chances(finding)
            slots = encoding.by_slot(chances)
            causes = replace(examples, cells=encoding.filled(examples.cells, precision, slots > 0))
            # A column whose tokens are zero gets no gradient, so its embedding stays zero.
            likely = replace(causes, cells=causes.cells * (slots >= 0.5))
            regression = partial(fit_on_causes, priors=relevant, chances=chances, seed=seed)
            plain = choose(causes, likely, regression, "Learning from the causes")
        on_all = partial(fit_pooled, priors=relevant)
        pooled = choose(filled, filled, on_all, "Learning from the rest")
        if held.any() and len(table.batch_names) > 1:
            model, loss = train(filled, patience=_CONTEXT_PATIENCE, stage="Learning to adapt")
            adaptive = model if loss < pooled.loss else None
    tokens = np.hstack([filled.cells[:, : encoding.used_slots], filled.answers])
    warning = (
        f"{reason}, so predictions use the Markov boundary and other columns, and may fail in a "
        "new batch."
    )
    predictor = Predictor(
        encoding=encoding,
        plain_columns=required,
        context_columns=boundary,
        plain=plain and plain.model,
        pooled=pooled.model,
        adaptive=adaptive,
        precision=precision,
        known_batches=summarise_batches(tokens, examples.batch, FEWEST_SHOWN if private else 1),
        warnings=(warning,) if reason else (),
    )
    if encoding.n_classes:
        return predictor
    base = plain or pooled
    checked, means = examples.take(base.rows), base.outputs[:, 0]
    inputs, errors = predictor.inputs(checked.cells, means), checked.targets[:, 0] - means
    return replace(predictor, errors=fit_errors(inputs, errors, checked.batch, len(held)))


def _fit_precision(examples: Examples) -> Floats:
    """The precision matrix of the centred tokens, with their correlations shrunk towards zero."""
    cells = examples.cells[:: 1 + len(examples.cells) // _MOST_FOR_PRECISION]
    size, n_rows = examples.encoding.used_slots, len(cells)
    tokens, missing = cells[:, :size].T.copy(), examples.encoding.missing_slots(cells).T
    variances: Floats = np.zeros(size)
    if missing.any():
        variances = impute(tokens[:, None], missing, np.zeros(n_rows, np.intp))[:, 0, 0]
    diagonal = variances * missing.mean(axis=1) + _PRIOR_ROWS / len(examples.cells) + _JITTER
    return np.linalg.inv(tokens.astype(np.float64) @ tokens.T / n_rows + np.diag(diagonal))


def _simplest_adequate(
    trained: RowTransformer, regression: Regression, examples: Examples, held: Mask
) -> Chosen:
    """`trained`, if on the `held` rows it beats the regression on the others by two standard
    errors, and otherwise the regression on all rows. The loss is the lower of their two.

    Both are compared with each batch's level corrected. Recognising a training batch by its rows
    would otherwise count as a gain, and that is of no use in a new one.
    """
    checked = examples.take(held)
    ours, line = (_outputs(each, checked) for each in (trained, regression(examples.take(~held))))
    loss = min(float(losses(outputs, checked.targets).mean()) for outputs in (ours, line))
    gain = _levelled_losses(line, checked) - _levelled_losses(ours, checked)
    if gain.mean() > 2 * gain.std() / np.sqrt(len(gain)):
        return Chosen(trained, loss, held, ours)
    if len(gain) < _ENOUGH_ERRORS and not examples.encoding.n_classes:
        return _cross_validated(regression, examples, loss)
    return Chosen(regression(examples), loss, held, line)


def _cross_validated(regression: Regression, examples: Examples, loss: float) -> Chosen:
    fold, outputs = np.arange(len(examples.cells)) % _FOLDS, np.zeros_like(examples.targets)
    for held in fold == np.unique(fold)[:, None]:
        outputs[held] = _outputs(regression(examples.take(~held)), examples.take(held))
    return Chosen(regression(examples), loss, np.ones(len(fold), bool), outputs)


def _outputs(model: RowTransformer, examples: Examples) -> Floats:
    return row_outputs(model, examples.cells)[:, : max(examples.encoding.n_classes, 1)]


def _levelled_losses(outputs: Floats, examples: Examples) -> Floats:
    """The losses after a Newton step on an intercept for each batch, which has a unit prior."""
    means, curvature = outputs, np.ones_like(outputs)
    if examples.encoding.n_classes:
        means = softmax(outputs, axis=1)
        curvature = 2 * means * (1 - means)
    errors, totals = np.zeros((2, examples.batch.max() + 1, outputs.shape[1]))
    np.add.at(errors, examples.batch, examples.targets - means)
    np.add.at(totals, examples.batch, curvature)
    return losses(outputs + (errors / (totals + 1))[examples.batch], examples.targets)
