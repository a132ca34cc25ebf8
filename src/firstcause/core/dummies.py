"""Finding sets of yes-or-no columns that together spell out one categorical variable."""

from collections.abc import Sequence

import numpy as np

from firstcause.core.column import MISSING, Column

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
