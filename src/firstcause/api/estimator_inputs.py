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
from firstcause.core.column import Column
from firstcause.core.errors import InputError
from firstcause.core.schema import ColumnSchema, Schema
from firstcause.core.table import Table
from firstcause.core.text import in_words
from firstcause.discovery.discover import discover_table
from firstcause.discovery.settings import Settings
from firstcause.discovery.statements import Statements, read_statements
from firstcause.reading.load import load_table
from firstcause.reading.options import ReadOptions, listed


def column_names(estimator: Any) -> list[str]:
    """The names of the columns that `estimator` was fitted on; x0, x1, ... if they had none."""
    numbered = [f"x{place}" for place in range(estimator.n_features_in_)]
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


def training_table(estimator: Any, frame: Any, target: Column, batch: Any) -> Table:
    """`frame` as `discover` would read it, and `target` as given: the estimator fixes its type."""
    options = ReadOptions(categorical=estimator.categorical, numeric=estimator.numeric)
    linked = [
        name for name in _stated(estimator).linked if name.casefold() != target.name.casefold()
    ]
    keep = [*listed(estimator.require), *linked]
    table = load_table(frame, batch=batch, keep=keep, options=options, min_rows=1)
    if table.rows is not None:
        target = replace(target, values=target.values[table.rows])
    schema = Schema((*table.schema.columns, ColumnSchema(target.name, target.categories)))
    return replace(table, columns=(*table.columns, target), schema=schema)


def discover_for(estimator: Any, table: Table, target: str) -> Discovery:
    """The discovery that the estimator's settings ask for."""
    settings = Settings(
        method=estimator.method,
        seed=_seed_of(estimator.random_state),
        require=tuple(listed(estimator.require)),
        forbid=tuple(listed(estimator.forbid)),
        device=estimator.device,
        knowledge=_stated(estimator),
    )
    return Discovery.of(discover_table(table, target, settings))


def _stated(estimator: Any) -> Statements:
    return read_statements(
        estimator.knowledge, estimator.root, estimator.leaf, estimator.intervened
    )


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
