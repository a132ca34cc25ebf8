"""`Times`: each row's time."""

from dataclasses import dataclass, replace
from datetime import UTC, datetime, timedelta, timezone

import numpy as np
from numpy.typing import NDArray

from firstcause.core.arrays import Floats

DAY = 86_400.0
EPOCH = datetime(1970, 1, 1, tzinfo=UTC)


@dataclass(frozen=True, eq=False)
class Times:
    """Each row's time: seconds since 1970 in UTC if `dated`, and else the column's own number.

    `offsets` are each row's seconds east of UTC, which are zero where no zone was given.
    """

    name: str
    values: Floats
    offsets: Floats
    dated: bool
    date_order: str | None = None
    time_of_day: str | None = None
    """The column that gave the time within each day, if another did."""
    in_days: bool = False
    """Whether labels in several units, such as 2 weeks and 3 months, were counted in days."""

    @property
    def local(self) -> Floats:
        """`values` as the clock on the wall showed them."""
        return self.values + self.offsets

    def take(self, rows: NDArray[np.intp] | NDArray[np.bool_]) -> "Times":
        return replace(self, values=self.values[rows], offsets=self.offsets[rows])

    def spell(self, value: float) -> str:
        """`value` as `parse_stamp` reads it, to the precision that the column has."""
        if not self.dated:
            return f"{value:.15g}"
        offset = self.offsets[np.abs(self.values - value).argmin()]
        moment = (EPOCH + timedelta(seconds=value)).astimezone(timezone(timedelta(seconds=offset)))
        local = np.append(self.local[:1000], value + offset)
        if not np.any(local % DAY):
            return moment.date().isoformat()
        precision = "auto" if np.any(local % 60) else "minutes"
        return (moment if offset else moment.replace(tzinfo=None)).isoformat(" ", precision)
