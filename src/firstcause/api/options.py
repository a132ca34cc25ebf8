"""The keywords that `discover`, `explain` and `effect` share, and the table that they describe."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, fields, replace
from typing import Any

from firstcause.core.errors import InputError, unknown_name
from firstcause.core.keywords import takes
from firstcause.core.table import Table
from firstcause.core.text import in_words
from firstcause.discovery.arrangement import arrange
from firstcause.discovery.settings import Settings, read_every
from firstcause.discovery.statements import Source, Statements, read_statements
from firstcause.reading.load import load_table
from firstcause.reading.options import ReadOptions, listed

Names = str | Sequence[str]

_READING = [each.name for each in fields(ReadOptions) if each.name != "series"]
_SETTINGS = [each.name for each in fields(Settings)]


@dataclass(frozen=True)
class Options:
    settings: Settings
    reading: ReadOptions
    ignore: tuple[str, ...] = ()
    seek_lags: bool = False
    """Whether `lags` was left open, so that the data may choose it."""

    @staticmethod
    def of(
        data: Any = None,
        /,
        *,
        before: Names = (),
        after: Names = (),
        randomised: Names = (),
        randomized: Names = (),
        root: Names = (),
        leaf: Names = (),
        require: Names = (),
        forbid: Names = (),
        intervened: Names | Mapping[Any, Names] = (),
        knowledge: Source = None,
        every: str | int | None = None,
        lags: int | None = None,
        ignore: Names = (),
        **others: Any,
    ) -> "Options":
        """Check the keywords of a public call on `data`.

        `others` are fields of `ReadOptions` or of `Settings`, and None leaves one at its default.
        """

        def names(value: object) -> list[str]:
            return listed([value] if is_label(data, value) else value)

        for key in others:
            if key not in (*_READING, *_SETTINGS):
                raise unknown_name("option", key, [*_READING, *_SETTINGS, "before", "after"])
        given = {key: value for key, value in others.items() if value is not None}
        for key in given.keys() & {"categorical", "numeric", "fill_down", "as_is"}:
            given[key] = names(given[key])
        ignored = names(ignore)
        stated = {
            "before": names(before),
            "after": names(after),
            "randomised": [*names(randomised), *names(randomized)],
            "roots": names(root),
            "leaves": names(leaf),
            "intervened": intervened,
        }
        settings = Settings(
            require=tuple(names(require)),
            forbid=tuple(name for name in names(forbid) if name not in ignored),
            knowledge=read_statements([knowledge, stated]).without(ignored),
            every=read_every(every),
            lags=lags or 0,
            **{key: value for key, value in given.items() if key not in _READING},
        )
        reading = ReadOptions(**{key: value for key, value in given.items() if key in _READING})
        in_time = {"every": every, "lags": lags, "date-order": reading.date_order}
        for flag, value in (in_time | {"time-of-day": reading.time_of_day}).items():
            if value and reading.time is None:
                raise InputError(
                    f"--{flag} needs the rows in order. Name their column with --time."
                )
        return Options(settings, reading, tuple(ignored), seek_lags=lags is None)

    def knowing(self, stated: Statements) -> "Options":
        return replace(self, settings=replace(self.settings, knowledge=stated))

    def read(
        self, data: Any, targets: Sequence[str], batch: Any, keep: Sequence[str] = ()
    ) -> Table:
        """`data`, typed and arranged. `keep` and the stated causes are never set aside."""
        return self.arrange(self.load(data, targets, batch, keep), [*targets, *keep])

    def load(
        self, data: Any, targets: Sequence[str], batch: Any, keep: Sequence[str] = ()
    ) -> Table:
        """The first step of `read`."""
        table = load_table(
            data,
            targets=targets,
            batch=[batch] if is_label(data, batch) else batch,
            ignore=self.ignore,
            keep=[*keep, *self._stated_causes],
            options=self.reading,
            mentioned=self.mentioned,
        )
        if not self.ignore:
            return table
        note = f"Left out on request: {in_words(self.ignore, most=30)}."
        return replace(table, notes=(*table.notes, note))

    def arrange(self, table: Table, keep: Sequence[str]) -> Table:
        """The second step of `read`."""
        needed = [table.names[table.index(name)] for name in (*keep, *self._stated_causes)]
        return arrange(table, self.settings, needed)

    @property
    def mentioned(self) -> list[str]:
        """The columns and batches that the user has spoken of."""
        return [*self.settings.forbid, *self.settings.knowledge.names]

    @property
    def _stated_causes(self) -> list[str]:
        stated = self.settings.knowledge
        return [*self.settings.require, *stated.linked, *stated.randomised]


takes_options = takes(Options.of, ReadOptions, without=["data", "series"])
"""For a public call that hands its `**options` to `Options.of`."""


def is_label(data: Any, value: object) -> bool:
    """Whether `value` is a tuple that labels one column of a frame, and not a list of columns."""
    if not isinstance(value, tuple):
        return False
    frames = data.values() if isinstance(data, Mapping) else data
    frames = frames if isinstance(data, Mapping | list | tuple) else [data]
    return any(value in list(getattr(frame, "columns", ())) for frame in frames)
