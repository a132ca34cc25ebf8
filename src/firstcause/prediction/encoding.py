"""A table as the row transformer reads it, with one coding for training and for new rows."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import NDArray

from firstcause.core.table import Table
from firstcause.models.tokens import Tokeniser, fit_tokeniser, lay_out, padded_size

_MOST_CATEGORIES = 128
_ROWS_FOR_FINE_BENDS = 1000
_FURTHEST = 1e4
"""Standard deviations. Keeps a wild target in a context from overflowing float32."""


@dataclass(frozen=True, eq=False)
class Encoding:
    """The tokenisers of the columns in use, and the coding of the target."""

    tokenisers: dict[str, Tokeniser]
    target: str
    slots: int
    outputs: int
    """The padded sizes of a row's tokens and of its answer."""
    n_classes: int
    """0 for a numeric target, which the model sees as (value - centre) / scale."""
    centre: float = 0.0
    scale: float = 1.0

    @property
    def used_slots(self) -> int:
        return sum(tokeniser.size for tokeniser in self.tokenisers.values())

    @property
    def owner(self) -> NDArray[np.int32]:
        """The position, among `tokenisers`, of the column that owns each slot."""
        empty = [np.zeros((0, each.size), np.float32) for each in self.tokenisers.values()]
        return lay_out(empty, 0, self.slots)[1]

    def by_slot(self, values: Mapping[str, float]) -> NDArray[np.float32]:
        """Each column's value at its slots, and 0 at the slots of other columns."""
        by_position = np.zeros(self.slots, np.float32)
        by_position[: len(self.tokenisers)] = [values.get(name, 0) for name in self.tokenisers]
        return by_position[self.owner]

    def missing(self, cells: NDArray[np.float32]) -> NDArray[np.bool_]:
        """Row by column: whether the cell has the zero token, which says nothing."""
        owned = self.owner[:, None] == np.arange(len(self.tokenisers))
        return np.asarray(np.abs(cells) @ owned.astype(np.float32) == 0)

    def cells(self, table: Table, rows: NDArray[np.intp]) -> NDArray[np.float32]:
        """Row by slot. A column that `table` lacks counts as missing."""
        columns = {column.name: column for column in table.columns}
        tokens = [
            tokeniser(columns[name].values[rows])
            if name in columns
            else np.zeros((len(rows), tokeniser.size), np.float32)
            for name, tokeniser in self.tokenisers.items()
        ]
        return lay_out(tokens, len(rows), self.slots)[0]

    def answers(self, table: Table, rows: NDArray[np.intp]) -> NDArray[np.float32]:
        """Row by output, for rows whose target is known."""
        values = table.columns[table.index(self.target)].values[rows]
        answers = np.zeros((len(rows), self.outputs), np.float32)
        if self.n_classes:
            answers[np.arange(len(rows)), values] = 1
        else:
            answers[:, 0] = np.clip((values - self.centre) / self.scale, -_FURTHEST, _FURTHEST)
        return answers


def fit_encoding(
    table: Table, target: str, names: Sequence[str], rows: NDArray[np.intp]
) -> Encoding:
    """The encoding of `names` and `target`, from `rows`. Columns are taken in order of name."""
    bends = 3 if len(rows) < _ROWS_FOR_FINE_BENDS else 7
    tokenisers = {}
    for name in sorted(names):
        column = table.columns[table.index(name)]
        tokenisers[column.name] = fit_tokeniser(
            replace(column, values=column.values[rows]),
            bends=bends,
            most_categories=_MOST_CATEGORIES,
        )
    answer = table.columns[table.index(target)]
    slots = padded_size(sum(max(each.size, 1) for each in tokenisers.values()) + 1, 128)
    n_classes = len(answer.categories or ())
    encoding = Encoding(tokenisers, answer.name, slots, padded_size(n_classes, 4), n_classes)
    if n_classes:
        return encoding
    values = answer.values[rows]
    return replace(encoding, centre=float(values.mean()), scale=float(values.std()) or 1.0)
