import numpy as np
import pytest
from scipy.stats import chi2_contingency

from firstcause.core.column import MISSING, Column
from firstcause.models.prompts import each_row_once, plan_prompts, thin_rows
from firstcause.models.tokens import fit_tokeniser


def tokens_of(values, categories=None, **settings):
    return fit_tokeniser(Column("x", values, categories), **settings)(values).astype(float)


def test_the_products_of_categorical_tokens_give_chi_squared():
    rng = np.random.default_rng(0)
    x = rng.choice(4, 900, p=[0.1, 0.5, 0.15, 0.25])
    y = (x + (rng.random(900) < 0.6) * rng.integers(3, size=900)) % 3
    products = tokens_of(x, tuple("abcd")).T @ tokens_of(y, tuple("abc")) / 900
    counts = np.histogram2d(x, y, (4, 3))[0]
    assert 900 * np.square(products).sum() == pytest.approx(chi2_contingency(counts)[0], rel=1e-4)


def test_numeric_tokens_are_the_standard_score_and_uncorrelated_bends():
    x = np.random.default_rng(0).uniform(size=2000)
    tokens = tokens_of(x)
    assert tokens[:, 0] == pytest.approx((x - x.mean()) / x.std(), abs=1e-5)
    assert np.cov(tokens.T) == pytest.approx(np.diag([1, 0.25, 0.25, 0.25]), abs=0.01)
    assert tokens_of(1e9 + 1e4 * x) == pytest.approx(tokens, abs=1e-5)


@pytest.mark.parametrize(
    "values", [[0.0] * 300 + [5.0], [1.0, 2.0], [*range(200), 1e300], [1e-200, 2e-200, 4e-200]]
)
def test_awkward_numbers_give_bounded_tokens(values):
    tokens = tokens_of(np.array(values, float))
    assert tokens[:, 0].std() == pytest.approx(1, abs=1e-4)
    assert np.abs(tokens).max() < 20


def test_missing_cells_and_constant_columns_say_nothing():
    assert not tokens_of(np.array([1.0, np.nan, 3.0, 7.0]))[1].any()
    assert not tokens_of(np.array([0, MISSING, 1, 1]), ("a", "b"))[1].any()
    assert tokens_of(np.array([2.0, 2.0, np.nan])).shape == (3, 0)
    assert tokens_of(np.array([MISSING, MISSING]), ("a", "b")).shape == (2, 0)


def test_the_rarest_categories_share_a_token():
    tokens = tokens_of(np.repeat([3, 0, 1, 2], [9, 5, 1, 1]), tuple("abcd"), most_categories=3)
    assert tokens.shape[1] == 2
    assert np.array_equal(tokens[-1], tokens[-2])
    assert len(np.unique(tokens, axis=0)) == 3


@pytest.mark.parametrize("sizes", [[1] * 7, [3], [1, 2, 130, 48, 500]])
def test_a_prompt_holds_distinct_rows_of_one_batch(sizes):
    rng = np.random.default_rng(0)
    batch = rng.permutation(np.repeat(np.arange(len(sizes), dtype=np.int32), sizes))
    schedule = plan_prompts(batch, 20, rng)
    lengths = []
    for rows, prompt in zip(*(a.reshape(-1, 48) for a in vars(schedule).values()), strict=True):
        for number in set(prompt):
            members = rows[prompt == number]
            assert len(set(batch[members])) == 1
            assert len(set(members)) == len(members)
            lengths.append(len(members))
    assert max(lengths) == min(max(sizes), 48)
    assert np.ptp(np.bincount(schedule.rows.ravel(), minlength=len(batch))) <= 48


def test_checking_weighs_each_row_once():
    cells = np.arange(500, dtype="f4")[:, None]
    steps = each_row_once(cells, cells, np.arange(500, dtype="i4") % 7, np.random.default_rng(0))
    counted = np.concatenate([step.cells[step.weight > 0, 0] for step in steps])
    assert sorted(counted) == list(range(500))


def test_thinning_is_even_and_keeps_small_batches_whole():
    batch = np.r_[np.zeros(50_000, np.int32), 1 + np.arange(50_000, dtype=np.int32) // 5]
    kept = np.bincount(batch[thin_rows(batch, 10_000, np.random.default_rng(0))])
    assert [kept[0], kept[1:].sum()] == pytest.approx([5000, 5000], rel=0.1)
    assert set(kept[1:]) == {0, 5}
