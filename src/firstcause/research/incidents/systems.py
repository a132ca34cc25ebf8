"""Systems that go wrong: services, hosts, plants and businesses.

Each draws its own habits too, so that no one of them can be relied on: how rows remember each
other, what else differs on the day, which columns are copies, and whether the graph is known.
"""

import numpy as np
from scipy.signal import lfilter
from scipy.special import softmax

from firstcause.core.arrays import Floats
from firstcause.research.incidents.scene import Scene
from firstcause.research.incidents.telemetry import hosts, services


def draw_scene(seed: int) -> Scene:
    rng = np.random.default_rng([seed, 1])
    systems = (services, 0.75), (hosts, 0.2), (_plant, 0.25), (_business, 0.0)
    system, few_rows = systems[rng.choice(4, p=(0.25, 0.2, 0.33, 0.22))]
    few = rng.random() < few_rows
    n_changed = rng.choice([1, 3, 5, 5, 5, 8, 12]) if few else rng.integers(20, 300)
    scene = Scene(rng, int(60 * 10 ** rng.random()), int(n_changed), rng.random() < 0.15)
    # In long records a small shift is real.
    if system in (_plant, _business) and not few and scene.chance(0.25):
        scene.n_baseline, scene.n_changed = (int(scene.between(300, 2500)) for _ in range(2))
    system(scene)
    return scene


def _business(scene: Scene) -> None:
    """A few labels and quantities in independent rows. A mix, a level or one segment changes."""
    rng, late = scene.rng, scene.late
    n_labels = int(rng.choice(4, p=(0.35, 0.35, 0.2, 0.1)))
    size = n_labels + int(rng.integers(2, 9))
    linked = np.triu(rng.random((size, size)) < rng.uniform(0.25, 0.6), 1)
    linked[:, :n_labels] = False
    slopes = linked * rng.uniform(0.3, 1.5, linked.shape) * rng.choice([-1, 1], linked.shape)
    target = int(rng.choice(np.arange(n_labels, size), p=softmax(linked.sum(axis=0)[n_labels:])))
    least = max(6 / np.sqrt(min(scene.n_changed, scene.n_baseline)), 0.15)
    versions, roots = [], set(rng.choice(size, rng.choice([1, 1, 2, 3, 4])).tolist())
    for at in range(size):
        if at < n_labels:
            odds = rng.normal(0, 0.5, int(scene.between(2, 40)) + 1)
            worth, tilt = rng.normal(size=(2, len(odds)))
            tilted = odds + (worth + tilt * rng.random()) * least * scene.between(0.7, 3)
            if scene.chance(0.3):  # The last class is new.
                odds[-1], tilted[-1] = -99, np.logaddexp.reduce(odds) + rng.uniform(-1.5, 0.5)
            usual, now = (rng.choice(len(odds), len(late), p=softmax(o)) for o in (odds, tilted))
            versions.append((np.array([usual, np.where(late, now, usual)]), worth))
        else:
            noise = scene.between(0.3, 1) * scene.noise(0, rng.choice([4, 30, 30]))
            shift = late * least * scene.between(1, 12) * rng.choice([-1, 1])
            if n_labels and scene.chance(0.2):
                inside = versions[0][0][0] == versions[0][0][0, -1]
                shift *= inside / np.sqrt(inside.mean())
            versions.append((np.array([noise, noise + shift]), np.zeros(0)))

    def run(faulty: set[int]) -> Floats:
        values = np.zeros((size, len(late)))
        for at, (own, worth) in enumerate(versions):
            chosen = own[int(at in faulty)]
            total = worth[chosen] if at < n_labels else slopes[:, at] @ values + chosen
            values[at] = (total - total[late == 0].mean()) / (total[late == 0].std() + 1e-9)
        return values

    roots, aimed = set() if scene.quiet else roots, scene.chance(0.75)
    values, normal = run(roots), run(set())
    for at in roots:
        moves = np.abs((run({at}) - normal)[:, late > 0].mean(axis=1))
        scene.fault(f"x{at}", (moves[target] if aimed else np.linalg.norm(moves)) / least)
    for at in range(size):
        height = scene.between(3, 300) * rng.choice([0, 1])
        codes = versions[at][0][int(at in roots)]
        scene.columns[f"x{at}"] = codes if at < n_labels else values[at] + height
    scene.labels = {f"x{at}" for at in range(n_labels)}
    scene.edges = [(f"x{a}", f"x{b}") for a, b in np.argwhere(linked).tolist()]
    scene.target = f"x{target}" if aimed else None


