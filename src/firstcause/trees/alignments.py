"""Aligned FASTA, A3M and Stockholm files, plain or gzipped, parsed by Biopython."""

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

from firstcause.errors import InputError
from firstcause.trees.letters import Characters, is_symbol

_FASTA_SUFFIXES = (".fa", ".fasta", ".fas", ".afa", ".fna", ".faa", ".mfa", ".a2m", ".a3m")
_STOCKHOLM_SUFFIXES = (".sto", ".stk", ".sth", ".stockholm")
_A3M_NOTE = re.compile("(ss|sa)_(pred|conf|dssp)")
_GZIP = b"\x1f\x8b"
_HEAD_BYTES = 4096

Records = list[tuple[str, str]]


def read_records(source: Any) -> Records | None:
    """Each sequence's name and letters, or None where `source` is not an alignment."""
    if hasattr(source, "get_alignment_length"):
        return [(record.id, str(record.seq)) for record in source]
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
    if not stockholm and not re.match(rb"(#.*\s+)?>", head):  # A3M may start with a comment.
        if suffix in _FASTA_SUFFIXES + _STOCKHOLM_SUFFIXES:
            start = "'>' and a name" if suffix in _FASTA_SUFFIXES else "'# STOCKHOLM 1.0'"
            raise InputError(f"{name} should start with {start}. Check that it is an alignment.")
        if head.startswith((b"CLUSTAL", b"#NEXUS")):
            raise InputError(f"{name} is Clustal or Nexus. Convert it to FASTA or Stockholm.")
        return None
    data = gzip.decompress(stream.read()) if zipped else stream.read()
    text = io.StringIO(data.decode("utf-8-sig", errors="replace").lstrip(), newline=None)
    return _stockholm(text, name) if stockholm else _without_insertions(_fasta(text), suffix)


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
    """The sequences in upper case, checked to be equally long and to hold only symbols."""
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
        odd = [character for character in set(letters) if not is_symbol(character)]
        if odd:
            place = min(map(letters.index, odd))
            raise InputError(
                f"Sequence {number}, {name!r}, has {letters[place]!r} at position {place + 1}. "
                "Use letters, digits, '-' or '.' for a gap, and '?' for an unknown."
            )
    joined = "".join(letters for _, letters in records).upper().encode("ascii")
    return np.ascontiguousarray(np.frombuffer(joined, dtype=np.uint8).reshape(-1, usual).T)
