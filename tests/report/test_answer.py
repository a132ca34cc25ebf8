"""What the terminal and the page say of an answer that is written out by hand."""

import html
import re
from dataclasses import replace

import pytest

from firstcause import Discovery
from firstcause.cli.answer import print_answer, print_remarks
from firstcause.discovery.answer import Edge, Variable
from firstcause.discovery.effects import Effect
from firstcause.discovery.questions import ask_order
from firstcause.report.findings import list_findings, neighbourhood

AREA = Effect(
    "area", None, None, None, "increases", 4903.2, 4712.0, 5094.4,
    usual_low=60, usual_high=100, usual_change=180_000.0, robustness=0.4321,
    usual_change_low=170_000.0, usual_change_high=190_000.0,
)  # fmt: skip
GARAGE = Effect("garage", "yes", "no", None, "increases", 9000, 7000, 11_000, n_rows=80)


def column(name, role, parent=0.0, child=0.0, linked=0.0, **more):
    return Variable(name, role, parent, child, p_linked=linked, **more)


@pytest.fixture(scope="module")
def house():
    empty = Discovery.from_dict(
        {
            "target": "price",
            "dynamics": None,
            "batches": {"all": 500},
            "settings": {"method": "evidence"},
            **{key: {} for key in ("shifts", "set_aside")},
            **{key: [] for key in ("markov_boundary", "target_shifts_in", "indistinguishable")},
            **{key: [] for key in ("advice", "warnings", "notes", "effects", "edges")},
            **{key: [] for key in ("parents", "variables")},
        }
    )
    return replace(
        empty,
        parents=["area"],
        _variables=[
            column("colour", "unrelated"),
            column("tax", "child", child=0.9, linked=0.95),
            column("garage", "undecided", 0.4, 0.3, 0.9),
            column("area", "parent", 0.95, linked=1.0),
            column("plot", "unrelated", through=["area"]),
            column("rate", "spouse"),
            column("view", "undecided", 0.25, linked=0.3),
            column("rent", "child", child=0.3, linked=0.9, p_confounded=0.6),
        ],
        _effects=[AREA],
        _links=[GARAGE],
        _edges=[
            Edge("area", "price", 0.95, True),
            Edge("garage", "price", 0.7, False),
            Edge("price", "tax", 0.9, True),
            Edge("plot", "area", 0.8, True),
            Edge("rate", "tax", 0.8, True),
        ],
        _questions=[ask_order(["garage"], "price", 0.9)],
    )


@pytest.fixture
def printed(capsys):
    def run(result):
        print_answer(result)
        return re.sub(" +", " ", capsys.readouterr().out)

    return run


def text_of(result):
    page = re.sub("<(style|svg).*?</\\1>", "", result.to_html(), flags=re.DOTALL)
    return " ".join(html.unescape(re.sub("<.*?>", " ", page)).split())


def test_causes_come_first_then_open_links_then_consequences_then_the_question(house, printed):
    for text in (printed(house), text_of(house)):
        order = [
            "Direct causes",
            "per unit +4,900 +4,710 to +5,090",
            "direction open",
            "if it is a cause",
            "garage yes vs no +9,000 +7,000 to +11,000",
            "Consequences of price: tax (0.90)",
            "May share a hidden cause: rent (0.90)",
            "Indirect causes: plot (through area)",
            "Link in doubt: view (0.30)",
            "Shares a consequence with price: rate",
            "No direct link found: colour",
            house._questions[0].question,
            "--before garage",
            "--after garage",
        ]
        assert sorted(order, key=text.index) == order
    assert "60 to 100 +180,000 +170,000 to +190,000" in text_of(house)


def test_the_graph_and_the_table_agree(house):
    page = house.to_html()
    boxes = dict(re.findall('class="name"[^>]*>(.*?)</text><text class="caption".*?>(.*?)<', page))
    rows = dict(re.findall('<td>(\\w+)</td><td class="words.*?>(.*?)<', page))
    assert boxes.pop("price") == "target"
    assert boxes == {name: rows[name] for name in ("area", "garage", "tax", "rent", "plot", "rate")}
    assert Edge("garage", "price", 0.9, False) in neighbourhood(house, list_findings(house))[1]


def test_no_section_is_empty(house):
    sections = re.findall('<section id="(\\w+)"', house.to_html())
    assert sections == ["graph", "reading", "assumptions"]


@pytest.mark.parametrize(
    ("fields", "words"),
    [
        ({"flat_above": 85.0}, "The response to area flattens above 85."),
        ({"direction": "both"}, "The response to area rises and falls"),
        ({"usual_steps": "mild to severe"}, "per step"),
        ({"lag": 2}, "per unit, lag 2"),
        ({"outcome": "high"}, "in P(price = high)"),
        ({"n_batches": 6}, "comparing 6 whole batches"),
        ({"n_subjects": 40}, "comparing 40 subjects"),
        ({"measure": "hazard_ratio", "size": 0.7, "low": 0.55, "high": 0.9}, " 0.70 0.55 to 0.90"),
    ],
)
def test_each_detail_of_a_size_is_shown(house, printed, fields, words):
    result = replace(house, _effects=[replace(AREA, **fields)], _links=[])
    assert words in printed(result)
    assert words in text_of(result)


def test_a_run_saved_without_links_is_grouped_by_what_it_holds(house, printed):
    document = house.to_dict()
    del document["links"], document["questions"]
    for variable in document["variables"]:
        del variable["p_linked"], variable["through"]
    for effect in document["effects"]:
        del effect["usual_change_low"], effect["usual_change_high"]
    old = Discovery.from_dict(document)
    for text in (printed(old), text_of(old)):
        assert re.search("garage (may be a cause )?0.70 0.40", text)
        assert "+4,900 +4,710 to +5,090" in text
        assert "plot (through area)" in text


def test_only_the_method_dynamics_prints_the_order_of_learning(factory, printed):
    variables = [replace(variable, learned_at=8) for variable in factory._variables]
    trained = replace(factory, _variables=variables)
    assert "learn" not in printed(trained)
    assert "at step 8" in printed(replace(trained, settings={"method": "dynamics"}))
    assert "Learned at step" in trained.to_html()


def test_a_crowded_graph_is_cut_short_and_says_so(house):
    names = [f"x{index:02}" for index in range(30)]
    crowded = replace(
        house,
        _variables=[Variable(name, "child") for name in names],
        _edges=[Edge("price", name, None, True) for name in names],
    )
    page = crowded.to_html()
    assert (page.count('class="node '), page.count('<path class="link ')) == (13, 12)
    assert "The table has further columns" in page


def test_many_warnings_are_counted_and_none_is_repeated(capsys):
    print_remarks("warning", [f"Doubt {index}." for index in range(10)], said={"Doubt 0."})
    lines = capsys.readouterr().err.splitlines()
    assert (lines[0], len(lines)) == ("warning: Doubt 1.", 5)
    assert "5 more warnings" in lines[-1]


def test_a_size_without_a_link_is_not_called_linked(house, printed):
    trial = replace(house, _links=[replace(GARAGE, parent="colour")], _edges=[])
    for text in (printed(trial), text_of(trial)):
        assert text.index("garage", text.index("Linked,")) < text.index("No clear link")
        assert "No direct link found" not in text


def test_a_link_that_probably_runs_backwards_is_marked(house, printed):
    result = replace(house, _variables=[column("garage", "undecided", 0.22, 0.77, 1.0)])
    assert "More likely a consequence than a cause: garage." in printed(result)
