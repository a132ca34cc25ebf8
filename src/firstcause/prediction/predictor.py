"""A fitted predictor on typed tables. The estimators and saved runs are both built on it."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from numbers import Integral
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy.special import softmax

from firstcause.core.errors import InputError
from firstcause.core.progress import Progress, silent
from firstcause.core.schema import Schema
from firstcause.core.table import Table
from firstcause.core.text import in_words
from firstcause.models.row import RowTransformer
from firstcause.models.runtime import on_device
from firstcause.prediction.adaptation import Floats, Forecast, adapt
from firstcause.prediction.basis import (
    MAX_STEPS,
    Finding,
    parent_chances,
    relevances,
    why_not_parents,
)
from firstcause.prediction.encoding import Encoding
from firstcause.prediction.familiarity import KnownBatches, summarise_batches
from firstcause.prediction.fitting import Examples, encode_examples, fit_transformer, hold_out
from firstcause.prediction.forward import row_outputs
from firstcause.prediction.imputation import fit_precision, impute
from firstcause.prediction.linear import fit_on_parents, fit_pooled, simplest_adequate
from firstcause.reading.options import ReadOptions
from firstcause.reading.reuse import load_with_schema

_LONGEST_CONTEXT = 4096
_ROWS_AT_ONCE = 65_536
_PLAIN_PATIENCE = 150
_CONTEXT_PATIENCE = 400
_DETECT = ReadOptions()


@dataclass(frozen=True, eq=False)
class Prediction:
    values: Floats
    """Row by class probabilities, or one number a row."""
    context_weight: float
    """From 0, where the context was ignored, to 1."""


@dataclass(frozen=True, eq=False)
class Predictor:
    """`plain` reads the parents, `pooled` every column, and `adaptive` a context as well.

    There is no `plain` where no parent is sure, and no `adaptive` where it did no better on
    held-out rows. A predictor of format 1 has neither `pooled` nor `precision`.
    """

    schema: Schema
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
        usual = names
        if self.plain is not None and not adapting:
            usual = [name for name, size in zip(names, self._sizes, strict=True) if size]
        required = self.context_columns if adapting else self.plain_columns
        table = load_with_schema(
            source,
            self.schema,
            columns=required,
            options=options,
            optional=names,
            quiet=sorted(set(names).difference(usual, required)),
        )
        if absent := [name for name in usual if name not in table.names]:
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
        self, rows: Table, context: Table | None = None, *, device: str = "auto"
    ) -> Prediction:
        """Each row is predicted on its own. Context rows without a target are skipped."""
        encoding = self.encoding
        known = np.zeros(0, np.intp)
        if context is not None:
            known = np.flatnonzero(context.columns[context.index(self.target)].observed)
        if len(known) > _LONGEST_CONTEXT:
            known = known[np.linspace(0, len(known) - 1, _LONGEST_CONTEXT).astype(int)]
        parts, weight = [], 0.0
        with on_device(device):
            for first in range(0, max(rows.n_rows, 1), _ROWS_AT_ONCE):
                cells = encoding.cells(
                    rows, np.arange(first, min(first + _ROWS_AT_ONCE, rows.n_rows))
                )
                if context is None or not len(known):
                    parts.append(self._unaided(cells, self._filled(cells))[0])
                else:
                    seen = encoding.cells(context, known), encoding.answers(context, known)
                    part, weight = self._adapt(cells, *seen)
                    parts.append(part)
        values = np.concatenate(parts)
        if not encoding.n_classes:
            values = encoding.centre + encoding.scale * values[:, 0]
        return Prediction(values, weight)

    @property
    def _sizes(self) -> NDArray[Any]:
        """Each column's squared embedding norm in `plain`: about the variance that it explains."""
        owner = self.encoding.owner
        squares = np.zeros(len(owner)) if self.plain is None else (self.plain.position**2).sum(1)
        return np.bincount(owner, squares, len(owner))[: len(self.encoding.tokenisers)]

    def _filled(self, cells: NDArray[np.float32]) -> NDArray[np.float32]:
        return cells if self.precision is None else impute(cells, self.encoding, self.precision)

    def _unaided(self, cells: NDArray[np.float32], filled: NDArray[np.float32]) -> list[Floats]:
        """The prediction without a context, then that of `pooled` if it is another.

        `pooled` stands in for the share of `plain` that a row's missing parents hold.
        """
        plain, pooled = (
            None if model is None else self._means(row_outputs(model, given))
            for model, given in ((self.plain, cells), (self.pooled, filled))
        )
        if plain is None or pooled is None:
            return [each for each in (plain, pooled) if each is not None]
        lost = self.encoding.missing(cells) @ self._sizes / (self._sizes.sum() or 1)
        return [plain + lost[:, None] * (pooled - plain), pooled]

    def _adapt(
        self, cells: NDArray[np.float32], known: NDArray[np.float32], answers: NDArray[np.float32]
    ) -> tuple[Floats, float]:
        used = self.encoding.used_slots
        rows, context = self._filled(cells), self._filled(known)
        pairs = zip(self._unaided(known, context), self._unaided(cells, rows), strict=True)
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


