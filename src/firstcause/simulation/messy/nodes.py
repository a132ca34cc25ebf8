"""How a node of a messy table follows from its parents."""

from dataclasses import dataclass

import numpy as np

from firstcause.core.arrays import Floats
from firstcause.simulation.messy import forms
from firstcause.simulation.messy.forms import log_uniform, pick
from firstcause.simulation.messy.recipe import COLUMN_KINDS
from firstcause.simulation.messy.setting import Setting, Streams

_LARGEST_TABLE = 1500


@dataclass(frozen=True, eq=False)
class Node:
    acting: Floats
    """What its children follow: a number with spread 1, or the codes of categories."""
    shown: Floats
    """What a perfect sensor would record."""
    states: int = 0
    """The number of unordered categories, or 0."""
    continuous: bool = True


def draw_node(setting: Setting, index: int, parents: list[Node]) -> Node:
    """`parents` are delayed already. For a formula they are the recorded columns."""
    recipe, streams = setting.recipe, setting.streams(index)
    if recipe.has("formulas", index):
        return _formula(setting, index, parents, streams)
    if recipe.has("second-sensors", index):
        return _second_sensor(setting, index, parents[0], streams)
    if recipe.states is not None:
        return _look_up(setting, index, parents, streams)
    if recipe.has("batch-constant", index):
        return _batch_constant(setting, index, streams)
    terms = _terms(setting, index, parents, streams)
    if recipe.has("nominal", index):
        return _choice(setting, index, terms, streams)
    value = setting.standard((index, "value"), _quantity(setting, index, terms, streams))
    kind = next((kind for kind in COLUMN_KINDS if recipe.has(kind, index)), None)
    if kind is None:
        return Node(value, value)
    shown = _shown(setting, index, kind, value, streams)
    as_recorded = streams.model.random() < setting.style.acts_as_recorded
    if kind == "skewed":
        as_recorded &= streams.model.random() < 0.3
    elif kind in ("counts", "zero-inflated") and streams.model.random() < 0.5:
        value = setting.standard((index, "log"), np.log1p(shown))
        as_recorded = False
    acting = setting.standard((index, "shown"), shown) if as_recorded else value
    return Node(acting.clip(-12, 12), shown, continuous=kind == "skewed")


def _terms(setting: Setting, index: int, parents: list[Node], streams: Streams) -> list[Floats]:
    """What each parent, and each product of parents, adds to the node."""
    (model, changes, _), style, recipe = streams, setting.style, setting.recipe
    changed = setting.design.changed[:, index] * setting.design.strength
    sources = np.flatnonzero(recipe.edges[:, index] | recipe.feedback[:, index])
    shapes, terms = list[Floats](), list[Floats]()
    for at, parent in enumerate(parents):
        shape = parent.acting
        if parent.states:
            effects = model.standard_normal(parent.states)
            shape = setting.standard((index, at), effects[shape.astype(np.intp)])
        elif recipe.has("curves", index) and model.random() < 0.8:
            shape = setting.standard((index, at), forms.curve(shape, model))
        size = log_uniform(model, style.weakest_edge, 1.5)
        size *= 1 if model.random() < style.positive_share else -1
        slopes = size * (1 + style.moves[2] * changed * changes.normal(0, 0.7, len(changed)))
        slopes *= 1 + _wobble(setting, streams)
        if recipe.precise and recipe.hidden[sources[at]] and not recipe.edges[:, sources[at]].any():
            # Sensors share a little of their noise.
            slopes *= log_uniform(model, 0.05, 0.5)
        shapes.append(shape.clip(-5, 5))
        terms.append(slopes[setting.environment] * shape)
    if len(parents) < 2 or not recipe.has("products", index):
        return terms
    one, other = model.permutation(len(parents))[:2]
    product = model.choice([-1, 1]) * log_uniform(model, 0.3, 1.3) * shapes[one] * shapes[other]
    kind = model.random()
    if kind < 0.45:
        return [*terms, product]
    rest = [term for at, term in enumerate(terms) if at not in (one, other)]
    if kind < 0.65:
        return [*rest, 1.5 * product]
    # One parent, or the gap between two, scales what the others add up to.
    if rest and kind < 0.8:
        gate = forms.curve(shapes[one] - shapes[other], model)
    else:
        gate, rest = shapes[one], [*rest, terms[other]]
    gate = setting.standard((index, "gate"), gate).clip(-3, 3) * log_uniform(model, 0.15, 0.7)
    return [(sum(rest) + pick(model, (1.0, 2.0, 4.0))) * np.exp(gate)]


