"""Training the pair transformer on stored examples, with checkpoints to resume from."""

from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
import optax
from safetensors.numpy import load_file, save_file

from firstcause.core.files import atomic_path
from firstcause.core.progress import Progress, silent
from firstcause.models.pair import Weights, forward, shift_logits
from firstcause.research.pretraining.examples import Example
from firstcause.research.pretraining.shards import Examples

_PAIRS_A_STEP = 3000
_MOST_TABLES_A_STEP = 96
_WEIGHT_DECAY = 0.05
_TOKEN_NOISE = 0.15
"""Added to the tokens in training, so that tables seen before cannot be recognised."""
_WARM_UP_STEPS = 100
_CHECKPOINT_STEPS = 500
_LOSS_WEIGHTS = (1.0, 0.15, 0.1, 0.3, 0.15)
"""In the order of `losses`."""


def losses(weights: Weights, example: Example) -> jax.Array:
    """The cross-entropies of links, hidden causes, spouses, hidden links and shifts, a node."""
    pairs, nodes, groups, present, labels, differs = (
        jnp.asarray(example[name], jnp.float32)
        for name in ("pairs", "nodes", "groups", "present", "labels", "differs")
    )
    logits = forward(jnp, weights, pairs, nodes, example["required"], example["forbidden"])
    one_way, both, confounded, spouses = jnp.moveaxis(labels, 3, 0)
    unlinked = (1 - one_way - one_way.mT - both).clip(0)
    links = jnp.stack([unlinked, one_way, one_way.mT, both], axis=3)
    # Half precision can leave a trace of probability on what knowledge rules out.
    entropy = -(links * logits.links.clip(-30)).sum(axis=3)
    binary = optax.sigmoid_binary_cross_entropy
    by_pair = [
        entropy,
        binary(logits.confounded, confounded),
        unlinked * binary(logits.spouses, spouses),
        unlinked * binary(logits.hidden_link, confounded),
    ]
    shifts = binary(shift_logits(jnp, weights, logits.nodes, groups, present), differs)
    shifts = (shifts * present[..., None]).sum(axis=1) / jnp.sqrt(present.sum(axis=1))[:, None]
    apart = 1 - jnp.eye(nodes.shape[1])
    return jnp.stack([*((each * apart).sum(axis=2).mean() / 2 for each in by_pair), shifts.mean()])


@jax.jit
@partial(jax.grad, has_aux=True)
def _gradient(weights: Weights, example: Example) -> tuple[jax.Array, jax.Array]:
    each = losses(weights, example)
    return each @ jnp.array(_LOSS_WEIGHTS), each


def _tables_a_step(size: int) -> int:
    return min(_PAIRS_A_STEP // size**2, _MOST_TABLES_A_STEP)


def evaluate(weights: Weights, examples: Examples) -> np.ndarray:
    """The mean of `losses` over `examples`, in minibatches of the shapes that training compiled."""
    found, counts = [], []
    for size, stack in examples.items():
        count, step = len(stack["nodes"]), _tables_a_step(size)
        for start in range(0, count, step):
            chosen = np.arange(start, start + step) % count
            minibatch = {name: values[chosen] for name, values in stack.items()}
            minibatch |= {name: minibatch[name].astype("f4") for name in ("pairs", "nodes")}
            found.append(_gradient(weights, minibatch)[1])
            counts.append(min(step, count - start))
    return np.asarray(np.average(found, axis=0, weights=counts))


def fit(
    examples: Examples,
    weights: Weights,
    steps: int,
    rate: float,
    checkpoint: Path,
    progress: Progress = silent,
) -> Weights:
    """Train for `steps`, going on from `checkpoint` if it exists. Each step has its own seed."""
    optimiser, apply = _optimiser(steps, rate)
    state, done = (weights, optimiser.init(weights)), 0
    if checkpoint.exists():
        stored = load_file(checkpoint)
        done = int(stored.pop("done")[0])
        leaves = [stored[str(index)] for index in range(len(stored))]
        state = jax.tree.unflatten(jax.tree.structure(state), leaves)

    sizes = np.array(list(examples))
    tables = np.array([_tables_a_step(size) for size in examples])
    # Each table is drawn equally often, whatever its size.
    chances = np.array([len(example["nodes"]) for example in examples.values()]) / tables
    n_noises = 8 * _PAIRS_A_STEP * len(weights["embed.pair"])
    noise = np.random.default_rng(0).normal(0, _TOKEN_NOISE, n_noises).astype("f4")
    for step in range(done, steps):
        rng = np.random.default_rng(step)
        at = rng.choice(len(sizes), p=chances / chances.sum())
        stack = examples[sizes[at]]
        chosen = rng.integers(len(stack["nodes"]), size=tables[at])
        minibatch = {name: values[chosen] for name, values in stack.items()}
        for name in ("pairs", "nodes"):
            start = rng.integers(len(noise) - minibatch[name].size)
            part = noise[start : start + minibatch[name].size]
            minibatch[name] = minibatch[name] + part.reshape(minibatch[name].shape)
        state = apply(state, _gradient(state[0], minibatch)[0])
        if (step + 1) % _CHECKPOINT_STEPS == 0 or step + 1 == steps:
            stored = {str(at): np.asarray(leaf) for at, leaf in enumerate(jax.tree.leaves(state))}
            with atomic_path(checkpoint) as scratch:
                save_file({**stored, "done": np.array([step + 1])}, scratch)
            progress("Training", step + 1, steps)
    return {name: np.asarray(values) for name, values in state[0].items()}


def _optimiser(steps: int, peak: float) -> tuple[Any, Callable[[Any, Weights], Any]]:
    """Its step is compiled apart from the gradient, and so only once for all sizes."""
    warm_up = min(_WARM_UP_STEPS, steps // 2)
    rate = optax.join_schedules(
        [
            optax.linear_schedule(0, peak, warm_up),
            optax.linear_schedule(peak, 0, steps - warm_up),
        ],
        [warm_up],
    )
    # Muon orthogonalises the updates of matrices. Vectors and output layers take Adam.
    kinds = partial(jax.tree.map, lambda values: "matrix" if min(values.shape) > 4 else "vector")
    by_kind = {
        "matrix": optax.contrib.muon(lambda step: 2 * rate(step), weight_decay=_WEIGHT_DECAY),
        "vector": optax.adam(rate),
    }
    optimiser = optax.chain(optax.clip_by_global_norm(1.0), optax.partition(by_kind, kinds))

    @jax.jit
    def apply(state: Any, gradient: Weights) -> Any:
        changes, moments = optimiser.update(gradient, state[1], state[0])
        return optax.apply_updates(state[0], changes), moments

    return optimiser, apply
