import numpy as np
import pytest
from scipy.stats import multivariate_normal
from sklearn.linear_model import LogisticRegression, Ridge

from firstcause.prediction.adaptation import Forecast, corrected, weigh
from firstcause.prediction.familiarity import summarise_batches
from firstcause.prediction.forward import row_outputs


def test_a_correction_is_ridge_regression_and_leaves_each_row_out():
    rng = np.random.default_rng(0)
    tokens, base, answers = rng.normal(size=(18, 3)), rng.normal(size=(18, 1)), rng.random((11, 1))
    plain = Forecast(0, base[:11], base[11:])
    on_context, on_rows = corrected(plain, tokens[:11], answers, tokens[11:], (1.0, 4.0))
    design = np.hstack([tokens, base])
    design = np.hstack([design - design[:11].mean(axis=0), np.full((18, 1), 2)])

    def refitted(rows):
        ridge = Ridge(4, fit_intercept=False).fit(design[rows], (answers - base[:11])[rows, 0])
        return base[:, 0] + ridge.predict(design)

    assert on_rows[:, 0] == pytest.approx(refitted(np.arange(11))[11:])
    left_out = [refitted(np.delete(np.arange(11), row))[row] for row in range(11)]
    assert on_context[:, 0] == pytest.approx(left_out)


@pytest.mark.parametrize("classes", [2, 3])
def test_for_classes_it_is_logistic_regression(classes):
    rng = np.random.default_rng(0)
    tokens, even = rng.normal(size=(40, 3)), np.full((40, classes), 1 / classes)
    labels = (tokens[:, :classes] + rng.normal(size=(40, classes))).argmax(axis=1)
    base = Forecast(0, even, even)
    on_context, on_rows = corrected(base, tokens, np.eye(classes)[labels], tokens, (6.0, 6.0))
    design = np.c_[tokens - tokens.mean(axis=0), np.ones(40)]

    def refitted(rows):
        # With two classes scikit-learn has one logit, the difference of our two.
        model = LogisticRegression(C=classes / 6 * (1 + (classes == 2)), fit_intercept=False)
        return model.fit(design[rows], labels[rows]).predict_proba(design)

    assert on_rows == pytest.approx(refitted(np.arange(40)), abs=0.002)
    left_out = np.array([refitted(np.arange(40) != row)[row] for row in range(40)])
    assert np.abs(on_context - left_out).mean() < np.abs(on_rows - left_out).mean() / 4


def test_weights_follow_bayes_rule():
    even, sharp = np.full((2, 2), 0.5), np.array([[0.9, 0.1], [0.2, 0.8]])
    forecasts = [Forecast(0, even, even), Forecast(np.log(0.25), sharp, sharp)]
    odds = 0.25 * 0.9 * 0.8 / 0.5**2
    assert weigh(forecasts, np.eye(2), classes=True) == pytest.approx(np.r_[1, odds] / (1 + odds))


def test_a_context_is_familiar_only_near_a_training_batch():
    rng = np.random.default_rng(0)
    centres, batch = rng.normal(size=(3, 5)), np.arange(900, dtype=np.int32) % 3
    known = summarise_batches((centres[batch] + rng.normal(size=(900, 5))).astype("f4"), batch)
    noise = rng.normal(size=(40, 5))
    assert known.log_odds(centres[1] + noise) > 3
    assert known.log_odds(centres.mean(axis=0) + noise) < -3

    mean = ((centres[1] + noise).mean(axis=0) - known.centre) @ known.whitener
    parts = zip(known.means, known.variances, strict=True)
    seen = np.mean([multivariate_normal(m, s * (1 / 40 + 1 / 300)).pdf(mean) for m, s in parts])
    spread = np.mean(known.means**2) + known.variances.mean() / 40
    expected = np.log(seen / multivariate_normal(np.zeros(5), spread).pdf(mean))
    assert known.log_odds(centres[1] + noise) == pytest.approx(expected)


def test_the_transformer_is_checked_without_a_rows_own_answer(world, classifier):
    predictor = classifier.predictor_
    context, rows = predictor.read_context(world.frame[:300]), np.arange(300)
    cells = predictor.encoding.cells(context, rows)
    answers = predictor.encoding.answers(context, rows)
    checked = row_outputs(predictor.adaptive, cells, cells, answers, leave_own_out=True)
    for row in (0, 299):
        others = rows != row
        alone = row_outputs(predictor.adaptive, cells[[row]], cells[others], answers[others])
        assert checked[row, :3] == pytest.approx(alone[0, :3], abs=1e-5)