def _wobble(setting: Setting, streams: Streams) -> Floats:
    """A slight change in every environment of a rough table."""
    return streams.changes.normal(0, setting.recipe.roughness, len(setting.design.changed))


def _disturbance(setting: Setting, index: int, is_root: bool, streams: Streams) -> Floats:
    """The node's own noise, with its memory and its subjects' levels."""
    (model, _, rows), style, recipe = streams, setting.style, setting.recipe
    shape = 0 if model.random() < style.gaussian_share else model.integers(forms.NOISE_SHAPES)
    if is_root and model.random() < (0.8 if recipe.precise else 0.05):
        shape = forms.UNIFORM
    noise = forms.noise(int(shape), setting.n_rows, rows)
    if recipe.roughness:
        noise += 1.5 * recipe.roughness * model.standard_normal() * setting.background
        noise = (noise + _wobble(setting, streams)[setting.environment]) * np.exp(
            _wobble(setting, streams)[setting.environment]
        )
    if recipe.has("autocorrelation", index):
        noise = forms.remember(noise, style.persistence ** log_uniform(model, 0.4, 2.5))
        noise += pick(model, (0, 0, 0.3)) * rows.standard_normal(setting.n_rows)
    if recipe.has("repeated", index):
        levels = rows.standard_normal(len(setting.subject_factor))
        levels += 2 * style.common_subject * model.standard_normal() * setting.subject_factor
        noise = 0.7 * noise + log_uniform(model, 0.4, 1.5) * levels[setting.subject]
    return noise


def _shift(setting: Setting, index: int, streams: Streams) -> Floats:
    """A standard normal number for each environment in which the node changes."""
    changed, common = setting.design.changed[:, index], setting.style.common_shift
    own = streams.changes.standard_normal(len(changed))
    if streams.model.random() < 0.4:
        own = np.sign(own) * (0.6 + 0.5 * np.abs(own))
    shared = streams.model.choice([-1, 1]) * common * setting.environment_factor
    return np.asarray(changed * setting.design.strength * (np.sqrt(1 - common**2) * own + shared))


def _quantity(setting: Setting, index: int, terms: list[Floats], streams: Streams) -> Floats:
    (model, changes, _), style, recipe = streams, setting.style, setting.recipe
    changed, environment = setting.design.changed[:, index], setting.environment
    signal = sum(terms, np.zeros(setting.n_rows))
    size = (
        log_uniform(model, style.quietest_noise, 0.4 if recipe.precise else 1.3) if terms else 1.0
    )
    noise = size * _disturbance(setting, index, not terms, streams)
    if terms and model.random() < style.growing_noise_share:
        level = setting.standard((index, "signal"), signal).clip(-2.5, 2.5)
        noise *= np.exp(model.uniform(-0.5, 0.5) * level)
    if terms and recipe.has("curves", index) and model.random() < 0.25:
        # A response that saturates or grows, before or after the noise.
        signal = setting.standard((index, "signal"), signal)
        if model.random() < 0.5:
            signal, noise = signal + noise, 0.1 * size * streams.rows.standard_normal(len(noise))
        signal = np.tanh(signal) * 1.6 if model.random() < 0.5 else np.exp(0.5 * signal.clip(-5, 4))
    if style.moves[1]:
        spread = changes.normal(0, 0.45 * min(setting.design.strength, 1.5), len(changed))
        noise *= np.exp(changed * spread)[environment]
    if style.moves[3]:
        # An experiment sets the node: at random, or to one value.
        is_set = (changed & (changes.random(len(changed)) < 0.7))[environment]
        signal = signal * ~is_set
        noise = np.where(is_set, noise * pick(model, (0, 0.2, 1, 1, 1 / size)), noise)
    value = signal + noise
    if recipe.has("lags", index) and model.random() < 0.6:
        value = forms.remember(value, style.persistence ** log_uniform(model, 1, 6))
    if recipe.has("drift", index):
        own = forms.trend(setting.n_rows, model, streams.rows) * pick(model, (0, 0, 0.5, 1))
        shared = forms.curve(setting.drift, model) if model.random() < 0.3 else setting.drift
        value *= np.exp(pick(model, (0, 0, 0.4)) * setting.drift.clip(-3, 3))
        value += log_uniform(model, 0.3, 3) * (model.choice([-1, 1]) * shared + own)
    if style.moves[0] or style.moves[3]:
        scale = pick(model, (1, 1, max(size, 0.3)))
        value += scale * _shift(setting, index, streams)[environment]
    return np.asarray(value)


