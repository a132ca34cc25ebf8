"""Which columns a prediction may rest on. No JAX."""

from collections.abc import Sequence
from typing import TYPE_CHECKING, Protocol

from firstcause.core.table import Table

if TYPE_CHECKING:
    import pandas as pd

MAX_STEPS = 4000
"""The default limit on each model's training."""
_MOST_COLUMNS = 32
_LEAST_RELEVANCE = 0.2


class Finding(Protocol):
    """What a predictor needs of a discovery result."""

    @property
    def target(self) -> str: ...
    @property
    def status(self) -> str: ...
    @property
    def parents(self) -> Sequence[str]: ...
    @property
    def undecided(self) -> Sequence[str]: ...
    @property
    def markov_boundary(self) -> Sequence[str]: ...
    @property
    def variables(self) -> "pd.DataFrame": ...


def why_not_parents(table: Table, finding: Finding) -> str | None:
    """Why the finding's parents cannot be relied on alone, or None if they can."""
    if len(table.batch_names) < 2:
        return "Without two or more batches, causes cannot be told from effects"
    if finding.status == "inconclusive":
        return "The discovery was inconclusive"
    return None


def parent_chances(finding: Finding) -> dict[str, float]:
    """1 for each named parent, and its probability for each column that is undecided."""
    chances = finding.variables["p_parent"].fillna(0.5)
    undecided = {name: float(chances[name]) for name in finding.undecided}
    return undecided | dict.fromkeys(finding.parents, 1.0)


def relevances(finding: Finding) -> dict[str, float]:
    """Every column that may help, with its probability of being in the Markov boundary.

    No column of a narrow table is ruled out, since the discovery can miss a weak one.
    """
    chances = finding.variables["p_boundary"].fillna(0.0)
    chances[sorted({*finding.parents, *finding.markov_boundary})] = 1.0
    if len(chances) > _MOST_COLUMNS:
        chances = chances[(chances > 0) | chances.index.isin(finding.undecided)]
    return {str(name): max(chance, _LEAST_RELEVANCE) for name, chance in chances.items()}
