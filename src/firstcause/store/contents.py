"""What a run's files hold, as bytes, and the checked way back from them."""

import hashlib
import json
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

from firstcause.api.discoveries import Discoveries
from firstcause.api.discovery import Discovery
from firstcause.discovery.answer import FORMAT
from firstcause.report.spreadsheet import to_csv
from firstcause.store import folder as on_disk

if TYPE_CHECKING:
    from firstcause.prediction.predictor import Predictor
    from firstcause.report.resemblance import Resemblance

_METADATA = "firstcause"


def target_files(
    result: Discovery, predictor: "Predictor | None", resemblance: "Resemblance | None"
) -> tuple[dict[str, bytes], dict[str, str]]:
    """The files of one target's run, and the checksums of those that `load` depends on."""
    from firstcause.report.page import render_page  # Matplotlib is slow to import

    document, variables = result.to_dict(), result.variables
    variables["needs_batches"] = variables["needs_batches"].map("; ".join)
    files = _encoded(
        {
            on_disk.RESULT: json.dumps(document, allow_nan=False) + "\n",
            on_disk.VARIABLES: to_csv(variables),
            on_disk.EFFECTS: to_csv(result.effects),
            on_disk.EDGES: to_csv(result.edges),
            on_disk.GRAPH: result.to_dot(undecided=True),
            on_disk.REPORT: render_page(result, resemblance),
        }
    )
    checksums = {on_disk.RESULT: _hash_json(document)}
    if predictor is not None:
        files[on_disk.PREDICTOR] = _pack_predictor(predictor)
        checksums[on_disk.PREDICTOR] = hashlib.sha256(files[on_disk.PREDICTOR]).hexdigest()
    return files, checksums


def combined_files(results: Sequence[Discovery], folders: Mapping[str, str]) -> dict[str, bytes]:
    """The combined graph of several targets, and a page that leads to their reports."""
    combined = Discoveries({result.target: result for result in results})
    links = {target: f"{name}/{on_disk.REPORT}" for target, name in folders.items()}
    return _encoded(
        {
            on_disk.EDGES: to_csv(combined.edges),
            on_disk.GRAPH: combined.to_dot(undecided=True),
            on_disk.REPORT: combined._page(links),
        }
    )


def read_target(folder: Path, manifest: Mapping[str, Any]) -> tuple[Discovery, bytes | None]:
    """The result and the packed predictor, both as they were saved."""
    document = on_disk.read_json(folder, on_disk.RESULT, FORMAT)
    found, packed = {on_disk.RESULT: _hash_json(document)}, None
    if on_disk.PREDICTOR in manifest["files"]:
        packed = on_disk.read_bytes(folder, on_disk.PREDICTOR)
        found[on_disk.PREDICTOR] = hashlib.sha256(packed).hexdigest()
    checksums = manifest.get("checksums")
    for name, checksum in found.items():
        if not isinstance(checksums, dict) or checksums.get(name) != checksum:
            raise on_disk.damaged(folder, f"{name} has changed since it was saved")
    try:
        return Discovery.from_dict(document), packed
    except (KeyError, TypeError, AttributeError) as error:
        raise on_disk.damaged(folder, f"{on_disk.RESULT} is incomplete ({error})") from error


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


def _hash_json(document: Mapping[str, Any]) -> str:
    """Of the values, so that a tool that changes line ends or indentation does no harm."""
    canonical = json.dumps(document, sort_keys=True, separators=(",", ":"))
    return hashlib.sha256(canonical.encode()).hexdigest()


def _encoded(texts: Mapping[str, str]) -> dict[str, bytes]:
    return {name: text.encode(errors="backslashreplace") for name, text in texts.items()}
