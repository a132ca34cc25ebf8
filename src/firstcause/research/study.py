"""What a study is and what it finds."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, Generic, Literal, TypeVar

import pandas as pd
from matplotlib.figure import Figure

from firstcause.research.store import Store

Verdict = Literal["holds", "partly", "fails", "untested"]
Settings = TypeVar("Settings")


@dataclass(frozen=True)
class Claim:
    """A statement, the paper's value, ours, and the verdict that `rule` gives.

    `provisional` marks a verdict from other settings than the full size's, such as fewer seeds.
    """

    id: str
    source: str
    claim: str
    reported: str
    measured: str
    verdict: Verdict
    rule: str
    provisional: bool = False


@dataclass(frozen=True, eq=False)
class Findings:
    """Tables and figures are keyed by their file's name without its suffix.

    `runs` holds the trained models behind them, for use from Python.
    """

    claims: Sequence[Claim]
    tables: Mapping[str, pd.DataFrame] = field(default_factory=dict)
    figures: Mapping[str, Figure] = field(default_factory=dict)
    runs: Sequence[Any] = ()


@dataclass(frozen=True)
class Study(Generic[Settings]):
    """`default` and `full` are the short and the paper's sizes, as one frozen dataclass.

    Its fields are what users may override: numbers, flags, text, or tuples of one of these.
    """

    name: str
    summary: str
    default: Settings
    full: Settings
    run: Callable[[Settings, Store], Findings]


def judge(holds: object, partly: object = False, *, testable: object = True) -> Verdict:
    """The best verdict whose condition is true, or `untested` where the run cannot judge."""
    if not testable:
        return "untested"
    return "holds" if holds else "partly" if partly else "fails"
