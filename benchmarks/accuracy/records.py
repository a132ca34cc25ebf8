"""One JSON file for each family, table and method, so that a run resumes where it stopped."""

import json
from collections.abc import Iterable
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Literal

from benchmarks.accuracy.cases import Expected
from firstcause import InputError
from firstcause.core.files import atomic_path

FORMAT = 1

Status = Literal["done", "timeout", "failed", "inapplicable"]


@dataclass(frozen=True)
class Answer:
    """What a method says of one target. A peer's undirected neighbours are `undecided`."""

    parents: list[str] = field(default_factory=list)
    undecided: list[str] = field(default_factory=list)
    boundary: list[str] | None = field(default_factory=list)
    """None for a method that does not estimate it."""
    p_parent: dict[str, float] = field(default_factory=dict)
    p_child: dict[str, float] = field(default_factory=dict)
    environments: list[list[str]] | None = None
    """The batches that behave alike. None for a method that does not group them."""


@dataclass(frozen=True)
class Record:
    family: str
    seed: int
    method: str
    """A peer's name is followed by its setting, as in `boss@bic_2`."""
    status: Status
    cpu_seconds: float
    truth: dict[str, Expected]
    answers: dict[str, Answer] = field(default_factory=dict)
    note: str = ""


@dataclass(frozen=True)
class Store:
    folder: Path

    def path(self, family: str, seed: int, method: str) -> Path:
        return self.folder / family / method / f"{seed}.json"

    def save(self, record: Record) -> None:
        with atomic_path(self.path(record.family, record.seed, record.method)) as scratch:
            scratch.write_text(json.dumps({"format": FORMAT, **asdict(record)}), encoding="utf-8")

    def load(self, family: str, seed: int, method: str) -> Record | None:
        path = self.path(family, seed, method)
        if not path.is_file():
            return None
        try:
            stored = json.loads(path.read_text(encoding="utf-8"))
            if stored.pop("format") != FORMAT:
                raise ValueError("another format")
            truth = {target: Expected(**one) for target, one in stored.pop("truth").items()}
            answers = {target: Answer(**one) for target, one in stored.pop("answers").items()}
            return Record(**stored, truth=truth, answers=answers)
        except (ValueError, KeyError, TypeError, AttributeError) as error:
            raise InputError(
                f"{path} is not a record of this benchmark. Delete it, and it will be made again."
            ) from error

    def load_all(self, family: str, seeds: Iterable[int], method: str) -> list[Record]:
        """The records that exist."""
        return [record for seed in seeds if (record := self.load(family, seed, method))]

    def forget(self, family: str, seeds: Iterable[int], method: str) -> None:
        """Delete the records of `method`, whatever their setting."""
        for seed in seeds:
            for name in (method, f"{method}@*"):
                for path in (self.folder / family).glob(f"{name}/{seed}.json"):
                    path.unlink()
