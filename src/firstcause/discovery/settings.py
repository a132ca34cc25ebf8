"""The choices that shape one discovery, checked before any work starts."""

from dataclasses import dataclass
from numbers import Integral
from typing import Any, Literal, get_args

from firstcause.discovery.statements import Statements
from firstcause.dynamics.reading import check_reading
from firstcause.errors import InputError, unknown_name

Method = Literal["auto", "dynamics", "evidence"]

_FEWEST_MAX_ROWS = 100


@dataclass(frozen=True)
class Settings:
    method: Method = "auto"
    seed: int = 0
    require: tuple[str, ...] = ()
    forbid: tuple[str, ...] = ()
    window: int | None = None
    threshold: float | None = None
    max_rows: int | None = None
    device: str = "auto"
    knowledge: Statements = Statements()  # noqa: RUF009 (frozen)

    def __post_init__(self) -> None:
        if self.method not in get_args(Method):
            raise unknown_name("method", str(self.method), get_args(Method))
        if not isinstance(self.seed, Integral) or self.seed < 0:
            raise InputError(f"The seed must be a whole number from 0 up, not {self.seed!r}.")
        rows = self.max_rows
        if rows is not None and not (isinstance(rows, Integral) and rows >= _FEWEST_MAX_ROWS):
            raise InputError(
                f"--max-rows must be a whole number from {_FEWEST_MAX_ROWS} up, not {rows!r}."
            )
        check_reading(self.window, self.threshold)
        if self.method == "evidence" and (self.window, self.threshold) != (None, None):
            raise InputError(
                "--window and --threshold set how the transformer is read, and the method evidence "
                "trains none. Leave them out, or use the method auto or dynamics."
            )

    def to_dict(self) -> dict[str, Any]:
        """Those that bear on the answer, ready for JSON."""
        return {
            "method": self.method,
            "seed": int(self.seed),
            "require": list(self.require),
            "forbid": list(self.forbid),
            "knowledge": self.knowledge.to_dict(),
            "window": None if self.window is None else int(self.window),
            "threshold": None if self.threshold is None else float(self.threshold),
            "max_rows": None if self.max_rows is None else int(self.max_rows),
        }
