"""The pair transformer: from tokens for each ordered pair of nodes to a posterior over edges.

The forward pass is written against the array namespace `xp`, so NumPy runs it and JAX trains it.
Importing this file loads no JAX. Arrays have the axes (table, cause, effect, width), and nothing
depends on the order of the nodes. In each layer a pair (i, j) attends among the other candidate
parents of j and the other candidate children of i, sums over the paths i - k - j, and is then
compared with its reverse.
"""

from dataclasses import dataclass
from itertools import product
from typing import Any, NamedTuple

import numpy as np

Weights = dict[str, Any]

_ATTENTION_PARTS = ("query", "key", "value")
_PATH_WIDTH = 16
_GROUP_WIDTH = 32
_RULED_OUT = -1e4


@dataclass(frozen=True)
class Shape:
    width: int = 64
    layers: int = 4
    attention: bool = True
    """Without it each pair is judged from its own tokens alone, for the ablation."""


class Logits(NamedTuple):
    links: Any
    """(table, i, j, 4): log probabilities of no edge, i -> j, j -> i, and both."""
    confounded: Any
    """(table, i, j): a hidden cause acts on both."""
    spouses: Any
    """(table, i, j): each is in the other's Markov boundary, if they have no edge."""
    hidden_link: Any
    """(table, i, j): a hidden cause acts on both, if they have no edge."""
    nodes: Any
    """(table, node, width), for `shift_logits`."""


