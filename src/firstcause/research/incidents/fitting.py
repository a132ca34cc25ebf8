"""Fit the scorers: first those of edges, then with their help that of columns.

Each scene goes through the steps that a user's table does. The column scorer has two outputs: the
log odds of a change, and a score whose softmax over the columns is fitted to the true blame.
"""

import json
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
import optax

from firstcause.changes.assessment import Assessment
from firstcause.changes.candidates import kind_features, link_features
from firstcause.changes.comparison import Comparison
from firstcause.changes.framing import Framed, frame_incident
from firstcause.changes.periods import find_periods
from firstcause.changes.posterior import infer_changes
from firstcause.changes.preparation import with_rates
from firstcause.changes.scorers import Features, Scorer, Scorers
from firstcause.core.arrays import Floats
from firstcause.core.column import Column
from firstcause.core.errors import InputError
from firstcause.core.files import atomic_path
from firstcause.core.table import Table
from firstcause.discovery.settings import Settings
from firstcause.discovery.statements import Statements
from firstcause.research.incidents.scene import Scene
from firstcause.research.incidents.systems import draw_scene

_STEPS = 400
_DECAY = 1.0
"""The precision of a Gaussian prior on each weight."""
_LEAST_BLAME = 0.3


@dataclass(frozen=True, eq=False)
class Lesson:
    """The pairs or the columns of one scene."""

    features: Features
    labels: Floats
    blame: Floats | None = None
    """For columns. It sums to one, or is all zero where nothing is to blame."""


def frame_scene(scene: Scene) -> Framed | None:
    """None where the scene's target cannot be used. In one scene of four, most edges are stated."""
    columns = [_typed(name, values, name in scene.labels) for name, values in scene.columns.items()]
    table = Table(tuple(columns), scene.late.astype(np.int32), ("normal", "incident"))
    known = scene.chance(0.25) * scene.rng.choice([0.7, 0.9, 1, 1])
    edges = [
        edge for edge in scene.edges if set(edge) <= scene.columns.keys() and scene.chance(known)
    ]
    settings = Settings("evidence", knowledge=Statements(edges=tuple(edges)))
    comparison = Comparison(target=scene.target, changed=("incident",), settings=settings)
    try:
        table = with_rates(table, comparison)
        return frame_incident(table, find_periods(table, comparison), comparison, scene.rng)
    except InputError:
        return None


def _typed(name: str, values: Floats, is_label: bool) -> Column:
    if not is_label and set(values) != {0, 1}:
        return Column(name, values)
    classes, codes = np.unique(values, return_inverse=True)
    levels = None if is_label else (0.0, 1.0)
    return Column(name, codes.astype(np.int32), tuple(f"{each:g}" for each in classes), levels)


def pair_lessons(seed: int) -> tuple[Lesson, Lesson] | None:
    """For the scorers `edge` and `offer`. Stated edges need neither."""
    if (framed := frame_scene(scene := draw_scene(seed))) is None:
        return None
    incident, judged = framed.incident, np.arange(len(framed.names))
    free = ~np.logical_or(*incident.knowledge.edges_among(judged)) & (judged != judged[:, None])
    labels = np.array([[(a, b) in scene.edges for b in framed.names] for a in framed.names])[free]
    kinds, links = (
        {
            name: np.broadcast_to(each, free.shape)[free]
            for name, each in describe(incident, judged).items()
        }
        for describe in (kind_features, link_features)
    )
    return Lesson(kinds, labels), Lesson(kinds | links, labels)


def column_lesson(scorers: Scorers, seed: int) -> Lesson | None:
    if (framed := frame_scene(scene := draw_scene(seed))) is None:
        return None
    posterior = infer_changes(framed.incident, scorers, scene.rng)
    features = Assessment(framed.incident, posterior, scene.rng, most_replays=12).features
    blame = np.array([scene.blame.get(name, 0.0) for name in framed.names])
    blame *= blame.sum() > _LEAST_BLAME
    return Lesson(
        {name: np.broadcast_to(each, blame.shape) for name, each in features.items()},
        np.array([name in scene.changed for name in framed.names]),
        blame / (blame.sum() or 1),
    )


