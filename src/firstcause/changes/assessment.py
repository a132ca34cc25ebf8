"""All that was found about each column, and the features by which the fitted scorer judges it.

The posterior knows only whether a mechanism left its baseline, and is soon sure of it. The scorer
also sees how far it went, what kind of column it is and what moved with it. It gives the
probability that the change is more than routine, and the column's part of the incident.
"""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy.special import logit

from firstcause.changes.candidates import cosines
from firstcause.changes.incident import Incident
from firstcause.changes.posterior import ChangePosterior
from firstcause.changes.scorers import Features
from firstcause.changes.shares import Contributions, attribute
from firstcause.core.arrays import Floats, Indices, Mask

_FAR = 4.0
"""In standard deviations."""
_DEPTH = 5
_COMPARED = ("size", "own_size", "level_surprise", "felt_size", "influence", "downstream")
"""These are also given relative to the largest of any column."""


@dataclass(frozen=True, eq=False)
class Assessment:
    incident: Incident
    posterior: ChangePosterior
    rng: np.random.Generator
    most_replays: int = 64

    @cached_property
    def shown(self) -> Indices:
        """For each variable, the signal that moved most surely."""
        moves = [np.abs(each.level[0] / each.level_error[0]) for each in self.incident.marginals]
        return np.add(
            self.incident.signals.starts[:-1], [each.argmax() for each in moves], dtype=np.intp
        )

    @cached_property
    def reaching(self) -> Mask:
        """(variable, draw): whether a path leads from it to the target. Without one, all do."""
        if self.incident.target is None:
            return np.ones_like(self.posterior.changed)
        return self.posterior.related(self.incident.target, upstream=True)

    @cached_property
    def p_reaches(self) -> Floats:
        given = self.posterior.changed + 1e-9  # all draws stand in where none has a change
        return np.asarray((self.reaching * given).sum(axis=1) / given.sum(axis=1))

    @cached_property
    def contributions(self) -> Contributions:
        signals, signal = self.incident.signals, self.shown[self.incident.target]
        return attribute(
            signals, self.posterior, self.reaching, int(signal), self.most_replays, self.rng
        )

    @cached_property
    def features(self) -> Features:
        found = self._shape() | self._kind()
        found |= self._graph(found["size"]) | self._towards_target(found["size"])
        return found | {f"{name}_gap": found[name] - found[name].max() for name in _COMPARED}

    @cached_property
    def _periods(self) -> tuple[Floats, Floats]:
        signals = self.incident.signals
        before, after = np.split(signals.values[self.shown], [signals.n_baseline], axis=1)
        return before, after

    def _shape(self) -> dict[str, Floats]:
        """How each column moved, on its own scale and relative to its level."""
        incident, signals, after = self.incident, self.incident.signals, self._periods[1]
        level, rms = after.mean(axis=1), np.sqrt(np.mean(after**2, axis=1))
        # The level in standard deviations. Only a column that is never negative has a true zero.
        height = (signals.centre / signals.scale)[self.shown]
        lowest = signals.values[self.shown].min(axis=1)
        positive = (height + lowest > -1e-6 * np.abs(height)) & ~signals.nominal[self.shown]
        height = np.where(positive, height, 0)
        # A constant has no standard deviation. It is given one of a thousandth of its level.
        constant = signals.constant[self.shown]
        unit = np.where(constant, np.maximum(height / 1000, rms / 30 * (height == 0)) + 1e-300, 1)
        far = np.abs(after) > np.maximum(_FAR * ~constant, rms / 3)[:, None]
        onset = np.where(far.any(axis=1), far.argmax(axis=1), after.shape[1])
        early = onset[incident.moved].min(initial=after.shape[1])
        surprise = np.log1p([each.surprise[0] for each in incident.marginals])
        return {
            "moved": np.arcsinh(incident.evidence),
            "size": np.log1p(rms / unit),
            "felt_size": np.log1p(rms / np.hypot(unit, height / 300)),
            "rise": np.arcsinh(level / unit),
            "steadiness": np.abs(level) / (rms + 1e-9),
            "relative_size": positive
            * np.log(rms / np.maximum(height, rms / 1000 + 1e-300) + 1e-6),
            "log_ratio": positive
            * np.arcsinh(5 * np.log1p((level / (height + 1e-9)).clip(-0.999, 1e3))),
            "level_surprise": surprise[:, 0],
            "spread_surprise": surprise[:, 1],
            "spread": np.log(after.std(axis=1) / unit + 0.1) * (after.shape[1] > 1),
            "share_far": far.mean(axis=1),
            "delay": np.log1p(np.maximum(onset - early, 0)) * signals.rows.serial,
            "positive": positive * 1.0,
            "precision": positive * np.log1p(height / unit),
        }

    def _kind(self) -> dict[str, Floats]:
        """What kind of column each is in the baseline, and what kind of table holds it."""
        incident, signals, before = self.incident, self.incident.signals, self._periods[0]
        steps, constant = np.diff(before, axis=1), signals.constant[self.shown]
        return {
            "constant": constant * 1.0,
            "nominal": signals.nominal[self.shown] * 1.0,
            "stillness": np.mean(steps == 0, axis=1),
            "roughness": np.log(np.mean(steps**2, axis=1) + 1e-3) * ~constant * signals.rows.serial,
            "skew": np.arcsinh(np.mean(before * before * before, axis=1)),
            "share_missing": 1 - signals.observed[self.shown, signals.n_baseline :].mean(axis=1),
            "log_changed_rows": np.array(np.log(len(signals.rows.changed))),
            "log_size": np.array(np.log(incident.size)),
            "share_moved": np.array(incident.moved.mean()),
            "independence": np.array(np.log(signals.independence)),
        }

    def _graph(self, size: Floats) -> dict[str, Floats]:
        """What the posterior says, and how much of the movement follows from each column."""
        posterior, moved = self.posterior, self.incident.moved
        own = np.array(
            [
                weights
                @ np.log1p([each.surprise.sum(axis=1), each.divergence.sum(axis=1)]).T
                / weights.sum()
                for weights, each in zip(posterior.if_changed, posterior.families, strict=True)
            ]
        )
        movement, below = (size * moved)[:, None], 0.0 * posterior.changed
        for _ in range(_DEPTH):
            below = posterior.passed_along((movement + below) * ~posterior.changed, upstream=True)
        # A stated cause that moved in step, and as far, is the likelier source.
        in_step, preceded = np.abs(cosines(self._periods[1])) * moved[:, None], np.zeros(len(size))
        for cause, effect in self.incident.knowledge.required:
            reach = min(size[cause] / (size[effect] + 1e-9), 1)
            preceded[effect] = max(preceded[effect], in_step[cause, effect] ** 2 * reach)
        np.fill_diagonal(in_step, 0)
        return {
            "departed": logit(posterior.p_departed.clip(1e-4, 1 - 1e-4)),
            "p_departed": posterior.p_departed,
            "own_surprise": own[:, 0],
            "own_size": own[:, 1] * ~self.incident.signals.constant[self.shown],
            "downstream": np.log1p(below).mean(axis=1),
            "outdone": (in_step**4 * (size[:, None] - size).clip(0, 2)).max(axis=0),
            "preceded": preceded,
        }

    def _towards_target(self, size: Floats) -> dict[str, Floats]:
        """How each column bears on the target. Without one, all are zero."""
        incident, target, (before, after) = self.incident, self.incident.target, self._periods
        names = ("influence", "reaches", "stated_path", "in_step", "in_step_centred", "correlation")
        found = np.zeros((len(names), incident.size))
        if target is not None:
            sizes = self.contributions.size
            shares = (sizes / (sizes.sum(axis=1, keepdims=True) + 1e-300)).sum(axis=0)
            acting = (self.reaching & self.posterior.changed).any(axis=0).mean()
            stated = {target}
            while more := {a for a, b in incident.knowledge.required if b in stated} - stated:
                stated |= more
            found[0] = np.log1p(100 * acting * shares / max(len(sizes), 1))
            found[1], found[2, list(stated)] = self.p_reaches, 1
            for row, values, centred in ((3, after, False), (4, after, True), (5, before, True)):
                found[row] = np.arctanh(0.99 * np.abs(cosines(values, centred)[target]))
        stated_ends = {end for edge in incident.knowledge.required for end in edge}
        return dict(zip(names, found, strict=True)) | {
            "has_target": np.array(float(target is not None)),
            "is_target": incident.is_target * 1.0,
            "beyond_target": (size - size[incident.is_target].sum()) * (target is not None),
            "share_stated": np.array(len(stated_ends) / incident.size),
        }
