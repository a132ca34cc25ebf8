"""The fitter against statsmodels' own covariances, and against the textbook CR2."""

import numpy as np
import pytest
import statsmodels.api as sm
from scipy import linalg, stats
from scipy.special import expit

from firstcause.core.background import Projection, indicators
from firstcause.core.column import Column
from firstcause.regression import families
from firstcause.regression.design import make_design, select_design
from firstcause.regression.fit import fit_model

pytestmark = pytest.mark.filterwarnings("error")

ROWS = 600


@pytest.fixture
def rng():
    return np.random.default_rng(0)


@pytest.fixture(params=["all rows", "a sample, then Newton steps"])
def _either_way(request, monkeypatch):
    if request.param != "all rows":
        monkeypatch.setattr(families, "_MOST_ROWS", dict.fromkeys(families._MOST_ROWS, 100))


def draw(rng):
    batch = rng.integers(4, size=ROWS)
    design = np.column_stack([rng.normal(batch), rng.random(ROWS) < 0.4, rng.normal(50, 9, ROWS)])
    return design, batch, design @ [0.4, -0.5, 0.02] - 0.5 * batch - 1


@pytest.mark.usefixtures("_either_way")
def test_a_weighted_linear_fit_has_statsmodels_slopes_and_hc2(rng):
    design, batch, score = draw(rng)
    y, weights = rng.normal(score, np.exp(design[:, 0] / 4)), rng.uniform(0.5, 2, ROWS)
    fit = fit_model(design, y, batches=7 * batch, weights=weights)
    full = np.hstack([design, np.eye(4)[batch]])
    oracle = sm.WLS(y, full, weights).fit(cov_type="HC2")
    np.testing.assert_allclose(fit.coefficients, oracle.params[:3], rtol=1e-6)
    np.testing.assert_allclose(fit.covariance, oracle.cov_params()[:3, :3], rtol=1e-5)
    np.testing.assert_allclose(fit.predict(design, 7 * batch), oracle.fittedvalues, atol=1e-6)


@pytest.mark.usefixtures("_either_way")
@pytest.mark.parametrize("family", ["logistic", "count"])
def test_a_glm_has_statsmodels_coefficients_and_mean_slope(rng, family):
    design, batch, score = draw(rng)
    y = rng.random(ROWS) < expit(score) if family == "logistic" else rng.poisson(np.exp(score))
    fit = fit_model(design, y, family, batches=batch)
    model = sm.Logit if family == "logistic" else sm.Poisson
    oracle = model(1.0 * y, np.hstack([design, np.eye(4)[batch]])).fit(disp=0, cov_type="HC0")
    np.testing.assert_allclose(fit.coefficients, oracle.params[:3], rtol=5e-3)
    np.testing.assert_allclose(np.sqrt(fit.covariance.diagonal()), oracle.bse[:3], rtol=0.02)
    slope, margins = fit.change([0], design[:, :1] + 1e-4, design[:, :1]), oracle.get_margeff()
    assert slope.size * 1e4 == pytest.approx(margins.margeff[0], rel=5e-3)
    assert slope.error * 1e4 == pytest.approx(margins.margeff_se[0], rel=0.08)


@pytest.mark.usefixtures("_either_way")
def test_a_cox_fit_with_ties_and_strata_matches_statsmodels(rng):
    design, batch, score = draw(rng)
    days, events = np.ceil(9 * rng.exponential(np.exp(-score))), rng.random(ROWS) < 0.7
    fit = fit_model(design, days, "cox", batches=batch, events=events)
    oracle = sm.PHReg(days, design, events, strata=batch, ties="efron").fit()
    np.testing.assert_allclose(fit.coefficients, oracle.params, rtol=5e-3)
    errors = [fit.contrast(each).error for each in np.eye(3)]
    np.testing.assert_allclose(errors, oracle.bse, rtol=0.08)


def test_clustered_cox_errors_see_through_repeated_rows(rng):
    design, _, score = draw(rng)
    days, rows = rng.exponential(np.exp(-score)), np.repeat(np.arange(200), 4)
    once = fit_model(design[:200], days[:200], "cox")
    repeated = fit_model(design[rows], days[rows], "cox", clusters=[rows])
    np.testing.assert_allclose(
        repeated.covariance.diagonal(), once.covariance.diagonal(), rtol=0.05
    )


def test_a_term_that_is_constant_in_each_cluster_gets_bell_and_mccaffreys_interval(rng):
    cluster = np.repeat(np.arange(7), [3, 9, 4, 12, 6, 5, 8])
    x = rng.normal(size=7)[cluster]
    y = rng.normal(x + 3 * rng.normal(size=7)[cluster])
    full = sm.add_constant(x)
    annihilator = np.eye(len(x)) - full @ np.linalg.pinv(full)
    blocks = [annihilator[cluster == c][:, cluster == c] for c in range(7)]
    adjusted = linalg.block_diag(*(linalg.inv(linalg.sqrtm(b)) for b in blocks))
    totals = annihilator @ (np.eye(7)[cluster] * (adjusted @ np.linalg.pinv(full)[1])[:, None])
    spectrum = np.linalg.eigvalsh(totals.T @ totals)
    interval = fit_model(x[:, None], y, clusters=[cluster]).contrast([1])
    assert interval.error == pytest.approx(np.linalg.norm(y @ totals))
    assert interval.df == pytest.approx(spectrum.sum() ** 2 / (spectrum @ spectrum))


