"""Software that goes wrong, as its monitoring records it: call graphs, and hosts with gauges."""

import numpy as np

from firstcause.core.arrays import Floats
from firstcause.research.incidents.scene import Scene


def _callees(scene: Scene, size: int, n_trees: int = 1) -> list[list[tuple[int, float]]]:
    """For each service, the later ones that it calls and how often. The first have no caller."""
    callees: list[list[tuple[int, float]]] = [[] for _ in range(size)]
    for callee in range(n_trees, size):
        # Early services fan out to many.
        for caller in {
            int(callee * scene.rng.random() ** 1.5) for _ in range(1 + scene.chance(0.2))
        }:
            callees[caller].append((callee, scene.between(0.1, 1.2)))
    return callees


def services(scene: Scene) -> None:
    """One metric for each service of a call graph: its latency, or its success rate."""
    rng, size, rows = scene.rng, int(scene.between(5, 26)), len(scene.late)
    n_trees = int(rng.integers(1, 4))
    callees, rates = _callees(scene, size, n_trees), scene.chance(0.4)
    load, day = scene.noise(rng.uniform(0.8, 0.99)), scene.between(0.003, 0.15) * scene.late
    below = {0: 1.0}
    for caller in range(size):
        for callee, calls in callees[caller] if caller in below else ():
            below[callee] = below.get(callee, 0) + below[caller] * calls
    root, p_other = int(rng.choice(list(below))), rng.uniform(0, 0.3) * (not scene.quiet)
    usual, extra = np.zeros((2, size, rows))
    for at in reversed(range(size)):
        if rates:
            requests, share = (
                int(scene.between(20, 2000)),
                scene.between(1e-5, 0.02) * scene.chance(0.5),
            )
            usual[at] = rng.binomial(requests, (share * scene.spikes()).clip(0, 1)) / requests
        else:
            wobble = scene.between(0.02, 0.4) * scene.noise(rng.uniform(0, 0.6), rng.uniform(3, 12))
            usual[at] = np.exp(rng.normal(0, 1.2) + wobble.clip(-3, 3) + rng.uniform(0, 0.1) * load)
            usual[at] *= np.exp(rng.normal() * day) * scene.spikes() ** scene.chance(0.3)
        # Other services run differently on the day: much so only where the front end cannot tell.
        if at not in (0, root) and scene.chance(p_other * (1 if at in below else 2.5)):
            scene.changed.add(f"s{at}")
            if at in below:
                usual[at] *= 1 + scene.late * rng.choice([-1, 1]) * rng.uniform(0.15, 0.5)
            elif rates:
                usual[at] += scene.late * rng.uniform(0.05, 1.5) * rng.lognormal(0, 0.3, rows)
            else:
                usual[at] *= np.exp(scene.late * rng.choice([-1, 1, 1]) * rng.uniform(0.3, 2))
        extra[at] = scene.envelope() * (at == root)
        for callee, calls in callees[at]:
            # A caller sees only a sample of its callee's requests.
            seen = calls * rng.lognormal(0, scene.between(0.02, 0.4), rows)
            usual[at] += seen * usual[callee] * (callee == root or scene.between(0.1, 1))
            extra[at] += seen * extra[callee]
            scene.edges.append((f"s{callee}", f"s{at}"))
    felt = scene.between(3, 30) * usual[0, : scene.n_baseline].std() / below[root]
    totals = usual + extra * (scene.between(0.02, 0.5) if rates else max(felt, usual[root].mean()))
    for at, values in enumerate(totals):
        scene.columns[f"s{at}"] = values
        # The same service as its clients or its platform see it.
        for copy in range(rng.choice(3, p=(0.4, 0.3, 0.3) if at == root else (0.7, 0.2, 0.1))):
            blur = rng.lognormal(0, scene.between(0.005, 0.5), rows)
            added = values.mean() * scene.between(0.01, 2) * scene.spikes() * (not rates)
            scene.columns[f"s{at}v{copy}"] = (values * scene.between(0.8, 4) + added) * blur
            scene.edges.append((f"s{at}", f"s{at}v{copy}"))
    flipped = rng.random(size) < 0.1
    for name, values in scene.columns.items():
        if rates:
            failed = values.clip(0, 1).round(4)
            reverse = flipped[int(name[1:].partition("v")[0])] and name != "s0"
            values = 100 * (failed if reverse else 1 - failed)
        gaps = rng.random(rows) < rng.beta(0.3, 3) * (name != "s0")
        scene.columns[name] = np.where(gaps, np.nan, values)
    scene.fault(f"s{root}")
    scene.target = "s0" if scene.chance(0.85) else None


