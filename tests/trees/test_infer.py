import numpy as np
import pandas as pd
import pytest
from Bio import AlignIO

from firstcause.core.errors import InputError
from firstcause.simulation.sequences import MarkovTask, log_posterior
from firstcause.trees import shared
from firstcause.trees.infer import infer_tree


def linear(count, slopes, seed=0):
    noise = np.random.default_rng(seed).normal(size=(4, count))
    a = 20 + 2 * noise[0]
    b = 4 + slopes[0] * a + noise[1]
    c = 4 + slopes[1] * a + noise[2]
    return pd.DataFrame({"a": a, "b": b, "c": c, "d": 4 + slopes[2] * b + noise[3]})


LINEAR_TREE = {"a": None, "b": "a", "c": "a", "d": "b"}


@pytest.mark.parametrize("count", [1, 4])
def test_a_given_kernel_gives_the_papers_posterior(chain, kernel, count):
    frame = chain(count)
    tokens = (frame.to_numpy()[..., None] == np.array(list("ACGT"))).astype(float)
    expected = np.exp(log_posterior(MarkovTask(kernel.to_numpy()).scores(tokens[None])))[0]
    tree = infer_tree(frame, kernel=kernel.iloc[::-1], p_no_parent=0)
    assert tree.posterior.to_numpy()[1:] == pytest.approx(expected)


def test_evidence_picks_one_kernel_where_it_is_shared(chain, kernel, truth):
    tree = infer_tree(chain(300))
    assert (tree.kernel, tree.parents) == ("shared", truth)
    assert tree.shared_kernel.to_numpy() == pytest.approx(kernel.to_numpy(), abs=0.06)
    assert (tree.posterior.sum(axis=1) + tree.p_no_parent).to_numpy() == pytest.approx(1)


def test_a_shortlist_of_candidates_learns_the_same_kernel(chain, monkeypatch):
    whole = infer_tree(chain(300))
    monkeypatch.setattr(shared, "_MOST_CELLS", 1)
    short = infer_tree(chain(300))
    assert short.shared_kernel.to_numpy() == pytest.approx(whole.shared_kernel.to_numpy())
    assert short.kernel_evidence == pytest.approx(whole.kernel_evidence)


def test_evidence_picks_a_kernel_a_pair_where_they_differ(chain, truth):
    rng = np.random.default_rng(0)
    frame = chain(300).apply(
        lambda x: x.map(dict(zip("ACGT", rng.permutation(list("ACGT")), strict=True)))
    )
    tree = infer_tree(frame)
    assert (tree.kernel, tree.parents, tree.shared_kernel) == ("pair", truth, None)
    assert "fits better" in infer_tree(frame, kernel="shared").warnings[-1]


def test_evidence_picks_the_mixture_where_one_edge_differs(chain, kernel, truth, fasta):
    frame = chain(2000)
    frame["8"] = frame["2"]
    tree = infer_tree(frame)
    assert (tree.kernel, tree.parents) == ("mixed", truth)
    assert tree.shared_kernel.to_numpy() == pytest.approx(kernel.to_numpy(), abs=0.03)
    chances = tree.predict_proba(fasta(["ACAAAAAA"])).iloc[0]
    assert chances["8", "C"] > 0.99
    assert chances["4", "G"] == pytest.approx(0.7, abs=0.03)


def test_categories_from_a_table_are_predicted_with_their_coding():
    codes = np.random.default_rng(0).integers(3, size=90)
    tree = infer_tree(pd.DataFrame({"a": codes, "b": np.array(["lo", "mid", "hi"])[codes]}))
    with pytest.warns(UserWarning, match="missing"):
        predicted = tree.predict(pd.DataFrame({"b": ["lo", "odd"], "a": [2, 1]}))
    assert list(predicted.b) == ["hi", "mid"]


def test_numbers_with_one_line_and_with_several():
    alike = infer_tree(linear(400, [0.8, 0.8, 0.8]))
    assert (alike.kernel, alike.parents) == ("shared", LINEAR_TREE)
    assert alike.shared_kernel.iloc[0].to_numpy() == pytest.approx([0.8, 4, 1], rel=0.15)
    unlike = infer_tree(linear(400, [0.8, -3, 2]))
    assert (unlike.kernel, unlike.parents) == ("pair", LINEAR_TREE)
    given = infer_tree(linear(40, [0.8] * 3), kernel={"slope": 0.8, "intercept": 4, "sd": 1})
    assert given.parents == LINEAR_TREE


@pytest.mark.parametrize("kernel", ["auto", "pair"])
@pytest.mark.parametrize("count", [40, 400])
@pytest.mark.parametrize("family", ["even", "conserved", "two laws", "numbers"])
def test_independent_columns_get_no_parent(family, count, kernel):
    rng = np.random.default_rng(5)
    shape = (count, 20)
    cells = {
        "even": rng.integers(4, size=shape),
        "conserved": np.where(
            rng.random(shape) < 0.9, np.arange(20) % 4, rng.integers(4, size=shape)
        ),
        "two laws": (rng.random(shape) < np.tile([0.2, 0.6], 10)).astype(int),
        "numbers": rng.normal(size=shape),
    }[family]
    assert set(infer_tree(cells, kernel=kernel).parents.values()) == {None}


