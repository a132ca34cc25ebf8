"""A column read as numbers across all tables, and what must be said when it is used so."""

from collections.abc import Collection
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from firstcause.errors import InputError
from firstcause.tables.buffers import take
from firstcause.tables.numerals import NumberReader, Numerals, check_decimal, number_in
from firstcause.tables.raw import Remarks
from firstcause.tables.sources import Stack
from firstcause.tables.spelling import counted, fold, quoted, tidy
from firstcause.text import in_words


@dataclass(frozen=True, eq=False)
class Measurements:
    """Finite numbers or NaN. `words` and `infinite` are rows that hold something else."""

    values: NDArray[np.float64]
    words: NDArray[np.intp]
    infinite: NDArray[np.intp]
    parts: tuple[Numerals, ...]

    @property
    def unit(self) -> str:
        return max(part.unit for part in self.parts)

    @property
    def decimal(self) -> str:
        return min(part.decimal for part in self.parts)

    @property
    def absent(self) -> set[str]:
        return {word for part in self.parts for word in part.absent}


class MeasurementReader:
    """Reads the columns of `stack`, each table by its own decimal mark."""

    def __init__(self, stack: Stack, decimal: str | None) -> None:
        self._stack = stack
        self._readers = [NumberReader(part, check_decimal(decimal)) for part in stack.parts]

    def read(
        self, name: str, codes: Collection[str], saved: str | None = None, unit: str | None = None
    ) -> Measurements:
        """The column `name`, with the declared `codes` missing."""
        parts = tuple(reader.read(name, saved=saved, unit=unit) for reader in self._readers)
        values, words = parts[0].values, parts[0].words
        if len(parts) > 1:
            starts = np.cumsum([0] + [len(part.values) for part in parts[:-1]])
            values = np.concatenate([part.values for part in parts])
            words = np.concatenate([p.words + at for p, at in zip(parts, starts, strict=True)])
        if codes:
            values = np.where(np.isin(values, list(map(number_in, codes))), np.nan, values)
            keys = set(map(fold, codes))
            words = words[[fold(text) not in keys for text in self.texts(name, words)]]
        infinite = np.flatnonzero(np.isinf(values))
        if len(infinite):
            values = np.where(np.isinf(values), np.nan, values)
        return Measurements(values, words, infinite, parts)

    def texts(self, name: str, rows: NDArray[np.intp]) -> list[str]:
        """The cells in `rows`, which must be in order and hold text."""
        texts, start = [], 0
        for part in self._stack.parts:
            low, high = np.searchsorted(rows, [start, start + part.n_rows])
            if low < high:
                texts += take(part.spelled_out(name), rows[low:high] - start).to_pylist()
            start += part.n_rows
        return texts

    def first_word(self, name: str, read: Measurements) -> str:
        """Such as `'error' in row 17 of a.csv`."""
        part, row = self._stack.locate(int(read.words[0]))
        (word,) = self.texts(name, read.words[:1])
        return f"{quoted(tidy(word))} in {part.where(row)}"

    def settle(self, name: str, read: Measurements, remarks: Remarks) -> None:
        """Refuse or report what is doubtful in the numbers themselves."""
        if refusal := next((part.refusal for part in read.parts if part.refusal), None):
            raise InputError(refusal)
        if doubt := next((part.doubt for part in read.parts if part.doubt), None):
            remarks.warnings.append(doubt)
        if len(units := sorted({part.unit for part in read.parts} - {""})) > 1:
            remarks.warnings.append(
                f"{name} is in different units in different tables ({in_words(units)}). "
                "Convert them to one, or it may pass for a change of mechanism."
            )
        if len(read.infinite):
            part, row = self._stack.locate(int(read.infinite[0]))
            remarks.warnings.append(
                f"{name} is infinite in {counted(len(read.infinite), 'row')}, first in "
                f"{part.where(row)}. Such cells were read as missing."
            )
