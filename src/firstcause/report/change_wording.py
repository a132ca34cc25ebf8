"""An explanation in sentences, shared by the terminal and the page."""

from decimal import Decimal
from itertools import chain

from firstcause.changes.account import Account, Cause, Readings
from firstcause.core.spelling import counted
from firstcause.core.text import in_words
from firstcause.report.numbers import readable_number
from firstcause.report.wording import chance

ASSUMPTION = "A change in something unrecorded is put down to the columns that it acts on."
NUMERIC_CELLS = ("P(changed)", "share", "95% interval")
_MOST_NAMED = 3
_NOTABLE_SHARE = 0.15
_OPEN = 0.1
"""A direction is open if each way has at least this probability."""


def summarise(account: Account) -> str:
    """The target's change, its main causes, and where it is concentrated."""
    opening = _no_change(account) if account.status == "no_change" else _change(account)
    units = account.changed_unit
    unit = f"{in_words(units)} changed {'its' if len(units) == 1 else 'their'} unit."
    return " ".join([opening, *describe_segments(account)[:1], *[unit] * bool(units)])


def _change(account: Account) -> str:
    likely = leading(account)
    if account.target is None:
        sure = [cause for cause in likely if cause.role == "cause"]
        if not sure:
            return f"Something changed{_when(account)}, in {_either(likely or account._causes)}."
        more = f" {counted(len(sure) - 1, 'other mechanism')} changed too." * (len(sure) > 1)
        first = f"The main change{_when(account)}" if more else f"The change{_when(account)}"
        return f"{first} is in {_named(account, sure[0])}, which {describe_change(sure[0])}.{more}"
    likely = [cause for cause in likely if _rounded_share(cause)] or likely
    opening, best = f"{_movement(account)}.", (likely or account._causes)[0]
    if account.offsetting:
        return f"{opening} That is what is left as {_offset(account)}."
    for readings in account._readings[:1]:
        if _OPEN < readings.p_before < 1 - _OPEN:
            doubt = f"The data cannot tell whether {readings.column} came first."
            return " ".join([opening, doubt, *describe_readings(account, readings)])
    if best.p_changed <= 0.5:
        return f"{opening} The data cannot settle whether it began in {_either(likely or [best])}."
    others = [c for c in likely if c.p_changed > 0.5 and abs(c.share or 0) >= _NOTABLE_SHARE]
    named = [best, *(cause for cause in others if cause is not best)][:_MOST_NAMED]
    assumed = [
        f"That is if {each.column} came first."
        for each in account._readings[:1]
        if each.p_before > 0.5
    ]
    return " ".join([opening, *(_credit(account, cause) for cause in named), *assumed])


def leading(account: Account) -> list[Cause]:
    """The columns that the answer names, best first. One stands for each group of near copies."""
    groups = {group.columns[0]: group for group in account._groups}
    named = account._with_role("cause", "possible" if account.status == "changed" else "cause")
    return [
        groups[cause.name].standing_for(cause) if cause.name in groups else cause
        for cause in named
        if cause.group in (None, cause.name)
    ]


def describe_segments(account: Account) -> list[str]:
    return [
        f"The change is concentrated in {each.column} {each.level}, which has "
        f"{share_text(each.share)} of it in {share_text(each.rows)} of the rows."
        for each in account._segments
    ]


def describe_readings(account: Account, readings: Readings) -> tuple[str, str]:
    """The shares if the column came before the target, and if it came after."""

    def split(shares: dict[str, float]) -> str:
        main = [item for item in shares.items() if abs(item[1]) >= _NOTABLE_SHARE]
        return in_words(
            [
                f"{share_text(share)} from {name}{' itself' * (name == account.target)}"
                for name, share in (main or list(shares.items()))[:_MOST_NAMED]
            ]
        )

    return (
        f"If it did, the change comes {split(readings.if_before)}.",
        f"If not, it comes {split(readings.if_after)}.",
    )


