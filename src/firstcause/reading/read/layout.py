"""Finding the header among a file's first rows, with titles above it and units below."""

import re
from collections import Counter
from collections.abc import Sequence
from itertools import pairwise

from firstcause.core.errors import InputError
from firstcause.core.spelling import MISSING_WORDS, counted, fold, names_rows, quoted, tidy
from firstcause.reading.notation import looks_numeric
from firstcause.reading.read.raw import Reading

Row = Sequence[str]

_RULE = re.compile(r"(?!--?$):?[-=+]+:?")
"""A line under the header. One or two dashes alone mark a missing cell."""
_TYPED_ROWS = 30
_MOST_UNIT_ROWS = 2


def filled_width(row: Row) -> int:
    """The number of cells up to the last one that holds anything."""
    return next((i + 1 for i in reversed(range(len(row))) if row[i].strip()), 0)


class _Sample:
    """The first rows of a file, and what its data looks like, judged by the last of them."""

    def __init__(self, rows: Sequence[Row]) -> None:
        folded = {cell: fold(cell) for cell in {cell for row in rows for cell in row}}
        tidied = ([folded[cell] for cell in row] for row in rows)
        self.rows = {i: row for i, row in enumerate(tidied) if any(row)}
        late = list(self.rows.values())[len(self.rows) // 2 :]
        self.length = max(Counter(map(len, late)).items(), key=lambda item: item[::-1])[0]
        self._body = [row for row in late if len(row) == self.length][-_TYPED_ROWS:]
        regular = [row for row in self.rows.values() if len(row) == self.length]
        self.used, self.numeric = 0, set()
        for position, cells in enumerate(zip(*self._body, strict=True)):
            if not any(cells):  # It may be filled higher up, by more than a title and a name.
                cells = tuple(row[position] for row in regular if row[position])[3:]
            self.used += any(cells)
            values = [cell for cell in cells if cell not in MISSING_WORDS]
            if 2 * sum(map(looks_numeric, values)) > len(values):
                self.numeric.add(position)

    def verdicts(self, row: Row) -> list[bool]:
        """For each cell that holds a value, whether it is like the data in its column."""
        others = [other for other in self._body if other != row]
        # The positions of sequences share one alphabet, of which a column shows only a part.
        letters = {c for o in others for c in o} if max(map(len, row)) == 1 < len(row) else ()
        return [
            looks_numeric(cell)
            if i in self.numeric
            else cell in letters or any(other[i] == cell for other in others)
            for i, cell in enumerate(row[: self.length])
            if cell not in MISSING_WORDS
        ]

    def is_data(self, row: Row) -> bool:
        verdicts = self.verdicts(row)
        return 2 * len(verdicts) > self.used and 2 * sum(verdicts) > len(verdicts)

    def lacks_header(self, first: Row) -> bool:
        """Whether `first` is all data. Rising whole numbers or letters are names, as years are."""
        numbers = [cell for cell in first if looks_numeric(cell)]
        if not numbers:
            repeats = len(set(first)) < len(first)
            return repeats or (all(self.verdicts(first)) and list(first) != sorted(first))
        years = len(numbers) > 1 and all(cell.isdecimal() and len(cell) < 10 for cell in numbers)
        rising = years and all(int(a) < int(b) for a, b in pairwise(numbers))
        return all(self.verdicts(first)) and not rising

    def names(self, row: Row) -> int:
        """How many columns `row` would name. The column of row names needs no name."""
        if filled_width(row) > self.length + (row[0] == "#"):
            return 0
        distinct = len(set(row) - {"", "#"})
        unnamed = not row[0] or (len(row) == self.length - 1 and distinct > 1)
        return min(self.used, distinct + unnamed)

    def is_units(self, row: Row) -> bool:
        if sum(map(bool, row)) > 1 and all(_RULE.fullmatch(cell) for cell in row if cell):
            return True
        cells = [(i in self.numeric, c) for i, c in enumerate(row) if c not in MISSING_WORDS]
        # A cell such as <LOD is a censored measurement.
        under_numbers = [looks_numeric(c) or c[0] in "<>" for numeric, c in cells if numeric]
        like_data = sum(self.verdicts(row))
        if 2 * sum(under_numbers) >= len(under_numbers) or like_data > sum(under_numbers):
            return False
        # One word among numbers may be a stray value. A unit is bracketed or has company.
        several = len(under_numbers) > 1 + 3 * like_data
        return several or (not like_data and any(cell[0] in "([" for _, cell in cells))

    def best_header(self, above: list[int]) -> int | None:
        """Of the rows `above` the data, the one that names most columns."""
        scores = {i: self.names(self.rows[i]) for i in above}
        best = max(scores.values())
        if 2 * best <= self.used:
            # A header that does not fit its rows is still the header, and is reported as such.
            last = self.rows[above[-1]]
            fits_badly = sum(map(bool, last)) > 1 and not last[0].startswith("#")
            if len(above) == len(self.rows):
                return above[0]
            return above[-1] if fits_badly and above[-1] + 1 in self.rows else None
        tied = [i for i in above if scores[i] == best]
        tied = [i for i in tied if not self.rows[i][0].startswith(("#", "```"))] or tied
        # Export details stand apart from the header, and units come directly below it.
        return max(i for i in tied if i - 1 not in tied) if self.numeric else tied[0]


def find_layout(rows: Sequence[Row], name: str, reading: Reading) -> tuple[int | None, int]:
    """The positions of the header, if there is one, and of the first row of data."""
    if not any(tidy(cell) for row in rows for cell in row):
        raise InputError(f"{name} is empty. Check that it was saved completely.")
    sample = _Sample(rows)
    order = list(sample.rows)
    start = next((i for i in order if sample.is_data(sample.rows[i])), len(rows))
    above = [i for i in order if i < start]
    header = sample.best_header(above) if above else None
    # A row with more of the wanted names wins, unless they also occur among the data.
    keys = set(map(fold, reading.wanted)).difference(*(sample.rows[i] for i in order if i > start))
    hits = {i: len(keys.intersection(sample.rows[i])) for i in order if i <= start}
    best = max(hits, key=hits.__getitem__)
    if hits[best] > hits[start if header is None else header] and best != order[-1]:
        header = best
    if header is None and not hits[start] and sample.lacks_header(sample.rows[start]):
        reading.notes.append(f"{name} has no header, so its columns are called x0, x1 and so on.")
        return None, start
    header = start if header is None else header
    if titles := order.index(header):
        reading.notes.append(f"Skipped {counted(titles, 'row')} above the header of {name}.")
    first_data = header + 1
    for i in [i for i in order if i > header][:_MOST_UNIT_ROWS]:
        if reading.every_row or not sample.is_units(sample.rows[i]):
            break
        reading.skipped(f"row {i + 1} of {name}, which holds units or descriptions")
        first_data = i + 1
    return header, first_data


def fitted_header(
    header: Row, data: Sequence[Row], name: str, reading: Reading, like_r: bool
) -> list[str]:
    """A text file's `header` with a name for each cell of `data`, where the cause of a difference
    is known. `like_r` says that it is quoted, or has a delimiter that cannot split a number."""
    names = list(header)
    if not data:
        return names
    if len(names) == 1 and any(d in names[0] and d in data[0][0] for d in ",;\t|"):
        raise InputError(
            f"{name} was read as the single column {quoted(names[0])}. Pass the right "
            "--delimiter, or remove the quotation marks if they enclose whole lines."
        )
    length = sorted(map(len, data))[len(data) // 2]
    rows = [row for row in data if len(row) == length]
    if names[0].strip() == "#" and len(names) == length + 1:
        return names[1:]
    if re.fullmatch(r"# \S+", names[0]):  # As numpy.savetxt writes it.
        names[0] = names[0][2:]
    if max(map(filled_width, [names, *rows])) <= min(len(names), length):
        return [*names, *[""] * length][:length]
    firsts = [row[0].strip() for row in rows]
    if length != len(names) + 1 or len(set(firsts)) < len(firsts) or names_rows(names[0]):
        return names
    if all(cell.isdecimal() and len(cell) < 16 for cell in firsts):
        # Large numbers may be measurements that a comma split in two.
        counting = len(firsts) > 1 and max(map(int, firsts)) <= 2 * len(firsts)
        if not (like_r or counting):
            return names
    elif all(map(looks_numeric, firsts)):
        return names
    reading.notes.append(
        f"The header of {name} is one name short, so the first cell of each row was taken for a "
        "row name, as R writes it."
    )
    return ["", *names]
