"""Running studies and writing what they find."""

import json
from collections.abc import Mapping
from dataclasses import asdict, dataclass, replace
from os import PathLike
from pathlib import Path
from typing import Any

import pandas as pd

from firstcause.core.errors import InputError
from firstcause.core.files import atomic_path, try_writing
from firstcause.core.progress import Progress, silent
from firstcause.research.overrides import settings_for, spelled
from firstcause.research.registry import choose
from firstcause.research.store import Store
from firstcause.research.study import Claim, Findings, Study
from firstcause.research.style import styled


@dataclass(frozen=True, eq=False)
class Reproduction:
    """Findings and settings by study.

    `departures` gives each setting that is not the full size's, as (used, full). `reused` counts
    the runs that an earlier command had finished.
    """

    findings: dict[str, Findings]
    settings: dict[str, Any]
    departures: dict[str, dict[str, tuple[str, str]]]
    folder: Path
    reused: int

    @property
    def claims(self) -> list[Claim]:
        return [claim for found in self.findings.values() for claim in found.claims]

    def to_dict(self) -> dict[str, Any]:
        """What `--json` prints."""
        return {
            "format": 1,
            "claims": [
                {**asdict(claim), "study": name}
                for name, found in self.findings.items()
                for claim in found.claims
            ],
            "settings": {name: asdict(settings) for name, settings in self.settings.items()},
        }


def reproduce(
    *studies: str,
    full: bool = False,
    out: str | PathLike[str] = "reproduction",
    settings: Mapping[str, object] | None = None,
    jobs: int = 1,
    scheduler: str | None = None,
    device: str = "auto",
    fresh: bool = False,
    progress: Progress = silent,
) -> Reproduction:
    """Run the named studies, or all of them, and write each one's files to `out/NAME`.

    Runs and checkpoints are kept in `out/runs`. Calling again resumes them, unless `fresh`.
    `settings` overrides values, as `{"steps": 500}` or `{"phases.steps": 500}`.
    """
    chosen = choose(studies)
    used = settings_for(chosen, full, settings or {})
    folder = Path(out)
    _check_writable(folder)
    store = Store(folder / "runs", jobs, scheduler, progress, fresh, device)
    findings = {study.name: _run(study, used[study.name], store, folder) for study in chosen}
    departures = {
        study.name: {
            name: (spelled(value), spelled(getattr(study.full, name)))
            for name, value in asdict(used[study.name]).items()
            if value != getattr(study.full, name)
        }
        for study in chosen
    }
    return Reproduction(findings, used, departures, folder, len(store.reused))


def _check_writable(folder: Path) -> None:
    """Fail before the training rather than after it."""
    try:
        folder.mkdir(parents=True, exist_ok=True)
        try_writing(folder)
    except OSError as error:
        raise InputError(
            f"Cannot write in {folder}: {error.strerror}. Choose another folder with --out."
        ) from error


def _run(study: Study[Any], settings: Any, store: Store, root: Path) -> Findings:
    def progress(stage: str, done: int, total: int) -> None:
        store.progress(f"{study.name}: {stage}", done, total)

    folder = root / study.name
    record = {"format": 1, "study": study.name, "settings": asdict(settings)}
    with styled():
        found = study.run(settings, replace(store, progress=progress))
        for name, figure in found.figures.items():
            with atomic_path(folder / f"{name}.png") as scratch:
                figure.savefig(scratch)
            with atomic_path(folder / f"{name}.svg") as scratch:
                figure.savefig(scratch, metadata={"Date": None})
    claims = pd.DataFrame([asdict(claim) for claim in found.claims])
    for name, table in {**found.tables, "claims": claims}.items():
        with atomic_path(folder / f"{name}.csv") as scratch:
            table.to_csv(scratch, index=False, float_format="%.6g", lineterminator="\n")
    with atomic_path(folder / "settings.json") as scratch:
        scratch.write_text(json.dumps(record, indent=2) + "\n", encoding="utf-8")
    return found
