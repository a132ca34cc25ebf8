"""`Scene`: one simulated incident, and the random parts from which a system builds it."""

from dataclasses import dataclass, field

import numpy as np
from scipy.signal import lfilter

from firstcause.core.arrays import Floats


@dataclass(eq=False)
class Scene:
    """One incident, built column by column. The changed rows are the last."""

    rng: np.random.Generator
    n_baseline: int
    n_changed: int
    quiet: bool
    """Whether there is no fault."""
    columns: dict[str, Floats] = field(default_factory=dict)
    labels: set[str] = field(default_factory=set)
    """The columns whose numbers are codes of classes."""
    edges: list[tuple[str, str]] = field(default_factory=list)
    changed: set[str] = field(default_factory=set)
    """The columns whose own mechanism changed by more than is routine, faulty or not."""
    blame: dict[str, float] = field(default_factory=dict)
    """How much of the incident each root cause accounts for, in any unit."""
    target: str | None = None

    @property
    def late(self) -> Floats:
        return np.repeat([0.0, 1.0], [self.n_baseline, self.n_changed])

    def chance(self, probability: float) -> bool:
        return bool(self.rng.random() < probability)

    def between(self, low: float, high: float) -> float:
        """Uniform on a log scale."""
        return float(low * (high / low) ** self.rng.random())

    def noise(self, memory: float = 0.0, tails: float = 30.0) -> Floats:
        """An autoregression of about unit variance, with Student's shocks."""
        shocks = self.rng.standard_t(tails, len(self.late) + 300)
        return np.asarray(lfilter([np.sqrt(1 - memory**2)], [1, -memory], shocks)[300:])

    def spikes(self) -> Floats:
        """Factors, which are one but for rare spikes."""
        rare = self.rng.random(len(self.late)) < self.between(1e-4, 0.02)
        return np.asarray(1 + rare * self.rng.lognormal(0, 1, len(rare)))

    def envelope(self) -> Floats:
        """A fault's strength in each row: a step, a ramp or a burst, which may start late."""
        rng, n = self.rng, self.n_changed
        start = rng.integers(n // 2 + 1) if self.chance(0.6 if n < 20 else 0.2) else 0
        rise = self.between(1, max(n / 2, 1.5))
        shape = np.clip((np.arange(n) - start + 1) / rise, 0, 1)
        if self.chance(0.5 if n < 20 else 0.15):
            shape[start + rng.integers(1, n + 1) + n // 5 :] = 0
        shape *= np.exp(rng.uniform(0, 0.5) * self.noise(0.7 * (n >= 20))[-n:])
        return np.concatenate([np.zeros(self.n_baseline), shape / shape.max()]) * (not self.quiet)

    def fault(self, name: str, size: float = 1.0) -> None:
        if not self.quiet:
            self.changed.add(name)
            self.blame[name] = size
