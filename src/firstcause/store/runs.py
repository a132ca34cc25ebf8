"""Saving any kind of result as a run, and reading it back as plain JSON values.

Every run has `result.json`, which holds the result's `to_dict()`, and a manifest that gives its
kind, its origin and the checksums of the files that `firstcause.load` depends on.
"""

import hashlib
import json
from collections.abc import Collection, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Literal

from firstcause.core.errors import InputError
from firstcause.core.files import as_bytes, check_writable
from firstcause.core.spelling import Names
from firstcause.core.text import in_words
from firstcause.store import folder as on_disk

Kind = Literal["discovery", "explanation", "effect"]


@dataclass(frozen=True)
class Contents:
    document: dict[str, Any]
    page: str | None
    """None if the report was deleted. The result is whole without it."""
    predictor: bytes | None


def check_folder(folder: Path, names: Collection[str], force: bool) -> None:
    """Refuse, before any work, a folder in which `save_run` could not write the files `names`."""
    check_writable(folder)
    on_disk.check_free(folder, [on_disk.RESULT, *names], force)


def save_run(
    folder: Path,
    kind: Kind,
    document: Mapping[str, Any],
    files: Mapping[str, str | bytes],
    origin: Mapping[str, Any],
    *,
    force: bool,
) -> None:
    """Make this the run in `folder`, all at once.

    Args:
        folder: Where to save. It may hold other files.
        kind: Which class `firstcause.load` opens the run as.
        document: The result's `to_dict()`, with its `format` and `target`.
        files: The other files' contents. Their names are among `store.folder.FILES`.
        origin: What `describe_origin` gives.
        force: Replace a run that is already there.
    """
    contents = {on_disk.RESULT: json.dumps(document, allow_nan=False) + "\n", **files}
    encoded = {name: as_bytes(content) for name, content in contents.items()}
    checksums = _checksums(json.loads(encoded[on_disk.RESULT]), encoded.get(on_disk.PREDICTOR))
    manifest = {"kind": kind, "target": document["target"], **origin, "checksums": checksums}
    before = on_disk.sound_manifest(folder) or {}
    on_disk.commit(folder, encoded, manifest, replace=force)
    on_disk.remove_targets(folder, before)


def find_run(folder: Path, target: str | None) -> tuple[Path, dict[str, Any]]:
    """The folder and manifest of one result. In a run with several targets, that of `target`."""
    if not on_disk.holds_run(folder):
        if (folder / on_disk.RESULT).is_file() and (folder / on_disk.REPORT).is_file():
            raise on_disk.damaged(folder, f"{on_disk.MANIFEST} is missing")
        raise InputError(
            f"There is no saved run in {folder}. Give the folder that a command such as "
            "`discover --out` wrote."
        )
    manifest = on_disk.read_manifest(folder)
    if targets := manifest.get("targets"):
        if target is None:
            raise InputError(
                f"{folder} holds a run for each of {in_words(list(targets))}. Name one with "
                "--target."
            )
        inner = folder / targets[Names(list(targets)).require(target)]
        if not on_disk.holds_run(inner):
            raise InputError(
                f"The run in {folder} has no answer for {target} yet. Repeat the discover command "
                "to finish it."
            )
        return inner, on_disk.read_manifest(inner)
    saved = manifest.get("target")
    if target is not None and saved is not None and Names([str(saved)]).find(target) is None:
        raise InputError(f"The run in {folder} is of {saved}, not {target}. Name that one.")
    return folder, manifest


def read_run(folder: Path, manifest: Mapping[str, Any], newest: int) -> Contents:
    """The run's files, checked. `newest` is the latest format of its kind of result."""
    document = on_disk.read_json(folder, on_disk.RESULT, newest)
    has_predictor = on_disk.PREDICTOR in manifest["files"]
    predictor = on_disk.read_bytes(folder, on_disk.PREDICTOR) if has_predictor else None
    expected = manifest.get("checksums")
    # Version 0.2 saved explanations without checksums.
    if expected is not None or manifest.get("kind") != "explanation":
        for name, checksum in _checksums(document, predictor).items():
            if not isinstance(expected, dict) or expected.get(name) != checksum:
                raise on_disk.damaged(folder, f"{name} has changed since it was saved")
    try:
        page = on_disk.read_bytes(folder, on_disk.REPORT).decode(errors="replace")
    except InputError:
        page = None
    return Contents(document, page, predictor)


def _checksums(document: Mapping[str, Any], predictor: bytes | None) -> dict[str, str]:
    """The result's is of its values, so that changed line ends or indentation do no harm."""
    canonical = json.dumps(document, sort_keys=True, separators=(",", ":")).encode()
    files = {on_disk.RESULT: canonical, on_disk.PREDICTOR: predictor}
    return {name: hashlib.sha256(c).hexdigest() for name, c in files.items() if c is not None}
