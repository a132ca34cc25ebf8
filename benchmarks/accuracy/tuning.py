"""The settings that each peer may choose from, and the tables on which it chooses."""

from benchmarks.accuracy.families import FAMILIES, REAL_SEEDS, Family
from benchmarks.accuracy.records import Store
from benchmarks.accuracy.scoring import score

_TUNING_TABLES = {"boss": 20, "boss-invariant": 20, "cdnod": 5, "icp": 3, "hill-climbing": 3}
_TABLES_OF_NETWORKS = 3
_STAND_IN = "sparse-shifts"


def settings_of(peer: str, family: Family) -> tuple[str, ...]:
    """The first is the package's default or the usual choice, and wins a tie."""
    counts = family.kind == "categorical"
    if peer in ("boss", "boss-invariant"):
        if counts:
            return ("bdeu", "bic:1", "bic:0.5", "bic:0.25", "bic:2")
        return tuple(f"{score}:{penalty}" for score in ("cg", "dg") for penalty in (1, 2, 4, 8))
    if peer == "cdnod":
        if counts:
            return ("chisq:0.05", "chisq:0.01", "chisq:0.001")
        return ("fisherz:0.05", "fisherz:0.001", "chisq:0.01")
    if peer == "icp":
        return ("0.05",) if family.is_real else ("0.05", "0.005")
    if family.is_real:
        return ("bic-d", "bdeu") if counts else ("bic-g", "bic-cg")
    if counts:
        return ("bic-d", "bic-d:invariant", "bdeu", "bdeu:invariant")
    return ("bic-cg", "bic-cg:invariant")


def tuning_tables(peer: str, family: Family) -> tuple[Family, range]:
    """Real data has no second table, so there a peer takes its best setting in hindsight.

    Where tuning would take longer than the run, a family of small tables stands in.
    """
    if family.is_real:
        return family, REAL_SEEDS
    if family.networks and peer.startswith("boss"):
        return family, range(_TABLES_OF_NETWORKS)
    large = family.networks or family.name == "wide"
    return FAMILIES[_STAND_IN] if large else family, range(_TUNING_TABLES[peer])


def label(peer: str, setting: str) -> str:
    """The name under which records are stored. Not every file system takes a colon."""
    return f"{peer}@{setting.replace(':', '_')}"


def chosen_setting(peer: str, family: Family, store: Store) -> str:
    """The setting with the best parent F1 in the stored tuning runs, then the best lenient F1."""
    tuned_on, seeds = tuning_tables(peer, family)

    def merit(setting: str) -> tuple[float, float]:
        found = score(store.load_all(tuned_on.name, seeds, label(peer, setting)))
        return (-1.0, -1.0) if found is None else (round(found.f1, 6), round(found.lenient_f1, 6))

    return max(settings_of(peer, family), key=merit)
