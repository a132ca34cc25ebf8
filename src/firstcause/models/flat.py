"""The paper's own model: a standard two-layer, one-head transformer with one token a cell.

A prompt X_1, Y_1, ..., X_n, Y_n, X_{n+1} is one flat sequence. Each layer is causal and pre-norm:

    h_t = W_te[token_t] + W_pe[t]
    h_t += sum_{s <= t} softmax_s(h_t Q . h_s K / sqrt(width)) h_s V O,    then h_t += MLP(h_t)

and the loss is the cross-entropy of Y_{n+1} at the last position (Eq. 1 of Gao, Kocaoglu and
Song). We depart from the paper in two ways, and both can be switched off:

- A query token stands in the slot of Y_{n+1}. Without it the last predictor reaches the output
  along the residual stream, so its positional embedding has less need to grow.
- W_pe starts near 0, far below W_te, so that growth in W_pe stands out.

These savings leave the function unchanged:

- Layer 2 is computed at the last position only.
- With one head, Q K^T and V O are each one matrix, which also takes in the norm's gain.
- Every reader of h first removes its mean, so we centre the few weights that write to it instead.
- Prompts with the same n context rows share the work on them, as those cannot see the last row.
"""

from dataclasses import dataclass
from typing import Any, NamedTuple

import equinox as eqx
import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Float
from numpy.typing import NDArray

_EPSILON = 1e-5
_NEVER = -1e9
_MLP_RATIO = 4


@dataclass(frozen=True)
class Architecture:
    """`columns` counts the target, and `context_rows` is the paper's n."""

    columns: int
    states: int
    context_rows: int
    width: int = 32
    positions: bool = True
    query_token: bool = True

    @property
    def context_length(self) -> int:
        return self.context_rows * self.columns

    @property
    def last_row_length(self) -> int:
        return self.columns if self.query_token else self.columns - 1


class FlatPrompts(NamedTuple):
    """Category codes with the target last. Each query row makes a prompt with its context."""

    context: Any
    """Axes: context, row, column."""
    queries: Any
    """Axes: context, query, column. The model never reads their targets."""


class FlatTrace(NamedTuple):
    """What one forward pass computed. Tokens are the context's, then each query row's."""

    logits: Any
    """Axes: context, query, state."""
    first_attention: Any
    """Layer 1. Axes: context, token, token attended to."""
    second_attention: Any
    """Layer 2, from each query's last position. Axes: context, query, token attended to."""
    final_states: Any
    """What the output layer reads. Axes: context, query, width."""


class Layer(eqx.Module):
    attention_gain: Any
    query: Any
    key: Any
    value: Any
    output: Any
    mlp_gain: Any
    up: Any
    down: Any

    def __call__(
        self,
        states: Float[Array, "context token width"],
        visible: NDArray[np.bool_],
        readers: slice,
    ) -> tuple[Float[Array, "context reader width"], Float[Array, "context reader token"]]:
        """The new states of the tokens in `readers`, and their attention. States are centred."""
        gain = self.attention_gain[:, None]
        width = states.shape[-1]
        query_key = (gain * self.query) @ (gain * self.key).T / np.sqrt(width)
        value_output = _centred((gain * self.value) @ self.output)

        normal = _scaled(states, axis=-1)
        scores = jnp.einsum("crw,ctw->crt", normal[:, readers] @ query_key, normal)
        scores = jnp.where(visible[readers], scores, _NEVER)
        weights = jnp.exp(scores - jax.lax.stop_gradient(scores.max(axis=-1, keepdims=True)))
        share = 1 / weights.sum(axis=-1, keepdims=True)
        mixed = (weights @ normal) * share

        # With tokens along the last axis, the weights' gradients need no large transpose.
        new = states[:, readers].reshape(-1, width).T + value_output.T @ mixed.reshape(-1, width).T
        hidden = jax.nn.relu((self.mlp_gain[:, None] * self.up).T @ _scaled(new, axis=0))
        new += _centred(self.down).T @ hidden
        return new.T.reshape(mixed.shape), weights * share


