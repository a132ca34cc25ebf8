"""A table as the row transformer reads it, with one coding for training and for new rows."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import NDArray

from firstcause.core.arrays import Floats, Mask
from firstcause.core.schema import Schema
from firstcause.core.table import Table
from firstcause.models.tokens import Tokeniser, lay_out, padded_size
from firstcause.prediction.columns import kept_input, kept_target, recoded
from firstcause.regression.imputation import conditional_means

_FURTHEST = 1e4
"""Standard deviations. Keeps a wild target in a context from overflowing float32."""


@dataclass(frozen=True, eq=False)
class Encoding:
    """The tokenisers of the columns in use, and the coding of the target."""

    schema: Schema
    """The types in which it takes those columns and the target."""
    tokenisers: dict[str, Tokeniser]
    target: str
    slots: int
    outputs: int
    """The padded sizes of a row's tokens and of its answer."""
    n_classes: int
    """0 for a numeric target, which the model sees as (value - centre) / scale."""
    centre: float = 0.0
    scale: float = 1.0
    continuous: frozenset[str] = frozenset()
    """The columns whose tokens are a line and its bends. Only training needs to know."""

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

    def missing_slots(self, cells: NDArray[np.float32]) -> Mask:
        """Row by used slot: whether the slot's cell is missing."""
        return self.missing(cells)[:, self.owner[: self.used_slots]]

    def filled(
        self, cells: NDArray[np.float32], precision: Floats, slots: Mask | None = None
    ) -> NDArray[np.float32]:
        """`cells`, where a missing cell has its mean given the row's other tokens.

        A linear model then gives what a regression on the recorded columns would. Given `slots`,
        only those are read, and the others become zero.
        """
        used = np.arange(self.used_slots) if slots is None else np.flatnonzero(slots)
        missing, filled = self.missing_slots(cells)[:, used], np.zeros_like(cells)
        filled[:, used] = cells[:, used]
        if missing.any():
            filled[:, used] = conditional_means(cells[:, used], missing, among(precision, used))[0]
        return filled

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


def among(precision: Floats, slots: NDArray[np.intp]) -> Floats:
    """The precision matrix of some of the `slots`, with the others unknown."""
    return np.linalg.inv(np.linalg.inv(precision)[np.ix_(slots, slots)])


def fit_encoding(
    table: Table, target: str, names: Sequence[str], private: bool
) -> tuple[Encoding, Table]:
    """The encoding of `names` and `target`, and `table` in its types. Columns are taken in order
    of name. `columns.py` says what a `private` encoding leaves out."""
    inputs = {name: kept_input(table, name, private) for name in sorted(names)}
    tokenisers = {name: tokeniser for name, (_, tokeniser, _) in inputs.items()}
    types = (*(schema for schema, _, _ in inputs.values()), kept_target(table, target, private))
    columns = [recoded(table.columns[table.index(t.name)], table.schema[t.name], t) for t in types]
    answer, n_classes = columns[-1], len(types[-1].categories or ())
    encoding = Encoding(
        schema=Schema(types),
        tokenisers=tokenisers,
        target=answer.name,
        slots=padded_size(sum(max(each.size, 1) for each in tokenisers.values()) + 1, 128),
        outputs=padded_size(n_classes, 4),
        n_classes=n_classes,
        continuous=frozenset(name for name, (_, _, continuous) in inputs.items() if continuous),
    )
    if not n_classes:
        values = answer.values[answer.observed]
        encoding = replace(encoding, centre=float(values.mean()), scale=float(values.std()) or 1.0)
    return encoding, replace(table, columns=tuple(columns), schema=encoding.schema)
