"""A result in sentences, shared by the terminal and the page."""

from collections.abc import Sequence
from unicodedata import east_asian_width

from firstcause.core.text import in_words, printable
from firstcause.discovery.answer import Answer
from firstcause.report.effect_wording import describe_shapes
from firstcause.report.findings import Finding, of_kind

_MOST_NAMED = 8
_POSSIBLE_REVERSE = 0.05


def chance(probability: float | None) -> str:
    """Two decimals, and never a claim of certainty."""
    if probability is None:
        return "-"
    if probability > 0.99:
        return ">0.99"
    return "<0.01" if probability < 0.01 else f"{probability:.2f}"


def chances(finding: Finding) -> dict[str, str]:
    """The probabilities that stand beside a size, by header. The method dynamics has none."""
    variable = finding.variable
    cause = "" if variable.p_parent is None else chance(variable.p_parent)
    linked = chance(finding.p_linked) if cause and finding.kind != "cause" else ""
    return {"P(link)": linked, "P(cause)": "given" if variable.assumed else cause}


def shorten(name: str, width: int) -> str:
    """`name` in about `width` letters, cut in the middle: long names often differ at the end."""
    text = whole = printable(name)
    keep = min(len(whole), width)
    while keep > 3 and text_width(text) > width:
        keep -= 1
        text = f"{whole[: keep - keep // 2]}…{whole[-(keep // 2) :]}"
    return text


def text_width(text: str) -> float:
    """The width of `text` in a usual sans-serif font, counted in average letters."""
    return sum(map(_letter_width, text))


def _letter_width(char: str) -> float:
    if east_asian_width(char) in "WF" or char in "WM@%…":
        return 1.7
    if char in "mw":
        return 1.45
    if char in "fijlrtI .,:;'!|/\\()[]-":
        return 0.57
    return 1.22 if char.isupper() else 1


def describe_stability(result: Answer) -> list[str]:
    """Whether the answer survives leaving out each batch."""
    tested = [variable for variable in result._variables if variable.stable is not None]
    if tested and all(variable.stable for variable in tested):
        return ["The causes found stay so when any one batch is left out."]
    return [
        f"{v.name} is no longer named without any one of: {in_words(v.needs_batches)}."
        if len(v.needs_batches) > 1
        else f"{v.name} is no longer named without batch {v.needs_batches[0]}."
        for v in tested
        if not v.stable
    ]


def describe_feedback(result: Answer) -> list[str]:
    """The parents on which the target acts in turn."""
    moved = {e.effect for e in result._edges if e.directed and e.cause == result.target}
    both = [name for name in result.parents if name in moved]
    return [f"There is feedback: {result.target} also acts on {in_words(both)}."] * bool(both)


def compare_readings(result: Answer) -> list[str]:
    """Whether the order of learning and the evidence agree, where both ran."""
    if result.dynamics is None or result.settings["method"] != "auto":
        return []
    alone = sorted(result.dynamics.parents)
    if alone == result.parents:
        return ["The order in which the columns were learned agrees."]
    names = in_words(alone) or "nothing"
    return [f"The order of learning alone would name {names}; the evidence overrules it."]


def describe_environments(result: Answer) -> list[str]:
    """The groups of batches that behave alike, if any do."""
    groups, n_batches = result.environments, len(result.batches)
    if len(groups) == n_batches:
        return []
    if len(groups) == 1:
        return [f"The {n_batches:,} batches all behave alike."]
    if n_batches > 12:
        return [f"The {n_batches:,} batches fall into {len(groups)} groups that behave alike."]
    return [f"Batches that behave alike: {'; '.join(in_words(g, 12) for g in groups if g[1:])}."]


