"""`TotalEffect`: the result of `effect`, which can also put itself in words and draw itself."""

import os
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from firstcause.core.files import atomic_path
from firstcause.core.text import printable
from firstcause.effects.record import EffectRecord
from firstcause.report.total_effect_wording import summarise


@dataclass(frozen=True, repr=False, kw_only=True)
class TotalEffect(EffectRecord):
    """What changing a treatment does to a target, for whom, and through what."""

    _saved_page: str | None = field(default=None, compare=False)

    @property
    def summary(self) -> str:
        return printable(summarise(self))

    def to_dict(self) -> dict[str, Any]:
        """What `effect --json` prints."""
        return {"summary": self.summary, **super().to_dict()}

    def to_html(self, path: str | os.PathLike[str] | None = None) -> str:
        """The report as one page that works offline. With `path`, it is also written there."""
        from firstcause.report.total_effect_page import render_total_effect

        page = self._saved_page or render_total_effect(self)
        if path is not None:
            with atomic_path(Path(path)) as scratch:
                scratch.write_bytes(page.encode())
        return page

    def __repr__(self) -> str:
        return f"<TotalEffect: {self.summary}>"

    def _repr_html_(self) -> str:
        from firstcause.report.page import inline

        return inline(self.to_html())
