"""One compiled training loop for every model.

Batches are drawn in NumPy, as a function of the step's number, and handed over a chunk at a time.
A run that is stopped, saved and resumed therefore ends with the same bits as an unbroken one.
"""

import math
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any, Generic, TypeVar

import equinox as eqx
import jax
import jax.numpy as jnp
import numpy as np
import optax
from numpy.typing import NDArray

from firstcause.core.errors import InputError
from firstcause.core.progress import Progress, silent
from firstcause.models.compilation import quick_jit

Model = TypeVar("Model")
Tree = TypeVar("Tree")
_ALIGNMENT = 64


@dataclass(frozen=True)
class Recipe:
    """What a step does. Make it once, at module level: each new recipe is traced anew.

    The model is a tree of arrays, and every floating-point one is trained.
    """

    loss: Callable[[Any, Any], Any]
    """(model, batch) -> scalar."""
    optimizer: optax.GradientTransformation
    """Its state must start at zero, as Adam's and momentum's do."""
    record: Callable[[Any], Any] | None = None
    """model -> one array, such as the positional embeddings or their norms, kept at each step."""
    constrain: Callable[[Any, Any, Any], Any] | None = None
    """(model, batch, rate) -> model, applied after each update."""
    brief: bool = False
    """Whether runs are so short that the time to compile matters more than the time of a step."""


@dataclass(frozen=True, eq=False)
class Run(Generic[Model]):
    """A model in training. In a stacked run the member is the first axis of the model's arrays,
    and the second of `losses` and `records`."""

    model: Model
    optimizer_state: Any
    stacked: bool
    losses: NDArray[np.float32]
    """The loss that each step saw, before its update."""
    records: NDArray[np.float32]
    """`Recipe.record` after each step."""

    @property
    def step(self) -> int:
        return len(self.losses)


def stack(trees: Sequence[Tree]) -> Tree:
    """Join models or batches of one shape along a new first axis."""
    stacked: Tree = jax.tree.map(
        lambda *leaves: np.stack(leaves) if eqx.is_array(leaves[0]) else leaves[0], *trees
    )
    return stacked


def joined(members: Sequence[Tree]) -> Tree:
    """Like `stack`, but a lone model is left as it is, since on a CPU vmap slows it."""
    return stack(members) if len(members) > 1 else members[0]


def member(stacked: Tree, index: int) -> Tree:
    """One of the models or batches that `stack` joined."""
    single: Tree = jax.tree.map(
        lambda leaf: np.asarray(leaf)[index] if eqx.is_array(leaf) else leaf, stacked
    )
    return single


def start(recipe: Recipe, model: Model, *, stacked: bool = False) -> Run[Model]:
    """A run at step 0. With `stacked`, the model and every batch come from `stack`, and the
    members train side by side under `vmap`."""
    initialise: Any = jax.vmap(recipe.optimizer.init) if stacked else recipe.optimizer.init
    # Running `initialise` would compile a program only to fill arrays with zeros.
    shapes = jax.eval_shape(initialise, eqx.filter(model, eqx.is_inexact_array))
    state = jax.tree.map(lambda leaf: np.zeros(leaf.shape, leaf.dtype), shapes)
    nothing = np.zeros(0, np.float32)
    return Run(model, state, stacked, nothing, nothing)


def train(
    recipe: Recipe,
    run: Run[Model],
    draw: Callable[[int], Any],
    until: int,
    *,
    rate: Callable[[int], float] = lambda step: 1.0,
    chunk: int = 25,
    progress: Progress = silent,
    stage: str = "Training",
) -> Run[Model]:
    """Continue `run` to step `until`.

    `draw(step)` gives that step's batch, a tree of NumPy arrays. `rate(step)` multiplies the
    optimizer's update, so a change of schedule needs no compilation.
    """
    if until <= run.step:
        return run
    advance = _advance_briefly if recipe.brief else _advance_at_length
    model, state = run.model, run.optimizer_state
    history = [(run.losses, run.records)] if run.step else []
    for first in range(run.step, until, chunk):
        steps = range(first, min(first + chunk, until))
        batches = _draw_chunk(draw, steps, chunk)
        rates = np.zeros(chunk, np.float32)
        rates[: len(steps)] = [rate(step) for step in steps]
        count = np.asarray(len(steps), np.int32)
        # The device took the last chunk's steps while this one was drawn.
        jax.block_until_ready(history[-1:])  # type: ignore[no-untyped-call]
        model, state, seen = advance(recipe, run.stacked, model, state, batches, rates, count)
        history.append(seen)
        progress(stage, steps.stop, until)
    losses, records = (np.concatenate(parts)[:until] for parts in zip(*history, strict=True))
    return Run(model, state, run.stacked, losses, records)


