"""Statistics and scores, against direct fits on the rows and closed forms."""

import numpy as np
import pytest

from firstcause.evidence.associations import Associations
from firstcause.evidence.dataset.basis import WIDTH
from firstcause.evidence.scores.counts import PRIOR_COUNT, score_counts
from firstcause.evidence.scores.plain import MODELS
from firstcause.evidence.scores.regressions import NOISE_FLOOR, fit_lines
from firstcause.evidence.scores.sweeps import residual_variances, sweep_blocks

ROWS = 1200
BATCH = np.repeat(np.arange(4), [500, 300, 250, 150])


def test_sweeps_equal_least_squares_on_every_subset(rng):
    rows = rng.normal(size=(50, 7)) @ rng.normal(size=(7, 7))
    scatter = rows.T @ rows
    by_line, by_block = residual_variances(scatter), sweep_blocks(scatter[None], 3, 2)
    for subset in range(64):
        held = [place for place in range(6) if subset >> place & 1]
        slopes = np.linalg.lstsq(rows[:, held], rows[:, 6])[0]
        left = np.sum((rows[:, 6] - rows[:, held] @ slopes) ** 2)
        assert by_line[subset] == pytest.approx(left)
        blocks = sum(1 << block for block in range(3) if subset >> 2 * block & 3 == 3)
        if len(held) == 2 * blocks.bit_count():
            expected = np.zeros(7)
            expected[held], expected[6] = slopes, left
            np.testing.assert_allclose(by_block[blocks, 0, 0], expected, atol=1e-8)


def test_a_fit_from_sums_leaves_what_the_rows_leave(rng, prepared_of):
    x = rng.normal(BATCH)
    prepared = prepared_of(BATCH, x=x, y=x + rng.normal(BATCH == 2, 1 + (BATCH == 1)))
    dataset, moments = prepared.statistics.dataset, prepared.statistics.moments
    fits, own = fit_lines(moments, prepared.families)
    x, y = dataset.basis[:, 0].astype(float)
    parts = [dataset.batches.of_row == batch for batch in range(4)]
    slope = np.polyfit(dataset.batches.centre(x), y, 1)[0]
    means = [np.mean((y - slope * x)[rows]) for rows in parts]
    np.testing.assert_allclose(fits.means[:, 1, 1, 0], means, atol=0.01)
    left = [np.var(y[r]) * (1 - np.corrcoef(x[r], y[r])[0, 1] ** 2) for r in parts]
    np.testing.assert_allclose(own[:, 1, 1, 0] - NOISE_FLOOR, left, rtol=0.03)


@pytest.mark.parametrize("n_batches", [4, 40])
def test_leaving_a_batch_out_gives_the_moments_of_the_other_rows(rng, prepared_of, n_batches):
    batch = rng.integers(n_batches, size=ROWS)
    statistics = prepared_of(batch, a=rng.normal(batch % 3), b=rng.normal(size=ROWS)).statistics
    dataset, moments = statistics.dataset, statistics.without(2).moments
    rows, basis = dataset.batches.of_row != 2, dataset.basis.reshape(2 * WIDTH, -1).astype(float)
    within = np.cov(dataset.batches.centre(basis)[:, rows], bias=True)
    assert moments.n_rows == rows.sum()
    np.testing.assert_allclose(moments.within[:10, :10], within, atol=1e-9)
    pooled = moments.within + moments.between
    np.testing.assert_allclose(pooled[:10, :10], np.cov(basis[:, rows], bias=True), atol=1e-9)


def test_missing_cells_leave_the_covariance_as_it_was(rng, prepared_of):
    a = rng.normal(size=8000)
    b = 0.8 * a + 0.6 * rng.normal(size=8000)
    gapped = np.where(rng.random(8000) < 0.3, np.nan, b)
    within = prepared_of(None, a=a, b=gapped).statistics.moments.within
    np.testing.assert_allclose(within[[0, 0, 5], [0, 5, 5]], [1, 0.8, 1], atol=0.03)


def urn(outcomes, keys, states):
    """The log probability of a sequence when each key has its own Polya urn."""
    urns, total = {}, 0.0
    for outcome, key in zip(outcomes, keys, strict=True):
        balls = urns.setdefault(key, np.full(states, PRIOR_COUNT))
        total += np.log(balls[outcome] / balls.sum())
        balls[outcome] += 1
    return total


def test_every_table_scores_as_a_polya_urn(rng, prepared_of):
    causes = [rng.integers(states, size=ROWS) for states in (2, 5, 3)]
    y = (causes[1] + rng.integers(2, size=ROWS)) % 4
    prepared = prepared_of(BATCH, a=causes[0], b=causes[1], c=causes[2], y=y)
    scores, offered = (
        score_counts(prepared.statistics, prepared.families),
        prepared.families.offered,
    )
    for subset in range(8):
        held = [causes[offered[3, place]] for place in range(3) if subset >> place & 1]
        assert scores.pooled[subset, 3] == pytest.approx(
            urn(y, zip(0 * BATCH, *held, strict=True), 4)
        )
        assert scores.separate[subset, 3] == pytest.approx(
            urn(y, zip(BATCH, *held, strict=True), 4)
        )


def test_a_table_names_the_batch_that_changed(rng, prepared_of):
    x = rng.integers(2, size=ROWS)
    y = rng.random(ROWS) < np.where(BATCH == 2, 0.8 - 0.6 * x, 0.2 + 0.6 * x)
    prepared = prepared_of(BATCH, x=x, y=y)
    changed = score_counts(prepared.statistics, prepared.families).changed[:, 1, 1]
    np.testing.assert_allclose(changed, [0, 0, 1, 0], atol=0.1)


def test_lines_tie_on_a_lone_pair_until_a_batch_moves_one_end(rng, prepared_of):
    x = rng.normal(2.0 * (BATCH == 1))
    edges = prepared_of(BATCH, x=x, y=x + rng.normal(size=ROWS)).tokens().models.edges
    by_model = dict(zip(MODELS, edges[0, 1], strict=True))
    assert by_model["lines within batches"] == pytest.approx(0.5, abs=1e-3)
    assert by_model["lines, sparse shifts"] > 0.9


def test_association_scores_are_standard_normal_without_a_link(rng, dataset_of):
    columns = {f"n{i}": rng.normal(BATCH) for i in range(150)}
    columns |= {f"c{i}": rng.choice(list("abc"), ROWS) for i in range(150)}
    dataset = dataset_of(BATCH, **columns)
    scores = Associations(dataset).strength(dataset.index("n0"), [dataset.index("c0")])
    scores = scores[np.isfinite(scores)]
    assert (len(scores), scores.mean(), scores.std()) == pytest.approx((298, 0, 1), abs=0.25)