class FlatTransformer(eqx.Module):
    architecture: Architecture = eqx.field(static=True)
    token: Any
    """W_te. Its last row is the query token."""
    position: Any
    """W_pe. It takes no part where the architecture has no positions."""
    first: Layer
    second: Layer
    final_gain: Any
    head: Any
    bias: Any

    def __call__(self, prompts: FlatPrompts) -> FlatTrace:
        """Predict each query row's target from its predictors and its context."""
        shape = self.architecture
        contexts, queries, _ = prompts.queries.shape
        asked = jnp.asarray(prompts.queries).at[..., -1].set(shape.states)
        last_rows = asked[..., : shape.last_row_length].reshape(contexts, -1)
        tokens = jnp.concatenate([prompts.context.reshape(contexts, -1), last_rows], axis=1)
        states = jax.nn.one_hot(tokens, shape.states + 1) @ _centred(self.token)
        if shape.positions:
            shared, own = jnp.split(_centred(self.position), [shape.context_length])
            states += jnp.concatenate([shared, jnp.tile(own, (queries, 1))])

        visible = _visible(shape, queries)
        ends = slice(shape.context_length + shape.last_row_length - 1, None, shape.last_row_length)
        states, first_attention = self.first(states, visible, slice(None))
        states, second_attention = self.second(states, visible, ends)
        states = _scaled(states, axis=-1) * self.final_gain
        return FlatTrace(states @ self.head + self.bias, first_attention, second_attention, states)

    def position_norms(self) -> Float[Array, " predictor"]:
        """The paper's s_j: the norm of W_pe at each predictor of the row to be predicted."""
        start = self.architecture.context_length
        own = self.position[start : start + self.architecture.columns - 1]
        return jnp.sqrt(jnp.square(own).sum(axis=-1))


def last_target_loss(model: FlatTransformer, prompts: FlatPrompts) -> Float[Array, ""]:
    """Eq. 1 with cross-entropy, as a mean over the prompts."""
    answers = jax.nn.one_hot(prompts.queries[..., -1], model.architecture.states)
    return -(answers * jax.nn.log_softmax(model(prompts).logits)).sum(axis=-1).mean()


def new_flat_transformer(
    architecture: Architecture, token_scale: float, position_scale: float, rng: np.random.Generator
) -> FlatTransformer:
    """Embeddings start normal at the given scales, and matrices uniform within 1 / sqrt(inputs)."""
    width = architecture.width

    def linear(inputs: int, outputs: int) -> NDArray[np.float32]:
        return np.asarray(rng.uniform(-1, 1, (inputs, outputs)) / np.sqrt(inputs), np.float32)

    def embedding(count: int, scale: float) -> NDArray[np.float32]:
        return rng.normal(0, scale, (count, width)).astype(np.float32)

    def layer() -> Layer:
        up, down = linear(width, _MLP_RATIO * width), linear(_MLP_RATIO * width, width)
        query, key, value, output = (linear(width, width) for _ in range(4))
        gain = np.ones(width, np.float32)
        return Layer(gain, query, key, value, output, gain, up, down)

    length = architecture.context_length + architecture.last_row_length
    return FlatTransformer(
        architecture,
        token=embedding(architecture.states + 1, token_scale),
        first=layer(),
        second=layer(),
        final_gain=np.ones(width, np.float32),
        head=linear(width, architecture.states),
        bias=np.zeros(architecture.states, np.float32),
        position=embedding(length, position_scale),
    )


def _visible(shape: Architecture, queries: int) -> NDArray[np.bool_]:
    """A token sees itself and the earlier tokens of the context and of its own query row."""
    row = np.repeat(
        np.arange(queries + 1), [shape.context_length] + [shape.last_row_length] * queries
    )
    return np.asarray(np.tril((row == 0) | (row[:, None] == row)))


def _centred(vectors: Any) -> Any:
    return vectors - vectors.mean(axis=-1, keepdims=True)


def _scaled(states: Any, axis: int) -> Any:
    """Layer normalisation of centred states, without its gain."""
    return states * jax.lax.rsqrt(jnp.square(states).mean(axis, keepdims=True) + _EPSILON)
