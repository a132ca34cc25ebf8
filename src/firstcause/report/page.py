"""The report: one HTML page that needs no network and runs no script."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd
from markupsafe import Markup, escape

from firstcause.core.column import Column
from firstcause.core.table import Table
from firstcause.core.text import FEWEST_SHOWN, in_words
from firstcause.discovery.answer import Answer, Edge
from firstcause.report import figures, wording
from firstcause.report.effect_forest import plot_effects
from firstcause.report.findings import Finding, list_findings, neighbourhood, of_kind
from firstcause.report.network import draw_network
from firstcause.report.resemblance import Resemblance, compare_batches
from firstcause.report.responses import trace_responses
from firstcause.report.templating import render
from firstcause.report.timeline import trace_course

_MOST_HAIRLINES = 60
_MOST_OPEN_PANELS = 6
"""Links that may be causes fill the chart of responses up to this many panels."""


def render_page(result: Answer, resemblance: Resemblance | None = None) -> str:
    """Several targets of one table can share `resemblance`. Charts of the data need the data."""
    table, findings = result._table, list_findings(result)
    if table is not None and resemblance is None:
        resemblance = compare_batches(table)
    roles = {finding.name: finding.colour for finding in findings}
    effects = [effect for finding in findings for effect in finding.effects]
    drawn, edges = neighbourhood(result, findings)
    shifts = {n: result.shifts[n] for n in (result.target, *roles) if n in result.shifts}
    of_reading = set(table.warnings if table else ())  # doubts about the answer go before these
    return render(
        "report.html",
        result=result,
        table=table,
        findings=findings,
        effects=effects,
        forest=plot_effects(findings, result.target),
        caveats=[*wording.describe_caveats(findings), *wording.describe_feedback(result)],
        others=wording.describe_others(result, findings),
        warnings=sorted(result.warnings, key=of_reading.__contains__),
        stated=wording.describe_knowledge(result),
        stability=wording.describe_stability(result),
        readings=wording.compare_readings(result),
        drawn=drawn,
        edges=edges,
        graph=edges and _graph(result.target, drawn, edges),
        curves=result.dynamics and Markup(figures.embedding_curves(result.dynamics, roles)),
        responses=table and _responses(result, table, findings),
        course=table and _course(result, table),
        shifts=shifts,
        shift_grid=_shift_grid(shifts, list(result.batches), resemblance),
        resemblance=resemblance,
        distance_map=resemblance and Markup(figures.distance_map(resemblance)),
        types=table and {column.name: _type_of(column, table) for column in table.columns},
    )


def inline(page: str) -> str:
    """`page` for a notebook. The frame keeps the notebook's styles and MathJax off the names, and
    its sandbox keeps a page that someone else saved from running anything."""
    style = "width:100%;height:760px;border:1px solid #d9dde3;border-radius:6px;resize:vertical"
    return (
        f'<iframe title="firstcause report" sandbox style="{style}" srcdoc="{escape(page)}">'
        "</iframe>"
    )


def _graph(target: str, drawn: Sequence[Finding], edges: Sequence[Edge]) -> Markup:
    roles = {target: "target"} | {each.name: each.colour for each in drawn}
    captions = {target: "target"} | {each.name: each.caption for each in drawn}
    return draw_network(edges, roles, captions)


def _type_of(column: Column, table: Table) -> str:
    """A category is named only if several rows have it, and several subjects if there are any."""
    if column.categories is None:
        return "numbers"
    codes, owners = column.with_groups(
        np.arange(table.n_rows) if table.subjects is None else table.subjects.values
    )
    distinct = pd.DataFrame({"code": codes, "owner": owners}).drop_duplicates()
    counts = np.bincount(distinct["code"], minlength=len(column.categories))
    named = [name for name, n in zip(column.categories, counts, strict=True) if n >= FEWEST_SHOWN]
    rare = len(column.categories) - len(named)
    listed = [in_words(named)] * bool(named) + [f"{rare:,} too rare to name"] * bool(rare)
    return f"{'ordered ' * bool(column.levels)}categories: {'; '.join(listed)}"


def _course(result: Answer, table: Table) -> dict[str, Any] | None:
    if table.times is None:
        return None
    names = table.batch_names
    colours = list(figures.BATCH_COLOURS[: len(names)])
    legend = list(zip(names, colours, strict=False)) if names[1:] else []
    if len(colours) < len(names):
        moved = set(result.target_shifts_in)
        colours = [figures.CHANGED if name in moved else figures.BATCH_COLOURS[0] for name in names]
        legend = [("a batch where the target's mechanism differs", figures.CHANGED)] * bool(moved)
    course = trace_course(table, table.times, result.target, colours)
    if len(course.points) < 2:
        return None
    chart = Markup(figures.time_course(course, table.times, result.target))
    return {"chart": chart, "legend": legend, "data": course}


def _responses(result: Answer, table: Table, findings: Sequence[Finding]) -> dict[str, Any] | None:
    names, sizes = table.batch_names, result.batches
    few = len(names) <= len(figures.BATCH_COLOURS)
    if few:
        colours = dict(enumerate(figures.BATCH_COLOURS[: len(names)]))
        legend = [(names[batch], colour) for batch, colour in colours.items() if names[1:]]
    else:
        moved = set(result.target_shifts_in)
        by_size = sorted(range(len(names)), key=lambda batch: -sizes[names[batch]])
        odd = [batch for batch in by_size if names[batch] in moved]
        usual = [batch for batch in by_size if names[batch] not in moved]
        odd = odd[: max(_MOST_HAIRLINES // 2, _MOST_HAIRLINES - len(usual))]
        usual = usual[: _MOST_HAIRLINES - len(odd)]
        colours = dict.fromkeys(usual, figures.PLAIN) | dict.fromkeys(odd, figures.CHANGED)
        legend = [("all batches together", figures.ROLE_COLOURS["target"])]
        legend += [("one batch", figures.PLAIN)] * bool(usual)
        legend += [("a batch where the target's mechanism differs", figures.CHANGED)] * bool(odd)
    possible = [finding.name for finding in of_kind(findings, "cause", "open")]
    causes = possible[: max(len(result.parents), _MOST_OPEN_PANELS)]
    held = result._held or possible[len(causes) :]
    responses = trace_responses(
        table, result.target, causes, list(colours), held, result._left_out, result._delays
    )
    if not responses:
        return None
    return {
        "chart": Markup(figures.response_panels(responses, result.target, colours, few)),
        "legend": legend,
        "drawn": len(colours),
        "left_out": len(set(possible).difference(*(response.columns for response in responses))),
    }


def _shift_grid(
    shifts: dict[str, list[str]], batches: list[str], resemblance: Resemblance | None
) -> Markup | None:
    if len(batches) < 2 or not any(shifts.values()):
        return None
    if resemblance is not None and len(batches) > figures.MOST_NAMED_BATCHES:
        batches = list(dict.fromkeys([*resemblance.names, *batches]))
    return Markup(figures.shift_grid(shifts, batches))
