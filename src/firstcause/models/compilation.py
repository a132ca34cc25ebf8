"""Compiling for a short life, where XLA's default effort would cost more than it could save."""

from collections.abc import Callable
from typing import Any

import jax

from firstcause.models.runtime import current_platform

_QUICK = {"xla_backend_optimization_level": 1}
"""With this the row transformer compiles in three quarters of the time, and runs as fast."""


def quick_jit(function: Callable[..., Any], *static: int) -> Callable[..., Any]:
    """`jax.jit` with less effort on a CPU. The result cannot be called inside another `jit`.

    `static` are the indices of the static arguments.
    """
    usual = jax.jit(function, static_argnums=static)
    on_cpu = jax.jit(function, static_argnums=static, compiler_options=_QUICK)
    return lambda *arguments: (on_cpu if current_platform() == "cpu" else usual)(*arguments)
