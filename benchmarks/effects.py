"""Coverage, bias and speed of the effects, given the true parents.

    python -m benchmarks.effects [--runs 400] [--first-seed 20000] [--only NAME ...] [--speed]

In each scenario the truth is the mean derivative in x of the true mean of y, over the rows drawn.
The other parents are z, which is correlated with x, and three categories. No batch is declared as
changed. The settings were tuned on seeds below 20,000.
"""

import argparse
import time
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from scipy.special import expit

from firstcause.core.arrays import Floats
from firstcause.core.column import Column
from firstcause.core.table import Table
from firstcause.discovery.effects import Estimates, estimate_sizes

Noise = Callable[[np.random.Generator, Floats], Floats]


def _normal(rng: np.random.Generator, mean: Floats) -> Floats:
    return rng.normal(mean)


def _coin(rng: np.random.Generator, mean: Floats) -> Floats:
    return (rng.random(len(mean)) < mean).astype(float)


def _counts(rng: np.random.Generator, mean: Floats) -> Floats:
    return rng.poisson(mean).astype(float)


@dataclass(frozen=True)
class Scenario:
    """The mean of y is link(0.5 curve(x) + 0.3 z + the category's effect + the batch's offset)."""

    noise: Noise = _normal
    link: Callable[[Floats], Floats] = np.asarray
    curve: Callable[[Floats], Floats] = np.asarray
    rows: int = 1000
    batches: int = 5
    offsets: float = 0.0
    """Their standard deviation. They follow the batch's mean of x, if x varies within batches."""
    x: str = "normal"
    typo: str = ""


SCENARIOS = {
    "linear": Scenario(),
    "60 rows": Scenario(rows=60, batches=3),
    "curved": Scenario(curve=lambda x: 3 * np.tanh(x) + x**2 / 2),
    "curved, uniform x": Scenario(curve=lambda x: 3 * np.tanh(x), x="uniform"),
    "skewed x": Scenario(x="lognormal"),
    "ordered x": Scenario(x="ordered"),
    "batch offsets": Scenario(offsets=1),
    "250 batches of 4, offsets": Scenario(offsets=1, batches=250),
    "x constant in 6 batches, offsets": Scenario(offsets=0.5, batches=6, x="batch"),
    "x constant in 30 batches, offsets": Scenario(offsets=0.5, batches=30, x="batch"),
    "growing noise": Scenario(lambda rng, mean: rng.normal(mean, np.exp(mean / 2))),
    "heavy tails (t, 2 df)": Scenario(lambda rng, mean: mean + rng.standard_t(2, len(mean))),
    "skewed noise": Scenario(lambda rng, mean: mean + rng.lognormal(size=len(mean))),
    "lognormal": Scenario(lambda rng, mean: mean * rng.lognormal(-0.5, 1, len(mean)), np.exp),
    "counts": Scenario(_counts, np.exp),
    "counts, offsets": Scenario(_counts, np.exp, offsets=0.5),
    "overdispersed counts": Scenario(lambda rng, mean: _counts(rng, rng.gamma(1, mean)), np.exp),
    "zero-inflated counts": Scenario(
        lambda rng, mean: _counts(rng, 2 * mean) * rng.integers(2, size=len(mean)), np.exp
    ),
    "pass or fail": Scenario(_coin, lambda score: expit(2 * score - 2)),
    "pass or fail, 3% fail": Scenario(_coin, lambda score: expit(score - 4)),
    "pass or fail, offsets": Scenario(_coin, lambda score: expit(score - 2), offsets=1),
    "pass or fail, 250 batches of 4, offsets": Scenario(
        _coin, lambda score: expit(score - 2), offsets=1, batches=250
    ),
    "pass or fail, x constant in 12 batches": Scenario(
        _coin, lambda score: expit(score - 2), offsets=0.5, batches=12, x="batch"
    ),
    "one typo in x": Scenario(typo="x"),
    "one typo in y": Scenario(typo="y"),
    "pass or fail, one typo in x": Scenario(_coin, lambda score: expit(2 * score - 2), typo="x"),
}