def new_weights(shape: Shape, tokens: tuple[int, int, int], rng: np.random.Generator) -> Weights:
    """`tokens` are how many there are for a pair, a node and a group."""
    pair, node, group = tokens
    width, hidden = shape.width, 2 * shape.width
    sizes = {
        "embed.pair": (pair, hidden, 0.7),
        "embed.reverse": (pair, hidden, 0.7),
        "embed.cause": (node, hidden, 0.5),
        "embed.effect": (node, hidden, 0.5),
        "embed.self": (1, hidden, 1.0),
        "embed.bias": (1, hidden, 0.0),
        "embed.out": (hidden, width, 1.0),
        "head.out": (width, 5, 0.1),
        "head.bias": (1, 5, 0.0),
        "shift.group": (group, _GROUP_WIDTH, 1.0),
        "shift.node": (width, _GROUP_WIDTH, 0.5),
        "shift.bias": (1, _GROUP_WIDTH, 0.0),
        "shift.own": (_GROUP_WIDTH, _GROUP_WIDTH, 1.0),
        "shift.others": (_GROUP_WIDTH, _GROUP_WIDTH, 1.0),
        "shift.out": (_GROUP_WIDTH, 1, 0.1),
    }
    for layer in range(shape.layers):
        sizes[f"{layer}.pair"] = (width, hidden, 0.7)
        sizes[f"{layer}.reverse"] = (width, hidden, 0.7)
        sizes[f"{layer}.out"] = (hidden, width, 0.3)
        if shape.attention:
            for side, part in product(("parents", "children"), _ATTENTION_PARTS):
                sizes[f"{layer}.{side}.{part}"] = (width, width // 2, 1.0)
            for step in ("first", "second"):
                sizes[f"{layer}.paths.{step}"] = (width, _PATH_WIDTH, 1.0)
            sizes[f"{layer}.mixed"] = (width + _PATH_WIDTH, width, 0.3)
    return {
        name: (scale / np.sqrt(rows) * rng.standard_normal((rows, columns))).astype(np.float32)
        for name, (rows, columns, scale) in sizes.items()
    }


def forward(
    xp: Any, weights: Weights, pairs: Any, nodes: Any, required: Any, forbidden: Any
) -> Logits:
    """`pairs` is (table, cause, effect, token), and `nodes` (table, node, token)."""
    size = nodes.shape[1]
    hidden = (
        _dense(pairs, weights["embed.pair"])
        + _reverse(xp, _dense(pairs, weights["embed.reverse"]))
        + (_dense(nodes, weights["embed.cause"]) + weights["embed.bias"])[:, :, None]
        + _dense(nodes, weights["embed.effect"])[:, None]
        + xp.eye(size, dtype=pairs.dtype)[..., None] * weights["embed.self"]
    )
    state = _dense(_activate(xp, hidden), weights["embed.out"])
    for layer in range(sum(name.endswith(".pair") for name in weights) - 1):
        if f"{layer}.mixed" in weights:
            normal = _normalise(xp, state)
            mixed = [
                _reverse(xp, _attend(xp, weights, f"{layer}.parents", _reverse(xp, normal))),
                _attend(xp, weights, f"{layer}.children", normal),
                _paths(xp, weights, layer, normal),
            ]
            state = state + _dense(xp.concat(mixed, axis=-1), weights[f"{layer}.mixed"])
        normal = _normalise(xp, state)
        hidden = _dense(normal, weights[f"{layer}.pair"])
        hidden = hidden + _reverse(xp, _dense(normal, weights[f"{layer}.reverse"]))
        state = state + _dense(_activate(xp, hidden), weights[f"{layer}.out"])
    state = _normalise(xp, state)
    out = _dense(state, weights["head.out"]) + weights["head.bias"]
    both_ways = out + _reverse(xp, out)
    links = _links(xp, out[..., 0] - 1.5, both_ways[..., 1] - 6, required, forbidden)
    own = state[:, xp.arange(size), xp.arange(size)]
    confounded, spouses, beyond = (both_ways[..., head] for head in (2, 3, 4))
    return Logits(links, confounded - 2.5, spouses - 1.5, confounded + beyond - 2.5, own)


def shift_logits(xp: Any, weights: Weights, nodes: Any, groups: Any, present: Any) -> Any:
    """(table, group, node): the log odds that the node's mechanism differs in that group.

    `nodes` comes from `forward`, `groups` is (table, group, node, token), and `present`
    (table, group) is 0 for padding.
    """
    context = _dense(nodes, weights["shift.node"]) + weights["shift.bias"]
    hidden = _activate(xp, _dense(groups, weights["shift.group"]) + context[:, None])
    share = (present / present.sum(axis=1, keepdims=True))[..., None, None]
    others = _dense((hidden * share).sum(axis=1, keepdims=True), weights["shift.others"])
    hidden = hidden + _activate(xp, _dense(hidden, weights["shift.own"]) + others)
    return _dense(hidden, weights["shift.out"])[..., 0]


def _attend(xp: Any, weights: Weights, name: str, state: Any) -> Any:
    """Attention among the pairs (i, j) that share their i."""
    query, key, value = (_dense(state, weights[f"{name}.{part}"]) for part in _ATTENTION_PARTS)
    scores = query @ xp.matrix_transpose(key) * query.shape[-1] ** -0.5
    # Bounded scores need no maximum subtracted.
    attention = xp.exp(8 * xp.tanh(scores / 8))
    return attention / attention.sum(axis=-1, keepdims=True) @ value


def _paths(xp: Any, weights: Weights, layer: int, state: Any) -> Any:
    """For each pair (i, j), a sum over k of products of the pairs (i, k) and (k, j)."""
    first, second = (
        xp.permute_dims(_dense(state, weights[f"{layer}.paths.{step}"]), (0, 3, 1, 2))
        for step in ("first", "second")
    )
    return xp.permute_dims(first @ second, (0, 2, 3, 1)) * state.shape[1] ** -0.5


def _links(xp: Any, edge: Any, both: Any, required: Any, forbidden: Any) -> Any:
    """One softmax for each pair, in which whatever contradicts knowledge has no weight."""
    with_edge = xp.where(forbidden, _RULED_OUT, 0.0).astype(edge.dtype)
    without = xp.where(required, _RULED_OUT, 0.0).astype(edge.dtype)
    one_way = edge + with_edge + _reverse(xp, without)
    states = [
        without + _reverse(xp, without),
        one_way,
        _reverse(xp, one_way),
        both + with_edge + _reverse(xp, with_edge),
    ]
    logits = xp.stack(states, axis=-1)
    logits = logits - logits.max(axis=-1, keepdims=True)
    return logits - xp.log(xp.exp(logits).sum(axis=-1, keepdims=True))


def _dense(values: Any, matrix: Any) -> Any:
    return (values.reshape(-1, values.shape[-1]) @ matrix).reshape(*values.shape[:-1], -1)


def _reverse(xp: Any, values: Any) -> Any:
    return xp.swapaxes(values, 1, 2)


def _normalise(xp: Any, values: Any) -> Any:
    return values / xp.sqrt((values * values).mean(axis=-1, keepdims=True) + 1e-5)


def _activate(xp: Any, values: Any) -> Any:
    """A smooth rectifier that needs no exponential (Barron's squareplus, shifted to zero)."""
    return (values + xp.sqrt(values * values + 0.25) - 0.5) / 2
