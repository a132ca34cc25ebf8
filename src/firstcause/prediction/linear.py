"""The row transformer that computes a linear or logistic regression.

It stands in for the trained one wherever held-out rows cannot tell the two apart, because it needs
fewer rows, and goes on in a straight line when a new batch pushes a parent out of its old range.
"""

import equinox as eqx
import numpy as np
from numpy.typing import NDArray
from scipy.special import log_softmax

from firstcause.models.row import RowTransformer, new_row_transformer
from firstcause.prediction.fitting import Examples
from firstcause.prediction.forward import row_outputs


def fit_linear(examples: Examples) -> RowTransformer:
    """Layer 1 holds the slopes and the head reads them off. The MLPs add nothing."""
    from sklearn.linear_model import LogisticRegression, Ridge  # predicting need not import it

    encoding, n_classes = examples.encoding, examples.encoding.n_classes
    straight = [
        slot == 0 or not len(tokeniser.knots)
        for tokeniser in encoding.tokenisers.values()
        for slot in range(tokeniser.size)
    ]
    # One slot of padding keeps the design from being empty.
    slots = np.flatnonzero([*straight, True])
    design = examples.cells[:, slots].astype(np.float64)
    if n_classes:
        # An average row of each class, so that none is absent.
        design = np.vstack([design, np.zeros((n_classes, len(slots)))])
        labels = np.r_[examples.answers.argmax(axis=1), np.arange(n_classes)]
        fitted = LogisticRegression(max_iter=1000).fit(design, labels)
    else:
        fitted = Ridge(alpha=0.1).fit(design, examples.answers[:, :1].astype(np.float64))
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
    position[np.ix_(slots, places)] = np.atleast_2d(fitted.coef_).T
    bias[places] = fitted.intercept_
    head = np.eye(width, encoding.outputs, dtype=np.float32)
    nothing = np.zeros_like(model.row_mlp.down)
    linear: RowTransformer = eqx.tree_at(
        lambda m: (m.position, m.bias, m.head, m.row_mlp.down, m.final_mlp.down),
        model,
        (position, bias, head, nothing, nothing),
    )
    return linear


def simplest_adequate(
    trained: RowTransformer, examples: Examples, held: NDArray[np.bool_]
) -> tuple[RowTransformer, float]:
    """`trained`, if on the `held` rows it beats the regression by two standard errors, and
    otherwise the regression on all rows. Also the lower of their two losses there."""
    checked = examples.take(held)
    ours, line = (_losses(each, checked) for each in (trained, fit_linear(examples.take(~held))))
    gain = line - ours
    is_better = gain.mean() > 2 * gain.std() / np.sqrt(len(gain))
    return trained if is_better else fit_linear(examples), float(min(ours.mean(), line.mean()))


def _losses(model: RowTransformer, examples: Examples) -> NDArray[np.float64]:
    outputs = row_outputs(model, examples.cells)
    if examples.encoding.n_classes:
        return np.asarray(-(examples.answers * log_softmax(outputs, axis=1)).sum(axis=1))
    return np.asarray(0.5 * np.square(outputs[:, 0] - examples.answers[:, 0]))
