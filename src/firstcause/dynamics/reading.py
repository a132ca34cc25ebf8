"""Algorithm 1 of Gao, Kocaoglu and Song, on recorded norms from any model. No JAX.

    parents = { j : s_j(T1) > tau },    s_j(t) the norm of column j's positional embedding

The paper writes "s_j(t) > tau, t in [T1]". We read the norm at the window's end, which is the same
while norms grow, and drops a column that rose at first only as a stand-in for a parent.
"""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, fields
from itertools import compress
from math import isfinite
from numbers import Integral, Real
from typing import Any

import numpy as np
from numpy.typing import NDArray

from firstcause.core.errors import InputError

_FORMAT = 1
_DECIMALS = 5
_HALF_TIMES = 2.5
_PARENT_SHARE = 0.55
_BOUNDARY_SHARE = 0.1
_EARLY_MARGIN = 1.3
_LATE_MARGIN = 1.5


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
    """When each column of the boundary passed the threshold, or else reached its final level."""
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
    the norms at the first step stand in. Columns in `forbid` are never parents.
    """
    check_reading(window, threshold)
    steps = np.asarray(steps, np.int64)
    norms = np.asarray(norms, np.float64).round(_DECIMALS)
    if noise is None:
        noise = np.broadcast_to(norms[0], norms.shape)
    allowed = np.array([name not in forbid for name in names], bool)
    largest = norms[:, allowed].max(axis=1, initial=0)
    if window is None:
        end = _end_of_first_phase(steps, largest)
    else:
        end = max(int(np.searchsorted(steps, window, side="right")) - 1, 0)
    floor = round(_EARLY_MARGIN * float(noise[: end + 1].max(initial=0)), _DECIMALS)
    if threshold is None:
        threshold = max(floor, round(_PARENT_SHARE * float(largest[end]), _DECIMALS))
    is_parent = allowed & (norms[end] > threshold)

    last_third = slice(len(steps) * 2 // 3, None)
    late = norms[last_third].mean(axis=0)
    late_floor = _LATE_MARGIN * noise[last_third].mean(axis=0).max(initial=0)
    in_boundary = is_parent | (late > max(late_floor, _BOUNDARY_SHARE * late.max(initial=0)))
    order = np.lexsort((names, -norms.mean(axis=0), -late, ~in_boundary))

    above = norms > threshold
    learned = np.where(above[end], above, norms >= np.minimum(threshold, late))
    learned[:end, ~above[end]] = False
    learned[-1] = True
    return Dynamics(
        parents=list(compress(names, is_parent)),
        boundary=list(compress(names, in_boundary)),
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
        noise_floor=floor,
    )


def _end_of_first_phase(steps: NDArray[np.int64], largest: NDArray[np.float64]) -> int:
    """A fixed multiple of the time that the largest norm takes to make half its early rise.

    A weak signal is learned slowly and gets a longer window, up to a third of the run.
    """
    latest = min(max(len(steps) // 3, 1), len(steps) - 1)
    rise = np.maximum.accumulate(largest[: latest + 1]) - largest[0]
    if rise[-1] == 0:
        return latest
    after = int(np.argmax(rise >= rise[-1] / 2))
    pair = slice(after - 1, after + 1)
    half_time = np.interp(rise[-1] / 2, rise[pair], steps[pair]) - steps[0]
    return int(np.abs(steps[: latest + 1] - steps[0] - _HALF_TIMES * half_time).argmin())
