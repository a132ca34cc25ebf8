"""The target's change, split among the mechanisms that changed.

For each graph that was drawn, the changed rows are replayed with some mechanisms repaired. A
repaired one takes the baseline's residual of the same rank, and the others keep their own. What a
repair takes from the target is averaged over orders of repair, which gives its Shapley value.
"""

from dataclasses import dataclass, field

import numpy as np
from scipy.special import expit

from firstcause.changes.adaptation import SLACKS
from firstcause.changes.posterior import ChangePosterior
from firstcause.changes.signals import Signals
from firstcause.core.arrays import Floats, Mask
from firstcause.core.column import Column
from firstcause.core.table import Table
from firstcause.regression.mechanism import Mechanism, fit_mechanism, sample_rows
from firstcause.regression.regression import stack_regressors
from firstcause.regression.terms import evaluate

_MOST_ROWS = 1000
_MOST_DRAWS = 100
_INTERVAL = (0.025, 0.975)


@dataclass(frozen=True, eq=False)
class Contributions:
    """(draw, variable): what each mechanism's change did to the target, on the signal's scale."""

    mean: Floats
    variance: Floats
    size: Floats
    """The root mean square over the rows, which also shows a fault that comes and goes."""


@dataclass(frozen=True, eq=False)
class _Fitted:
    """One signal's mechanism in the baseline. Without causes it is a constant."""

    signal: int
    inputs: list[int]
    mechanism: Mechanism | None
    offset: float
    gain: float
    """With `offset`, what takes a probability to the signal's scale."""

    def predict(self, values: Floats, shake: Floats | None = None) -> Floats:
        """`values` is (input, row), and `shake` is added to the coefficients."""
        if self.mechanism is None:
            return np.zeros(values.shape[1])
        (equation,) = self.mechanism.equations.values()
        regressors = stack_regressors(evaluate(equation.terms, self.mechanism.bases, list(values)))
        score = (equation.regression.coefficients + (0 if shake is None else shake))[
            : len(regressors)
        ] @ regressors
        return self.offset + self.gain * (expit(score) if equation.regression.logistic else score)

    def draw_error(self, noise: float, rng: np.random.Generator) -> Floats | None:
        """A draw of the coefficients' error, given the residuals' standard deviation."""
        if self.mechanism is None:
            return None
        (regression,) = (each.regression for each in self.mechanism.equations.values())
        sizes, axes = np.linalg.eigh(regression.inverse_hessian)
        error = axes @ (np.sqrt(sizes.clip(0)) * rng.standard_normal(len(sizes)))
        return np.asarray(error if regression.logistic else error * noise / self.gain)


@dataclass(frozen=True, eq=False)
class _Step:
    """One signal in one draw. The first index of `slopes` and `noise` is whether it is repaired."""

    fitted: _Fitted
    shake: Floats | None
    in_range: bool
    """Whether `slopes` act on the inputs themselves, or only on what lies beyond their range."""
    slopes: Floats
    noise: Floats


