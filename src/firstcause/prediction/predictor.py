"""A fitted predictor on typed tables. The estimators and saved runs are both built on it."""

from dataclasses import dataclass, replace
from numbers import Real
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy.special import softmax

from firstcause.core.arrays import Floats
from firstcause.core.errors import InputError
from firstcause.core.schema import Schema
from firstcause.core.table import Table
from firstcause.core.text import in_words
from firstcause.models.row import RowTransformer
from firstcause.models.runtime import on_device
from firstcause.prediction.adaptation import Forecast, adapt
from firstcause.prediction.encoding import Encoding, among
from firstcause.prediction.familiarity import KnownBatches
from firstcause.prediction.forward import row_outputs
from firstcause.prediction.intervals import ErrorModel, Inputs
from firstcause.reading.options import ReadOptions
from firstcause.reading.reuse import load_with_schema

_LONGEST_CONTEXT = 4096
_ROWS_AT_ONCE = 65_536
_NOTABLE_SHARE = 0.01
"""An absent column is mentioned if it holds this share of the model."""
_DETECT = ReadOptions()


@dataclass(frozen=True, eq=False)
class Prediction:
    values: Floats
    """Row by class probabilities, or one number a row."""
    context_weight: float
    """From 0, where the context was ignored, to 1."""
    limits: Floats | None = None
    """Row by (low, high), if an interval was asked for."""


