"""The pretrained pair transformer that ships with the package, and its file."""

import json
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import Any

import numpy as np
from safetensors import safe_open
from safetensors.numpy import save_file

from firstcause.core.arrays import Floats
from firstcause.core.files import atomic_path
from firstcause.models.pair import Weights

SHIPPED = Path(__file__).with_name("weights.safetensors")


@dataclass(frozen=True, eq=False)
class Network:
    weights: Weights
    exemplars: Floats
    """(exemplar, token): node tokens from the prior, each divided by `spreads`."""
    spreads: Floats
    probe: Floats
    """The tokens of a fixed table at the time of training, which show if they have drifted."""
    about: dict[str, Any]
    """How it was trained, and the `unusual_distance` that few nodes of the prior exceed."""

    def departures(self, nodes: Floats) -> Floats:
        """(node, token): how far each node's tokens lie from those of the nearest exemplar."""
        scaled, exemplars = nodes / self.spreads, self.exemplars.astype(np.float32)
        nearest = ((exemplars**2).sum(axis=1) - 2 * scaled @ exemplars.T).argmin(axis=1)
        return np.asarray(scaled - exemplars[nearest])

    def save(self, path: Path) -> None:
        arrays = {f"weights/{name}": values for name, values in self.weights.items()}
        arrays |= {"exemplars": self.exemplars, "spreads": self.spreads, "probe": self.probe}
        with atomic_path(path) as scratch:
            save_file(arrays, scratch, {"about": json.dumps(self.about)})


@cache
def load_network(path: Path = SHIPPED) -> Network:
    with safe_open(path, "numpy") as file:
        arrays = {key: file.get_tensor(key) for key in file.keys()}  # noqa: SIM118 (not a dict)
        about = json.loads(file.metadata()["about"])
    weights = {key.split("/")[1]: values for key, values in arrays.items() if "/" in key}
    return Network(weights, arrays["exemplars"], arrays["spreads"], arrays["probe"], about)
