"""An explanation in sentences, shared by the terminal and the page."""

from decimal import Decimal

from firstcause.changes.account import Account, Cause
from firstcause.core.spelling import counted
from firstcause.core.text import in_words
from firstcause.report.numbers import readable_number
from firstcause.report.wording import chance

ASSUMPTION = "A change in something unrecorded is put down to the columns that it acts on."
NUMERIC_CELLS = ("P(changed)", "share", "95% interval")
_MOST_NAMED = 3
_NOTABLE_SHARE = 0.15


def summarise(account: Account) -> str:
    """The target's change, then its main causes."""
    likely = leading(account)
    if account.status == "no_change":
        return _no_change(account)
    if account.target is None:
        sure = account._with_role("cause")
        if not sure:
            return f"Something changed{_when(account)}, in {_either(likely or account._causes)}."
        more = f" {counted(len(sure) - 1, 'other mechanism')} changed too." * (len(sure) > 1)
        first = f"The largest change{_when(account)}" if more else f"The change{_when(account)}"
        return f"{first} is in {sure[0].name}, which {describe_change(sure[0])}.{more}"
    opening = f"{_movement(account)}{_when(account)}."
    best = (likely or account._causes)[0]
    if best.p_changed <= 0.5:
        return f"{opening} The data cannot settle whether it began in {_either(likely or [best])}."
    others = [c for c in likely if c.p_changed > 0.5 and abs(c.share or 0) >= _NOTABLE_SHARE]
    named = [best, *(cause for cause in others if cause is not best)][:_MOST_NAMED]
    return " ".join([opening, *(_credit(account, cause) for cause in named)])


def leading(account: Account) -> list[Cause]:
    """The columns that the answer names, best first."""
    if account.status == "changed":
        return account._with_role("cause", "possible")
    return account._with_role("cause")


def cells(account: Account, cause: Cause) -> dict[str, str]:
    """One row of the table, by header."""
    row = {"column": cause.name, "P(changed)": chance(cause.p_changed), "how": cause.how or "-"}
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
    sentences = []
    if account.elsewhere:
        names = in_words(account.elsewhere)
        sentences.append(f"Changed too, but with no likely path to {account.target}: {names}.")
    if followed := [c.name for c in account._with_role("followed") if c.name != account.target]:
        sentences.append(f"Moved, but only as their causes did: {in_words(followed)}.")
    return sentences


def describe_rows(account: Account) -> str:
    changed, baseline = counted(account.n_changed, "row"), counted(account.n_baseline, "row")
    if account.since is None:
        changed += f" of {in_words(account.changed, 4)}"
        return f"Compared {changed} with {baseline} of {in_words(account.baseline, 4)}."
    until = f"to {account.until}" if account.until else "on"
    found = ", the likeliest start of a change," * (account.settings["since"] is None)
    return f"Compared {changed} from {account.since} {until}{found} with the {baseline} before."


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


def _when(account: Account) -> str:
    found = account.since is not None and account.settings["since"] is None
    return f" at {account.settings['time']} {account.since}" if found else ""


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
    return f"{subject} {'rose' if rose else 'fell'} from {before} to {after}"


def _credit(account: Account, cause: Cause) -> str:
    share = round(20 * (cause.share or 0)) / 20
    source, clause = cause.name, describe_change(cause)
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
    if searched:
        return f"{account.target} did not change at any time beyond its usual variation."
    before, after = before_and_after(account._cause(account.target))
    return (
        f"{account.target} did not change beyond the baseline's own variation: it went from "
        f"{before} to {after}."
    )
