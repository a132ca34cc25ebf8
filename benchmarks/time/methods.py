"""firstcause and PCMCI+ on one case, as links between columns."""

from dataclasses import dataclass
from functools import cache
from typing import Any

import numpy as np
import pandas as pd
from scipy.special import ndtri

import firstcause
from benchmarks.time.systems import Case

Link = tuple[str, str]

PCMCI_SETTINGS = [
    {"pc_alpha": alpha, "collider_rule": rule, "ranks": ranks, "detrend": detrend}
    for detrend in (True, False)
    for alpha in (0.05, 0.01, 0.001, 0.0001)
    for rule, ranks in (("majority", False), ("conservative", False), ("majority", True))
]


@dataclass(frozen=True)
class Found:
    chances: dict[Link, float]
    """For PCMCI+, 1 for an arrow and 0.5 for each way of a link that it leaves open."""
    lags: dict[Link, int | None]

    def above(self, threshold: float) -> set[Link]:
        return {link for link, chance in self.chances.items() if chance >= threshold}


def ours(case: Case, **options: Any) -> Found:
    """Each column's own answer, at the defaults of the method evidence."""
    options = case.options | options
    frame = case.frame.drop(columns={"batch"} - set(options), errors="ignore")
    answers = firstcause.discover_all(frame, case.columns, method="evidence", **options)
    rows = {(v["name"], t): v for t, a in answers.items() for v in a.to_dict()["variables"]}
    return Found(*({link: row[key] for link, row in rows.items()} for key in ("p_parent", "lag")))


def detrended(series: np.ndarray) -> np.ndarray:
    """Less a cubic trend and the two highest peaks of the periodogram, whose size may grow.

    PCMCI+ assumes stationary series, so its users would do this first.
    """
    steps, age = np.arange(len(series)), np.linspace(-1, 1, len(series))
    terms, padded = np.vander(age, 4), 32 * len(series)
    for _ in range(2):
        left = series - terms @ np.linalg.lstsq(terms, series)[0]
        phase = 2 * np.pi * steps * np.abs(np.fft.rfft(left, padded)).argmax() / padded
        waves = np.column_stack([np.sin(phase), np.cos(phase)])
        terms = np.hstack([terms, waves, waves * age[:, None]])
    return series - terms @ np.linalg.lstsq(terms, series)[0]


@cache
def _stationary(case: Case) -> pd.DataFrame:
    return case.frame[case.columns].astype(float).apply(lambda each: detrended(each.to_numpy()))


def tigramite_pcmci_plus(case: Case) -> Found:
    """Its authors' implementation, at the defaults of the one below."""
    from tigramite.data_processing import DataFrame
    from tigramite.independence_tests.parcorr import ParCorr
    from tigramite.pcmci import PCMCI

    names = case.columns
    search = PCMCI(DataFrame(case.frame[names].to_numpy()), ParCorr())
    arrows = np.argwhere(search.run_pcmciplus(tau_max=2, pc_alpha=0.01)["graph"] == "-->")
    lags = {(names[i], names[j]): int(lag) for i, j, lag in arrows if i != j}
    return Found(dict.fromkeys(lags, 1.0), lags)


def pcmci_plus(case: Case, *, ranks: bool = False, detrend: bool = True, **settings: Any) -> Found:
    """With two lags. A link takes the lag of its strongest test."""
    from andrey import pcmciplus

    names, values = case.columns, _stationary(case) if detrend else case.frame[case.columns]
    if ranks:
        values = ndtri(values.rank() / (len(values) + 1))
    output = pcmciplus(values.to_numpy(float), tau_max=2, **settings)
    strength, found = np.abs(output.metadata["statistics"]), []
    for lag in range(3):
        for i, j, kind in output.structure.lag(lag).oriented_edges():
            ways = [(i, j, 1.0)] if kind == "directed" else [(i, j, 0.5), (j, i, 0.5)]
            found += [(p, strength[lag, a, b], lag, (names[a], names[b])) for a, b, p in ways]
    found = sorted(each for each in found if len(set(each[3])) == 2)
    return Found({link: p for p, _, _, link in found}, {link: lag for _, _, lag, link in found})
