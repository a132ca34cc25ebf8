"""The row transformer: two layers of one head each, in the order that the data flows.

Layer 1 attends from the target's slot over the m cells of its own row. The positional embedding
P_j of column j is a matrix that starts at zero and multiplies the cell's token x_j:

    h = query + m sum_j softmax(score)_j x_j P_j,        then h += MLP(h)

Layer 2 attends from each row over the earlier rows of its prompt, whose values carry their
answers y, and over a null slot that holds nothing:

    h_r += sum_{s < r} softmax_s(h_r Q . h_s K) MLP(h_s + y_s E),    then h += MLP(h)

Gao, Kocaoglu and Song give each cell a place in one long sequence and add W_pe to a token
embedding that all columns share; `flat.py` does that. Our P_j plays the part of their W_pe(X_j).
It multiplies because one head that sums tokens and positions cannot tell which column held which
value. Layer 1's scores depend on position alone, which makes it one matrix product.
"""

from typing import Any, NamedTuple

import equinox as eqx
import jax
import jax.numpy as jnp
import numpy as np
import optax
from jaxtyping import Array, Bool, Float
from numpy.typing import NDArray

from firstcause.models.kernels import flat_exp, times
from firstcause.models.prompts import Prompts
from firstcause.models.training import Recipe

_NEVER = -1e9
_SCORE_DECAY = 20
"""Layer 1's scores act through an exponential, so they are held more firmly than other weights."""


class Trace(NamedTuple):
    """What one forward pass computed."""

    outputs: Any
    """Logits, or the standardised mean in the first place: line, row, output."""
    cell_attention: Any
    """Layer 1's weight on each position."""
    row_attention: Any
    """Layer 2: line, row, earlier row. What a row's weights lack of 1 went to the null slot."""
    states: Any
    """Each row's embedding after layer 1: line, row, width."""


class Gated(eqx.Module):
    """A gated MLP. Its products let two columns, or a column and the context, act jointly."""

    up: Any
    down: Any

    def __call__(self, state: Float[Array, "*rows width"]) -> Float[Array, "*rows width"]:
        gate, value = jnp.split(times(state, self.up), 2, axis=-1)
        mixed: Array = times(jax.nn.sigmoid(gate) * value, self.down)
        return mixed


class RowTransformer(eqx.Module):
    owner: Any
    """The position (column) that each token slot belongs to."""
    present: Any
    """Which positions hold a column."""
    classes: Any
    """Which outputs are classes. None of them: the target is a number."""
    position: Any
    """The P_j, stacked: slot, width."""
    score: Any
    query: Any
    row_mlp: Gated
    answer: Any
    value_mlp: Gated
    query_key: Any
    final_mlp: Gated
    head: Any
    bias: Any

    def __call__(self, prompts: Prompts) -> Trace:
        """Predict every row's answer from its cells and the earlier rows of its prompt."""
        states, cell_attention = self.read_rows(prompts.cells)
        order = jnp.arange(states.shape[1])
        same = prompts.prompt[:, :, None] == prompts.prompt[:, None, :]
        outputs, row_attention = self.read_context(
            states, states, prompts.answers, same & (order[:, None] > order)
        )
        return Trace(outputs, cell_attention, row_attention, states)

    def read_rows(
        self, cells: Any
    ) -> tuple[Float[Array, "line row width"], Float[Array, " position"]]:
        """Layer 1."""
        attention = jax.nn.softmax(jnp.where(self.present, self.score, _NEVER))
        gain = attention[self.owner] * self.present.sum()
        states = self.query + times(cells, gain[:, None] * self.position)
        return states + self.row_mlp(states), attention

    def read_context(
        self,
        states: Float[Array, "line row width"],
        known: Float[Array, "line known width"],
        answers: Any,
        visible: Bool[Array, "line row known"],
    ) -> tuple[Float[Array, "line row output"], Float[Array, "line row known"]]:
        """Layer 2 and the output, for rows that see the `visible` ones among the `known` rows."""
        values = self.value_mlp(known + times(answers, self.answer))
        scores = jnp.einsum("lrw,lkw->lrk", times(states, self.query_key), known) / states.shape[-1]
        scores = jnp.where(visible, scores, _NEVER)
        # A softmax with one more entry, the null slot, whose score is 0.
        peak = jax.lax.stop_gradient(scores.max(axis=-1, keepdims=True, initial=0.0))
        weights = flat_exp(scores - peak)
        attention = weights / (weights.sum(axis=-1, keepdims=True) + jnp.exp(-peak))
        states = states + attention @ values
        outputs = times(states + self.final_mlp(states), self.head) + self.bias
        return jnp.where(self.classes | ~self.classes.any(), outputs, _NEVER), attention

    def position_norms(self) -> Float[Array, " position"]:
        """The paper's s_j: the Frobenius norm of each column's positional embedding."""
        return jnp.sqrt(self._by_position(jnp.square(self.position).sum(axis=1)))

    def shrink(self, amount: Any) -> "RowTransformer":
        """Move each P_j towards zero by `amount` an entry (a group soft-threshold)."""
        entries = self._by_position(jnp.ones_like(self.score)) * self.position.shape[1]
        kept = 1 - amount * jnp.sqrt(entries) / (self.position_norms() + 1e-12)
        shrunk = self.position * jnp.maximum(kept, 0)[self.owner, None]
        model: RowTransformer = eqx.tree_at(lambda model: model.position, self, shrunk)
        return model

    def decay(self, amount: Any) -> "RowTransformer":
        """Weight decay on whatever multiplies the P_j, so that learning shows in their norms."""
        weights = self.row_mlp, self.final_mlp, self.head
        decayed = jax.tree.map(lambda leaf: leaf * (1 - amount), weights)
        model: RowTransformer = eqx.tree_at(
            lambda model: (model.row_mlp, model.final_mlp, model.head, model.score),
            self,
            (*decayed, self.score * (1 - _SCORE_DECAY * amount)),
        )
        return model

    def _by_position(self, by_slot: Float[Array, " slot"]) -> Float[Array, " position"]:
        return jax.ops.segment_sum(by_slot, self.owner, len(self.score))


