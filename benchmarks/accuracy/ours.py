"""firstcause's three methods on one table, through the public interface."""

import time
from functools import cache
from typing import Literal

from threadpoolctl import threadpool_limits

import firstcause
from benchmarks.accuracy.cases import Problem
from benchmarks.accuracy.records import Answer

Method = Literal["auto", "evidence", "dynamics"]

OURS: tuple[Method, ...] = ("auto", "evidence", "dynamics")


def run_ours(problem: Problem, method: Method, seed: int = 0) -> tuple[dict[str, Answer], float]:
    """An answer for each target, and the CPU seconds spent on them all."""
    _warm_up(method)
    with threadpool_limits(1):
        start = time.process_time()
        found = firstcause.discover_all(problem.frame, problem.targets, problem.batch, method, seed)
        seconds = time.process_time() - start
    return {target: answer_of(found[target]) for target in problem.targets}, seconds


def answer_of(result: firstcause.Discovery) -> Answer:
    """Release 0.1.0, which can be measured too, does not group batches into environments."""
    p_parent, p_child = (
        result.variables[name].dropna().to_dict() for name in ("p_parent", "p_child")
    )
    environments = getattr(result, "environments", None)
    return Answer(
        result.parents,
        sorted(result.undecided),
        result.markov_boundary,
        p_parent,
        p_child,
        environments,
    )


@cache
def _warm_up(method: Method) -> None:
    """Imports stay off the clock, as the peers' do."""
    frame = firstcause.simulate(graph="a -> y", target="y", kind="linear", rows=50).frame
    firstcause.discover(frame, "y", "batch", method)
