"""Keeping compiled programs on disk while firstcause computes, and at no other time."""

import os
import threading
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from typing import Any

import jax
from jax.experimental.compilation_cache import compilation_cache
from platformdirs import user_cache_path

from firstcause.core.files import try_writing

MOST_BYTES = 200 * 2**20
_config: Any = jax.config
_lock = threading.Lock()
_switched_on = ExitStack()
_blocks = 0


@contextmanager
def compile_cache() -> Iterator[None]:
    """Use the user's cache folder in this block, unless they have set up JAX's own cache.

    JAX has one cache for the whole process, so the first block to start switches ours on, and the
    last to end restores the settings. Where the folder cannot be written, nothing is kept.
    """
    global _blocks
    with _lock:
        if not _config.jax_compilation_cache_dir and _config.jax_enable_compilation_cache:
            with suppress(OSError, RuntimeError):
                _switched_on.enter_context(_cache_in(user_cache_path("firstcause") / "jax"))
        _blocks += 1
    try:
        yield
    finally:
        with _lock:
            _blocks -= 1
            if not _blocks:
                _switched_on.close()


@contextmanager
def _cache_in(folder: Path) -> Iterator[None]:
    folder.mkdir(mode=0o700, parents=True, exist_ok=True)
    try_writing(folder)
    changed_at = folder.stat().st_mtime_ns
    ours: dict[str, object] = {"jax_compilation_cache_dir": str(folder)}
    if "JAX_PERSISTENT_CACHE_MIN_COMPILE_TIME_SECS" not in os.environ:
        ours["jax_persistent_cache_min_compile_time_secs"] = 0.0
    theirs = {name: getattr(_config, name) for name in ours}
    _apply(ours)
    try:
        yield
    finally:
        _apply(theirs)
        with suppress(OSError):
            if folder.stat().st_mtime_ns != changed_at:
                _trim(folder)


def _apply(settings: dict[str, object]) -> None:
    for name, value in settings.items():
        _config.update(name, value)
    # JAX reads these settings once, when it first compiles.
    compilation_cache.reset_cache()


def _trim(folder: Path) -> None:
    """Delete the least recently used files beyond `MOST_BYTES`.

    JAX's own limit stops all writing for good once one entry lacks its time stamp, as after a kill.
    """
    files = {path: path.stat() for path in folder.rglob("*") if path.is_file()}
    total = 0
    for path in sorted(files, key=lambda path: -files[path].st_atime):
        total += files[path].st_size
        if total > MOST_BYTES:
            path.unlink(missing_ok=True)
