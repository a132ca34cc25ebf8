"""A real table, what is certain about its target, and the counts that follow from an answer."""

import json
from collections.abc import Collection
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import pandas as pd


@dataclass(frozen=True, eq=False)
class RealTable:
    name: str
    frame: pd.DataFrame
    target: str
    batch: str | None
    subject: str | None
    causes: list[set[str]]
    """Each certain cause, with the columns that may stand for it."""
    non_causes: set[str]
    tiers: list[list[str]]
    roots: list[str]
    kind: str

    @property
    def design(self) -> dict[str, Any]:
        """The keywords that describe how the rows were collected."""
        return {"batch": self.batch, "subject": self.subject}

    def count(self, named: Collection[str]) -> tuple[int, int]:
        """How many certain causes and certain non-causes are `named`. Other columns are unknown."""
        found = sum(not cause.isdisjoint(named) for cause in self.causes)
        return found, len(self.non_causes.intersection(named))

    def came_first(self, column: str) -> bool | None:
        """Whether `column` was settled before the target. None if the tiers do not say."""
        tier = {name: index for index, names in enumerate(self.tiers) for name in names}
        if tier.get(column, tier.get(self.target)) == tier.get(self.target):
            return None
        return tier[column] < tier[self.target]


def load_tables(data: Path) -> list[RealTable]:
    return [_load(path.parent) for path in sorted(data.glob("tables/*/truth.json"))]


def _load(folder: Path) -> RealTable:
    truth = json.loads((folder / "truth.json").read_text(encoding="utf-8"))
    frame, target = pd.read_csv(folder / "measurements.csv"), truth["target"]
    scored = set(frame) - {truth["batch"], truth["subject"]}
    causes = [
        {cause, *(name for pair in truth["aliases"] if cause in pair for name in pair)}
        for cause, effect in truth["edges"]
        if effect == target and cause in scored
    ]
    non_causes = {cause for cause, effect in truth["no_edges"] if effect == target} & scored
    tiers = [kept for tier in truth["tiers"] if (kept := [name for name in tier if name in scored])]
    roots = [name for name in truth["roots"] if name in scored]
    design = truth["batch"], truth["subject"]
    return RealTable(
        folder.name, frame, target, *design, causes, non_causes, tiers, roots, truth["kind"]
    )