def cells(account: Account, cause: Cause) -> dict[str, str]:
    """One row of the table, by header."""
    row = {
        "column": _named(account, cause),
        "P(changed)": chance(cause.p_changed),
        "how": cause.how or "-",
    }
    if cause.share is not None:
        interval = f"{share_text(cause.low)} to {share_text(cause.high)}"
        row |= {"share": share_text(cause.share), "95% interval": interval}
    spread = cause.how in ("spread", "response") and cause.outcome is None
    label = "sd " if spread else "" if cause.outcome is None else f"{cause.outcome}: "
    return row | {"went from": label + " to ".join(before_and_after(cause, spread))}


def describe_paths(account: Account) -> list[str]:
    return [
        f"{cause.name} reaches {account.target} through {', then '.join(cause.path[1:-1])}."
        for cause in leading(account)[:_MOST_NAMED]
        if len(cause.path) > 2
    ]


def describe_change(cause: Cause) -> str:
    """What the column's own mechanism did, as a clause that starts with a verb."""
    if cause.how == "response" and cause.parents:
        return f"responds differently to {in_words(cause.parents, 3)}"
    if cause.outcome is not None:
        before, after = before_and_after(cause)
        return f"was {cause.outcome} in {after} of rows, against {before}"
    if not cause.sd_before:
        return f"left its constant value of {readable_number(cause.before, 6)}"
    if cause.how != "level":
        if cause.spread_ratio >= 1:
            return f"varied {readable_number(cause.spread_ratio, 2)} times as much"
        return f"varied only {_percent(cause.spread_ratio)} as much" if cause.sd_after else "stuck"
    seen = cause.after - cause.before
    own = seen if abs(cause.shift - seen) < 0.1 * abs(seen) else cause.shift
    amount = f"{readable_number(abs(own), 2)} {cause.unit}".strip()
    beside = " than its causes predict" * (own != seen)
    return f"ran {amount} {'higher' if own > 0 else 'lower'}{beside}"


def describe_others(account: Account) -> list[str]:
    sentences, asked = describe_segments(account)[1:3], [r.column for r in account._readings]
    if account.elsewhere:
        names = in_words(account.elsewhere)
        sentences.append(f"Changed too, but with no likely path to {account.target}: {names}.")
    followers = [c.name for c in account._with_role("followed") if c.group in (None, c.name)]
    if followed := [name for name in followers if name not in (account.target, *asked)]:
        sentences.append(f"Moved, but only as their causes did: {in_words(followed)}.")
    return sentences


def describe_rows(account: Account) -> str:
    changed, baseline = counted(account.n_changed, "row"), counted(account.n_baseline, "row")
    allowed = in_words(list(dict.fromkeys(chain(*account.allowed_for.values()))))
    ending = f", allowing for the {allowed}." if allowed else "."
    if account.since is None:
        ours, theirs = (_batches(account, names) for names in (account.changed, account.baseline))
        return f"Compared {changed} of {ours} with {baseline} of {theirs}{ending}"
    until = f"to {account.until}" if account.until else "on"
    found = ", the likeliest start of a change," * (account.settings["since"] is None)
    return (
        f"Compared {changed} from {account.since} {until}{found} with the {baseline} before{ending}"
    )


def before_and_after(cause: Cause, spread: bool = False) -> tuple[str, str]:
    """To the fewest digits that show their difference."""
    if cause.outcome is not None:
        return _percent(cause.before), _percent(cause.after)
    ends = (cause.sd_before, cause.sd_after) if spread else (cause.before, cause.after)
    step = abs(ends[1] - ends[0]) or cause.sd_before or 1.0
    places = 1 - Decimal(max(step, cause.sd_before / 10)).adjusted()
    if not -12 < places < 9 or 0 < min(map(abs, ends)) < step / 3:
        return readable_number(ends[0], 2), readable_number(ends[1], 2)
    first, second = (f"{round(end, places) + 0.0:,.{max(places, 0)}f}" for end in ends)
    return first, second


def share_text(share: float | None) -> str:
    return "-" if share is None else f"{round(share, 2) + 0.0:.0%}"


def _percent(share: float) -> str:
    return f"{readable_number(round(100 * share, 6), 2 + (share > 0.9))}%"


