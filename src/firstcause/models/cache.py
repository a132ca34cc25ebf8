"""Keeping compiled programs on disk while firstcause computes, and at no other time."""

import os
from collections.abc import Iterator, Mapping
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from typing import Any

import jax
from jax.experimental.compilation_cache import compilation_cache
from platformdirs import user_cache_path

from firstcause.core.files import try_writing

MOST_BYTES = 200 * 2**20
_FOLDER, _THRESHOLD = "jax_compilation_cache_dir", "jax_persistent_cache_min_compile_time_secs"
_config: Any = jax.config


@contextmanager
def compile_cache() -> Iterator[None]:
    """Use the user's cache folder in this block, unless JAX has a cache already.

    Where the folder cannot be written, nothing is kept.
    """
    before = {name: getattr(_config, name) for name in (_FOLDER, _THRESHOLD)}
    with ExitStack() as afterwards:
        if not before[_FOLDER] and _config.jax_enable_compilation_cache:
            with suppress(OSError, RuntimeError):
                folder = user_cache_path("firstcause") / "jax"
                folder.mkdir(mode=0o700, parents=True, exist_ok=True)
                try_writing(folder)
                afterwards.callback(_trim, folder, folder.stat().st_mtime_ns)
                afterwards.callback(_configure, before)
                threshold = before[_THRESHOLD] if _THRESHOLD.upper() in os.environ else 0.0
                _configure({_FOLDER: str(folder), _THRESHOLD: threshold})
        yield


def _configure(settings: Mapping[str, object]) -> None:
    for name, value in settings.items():
        _config.update(name, value)
    # JAX reads these settings once, when it first compiles.
    compilation_cache.reset_cache()


def _trim(folder: Path, changed_at: int) -> None:
    """If the folder has grown, delete the least recently used files beyond `MOST_BYTES`.

    JAX's own limit stops all writing for good once one entry lacks its time stamp, as after a kill.
    """
    with suppress(OSError):
        if folder.stat().st_mtime_ns == changed_at:
            return
        files, total = {path: path.stat() for path in folder.iterdir()}, 0
        for path in sorted(files, key=lambda path: -files[path].st_atime):
            total += files[path].st_size
            if total > MOST_BYTES:
                path.unlink()
