import numpy as np
import pytest
from scipy.special import softmax

from firstcause.models.disentangled import Disentangled, construct
from firstcause.models.disentangled_training import (
    SelectorPlan,
    run_contexts,
    score_contexts,
    training,
)
from firstcause.research.trees.dynamical import gaussian_selector
from firstcause.simulation.sequences import (
    LinearTask,
    MarkovTask,
    draw_contexts,
    log_posterior,
    parent_loss,
)


def test_forward_pass_matches_attention_over_flat_tokens():
    heads, length, width = 2, 5, 3
    rng = np.random.default_rng(0)
    shapes = [(heads, heads), (heads, length), (6, 6), (width, width), (width, width)]
    w_l, w_h, w_kq, w_ov, w_kk = (rng.normal(size=shape).astype("f4") for shape in shapes)
    x, query = (rng.normal(size=(count, length, width)).astype("f4") for count in (heads, 1))

    v = np.zeros((length, heads, width))
    for h, k in np.ndindex(length, heads):
        cells = list(np.ndindex(heads, h + 1))
        weights = softmax([w_l[k, i] + w_h[k, h - j] for i, j in cells])
        v[h, k] = weights @ [x[cell] for cell in cells]
    expected = []
    for h in range(1, length):
        scores = [
            v[j].ravel() @ w_kq @ v[h].ravel() + sum(u @ w_kk @ u for u in v[j]) for j in range(h)
        ]
        expected.append(softmax(scores) @ query[0, :h] @ softmax(w_ov, axis=1))

    _, predicted = run_contexts(Disentangled(w_l, w_h, w_kq, w_ov, w_kk), x[None], query[None])
    assert np.asarray(predicted)[0, 0] == pytest.approx(np.array(expected), abs=1e-4)


@pytest.mark.parametrize("examples", [2, 3, 7])
def test_three_constructed_heads_give_bma_for_any_number_of_examples(examples):
    rng = np.random.default_rng(1)
    task = MarkovTask.random(rng, 4)
    drawn = draw_contexts(task, rng, 11, examples, 5)
    model = construct(3, 5, np.log(task.kernel), np.log(task.kernel), beta=30.0)
    attention, predicted = map(np.asarray, run_contexts(model, drawn.examples, drawn.queries))
    posterior = np.exp(log_posterior(task.scores(drawn.examples)))
    assert attention == pytest.approx(posterior, abs=1e-5)
    assert predicted[:, 0] == pytest.approx(posterior @ drawn.queries[:, 0] @ task.kernel, abs=1e-5)


def test_the_dynamical_system_needs_the_quadratic_term():
    rng = np.random.default_rng(2)
    task = LinearTask.random(rng, 2, 0.7)
    examples = draw_contexts(task, rng, 11, 3, 5).examples
    posterior = np.exp(log_posterior(task.scores(examples)))

    def distance(quadratic):
        scores = score_contexts(gaussian_selector(task, 3, 5, quadratic), examples)
        return np.abs(np.exp(log_posterior(scores)) - posterior).max()

    assert distance(True) < 1e-4
    assert distance(False) > 0.3


def test_a_free_matrix_trained_to_predict_selects_parents():
    rng = np.random.default_rng(3)
    task = MarkovTask.random(rng, 4)
    test = draw_contexts(task, rng, 500, 3, 6)
    plan = SelectorPlan(3, 6, free=True, steps=480, contexts=32)
    before, after = (
        parent_loss(score_contexts(model, test.examples), test.parents)
        for model in training(task, plan, [0, plan.steps])
    )
    bma = parent_loss(task.scores(test.examples), test.parents)
    assert after - bma < 0.02 < (before - bma) / 5
