"""Every study by name."""

from collections.abc import Sequence
from typing import Any

from firstcause.core.errors import unknown_name
from firstcause.research import trees
from firstcause.research.dynamics import catalogue
from firstcause.research.study import Study

PAPERS: dict[str, Sequence[Study[Any]]] = {"dynamics": catalogue.STUDIES, "trees": trees.STUDIES}
_BEYOND_THE_PAPERS = ("map", "tree-many-parents")


def choose(names: Sequence[str], *, every: bool) -> list[Study[Any]]:
    """The studies with these names. A paper's name stands for its studies.

    With no names it is `every` study, or else those that test the papers' own claims.
    """
    studies = {study.name: [study] for paper in PAPERS.values() for study in paper}
    known = {**studies, **PAPERS}
    for name in names:
        if name not in known:
            raise unknown_name("study", name, known)
    names = names or [name for name in studies if every or name not in _BEYOND_THE_PAPERS]
    return list({study.name: study for name in names for study in known[name]}.values())
