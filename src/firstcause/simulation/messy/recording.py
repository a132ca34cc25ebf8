"""What sensors and record keeping do to a column. None of it reaches the column's effects."""

import numpy as np

from firstcause.core.arrays import Floats, Mask
from firstcause.simulation.messy.forms import log_uniform, pick
from firstcause.simulation.messy.nodes import Node
from firstcause.simulation.messy.recipe import Mess
from firstcause.simulation.messy.setting import Setting

_SENSOR, _GAPS, _SELECTION = 1, 2, 3


def record(setting: Setting, index: int, node: Node) -> Floats:
    """The node as its sensor reads it: noisy, recalibrated, glitching, smoothed and rounded."""
    recipe, style, values = setting.recipe, setting.style, node.shown
    faults: tuple[Mess, ...] = ("noisy-sensors", "recalibrated", "outliers", "lags")
    if not (setting.rounded[index] or any(recipe.has(fault, index) for fault in faults)):
        return values
    model, changes, rows = setting.streams(index, _SENSOR)
    if not node.continuous:
        if recipe.has("noisy-sensors", index) and not recipe.has("batch-constant", index):
            wrong = rows.random(len(values)) < style.sensor_noise * model.uniform(0.05, 0.3)
            values = np.where(wrong, rows.permutation(values), values)
        return values
    # Errors multiply a skewed reading.
    skewed = recipe.has("skewed", index)
    values = np.log(values) if skewed else values
    if recipe.has("noisy-sensors", index):
        values = values + style.sensor_noise * model.uniform(0.4, 1) * rows.standard_normal(
            len(values)
        )
    if recipe.has("recalibrated", index):
        environments = len(setting.design.changed)
        offsets = (
            changes.standard_normal(environments)
            + 2 * style.common_shift * setting.environment_factor
        )
        gains = np.exp(pick(model, (0, 0, 0.2)) * changes.standard_normal(environments))
        offsets *= log_uniform(model, 0.15, 1.5)
        values = values * gains[setting.environment] + offsets[setting.environment]
    if recipe.has("outliers", index):
        hit = (
            setting.glitches
            if style.whole_rows_glitch
            else rows.random(len(values)) < style.glitch_share
        )
        jump = rows.normal(pick(model, (0, 6, 12)), pick(model, (1, 4, 8)), len(values))
        values = values + hit * jump / (3 if skewed else 1)
    values = np.exp(values.clip(-20, 20)) if skewed else values
    if recipe.has("lags", index) and model.random() < 0.25:
        # A logger averages over its last few readings.
        values = np.mean([np.roll(values, back) for back in range(model.integers(2, 6))], axis=0)
    if setting.rounded[index] and not skewed:
        step = log_uniform(model, 0.05, 0.5)
        values = np.round(values / step) * step
    return np.asarray(values)


def with_gaps(setting: Setting, index: int, columns: list[Floats]) -> Floats:
    """Cells go missing at random, by batch, by another column, or by their own value."""
    values, share = columns[index], setting.style.missing_share
    model, changes, rows = setting.streams(index, _GAPS)
    kind, other = model.random(), columns[model.integers(len(columns))]
    chance = np.full(len(values), share * model.uniform(0.3, 1.3))
    if kind < 0.2:
        lacks = changes.random(len(setting.design.sizes)) < model.uniform(0.15, 0.7)
        lacks[setting.design.sizes.argmax()] = False
        chance = np.where(lacks[setting.batch], pick(model, (1, 1, 0.95, 0.6)), chance / 4)
    elif kind < 0.45:
        driver = setting.standard((index, "gaps"), other if kind < 0.37 else values)
        chance *= 1 + np.tanh(driver)
    return np.where(rows.random(len(values)) < chance, np.nan, values)


def selected(setting: Setting, columns: list[Floats]) -> Mask:
    """The rows that reach the table, where that depends on their values."""
    indices = np.flatnonzero(setting.recipe.mess["selection"])
    model, _, rows = setting.streams(int(indices[0]), _SELECTION)
    merit = sum(setting.standard((index, "merit"), columns[index]) for index in indices)
    merit = merit / np.sqrt(len(indices)) * log_uniform(model, 1, 6) + model.uniform(0, 2)
    return np.asarray(rows.logistic(size=setting.n_rows) < merit)
