"""The rows of the benchmark, each with the goal set for it."""

from dataclasses import dataclass, field
from typing import Any, Literal

Kind = Literal["categorical", "linear", "nonlinear", "mixed"]

REAL_SEEDS = range(1)
"""A real data set is one table, which is stored under the seed 0."""


@dataclass(frozen=True)
class Family:
    name: str
    title: str
    f1_goal: float | None = None
    precision_goal: float | None = None
    kind: Kind = "categorical"
    keywords: dict[str, Any] = field(default_factory=dict)
    """For `simulate`."""
    networks: tuple[str, ...] = ()
    """The networks that the seeds take in turn."""
    batch: str | None = None
    """The batch column of a real data set, which lies in the folder called `name`."""
    roots_are_inputs: bool = False
    """Whether the experimenter set the parentless columns, which makes them no targets."""
    cpu_seconds: float = 20.0
    """A peer's time limit for one table."""

    @property
    def is_real(self) -> bool:
        return self.batch is not None

    @property
    def has_goal(self) -> bool:
        return (self.f1_goal, self.precision_goal) != (None, None)

    def seeds(self, asked: range) -> range:
        return REAL_SEEDS if self.is_real else asked


_EIGHT = {"nodes": 8, "shift_share": 0.4}

FAMILIES = {
    family.name: family
    for family in (
        Family("paper", "The paper's task", 0.99),
        Family("two-states", "Two states", 0.96, keywords={"states": 2}),
        Family("sparse-shifts", "Sparse shifts", 0.95, keywords={"nodes": 8, "shift_share": 0.25}),
        Family("small", "100 rows a batch", 0.95, keywords={"rows": 100}),
        Family(
            "many-batches",
            "500 batches of 10 rows",
            0.97,
            keywords={"batches": 500, "rows": 10, "environments": 5},
        ),
        Family(
            "wide", "100 columns", 0.95, keywords={"nodes": 100, "shift_share": 0.5}, cpu_seconds=45
        ),
        Family(
            "networks",
            "Standard networks",
            0.90,
            keywords={"shift_share": 0.25},
            networks=("child", "insurance", "alarm"),
        ),
        Family(
            "linear", "Linear", 0.97, kind="linear", keywords={**_EIGHT, "arbitrary_units": True}
        ),
        Family(
            "nonlinear",
            "Nonlinear",
            0.93,
            kind="nonlinear",
            keywords={**_EIGHT, "heavy_tails": 0.3},
        ),
        Family("no-parents", "No parents", 0.96, keywords={"target_parents": 0}),
        Family("one-shift", "Target shifts once", 0.95, keywords={"target_shift": "one"}),
        Family("all-shift", "Target always shifts", None, 0.9, keywords={"target_shift": "all"}),
        Family("mixed", "Mixed types", kind="mixed", keywords=_EIGHT),
        Family("hidden", "Hidden confounder", keywords={"hidden": 1}),
        Family("joint", "Joint parents", keywords={"joint": True}),
        Family(
            "joint-numeric", "Joint parents, numeric", kind="nonlinear", keywords={"joint": True}
        ),
        Family("sachs", "Sachs, real", 0.55, 0.6, batch="condition", cpu_seconds=100),
        Family(
            "light-tunnel",
            "Light tunnel, real",
            0.80,
            0.9,
            kind="nonlinear",
            batch="environment",
            roots_are_inputs=True,
            cpu_seconds=100,
        ),
    )
}
