"""What `explain` found, as plain values that JSON can hold."""

from collections.abc import Mapping
from dataclasses import asdict, dataclass, field, fields
from typing import Any, Literal, Self

import pandas as pd

from firstcause.core.arrays import Floats
from firstcause.discovery.answer import Edge

FORMAT = 1
Role = Literal["cause", "elsewhere", "possible", "followed", "steady"]


@dataclass(frozen=True)
class Cause:
    """One column. docs/explain.md defines each field."""

    name: str
    role: Role
    p_changed: float
    share: float | None
    low: float | None
    high: float | None
    how: str | None
    p_reaches: float | None
    outcome: str | None
    before: float
    after: float
    sd_before: float
    sd_after: float
    shift: float
    spread_ratio: float
    unit: str
    parents: list[str]
    path: list[str]


@dataclass(frozen=True, repr=False)
class Account:
    status: Literal["changed", "no_change"]
    target: str | None
    measure: Literal["mean", "spread"] | None
    """What the shares are shares of."""
    changed: list[str]
    baseline: list[str]
    since: str | None
    until: str | None
    n_changed: int
    n_baseline: int
    warnings: list[str]
    notes: list[str]
    set_aside: dict[str, str]
    settings: dict[str, Any]
    _causes: list[Cause]
    _edges: list[Edge]
    _series: dict[str, tuple[Floats, Floats]] = field(default_factory=dict, compare=False)
    """Each column's values in the baseline and in the changed rows, for the charts."""

    @property
    def causes(self) -> pd.DataFrame:
        """A row for each column, best first."""
        frame = pd.DataFrame(map(vars, self._causes)).set_index("name").rename_axis("column")
        return frame.astype(dict.fromkeys(("share", "low", "high", "p_reaches"), float))

    @property
    def elsewhere(self) -> list[str]:
        """The columns whose mechanism changed, but with no likely path to the target."""
        return [cause.name for cause in self._with_role("elsewhere")]

    def to_dict(self) -> dict[str, Any]:
        """What `explain --json` prints."""
        own = {each.name: getattr(self, each.name) for each in fields(Account) if each.compare}
        own["causes"], own["edges"] = ([*map(asdict, own.pop(k))] for k in ("_causes", "_edges"))
        return {"format": FORMAT, **own, "elsewhere": self.elsewhere}

    @classmethod
    def from_dict(cls, document: Mapping[str, Any]) -> Self:
        """The inverse of `to_dict`."""
        plain = {each.name: document[each.name] for each in fields(Account) if each.name[0] != "_"}
        causes = [Cause(**each) for each in document["causes"]]
        return cls(**plain, _causes=causes, _edges=[Edge(**each) for each in document["edges"]])

    def _with_role(self, *roles: Role) -> list[Cause]:
        return [cause for cause in self._causes if cause.role in roles]

    def _cause(self, name: str | None) -> Cause:
        return next(cause for cause in self._causes if cause.name == name)
