import gzip

import numpy as np
import pandas as pd
import pytest
from Bio import Align, AlignIO

from firstcause.core.errors import InputError
from firstcause.trees.infer import infer_tree


def stockholm(rows, end="//\n"):
    blocks = [
        "".join(f"seq{i}\t{row[part]}\n" for i, row in enumerate(rows, 1))
        for part in (slice(5), slice(5, None))
    ]
    return "# STOCKHOLM 1.0\n#=GF ID test\n" + "\n".join(blocks) + "#=GC SS_cons <>\n" + end


def test_every_format_and_spelling_gives_one_answer(chain, fasta, tmp_path, truth):
    frame = chain(80)
    frame = frame.mask(np.random.default_rng(0).random(frame.shape) < 0.05, "-")
    rows = ["".join(row) for row in frame.to_numpy()]
    plain = fasta(rows)
    untidy = [
        row.lower().replace("t", "u").replace("-", ".~NR?"[i % 5]) if i % 3 == 0 else row
        for i, row in enumerate(rows)
    ]
    (tmp_path / "family.sto").write_text(stockholm(untidy))
    (tmp_path / "family.gz").write_bytes(gzip.compress(plain.read_bytes()))
    (tmp_path / "windows.txt").write_bytes(
        b"\xef\xbb\xbf" + plain.read_bytes().replace(b"\n", b"\r\n")
    )
    pd.DataFrame(map(list, untidy), columns=frame.columns).to_csv(tmp_path / "t.csv", index=False)

    expected = infer_tree(plain)
    assert expected.parents == truth
    (tmp_path / "lines.txt").write_text("\r\n".join(untidy) + "\n\n")
    (tmp_path / "column.csv").write_text("\n".join(["sequence", *rows]))
    names = "family.sto", "family.gz", "windows.txt", "t.csv", "lines.txt", "column.csv"
    files = [*(tmp_path / name for name in names), Align.read(plain, "fasta")]
    for source in (*files, frame, fasta(untidy, "untidy.fa"), AlignIO.read(plain, "fasta")):
        assert infer_tree(source).to_dict() == expected.to_dict()


def test_shared_gaps_make_a_parent_only_as_a_state(fasta):
    letters = np.random.default_rng(1).choice(list("ACGT"), (200, 3))
    letters[:80, [0, 2]] = "-"
    for source in (fasta(pd.DataFrame(letters)), pd.DataFrame(letters, columns=list("123"))):
        assert infer_tree(source).parents["3"] is None
        assert infer_tree(source, gaps="state").parents["3"] == "1"


def test_n_is_an_amino_acid_in_a_protein_and_x_is_unknown(fasta):
    path = fasta(["MKNLEXF", "MRNIDWF", "MKQLEWY"] * 5)
    assert set(infer_tree(path).predict_proba(path)["3"].columns) == set("MKNLEFRIDWQY")
    path = fasta(["ACGNT", "CAGAT"] * 6)
    assert "N" not in infer_tree(path).predict_proba(path)["4"]
    assert "N" in infer_tree(path, alphabet="protein").predict_proba(path)["4"]


@pytest.mark.parametrize("symbols", ["A_*", "_*.", "XYZ", "ABC", "012", "+-0", "aA|", "←→é", "?!:"])
def test_any_three_symbols_give_the_same_links(chain, fasta, tmp_path, symbols):
    rows = ["".join(row).replace("T", "G") for row in chain(300).to_numpy()]
    expected = infer_tree(fasta(rows))
    rows = [row.translate(str.maketrans("ACG", symbols)) for row in rows]
    (tmp_path / "lines.txt").write_text("\n".join(rows), encoding="utf-8")
    for path in (fasta(rows), tmp_path / "lines.txt"):
        tree = infer_tree(path)
        assert tree.parents == expected.parents
        assert tree.probability == pytest.approx(expected.probability)
        assert set(tree.predict_proba(path)["2"].columns) == set(symbols)
    assert sum(parent is not None for parent in expected.parents.values()) >= 6


def test_among_digits_a_dash_is_a_gap_and_a_question_mark_is_unknown(fasta):
    path = fasta(["0110-1", "10?100"] * 6)
    for gaps, states in (("missing", "01"), ("state", "01-")):
        assert set(infer_tree(path, gaps=gaps).predict_proba(path)["2"].columns) == set(states)


