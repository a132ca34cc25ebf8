"""Finding the drift and the cycles that a table's columns follow.

Both are splines in time. Each candidate is a ladder of finer and finer ones, judged by what it adds
to the regression of each column on its own two previous values, so that memory is not taken for
drift. A ladder is taken if some rung passes the BIC. The AIC then picks the rung, since drift that
is left in makes false links, and too fine a spline costs only a few degrees of freedom.
"""

from collections.abc import Iterable, Iterator
from dataclasses import replace
from itertools import islice
from typing import Any

import numpy as np
import scipy  # which loads each slow subpackage on first use
from scipy import sparse
from scipy.fft import next_fast_len, rfft

from firstcause.core.arrays import Floats
from firstcause.core.background import Background, Block, indicators
from firstcause.core.column import Column
from firstcause.core.series import Rows, earlier
from firstcause.core.table import Table
from firstcause.core.times import DAY, Times
from firstcause.reading.series.steps import Steps, spell_length

_CALENDAR = (DAY, 7 * DAY, 365.25 * DAY)
_FEWEST_REPEATS = 3
_COARSE_RUNGS = 4
_MOST_PEAKS = 4
_MOST_PHASES = 400
_MOST_VISITS = 30
_MOST_PROBES = 24
_MOST_ROWS = 50_000
_MOST_SLOTS = 2_000_000
_SHORTEST_SERIES = 30


def are_visits(times: Times) -> bool:
    """Whether there are a few stamps with many rows each, as in a panel."""
    return 1 < len(np.unique(times.values)) <= min(_MOST_VISITS, len(times.values) / 5)


def find_background(table: Table, steps: Steps) -> tuple[Background, list[str]]:
    """The background, and its parts in words."""
    found, parts, times = Background(), [], table.times
    if (subjects := table.subjects) is not None:
        levels = indicators(subjects.values)
        found = Background((levels,), nested=steps.series.max() < 1.1 * levels.shape[1])
        parts.append(f"the own level of each {subjects.name} ({levels.shape[1]:,} of them)")
    if times is None or len(stamps := np.unique(times.values)) < 2:
        return found, parts
    if are_visits(times):
        visits = replace(found, cycles=(indicators(stamps.searchsorted(times.values)),))
        return visits, [*parts, f"the level of each value of {times.name}"]

    search, periods = _Search(table, steps, found), []
    span = stamps[-1] - stamps[0]
    # A finer drift would take a slow cycle for its own, and none would leave a trend to a cycle.
    search.take("drift", islice(_trends(times.values, 0 * steps.series), _COARSE_RUNGS))
    for period in _CALENDAR if times.dated and steps.usual else ():
        possible = 2 * steps.usual <= period <= span / _FEWEST_REPEATS
        if possible and search.take("cycles", _cycles(times, period, steps.usual)):
            periods.append(period)
    for _ in range(_MOST_PEAKS if 0 < span < _MOST_SLOTS * steps.usual else 0):
        peak = _strongest_period(search.remainder(), times.local, steps.usual)
        if peak is None or not search.take("cycles", _cycles(times, peak, steps.usual)):
            break
        periods.append(peak)
    parts += [f"a cycle of {spell_length(times, period)}" for period in dict.fromkeys(periods)]
    search.take_drift(times, steps.series)
    return search.found, parts + ["slow drift"] * bool(search.found.drift)


class _Search:
    def __init__(self, table: Table, steps: Steps, found: Background) -> None:
        self.found, self._batch, self._probes = found, table.batch, _probes(table.columns)
        self._all = np.arange(table.n_rows)
        history = [earlier(steps.previous, lag) for lag in range(3)]
        if np.mean(history[-1] >= 0) < 0.5:
            history = history[:1]
        rows = steps.order[history[-1][steps.order] >= 0]
        if len(rows) > _MOST_ROWS:
            rows = np.random.default_rng(0).choice(rows, _MOST_ROWS, replace=False)
        self._rows = rows
        self._values = self._probes[:, np.array(history)[::-1, rows]]

    def take(self, part: str, ladder: Iterable[Block]) -> bool:
        """Add the best rung of `ladder` to that `part` of the background, if it is called for."""
        before, n_rows = self._misfit(self.found), len(self._rows)
        best, best_gain, passed = self.found, 0.0, False
        for rung in ladder:
            grown: dict[str, Any] = {part: (*getattr(self.found, part), rung)}
            trial = replace(self.found, **grown)
            size = rung.shape[1]
            if 4 * size > n_rows:
                continue
            gains = n_rows * (before - self._misfit(trial))
            passed |= bool(gains.max() > size * np.log(n_rows) + 2 * np.log(len(gains)))
            if (gain := np.maximum(gains - 2 * size, 0).sum()) > best_gain:
                best, best_gain = trial, gain
        self.found = best if passed else self.found
        return passed

    def take_drift(self, times: Times, series: Rows) -> None:
        """Choose anew the drift that all rows share, and then that of each series."""
        self.found = replace(self.found, drift=())
        self.take("drift", _trends(times.values, np.zeros_like(series)))
        self.found = replace(self.found, n_shared=len(self.found.drift))
        if series.any():
            self.take("drift", _trends(times.values, series))

    def remainder(self) -> Floats:
        left = self.found.projection(self._all, self._batch).remove(self._probes)
        return np.asarray(left, float)

    def _misfit(self, background: Background) -> Floats:
        """Each probe's log residual variance, given `background` and its own past."""
        projection = background.projection(self._rows, self._batch[self._rows])
        left = projection.remove(self._values.reshape(-1, len(self._rows)))
        left = left.reshape(self._values.shape)
        scatter = np.einsum("pir,pjr->pij", left, left) / len(self._rows)
        scatter += 1e-9 * np.eye(scatter.shape[1])
        return np.asarray(2 * np.log(np.linalg.cholesky(scatter)[:, -1, -1]))


