"""The answer of `discover`, and its JSON form."""

import os
from copy import deepcopy
from dataclasses import asdict, dataclass, field, fields
from pathlib import Path
from typing import TYPE_CHECKING, Any, Literal

from firstcause.discovery.dynamics_reading import Dynamics
from firstcause.discovery.effects import Effect
from firstcause.files import atomic_path
from firstcause.tables.table import Table
from firstcause.text import in_words

if TYPE_CHECKING:
    import pandas as pd

FORMAT = 1
ASSUMPTION = "This assumes that no hidden common cause links the target to another column."

Status = Literal["found", "no_parents", "inconclusive"]
Role = Literal["parent", "child", "spouse", "undecided", "unrelated"]


@dataclass(frozen=True)
class Variable:
    """What one column is to the target. With `method="dynamics"` there are no probabilities."""

    name: str
    role: Role
    p_parent: float | None = None
    p_child: float | None = None
    p_boundary: float | None = None
    learned_at: int | None = None
    """The training step at which its positional embedding rose above the noise."""
    stable: bool | None = None
    """Whether a parent stays one when each batch is left out. None where that was not tried."""
    needs_batches: list[str] = field(default_factory=list)
    """The batches without which it does not."""


@dataclass(frozen=True)
class Edge:
    """A link among the candidates. Where it is not `directed`, the data leave its way open."""

    cause: str
    effect: str
    probability: float | None
    directed: bool


@dataclass(frozen=True, repr=False)
class Discovery:
    """The direct causes of one target, with the evidence for them."""

    target: str
    parents: list[str]
    markov_boundary: list[str]
    target_shifts_in: list[str]
    """The batches in which the target's own mechanism differs."""
    indistinguishable: list[list[str]]
    """Groups of near-duplicate columns among which the data cannot choose."""
    shifts: dict[str, list[str]]
    """For the target and each candidate, the batches in which its mechanism differs."""
    dynamics: Dynamics | None
    """What Algorithm 1 alone says. None with `method="evidence"`."""
    advice: list[str]
    """What more data would settle the columns that are undecided."""
    warnings: list[str]
    notes: list[str]
    """What was assumed while reading, and which rows were used."""
    set_aside: dict[str, str]
    """The columns that took no part, and why. They have no row in `variables`."""
    batches: dict[str, int]
    """The number of rows in each batch."""
    settings: dict[str, Any]
    _variables: list[Variable]
    _effects: list[Effect]
    _edges: list[Edge]
    _table: Table | None = field(default=None, compare=False)
    """The data, which the report draws. A result that was loaded has none."""

    @property
    def status(self) -> Status:
        if self.parents:
            return "found"
        return "inconclusive" if self.undecided else "no_parents"

    @property
    def undecided(self) -> list[str]:
        return [variable.name for variable in self._variables if variable.role == "undecided"]

    @property
    def variables(self) -> "pd.DataFrame":
        """A row for each column but the target and the batch, indexed by name."""
        frame = _frame(self._variables, Variable).set_index("name")
        kinds = dict.fromkeys(("p_parent", "p_child", "p_boundary"), "float64")
        return frame.astype({**kinds, "learned_at": "Int64", "stable": "boolean"})

    @property
    def effects(self) -> "pd.DataFrame":
        """Each parent's direction, size and 95% interval, with the other parents held fixed."""
        return _frame(self._effects, Effect)

    @property
    def edges(self) -> "pd.DataFrame":
        """The probable links among the target and its candidates."""
        return _frame(self._edges, Edge)

    @property
    def summary(self) -> str:
        """The answer in one plain sentence."""
        unsettled = in_words(self.undecided)
        if self.status == "no_parents":
            return f"No column is a direct cause of {self.target}."
        if self.status == "inconclusive":
            return f"The data cannot tell whether {self.target} is directly caused by {unsettled}."
        rest = f"; the data cannot settle {unsettled}" if unsettled else ""
        chances = [v.p_parent for v in self._variables if v.role == "parent" and v.p_parent]
        verb = "is probably" if min(chances, default=1.0) < 0.9 else "is"
        return f"{self.target} {verb} directly caused by {in_words(self.parents, most=12)}{rest}."

    def __repr__(self) -> str:
        return f"<Discovery: {self.summary} {ASSUMPTION}>"

    def _repr_html_(self) -> str:
        from firstcause.report.page import inline

        return inline(self._page())

    def to_html(self, path: str | os.PathLike[str] | None = None) -> str:
        """The report as one page that works offline. With `path`, it is also written there."""
        page = self._page()
        if path is not None:
            with atomic_path(Path(path)) as scratch:
                scratch.write_bytes(page.encode())
        return page

    def to_networkx(self, *, undecided: bool = False, batch: str | None = None) -> Any:
        """The local graph as a `networkx.DiGraph`, such as DoWhy takes.

        Args:
            undecided: Add the links that the data leave open, each as two opposite arrows.
            batch: Add a node of this name, with an arrow to each mechanism that it changes.
        """
        from firstcause.report import export

        return export.to_networkx(*export.local_graph(self, undecided, batch))

    def to_dot(self, *, undecided: bool = False, batch: str | None = None) -> str:
        """The graph of `to_networkx` in Graphviz's language, where an open link is dashed."""
        from firstcause.report import export

        return export.to_dot(*export.local_graph(self, undecided, batch))

    def _page(self) -> str:
        from firstcause.report.page import render_page

        return render_page(self)

    def to_dict(self) -> dict[str, Any]:
        """What `--json` prints."""
        return {
            "format": FORMAT,
            "target": self.target,
            "status": self.status,
            "summary": self.summary,
            "assumptions": [ASSUMPTION],
            **{name: deepcopy(getattr(self, name)) for name in _PLAIN},
            "variables": [asdict(variable) for variable in self._variables],
            "effects": [asdict(effect) for effect in self._effects],
            "edges": [asdict(edge) for edge in self._edges],
            "dynamics": None if self.dynamics is None else self.dynamics.to_dict(),
        }

    @staticmethod
    def from_dict(document: dict[str, Any]) -> "Discovery":
        """The inverse of `to_dict`."""
        dynamics = document["dynamics"]
        return Discovery(
            target=document["target"],
            **{name: deepcopy(document[name]) for name in _PLAIN},
            dynamics=None if dynamics is None else Dynamics.from_dict(dynamics),
            _variables=_records(document["variables"], Variable),
            _effects=_records(document["effects"], Effect),
            _edges=_records(document["edges"], Edge),
        )


_PLAIN = (
    "parents",
    "markov_boundary",
    "target_shifts_in",
    "indistinguishable",
    "shifts",
    "advice",
    "warnings",
    "notes",
    "set_aside",
    "batches",
    "settings",
)


def _records(stored: list[dict[str, Any]], kind: type) -> list[Any]:
    """Keys that a later version added are passed over."""
    known = {each.name for each in fields(kind)}
    return [kind(**{key: record[key] for key in record.keys() & known}) for record in stored]


def _frame(records: list[Any], kind: type) -> "pd.DataFrame":
    import pandas as pd  # slow to import, and the command needs no frame

    return pd.DataFrame(map(vars, records), columns=[each.name for each in fields(kind)])
