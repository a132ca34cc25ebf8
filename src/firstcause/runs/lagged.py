"""A predictor for a run with lags, whose inputs are its causes' earlier values."""

from dataclasses import dataclass, replace

from firstcause.answers.result import Answer
from firstcause.tables.schema import Lag, Schema
from firstcause.tables.series.copies import lagged
from firstcause.tables.table import Table

_MOST_COPIES = 3


@dataclass(frozen=True)
class LaggedFinding:
    target: str
    status: str
    parents: list[str]
    markov_boundary: list[str]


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
    parents, boundary = (
        [each for name in names for each in inputs.get(name, [name])]
        for names in (result.parents, result.markov_boundary)
    )
    table = replace(table, columns=tuple(columns), schema=Schema(tuple(schemas)))
    return table, LaggedFinding(result.target, result.status, parents, boundary)
