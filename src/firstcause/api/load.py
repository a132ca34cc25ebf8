"""`firstcause.load`: a saved run as a result that can also predict."""

import os
import warnings
from collections.abc import Callable
from dataclasses import dataclass, field, fields, replace
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from firstcause.api.discovery import Discovery
from firstcause.api.explanation import Explanation
from firstcause.api.total_effect import TotalEffect
from firstcause.changes import account
from firstcause.core.errors import InputError
from firstcause.discovery import answer
from firstcause.effects import record
from firstcause.prediction.basis import LEVEL
from firstcause.reading.options import ReadOptions, listed
from firstcause.store import folder as on_disk
from firstcause.store.contents import unpack_predictor
from firstcause.store.runs import find_run, read_run

if TYPE_CHECKING:
    from firstcause.prediction.predictor import Prediction, Predictor


@dataclass(frozen=True, repr=False, eq=False, kw_only=True)
class SavedRun(Discovery):
    """A `Discovery` read from a folder. It needs the folder no longer."""

    manifest: dict[str, Any]
    """The format, package version, settings, reading options and input hashes."""
    _folder: Path
    _saved_page: str | None
    _packed: bytes | None = field(default=None)

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Discovery) and self.to_dict() == other.to_dict()

    def predict(self, data: Any, context: Any = None, **options: Any) -> "pd.Series[Any]":
        """The expected number, or the likeliest class, for each row of a table or file.

        Args:
            data: The rows to predict. Columns are matched by name.
            context: Rows of the same batch whose target is known: a table that has the target
                column, or a pair `(X_known, y_known)`. Without it the causes are relied on.
            **options: `device`, and `missing`, `fill_down`, `sheet`, `delimiter`, `decimal` or
                `encoding`, as in `discover`.
        """
        prediction, index = self._for_python(data, context, None, **options)
        values: NDArray[Any] = prediction.values
        if self._classes:
            values = np.array(self._classes)[values.argmax(axis=1)]
        return pd.Series(values, index, name=self.target)

    def predict_proba(self, data: Any, context: Any = None, **options: Any) -> pd.DataFrame:
        """A column of probabilities for each class.

        Args:
            data: The rows to predict, as for `predict`.
            context: Rows of the same batch whose target is known, as for `predict`.
            **options: Those of `predict`.
        """
        if not self._classes:
            raise InputError(f"{self.target} is a number, so it has no classes. Call predict.")
        prediction, index = self._for_python(data, context, None, **options)
        return pd.DataFrame(prediction.values, index=index, columns=self._classes)

    def predict_interval(
        self, data: Any, context: Any = None, level: float = LEVEL, **options: Any
    ) -> pd.DataFrame:
        """The columns `low` and `high`, between which each row's target is expected.

        Args:
            data: The rows to predict, as for `predict`.
            context: Rows of the same batch whose target is known, as for `predict`. The interval
                is calibrated on them.
            level: The share of rows whose interval should hold their target.
            **options: Those of `predict`.
        """
        prediction, index = self._for_python(data, context, level, **options)
        return pd.DataFrame(prediction.limits, index=index, columns=["low", "high"])

    @property
    def _classes(self) -> list[Any]:
        """Numbers where the target held a few numbers, else text. Empty for a numeric target."""
        column = self._predictor.schema[self.target]
        if column.levels is None:
            return list(column.categories or ())
        whole = all(level.is_integer() for level in column.levels)
        return [int(level) if whole else level for level in column.levels]

    def _for_python(
        self, data: Any, context: Any, level: float | None, device: str = "auto", **options: Any
    ) -> "tuple[Prediction, pd.Index[Any] | None]":
        if isinstance(context, tuple) and len(context) == 2 and np.ndim(context[1]) == 1:
            context = self._joined(*context)
        doubts: list[str] = []
        prediction = self._forecast(
            data, context, ReadOptions(**options), doubts.append, level, device
        )
        for doubt in doubts:
            warnings.warn(doubt, stacklevel=3)
        return prediction, data.index if isinstance(data, pd.DataFrame) else None

    def _joined(self, known: Any, answers: Any) -> pd.DataFrame:
        if not isinstance(known, pd.DataFrame) or len(known) != len(answers):
            raise InputError(
                "A context pair needs a pandas frame and one target value for each of its rows. "
                "Or pass one table that has the target column."
            )
        joined: pd.DataFrame = known.copy()
        joined[self.target] = np.asarray(answers)
        return joined

    def _forecast(
        self,
        data: Any,
        context: Any,
        options: ReadOptions,
        warn: Callable[[str], None],
        level: float | None,
        device: str,
    ) -> "Prediction":
        predictor, saved = self._predictor, self.manifest["reading"]
        series = [*listed(saved.get("batch")), *listed(saved.get("subject"))]
        date_order = options.date_order or saved.get("date_order")
        options = replace(options, time=saved.get("time"), date_order=date_order, series=series)
        options = replace(options, time_of_day=saved.get("time_of_day"))
        known = None if context is None else predictor.read_context(context, options=options)
        rows = predictor.read_rows(data, adapting=known is not None, options=options)
        for message in (*predictor.warnings, *rows.warnings):
            warn(message)
        if known is not None:
            for message in known.warnings:
                warn(f"In the context: {message}")
            if not known.columns[known.index(self.target)].observed.any():
                warn(f"No row of the context has a usable {self.target}, so it is ignored.")
        return predictor.predict(rows, known, level=level, device=device)

    @cached_property
    def _predictor(self) -> "Predictor":
        if self._packed is None:
            raise InputError(
                f"The run in {self._folder} has no predictor. Run discover again with "
                "--fit-predictor, adding --force to keep the same folder."
            )
        return unpack_predictor(self._folder, self._packed)

    def _page(self) -> str:
        return self._saved_page or super()._page()


# For each kind of run: the class of its result, and the latest format of that.
_KINDS: dict[str, tuple[Any, int]] = {
    "discovery": (Discovery, answer.FORMAT),
    "explanation": (Explanation, account.FORMAT),
    "effect": (TotalEffect, record.FORMAT),
}


def load(folder: str | os.PathLike[str], target: str | None = None) -> SavedRun | Any:
    """Open the result that `discover`, `explain` or `effect` saved with `out`.

    Args:
        folder: The folder that was given as `out`. It is not needed afterwards.
        target: Which target's answer to open, in a run of `discover` that has several.

    Returns:
        What the call that saved it returned. A discovery also has `manifest`, and if it was saved
        with `fit_predictor`, `predict`, `predict_proba` and `predict_interval`.

    Raises:
        InputError: There is no run there, or it is damaged, or a newer firstcause saved it.
    """
    folder, manifest = find_run(Path(folder).expanduser(), target)
    kind = str(manifest.get("kind", "discovery"))
    if kind not in _KINDS:
        raise InputError(f"The run in {folder} is of a newer kind, {kind!r}. Upgrade firstcause.")
    result_class, newest = _KINDS[kind]
    contents = read_run(folder, manifest, newest)
    try:
        result = result_class.from_dict(contents.document)
        result.to_dict()
    except (LookupError, TypeError, ValueError, AttributeError, StopIteration) as error:
        raise on_disk.damaged(folder, f"{on_disk.RESULT} is not a whole {kind}") from error
    if kind != "discovery":
        return replace(result, _saved_page=contents.page)
    return SavedRun(
        **{each.name: getattr(result, each.name) for each in fields(result)},
        manifest=manifest,
        _folder=folder,
        _saved_page=contents.page,
        _packed=contents.predictor,
    )
