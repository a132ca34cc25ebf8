"""`Explanation`: an account of a change that can also put itself in words and draw itself."""

from dataclasses import dataclass, field
from typing import Any

from firstcause.api.presentation import Presented
from firstcause.changes.account import Account
from firstcause.core.text import printable
from firstcause.report.change_wording import summarise


@dataclass(frozen=True, repr=False)
class Explanation(Account, Presented):
    """Which mechanisms changed, and how much of the target's change is due to each."""

    _saved_page: str | None = field(default=None, compare=False)

    @property
    def summary(self) -> str:
        return printable(summarise(self))

    def to_dict(self) -> dict[str, Any]:
        """What `explain --json` prints."""
        return {"summary": self.summary, **super().to_dict()}

    def _page(self) -> str:
        from firstcause.report.change_page import render_change  # Matplotlib is slow to import

        return self._saved_page or render_change(self)

    def __repr__(self) -> str:
        return f"<Explanation: {self.summary}>"
