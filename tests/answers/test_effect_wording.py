from dataclasses import replace

import pytest

from firstcause.discovery.effects import Effect
from firstcause.report.effect_wording import describe_effect

PLAIN = Effect("area", None, None, None, "increases", 4903.2, 4712.0, 5094.4)


def test_an_effect_with_only_the_first_fields_reads_plainly():
    expected = "Each unit of area changes price by +4,900 (95%: +4,710 to +5,090)."
    assert describe_effect(PLAIN, "price") == expected


@pytest.mark.parametrize(
    ("fields", "words"),
    [
        ({"size": 1.2e-5, "low": -1e-6, "high": 2.5e-5}, "+0.000012 (95%: -0.000001 to +0.000025)"),
        ({"size": 2e150}, "by +2e+150 "),
        (
            {"usual_low": 1181.3, "usual_high": 1219.6, "usual_change": 187_654.0},
            "or +188,000 over its usual range of 1,181 to 1,220.",
        ),
        ({"usual_steps": "mild to severe"}, "Each step of area"),
        ({"robustness": 0.4321}, "a hidden cause must explain 43% of"),
        ({"robustness": 0.9991}, "explain over 99% of"),
        ({"n_batches": 6}, "from comparing 6 batches)"),
        ({"level": "big", "baseline": "small", "n_rows": 3}, "from only 3 rows)"),
    ],
)
def test_each_detail_is_put_in_words(fields, words):
    assert words in describe_effect(replace(PLAIN, **fields), "price")
