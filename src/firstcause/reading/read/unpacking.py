"""From a file, a pipe or an archive to its content, and from any encoding to UTF-8."""

import codecs
import io
import math
import zipfile
from typing import IO

from charset_normalizer import from_bytes
from xopen import xopen

from firstcause.core.errors import InputError
from firstcause.reading.limits import check_unpacked
from firstcause.reading.read.raw import Reading

_BLOCK = 2**14
_WIDE = ["utf_16", "utf_16_le", "utf_16_be", "utf_32"]
_WORKBOOK_MEMBERS = {"[Content_Types].xml", "mimetype"}


def unpacked(packed: bytes, name: str) -> bytes:
    """The content of a file that may be compressed."""
    try:
        if packed.startswith(b"PK\x03\x04"):
            return _unzipped(packed, name)
        with xopen(file := io.BytesIO(packed), "rb", threads=0) as stream:
            return packed if stream is file else read_stream(stream, name, len(packed))
    except (InputError, MemoryError):
        raise
    except Exception as error:  # Each decompressor has exceptions of its own.
        raise InputError(f"{name} is damaged or cut short ({error}). Copy it again.") from error


def read_stream(stream: IO[bytes], name: str, packed: int = 0) -> bytes:
    """All of `stream`, within the limits for one that took up `packed` bytes."""
    content = io.BytesIO()
    while content.write(stream.read(2**20)):
        check_unpacked(name, content.tell(), packed or content.tell())
    return content.getvalue()


def _unzipped(packed: bytes, name: str) -> bytes:
    """The only member of a zip archive, or the archive itself if it is a workbook."""
    archive = zipfile.ZipFile(io.BytesIO(packed))
    check_unpacked(name, sum(member.file_size for member in archive.infolist()), len(packed))
    members = [m for m in archive.namelist() if not m.endswith("/") and "__MACOSX" not in m]
    if _WORKBOOK_MEMBERS.intersection(members):
        return packed
    if len(members) != 1:
        raise InputError(f"{name} is an archive of {len(members)} files. Unpack it and name them.")
    try:
        return read_stream(archive.open(members[0]), name)
    except RuntimeError as error:
        raise InputError(f"{name} cannot be unpacked ({error}). Unpack it first.") from error


def as_utf8(data: bytes, name: str, reading: Reading) -> bytes:
    """The text in `data` as UTF-8, without a byte order mark."""
    encoding = reading.options.encoding or _encoding(data, name, reading)
    if encoding == "utf_8" and not reading.options.encoding:
        return data.removeprefix(codecs.BOM_UTF8)
    try:
        return data.decode(encoding).removeprefix("\ufeff").encode()
    except LookupError as error:
        raise InputError(
            f"There is no text encoding {encoding!r}. Give --encoding a name such as utf-8, "
            "cp1250 or shift_jis."
        ) from error
    except UnicodeError as error:
        raise InputError(
            f"{name} is not valid {encoding} text. Correct --encoding, or save it as UTF-8."
        ) from error


def _encoding(data: bytes, name: str, reading: Reading) -> str:
    # Blocks of plain ASCII after the first say nothing about the encoding.
    blocks = (data[start : start + _BLOCK] for start in range(0, len(data), _BLOCK))
    sample = b"".join(block for i, block in enumerate(blocks) if not (i and block.isascii()))
    # UTF-16 and UTF-32 tables hold NULs. Valid UTF-8 wins even if it looks less like prose.
    wide = _WIDE if b"\0" in sample[:_BLOCK] else []
    known = ["utf_8", "cp1252", *wide]
    matches = from_bytes(sample, cp_isolation=known, threshold=math.inf, preemptive_behaviour=False)
    best = max(matches, key=lambda match: not wide and match.encoding == "utf_8", default=None)
    if best is None:
        raise InputError(
            f"{name} is a binary file, or text in an unusual encoding. Save it as CSV, xlsx "
            "or Parquet, or name its encoding with --encoding."
        )
    if best.encoding == "cp1252":
        reading.notes.append(
            f"{name} is not UTF-8 and was read as Windows-1252. "
            "If its text looks wrong, pass --encoding."
        )
    return best.encoding
