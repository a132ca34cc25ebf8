"""Training the disentangled transformer to predict a query's tokens.

No loss touches the attention. The target is the next token's exact law, or mean, given the
query's earlier tokens and the tree. Cross-entropy and squared error have the same expected
gradient with that target as with a drawn token, and much less noise.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cache
from typing import Any

import equinox as eqx
import jax
import jax.numpy as jnp
import numpy as np
import optax
from numpy.typing import NDArray

from firstcause.core.progress import Progress, silent
from firstcause.models.disentangled import Disentangled, attention
from firstcause.models.training import Recipe, start, train
from firstcause.simulation.sequences import MarkovTask, Task, draw_contexts

_CHUNK = 32
_WARM_SHARE = 0.03


@dataclass(frozen=True)
class SelectorPlan:
    """A model's shape and its training.

    Head k starts `head_start` higher on example k, plus noise of scale `noise`. Everything else
    starts at 0. w_L learns at `example_rate` times the rate, or heads crowd onto one example.
    """

    examples: int
    length: int
    free: bool = False
    quadratic: bool = False
    head_start: float = 3.0
    noise: float = 0.0
    steps: int = 1024
    contexts: int = 64
    queries: int = 4
    rate: float = 0.05
    example_rate: float = 0.3
    seed: int = 0


def initial_model(task: Task, plan: SelectorPlan) -> Disentangled:
    def zeros(rows: int, columns: int) -> NDArray[np.float32]:
        return np.zeros((rows, columns), np.float32)

    heads, width = plan.examples, task.width
    noise = np.random.default_rng([plan.seed, 0]).standard_normal((heads, heads))
    keys = heads * width if plan.free else width
    return Disentangled(
        (plan.head_start * np.eye(heads) + plan.noise * noise).astype(np.float32),
        zeros(heads, plan.length),
        zeros(keys, keys),
        zeros(width, width),
        zeros(width, width) if plan.quadratic else None,
        isinstance(task, MarkovTask),
    )


def training(
    task: Task, plan: SelectorPlan, stops: Sequence[int], progress: Progress = silent
) -> Iterator[Disentangled]:
    """Train by Adam, with a short warm-up and cosine decay, yielding the model at each stop."""

    def draw(step: int) -> tuple[NDArray[Any], ...]:
        rng = np.random.default_rng([plan.seed, 1, step])
        drawn = draw_contexts(task, rng, plan.contexts, plan.examples, plan.length, plan.queries)
        return drawn.examples, drawn.queries, task.expected(drawn.query_parents())

    def rate(step: int) -> float:
        share = (step + 1) / (plan.steps + 1)
        return float(plan.rate * min(1.0, share / _WARM_SHARE) * (1 + np.cos(np.pi * share)) / 2)

    recipe = _recipe(plan.example_rate)
    run = start(recipe, initial_model(task, plan))

    def report(stage: str, done: int, total: int) -> None:
        progress(stage, done, plan.steps)

    for stop in stops:
        run = train(recipe, run, draw, stop, rate=rate, chunk=_CHUNK, progress=report)
        yield run.model


def prediction_loss(model: Disentangled, batch: tuple[Any, Any, Any]) -> Any:
    """Cross-entropy for categories, and half the squared error for vectors."""
    examples, queries, target = batch
    predicted = jax.vmap(model)(examples, queries)
    if model.categorical:
        return -(target * jnp.log(predicted)).sum(axis=-1).mean()
    return ((predicted - target) ** 2).sum(axis=-1).mean() / 2


def score_contexts(model: Disentangled, examples: NDArray[Any]) -> NDArray[np.float32]:
    """Layer 2's scores at [context, h, j]."""
    return np.asarray(_scores(model, examples))


@eqx.filter_jit
def _scores(model: Disentangled, examples: Any) -> Any:
    return jax.vmap(model.scores)(examples)


@eqx.filter_jit
def run_contexts(model: Disentangled, examples: Any, queries: Any) -> tuple[Any, Any]:
    """Layer 2's attention and the predictions, each with the context as its first axis."""
    scores = jax.vmap(model.scores)(examples)
    return jax.vmap(attention)(scores), jax.vmap(model.predict)(scores, queries)


@cache
def _recipe(example_rate: float) -> Recipe:
    def rescale(change: Disentangled, _: Any) -> Any:
        return eqx.tree_at(lambda model: model.w_l, change, example_rate * change.w_l)

    adam = optax.flatten(optax.adam(1.0, b2=0.99))
    return Recipe(prediction_loss, optax.chain(adam, optax.stateless(rescale)))
