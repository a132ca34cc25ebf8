"""How each column was typed, in a form that can be stored and applied to new data."""

import json
from collections.abc import Mapping
from dataclasses import asdict, dataclass
from typing import Any

from firstcause.core.errors import InputError, unknown_name

FORMAT = 1


@dataclass(frozen=True)
class Lag:
    """The values of the column `source`, `steps` rows before. A step takes the time `length`."""

    source: str
    steps: int
    length: float


@dataclass(frozen=True)
class ColumnSchema:
    """`categories` is None for a numeric column.

    `levels` are the numbers that the categories stand for, where the column held a few numbers.
    `pooled` are the rare spellings that share the last category. `missing` are declared codes.
    `order` is `Column.levels`, and `bounds` a numeric column's least and greatest value.
    Categories are matched whatever their letter case, unless two differ in nothing else.
    """

    name: str
    categories: tuple[str, ...] | None = None
    levels: tuple[float, ...] | None = None
    pooled: tuple[str, ...] = ()
    missing: tuple[str, ...] = ()
    decimal: str = "."
    unit: str = ""
    order: tuple[float, ...] | None = None
    bounds: tuple[float, float] | None = None
    lag: Lag | None = None


@dataclass(frozen=True)
class Schema:
    """The typing of a table's columns in use, in their order."""

    columns: tuple[ColumnSchema, ...] = ()

    def __getitem__(self, name: str) -> ColumnSchema:
        for column in self.columns:
            if column.name == name:
                return column
        raise unknown_name("column", name, [column.name for column in self.columns])

    def to_json(self) -> dict[str, Any]:
        """Plain lists and dicts, for `json.dumps`."""
        return {"format": FORMAT, **json.loads(json.dumps(asdict(self)))}

    @classmethod
    def from_json(cls, document: Mapping[str, Any]) -> "Schema":
        """The inverse of `to_json`."""
        if document.get("format") != FORMAT:
            raise InputError("The saved column types have an unknown format. Upgrade firstcause.")
        try:
            return cls(tuple(map(_column_from_json, document["columns"])))
        except (LookupError, TypeError, ValueError) as error:
            raise InputError(f"The saved column types are damaged ({error}). Fit again.") from error


def _column_from_json(document: Mapping[str, Any]) -> ColumnSchema:
    categories, levels = document["categories"], document["levels"]
    order, bounds = document.get("order"), document.get("bounds")
    if any(numbers is not None and len(numbers) != len(categories) for numbers in (levels, order)):
        raise ValueError("levels and categories differ in number")
    return ColumnSchema(
        str(document["name"]),
        None if categories is None else tuple(map(str, categories)),
        None if levels is None else tuple(map(float, levels)),
        tuple(map(str, document["pooled"])),
        tuple(map(str, document["missing"])),
        "," if document["decimal"] == "," else ".",
        str(document["unit"]),
        None if order is None else tuple(map(float, order)),
        None if bounds is None else (float(bounds[0]), float(bounds[1])),
        Lag(**document["lag"]) if document.get("lag") else None,
    )
