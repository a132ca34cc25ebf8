"""Training speed beside the paper's flat model in stock eager PyTorch, in CPU seconds on one core.

    python -m benchmarks.training_speed [step] [kl] [--graphs 5] [--cap 300]

`step` times one step of the flat model in both, from equal weights on equal prompts. `kl` times
training until the KL from P(Y | MB, e) is 0.04: the row transformer against PyTorch's flat model.
Our time includes drawing and encoding the table, and compiling from nothing for each graph.
Neither side's time includes imports or the tests of the KL.
"""

import argparse
import json
import os
import time
from collections.abc import Callable
from dataclasses import replace
from pathlib import Path
from typing import Any

import jax
import numpy as np

from benchmarks.torch_flat import TorchTraining
from firstcause.models.flat import FlatPrompts
from firstcause.models.training import start, train
from firstcause.studies.dynamics.flat_runs import FLAT_RECIPE, exam_for, prompt_stream, untrained
from firstcause.studies.dynamics.problem import Problem
from firstcause.studies.dynamics.row_runs import ExaminedRows, RowTask
from firstcause.studies.dynamics.settings import Training

_GOAL = 0.04
_FIRST_SEED = 7000
_SEPARATE = Training(contexts=64, queries=1)
_ROUNDS, _STEPS_A_ROUND = 8, 25
_ROWS = 100_000
_TEST_GROWTH = 1.05
_RESULTS = Path(__file__).parent / "results" / "training_speed"


def time_steps(training: Training) -> dict[str, float]:
    """Median milliseconds a step over alternating rounds, after one round of warming up."""
    problem = Problem(_FIRST_SEED)
    model = untrained(problem, training)
    draw = prompt_stream(problem.simulation().model, training, problem.seed)
    batches = [draw(step) for step in range((_ROUNDS + 1) * _STEPS_A_ROUND)]
    run, peer = start(FLAT_RECIPE, model), TorchTraining(model, training.rate)
    times, peer_losses = [], []
    for first in range(0, len(batches), _STEPS_A_ROUND):
        stop = first + _STEPS_A_ROUND
        began = time.process_time()
        run = train(FLAT_RECIPE, run, batches.__getitem__, stop, rate=lambda _: training.rate)
        between = time.process_time()
        peer_losses += [peer.step(batch) for batch in batches[first:stop]]
        times.append((between - began, time.process_time() - between))
    ours, theirs = 1000 * np.median(times[1:], axis=0) / _STEPS_A_ROUND
    return {
        "ours_ms": ours,
        "pytorch_ms": theirs,
        "ratio": theirs / ours,
        "our_mean_loss": float(run.losses.mean()),
        "pytorch_mean_loss": float(np.mean(peer_losses)),
    }


def time_to_goal(
    advance: Callable[[int], object], divergence: Callable[[int], float], spent: float, cap: float
) -> dict[str, float]:
    """Train until the KL meets the goal or the time reaches `cap`. Only `advance` is timed."""
    step, kl = 0, np.inf
    while kl > _GOAL and spent < cap:
        step = max(step + 25, 25 * round(step * _TEST_GROWTH / 25))
        began = time.process_time()
        advance(step)
        spent += time.process_time() - began
        kl = divergence(step)
    return {"seconds": spent, "steps": step, "kl": kl}


def time_row_model(problem: Problem, cap: float) -> dict[str, float]:
    began = time.process_time()
    rows = ExaminedRows(RowTask(problem, _ROWS))
    return time_to_goal(
        rows.training.advance,
        lambda step: rows.exam.divergences(rows.predict_at(step))["boundary"],
        time.process_time() - began,
        cap,
    )


def time_pytorch(problem: Problem, cap: float) -> dict[str, float]:
    causal = problem.simulation().model
    peer = TorchTraining(untrained(problem, _SEPARATE), _SEPARATE.rate)
    draw = prompt_stream(causal, _SEPARATE, problem.seed)
    exam = exam_for(causal, _SEPARATE, problem.seed)
    losses: list[float] = []

    def divergence(step: int) -> float:
        predicted = peer.predict(FlatPrompts(exam.context, exam.queries))
        return exam.divergences(predicted)["boundary"]

    def advance(until: int) -> None:
        losses.extend([peer.step(draw(step)) for step in range(len(losses), until)])

    return time_to_goal(advance, divergence, 0.0, cap)


def compare_steps() -> dict[str, Any]:
    results = {
        "64 separate prompts": time_steps(_SEPARATE),
        "64 prompts on 8 contexts": time_steps(replace(_SEPARATE, contexts=8, queries=8)),
    }
    for name, found in results.items():
        print(
            f"One step, {name}: {found['ours_ms']:.1f} ms against {found['pytorch_ms']:.1f} ms, "
            f"{found['ratio']:.1f} times faster. Mean loss {found['our_mean_loss']:.4f} against "
            f"{found['pytorch_mean_loss']:.4f}.",
            flush=True,
        )
    return results


def compare_training(graphs: int, cap: float) -> dict[str, Any]:
    results = {}
    for seed in range(_FIRST_SEED, _FIRST_SEED + graphs):
        problem = Problem(seed)
        jax.clear_caches()  # type: ignore[no-untyped-call]
        results[str(seed)] = found = {
            "ours": time_row_model(problem, cap),
            "ours, compiled": time_row_model(problem, cap),
            "PyTorch": time_pytorch(problem, cap),
        }
        parts = (
            f"{name} {each['seconds']:.1f} s ({each['steps']:,} steps, KL {each['kl']:.3f})"
            for name, each in found.items()
        )
        print(f"Graph {seed}: {'; '.join(parts)}", flush=True)

    def total(name: str) -> tuple[float, int]:
        runs = [found[name] for found in results.values()]
        return sum(run["seconds"] for run in runs), sum(run["kl"] > _GOAL for run in runs)

    theirs, peer_capped = total("PyTorch")
    for name in ("ours", "ours, compiled"):
        ours, capped = total(name)
        bound = "at least " if peer_capped and not capped else ""
        print(
            f"Until KL {_GOAL}, {name}: {ours:.1f} s against {theirs:.1f} s, {bound}"
            f"{theirs / ours:.1f} times faster. Stopped at {cap:.0f} s short of the goal: "
            f"{capped} of our runs and {peer_capped} of PyTorch's."
        )
    return results


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("parts", nargs="*", help="step, kl or both (the default)")
    parser.add_argument("--graphs", type=int, default=5, help="random six-node graphs")
    parser.add_argument("--cap", type=float, default=300, help="most CPU seconds for one run")
    options = parser.parse_args()
    parts: dict[str, Callable[[], dict[str, Any]]] = {
        "step": compare_steps,
        "kl": lambda: compare_training(options.graphs, options.cap),
    }
    if set(options.parts) - parts.keys():
        parser.error("the parts are step and kl")
    if hasattr(os, "sched_setaffinity"):
        os.sched_setaffinity(0, {min(os.sched_getaffinity(0))})
    jax.config.update("jax_enable_compilation_cache", False)  # type: ignore[no-untyped-call]
    _RESULTS.mkdir(parents=True, exist_ok=True)
    for name in options.parts or parts:
        (_RESULTS / f"{name}.json").write_text(json.dumps(parts[name](), indent=1) + "\n")


if __name__ == "__main__":
    main()
