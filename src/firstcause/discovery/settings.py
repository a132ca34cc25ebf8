"""The choices that shape one discovery, checked before any work starts."""

from dataclasses import dataclass
from numbers import Integral
from typing import Any, Literal, get_args

from firstcause.core.errors import InputError, unknown_name
from firstcause.discovery.statements import Statements
from firstcause.dynamics.reading import check_reading
from firstcause.reading.series.periods import PERIODS

Method = Literal["auto", "dynamics", "evidence"]

_FEWEST_MAX_ROWS = 100
_MOST_LAGS = 100


def read_every(every: Any) -> Any:
    """A period in lower case, or a number of rows as a number."""
    text = str(every).strip().lower()
    return None if every is None else int(text) if text.isdecimal() else text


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
    every: str | int | None = None
    lags: int = 0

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
        self._check_time()
        check_reading(self.window, self.threshold)
        if self.method == "evidence" and (self.window, self.threshold) != (None, None):
            raise InputError(
                "--window and --threshold set how the transformer is read, and the method evidence "
                "trains none. Leave them out, or use the method auto or dynamics."
            )

    @property
    def takes_lags(self) -> bool:
        return self.method != "dynamics" and (self.window, self.threshold) == (None, None)

    def _check_time(self) -> None:
        every, lags = self.every, self.lags
        if not (every is None or every in tuple(PERIODS) or (isinstance(every, int) and every > 1)):
            raise InputError(
                f"--every takes {', '.join(PERIODS)} or a number of rows from 2 up, not {every!r}."
            )
        if not (isinstance(lags, Integral) and 0 <= lags <= _MOST_LAGS):
            raise InputError(
                f"--lags must be a whole number from 0 to {_MOST_LAGS}, not {lags!r}. For longer "
                "delays, average the rows over longer steps."
            )
        if lags and not self.takes_lags:
            raise InputError(
                "The method dynamics sees one row at a time, so it does not run with --lags. Use "
                "the method auto or evidence, without --window and --threshold."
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
            **({} if self.every is None else {"every": self.every}),
            **({"lags": int(self.lags)} if self.lags else {}),
        }
