"""`TotalEffect`: the result of `effect`, which can also put itself in words and draw itself."""

from dataclasses import dataclass, field
from typing import Any

from firstcause.api.presentation import Presented
from firstcause.core.text import printable
from firstcause.effects.record import EffectRecord
from firstcause.report.total_effect_wording import summarise


@dataclass(frozen=True, repr=False, kw_only=True)
class TotalEffect(EffectRecord, Presented):
    """What changing a treatment does to a target, for whom, and through what."""

    _saved_page: str | None = field(default=None, compare=False)

    @property
    def summary(self) -> str:
        return printable(summarise(self))

    def to_dict(self) -> dict[str, Any]:
        """What `effect --json` prints."""
        return {"summary": self.summary, **super().to_dict()}

    def _page(self) -> str:
        from firstcause.report.total_effect_page import render_total_effect

        return self._saved_page or render_total_effect(self)

    def __repr__(self) -> str:
        return f"<TotalEffect: {self.summary}>"
