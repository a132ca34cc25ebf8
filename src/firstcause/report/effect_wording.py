"""Effects in sentences, shared by the terminal and the page."""

from firstcause.core.spelling import counted
from firstcause.discovery.answer import Answer
from firstcause.discovery.effects import Effect
from firstcause.regression.terms import HANDFUL
from firstcause.report.numbers import readable_number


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
    change = f"Each {'step' if effect.usual_steps else 'unit'} of {effect.parent}"
    if effect.level is not None:
        change = f"{effect.parent} = {effect.level} rather than {effect.baseline}"
    if effect.level == effect.parent:  # one of a set of dummies
        change = f"{effect.level} rather than {effect.baseline}"
    response = target if effect.outcome is None else f"P({target} = {effect.outcome})"
    if effect.lag:
        response += f" {counted(effect.lag, 'step')} later"
    digits = _digits_apart(effect.low, effect.high, most=5)
    size, low, high = (
        readable_number(n, digits, "+") for n in (effect.size, effect.low, effect.high)
    )
    sentence = f"{change} changes {response} by {size} (95%: {low} to {high}{_basis(effect)})"
    if effect.direction == "both":
        return f"{sentence} on average, but the response rises and falls."
    return f"{sentence}{_over_usual_range(effect)}.{_robustness(effect)}"


def _basis(effect: Effect) -> str:
    if effect.level is not None and effect.n_rows is not None and effect.n_rows < HANDFUL:
        return f", from only {effect.n_rows} row{'s' * (effect.n_rows > 1)}"
    return f", from comparing {effect.n_batches:,} batches" if effect.n_batches else ""


def _over_usual_range(effect: Effect) -> str:
    low, high, change = effect.usual_low, effect.usual_high, effect.usual_change
    if low is None or high is None or change is None:
        return ""
    digits = _digits_apart(low, high, most=14) + (high - low < 0.1 * abs(high))
    ends = (
        effect.usual_steps or f"{readable_number(low, digits)} to {readable_number(high, digits)}"
    )
    return f", or {readable_number(change, 3, '+')} over its usual range of {ends}"


def _robustness(effect: Effect) -> str:
    if effect.robustness is None or effect.direction == "unclear":
        return ""
    percent = 100 * effect.robustness
    share = "over 99" if percent > 99 else readable_number(percent, 2 if percent >= 10 else 1)
    return f" To erase that, a hidden cause must explain {share}% of the variation left in both."


def _digits_apart(low: float, high: float, most: int) -> int:
    """The fewest significant digits, from 3 up, that tell the two numbers apart."""
    return next((n for n in range(3, most + 1) if f"{low:.{n}g}" != f"{high:.{n}g}"), 3)
