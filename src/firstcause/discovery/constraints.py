"""From the user's statements to `Knowledge` of a dataset, refusing whatever contradicts itself."""

import re
from collections import Counter
from collections.abc import Sequence
from graphlib import CycleError, TopologicalSorter
from itertools import chain, combinations, product

from firstcause.core.errors import InputError, unknown_name
from firstcause.core.knowledge import Knowledge
from firstcause.core.spelling import Names, fold
from firstcause.core.table import Table
from firstcause.discovery.settings import Settings
from firstcause.discovery.statements import TARGET, Statements
from firstcause.evidence.dataset.dataset import Dataset
from firstcause.evidence.screening import MOST_CANDIDATES

Edge = tuple[int, int]


def check_targets(settings: Settings, targets: Sequence[str] | None) -> None:
    """Refuse what can be said of one target only. None stands for all columns."""
    if targets is not None and len(targets) == 1:
        return
    if settings.require:
        raise InputError(
            "--require speaks of one target's parents. For several, use edges in --knowledge."
        )
    stated = settings.knowledge
    for anchor, name in (*stated.before, *stated.after):
        if anchor == TARGET and (targets is None or _matching(name, targets)):
            raise InputError(
                f"--before and --after place a column around every target, and {name!r} covers a "
                "target itself. To order several targets, use tiers in --knowledge."
            )


def resolve(table: Table, dataset: Dataset, target: str, settings: Settings) -> Knowledge:
    """What is said of one dummy holds for its whole variable."""
    set_aside = [column.name for column in table.set_aside]
    stated = settings.knowledge.about(target).without(set_aside)
    names = _Names(table, dataset)
    required = {names.edge(*pair): pair for pair in stated.edges}
    required |= {names.edge(name, target): (name, target) for name in settings.require}
    forbidden = _forbidden(stated, names, len(dataset.columns))
    not_parents = sorted(set(settings.forbid) - set(set_aside))
    forbidden |= {names.edge(name, target): "forbidden" for name in not_parents}

    for edge, (cause, effect) in required.items():
        if edge[0] == edge[1]:
            same = "" if cause == effect else f", and {effect!r} is part of the same variable"
            raise InputError(f"{cause!r} cannot cause itself{same}. Do not require that edge.")
    paths = _paths(list(required), names)
    for anchor in dict.fromkeys(anchor for anchor, _ in (*stated.before, *stated.after)):
        forbidden |= _ordered_around(anchor, stated, names, paths)
    for edge, (cause, effect) in required.items():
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
    tier = _tiers(stated, names)
    for start, end in sorted(paths):
        if tier.get(start, -1) > tier.get(end, len(stated.tiers)):
            raise InputError(
                f"The required edges lead from {names.of(start)!r} to {names.of(end)!r}, which is "
                "in an earlier tier. Take back an edge, or change the tiers."
            )
    # Through lags, an effect can act back on its cause.
    ruled_out = {*forbidden, *((end, start) for start, end in paths if not settings.lags)}
    placed = [name for _, name in (*stated.before, *stated.after) if not names.is_pattern(name)]
    named = chain(
        *stated.tiers,
        *required.values(),
        *stated.no_edges,
        *stated.hidden,
        (*stated.roots, *stated.leaves, *stated.randomised, *not_parents, *placed),
        (column for _, column in stated.intervened),
    )
    return Knowledge(
        randomised=frozenset(map(names.index, stated.randomised)),
        named=frozenset(map(names.index, named)),
        required=frozenset(required),
        forbidden=frozenset(edge for edge in ruled_out if edge[0] != edge[1]),
        intervened=frozenset(
            (batch, variable)
            for label, column in stated.intervened
            for variable in [names.index(column)]
            for batch in names.batches(label)
        ),
    )


def roots_of(table: Table, dataset: Dataset, settings: Settings) -> set[int]:
    stated = settings.knowledge.without([column.name for column in table.set_aside])
    return set(map(_Names(table, dataset).index, (*stated.roots, *stated.randomised)))


