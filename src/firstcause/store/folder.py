"""A run's files in a folder that may hold other things. docs/saved-runs.md gives the format.

A run changes all at once. Its files are written to a scratch folder, and renaming that to
`PENDING` is the moment of change. They are then moved into place, the manifest last. Readers look
in `PENDING` first, and the next writer finishes a move that was cut short.
"""

import json
import os
import re
import shutil
import uuid
from collections.abc import Collection, Mapping
from contextlib import suppress
from pathlib import Path
from typing import Any

from firstcause.core.errors import InputError
from firstcause.core.files import in_the_way, writing

FORMAT = 1
MANIFEST = "firstcause.json"
RESULT = "result.json"
VARIABLES = "variables.csv"
EFFECTS = "effects.csv"
LINKS = "links.csv"
EDGES = "edges.csv"
GRAPH = "graph.dot"
REPORT = "report.html"
PREDICTOR = "predictor.safetensors"
FILES = (RESULT, VARIABLES, EFFECTS, LINKS, EDGES, GRAPH, REPORT, PREDICTOR)
PENDING = ".firstcause-pending"

_SUBFOLDER = re.compile(r"[\w-]+")


def locate(folder: Path, name: str) -> Path:
    """Where the run's file `name` is now."""
    pending = folder / PENDING / name
    return pending if os.path.lexists(pending) else folder / name


def holds_run(folder: Path) -> bool:
    """Whether there is a run here, sound or not."""
    return os.path.lexists(locate(folder, MANIFEST))


def damaged(folder: Path, why: str) -> InputError:
    return InputError(
        f"The run in {folder} is damaged: {why}. Restore it from a copy, or delete it and run "
        "the command again."
    )


def read_bytes(folder: Path, name: str) -> bytes:
    try:
        return locate(folder, name).read_bytes()
    except FileNotFoundError as error:
        raise damaged(folder, f"{name} is missing") from error
    except OSError as error:
        raise InputError(
            f"Cannot read {folder / name}: {error.strerror}. Check its permissions."
        ) from error


def read_json(folder: Path, name: str, newest: int) -> dict[str, Any]:
    """A JSON object whose `format` is at most `newest`."""
    content = read_bytes(folder, name)
    try:
        document = json.loads(content)
    except (ValueError, RecursionError) as error:
        raise damaged(folder, f"{name} is not valid JSON") from error
    version = document.get("format") if isinstance(document, dict) else None
    if not isinstance(version, int) or version < 1:
        raise damaged(folder, f"{name} has no format version")
    if version > newest:
        raise InputError(
            f"The run in {folder} was saved by a newer firstcause: {name} has format {version}, "
            f"and this version reads up to {newest}. Upgrade firstcause."
        )
    return dict(document)


def read_manifest(folder: Path) -> dict[str, Any]:
    """The manifest, checked so that no name in it can lead outside `folder`."""
    manifest = read_json(folder, MANIFEST, FORMAT)
    files, targets = manifest.get("files"), manifest.get("targets", {})
    if not isinstance(files, list) or not all(isinstance(name, str) for name in files):
        raise damaged(folder, f"{MANIFEST} does not list its files")
    if not isinstance(targets, dict) or not all(
        isinstance(name, str) and _SUBFOLDER.fullmatch(name) for name in targets.values()
    ):
        raise damaged(folder, f"{MANIFEST} does not list its targets' folders")
    return {**manifest, "files": [name for name in files if name in FILES]}


def sound_manifest(folder: Path) -> dict[str, Any] | None:
    """None where there is no run, or one that cannot say what it owns."""
    try:
        return read_manifest(folder)
    except InputError:
        return None


def check_free(folder: Path, names: Collection[str], replace: bool) -> None:
    """Refuse to write `names` over a run, unless `replace`, and over anyone else's files ever."""
    own: Collection[str] = ()
    if holds_run(folder):
        manifest = sound_manifest(folder)
        if manifest is None:
            why = "it is not a manifest that this version can read, so even --force leaves it alone"
            raise in_the_way(folder / MANIFEST, why)
        if not replace:
            raise InputError(
                f"{folder} already holds a run. Pass --force to replace it, or choose another "
                "folder."
            )
        own = manifest["files"]
    for name in names:
        path = folder / name
        if os.path.lexists(path) and (path.is_dir() or name not in own):
            raise in_the_way(path, "it is no part of a saved run, so even --force leaves it alone")


def commit(
    folder: Path, files: Mapping[str, bytes], manifest: Mapping[str, Any], *, replace: bool
) -> None:
    """Make `files` the run in `folder`, or leave the folder's run as it was."""
    document = {"format": FORMAT, **manifest, "files": list(files)}
    contents = {**files, MANIFEST: (json.dumps(document, indent=1) + "\n").encode()}
    scratch = _scratch_name(folder)
    with writing(folder):
        _clear_scratch(folder)
        scratch.mkdir(parents=True)
        try:
            for name, content in contents.items():
                with (scratch / name).open("wb") as file:
                    file.write(content)
                    file.flush()
                    os.fsync(file.fileno())
            check_free(folder, files, replace)  # again, since the work may have taken hours
            _settle(folder)
            scratch.rename(folder / PENDING)
        finally:
            shutil.rmtree(scratch, ignore_errors=True)
        _settle(folder)


def remove_targets(folder: Path, manifest: Mapping[str, Any]) -> None:
    """Delete the runs in the subfolders that `manifest` lists, and nothing else in them."""
    with writing(folder):
        for target, name in manifest.get("targets", {}).items():
            inner = folder / name
            found = None if inner.is_symlink() else sound_manifest(inner)
            if found is not None and found.get("target") == target:
                _settle(inner)
                _clear_scratch(inner)
                for own in (*found["files"], MANIFEST):
                    (inner / own).unlink(missing_ok=True)
                with suppress(OSError):
                    inner.rmdir()


def _scratch_name(folder: Path) -> Path:
    return folder / f".firstcause-{uuid.uuid4().hex[:12]}"


def _clear_scratch(folder: Path) -> None:
    """Delete the scratch folders of killed runs.

    Each is renamed first, so that a run that is still writing fails rather than commits a part.
    """
    for stale in list(folder.glob(".firstcause-" + "[0-9a-f]" * 12)):
        if stale.is_dir() and not stale.is_symlink():
            with suppress(OSError):
                shutil.rmtree(stale.rename(_scratch_name(folder)))


def _settle(folder: Path) -> None:
    """Move a pending run into place, and delete what only the run before it had."""
    pending = folder / PENDING
    if pending.is_symlink() or not pending.is_dir():
        return
    if (pending / MANIFEST).exists():
        kept = read_manifest(pending)["files"]
        before = _settled_files(folder)
        for name in FILES:
            if (pending / name).exists():
                (pending / name).replace(folder / name)
            elif name in before and name not in kept:
                (folder / name).unlink(missing_ok=True)
        (pending / MANIFEST).replace(folder / MANIFEST)
    pending.rmdir()


def _settled_files(folder: Path) -> list[str]:
    try:
        return list(json.loads((folder / MANIFEST).read_bytes())["files"])
    except (OSError, ValueError, LookupError, TypeError):
        return []