def _plant(scene: Scene) -> None:
    """A random graph of quantities and binary columns. In time, it has lags and control loops."""
    rng, size, in_time = scene.rng, int(scene.between(3, 30)), scene.chance(0.4)
    linked = np.triu(rng.random((size, size)) < rng.uniform(1.5, 4.5) / size, 1)
    slopes = linked * rng.uniform(0.3, 1.5, linked.shape) * rng.choice([-1, 1], linked.shape)
    bends = rng.uniform(-1, 1, linked.shape) * scene.chance(0.4)
    tails, hidden = rng.choice([4, 8, 30, 30]), scene.noise(0.9 * in_time) * scene.chance(0.3)
    own = [
        scene.between(0.2, 1) * scene.noise(rng.uniform(0, 0.98) * in_time, tails)
        + rng.normal(0, 0.3) * hidden
        for _ in range(size)
    ]
    lags = in_time * (rng.random(size) < 0.6) * (1 - 1 / (1 + 15 * rng.random(size) ** 2))
    controlled = in_time * (rng.random(size) < rng.uniform(0, 0.4))
    binary = ~controlled & (rng.random(size) < 0.3 * scene.chance(0.3))
    above = linked.astype(float)
    for _ in range(5):
        above = np.minimum(above + above @ above, 1)
    # A target is usually chosen for being an outcome.
    ends = (1 + above.sum(axis=0)) * np.where(linked.any(axis=1), 0.15, 1) * ~controlled + 1e-9
    target, aimed = int(rng.choice(size, p=ends / ends.sum())), scene.chance(0.6)
    sources = [*np.flatnonzero(above[:, target]).tolist() * 3, target] if aimed else range(size)
    roots = set(rng.choice(sources, rng.choice([1, 2, 3], p=(0.65, 0.2, 0.15))).tolist())
    roots |= set(rng.choice(size, rng.choice([0, 1, 2], p=(0.7, 0.2, 0.1))).tolist())
    faults = {}
    for at in roots:
        shape = scene.envelope() if in_time else scene.late * (not scene.quiet)
        amount = (
            scene.between(1, 6)
            * max(5 / np.sqrt(min(scene.n_changed, scene.n_baseline)), 0.5 * in_time)
            * (1 + 3 * scene.chance(0.2))
        )
        how = rng.choice(3, p=(0.7, 0.15, 0.15)) if scene.n_changed >= 20 else 0
        faults[at] = (
            how,
            shape * (amount * rng.choice([-1, 1]) if how == 0 else scene.between(1.2, 5)),
        )

    def run(faulty: set[int]) -> Floats:
        """The quantities, then what each one's controller does."""
        values = np.zeros((2 * size, len(scene.late)))
        for at in range(size):
            inputs, bend = values[:size][linked[:, at]], bends[linked[:, at], at, None]
            curved = inputs + bend * np.where(bend > 0, np.abs(inputs), inputs - np.tanh(inputs))
            pushed = lfilter([1 - lags[at]], [1, -lags[at]], slopes[linked[:, at], at] @ curved)
            usual = (total := pushed + own[at])[: scene.n_baseline]
            if at in faulty:
                how, amount = faults[at]
                total = (
                    total + amount * (usual.std(), own[at], pushed if inputs.size else own[at])[how]
                )
            total = (total - usual.mean()) / usual.std()
            if controlled[at]:
                values[size + at] = lfilter([0.2], [1, -0.8], total)
                total -= 0.9 * values[size + at]
            values[at] = 2.0 * (total > 0.5) - 0.6 if binary[at] else total
        return values

    values, normal = run(roots), run(set())
    for at in roots:
        moves = np.sqrt(np.mean((run({at}) - normal)[:, scene.n_baseline :] ** 2, axis=1))
        if moves[[at, size + at]].max() > 0.08:
            stake = moves[target] if aimed else np.linalg.norm(moves)
            scene.fault(f"x{at}", stake / (1 + controlled[at]))
            if controlled[at]:
                scene.fault(f"x{size + at}", stake / 2)
    for at in [*range(size), *(size + np.flatnonzero(controlled))]:
        error = scene.between(0.02, 0.6) * scene.noise() * (in_time or scene.chance(0.15))
        height = scene.between(3, 5000) * rng.choice([0, 1, 1])
        scene.columns[f"x{at}"] = (
            1.0 * (values[at] > 0) if at < size and binary[at] else values[at] + error + height
        )
    scene.edges = [(f"x{a}", f"x{b}") for a, b in np.argwhere(linked).tolist()]
    scene.edges += [(f"x{at}", f"x{size + at}") for at in np.flatnonzero(controlled)]
    scene.target = f"x{target}" if aimed else None
