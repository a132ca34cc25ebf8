import numpy as np
import pandas as pd
import pytest

from firstcause.core.progress import silent
from firstcause.simulation.sequences import MarkovTask, random_trees
from firstcause.trees import relatives
from firstcause.trees.engines import attend, transformer_for
from firstcause.trees.infer import infer_tree
from firstcause.trees.kernels import TableKernel
from firstcause.trees.tokens import PositionTokens

LETTERS = np.array(list("ACGT"))


def families(count, size, mutated=0.05):
    """Relatives of `count` random founders. Of 40 positions, only 39 depends on another, 3."""
    rng = np.random.default_rng(0)
    codes = rng.integers(4, size=(count, 40)).repeat(size, axis=0)
    codes = np.where(rng.random(codes.shape) < mutated, rng.integers(4, size=codes.shape), codes)
    codes[:, 39] = 3 - codes[:, 3]
    return pd.DataFrame(LETTERS[codes]).rename(columns=str)


def links(tree):
    return {child: parent for child, parent in tree.parents.items() if parent}


def test_common_descent_is_not_taken_for_dependence():
    frame = families(40, 10)
    assert links(infer_tree(frame)) == {"39": "3"}
    assert len(links(infer_tree(frame, weighting="none"))) > 30


@pytest.mark.parametrize("compared", [5000, 120])
def test_copies_count_about_once(monkeypatch, compared):
    monkeypatch.setattr(relatives, "_MOST_COMPARED", compared)
    tree = infer_tree(families(60, 4, mutated=0))
    assert tree.effective_sequences == pytest.approx(60, rel=0.15)
    assert "which are related" in tree.summary


@pytest.mark.parametrize(
    ("count", "length", "kept"), [(100, 50, 0.95), (500, 8, 0.7), (15, 50, 0.8)]
)
def test_independent_sequences_that_strong_links_make_alike_keep_their_weight(count, length, kept):
    rng = np.random.default_rng(0)
    task = MarkovTask(kept * np.eye(4) + (1 - kept) / 4)
    codes = task.sample(rng, random_trees(rng, 1, length), count)[0].argmax(axis=-1)
    assert infer_tree(pd.DataFrame(LETTERS[codes]), kernel="pair").effective_sequences == count


def test_a_transformer_counts_a_sequence_of_weight_2_twice(kernel):
    codes, weights = np.random.default_rng(0).integers(4, size=(8, 4)), np.array([2, 1, 1, 2])
    table, states = TableKernel(tuple(LETTERS), kernel.to_numpy()), tuple(LETTERS)
    weighted = PositionTokens(codes, states, weights=weights)
    repeated = PositionTokens(codes.repeat(weights, axis=1), states)
    model = transformer_for("constructed", table, weighted, 0, silent)
    earlier = np.where(np.tri(8, k=-1), 0, -np.inf)
    first, second = (attend(model, each, table, earlier, False) for each in (weighted, repeated))
    assert first == pytest.approx(second, abs=1e-4)


def test_the_constructed_engine_agrees_with_the_exact_one_on_relatives():
    frame = families(6, 5)
    exact = infer_tree(frame, kernel="shared", p_no_parent=0)
    built = infer_tree(frame, engine="constructed", p_no_parent=0)
    assert built.posterior.to_numpy() == pytest.approx(exact.posterior.to_numpy(), abs=1e-4)
