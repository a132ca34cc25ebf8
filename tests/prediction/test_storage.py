import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from safetensors.numpy import load, save

import firstcause
from firstcause.core.errors import InputError
from firstcause.prediction.storage import predictor_from_arrays, predictor_to_arrays


@pytest.fixture
def stored(classifier):
    arrays, metadata = predictor_to_arrays(classifier.predictor_)
    return load(save(arrays)), json.loads(json.dumps(metadata, allow_nan=False))


def test_a_stored_predictor_gives_the_same_bits(world, classifier, stored):
    predictor = predictor_from_arrays(*stored)
    rows, known = world.frame[50:90], world.frame[:50]
    again = predictor.predict(
        predictor.read_rows(rows, adapting=True), predictor.read_context(known)
    )
    assert np.array_equal(again.values, classifier.predict_proba(rows, (known, known["y"])))
    assert predictor.classes == ("a", "b", "c")


def test_losing_any_part_is_reported_as_damage(stored):
    arrays, metadata = stored
    broken = [({k: v for k, v in arrays.items() if k != lost}, metadata) for lost in arrays]
    broken += [(arrays, {k: v for k, v in metadata.items() if k != lost}) for lost in metadata]
    broken.append(({**arrays, "plain.head": arrays["plain.head"][1:]}, metadata))
    broken.append(({**arrays, "plain.bias": np.nan * arrays["plain.bias"]}, metadata))
    for parts in broken:
        with pytest.raises(InputError, match="damaged"):
            predictor_from_arrays(*parts)


def test_a_newer_format_asks_for_an_upgrade(stored):
    with pytest.raises(InputError, match="newer"):
        predictor_from_arrays(stored[0], {**stored[1], "format": 4})


def test_a_predictor_of_format_2_predicts_as_it_did():
    """Never save this run again. A new format gets a new folder beside it."""
    folder = Path(__file__).with_name("format-2")
    saved, rows = firstcause.load(folder), pd.read_csv(folder / "rows.csv")
    with pytest.warns(UserWarning, match="count as missing"):
        assert saved.predict(rows).to_numpy() == pytest.approx(rows["expected"], abs=1e-4)


def test_a_predictor_of_format_3_predicts_as_it_did():
    folder = Path(__file__).with_name("format-3")
    saved, rows = firstcause.load(folder), pd.read_csv(folder / "rows.csv")
    with pytest.warns(UserWarning, match="count as missing"):
        found = pd.concat([saved.predict(rows), saved.predict_interval(rows)], axis=1)
    assert found.to_numpy() == pytest.approx(rows[["expected", "low", "high"]].to_numpy(), abs=1e-4)
