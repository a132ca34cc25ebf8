"""What `infer_tree` returns."""

from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING, Any
from warnings import warn

import numpy as np
import pandas as pd

from firstcause.core.arrays import Floats
from firstcause.core.errors import InputError
from firstcause.core.spelling import counted
from firstcause.core.table import Table
from firstcause.trees.kernel_files import kernel_frame
from firstcause.trees.kernels import Kernel
from firstcause.trees.posterior import Posterior
from firstcause.trees.prediction import predict_positions
from firstcause.trees.sources import Sequences, read_more

if TYPE_CHECKING:
    from firstcause.models.disentangled import Disentangled

FORMAT = 1
_DIGITS = 6
_KERNELS = {
    "pair": "a kernel for each pair of positions",
    "shared": "one learned kernel for all positions",
    "mixed": "one learned kernel for some pairs and their own for the rest",
    "given": "the given kernel",
}


@dataclass(frozen=True, eq=False, repr=False)
class Tree:
    """The posterior over each position's parent.

    `kernel` is the model that was used: `pair`, `shared`, `mixed` or `given`. `kernel_evidence`
    holds, for each model that was tried, its evidence in nats against there being no parents.
    `effective_sequences` is the sum of the sequences' weights, below their number if related.
    """

    kernel: str
    engine: str
    kernel_evidence: dict[str, float]
    effective_sequences: float
    warnings: tuple[str, ...]
    _sequences: Sequences
    _posterior: Posterior
    _factors: Floats
    _kernel: Kernel | None
    _share: Floats | None
    _transformer: "Disentangled | None"

    @property
    def positions(self) -> list[str]:
        return self._sequences.table.names

    @property
    def n_sequences(self) -> int:
        return self._sequences.table.n_rows

    @cached_property
    def parents(self) -> dict[str, str | None]:
        """Each position's most probable parent, or None where having none is more probable."""
        names = self.positions
        choices = [None, *names]
        return {name: choices[best] for name, best in zip(names, self._all.argmax(1), strict=True)}

    @cached_property
    def probability(self) -> dict[str, float]:
        """The posterior probability of each answer in `parents`."""
        return dict(zip(self.positions, self._all.max(axis=1).tolist(), strict=True))

    @cached_property
    def evidence(self) -> dict[str, float | None]:
        """How strongly each position depends on its parent: the log Bayes factor against none."""
        best = self._all.argmax(axis=1) - 1
        return {
            name: float(self._factors[h, j]) if j >= 0 else None
            for h, (name, j) in enumerate(zip(self.positions, best, strict=True))
        }

    @property
    def posterior(self) -> pd.DataFrame:
        """P(the column is the row's parent). A row and its `p_no_parent` sum to 1."""
        rows, columns = (pd.Index(self.positions, name=name) for name in ("position", "parent"))
        return pd.DataFrame(self._posterior.parent, index=rows, columns=columns)

    @property
    def p_no_parent(self) -> "pd.Series[float]":
        """The posterior probability that each position has no parent."""
        index = pd.Index(self.positions, name="position")
        return pd.Series(self._posterior.none, index=index, name="p_no_parent")

    @property
    def shared_kernel(self) -> pd.DataFrame | None:
        """The learned or given kernel, in the form that `kernel=` takes; None for `pair`."""
        return None if self._kernel is None else kernel_frame(self._kernel)

    @property
    def summary(self) -> str:
        """How many positions have a parent, and what that rests on."""
        chances = [self.probability[name] for name, j in self.parents.items() if j is not None]
        sure = sum(chance >= 0.95 for chance in chances)
        found = f"None of the {len(self.positions):,} positions has a parent."
        if chances:
            found = (
                f"Positions with a parent: {len(chances):,} of {len(self.positions):,}, "
                f"{sure:,} of them with probability 0.95 or more."
            )
        basis = counted(self.n_sequences, "sequence")
        if self.effective_sequences < self.n_sequences:
            basis += f", which are related and count as {self.effective_sequences:,.0f}"
        engine = "" if self.engine == "exact" else f" and the {self.engine} transformer"
        return f"{found} From {basis}, with {_KERNELS[self.kernel]}{engine}."

    def predict(self, new: Any) -> pd.DataFrame:
        """Each position's most probable category, or its mean, given the earlier positions."""
        cells: dict[str, Any] = {}
        for name, states, predicted in self._predictions(new):
            if states is None:
                cells[name] = predicted
            else:
                cells[name] = np.array(states)[predicted.argmax(axis=1)] if states else None
        return pd.DataFrame(cells, index=_index_of(new, len(predicted)))

    def predict_proba(self, new: Any) -> pd.DataFrame:
        """P(category | the earlier positions), with a column for each position and category."""
        parts = {
            name: pd.DataFrame(predicted, columns=list(states))
            for name, states, predicted in self._predictions(new)
            if states
        }
        if not parts:
            raise InputError("Every position is a number. Use predict, which gives the means.")
        frame = pd.concat(parts, axis=1, names=["position", "category"])
        return frame.set_axis(_index_of(new, len(frame)))

    def to_dict(self) -> dict[str, Any]:
        """What `firstcause tree --json` prints. Probabilities that round to 0 are left out."""
        names = self.positions
        rounded = self._posterior.parent.round(_DIGITS)
        return {
            "format": FORMAT,
            "parents": dict(self.parents),
            "probability": {name: round(p, _DIGITS) for name, p in self.probability.items()},
            "evidence": {name: nats and round(nats, 2) for name, nats in self.evidence.items()},
            "p_no_parent": dict(
                zip(names, self._posterior.none.round(_DIGITS).tolist(), strict=True)
            ),
            "posterior": {
                name: {names[j]: float(row[j]) for j in np.flatnonzero(row)}
                for name, row in zip(names, rounded, strict=True)
            },
            "sequences": self.n_sequences,
            "effective_sequences": round(self.effective_sequences, 1),
            "kernel": self.kernel,
            "engine": self.engine,
            "kernel_evidence": {
                name: round(nats, 2) for name, nats in self.kernel_evidence.items()
            },
            "warnings": list(self.warnings),
        }

    def __repr__(self) -> str:
        return f"<Tree: {self.summary}>"

    @property
    def _all(self) -> Floats:
        return np.column_stack([self._posterior.none, self._posterior.parent])

    def _predictions(self, new: Any) -> list[tuple[str, tuple[str, ...] | None, Floats]]:
        known = self._sequences.table.columns
        if not isinstance(new, Table):
            new = read_more(new, self._sequences)
            for message in new.warnings:
                warn(message, stacklevel=3)
        predictions = predict_positions(
            known, self._posterior, self._kernel, self._share, new.columns
        )
        return [
            (column.name, (self._kernel.states if self._kernel else column.categories), predicted)
            for column, predicted in zip(known, predictions, strict=True)
        ]


def _index_of(new: Any, count: int) -> "pd.Index[Any]":
    own = isinstance(new, pd.DataFrame) and len(new) == count
    return new.index if own else pd.RangeIndex(count)
