"""Beyond the paper: the pretrained pair transformer against exact averaging, with many parents.

The average is that of `linear_world`. It is the true posterior on tables drawn as modelled, so no
method can beat it there. The transformer is told nothing of that model or its prior.
"""

from dataclasses import dataclass

import numpy as np
import pandas as pd
from matplotlib.figure import Figure

from firstcause.core.arrays import Floats, Indices
from firstcause.core.column import Column
from firstcause.core.errors import InputError
from firstcause.core.knowledge import Knowledge
from firstcause.core.table import Table
from firstcause.evidence.dataset.dataset import make_dataset
from firstcause.evidence.evidence import Weigher
from firstcause.research.store import Store
from firstcause.research.study import Claim, Findings, Study, judge
from firstcause.research.style import BLUE, GREY, ORANGE, panels
from firstcause.research.trees.linear_world import (
    AS_MODELLED,
    DEPARTURES,
    EDGE_CHANCE,
    draw_table,
    exact_edges,
)

_OURS, _EXACT, _BLIND = "transformer", "exact average", "prior alone"
_SURE = 0.9
_ENOUGH_TABLES = 100


@dataclass(frozen=True, kw_only=True)
class ManyParentsSettings:
    """`tables` are drawn for each world, and `rows` for each batch."""

    nodes: int = 6
    batches: int = 4
    rows: int = 250
    tables: int = _ENOUGH_TABLES
    seed: int = 0

    def __post_init__(self) -> None:
        if not (3 <= self.nodes <= 10 and self.batches <= 6 and self.rows >= 10):
            raise InputError(
                "The exact average needs nodes from 3 to 10, up to 6 batches, and 10 rows or more."
            )


def run(settings: ManyParentsSettings, store: Store) -> Findings:
    worlds, parts = (AS_MODELLED, *DEPARTURES), []
    for world in worlds:
        for seed in range(settings.seed, settings.seed + settings.tables):
            parts.append(_pairs(settings, world, seed))
            store.progress("Weighing tables", len(parts), len(worlds) * settings.tables)
    pairs = pd.concat(parts, ignore_index=True)
    scores = _scores(pairs)
    ours, exact, blind = (scores.xs(method, level="method") for method in (_OURS, _EXACT, _BLIND))
    share = ((blind.brier - ours.brier) / (blind.brier - exact.brier))[AS_MODELLED]
    better = (ours.brier < np.minimum(exact.brier, blind.brier)).drop(AS_MODELLED)
    reliable = (ours.sure_and_right >= _SURE * ours.sure) & (ours.sure >= ours.edges / 10)
    enough = settings.tables >= _ENOUGH_TABLES

    def off_model(method: str) -> str:
        own = scores[scores.index.get_level_values("method") == method].droplevel("method")
        right, sure = own.drop(AS_MODELLED)[["sure_and_right", "sure"]].sum()
        return f"{right:,.0f} of {sure:,.0f}"

    claims = [
        Claim(
            "many-parents-near",
            "Beyond the paper",
            "Where the exact average is the true posterior, the pair transformer comes near it.",
            "shown for one parent",
            f"Brier score {ours.brier[AS_MODELLED]:.3f}, against {exact.brier[AS_MODELLED]:.3f} "
            f"exact and {blind.brier[AS_MODELLED]:.3f} for the prior: {share:.0%} of the gain",
            judge(share >= 0.9, share >= 0.5, testable=enough),
            "Holds with 90% of the exact average's gain over the prior, and partly with half.",
        ),
        Claim(
            "many-parents-better",
            "Beyond the paper",
            "Where the average's model is wrong, the transformer does better.",
            "not studied",
            f"in {better.sum()} of {len(better)} worlds; mean Brier score "
            f"{ours.brier.drop(AS_MODELLED).mean():.3f} against "
            f"{exact.brier.drop(AS_MODELLED).mean():.3f}",
            judge(better.all(), better.mean() >= 0.5, testable=enough),
            "Holds if its Brier score is below the average's and the prior's in every such world, "
            "and partly in half.",
        ),
        Claim(
            "many-parents-reliable",
            "Beyond the paper",
            f"An edge that the transformer puts at {_SURE} or more is that often real.",
            "not studied",
            f"in {reliable.sum()} of {len(reliable)} worlds; where the model is wrong, "
            f"{off_model(_OURS)} are real, and {off_model(_EXACT)} of the average's",
            judge(reliable.all(), reliable.mean() >= 0.5, testable=enough),
            "Holds if so in every world, and partly in half. A world counts only if such claims "
            "number a tenth of its edges.",
        ),
    ]
    tables = {"scores": scores.reset_index(), "pairs": pairs}
    return Findings(claims, tables, {"many-parents": _figure(pairs, scores)})


