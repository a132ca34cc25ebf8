"""Every study by name."""

from collections.abc import Sequence
from typing import Any

from firstcause.core.errors import unknown_name
from firstcause.research import trees
from firstcause.research.dynamics import catalogue
from firstcause.research.study import Study

PAPERS: dict[str, Sequence[Study[Any]]] = {"dynamics": catalogue.STUDIES, "trees": trees.STUDIES}


def choose(names: Sequence[str]) -> list[Study[Any]]:
    """The studies with these names, or all of them. A paper's name stands for its studies."""
    every = [study for studies in PAPERS.values() for study in studies]
    known = {**{study.name: [study] for study in every}, **PAPERS}
    for name in names:
        if name not in known:
            raise unknown_name("study", name, known)
    return list({study.name: study for name in names for study in known[name]}.values()) or every
