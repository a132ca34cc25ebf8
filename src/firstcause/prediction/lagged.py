"""A predictor for a run with lags, whose inputs are its causes' earlier values."""

from dataclasses import dataclass, replace

import pandas as pd

from firstcause.core.lagged import lagged
from firstcause.core.schema import Lag, Schema
from firstcause.core.table import Table
from firstcause.discovery.answer import Answer

_MOST_COPIES = 3


@dataclass(frozen=True, eq=False)
class LaggedFinding:
    target: str
    status: str
    parents: list[str]
    undecided: list[str]
    markov_boundary: list[str]
    variables: pd.DataFrame


def with_lagged_causes(table: Table, result: Answer) -> tuple[Table, Answer | LaggedFinding]:
    """A delayed cause stands as its copies, from its lag up. A delayed effect comes too late.

    The target's own past is left out, so that new rows need no target.
    """
    delayed = [variable for variable in result._variables if variable.lag]
    if table.series is None or not delayed:
        return table, result
    columns, schemas = list(table.columns), list(table.schema.columns)
    inputs: dict[str, list[str]] = {variable.name: [] for variable in delayed}
    for variable in delayed:
        name, is_cause = variable.name, variable.role in ("parent", "undecided")
        for lag in range(variable.lag or 0, result.settings["lags"] + 1)[: _MOST_COPIES * is_cause]:
            copy = lagged(table.columns[table.index(name)], table.series.previous, lag)
            columns.append(copy)
            origin = Lag(name, lag, table.series.step)
            schemas.append(replace(table.schema[name], name=copy.name, lag=origin))
            inputs[name].append(copy.name)
    parents, undecided, boundary = (
        [each for name in names for each in inputs.get(name, [name])]
        for names in (result.parents, result.undecided, result.markov_boundary)
    )
    sources = {each: name for name in result.variables.index for each in inputs.get(name, [name])}
    variables = result.variables.loc[list(sources.values())].set_axis(list(sources))
    table = replace(table, columns=tuple(columns), schema=Schema(tuple(schemas)))
    finding = LaggedFinding(result.target, result.status, parents, undecided, boundary, variables)
    return table, finding