def test_constant_and_empty_columns_neither_have_nor_are_parents(chain, truth):
    frame = chain(200)
    frame.insert(0, "fixed", "G")
    frame.insert(4, "blank", None)
    frame["last"] = "G"
    assert infer_tree(frame).parents == {**truth, "fixed": None, "blank": None, "last": None}
    assert set(infer_tree(frame[["fixed", "last"]]).parents.values()) == {None}


def mixed(count, seed):
    rng = np.random.default_rng(seed)
    dose = rng.normal(size=count)
    high = dose + 0.3 * rng.normal(size=count) > 0
    return pd.DataFrame(
        {
            "dose": dose,
            "level": np.where(high, "high", "low"),
            "effect": 100 + 10 * high + rng.normal(size=count),
            "echo": 3 * dose + 0.1 * rng.normal(size=count),
        }
    )


def test_a_mixed_table_is_inferred_and_predicted():
    tree = infer_tree(mixed(500, 0))
    assert tree.parents == {"dose": None, "level": "dose", "effect": "level", "echo": "dose"}
    new = mixed(200, 1).set_axis(range(500, 700))
    predicted = tree.predict(new)
    assert (predicted.level == new.level).mean() > 0.85
    assert ((predicted.effect - new.effect) ** 2).mean() < 1.3
    assert ((predicted.echo - new.echo) ** 2).mean() < 0.02
    assert list(tree.predict_proba(new).columns) == [("level", "high"), ("level", "low")]


def test_prediction_averages_over_parents_and_ignores_the_cell_itself(chain, kernel):
    tree = infer_tree(chain(2), kernel=kernel, p_no_parent=0)
    new = chain(1, seed=9)
    weights = tree.posterior.loc["6"]
    assert weights.max() < 0.95
    expected = sum(weights[j] * kernel.loc[new.at[0, j]] for j in new.columns)
    for cell in "AC":
        chances = tree.predict_proba(new.assign(**{"6": cell}))["6"]
        assert chances.iloc[0].to_numpy() == pytest.approx(expected.to_numpy())


@pytest.mark.parametrize("mode", ["pair", "shared", "mixed"])
def test_prediction_passes_through_a_missing_parent(chain, kernel, fasta, mode):
    tree = infer_tree(chain(4000), kernel=mode)
    chances = tree.predict_proba(fasta(["C-------"]))
    two_steps = (kernel @ kernel).loc["C"].to_numpy()
    assert chances["4"].iloc[0].to_numpy() == pytest.approx(two_steps, abs=0.04)
    with pytest.raises(InputError, match="7 positions and the tree has 8"):
        tree.predict(fasta(["CAAAAAA"]))


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"kernel": "sharde"}, "Choose auto, pair, shared"),
        ({"kernel": np.eye(3)}, "4 categories"),
        ({"kernel": np.ones((4, 4))}, "sums to 4"),
        ({"kernel": pd.DataFrame(np.eye(2), list("AC"), list("AC"))}, "no row for 'G' and 'T'"),
        ({"kernel": {"slope": 1, "sd": 1}}, "is for numbers"),
        ({"kernel": {"slope": 1, "sd": 0}}, "sd positive"),
        ({"kernel": {"slop": 1}}, "a slope, an sd"),
        ({"kernel": "pair", "engine": "constructed"}, "exact engine"),
        ({"engine": "fast"}, "no engine 'fast'"),
        ({"p_no_parent": 1}, "below 1"),
        ({"p_no_parent": float("nan")}, "below 1"),
        ({"gaps": "states"}, "Did you mean 'state'"),
        ({"ignore": list("1234567")}, "at least 2 positions"),
    ],
)
def test_bad_options_name_the_remedy(chain, options, message):
    with pytest.raises(InputError, match=message):
        infer_tree(chain(20), **options)


def test_numbers_and_categories_cannot_share_a_kernel():
    with pytest.raises(InputError, match="some are numbers"):
        infer_tree(mixed(50, 0), kernel="shared")


def test_every_trna_base_pair_from_the_table_and_the_alignment(public_data):
    pairs = pd.read_csv(public_data / "trna" / "pairs.csv")
    parents = infer_tree(public_data / "trna" / "columns.csv").parents
    assert len(pairs) == 21
    assert [parents[child] for child in pairs["to"]] == list(pairs["from"])

    path = public_data / "trna" / "alignment.sto"
    parents, open_, found = infer_tree(path).parents, [], 0
    structure = AlignIO.read(path, "stockholm").column_annotations["secondary_structure"]
    for number, mark in enumerate(structure, start=1):
        if mark == "<":
            open_.append(str(number))
        elif mark == ">":
            found += parents[str(number)] == open_.pop()
    assert found == 21
