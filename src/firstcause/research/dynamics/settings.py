"""What can be set in the studies of the training-dynamics paper."""

from dataclasses import dataclass, fields

from firstcause.core.errors import InputError
from firstcause.research.dynamics.problem import FIGURE_2, CausalProblem
from firstcause.simulation.graphs import graph_from_edges

PAPER_STEPS = 30_000
_DECAY_STEPS = 5000


@dataclass(frozen=True)
class Training:
    """How the flat model is built and trained. The paper gives none of these but `steps`.

    A step has `contexts` times `queries` prompts. `together` runs train side by side under vmap.
    """

    steps: int = PAPER_STEPS
    context_rows: int = 8
    width: int = 32
    rate: float = 1e-3
    contexts: int = 8
    queries: int = 8
    query_token: bool = True
    token_scale: float = 0.1
    position_scale: float = 0.0002
    test_contexts: int = 128
    together: int = 1
    decay: bool = False

    def __post_init__(self) -> None:
        if not 0 < self.rate <= 1:
            raise InputError(f"rate must be above 0 and at most 1, not {self.rate}.")

    @property
    def training(self) -> "Training":
        """These fields alone, without those that a study adds."""
        return Training(**{field.name: getattr(self, field.name) for field in fields(Training)})

    @property
    def complete(self) -> bool:
        """Whether the run is as long as the paper's."""
        return self.steps >= PAPER_STEPS

    def rate_at(self, step: int) -> float:
        """With `decay`, a complete run's rate falls to zero. A shortened one stops before that."""
        if self.decay and self.complete:
            return self.rate * min(1, (self.steps - step) / _DECAY_STEPS)
        return self.rate


@dataclass(frozen=True)
class OneGraph(Training):
    """Runs on one graph. Each seed draws its own tables, weights and prompts."""

    graph: str = FIGURE_2
    states: int = 3
    environments: int = 4
    shift_share: float = 1.0
    seed: int = 0
    seeds: int = 10

    def __post_init__(self) -> None:
        super().__post_init__()
        graph = graph_from_edges(self.graph)
        if (
            "Y" not in graph.names
            or not 0 < len(graph.parents[graph.index("Y")]) < len(graph.names) - 1
        ):
            raise InputError(
                "The graph needs a target called Y, with a parent and with a column that is not "
                f"its parent, as in '{FIGURE_2}'."
            )

    def problems(self, count: int | None = None) -> list[CausalProblem]:
        """One for each of the first `count` seeds."""
        return [
            CausalProblem(
                self.seed + offset, self.states, self.environments, self.shift_share, self.graph
            )
            for offset in range(self.seeds)[:count]
        ]


@dataclass(frozen=True)
class Paired(OneGraph):
    """The first `paired_seeds` also run without positional embeddings."""

    paired_seeds: int = 5
