import json
from dataclasses import dataclass

import pandas as pd
import pytest

from firstcause.core.files import RECORD
from firstcause.research import registry
from firstcause.research.reproduce import reproduce
from firstcause.research.study import Claim, Findings, Study, judge
from firstcause.research.style import panels


@dataclass(frozen=True)
class Sizes:
    steps: int = 100
    rate: float = 0.5
    warm: bool = False
    widths: tuple[int, ...] = (1, 2)
    seed: int = 3


def count_steps(settings, store):
    if settings.steps == 13:
        raise KeyboardInterrupt
    figure, (axes,) = panels()
    axes.plot(settings.widths)
    verdict = judge(settings.steps >= 100, settings.steps >= 50)
    claim = Claim("long", "Eq. 1", "It is [bold]long.", "100", str(settings.steps), verdict, "rule")
    return Findings([claim], {"widths": pd.DataFrame({"width": settings.widths})}, {"plot": figure})


@pytest.fixture
def toys(monkeypatch, tmp_path):
    studies = [Study(name, "A toy.", Sizes(steps=10), Sizes(), count_steps) for name in ("a", "b")]
    monkeypatch.setattr(registry, "PAPERS", {"toys": studies})
    monkeypatch.chdir(tmp_path)


def test_every_study_has_a_name_of_its_own_and_is_listed(command):
    names = [study.name for studies in registry.PAPERS.values() for study in studies]
    assert len({*names, *registry.PAPERS}) == len(names) + 2
    listed = command("reproduce", "--list").out
    assert [line.split()[0] for line in listed.splitlines() if line.split()[0] in names] == names


@pytest.mark.usefixtures("toys")
def test_a_study_writes_its_files_and_says_what_was_scaled_down(command, tmp_path):
    done = command("reproduce", "a")
    folder = tmp_path / "reproduction" / "a"
    files = {path.name: path.read_bytes() for path in folder.iterdir()}
    names = {"plot.png", "plot.svg", "widths.csv", "claims.csv", "settings.json", RECORD}
    assert files.keys() == names
    assert json.loads(files["settings.json"])["settings"]["steps"] == 10
    assert done.status == 0
    assert "fails" in done.out
    assert "It is [bold]long." in done.out
    assert done.err.startswith("note: a ran with steps 10 (full: 100).\n")
    command("reproduce", "a")
    assert files == {path.name: path.read_bytes() for path in folder.iterdir()}


@pytest.mark.usefixtures("toys")
def test_one_offline_page_has_each_claim_and_says_which_verdicts_are_provisional(tmp_path):
    reproduce(full=True, settings={"b.steps": 50})
    page = (tmp_path / "reproduction" / "report.html").read_text(encoding="utf-8")
    full, short = page.split("<section")[1:]
    assert "<td>100</td><td>100</td>" in full
    assert "provisional" not in full
    assert "<td>100</td><td>50</td>" in short
    assert "provisional" in short
    assert "steps 50 (full: 100)" in short
    assert page.count('src="data:image/png') == page.count("src=") == 2


@pytest.mark.usefixtures("toys")
@pytest.mark.parametrize("name", ["report.html", "a/claims.csv", "a/plot.png"])
def test_a_file_that_it_did_not_write_is_kept(command, tmp_path, name):
    (tmp_path / "out" / "a").mkdir(parents=True)
    (tmp_path / "out" / name).write_text("mine")
    done = command("reproduce", "a", "--out", "out")
    assert done.status == 2
    assert "is in the way" in done.err
    assert (tmp_path / "out" / name).read_text() == "mine"


def test_studies_beyond_the_papers_run_by_name_by_paper_or_at_full_size():
    def names(*asked, every=False):
        return {study.name for study in registry.choose(asked, every=every)}

    assert names(every=True) - names() == {"map", "tree-many-parents"}
    assert names("dynamics", "trees") == names(every=True)


@pytest.mark.usefixtures("toys")
def test_json_holds_the_claims_of_the_full_size(command):
    done = command("reproduce", "toys", "--full", "--json", "--set", "b.steps=50")
    document = json.loads(done.out)
    assert document["format"] == 1
    assert [claim["verdict"] for claim in document["claims"]] == ["holds", "partly"]
    assert [claim["provisional"] for claim in document["claims"]] == [False, True]
    assert document["claims"][0].keys() >= {"id", "source", "claim", "reported", "measured"}


@pytest.mark.usefixtures("toys")
def test_overrides_take_each_settings_type_and_the_narrower_wins():
    overrides = {
        "a.steps": 7,
        "steps": "9",
        "rate": "1e-2",
        "warm": "yes",
        "widths": "4,5",
        "seed": 0,
    }
    assert reproduce(settings=overrides).settings == {
        "a": Sizes(7, 0.01, True, (4, 5), 0),
        "b": Sizes(9, 0.01, True, (4, 5), 0),
    }


@pytest.mark.usefixtures("toys")
@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["toy"], "Did you mean 'toys'"),
        (["--set", "step=3"], "Did you mean 'steps'"),
        (["a", "--set", "b.steps=3"], "no chosen study 'b'"),
        (["--set", "steps"], "NAME=VALUE"),
        (["--set", "steps=0"], "at least 1"),
        (["--set", "rate=nan"], "must be a number"),
        (["--set", "warm=maybe"], "true or false"),
        (["--out", f"{__file__}/below"], "is not a folder"),
    ],
)
def test_bad_input_gives_one_line(command, arguments, message):
    done = command("reproduce", *arguments)
    assert (done.status, done.out, done.err.count("\n")) == (2, "", 1)
    assert message in done.err


@pytest.mark.usefixtures("toys")
def test_an_interruption_says_how_to_resume(command):
    done = command("reproduce", "--set", "steps=13")
    assert done.status == 130
    assert "same command to resume" in done.err
