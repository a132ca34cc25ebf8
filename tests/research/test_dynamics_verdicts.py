"""Each rule is given made-up runs that bear the paper out, and runs that do not."""

from dataclasses import replace
from functools import cache

import numpy as np
import pandas as pd
import pytest

from firstcause.research.dynamics import embeddings, gradients, headline, optimum, pairs
from firstcause.research.dynamics.flat_runs import FlatRun
from firstcause.research.dynamics.hitting_times import hitting_times
from firstcause.research.dynamics.losses import losses
from firstcause.research.dynamics.phases import phases
from firstcause.research.dynamics.problem import CausalProblem, set_exam
from firstcause.research.dynamics.rules import Phases, by_seeds, find_phases
from firstcause.research.dynamics.settings import Paired

STEPS = pd.Index([0, 10, 20, 30, 40, 50], name="step")
SETTINGS = Paired()
STUDIES = phases, hitting_times, embeddings.embeddings, gradients.gradients, optimum.optimum, losses


@cache
def made_up(learns):
    (problem,) = SETTINGS.problems(1)
    simulation = problem.simulation()
    exam = set_exam(simulation.model, 200, 8, 4, 0)
    least = exam.expected_loss(exam.boundary)
    boundary = np.array([0.9, 0.3, 0.15, 0.07, 0.02, 0.0] if learns else [0.9] * 6)
    tests = {
        "kl_parents": [0.3, 0.05, 0.01, 0.08, 0.12, 0.15] if learns else [0.3] * 6,
        "kl_pooled": [0.35, 0.2, 0.08, 0.01, 0.04, 0.06] if learns else [0.35] * 6,
        "kl_boundary": boundary,
        "kl_worst_environment": boundary,
        "test_loss": least + boundary,
        "alpha": [0, 0.01, 0.05, 0.3, 0.7, 1] if learns else [0.0] * 6,
    }
    rises = (
        {"X0": 5, "X1": 40, "X2": 8, "X3": 30} if learns else {"X0": 9, "X1": 0, "X2": 9, "X3": 3}
    )
    norms = pd.DataFrame({name: 1.0 * (np.arange(51) >= step) for name, step in rises.items()})
    return FlatRun(
        problem,
        simulation.truth,
        exam,
        model=None,
        losses=np.interp(np.arange(50), STEPS, least + boundary),
        norms=norms.rename_axis("step"),
        tests=pd.DataFrame(tests, STEPS),
        gradients=pd.DataFrame({name: 1 / (1 + step) for name, step in rises.items()}, STEPS),
    )


def references(run):
    return pd.DataFrame([run.exam.reference_losses()])


def verdicts(monkeypatch, run_of, settings=SETTINGS):
    """`run_of(seed, positions)` gives each run."""

    def runs(store, problems, settings, positions=True):
        return [replace(run_of(each.seed, positions), problem=each) for each in problems]

    monkeypatch.setattr("firstcause.research.dynamics.losses._references", references)
    for module in (pairs, embeddings, gradients, optimum):
        monkeypatch.setattr(module, "flat_runs", runs)
    return {claim.id: claim.verdict for study in STUDIES for claim in study(settings, None).claims}


@pytest.mark.parametrize(("as_in_the_paper", "verdict"), [(True, "holds"), (False, "fails")])
def test_every_claim_can_hold_and_can_fail(monkeypatch, as_in_the_paper, verdict):
    found = verdicts(monkeypatch, lambda _, positions: made_up(positions == as_in_the_paper))
    assert len(found) == 13
    assert found == dict.fromkeys(found, verdict)


def test_a_short_run_does_not_judge_what_more_steps_could_change(monkeypatch):
    short = replace(SETTINGS, steps=50)
    good = verdicts(monkeypatch, lambda _, positions: made_up(positions), short)
    bad = verdicts(monkeypatch, lambda _, positions: made_up(not positions), short)
    assert {name for name in good if good[name] != "holds"} == {
        "no-positions",
        "plateau",
        "alpha-grows",
    }
    assert bad["phase-two"] == bad["optimum"] == bad["parent-gradients"] == "untested"
    assert bad["no-positions"] == bad["hitting-times"] == "fails"


def test_phases_are_read_from_the_divergences():
    assert find_phases(made_up(True)) == Phases(10, 20, 30, 30)
    assert find_phases(made_up(False)) == Phases(None, 0, None, None)


def test_the_share_of_seeds_sets_the_verdict():
    found = [by_seeds(seed < good for seed in range(10)) for good in (8, 7, 5, 4)]
    assert found == ["holds", "partly", "partly", "fails"]


def test_a_model_that_only_learns_the_pooled_law_shows_no_phases(monkeypatch):
    run = made_up(True)
    exam = run.exam
    path = [(1 - share) / 3 + share * exam.pooled for share in (0, 0.5, 0.9, 1, 1, 1)]
    tests = pd.DataFrame(map(exam.divergences, path), STEPS).add_prefix("kl_")
    blind = replace(run, tests=run.tests.assign(**tests, alpha=0.0))
    found = verdicts(monkeypatch, lambda *_: blind)
    for claim in ("phase-two", "optimum", "alpha-grows", "gradient-bound", "hitting-times"):
        assert found[claim] == "fails"


def test_the_headline_fails_a_model_that_ignores_its_context():
    settings, rows = headline.Headline(), []
    for seed in range(settings.seed, settings.seed + settings.graphs):
        problem = CausalProblem(seed)
        has_child = bool(problem.simulation().truth.children)
        for item in headline._blind(problem, settings).items():
            rows += [(model, seed, *item, has_child) for model in ("row", headline._BLIND)]
    table = pd.DataFrame(rows, columns=["model", "seed", "measure", "value", "has_child"])
    assert table["value"][table["measure"] == "kl_boundary"].mean() < 0.048
    assert headline._kl_claim("row", table, settings).verdict == "fails"
    assert headline._f1_claim("row", table, {}).verdict == "fails"
