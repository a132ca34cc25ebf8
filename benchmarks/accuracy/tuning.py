"""The settings that each peer may choose from, and the tables on which it chooses."""

from collections.abc import Callable
from itertools import product

from benchmarks.accuracy.families import FAMILIES, REAL_SEEDS, Family
from benchmarks.accuracy.records import Store
from benchmarks.accuracy.scoring import score

_TUNING_TABLES = {
    "boss": 20,
    "boss-invariant": 20,
    "flop": 10,
    "gfci": 8,
    "cdnod": 5,
    "icp": 3,
    "hill-climbing": 3,
}
_MOST_MESSY_TABLES = 10
_TABLES_OF_NETWORKS = 3
_STAND_INS = {"wide": "sparse-shifts", "networks": "sparse-shifts", "many-parents": "linear"}

Options = tuple[str, ...]
"""The first is the package's default or the usual choice, and wins a tie."""


def options_of(peer: str, family: Family) -> list[Options]:
    """The options for each part of a setting. The parts are joined by colons."""
    counts = family.kind == "categorical"
    if peer in ("boss", "boss-invariant"):
        if counts:
            return [("bdeu", "bic:1", "bic:0.5", "bic:0.25", "bic:2")]
        return [tuple(f"{score}:{penalty}" for score in ("cg", "dg") for penalty in (1, 2, 4, 8))]
    if peer == "flop":
        return [("contrasts", "indicators", "centred", "pooled"), ("2", "1", "4", "8")]
    if peer == "gfci":
        scores = [("bdeu:1", "bic:1", "bic:0.5")] if counts else [("cg", "dg"), ("2", "1", "4")]
        return [
            *scores,
            ("0.05", "0.2", "0.005"),
            ("", "invariant") if family.is_real else ("invariant", ""),
        ]
    if peer == "cdnod":
        if counts:
            return [("chisq:0.05", "chisq:0.01", "chisq:0.001")]
        return [("fisherz:0.05", "fisherz:0.001", "chisq:0.01")]
    if peer == "icp":
        return [("0.05",) if family.is_real else ("0.05", "0.005")]
    if family.is_real:
        return [("bic-d", "bdeu") if counts else ("bic-g", "bic-cg")]
    if counts:
        return [("bic-d", "bic-d:invariant", "bdeu", "bdeu:invariant")]
    return [("bic-cg", "bic-cg:invariant")]


def tuning_tables(peer: str, family: Family) -> tuple[Family, range]:
    """Real data has no second table, so there a peer takes its best setting in hindsight.

    Where tuning would take longer than the run, a family of small tables stands in.
    """
    if family.is_real:
        return family, REAL_SEEDS
    if family.networks and peer.startswith("boss"):
        return family, range(_TABLES_OF_NETWORKS)
    tables = range(_TUNING_TABLES[peer])
    tuned_on = FAMILIES[_STAND_INS.get(family.name, family.name)]
    return tuned_on, tables if family.group == "clean" else tables[:_MOST_MESSY_TABLES]


def label(peer: str, setting: str) -> str:
    """The name under which records are stored. Not every file system takes a colon."""
    return f"{peer}@{setting.replace(':', '_')}"


def chosen_setting(
    peer: str, family: Family, store: Store, run: Callable[[str], None] | None = None
) -> str:
    """The setting with the best parent F1 in the tuning runs, then the best lenient F1.

    The preparation is chosen first, then each other part in turn. On real data every combination
    is tried, except by the slow GFCI. `run` makes a setting's records before they are read.
    """
    tuned_on, seeds = tuning_tables(peer, family)

    def merit(parts: Options) -> tuple[float, float]:
        if run is not None:
            run(_spelled(parts))
        found = score(store.load_all(tuned_on.name, seeds, label(peer, _spelled(parts))))
        return (-1.0, -1.0) if found is None else (round(found.f1, 6), round(found.lenient_f1, 6))

    options = [("", *family.preparations), *options_of(peer, family)]
    if family.is_real and peer != "gfci":
        return _spelled(max(product(*options), key=merit))
    best = tuple(first for first, *_ in options)
    for at, choices in enumerate(options):
        best = max(((*best[:at], choice, *best[at + 1 :]) for choice in choices), key=merit)
    return _spelled(best)


def _spelled(parts: Options) -> str:
    """Such as `cg:2+ranks`, where what follows the plus is the preparation."""
    preparation, *rest = parts
    return ":".join(filter(None, rest)) + (f"+{preparation}" if preparation else "")
