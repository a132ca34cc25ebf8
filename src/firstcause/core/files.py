"""Writing a file so that a reader sees the old one or the new one, never a part."""

import glob
import os
import uuid
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from firstcause.core.errors import InputError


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
    try:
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
    except OSError as error:
        raise InputError(
            f"Cannot write {path}: {error.strerror or error}. Choose a place that you can write to."
        ) from error