def describe_knowledge(result: Answer) -> list[str]:
    """What the user stated. Runs saved without any have no such setting."""
    settings, target = result.settings, result.target
    known = settings.get("knowledge", {})
    edges = [*known.get("edges", []), *([name, target] for name in settings.get("require", []))]
    no_edges = [
        *known.get("no_edges", []),
        *([name, target] for name in settings.get("forbid", [])),
    ]
    stated = {
        "Direct causes": [f"{cause} of {effect}" for cause, effect in edges],
        "Not direct causes": [f"{cause} of {effect}" for cause, effect in no_edges],
        "Randomised": known.get("randomised", []),
        **{
            f"{side.capitalize()} {anchor}": names
            for side in ("before", "after")
            for anchor, names in known.get(side, {}).items()
        },
        "Caused by no column": known.get("roots", []),
        "Causing no column": known.get("leaves", []),
        "Intervened on": [
            f"{name} in {batch}"
            for batch, names in known.get("intervened", {}).items()
            for name in names
        ],
    }
    sentences = [f"{label}: {in_words(items, 50)}." for label, items in stated.items() if items]
    if tiers := [in_words(tier, 20) for tier in known.get("tiers", []) if tier]:
        sentences.append(f"In order, with nothing acting backwards: {'; then '.join(tiers)}.")
    return sentences


def group_sizes(findings: Sequence[Finding]) -> dict[str, list[Finding]]:
    """The columns that stand in the table of sizes, under their headings."""
    links = of_kind(findings, "open")
    reverse = [finding.variable.p_child for finding in links]
    ordered = all(p is not None and p < _POSSIBLE_REVERSE for p in reverse)
    groups = {
        "Direct causes": of_kind(findings, "cause"),
        "Linked, as a cause or by a hidden cause" if ordered else "Linked, direction open": links,
        "No clear link": [f for f in findings if f.effects and f.kind not in ("cause", "open")],
    }
    return {heading: group for heading, group in groups.items() if group}


def describe_caveats(findings: Sequence[Finding]) -> list[str]:
    """What to know before taking the sizes of `findings` at face value."""
    sentences = describe_shapes([effect for finding in findings for effect in finding.effects])
    links = of_kind(findings, "open")
    if later := [link.name for link in links if (link.variable.p_child or 0) > 0.5]:
        sentences.append(f"More likely a consequence than a cause: {in_words(later)}.")
    return sentences


def describe_others(result: Answer, findings: Sequence[Finding]) -> dict[str, str]:
    """The columns that have no size, under a label for each kind."""

    def listed(chosen: Sequence[Finding], details: Sequence[str]) -> str:
        pairs = zip(chosen, details, strict=True)
        return in_words([f"{each.name} ({text})" if text else each.name for each, text in pairs])

    def number(probability: float | None, lag: str = "") -> str:
        delay = f", lag {lag}" if lag not in ("", "0") else ""
        return "" if probability is None else chance(probability) + delay

    findings = [finding for finding in findings if not finding.effects]
    target, lines = result.target, {}
    if chosen := of_kind(findings, "consequence"):
        label = f"Consequences of {target}"
        if result.settings.get("method") == "dynamics":
            label = f"Learned late, so perhaps consequences of {target}"
        lines[label] = listed(chosen, [number(each.variable.p_child, each.lag) for each in chosen])
    for caption in dict.fromkeys(each.caption for each in of_kind(findings, "hidden")):
        chosen = [each for each in findings if each.caption == caption]
        lines[caption.capitalize()] = listed(chosen, [number(each.p_linked) for each in chosen])
    if chosen := of_kind(findings, "indirect"):
        paths = [f"through {in_words(each.through, 3)}" for each in chosen]
        lines["Indirect causes"] = listed(chosen, paths)
    if chosen := of_kind(findings, "faint"):
        lines["Link in doubt"] = listed(chosen, [number(each.p_linked) for each in chosen])
    if chosen := of_kind(findings, "spouse"):
        lines[f"Shares a consequence with {target}"] = in_words([each.name for each in chosen])
    if names := [each.name for each in of_kind(findings, "none")]:
        many = len(names) > _MOST_NAMED
        lines["No direct link found"] = f"{len(names):,} columns" if many else in_words(names)
    return lines