def _batches(account: Account, names: list[str]) -> str:
    """Such as `month 6`. A name that holds its column already, as `week_8` does, stands alone."""
    column = account.batch or ""
    plain = all(column.casefold() in name.casefold() for name in names)
    return in_words(names, 4) if plain else f"{column} {in_words(names, 4)}"


def _when(account: Account) -> str:
    if account.changed:
        return f" in {_batches(account, account.changed)}" * bool(account.batch)
    found = account.since is not None and account.settings["since"] is None
    return f" at {account.settings['time']} {account.since}" if found else ""


def _named(account: Account, cause: Cause) -> str:
    copies = [name for g in account._groups if g.columns[0] == cause.name for name in g.columns[1:]]
    return f"{cause.name} (with {in_words(copies, 2)})" if copies else cause.name


def _offset(account: Account) -> str:
    parts = [
        f"{name} {'added' if size > 0 else 'took away'} {readable_number(abs(size), 2)}"
        for name in account.offsetting
        if (size := account._cause(name).contribution)
    ]
    return f"{in_words(account.offsetting)} offset each other: {in_words(parts)}"


def _either(causes: list[Cause]) -> str:
    *first, last = (cause.name for cause in causes[:_MOST_NAMED])
    return f"{', '.join(first)} or {last}" if first else f"{last} or elsewhere"


def _movement(account: Account) -> str:
    target, spread = account._cause(account.target), account.measure == "spread"
    rose = target.sd_after > target.sd_before if spread else target.after > target.before
    subject = f"The standard deviation of {target.name}" if spread else target.name
    if target.outcome is not None:
        subject = f"The rate of {target.name} = {target.outcome}"
    before, after = before_and_after(target, spread)
    if target.name not in account.allowed_for or spread or not account.change:
        return f"{subject} {'rose' if rose else 'fell'} from {before} to {after}{_when(account)}"
    size, *ends = (account.change[key] * (1 if rose else -1) for key in ("size", "low", "high"))
    # A percentage means something only for a quantity that stays well above zero.
    relative = min(target.before, target.after) > 2 * target.sd_before
    amount, low, high = (
        f"{each / target.before:.0%}" if relative else readable_number(each, 2)
        for each in (size, *sorted(ends))
    )
    return (
        f"{subject} was {amount} ({low} to {high}) {'above' if rose else 'below'} what was expected"
        f"{_when(account)}: {after} against {before}"
    )


def _rounded_share(cause: Cause) -> float:
    """To the nearest 5%, as the headline gives it."""
    return round(20 * (cause.share or 0)) / 20


def _credit(account: Account, cause: Cause) -> str:
    share = _rounded_share(cause)
    source, clause = _named(account, cause), describe_change(cause)
    if cause.name == account.target:
        clause = f"it {clause}" if cause.how == "response" else "no other column accounts for that"
        source = f"a change in {source} itself: {clause}"
    else:
        source += f", which {clause}"
    if share < 0:
        return f"Against that, {share_text(share)} comes from {source}."
    return f"{'Nearly all of it' if share == 1 else f'About {share:.0%}'} comes from {source}."


def _no_change(account: Account) -> str:
    searched = account.since is not None and account.settings["since"] is None
    if account.target is None:
        return f"Nothing changed{' at any time' * searched} beyond the baseline's own variation."
    if account.offsetting:
        return f"{account.target} held{_when(account)}, while {_offset(account)}."
    if searched:
        return f"{account.target} did not change at any time beyond its usual variation."
    before, after = before_and_after(account._cause(account.target))
    if account.target in account.allowed_for:
        return (
            f"{account.target} was as expected, within its usual range: {after} against {before}."
        )
    if (change := account.change) and change["low"] * change["high"] > 0:
        return (
            f"{account.target} went from {before} to {after}{_when(account)}. That is more than "
            "sampling alone would explain, but too little to call a change or to trace to a cause."
        )
    return (
        f"{account.target} did not change beyond the baseline's own variation: it went from "
        f"{before} to {after}."
    )
