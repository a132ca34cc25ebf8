"""`Explanation`: an account of a change that can also put itself in words and draw itself."""

import os
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from firstcause.changes.account import Account
from firstcause.core.files import atomic_path
from firstcause.core.text import printable
from firstcause.report.change_wording import summarise


@dataclass(frozen=True, repr=False)
class Explanation(Account):
    """Which mechanisms changed, and how much of the target's change is due to each."""

    _saved_page: str | None = field(default=None, compare=False)

    @property
    def summary(self) -> str:
        return printable(summarise(self))

    def to_dict(self) -> dict[str, Any]:
        """What `explain --json` prints."""
        return {"summary": self.summary, **super().to_dict()}

    def to_html(self, path: str | os.PathLike[str] | None = None) -> str:
        """The report as one page that works offline. With `path`, it is also written there."""
        from firstcause.report.change_page import render_change  # Matplotlib is slow to import

        page = self._saved_page or render_change(self)
        if path is not None:
            with atomic_path(Path(path)) as scratch:
                scratch.write_bytes(page.encode())
        return page

    def __repr__(self) -> str:
        return f"<Explanation: {self.summary}>"

    def _repr_html_(self) -> str:
        from firstcause.report.page import inline

        return inline(self.to_html())
