"""firstcause's three methods on one table, sharing the work that they have in common."""

import time
from collections.abc import Sequence

from threadpoolctl import threadpool_limits

from benchmarks.accuracy.cases import Problem
from benchmarks.accuracy.records import Answer
from firstcause.discovery.discover import discover_table, gather
from firstcause.discovery.result import Discovery
from firstcause.discovery.settings import Settings
from firstcause.tables.load import load_table

OURS = ("auto", "evidence", "dynamics")

Timed = tuple[dict[str, Answer], float]
"""An answer for each target, and the CPU seconds spent on them all."""


def run_ours(problem: Problem, methods: Sequence[str], seed: int = 0) -> dict[str, Timed]:
    """The targets share their statistics, as they do in `discover_all`.

    `auto` reuses the statistics of `evidence`, so its time is the sum of the two runs. `dynamics`
    is the reading that `auto` took, and its time is that of the training within `auto`.
    """
    trains = set(methods) != {"evidence"}
    if trains:
        _import_jax()
    with threadpool_limits(1):
        start = time.process_time()
        table = load_table(problem.frame, targets=problem.targets, batch=problem.batch)
        scores = gather(table, Settings())
        outcomes = {}
        if "evidence" in methods:
            answers = {
                target: answer_of(
                    discover_table(table, target, Settings("evidence"), scores=scores)
                )
                for target in problem.targets
            }
            outcomes["evidence"] = answers, time.process_time() - start
        if trains:
            clock = _TrainingClock()
            results = {}
            for target in problem.targets:
                clock.start()
                results[target] = discover_table(
                    table, target, Settings("auto", seed), scores=scores, progress=clock
                )
            seconds = time.process_time() - start
            outcomes["auto"] = {t: answer_of(result) for t, result in results.items()}, seconds
            readings = {t: reading_of(result) for t, result in results.items()}
            outcomes["dynamics"] = readings, clock.seconds
    return {method: outcomes[method] for method in methods}


def answer_of(result: Discovery) -> Answer:
    chances = result.variables["p_parent"].dropna()
    p_parent = {str(name): float(chance) for name, chance in chances.items()}
    return Answer(result.parents, sorted(result.undecided), result.markov_boundary, p_parent)


def reading_of(result: Discovery) -> Answer:
    """What Algorithm 1 alone said in a run of `auto`."""
    if result.dynamics is None:
        raise ValueError("This result comes from a method that trains no transformer.")
    parents = sorted(result.dynamics.parents)
    return Answer(parents, boundary=sorted({*parents, *result.dynamics.boundary}))


class _TrainingClock:
    """A `Progress` that adds up the CPU time from each `start` to the first stage of evidence."""

    def __init__(self) -> None:
        self.seconds = 0.0
        self._since: float | None = None

    def start(self) -> None:
        self._since = time.process_time()

    def __call__(self, stage: str, done: int, total: int) -> None:
        if self._since is not None and stage.startswith("Screening"):
            self.seconds += time.process_time() - self._since
            self._since = None


def _import_jax() -> None:
    """Imports stay off the clock, as the peers' do."""
    import firstcause.discovery.dynamics  # noqa: F401
