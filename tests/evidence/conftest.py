import numpy as np
import pandas as pd
import pytest

from firstcause.core.knowledge import Knowledge
from firstcause.evidence.dataset.dataset import make_dataset
from firstcause.evidence.screening import Neighbourhood
from firstcause.evidence.tokens.tokens import prepare
from firstcause.reading.load import load_table


@pytest.fixture
def rng():
    return np.random.default_rng(0)


@pytest.fixture
def dataset_of():
    def build(batch, max_rows=None, **columns):
        return make_dataset(load_table(pd.DataFrame(columns), batch=batch), max_rows)

    return build


@pytest.fixture
def prepared_of(dataset_of):
    """All the columns as one neighbourhood, from which any batch can be left out."""

    def build(batch, **columns):
        dataset = dataset_of(batch, **columns)
        whole = Neighbourhood(tuple(range(len(dataset.columns))))
        return prepare(dataset, Knowledge(), whole, np.arange(min(len(dataset.batches), 20)))

    return build