@pytest.mark.parametrize("varies", ["between", "within"])
def test_six_subjects_cover(rng, varies):
    subject, covered = np.repeat(np.arange(6), 20), []
    for _ in range(300):
        own = rng.normal(size=6)[subject]
        x = 1.0 * (subject < 3) if varies == "between" else rng.normal(size=120)
        y = rng.normal(x + (own if varies == "between" else own * x))
        batches = None if varies == "between" else subject
        found = fit_model(x[:, None], y, batches=batches, clusters=[subject]).contrast([1])
        covered.append(found.low < 1 < found.high)
    assert 0.92 <= np.mean(covered) <= 0.98


def test_a_lone_treated_cluster_gets_the_pooled_t_test(rng):
    cluster, means = np.repeat(np.arange(6), 10), 5 * rng.normal(size=6)
    fit = fit_model(1.0 * (cluster == 0)[:, None], means[cluster], clusters=[cluster])
    assert fit.contrast([1]).p == pytest.approx(stats.ttest_ind(means[:1], means[1:]).pvalue)


def test_what_the_data_cannot_give_is_none(rng):
    x, arm = rng.normal(size=ROWS), np.arange(ROWS) % 2
    fit = fit_model(np.column_stack([x, 2 * x, arm]), rng.normal(x), batches=arm)
    assert [fit.contrast(each) for each in np.eye(3)] == [None] * 3
    assert fit.contrast([1, 2, 0]).size == pytest.approx(1, abs=0.15)
    assert fit_model(1.0 * arm[:, None], x, clusters=[arm]).contrast([1]) is None


@pytest.mark.parametrize("family", ["logistic", "count", "cox"])
def test_a_category_with_no_event_stays_finite(rng, family):
    rare = np.arange(ROWS) < 30
    events = (rng.random(ROWS) < 0.5) & ~rare
    response = rng.exponential(size=ROWS) if family == "cox" else events
    found = fit_model(1.0 * rare[:, None], response, family, events=events).contrast([1])
    assert -40 < found.size < -2


def test_the_wald_test_is_near_the_f_test_and_a_mean_has_the_t_interval(rng):
    design, _, _ = draw(rng)
    y = rng.normal(0.08 * design[:, 0])
    oracle = sm.OLS(y, sm.add_constant(design)).fit()
    assert fit_model(design, y).wald(np.eye(3)) == pytest.approx(oracle.f_pvalue, rel=0.5)
    mean = fit_model(design[:, :0], y).average(design[:, :0])
    assert (mean.size, mean.error) == pytest.approx((y.mean(), stats.sem(y)))


def test_the_projection_leaves_statsmodels_residuals(rng):
    design, batch, y = draw(rng)
    subject = indicators(rng.integers(30, size=ROWS))
    oracle = sm.OLS(y, np.hstack([subject.toarray()[:, 1:], np.eye(4)[batch]])).fit()
    np.testing.assert_allclose(
        Projection([subject], batch).remove(y[None])[0], oracle.resid, atol=1e-6
    )
    fit = fit_model(design, y, batches=batch, background=[subject])
    np.testing.assert_allclose(fit.coefficients, [0.4, -0.5, 0.02], rtol=1e-6)


@pytest.mark.parametrize("family", ["linear", "logistic", "count", "cox"])
def test_selection_finds_the_product_first(rng, family):
    a, b, c = rng.uniform(-1.5, 1.5, size=(3, ROWS))
    y = {
        "linear": rng.normal(a * b),
        "logistic": 1.0 * (rng.random(ROWS) < expit(a * b)),
        "count": rng.poisson(np.exp(a * b)),
        "cox": rng.exponential(np.exp(-a * b)),
    }[family]
    columns, rows = [Column("a", a), Column("b", b), Column("c", c)], np.arange(ROWS)
    chosen = select_design(make_design(columns, rows), rows, y, family)
    assert chosen.terms[:4] == make_design(columns, rows, products=[(0, 1)]).terms


def test_a_product_that_rests_on_one_row_is_not_selected():
    rng = np.random.default_rng(0)
    a, b, noise = rng.normal(size=(3, ROWS))
    a[0] = b[0] = 6
    design = make_design([Column("a", a), Column("b", b)], rows := np.arange(ROWS))
    product = ((0, 0), (1, 0))
    assert product not in select_design(design, rows, a + b + noise + 12 * (rows == 0)).terms
    assert product in select_design(design, rows, a + b + noise + 0.4 * a * b).terms
