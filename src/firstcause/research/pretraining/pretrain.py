"""Pretraining from start to end: draw the tables, train, and describe the prior."""

from collections.abc import Collection
from dataclasses import asdict, dataclass, replace
from hashlib import blake2b
from pathlib import Path

import numpy as np

from firstcause.core.errors import InputError, unknown_name
from firstcause.core.progress import Progress, silent
from firstcause.evidence.network import Network, load_network
from firstcause.models.pair import Shape, Weights, new_weights
from firstcause.models.runtime import on_device
from firstcause.research.pretraining.fitting import evaluate, fit
from firstcause.research.pretraining.probe import probe_tokens
from firstcause.research.pretraining.shards import Examples, draw_shards, load_shards
from firstcause.simulation.messy.recipe import MESSES

_RATE, _RATE_ONWARD = 5e-3, 2.5e-3
_KEPT = 0.45
"""The share of the starting weights in the result. The average forgets less of what they knew."""
_EXEMPLARS = 6000
_UNUSUAL_SHARE = 0.01
"""Of the prior's own nodes, this share would be called unlike it."""
_READS = {
    "embed.pair": "pair",
    "embed.reverse": "pair",
    "embed.cause": "node",
    "embed.effect": "node",
    "shift.group": "group",
}
"""The matrices with a row for each token, and the kind of token."""
_LOSSES = ("links", "confounded", "spouses", "hidden links", "shifts")


@dataclass(frozen=True)
class Plan:
    tables: int = 60_000
    steps: int = 14_000
    shape: Shape = Shape()  # noqa: RUF009 (frozen)
    hold_out: tuple[str, ...] = ()
    """Kinds of mess whose tables are not trained on."""
    start: Path | None = None
    """Weights to go on from, at a lower rate. Tokens that they lack begin with no weight."""

    @property
    def held_out_tables(self) -> int:
        return min(self.tables // 10, 2000)


def pretrain(
    plan: Plan,
    work: Path,
    *,
    jobs: int = 1,
    scheduler: str | None = None,
    device: str = "auto",
    progress: Progress = silent,
) -> Network:
    """Tables and checkpoints are kept under `work`, so that the same call resumes."""
    for kind in plan.hold_out:
        if kind not in MESSES:
            raise unknown_name("kind of mess", kind, MESSES)
    if plan.tables < 20 or plan.steps < 2:
        raise InputError("Pretraining needs at least 20 tables and 2 steps. Ask for more.")
    probe, names = probe_tokens()
    first = _first_weights(plan, names)
    work = work / _digest(probe.round(1).tobytes(), *_sources())
    seeds = range(plan.held_out_tables), range(plan.held_out_tables, plan.tables)
    held_out, examples = (
        load_shards(draw_shards(work, each, jobs, scheduler, progress)) for each in seeds
    )
    examples = without_mess(examples, plan.hold_out)
    checkpoint = work / f"checkpoint-{_digest(repr(plan).encode())}.safetensors"
    with on_device(device):
        weights = fit(
            examples, first, plan.steps, _RATE_ONWARD if plan.start else _RATE, checkpoint, progress
        )
        if plan.start:
            weights = {name: _KEPT * first[name] + (1 - _KEPT) * weights[name] for name in first}
        losses = dict(zip(_LOSSES, evaluate(weights, held_out).round(4).tolist(), strict=True))

    nodes, unseen = _nodes(examples), _nodes(held_out)
    spreads = nodes.std(axis=0) + 0.1
    exemplars = (np.random.default_rng(0).permutation(nodes)[:_EXEMPLARS] / spreads).astype("f2")
    network = Network(weights, exemplars, spreads, probe, {})
    distances = np.linalg.norm(network.departures(unseen), axis=1)
    unusual = float(np.quantile(distances, 1 - _UNUSUAL_SHARE))
    about = {**asdict(plan), "start": plan.start is not None, "tokens": names, "losses": losses}
    return replace(network, about={**about, "unusual_distance": unusual})


def _first_weights(plan: Plan, names: dict[str, list[str]]) -> Weights:
    if plan.start is None:
        pair, node, group = map(len, names.values())
        return new_weights(plan.shape, (pair, node, group), np.random.default_rng(0))
    if not plan.start.is_file():
        raise InputError(f"There is no file of weights at {plan.start}. Check --start.")
    earlier = load_network(plan.start)
    weights = dict(earlier.weights)
    for name, kind in _READS.items():
        rows = dict(zip(earlier.about["tokens"][kind], weights[name], strict=True))
        weights[name] = np.array([rows.get(token, 0 * weights[name][0]) for token in names[kind]])
    return weights


def without_mess(examples: Examples, kinds: Collection[str]) -> Examples:
    if not kinds:
        return examples
    kept = {
        size: ~e["mess"][:, np.isin(MESSES, list(kinds))].any(axis=1)
        for size, e in examples.items()
    }
    return {
        size: {name: values[kept[size]] for name, values in example.items()}
        for size, example in examples.items()
        if kept[size].any()
    }


def _nodes(examples: Examples) -> np.ndarray:
    stacks = [example["nodes"] for example in examples.values()]
    return np.concatenate([stack.reshape(-1, stack.shape[2]) for stack in stacks], dtype="f4")


def _sources() -> list[bytes]:
    """The code that draws and labels tables. Shards that other code drew are not reused."""
    here = Path(__file__).parent
    paths = sorted((here.parents[1] / "simulation").glob("*/*.py"))
    paths += [here / name for name in ("examples.py", "labels.py", "tables.py")]
    paths.append(here.parents[1] / "evidence" / "screening.py")
    return [path.read_bytes() for path in paths]


def _digest(*parts: bytes) -> str:
    return blake2b(b"".join(parts), digest_size=6).hexdigest()
