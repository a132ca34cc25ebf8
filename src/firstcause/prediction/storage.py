"""A predictor as named arrays and plain metadata. docs/prediction.md describes the layout.

Every format must open for ever. A change to these names, or to what the row transformer computes
from them, needs a new one. Format 2 adds `pooled`, `precision`, `models` and `context_columns`.
Format 3 adds `errors`, and fills the missing cells of `plain`.
"""

from collections.abc import Mapping
from dataclasses import fields, replace
from typing import Any

import jax
import numpy as np
from numpy.typing import NDArray

from firstcause.core.errors import InputError
from firstcause.core.schema import ColumnSchema, Schema
from firstcause.models.row import RowTransformer, new_row_transformer
from firstcause.models.tokens import Tokeniser
from firstcause.prediction.encoding import Encoding
from firstcause.prediction.familiarity import KnownBatches
from firstcause.prediction.intervals import ErrorModel
from firstcause.prediction.predictor import Predictor

FORMAT = 3
_MODELS = ("plain", "pooled", "adaptive")
Arrays = Mapping[str, NDArray[Any]]


def predictor_to_arrays(predictor: Predictor) -> tuple[dict[str, NDArray[Any]], dict[str, Any]]:
    """Arrays for safetensors, and metadata for JSON."""
    encoding = predictor.encoding
    models = {name: model for name in _MODELS if (model := getattr(predictor, name)) is not None}
    arrays: dict[str, Any] = {"precision": predictor.precision}
    for name, model in models.items():
        arrays |= _model_arrays(name, model)
    for index, tokeniser in enumerate(encoding.tokenisers.values()):
        arrays |= {f"tokens.{index}.{key}": array for key, array in vars(tokeniser).items()}
    arrays |= {f"batches.{key}": array for key, array in vars(predictor.known_batches).items()}
    if predictor.errors is not None:
        arrays |= {f"errors.{key}": array for key, array in vars(predictor.errors).items()}
    metadata = {
        "format": FORMAT,
        "schema": encoding.schema.to_json(),
        "target": encoding.target,
        "centre": encoding.centre,
        "scale": encoding.scale,
        "columns": list(encoding.tokenisers),
        "plain_columns": list(predictor.plain_columns),
        "context_columns": list(predictor.context_columns),
        "models": list(models),
        "warnings": list(predictor.warnings),
    }
    return {name: np.array(array, order="C") for name, array in arrays.items()}, metadata


def predictor_from_arrays(arrays: Arrays, metadata: Mapping[str, Any]) -> Predictor:
    """The inverse of `predictor_to_arrays`."""
    version = metadata.get("format") if isinstance(metadata, Mapping) else None
    if isinstance(version, int) and version > FORMAT:
        raise InputError("The saved predictor comes from a newer firstcause. Upgrade it.")
    try:
        if version == 1:
            models = ["plain", "adaptive"] if metadata["adaptive"] else ["plain"]
            metadata = {**metadata, "models": models, "context_columns": metadata["columns"]}
        elif version not in (2, 3):
            raise ValueError("it has no format")
        return _predictor(arrays, metadata)
    except (KeyError, IndexError, TypeError, ValueError) as error:
        raise InputError(f"The saved predictor is damaged ({error}). Fit it again.") from error


def _predictor(arrays: Arrays, metadata: Mapping[str, Any]) -> Predictor:
    if not all(np.isfinite(array).all() for array in arrays.values()):
        raise ValueError("a weight is not a number")
    schema = Schema.from_json(metadata["schema"])
    tokenisers = {}
    for index, name in enumerate(metadata["columns"]):
        knots, table = arrays[f"tokens.{index}.knots"], arrays[f"tokens.{index}.table"]
        if table.ndim != 2 or len(table) != len(schema[name].categories or knots):
            raise ValueError(f"the tokens of {name!r} do not fit its type")
        tokenisers[name] = Tokeniser(knots, table)
    if not {*metadata["plain_columns"], *metadata["context_columns"]} <= set(tokenisers):
        raise ValueError("a column has no tokens")
    schema = Schema(tuple(_bounded(column, tokenisers) for column in schema.columns))
    target = schema[metadata["target"]]
    base = "plain" if metadata["format"] == 1 else "pooled"
    encoding = Encoding(
        schema=schema,
        tokenisers=tokenisers,
        target=target.name,
        slots=len(arrays[f"{base}.owner"]),
        outputs=len(arrays[f"{base}.bias"]),
        n_classes=len(target.categories or ()),
        centre=float(metadata["centre"]),
        scale=float(metadata["scale"]),
    )
    known = KnownBatches(*(arrays[f"batches.{field.name}"] for field in fields(KnownBatches)))
    known.log_odds(np.zeros((1, encoding.used_slots + encoding.outputs), np.float32))
    models = {name: _model(name, arrays, encoding) for name in {base, *metadata["models"]}}
    precision = None if base == "plain" else arrays["precision"].reshape(2 * [encoding.used_slots])
    errors = None
    if metadata["format"] >= 3 and not encoding.n_classes:
        errors = ErrorModel(*(arrays[f"errors.{field.name}"] for field in fields(ErrorModel)))
    return Predictor(
        encoding=encoding,
        plain_columns=tuple(metadata["plain_columns"]),
        context_columns=tuple(metadata["context_columns"]),
        plain=models.get("plain"),
        pooled=models.get("pooled"),
        adaptive=models.get("adaptive"),
        precision=precision,
        known_batches=known,
        warnings=tuple(map(str, metadata["warnings"])),
        errors=errors,
        fills_parents=metadata["format"] >= 3,
    )


def _bounded(column: ColumnSchema, tokenisers: Mapping[str, Tokeniser]) -> ColumnSchema:
    """A predictor saved without a column's range still has its 1% and 99% quantiles as knots."""
    knots = tokenisers[column.name].knots if column.name in tokenisers else np.zeros(0)
    if column.bounds is not None or len(knots) < 4:
        return column
    return replace(column, bounds=(float(knots[1]), float(knots[-2])))


def _model_arrays(prefix: str, model: RowTransformer) -> dict[str, NDArray[Any]]:
    leaves = jax.tree.leaves_with_path(model)
    return {".".join([prefix, *(key.name for key in path)]): leaf for path, leaf in leaves}


def _model(prefix: str, arrays: Arrays, encoding: Encoding) -> RowTransformer:
    hidden, width = arrays[f"{prefix}.row_mlp.down"].shape
    rng = np.random.default_rng(0)
    like = new_row_transformer(
        encoding.owner, 0, np.zeros(0), encoding.outputs, rng, width=width, hidden=hidden
    )
    leaves = []
    for name, expected in _model_arrays(prefix, like).items():
        if (arrays[name].shape, arrays[name].dtype) != (expected.shape, expected.dtype):
            raise ValueError(f"{name} has the wrong shape or type")
        leaves.append(arrays[name])
    model: RowTransformer = jax.tree.unflatten(jax.tree.structure(like), leaves)
    return model
