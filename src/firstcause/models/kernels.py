"""Ordinary operations, in forms for which XLA has fast kernels on a CPU.

A barrier changes no value. It keeps XLA from rewriting the operation into the slower form.
"""

from typing import Any

import jax
import jax.numpy as jnp

_barrier: Any = jax.lax.optimization_barrier


def flat_exp(array: Any) -> Any:
    """`exp`, taken along one long axis, since along a short one it is not vectorised."""
    return jnp.exp(_barrier(array.ravel())).reshape(array.shape)


@jax.custom_vjp
def times(rows: Any, matrix: Any) -> Any:
    """`rows @ matrix`, for one matrix and any leading axes of `rows`."""
    return rows @ matrix


def _forward(rows: Any, matrix: Any) -> Any:
    return rows @ matrix, (rows, matrix)


def _backward(operands: Any, gradient: Any) -> Any:
    """A product that sums over the first axis of both operands is three times slower than others,
    so the narrower operand is transposed in memory first."""
    rows, matrix = operands
    inputs, outputs = rows.reshape(-1, matrix.shape[0]), gradient.reshape(-1, matrix.shape[1])
    if matrix.shape[0] <= matrix.shape[1]:
        return gradient @ matrix.T, _barrier(inputs.T) @ outputs
    return gradient @ matrix.T, _barrier(_barrier(outputs.T) @ inputs).T


times.defvjp(_forward, _backward)
