"""The row transformer that computes a linear or logistic regression.

It stands in for the trained one wherever held-out rows cannot tell the two apart, because it needs
fewer rows, and goes on in a straight line when a new batch pushes a parent out of its old range.
"""

from collections.abc import Callable, Mapping
from typing import Any

import equinox as eqx
import numpy as np
from numpy.typing import NDArray
from scipy.special import log_softmax, softmax

from firstcause.models.row import RowTransformer, new_row_transformer
from firstcause.prediction.encoding import Encoding
from firstcause.prediction.fitting import Examples
from firstcause.prediction.forward import row_outputs

_DRAWS = 10_000
_PENALTIES = (0.1, 1.0, 4.0, 16.0, 64.0)
_FOLDS = 3
_MOST_TO_TUNE = 3000
_MOST_BATCHES = 50
_BATCH_SCALE = 5.0


def fit_on_parents(examples: Examples, chances: Mapping[str, float], seed: int) -> RowTransformer:
    """The regression on parent sets drawn by `chances`. A small table is drawn many times over."""
    uncertain = any(chance < 1 for chance in chances.values())
    copies = max(1, _DRAWS // len(examples.cells)) if uncertain else 1
    drawn = examples.take(np.tile(np.arange(len(examples.cells)), copies))
    drawn = drawn.thinned(chances, np.random.default_rng([seed, 0, 4]))
    slots = _straight_slots(examples.encoding, chances)
    penalty = copies * (1.0 if examples.encoding.n_classes else 0.1)
    fitted = _regress(drawn, drawn.cells[:, slots], penalty)
    return _as_transformer(examples.encoding, slots, fitted.coef_, fitted.intercept_)


def fit_pooled(examples: Examples, relevances: Mapping[str, float]) -> RowTransformer:
    """The regression on all columns, whose slopes have prior variances in step with `relevances`.

    Each batch has its own intercept, so that what sets batches apart is not taken for a slope.
    """
    encoding = examples.encoding
    slots = _straight_slots(encoding, relevances)
    scales = np.sqrt(encoding.by_slot(relevances)[slots])
    design = examples.cells[:, slots] * scales
    design = np.hstack([design, _BATCH_SCALE * _batch_contrasts(design, examples.batch)])
    rows = np.arange(0, len(design), 1 + len(design) // _MOST_TO_TUNE)
    fold = np.arange(len(rows)) % _FOLDS

    def held_out_loss(penalty: float) -> float:
        total = 0.0
        for held in np.unique(fold):
            known, asked = rows[fold != held], rows[fold == held]
            fitted = _regress(examples.take(known), design[known], penalty)
            outputs = design[asked] @ np.atleast_2d(fitted.coef_).T + fitted.intercept_
            outputs = np.pad(outputs, ((0, 0), (int(encoding.n_classes == 2), 0)))
            total += _losses(outputs, examples.take(asked)).sum()
        return total

    fitted = _regress(examples, design, min(_PENALTIES, key=held_out_loss))
    slopes = np.atleast_2d(fitted.coef_)[:, : len(slots)] * scales
    return _as_transformer(encoding, slots, slopes, fitted.intercept_)


def _batch_contrasts(design: NDArray[Any], batch: NDArray[np.int32]) -> NDArray[Any]:
    """Centred indicators, less what a column that is constant in each batch can account for."""
    _, first, codes = np.unique(batch, return_index=True, return_inverse=True)
    if len(first) > _MOST_BATCHES:
        return design[:, :0]
    steady = design[:, (design == design[first[codes]]).all(axis=0)]
    steady, indicators = np.c_[steady, np.ones(len(batch))], np.eye(len(first))[codes]
    return np.asarray(indicators - steady @ np.linalg.lstsq(steady, indicators)[0])


def _straight_slots(encoding: Encoding, names: Mapping[str, float]) -> NDArray[np.intp]:
    straight = [
        name in names and (slot == 0 or not len(tokeniser.knots))
        for name, tokeniser in encoding.tokenisers.items()
        for slot in range(tokeniser.size)
    ]
    # One slot of padding keeps the design from being empty.
    return np.flatnonzero([*straight, True])


def _regress(examples: Examples, design: NDArray[Any], penalty: float) -> Any:
    from sklearn.linear_model import LogisticRegression, Ridge  # predicting need not import it

    design, n_classes = design.astype(np.float64), examples.encoding.n_classes
    if not n_classes:
        return Ridge(alpha=penalty).fit(design, examples.answers[:, :1].astype(np.float64))
    # An average row of each class, so that none is absent.
    design = np.vstack([design, np.zeros((n_classes, design.shape[1]))])
    labels = np.r_[examples.answers.argmax(axis=1), np.arange(n_classes)]
    # Weights set the penalty, since its parameter is renamed in scikit-learn 1.10.
    weights = np.full(len(labels), 1 / penalty)
    return LogisticRegression(max_iter=1000).fit(design, labels, sample_weight=weights)


def _as_transformer(
    encoding: Encoding, slots: NDArray[np.intp], slopes: NDArray[Any], intercepts: NDArray[Any]
) -> RowTransformer:
    """Layer 1 holds the slopes and the head reads them off. The MLPs add nothing."""
    n_classes = encoding.n_classes
    # With two classes there is one logit, that of the second.
    places = np.arange(max(n_classes, 1))[1 if n_classes == 2 else 0 :]

    width = max(32, encoding.outputs)
    model = new_row_transformer(
        encoding.owner,
        len(encoding.tokenisers),
        np.ones(n_classes),
        encoding.outputs,
        np.random.default_rng(0),
        width=width,
    )
    position, bias = np.zeros_like(model.position), np.zeros_like(model.bias)
    position[np.ix_(slots, places)] = np.atleast_2d(slopes).T
    bias[places] = intercepts
    head = np.eye(width, encoding.outputs, dtype=np.float32)
    nothing = np.zeros_like(model.row_mlp.down)
    linear: RowTransformer = eqx.tree_at(
        lambda m: (m.position, m.bias, m.head, m.row_mlp.down, m.final_mlp.down),
        model,
        (position, bias, head, nothing, nothing),
    )
    return linear


def simplest_adequate(
    trained: RowTransformer,
    regression: Callable[[NDArray[np.bool_]], RowTransformer],
    examples: Examples,
    held: NDArray[np.bool_],
) -> tuple[RowTransformer, float]:
    """`trained`, if on the `held` rows it beats the regression on the others by two standard
    errors, and otherwise the regression on all rows. Also the lower of their two losses there.

    Both are compared with each batch's level corrected. Recognising a training batch by its rows
    would otherwise count as a gain, and that is of no use in a new one.
    """
    checked = examples.take(held)
    both = [row_outputs(model, checked.cells) for model in (trained, regression(~held))]
    ours, line = (_losses(_levelled(outputs, checked), checked) for outputs in both)
    gain = line - ours
    is_better = gain.mean() > 2 * gain.std() / np.sqrt(len(gain))
    chosen = trained if is_better else regression(np.ones_like(held))
    return chosen, min(float(_losses(outputs, checked).mean()) for outputs in both)


def _levelled(outputs: NDArray[np.float64], examples: Examples) -> NDArray[np.float64]:
    """`outputs` after a Newton step on an intercept for each batch, which has a unit prior."""
    means, curvature = outputs, np.ones_like(outputs)
    if examples.encoding.n_classes:
        means = softmax(outputs, axis=1)
        curvature = 2 * means * (1 - means)
    errors, totals = np.zeros((2, examples.batch.max() + 1, outputs.shape[1]))
    np.add.at(errors, examples.batch, examples.answers - means)
    np.add.at(totals, examples.batch, curvature)
    return np.asarray(outputs + (errors / (totals + 1))[examples.batch])


def _losses(outputs: NDArray[np.float64], examples: Examples) -> NDArray[np.float64]:
    if n_classes := examples.encoding.n_classes:
        logs = log_softmax(outputs[:, :n_classes], axis=1)
        return np.asarray(-(examples.answers[:, :n_classes] * logs).sum(axis=1))
    return np.asarray(0.5 * np.square(outputs[:, 0] - examples.answers[:, 0]))
