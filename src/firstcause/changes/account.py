"""What `explain` found, as plain values that JSON can hold."""

from collections.abc import Mapping
from dataclasses import asdict, dataclass, field, fields, replace
from typing import Any, Literal, Self

import pandas as pd

from firstcause.core.arrays import Floats
from firstcause.core.times import Times
from firstcause.discovery.answer import Edge
from firstcause.discovery.questions import Question

FORMAT = 2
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
    p_root: float | None = None
    contribution: float | None = None
    group: str | None = None


@dataclass(frozen=True)
class CopyGroup:
    """Columns that are near copies, the best ranked first, with their totals."""

    columns: list[str]
    p_changed: float
    share: float | None
    low: float | None
    high: float | None

    def standing_for(self, first: Cause) -> Cause:
        """The group's `first` column, with the totals of all."""
        totals = {key: value for key, value in vars(self).items() if key != "columns"}
        return replace(first, **totals)


@dataclass(frozen=True)
class Segment:
    """A class of rows in which the change is concentrated."""

    column: str
    level: str
    share: float
    rows: float
    """Its share of the changed rows."""


@dataclass(frozen=True)
class Readings:
    """The shares, by column, if `column` came before the target and if it came after."""

    column: str
    p_before: float
    if_before: dict[str, float]
    if_after: dict[str, float]


@dataclass(frozen=True, eq=False)
class ColumnSeries:
    """One column's rows, the baseline's first. It is drawn, and never saved."""

    values: Floats
    n_baseline: int
    times: Times | None
    expected: Floats | None


_RECORDS: dict[str, Any] = {
    "causes": Cause,
    "edges": Edge,
    "groups": CopyGroup,
    "segments": Segment,
    "questions": Question,
    "readings": Readings,
}


@dataclass(frozen=True, repr=False, kw_only=True)
class Account:
    """The fields with a default are those that format 1 lacks."""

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
    batch: str | None = None
    """The column that holds the batches."""
    change: dict[str, float] | None = None
    """The `size` of the change in the target's mean, and its 95% interval from `low` to `high`."""
    allowed_for: dict[str, list[str]] = field(default_factory=dict)
    """By column, the trend and cycles that set what was expected of it."""
    offsetting: list[str] = field(default_factory=list)
    """Causes whose effects on the target mostly cancel."""
    changed_unit: list[str] = field(default_factory=list)
    _causes: list[Cause]
    _edges: list[Edge]
    _groups: list[CopyGroup] = field(default_factory=list)
    _segments: list[Segment] = field(default_factory=list)
    _questions: list[Question] = field(default_factory=list)
    _readings: list[Readings] = field(default_factory=list)
    _courses: dict[str, ColumnSeries] = field(default_factory=dict, compare=False)

    @property
    def causes(self) -> pd.DataFrame:
        """A row for each column, best first."""
        frame = self._frame("causes").set_index("name").rename_axis("column")
        numbers = "share", "low", "high", "p_reaches", "p_root", "contribution"
        return frame.astype(dict.fromkeys(numbers, float))

    @property
    def groups(self) -> pd.DataFrame:
        """A row for each set of near copies that moved, with their total share."""
        return self._frame("groups")

    @property
    def segments(self) -> pd.DataFrame:
        """Where the change is concentrated, best first."""
        return self._frame("segments")

    @property
    def questions(self) -> pd.DataFrame:
        """What would settle the shares, best first."""
        return self._frame("questions")

    @property
    def readings(self) -> pd.DataFrame:
        """For each question, the shares that follow from either answer."""
        return self._frame("readings")

    @property
    def elsewhere(self) -> list[str]:
        """The columns whose mechanism changed, but with no likely path to the target."""
        return [cause.name for cause in self._with_role("elsewhere")]

    def to_dict(self) -> dict[str, Any]:
        """What `explain --json` prints."""
        plain = {f.name: getattr(self, f.name) for f in fields(Account) if f.name[0] != "_"}
        records = {key: [*map(asdict, getattr(self, f"_{key}"))] for key in _RECORDS}
        return {"format": FORMAT, **plain, **records, "elsewhere": self.elsewhere}

    @classmethod
    def from_dict(cls, document: Mapping[str, Any]) -> Self:
        """The inverse of `to_dict`."""
        found = {f.name: document[f.name] for f in fields(Account) if f.name in document}
        for key in _RECORDS.keys() & document.keys():
            found[f"_{key}"] = [_RECORDS[key](**each) for each in document[key]]
        return cls(**found)

    def _frame(self, key: str) -> pd.DataFrame:
        names = [each.name for each in fields(_RECORDS[key])]
        return pd.DataFrame(map(vars, getattr(self, f"_{key}")), columns=names)

    def _with_role(self, *roles: Role) -> list[Cause]:
        return [cause for cause in self._causes if cause.role in roles]

    def _cause(self, name: str | None) -> Cause:
        return next(cause for cause in self._causes if cause.name == name)
