"""Printing what `discover` found."""

from rich import box
from rich.table import Table
from rich.text import Text

from firstcause.cli.terminal import console
from firstcause.core.text import printable
from firstcause.discovery.answer import Answer, Variable
from firstcause.discovery.roles import POSSIBLE
from firstcause.report import wording
from firstcause.report.effect_wording import describe_effects

_STYLES = {
    "parent": "bold green",
    "undecided": "yellow",
    "child": "",
    "spouse": "",
    "unrelated": "dim",
}
_MOST_UNRELATED = 12
_MOST_EFFECTS = 12


def print_answer(result: Answer, *, first: bool = True) -> None:
    out = console()

    def say(sentence: str, style: str = "") -> None:
        out.print(Text(printable(sentence), style), soft_wrap=True)

    if not first:
        out.print()
    say(result.summary, "bold")
    ranked = wording.ranked(result)
    unrelated = [variable for variable in ranked if variable.role == "unrelated"]
    hidden = unrelated if len(unrelated) > _MOST_UNRELATED else []
    if shown := ranked[: len(ranked) - len(hidden)]:
        out.print(_variables(result, shown))
    if hidden:
        say(f"The other {len(hidden):,} columns are unrelated; --json lists them.")
    effects = describe_effects(result)
    for sentence in effects[:_MOST_EFFECTS]:
        say(sentence)
    if len(effects) > _MOST_EFFECTS:
        say(f"{len(effects) - _MOST_EFFECTS} more effects are in --json.")
    for sentence in (
        *wording.describe_feedback(result),
        *wording.describe_stability(result),
        *wording.describe_environments(result),
        *wording.compare_readings(result),
        *result.advice,
        *wording.describe_experiment(result),
    ):
        say(sentence)
    if stated := wording.describe_knowledge(result):
        say(f"Assumed, not tested. {' '.join(stated)}", "dim")
    say(result._assumption, "dim")


def new_table(*headers: str) -> Table:
    table = Table(box=box.SIMPLE_HEAD)
    for header in headers:
        numeric = header in ("P(parent)", "P(hidden cause)", "probability", "lag")
        table.add_column(header, justify="right" if numeric else "left", overflow="fold")
    return table


def _variables(result: Answer, variables: list[Variable]) -> Table:
    dynamics = result.dynamics
    confounded = any((variable.p_confounded or 0) >= POSSIBLE for variable in variables)
    extra = ["P(hidden cause)"] * confounded + ["transformer learned it"] * bool(dynamics)
    lagged = "lags" in result.settings
    table = new_table("column", "role", "P(parent)", *["lag"] * lagged, *extra)
    for variable in variables:
        chance = "assumed" if variable.assumed else wording.chance(variable.p_parent)
        cells = [printable(variable.name), variable.role, chance]
        if lagged:
            cells.append(wording.delay(variable))
        if confounded:
            cells.append(wording.chance(variable.p_confounded))
        if dynamics:
            early = ", as a parent" if variable.name in dynamics.parents else ""
            when = variable.learned_at
            cells.append("never" if when is None and not early else f"at step {when}{early}")
        table.add_row(*map(Text, cells), style=_STYLES[variable.role])
    return table
