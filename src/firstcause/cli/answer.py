"""Printing what `discover` found: causes, open links, the other columns, then the best question."""

from collections.abc import Collection, Sequence

from firstcause.cli.asking import print_question
from firstcause.cli.terminal import console, print_table, remark, say
from firstcause.discovery.answer import Answer
from firstcause.discovery.effects import Effect
from firstcause.report import effect_wording, wording
from firstcause.report.findings import Finding, list_findings
from firstcause.report.numbers import with_interval

_MOST_CATEGORIES = 4
_MOST_REMARKS = 4
_NUMERIC = ("size", "95% interval", "P(link)", "P(cause)", "10%-90%")


def print_answer(result: Answer, *, first: bool = True) -> None:
    """`first` is false for each further target, which does not repeat the small print."""
    findings, blank = list_findings(result), console().print
    if not first:
        blank()
    say(result.summary, "bold")
    for heading, group in wording.group_sizes(findings).items():
        _print_sizes(result, heading, group)
    if result.settings.get("method") == "dynamics":
        _print_learning(result, findings)
    if others := wording.describe_others(result, findings):
        blank()
    for label, names in others.items():
        say(f"{label}: {names}.")
    if result._questions or result.advice:
        blank()
    for question in result._questions[:1]:
        print_question(question)
    for sentence in result.advice:
        say(sentence)
    fragile = any(variable.stable is False for variable in result._variables)
    small_print = wording.describe_stability(result)
    if fragile:
        say(" ".join(small_print))
        small_print = []
    if first:
        small_print += [*wording.describe_environments(result), result._assumption]
    if small_print:
        blank()
        say(" ".join(small_print), "dim")
    if stated := wording.describe_knowledge(result):
        say(f"Assumed, not tested. {' '.join(stated)}", "dim")


def print_remarks(kind: str, messages: Sequence[str], said: Collection[str]) -> None:
    """The first few of an answer's notes or warnings that were not `said` before."""
    new = [message for message in messages if message not in said]
    shown = new[:_MOST_REMARKS] if new[_MOST_REMARKS + 1 :] else new
    for message in shown:
        remark(kind, message)
    if more := len(new) - len(shown):
        remark(kind, f"{more} more {kind}s are in --json, and in the report that --out saves.")


def _print_sizes(result: Answer, heading: str, findings: Sequence[Finding]) -> None:
    sure = findings[0].kind == "cause"
    effects = [effect for finding in findings for effect in finding.effects]
    rows = []
    for finding in findings:
        shown = effect_wording.largest(finding.effects, _MOST_CATEGORIES)
        own = [_cells(effect, effects) for effect in shown] or [{}]
        if more := len(finding.effects) - len(shown):
            own.append({"change": f"{more:,} more: --json"})
        rows += [{"column": finding.name, **wording.chances(finding), **own[0]}, *own[1:]]
    if effects:
        condition = "" if sure else " if it is a cause"
        heading += f" ({effect_wording.measure(effects, result.target)}{condition})"
    console().print()
    say(heading, "bold green" if sure else "bold yellow")
    headers = ("column", "change", *_NUMERIC)
    cells = [[row.get(header, "") for header in headers] for row in rows]
    if "10%-90%" in print_table(headers, cells, right=_NUMERIC, optional=("10%-90%", "P(link)")):
        say("10%-90%: the size from the column's 10th to its 90th percentile.", "dim", indent=2)
    feedback = wording.describe_feedback(result) if sure else []
    for sentence in (*wording.describe_caveats(findings), *feedback):
        say(sentence, indent=2)


def _cells(effect: Effect, among: Sequence[Effect]) -> dict[str, str]:
    ratio = effect_wording.is_ratio(effect)
    size, interval = with_interval(effect.size, effect.low, effect.high, ratio)
    return {
        "change": effect_wording.comparison(effect, among),
        "size": size,
        "95% interval": interval,
        "10%-90%": effect_wording.usual_change(effect),
    }


def _print_learning(result: Answer, findings: Sequence[Finding]) -> None:
    variables = [each.variable for each in findings if each.variable.learned_at is not None]
    variables.sort(key=lambda variable: variable.learned_at or 0)
    if variables:
        console().print()
        rows = [[variable.name, f"at step {variable.learned_at}"] for variable in variables]
        print_table(["column", "transformer learned it"], rows)
