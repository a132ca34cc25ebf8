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

from firstcause.core.errors import InputError
from firstcause.core.files import check_writable
from firstcause.core.table import Table
from firstcause.discovery.answer import FORMAT, Answer
from firstcause.store import folder as on_disk
from firstcause.store.contents import combined_files, target_files
from firstcause.store.runs import read_run, save_run

if TYPE_CHECKING:
    from firstcause.prediction.predictor import Predictor
    from firstcause.report.resemblance import Resemblance

_COMBINED = (on_disk.EDGES, on_disk.GRAPH, on_disk.REPORT)
_LONGEST_NAME = 48
_WINDOWS_DEVICE = re.compile(r"con|prn|aux|nul|com\d|lpt\d", re.IGNORECASE)


def check_early(folder: Path, one_target: bool, fit_predictor: bool, force: bool) -> None:
    """What can be refused before the table is read."""
    check_writable(folder)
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
        self.finished: dict[str, Answer] = {}

        names = _target_names(origin["settings"]["fit_predictor"])
        if on_disk.PREDICTOR in names:
            from firstcause.prediction.columns import check_saveable

            for target in targets:
                check_saveable(table, target)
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
                check_writable(folder / name)
                on_disk.check_free(folder / name, names, force or self._is_ours(folder / name))

    def save(self, result: Answer, predictor: "Predictor | None") -> None:
        files = target_files(result, predictor, self._resemblance)
        folder = self._folder
        if self._subfolders:
            if not self._begun:
                on_disk.remove_targets(folder, self._before)
                self._commit_top({})
                self._begun = self._replace = True
            self._complete = False
            folder /= self._subfolders[result.target]
        save_run(folder, "discovery", result.to_dict(), files, self._origin, force=self._replace)

    def finish(self, results: Sequence[Answer]) -> None:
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
        return self._resuming and self._made_alike(on_disk.sound_manifest(inner) or {})

    def _reuse(self, inner: Path, target: str) -> Answer | None:
        try:
            manifest = on_disk.read_manifest(inner)
            result = Answer.from_dict(read_run(inner, manifest, FORMAT).document)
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