def _shown(setting: Setting, index: int, kind: str, value: Floats, streams: Streams) -> Floats:
    model, _, rows = streams
    if kind == "ordered":
        levels = int(pick(model, (2, 2, 2, 3, 3, 3, 4, 5, 5, 7, 7, 10)))
        shares = np.cumsum(model.dirichlet(np.full(levels, pick(model, (2.0, 8.0)))))[:-1]
        return setting.cut((index, kind), value, shares)
    if kind == "rare-events":
        return setting.cut((index, kind), value, np.array([1 - log_uniform(model, 0.006, 0.1)]))
    if kind == "floored":
        value = np.maximum(value, model.uniform(-1.2, 0.6))
        return np.minimum(value, pick(model, (np.inf, np.inf, np.inf, 1.2)))
    if kind == "skewed":
        return np.asarray(np.exp(model.uniform(0.3, 1.4) * value.clip(-7, 7)))
    rate = np.exp(model.uniform(-0.7, 3.5) + model.uniform(0.4, 1.3) * value.clip(-6, 5))
    if model.random() < 0.55:
        dispersion = log_uniform(model, 0.7, 8)
        rate *= rows.standard_gamma(dispersion, len(rate)) / dispersion
    if kind == "counts":
        return np.asarray(rows.poisson(rate), float)
    amount = rows.poisson(rate) if model.random() < 0.7 else rate
    zero = model.normal(-0.4, 0.7) - pick(model, (0, 0, 1)) * value
    return np.asarray(amount * (rows.logistic(size=len(rate)) > zero), float)


def _choice(setting: Setting, index: int, terms: list[Floats], streams: Streams) -> Node:
    """A multinomial logit."""
    model, changes, rows = streams
    states = int(pick(model, (2, 3, 3, 3, 3, 4, 4, 5, 6, 8, 12 if terms else 25)))
    changed = setting.design.changed[:, index] * setting.design.strength
    offsets = model.normal(0, 0.5, (states, 1)) + changed * changes.normal(
        size=(states, len(changed))
    )
    logits = offsets.take(setting.environment, axis=1)
    if setting.recipe.has("repeated", index) or setting.recipe.has("autocorrelation", index):
        terms = [*terms, _disturbance(setting, index, False, streams)]
    if terms:
        loadings = model.normal(0, pick(model, (1.0, 1.3, 2.0)), (states, len(terms)))
        logits += loadings @ np.array(terms)
    running = np.exp(logits - logits.max(axis=0)).cumsum(axis=0)
    codes = (running < rows.random(setting.n_rows) * running[-1]).sum(axis=0).astype(float)
    return Node(codes, codes, states, continuous=False)


