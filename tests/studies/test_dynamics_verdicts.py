"""Each rule is given made-up runs that bear the paper out, and runs that do not."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest

from firstcause.studies.dynamics import embeddings, gradients, optimum, pairs
from firstcause.studies.dynamics.flat_runs import FlatRun
from firstcause.studies.dynamics.hitting_times import hitting_times
from firstcause.studies.dynamics.losses import losses
from firstcause.studies.dynamics.phases import phases
from firstcause.studies.dynamics.problem import set_exam
from firstcause.studies.dynamics.rules import Phases, by_seeds, find_phases
from firstcause.studies.dynamics.settings import Paired

STEPS = pd.Index([0, 10, 20, 30, 40, 50], name="step")
SETTINGS = Paired(seeds=1)
STUDIES = phases, hitting_times, embeddings.embeddings, gradients.gradients, optimum.optimum, losses


def made_up(learns):
    (problem,) = SETTINGS.problems()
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


def verdicts(monkeypatch, positions_learn, settings=SETTINGS):
    def runs(store, problems, settings, positions=True):
        return [made_up(positions == positions_learn)]

    for module in (pairs, embeddings, gradients, optimum):
        monkeypatch.setattr(module, "flat_runs", runs)
    return {claim.id: claim.verdict for study in STUDIES for claim in study(settings, None).claims}


@pytest.mark.parametrize(("as_in_the_paper", "verdict"), [(True, "holds"), (False, "fails")])
def test_every_claim_can_hold_and_can_fail(monkeypatch, as_in_the_paper, verdict):
    found = verdicts(monkeypatch, as_in_the_paper)
    assert len(found) == 13
    assert found == dict.fromkeys(found, verdict)


def test_a_short_run_does_not_judge_what_more_steps_could_change(monkeypatch):
    short = replace(SETTINGS, steps=50)
    good, bad = (verdicts(monkeypatch, learns, short) for learns in (True, False))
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
