"""The answer of `discover`, and its JSON form."""

from copy import deepcopy
from dataclasses import asdict, dataclass, field, fields
from typing import Any, Literal, Self

import pandas as pd

from firstcause.core.lagged import lagged_name
from firstcause.core.table import Table
from firstcause.core.text import in_words, printable
from firstcause.discovery.effects import Effect
from firstcause.discovery.experiments import Experiment
from firstcause.discovery.mechanism import Held
from firstcause.discovery.questions import Question
from firstcause.dynamics.reading import Dynamics

FORMAT = 1
LIKELY = 0.5
_FAINTEST_LEAD = 0.05
_MOST_LEADS = 3
_MOST_LINKS = 5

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
    p_confounded: float | None = None
    """The probability that a hidden common cause links it to the target."""
    assumed: bool = False
    """Whether the user's knowledge, and not the data, made it a parent."""
    lag: int | None = None
    """With lags, the most probable delay of its effect on the target, or the reverse in a child."""
    p_linked: float | None = None
    """The probability of a direct link to the target: either way, or by a hidden cause."""
    through: list[str] = field(default_factory=list)
    """For an indirect cause, the target's causes through which it acts."""


@dataclass(frozen=True)
class Edge:
    """A link among the candidates. Where it is not `directed`, the data leave its way open."""

    cause: str
    effect: str
    probability: float | None
    directed: bool
    assumed: bool = False
    """Whether the user required it."""
    lag: int | None = None
    """With lags, its most probable delay."""


