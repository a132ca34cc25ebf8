"""Drawing a whole messy table, and saying what is true of it."""

from dataclasses import dataclass, replace

import numpy as np

from firstcause.core.arrays import Floats, Indices, Mask
from firstcause.simulation.messy.nodes import Node, draw_node
from firstcause.simulation.messy.recipe import Blueprint
from firstcause.simulation.messy.recording import record, selected, with_gaps
from firstcause.simulation.messy.setting import Setting

_FEEDBACK_ROUNDS = 4
_FEWEST_SELECTED = 20


@dataclass(frozen=True, eq=False)
class World:
    """Every node's column, the hidden ones too. Missing cells are NaN."""

    columns: list[Floats]
    states: list[int]
    """Each node's number of unordered categories, or 0."""
    rows: Indices
    """The rows of the setting that were selected."""


def draw_world(setting: Setting) -> World:
    recipe = setting.recipe
    size, edges = len(recipe.edges), recipe.edges | recipe.feedback
    nodes = [Node(np.zeros(setting.n_rows), np.zeros(setting.n_rows))] * size
    columns = [node.shown for node in nodes]

    def seen_by(parent: int, child: int) -> Node:
        node = nodes[parent]
        if recipe.has("formulas", child):
            return replace(node, shown=columns[parent])
        if recipe.feedback[parent, child]:
            # A bounded loop settles in a few rounds.
            acting = np.sign(node.acting) if node.states else 1.4 * np.tanh(node.acting / 2)
            node = Node(acting, acting)
        return replace(node, acting=np.roll(node.acting, recipe.delays[parent, child]))

    calibrating = not setting.constants
    for _ in range(_FEEDBACK_ROUNDS if recipe.feedback.any() else 1):
        if calibrating:
            setting.constants.clear()
        for index in range(size):
            parents = [seen_by(int(parent), index) for parent in np.flatnonzero(edges[:, index])]
            nodes[index] = draw_node(setting, index, parents)
            columns[index] = record(setting, index, nodes[index])

    rows = np.arange(setting.n_rows)
    if (
        "selection" in recipe.mess
        and (kept := selected(setting, columns)).sum() >= _FEWEST_SELECTED
    ):
        rows = rows[kept]
    gapped = [
        with_gaps(setting, index, columns) if recipe.has("missing", index) else column
        for index, column in enumerate(columns)
    ]
    return World([column[rows] for column in gapped], [node.states for node in nodes], rows)


def direct_causes(recipe: Blueprint, edges: Mask) -> Mask:
    """(cause, effect): `edges` and feedback, and the paths of those through hidden nodes alone.

    Two noisy readings of one quantity do not cause each other.
    """
    return through_hidden(edges | recipe.feedback, recipe.hidden) & ~_twin_readings(recipe)


def through_hidden(edges: Mask, hidden: Mask) -> Mask:
    """(cause, effect): `edges`, and their paths through `hidden` nodes alone."""
    reach = edges.copy()
    for node in np.flatnonzero(hidden):
        reach |= np.outer(reach[:, node], reach[node])
    return np.asarray(reach & ~np.eye(len(reach), dtype=bool))


def confounded(setting: Setting) -> Mask:
    """(node, node): something unrecorded that varies within batches acts on both."""
    recipe = setting.recipe
    causes = [*direct_causes(recipe, recipe.edges)[recipe.hidden]]
    if "drift" in recipe.mess:
        causes.append(recipe.mess["drift"])
    if "repeated" in recipe.mess and setting.style.common_subject:
        causes.append(recipe.mess["repeated"])
    children = np.reshape(causes, (len(causes), len(recipe.edges))).astype(bool)
    twins = _twin_readings(recipe)
    return np.asarray(((children.T @ children) | twins | twins.T) & ~np.eye(len(twins), dtype=bool))


def versions(setting: Setting) -> Indices:
    """(batch, node): equal numbers mark batches in which a column has the same mechanism."""
    recipe, design = setting.recipe, setting.design
    changed = design.changed & ~recipe.mess.get("formulas", np.False_)
    changed |= changed[:, recipe.hidden] @ direct_causes(recipe, recipe.edges)[recipe.hidden]
    changed |= recipe.mess.get("recalibrated", np.False_)
    numbers = (changed * (1 + np.arange(len(changed)))[:, None])[design.environment]
    own = recipe.mess.get("batch-constant", np.False_)
    return np.where(own, 1 + np.arange(len(numbers))[:, None], numbers)


def _twin_readings(recipe: Blueprint) -> Mask:
    none = np.zeros(len(recipe.edges), bool)
    noisy, second = recipe.mess.get("noisy-sensors", none), recipe.mess.get("second-sensors", none)
    return np.asarray(recipe.edges & np.outer(noisy, second))
