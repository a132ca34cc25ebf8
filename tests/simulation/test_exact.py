from collections import defaultdict
from itertools import product

import numpy as np
import pytest

from firstcause.core.errors import InputError
from firstcause.simulation.exact import conditionals
from firstcause.simulation.generate import simulate

CASES = [
    {"nodes": 5, "seed": 1, "environment_weights": [0.6, 0.3, 0.1]},
    {"nodes": 6, "states": 2, "seed": 2, "shift_share": 0.4, "target_shift": "one"},
    {"nodes": 4, "seed": 3, "target_parents": 0},
    {"graph": "a -> Y -> c, b -> c, d -> e, e -> f", "states": 2, "hidden": 2, "seed": 4},
]


def every_outcome(model):
    """(environment, values by node, probability), one product of table entries at a time."""
    sizes = [mechanism.tables.shape[-1] for mechanism in model.mechanisms]
    for environment, weight in enumerate(model.weights):
        for values in product(*map(range, sizes)):
            chance = weight
            for node, mechanism in enumerate(model.mechanisms):
                table = mechanism.tables[model.versions[environment, node]]
                chance *= table[tuple(values[n] for n in (*model.graph.parents[node], node))]
            yield environment, values, chance


@pytest.mark.parametrize("options", CASES)
def test_conditionals_equal_brute_force(options):
    model = simulate(rows=1, **options).model
    exact = conditionals(model)
    outcomes = list(every_outcome(model))
    parents = [node for node in model.graph.parents[model.target] if node in model.columns]
    # The boundary's answer is checked against conditioning on every predictor.
    for found, nodes, by_environment in (
        (exact.given_parents, parents, True),
        (exact.pooled, model.predictors, False),
        (exact.given_boundary, model.predictors, True),
    ):
        keys = [(e * by_environment, *(values[n] for n in nodes)) for e, values, _ in outcomes]
        mass = defaultdict(lambda: np.zeros(exact.joint.shape[-1]))
        for key, (_, values, chance) in zip(keys, outcomes, strict=True):
            mass[key][values[model.target]] += chance
        ours = [found[(e, *(values[n] for n in model.predictors))] for e, values, _ in outcomes]
        np.testing.assert_allclose(ours, [mass[key] / mass[key].sum() for key in keys])


def test_prompts_follow_the_exact_joint_and_the_weights():
    model = simulate(nodes=3, rows=1, seed=5, environment_weights=[3, 1]).model
    cells, environment = model.prompts(50_000, 2, np.random.default_rng(0))
    joint = conditionals(model).joint
    counts = np.zeros(joint.shape)
    np.add.at(counts, (environment.repeat(2), *cells.reshape(-1, 3).T), 1)
    np.testing.assert_allclose(counts / counts.sum(), joint, atol=0.005)
    np.testing.assert_allclose(joint.sum(axis=(1, 2, 3)), [0.75, 0.25])


@pytest.mark.parametrize("options", [{"kind": "linear"}, {"nodes": 40}])
def test_numeric_and_large_models_are_refused(options):
    with pytest.raises(InputError, match="Exact conditionals need"):
        conditionals(simulate(rows=1, **options).model)
