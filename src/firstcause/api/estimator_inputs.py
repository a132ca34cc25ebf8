"""From scikit-learn's X, y and batch to a typed table and its discovery. No JAX."""

import warnings
from collections.abc import Iterable
from dataclasses import replace
from numbers import Integral
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from sklearn.utils import check_array, check_consistent_length, check_random_state, column_or_1d
from sklearn.utils.validation import validate_data

from firstcause.api.discovery import Discovery
from firstcause.api.options import Options
from firstcause.core.column import Column
from firstcause.core.errors import InputError
from firstcause.core.schema import ColumnSchema, Schema
from firstcause.core.table import Table
from firstcause.core.text import in_words
from firstcause.discovery.discover import discover_table
from firstcause.reading.load import load_table

SHARED_ARGUMENTS = """\
        method: `"evidence"` asks the pretrained transformer, `"dynamics"` reads the training of
            another, and `"auto"` does both.
        before: Columns, or patterns such as `"pre_*"`, that were settled before `y`.
        after: Columns or patterns that were settled after `y`.
        randomised: Columns whose values were assigned at random.
        require: Columns known to be direct causes of `y`.
        forbid: Columns known not to be.
        root: Columns that no other column causes.
        leaf: Columns that cause no other column.
        intervened: For each batch, the columns that were set by hand in it.
        knowledge: A knowledge file, or its contents as a dict.
        categorical: Columns to read as categories, whatever they hold.
        numeric: Columns to read as numbers.
        device: `"auto"`, `"cpu"` or `"gpu"`.
        random_state: A whole number is the seed of `discover`. A generator or None gives one."""
"""The settings that the estimators and the selector share, as their docstrings give them."""

_OPTIONS = (
    *("method", "before", "after", "randomised", "require", "forbid", "root", "leaf"),
    *("intervened", "knowledge", "categorical", "numeric", "device"),
)


def column_names(estimator: Any) -> list[str]:
    """The names of the columns that `estimator` was fitted on; x0, x1, ... if they had none."""
    numbered = [f"x{index}" for index in range(estimator.n_features_in_)]
    return list(getattr(estimator, "feature_names_in_", numbered))


def has_names(X: Any) -> bool:
    return hasattr(X, "columns") and all(isinstance(name, str) for name in X.columns)


def named_frame(estimator: Any, X: Any, *, fitting: bool = False) -> Any:
    """`X` under the names of fitting. Frames go by name, and anything else by position."""
    if has_names(X) and not fitting and hasattr(estimator, "feature_names_in_"):
        return X
    if not hasattr(X, "columns"):
        X = check_array(X, dtype=None, ensure_all_finite=False, estimator=estimator)
    validate_data(estimator, X, reset=fitting, skip_check_array=True)
    if has_names(X) and fitting:
        return X
    frame = X if isinstance(X, pd.DataFrame) else pd.DataFrame(np.asarray(X))
    return frame.set_axis(column_names(estimator), axis=1)


def target_values(estimator: Any, X: Any, y: Any) -> NDArray[Any]:
    """`y` for fitting: one value for each row of `X`, none of them missing."""
    if y is None:
        name = type(estimator).__name__
        raise InputError(f"{name} requires y to be passed, but the target y is None.")
    values: NDArray[Any] = column_or_1d(y, warn=True)
    check_consistent_length(X, values)
    if pd.isna(values).any() or (values.dtype.kind == "f" and np.isinf(values).any()):
        raise InputError("Input y contains NaN, infinity or a missing value. Drop those rows.")
    if len(values) < 2:
        raise InputError("There is only 1 sample. Fitting needs at least 2.")
    if (values == values[0]).all():
        raise InputError("y holds one class or value, so there is nothing to learn. Add rows.")
    return values


def as_numbers(values: NDArray[Any]) -> NDArray[np.float64]:
    """`values` as floats, with NaN for whatever is missing."""
    try:
        return np.where(pd.isna(values), np.nan, values.astype(object)).astype(np.float64)
    except (TypeError, ValueError) as error:
        raise InputError(f"y must hold numbers ({error}). For labels, use a classifier.") from error


def class_column(name: str, codes: NDArray[Any], classes: NDArray[Any]) -> Column:
    return Column(name, codes.astype(np.int32), tuple(map(str, classes)))


def target_name(estimator: Any, y: Any) -> str:
    """The name of `y` if it has one, made to differ from every column's."""
    name = getattr(y, "name", None)
    name = name.strip() if isinstance(name, str) and name.strip() else "y"
    taken = {column.strip().casefold() for column in column_names(estimator)}
    while name.casefold() in taken:
        name += "_target"
    return name


def discover_for(estimator: Any, frame: Any, target: Column, batch: Any) -> tuple[Table, Discovery]:
    """`frame` as `discover` would read it, with `target` as given, and the discovery on that."""
    given = {key: getattr(estimator, key) for key in _OPTIONS}
    # Rows that repeat in X may differ in y, which the reader does not see.
    options = Options.of(seed=_seed_of(estimator.random_state), keep_duplicates=True, **given)
    stated = options.settings.knowledge
    named = (*options.settings.require, *stated.linked, *stated.randomised)
    keep = [name for name in named if name.casefold() != target.name.casefold()]
    table = load_table(frame, batch=batch, keep=keep, options=options.reading, min_rows=1)
    if table.rows is not None:
        target = replace(target, values=target.values[table.rows])
    schema = Schema((*table.schema.columns, ColumnSchema(target.name, target.categories)))
    table = replace(table, columns=(*table.columns, target), schema=schema)
    return table, Discovery._of(discover_table(table, target.name, options.settings))


def doubts(table: Table, found: Discovery) -> list[str]:
    """What was odd in the table, and whether the target itself was seen to shift."""
    if not found.target_shifts_in:
        return list(table.warnings)
    shift = (
        f"The mechanism of {found.target} differs in {in_words(found.target_shifts_in)}, "
        "so its parents alone may not suffice in a new batch."
    )
    return [*table.warnings, shift]


def _seed_of(random_state: Any) -> int:
    """A whole number stands for itself, so that it means what `discover`'s seed does."""
    generator = check_random_state(random_state)
    return int(random_state if isinstance(random_state, Integral) else generator.randint(2**31))


def warn_once(messages: Iterable[str], *, stacklevel: int) -> None:
    """One warning that holds all of `messages`, if there are any."""
    if text := " ".join(dict.fromkeys(messages)):
        warnings.warn(text, UserWarning, stacklevel=stacklevel + 1)
