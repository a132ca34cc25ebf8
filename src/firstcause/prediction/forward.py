"""A trained row transformer's outputs for any number of rows and any length of context."""

from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from numpy.typing import NDArray

from firstcause.models.compilation import quick_jit
from firstcause.models.row import RowTransformer
from firstcause.models.tokens import padded_size

_BLOCK = 256


def row_outputs(
    model: RowTransformer,
    cells: NDArray[np.float32],
    known_cells: NDArray[np.float32] | None = None,
    known_answers: NDArray[np.float32] | None = None,
    *,
    leave_own_out: bool = False,
) -> NDArray[np.float64]:
    """Row by output. Each row sees the known rows, and no other row of `cells`.

    With `leave_own_out`, `cells` are the known rows themselves and each is hidden from itself.
    """
    if known_cells is None or known_answers is None:
        known_cells, known_answers = cells[:0], np.zeros((0, len(model.bias)), np.float32)
    room = padded_size(len(known_cells), 64)
    known = _padded(known_cells, room), _padded(known_answers, room), np.array(len(known_cells))
    outputs = np.empty((len(cells), len(model.bias)))
    for first in range(0, len(cells), _BLOCK):
        block = cells[first : first + _BLOCK]
        hidden = np.arange(first, first + _BLOCK) if leave_own_out else np.full(_BLOCK, -1)
        computed = _block_outputs(model, _padded(block, _BLOCK), hidden, *known)
        outputs[first : first + _BLOCK] = np.asarray(computed)[: len(block)]
    return outputs


def _padded(rows: NDArray[np.float32], length: int) -> NDArray[np.float32]:
    return np.pad(rows, ((0, length - len(rows)), (0, 0)))


@quick_jit
def _block_outputs(
    model: RowTransformer, cells: Any, hidden: Any, known: Any, answers: Any, n_known: Any
) -> Any:
    index = jnp.arange(len(known))
    visible = (index < n_known) & (index != hidden[:, None])
    # By default a GPU multiplies in TF32, which would leave a prediction three digits.
    with jax.default_matmul_precision("highest"):
        states, known_states = model.read_rows(cells[None])[0], model.read_rows(known[None])[0]
        return model.read_context(states, known_states, answers[None], visible[None])[0][0]
