"""Where JAX computes, and where it keeps what it has compiled."""

import multiprocessing
import os
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import jax
from jax.experimental.compilation_cache import compilation_cache
from platformdirs import user_cache_path

from firstcause.errors import InputError

DEVICES = ("auto", "cpu", "gpu")
_config: Any = jax.config


@contextmanager
def on_device(device: str = "auto") -> Iterator[None]:
    """Run the block on `device`, with the compile cache on. "auto" prefers an accelerator."""
    if multiprocessing.parent_process() is not None:
        # Workers may share a GPU, of whose memory each would otherwise claim three quarters.
        os.environ.setdefault("XLA_PYTHON_CLIENT_PREALLOCATE", "false")
    chosen = _find_device(device)
    use_compile_cache()
    with jax.default_device(chosen):
        yield


def current_platform() -> str:
    """Where a program would run now, such as "cpu" or "gpu"."""
    device = _config.jax_default_device or jax.default_backend()
    return str(getattr(device, "platform", device))


def _find_device(device: str) -> object:
    if device not in DEVICES:
        raise InputError(f"device must be 'auto', 'cpu' or 'gpu', not {device!r}.")
    if device == "auto":
        return _config.jax_default_device or jax.devices()[0]
    try:
        return jax.devices(device)[0]
    except RuntimeError as error:
        raise InputError(
            f"JAX finds no {device.upper()} here. Choose the device 'auto', or install a JAX "
            'build for your hardware, such as pip install "jax[cuda12]".'
        ) from error


def use_compile_cache() -> None:
    """Keep compiled programs in the user's cache folder, unless they have set up JAX's own way.

    Where that folder cannot be written, programs are compiled anew in each process.
    """
    if _config.jax_compilation_cache_dir or not _config.jax_enable_compilation_cache:
        return
    try:
        folder = user_cache_path("firstcause") / "jax"
        folder.mkdir(mode=0o700, parents=True, exist_ok=True)
        with tempfile.TemporaryFile(dir=folder):
            pass
    except (OSError, RuntimeError):
        return
    _config.update("jax_compilation_cache_dir", str(folder))
    if "JAX_PERSISTENT_CACHE_MIN_COMPILE_TIME_SECS" not in os.environ:
        _config.update("jax_persistent_cache_min_compile_time_secs", 0.0)
    # JAX looks for its cache once, and the user may have compiled something already.
    compilation_cache.reset_cache()
