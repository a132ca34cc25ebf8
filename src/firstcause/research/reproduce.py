"""Running studies and writing what they find."""

import io
import json
from collections.abc import Mapping
from dataclasses import asdict, dataclass, replace
from os import PathLike
from pathlib import Path
from typing import Any

import pandas as pd

from firstcause.core.files import check_output, write_output
from firstcause.core.progress import Progress, silent
from firstcause.models.runtime import on_device
from firstcause.research.overrides import settings_for, spelled
from firstcause.research.page import PAGE, render_findings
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
    """Check the claims of the two papers, and write figures, numbers and one page about them.

    Args:
        *studies: Names from `firstcause reproduce --list`, or `dynamics` or `trees` for one
            paper's. By default, those that test the papers' own claims, or with `full` all.
        full: Use every seed and the larger sizes. Otherwise verdicts are provisional.
        out: The folder for `report.html`, each study's files in `NAME/`, and the trained runs in
            `runs/`. A file there that this function did not write is never replaced.
        settings: Values to change, as `{"steps": 500}`, or `{"phases.steps": 500}` for one study.
        jobs: How many processes train at once, or -1 for one a core.
        scheduler: The address of a Dask scheduler to train on instead.
        device: Where to train: `auto`, `cpu` or `gpu`.
        fresh: Train again, rather than resume the runs in `out`.
        progress: Called with a stage's name, the units done and the units in all.
    """
    chosen = choose(studies, every=full)
    used = settings_for(chosen, full, settings or {})
    departures = {
        study.name: {
            name: (spelled(value), spelled(getattr(study.full, name)))
            for name, value in asdict(used[study.name]).items()
            if value != getattr(study.full, name)
        }
        for study in chosen
    }
    folder = Path(out)
    files = [folder / name / file for name in used for file in ("claims.csv", "settings.json")]
    check_output("reproduce", [folder / PAGE, *files])
    store = Store(folder / "runs", jobs, scheduler, progress, fresh, device)
    findings, images = {}, {}
    with styled(), on_device():
        for study in chosen:
            name = study.name
            findings[name] = _run(study, used[name], store)
            images[name] = _write(name, findings[name], used[name], folder / name)
    page = render_findings(chosen, findings, images, departures)
    write_output("reproduce", {folder / PAGE: page})
    return Reproduction(findings, used, departures, folder, len(store.reused))


def _run(study: Study[Any], settings: Any, store: Store) -> Findings:
    def progress(stage: str, done: int, total: int) -> None:
        store.progress(f"{study.name}: {stage}", done, total)

    found = study.run(settings, replace(store, progress=progress))
    claims = [replace(claim, provisional=settings != study.full) for claim in found.claims]
    return replace(found, claims=claims)


def _write(study: str, found: Findings, settings: Any, folder: Path) -> list[bytes]:
    """Write a study's files, and return its figures as PNG."""
    record = {"format": 1, "study": study, "settings": asdict(settings)}
    files = {"settings.json": (json.dumps(record, indent=2) + "\n").encode()}
    claims = pd.DataFrame([asdict(claim) for claim in found.claims])
    for name, table in {**found.tables, "claims": claims}.items():
        text = table.to_csv(index=False, float_format="%.6g", lineterminator="\n")
        files[f"{name}.csv"] = text.encode()
    for name, figure in found.figures.items():
        for kind, metadata in (("png", None), ("svg", {"Date": None})):
            figure.savefig(image := io.BytesIO(), format=kind, metadata=metadata)
            files[f"{name}.{kind}"] = image.getvalue()
    write_output("reproduce", {folder / name: content for name, content in files.items()})
    return [files[f"{name}.png"] for name in found.figures]
