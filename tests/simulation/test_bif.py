import numpy as np
import pytest

from firstcause.core.errors import InputError
from firstcause.simulation.bif import read_bif
from firstcause.simulation.generate import simulate

GARDEN = """
network garden { property "made up"; }
// The child is declared first.
variable wet { type discrete [ 2 ] { dry, >=1mm }; property position = (1, 2); }
variable rain { type discrete [ 3 ] { none, light, heavy }; }
variable hose { type discrete [ 2 ] { off, on }; }
probability ( wet | rain, hose ) {
  default 0.1, 0.9;
  (light, off) 0.4, 0.6;
  (none, off) 1.0, 0.0;
}
probability ( hose | rain ) { table 0.5 0.8 0.9 0.5 0.2 0.1; }
probability ( rain ) { table 0.6, 0.3, 0.1; }
"""


@pytest.fixture
def garden(tmp_path):
    path = tmp_path / "garden.bif"
    path.write_text(GARDEN)
    return path


def test_each_form_of_table_is_read(garden):
    network = read_bif(garden)
    assert network.graph.names == ("rain", "hose", "wet")
    assert network.states[2] == ("dry", ">=1mm")
    np.testing.assert_allclose(network.mechanisms[1].tables[0, :, 1], [0.5, 0.2, 0.1])
    np.testing.assert_allclose(
        network.mechanisms[2].tables[0, ..., 0], [[1.0, 0.1], [0.4, 0.1], [0.1, 0.1]]
    )


def test_comments_may_trail_and_quoted_names_may_hold_anything(garden):
    expected = read_bif(garden)
    name, state = "rain (mm) | 50% // a; {b}", "light, /* or */ patchy"
    text = GARDEN.replace("rain", f'"{name}"').replace("light", f'"{state}"')
    text = text.replace(";\n", ';// a 5" gauge; }\n').replace("hose {", "hose/* tap */{")
    garden.write_text(text.replace('"made up";', '"a; }"; property url = http://a.example;'))
    network = read_bif(garden)
    assert network.graph.names == (name, "hose", "wet")
    assert network.states[0] == ("none", state, "heavy")
    for found, wanted in zip(network.mechanisms, expected.mechanisms, strict=True):
        np.testing.assert_array_equal(found.tables, wanted.tables)


def test_samples_follow_the_tables_and_soft_changes_keep_half_of_them(garden):
    frame = simulate(network=garden, target="wet", shift_share=0, rows=4000).frame
    assert (frame.wet == "dry").mean() == pytest.approx(0.3 + 0.24 * 0.4 + 0.46 * 0.1, abs=0.01)
    tables = simulate(network=garden, target="wet", batches=50, rows=1).model.mechanisms[0].tables
    assert np.all(tables[1:] >= 0.5 * tables[0])
    assert tables[1:].std(axis=0).min() > 0.05


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("0.6, 0.3, 0.1", "0.6, 0.6, 0.1", "sum to 1"),
        ("0.6, 0.3, 0.1", "0.6, 0.4", "needs 3 numbers"),
        ("default 0.1, 0.9;", "", "sum to 1"),
        ("(light, off)", "(drizzle, off)", "one state of each parent"),
        ("hose | rain", "hose | snow", "'snow' is not declared"),
        ("probability ( rain )", "( rain )", "no table for 'rain'"),
        ("variable", "column", "Give a BIF file"),
    ],
)
def test_a_damaged_file_is_explained(garden, old, new, message):
    garden.write_text(GARDEN.replace(old, new))
    with pytest.raises(InputError, match=message):
        read_bif(garden)


@pytest.mark.parametrize(
    ("name", "nodes", "edges"), [("child", 20, 25), ("insurance", 27, 52), ("alarm", 37, 46)]
)
def test_the_standard_networks_have_their_published_sizes(public_data, name, nodes, edges):
    simulation = simulate(network=public_data / "networks" / f"{name}.bif", rows=5)
    assert simulation.frame.shape == (25, nodes + 1)
    assert len(simulation.truth.edges) == edges
