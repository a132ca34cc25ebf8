"""The row transformer on the paper's task. Its runs take seconds, so they keep no checkpoints."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass
from itertools import groupby
from typing import Any

import jax
import numpy as np

from firstcause.core.column import Column
from firstcause.core.table import Table
from firstcause.dynamics.training import read_dynamics
from firstcause.models.compilation import quick_jit
from firstcause.models.prompts import LENGTH
from firstcause.models.row import RowTransformer
from firstcause.prediction.fitting import RowTraining, encode_examples
from firstcause.research.dynamics.problem import CausalProblem, set_exam
from firstcause.research.store import Arrays, Checkpoint, Store
from firstcause.simulation.mechanisms import Integers
from firstcause.simulation.simulation import Simulation

_TEST_CONTEXTS = 64
_TEST_QUERIES = 16
_TEST_GROWTH = 1.3
_FIRST_TESTS = 10


@dataclass(frozen=True)
class RowTask:
    """`rows` are shared evenly among the environments."""

    problem: CausalProblem
    rows: int
    steps: int = 0

    def simulation(self) -> Simulation:
        return self.problem.simulation(max(2, self.rows // self.problem.environments))


@dataclass(frozen=True)
class RowGroup:
    """Tasks of one length that train side by side."""

    tasks: tuple[RowTask, ...]


class ExaminedRows:
    """A task's examples, and an exam with exact answers for the models that train on them."""

    def __init__(self, task: RowTask) -> None:
        simulation, self.seed = task.simulation(), task.problem.seed
        self._table = _table_of(simulation)
        self.examples = encode_examples(
            self._table, simulation.truth.target, self._table.names[:-1]
        )
        self.tests: list[dict[str, float]] = []
        self._encoding = self.examples.encoding
        self._exam = set_exam(
            simulation.model, _TEST_CONTEXTS, LENGTH - 1, _TEST_QUERIES, self.seed
        )
        self._inputs = self._encoded(self._exam.queries)[0], *self._encoded(self._exam.context)

    def test(self, model: RowTransformer) -> dict[str, float]:
        """The model's divergences in the exam, which also join `tests`."""
        chances = np.asarray(_predict(model, *self._inputs), float)
        self.tests.append(self._exam.divergences(chances[..., : self._encoding.n_classes]))
        return self.tests[-1]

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


def row_kls(store: Store, tasks: Sequence[RowTask], together: int, stage: str) -> list[Arrays]:
    """`row_divergences` of tasks of one length, of which `together` train side by side."""
    groups = [
        RowGroup(tuple(tasks[first : first + together])) for first in range(0, len(tasks), together)
    ]
    return [
        {name: values[index] for name, values in outcome.items()}
        for group, outcome in zip(groups, store.map(row_divergences, groups, stage), strict=True)
        for index in range(len(group.tasks))
    ]


def row_divergences(group: RowGroup, checkpoint: Checkpoint) -> Arrays:
    """By task, the least KL from P(Y | Pa) during training, and the last from P(Y | MB, e)."""
    steps, examined = group.tasks[0].steps, [ExaminedRows(task) for task in group.tasks]
    # A state that is never drawn can leave one table with fewer slots than the others.
    for _, alike in groupby(examined, lambda rows: rows.examples.encoding.slots):
        _train_and_test(list(alike), steps, checkpoint)
    return {
        "kl_parents": np.array([min(test["parents"] for test in rows.tests) for rows in examined]),
        "kl_boundary": np.array([rows.tests[-1]["boundary"] for rows in examined]),
    }


def _train_and_test(examined: Sequence[ExaminedRows], steps: int, checkpoint: Checkpoint) -> None:
    training, step = RowTraining(*((rows.examples, rows.seed) for rows in examined)), 0
    while step < steps:
        step = min(steps, max(step + _FIRST_TESTS, round(step * _TEST_GROWTH)))
        for rows, model in zip(examined, training.advance(step), strict=True):
            rows.test(model)
        checkpoint.progress(step, steps)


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
