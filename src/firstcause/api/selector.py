"""A scikit-learn step that keeps the target's parents or its Markov boundary."""

from collections.abc import Sequence
from typing import Any, ClassVar, Self

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from sklearn.base import BaseEstimator
from sklearn.feature_selection import SelectorMixin
from sklearn.utils.validation import check_is_fitted

from firstcause.api import estimator_inputs as inputs
from firstcause.core.column import Column
from firstcause.core.errors import InputError, unknown_name
from firstcause.prediction.basis import why_not_parents

_MOST_CLASSES = 8
_NOTHING = (
    "No features were selected: either the data is too noisy or the selection test too strict."
)
"""scikit-learn's own words, so that filters written for its selectors apply."""


class CausalSelector(SelectorMixin, BaseEstimator):  # type: ignore[misc]
    __doc__ = f"""Keep the columns that cause the target, for any model that follows.

    `y` counts as classes if it holds labels, or at most 8 different numbers.

    Args:
        keep: `"parents"`, or `"markov_boundary"` for every column that informs on `y` directly.
{inputs.SHARED_ARGUMENTS}

    Attributes:
        support_: Whether each column is kept.
        discovery_: The whole result of the discovery.
    """

    __metadata_request__fit: ClassVar[dict[str, bool]] = {"batch": True}

    def __init__(
        self,
        keep: str = "parents",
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
        device: str = "auto",
        random_state: Any = 0,
    ) -> None:
        self.keep = keep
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
        self.device = device
        self.random_state = random_state

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = tags.input_tags.string = tags.target_tags.required = True
        tags.transformer_tags.preserves_dtype = ["float64", "float32"]
        return tags

    def __sklearn_is_fitted__(self) -> bool:
        return hasattr(self, "support_")

    def fit(self, X: Any, y: Any, batch: Any = None) -> Self:
        """Run the discovery.

        Args:
            X: A frame, whose columns go by name, or an array, whose columns go by position.
            y: The target of each row, none of them missing.
            batch: Each row's batch, or the name of the column of `X` that holds it.
        """
        if self.keep not in ("parents", "markov_boundary"):
            raise InputError(f"keep must be 'parents' or 'markov_boundary', not {self.keep!r}.")
        self.__dict__.pop("support_", None)
        frame = inputs.named_frame(self, X, fitting=True)
        target = _target(inputs.target_name(self, y), inputs.target_values(self, frame, y))
        table, found = inputs.discover_for(self, frame, target, batch)
        self.discovery_ = found
        reason = why_not_parents(table, found) if self.keep == "parents" else None
        kept = found.parents if self.keep == "parents" and not reason else found.markov_boundary
        self.support_ = np.isin(inputs.column_names(self), kept)
        fallback = [f"{reason}, so the whole Markov boundary is kept."] if reason else []
        inputs.warn_once([*fallback, *inputs.doubts(table, self.discovery_)], stacklevel=2)
        return self

    def transform(self, X: Any) -> Any:
        """The kept columns, in the order of fitting.

        Args:
            X: An array with every column of fitting, or a frame with at least the kept ones.
        """
        check_is_fitted(self)
        if not (inputs.has_names(X) and hasattr(self, "feature_names_in_")):
            return super().transform(X)
        kept = list(self.get_feature_names_out())
        for name in kept:
            if name not in X.columns:
                raise unknown_name("column", name, X.columns)
        if not kept:
            inputs.warn_once([_NOTHING], stacklevel=2)
        # A frame stays a frame, since an array would lose its names and its columns' types.
        return X[kept]

    def _get_support_mask(self) -> NDArray[np.bool_]:
        check_is_fitted(self)
        return self.support_


def _target(name: str, values: NDArray[Any]) -> Column:
    codes, classes = pd.factorize(values, sort=True)
    if len(classes) > _MOST_CLASSES and pd.Series(values).infer_objects().dtype.kind in "iuf":
        return Column(name, inputs.as_numbers(values))
    return inputs.class_column(name, codes, np.asarray(classes))