@dataclass(frozen=True, repr=False)
class Answer:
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
    """What the order of learning alone says. None with `method="evidence"`."""
    advice: list[str]
    """What can be done to settle the columns that are undecided."""
    warnings: list[str]
    notes: list[str]
    """What was assumed while reading, and which rows were used."""
    set_aside: dict[str, str]
    """The columns that took no part, and why. They have no row in `variables`."""
    batches: dict[str, int]
    """The number of rows in each batch."""
    environments: list[list[str]]
    """The batches that behave alike, the largest group first. Each batch is in exactly one."""
    settings: dict[str, Any]
    _variables: list[Variable]
    _effects: list[Effect]
    _edges: list[Edge]
    _experiments: list[Experiment] = field(default_factory=list)
    _links: list[Effect] = field(default_factory=list)
    _questions: list[Question] = field(default_factory=list)
    change_points: list[str] = field(default_factory=list)
    """The times at which the data were found to change, each of which begins a batch."""
    _delays: dict[str, list[int]] = field(default_factory=dict, compare=False)
    """The lags at which the report's charts take each column."""
    _held: Held = field(default_factory=dict, compare=False)
    """The columns that each size holds fixed."""
    _left_out: list[str] = field(default_factory=list, compare=False)
    """The batches that the sizes leave out."""
    _table: Table | None = field(default=None, compare=False)
    """The data, which the report draws. A result that was loaded has none."""

    @property
    def status(self) -> Status:
        if self.parents:
            return "found"
        return "inconclusive" if self.undecided else "no_parents"

    @property
    def likely_parents(self) -> list[str]:
        """The columns that are more likely parents than not, the most likely first."""
        if all(variable.p_parent is None for variable in self._variables):
            return list(self.parents)
        return [variable.name for variable in self._best_first(LIKELY)]

    @property
    def undecided(self) -> list[str]:
        return [variable.name for variable in self._variables if variable.role == "undecided"]

    @property
    def variables(self) -> pd.DataFrame:
        """A row for each column but the target and the batch, indexed by name."""
        frame = _frame(self._variables, Variable).set_index("name")
        kinds = {name: "float64" for name in frame if str(name).startswith("p_")}
        return frame.astype({**kinds, "learned_at": "Int64", "stable": "boolean"})

    @property
    def effects(self) -> pd.DataFrame:
        """Each parent's direction, size and 95% interval, with the other parents held fixed."""
        return _frame(self._effects, Effect)

    @property
    def links(self) -> pd.DataFrame:
        """As `effects`, for each linked column that may be a cause: its size if it is one."""
        return _frame(self._links, Effect).rename(columns={"parent": "column"})

    @property
    def questions(self) -> pd.DataFrame:
        """What to ask someone who knows the data, the best first, and the options that answer."""
        return _frame(self._questions, Question)

    @property
    def edges(self) -> pd.DataFrame:
        """The probable links among the target and its candidates."""
        return _frame(self._edges, Edge)

    @property
    def experiments(self) -> pd.DataFrame:
        """What to intervene on next, the best first. Empty if no parent is in doubt."""
        return _frame(self._experiments, Experiment)

    @property
    def summary(self) -> str:
        """The answer in one plain sentence: the causes, or else the links or the best leads."""
        return printable(self._summary)

    @property
    def _summary(self) -> str:
        given = in_words([v.name for v in self._variables if v.assumed], most=12)
        found = [v for v in self._variables if v.role == "parent" and not v.assumed]
        linked = [v for v in self._best_first(-1) if v.role == "undecided"]
        linked = [v for v in linked if (v.p_linked or 0) > LIKELY]
        rest = f"; the data cannot settle {in_words(self.undecided)}" if self.undecided else ""
        rest = _linked_too(linked) or rest
        if found:
            verb = "is probably" if min(v.p_parent or 1.0 for v in found) < 0.9 else "is"
            causes = in_words(sorted(map(_shown, found)), most=12)
            assumed = f", and by {given} as you assumed" if given else ""
            return f"{self.target} {verb} directly caused by {causes}{assumed}{rest}."
        if given:
            rest = rest or "; the data show no other cause"
            return f"You assumed that {self.target} is directly caused by {given}{rest}."
        if likely := [v for v in linked if (v.p_parent or 0) > LIKELY]:
            causes = in_words([f"{_shown(v)} ({v.p_parent:.2f})" for v in likely], _MOST_LINKS)
            return (
                f"The likeliest cause{'s' * (len(likely) > 1)} of {self.target} "
                f"{'are' if likely[1:] else 'is'} {causes}{_linked_too(linked[len(likely) :])}."
            )
        if linked:
            names = in_words(list(map(_shown, linked)), _MOST_LINKS)
            claim = "they are causes" if linked[1:] else "that is a cause"
            return f"{self.target} is linked to {names}, but the data cannot tell whether {claim}."
        leads = [f"{v.name} ({v.p_parent:.2f})" for v in self._best_first(_FAINTEST_LEAD)]
        best = f"the best lead{'s are' if leads[1:] else ' is'} {in_words(leads[:_MOST_LEADS])}"
        if leads and self.undecided:
            return f"The data cannot tell what directly causes {self.target}; {best}."
        if leads:
            return f"No column is likely to be a direct cause of {self.target}; {best}."
        if self.undecided:
            unsettled = in_words(self.undecided)
            return f"The data cannot tell whether {self.target} is directly caused by {unsettled}."
        return f"No column is a direct cause of {self.target}."

    @property
    def _assumption(self) -> str:
        if all(variable.p_confounded is None for variable in self._variables):
            return "This assumes that no hidden common cause links the target to another column."
        return "A hidden common cause can look like a direct one, and the data reveal only some."

    def _best_first(self, above: float) -> list[Variable]:
        chosen = [variable for variable in self._variables if (variable.p_parent or 0) > above]
        return sorted(chosen, key=lambda variable: (-(variable.p_parent or 0), variable.name))

    def __repr__(self) -> str:
        return f"<{type(self).__name__}: {self.summary} {self._assumption}>"

    def to_dict(self) -> dict[str, Any]:
        """What `--json` prints."""
        return {
            "format": FORMAT,
            "target": self.target,
            "status": self.status,
            "summary": self.summary,
            "assumptions": [self._assumption],
            "likely_parents": self.likely_parents,
            **{name: deepcopy(getattr(self, name)) for name in _PLAIN},
            "variables": [asdict(variable) for variable in self._variables],
            "effects": [asdict(effect) for effect in self._effects],
            "links": [_renamed(asdict(link), "parent", "column") for link in self._links],
            "questions": [asdict(question) for question in self._questions],
            "edges": [asdict(edge) for edge in self._edges],
            "experiments": [asdict(experiment) for experiment in self._experiments],
            "dynamics": None if self.dynamics is None else self.dynamics.to_dict(),
        }

    @classmethod
    def from_dict(cls, document: dict[str, Any]) -> Self:
        """The inverse of `to_dict`. Where no environments were stored, each batch is its own."""
        document = {"environments": [[name] for name in document["batches"]], **document}
        document.setdefault("change_points", [])
        dynamics, required = document["dynamics"], document["settings"].get("require", [])
        variables = [{"assumed": row["name"] in required, **row} for row in document["variables"]]
        links = [_renamed(link, "column", "parent") for link in document.get("links", [])]
        return cls(
            target=document["target"],
            **{name: deepcopy(document[name]) for name in _PLAIN},
            dynamics=None if dynamics is None else Dynamics.from_dict(dynamics),
            _variables=_records(variables, Variable),
            _effects=_records(document["effects"], Effect),
            _links=_records(links, Effect),
            _questions=_records(document.get("questions", []), Question),
            _edges=_records(document["edges"], Edge),
            _experiments=_records(document.get("experiments", []), Experiment),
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
    "environments",
    "change_points",
    "settings",
)


def _shown(variable: Variable) -> str:
    return lagged_name(variable.name, variable.lag or 0)


def _linked_too(linked: list[Variable]) -> str:
    ending = "are linked too, and may be causes" if linked[1:] else "is linked too, and may be one"
    return f"; {in_words(list(map(_shown, linked)), _MOST_LINKS)} {ending}" if linked else ""


def _records(stored: list[dict[str, Any]], kind: type) -> list[Any]:
    """Keys that a later version added are passed over."""
    known = {each.name for each in fields(kind)}
    return [kind(**{key: record[key] for key in record.keys() & known}) for record in stored]


def _renamed(record: dict[str, Any], old: str, new: str) -> dict[str, Any]:
    return {new if key == old else key: value for key, value in record.items()}


def _frame(records: list[Any], kind: type) -> pd.DataFrame:
    frame = pd.DataFrame(map(vars, records), columns=[each.name for each in fields(kind)])
    return frame.astype({"lag": "Int64"}) if "lag" in frame else frame
