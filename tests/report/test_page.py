import csv
import html
import re
from dataclasses import replace

import matplotlib
import numpy as np
import pandas as pd
import pytest

import firstcause
from firstcause.api.discovery import Discovery
from firstcause.core.text import printable
from firstcause.report.wording import shorten


def test_the_page_says_what_was_dropped_and_points_nowhere(factory, tmp_path):
    page = factory.to_html(tmp_path / "page.html")
    assert (tmp_path / "page.html").read_text(encoding="utf-8") == page
    reading = page.split('id="reading"')[1].split("</section>")[0]
    assert "<td>plant</td>" in reading
    assert "Left out on request: shift." in reading
    assert "<script" not in page
    assert all(link.startswith(("#", "data:")) for link in re.findall('(?:href|src)="(.*?)"', page))


def test_a_notebook_gets_the_same_page_whatever_its_plot_style(factory):
    page = factory.to_html()
    with matplotlib.rc_context({"text.usetex": True, "axes.facecolor": "black"}):
        frame = factory._repr_html_()
        assert matplotlib.rcParams["axes.facecolor"] == "black"
    match = re.fullmatch('<iframe [^<>]* sandbox [^<>]*srcdoc="([^"<>]*)"></iframe>', frame)
    assert html.unescape(match[1]) == page


def test_a_result_without_its_data_says_which_charts_it_lacks(factory):
    page = Discovery.from_dict(factory.to_dict()).to_html()
    assert re.findall('<section id="(\\w+)"', page)[:4] == [
        "graph",
        "shifts",
        "learning",
        "reading",
    ]
    assert page.count("Run the discovery again") == 1


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize(
    ("slope", "batch", "unit", "status"),
    [
        (0, "site", 1, "no_parents"),
        (2, None, 1, "inconclusive"),
        (2, "site", 1e-150, "found"),
        (2, "site", 1e150, "found"),
    ],
)
def test_every_kind_of_answer_has_a_page(slope, batch, unit, status):
    rng, site = np.random.default_rng(1), np.arange(200) % 2
    x = rng.normal(size=200) + (3 * site if batch else 0)
    frame = pd.DataFrame({"x": x * unit, "y": (slope * x + rng.normal(size=200)) * unit})
    frame.loc[::9, "x"] = np.nan
    result = firstcause.discover(frame, "y", batch and site, "evidence")
    assert result.status == status
    page = result.to_html()
    assert f">{html.escape(result.summary)}</h1>" in page
    assert ("The target against each cause" in page) == (status != "no_parents")


def test_shortened_names_keep_both_ends():
    assert shorten("short", 12) == "short"
    assert shorten("temperature_sensor_left_07", 12) == "temper…ft_07"


def test_no_saved_cell_is_a_formula(hostile, hostile_folder, hostile_names):
    cells = set()
    for name in ("variables.csv", "effects.csv", "edges.csv"):
        with (hostile_folder / name).open(newline="", encoding="utf-8") as file:
            rows = list(csv.reader(file))
        assert len({len(row) for row in rows}) == 1
        cells.update(*rows)
    assert not [cell for cell in cells if cell.startswith(("=", "@", "+"))]
    assert {"'" + hostile.target, "'" + hostile_names["crew"]} <= cells
    assert printable(hostile_names["belt_speed"]) in cells
    assert not [cell for cell in cells if "\r" in cell]


def test_a_doubt_about_the_answer_is_not_folded_behind_those_of_reading(factory):
    reading = tuple(f"Column {at} is odd." for at in range(20))
    table = replace(factory._table, warnings=reading)
    page = replace(factory, _table=table, warnings=[*reading, "It is tentative."]).to_html()
    assert page.index("It is tentative.") < page.index(reading[0]) < page.index("17 more")
