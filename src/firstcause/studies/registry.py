"""Every study by name."""

from collections.abc import Sequence
from importlib import import_module
from importlib.util import find_spec
from typing import Any

from firstcause.errors import unknown_name
from firstcause.studies.study import Study

GROUPS: dict[str, Sequence[Study[Any]]] = {
    name: getattr(import_module(f"firstcause.studies.{name}"), "STUDIES", ())
    for name in ("dynamics", "trees")
    if find_spec(f"firstcause.studies.{name}")
}


def choose(names: Sequence[str]) -> list[Study[Any]]:
    """The studies with these names, or all of them. A paper's name stands for its studies."""
    every = [study for group in GROUPS.values() for study in group]
    known = {**{study.name: [study] for study in every}, **GROUPS}
    for name in names:
        if name not in known:
            raise unknown_name("study", name, known)
    return list({study.name: study for name in names for study in known[name]}.values()) or every
