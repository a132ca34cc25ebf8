"""The small networks that weigh the evidence, and their file.

`python -m firstcause.research.incidents` fits them on simulated incidents. Each is linear in its
standardised features, plus one hidden layer.
"""

import json
from collections.abc import Mapping
from dataclasses import dataclass
from functools import cache
from pathlib import Path

import numpy as np

from firstcause.core.arrays import Floats

SHIPPED = Path(__file__).with_name("weights.json")

Features = Mapping[str, Floats]
"""Arrays of one shape, or that broadcast to it."""


@dataclass(frozen=True, eq=False)
class Scorer:
    features: list[str]
    low: Floats
    high: Floats
    """With `low`, each feature's range in training. None is trusted beyond it."""
    centre: Floats
    scale: Floats
    hidden: Floats
    """(feature or constant, unit)"""
    output: Floats
    """(feature, constant or unit, output)"""

    def inputs(self, features: Features) -> Floats:
        """(..., feature or constant)"""
        stacked = np.stack(np.broadcast_arrays(*(features[name] for name in self.features)), -1)
        scores = (stacked.clip(self.low, self.high) - self.centre) / self.scale
        return np.concatenate([scores, np.ones_like(scores[..., :1])], -1)

    def __call__(self, features: Features) -> Floats:
        """(output, ...): log odds."""
        inputs = self.inputs(features)
        layers = np.concatenate([inputs, np.tanh(inputs @ self.hidden)], -1)
        return np.asarray(np.moveaxis(layers @ self.output, -1, 0))


Scorers = Mapping[str, Scorer]
"""`edge` is an edge's prior, `offer` chooses the parents to try, and `column` judges columns."""


@cache
def load_scorers(path: Path = SHIPPED) -> Scorers:
    stored = json.loads(path.read_text(encoding="utf-8"))["scorers"]
    return {
        name: Scorer(parts.pop("features"), **{key: np.array(each) for key, each in parts.items()})
        for name, parts in stored.items()
    }
