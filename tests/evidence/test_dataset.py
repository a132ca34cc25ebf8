"""Environments, dummies, memory and thinning."""

import numpy as np
import pandas as pd
import pytest
from scipy.signal import lfilter
from sklearn.metrics import adjusted_rand_score

import firstcause


def labels(dataset):
    return dataset.environments[np.argsort(dataset.batches.ids)]


@pytest.mark.parametrize("kind", ["categorical", "linear", "mixed"])
def test_200_batches_fall_into_their_4_environments(dataset_of, kind):
    world = firstcause.simulate(kind=kind, batches=200, rows=25, environments=4, seed=3)
    frame = world.frame
    dataset = dataset_of(frame.pop("batch"), **frame)
    assert adjusted_rand_score(list(world.truth.environments.values()), labels(dataset)) > 0.9


@pytest.mark.parametrize("n_batches", [2, 10, 400, 2000])
def test_random_labels_make_one_environment(rng, dataset_of, n_batches):
    a = rng.standard_t(3, 4000)
    columns = {"a": a, "b": np.exp(a / 3) + rng.normal(size=4000), "c": rng.random(4000) < 0.05}
    assert not dataset_of(rng.integers(n_batches, size=4000), **columns).environments.any()


def test_a_change_in_one_column_of_many_sets_a_batch_apart(rng, dataset_of):
    batch = np.repeat(np.arange(6), 300)
    columns = {f"x{i}": rng.normal(0.7 * (batch == 4) * (i == 0)) for i in range(60)}
    found = labels(dataset_of(batch, **columns))
    assert (found == found[0]).tolist() == [True, True, True, True, False, True]


def test_a_change_of_slope_alone_sets_a_batch_apart(rng, dataset_of):
    batch, x = np.repeat(np.arange(3), 400), rng.normal(size=1200)
    found = labels(dataset_of(batch, x=x, y=np.where(batch == 1, -x, x) + rng.normal(size=1200)))
    assert found[0] == found[2] != found[1]


def test_only_a_full_set_of_dummies_is_one_variable(rng, dataset_of):
    full, partial = (
        pd.get_dummies(rng.integers(4, size=300), prefix=name, dtype=int, drop_first=drop)
        for name, drop in (("coat", False), ("tool", True))
    )
    dataset = dataset_of(None, **full, **partial, flag=rng.integers(2, size=300))
    assert dataset.members == (tuple(full), ("flag",), ("tool_1",), ("tool_2",), ("tool_3",))


@pytest.mark.parametrize("by", ["cause", "y", "kind", ["kind", "y"]])
def test_a_sorted_table_has_no_memory(rng, dataset_of, by):
    kind = rng.integers(8, size=3000)
    cause = rng.normal(kind % 3)
    frame = pd.DataFrame({"kind": np.array(list("abcdefgh"))[kind], "cause": cause})
    frame = frame.assign(y=cause**2 / 2 + cause + rng.normal(size=3000), batch=np.arange(3000) % 3)
    frame = frame.sort_values(by, kind="stable")
    assert not dataset_of(frame.pop("batch"), **frame).memory.any()


def test_a_table_sorted_by_several_columns_has_no_memory(rng, dataset_of):
    frame = pd.DataFrame(rng.integers(2, size=(2000, 3)), columns=list("abc"))
    frame["y"] = 1 * (rng.random(2000) < 0.2 + 0.2 * frame.sum(axis=1))
    whole, unsorted = dataset_of(None, **frame.sort_values(list(frame))).autocorrelations
    assert not whole.any()
    assert not unsorted.any()


def test_an_hourly_series_has_memory_beside_its_day_and_hour(rng, dataset_of):
    day, hour = np.divmod(np.arange(10 * 24), 24)
    series = lfilter([1], [1, -0.9], rng.normal(size=len(day)))
    found = dataset_of(None, day=day, hour=hour, y=series).autocorrelations
    assert (found.unsorted > 0).tolist() == [False, False, True]


def test_a_time_series_has_memory_even_beside_its_own_clock(rng, dataset_of):
    series = lfilter([1], [1, -0.7], rng.normal(size=2000))
    dataset = dataset_of(None, age=np.sort(rng.random(2000)), y=series)
    assert dataset.memory[1] == pytest.approx(0.7, abs=0.05)


def test_thinning_is_even_and_ignores_row_order(rng, dataset_of):
    batch, x = np.repeat([0, 1], [3000, 1000]), rng.normal(size=4000)
    order = rng.permutation(4000)
    first, second = (
        dataset_of(batch[r], 400, x=x[r], y=x[r] ** 3 + batch[r]) for r in (order, order[::-1])
    )
    assert first.batches.sizes.tolist() == [300, 100]
    assert sorted(first.columns[0].values) == sorted(second.columns[0].values)
