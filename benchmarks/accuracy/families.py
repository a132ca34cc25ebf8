"""The rows of the benchmark."""

from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import Any, Literal, get_args

Kind = Literal["categorical", "linear", "nonlinear", "mixed"]
Group = Literal["clean", "messy", "checks", "real"]

GROUPS: tuple[Group, ...] = get_args(Group)
REAL_SEEDS = range(1)
"""A real data set is one table, which is stored under the seed 0."""


@dataclass(frozen=True)
class Family:
    name: str
    title: str
    group: Group = "clean"
    kind: Kind = "categorical"
    keywords: dict[str, Any] = field(default_factory=dict)
    """For `simulate`, which draws the families that `messy.tables` does not."""
    networks: tuple[str, ...] = ()
    """The networks that the seeds take in turn."""
    folder: str = ""
    """Where a real data set lies."""
    batch: str = "batch"
    roots_are_inputs: bool = False
    """Whether the experimenter set the parentless columns, which makes them no targets."""
    preparations: tuple[str, ...] = ()
    """What a peer may do to the table first. See `preparation`."""
    cpu_seconds: float = 20.0
    """A peer's time limit for one table."""

    @property
    def is_real(self) -> bool:
        return self.group == "real"

    def seeds(self, asked: range) -> range:
        return REAL_SEEDS if self.is_real else asked


def _messy(name: str, title: str, *preparations: str) -> Family:
    return Family(name, title, "messy", "nonlinear", preparations=preparations)


def _real(folder: str, title: str, *preparations: str, **fields: Any) -> Family:
    fields = {"kind": "nonlinear", "preparations": preparations, "cpu_seconds": 100, **fields}
    return Family(folder.replace("/", "-"), title, "real", folder=folder, **fields)


_EIGHT = {"nodes": 8, "shift_share": 0.4}

FAMILIES = {
    family.name: family
    for family in (
        Family("paper", "The paper's task"),
        Family("two-states", "Two states", keywords={"states": 2}),
        Family("sparse-shifts", "Sparse shifts", keywords={"nodes": 8, "shift_share": 0.25}),
        Family("small", "100 rows a batch", keywords={"rows": 100}),
        Family(
            "many-batches",
            "500 batches of 10 rows",
            keywords={"batches": 500, "rows": 10, "environments": 5},
        ),
        Family("wide", "100 columns", keywords={"nodes": 100, "shift_share": 0.5}, cpu_seconds=45),
        Family(
            "networks",
            "Standard networks",
            keywords={"shift_share": 0.25},
            networks=("child", "insurance", "alarm"),
        ),
        Family("linear", "Linear", kind="linear", keywords={**_EIGHT, "arbitrary_units": True}),
        Family("nonlinear", "Nonlinear", kind="nonlinear", keywords={**_EIGHT, "heavy_tails": 0.3}),
        Family("no-parents", "No parents", keywords={"target_parents": 0}),
        Family("one-shift", "Target shifts once", keywords={"target_shift": "one"}),
        Family("all-shift", "Target always shifts", keywords={"target_shift": "all"}),
        Family("mixed", "Mixed types", kind="mixed", keywords=_EIGHT),
        Family("hidden", "Hidden confounder", keywords={"hidden": 1}),
        Family("joint", "Joint parents", keywords={"joint": True}),
        Family(
            "joint-numeric", "Joint parents, numeric", kind="nonlinear", keywords={"joint": True}
        ),
        Family("many-parents", "20 parents", kind="linear"),
        _messy("survey", "Survey scales", "ranks"),
        _messy("counts", "Overdispersed counts", "ranks", "logs"),
        _messy("zero-inflated", "Zero-inflated", "ranks", "logs"),
        _messy("floored", "Floored", "ranks"),
        _messy("skewed", "Skewed", "ranks", "logs"),
        _messy("rare-event", "Rare-event target"),
        _messy("curves", "Curves and products", "ranks"),
        _messy("formulas", "Formula columns", "ranks"),
        _messy("hidden-cause", "Hidden cause"),
        _messy("noisy-sensors", "Noisy sensors"),
        _messy("second-sensor", "Second sensor"),
        _messy("recalibrated", "Recalibrated sensors"),
        _messy("outliers", "Outliers", "ranks", "trimmed"),
        _messy("missing-cells", "Missing cells", "complete"),
        _messy("drift", "Drift", "differences"),
        _messy("autocorrelation", "Autocorrelation", "differences"),
        _messy("repeated-measures", "Repeated measures", "differences"),
        _messy("selection", "Selection"),
        _messy("feedback", "Feedback"),
        _messy("batch-constant", "Cause constant in a batch"),
        _messy("tiny-batches", "Tiny batches"),
        _messy("several", "Several kinds at once", "ranks", "differences"),
        Family("environments", "200 batches, 4 environments", "checks", "linear"),
        Family("random-labels", "Random batch labels", "checks", "linear"),
        _real("sachs", "Sachs, discrete", kind="categorical", batch="condition"),
        _real("sachs-continuous", "Sachs, continuous", "ranks", "logs", batch="condition"),
        _real("light-tunnel", "Light tunnel", batch="environment", roots_are_inputs=True),
        _real("monitoring/web", "Monitoring, web", "ranks", "differences"),
        _real("monitoring/storm", "Monitoring, storm", "ranks", "differences"),
    )
}


def choose(words: Iterable[str]) -> list[Family]:
    """The families that `words` name, one by one or as groups."""
    asked = set(words)
    if unknown := asked - {*FAMILIES, *GROUPS}:
        raise ValueError(f"There is no family or group called {min(unknown)!r}.")
    return [family for family in FAMILIES.values() if {family.name, family.group} & asked]
