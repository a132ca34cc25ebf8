"""One training example: a table from the prior, through the real screen, to tokens and labels."""

from dataclasses import replace

import numpy as np
from numpy.random import Generator

from firstcause.core.arrays import Mask
from firstcause.core.knowledge import Knowledge, Pairs
from firstcause.evidence.associations import Associations
from firstcause.evidence.dataset.dataset import make_dataset
from firstcause.evidence.screening import MOST_NODES, Neighbourhood, screen
from firstcause.evidence.statistics import MOST_GROUPS
from firstcause.evidence.tokens.tokens import prepare
from firstcause.research.pretraining.labels import draw_knowledge
from firstcause.research.pretraining.tables import (
    Labelled,
    draw_messy_table,
    draw_study_table,
    draw_textbook_table,
)
from firstcause.simulation.messy.forms import pick

Example = dict[str, np.ndarray]

_PRIORS = (draw_messy_table,) * 3 + (draw_study_table,) * 2 + (draw_textbook_table,)
_MISLEADING_SHARE = 0.07
"""Of a study's edges, this share are taken to point against what their pattern suggests."""


def draw_example(seed: int) -> Example | None:
    """None if the table has too little in it to ask about."""
    rng = np.random.default_rng(seed)
    drawn = _PRIORS[seed % len(_PRIORS)](rng)
    size = len(drawn.table.columns)
    if size < 2:
        return None
    dataset = make_dataset(drawn.table)
    if len(dataset.columns) < size:
        return None
    differs = drawn.differs[dataset.batches.ids]
    target = _choose_target(drawn, rng)
    knowledge, graphs = Knowledge(lagged=drawn.lagged), drawn.graphs
    if rng.random() < (0.2 if drawn.time_order is None else 0.45):
        knowledge, graphs = _tell(drawn, target, differs, rng)

    neighbourhood = Neighbourhood(tuple(range(size)))
    if size > MOST_NODES:
        found, _ = screen(Associations(dataset), size, target, knowledge, [])
        neighbourhood = found[rng.integers(len(found))]
    nodes = np.array(neighbourhood.nodes)
    tokens = prepare(dataset, knowledge, neighbourhood, nodes[:0]).tokens()

    hidden = drawn.confounded
    spouses = (graphs @ graphs.swapaxes(1, 2)) | hidden
    among = np.s_[..., nodes[:, None], nodes]
    graphs = graphs[among]
    statistics = tokens.models.statistics
    shares = statistics.membership @ differs[:, nodes] / statistics.moments.rows[:, None]
    padding = MOST_GROUPS - len(shares)
    one_way = (graphs & ~graphs.swapaxes(1, 2)).mean(axis=0)
    if drawn.doubted is not None:
        stated = tokens.required | tokens.forbidden
        doubted = drawn.doubted[among] & ~stated & ~stated.T
        one_way += _MISLEADING_SHARE * doubted * (one_way.T - one_way)
    labels = [
        one_way,
        (graphs & graphs.swapaxes(1, 2)).mean(axis=0),
        hidden[among],
        spouses[among].mean(axis=0),
    ]
    return {
        "pairs": tokens.pairs,
        "nodes": tokens.nodes,
        "groups": np.pad(tokens.groups(graphs[0]), ((0, padding), (0, 0), (0, 0))),
        "present": np.arange(MOST_GROUPS) < len(shares),
        "required": tokens.required,
        "forbidden": tokens.forbidden,
        "labels": np.stack(labels, axis=2).astype(np.float16),
        "differs": np.pad(shares * (len(shares) > 1), ((0, padding), (0, 0))).astype(np.float16),
        "mess": drawn.mess,
    }


def _choose_target(drawn: Labelled, rng: Generator) -> int:
    """Users ask about a study's outcome, or about a column that something is linked to."""
    if drawn.outcome is not None and rng.random() < 0.55:
        return drawn.outcome
    graph = drawn.graphs[0]
    interest = 0.3 + graph.sum(axis=0) + 0.3 * graph.sum(axis=1)
    interest[[copy for copy, _, _ in drawn.lagged]] = 1e-9
    interest = np.minimum(interest, 1.5) + 0.5 * np.maximum(interest - 6, 0)
    return int(rng.choice(len(graph), p=interest / interest.sum()))


def _tell(drawn: Labelled, target: int, differs: Mask, rng: Generator) -> tuple[Knowledge, Mask]:
    """What a user knows, and the graphs that agree with it."""
    graphs = drawn.graphs
    graph = graphs[0 if drawn.time_order is not None else rng.integers(len(graphs))]
    required, forbidden = draw_knowledge(graph, target, drawn.time_order, rng)
    randomised = drawn.randomised & ~graph.any(axis=0)
    randomised &= rng.random(len(graph)) < pick(
        rng, (0, 0, 0.5) if drawn.outcome is None else (0, 1, 1, 0.5)
    )
    if randomised.any() and rng.random() < 0.4:
        required[:] = forbidden[:] = False
    forbidden |= randomised & ~np.eye(len(graph), dtype=bool)
    agrees = ~((graphs & forbidden) | (~graphs & required)).any(axis=(1, 2))
    intervened = differs & (rng.random(differs.shape) < pick(rng, (0, 0, 0.5, 1)))
    intervened &= drawn.time_order is None
    if intervened.any():
        # Some experiments miss their mark.
        intervened |= rng.random(differs.shape) < pick(rng, (0, 0.1)) * intervened.mean()
    known = Knowledge(_pairs(required), _pairs(forbidden), _pairs(intervened), drawn.lagged)
    named = randomised | ((forbidden[target] | forbidden[:, target]) & (rng.random() < 0.4))
    return replace(known, randomised=_indices(randomised), named=_indices(named)), graphs[agrees]


def _indices(mask: Mask) -> frozenset[int]:
    return frozenset(np.flatnonzero(mask).tolist())


def _pairs(mask: Mask) -> Pairs:
    return frozenset((row, column) for row, column in np.argwhere(mask).tolist())
