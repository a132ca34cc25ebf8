"""A kernel as users give and get it: a labelled table, or a line's three numbers."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from firstcause.core.column import Column
from firstcause.core.errors import InputError
from firstcause.core.text import in_words, printable, spreadsheet_cell
from firstcause.trees.kernels import Kernel, LinearKernel, TableKernel
from firstcause.trees.tokens import common_states

_LINE = ("slope", "intercept", "sd")
_ROUNDING = 0.02


def given_kernel(given: Any, columns: Sequence[Column]) -> Kernel:
    """The kernel in a CSV file, frame, array or mapping, checked against the data."""
    if isinstance(given, str | Path):
        escaped = {printable(state): state for state in common_states(columns)}
        given = _read(Path(given)).rename(index=escaped, columns=escaped)
    if isinstance(given, pd.DataFrame) and "slope" in given.columns and len(given) == 1:
        given = given.iloc[0].to_dict()
    kernel = _line(given) if isinstance(given, Mapping) else _table(given, common_states(columns))
    check_fit(kernel, columns)
    return kernel


def check_fit(kernel: Kernel, columns: Sequence[Column]) -> None:
    """Refuse a kernel that does not cover every position's kind and categories."""
    wrong = [column.name for column in columns if column.is_numeric != (kernel.states is None)]
    if wrong:
        kind, flag = (
            ("numbers", "numeric") if kernel.states is None else ("categories", "categorical")
        )
        raise InputError(
            f"The kernel is for {kind}, unlike {in_words(wrong)}. Read those with --{flag}, or "
            "ignore them."
        )
    lacking = [state for state in common_states(columns) if state not in (kernel.states or ())]
    if lacking:
        raise InputError(
            f"The kernel has no row for {in_words([repr(state) for state in lacking])}. Give one "
            "that covers every category in the data."
        )


def kernel_frame(kernel: Kernel) -> pd.DataFrame:
    """The kernel in the form that `given_kernel` takes."""
    if isinstance(kernel, LinearKernel):
        return pd.DataFrame([[kernel.slope, kernel.intercept, kernel.sd]], columns=list(_LINE))
    index = pd.Index(kernel.states, name="parent")
    return pd.DataFrame(kernel.probabilities, index=index, columns=list(kernel.states))


def _read(path: Path) -> pd.DataFrame:
    if not path.is_file():
        raise InputError(
            f"There is no kernel {str(path)!r}. Choose auto, pair, shared, mixed or a CSV file."
        )
    try:
        frame = pd.read_csv(path, dtype=str, keep_default_na=False, skipinitialspace=True)
    except (OSError, ValueError) as error:
        raise InputError(f"Cannot read the kernel in {path}. Give a CSV file in UTF-8.") from error
    if "slope" in frame.columns:
        return frame
    if frame.shape[1] == len(frame) + 1:
        frame = frame.set_index(frame.columns[0])
    else:
        frame.index = frame.columns[: len(frame)] if len(frame) <= frame.shape[1] else frame.index
    return frame.rename(index=_unescaped, columns=_unescaped)


def _unescaped(label: Any) -> str:
    """A label without the apostrophe that protected it from spreadsheets."""
    text = str(label)
    return text[1:] if text[1:] and spreadsheet_cell(text[1:]) == text else text


def _line(given: Mapping[str, Any]) -> LinearKernel:
    try:
        line = LinearKernel(**{key: float(value) for key, value in {_LINE[1]: 0, **given}.items()})
    except (TypeError, ValueError) as error:
        raise InputError(
            "A kernel for numbers is a slope, an sd and optionally an intercept, each a number. "
            "Give a kernel for categories as a table."
        ) from error
    if not (np.isfinite([line.slope, line.intercept, line.sd]).all() and line.sd > 0):
        raise InputError("The kernel's slope and intercept must be finite, and its sd positive.")
    return line


def _table(given: Any, found: tuple[str, ...]) -> TableKernel:
    states = found
    if isinstance(given, pd.DataFrame):
        given = given.rename(index=str, columns=str)
        states = tuple(given.columns)
        if sorted(given.index) != sorted(states) or len(set(states)) < len(states):
            raise InputError(
                "The kernel's rows and columns must name the same categories, each once: a row "
                "for each value of the parent and a column for each value of the child."
            )
        given = given.loc[list(states)]
    try:
        matrix = np.array(given, dtype=np.float64)
    except (TypeError, ValueError) as error:
        raise InputError("The kernel holds a cell that is not a number. Mend it.") from error
    if not isinstance(given, pd.DataFrame) and matrix.ndim == 2:
        counted = tuple(map(str, range(len(matrix))))
        states = counted if found and set(found) <= set(counted) else found
    if matrix.shape != (len(states), len(states)):
        raise InputError(
            f"The kernel has shape {matrix.shape} and the data has {len(states)} categories. "
            "Give a square DataFrame labelled with the categories."
        )
    totals = matrix.sum(axis=1)
    for state, row, total in zip(states, matrix, totals, strict=True):
        if not ((row >= 0).all() and abs(total - 1) <= _ROUNDING):
            raise InputError(
                f"The kernel's row for {state!r} sums to {total:.3g}. Each row must hold the "
                "child's probabilities given that parent: none negative, and 1 in all."
            )
    return TableKernel(states, matrix / totals[:, None])
