"""Finding sets of yes-or-no columns that together spell out one categorical variable."""

from collections.abc import Sequence

import numpy as np

from firstcause.core.column import MISSING, Column
from firstcause.core.table import Table

_FEWEST_ROWS = 20
_FEWEST_MEMBERS = 3
"""Two such columns are copies, of which the reader keeps one."""


def find_dummies(columns: Sequence[Column]) -> list[list[Column]]:
    """The sets in which exactly one column is on, in every row that records them."""
    binary = [column for column in columns if len(column.categories or ()) == 2]
    if len(binary) < _FEWEST_MEMBERS:
        return []
    on = np.array([column.values == 1 for column in binary], np.float32)
    overlap = on @ on.T
    counts = overlap.diagonal()
    free, found = counts > 0, []
    commonest_first = np.argsort(-counts, kind="stable")
    for first in commonest_first:
        members, exclusive = [first], free & (overlap[first] == 0)
        while free[first] and exclusive.any():
            members.append(commonest_first[exclusive[commonest_first]][0])
            exclusive &= overlap[members[-1]] == 0
        if len(members) >= _FEWEST_MEMBERS:
            recorded = np.logical_and.reduce([binary[member].observed for member in members])
            if recorded.sum() >= _FEWEST_ROWS and on[members][:, recorded].any(axis=0).all():
                free[members] = False
                found.append([binary[member] for member in sorted(members)])
    return found


def merge_dummies(members: Sequence[Column]) -> Column:
    """One nominal column whose categories are the members' names. It takes the first name."""
    codes = np.full(len(members[0].values), MISSING, np.int32)
    for code, member in enumerate(members):
        codes[member.values == 1] = code
    return Column(members[0].name, codes, tuple(member.name for member in members))


def gather_causes(
    table: Table, names: Sequence[str], variables: Sequence[Sequence[str]]
) -> list[tuple[Column, bool]]:
    """The variables that `names` spell out, in their order, and whether each merges dummies."""
    sets = {name: tuple(each) for each in variables if set(each) <= set(names) for name in each}
    causes = []
    for members in dict.fromkeys(sets.get(name, (name,)) for name in names):
        columns = [table.columns[table.index(name)] for name in members]
        causes.append((merge_dummies(columns), True) if columns[1:] else (columns[0], False))
    return causes
