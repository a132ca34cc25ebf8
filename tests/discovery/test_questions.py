"""The choice of questions, on posteriors whose answer can be worked out by hand, and `--ask`."""

import io
import shlex
import tomllib
from types import SimpleNamespace

import numpy as np
import pandas as pd
import pytest
from typer.testing import CliRunner

import firstcause
from firstcause.cli.app import _app
from firstcause.cli.asking import ask_questions
from firstcause.core.column import Column
from firstcause.core.knowledge import Knowledge
from firstcause.discovery.questions import Interview, ask_order, choose_questions
from firstcause.discovery.statements import Statements


def asked(chances, before=()):
    """`chances` holds each column's probabilities of being a parent and a child of y."""
    names = ["y", *chances]
    edges = np.zeros((len(names), len(names)))
    edges[1:, 0], edges[0, 1:] = np.array(list(chances.values())).T
    dataset = SimpleNamespace(
        members=[(name,) for name in names],
        columns=[Column(name, np.zeros(1)) for name in names],
        index=names.index,
    )
    posterior = SimpleNamespace(
        nodes=np.arange(len(names)), edges=edges, linked=edges + edges.T, node=int
    )
    stated = Knowledge(forbidden=frozenset((0, names.index(name)) for name in before))
    return choose_questions(dataset, posterior, stated, "y")


def test_one_open_link_is_one_question():
    (question,) = asked(
        {"oven temp": (0.5, 0.5), "sure": (0.99, 0), "child": (0, 0.99), "z": (0, 0)}
    )
    assert (question.column, question.gain) == ("oven temp", 1.0)
    assert (question.yes, question.no) == ("--before 'oven temp'", "--after 'oven temp'")


def test_several_open_links_are_asked_at_once_and_then_apart():
    first, *others = asked(dict.fromkeys("abc", (0.5, 0.5)))
    assert (first.columns, first.no, first.if_no) == (["a", "b", "c"], "", {})
    assert first.gain == pytest.approx(3 * (0.5 + 0.5 * 0.5**3), abs=0.08)
    assert [each.columns for each in others] == [["a"], ["b"], ["c"]]


def test_many_links_make_one_question_on_everything():
    chances = dict.fromkeys("abcdefghijkl", (0.5, 0.5))
    assert asked(chances)[0].yes == "--before '*'"
    assert "a" not in shlex.split(asked(chances, before="a")[0].yes)


def test_what_was_stated_is_never_asked():
    chances = dict.fromkeys("ab", (0.5, 0.0))
    assert [each.columns for each in asked(chances, before="a")] == [["b"]]
    assert asked(chances, before="ab") == []


def test_an_interview_repeats_nothing_that_got_no_yes():
    abc, bc, a, b, c = (ask_order(list(each), "y", 1) for each in ("abc", "bc", "a", "b", "c"))
    interview = Interview()
    assert interview.record(abc, False) == {}
    assert interview.next([abc, a]) == a
    assert interview.record(a, True) == {"before": {"y": ["a"]}}
    assert interview.next([bc, b, c]) == b
    assert interview.record(b, None) == {}
    assert interview.next([bc, b, c]) == c


def test_the_dialogue_keeps_replies_and_replaces_no_file(monkeypatch, tmp_path, capsys):
    def answer(known):
        placed = {name for _, name in (*known.before, *known.after)}
        return "\x1b[2J", [ask_order([name], "y", 1) for name in "abc" if name not in placed]

    taken, new = tmp_path / "taken.toml", tmp_path / "new.toml"
    taken.write_text("mine")
    monkeypatch.setattr("sys.stdin", io.StringIO(f"maybe\nYes\nd\nn\n{taken}\n{new}\n"))
    known = ask_questions(Statements(roots=("r",)), answer)
    expected = {"roots": ["r"], "before": {"y": ["a"]}, "after": {"y": ["c"]}}
    assert tomllib.loads(new.read_text()) == known.to_dict() == expected
    assert taken.read_text() == "mine"
    printed = capsys.readouterr()
    assert (printed.out, "\x1b" in printed.err) == ("", False)


def test_a_true_answer_names_the_cause(tmp_path):
    x, noise = np.random.default_rng(0).normal(size=(2, 500))
    pd.DataFrame({"x": x, "y": x + noise}).to_csv(path := tmp_path / "rows.csv", index=False)
    first = firstcause.discover(path, "y", method="evidence")
    assert (first.parents, first.links["column"].tolist()) == ([], ["x"])
    assert first == firstcause.Discovery.from_dict(first.to_dict())
    later = firstcause.discover(path, "y", method="evidence", knowledge=[first.questions.if_yes[0]])
    assert (later.parents, len(later.questions)) == (["x"], 0)

    command = ["discover", str(path), "--target", "y", "--method", "evidence", "--json"]
    silent, asking = (CliRunner().invoke(_app(), command + a, "y\n\n") for a in ([], ["--ask"]))
    assert "determined before" not in silent.stderr
    assert '"parents": []' in silent.stdout
    assert '"parents": ["x"]' in asking.stdout
