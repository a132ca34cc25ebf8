"""One offline page with each claim, the paper's value, ours and the figures."""

from base64 import b64encode
from collections import Counter
from collections.abc import Mapping, Sequence
from typing import Any

from firstcause.report.templating import render
from firstcause.research import registry
from firstcause.research.study import Findings, Study

PAGE = "report.html"
_MAIN_RESULTS = ("phases", "embeddings", "tree-loss")


def render_findings(
    studies: Sequence[Study[Any]],
    findings: Mapping[str, Findings],
    images: Mapping[str, Sequence[bytes]],
    departures: Mapping[str, Mapping[str, tuple[str, str]]],
) -> str:
    """The papers' main results come first, and then the other studies by paper."""
    papers = registry.PAPERS
    paper_of = {study.name: paper for paper, members in papers.items() for study in members}
    sections = [
        {
            "study": study,
            "part": "main" if study.name in _MAIN_RESULTS else paper_of[study.name],
            "paper": paper_of[study.name],
            "claims": findings[study.name].claims,
            "images": [b64encode(image).decode() for image in images[study.name]],
            "departures": departures[study.name],
        }
        for study in studies
    ]
    verdicts = Counter(claim.verdict for found in findings.values() for claim in found.claims)
    parts = {
        part: [each for each in sections if each["part"] == part] for part in ("main", *papers)
    }
    provisional = any(departures.values())
    return render("reproduction.html", parts=parts, verdicts=verdicts, provisional=provisional)