def fit_predictor(
    table: Table,
    finding: Finding,
    *,
    seed: int = 0,
    max_steps: int = MAX_STEPS,
    device: str = "auto",
    progress: Progress = silent,
) -> Predictor:
    """Train on the `table` in which `finding` was discovered."""
    if not isinstance(max_steps, Integral) or max_steps < 1:
        raise InputError(f"max_steps must be a whole number, 1 or more, not {max_steps!r}.")
    boundary = tuple(sorted({*finding.parents, *finding.markov_boundary}))
    reason = why_not_parents(table, finding)
    required = boundary if reason else tuple(sorted(finding.parents))
    if not reason and not finding.parents:
        reason = "No column is a direct cause"
    chances, relevant = parent_chances(finding), relevances(finding)
    examples = encode_examples(table, finding.target, list(relevant), seed)
    encoding = examples.encoding
    precision = fit_precision(examples.cells, encoding)
    filled = replace(examples, cells=impute(examples.cells, encoding, precision))
    held = hold_out(examples.batch, np.random.default_rng([seed, 0, 3]))
    settings: dict[str, Any] = {"seed": seed, "max_steps": max_steps, "progress": progress}

    def fit(
        given: Examples, regression: Callable[[NDArray[np.bool_]], RowTransformer], stage: str
    ) -> tuple[RowTransformer, float]:
        if not held.any():
            return regression(~held), 0.0
        alone = given.without_context()
        model, _ = fit_transformer(alone, held, patience=_PLAIN_PATIENCE, stage=stage, **settings)
        return simplest_adequate(model, regression, given, held)

    plain = adaptive = None
    with on_device(device):
        if not reason:
            plain, _ = fit(
                examples.thinned(chances, np.random.default_rng([seed, 0, 4])),
                lambda rows: fit_on_parents(examples.take(rows), chances, seed),
                "Learning from the causes",
            )
            # A parent that training saw with some chance now counts by that chance.
            plain = replace(plain, position=plain.position * encoding.by_slot(chances)[:, None])
        pooled, pooled_loss = fit(
            filled, lambda rows: fit_pooled(filled.take(rows), relevant), "Learning from the rest"
        )
        if held.any() and len(table.batch_names) > 1:
            model, loss = fit_transformer(
                filled, held, patience=_CONTEXT_PATIENCE, stage="Learning to adapt", **settings
            )
            adaptive = model if loss < pooled_loss else None
    tokens = np.hstack([filled.cells[:, : encoding.used_slots], filled.answers])
    warning = (
        f"{reason}, so predictions use the Markov boundary and other columns, and may fail in a "
        "new batch."
    )
    return Predictor(
        schema=Schema(tuple(table.schema[name] for name in (*sorted(relevant), encoding.target))),
        encoding=encoding,
        plain_columns=required,
        context_columns=boundary,
        plain=plain,
        pooled=pooled,
        adaptive=adaptive,
        precision=precision,
        known_batches=summarise_batches(tokens, examples.batch),
        warnings=(warning,) if reason else (),
    )
