"""The report: one HTML page that needs no network and runs no script."""

from typing import Any

from markupsafe import Markup, escape

from firstcause.core.table import Table
from firstcause.discovery.answer import Answer
from firstcause.report import figures, graph_layout, wording
from firstcause.report.effect_wording import describe_effects
from firstcause.report.resemblance import Resemblance, compare_batches
from firstcause.report.responses import trace_responses
from firstcause.report.templating import render
from firstcause.report.timeline import trace_course

_MOST_HAIRLINES = 60


def render_page(result: Answer, resemblance: Resemblance | None = None) -> str:
    """Several targets of one table can share `resemblance`. Without data, two charts are absent."""
    table = result._table
    if table is not None and resemblance is None:
        resemblance = compare_batches(table)
    variables = wording.ranked(result)
    roles = {variable.name: variable.role for variable in variables}
    curves = result.dynamics and Markup(figures.embedding_curves(result.dynamics, roles))
    shifts = {n: result.shifts[n] for n in (result.target, *roles) if n in result.shifts}
    of_reading = set(table.warnings if table else ())  # doubts about the answer go before these
    return render(
        "report.html",
        result=result,
        table=table,
        variables=variables,
        effects=describe_effects(result),
        warnings=sorted(result.warnings, key=of_reading.__contains__),
        stated=wording.describe_knowledge(result),
        next_experiment=wording.describe_experiment(result),
        others=wording.describe_others(result),
        stability=wording.describe_stability(result),
        readings=wording.compare_readings(result),
        graph=graph_layout.lay_out(result),
        box=(graph_layout.BOX_WIDTH, graph_layout.BOX_HEIGHT),
        curves=curves,
        responses=None if table is None else _responses(result, table),
        course=table and _course(result, table),
        feedback=wording.describe_feedback(result),
        shifts=shifts,
        shift_grid=_shift_grid(shifts, list(result.batches), resemblance),
        resemblance=resemblance,
        distance_map=resemblance and Markup(figures.distance_map(resemblance)),
    )


def inline(page: str) -> str:
    """`page` for a notebook. The frame keeps the notebook's styles and MathJax off the names, and
    its sandbox keeps a page that someone else saved from running anything."""
    style = "width:100%;height:760px;border:1px solid #d9dde3;border-radius:6px;resize:vertical"
    return (
        f'<iframe title="firstcause report" sandbox style="{style}" srcdoc="{escape(page)}">'
        "</iframe>"
    )


def _course(result: Answer, table: Table) -> dict[str, Any] | None:
    if table.times is None:
        return None
    course, names = trace_course(table, table.times, result.target), table.batch_names
    colours = list(figures.BATCH_COLOURS[: len(names)])
    legend = list(zip(names, colours, strict=False)) if names[1:] else []
    if len(colours) < len(names):
        moved = set(result.target_shifts_in)
        colours = [figures.CHANGED if name in moved else figures.BATCH_COLOURS[0] for name in names]
        legend = [("a batch where the target's mechanism differs", figures.CHANGED)] * bool(moved)
    chart = Markup(figures.time_course(course, table.times, result.target, colours))
    return {"chart": chart, "legend": legend, "data": course}


def _responses(result: Answer, table: Table) -> dict[str, Any] | None:
    names, sizes = table.batch_names, result.batches
    few = len(names) <= len(figures.BATCH_COLOURS)
    if few:
        colours = dict(enumerate(figures.BATCH_COLOURS[: len(names)]))
        legend = [(names[batch], colour) for batch, colour in colours.items()]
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
    causes = result.parents or result.undecided[:6]
    likely = [name for name in result.likely_parents if name not in causes]
    responses = trace_responses(
        table, result.target, causes, list(colours), likely, result.target_shifts_in, result._delays
    )
    if not responses:
        return None
    return {
        "chart": Markup(figures.response_panels(responses, result.target, colours, few)),
        "legend": legend,
        "drawn": len(colours),
        "left_out": len(set(causes).difference(*(response.columns for response in responses))),
    }


def _shift_grid(
    shifts: dict[str, list[str]], batches: list[str], resemblance: Resemblance | None
) -> Markup | None:
    if len(batches) < 2 or not any(shifts.values()):
        return None
    if resemblance is not None and len(batches) > figures.MOST_NAMED_BATCHES:
        batches = list(dict.fromkeys([*resemblance.names, *batches]))
    return Markup(figures.shift_grid(shifts, batches))
