"""The words beside an effect's numbers, shared by the terminal and the page."""

import math
from collections.abc import Iterable, Sequence

from firstcause.core.text import FEWEST_SHOWN, in_words
from firstcause.discovery.effects import Effect
from firstcause.report.numbers import readable_number, span


def shown_effects(effects: Iterable[Effect]) -> list[Effect]:
    """For each column or category of one, its effect on the class that it moves most.

    A category of very few rows could identify someone, so it is left out.
    """
    largest: dict[tuple[str, str | None], Effect] = {}
    for effect in effects:
        if effect.level is None or effect.n_rows is None or effect.n_rows >= FEWEST_SHOWN:
            key = effect.parent, effect.level
            largest[key] = max(largest.get(key, effect), effect, key=lambda each: abs(each.size))
    return list(largest.values())


def largest(effects: Sequence[Effect], most: int) -> list[Effect]:
    """The `most` largest, in their own order."""
    kept = sorted(effects, key=magnitude, reverse=True)[:most]
    return [effect for effect in effects if effect in kept]


def is_ratio(effect: Effect) -> bool:
    return effect.measure == "hazard_ratio"


def magnitude(effect: Effect) -> float:
    """How far it moves the target, on a scale that all columns share."""
    change = effect.size if effect.usual_change is None else effect.usual_change
    return abs(math.log(max(change, 1e-300)) if is_ratio(effect) else change)


def measure(effects: Sequence[Effect], target: str) -> str:
    """What the sizes are of, such as `change in price`."""
    outcomes = list({effect.outcome for effect in effects})
    if any(map(is_ratio, effects)):
        return "hazard ratio"
    if outcomes[1:]:
        return f"change in P({target} = class)"
    return f"change in P({target} = {outcomes[0]})" if any(outcomes) else f"change in {target}"


def comparison(effect: Effect, among: Sequence[Effect], *, usual: bool = False) -> str:
    """What an effect compares: one unit, the `usual` range, or two categories.

    It names the target's class too, unless all the effects `among` which it stands share that.
    """
    if effect.level is not None:
        dummy = effect.level == effect.parent
        text = f"vs {effect.baseline}" if dummy else f"{effect.level} vs {effect.baseline}"
    elif usual and effect.usual_low is not None and effect.usual_high is not None:
        text = effect.usual_steps or span(effect.usual_low, effect.usual_high)
    else:
        text = "per step" if effect.usual_steps else "per unit"
    if any(other.outcome != effect.outcome for other in among):
        text = f"P({effect.outcome}), {text}"
    return text + f", lag {effect.lag}" * bool(effect.lag)


def usual_change(effect: Effect) -> str:
    """Blank for a category, and where the usual range is one unit."""
    if effect.usual_change is None or math.isclose(effect.usual_change, effect.size, rel_tol=1e-3):
        return ""
    return readable_number(effect.usual_change, 3, "" if is_ratio(effect) else "+")


def robustness(effect: Effect) -> str:
    """The share of what is left of both columns that a hidden cause must explain to erase it."""
    if effect.robustness is None or effect.direction in ("unclear", "both"):
        return ""
    return ">99%" if effect.robustness > 0.99 else f"{max(effect.robustness, 0.01):.0%}"


def describe_shapes(effects: Sequence[Effect]) -> list[str]:
    """What the numbers do not say: which curves flatten or turn, and what was compared."""
    ratios = any(map(is_ratio, effects))
    sentences = ["A hazard ratio above 1 brings the event sooner."] if ratios else []
    for effect in {effect.parent: effect for effect in effects}.values():
        sides = {"below": effect.flat_below, "above": effect.flat_above}
        flat = [f"{side} {readable_number(at, 3)}" for side, at in sides.items() if at is not None]
        if effect.direction == "both":
            sentences.append(
                f"The response to {effect.parent} rises and falls, so its average says little."
            )
        elif flat:
            sentences.append(f"The response to {effect.parent} flattens {in_words(flat)}.")
    for units, counts in (
        ("whole batches", {e.parent: e.n_batches for e in effects if e.n_batches}),
        ("subjects", {e.parent: e.n_subjects for e in effects if e.n_subjects}),
    ):
        if counts:
            names, count = in_words(list(counts)), max(counts.values())
            sentences.append(f"For {names}, the size comes from comparing {count:,} {units}.")
    return sentences
