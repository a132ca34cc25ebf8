"""What the files of a discovery's run hold, beside `result.json`."""

import json
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING

from firstcause.core.files import as_bytes
from firstcause.discovery.answer import Answer
from firstcause.discovery.combined import combine
from firstcause.report import export
from firstcause.report.spreadsheet import to_csv
from firstcause.store import folder as on_disk

if TYPE_CHECKING:
    from firstcause.prediction.predictor import Predictor
    from firstcause.report.resemblance import Resemblance

_METADATA = "firstcause"


def target_files(
    result: Answer, predictor: "Predictor | None", resemblance: "Resemblance | None"
) -> dict[str, str | bytes]:
    """The tables, graph, report and predictor of one target."""
    from firstcause.report.page import render_page  # Matplotlib is slow to import

    variables = result.variables
    variables["needs_batches"] = variables["needs_batches"].map("; ".join)
    files: dict[str, str | bytes] = {
        on_disk.VARIABLES: to_csv(variables),
        on_disk.EFFECTS: to_csv(result.effects),
        on_disk.LINKS: to_csv(result.links),
        on_disk.EDGES: to_csv(result.edges),
        on_disk.GRAPH: export.to_dot(*export.local_graph(result, undecided=True, batch=None)),
        on_disk.REPORT: render_page(result, resemblance),
    }
    if predictor is not None:
        files[on_disk.PREDICTOR] = _pack_predictor(predictor)
    return files


def combined_files(results: Sequence[Answer], folders: Mapping[str, str]) -> dict[str, bytes]:
    """The combined graph of several targets, and a page that leads to their reports."""
    from firstcause.report.overview import render_overview  # Matplotlib is slow to import

    graph, by_target = combine(results), {result.target: result for result in results}
    links = {target: f"{name}/{on_disk.REPORT}" for target, name in folders.items()}
    drawn = export.whole_graph(graph, by_target, undecided=True, batch=None)
    return {
        on_disk.EDGES: as_bytes(to_csv(graph.edge_frame())),
        on_disk.GRAPH: as_bytes(export.to_dot(*drawn)),
        on_disk.REPORT: as_bytes(render_overview(results, graph, links)),
    }


def unpack_predictor(folder: Path, packed: bytes) -> "Predictor":
    from safetensors import SafetensorError
    from safetensors.numpy import load

    from firstcause.prediction.storage import predictor_from_arrays  # JAX

    try:
        arrays = load(packed)
        # safetensors reads metadata only from a path. The header is JSON after an 8-byte length.
        header = json.loads(packed[8 : 8 + int.from_bytes(packed[:8], "little")])
        metadata = json.loads(header["__metadata__"][_METADATA])
    except (SafetensorError, KeyError, ValueError) as error:
        raise on_disk.damaged(folder, f"{on_disk.PREDICTOR} cannot be read") from error
    return predictor_from_arrays(arrays, metadata)


def _pack_predictor(predictor: "Predictor") -> bytes:
    from safetensors.numpy import save

    from firstcause.prediction.storage import predictor_to_arrays

    arrays, metadata = predictor_to_arrays(predictor)
    return save(arrays, {_METADATA: json.dumps(metadata)})
