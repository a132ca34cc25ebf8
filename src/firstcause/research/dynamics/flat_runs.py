"""Training the flat transformer on the paper's task, with tests along the way."""

import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import lru_cache
from typing import Any

import equinox as eqx
import jax
import numpy as np
import optax
import pandas as pd
from numpy.typing import NDArray

from firstcause.core.arrays import Floats
from firstcause.core.errors import InputError
from firstcause.models.flat import (
    Architecture,
    FlatPrompts,
    FlatTransformer,
    last_target_loss,
    new_flat_transformer,
)
from firstcause.models.training import (
    Recipe,
    Run,
    from_arrays,
    joined,
    member,
    start,
    to_arrays,
    train,
)
from firstcause.research.dynamics.problem import REFERENCES, CausalProblem, Exam, set_exam
from firstcause.research.dynamics.settings import Training
from firstcause.research.store import Arrays, Checkpoint, Store
from firstcause.simulation.mechanisms import Integers
from firstcause.simulation.model import CausalModel
from firstcause.simulation.simulation import seeded
from firstcause.simulation.truth import Truth

FLAT_RECIPE = Recipe(
    last_target_loss, optax.flatten(optax.adam(1.0)), FlatTransformer.position_norms
)

_MEASURES = (*(f"kl_{name}" for name in REFERENCES), "kl_worst_environment", "test_loss", "alpha")
_STEPS_A_DRAW = 100
_TEST_QUERIES = 8
_TEST_GROWTH = 1.2
_LONGEST_UNTESTED = 500
_SECONDS_BETWEEN_SAVES = 5


@dataclass(frozen=True)
class FlatTask:
    """Models that train side by side, one for each problem."""

    problems: tuple[CausalProblem, ...]
    training: Training
    positions: bool = True
    tested: bool = True


@dataclass(frozen=True, eq=False)
class FlatRun:
    """A trained flat transformer and its history."""

    problem: CausalProblem
    truth: Truth
    exam: Exam
    model: FlatTransformer
    losses: NDArray[np.float32]
    """The training loss of each step."""
    norms: pd.DataFrame
    """Each predictor's positional embedding norm, by step from 0."""
    tests: pd.DataFrame
    """Divergences, test loss and alpha, at the steps that were tested."""
    gradients: pd.DataFrame
    """The norm of the test loss's gradient on each predictor's embedding, at the same steps."""


def flat_runs(
    store: Store,
    problems: Sequence[CausalProblem],
    settings: Training,
    *,
    positions: bool = True,
    tested: bool = True,
) -> list[FlatRun]:
    """A run for each problem. Studies that ask for the same runs share them."""
    size, training = settings.together, replace(settings.training, together=1)
    tasks = [
        FlatTask(tuple(problems[first : first + size]), training, positions, tested)
        for first in range(0, len(problems), size)
    ]
    stage = f"Training the flat model {'with' if positions else 'without'} positions"
    outcomes = store.map(train_flat, tasks, stage)
    return [run for pair in zip(tasks, outcomes, strict=True) for run in _unpack(*pair)]


def train_flat(task: FlatTask, checkpoint: Checkpoint) -> Arrays:
    """The run, and its tests with axes tested step, problem, measure."""
    training = task.training
    causal = [problem.simulation().model for problem in task.problems]
    seeded_models = list(zip(causal, (problem.seed for problem in task.problems), strict=True))
    streams = [prompt_stream(model, training, seed) for model, seed in seeded_models]
    exams = [exam_for(model, training, seed) for model, seed in seeded_models if task.tested]

    run, tests = _started(task), []
    if (saved := checkpoint.load()) is not None:
        run, tests = from_arrays(saved, run), list(saved["tests"])
    saved_at = time.monotonic()
    for stop in _stops(training.steps, task.tested)[len(tests) :]:
        run = train(
            FLAT_RECIPE,
            run,
            lambda step: joined([stream(step) for stream in streams]),
            stop,
            rate=training.rate_at,
            chunk=_STEPS_A_DRAW,
        )
        if not np.isfinite(run.losses).all():
            raise InputError("Training diverged. Lower the rate or the embeddings' scales.")
        tests.append(np.array([_test(_model(run, i), exam) for i, exam in enumerate(exams)]))
        checkpoint.progress(stop, training.steps)
        if time.monotonic() - saved_at >= _SECONDS_BETWEEN_SAVES:
            checkpoint.save({**to_arrays(run), "tests": np.array(tests)})
            saved_at = time.monotonic()
    return {**to_arrays(run), "tests": np.array(tests)}


