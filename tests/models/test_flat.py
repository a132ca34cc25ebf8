from dataclasses import replace

import equinox as eqx
import jax
import numpy as np
import pytest
from scipy.special import log_softmax, softmax

from firstcause.models.flat import (
    Architecture,
    FlatPrompts,
    last_target_loss,
    new_flat_transformer,
)

SHAPE = Architecture(columns=5, states=3, context_rows=2, width=11)


def textbook(model, tokens):
    """One prompt through two whole pre-norm layers, with no savings, in float64."""

    def norm(states, gain):
        centred = states - states.mean(axis=-1, keepdims=True)
        return gain * centred / np.sqrt(states.var(axis=-1, keepdims=True) + 1e-5)

    states = model.token[tokens].astype(float) + model.architecture.positions * model.position
    attentions = []
    for layer in (model.first, model.second):
        normal = norm(states, layer.attention_gain)
        scores = (normal @ layer.query) @ (normal @ layer.key).T / np.sqrt(states.shape[1])
        attention = softmax(np.where(np.tri(len(tokens)), scores, -np.inf), axis=1)
        states = states + attention @ (normal @ layer.value) @ layer.output
        states = states + np.maximum(norm(states, layer.mlp_gain) @ layer.up, 0) @ layer.down
        attentions.append(attention)
    return norm(states, model.final_gain)[-1] @ model.head + model.bias, attentions


@pytest.mark.parametrize("changes", [{}, {"positions": False}, {"query_token": False}])
def test_every_prompt_gets_what_a_textbook_transformer_gives(changes):
    rng = np.random.default_rng(0)
    shape = replace(SHAPE, **changes)
    model = jax.tree.map(
        lambda weights: weights + rng.normal(0, 0.2, weights.shape).astype(np.float32),
        new_flat_transformer(shape, 1.0, 0.1, rng),
    )
    prompts = FlatPrompts(rng.integers(3, size=(7, 2, 5)), rng.integers(3, size=(7, 3, 5)))
    trace, loss = eqx.filter_jit(lambda m, p: (m(p), last_target_loss(m, p)))(model, prompts)
    trace = jax.tree.map(np.asarray, trace)

    losses = []
    for context, query in np.ndindex(7, 3):
        *predictors, answer = prompts.queries[context, query]
        tokens = [*prompts.context[context].ravel(), *predictors, *[3] * shape.query_token]
        logits, (first, second) = textbook(model, tokens)
        own = np.r_[:10, 10 + query * shape.last_row_length + np.arange(shape.last_row_length)]
        np.testing.assert_allclose(trace.logits[context, query], logits, atol=1e-4)
        np.testing.assert_allclose(
            trace.first_attention[context][np.ix_(own, own)], first, atol=1e-5
        )
        np.testing.assert_allclose(
            trace.second_attention[context, query, own], second[-1], atol=1e-5
        )
        losses.append(-log_softmax(logits)[answer])
    assert loss == pytest.approx(np.mean(losses), abs=1e-4)


def test_norms_are_those_of_the_last_rows_predictors():
    model = new_flat_transformer(SHAPE, 1.0, 0.1, np.random.default_rng(0))
    expected = np.linalg.norm(model.position[10:14], axis=1)
    np.testing.assert_allclose(model.position_norms(), expected, rtol=1e-5)
