"""The target's change, split among the mechanisms that changed.

For each graph that was drawn, the changed rows are replayed with some mechanisms repaired. A
repaired one takes the baseline's residual of the same rank, and the others keep their own. What a
repair takes from the target is averaged over orders of repair, which gives its Shapley value.
"""

from dataclasses import dataclass, field
from itertools import chain

import numpy as np

from firstcause.changes.adaptation import CURVED, RESPONSE, SLACKS, curved
from firstcause.changes.fits import Mechanisms
from firstcause.changes.posterior import ChangePosterior
from firstcause.changes.signals import Signals
from firstcause.core.arrays import Floats, Indices, Mask
from firstcause.regression.families import sample_rows

_MOST_ROWS = 1000
_WEISZFELD_STEPS = 10
_INTERVAL = (0.025, 0.975)


@dataclass(frozen=True, eq=False)
class Contributions:
    """What each mechanism's change did to the target, on the signal's scale."""

    samples: Indices
    """The posterior's draws that were replayed."""
    mean: Floats
    """(sample, variable), as are the next two."""
    variance: Floats
    size: Floats
    """The root mean square over the rows, which also shows a fault that comes and goes."""
    net_size: Floats
    """For each sample, the same for all changes together."""


@dataclass(frozen=True, eq=False)
class _Step:
    """One signal in one draw. The first index of `slopes` and `noise` is whether it is repaired."""

    signal: int
    parents: list[int]
    mechanisms: Mechanisms
    coefficients: Floats
    slack: int
    """An index into `SLACKS`, which says what the `slopes` act on."""
    slopes: Floats
    noise: Floats


@dataclass(frozen=True, eq=False)
class _Replay:
    signals: Signals
    posterior: ChangePosterior
    values: Floats
    """(signal, row): the changed rows."""
    rng: np.random.Generator
    _usual: dict[tuple[int, int], tuple[Floats, Floats]] = field(default_factory=dict)

    def effects(self, sample: int, reaching: Mask, signal: int) -> dict[int, Floats]:
        """For each changed variable, its Shapley value in each row and then in the variance."""
        posterior, steps = self.posterior, {}
        order = np.argsort(posterior.keys[:, sample])
        for variable in order[reaching[order]].tolist():
            downstream = any(each in steps for each in posterior.parents(variable, sample))
            if downstream or posterior.changed[variable, sample]:
                steps[variable] = [self._step(sample, s) for s in self.signals.of(variable)]
        causes = [v for v in self.rng.permutation([*steps]) if posterior.changed[v, sample]]
        # One order of repair and its reverse. Row k of `repaired` has the first k repaired.
        forward = np.tri(len(causes) + 1, len(causes), -1, np.intp)
        repaired = np.vstack([forward, 1 - forward])
        state = np.empty((len(self.values), len(repaired), self.values.shape[1]))
        for step in chain(*steps.values()):
            needed = [*step.mechanisms.inputs, *step.parents]
            state[needed] = self.values[needed, None]
        for variable, own in steps.items():
            way = repaired[:, causes.index(variable)] if variable in causes else 0 * repaired[:, 0]
            for step in own:
                inputs = state[step.mechanisms.inputs].reshape(-1, state[0].size)
                usual = step.mechanisms.predict(inputs, step.coefficients).reshape(state[0].shape)
                state[step.signal] = usual + step.noise[way]
                if step.slopes.any():
                    parents = state[step.parents].reshape(-1, usual.size)
                    features = self._features(step.signal, step.parents, parents, step.slack)
                    features = features.reshape(-1, *usual.shape)
                    state[step.signal] += np.einsum("wi,iwr->wr", step.slopes[way], features)
        outcomes = np.column_stack([state[signal], state[signal].var(axis=1)])
        there, back = np.diff(outcomes.reshape(2, len(forward), -1), axis=1)
        return dict(zip(causes, (back - there) / 2, strict=True))

    def _step(self, sample: int, signal: int) -> _Step:
        signals, posterior, rng = self.signals, self.posterior, self.rng
        variable = int(signals.variable[signal])
        family, index = posterior.families[variable], signal - signals.starts[variable]
        chosen, changed = posterior.sets[variable, sample], posterior.changed[variable, sample]
        mechanisms, slack = family.mechanisms[index], posterior.slack[variable, sample]
        usual, root = self._baseline(signal, mechanisms, chosen)
        coefficients = mechanisms.coefficients[chosen] + root @ rng.standard_normal(len(root))
        predicted = mechanisms.predict(self.values[mechanisms.inputs], coefficients)
        residuals, parents = self.values[signal] - predicted, signals.of(*family.parents(chosen))
        slopes = np.zeros(len(parents))
        if slack:
            features = self._features(signal, parents, self.values[parents], slack)
            design = features - changed * features.mean(axis=1, keepdims=True)
            ridge = (usual.var() + 1e-6) / SLACKS[slack] ** 2 * np.eye(len(design))
            slopes = np.linalg.solve(design @ design.T + ridge, design @ residuals)
            residuals -= slopes @ features
        repair = residuals
        if changed:
            ranks = np.lexsort((rng.random(len(residuals)), residuals)).argsort()
            repair = usual[((ranks + 0.5) * len(usual) / len(ranks)).astype(np.intp)]
            error = family.level_error[chosen, index] * rng.standard_normal()
            repair = repair - repair.mean() + usual.mean() + error
        both, noise = (
            np.array([slopes, slopes * (slack != RESPONSE)]),
            np.array([residuals, repair]),
        )
        return _Step(signal, parents, mechanisms, coefficients, slack, both, noise)

    def _features(self, signal: int, parents: list[int], values: Floats, slack: int) -> Floats:
        if slack == RESPONSE:
            return values
        beyond = self.signals.beyond(parents, values, signal)
        return curved(beyond) if slack == CURVED else beyond

    def _baseline(self, signal: int, mechanisms: Mechanisms, chosen: int) -> tuple[Floats, Floats]:
        """The baseline's sorted residuals, and a root of the coefficients' covariance."""
        if (signal, chosen) not in self._usual:
            rows, values = self.signals.split(signal)[0], self.signals.values
            inputs = values[mechanisms.inputs][:, rows]
            fitted = mechanisms.predict(inputs, mechanisms.coefficients[chosen])
            residuals = np.sort(values[signal, rows] - fitted)
            sizes, axes = np.linalg.eigh(mechanisms.inverse[chosen])
            root = axes * np.sqrt(sizes.clip(0)) * (1 if mechanisms.classes else residuals.std())
            self._usual[signal, chosen] = residuals, root
        return self._usual[signal, chosen]


