"""The two-layer disentangled transformer that selects parents in context.

Layer 1 has a head for each of the L examples. From position h of the query, head k scores
position j <= h of example l by position alone, w_L[k, l] + w_H[k, h - j]. Its softmax therefore
factorises. The heads' outputs are concatenated, not added: v_h = [v_h^1, ..., v_h^L].

Layer 2 has one head over the query's earlier positions, and passes on their tokens:

    score[h, j] = v_jᵀ W_KQ v_h,      f_h = Σ_{j<h} softmax_j(score[h]) x_jᵀ softmax(W_OV).

If head k copies example k, W_KQ repeats the block log π, and softmax(W_OV) is π, then the attention
is the posterior over parents and f is the posterior predictive. For vectors W_OV acts as it is.

Layer 1's mask j <= h matters for training. Without it, uniform attention gives every position the
same v, all of W_KQ's gradient vanishes, and about half of the heads leave that saddle with the
wrong sign and never find offset 0.

Departures from the paper: layer 1 attends over the examples and not the query's own tokens, and
`w_kk` adds a term in the key alone, Σ_k v_j^kᵀ W_KK v_j^k, which Gaussian likelihoods need.
"""

from functools import partial

import equinox as eqx
import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, ArrayLike, Float

# By default a GPU multiplies in TF32, whose three digits would show in the posterior.
_einsum = partial(jnp.einsum, precision="highest")
_times = partial(jnp.matmul, precision="highest")


class Disentangled(eqx.Module):
    """`w_kq` is one block that all heads share, or a free matrix over heads and features."""

    w_l: Float[ArrayLike, "head example"]
    w_h: Float[ArrayLike, "head offset"]
    w_kq: Float[ArrayLike, "key key"]
    w_ov: Float[ArrayLike, "feature feature"]
    w_kk: Float[ArrayLike, "feature feature"] | None = None
    categorical: bool = eqx.field(static=True, default=True)

    @property
    def heads(self) -> int:
        return int(np.shape(self.w_l)[0])

    @property
    def reach(self) -> int:
        """How many offsets, from 0, have a weight. Layer 1 does not look further back."""
        return int(np.shape(self.w_h)[1])

    def example_attention(self) -> Float[Array, "head example"]:
        return jax.nn.softmax(self.w_l, axis=-1)

    def position_attention(self, length: int) -> Float[Array, "head position position"]:
        offsets = jnp.arange(length)[:, None] - jnp.arange(length)
        scores = jnp.asarray(self.w_h)[:, jnp.clip(offsets, 0, self.reach - 1)]
        return jax.nn.softmax(scores, axis=-1, where=(offsets >= 0) & (offsets < self.reach))

    def copy(
        self, examples: Float[ArrayLike, "example position feature"]
    ) -> Float[Array, "position head feature"]:
        """Layer 1."""
        mixed = _einsum("kl,ljf->kjf", self.example_attention(), examples)
        return _einsum("khj,kjf->hkf", self.position_attention(mixed.shape[1]), mixed)

    def scores(
        self, examples: Float[ArrayLike, "any_number position feature"]
    ) -> Float[Array, "position position"]:
        """Layer 2's score of j as the parent of h, at [h, j].

        Any number of examples may come. They are cut into groups of L, the last is filled with
        zero tokens, and the groups' scores are added, as log-likelihoods would be.
        """
        count, length, width = np.shape(examples)
        if count != self.heads:
            padded = jnp.pad(examples, ((0, -count % self.heads), (0, 0), (0, 0)))
            groups = padded.reshape(-1, self.heads, length, width)
            return jax.vmap(self.scores)(groups).sum(axis=0)
        copies = self.copy(examples)
        keys = _times(copies.reshape(-1, np.shape(self.w_kq)[0]), self.w_kq)
        scores = _times(copies.reshape(length, -1), keys.reshape(length, -1).T)
        if self.w_kk is not None:
            scores += (_times(copies, self.w_kk) * copies).sum(axis=(1, 2))
        return scores

    def readout(self) -> Float[Array, "feature feature"]:
        return jax.nn.softmax(self.w_ov, axis=-1) if self.categorical else jnp.asarray(self.w_ov)

    def predict(
        self,
        scores: Float[ArrayLike, "position position"],
        queries: Float[ArrayLike, "query position feature"],
    ) -> Float[Array, "query later feature"]:
        """The law, or the mean, of each query's positions after the first."""
        return _times(_einsum("hj,qjf->qhf", attention(scores), queries), self.readout())

    def __call__(
        self,
        examples: Float[ArrayLike, "any_number position feature"],
        queries: Float[ArrayLike, "query position feature"],
    ) -> Float[Array, "query later feature"]:
        return self.predict(self.scores(examples), queries)


def attention(scores: Float[ArrayLike, "position position"]) -> Float[Array, "later position"]:
    """Layer 2's attention from each position after the first, over the earlier ones."""
    earlier = jnp.tri(np.shape(scores)[0], k=-1, dtype=bool)
    return jax.nn.softmax(jnp.asarray(scores)[1:], axis=-1, where=earlier[1:])


def construct(
    heads: int,
    length: int,
    block: Float[ArrayLike, "feature feature"],
    w_ov: Float[ArrayLike, "feature feature"],
    *,
    beta: float,
    w_kk: Float[ArrayLike, "feature feature"] | None = None,
    categorical: bool = True,
) -> Disentangled:
    """Theorem 1's model: head k favours example k and offset 0 by `beta`. `block` is log π."""
    w_h = np.zeros((heads, length), np.float32)
    w_h[:, 0] = beta
    return Disentangled(
        np.float32(beta) * np.eye(heads, dtype=np.float32),
        w_h,
        np.asarray(block, np.float32),
        np.asarray(w_ov, np.float32),
        None if w_kk is None else np.asarray(w_kk, np.float32),
        categorical,
    )
