"""Which columns a prediction may rest on. No JAX."""

from collections.abc import Sequence
from typing import TYPE_CHECKING, Protocol

from firstcause.core.table import Table
from firstcause.discovery.roles import NAMED

if TYPE_CHECKING:
    import pandas as pd

MAX_STEPS = 4000
"""The default limit on each model's training."""
LEVEL = 0.95
"""The default level of a prediction interval."""
_MOST_COLUMNS = 32
_LEAST_RELEVANCE = 0.2
_FAINTEST = 0.05
"""The least `p_parent` of a column that may be a cause."""
_THROUGH_A_CHILD = 0.1
"""The prior chance that a column predicts the target because it follows from a given child."""


class KnownCauses(Protocol):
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


def why_not_parents(table: Table, finding: KnownCauses) -> str | None:
    """Why the finding's parents cannot be relied on alone, or None if they can."""
    linked = finding.variables.loc[list(finding.markov_boundary), ["p_parent", "p_child"]]
    settled = finding.parents and (linked.min(axis=1) == 0).all()
    if len(table.batch_names) < 2 and not settled:
        return "Without two or more batches, causes cannot be told from effects"
    if finding.status == "inconclusive":
        return "The discovery was inconclusive"
    return None


def cause_chances(finding: KnownCauses) -> dict[str, float]:
    """For each column that may be a cause: the chance that it is one, if it predicts the target.

    Whether it predicts is left to the regression, so only the direction counts here. The other
    direction is that it is a child, or follows from one.
    """
    variables = finding.variables
    cause, effect = variables["p_parent"].astype(float), variables["p_child"].astype(float)
    chances = cause / (cause + effect + _THROUGH_A_CHILD * effect.max())
    found = dict.fromkeys(finding.undecided, 0.5) | chances[cause >= _FAINTEST].to_dict()
    shares = {str(name): 1.0 if chance >= NAMED else chance for name, chance in found.items()}
    return shares | dict.fromkeys(finding.parents, 1.0)


def relevances(finding: KnownCauses) -> dict[str, float]:
    """Every column that may help, with its probability of being in the Markov boundary.

    No column of a narrow table is ruled out, since the discovery can miss a weak one.
    """
    chances = finding.variables["p_boundary"].fillna(0.0)
    chances[sorted({*finding.parents, *finding.markov_boundary})] = 1.0
    if len(chances) > _MOST_COLUMNS:
        chances = chances[(chances > 0) | chances.index.isin(list(cause_chances(finding)))]
    return {str(name): max(chance, _LEAST_RELEVANCE) for name, chance in chances.items()}
