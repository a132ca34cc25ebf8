"""A fitted predictor on typed tables. The estimators and saved runs are both built on it."""

from dataclasses import dataclass
from numbers import Integral
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy.special import softmax

from firstcause.errors import InputError
from firstcause.models.row import RowTransformer
from firstcause.models.runtime import on_device
from firstcause.prediction.adaptation import Floats, Forecast, corrections, transformer_prior, weigh
from firstcause.prediction.basis import MAX_STEPS, Finding, why_not_parents
from firstcause.prediction.encoding import Encoding
from firstcause.prediction.familiarity import KnownBatches, summarise_batches
from firstcause.prediction.fitting import encode_examples, fit_transformer, hold_out
from firstcause.prediction.forward import row_outputs
from firstcause.prediction.linear import fit_linear, simplest_adequate
from firstcause.progress import Progress, silent
from firstcause.tables.options import ReadOptions
from firstcause.tables.reuse import load_with_schema
from firstcause.tables.schema import Schema
from firstcause.tables.table import Table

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
    """`plain` predicts from `plain_columns`. `adaptive` also reads the rest of the Markov boundary
    and a context; it is None where it did no better on held-out rows."""

    schema: Schema
    encoding: Encoding
    plain_columns: tuple[str, ...]
    plain: RowTransformer
    adaptive: RowTransformer | None
    known_batches: KnownBatches
    warnings: tuple[str, ...]
    """Why `plain_columns` are not the parents, if they are not."""

    @property
    def target(self) -> str:
        return self.encoding.target

    @property
    def classes(self) -> tuple[str, ...] | None:
        """The order of the probabilities, or None for a numeric target."""
        return self.schema[self.target].categories

    def read_rows(self, source: Any, *, adapting: bool, options: ReadOptions = _DETECT) -> Table:
        """Rows to predict. Unless a context will be given, they need only `plain_columns`."""
        columns = self.encoding.tokenisers if adapting else self.plain_columns
        return load_with_schema(source, self.schema, columns=list(columns), options=options)

    def read_context(self, source: Any, *, options: ReadOptions = _DETECT) -> Table:
        """Rows of the new batch that come with their target."""
        columns = [*self.encoding.tokenisers, self.target]
        return load_with_schema(
            source, self.schema, columns=columns, options=options, every_row=False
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
                    parts.append(self._means(row_outputs(self.plain, cells)))
                else:
                    seen = encoding.cells(context, known), encoding.answers(context, known)
                    part, weight = self._adapt(cells, *seen)
                    parts.append(part)
        values = np.concatenate(parts)
        if not encoding.n_classes:
            values = encoding.centre + encoding.scale * values[:, 0]
        return Prediction(values, weight)

    def _adapt(
        self, cells: NDArray[np.float32], known: NDArray[np.float32], answers: NDArray[np.float32]
    ) -> tuple[Floats, float]:
        used, classes = self.encoding.used_slots, self.encoding.n_classes > 0
        truth = answers[:, : max(self.encoding.n_classes, 1)].astype(np.float64)
        on_context, on_rows = (self._means(row_outputs(self.plain, at)) for at in (known, cells))
        plain = Forecast(0, on_context, on_rows)
        forecasts = [plain]
        forecasts += corrections(
            plain,
            known[:, :used].astype(np.float64),
            truth,
            cells[:, :used].astype(np.float64),
            classes=classes,
            only_parents=len(self.plain_columns) == len(self.encoding.tokenisers)
            and not self.warnings,
        )
        if self.adaptive is not None:
            familiarity = self.known_batches.log_odds(np.hstack([known[:, :used], answers]))
            checked = row_outputs(self.adaptive, known, known, answers, leave_own_out=True)
            asked = row_outputs(self.adaptive, cells, known, answers)
            prior = transformer_prior(familiarity)
            forecasts.append(Forecast(prior, self._means(checked), self._means(asked)))
        weights = weigh(forecasts, truth, classes=classes)
        mean = np.tensordot(weights, [forecast.on_rows for forecast in forecasts], axes=1)
        return mean, float(1 - weights[0])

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
    boundary = sorted({*finding.parents, *finding.markov_boundary})
    reason = why_not_parents(table, finding)
    plain_columns = boundary if reason else sorted(finding.parents)
    warning = f"{reason}, so predictions use the Markov boundary and may fail in a new batch."
    examples = encode_examples(table, finding.target, boundary, seed)
    settings: dict[str, Any] = {"seed": seed, "max_steps": max_steps, "progress": progress}
    held = hold_out(examples.batch, np.random.default_rng([seed, 0, 3]))
    alone, adaptive = examples.without_context(plain_columns), None
    with on_device(device):
        if not held.any():
            plain = fit_linear(alone)
        else:
            plain, _ = fit_transformer(
                alone, held, patience=_PLAIN_PATIENCE, stage="Training the predictor", **settings
            )
            plain, plain_loss = simplest_adequate(plain, alone, held)
            if len(table.batch_names) > 1:
                model, loss = fit_transformer(
                    examples,
                    held,
                    patience=_CONTEXT_PATIENCE,
                    stage="Learning to adapt",
                    **settings,
                )
                adaptive = model if loss < plain_loss else None
    encoding = examples.encoding
    tokens = np.hstack([examples.cells[:, : encoding.used_slots], examples.answers])
    return Predictor(
        schema=Schema(tuple(table.schema[name] for name in (*boundary, encoding.target))),
        encoding=encoding,
        plain_columns=tuple(plain_columns),
        plain=plain,
        adaptive=adaptive,
        known_batches=summarise_batches(tokens, examples.batch),
        warnings=(warning,) if reason else (),
    )