def attribute(
    signals: Signals,
    posterior: ChangePosterior,
    reaching: Mask,
    signal: int,
    most_draws: int,
    rng: np.random.Generator,
) -> Contributions:
    """Only draws in which some change is `reaching` the target's `signal` are used."""
    values = signals.values[:, signals.split(signal)[1]]
    replay = _Replay(signals, posterior, values[:, sample_rows(values.shape[1], _MOST_ROWS)], rng)
    samples = np.flatnonzero((reaching & posterior.changed).any(axis=0))
    samples = samples[::-1][:: max(-(-len(samples) // most_draws), 1)]
    found, net = np.zeros((3, len(samples), len(reaching))), np.zeros(len(samples))
    for index, sample in enumerate(samples.tolist()):
        effects = replay.effects(sample, reaching[:, sample], signal)
        table = np.array(list(effects.values()))
        rows = table[:, :-1]
        found[:, index, [*effects]] = rows.mean(1), table[:, -1], np.sqrt(np.mean(rows**2, axis=1))
        net[index] = np.sqrt(np.mean(rows.sum(axis=0) ** 2))
    return Contributions(samples, found[0], found[1], found[2], net)


def share_intervals(parts: Floats) -> Floats:
    """(variable, share or an end of its interval), from the `parts` of each draw.

    A ratio is wild where a draw's parts nearly cancel, so such a draw counts for less. The shares
    are the draws' geometric median, which adds up to 1 and blends no rival readings.
    """
    parts = parts[parts.sum(axis=1) != 0]
    ratios = parts / parts.sum(axis=1, keepdims=True)
    weights = np.maximum(np.abs(ratios).sum(axis=1), 2) ** -2
    share = np.average(ratios, axis=0, weights=weights)
    for _ in range(_WEISZFELD_STEPS):
        distances = np.linalg.norm(ratios - share, axis=1).clip(0.02)
        share = np.average(ratios, axis=0, weights=weights / distances)
    low, high = np.quantile(ratios, _INTERVAL, axis=0, weights=weights, method="inverted_cdf")
    return np.asarray(np.column_stack([share, np.minimum(low, share), np.maximum(high, share)]) + 0)
