"""The sketch must agree with the fits where its model holds, and cost the search nothing."""

import numpy as np
import pandas as pd
import pytest

import firstcause
from firstcause.discovery import stability
from firstcause.discovery.averaging import average
from firstcause.discovery.evidence import weigh
from firstcause.discovery.graphs import Graphs, Question
from firstcause.discovery.sample import Batches, arrange
from firstcause.discovery.scores.completion import complete
from firstcause.discovery.scores.local import LocalScores, Request
from firstcause.discovery.scores.sketch import Sketch
from firstcause.tables.load import load_table

ROWS = 2000
BATCH = np.repeat(np.arange(4), ROWS // 4)


def scores_of(frame):
    return LocalScores(arrange(load_table(pd.DataFrame(frame), batch="batch")))


@pytest.mark.parametrize(
    "mechanism",
    [
        lambda a, b, noise: a - b + noise,
        lambda a, b, noise: a - b + noise + 2 * (BATCH == 1),
        lambda a, b, noise: a - b + noise * np.where(BATCH == 2, 3, 1),
        lambda a, b, noise: a * np.where(BATCH == 3, -1, 1) + b + noise,
        lambda a, b, noise: 2 * np.tanh(a) + a * b + noise,
    ],
    ids=["steady", "own intercept", "own noise", "own slope", "curve and product"],
)
@pytest.mark.parametrize("left_out", [None, 0])
def test_the_sketch_is_close_to_the_fit_where_noise_is_gaussian(mechanism, left_out):
    a, b, c, noise = np.random.default_rng(0).normal(size=(4, ROWS))
    scores = scores_of({"a": a, "b": b, "c": c, "y": mechanism(a, b, noise), "batch": BATCH})
    requests = [Request(3, parents, left_out) for parents in [(0, 1), (0, 1, 2), (0,), ()]]
    true, padded, *short = (s.total(0.0) for s in Sketch(scores, range(4)).score(requests))
    assert true == pytest.approx(scores.score(requests[:1])[0].total(0.0), abs=40)
    assert true > padded > max(short) + 100


def test_completion_keeps_a_grandparent_screened_off():
    rng = np.random.default_rng(0)
    chain = rng.normal(size=(3, 20_000)).cumsum(axis=0)
    missing = rng.random(chain.shape) < [[0.1], [0.4], [0.1]]
    batches = Batches(np.array([12_000, 8000]), np.arange(2))
    filled, lacking = complete(np.where(missing, 0, chain), missing, batches, np.arange(2))
    assert np.array_equal(filled[~missing], chain[~missing])
    covariance = (filled @ filled.T + lacking.sum(axis=2)) / 20_000
    expected = [[2, -1, 0], [-1, 2, -1], [0, -1, 1]]
    assert np.linalg.inv(covariance) == pytest.approx(np.array(expected), abs=0.06)


@pytest.mark.parametrize("kind", ["linear", "nonlinear", "mixed", "categorical"])
@pytest.mark.parametrize("seed", [0, 1])
def test_the_search_finds_what_scoring_every_parent_set_would(kind, seed):
    world = firstcause.simulate(kind=kind, nodes=5, rows=200, shift_share=0.4, seed=seed)
    scores = scores_of(world.frame)
    question = Question(scores.sample.names.index("Y"))
    found = weigh(scores, question)
    everything = Graphs(scores, question, found.graphs.columns[1:])
    size = len(everything)
    everything.offer((node, mask) for node in range(size) for mask in range(1 << size))
    assert found.graphs.leader.log_total == pytest.approx(everything.leader.log_total)
    assert found.average.edge[:, 0] == pytest.approx(average(everything).edge[:, 0], abs=0.05)


def test_the_sketch_spares_refits_without_changing_what_a_parent_needs(monkeypatch):
    rng = np.random.default_rng(0)
    broad = rng.normal(BATCH % 2)
    narrow = rng.normal(size=ROWS) * np.where(BATCH == 2, 1, 1e-3)
    y = broad + narrow + rng.normal(size=ROWS)
    evidence = weigh(scores_of({"a": broad, "b": narrow, "y": y, "batch": BATCH}), Question(2))
    fits = evidence.graphs.scores.regressions._scored
    spared, few = stability.leave_batches_out(evidence, [1, 2]), len(fits)
    monkeypatch.setattr(stability, "_PLENTY", np.inf)
    assert spared == stability.leave_batches_out(evidence, [1, 2])
    assert spared.needs == {1: [], 2: [2]}
    assert len(fits) > few + 5
