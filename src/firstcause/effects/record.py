"""What `effect` found, as plain values that JSON can hold. docs/effect.md defines each field."""

from collections.abc import Mapping
from dataclasses import asdict, dataclass, fields
from typing import Any, Literal, Self

import pandas as pd

from firstcause.discovery.questions import Question

FORMAT = 1


@dataclass(frozen=True)
class Band:
    """An estimate and its 95% interval."""

    size: float
    low: float
    high: float


@dataclass(frozen=True)
class ArmContrast(Band):
    level: str | None
    """None for a numeric treatment, whose effect is per unit."""
    baseline: str | None
    lag: int
    share: float
    """The share of the rows, or of the treated, that the estimate speaks for."""


@dataclass(frozen=True)
class Placement:
    column: str
    role: Literal["before", "instrument", "open", "mediator", "after", "unrelated"]
    adjusted: bool
    reason: str


@dataclass(frozen=True)
class Alternative(Band):
    """The first contrast under another adjustment set."""

    added: list[str]
    removed: list[str]


@dataclass(frozen=True)
class Imbalance:
    column: str
    before: float
    after: float


@dataclass(frozen=True)
class GroupEffect(Band):
    column: str
    level: str
    arm: str | None
    rows: int
    p_differ: float | None


@dataclass(frozen=True)
class Pathway(Band):
    through: str | None
    """None for the direct part."""


@dataclass(frozen=True)
class Expectation:
    settings: dict[str, float | str]
    expected: float
    low: float
    high: float
    supported: bool
    """Whether the table has rows near these settings."""


_TABLES: dict[str, Any] = {
    "contrasts": ArmContrast,
    "adjustment": Placement,
    "alternatives": Alternative,
    "questions": Question,
    "balance": Imbalance,
    "groups": GroupEffect,
    "interactions": GroupEffect,
    "mediation": Pathway,
    "curve": Expectation,
    "scenarios": Expectation,
    "best": Expectation,
}


class _Frame:
    """Shows the record's list of the same name as a frame, with the estimate's columns last."""

    def __set_name__(self, owner: type, name: str) -> None:
        self._name = name

    def __get__(self, record: object, owner: type) -> pd.DataFrame:
        names = [each.name for each in fields(_TABLES[self._name])]
        names.sort(key=lambda name: name in ("size", "expected", "low", "high"))
        return pd.DataFrame(map(vars, getattr(record, f"_{self._name}", ())), columns=names)


@dataclass(frozen=True, repr=False, kw_only=True)
class EffectRecord(Band):
    treatment: str
    target: str
    scale: Literal["difference", "hazard ratio"]
    outcome: str | None
    """For a target with two categories, the one whose probability is measured."""
    horizon: float | None
    """For a censored target, the time up to which expected durations are counted."""
    on: Literal["all", "treated"]
    method: Literal["doubly robust", "regression", "Cox regression"]
    rows: int
    overlap: dict[str, Any]
    robustness: float | None
    warnings: list[str]
    notes: list[str]
    set_aside: dict[str, str]
    settings: dict[str, Any]
    _contrasts: list[ArmContrast]
    _adjustment: list[Placement]
    _alternatives: list[Alternative]
    _questions: list[Question]
    _balance: list[Imbalance]
    _groups: list[GroupEffect]
    _interactions: list[GroupEffect]
    _mediation: list[Pathway]
    _curve: list[Expectation]
    _scenarios: list[Expectation]
    _best: list[Expectation]

    contrasts = _Frame()
    adjustment = _Frame()
    alternatives = _Frame()
    questions = _Frame()
    balance = _Frame()
    groups = _Frame()
    interactions = _Frame()
    mediation = _Frame()
    curve = _Frame()
    scenarios = _Frame()
    best = _Frame()

    @property
    def adjusted(self) -> list[str]:
        """The columns adjusted for."""
        return [each.column for each in self._adjustment if each.adjusted]

    def to_dict(self) -> dict[str, Any]:
        """What `effect --json` prints."""
        own = asdict(self)
        plain = {each.name.lstrip("_"): own[each.name] for each in fields(EffectRecord)}
        return {"format": FORMAT, "adjusted": self.adjusted, **plain}

    @classmethod
    def from_dict(cls, document: Mapping[str, Any]) -> Self:
        """The inverse of `to_dict`."""
        values = {each.name: document[each.name.lstrip("_")] for each in fields(EffectRecord)}
        for name, row in _TABLES.items():
            values[f"_{name}"] = [row(**each) for each in document[name]]
        return cls(**values)
