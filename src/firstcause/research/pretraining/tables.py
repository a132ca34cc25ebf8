"""Tables from the two priors, typed as the reader would, with what is true of their columns."""

from dataclasses import dataclass

import numpy as np
from numpy.random import Generator

from firstcause.core.arrays import Floats, Indices, Mask
from firstcause.core.column import MISSING, Column
from firstcause.core.table import Table
from firstcause.research.pretraining.labels import differing, equivalent_graphs, reversals
from firstcause.simulation.messy.forms import pick
from firstcause.simulation.messy.prior import draw_setting
from firstcause.simulation.messy.recipe import MESSES
from firstcause.simulation.messy.setting import Setting
from firstcause.simulation.messy.world import confounded, draw_world, through_hidden
from firstcause.simulation.studies.protocol import FACTOR
from firstcause.simulation.studies.study import draw_study
from firstcause.simulation.studies.textbook import draw_textbook

_MOST_LEVELS = 10
"""The reader takes a column with so few different numbers for ordered categories."""


@dataclass(frozen=True, eq=False)
class Labelled:
    """The arrays are indexed by column, and the columns sort by name in their given order."""

    table: Table
    graphs: Mask
    """(graph, cause, effect): equally likely truths. The first is the one that was drawn."""
    confounded: Mask
    differs: Mask
    """(batch, column)"""
    randomised: Mask
    """The columns that a user could truly call so."""
    mess: Mask
    """Which of `MESSES` it has."""
    lagged: frozenset[tuple[int, int, int]] = frozenset()
    time_order: Floats | None = None
    """In a study, each column's stage."""
    outcome: int | None = None
    doubted: Mask | None = None
    """In a study, the pairs whose direction rests on the table's pattern alone."""


def draw_messy_table(rng: Generator) -> Labelled:
    setting = draw_setting(rng)
    world, recipe = draw_world(setting), setting.recipe
    found = [(int(node), 0) for node in np.flatnonzero(~recipe.hidden)]
    in_time = recipe.mess.keys() & {"lags", "autocorrelation", "drift"}
    if in_time and rng.random() < (0.35 if "lags" in in_time else 0.15):
        lags = range(1, 1 + int(pick(rng, (1, 1, 2, 2, 3))))
        found += [(node, lag) for node, _ in found for lag in lags]
    order = np.arange(len(world.rows))
    if rng.random() < (0.3 if "repeated" in recipe.mess else 0.04):
        order = rng.permutation(order)
    values = [np.roll(world.columns[node], lag)[order] for node, lag in found]
    states = [world.states[node] for node, _ in found]
    if "repeated" in recipe.mess and rng.random() < 0.4 and setting.subject[-1] < 500:
        # The subjects' names are a column, which stands for no node.
        found, states = [*found, (-1, 0)], [*states, -1]
        values.append(setting.subject[world.rows][order] * 1.0)
    table, kept = _typed(values, states, setting.batch[world.rows][order], rng)
    source, delay = np.array(found, np.intp).reshape(-1, 2)[kept].T

    def of_columns(relation: Mask) -> Mask:
        real = np.outer(source >= 0, source >= 0)
        return np.asarray(relation[..., source[:, None], source] & real)

    graphs, hidden = of_columns(equivalent_graphs(setting, rng)), of_columns(confounded(setting))
    if delay.any():
        graphs = _unrolled(setting, graphs, source, delay)
    present = {node: index for index, node in enumerate(source.tolist()) if not delay[index]}
    lagged = frozenset(
        (index, present.get(int(source[index]), index), int(delay[index]))
        for index in np.flatnonzero(delay).tolist()
    )
    randomised = ~(graphs[0] | hidden).any(axis=0) & (source >= 0) & (not in_time)
    mess = np.array([kind in recipe.mess for kind in MESSES])
    return Labelled(table, graphs, hidden, differing(setting)[:, source], randomised, mess, lagged)


def draw_study_table(rng: Generator) -> Labelled:
    study = draw_study(rng)
    protocol = study.protocol
    shown = np.flatnonzero(~protocol.hidden)
    values, states = zip(
        *((study.columns[node], study.states[node]) for node in shown), strict=True
    )
    table, kept = _typed(list(values), list(states), study.batch, rng)
    source = shown[kept]
    among = np.s_[..., source[:, None], source]
    factors = protocol.stage == FACTOR
    free = ~(factors | protocol.hidden)
    walked = reversals(protocol.edges, np.outer(free, free), rng)
    graphs = np.array([through_hidden(edges, protocol.hidden) for edges in walked])
    children = graphs[0][protocol.hidden]
    hidden = (children.T @ children) & ~np.eye(len(free), dtype=bool)
    differs = study.differs | (study.differs[:, protocol.hidden] @ children)
    outcome = np.flatnonzero(source == protocol.outcome)
    return Labelled(
        table,
        graphs[among],
        hidden[among],
        differs[:, source],
        factors[source],
        np.zeros(len(MESSES), bool),
        time_order=protocol.stage[source] + source / len(free),
        outcome=int(outcome[0]) if len(outcome) else None,
        doubted=np.outer(free, free)[among],
    )


def draw_textbook_table(rng: Generator) -> Labelled:
    drawn = draw_textbook(rng)
    table, source = _typed(drawn.columns, [0] * len(drawn.columns), drawn.batch, rng)
    edges, hidden = (pairs[np.ix_(source, source)] for pairs in (drawn.edges, drawn.confounded))
    differs, free = drawn.differs[:, source], ~hidden.any(axis=0)
    alike = (differs[:, :, None] == differs[:, None]).all(axis=0)
    graphs = np.array(reversals(edges, alike & np.outer(free, free), rng))
    # A node that changes in most batches has no usual mechanism.
    differs |= differs.mean(axis=0) > 0.6
    randomised = np.asarray(free & ~edges.any(axis=0))
    return Labelled(table, graphs, hidden, differs, randomised, np.zeros(len(MESSES), bool))


def _typed(
    values: list[Floats], states: list[int], batch: Indices, rng: Generator
) -> tuple[Table, Indices]:
    """The usable columns in a random order, and where each stands among `values`.

    Categories are often stored as numbers, and ordered answers as words. Names are always words.
    """
    as_numbers, as_words = pick(rng, (0, 0, 0.3, 1)), pick(rng, (0, 0, 0, 0.5))
    columns: list[Column] = []
    kept = []
    for index in rng.permutation(len(values)):
        ordered = rng.random() < {0: 1 - as_words, -1: 0}.get(states[index], as_numbers)
        column = _column(f"{len(columns):04}", values[index], ordered, states[index] != 0)
        if column is not None:
            columns.append(column)
            kept.append(index)
    names = tuple(map(str, range(batch.max() + 1)))
    return Table(tuple(columns), batch.astype(np.int32), names), np.array(kept, np.intp)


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