def _pairs(settings: ManyParentsSettings, world: str, seed: int) -> pd.DataFrame:
    """Each ordered pair of one table: whether it is an edge, and each method's probability."""
    batch = np.repeat(np.arange(settings.batches), settings.rows)
    values, edges = draw_table(world, settings.nodes, batch, np.random.default_rng([seed, 5]))
    apart = ~np.eye(settings.nodes, dtype=bool)
    chances = {_OURS: _transformer_edges(values, batch), _EXACT: exact_edges(values, batch)}
    columns = {name: each[apart] for name, each in {"edge": edges, **chances}.items()}
    return pd.DataFrame({"world": world, "seed": seed, **columns, _BLIND: EDGE_CHANCE / 2})


def _transformer_edges(values: Floats, batch: Indices) -> Floats:
    columns = tuple(Column(f"x{node}", column) for node, column in enumerate(values.T))
    table = Table(columns, batch.astype(np.int32), tuple(map(str, np.unique(batch))))
    return Weigher(make_dataset(table)).weigh(0, Knowledge()).posterior.edges


def _scores(pairs: pd.DataFrame) -> pd.DataFrame:
    long = pairs.melt(["world", "edge"], [_OURS, _EXACT, _BLIND], "method", "chance")
    sure = long.chance >= _SURE
    long = long.assign(brier=(long.chance - long.edge) ** 2, sure=sure, right=sure & long.edge)
    return long.groupby(["world", "method"], sort=False).agg(
        brier=("brier", "mean"),
        edges=("edge", "sum"),
        sure=("sure", "sum"),
        sure_and_right=("right", "sum"),
    )


def _figure(pairs: pd.DataFrame, scores: pd.DataFrame) -> Figure:
    figure, (agreement, brier, right) = panels(3, width=3.4, height=3.2)
    modelled = pairs[pairs.world == AS_MODELLED]
    agreement.axline((0, 0), slope=1, color=GREY, linewidth=0.8)
    agreement.plot(modelled[_EXACT], modelled[_OURS], ".", color=BLUE, markersize=2, alpha=0.4)
    agreement.set(title="Each edge, as modelled", xlabel="True posterior", ylabel="Transformer")
    for method, colour, marker in ((_EXACT, ORANGE, "s"), (_OURS, BLUE, "o"), (_BLIND, GREY, "|")):
        part = scores.xs(method, level="method")
        brier.plot(part.brier, part.index, marker, color=colour, label=method)
        right.plot(part.sure_and_right / part.sure, part.index, marker, color=colour)
    brier.set(title="Brier score: lower is better", xlim=(0, None))
    right.axvline(_SURE, color=GREY, linewidth=0.8, linestyle=":")
    right.set_title(f"Share real, of edges at {_SURE} or more")
    right.tick_params(labelleft=False)
    for axes in (brier, right):
        axes.invert_yaxis()
        axes.grid(axis="y", linewidth=0.4)
    figure.legend(loc="outside lower right", ncols=3)
    return figure


STUDY = Study(
    "tree-many-parents",
    "Beyond the paper: the pretrained pair transformer against exact averaging over graphs.",
    ManyParentsSettings(),
    ManyParentsSettings(),
    run,
)
