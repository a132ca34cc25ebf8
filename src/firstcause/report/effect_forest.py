"""The forest plot of an answer: its causes, then the links that may be causes."""

import math
from collections.abc import Sequence
from dataclasses import replace

from markupsafe import Markup

from firstcause.discovery.effects import Effect
from firstcause.report import effect_wording, wording
from firstcause.report.findings import Finding
from firstcause.report.forest import ForestRow, forest_plot

_MOST_CATEGORIES = 10


def plot_effects(findings: Sequence[Finding], target: str) -> Markup | None:
    """A quantity is drawn over its usual range, so that columns compare, and listed per unit."""
    effects, rows = [effect for each in findings for effect in each.effects], []
    if not effects:
        return None
    for heading, group in wording.group_sizes(findings).items():
        sure = group[0].kind == "cause"
        title = heading if sure else f"{heading}: the size if it is a cause"
        blank = ForestRow(
            "", "", math.nan, math.nan, math.nan, "parent" if sure else "undecided", title
        )
        for each in group:
            shown = effect_wording.largest(each.effects, _MOST_CATEGORIES)
            own = [row for effect in shown for row in _forest_rows(effect, effects, blank)] or [
                blank
            ]
            if more := len(each.effects) - len(shown):
                own.append(replace(blank, detail=f"and {more:,} smaller", drawn=False))
            extra = {**wording.chances(each), **own[0].extra}
            rows += [replace(own[0], label=each.name, extra=extra), *own[1:]]
    axis = effect_wording.measure(effects, target)
    return forest_plot(rows, axis[0].upper() + axis[1:], any(map(effect_wording.is_ratio, effects)))


def _forest_rows(effect: Effect, among: Sequence[Effect], blank: ForestRow) -> list[ForestRow]:
    extra = {"Robustness": effect_wording.robustness(effect)}
    detail = effect_wording.comparison(effect, among)
    unit = replace(blank, detail=detail, size=effect.size, low=effect.low, high=effect.high)
    change, low, high = effect.usual_change, effect.usual_change_low, effect.usual_change_high
    if effect.level is not None:
        return [replace(unit, extra=extra)]
    if change is None or low is None or high is None:
        return [replace(unit, extra=extra, drawn=all(e.parent == effect.parent for e in among))]
    if not effect_wording.usual_change(effect):
        return [replace(unit, extra=extra)]
    detail = effect_wording.comparison(effect, among, usual=True)
    usual = replace(blank, detail=detail, size=change, low=low, high=high, extra=extra)
    return [usual, replace(unit, drawn=False)]
