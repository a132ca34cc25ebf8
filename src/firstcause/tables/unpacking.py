"""From a path, a pipe or an archive to a plain file on disk, and from any encoding to UTF-8."""

import bz2
import codecs
import gzip
import lzma
import sys
import zipfile
import zlib
from collections.abc import Callable, Iterator
from contextlib import ExitStack
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import IO, Any

from firstcause.errors import InputError
from firstcause.tables.limits import check_size, check_unpacked
from firstcause.tables.raw import Remarks

_BLOCK = 2**20
_UNPACKERS: dict[bytes, Callable[[Path], Any]] = {
    b"\x1f\x8b": gzip.open,
    b"BZh91AY": bz2.open,
    b"\xfd7zXZ\x00": lzma.open,
}
_BYTE_ORDER_MARKS = {
    codecs.BOM_UTF32_LE: "utf-32",
    codecs.BOM_UTF32_BE: "utf-32",
    codecs.BOM_UTF16_LE: "utf-16",
    codecs.BOM_UTF16_BE: "utf-16",
}
_OTHER_FORMATS = {
    b"\xd0\xcf\x11\xe0": "an old Excel (.xls) or password-protected workbook",
    b"%PDF-": "a PDF document",
    b"\x89PNG": "an image",
    b"\xff\xd8\xff": "an image",
    b"\x89HDF": "an HDF5 file",
    b"\x93NUMPY": "a NumPy file",
    b"SQLite format": "an SQLite database",
    b"ARROW1": "an Arrow file",
    b"\x28\xb5\x2f\xfd": "compressed with Zstandard",
}
_CONTROL_BYTES = bytes(set(range(32)) - set(b"\t\n\r\f\x1a\x1b\x1f"))


def first_bytes(path: Path, count: int = 4096) -> bytes:
    with path.open("rb") as file:
        return file.read(count)


def blocks(path: Path) -> Iterator[bytes]:
    """The content of a file, in pieces that stay in the processor's cache."""
    with path.open("rb", buffering=0) as file:
        while block := file.read(2**16):
            yield block


def plain_file(source: str, name: str, cleanup: ExitStack) -> Path:
    """A seekable, uncompressed file with the content of `source`. It lasts until `cleanup`."""
    if source == "-":
        if sys.stdin is None or sys.stdin.isatty():
            raise InputError("Nothing is piped to standard input. Pipe a table or name a file.")
        path = _spooled(sys.stdin.buffer, name, cleanup)
    else:
        path = _existing(source)
        if not path.is_file():
            with path.open("rb") as pipe:
                path = _spooled(pipe, name, cleanup)
    try:
        return _unpacked(path, name, cleanup)
    except (EOFError, zlib.error, lzma.LZMAError, zipfile.BadZipFile, gzip.BadGzipFile) as error:
        raise InputError(f"{name} is damaged or cut short ({error}). Copy it again.") from error


def _existing(source: str) -> Path:
    path = Path(source)
    if source.startswith("~/") and not path.exists():
        path = path.expanduser()
    if not source or not path.exists():
        remedy = "Download it first." if "://" in source else "Check the name and the folder."
        raise InputError(f"There is no file {source!r}. {remedy}")
    if path.is_dir():
        raise InputError(f"{source} is a folder. Name the files in it, as in {path / '*.csv'}.")
    return path


def _scratch(cleanup: ExitStack) -> Path:
    return Path(cleanup.enter_context(TemporaryDirectory(prefix="firstcause-"))) / "table"


def _spooled(stream: IO[bytes], name: str, cleanup: ExitStack, packed: int | None = None) -> Path:
    path = _scratch(cleanup)
    with path.open("wb") as copy:
        while block := stream.read(_BLOCK):
            copy.write(block)
            check_unpacked(name, copy.tell(), packed or copy.tell())
    return path


