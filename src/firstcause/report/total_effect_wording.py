"""A total effect in words and rows, for the terminal and the report alike."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from itertools import groupby

from firstcause.core.spelling import counted
from firstcause.core.text import in_words
from firstcause.effects.record import (
    Alternative,
    ArmContrast,
    Band,
    EffectRecord,
    Expectation,
    GroupEffect,
)
from firstcause.report.numbers import readable_number, with_interval


@dataclass(frozen=True)
class Topic:
    title: str
    sentences: list[str]
    effects: Sequence[tuple[str, str, Band]] = ()
    """A label, a detail and an estimate for each row of a forest plot."""
    table: list[list[str]] = field(default_factory=list)
    """Headers, and then rows."""


def numbers(record: EffectRecord, band: Band) -> tuple[str, str]:
    """The size is as precise as its nearer bound, since a widened interval is lopsided."""
    ratio, near = record.scale != "difference", min(band.size - band.low, band.high - band.size)
    size = with_interval(band.size, band.size - near, band.size + near, ratio)[0]
    return size, with_interval(band.size, band.low, band.high, ratio)[1]


def measure(record: EffectRecord) -> str:
    """What an expected value is of."""
    if record.horizon is not None:
        return f"{record.target}, up to {readable_number(record.horizon, 3)}"
    return record.target if record.outcome is None else f"P({record.target} = {record.outcome})"


def summarise(record: EffectRecord) -> str:
    first, (size, interval) = record._contrasts[0], numbers(record, record)
    change = f"One more unit of {record.treatment}"
    if first.level is not None:
        change = f"Setting {record.treatment} to {first.level} instead of {first.baseline}"
    verb = f"changes {measure(record)} by"
    if record.scale != "difference":
        verb = f"multiplies the hazard that ends {record.target} by"
    whom = " among the treated" * (record.on == "treated")
    if first.share < 0.97:
        rows = "the treated" if record.on == "treated" else "rows"
        whom = f", for the {first.share:.0%} of {rows} that can be compared"
    later = f", {counted(first.lag, 'step')} later" * bool(first.lag)
    doubt = " The interval is widened, since the order of some columns is open."
    return (
        f"{change} {verb} {size} (95% interval {interval}){later}{whom}."
        f"{doubt * bool(record._questions)}"
    )


def describe_method(record: EffectRecord) -> str:
    method = record.method + " estimate" * (record.method == "doubly robust")
    return f"A {method} on {counted(record.rows, 'row')}."


def describe_overlap(record: EffectRecord) -> str:
    overlap, whose = record.overlap, " for the treated" * (record.on == "treated")
    text = f"Overlap{whose} is {overlap['status']}"
    if overlap["share"] < 0.97:
        text += f": {1 - overlap['share']:.0%} have no counterpart to be compared with"
        text += " (--on treated may suit these rows)" * (
            record.on == "all" and overlap["share"] < 0.5
        )
    elif overlap["status"] == "poor":
        text += f": the estimate rests on the equivalent of {overlap['effective_rows']:,} rows"
    if not record._balance:
        return f"{text}."
    worst, left = record._balance[0], max(record._balance, key=lambda each: each.after)
    kind = "correlation" if record._contrasts[0].level is None else "standardised difference"
    return (
        f"{text}. The largest {kind} is {worst.before:.2f} before adjustment ({worst.column}), and "
        f"{left.after:.2f} after{f' ({left.column})' * (left.after >= 0.1)}."
    )


def describe_robustness(record: EffectRecord) -> str:
    if record.robustness is None:
        return f"{record.treatment} was randomised, so no hidden cause can explain this."
    return (
        f"This assumes no hidden common cause. To erase the effect, one would have to explain "
        f"{record.robustness:.{1 if record.robustness < 0.1 else 0}%} of the remaining variance of "
        f"both {record.treatment} and {record.target}."
    )


def topics(record: EffectRecord) -> list[Topic]:
    """Those that have something to show, in the order to read them."""
    contrasts = [(_compared(each), _where(each), each) for each in record._contrasts]
    sets = [(_difference(each), "", each) for each in record._alternatives]
    asked = [
        f"{each.question} If so, add {each.yes}{f'; if not, {each.no}' * bool(each.no)}."
        for each in record._questions[:2]
    ]
    reasons: dict[tuple[bool, str], list[str]] = {}
    for each in sorted(record._adjustment, key=lambda each: not each.adjusted):
        reasons.setdefault((each.adjusted, each.reason), []).append(each.column)
    placed = [
        f"{'Adjusted for' if adjusted else 'Left out'} {in_words(names, 30)}: {reason}."
        for (adjusted, reason), names in reasons.items()
    ]
    paths = [(f"through {p.through}" if p.through else "direct", "", p) for p in record._mediation]
    found = [
        Topic("Every contrast", [], contrasts if contrasts[1:] else []),
        Topic("The adjustment set matters" if asked else "With the instruments too", asked, sets),
        *_grouped(record._groups, "By {}"),
        *_grouped(record._interactions, "The effect differs with {}"),
        Topic("Through what", [], paths),
        Topic("What if", [], table=_expectations(record, record._scenarios)),
        Topic(
            "Best tested settings: highest, then lowest",
            [],
            table=_expectations(record, record._best),
        ),
        Topic("Adjustment", placed),
    ]
    return [topic for topic in found if topic.sentences or topic.effects or topic.table]


def curve_table(record: EffectRecord, step: int = 1) -> list[list[str]]:
    return _expectations(record, record._curve[::step])


def _compared(contrast: ArmContrast) -> str:
    return "per unit" if contrast.level is None else f"{contrast.level} vs {contrast.baseline}"


def _where(contrast: ArmContrast) -> str:
    parts = [f"lag {contrast.lag}"] * bool(contrast.lag)
    return ", ".join(parts + [f"{contrast.share:.0%} of rows"] * (contrast.share < 0.97))


def _difference(alternative: Alternative) -> str:
    sides = (("with", alternative.added), ("without", alternative.removed))
    return "; ".join(f"{word} {in_words(n, 3)}" for word, n in sides if n) or "as chosen"


def _grouped(effects: list[GroupEffect], title: str) -> Iterable[Topic]:
    for column, run in groupby(effects, lambda each: each.column):
        own = list(run)
        several, p = len({each.arm for each in own}) > 1, own[0].p_differ
        test = (
            "" if p is None else " (p < 0.001)" if p < 0.001 else f" (p = {p:.2g} for a difference)"
        )
        rows = [(g.level, f"{g.arm}" * several or counted(g.rows, "row"), g) for g in own]
        yield Topic(title.format(column) + test, [], rows)


def _expectations(record: EffectRecord, found: list[Expectation]) -> list[list[str]]:
    rows = [
        [
            ", ".join(
                f"{n} = {v if isinstance(v, str) else readable_number(v, 6)}"
                for n, v in each.settings.items()
            ),
            *(text.replace("+", "") for text in with_interval(each.expected, each.low, each.high)),
            "" if each.supported else "outside the data: extrapolated",
        ]
        for each in found
    ]
    return [["Setting", f"Expected {measure(record)}", "95% interval", ""], *rows] if rows else []
