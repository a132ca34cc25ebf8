"""From the user's statements to `Knowledge` of a dataset, refusing whatever contradicts itself."""

from collections import Counter
from graphlib import CycleError, TopologicalSorter
from itertools import combinations, product

from firstcause.core.errors import InputError, unknown_name
from firstcause.core.knowledge import Knowledge
from firstcause.core.table import Table
from firstcause.discovery.settings import Settings
from firstcause.discovery.statements import Statements
from firstcause.evidence.dataset.dataset import Dataset
from firstcause.evidence.screening import MOST_CANDIDATES

Edge = tuple[int, int]


def resolve(table: Table, dataset: Dataset, target: str, settings: Settings) -> Knowledge:
    """What is said of one dummy holds for its whole variable."""
    set_aside = [column.name for column in table.set_aside]
    stated = settings.knowledge.without(set_aside)
    names = _Names(table, dataset)
    required = {names.edge(*pair): pair for pair in stated.edges}
    required |= {names.edge(name, target): (name, target) for name in settings.require}
    forbidden = _forbidden(stated, names, len(dataset.columns))
    for name in sorted(set(settings.forbid) - set(set_aside)):
        forbidden[names.edge(name, target)] = "forbidden"

    for edge, (cause, effect) in required.items():
        if edge[0] == edge[1]:
            same = "" if cause == effect else f", and {effect!r} is part of the same variable"
            raise InputError(f"{cause!r} cannot cause itself{same}. Do not require that edge.")
        if edge in forbidden:
            raise InputError(
                f"The edge {cause!r} -> {effect!r} is both required and {forbidden[edge]}. "
                "Take back one of the two."
            )
    for variable, count in Counter(end for edge in required for end in edge).items():
        if count > MOST_CANDIDATES:
            raise InputError(
                f"At most {MOST_CANDIDATES} edges can be required of one column, and "
                f"{names.of(variable)!r} has {count}. Combine some columns into one."
            )
    paths = _paths(list(required), names)
    tier = _tiers(stated, names)
    for start, end in sorted(paths):
        if tier.get(start, -1) > tier.get(end, len(stated.tiers)):
            raise InputError(
                f"The required edges lead from {names.of(start)!r} to {names.of(end)!r}, which is "
                "in an earlier tier. Take back an edge, or change the tiers."
            )
    # Through lags, an effect can act back on its cause.
    ruled_out = {*forbidden, *((end, start) for start, end in paths if not settings.lags)}
    return Knowledge(
        required=frozenset(required),
        forbidden=frozenset(edge for edge in ruled_out if edge[0] != edge[1]),
        intervened=frozenset(
            (batch, variable)
            for label, column in stated.intervened
            for variable in [names.place(column)]
            for batch in names.batches(label)
        ),
    )


def roots_of(table: Table, dataset: Dataset, settings: Settings) -> set[int]:
    stated = settings.knowledge.without([column.name for column in table.set_aside])
    return set(map(_Names(table, dataset).place, stated.roots))


class _Names:
    def __init__(self, table: Table, dataset: Dataset) -> None:
        self._table, self._dataset = table, dataset

    def place(self, name: str) -> int:
        return self._dataset.place(self._table.names[self._table.index(name)])

    def edge(self, cause: str, effect: str) -> Edge:
        return self.place(cause), self.place(effect)

    def of(self, variable: int) -> str:
        return self._dataset.columns[variable].name

    def batches(self, label: str) -> list[int]:
        """The batch of that name in any letter case, unless thinning left it no row."""
        known = self._table.batch_names
        alike = [name for name in known if name.casefold() == label.strip().casefold()]
        if label not in known and len(alike) != 1:
            if len(known) == 1:
                raise InputError(
                    f"There is no batch {label!r}, since all rows are in one. Name the column that "
                    "holds the batches with --batch."
                )
            raise unknown_name("batch", label, known)
        code = known.index(label if label in known else alike[0])
        return [at for at, each in enumerate(self._dataset.batches.ids.tolist()) if each == code]


def _tiers(stated: Statements, names: _Names) -> dict[int, int]:
    tier: dict[int, int] = {}
    for level, columns in enumerate(stated.tiers):
        for column in columns:
            if tier.setdefault(names.place(column), level) != level:
                raise InputError(f"{column!r} is in two tiers. Keep it in one.")
    return tier


def _forbidden(stated: Statements, names: _Names, size: int) -> dict[Edge, str]:
    """Each edge that is ruled out, and the words for why."""
    tier = _tiers(stated, names)
    in_order = sorted(tier, key=tier.__getitem__)
    backwards = [(b, a) for a, b in combinations(in_order, 2) if tier[a] < tier[b]]
    forbidden = dict.fromkeys(backwards, "ruled out by the tiers")
    for root in stated.roots:
        into = product(range(size), [names.place(root)])
        forbidden |= dict.fromkeys(into, f"ruled out, since {root!r} is a root")
    for leaf in stated.leaves:
        out_of = product([names.place(leaf)], range(size))
        forbidden |= dict.fromkeys(out_of, f"ruled out, since {leaf!r} is a leaf")
    return forbidden | {names.edge(*pair): "forbidden" for pair in stated.no_edges}


def _paths(edges: list[Edge], names: _Names) -> set[Edge]:
    """The two ends of every path along `edges`, which must hold no cycle."""
    parents: dict[int, list[int]] = {}
    for cause, effect in edges:
        parents.setdefault(effect, []).append(cause)
    try:
        order = list(TopologicalSorter(parents).static_order())
    except CycleError as error:
        cycle = " -> ".join(repr(names.of(variable)) for variable in error.args[1])
        raise InputError(f"The required edges form a cycle: {cycle}. Take one out.") from error
    ancestors: dict[int, set[int]] = {}
    for node in order:
        above = parents.get(node, [])
        ancestors[node] = set(above).union(*(ancestors[parent] for parent in above))
    return {(start, end) for end, starts in ancestors.items() for start in starts}
