"""What is concluded beside the probabilities: derived columns, delays, roles and advice."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from scipy.signal import lfilter

import firstcause
from firstcause.api.options import Options
from firstcause.core.knowledge import Knowledge
from firstcause.discovery.advice import advise, unsettable
from firstcause.discovery.answer import Variable
from firstcause.discovery.derived import without_derived
from firstcause.discovery.lag_search import find_lags
from firstcause.discovery.roles import Verdict, _role
from firstcause.evidence.dataset.dataset import make_dataset


@pytest.fixture
def rng():
    return np.random.default_rng(0)


def read(columns, target="y", **options):
    return Options.of(**options).read(pd.DataFrame(columns), [target], None)


def derived(columns, target="y", order=()):
    table = read(columns, target)

    def precedes(first, second):
        return {first, second} <= set(order) and order.index(first) < order.index(second)

    return sorted(set(table.names) - set(without_derived(table, target, precedes).names))


def test_which_member_of_an_exact_relation_was_computed(rng):
    a, b, z = rng.normal(size=(3, 300))
    assert derived({"a": a, "b": b, "y": a + b}) == []
    assert derived({"a": a, "b": b, "y": a + b}, order=["a", "y", "b"]) == ["b"]
    assert derived({"a": a, "diff": b, "y": a + b}) == ["diff"]
    assert derived({"a": a, "diff": b, "y": a + b}, order=["diff", "y"]) == []
    assert derived({"z": z, "wage": np.exp(a), "lwage": a}, "wage") == ["lwage"]


def test_a_cut_of_the_target_is_derived_and_a_strong_cause_is_not(rng):
    y, z = rng.normal(size=(2, 300))
    assert derived({"y": y, "z": z, "low": y < -1.2, "band": np.digitize(y, [0, 1])}) == [
        "band",
        "low",
    ]
    assert derived({"y": 7 * (z > 0) + y, "switch": z > 0, "other": rng.normal(size=300)}) == []


def test_a_change_score_hides_no_cause(rng):
    before, hours, noise = rng.normal(size=(3, 600))
    after = 0.6 * before + 0.5 * hours + 0.5 * noise
    frame = pd.DataFrame({"before": before, "hours": hours, "after": after, "d": after - before})
    tiers = [["before"], ["hours"], ["after", "d"]]
    result = firstcause.discover(
        frame, "after", None, "evidence", knowledge={"tiers": tiers}, leaf="d"
    )
    assert result.effects.set_index("parent")["size"].to_dict() == pytest.approx(
        {"before": 0.6, "hours": 0.5}, abs=0.06
    )
    assert result.variables.loc["d", "role"] == "child"
    assert not any("exact function" in warning for warning in result.warnings)


@pytest.mark.parametrize("memory", [0, 0.9])
@pytest.mark.parametrize("lag", [0, 1, 5])
def test_the_search_finds_a_delay_and_invents_none(rng, lag, memory):
    x, other, noise = lfilter([1], [1, -memory], rng.normal(size=(3, 600)))
    y = 0.5 * np.roll(x, lag) + noise
    columns = {"t": np.arange(600), "x": x, "other": other, "y": y, "follower": np.roll(y, 2)}
    columns["follower"] += rng.normal(size=600)
    assert find_lags(read(columns, time="t"), ["y"]) == lag


def test_a_clear_link_is_never_unrelated():
    assert _role(parent=0.05, child=0.1, boundary=0.2, linked=0.9, ruled_out=False) == "undecided"
    assert _role(parent=0.0, child=0.6, boundary=0.6, linked=0.9, ruled_out=True) == "child"
    assert _role(parent=0.0, child=0.0, boundary=0.1, linked=0.9, ruled_out=True) == "spouse"


def test_an_indirect_cause_says_what_it_acts_through(rng):
    far, near, y = np.cumsum(rng.normal(size=(3, 800)), axis=0)
    frame = pd.DataFrame({"far": far, "near\x1b[2J": near, "y": y})
    result = firstcause.discover(frame, "y", None, "evidence", randomised="far", before="*")
    assert result.variables["through"].to_dict() == {"far": ["near\x1b[2J"], "near\x1b[2J": []}
    assert "near\\x1b[2J" in result.summary
    assert "\x1b" not in repr(result)


def test_advice_names_only_what_can_be_set(rng):
    columns = {name: rng.normal(size=120) for name in ("y", "dose", "motherAge", "soil", "average")}
    columns |= {"s": rng.choice(["Male", "Female"], 120), "nitrogen": np.arange(120) % 3}
    dataset = make_dataset(read(columns))
    fixed = unsettable(dataset, Knowledge(), roots=[dataset.index("soil")])
    open_link = Variable("", "undecided", p_parent=0.5, p_child=0.5, p_linked=1.0)
    verdict = Verdict({name: replace(open_link, name=name) for name in columns if name != "y"}, [])
    designed, experiment = advise(dataset, Knowledge(), verdict, "y", fixed)
    assert designed.endswith("add --randomised nitrogen.")
    assert "in which average or dose is set by hand" in experiment
