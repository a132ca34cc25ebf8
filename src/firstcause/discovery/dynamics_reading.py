"""Algorithm 1 of Gao, Kocaoglu and Song, on recorded norms from any model. No JAX.

    parents = { j : s_j(T1) > tau },    s_j(t) the norm of column j's positional embedding

The paper writes "s_j(t) > tau, t in [T1]". We read the norm at the window's end, which is the same
while norms grow, and drops a column that rose at first only as a stand-in for a parent.
"""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, fields
from math import isfinite
from numbers import Integral, Real
from typing import Any

import numpy as np
from numpy.typing import NDArray

from firstcause.errors import InputError

_FORMAT = 1
_DECIMALS = 5
_SHARE_OF_LARGEST = 0.5
_MARGIN = 1.5


@dataclass(frozen=True, eq=False)
class Dynamics:
    """What the order of learning says about the target. Lists of names keep the order of `names`,
    except `ranking`."""

    parents: list[str]
    """Columns whose norm is above `threshold` at step `window`."""
    boundary: list[str]
    """The parents, and the columns that stand above the noise by the end of the run."""
    ranking: list[str]
    """Every column, the most relevant to the Markov boundary first."""
    names: list[str]
    steps: NDArray[np.int64]
    norms: NDArray[np.float64]
    """Step by column."""
    learned_at: dict[str, int | None]
    """When each column of the boundary passed the threshold, or else rose out of the noise."""
    window: int
    threshold: float
    noise_floor: float
    """The norm that a column without information could have reached by step `window`."""

    def to_dict(self) -> dict[str, Any]:
        """Plain lists and numbers, ready for JSON."""
        stored = {field.name: getattr(self, field.name) for field in fields(self)}
        stored.update(steps=self.steps.tolist(), norms=self.norms.tolist())
        return {"format": _FORMAT, **stored}

    @classmethod
    def from_dict(cls, stored: Mapping[str, Any]) -> "Dynamics":
        """The inverse of `to_dict`."""
        try:
            if stored["format"] != _FORMAT:
                raise InputError("These dynamics come from a newer firstcause. Upgrade it.")
            values = {field.name: stored[field.name] for field in fields(cls)}
            steps = np.array(values["steps"], np.int64)
            norms = np.array(values["norms"], np.float64).reshape(len(steps), len(values["names"]))
        except InputError:
            raise
        except (KeyError, TypeError, ValueError) as error:
            raise InputError(
                f"The stored dynamics are damaged ({error}). Run the discovery again."
            ) from error
        return cls(**{**values, "steps": steps, "norms": norms})

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Dynamics) and self.to_dict() == other.to_dict()


def check_reading(window: int | None, threshold: float | None) -> None:
    """Refuse a window or threshold that Algorithm 1 cannot use."""
    if window is not None and not (isinstance(window, Integral) and window >= 1):
        raise InputError(f"window must be a whole number of steps, 1 or more, not {window!r}.")
    if threshold is not None and not (
        isinstance(threshold, Real) and isfinite(threshold) and threshold > 0
    ):
        raise InputError(f"threshold must be a number above 0, not {threshold!r}.")


def read_norms(
    names: Sequence[str],
    steps: NDArray[Any],
    norms: NDArray[Any],
    *,
    noise: NDArray[Any] | None = None,
    window: int | None = None,
    threshold: float | None = None,
    forbid: Collection[str] = (),
) -> Dynamics:
    """Apply Algorithm 1 to `norms` (step by column), recorded at `steps`.

    `noise` holds the norms of columns known to carry no information, step by column. Without it
    the floor is the largest norm at the first step. Columns in `forbid` are never parents.
    """
    check_reading(window, threshold)
    steps = np.asarray(steps, np.int64)
    norms = np.asarray(norms, np.float64).round(_DECIMALS)
    if noise is None:
        floor = np.full(len(steps), norms[0].max(initial=0))
    else:
        floor = _MARGIN * np.maximum.accumulate(np.asarray(noise, np.float64).max(1, initial=0))
    allowed = np.array([name not in forbid for name in names], bool)
    largest = norms[:, allowed].max(axis=1, initial=0)
    if window is None:
        end = _end_of_first_phase(largest, floor)
    else:
        end = max(int(np.searchsorted(steps, window, side="right")) - 1, 0)
    if threshold is None:
        threshold = round(max(floor[end], _SHARE_OF_LARGEST * largest[end]), _DECIMALS)
    is_parent = allowed & (norms[end] > threshold)
    late = norms[len(steps) * 2 // 3 :].mean(axis=0)
    in_boundary = is_parent | (late > floor[-1])
    learned = norms > np.where(is_parent, threshold, max(floor[-1], 0))
    relevance = late + 0.1 * norms.mean(axis=0)
    order = sorted(range(len(names)), key=lambda j: (not is_parent[j], -relevance[j], names[j]))
    return Dynamics(
        parents=[names[j] for j in np.flatnonzero(is_parent)],
        boundary=[names[j] for j in np.flatnonzero(in_boundary)],
        ranking=[names[j] for j in order],
        names=list(names),
        steps=steps,
        norms=norms,
        learned_at={
            name: int(steps[learned[:, j].argmax()]) if in_boundary[j] else None
            for j, name in enumerate(names)
        },
        window=int(steps[end]),
        threshold=float(threshold),
        noise_floor=round(float(floor[end]), _DECIMALS),
    )


def _end_of_first_phase(largest: NDArray[np.float64], floor: NDArray[np.float64]) -> int:
    return int(np.argmax(largest >= 0.6 * largest.max()))
