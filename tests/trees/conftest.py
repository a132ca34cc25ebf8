import numpy as np
import pandas as pd
import pytest

from firstcause.simulation.sequences import MarkovTask

STICKY = np.array([[7, 1, 1, 1], [1, 1, 7, 1], [1, 1, 1, 7], [2, 6, 1, 1]]) / 10
PARENTS = np.array([-1, 0, 0, 1, 3, 2, 4, 1])


@pytest.fixture
def kernel():
    return pd.DataFrame(STICKY, index=list("ACGT"), columns=list("ACGT"))


@pytest.fixture
def truth():
    return {str(h + 1): str(j + 1) if h else None for h, j in enumerate(PARENTS)}


@pytest.fixture
def chain(truth):
    """`chain(count)` draws a frame of nucleotides from `kernel` on the tree `truth`."""

    def draw(count, seed=0):
        tokens = MarkovTask(STICKY).sample(np.random.default_rng(seed), PARENTS[None], count)[0]
        return pd.DataFrame(np.array(list("ACGT"))[tokens.argmax(-1)], columns=list(truth))

    return draw


@pytest.fixture
def fasta(tmp_path):
    """`fasta(rows)` writes a frame or a list of strings, and returns the path."""

    def write(rows, name="family.fasta"):
        if isinstance(rows, pd.DataFrame):
            rows = ["".join(row) for row in rows.to_numpy()]
        text = "".join(f">seq{i} remark\n{row[:5]}\n{row[5:]}\n" for i, row in enumerate(rows, 1))
        (tmp_path / name).write_text(text, encoding="utf-8")
        return tmp_path / name

    return write
