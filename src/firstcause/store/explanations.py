"""An explanation as a saved run, and `firstcause.load`, which opens either kind of run."""

import json
import os
from dataclasses import replace
from pathlib import Path
from typing import Any

from firstcause.api.explanation import Explanation
from firstcause.api.load import SavedRun
from firstcause.api.load import load as load_discovery
from firstcause.changes.account import FORMAT
from firstcause.core.errors import InputError
from firstcause.report.spreadsheet import to_csv
from firstcause.store import folder as on_disk

KIND = "explanation"
_FILES = (on_disk.RESULT, on_disk.VARIABLES, on_disk.REPORT)


def check_folder(folder: Path, force: bool) -> None:
    """What can be refused before the table is read."""
    on_disk.check_writable(folder)
    on_disk.check_free(folder, _FILES, force)


def save_explanation(
    folder: Path, result: Explanation, origin: dict[str, Any], force: bool
) -> None:
    table = result.causes
    for name, joint in (("parents", ", "), ("path", " -> ")):
        table[name] = table[name].map(joint.join)
    texts = json.dumps(result.to_dict(), allow_nan=False) + "\n", to_csv(table), result.to_html()
    files = {name: text.encode() for name, text in zip(_FILES, texts, strict=True)}
    manifest = {"kind": KIND, "target": result.target, **origin, "settings": result.settings}
    before = on_disk.sound_manifest(folder) or {}
    on_disk.commit(folder, files, manifest, replace=force)
    on_disk.remove_targets(folder, before)


def load(folder: str | os.PathLike[str], target: str | None = None) -> SavedRun | Any:
    """Open what `discover` or `explain` saved in `folder`. Name the `target` among several.

    A run of `explain` opens as the result that it returned.

    Raises:
        InputError: There is no run there, or it is damaged, or a newer firstcause saved it.
    """
    path = Path(folder).expanduser()
    if (on_disk.sound_manifest(path) or {}).get("kind") == KIND:
        return _read_explanation(path)
    return load_discovery(folder, target)


def _read_explanation(folder: Path) -> Explanation:
    document = on_disk.read_json(folder, on_disk.RESULT, FORMAT)
    try:
        result = Explanation.from_dict(document)
        result.to_dict()
    except (LookupError, TypeError, ValueError, StopIteration) as error:
        raise on_disk.damaged(folder, f"{on_disk.RESULT} is not a whole explanation") from error
    try:
        page = on_disk.read_bytes(folder, on_disk.REPORT).decode(errors="replace")
    except InputError:
        return result  # the answer is whole without it
    return replace(result, _saved_page=page)
