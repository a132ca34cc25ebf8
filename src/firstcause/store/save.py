"""Saving one target's run, or several with the means to resume them."""

import hashlib
import re
import unicodedata
from collections import Counter
from collections.abc import Sequence
from dataclasses import replace
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any

from firstcause.api.discovery import Discovery
from firstcause.core.errors import InputError
from firstcause.core.table import Table
from firstcause.store import folder as on_disk
from firstcause.store.contents import combined_files, read_target, target_files

if TYPE_CHECKING:
    from firstcause.prediction.predictor import Predictor
    from firstcause.report.resemblance import Resemblance

_COMBINED = (on_disk.EDGES, on_disk.GRAPH, on_disk.REPORT)
_LONGEST_NAME = 48
_WINDOWS_DEVICE = re.compile(r"con|prn|aux|nul|com\d|lpt\d", re.IGNORECASE)


def check_early(folder: Path, one_target: bool, fit_predictor: bool, force: bool) -> None:
    """What can be refused before the table is read."""
    on_disk.check_writable(folder)
    if one_target:
        on_disk.check_free(folder, _target_names(fit_predictor), force)


class Saver:
    """Checks `folder` when it is made, and leaves it untouched until there is an answer to save.

    `finished` holds the answers that an earlier run of the same command left there.
    """

    def __init__(
        self, folder: Path, table: Table, targets: list[str], origin: dict[str, Any], force: bool
    ) -> None:
        self._folder, self._table, self._origin = folder, table, origin
        self._subfolders = subfolder_names(targets) if len(targets) > 1 else {}
        self._before = on_disk.sound_manifest(folder) or {}
        same = self._made_alike(self._before) and self._before.get("targets") == self._subfolders
        self._complete = same and bool(self._before["files"])
        # Repeating an interrupted command resumes it, even if that command has --force.
        self._resuming = same and not (force and self._complete)
        self._begun = self._resuming
        self._replace = force or self._resuming
        self.finished: dict[str, Discovery] = {}

        names = _target_names(origin["settings"]["fit_predictor"])
        if self._before.get("targets") and self._subfolders and not self._replace:
            raise InputError(
                f"{folder} holds a run with other data, settings, targets or version, so it cannot "
                "be resumed. Pass --force to replace it, or choose another folder."
            )
        on_disk.check_free(folder, _COMBINED if self._subfolders else names, self._replace)
        for target, name in self._subfolders.items():
            if self._resuming and (result := self._reuse(folder / name, target)):
                self.finished[target] = result
            else:
                on_disk.check_writable(folder / name)
                on_disk.check_free(folder / name, names, force or self._is_ours(folder / name))

    def save(self, result: Discovery, predictor: "Predictor | None") -> None:
        files, checksums = target_files(result, predictor, self._resemblance)
        manifest = {"target": result.target, **self._origin, "checksums": checksums}
        if not self._subfolders:
            on_disk.commit(self._folder, files, manifest, replace=self._replace)
            on_disk.remove_targets(self._folder, self._before)
            return
        if not self._begun:
            on_disk.remove_targets(self._folder, self._before)
            self._commit_top({})
            self._begun = self._replace = True
        self._complete = False
        on_disk.commit(
            self._folder / self._subfolders[result.target], files, manifest, replace=True
        )

    def finish(self, results: Sequence[Discovery]) -> None:
        """Add the combined graph, once every target has been saved."""
        if self._subfolders and not self._complete:
            self._commit_top(combined_files(results, self._subfolders))

    @cached_property
    def _resemblance(self) -> "Resemblance | None":
        from firstcause.report.resemblance import compare_batches

        return compare_batches(self._table)

    def _commit_top(self, files: dict[str, bytes]) -> None:
        manifest = {"targets": self._subfolders, **self._origin}
        on_disk.commit(self._folder, files, manifest, replace=self._replace)

    def _made_alike(self, manifest: dict[str, Any]) -> bool:
        return all(manifest.get(key) == value for key, value in self._origin.items())

    def _is_ours(self, inner: Path) -> bool:
        """Whether a run in `inner` is a damaged part of this one, rather than someone's other."""
        manifest = on_disk.sound_manifest(inner)
        return self._resuming and (manifest is None or self._made_alike(manifest))

    def _reuse(self, inner: Path, target: str) -> Discovery | None:
        try:
            manifest = on_disk.read_manifest(inner)
            result, _ = read_target(inner, manifest)
        except InputError:
            return None
        sound = self._made_alike(manifest) and result.target == target
        return replace(result, _table=self._table) if sound else None


def subfolder_names(targets: Sequence[str]) -> dict[str, str]:
    """A target's own name where every file system takes it, else its letters and a short hash."""

    def folded(name: str) -> str:
        return unicodedata.normalize("NFKC", name).casefold()

    uses = Counter(map(folded, targets))
    names = {}
    for target in targets:
        name = re.sub(r"[^\w-]+", "_", target).lstrip("-")[:_LONGEST_NAME]
        if name != target or not name or uses[folded(name)] > 1 or _WINDOWS_DEVICE.fullmatch(name):
            digest = hashlib.sha256(target.encode(errors="backslashreplace")).hexdigest()
            name = f"{name.strip('_-') or 'target'}-{digest[:8]}"
        names[target] = name
    return names


def _target_names(fit_predictor: bool) -> list[str]:
    return [name for name in on_disk.FILES if fit_predictor or name != on_disk.PREDICTOR]
