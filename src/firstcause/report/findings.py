"""What each column is to the target, decided once for the terminal, the tables and the graph."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal

from firstcause.discovery.answer import Answer, Edge, Variable
from firstcause.discovery.effects import Effect
from firstcause.discovery.roles import POSSIBLE
from firstcause.report.effect_wording import magnitude, shown_effects

Kind = Literal["cause", "open", "consequence", "hidden", "indirect", "faint", "spouse", "none"]

_LOOKS: dict[Kind, tuple[str, str]] = {
    "cause": ("direct cause", "parent"),
    "open": ("may be a cause", "undecided"),
    "consequence": ("consequence", "child"),
    "hidden": ("linked, unlikely a cause", "spouse"),
    "indirect": ("indirect cause", "indirect"),
    "faint": ("link in doubt", "unrelated"),
    "spouse": ("shares a consequence", "spouse"),
    "none": ("no direct link", "unrelated"),
}
"""Each kind's caption and the role whose colour it takes, in the order of presentation."""
_LIKELY = 0.5
_MOST_DRAWN = 12
"""The most boxes of one kind in the graph."""
_MOST_SIDE_LINKS = 4


@dataclass(frozen=True)
class Finding:
    variable: Variable
    kind: Kind
    p_linked: float | None
    through: list[str]
    """For an indirect cause, the columns through which it acts."""
    effects: list[Effect]
    """Its sizes, if it is or may be a cause."""

    @property
    def name(self) -> str:
        return self.variable.name

    @property
    def caption(self) -> str:
        if self.kind == "hidden" and _mostly_confounded(self.variable):
            return "may share a hidden cause"
        return _LOOKS[self.kind][0]

    @property
    def colour(self) -> str:
        return _LOOKS[self.kind][1]

    @property
    def lag(self) -> str:
        """The delay of a direct link, where lags were weighed."""
        direct = self.kind in ("cause", "open", "consequence")
        return str(self.variable.lag) if direct and self.variable.lag is not None else ""


def list_findings(result: Answer) -> list[Finding]:
    """By kind. Open links go by their chance of being a cause, and causes by their size."""
    effects: dict[str, list[Effect]] = {}
    for effect in shown_effects([*result._effects, *result._links]):
        effects.setdefault(effect.parent, []).append(effect)
    sized = {link.parent for link in result._links}
    children = {variable.name for variable in result._variables if variable.role == "child"}
    spouses = {edge.cause for edge in result._edges if edge.effect in children - sized}
    alike = {name for group in result.indistinguishable for name in group}
    findings = []
    for variable in result._variables:
        name, linked = variable.name, _p_linked(variable)
        through = variable.through
        if variable.p_linked is None:  # as in a run saved before `through` was recorded
            arrows = [edge for edge in result._edges if edge.directed and edge.cause == name]
            through = [edge.effect for edge in arrows if edge.effect in result.parents]
        is_open = name in alike or (
            (name in sized or variable.role == "undecided") and (linked is None or linked > _LIKELY)
        )
        kind = _kind(variable, linked, is_open, bool(through), name in spouses)
        findings.append(Finding(variable, kind, linked, through, effects.get(name, [])))
    order = list(_LOOKS)
    return sorted(
        findings,
        key=lambda each: (
            order.index(each.kind),
            -(each.variable.p_parent or 0) * (each.kind == "open"),
            -max(map(magnitude, each.effects), default=0),
            -(each.p_linked or 0),
            each.name,
        ),
    )


def of_kind(findings: Sequence[Finding], *kinds: Kind) -> list[Finding]:
    return [finding for finding in findings if finding.kind in kinds]


def _p_linked(variable: Variable) -> float | None:
    """A run saved without it still gives a lower bound. The method dynamics gives nothing."""
    if variable.p_linked is not None or variable.p_parent is None:
        return variable.p_linked
    return min(max(variable.p_parent + (variable.p_child or 0), variable.p_confounded or 0), 1.0)


def _mostly_confounded(variable: Variable) -> bool:
    return (variable.p_confounded or 0) > _LIKELY


def _kind(
    variable: Variable, linked: float | None, is_open: bool, upstream: bool, spouse: bool
) -> Kind:
    role = variable.role
    if role == "parent":
        return "cause"
    if is_open:
        return "open"
    if role == "child" and (variable.p_child is None or variable.p_child > _LIKELY):
        return "consequence"
    if (linked or 0) > _LIKELY:
        return "hidden"
    if upstream:
        return "indirect"
    if role == "spouse" and (spouse or linked is None):
        return "spouse"
    return "faint" if role != "unrelated" or (linked or 0) >= POSSIBLE else "none"


def neighbourhood(result: Answer, findings: Sequence[Finding]) -> tuple[list[Finding], list[Edge]]:
    """The columns to draw around the target, and the links that explain what they are.

    Links among the columns themselves are drawn too, if they are few.
    """
    target = result.target
    near = [each for kind in _LOOKS for each in of_kind(findings, kind)[:_MOST_DRAWN]]
    kinds = {each.name: each.kind for each in near if each.kind not in ("faint", "none")}
    edges = [
        Edge(each.name, target, each.p_linked, directed=False, lag=each.variable.lag)
        for each in of_kind(near, "open", "hidden")
    ]
    side: list[Edge] = []
    for edge in result._edges:
        cause, effect = kinds.get(edge.cause), kinds.get(edge.effect)
        if target in (edge.cause, edge.effect):
            # With lags, the target may surely act on a column that may also be its cause.
            feedback = effect == "open" and bool(edge.lag)
            if edge.directed and ((cause or effect) in ("cause", "consequence") or feedback):
                edges.append(edge)
        elif cause and effect:
            explains = (cause, effect) == ("spouse", "consequence") or (
                cause == "indirect" and edge.directed and effect in ("cause", "open", "indirect")
            )
            (edges if explains else side).append(edge)
    if len(side) <= _MOST_SIDE_LINKS:
        edges += side
    ends = {end for edge in edges for end in (edge.cause, edge.effect)}
    return [each for each in near if each.name in ends], edges
