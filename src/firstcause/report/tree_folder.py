"""The files that `firstcause tree --out` writes."""

import json
import warnings
from pathlib import Path

import pandas as pd

from firstcause.core.files import atomic_path
from firstcause.core.table import Table
from firstcause.report.spreadsheet import to_csv
from firstcause.report.tree_figures import arc_diagram, heat_map
from firstcause.trees.kernels import TableKernel
from firstcause.trees.result import Tree


def write_tree(tree: Tree, folder: Path) -> list[str]:
    """Write the result, its tables and its figures, and return the files' names."""
    posterior, none = tree.posterior, tree.p_no_parent
    answers = pd.DataFrame(
        {"parent": tree.parents, "probability": tree.probability, "evidence": tree.evidence}
    )
    tables = {
        "parents.csv": answers.rename_axis("position").assign(p_no_parent=none).round(6),
        "posterior.csv": pd.concat([none.rename("(no parent)"), posterior], axis=1).round(6),
    }
    if tree.shared_kernel is not None and tree.kernel != "given":
        tables["kernel.csv"] = tree.shared_kernel
    with atomic_path(folder / "tree.json") as scratch:
        scratch.write_text(json.dumps(tree.to_dict(), indent=1) + "\n", encoding="utf-8")
    for name, table in tables.items():
        _write_table(table, folder / name)
    written = ["tree.json", *tables]

    for name, draw in (("heat-map.png", heat_map), ("arcs.png", arc_diagram)):
        figure = draw(tree)
        with atomic_path(folder / name) as scratch, warnings.catch_warnings():
            warnings.filterwarnings("ignore", "Glyph .* missing from")
            figure.savefig(scratch, dpi=130)
        written.append(name)

    if tree.engine == "trained" and tree._transformer and isinstance(tree._kernel, TableKernel):
        from firstcause.trees.engines import save_transformer

        save_transformer(folder / "transformer.safetensors", tree._transformer, tree._kernel)
        written.append("transformer.safetensors")
    return written


def write_predictions(tree: Tree, sequences: Table, folder: Path) -> list[str]:
    """Write what `Tree.predict` and `Tree.predict_proba` give, and return the files' names."""
    tables = {"predictions.csv": tree.predict(sequences)}
    if not all(column.is_numeric for column in sequences.columns):
        chances = tree.predict_proba(sequences).round(6)
        labels = ["=".join(label) for label in chances.columns]
        tables["probabilities.csv"] = chances.set_axis(labels, axis=1)
    for name, table in tables.items():
        _write_table(table, folder / name)
    return list(tables)


def _write_table(table: pd.DataFrame, path: Path) -> None:
    with atomic_path(path) as scratch:
        scratch.write_text(to_csv(table), encoding="utf-8", newline="")
