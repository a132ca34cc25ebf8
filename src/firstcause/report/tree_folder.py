"""The files that `firstcause tree --out` writes."""

import io
import json
import warnings
from collections import Counter
from typing import Any

import numpy as np
import pandas as pd

from firstcause.core.table import Table
from firstcause.core.text import FEWEST_SHOWN
from firstcause.report.spreadsheet import to_csv
from firstcause.report.tree_figures import arc_diagram, heat_map
from firstcause.trees.kernels import TableKernel
from firstcause.trees.result import Tree

_RARE = "(rare)"


def tree_files(tree: Tree, new: Table | None) -> dict[str, str | bytes]:
    """Each file's content by name, with predictions if there are `new` sequences.

    No file names one of the `rare_categories`.
    """
    rare = dict.fromkeys(rare_categories(tree), _RARE)
    posterior, none = tree.posterior, tree.p_no_parent
    answers = pd.DataFrame(
        {"parent": tree.parents, "probability": tree.probability, "evidence": tree.evidence}
    )
    tables = {
        "parents.csv": answers.rename_axis("position").assign(p_no_parent=none).round(6),
        "posterior.csv": pd.concat([none.rename("(no parent)"), posterior], axis=1).round(6),
    }
    if tree.shared_kernel is not None and tree.kernel != "given" and not rare:
        tables["kernel.csv"] = tree.shared_kernel
    if new is not None:
        tables["predictions.csv"] = tree.predict(new).map(lambda cell: rare.get(cell, cell))
        if not all(column.is_numeric for column in new.columns):
            chances = tree.predict_proba(new)
            pairs: list[Any] = chances.columns.tolist()
            labels = pd.Index([f"{name}={rare.get(state, state)}" for name, state in pairs])
            tables["probabilities.csv"] = chances.T.groupby(labels, sort=False).sum().T.round(6)
    files: dict[str, str | bytes] = {"tree.json": json.dumps(tree.to_dict(), indent=1) + "\n"}
    files |= {name: to_csv(table) for name, table in tables.items()}

    for name, draw in (("heat-map.png", heat_map), ("arcs.png", arc_diagram)):
        with warnings.catch_warnings():
            warnings.filterwarnings("ignore", "Glyph .* missing from")
            draw(tree).savefig(image := io.BytesIO(), format="png", dpi=130)
        files[name] = image.getvalue()

    model, kernel = tree._transformer, tree._kernel
    if tree.engine == "trained" and model and isinstance(kernel, TableKernel) and not rare:
        from firstcause.trees.engines import transformer_bytes

        files["transformer.safetensors"] = transformer_bytes(model, kernel)
    return files


def rare_categories(tree: Tree) -> set[str]:
    """Categories in so few cells that they could identify a row. A single letter cannot."""
    counts: Counter[str] = Counter()
    for column in tree._sequences.table.columns:
        if column.categories:
            cells = np.bincount(column.values[column.observed]).tolist()
            counts.update(dict(zip(column.categories, cells, strict=False)))
    return {state for state, count in counts.items() if 0 < count < FEWEST_SHOWN and len(state) > 1}
