"""A fixed table that exercises every token, so that weights can be tied to the code they need."""

import numpy as np

from firstcause.core.arrays import Floats
from firstcause.core.column import Column
from firstcause.core.knowledge import Knowledge
from firstcause.core.table import Table
from firstcause.evidence.dataset.dataset import make_dataset
from firstcause.evidence.screening import Neighbourhood
from firstcause.evidence.tokens.shifts import group_tokens
from firstcause.evidence.tokens.tokens import prepare

_ROWS = 900


def probe_tokens() -> tuple[Floats, dict[str, list[str]]]:
    """The tokens of pairs, nodes and groups, end to end, and the names of each kind."""
    # Unlike the newer generators, this one keeps its stream in every version of NumPy.
    noise = np.random.RandomState(0).standard_normal((9, _ROWS))
    batch = np.repeat(np.arange(4, dtype=np.int32), [300, 250, 200, 150])
    slow = np.convolve(noise[0], np.ones(6) / 2, "same") + (batch == 1)
    dose = noise[1] * (1 + (batch == 2))
    kind = np.digitize(noise[2] + 0.5 * (batch == 3), [-0.6, 0.5]).astype(np.int32)
    level = np.tanh(slow) + 0.6 * slow * dose + (kind == 1) + 0.5 * noise[3]
    grade = np.digitize(level + kind + noise[4], [0.0, 1.2, 2.5]).astype(np.int32)
    reading = np.where(noise[5] > 1.2, np.nan, np.exp(0.4 * level + 0.3 * noise[6] + (batch == 3)))
    columns = (
        Column("dose", dose),
        Column("grade", grade, tuple("0123"), (0.0, 1.0, 2.0, 3.0)),
        Column("kind", kind, tuple("abc")),
        Column("level", level),
        Column("other", noise[7] + 0.3 * dose),
        Column("reading", reading),
        Column("slow", slow),
        Column("slow before", np.roll(slow, 1)),
    )
    knowledge = Knowledge(
        frozenset([(0, 3)]), frozenset([(5, 3)]), frozenset([(1, 6)]), frozenset([(7, 6, 1)])
    )
    dataset = make_dataset(Table(columns, batch, tuple("abcd")))
    neighbourhood = Neighbourhood(tuple(range(len(columns))), 3, 1)
    tokens = prepare(dataset, knowledge, neighbourhood, np.arange(0)).tokens()
    parents = tokens.models.edges[..., 0] > 0.5
    values = [tokens.pairs.ravel(), tokens.nodes.ravel(), tokens.groups(parents).ravel()]
    by_group = list(group_tokens(tokens.models, parents, tokens.intervened))
    names = {"pair": tokens.pair_names, "node": tokens.node_names, "group": by_group}
    return np.concatenate(values), names
