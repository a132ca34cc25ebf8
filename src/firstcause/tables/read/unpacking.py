"""From a path, a pipe or an archive to a seekable file, and from any encoding to UTF-8.

Copies are temporary files without a name, so even a killed process leaves none behind.
"""

import io
import math
import os
import shutil
import sys
import zipfile
from contextlib import ExitStack
from pathlib import Path
from tempfile import TemporaryFile
from typing import IO, TextIO

from charset_normalizer import from_bytes
from xopen import xopen

from firstcause.errors import InputError
from firstcause.tables.limits import check_size, check_unpacked
from firstcause.tables.read.raw import Reading

_BLOCK = 2**20
_WIDE = ["utf_16", "utf_16_le", "utf_16_be", "utf_32"]
_WORKBOOK_MEMBERS = {"[Content_Types].xml", "mimetype"}


def plain_file(path: Path | None, name: str, cleanup: ExitStack) -> IO[bytes]:
    """The unpacked content of `path`, or of standard input. It lasts until `cleanup`."""
    if path is None and (sys.stdin is None or sys.stdin.isatty()):
        raise InputError("Nothing is piped to standard input. Pipe a table or name a file.")
    opened: IO[bytes] = sys.stdin.buffer if path is None else cleanup.enter_context(path.open("rb"))
    if path is None or not path.is_file():
        opened = _spooled(opened, name, cleanup)
    # Opened by descriptor, the file has no name, so xopen judges it by content alone.
    file = cleanup.enter_context(os.fdopen(opened.fileno(), "rb", closefd=False))
    size = os.fstat(file.fileno()).st_size
    check_size(name, size)
    try:
        zipped = file.peek(4).startswith(b"PK\x03\x04")
        stream = _unzipped(file, name, size) if zipped else xopen(file, "rb", threads=0)
        if stream is not file:
            return _spooled(cleanup.enter_context(stream), name, cleanup, size)
    except (InputError, MemoryError):
        raise
    except Exception as error:  # Each decompressor has exceptions of its own.
        if getattr(error, "errno", None):
            raise
        raise InputError(f"{name} is damaged or cut short ({error}). Copy it again.") from error
    file.seek(0)
    return file


def _spooled(stream: IO[bytes], name: str, cleanup: ExitStack, packed: int = 0) -> IO[bytes]:
    copy = cleanup.enter_context(TemporaryFile())  # noqa: SIM115 (closed by `cleanup`)
    while block := stream.read(_BLOCK):
        copy.write(block)
        check_unpacked(name, copy.tell(), packed or copy.tell())
    copy.seek(0)
    return copy


def _unzipped(file: IO[bytes], name: str, size: int) -> IO[bytes]:
    """The only member of a zip archive, or `file` itself if it is a workbook."""
    archive = zipfile.ZipFile(file)
    check_unpacked(name, sum(member.file_size for member in archive.infolist()), size)
    members = [m for m in archive.namelist() if not m.endswith("/") and "__MACOSX" not in m]
    if _WORKBOOK_MEMBERS.intersection(members):
        return file
    if len(members) != 1:
        raise InputError(f"{name} is an archive of {len(members)} files. Unpack it and name them.")
    try:
        return archive.open(members[0])
    except RuntimeError as error:
        raise InputError(f"{name} cannot be unpacked ({error}). Unpack it first.") from error


def utf8_text(file: IO[bytes], name: str, reading: Reading, cleanup: ExitStack) -> TextIO:
    """`file` as text whose underlying bytes are UTF-8."""
    encoding = reading.options.encoding
    if encoding is None:
        # Blocks of plain ASCII after the first say nothing about the encoding.
        blocks = enumerate(iter(lambda: file.read(2**14), b""))
        sample = b"".join(block for i, block in blocks if not (i and block.isascii()))
        file.seek(0)
        # UTF-16 and UTF-32 tables hold NULs. Valid UTF-8 wins even if it looks less like prose.
        wide = _WIDE if b"\0" in sample else []
        matches = from_bytes(
            sample,
            cp_isolation=["utf_8", "cp1252", *wide],
            threshold=math.inf,
            preemptive_behaviour=False,
        )
        best = max(matches, key=lambda match: not wide and match.encoding == "utf_8", default=None)
        if best is None:
            raise InputError(
                f"{name} is a binary file, or text in an unusual encoding. Save it as CSV, xlsx "
                "or Parquet, or name its encoding with --encoding."
            )
        if (encoding := best.encoding) == "utf_8":
            return cleanup.enter_context(io.TextIOWrapper(file, "utf-8-sig", newline=""))
        if encoding == "cp1252":
            reading.notes.append(
                f"{name} is not UTF-8 and was read as Windows-1252. "
                "If its text looks wrong, pass --encoding."
            )
    copy = scratch_text(cleanup)
    try:
        shutil.copyfileobj(
            cleanup.enter_context(io.TextIOWrapper(file, encoding, newline="")), copy
        )
    except LookupError as error:
        raise InputError(
            f"There is no text encoding {encoding!r}. Give --encoding a name such as utf-8, "
            "cp1250 or shift_jis."
        ) from error
    except UnicodeError as error:
        raise InputError(
            f"{name} is not valid {encoding} text. Correct --encoding, or save it as UTF-8."
        ) from error
    copy.seek(0)
    return copy


def scratch_text(cleanup: ExitStack) -> TextIO:
    return cleanup.enter_context(TemporaryFile("w+", encoding="utf-8", newline=""))
