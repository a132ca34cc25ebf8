"""Where JAX computes. The caller's settings are as they were once a block has ended."""

import multiprocessing
import os
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import jax

from firstcause.core.errors import InputError
from firstcause.models.cache import compile_cache

DEVICES = ("auto", "cpu", "gpu")
_IN_A_WORKER = {"XLA_PYTHON_CLIENT_PREALLOCATE": "false", "PJRT_NPROC": "1"}
"""Otherwise each worker claims three quarters of a GPU's memory, and a thread on every core."""
_config: Any = jax.config


@contextmanager
def on_device(device: str = "auto") -> Iterator[None]:
    """Run the block on `device`, with the compile cache on. "auto" prefers an accelerator."""
    with _sharing_the_machine():
        chosen = _find_device(device)
    with compile_cache(), jax.default_device(chosen):
        yield


def current_platform() -> str:
    """Where a program would run now, such as "cpu" or "gpu"."""
    device = _config.jax_default_device or jax.default_backend()
    return str(getattr(device, "platform", device))


@contextmanager
def _sharing_the_machine() -> Iterator[None]:
    """In a worker process, set what the user has not, while JAX first looks for devices."""
    in_worker = multiprocessing.parent_process() is not None
    added = {name: v for name, v in _IN_A_WORKER.items() if in_worker and name not in os.environ}
    os.environ.update(added)
    try:
        yield
    finally:
        for name in added:
            del os.environ[name]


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
