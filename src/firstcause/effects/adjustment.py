"""Choosing the adjustment set, and the other sets that the user's statements leave possible."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass, replace

import numpy as np

from firstcause.core.column import Column
from firstcause.core.errors import InputError
from firstcause.core.spelling import counted
from firstcause.core.table import Table
from firstcause.core.text import in_words
from firstcause.discovery.questions import Question, ask_order
from firstcause.effects.controls import Sweep, is_balanced, lines, make_controls, marginal_strength
from firstcause.effects.order import Order
from firstcause.effects.record import Placement
from firstcause.effects.study import Study

_MOST_TERMS = 200
_ROWS_A_TERM = 3
_MATERIAL = 0.5
"""A bound that moves by this many standard errors costs a 95% interval about 3% of its coverage."""
_MOST_QUESTIONS = 5


@dataclass(frozen=True, eq=False)
class Adjustment:
    placements: list[Placement]
    sweep: Sweep
    """Over the columns that any of the sets may hold."""

    @property
    def chosen(self) -> list[str]:
        return [each.column for each in self.placements if each.adjusted]

    def with_role(self, role: str) -> list[str]:
        return [each.column for each in self.placements if each.role == role]

    def flipped(self, names: Collection[str]) -> list[str]:
        """The chosen set, with each of `names` taken out of it or put in."""
        return [p.column for p in self.placements if p.adjusted != (p.column in names)]

    def rivals(self, contrast: int) -> list[list[str]]:
        """The sets whose intervals reach furthest down and up, and that with the instruments."""
        open_, chosen = self.with_role("open"), self.chosen
        size, error = self.sweep.slope(chosen, contrast)
        shifts = {n: self.sweep.slope(self.flipped([n]), contrast)[0] - size for n in open_}
        flips = [
            [name for name in open_ if name in chosen],
            [name for name in open_ if name not in chosen],
            *([n for n in open_ if sign * shifts[n] > error / 4] for sign in (-1, 1)),
        ]
        found = np.array([self.sweep.slope(self.flipped(each), contrast) for each in flips])
        sets = [self.with_role("instrument")]
        for sign in (-1, 1):
            reach = sign * (found[:, 0] - size) + 2 * (found[:, 1] - error)
            sets += [flips[reach.argmax()]] * bool(reach.max() > _MATERIAL * error)
        return [self.flipped(each) for each in dict.fromkeys(map(tuple, sets)) if each]

    def questions(self, contrast: int) -> list[Question]:
        """About the open columns that move the estimate. A gain is in standard errors."""
        open_, treatment = self.with_role("open"), self.sweep.study.treatment.name
        error = self.sweep.slope(self.chosen, contrast)[1] or 1.0
        settled = [name for name in self.chosen if name not in open_]

        def reach(one: Sequence[str], other: Sequence[str]) -> float:
            size, spread = np.subtract(
                self.sweep.slope(one, contrast), self.sweep.slope(other, contrast)
            )
            return float(abs(size) + 2 * abs(spread)) / error

        gains = {
            n: max(reach(self.chosen, self.flipped([n])), reach(settled, [*settled, n]))
            for n in open_
        }
        ranked = sorted(open_, key=lambda name: -gains[name])
        asked = [name for name in ranked if gains[name] > _MATERIAL / 4] or ranked
        singles = [ask_order([name], treatment, gains[name]) for name in asked[:_MOST_QUESTIONS]]
        likely = [name for name in asked if name in self.chosen]
        if len(likely) < 2:
            return singles
        return [ask_order(likely, treatment, reach(settled, [*settled, *likely])), *singles]

    def without_gaps(self, study: Study, names: Sequence[str]) -> tuple[Study, list[str]]:
        """Less the rows that lack a strong confounder, whose gaps no filling could adjust for."""
        columns = {column.name: column for column in self.sweep.controls.columns}
        gappy = [name for name in names if not columns[name].observed.all()]
        if study.randomised or not gappy:
            return study, []
        size, error = self.sweep.slope(names)
        biases = {
            name: abs(self.sweep.slope(set(names) - {name})[0] - size) * (1 / seen - 1)
            for name in gappy
            if (seen := float(columns[name].observed.mean()))
        }
        kept, dropped, filled = np.ones(len(study.rows), bool), list[str](), list[str]()
        for name in sorted(biases, key=lambda name: -biases[name]):
            if biases[name] > _MATERIAL / 2 * error:
                left = kept & columns[name].observed
                varied = np.ptp(study.exposure[left], axis=0).all() if left.any() else False
                enough = varied and left.sum() >= max(len(left) / 4, 10 * len(names))
                kept = left if enough else kept
                (dropped if enough else filled).append(name)
        lost = counted(int(np.sum(~kept)), "row")
        remarks = [
            f"Left out {lost} with no {in_words(dropped)}, since a confounder's gaps would bias "
            "the estimate."
        ] * bool(dropped) + [
            f"Too many rows lack {in_words(filled)} to leave them out, so in those rows the "
            "confounding remains."
        ] * bool(filled)
        return study.take(kept), remarks


def _place_columns(
    study: Study, order: Order, table: Table, adjust: Sequence[str] | None, by: str | None
) -> list[Placement]:
    """Each other column, from `adjust` if that is given. Only the strongest of too many stay in."""
    cause = study.treatment.name
    columns = {c.name: c for c in table.columns if c.name not in (cause, order.target)}
    found = {}
    for name, column in columns.items():
        if name in (*(adjust or ()), by) and order.is_stated_after(name):
            raise InputError(
                f"{name!r} is stated to follow {cause!r}, so holding it fixed would not give the "
                "total effect. Give --adjust and --by only columns that came before."
            )
        if name in (*(adjust or ()), by):
            found[name] = Placement(name, "before", True, "you named it")
        elif adjust is not None:
            found[name] = Placement(name, order.stated_role(name), False, "you did not name it")
        elif is_balanced(study, column) and not order.is_stated_after(name):
            found[name] = Placement(name, "before", True, "the design balances it exactly")
        else:
            found[name] = order.place(name, cause)
    if adjust is not None:
        return list(found.values())
    wanted = [n for n, each in found.items() if each.adjusted or each.role == "open"]
    taken = {name: columns[name].take(study.rows) for name in wanted}
    costs = {name: lines([column]).shape[1] for name, column in taken.items()}
    if sum(costs.values()) > (room := min(len(study.rows) // _ROWS_A_TERM, _MOST_TERMS)):
        strengths = {name: marginal_strength(study, column) for name, column in taken.items()}
        for name in sorted(set(wanted) - {by}, key=lambda name: (-strengths[name], name)):
            if costs[name] <= room and strengths[name] ** 2 > np.log(len(wanted)):
                room -= costs[name]
            else:
                reason = "the rows cannot bear every column, and it is among the least linked"
                found[name] = Placement(name, "unrelated", False, reason)
    return list(found.values())


def choose_adjustment(
    study: Study, order: Order, table: Table, adjust: Sequence[str] | None, by: str | None
) -> Adjustment:
    """Also leaves out the columns that act on the treatment alone, which only cost precision."""
    treatment = study.treatment.name
    placed = {each.column: each for each in _place_columns(study, order, table, adjust, by)}
    possible: list[Column] = [
        table.columns[table.index(name)]
        for name, each in placed.items()
        if each.adjusted or each.role == "open"
    ]
    sweep = Sweep(study, make_controls(study, possible))
    chosen = {name for name, each in placed.items() if each.adjusted}
    for name in sorted(chosen - {by}) if adjust is None else ():
        costly = sweep.slope(chosen - {name})[1] < 0.95 * sweep.slope(chosen)[1]
        if costly and placed[name].role == "before" and sweep.links(name, chosen)[1] > 0.05:
            chosen.remove(name)
            reason = f"it bears on {treatment}, and seemingly not on {order.target}"
            placed[name] = replace(placed[name], role="instrument", adjusted=False, reason=reason)
    return Adjustment(list(placed.values()), sweep)
