from dataclasses import fields, replace

import numpy as np
import pytest
from sklearn.metrics import mutual_info_score

from firstcause.core.errors import InputError
from firstcause.models.disentangled import construct
from firstcause.research import trees
from firstcause.research.store import Store
from firstcause.research.trees import STUDIES, dynamical, gradient, information
from firstcause.simulation.sequences import LinearTask, MarkovTask, draw_contexts, parent_loss

TINY = {
    "states": 3,
    "length": 4,
    "steps": 3,
    "contexts": 4,
    "seeds": 1,
    "tests": 20,
    "kernels": 3,
    "attention_kernels": 1,
    "queries": 50,
    "tables": 1,
    "test_examples": (1, 3),
}
NEED_NO_LONG_RUN = {
    "tree-shift",
    "tree-information",
    "tree-likelihood",
    "tree-construction-attention",
    "tree-quadratic-constructed",
}


@pytest.fixture(scope="module")
def store(tmp_path_factory):
    return Store(tmp_path_factory.mktemp("runs"))


def tiny_run(study, store, **changes):
    examples = (2,) if type(getattr(study.default, "examples", 0)) is tuple else 2
    sizes = {**TINY, "examples": examples, **changes}
    own = {field.name: sizes[field.name] for field in fields(study.default) if field.name in sizes}
    return study.run(replace(study.default, **own), store)


@pytest.mark.parametrize("name", ["mechanism", "loss", "generalisation", "invariance"])
def test_a_model_that_learns_nothing_passes_no_claim_about_training(name, store, monkeypatch):
    module = getattr(trees, name)
    monkeypatch.setattr(module, "_PAPER_STEPS" if name == "invariance" else "ENOUGH_STEPS", 0)
    found = tiny_run(module.STUDY, store, rate=0.0, free_rate=0.0, random_rate=0.0)
    verdicts = {claim.verdict for claim in found.claims if claim.id not in NEED_NO_LONG_RUN}
    assert verdicts - {"untested"} == {"fails"}


@pytest.mark.parametrize("study", STUDIES, ids=lambda study: study.name)
def test_a_tiny_run_judges_only_what_it_can(study, store):
    findings = tiny_run(study, store)
    assert findings.claims
    for claim in findings.claims:
        expected = "holds" if claim.id in NEED_NO_LONG_RUN else "untested"
        assert claim.verdict == expected, claim
        assert "nan" not in claim.measured
    assert all(len(table) for table in findings.tables.values())
    assert all(figure.axes for figure in findings.figures.values())


def test_sizes_without_a_choice_of_parent_are_refused():
    with pytest.raises(InputError, match="length of 3"):
        replace(STUDIES[0].default, length=2)


def test_information_measures_match_known_values():
    counts = np.array([[5, 1, 2], [1, 7, 3]])
    expected = mutual_info_score(None, None, contingency=counts)
    assert information.mutual_information(counts / counts.sum()) == pytest.approx(expected)
    # A fair bit, flipped with probability 0.1: χ² is (1 - 0.2)², and Dobrushin's coefficient 0.8.
    flips = np.array([[0.9, 0.1], [0.1, 0.9]])
    assert information.chi_squared_information(flips / 2) == pytest.approx(0.64)
    assert information.contraction(MarkovTask(flips)) == pytest.approx(0.8)


def test_the_first_gradient_matches_its_formula():
    rng = np.random.default_rng(0)
    task = MarkovTask.random(rng, 3)
    drawn = draw_contexts(task, rng, 1, 1, 4, 50)
    model = construct(1, 4, np.zeros((3, 3)), np.log(task.kernel), beta=0.0)
    slope = np.asarray(gradient.score_gradient(model, drawn.examples[0], drawn.queries[0]))
    x = drawn.queries[0].argmax(axis=-1)
    chances = task.kernel[x[:, :3], x[:, 3:]]
    formula = (chances / chances.mean(axis=1, keepdims=True)).mean(axis=0) - 1
    assert -3 * slope[3, :3] == pytest.approx(formula, abs=1e-5)


def test_the_bilinear_floor_is_the_least_over_a_grid():
    rng = np.random.default_rng(1)
    test = draw_contexts(LinearTask.random(rng, 1, 0.8), rng, 200, 3, 5)
    products = np.einsum("clh,clj->chj", test.examples[..., 0], test.examples[..., 0])
    least = min(parent_loss(w * products, test.parents) for w in np.linspace(-3, 3, 301))
    assert dynamical.least_bilinear_loss(test) == pytest.approx(least, abs=1e-4)
