"""One training example: a table from the prior, through the real screen, to tokens and labels."""

from dataclasses import dataclass

import numpy as np
from numpy.random import Generator

from firstcause.core.arrays import Floats, Indices, Mask
from firstcause.core.column import MISSING, Column
from firstcause.core.knowledge import Knowledge, Pairs
from firstcause.core.table import Table
from firstcause.evidence.associations import Associations
from firstcause.evidence.dataset.dataset import make_dataset
from firstcause.evidence.screening import MOST_NODES, Neighbourhood, screen
from firstcause.evidence.statistics import MOST_GROUPS
from firstcause.evidence.tokens.tokens import prepare
from firstcause.research.pretraining.labels import differing, draw_knowledge, equivalent_graphs
from firstcause.simulation.messy.forms import pick
from firstcause.simulation.messy.prior import draw_setting
from firstcause.simulation.messy.recipe import MESSES
from firstcause.simulation.messy.setting import Setting
from firstcause.simulation.messy.world import confounded, draw_world

Example = dict[str, np.ndarray]

_KNOWLEDGE_SHARE = 0.18
_MOST_LEVELS = 10
"""The reader takes a column with so few different numbers for ordered categories."""


@dataclass(frozen=True, eq=False)
class _Drawn:
    """A table. Its columns sort by name in their given order."""

    table: Table
    source: Indices
    """Each column's node, or -1 for the subjects' names."""
    delay: Indices
    """By how many rows each column lags behind its node."""


def draw_example(seed: int) -> Example | None:
    """None if the table has too little in it to ask about."""
    rng = np.random.default_rng(seed)
    setting = draw_setting(rng)
    drawn = _draw_table(setting, rng)
    source, delay = drawn.source, drawn.delay
    if len(source) < 2:
        return None
    dataset = make_dataset(drawn.table)
    if len(dataset.columns) < len(source):
        return None

    def of_columns(relation: Mask) -> Mask:
        return np.asarray(
            relation[..., source[:, None], source] & np.outer(source >= 0, source >= 0)
        )

    graphs = of_columns(equivalent_graphs(setting, rng))
    if delay.any():
        graphs = _unrolled(setting, graphs, source, delay)
    differs = differing(setting)[dataset.batches.ids][:, source]
    knowledge, graphs = _tell(drawn, graphs, differs, rng)

    neighbourhood = Neighbourhood(tuple(range(len(source))))
    if len(source) > MOST_NODES:
        # Users ask about columns that something is linked to.
        interest = (delay == 0) * (0.3 + graphs[0].sum(axis=0) + 0.3 * graphs[0].sum(axis=1))
        interest = np.minimum(interest, 1.5) + 0.5 * np.maximum(interest - 6, 0)
        target = int(rng.choice(len(source), p=interest / interest.sum()))
        required = sorted(cause for cause, effect in knowledge.required if effect == target)
        found, _ = screen(Associations(dataset), len(source), target, required, [])
        neighbourhood = found[rng.integers(len(found))]
    nodes = np.array(neighbourhood.nodes)
    tokens = prepare(dataset, knowledge, neighbourhood, nodes[:0]).tokens()

    hidden = of_columns(confounded(setting))
    spouses = (graphs @ graphs.swapaxes(1, 2)) | hidden
    among = np.s_[..., nodes[:, None], nodes]
    graphs = graphs[among]
    statistics = tokens.models.statistics
    shares = statistics.membership @ differs[:, nodes] / statistics.moments.rows[:, None]
    padding = MOST_GROUPS - len(shares)
    labels = [
        (graphs & ~graphs.swapaxes(1, 2)).mean(axis=0),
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
        "mess": np.array([kind in setting.recipe.mess for kind in MESSES]),
    }


