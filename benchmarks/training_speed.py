"""Training speed beside the paper's flat model in stock eager PyTorch, in CPU seconds on one core.

    python -m benchmarks.training_speed [step] [kl] [stack] [--graphs 5] [--cap 300] [--resume]

`step` times one step of the flat model in both, from equal weights on equal prompts. `kl` times
training until the KL from P(Y | MB, e) is 0.04: the row transformer against PyTorch's flat model.
Our time includes drawing and encoding the table, and compiling from nothing for each graph.
Neither side's time includes imports or the tests of the KL. Each run is saved as it ends, and
`--resume` keeps those that an interrupted command saved.

`stack` times several seeds under vmap beside the same seeds in turn, in seconds on the clock, since
it is meant for a GPU too.
"""

import argparse
import json
import os
import time
from collections.abc import Callable, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import jax
import numpy as np

from benchmarks.torch_flat import TorchTraining
from firstcause.core.files import atomic_path
from firstcause.models.flat import FlatPrompts
from firstcause.models.training import joined, start, train
from firstcause.prediction.fitting import RowTraining
from firstcause.research.dynamics.flat_runs import FLAT_RECIPE, exam_for, prompt_stream, untrained
from firstcause.research.dynamics.problem import CausalProblem
from firstcause.research.dynamics.row_runs import ExaminedRows, RowTask
from firstcause.research.dynamics.settings import Training

_GOAL = 0.04
_FIRST_SEED = 7000
_SEPARATE = Training(contexts=64, queries=1)
_ROUNDS, _STEPS_A_ROUND = 8, 25
_ROWS = 100_000
_TEST_GROWTH = 1.05
_OURS = "ours", "ours, compiled"
_STACKED_SEEDS, _STACKED_ROUNDS, _STACKED_STEPS = 8, 3, 100
_RESULTS = Path(__file__).parent / "results" / "training_speed"


def time_steps(training: Training) -> dict[str, float]:
    """Median milliseconds a step over alternating rounds, after one round of warming up."""
    problem = CausalProblem(_FIRST_SEED)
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


def time_row_model(problem: CausalProblem, cap: float) -> dict[str, float]:
    began = time.process_time()
    rows = ExaminedRows(RowTask(problem, _ROWS))
    training = RowTraining((rows.examples, rows.seed))
    return time_to_goal(
        training.advance,
        lambda step: rows.test(training.models[0])["boundary"],
        time.process_time() - began,
        cap,
    )


def time_pytorch(problem: CausalProblem, cap: float) -> dict[str, float]:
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


def compare_training(graphs: int, cap: float, resume: bool) -> dict[str, Any]:
    path = _RESULTS / "kl.json"
    saved = json.loads(path.read_text()) if resume and path.exists() else {}
    seeds = [str(seed) for seed in range(_FIRST_SEED, _FIRST_SEED + graphs)]
    for seed in seeds:
        found, problem = saved.setdefault(seed, {}), CausalProblem(int(seed))
        if "ours" not in found:
            jax.clear_caches()  # type: ignore[no-untyped-call]
            found |= {name: time_row_model(problem, cap) for name in _OURS}
            save("kl", saved)
        if "PyTorch" not in found:
            found["PyTorch"] = time_pytorch(problem, cap)
            save("kl", saved)
        parts = (
            f"{name} {each['seconds']:.1f} s ({each['steps']:,} steps, KL {each['kl']:.3f})"
            for name, each in found.items()
        )
        print(f"Graph {seed}: {'; '.join(parts)}; {speed_up([found], 'ours')}", flush=True)
    for name in _OURS:
        print(f"Until KL {_GOAL} in all, {name}: {speed_up([saved[s] for s in seeds], name)}")
    return saved


def speed_up(graphs: Sequence[dict[str, Any]], name: str) -> str:
    """The ratio of the total times. It is only a bound where a run stopped short of the goal."""

    def total(side: str) -> tuple[float, int]:
        runs = [found[side] for found in graphs]
        return sum(run["seconds"] for run in runs), sum(run["kl"] > _GOAL for run in runs)

    (ours, capped), (theirs, peer_capped) = total(name), total("PyTorch")
    bound = "at least " if peer_capped and not capped else ""
    ratio = f"{ours:.1f} s against {theirs:.1f} s, {bound}{theirs / ours:.1f} times faster."
    if not capped + peer_capped:
        return ratio
    return f"{ratio} Stopped short of the goal: {capped} of our runs, {peer_capped} of PyTorch's."


def row_stack(problems: Sequence[CausalProblem]) -> Callable[[int], object]:
    tables = [ExaminedRows(RowTask(problem, _ROWS)) for problem in problems]
    return RowTraining(*((rows.examples, rows.seed) for rows in tables)).advance


def flat_stack(problems: Sequence[CausalProblem]) -> Callable[[int], object]:
    training = Training()
    streams = [prompt_stream(each.simulation().model, training, each.seed) for each in problems]
    models = [untrained(problem, training) for problem in problems]
    run = start(FLAT_RECIPE, joined(models), stacked=len(models) > 1)

    def draw(step: int) -> FlatPrompts:
        return joined([stream(step) for stream in streams])

    def advance(until: int) -> None:
        nonlocal run
        run = train(FLAT_RECIPE, run, draw, until, rate=lambda _: training.rate)

    return advance


def compare_stacking() -> dict[str, Any]:
    """Median milliseconds for one step of every seed, after a round that compiles."""
    problems = [CausalProblem(_FIRST_SEED + offset) for offset in range(_STACKED_SEEDS)]
    results = {}
    for name, begin in {"row": row_stack, "flat": flat_stack}.items():
        ways = [begin(problems)], [begin([problem]) for problem in problems]
        times = np.zeros((_STACKED_ROUNDS + 1, len(ways)))
        for turn, way in np.ndindex(times.shape):
            began = time.perf_counter()
            for advance in ways[way]:
                advance((turn + 1) * _STACKED_STEPS)
            times[turn, way] = time.perf_counter() - began
        stacked, in_turn = 1000 * np.median(times[1:], axis=0) / _STACKED_STEPS
        results[name] = {"vmap_ms": stacked, "in_turn_ms": in_turn, "ratio": in_turn / stacked}
        print(
            f"One step of {len(problems)} {name} models on the {jax.default_backend().upper()}: "
            f"{stacked:.1f} ms under vmap against {in_turn:.1f} ms in turn, "
            f"{in_turn / stacked:.2f} times as fast.",
            flush=True,
        )
    return results


def save(part: str, results: dict[str, Any]) -> None:
    with atomic_path(_RESULTS / f"{part}.json") as scratch:
        scratch.write_text(json.dumps(results, indent=1) + "\n")


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("parts", nargs="*", help="step, kl or stack; all by default")
    parser.add_argument("--graphs", type=int, default=5, help="random six-node graphs")
    parser.add_argument("--cap", type=float, default=300, help="most CPU seconds for one run")
    parser.add_argument("--resume", action="store_true", help="keep the saved runs of kl")
    options = parser.parse_args()
    parts: dict[str, Callable[[], dict[str, Any]]] = {
        "step": compare_steps,
        "kl": lambda: compare_training(options.graphs, options.cap, options.resume),
        "stack": compare_stacking,
    }
    if set(options.parts) - parts.keys():
        parser.error("the parts are step, kl and stack")
    if hasattr(os, "sched_setaffinity"):
        os.sched_setaffinity(0, {min(os.sched_getaffinity(0))})
    jax.config.update("jax_enable_compilation_cache", False)  # type: ignore[no-untyped-call]
    for name in options.parts or parts:
        save(name, parts[name]())


if __name__ == "__main__":
    main()