@dataclass(frozen=True, eq=False)
class Predictor:
    """`plain` reads the parents, `pooled` every column, and `adaptive` a context as well.

    There is no `plain` where no parent is sure, and no `adaptive` where it did no better on
    held-out rows. A predictor of format 1 has neither `pooled` nor `precision`.
    """

    encoding: Encoding
    plain_columns: tuple[str, ...]
    """The columns that new rows must have."""
    context_columns: tuple[str, ...]
    """Those that they must have beside a context."""
    plain: RowTransformer | None
    pooled: RowTransformer | None
    adaptive: RowTransformer | None
    precision: Floats | None
    known_batches: KnownBatches
    warnings: tuple[str, ...]
    """Why predictions do not rest on the parents, if they do not."""
    errors: ErrorModel | None = None
    """None for classes, and before format 3."""
    fills_parents: bool = True
    """Whether `plain` has its missing cells filled from its other columns, as from format 3."""

    @property
    def schema(self) -> Schema:
        return self.encoding.schema

    @property
    def target(self) -> str:
        return self.encoding.target

    @property
    def classes(self) -> tuple[str, ...] | None:
        """The order of the probabilities, or None for a numeric target."""
        return self.schema[self.target].categories

    def read_rows(self, source: Any, *, adapting: bool, options: ReadOptions = _DETECT) -> Table:
        """Rows to predict. A column that is not required counts as missing where it is absent."""
        names = list(self.encoding.tokenisers)
        shares = dict.fromkeys(names, 1.0)
        if self.plain is not None and not adapting:
            shares = dict(zip(names, self._shares, strict=True))
        required = self.context_columns if adapting else self.plain_columns
        table = load_with_schema(
            source,
            self.schema,
            columns=required,
            options=options,
            optional=names,
            quiet=[name for name in names if not shares[name] and name not in required],
        )
        if absent := [n for n in names if shares[n] > _NOTABLE_SHARE and n not in table.names]:
            warning = f"The data lacks {in_words(absent)}, which would improve the predictions."
            return replace(table, warnings=(*table.warnings, warning))
        return table

    def read_context(self, source: Any, *, options: ReadOptions = _DETECT) -> Table:
        """Rows of the new batch that come with their target."""
        return load_with_schema(
            source,
            self.schema,
            columns=[*self.context_columns, self.target],
            options=options,
            every_row=False,
            optional=list(self.encoding.tokenisers),
        )

    def predict(
        self,
        rows: Table,
        context: Table | None = None,
        *,
        level: float | None = None,
        device: str = "auto",
    ) -> Prediction:
        """Each row is predicted on its own. Context rows without a target are skipped.

        With a `level`, also the interval that holds a row's target with that probability.
        """
        encoding, known = self.encoding, np.zeros(0, np.intp)
        errors = None if level is None else self._error_model(level)
        if context is not None:
            known = np.flatnonzero(context.columns[context.index(self.target)].observed)
        if len(known) > _LONGEST_CONTEXT:
            known = known[np.linspace(0, len(known) - 1, _LONGEST_CONTEXT).astype(int)]
        parts, margins, weight = [], [], 0.0
        with on_device(device):
            for first in range(0, max(rows.n_rows, 1), _ROWS_AT_ONCE):
                block = np.arange(first, min(first + _ROWS_AT_ONCE, rows.n_rows))
                cells, checked = encoding.cells(rows, block), None
                if context is None or not len(known):
                    means = self._unaided(cells)[0]
                else:
                    seen, answers = encoding.cells(context, known), encoding.answers(context, known)
                    forecast, weight = self._adapt(cells, seen, answers)
                    means, left_out = forecast.on_rows, forecast.on_context[:, 0]
                    if errors:
                        checked = self.inputs(seen, left_out), answers[:, 0] - left_out
                parts.append(means)
                if errors and level:
                    margins.append(errors.limits(self.inputs(cells, means[:, 0]), level, checked))
        values = np.concatenate(parts)
        if encoding.n_classes:
            return Prediction(values, weight)
        values = encoding.centre + encoding.scale * values
        limits = values + encoding.scale * np.concatenate(margins) if margins else None
        return Prediction(values[:, 0], weight, limits)

    def inputs(self, cells: NDArray[np.float32], means: Floats) -> Inputs:
        """What the error model needs of rows with these predictions."""
        assert self.precision is not None
        encoding, read = self.encoding, self._read_slots
        slots = np.flatnonzero(read)
        tokens = encoding.filled(cells, self.precision, read)[:, slots].astype(np.float64)
        missing = encoding.missing_slots(cells)[:, slots]
        return Inputs(tokens, missing, among(self.precision, slots), means)

    def _error_model(self, level: float) -> ErrorModel:
        if not isinstance(level, Real) or not 0 < level < 1:
            raise InputError(f"--level must be between 0 and 1, such as 0.95, not {level!r}.")
        if self.classes:
            raise InputError(
                f"{self.target} has classes, so it gets their probabilities and no interval. To "
                "predict it as a number, fit with --numeric."
            )
        if self.errors is None:
            raise InputError(
                "This predictor was saved without its errors, so it gives no intervals. Fit it "
                "again with this version."
            )
        return self.errors

    @property
    def _shares(self) -> Floats:
        """Each column's share of the squared embedding norms in `plain`: about its share of the
        variance explained."""
        owner = self.encoding.owner
        squares = np.zeros(len(owner)) if self.plain is None else (self.plain.position**2).sum(1)
        sizes = np.bincount(owner, squares, len(owner))[: len(self.encoding.tokenisers)]
        return np.asarray(sizes / (sizes.sum() or 1))

    @property
    def _read_slots(self) -> NDArray[np.bool_]:
        """Among the used slots, those of the columns that count without a context."""
        owner = self.encoding.owner[: self.encoding.used_slots]
        return (self._shares[owner] > 0) | (self.plain is None)

    def _filled(self, cells: NDArray[np.float32], slots: Any = None) -> NDArray[np.float32]:
        if self.precision is None:
            return cells
        return self.encoding.filled(cells, self.precision, slots)

    def _unaided(self, cells: NDArray[np.float32]) -> list[Floats]:
        """The prediction without a context, then that of `pooled` if it is another.

        `pooled` stands in for the share of `plain` that a row's missing parents hold.
        """
        causes = self._filled(cells, self._read_slots) if self.fills_parents else cells
        plain, pooled = (
            None if model is None else self._means(row_outputs(model, given))
            for model, given in ((self.plain, causes), (self.pooled, self._filled(cells)))
        )
        if plain is None or pooled is None:
            return [each for each in (plain, pooled) if each is not None]
        lost = self.encoding.missing(cells) @ self._shares
        return [plain + lost[:, None] * (pooled - plain), pooled]

    def _adapt(
        self, cells: NDArray[np.float32], known: NDArray[np.float32], answers: NDArray[np.float32]
    ) -> tuple[Forecast, float]:
        used = self.encoding.used_slots
        rows, context = self._filled(cells), self._filled(known)
        pairs = zip(self._unaided(known), self._unaided(cells), strict=True)
        unaided, learned = [Forecast(0, *pair) for pair in pairs], None
        if self.adaptive is not None:
            checked = row_outputs(self.adaptive, context, context, answers, leave_own_out=True)
            asked = row_outputs(self.adaptive, rows, context, answers)
            learned = Forecast(0, self._means(checked), self._means(asked))
        return adapt(
            unaided,
            learned,
            self.known_batches.log_odds(np.hstack([context[:, :used], answers])),
            context[:, :used].astype(np.float64),
            answers[:, : max(self.encoding.n_classes, 1)].astype(np.float64),
            rows[:, :used].astype(np.float64),
        )

    def _means(self, outputs: Floats) -> Floats:
        n_classes = self.encoding.n_classes
        return softmax(outputs[:, :n_classes], axis=1) if n_classes else outputs[:, :1]