def _draw_table(setting: Setting, rng: Generator) -> _Drawn:
    world, recipe = draw_world(setting), setting.recipe
    found = [(int(node), 0) for node in np.flatnonzero(~recipe.hidden)]
    in_time = recipe.mess.keys() & {"lags", "autocorrelation", "drift"}
    if in_time and rng.random() < (0.35 if "lags" in in_time else 0.15):
        lags = range(1, 1 + int(pick(rng, (1, 1, 2, 2, 3))))
        found += [(node, lag) for node, _ in found for lag in lags]
    if "repeated" in recipe.mess and rng.random() < 0.4 and setting.subject[-1] < 500:
        found.append((-1, 0))
    # Categories are often stored as numbers, and ordered answers as words.
    as_numbers, as_words = pick(rng, (0, 0, 0.3, 1)), pick(rng, (0, 0, 0, 0.5))
    order = np.arange(len(world.rows))
    if rng.random() < (0.3 if "repeated" in recipe.mess else 0.04):
        order = rng.permutation(order)
    columns: list[Column] = []
    kept = []
    for at in rng.permutation(len(found)):
        node, lag = found[at]
        if node < 0:
            values, ordered = setting.subject[world.rows] * 1.0, False
        else:
            values = np.roll(world.columns[node], lag)
            ordered = rng.random() < (as_numbers if world.states[node] else 1 - as_words)
        is_category = node < 0 or world.states[node] > 0
        column = _column(f"{len(columns):04}", values[order], ordered, is_category)
        if column is not None:
            columns.append(column)
            kept.append((node, lag))
    batch = setting.batch[world.rows][order].astype(np.int32)
    table = Table(tuple(columns), batch, tuple(map(str, range(len(setting.design.sizes)))))
    return _Drawn(table, *np.array(kept, np.intp).reshape(-1, 2).T)


def _column(name: str, values: Floats, ordered: bool, is_category: bool) -> Column | None:
    """Typed as the reader would. None for a column that it would set aside."""
    observed = ~np.isnan(values)
    if (ordered or not is_category) and len(np.unique(values[observed][:60])) > _MOST_LEVELS:
        return Column(name, values)
    levels, codes = np.unique(values[observed], return_inverse=True)
    if len(levels) < 2:
        return None
    if (ordered or not is_category) and len(levels) > _MOST_LEVELS:
        return Column(name, values)
    filled = np.full(len(values), MISSING, np.int32)
    filled[observed] = codes
    names = tuple(map(str, range(len(levels))))
    return Column(name, filled, names, tuple(levels.tolist()) if ordered else None)


def _unrolled(setting: Setting, graphs: Mask, source: Indices, delay: Indices) -> Mask:
    """The graph over lagged copies. An edge joins two copies whose gap is its delay."""
    recipe, gap = setting.recipe, delay[:, None] - delay
    takes = np.minimum(recipe.delays[source[:, None], source], delay.max() - delay)
    remembers = np.zeros(len(recipe.edges), bool)
    for kind in ("lags", "autocorrelation"):
        remembers = remembers | recipe.mess.get(kind, False)
    own_past = (source[:, None] == source) & (source >= 0) & (gap == 1) & remembers[source]
    return np.asarray((graphs & (gap == takes)) | own_past)


def _tell(drawn: _Drawn, graphs: Mask, differs: Mask, rng: Generator) -> tuple[Knowledge, Mask]:
    """What a user knows, and the graphs that agree with it."""
    source, delay = drawn.source.tolist(), drawn.delay.tolist()
    present = {node: place for place, node in enumerate(source) if not delay[place]}
    lagged = frozenset(
        (place, present.get(node, place), lag)
        for place, (node, lag) in enumerate(zip(source, delay, strict=True))
        if lag
    )
    if rng.random() > _KNOWLEDGE_SHARE:
        return Knowledge(lagged=lagged), graphs
    required, forbidden = draw_knowledge(graphs[rng.integers(len(graphs))], rng)
    agrees = ~((graphs & forbidden) | (~graphs & required)).any(axis=(1, 2))
    intervened = differs & (rng.random(differs.shape) < pick(rng, (0, 0, 0.5, 1)))
    if intervened.any():
        # Some experiments miss their mark.
        intervened |= rng.random(differs.shape) < pick(rng, (0, 0.1)) * intervened.mean()
    known = Knowledge(_pairs(required), _pairs(forbidden), _pairs(intervened), lagged)
    return known, graphs[agrees]


def _pairs(mask: Mask) -> Pairs:
    return frozenset((row, column) for row, column in np.argwhere(mask).tolist())