def _unpacked(path: Path, name: str, cleanup: ExitStack) -> Path:
    start, packed = first_bytes(path, 8), path.stat().st_size
    check_size(name, packed)
    if start.startswith(b"BZh") and start[4:7] == b"1AY":
        start = b"BZh91AY"  # The fourth byte is the block size.
    unpacker = next((call for magic, call in _UNPACKERS.items() if start.startswith(magic)), None)
    if unpacker is not None:
        stream = cleanup.enter_context(unpacker(path))
    elif start.startswith(b"PK\x03\x04"):
        archive = cleanup.enter_context(zipfile.ZipFile(path))
        check_unpacked(name, sum(member.file_size for member in archive.infolist()), packed)
        if "[Content_Types].xml" in archive.namelist():
            return path
        stream = cleanup.enter_context(_only_member(archive, name))
    else:
        return path
    return _spooled(stream, name, cleanup, packed)


def _only_member(archive: zipfile.ZipFile, name: str) -> IO[bytes]:
    members = [m for m in archive.namelist() if not m.endswith("/") and "__MACOSX" not in m]
    if "mimetype" in members:
        raise InputError(f"{name} is an OpenDocument file. Save it as xlsx or CSV.")
    if len(members) != 1:
        raise InputError(f"{name} is an archive of {len(members)} files. Unpack it and name them.")
    try:
        return archive.open(members[0])
    except RuntimeError as error:
        raise InputError(f"{name} cannot be unpacked ({error}). Unpack it first.") from error


def utf8_file(
    path: Path, name: str, encoding: str | None, remarks: Remarks, cleanup: ExitStack
) -> Path:
    """`path` if it is UTF-8 text, or else a copy that is."""
    start = first_bytes(path)
    encoding = encoding or _wide_encoding(start)
    if encoding is None:
        _refuse_binary(start, name)
        if _is_utf8(path):
            return path
        remarks.notes.append(
            f"{name} is not UTF-8 and was read as Windows-1252. "
            "If its text looks wrong, pass --encoding."
        )
    copy = _scratch(cleanup)
    try:
        with copy.open("w", encoding="utf-8", newline="") as file:
            file.writelines(_decoded(path, encoding) if encoding else _western(path))
    except LookupError as error:
        raise InputError(
            f"There is no text encoding {encoding!r}. Give --encoding a name such as utf-8, "
            "cp1250 or shift_jis."
        ) from error
    except UnicodeError as error:
        _refuse_binary(start, name)
        raise InputError(
            f"{name} is not valid {encoding or 'UTF-8 or Windows-1252'} text. "
            "Name its encoding with --encoding, or save it as UTF-8."
        ) from error
    _refuse_binary(first_bytes(copy), name)
    return copy


def _decoded(path: Path, encoding: str) -> Iterator[str]:
    with path.open(encoding=encoding, newline="") as file:
        while block := file.read(_BLOCK):
            yield block


def _western(path: Path) -> Iterator[str]:
    """Windows-1252, except for lines in UTF-8, as when files from two systems were joined."""
    with path.open(encoding="latin-1", newline="") as file:
        while line := file.readline(_BLOCK):
            try:
                yield line.encode("latin-1").decode()
            except UnicodeDecodeError:
                yield line.encode("latin-1").decode("cp1252")


def _is_utf8(path: Path) -> bool:
    decoder = codecs.getincrementaldecoder("utf-8")()
    try:
        for block in blocks(path):
            decoder.decode(block)
        decoder.decode(b"", final=True)
    except UnicodeDecodeError:
        return False
    return True


def _wide_encoding(start: bytes) -> str | None:
    """UTF-16 or UTF-32, known by a byte-order mark or by a zero in every second byte."""
    for mark, encoding in _BYTE_ORDER_MARKS.items():
        if start.startswith(mark):
            return encoding
    even, odd = start[::2].count(0), start[1::2].count(0)
    if max(even, odd) > len(start) / 4 and min(even, odd) < len(start) / 40:
        return "utf-16-be" if even > odd else "utf-16-le"
    return None


def _refuse_binary(start: bytes, name: str) -> None:
    kind = next((kind for magic, kind in _OTHER_FORMATS.items() if start.startswith(magic)), None)
    # Fixed-width exports pad their text with NULs, so those alone do not make a file binary.
    visible = start.replace(b"\0", b"")
    controls = len(visible) - len(visible.translate(None, _CONTROL_BYTES))
    if kind or controls > len(visible) / 100 or len(visible) < len(start) / 2:
        raise InputError(
            f"{name} is {kind or 'a binary file'}, not a table that can be read. "
            "Save it as CSV, xlsx or Parquet."
        )