def _draw_chunk(draw: Callable[[int], Any], steps: range, length: int) -> Any:
    """The batches of `steps` along a first axis of `length`. Places beyond them are never read."""
    chunk: list[NDArray[Any]] = []
    for index, step in enumerate(steps):
        leaves, structure = jax.tree.flatten(draw(step))
        chunk = chunk or [_aligned((length, *leaf.shape), leaf.dtype) for leaf in leaves]
        for stacked, leaf in zip(chunk, leaves, strict=True):
            stacked[index] = leaf
    return jax.tree.unflatten(structure, chunk)


def _aligned(shape: tuple[int, ...], dtype: np.dtype[Any]) -> NDArray[Any]:
    """An empty array that JAX on a CPU can use without copying it."""
    size = math.prod(shape) * dtype.itemsize
    memory = np.empty(size + _ALIGNMENT, np.uint8)
    first = -memory.ctypes.data % _ALIGNMENT
    return memory[first : first + size].view(dtype).reshape(shape)


def _advance(
    recipe: Recipe, stacked: bool, model: Any, state: Any, batches: Any, rates: Any, count: Any
) -> Any:
    """Take `count` steps. The count is data, so a short last chunk runs the same program."""
    weights, fixed = eqx.partition(model, eqx.is_inexact_array)

    def observe(model: Any) -> Any:
        return jnp.zeros(0) if recipe.record is None else recipe.record(model)

    def update(model: Any, state: Any, batch: Any, rate: Any) -> Any:
        differentiated: Any = eqx.filter_value_and_grad(recipe.loss)
        loss, gradient = differentiated(model, batch)
        change, state = recipe.optimizer.update(
            gradient, state, eqx.filter(model, eqx.is_inexact_array)
        )
        model = eqx.apply_updates(model, jax.tree.map(lambda leaf: rate * leaf, change))
        if recipe.constrain is not None:
            model = recipe.constrain(model, batch, rate)
        return eqx.filter(model, eqx.is_inexact_array), state, (loss, observe(model))

    def step(index: Any, carried: Any) -> Any:
        weights, state, seen = carried
        batch = jax.tree.map(lambda leaf: leaf[index], batches)
        rate = jnp.broadcast_to(rates[index], members)
        weights, state, now = each(update)(eqx.combine(weights, fixed), state, batch, rate)
        seen = jax.tree.map(lambda kept, new: kept.at[index].set(new.astype(kept.dtype)), seen, now)
        return weights, state, seen

    each: Any = eqx.filter_vmap if stacked else lambda function: function
    members = jax.tree.leaves(weights)[0].shape[:1] if stacked else ()
    record = jax.eval_shape(partial(each(observe), model))
    shapes = members, record.shape
    seen = tuple(jnp.zeros((len(rates), *shape), jnp.float32) for shape in shapes)
    weights, state, seen = jax.lax.fori_loop(0, count, step, (weights, state, seen))
    return eqx.combine(weights, fixed), state, seen


_advance_briefly = quick_jit(_advance, 0, 1)
_advance_at_length = jax.jit(_advance, static_argnums=(0, 1))


def to_arrays(run: Run[Any]) -> dict[str, NDArray[Any]]:
    """A checkpoint of `run`, ready for safetensors or `numpy.savez`."""
    leaves = jax.tree.leaves(eqx.filter((run.model, run.optimizer_state), eqx.is_array))
    arrays = {f"run.{index}": np.array(leaf, order="C") for index, leaf in enumerate(leaves)}
    return {**arrays, "run.losses": run.losses, "run.records": run.records}


def from_arrays(arrays: Mapping[str, NDArray[Any]], like: Run[Model]) -> Run[Model]:
    """The run that `to_arrays` saved; other keys are ignored. `like` comes from `start` with the
    same recipe and sizes."""
    expected, fixed = eqx.partition((like.model, like.optimizer_state), eqx.is_array)
    leaves, structure = jax.tree.flatten(expected)
    shapes = {f"run.{index}": leaf.shape for index, leaf in enumerate(leaves)}
    found = {key: array.shape for key, array in arrays.items() if key.startswith("run.")}
    histories = found.pop("run.losses", None), found.pop("run.records", None)
    if found != shapes or None in histories:
        raise InputError("The checkpoint belongs to another model. Delete it to train afresh.")
    restored = jax.tree.unflatten(structure, [arrays[key] for key in shapes])
    model, state = eqx.combine(restored, fixed)
    return Run(model, state, like.stacked, arrays["run.losses"], arrays["run.records"])
