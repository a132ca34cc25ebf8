"""Counting many tables at once must give what counting each by itself would."""

from itertools import combinations

import numpy as np
import pandas as pd
import pytest
from scipy.stats import dirichlet_multinomial

from firstcause.discovery.sample import arrange
from firstcause.discovery.scores import counts
from firstcause.discovery.scores.family import Family
from firstcause.discovery.scores.tables import (
    CONCENTRATIONS,
    PRIOR_COUNT,
    TableScorer,
    _batches_scatter,
)
from firstcause.tables.load import load_table

ROWS = 300


@pytest.fixture(scope="module")
def sample():
    """Columns 0 to 5 are categories, of which 1 has gaps. Column 6 is a number with gaps."""
    rng = np.random.default_rng(0)
    frame = pd.DataFrame(
        {f"c{i}": rng.choice(list("abcdefg")[:k], ROWS) for i, k in enumerate([2, 3, 3, 5, 7, 7])}
    ).assign(number=rng.normal(size=ROWS), batch=rng.integers(4, size=ROWS))
    for name in ("c1", "number"):
        frame[name] = frame[name].mask(rng.random(ROWS) < 0.2)
    return arrange(load_table(frame, batch="batch"))


def by_grouping(sample, family):
    """Each (configuration, batch) that occurs, as its batch followed by its counts."""
    frame = pd.DataFrame({place: column.values for place, column in enumerate(sample.columns)})
    frame["batch"] = sample.batches.of_row
    kept = sample.batches.ids[sample.batches.of_row] != family.left_out
    for column in family.whole:
        kept &= sample.columns[column].observed
    states = len(sample.columns[family.child].categories)
    return sorted(
        (key[0], *np.bincount(rows[family.child], minlength=states))
        for key, rows in frame[kept].groupby(["batch", *family.parents])
    )


@pytest.mark.parametrize("at_once", [50, 10**6])
def test_every_table_is_counted_on_its_own_rows(sample, monkeypatch, at_once):
    monkeypatch.setattr(counts, "_CELLS_AT_ONCE", at_once)
    monkeypatch.setattr(counts, "_KEYS_AT_ONCE", at_once)
    families = [
        Family(child, parents, (1,) * (1 in (child, *parents)) + also, left_out)
        for child, parents in [(0, ()), (1, (0,)), (2, (1, 3)), (3, (0, 2)), (2, (0, 1, 3, 4, 5))]
        for also in [(), (6,)]
        for left_out in [None, 2]
    ]
    found = {}
    for places, lot in counts.Tally(sample, range(7)).count(families):
        owner, batch = np.divmod(lot.slot, lot.n_batches)
        for index, place in enumerate(places):
            found[place] = sorted(map(tuple, np.vstack([batch, lot.cells]).T[owner == index]))
    assert found == {place: by_grouping(sample, each) for place, each in enumerate(families)}


def test_a_score_does_not_depend_on_its_company(sample):
    families = [
        Family(child, parents)
        for child in (0, 2, 3)
        for size in range(4)
        for parents in combinations(sorted({0, 2, 3, 4, 5} - {child}), size)
    ]
    for family, together in zip(families, TableScorer(sample).score(families), strict=True):
        (alone,) = TableScorer(sample).score([family])
        assert together[:2] == pytest.approx(alone[:2], abs=1e-8)
        assert together.shifts == alone.shifts


def test_scattered_batches_are_predicted_from_the_ones_before(sample):
    ((_, lot),) = counts.Tally(sample, [3]).count([Family(3, ())])
    never_own = np.full((1, 4), -np.inf)
    with np.errstate(invalid="raise"):
        totals, _ = _batches_scatter(lot, never_own, np.ones((1, 4), bool))
    for concentration, total in zip(CONCENTRATIONS, totals[:, 0], strict=True):
        known, expected = np.full(5, PRIOR_COUNT), 4 * np.log(4 / 5)
        for seen in lot.cells.T:
            prior = known * concentration / (known.sum() + concentration + 1)
            orders = np.log(np.arange(1, seen.sum() + 1)).sum()
            orders -= sum(np.log(np.arange(1, times + 1)).sum() for times in seen)
            expected += dirichlet_multinomial.logpmf(seen, prior, seen.sum()) - orders
            known = known + seen * (concentration + 1) / (concentration + seen.sum())
        assert total == pytest.approx(expected, abs=1e-4)