def _gauge(scene: Scene, name: str, pause: float, p_restart: float) -> Floats:
    """Memory or disk in use: flat for long stretches, with steps that add up to a slow creep.

    `pause` rows pass unrecorded before the changed ones, in which time the process may restart.
    """
    rng, rows = scene.rng, len(scene.late)
    step, often, up = scene.between(2e-6, 2e-3), scene.between(5e-4, 0.2), rng.uniform(0.5, 1)
    steps = (
        (rng.random(rows) < often)
        * rng.lognormal(0, 1, rows)
        * np.where(rng.random(rows) < up, 1, -1)
    )
    jump = (
        np.tanh(20 * step * (often * pause * (2 * up - 1) + np.sqrt(often * pause) * rng.normal()))
        / 20
    )
    if pause and scene.chance(p_restart):
        jump = -scene.between(0.01, 1.6) if scene.chance(0.65) else scene.between(0.01, 0.35)
        scene.changed |= {name} if abs(jump) > 0.1 else set()
    jitter = scene.between(1e-4, 0.01) * scene.noise(rng.uniform(0.5, 0.95)) * scene.chance(0.3)
    return np.asarray(np.exp(step * steps.cumsum() + jump * scene.late + jitter))


def hosts(scene: Scene) -> None:
    """Several metrics for each service. A fault in one spills into the others."""
    rng, size = scene.rng, int(scene.rng.integers(2, 9))
    callees, memory = _callees(scene, size), rng.uniform(0.3, 0.95)
    pause = scene.between(30, 30_000) * scene.chance(0.65)
    p_restart = rng.uniform(0, 0.8) * (not scene.quiet)
    kind = str(
        rng.choice(
            ["cpu", "memory", "latency", "errors", "requests"], p=(0.27, 0.27, 0.2, 0.1, 0.16)
        )
    )
    root, strength = int(rng.integers(size)), scene.envelope()
    load = np.exp(scene.between(0.02, 0.3) * scene.noise(rng.uniform(0.8, 0.99)))

    def wobble(most: float) -> Floats:
        day = rng.normal(0, most / 4) * scene.late * (pause > 0)
        return np.asarray(np.exp(scene.between(most / 8, most) * (scene.noise(memory, 6) + day)))

    def spill(probability: float, low: float, high: float) -> Floats:
        return strength * scene.between(low, high) * scene.chance(probability)

    latencies: dict[int, Floats] = {}
    metrics: dict[str, tuple[str, Floats]] = {}
    for at in reversed(range(size)):
        requests = load * wobble(0.1)
        if at == root and kind == "requests":
            requests *= 1 + (spill(1, 0.7, 8) if scene.chance(0.5) else -spill(1, 0.6, 1))
        cpu = scene.between(0.05, 15) * requests ** rng.uniform(0.2, 1) * wobble(0.3)
        held = _gauge(scene, f"memory{at}", pause, p_restart)
        latency = scene.between(0.1, 10) * wobble(0.3) * scene.spikes() ** scene.chance(0.3)
        errors = 1.0 * rng.poisson(scene.between(0.01, 2) * scene.chance(0.4), len(load))
        if at == root and kind in ("cpu", "memory"):
            cpu += spill(1, 30, 100) if kind == "cpu" else spill(0.7, 10, 100)
            held += spill(1, 0.6, 30) if kind == "memory" else spill(0.7, 0.005, 1.2)
            latency *= 1 + spill(0.7, 0.05, 10)
            scene.edges.append((f"{kind}{at}", f"{'memory' if kind == 'cpu' else 'cpu'}{at}"))
        elif at == root and kind == "latency":
            latency *= 1 + spill(1, 2, 200)
            requests *= 1 - spill(0.5, 0.03, 0.4)
        elif at == root and kind == "errors":
            errors += rng.poisson(spill(1, 8, 200))
        latencies[at] = latency + sum(calls * latencies[other] for other, calls in callees[at])
        served = rng.poisson(scene.between(50, 5000) * requests) * 1.0
        own = {"cpu": cpu, "memory": held, "latency": latencies[at], "errors": errors}
        own |= {"requests": served.cumsum() if scene.chance(0.2) else served}
        own |= {"tail": latencies[at] * wobble(0.5) * scene.spikes()}
        metrics |= {f"{name}{at}": (name, values) for name, values in own.items()}
        links = ("requests", "cpu"), ("cpu", "latency"), ("memory", "latency"), ("latency", "tail")
        scene.edges += [(f"{a}{at}", f"{b}{at}") for a, b in links]
        scene.edges += [(f"latency{other}", f"latency{at}") for other, _ in callees[at]]
    scene.fault(f"{kind}{root}")
    if kind in ("cpu", "memory", "latency") and scene.chance(0.3):
        scene.target = "latency0"
    kept = {name: rng.choice([0, 0.4, 1, 1]) for name in ("latency", "errors", "requests", "tail")}
    for column, (name, values) in metrics.items():
        if column in (f"{kind}{root}", scene.target) or scene.chance(kept.get(name, 0.9)):
            scene.columns[column] = values
