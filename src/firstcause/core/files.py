"""Writing files: whole or not at all, and never over a file that the command did not write.

A saved run lists its files in its manifest (`store/folder.py`). Other output is listed in `RECORD`,
a hidden file beside it, with a line for each file written: its SHA-256, the command and its name.
"""

import glob
import hashlib
import os
import uuid
from collections.abc import Iterable, Iterator, Mapping
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

from firstcause.core.errors import InputError

RECORD = ".firstcause-written"


def write_output(command: str, contents: Mapping[Path, str | bytes]) -> None:
    """Write a command's files, text as UTF-8. If one is in the way, none is written.

    A file that already holds the same bytes is left as it is, since nothing would be lost.
    """
    files = {path: as_bytes(content) for path, content in contents.items()}
    digests = {path: hashlib.sha256(content).hexdigest() for path, content in files.items()}
    changed = [path for path in files if _digest_on_disk(path) != digests[path]]
    check_output(command, changed)
    with ExitStack() as together:
        for path in changed:
            together.enter_context(atomic_path(path)).write_bytes(files[path])
        for path, digest in digests.items():
            if (line := _line(command, path, digest)) not in _recorded(path.parent):
                # One short append, so that commands may write to a folder at the same time.
                with writing(path), (path.parent / RECORD).open("ab") as record:
                    record.write(line + b"\n")


def check_output(command: str, paths: Iterable[Path]) -> None:
    """Refuse `paths` unless each is free, or is still as `command` wrote it."""
    for path in paths:
        check_writable(path.parent)
        if os.path.lexists(path):
            digest = None if path.is_symlink() else _digest_on_disk(path)
            if digest is None or _line(command, path, digest) not in _recorded(path.parent):
                raise in_the_way(path, f"{command} did not write it, or it was changed since")


def in_the_way(path: Path, why: str) -> InputError:
    return InputError(f"{path} is in the way: {why}. Move or delete it, or choose another --out.")


def check_writable(folder: Path) -> None:
    """Try the nearest folder that exists, and leave nothing behind."""
    with writing(folder):
        nearest = next(path for path in (folder, *folder.parents) if os.path.lexists(path))
        if not nearest.is_dir():
            raise InputError(f"{nearest} is not a folder. Give --out a folder, new or existing.")
        with suppress(FileNotFoundError):
            folder.stat()  # a name that is too long fails here
        try_writing(nearest)


def try_writing(folder: Path) -> None:
    """Raise `OSError` unless a file can be made in `folder`.

    `tempfile` will not do: on Windows it takes a denial for a name clash, and tries on for hours.
    """
    probe = folder / f".{uuid.uuid4().hex[:12]}"
    probe.touch(exist_ok=False)
    probe.unlink()


@contextmanager
def atomic_path(path: Path) -> Iterator[Path]:
    """Yield a scratch path with the same suffix; it replaces `path` if the block succeeds."""
    scratch = path.with_name(f".{uuid.uuid4().hex[:12]}.{path.name}")
    with writing(path):
        path.parent.mkdir(parents=True, exist_ok=True)
        for stale in path.parent.glob(f".{'[0-9a-f]' * 12}.{glob.escape(path.name)}"):
            with suppress(OSError):  # Left by a run that was killed while it wrote `path`.
                stale.unlink()
        try:
            yield scratch
            with scratch.open("rb+") as written:
                os.fsync(written.fileno())
            scratch.replace(path)
        finally:
            scratch.unlink(missing_ok=True)


@contextmanager
def writing(path: Path) -> Iterator[None]:
    """Turn a failure to write at `path` into an `InputError`."""
    try:
        yield
    except OSError as error:
        raise InputError(
            f"Cannot write {path}: {error.strerror or error}. Choose a place that you can write to."
        ) from error


def as_bytes(content: str | bytes) -> bytes:
    return content.encode(errors="backslashreplace") if isinstance(content, str) else content


def hash_file(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def _digest_on_disk(path: Path) -> str | None:
    """None for anything but a regular file that can be read."""
    try:
        return hash_file(path) if path.is_file() else None
    except OSError:
        return None


def _line(command: str, path: Path, digest: str) -> bytes:
    return f"{digest} {command} {path.name!a}".encode()


def _recorded(folder: Path) -> list[bytes]:
    try:
        return (folder / RECORD).read_bytes().splitlines()
    except OSError:
        return []
