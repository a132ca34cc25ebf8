"""Printing what `discover` found."""

from collections.abc import Sequence

from rich import box
from rich.table import Table
from rich.text import Text

from firstcause.cli.terminal import console
from firstcause.discovery.effects import Effect
from firstcause.discovery.result import ASSUMPTION, Discovery, Variable
from firstcause.discovery.targets import combined_edges
from firstcause.text import in_words, printable

_STYLES = {
    "parent": "bold green",
    "undecided": "yellow",
    "child": "",
    "spouse": "",
    "unrelated": "dim",
}
_MOST_UNRELATED = 12
_MOST_EFFECTS = 12


def print_answer(result: Discovery, *, first: bool = True) -> None:
    out = console()

    def say(sentence: str, style: str = "") -> None:
        out.print(Text(printable(sentence), style), soft_wrap=True)

    if not first:
        out.print()
    say(result.summary, "bold")
    ranked = sorted(result._variables, key=_rank)
    unrelated = [variable for variable in ranked if variable.role == "unrelated"]
    hidden = unrelated if len(unrelated) > _MOST_UNRELATED else []
    if shown := ranked[: len(ranked) - len(hidden)]:
        out.print(_variables(result, shown))
    if hidden:
        say(f"The other {len(hidden):,} columns are unrelated; --json lists them.\n".strip())
    effects = _largest_effects(result)[:_MOST_EFFECTS]
    for effect in effects:
        say(_describe(effect, result.target))
    if len(result._effects) > len(effects):
        say(f"{len(result._effects) - len(effects)} more effects are in --json.")
    for sentence in (*_stability(result), *_two_readings(result), *result.advice):
        say(sentence)
    say(ASSUMPTION, "dim")


def print_combined(results: Sequence[Discovery]) -> None:
    table = _table("cause", "", "effect", "probability")
    for cause, effect, probability, directed in combined_edges(results).to_numpy().tolist():
        cells = (cause, "->" if directed else "--", effect, _chance(probability))
        table.add_row(*(Text(printable(cell)) for cell in cells))
    console().print("\nThe combined graph (-- marks a link whose direction is open):", style="bold")
    console().print(table if table.rows else "It has no edges.")


def _table(*headers: str) -> Table:
    table = Table(box=box.SIMPLE_HEAD)
    for header in headers:
        numeric = header in ("P(parent)", "probability")
        table.add_column(header, justify="right" if numeric else "left", overflow="fold")
    return table


def _rank(variable: Variable) -> tuple[int, float, str]:
    return list(_STYLES).index(variable.role), -(variable.p_parent or 0), variable.name


def _variables(result: Discovery, variables: list[Variable]) -> Table:
    dynamics = result.dynamics
    table = _table("column", "role", "P(parent)", *(["transformer learned it"] if dynamics else []))
    for variable in variables:
        cells = [printable(variable.name), variable.role, _chance(variable.p_parent)]
        if dynamics:
            early = ", as a parent" if variable.name in dynamics.parents else ""
            when = variable.learned_at
            cells.append("never" if when is None and not early else f"at step {when}{early}")
        table.add_row(*map(Text, cells), style=_STYLES[variable.role])
    return table


def _chance(probability: float | None) -> str:
    if probability is None:
        return "-"
    return (
        ">0.99" if probability > 0.99 else "<0.01" if probability < 0.01 else f"{probability:.2f}"
    )


def _largest_effects(result: Discovery) -> list[Effect]:
    """For each parent or category of one, its effect on the class that it moves most."""
    largest: dict[tuple[str, str | None], Effect] = {}
    for effect in result._effects:
        key = effect.parent, effect.level
        largest[key] = max(largest.get(key, effect), effect, key=lambda each: abs(each.size))
    return list(largest.values())


def _describe(effect: Effect, target: str) -> str:
    change = f"Each unit of {effect.parent}"
    if effect.level is not None:
        change = f"{effect.parent} = {effect.level} rather than {effect.baseline}"
    response = target if effect.outcome is None else f"P({target} = {effect.outcome})"
    size = f"{effect.size:+.3g} (95%: {effect.low:+.3g} to {effect.high:+.3g})"
    curve = " on average, but the response rises and falls" if effect.direction == "both" else ""
    return f"{change} changes {response} by {size}{curve}."


def _stability(result: Discovery) -> list[str]:
    tested = [variable for variable in result._variables if variable.stable is not None]
    if tested and all(variable.stable for variable in tested):
        return ["No single batch is needed for this answer."]
    return [
        f"The case for {variable.name} rests on {in_words(variable.needs_batches)}: it is no "
        "longer named when such a batch is left out."
        for variable in tested
        if not variable.stable
    ]


def _two_readings(result: Discovery) -> list[str]:
    if result.dynamics is None or result.settings["method"] != "auto":
        return []
    alone = sorted(result.dynamics.parents)
    if alone == result.parents:
        return ["The transformer's own reading agrees."]
    named = in_words(alone) or "nothing"
    return [f"The transformer alone would name {named}; the evidence overrules it."]
