"""scikit-learn estimators that predict from the causes, and adapt to a new batch in context."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any, ClassVar, Self

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from sklearn.base import BaseEstimator, ClassifierMixin, RegressorMixin
from sklearn.utils import column_or_1d
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import check_is_fitted

from firstcause.api import estimator_inputs as inputs
from firstcause.core.column import MISSING, Column
from firstcause.core.errors import InputError
from firstcause.core.table import Table
from firstcause.prediction.basis import LEVEL, MAX_STEPS
from firstcause.prediction.predictor import Prediction
from firstcause.prediction.training import fit_predictor

Context = tuple[Any, Any]

_ARGUMENTS = f"""Args:
{inputs.SHARED_ARGUMENTS}
        max_steps: The limit on each model's training. Held-out rows usually end it sooner.

    Attributes:
        parents_: The direct causes of `y`.
        markov_boundary_: Its parents, its children and their other parents.
        discovery_: The whole result of the discovery."""


class _InContextEstimator(BaseEstimator):  # type: ignore[misc]
    def __init__(
        self,
        *,
        method: str = "auto",
        before: Sequence[str] = (),
        after: Sequence[str] = (),
        randomised: Sequence[str] = (),
        require: Sequence[str] = (),
        forbid: Sequence[str] = (),
        root: Sequence[str] = (),
        leaf: Sequence[str] = (),
        intervened: Any = None,
        knowledge: Any = None,
        categorical: Sequence[str] = (),
        numeric: Sequence[str] = (),
        max_steps: int = MAX_STEPS,
        device: str = "auto",
        random_state: Any = 0,
    ) -> None:
        self.method = method
        self.before = before
        self.after = after
        self.randomised = randomised
        self.require = require
        self.forbid = forbid
        self.root = root
        self.leaf = leaf
        self.intervened = intervened
        self.knowledge = knowledge
        self.categorical = categorical
        self.numeric = numeric
        self.max_steps = max_steps
        self.device = device
        self.random_state = random_state

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = tags.input_tags.string = True
        return tags

    def __sklearn_is_fitted__(self) -> bool:
        return hasattr(self, "predictor_")

    def fit(self, X: Any, y: Any, batch: Any = None) -> Self:
        """Discover the parents of `y`, then train.

        Args:
            X: A frame, whose columns go by name, or an array, whose columns go by position.
            y: The target of each row, none of them missing.
            batch: Each row's batch, or the name of the column of `X` that holds it.
        """
        self.__dict__.pop("predictor_", None)
        frame = inputs.named_frame(self, X, fitting=True)
        values = inputs.target_values(self, frame, y)
        target = self._training_target(inputs.target_name(self, y), values)
        table, self.discovery_ = inputs.discover_for(self, frame, target, batch)
        self.parents_ = list(self.discovery_.parents)
        self.markov_boundary_ = list(self.discovery_.markov_boundary)
        self.predictor_ = fit_predictor(
            table,
            self.discovery_,
            seed=self.discovery_.settings["seed"],
            max_steps=self.max_steps,
            device=self.device,
            private=False,  # the estimator holds its table anyway, and must keep every class
        )
        inputs.warn_once(
            [*self.predictor_.warnings, *inputs.doubts(table, self.discovery_)], stacklevel=2
        )
        return self

    def context_weight(self, context: Context) -> float:
        """How far predictions would rely on `context`: from 0, the fallback, to 1.

        Args:
            context: `(X_known, y_known)`, rows of one batch whose target is known.
        """
        check_is_fitted(self)
        known = self._read_context(context)
        if known is None:
            return 0.0
        return self.predictor_.predict(known, known, device=self.device).context_weight

    def _predict(self, X: Any, context: Context | None, level: float | None = None) -> Prediction:
        check_is_fitted(self)
        known = None if context is None else self._read_context(context)
        rows = self.predictor_.read_rows(inputs.named_frame(self, X), adapting=known is not None)
        in_context = [f"In the context: {text}" for text in known.warnings] if known else []
        inputs.warn_once([*rows.warnings, *in_context], stacklevel=3)
        return self.predictor_.predict(rows, known, level=level, device=self.device)

    def _read_context(self, context: Context) -> Table | None:
        if not isinstance(context, tuple | list) or len(context) != 2:
            raise InputError("context must be a pair: context=(X_known, y_known).")
        X, y = context
        if len(X) != len(y):
            raise InputError(f"The context has {len(X)} rows but {len(y)} targets. Give one a row.")
        if not len(y):
            return None
        table = self.predictor_.read_rows(inputs.named_frame(self, X), adapting=True)
        target = self._context_target(self.predictor_.target, column_or_1d(y))
        warnings = table.warnings
        if skipped := int(np.sum(~target.observed)):
            warnings += (f"y is missing or unknown in {skipped} of {len(y)} rows, left unused.",)
        return replace(table, columns=(*table.columns, target), warnings=warnings)

    def _training_target(self, name: str, values: NDArray[Any]) -> Column:
        raise NotImplementedError

    def _context_target(self, name: str, values: NDArray[Any]) -> Column:
        raise NotImplementedError


class InContextClassifier(ClassifierMixin, _InContextEstimator):  # type: ignore[misc]
    __doc__ = f"""Predict a class from its causes, or adapt to a new batch from a few known rows.

    {_ARGUMENTS}
        classes_: The classes, in the order of the columns of `predict_proba`.
    """

    __metadata_request__fit: ClassVar[dict[str, bool]] = {"batch": True}

    def predict_proba(self, X: Any, context: Context | None = None) -> NDArray[np.float64]:
        """The probability of each class, row by class.

        Args:
            X: The rows to predict.
            context: `(X_known, y_known)`, rows of the same batch whose target is known.
        """
        return np.asarray(self._predict(X, context).values)

    def predict(self, X: Any, context: Context | None = None) -> NDArray[Any]:
        """The most probable class of each row.

        Args:
            X: The rows to predict.
            context: `(X_known, y_known)`, rows of the same batch whose target is known.
        """
        best = self._predict(X, context).values.argmax(axis=1)
        return np.asarray(self.classes_[best])

    def _training_target(self, name: str, values: NDArray[Any]) -> Column:
        check_classification_targets(values)
        self.classes_, codes = np.unique(values, return_inverse=True)
        return inputs.class_column(name, codes, self.classes_)

    def _context_target(self, name: str, values: NDArray[Any]) -> Column:
        code = {label: index for index, label in enumerate(self.classes_.tolist())}
        labels = np.where(pd.isna(values), None, values.astype(object))  # type: ignore[call-overload]
        codes = np.array([code.get(label, MISSING) for label in labels])
        return inputs.class_column(name, codes, self.classes_)


class InContextRegressor(RegressorMixin, _InContextEstimator):  # type: ignore[misc]
    __doc__ = f"""Predict a number from its causes, or adapt to a new batch from a few known rows.

    {_ARGUMENTS}
    """

    __metadata_request__fit: ClassVar[dict[str, bool]] = {"batch": True}

    def predict(self, X: Any, context: Context | None = None) -> NDArray[np.float64]:
        """The expected value for each row.

        Args:
            X: The rows to predict.
            context: `(X_known, y_known)`, rows of the same batch whose target is known.
        """
        return np.asarray(self._predict(X, context).values)

    def predict_interval(
        self, X: Any, context: Context | None = None, level: float = LEVEL
    ) -> NDArray[np.float64]:
        """The limits between which each row's target is expected, row by (low, high).

        Args:
            X: The rows to predict.
            context: `(X_known, y_known)`, rows of the same batch to calibrate on.
            level: The share of rows whose interval should hold their target.
        """
        return np.asarray(self._predict(X, context, level).limits)

    def _training_target(self, name: str, values: NDArray[Any]) -> Column:
        return Column(name, inputs.as_numbers(values))

    def _context_target(self, name: str, values: NDArray[Any]) -> Column:
        numbers = inputs.as_numbers(values)
        return Column(name, np.where(np.isfinite(numbers), numbers, np.nan))