def fit_scorer(lessons: Sequence[Lesson], n_units: int, seed: int = 0) -> Scorer:
    """The most probable weights, by full-batch Adam."""
    names, ranks = list(lessons[0].features), lessons[0].blame is not None
    features = {name: np.concatenate([each.features[name] for each in lessons]) for name in names}
    table = np.column_stack(list(features.values()))
    rng, n_inputs = np.random.default_rng(seed), len(names) + 1
    scorer = Scorer(
        names,
        table.min(axis=0),
        table.max(axis=0),
        table.mean(axis=0),
        table.std(axis=0) + 1e-6,
        rng.normal(0, n_inputs**-0.5, (n_inputs, n_units)),
        np.zeros((n_inputs + n_units, 1 + ranks)),
    )
    data = {
        "inputs": scorer.inputs(features),
        "labels": np.concatenate([each.labels for each in lessons]) * 1.0,
        "scene": np.repeat(np.arange(len(lessons)), [len(each.labels) for each in lessons]),
    }
    if ranks:
        data["blame"] = np.concatenate([each.blame for each in lessons if each.blame is not None])
    optimiser = optax.adam(optax.cosine_decay_schedule(0.05, _STEPS))

    @jax.jit
    def step(weights: Any, state: Any, data: Any) -> Any:
        gradients = jax.grad(partial(_loss, n_scenes=len(lessons)))(weights, data)
        updates, state = optimiser.update(gradients, state)
        return optax.apply_updates(weights, updates), state

    weights, data = jax.tree.map(jnp.asarray, ((scorer.hidden, scorer.output), data))
    state = optimiser.init(weights)
    for _ in range(_STEPS):
        weights, state = step(weights, state, data)
    return replace(scorer, hidden=np.array(weights[0], float), output=np.array(weights[1], float))


def fit_ensemble(lessons: Sequence[Lesson], n_units: int, n_members: int = 5) -> Scorer:
    """The mean log odds of several fits, which is itself a scorer with all their units."""
    members = [fit_scorer(lessons, n_units, seed) for seed in range(n_members)]
    linear, units = zip(
        *(np.split(each.output, [len(each.hidden)]) for each in members), strict=True
    )
    hidden = np.hstack([each.hidden for each in members])
    return replace(members[0], hidden=hidden, output=np.vstack([sum(linear), *units]) / n_members)


def _loss(weights: Any, data: Any, n_scenes: int) -> jax.Array:
    (hidden, output), inputs, scene = weights, data["inputs"], data["scene"]
    scores = inputs @ output[: len(hidden)] + jnp.tanh(inputs @ hidden) @ output[len(hidden) :]
    loss = optax.sigmoid_binary_cross_entropy(scores[:, 0], data["labels"]).sum()
    if "blame" in data:
        shifted = scores[:, 1] - jax.ops.segment_max(scores[:, 1], scene, n_scenes)[scene]
        totals = jax.ops.segment_sum(jnp.exp(shifted), scene, n_scenes)
        loss -= data["blame"] @ (shifted - jnp.log(totals)[scene])
    return jnp.asarray(loss + _DECAY / 2 * (jnp.sum(hidden**2) + jnp.sum(output**2))) / n_scenes


def score_lessons(scorer: Scorer, lessons: Sequence[Lesson]) -> dict[str, float]:
    """How often the first column is to blame, and how often a change that is called sure is one."""
    first, sure = [], []
    for lesson in lessons:
        log_odds, scores = scorer(lesson.features)
        sure += lesson.labels[log_odds > np.log(9)].tolist()
        if lesson.blame is not None and lesson.blame.any():
            first.append(lesson.blame[scores.argmax()] > 0)
    return {
        "cause_first": round(float(np.mean(first)), 3),
        "sure_and_right": round(float(np.mean(sure)), 3),
    }


def save_scorers(path: Path, scorers: Scorers, about: dict[str, Any]) -> None:
    plain = {
        name: {
            key: part if key == "features" else part.round(6).tolist()
            for key, part in vars(scorer).items()
        }
        for name, scorer in scorers.items()
    }
    with atomic_path(path) as scratch:
        scratch.write_text(json.dumps({"about": about, "scorers": plain}) + "\n", encoding="utf-8")