def _stops(steps: int, dense: bool = True) -> list[int]:
    """Where training pauses. Dense stops lie ever further apart, as early steps change the most."""
    stops = [0]
    while stops[-1] < steps:
        stop = max(stops[-1] + 5, round(stops[-1] * _TEST_GROWTH)) if dense else steps
        stops.append(min(stop, (stops[-1] // _LONGEST_UNTESTED + 1) * _LONGEST_UNTESTED, steps))
    return stops


def prompt_stream(
    model: CausalModel, training: Training, seed: int
) -> Callable[[int], FlatPrompts]:
    """Each step's fresh prompts, as a function of the step alone."""
    rows = training.context_rows

    @lru_cache(maxsize=1)
    def block(number: int) -> Integers:
        count, rng = _STEPS_A_DRAW * training.contexts, seeded(seed, f"prompts {number}")
        cells = model.prompts(count, rows + training.queries, rng)[0]
        return cells.reshape(_STEPS_A_DRAW, training.contexts, *cells.shape[1:])

    def draw(step: int) -> FlatPrompts:
        cells = block(step // _STEPS_A_DRAW)[step % _STEPS_A_DRAW]
        return FlatPrompts(cells[:, :rows], cells[:, rows:])

    return draw


def exam_for(model: CausalModel, training: Training, seed: int) -> Exam:
    return set_exam(model, training.test_contexts, training.context_rows, _TEST_QUERIES, seed)


def untrained(
    problem: CausalProblem, training: Training, positions: bool = True
) -> FlatTransformer:
    architecture = Architecture(
        columns=len(problem.simulation().model.columns),
        states=problem.states,
        context_rows=training.context_rows,
        width=training.width,
        positions=positions,
        query_token=training.query_token,
    )
    scales = training.token_scale, training.position_scale
    return new_flat_transformer(architecture, *scales, seeded(problem.seed, "weights"))


def _started(task: FlatTask) -> Run[FlatTransformer]:
    models = [untrained(problem, task.training, task.positions) for problem in task.problems]
    return start(FLAT_RECIPE, joined(models), stacked=len(models) > 1)


def _model(run: Run[FlatTransformer], index: int) -> FlatTransformer:
    return member(run.model, index) if run.stacked else run.model


@eqx.filter_jit
def _predict(model: FlatTransformer, prompts: FlatPrompts, truth: Any) -> Any:
    """Probabilities, and the gradient's norm on each predictor's positional embedding."""

    def loss(position: Any) -> Any:
        logs = jax.nn.log_softmax(replace(model, position=position)(prompts).logits)
        return -(truth * logs).sum(axis=-1).mean(), logs

    gradient, logs = jax.grad(loss, has_aux=True)(model.position)
    return jax.numpy.exp(logs), replace(model, position=gradient).position_norms()


def _test(model: FlatTransformer, exam: Exam) -> Floats:
    truth = exam.boundary.astype(np.float32)
    own, gradients = _predict(model, FlatPrompts(exam.context, exam.queries), truth)
    swapped, _ = _predict(model, FlatPrompts(exam.stranger, exam.queries), truth)
    predicted = np.asarray(own, float)
    return np.array(
        [
            *exam.divergences(predicted).values(),
            exam.worst_environment(predicted),
            exam.expected_loss(predicted),
            exam.identification(predicted, np.asarray(swapped, float)),
            *np.asarray(gradients),
        ]
    )


def _unpack(task: FlatTask, outcome: Arrays) -> list[FlatRun]:
    first = _started(task)
    run = from_arrays(outcome, first)
    steps = pd.Index(_stops(task.training.steps) if task.tested else [], name="step")
    records = run.records.reshape(run.step, len(task.problems), -1)
    runs = []
    for index, problem in enumerate(task.problems):
        simulation = problem.simulation()
        names = [simulation.model.graph.names[node] for node in simulation.model.predictors]
        columns = [*_MEASURES, *names]
        tests = outcome["tests"][:, index] if task.tested else np.zeros((0, len(columns)))
        norms = np.vstack([_model(first, index).position_norms(), records[:, index]])
        runs.append(
            FlatRun(
                problem=problem,
                truth=simulation.truth,
                exam=exam_for(simulation.model, task.training, problem.seed),
                model=_model(run, index),
                losses=run.losses.reshape(run.step, -1)[:, index],
                norms=pd.DataFrame(norms, columns=names).rename_axis("step"),
                tests=pd.DataFrame(tests[:, : len(_MEASURES)], steps, list(_MEASURES)),
                gradients=pd.DataFrame(tests[:, len(_MEASURES) :], steps, names),
            )
        )
    return runs
