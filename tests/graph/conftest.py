import numpy as np
import pytest

import firstcause
from firstcause.api.discoveries import Discoveries
from firstcause.discovery.answer import Variable
from firstcause.discovery.roles import NAMED, POSSIBLE


def answer(target, variables):
    return firstcause.Discovery.from_dict(
        {
            "target": target,
            "parents": [variable.name for variable in variables if variable.role == "parent"],
            "variables": list(map(vars, variables)),
            "dynamics": None,
            **{key: {} for key in ("shifts", "set_aside", "batches", "settings")},
            **{key: [] for key in ("markov_boundary", "target_shifts_in", "indistinguishable")},
            **{key: [] for key in ("advice", "warnings", "notes", "effects", "edges")},
        }
    )


@pytest.fixture(scope="session")
def made_up():
    """Results in which each target gives its causes the `claims`, keyed by (cause, effect)."""

    def build(claims, targets=None, assumed=(), measured=True):
        names = list(dict.fromkeys([*(end for pair in claims for end in pair), *(targets or ())]))

        def variable(name, target):
            parent, child = claims.get((name, target), 0.0), claims.get((target, name), 0.0)
            role = "undecided" if parent >= POSSIBLE else "child" if child > 0.5 else "unrelated"
            chances = (parent, child) if measured else ()
            role = "parent" if parent >= NAMED else role
            return Variable(name, role, *chances, assumed=(name, target) in assumed)

        return Discoveries(
            {t: answer(t, [variable(n, t) for n in names if n != t]) for t in targets or names}
        )

    return build


@pytest.fixture(scope="session")
def random_claims():
    """Claims that take no account of each other, so they hold contradictions and cycles."""

    def draw(columns, count, seed, decimals=3):
        random = np.random.default_rng(seed)
        pairs = (random.choice(columns, 2, replace=False) for _ in range(count))
        return {(f"c{a}", f"c{b}"): round(random.beta(2, 0.5), decimals) for a, b in pairs}

    return draw
