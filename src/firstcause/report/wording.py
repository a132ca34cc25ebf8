"""A result in sentences, shared by the terminal and the page."""

from unicodedata import east_asian_width

from firstcause.core.text import in_words, printable
from firstcause.discovery.answer import Answer, Variable

_ROLE_ORDER = ("parent", "undecided", "child", "spouse", "unrelated")


def ranked(result: Answer) -> list[Variable]:
    """The columns by role, then by their probability of being a parent."""
    return sorted(
        result._variables, key=lambda v: (_ROLE_ORDER.index(v.role), -(v.p_parent or 0), v.name)
    )


def chance(probability: float | None) -> str:
    """Two decimals, and never a claim of certainty."""
    if probability is None:
        return "-"
    if probability > 0.99:
        return ">0.99"
    return "<0.01" if probability < 0.01 else f"{probability:.2f}"


def delay(variable: Variable) -> str:
    """The lag of a column that is, or may be, linked to the target."""
    linked = variable.role in ("parent", "undecided", "child")
    return str(variable.lag) if linked and variable.lag is not None else "-"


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
        what = "what the data found" if any(v.assumed for v in result._variables) else "this answer"
        return [f"No single batch is needed for {what}."]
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
    """Whether Algorithm 1 and the evidence agree, where both ran."""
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


def describe_experiment(result: Answer) -> list[str]:
    """The best next experiment, if it would settle an undecided column."""
    for best in result._experiments[:1]:
        if settled := [name for name in best.settles if name in result.undecided]:
            return [
                f"The most telling next batch is one that moves {best.column}. It would settle "
                f"whether {result.target} is directly caused by {in_words(settled)}."
            ]
    return []


def describe_knowledge(result: Answer) -> list[str]:
    """What the user stated. Runs saved without any have no such setting."""
    settings, target = result.settings, result.target
    known = settings.get("knowledge", {})
    edges = [*known.get("edges", []), *([name, target] for name in settings["require"])]
    no_edges = [*known.get("no_edges", []), *([name, target] for name in settings["forbid"])]
    stated = {
        "Direct causes": [f"{cause} of {effect}" for cause, effect in edges],
        "Not direct causes": [f"{cause} of {effect}" for cause, effect in no_edges],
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


def describe_others(result: Answer) -> list[str]:
    """What the columns that are not causes are, for a reader who knows no graph terms."""
    target = result.target
    forms = {
        "child": (
            "is an effect of {target}, not a cause. It helps to predict {target}, but changing it "
            "would not move {target}.",
            "are effects of {target}, not causes. They help to predict {target}, but changing them "
            "would not move {target}.",
        ),
        "spouse": (
            "is not a direct cause: it acts on something that {target} also acts on.",
            "are not direct causes: they act on something that {target} also acts on.",
        ),
        "unrelated": (
            "shows no direct link to {target}, though it may act through another column.",
            "show no direct link to {target}, though they may act through other columns.",
        ),
    }
    if result.settings["method"] == "dynamics":
        late = "learned after the causes, which suggests {} of {{target}}. This was not tested."
        forms["child"] = ("was " + late.format("an effect"), "were " + late.format("effects"))
    sentences = []
    for role, (one, several) in forms.items():
        chosen = [variable for variable in ranked(result) if variable.role == role]
        shared = [v.name for v in chosen if role == "spouse" and (v.p_confounded or 0) > 0.5]
        if shared:
            sentences.append(
                f"{in_words(shared)} probably share{'s' * (len(shared) == 1)} a hidden cause with "
                f"{target}, without acting on it."
            )
        if names := [variable.name for variable in chosen if variable.name not in shared]:
            many = role == "unrelated" and len(names) > 8
            who = f"{len(names):,} other columns" if many else in_words(names)
            sentences.append(f"{who} {(several if names[1:] else one).format(target=target)}")
    return sentences