def test_bars_between_cells_are_delimiters(chain, tmp_path):
    frame = chain(80)
    frame.to_csv(tmp_path / "t.txt", sep="|", index=False)
    assert infer_tree(tmp_path / "t.txt").to_dict() == infer_tree(frame).to_dict()


def test_y_and_n_in_a_survey_are_answers():
    answers = np.random.default_rng(2).choice(["Y", "N"], 50)
    assert infer_tree(pd.DataFrame({"q1": answers, "q2": answers})).parents["q2"] == "q1"


def test_ignored_positions_keep_the_others_numbers(chain, fasta):
    path = fasta(chain(300))
    tree = infer_tree(path, ignore=["3", "6"])
    assert tree.parents == {"1": None, "2": "1", "4": "2", "5": "4", "7": "5", "8": "2"}
    assert list(tree.predict(path).columns) == tree.positions


@pytest.mark.parametrize("odd", [0, 2])
def test_unequal_lengths_name_the_first_offender(fasta, tmp_path, odd):
    rows = ["ACGTACGT"] * 6
    rows[odd], rows[4] = "ACGTAC", "ACGTACGTA"
    (tmp_path / "ragged.sto").write_text(stockholm(rows))
    for path in (fasta(rows), tmp_path / "ragged.sto"):
        with pytest.raises(InputError, match=f"'seq{odd + 1}', has 6 positions where .* has 8"):
            infer_tree(path)


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("a.fasta", b"", "should start with '>'"),
        ("a.fasta", b">one\n>two\n", "no sequences"),
        ("a.fasta", b">one\n---\n>two\nNNN\n", "only gaps"),
        ("a.fasta", b">one\nACGT\n>two\nAC\xe9T\n", "'two', has '.' at position 3. Save"),
        ("a.fasta", b">one\nACGTACGT\n>two\nAC#TACGT\n", "2 has '#' at position 3.*'symbols'"),
        ("a.txt", b"ACGT\n\nACGT\nACG\n", "'line 4', has 3 positions"),
        ("a.sto", b"# STOCKHOLM 1.0\n//\n", "no sequences"),
        ("a.sto", b"# STOCKHOLM 1.0\nlonely\n//\n", "not valid Stockholm"),
        ("a.sto", 2 * stockholm(["ACGTACG"]).encode(), "several alignments"),
        ("a.aln", b"CLUSTAL W\n", "Convert it"),
        ("a.fa.gz", gzip.compress(b">one\nACGT\n" * 50, mtime=0)[:-9], "Cannot read"),
    ],
)
def test_a_bad_alignment_is_explained(tmp_path, name, content, message):
    (tmp_path / name).write_bytes(content)
    with pytest.raises(InputError, match=message):
        infer_tree(tmp_path / name)


@pytest.mark.parametrize("name", ["family.a3m", "family.txt"])
def test_a3m_insertions_are_not_positions(chain, fasta, name):
    rows = ["".join(row) for row in chain(80).to_numpy()]
    inserted = [row[: i % 8] + "acg"[: i % 4] + row[i % 8 :] for i, row in enumerate(rows)]
    assert infer_tree(fasta(inserted, name)).to_dict() == infer_tree(fasta(rows)).to_dict()


@pytest.mark.parametrize(("letters", "first"), [("ACGT", "GTCA"), ("ACDEFGHIKLMNPQRSTVWY", "WKKD")])
def test_letters_without_a_header_are_all_sequences(tmp_path, letters, first):
    rows = [first, *np.random.default_rng(0).choice(list(letters), (59, 4))]
    (tmp_path / "t.csv").write_text("".join(",".join(row) + "\n" for row in rows))
    tree = infer_tree(tmp_path / "t.csv")
    assert (tree.n_sequences, tree.positions) == (60, ["x0", "x1", "x2", "x3"])


def test_new_rows_are_all_predicted_whatever_the_reading_options(chain, tmp_path):
    frame = chain(80)
    (tmp_path / "new.csv").write_text(frame[:3].to_csv(index=False) + ",,,,,,,\n")
    assert len(infer_tree(frame).predict(tmp_path / "new.csv")) == 4
    tree = infer_tree(frame.map("ACGT".index), categorical=list(frame))
    assert len(tree.predict(frame[:3].map("ACGT".index))) == 3