def draw(scenario: Scenario, seed: int) -> tuple[Table, float]:
    """A table, and the true effect of x."""
    rng, n_rows = np.random.default_rng(seed), scenario.rows
    batch = (np.arange(n_rows) * scenario.batches // n_rows).astype(np.int32)
    shift, other, own = rng.normal(size=(3, scenario.batches))[:, batch]
    normal = 0.7 * shift + rng.normal(size=n_rows)
    x = {
        "normal": lambda: normal,
        "uniform": lambda: 0.7 * shift + rng.uniform(-2, 2, n_rows),
        "lognormal": lambda: np.exp(normal),
        "ordered": lambda: np.clip(np.rint(normal + 3), 0, 6),
        "batch": lambda: shift,
    }[scenario.x]()
    z, kind = 0.5 * (normal + other) + rng.normal(size=n_rows), rng.integers(3, size=n_rows)
    offset = scenario.offsets * (own if scenario.x == "batch" else 0.6 * shift + 0.8 * own)

    def mean(x: Floats) -> Floats:
        return scenario.link(0.5 * scenario.curve(x) + 0.3 * z + 0.3 * (kind - 1) + offset)

    truth = float(np.mean(mean(x + 1e-5) - mean(x - 1e-5)) / 2e-5)
    y = scenario.noise(rng, mean(x))
    if scenario.typo:
        {"x": x, "y": y}[scenario.typo][rng.integers(n_rows)] += rng.choice([-30, 30, 100])
    columns = (
        Column("x", x.astype(np.int32), tuple("0123456"), tuple(map(float, range(7))))
        if scenario.x == "ordered"
        else Column("x", x),
        Column("z", z),
        Column("kind", kind.astype(np.int32), ("a", "b", "c")),
        Column("y", y.astype(np.int32), ("pass", "fail"))
        if scenario.noise is _coin
        else Column("y", y),
    )
    return Table(columns, batch, tuple(map(str, range(scenario.batches)))), truth


def estimate(table: Table) -> Estimates:
    return estimate_sizes(table, "y", dict.fromkeys(("x", "z", "kind"), ("x", "z", "kind")))


def measure(scenario: Scenario, seeds: range) -> list[float]:
    """Coverage, the mean error as a share of the truth, and the share of runs with outliers."""
    runs = []
    for seed in seeds:
        table, truth = draw(scenario, seed)
        estimates = estimate(table)
        effect = estimates.effects[0]
        truth *= -1 if effect.outcome == "pass" else 1
        warned = any("leave out data row" in warning for warning in estimates.warnings)
        runs.append([effect.low <= truth <= effect.high, effect.size / truth - 1, warned])
    return list(np.mean(runs, axis=0))


def print_speed() -> None:
    print("| Target | Rows | CPU ms |\n|---|---|---|")
    for name in ("linear", "pass or fail"):
        for rows, repeats in ((5000, 20), (1_000_000, 2)):
            scenario = SCENARIOS[name]
            table, _ = draw(Scenario(scenario.noise, scenario.link, rows=rows), 0)
            times = []
            for _ in range(repeats):
                start = time.process_time()
                estimate(table)
                times.append(time.process_time() - start)
            print(f"| {name} | {rows:,} | {1000 * min(times):,.1f} |")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--runs", type=int, default=400)
    parser.add_argument("--first-seed", type=int, default=20_000)
    parser.add_argument("--only", nargs="+", choices=SCENARIOS, default=SCENARIOS, metavar="NAME")
    parser.add_argument("--speed", action="store_true")
    arguments = parser.parse_args()
    if arguments.speed:
        print_speed()
        return
    seeds = range(arguments.first_seed, arguments.first_seed + arguments.runs)
    print("| Scenario | Coverage | Bias | Runs that leave out rows |\n|---|---|---|---|")
    for name in arguments.only:
        coverage, bias, warned = measure(SCENARIOS[name], seeds)
        print(f"| {name} | {coverage:.1%} | {bias:+.1%} | {warned:.0%} |", flush=True)


if __name__ == "__main__":
    main()