def _look_up(setting: Setting, index: int, parents: list[Node], streams: Streams) -> Node:
    (model, changes, rows), style = streams, setting.style
    states = setting.recipe.states or int(pick(model, (2, 2, 2, 3, 3, 3, 4, 4, 5, 6)))
    cell, n_cells, total = np.zeros(setting.n_rows, np.intp), 1, np.zeros(1, np.intp)
    for parent in parents:
        codes = parent.acting.astype(np.intp) if parent.states else (parent.acting > 0) * 1
        levels = parent.states or 2
        cell, n_cells = cell * levels + codes, n_cells * levels
        total = np.add.outer(total, np.arange(levels)).ravel()
        if n_cells > _LARGEST_TABLE:
            cell, n_cells, total = cell % _LARGEST_TABLE, _LARGEST_TABLE, total[:_LARGEST_TABLE]
    concentration = np.full(states, style.concentration if parents else max(style.concentration, 1))
    usual = model.dirichlet(concentration, n_cells)
    if len(parents) > 1 and setting.recipe.has("products", index):
        usual = 0.25 / states + 0.75 * np.eye(states)[total % states]
    changed = np.flatnonzero(setting.design.changed[:, index])
    fresh = changes.dirichlet(concentration, (len(changed), 1 if style.moves[3] else n_cells))
    share = 1.0 if style.moves[3] else min(setting.design.strength, 1.0)
    running = np.concatenate([usual[None], (1 - share) * usual + share * fresh]).cumsum(axis=2)
    version = np.zeros(len(setting.design.changed), np.intp)
    version[changed] = 1 + np.arange(len(changed))
    chance = rows.random(setting.n_rows)
    if setting.recipe.roughness:
        tilt = 1.5 * setting.recipe.roughness * model.standard_normal() * setting.background
        chance **= np.exp(tilt + _wobble(setting, streams)[setting.environment])
    below = (
        running.reshape(-1, states).T[:-1].take(version[setting.environment] * n_cells + cell, 1)
    )
    drawn = (below < chance).sum(axis=0).astype(float)
    return Node(drawn, drawn, states, continuous=False)


def _batch_constant(setting: Setting, index: int, streams: Streams) -> Node:
    model, changes, _ = streams
    n_batches = len(setting.design.sizes)
    values = changes.standard_normal(n_batches)
    values += (
        2 * setting.style.common_shift * setting.environment_factor[setting.design.environment]
    )
    if model.random() < 0.5:
        values = changes.permutation(n_batches) % model.integers(2, 6) * 1.0
    value = setting.standard((index, "value"), values[setting.batch])
    return Node(value, value, continuous=False)


def _second_sensor(setting: Setting, index: int, read: Node, streams: Streams) -> Node:
    model, _, rows = streams
    if read.states:
        wrong = rows.random(setting.n_rows) < log_uniform(model, 0.02, 0.3)
        codes = np.where(wrong, rows.integers(read.states, size=setting.n_rows), read.acting)
        return Node(codes, codes, read.states, continuous=False)
    noise = log_uniform(model, 0.01, 0.15 if setting.recipe.precise else 0.8)
    value = read.acting + noise * rows.standard_normal(setting.n_rows)
    value += 0.4 * _shift(setting, index, streams)[setting.environment]
    return Node(value, value)


def _formula(setting: Setting, index: int, parents: list[Node], streams: Streams) -> Node:
    """A sum, a product, a ratio, an extreme or a limit check of recorded columns."""
    model = streams.model
    inputs = []
    for at, parent in enumerate(parents):
        value = setting.standard((index, at), parent.shown)
        origin = setting.fixed((index, at, "least"), value.min())
        inputs.append(np.maximum(value - origin, 0) + pick(model, (0.01, 0.5, 2, 6)))
    kind = model.random()
    if kind < 0.3 and len(inputs) > 1:
        value = np.prod(inputs, axis=0)
    elif kind < 0.42:
        value = np.prod(inputs[1:], axis=0) / (inputs[0] + 0.5)
    elif kind < 0.5 and len(inputs) > 1:
        value = np.max(
            [
                each - setting.fixed((index, i, "mean"), each.mean())
                for i, each in enumerate(inputs)
            ],
            axis=0,
        )
    else:
        terms = [model.choice([-1, 1]) * log_uniform(model, 0.2, 2) * each for each in inputs]
        value = np.sum(terms, axis=0)
    value = setting.standard((index, "value"), value)
    if model.random() < (0.8 if len(inputs) == 1 else 0.15):
        distance = np.abs(value) if model.random() < 0.4 else value
        failed = setting.cut((index, "limit"), distance, np.array([model.uniform(0.5, 0.97)]))
        return Node(setting.standard((index, "failed"), failed), failed, continuous=False)
    return Node(value.clip(-12, 12), value, continuous=False)
