"""What the user asks of `explain`, checked before any work starts."""

from dataclasses import dataclass

from firstcause.core.errors import InputError
from firstcause.discovery.settings import Settings


@dataclass(frozen=True)
class Question:
    target: str | None = None
    changed: tuple[str, ...] = ()
    baseline: tuple[str, ...] = ()
    time: str | None = None
    since: str | None = None
    settings: Settings = Settings("evidence")  # noqa: RUF009 (frozen)
    batch: str = "batch"
    """What to call the batches where they act as a variable."""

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
        if self.target is None and (self.settings.require or self.settings.forbid):
            raise InputError("--require and --forbid speak of a target's parents. Add --target.")
