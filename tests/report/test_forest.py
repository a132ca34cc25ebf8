import re

import pytest

from firstcause.report.forest import ForestRow, forest_plot
from firstcause.report.numbers import span, with_interval


def positions(plot, pattern):
    return [float(found) for found in re.findall(pattern + r'="([\d.]+)%"', plot)]


def test_differences_share_a_linear_axis_that_holds_zero():
    rows = [ForestRow("a", "", 3, 2, 4), ForestRow("b", "", 7, 4, 10)]
    plot = forest_plot([*rows, ForestRow("", "per unit", 500, 400, 600, drawn=False)], "y")
    assert positions(plot, "cx") == [30, 70]
    assert positions(plot, "<line x1") == [20, 40]
    assert "+400 to +600" in plot


def test_ratios_share_a_log_axis_around_one():
    rows = [ForestRow("a", "", 0.5, 0.25, 1), ForestRow("b", "", 2, 1, 4)]
    plot = forest_plot(rows, "Hazard ratio", ratio=True)
    assert positions(plot, "cx") == [25, 75]
    assert re.findall('y="18">(.*?)<', plot) == ["0.25", "0.5", "1", "2", "4"]


@pytest.mark.parametrize(
    ("row", "ratio"),
    [((1, 0, float("inf")), True), ((1, float("-inf"), 2), False), ((0,) * 3, False)],
)
def test_an_unbounded_or_empty_interval_stays_inside_the_plot(row, ratio):
    plot = forest_plot([ForestRow("<b>", "", *row)], "y", ratio)
    assert len(found := positions(plot, "(?:cx|x1|x2)")) >= 5
    assert all(0 <= each <= 100 for each in found)
    assert "<b>" not in plot


@pytest.mark.parametrize(
    ("numbers", "expected"),
    [
        ((4903.2, 4712.0, 5094.4), ("+4,900", "+4,710 to +5,090")),
        ((0.1063, 0.0665, 0.1451), ("+0.106", "+0.067 to +0.145")),
        ((1.2e-5, -1e-6, 2.5e-5), ("+0.000012", "-0.000001 to +0.000025")),
        ((2e150, 1e150, 3e150), ("+2e+150", "+1e+150 to +3e+150")),
        ((0.7, 0.55, 0.891, True), ("0.70", "0.55 to 0.89")),
        ((1.0004, 1.0001, 1.0007, True), ("1.00040", "1.00010 to 1.00070")),
    ],
)
def test_an_estimate_has_the_digits_that_its_interval_supports(numbers, expected):
    assert with_interval(*numbers) == expected


def test_a_range_keeps_its_ends_apart():
    assert span(1181.3, 1219.6) == "1,181 to 1,220"