@dataclass(frozen=True, eq=False)
class _Replay:
    signals: Signals
    posterior: ChangePosterior
    values: Floats
    """(signal, row): the changed rows."""
    rng: np.random.Generator
    _fits: dict[tuple[int, ...], tuple[_Fitted, Floats]] = field(default_factory=dict)

    def effects(self, sample: int, reaching: Mask, signal: int) -> dict[int, Floats]:
        """For each changed variable, its Shapley value in each row and then in the variance."""
        posterior, steps = self.posterior, {}
        for variable in np.argsort(posterior.keys[:, sample]).tolist():
            downstream = any(each in steps for each in posterior.parents(variable, sample))
            if reaching[variable] and (downstream or posterior.changed[variable, sample]):
                steps[variable] = [self._step(sample, s) for s in self.signals.of(variable)]
        causes = [
            each for each in self.rng.permutation([*steps]) if posterior.changed[each, sample]
        ]
        # One order of repair and its reverse. Row k of `repaired` has the first k repaired.
        forward = np.tri(len(causes) + 1, len(causes), -1, np.intp)
        repaired = np.vstack([forward, 1 - forward])
        state: dict[int, Floats] = {}
        shape = len(repaired), self.values.shape[1]
        for variable, own in steps.items():
            way = repaired[:, causes.index(variable)] if variable in causes else [0] * shape[0]
            for step in own:
                inputs = np.empty((len(step.fitted.inputs), *shape))
                for row, each in zip(inputs, step.fitted.inputs, strict=True):
                    row[:] = state.get(each, self.values[each])
                flat = inputs.reshape(len(inputs), shape[0] * shape[1])
                features = self._features(step.fitted, flat, step.in_range).reshape(inputs.shape)
                bent = np.einsum("wi,iwr->wr", step.slopes[way], features)
                usual = step.fitted.predict(flat, step.shake).reshape(shape)
                state[step.fitted.signal] = usual + bent + step.noise[way]
        outcomes = np.column_stack([state[signal], state[signal].var(axis=1)])
        there, back = np.diff(outcomes.reshape(2, len(forward), -1), axis=1)
        return dict(zip(causes, (back - there) / 2, strict=True))

    def _step(self, sample: int, signal: int) -> _Step:
        signals, posterior = self.signals, self.posterior
        variable = int(signals.variable[signal])
        changed, slack = posterior.changed[variable, sample], posterior.slack[variable, sample]
        fitted, usual = self._fit(signal, signals.of(*sorted(posterior.parents(variable, sample))))
        shake, inputs = fitted.draw_error(usual.std(), self.rng), self.values[fitted.inputs]
        residuals = self.values[signal] - fitted.predict(inputs, shake)
        in_range, slopes = slack == len(SLACKS) - 1, np.zeros(len(inputs))
        features = self._features(fitted, inputs, in_range)
        if slack:
            design = features - changed * features.mean(axis=1, keepdims=True)
            ridge = (usual.var() + 1e-6) / SLACKS[slack] ** 2 * np.eye(len(design))
            slopes = np.linalg.solve(design @ design.T + ridge, design @ residuals)
        residuals -= slopes @ features
        repair = residuals
        if changed:
            ranks = np.lexsort((self.rng.random(len(residuals)), residuals)).argsort()
            repair = usual[((ranks + 0.5) * len(usual) / len(ranks)).astype(np.intp)]
            errors = posterior.families[variable].level_error[posterior.sets[variable, sample]]
            error = errors[signals.of(variable).index(signal)] * self.rng.standard_normal()
            repair = repair - repair.mean() + usual.mean() + error
        both = np.array([slopes, slopes * (not in_range)])
        return _Step(fitted, shake, in_range, both, np.array([residuals, repair]))

    def _features(self, fitted: _Fitted, inputs: Floats, in_range: bool) -> Floats:
        return inputs if in_range else self.signals.beyond(fitted.inputs, inputs, fitted.signal)

    def _fit(self, signal: int, inputs: list[int]) -> tuple[_Fitted, Floats]:
        """The mechanism, and its residuals in the baseline from the least up."""
        if (signal, *inputs) not in self._fits:
            signals, (rows, _, batches) = self.signals, self.signals.split(signal)
            values = signals.values[:, rows]
            response = Column("", values[signal])
            if logistic := signals.is_logistic(signal):
                response = Column("", (values[signal] > 0).astype(np.int32), ("no", "yes"))
            names = tuple(map(str, batches.ids))
            table = Table((response,), batches.of_row.astype(np.int32), names)
            mechanism = fit_mechanism(table, "", [Column("", values[each]) for each in inputs])
            offset, gain = (mechanism.centre, mechanism.scale) if mechanism else (0.0, 1.0)
            if mechanism and logistic:
                offset, gain = values[signal].min(), np.ptp(values[signal])
                if "no" in mechanism.equations:
                    offset, gain = offset + gain, -gain
            fitted = _Fitted(signal, inputs, mechanism, offset, gain)
            residuals = np.sort(values[signal] - fitted.predict(values[inputs]))
            self._fits[signal, *inputs] = fitted, residuals
        return self._fits[signal, *inputs]


def attribute(
    signals: Signals,
    posterior: ChangePosterior,
    reaching: Mask,
    signal: int,
    rng: np.random.Generator,
) -> Contributions:
    """Only draws in which some change is `reaching` the target's `signal` are used."""
    values = signals.values[:, signals.split(signal)[1]]
    replay = _Replay(signals, posterior, values[:, sample_rows(values.shape[1], _MOST_ROWS)], rng)
    samples = np.flatnonzero((reaching & posterior.changed).any(axis=0))
    samples = samples[:: max(-(-len(samples) // _MOST_DRAWS), 1)]
    found = np.zeros((3, len(samples), len(reaching)))
    for place, sample in enumerate(samples.tolist()):
        for variable, effect in replay.effects(sample, reaching[:, sample], signal).items():
            rows = effect[:-1]
            found[:, place, variable] = rows.mean(), effect[-1], np.sqrt(np.mean(rows**2))
    return Contributions(*found)


def share_intervals(parts: Floats) -> Floats:
    """(variable, share or an end of its interval), from the `parts` of each draw.

    A ratio is wild where a draw's parts nearly cancel, so such a draw counts for less.
    """
    parts = parts[parts.sum(axis=1) != 0]
    ratios = parts / parts.sum(axis=1, keepdims=True)
    weights = np.abs(ratios).sum(axis=1) ** -2
    share = np.average(ratios, axis=0, weights=weights)
    low, high = np.quantile(ratios, _INTERVAL, axis=0, weights=weights, method="inverted_cdf")
    return np.asarray(np.column_stack([share, np.minimum(low, share), np.maximum(high, share)]) + 0)
