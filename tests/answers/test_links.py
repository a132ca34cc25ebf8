"""Which links get a size and what it holds fixed, given the probabilities."""

import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm

from firstcause.core.knowledge import Knowledge
from firstcause.discovery.answer import Variable
from firstcause.discovery.links import size_links
from firstcause.evidence.dataset.dataset import make_dataset
from firstcause.reading.load import load_table

ROWS = 800
PARENT, OPEN, CONSEQUENCE, CHILD, NONE = (
    ("parent", 0.9, 0.1, 1.0),
    ("undecided", 0.3, 0.3, 0.9),
    ("undecided", 0.3, 0.7, 1.0),
    ("child", 0.02, 0.98, 1.0),
    ("unrelated", 0.01, 0.01, 0.05),
)


@pytest.fixture
def rng():
    return np.random.default_rng(0)


def sizes(columns, roles, *, randomised=(), never=(), intervened=(), shifted=()):
    """`never` holds forbidden edges, and `intervened` the batches in which y was set."""
    table = load_table(pd.DataFrame(columns), batch="site" if "site" in columns else None)
    dataset = make_dataset(table, None, 0)
    at = {name: index for index, members in enumerate(dataset.members) for name in members}
    knowledge = Knowledge(
        randomised=frozenset(at[name] for name in randomised),
        forbidden=frozenset((at[cause], at[effect]) for cause, effect in never),
        intervened=frozenset((table.batch_names.index(name), at["y"]) for name in intervened),
    )
    variables = [
        Variable(name, role, p_parent=parent, p_child=child, p_linked=linked)
        for name, (role, parent, child, linked) in roles.items()
    ]
    estimates = size_links(table, "y", variables, dataset, knowledge, shifted=shifted)
    return {effect.parent: effect.size for effect in estimates.effects}, estimates


def test_open_links_are_sized_together_and_consequences_are_never_held_fixed(rng):
    a, idle = rng.normal(size=(2, ROWS))
    b = rng.normal(a)
    y = rng.normal(a + b)
    columns = {"a": a, "b": b, "idle": idle, "y": y, "c": rng.normal(y), "d": rng.normal(y)}
    found, _ = sizes(columns, {"a": PARENT, "b": OPEN, "idle": NONE, "c": CONSEQUENCE, "d": CHILD})
    _, *together = sm.OLS(y, sm.add_constant(np.column_stack([a, b]))).fit().params
    last = sm.OLS(y, sm.add_constant(np.column_stack([a, b, columns["c"]]))).fit().params[-1]
    assert found == pytest.approx(dict(zip("abc", [*together, last], strict=True)), rel=1e-4)


def test_a_column_that_cannot_be_a_cause_gets_no_size(rng):
    a, b = rng.normal(size=(2, ROWS))
    columns = {"a": a, "b": b, "y": rng.normal(a + b)}
    assert list(sizes(columns, {"a": OPEN, "b": OPEN}, never=[("b", "y")])[0]) == ["a"]


def test_a_randomised_column_always_gets_its_total_effect(rng):
    dose, age = rng.normal(size=(2, ROWS))
    step = rng.normal(dose)
    columns = {"dose": dose, "age": age, "step": step, "y": rng.normal(step + 3 * age)}
    roles = {"dose": NONE, "age": PARENT, "step": PARENT}
    never = [(name, "age") for name in ("dose", "step", "y")]
    found, estimates = sizes(columns, roles, randomised=["dose"], never=never)
    assert found["dose"] == pytest.approx(1, abs=0.15)
    assert set(estimates.held["dose"]) == {"dose", "age"}
    # Through the mediator, dose could still reach age.
    assert sizes(columns, roles, randomised=["dose"], never=never[:1])[1].held["dose"] == ["dose"]


def test_a_change_score_is_never_held_fixed(rng):
    before, hours = rng.normal(50, 8, (2, ROWS)).round(1)
    y = rng.normal(0.6 * before + 0.5 * hours, 3).round(1)
    columns = {"before": before, "hours": hours, "change": y - before, "y": y}
    found, _ = sizes(columns, dict.fromkeys(list(columns)[:3], OPEN), never=[("y", "before")])
    assert found == pytest.approx({"before": 0.6, "hours": 0.5}, abs=0.04)


def test_the_parts_of_a_total_are_held_fixed(rng):
    a = rng.normal(size=ROWS)
    b = rng.normal(a)
    found, _ = sizes({"a": a, "b": b, "y": a + b}, {"a": PARENT, "b": PARENT})
    assert found == pytest.approx({"a": 1, "b": 1})


@pytest.mark.parametrize(
    ("slope", "known", "left_out"),
    [
        (0, {"shifted": ["d"]}, ["d"]),
        (1, {"shifted": ["d"]}, []),
        (2, {"shifted": ["d"]}, []),
        (0, {"shifted": ["d"], "randomised": ["x"]}, []),
        (1, {"intervened": ["d"]}, ["d"]),
    ],
)
def test_a_batch_is_left_out_only_if_set_by_hand(rng, slope, known, left_out):
    site, x = np.repeat(list("abcd"), ROWS // 4), rng.normal(size=ROWS)
    y = rng.normal(np.where(site == "d", slope * x + 5, 2 * x))
    found, estimates = sizes({"site": site, "x": x, "y": y}, {"x": PARENT}, **known)
    assert estimates.left_out == left_out
    assert found["x"] == pytest.approx(2 if left_out else (6 + slope) / 4, abs=0.15)