class _Names:
    def __init__(self, table: Table, dataset: Dataset) -> None:
        self._table, self._dataset = table, dataset

    def index(self, name: str) -> int:
        return self._dataset.index(self._table.names[self._table.index(name)])

    def is_pattern(self, name: str) -> bool:
        return bool({"*", "?"} & set(name)) and Names(self._table.names).find(name) is None

    def matching(self, pattern: str) -> frozenset[int]:
        found = _matching(pattern, self._table.names)
        if not found and not _matching(pattern, [each.name for each in self._table.set_aside]):
            raise InputError(
                f"No column in use matches {pattern!r}. In a pattern, * stands for any text and ? "
                "for one character."
            )
        return frozenset(map(self.index, found))

    def edge(self, cause: str, effect: str) -> Edge:
        return self.index(cause), self.index(effect)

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
            if tier.setdefault(names.index(column), level) != level:
                raise InputError(f"{column!r} is in two tiers. Keep it in one.")
    return tier


def _forbidden(stated: Statements, names: _Names, size: int) -> dict[Edge, str]:
    """Each edge that is ruled out, and the words for why."""
    tier = _tiers(stated, names)
    in_order = sorted(tier, key=tier.__getitem__)
    backwards = [(b, a) for a, b in combinations(in_order, 2) if tier[a] < tier[b]]
    forbidden = dict.fromkeys(backwards, "ruled out by the tiers")
    for root in stated.roots:
        into = product(range(size), [names.index(root)])
        forbidden |= dict.fromkeys(into, f"ruled out, since {root!r} is a root")
    for column in stated.randomised:
        into = product(range(size), [names.index(column)])
        forbidden |= dict.fromkeys(into, f"ruled out, since {column!r} was randomised")
    for leaf in stated.leaves:
        out_of = product([names.index(leaf)], range(size))
        forbidden |= dict.fromkeys(out_of, f"ruled out, since {leaf!r} is a leaf")
    return forbidden | {names.edge(*pair): "forbidden" for pair in stated.no_edges}


def _matching(pattern: str, names: Sequence[str]) -> list[str]:
    """Only `*` and `?` are wild, since brackets are common in names."""
    expression = re.escape(fold(pattern)).replace(r"\*", ".*").replace(r"\?", ".")
    return [name for name in names if re.fullmatch(expression, fold(name))]


def _ordered_around(
    anchor: str, stated: Statements, names: _Names, paths: set[Edge]
) -> dict[Edge, str]:
    """The edges that `before` and `after` rule out around the column `anchor`.

    A pattern yields to whatever places a column by name, and to a narrower pattern.
    """
    if anchor == TARGET:
        raise InputError("--before and --after place a column around the target. Add --target.")
    centre, tier = names.index(anchor), _tiers(stated, names)
    sides = {"before": stated.before, "after": stated.after}
    claims = [(side, name) for side, pairs in sides.items() for of, name in pairs if of == anchor]
    known = {start: "before" for start, end in paths if end == centre}
    known |= {end: "after" for start, end in paths if start == centre}
    for variable, level in tier.items():
        if level != tier.get(centre, level):
            known[variable] = "before" if level < tier[centre] else "after"

    placed: dict[int, str] = {}
    for side, name in claims:
        if not names.is_pattern(name):
            if (variable := names.index(name)) == centre:
                raise InputError(f"{name!r} cannot come {side} itself. Take that back.")
            if known.setdefault(variable, side) != side:
                raise InputError(
                    f"{name!r} is stated to come both before and after {anchor!r}. Take back one "
                    "of the two."
                )
            placed[variable] = side
    known = (
        dict.fromkeys(map(names.index, stated.leaves), "after")
        | dict.fromkeys(map(names.index, (*stated.roots, *stated.randomised)), "before")
        | known
    )
    patterns = [
        (s, names.matching(name) - {centre}) for s, name in claims if names.is_pattern(name)
    ]
    for side, matched in patterns:
        for variable in matched:
            rivals = [each for s, each in patterns if s != side and variable in each]
            if known.get(variable) == side or (
                variable not in known and all(matched < each for each in rivals)
            ):
                placed[variable] = side
            elif variable not in known and not any(each < matched for each in rivals):
                raise InputError(
                    f"{names.of(variable)!r} matches a pattern of --before and one of --after. "
                    "Name it plainly in one of them."
                )
    before, after = ([v for v in placed if placed[v] == side] for side in sides)
    backwards = product([centre, *after], [*before, centre])
    return dict.fromkeys(backwards, f"against the order stated around {anchor!r}")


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
