"""A transformer in place of the exact posterior: constructed, trained, or read from a file.

The transformer always picks an earlier position. So the probability of no parent stays exact, and
the attention shares out the rest.
"""

import json
from pathlib import Path

import numpy as np
from safetensors import SafetensorError, safe_open
from safetensors.numpy import save
from scipy.special import softmax

from firstcause.core.arrays import Floats
from firstcause.core.column import MISSING
from firstcause.core.errors import InputError
from firstcause.core.progress import Progress
from firstcause.models.disentangled import Disentangled, construct
from firstcause.models.disentangled_training import SelectorPlan, score_contexts, training
from firstcause.models.runtime import on_device
from firstcause.simulation.sequences import MarkovTask
from firstcause.trees.kernels import Kernel, TableKernel
from firstcause.trees.tokens import PositionTokens

_FORMAT = 1
_WEIGHTS = ("w_l", "w_h", "w_kq", "w_ov")
_HEADS = 8
_BETA = 60.0
_TRAINING_LENGTH = 10
_MOST_POSITIONS = 2_000
_MOST_SCORES = 16_000_000


def transformer_for(
    engine: str, kernel: Kernel, tokens: PositionTokens, seed: int, progress: Progress
) -> Disentangled:
    """Theorem 1's construction, or a model trained on contexts simulated from `kernel`."""
    _check(tokens, engine == "constructed")
    if engine == "constructed":
        weights = kernel.weights(tokens)
        return construct(_HEADS, len(tokens), weights, weights, beta=_BETA)
    if not isinstance(kernel, TableKernel):
        raise InputError("The trained engine is for categories. Use the constructed or exact one.")
    if not isinstance(seed, int | np.integer) or seed < 0:
        raise InputError(f"The seed must be a whole number from 0 up, not {seed!r}.")
    plan = SelectorPlan(_HEADS, _TRAINING_LENGTH, seed=int(seed))
    with on_device():
        [model] = training(MarkovTask(kernel.probabilities), plan, [plan.steps], progress)
    return model


def attend(
    model: Disentangled, tokens: PositionTokens, kernel: Kernel, factors: Floats, constructed: bool
) -> Floats:
    """Layer 2's attention at [h, j], over the candidates: those whose `factors` are finite.

    The constructed model's scores are log-likelihoods. Each is measured from its pair's score for
    no parent, which differs between pairs where cells are missing or the kernel was learned.
    """
    _check(tokens, constructed)
    length = len(tokens)
    everywhere = np.arange(length)
    step = model.heads * max(1, _MOST_SCORES // (length * max(length, model.heads * tokens.width)))
    weights = kernel.weights(tokens)
    scores = np.zeros((length, length))
    with on_device():
        for first in range(0, tokens.n_rows, step):
            features = tokens.features(everywhere, slice(first, first + step))
            if tokens.weights is not None:
                # A score is a product of two tokens.
                features = features * np.sqrt(tokens.weights[first : first + step])
            scores += score_contexts(model, features.transpose(2, 0, 1)[None].astype("f4"))[0]
            if constructed:
                keys = (weights.T @ features).reshape(length, -1)
                scores -= features.reshape(length, -1) @ keys.T
    possible = np.isfinite(factors)
    scores = np.where(possible, scores + factors if constructed else scores, -np.inf)
    attention = np.zeros((length, length))
    open_ = possible.any(axis=1)
    attention[open_] = softmax(scores[open_], axis=1)
    return attention


def _check(tokens: PositionTokens, constructed: bool) -> None:
    if len(tokens) > _MOST_POSITIONS:
        raise InputError(
            f"A transformer takes at most {_MOST_POSITIONS:,} positions. Use the exact engine."
        )
    missing = np.isnan(tokens.values) if tokens.states is None else tokens.values == MISSING
    if not constructed and missing.any():
        raise InputError(
            "A trained transformer has never seen a missing cell, and these sequences have some. "
            "Use the exact or constructed engine, or, if they are all gaps, --gaps state."
        )


def transformer_bytes(model: Disentangled, kernel: TableKernel) -> bytes:
    """The weights, and the kernel that they were trained on, as safetensors."""
    arrays = {name: np.array(getattr(model, name), order="C") for name in _WEIGHTS}
    arrays["kernel"] = np.ascontiguousarray(kernel.probabilities)
    about = json.dumps({"format": _FORMAT, "states": kernel.states})
    return save(arrays, metadata={"transformer": about})


def load_transformer(path: Path) -> tuple[Disentangled, TableKernel]:
    """Read a file of `transformer_bytes`."""
    damaged = InputError(
        f"{path} is not a saved transformer, or is damaged. Make one with "
        "`firstcause tree FILE --engine trained --out DIR`."
    )
    try:
        with safe_open(path, framework="numpy") as stored:
            about = json.loads((stored.metadata() or {})["transformer"])
            version = about["format"]
            if version == _FORMAT:
                states = tuple(map(str, about["states"]))
                arrays = [stored.get_tensor(name) for name in (*_WEIGHTS, "kernel")]
    except (OSError, SafetensorError, KeyError, TypeError, ValueError) as error:
        raise damaged from error
    if version != _FORMAT:
        raise InputError(
            f"{path} has format {version}, and this version reads 1. Upgrade to use it."
        )
    if not all(array.ndim == 2 and array.size and np.isfinite(array).all() for array in arrays):
        raise damaged
    w_l, w_h, w_kq, w_ov, kernel = arrays
    heads, width = len(w_l), len(states)
    fits = (
        w_l.shape == (heads, heads)
        and len(w_h) == heads
        and w_kq.shape in ((width, width), (heads * width, heads * width))
        and w_ov.shape == kernel.shape == (width, width)
        and (kernel >= 0).all()
        and np.allclose(kernel.sum(axis=1), 1)
    )
    if not fits:
        raise damaged
    weights = (array.astype(np.float32) for array in (w_l, w_h, w_kq, w_ov))
    return Disentangled(*weights), TableKernel(states, kernel)
