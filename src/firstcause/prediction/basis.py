"""Which columns a prediction may rest on. No JAX."""

from collections.abc import Sequence
from typing import Protocol

from firstcause.tables.table import Table

MAX_STEPS = 4000
"""The default limit on each model's training."""


class Finding(Protocol):
    """What a predictor needs of a discovery result."""

    @property
    def target(self) -> str: ...
    @property
    def status(self) -> str: ...
    @property
    def parents(self) -> Sequence[str]: ...
    @property
    def markov_boundary(self) -> Sequence[str]: ...


def why_not_parents(table: Table, finding: Finding) -> str | None:
    """Why the finding's parents cannot be relied on alone, or None if they can."""
    if len(table.batch_names) < 2:
        return "Without two or more batches, causes cannot be told from effects"
    if finding.status == "inconclusive":
        return "The discovery was inconclusive"
    return None
