"""A slow service somewhere in a random call graph, seen in five rows of latencies.

Most links are too weak to show in normal traffic, an unrecorded load moves every service, the fault
spans only some of the rows, and a few unrelated services run at another level on that day.
"""

import networkx
import numpy as np
import pandas as pd
from scipy.signal import lfilter

from benchmarks.explain.incident import Incident

_BASELINE, _CHANGED = 600, 5


def draw_services(seed: int, told: bool = False) -> Incident:
    rng = np.random.default_rng(seed)
    size, rows = (12, 20, 30, 40)[seed % 4], _BASELINE + _CHANGED
    # Service 0 is the front end. Edges run from the service that is called to its caller.
    graph = networkx.DiGraph()
    for callee in range(1, size):
        for caller in rng.integers(0, callee, 1 + (rng.random() < 0.25)).tolist():
            graph.add_edge(callee, caller, calls=rng.uniform(0.2, 1))
    load = lfilter([0.2], [1, -0.98], rng.normal(size=rows + 200))[200:]
    noise = rng.standard_t(5, (size, rows)) * rng.uniform(0.05, 0.3, (size, 1))
    own = np.exp(rng.normal(3, 1, (size, 1)) + noise + rng.uniform(0, 0.1, (size, 1)) * load)
    own[rng.choice(size, 2, replace=False), _BASELINE:] *= rng.uniform(0.7, 1.4, (2, 1))
    # A caller sees only a sample of its callee's requests.
    sampled = {edge: rng.lognormal(0, 0.05, rows) for edge in graph.edges}

    def run(latencies: np.ndarray) -> np.ndarray:
        for callee, caller, calls in sorted(graph.edges(data="calls"), reverse=True):
            latencies[caller] += calls * latencies[callee] * sampled[callee, caller]
        return latencies

    root, delay = int(rng.integers(1, size)), np.zeros((size, rows))
    delay[root, -4:-1] = rng.uniform(0.3, 1, 3)
    normal, slowed = run(own.copy()), run(delay)
    values = normal + slowed * rng.uniform(4, 12) * normal[0].std() / slowed[0].max()
    values[rng.random(values.shape) < rng.beta(0.3, 3, (size, 1))] = np.nan
    names = [f"service_{at}" for at in rng.permutation(size)]
    frame = pd.DataFrame(values.T, columns=names).sort_index(axis=1)
    frame["period"] = ["normal"] * _BASELINE + ["incident"] * _CHANGED
    edges = [(names[a], names[b]) for a, b in graph.edges]
    return Incident(f"seed {seed}", frame, names[0], [names[root]], edges, told=told)
