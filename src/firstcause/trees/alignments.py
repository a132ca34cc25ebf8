"""Aligned FASTA, A3M, Stockholm or one sequence a line, plain or gzipped."""

import gzip
import io
import re
import sys
import zlib
from collections import Counter
from collections.abc import Iterable
from pathlib import Path
from typing import Any

import numpy as np

from firstcause.core.errors import InputError
from firstcause.trees.letters import Characters

_FASTA_SUFFIXES = (".fa", ".fasta", ".fas", ".afa", ".fna", ".faa", ".mfa", ".a2m", ".a3m")
_STOCKHOLM_SUFFIXES = (".sto", ".stk", ".sth", ".stockholm")
_A3M_NOTE = re.compile("(ss|sa)_(pred|conf|dssp)")
_HEADINGS = ("seq", "sequence", "sequences")
_GZIP = b"\x1f\x8b"
_HEAD_BYTES = 4096

Records = list[tuple[str, str]]


def read_records(source: Any) -> Records | None:
    """Each sequence's name and letters, or None where `source` is not an alignment."""
    if hasattr(source, "get_alignment_length"):
        return [(record.id, str(record.seq)) for record in source]
    if hasattr(source, "coordinates") and hasattr(source, "sequences"):  # Bio.Align's Alignment
        return [(f"row {number}", letters) for number, letters in enumerate(source, start=1)]
    if not isinstance(source, str | Path):
        return None
    if str(source) == "-":
        return _from_stream(sys.stdin.buffer, "Standard input", "")
    path = Path(source).expanduser()
    if not path.is_file():
        return None
    try:
        with path.open("rb") as stream:
            suffix = Path(path.name.lower().removesuffix(".gz")).suffix
            return _from_stream(stream, str(source), suffix)
    except (OSError, EOFError, zlib.error) as error:
        reason = getattr(error, "strerror", None) or error
        raise InputError(f"Cannot read {source}: {reason}. Check the file.") from error


def _from_stream(stream: Any, name: str, suffix: str) -> Records | None:
    """Peeks without consuming, so that a table on standard input is left for the table reader."""
    head = stream.peek(_HEAD_BYTES) if hasattr(stream, "peek") else b""
    zipped = head.startswith(_GZIP)
    if zipped:
        head = zlib.decompressobj(wbits=31).decompress(head, _HEAD_BYTES)
    head = head.removeprefix(b"\xef\xbb\xbf").lstrip()
    stockholm = head.startswith(b"# STOCKHOLM")
    fasta = re.match(rb"(#.*\s+)?>", head)  # A3M may start with a comment.
    if not stockholm and not fasta:
        if head.startswith((b"CLUSTAL", b"#NEXUS")):
            raise InputError(f"{name} is Clustal or Nexus. Convert it to FASTA or Stockholm.")
        if not _is_one_a_line(head):
            if suffix not in _FASTA_SUFFIXES + _STOCKHOLM_SUFFIXES:
                return None
            start = "'>' and a name" if suffix in _FASTA_SUFFIXES else "'# STOCKHOLM 1.0'"
            raise InputError(f"{name} should start with {start}. Check that it is an alignment.")
    data = gzip.decompress(stream.read()) if zipped else stream.read()
    text = io.StringIO(data.decode("utf-8-sig", errors="replace").lstrip(), newline=None)
    if stockholm:
        return _stockholm(text, name)
    return _without_insertions(_fasta(text) if fasta else _lines(text), suffix)


def _is_one_a_line(head: bytes) -> bool:
    """Whether a file starts with text that no delimiter cuts into columns."""
    lines = [line.strip() for line in head.decode(errors="replace").rstrip("\ufffd").splitlines()]
    text = "".join(lines)
    if not text or not text.isprintable() or set(text) & set(",; \ufffd"):
        return False
    # These two are also symbols. A delimiter is as frequent in every whole line.
    whole = [line for line in lines[:-1] or lines if line]
    return not any(
        sign in whole[0] and len({line.count(sign) for line in whole}) == 1 for sign in "|:"
    )


def _lines(text: io.StringIO) -> Records:
    records = [(f"line {n}", line.strip()) for n, line in enumerate(text, 1) if line.strip()]
    return records[records[0][1].casefold() in _HEADINGS :]


def _fasta(text: io.StringIO) -> Records:
    from Bio.SeqIO.FastaIO import SimpleFastaParser

    parsed: Iterable[tuple[str, str]] = SimpleFastaParser(text)  # type: ignore[no-untyped-call]
    return [((title.split() or [""])[0], letters) for title, letters in parsed]


def _without_insertions(records: Records, suffix: str) -> Records:
    """A3M writes insertions in lower case and does not pad them, so its sequences are equally
    long only without them. Any other alignment is left as it is."""
    sequences = [(name, letters) for name, letters in records if not _A3M_NOTE.fullmatch(name)]
    matches = [(name, re.sub("[a-z.\0]", "", letters)) for name, letters in sequences]
    lengths = {len(letters) for _, letters in matches}
    uneven = len({len(letters) for _, letters in sequences}) > 1
    is_a3m = suffix == ".a3m" or (uneven and len(lengths) == 1)
    return matches if is_a3m and 0 not in lengths else records


def _stockholm(text: io.StringIO, name: str) -> Records:
    from Bio.AlignIO.StockholmIO import StockholmIterator

    # Annotation is not needed, and Biopython refuses a file whose annotation is ragged.
    lines = [
        " ".join(line.split()) + "\n"
        for line in text
        if not line.startswith("#") or line.startswith("# STOCKHOLM")
    ]
    if sum(line.startswith("# STOCKHOLM") for line in lines) > 1:
        raise InputError(f"{name} holds several alignments. Put the one you want in its own file.")
    parser: Any = StockholmIterator(io.StringIO("".join(lines)))  # type: ignore[no-untyped-call]
    try:
        return [(record.id, str(record.seq)) for record in next(parser, ())]
    except (ValueError, AssertionError) as error:
        # Biopython's error names no sequence, but it has kept them all.
        if kept := getattr(parser, "sequences", None):
            to_characters(list(kept.items()))
        reason = " ".join(str(error).split())[:120] or "a sequence follows the closing //"
        raise InputError(f"{name} is not valid Stockholm ({reason}). Mend that line.") from error


def to_characters(records: Records) -> Characters:
    """The sequences, checked to be equally long and to hold only symbols."""
    if not any(letters for _, letters in records):
        raise InputError("The alignment holds no sequences. Check the file.")
    usual = Counter(len(letters) for _, letters in records if letters).most_common(1)[0][0]
    for number, (name, letters) in enumerate(records, start=1):
        if len(letters) != usual:
            model = next(other for other, found in records if len(found) == usual)
            raise InputError(
                f"Sequence {number}, {name!r}, has {len(letters):,} positions where {model!r} has "
                f"{usual:,}. Align the sequences first, so that all are equally long."
            )
        odd = [character for character in set(letters) if _is_blank(character)]
        if odd:
            index = min(map(letters.index, odd))
            raise InputError(
                f"Sequence {number}, {name!r}, has {letters[index]!r} at position {index + 1}. "
                "Save the file as UTF-8, with one visible character for each position."
            )
    joined = "".join(letters for _, letters in records).encode("utf-32-le")
    return np.ascontiguousarray(np.frombuffer(joined, dtype="<u4").reshape(-1, usual).T)


def _is_blank(character: str) -> bool:
    return not character.isprintable() or character in " \ufffd"
