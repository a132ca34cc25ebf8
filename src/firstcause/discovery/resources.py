"""Settings of the process under which many small array operations run fastest."""

import sys
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache

import numpy as np
from threadpoolctl import ThreadpoolController


@contextmanager
def for_small_arrays() -> Iterator[None]:
    """One BLAS thread, since on small matrices more only wait for each other, and warm memory."""
    # glibc hands freed memory back to the system, at a page fault for every few kilobytes, unless
    # it has seen a larger block freed. This block is never written to, so it costs nothing.
    np.empty(30_000_000, np.uint8)
    with _thread_pools("scipy.linalg" in sys.modules).limit(limits=1, user_api="blas"):
        yield


@cache
def _thread_pools(with_scipy: bool) -> ThreadpoolController:
    """Finding the libraries takes milliseconds, so it is repeated only once SciPy adds its own."""
    return ThreadpoolController()
