"""Compiling for a short life, where XLA's default effort would cost more than it could save."""

from collections.abc import Callable
from typing import Any

import jax

from firstcause.models.runtime import current_platform

_QUICK = {"xla_backend_optimization_level": 1, "xla_cpu_use_fusion_emitters": False}
"""With these the row transformer compiles in a third of the time, and runs as fast."""


def quick_jit(function: Callable[..., Any], *static: int) -> Callable[..., Any]:
    """`jax.jit` with less effort on a CPU. The result cannot be called inside another `jit`.

    `static` are the places of the static arguments. XLA's options come and go: a version that does
    not know ours compiles in its default way.
    """
    usual = jax.jit(function, static_argnums=static)
    on_cpu = jax.jit(function, static_argnums=static, compiler_options=_QUICK)

    def call(*arguments: Any) -> Any:
        nonlocal on_cpu
        if current_platform() != "cpu":
            return usual(*arguments)
        try:
            return on_cpu(*arguments)
        except jax.errors.JaxRuntimeError as error:
            if not any(option in str(error) for option in _QUICK):
                raise
            on_cpu = usual
            return usual(*arguments)

    return call
