"""Effects in sentences, shared by the terminal and the page."""

from firstcause.answers.effects import Effect
from firstcause.answers.result import Answer


def describe_effects(result: Answer) -> list[str]:
    return [describe_effect(effect, result.target) for effect in largest_effects(result)]


def largest_effects(result: Answer) -> list[Effect]:
    """For each parent or category of one, its effect on the class that it moves most."""
    largest: dict[tuple[str, str | None], Effect] = {}
    for effect in result._effects:
        key = effect.parent, effect.level
        largest[key] = max(largest.get(key, effect), effect, key=lambda each: abs(each.size))
    return list(largest.values())


def describe_effect(effect: Effect, target: str) -> str:
    change = f"Each unit of {effect.parent}"
    if effect.level is not None:
        change = f"{effect.parent} = {effect.level} rather than {effect.baseline}"
    if effect.level == effect.parent:  # one of a set of dummies
        change = f"{effect.level} rather than {effect.baseline}"
    response = target if effect.outcome is None else f"P({target} = {effect.outcome})"
    digits = next((n for n in (3, 4, 5) if f"{effect.low:.{n}g}" != f"{effect.high:.{n}g}"), 3)
    size = f"{effect.size:+.{digits}g} (95%: {effect.low:+.{digits}g} to {effect.high:+.{digits}g})"
    curve = " on average, but the response rises and falls" if effect.direction == "both" else ""
    return f"{change} changes {response} by {size}{curve}."
