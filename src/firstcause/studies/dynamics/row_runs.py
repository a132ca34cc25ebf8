"""The row transformer on the paper's task. Its runs take seconds, so they keep no checkpoints."""

from collections.abc import Collection
from dataclasses import dataclass
from typing import Any

import jax
import numpy as np

from firstcause.discovery.dynamics import read_dynamics
from firstcause.models.compilation import quick_jit
from firstcause.models.prompts import LENGTH
from firstcause.models.row import RowTransformer
from firstcause.prediction.fitting import RowTraining, encode_examples
from firstcause.simulation.mechanisms import Floats, Integers
from firstcause.simulation.simulation import Simulation
from firstcause.studies.dynamics.problem import Problem, set_exam
from firstcause.studies.store import Arrays, Checkpoint
from firstcause.tables.table import Column, Table

_TEST_CONTEXTS = 64
_TEST_QUERIES = 16
_TEST_GROWTH = 1.3
_FIRST_TESTS = 10


@dataclass(frozen=True)
class RowTask:
    """`rows` are shared evenly among the environments."""

    problem: Problem
    rows: int
    steps: int = 0

    def simulation(self) -> Simulation:
        return self.problem.simulation(max(2, self.rows // self.problem.environments))


class ExaminedRows:
    """A row transformer in training, and its predictions for prompts with exact answers."""

    def __init__(self, task: RowTask) -> None:
        simulation, seed = task.simulation(), task.problem.seed
        self._table = _table_of(simulation)
        examples = encode_examples(self._table, simulation.truth.target, self._table.names[:-1])
        self._encoding = examples.encoding
        self.training = RowTraining(examples, seed)
        self.exam = set_exam(simulation.model, _TEST_CONTEXTS, LENGTH - 1, _TEST_QUERIES, seed)
        self._inputs = self._encoded(self.exam.queries)[0], *self._encoded(self.exam.context)

    def predict_at(self, step: int) -> Floats:
        """Train on to `step`, and answer the exam."""
        chances = _predict(self.training.advance(step), *self._inputs)
        return np.asarray(chances, float)[..., : self._encoding.n_classes]

    def _encoded(self, codes: Integers) -> tuple[Any, Any]:
        rows = codes.reshape(-1, codes.shape[-1]).astype(np.int32)
        columns = zip(self._table.columns, rows.T, strict=True)
        table = Table(
            tuple(Column(like.name, values, like.categories) for like, values in columns),
            np.zeros(len(rows), np.int32),
            ("exam",),
        )
        every, shape = np.arange(len(rows)), (*codes.shape[:2], -1)
        return (
            self._encoding.cells(table, every).reshape(shape),
            self._encoding.answers(table, every).reshape(shape),
        )


def row_divergences(task: RowTask, checkpoint: Checkpoint) -> Arrays:
    """The least KL from P(Y | Pa) during training, and the last from P(Y | MB, e)."""
    examined, step, tests = ExaminedRows(task), 0, []
    while step < task.steps:
        step = min(task.steps, max(step + _FIRST_TESTS, round(step * _TEST_GROWTH)))
        tests.append(examined.exam.divergences(examined.predict_at(step)))
        checkpoint.progress(step, task.steps)
    return {
        "kl_parents": np.array(min(test["parents"] for test in tests)),
        "kl_boundary": np.array(tests[-1]["boundary"]),
    }


def row_f1(task: RowTask, checkpoint: Checkpoint) -> Arrays:
    """The F1 of Algorithm 1, run as `discover --method dynamics` runs it."""
    simulation = task.simulation()
    truth = simulation.truth
    reading = read_dynamics(_table_of(simulation), truth.target, seed=task.problem.seed)
    return {"f1": np.array(f1_score(reading.parents, truth.parents))}


def f1_score(found: Collection[str], true: Collection[str]) -> float:
    return 2 * len(set(found) & set(true)) / (len(found) + len(true))


def _table_of(simulation: Simulation) -> Table:
    """Each column keeps the model's own codes, so that they index the exact answers."""
    batch, *columns = (
        Column(str(name), cells.cat.codes.to_numpy(np.int32), tuple(cells.cat.categories))
        for name, cells in simulation.frame.items()
    )
    return Table(tuple(columns), batch.values, batch.categories or ())


@quick_jit
def _predict(model: RowTransformer, cells: Any, known: Any, answers: Any) -> Any:
    visible = jax.numpy.ones((*cells.shape[:2], known.shape[1]), bool)
    states, known_states = model.read_rows(cells)[0], model.read_rows(known)[0]
    return jax.nn.softmax(model.read_context(states, known_states, answers, visible)[0])
