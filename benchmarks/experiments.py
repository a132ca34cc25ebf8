"""How many batches it takes to reach the right parents, by the choice of what to move next.

    python -m benchmarks.experiments [--tables N] [--first-seed N]

Each run starts from one batch of a linear Gaussian system that does not settle the answer. Every
further batch shifts one column, which `discover` is told. No policy moves the target, or moves a
column again before all have had a turn.
"""

import argparse
from collections.abc import Callable
from dataclasses import dataclass
from itertools import count, islice

import numpy as np
import pandas as pd

import firstcause
from benchmarks.accuracy.markdown import table

COLUMNS = 10
ROWS = 300
SHIFT = 2.0
MOST_BATCHES = COLUMNS - 1
NAMES = [f"x{at}" for at in range(COLUMNS)]

Policy = Callable[[firstcause.Discovery, pd.DataFrame, np.random.Generator], list[str]]
"""The columns in the order in which it would move them."""


@dataclass(frozen=True, eq=False)
class System:
    weights: np.ndarray
    """(cause, effect)"""
    target: str

    @staticmethod
    def draw(seed: int) -> "System":
        rng, shape = np.random.default_rng(seed), (COLUMNS, COLUMNS)
        edges = np.triu(rng.random(shape) < 2.2 / (COLUMNS - 1), 1)
        edges[0, -1] |= not edges.any()
        order = rng.permutation(COLUMNS)
        weights = (edges * rng.uniform(0.5, 1.2, shape) * rng.choice([-1, 1], shape))[order][
            :, order
        ]
        return System(weights, NAMES[rng.choice(np.flatnonzero(weights.any(axis=0)))])

    def batch(self, number: int, moved: str | None, seed: int) -> pd.DataFrame:
        noise = np.random.default_rng([seed, number]).standard_normal((ROWS, COLUMNS))
        noise += SHIFT * (np.array(NAMES) == moved)
        values = noise @ np.linalg.inv(np.eye(COLUMNS) - self.weights)
        return pd.DataFrame(values, columns=NAMES).assign(batch=str(number))

    def is_answered_by(self, result: firstcause.Discovery) -> bool:
        parents = np.array(NAMES)[self.weights[:, NAMES.index(self.target)] != 0]
        return result.parents == sorted(parents) and not result.undecided


def at_random(result: firstcause.Discovery, _: pd.DataFrame, rng: np.random.Generator) -> list[str]:
    return rng.permutation(result.variables.index).tolist()


def most_correlated(result: firstcause.Discovery, frame: pd.DataFrame, _: object) -> list[str]:
    likeness = frame[result.variables.index].corrwith(frame[result.target]).abs()
    return likeness.sort_values(ascending=False).index.tolist()


def as_advised(
    result: firstcause.Discovery, frame: pd.DataFrame, rng: np.random.Generator
) -> list[str]:
    return [*result.experiments["column"], *at_random(result, frame, rng)]


POLICIES: dict[str, Policy] = {
    "`experiments`": as_advised,
    "The most correlated column": most_correlated,
    "A random column": at_random,
}


def batches_needed(seed: int, policy: Policy, most: int = MOST_BATCHES) -> int:
    """The batches added until the answer is right, or one more than `most` if it never is."""
    system, rng = System.draw(seed), np.random.default_rng([seed, COLUMNS])
    frame, moved = system.batch(0, None, seed), {}
    for added in range(most + 1):
        result = firstcause.discover(frame, system.target, "batch", "evidence", intervened=moved)
        if system.is_answered_by(result):
            return added
        if added < most:
            column = next(c for c in policy(result, frame, rng) if [c] not in moved.values())
            moved[str(added + 1)] = [column]
            frame = pd.concat([frame, system.batch(added + 1, column, seed)], ignore_index=True)
    return most + 1


def main() -> None:
    parser = argparse.ArgumentParser("python -m benchmarks.experiments", description=__doc__)
    parser.add_argument("--tables", type=int, default=40, metavar="N")
    parser.add_argument("--first-seed", type=int, default=1000, metavar="N")
    options = parser.parse_args()
    unsettled = (seed for seed in count(options.first_seed) if batches_needed(seed, at_random, 0))
    seeds, rows = list(islice(unsettled, options.tables)), []
    for title, policy in POLICIES.items():
        needed = np.array([batches_needed(seed, policy) for seed in seeds])
        error = needed.std(ddof=1) / np.sqrt(len(needed))
        figures = f"{needed.mean():.2f} ± {error:.2f}", f"{np.mean(needed == 1):.0%}"
        rows.append([title, *figures, str(np.sum(needed > MOST_BATCHES))])
    print(table(["Move next", "Batches added", "One was enough", "Never right"], rows))


if __name__ == "__main__":
    main()