def new_row_transformer(
    owner: NDArray[np.int32],
    n_columns: int,
    class_shares: NDArray[np.float64],
    outputs: int,
    rng: np.random.Generator,
    *,
    width: int = 32,
    hidden: int = 32,
) -> RowTransformer:
    """A model that ignores every column and predicts the base rate. `class_shares` is empty for
    a numeric target. Weights are drawn in NumPy, since `jax.random` would have to be compiled."""

    def zeros(*shape: int) -> NDArray[np.float32]:
        return np.zeros(shape, np.float32)

    def normal(rows: int, columns: int, scale: float = 1.0) -> NDArray[np.float32]:
        return rng.normal(0, scale / np.sqrt(rows), (rows, columns)).astype(np.float32)

    def gated(scale: float) -> Gated:
        return Gated(normal(width, 2 * hidden, 2.0), normal(hidden, width, scale))

    bias = zeros(outputs)
    bias[: len(class_shares)] = np.log(np.maximum(class_shares, 1e-6))
    return RowTransformer(
        owner=owner,
        present=np.arange(len(owner)) < n_columns,
        classes=np.arange(outputs) < len(class_shares),
        position=zeros(len(owner), width),
        score=zeros(len(owner)),
        query=zeros(width),
        row_mlp=gated(0.5),
        answer=normal(outputs, width),
        value_mlp=gated(0.0),
        query_key=zeros(width, width),
        final_mlp=gated(0.5),
        head=np.linalg.qr(normal(max(width, outputs), max(width, outputs))).Q[:width, :outputs],
        bias=bias,
    )


def row_losses(model: RowTransformer, prompts: Prompts) -> Float[Array, "line row"]:
    """Cross-entropy, or half the squared error. One program serves both kinds of target."""
    outputs = model(prompts).outputs
    surprise = -(prompts.answers * jax.nn.log_softmax(outputs)).sum(axis=-1)
    error = 0.5 * jnp.square(outputs[..., 0] - prompts.answers[..., 0])
    return jnp.where(model.classes.any(), surprise, error)


def mean_loss(model: RowTransformer, prompts: Prompts) -> Float[Array, ""]:
    total: Array = (row_losses(model, prompts) * prompts.weight).sum() / prompts.weight.sum()
    return total


class Step(NamedTuple):
    """One step's input. The penalties are data, so changing them compiles nothing."""

    prompts: Prompts
    shrinkage: Any
    decay: Any


def penalised(
    prompts: Prompts, n_rows: int, shrinkage: float, decay: float, rng: np.random.Generator
) -> Step:
    """A step on prompts from a table of `n_rows`.

    `shrinkage` is in units of the gradient that a column without information gets from such a
    table. Only a sixth of the table counts in a step: with more, the gradient would hardly vary
    between steps, and Adam would take every chance pattern for a sure one.
    """
    size = prompts.weight.size
    counted = min(max(n_rows // 6, 1), size)
    weight = (rng.permutation(size) < counted).reshape(prompts.weight.shape).astype(np.float32)
    return Step(
        prompts._replace(weight=weight),
        np.array(shrinkage * np.sqrt(counted / n_rows), np.float32),
        np.array(decay, np.float32),
    )


def _regularise(model: RowTransformer, batch: Step, rate: Any) -> RowTransformer:
    return model.shrink(rate * batch.shrinkage).decay(rate * batch.decay)


ROW_RECIPE = Recipe(
    loss=lambda model, batch: mean_loss(model, batch.prompts),
    optimizer=optax.flatten(optax.adam(1.0, b2=0.99)),
    record=RowTransformer.position_norms,
    constrain=_regularise,
    brief=True,
)
"""Trains a `RowTransformer` on `Step`s, and records the norms that Algorithm 1 reads."""
