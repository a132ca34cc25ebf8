"""From a file, a pipe or an archive to its content, and from any encoding to UTF-8."""

import io
import zipfile
from typing import IO

from xopen import xopen

from firstcause.core.errors import InputError
from firstcause.reading.limits import check_unpacked
from firstcause.reading.read.raw import Reading

_ENCODINGS = ("utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "utf-32", "cp1252")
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
    """The text in `data` as UTF-8, without a byte order mark or empty lines at its end."""
    import chardet

    encoding = (
        reading.options.encoding
        or (chardet.detect(data, max_bytes=len(data) + 1, include_encodings=_ENCODINGS)["encoding"])
    )
    if encoding == "Windows-1252" and not (reading.options.encoding or data.isascii()):
        reading.notes.append(f"Read {name} as Windows-1252. If it looks wrong, pass --encoding.")
    try:
        return data.decode(encoding or "utf-8").removeprefix("\ufeff").encode().rstrip(b"\r\n ")
    except LookupError as error:
        raise InputError(
            f"There is no text encoding {encoding!r}. Give --encoding a name such as utf-8, "
            "cp1250 or shift_jis."
        ) from error
    except UnicodeError as error:
        raise InputError(
            f"{name} is a binary file, or not {encoding or 'utf-8'} text. Name its encoding with "
            "--encoding, or save it as UTF-8 CSV, xlsx or Parquet."
        ) from error
