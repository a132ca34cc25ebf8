"""The pair transformer, and the weights that ship with it."""

import jax.numpy as jnp
import numpy as np
import pytest

from firstcause.evidence.network import SHIPPED, load_network
from firstcause.models.pair import Shape, forward, new_weights, shift_logits
from firstcause.research.pretraining.probe import probe_tokens


def test_the_tokens_are_those_that_the_weights_were_trained_on():
    stored, now = load_network().probe.astype(float), probe_tokens()[0].astype(float)
    advice = "The tokens have changed. Undo that, or run `make pretrain`."
    assert stored.shape == now.shape, advice
    assert np.abs(stored - now).max() < 0.02, advice


def test_the_weights_are_small():
    assert SHIPPED.stat().st_size < 3_000_000


@pytest.fixture
def inputs(rng):
    weights = new_weights(Shape(width=24, layers=2), (7, 11, 3), rng)
    weights["head.out"] *= 20
    pairs, nodes = rng.normal(size=(2, 5, 5, 7)), rng.normal(size=(2, 5, 11))
    required, forbidden = np.zeros((2, 2, 5, 5), bool)
    required[:, 0, 1] = forbidden[:, 2, 3] = True
    return weights, pairs.astype("f"), nodes.astype("f"), required, forbidden


def test_numpy_and_jax_agree(rng, inputs):
    groups, present = rng.normal(size=(2, 4, 5, 3)).astype("f"), np.ones((2, 4), "f")
    ours, theirs = forward(np, *inputs), forward(jnp, *inputs)
    for one, other in zip(ours, theirs, strict=True):
        np.testing.assert_allclose(one, other, atol=2e-3, rtol=1e-3)
    shifts = (shift_logits(xp, inputs[0], ours.nodes, groups, present) for xp in (np, jnp))
    np.testing.assert_allclose(*shifts, atol=1e-3)


def test_the_order_of_nodes_does_not_matter(inputs):
    weights, pairs, nodes, required, forbidden = inputs
    order = np.array([3, 0, 4, 2, 1])
    both = np.s_[:, order[:, None], order]
    moved = forward(np, weights, pairs[both], nodes[:, order], required[both], forbidden[both])
    np.testing.assert_allclose(
        np.exp(moved.links), np.exp(forward(np, *inputs).links[both]), atol=1e-5
    )


def test_each_pair_has_one_distribution_that_obeys_knowledge(inputs):
    links = np.exp(forward(np, *inputs).links)
    np.testing.assert_allclose(links.sum(axis=3), 1, atol=1e-5)
    np.testing.assert_allclose(links[..., 1], links[..., 2].swapaxes(1, 2), atol=1e-6)
    edges = links[..., 1] + links[..., 3]
    assert edges[:, 0, 1] == pytest.approx(1)
    assert not edges[:, 2, 3].any()
    assert edges[:, 3, 2].all()
