"""When two spellings mean the same, and which spellings mean that a value is missing."""

import re
import unicodedata
from collections.abc import Collection, Iterable
from functools import cached_property

from firstcause.core.errors import unknown_name

ALWAYS_MISSING = frozenset(
    {"", "nan", "-nan", "n/a", "n.a.", "#n/a", "#na", "<na>", "nat", "\\n", "(null)", "(blank)"}
    | {"#div/0!", "#value!", "#ref!", "#name?", "#num!", "#null!", "#nv", "#wert!"}
)
MAYBE_MISSING = frozenset(
    {"na", "none", "nil", "null", "missing", "?", ".", "..", "-", "--", "---", "\u2013", "\u2014"}
)
"""Missing among numbers. Among words, any of these may be a category."""
MISSING_WORDS = ALWAYS_MISSING | MAYBE_MISSING
ID_NAME = re.compile(r"(?i:(.*[\W_])?(id|uid|uuid))|.*[a-z](Id|ID)")

_COUNTER_NAME = re.compile(
    r"(?i)(.*[\W_])?(row|idx|no|nr|number|key|serial|record|obs)\.?|#|index|case|subject|sample"
)
_INVISIBLE = re.compile("[\x00\u200b\u200e\u200f\u2060\ufeff]|\x1b\\[[0-9;]*m")
_NARROW = {code: code - 0xFEE0 for code in range(0xFF01, 0xFF5F)}
_DIGITS = re.compile(r"([0-9]{1,30})")


def tidy(text: str) -> str:
    """`text` without stray spaces, invisible marks or single quotes, and with accents composed."""
    if not (text.isascii() and text.isprintable()):
        text = unicodedata.normalize("NFC", _INVISIBLE.sub("", text))
    text = " ".join(text.split())
    return text[1:-1] if len(text) > 2 and text[0] == text[-1] == "'" else text


def fold(text: str) -> str:
    """What is left of `text` when letter case, letter width and spacing do not count."""
    text = tidy(text).casefold()
    return text if text.isascii() else text.translate(_NARROW)


def column_name(label: object) -> str:
    """The name of a frame's column with this label, which may be a tuple or a number."""
    return " ".join(map(str, label)).strip() if isinstance(label, tuple) else str(label)


def names_rows(name: str) -> bool:
    """Whether a column called `name` is likely to hold a label for each row."""
    return bool(ID_NAME.fullmatch(name) or _COUNTER_NAME.fullmatch(name))


def spell_number(number: float) -> str:
    """The shortest spelling of `number`, with 12 for 12.0."""
    return repr(number + 0).removesuffix(".0")


def natural_key(text: str) -> tuple[list[str | int], str]:
    """A sort key that puts `day 2` before `day 10` and ignores letter case."""
    pieces = _DIGITS.split(text.casefold())
    return [int(piece) if i % 2 else piece for i, piece in enumerate(pieces)], text


def quoted(text: str, width: int = 40) -> str:
    """A cell as a message shows it."""
    return repr(text if len(text) <= width else text[: width - 3] + "...")


def counted(number: int, noun: str) -> str:
    """`1 row` or `1,200 rows`."""
    return f"{number:,} {noun}{'' if number == 1 else 's'}"


class Names:
    """Finds a name as spelled or, failing that, the only one that differs in case or spacing."""

    def __init__(self, names: Iterable[str]) -> None:
        self._exact = dict.fromkeys(names)

    @cached_property
    def _folded(self) -> dict[str, list[str]]:
        folded: dict[str, list[str]] = {}
        for name in self._exact:
            folded.setdefault(fold(name), []).append(name)
        return folded

    def find(self, name: str) -> str | None:
        if name in self._exact:
            return name
        alike = self._folded.get(fold(name), [])
        return alike[0] if len(alike) == 1 else None

    def match(self, wanted: Collection[str]) -> dict[str, str]:
        """Each of `wanted` that is here, with its spelling here. No name answers for two."""
        found = {name: name for name in wanted if name in self._exact}
        taken = set(found)
        for name in wanted:
            here = self.find(name)
            if here is not None and here not in taken:
                found[name] = here
                taken.add(here)
        return found

    def require(self, name: object, kind: str = "column") -> str:
        found = self.find(column_name(name))
        if found is None:
            raise unknown_name(kind, column_name(name), self._exact)
        return found
