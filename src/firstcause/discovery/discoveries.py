"""What `discover_all` returns."""

from dataclasses import dataclass

import pandas as pd

from firstcause.answers.combined import combined_edges
from firstcause.discovery.result import Discovery
from firstcause.tables.spelling import column_name


@dataclass(frozen=True)
class Discoveries:
    """The answers for several targets."""

    results: dict[str, Discovery]

    def __getitem__(self, target: str) -> Discovery:
        return self.results[column_name(target)]

    @property
    def edges(self) -> pd.DataFrame:
        """The combined graph: cause, effect, probability, and whether the link is directed."""
        return combined_edges(list(self.results.values()))
