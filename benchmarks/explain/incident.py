"""One incident, with its known answer."""

from dataclasses import dataclass, field

import pandas as pd


@dataclass(frozen=True, eq=False)
class Incident:
    name: str
    frame: pd.DataFrame
    """The measurements and `period`, which is "incident" in the changed rows."""
    target: str | None
    roots: list[str]
    """Any of these counts as the root cause. None do if nothing changed."""
    edges: list[tuple[str, str]] = field(default_factory=list)
    shares: dict[str, float] = field(default_factory=dict)
    told: bool = False
    """Whether `explain` is given the edges."""

    def periods(self) -> tuple[pd.DataFrame, pd.DataFrame]:
        values, changed = self.frame.drop(columns="period"), self.frame.period == "incident"
        return values[~changed], values[changed]
