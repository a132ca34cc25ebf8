"""From a table or an alignment to ordered positions, and new sequences read in the same way."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from firstcause.core.column import Column
from firstcause.core.errors import InputError, unknown_name
from firstcause.core.table import Table
from firstcause.reading.load import load_table
from firstcause.reading.options import ReadOptions
from firstcause.reading.reuse import load_with_schema
from firstcause.trees.alignments import read_records, to_characters
from firstcause.trees.letters import Alphabet, as_characters, choose_alphabet, kind_of


@dataclass(frozen=True, eq=False)
class Sequences:
    """The positions as a table's columns. `alphabet` is None for a table, unless of residues."""

    table: Table
    alphabet: Alphabet | None
    options: ReadOptions
    ignored: tuple[str, ...] = ()


def read_sequences(
    source: Any, *, ignore: Sequence[str], alphabet: str, gaps: str, options: ReadOptions
) -> Sequences:
    """Read a table whose columns are positions, or an alignment."""
    # Identical sequences are data, and no position's values are to be repaired.
    options = replace(options, keep_duplicates=True, as_is="*")
    records = None if options.delimiter else read_records(source)
    if records is None:
        table = load_table(
            source, ignore=ignore, options=options, positions=True, repair=False, min_rows=1
        )
        characters = as_characters(table.columns) if table.columns else None
        if alphabet == "auto":
            # A table of single letters may hold grades, so it must show nearly every amino acid.
            alphabet = "symbols" if characters is None else kind_of(characters, amino_acids=18)
        if alphabet == "symbols":
            return Sequences(table, None, options)
        if characters is None:
            raise InputError(
                f"The alphabet {alphabet!r} needs one letter in each cell. Leave it on auto, or "
                "ignore the columns that are not positions."
            )
        names = table.names
    else:
        characters = to_characters(records)
        names = _numbered(len(characters))
        for name in ignore:
            if name not in names:
                raise unknown_name("position", name, names)
        characters = characters[[name not in ignore for name in names]]
        names = [name for name in names if name not in ignore]
        table = Table((), np.zeros(len(records), dtype=np.int32), ("all",))
    found, notes = choose_alphabet(characters, alphabet, gaps)
    table = replace(table, columns=found.columns(names, characters), notes=(*table.notes, *notes))
    return Sequences(table, found, options, tuple(ignore))


def read_more(source: Any, known: Sequences) -> Table:
    """New sequences with the positions and the coding of `known`. Unseen values are missing."""
    records = None if known.options.delimiter else read_records(source)
    names = known.table.names
    if known.alphabet is None:
        if records is not None:
            raise InputError("The tree came from a table. Give a table with the same columns.")
        options = replace(known.options, categorical=(), numeric=(), ordered=())
        return load_with_schema(source, known.table.schema, columns=names, options=options)

    if records is None:
        table = load_table(
            source, options=known.options, positions=True, repair=False, min_rows=1, every_row=True
        )
        columns: list[Column] = [table.columns[table.index(name)] for name in names]
        characters = as_characters(columns)
        if characters is None:
            raise InputError("The tree came from letters. Give one letter or gap in each cell.")
    else:
        characters = to_characters(records)
        numbers = _numbered(len(characters))
        if len(characters) != len(names):
            characters = characters[[number not in known.ignored for number in numbers]]
        if len(characters) != len(names):
            raise InputError(
                f"The new sequences have {len(numbers):,} positions and the tree has "
                f"{len(names):,}. Align them to the same columns."
            )
    batch = np.zeros(characters.shape[1], dtype=np.int32)
    return Table(known.alphabet.columns(names, characters), batch, ("all",))


def _numbered(count: int) -> list[str]:
    return [str(number) for number in range(1, count + 1)]
