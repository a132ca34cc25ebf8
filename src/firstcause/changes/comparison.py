"""What the user asks of `explain`, checked before any work starts."""

from dataclasses import dataclass

from firstcause.core.errors import InputError
from firstcause.discovery.settings import Settings
from firstcause.discovery.statements import TARGET


@dataclass(frozen=True, kw_only=True)
class Comparison:
    target: str | None = None
    changed: tuple[str, ...] = ()
    baseline: tuple[str, ...] = ()
    time: str | None = None
    since: str | None = None
    settings: Settings = Settings("evidence")  # noqa: RUF009 (frozen)
    batch: str | None = None
    """The column that holds the batches, if one does."""
    as_is: tuple[str, ...] = ()
    """The columns that are neither converted to another unit nor read as counters."""

    def __post_init__(self) -> None:
        if self.changed and self.since is not None:
            raise InputError("--changed and --since both say which rows changed. Give only one.")
        if self.baseline and not self.changed:
            raise InputError("--baseline needs the batches to compare with it. Add --changed.")
        if self.since is not None and self.time is None:
            raise InputError("--since needs the column that holds the time. Add --time.")
        if not self.changed and self.time is None:
            raise InputError(
                "Say which rows changed: name their batches with --changed, or give --time, with "
                "--since if you know when it began."
            )
        settings = self.settings
        anchors = {anchor for anchor, _ in (*settings.knowledge.before, *settings.knowledge.after)}
        if self.target is None and (settings.require or settings.forbid or TARGET in anchors):
            raise InputError(
                "--before, --after, --require and --forbid speak of a target. Add --target."
            )
