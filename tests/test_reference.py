"""The reference page keeps up with the public names."""

import inspect
import re
from dataclasses import fields
from pathlib import Path

import pytest

import firstcause

PAGE = (Path(__file__).parents[1] / "docs" / "reference.md").read_text(encoding="utf-8")
IN_CODE = set(re.findall(r"\w+", " ".join(re.findall(r"```.*?```|`.*?`", PAGE, re.DOTALL))))


@pytest.mark.parametrize("name", firstcause.__all__)
def test_a_public_name_is_listed_with_its_arguments(name):
    public, expected = getattr(firstcause, name), {name}
    if public is firstcause.Discovery:
        members = {*dir(public), *(field.name for field in fields(public))}
        expected |= {member for member in members if not member.startswith("_")}
    elif public is not firstcause.InputError:
        expected |= set(inspect.signature(public).parameters)
    assert expected - IN_CODE == set()
