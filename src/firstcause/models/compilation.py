"""Compiling for a short life, where XLA's default effort would cost more than it could save."""

from collections.abc import Callable
from typing import Any

import jax

from firstcause.models.runtime import current_platform

_QUICK = {"xla_backend_optimization_level": 1, "xla_cpu_use_fusion_emitters": False}
"""With these the row transformer compiles in a third of the time, and runs as fast."""


def quick_jit(function: Callable[..., Any], *static: int) -> Callable[..., Any]:
    """`jax.jit` with less effort on a CPU. The result cannot be called inside another `jit`.

    `static` are the places of the static arguments. XLA's options come and go, so one that this
    version does not know is dropped, and the others stay.
    """
    options = dict(_QUICK)
    usual = jax.jit(function, static_argnums=static)
    on_cpu = jax.jit(function, static_argnums=static, compiler_options=options)

    def call(*arguments: Any) -> Any:
        nonlocal options, on_cpu
        if current_platform() != "cpu":
            return usual(*arguments)
        tried = options
        try:
            return on_cpu(*arguments)
        except jax.errors.JaxRuntimeError as error:
            options = {name: value for name, value in tried.items() if name not in str(error)}
            if options == tried:
                raise
        on_cpu = jax.jit(function, static_argnums=static, compiler_options=options)
        return call(*arguments)

    return call