def _probes(columns: Iterable[Column]) -> Floats:
    """(probe, row): the columns as standard scores, or their principal components if many."""
    probes = []
    for column in sorted(columns, key=lambda column: column.name):
        values = column.values[column.observed]
        if not column.is_numeric and column.levels is None:
            values = values == np.bincount(values).argmax()
        values = values / (np.abs(values).max() or 1.0)
        low, high = np.quantile(values, [0.002, 0.998])
        values = values.clip(low, high) if low < high else values
        probes.append(np.zeros(len(column.values)))
        probes[-1][column.observed] = (values - values.mean()) / (values.std() or 1.0)
    stacked = np.array(probes)
    if len(stacked) <= _MOST_PROBES:
        return stacked
    sample = stacked[:, :: 1 + stacked.shape[1] // 2000]
    return np.asarray(np.linalg.svd(sample, False)[0][:, :_MOST_PROBES].T @ stacked)


def _trends(times: Floats, series: Rows) -> Iterator[Block]:
    """A line, then cubic splines, for each long series apart. Knots follow the stamps."""
    long = np.bincount(series)[series] >= _SHORTEST_SERIES
    series, stamps = np.where(long, series, -1), np.unique(times)
    most = int(2 * np.sqrt(len(stamps)))
    pieces = [most >> halvings for halvings in range(most.bit_length())]
    for degree, count in [(1, 1), *((3, each) for each in reversed(pieces))]:
        inner = np.quantile(stamps, np.linspace(0, 1, count + 1))
        splines = scipy.interpolate.BSpline.design_matrix(
            times, np.pad(inner, degree, "edge"), degree
        ).tocoo()
        keys = series[splines.row] * splines.shape[1] + splines.col
        columns = np.unique(keys, return_inverse=True)[1]
        yield sparse.csr_array((splines.data, (splines.row, columns)))


def _cycles(times: Times, period: float, step: float) -> Iterator[Block]:
    """Periodic cubic splines, up to a knot a step. Each is also tried with a changing size."""
    phase, most = times.local / period % 1, min(round(period / step), _MOST_PHASES)
    age = (times.values - times.values.min()) / np.ptp(times.values)
    for count in [*(count for count in (8, 16, 32, 64, 128) if count < most), max(most, 8)]:
        splines = scipy.interpolate.BSpline.design_matrix(
            phase * count, np.arange(-3.0, count + 4), 3
        ).tocoo()
        design = sparse.csr_array((splines.data, (splines.row, splines.col % count)))
        yield design
        if count <= 32:
            yield sparse.hstack([design, design.multiply(age[:, None])], "csr")


def _strongest_period(probes: Floats, times: Floats, step: float) -> float | None:
    """The highest peak of a periodogram that stands clear of the frequencies around it."""
    steps = (times - times.min()) / step
    slots = np.rint(steps).astype(np.intp)
    length = next_fast_len(int(slots.max()) + 1)
    tapered = probes * np.sin(np.pi * (steps + 1) / (steps.max() + 2))
    power = np.array([np.abs(rfft(np.bincount(slots, each), length)) ** 2 for each in tapered])
    around = np.array(
        [scipy.ndimage.median_filter(each, 41, mode="mirror") for each in power]
    ) / np.log(2)
    power[power < (np.log(power.size) + 3) * around] = 0
    power[:, : _FEWEST_REPEATS + 1] = 0
    if not power.any():
        return None
    probe, peak = np.unravel_index(power.argmax(), power.shape)

    def weakness(cycles: float) -> float:
        return -float(np.abs(tapered[probe] @ np.exp(2j * np.pi * cycles / length * steps)))

    cycles = scipy.optimize.minimize_scalar(
        weakness, bounds=(peak - 1, peak + 1), method="bounded"
    ).x
    whole = round(length / cycles)
    return float(step * (whole if abs(length / whole - cycles) < 0.05 else length / cycles))
