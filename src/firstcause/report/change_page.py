"""An explanation's report: the shares, the leading causes before and after, and their paths."""

from markupsafe import Markup

from firstcause.changes.account import Account
from firstcause.report import change_figures as figures
from firstcause.report import change_wording as wording
from firstcause.report.network import draw_network
from firstcause.report.templating import render

_MOST_BARS = 10
_MOST_PANELS = 6
_MOST_FORECASTS = 3


def render_change(account: Account) -> str:
    """A stored result has no rows, and so none are drawn."""
    leading, series = wording.leading(account), account._courses
    shared = [cause for cause in leading if cause.share is not None][:_MOST_BARS]
    names = [account.target, *(c.name for c in leading), *account.elsewhere]
    shown = [account._cause(name) for name in dict.fromkeys(names) if name in series]
    expected = [cause for cause in shown if series[cause.name].expected is not None]
    shown, network = [cause for cause in shown if cause not in expected], None
    if account._edges and leading:
        ends = sorted({end for edge in account._edges for end in (edge.cause, edge.effect)})
        named = {cause.name: "parent" for cause in leading} | {account.target or "": "target"}
        network = draw_network(account._edges, {name: named.get(name, "other") for name in ends})
    return render(
        "change.html",
        account=account,
        wording=wording,
        leading=leading,
        bars=shared and Markup(figures.share_bars(shared)),
        panels=shown and Markup(figures.before_and_after(shown[:_MOST_PANELS], series)),
        forecasts=expected and Markup(figures.against_expected(expected[:_MOST_FORECASTS], series)),
        network=network,
    )
