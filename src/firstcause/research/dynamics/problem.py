"""The paper's task, with test prompts whose exact answers are known."""

from dataclasses import dataclass

import numpy as np
from scipy.special import rel_entr, softmax, xlogy

from firstcause.core.arrays import Floats
from firstcause.simulation.exact import conditionals
from firstcause.simulation.generate import simulate
from firstcause.simulation.mechanisms import Integers
from firstcause.simulation.model import CausalModel
from firstcause.simulation.simulation import Simulation, seeded

FIGURE_2 = "X0 -> Y, X2 -> Y, Y -> X3, X1 -> X3"
REFERENCES = ("parents", "pooled", "boundary")


@dataclass(frozen=True)
class CausalProblem:
    """One causal model. Without `graph`, the graph is random and has `nodes` nodes."""

    seed: int = 0
    states: int = 3
    environments: int = 5
    shift_share: float = 1.0
    graph: str | None = None
    nodes: int = 6

    def simulation(self, rows: int = 1) -> Simulation:
        """The model, and `rows` rows from each environment."""
        return simulate(
            graph=self.graph,
            nodes=self.nodes,
            states=self.states,
            batches=self.environments,
            shift_share=self.shift_share,
            rows=rows,
            seed=self.seed,
        )


@dataclass(frozen=True, eq=False)
class Exam:
    """Test prompts and their exact answers.

    `context` and `queries` hold codes, with the target last. Distributions have axes context,
    query, state. Each context also has a `stranger`, from an environment drawn apart from its own.
    """

    environment: Integers
    context: Integers
    queries: Integers
    stranger: Integers
    parents: Floats
    """P(Y | Pa)."""
    pooled: Floats
    """P(Y | X)."""
    boundary: Floats
    """P(Y | MB, e)."""
    boundary_of_stranger: Floats
    """P(Y | MB, e') for the same queries, where e' is the stranger's environment."""
    ideal: Floats
    """P(Y | prompt): the best that any model can do, as the prompt may leave e in doubt."""

    def divergences(self, predicted: Floats) -> dict[str, float]:
        """The mean KL(reference || predicted) in nats, for each of `REFERENCES`."""
        return {
            name: float(rel_entr(getattr(self, name), _positive(predicted)).sum(axis=-1).mean())
            for name in REFERENCES
        }

    def worst_environment(self, predicted: Floats) -> float:
        """The largest mean KL from P(Y | MB, e) in any one environment."""
        each = rel_entr(self.boundary, _positive(predicted)).sum(axis=-1).mean(axis=1)
        return max(float(each[self.environment == e].mean()) for e in set(self.environment))

    def expected_loss(self, predicted: Floats) -> float:
        """Cross-entropy, with Y averaged out by its true distribution."""
        return cross_entropy(self.boundary, predicted)

    def identification(self, predicted: Floats, with_stranger: Floats) -> float:
        """Our alpha: the share of the true difference between environments that is predicted.

        It is the least-squares slope of the change in the prediction, when the context is
        swapped, on the change in P(Y | MB, e). A model that ignores its context gives 0, and one
        that reads off the environment gives 1. It is NaN where environments do not matter.
        """
        true_change = self.boundary - self.boundary_of_stranger
        size = np.square(true_change).sum()
        if size < 1e-12:
            return np.nan
        return float(((predicted - with_stranger) * true_change).sum() / size)

    def reference_losses(self) -> dict[str, float]:
        """The right-hand sides of Eqs. 23 to 26, summed over all states rather than two."""
        answers = np.eye(self.boundary.shape[-1])[self.queries[..., -1]]
        return {
            "Loss CIP": cross_entropy(answers, self.parents),
            "exp CIP": cross_entropy(self.parents, self.parents),
            "min CIP": cross_entropy(self.boundary, self.boundary),
            "exp min CIP": cross_entropy(self.boundary, self.pooled),
        }


def set_exam(model: CausalModel, contexts: int, context_rows: int, queries: int, seed: int) -> Exam:
    """Prompts from a random stream that training never uses."""
    rng = seeded(seed, "exam")
    cells, environment = model.prompts(contexts, context_rows + queries, rng)
    stranger, other = model.prompts(contexts, context_rows, rng)
    asked = cells[:, context_rows:]
    predictors = tuple(np.moveaxis(asked[..., :-1], -1, 0))
    own = (environment[:, None], *predictors)
    exact = conditionals(model)
    within = exact.joint / model.weights.reshape(-1, *[1] * len(model.columns))
    shown = within[(slice(None), *np.moveaxis(cells[:, :context_rows], -1, 0))]
    belief = softmax(np.log(model.weights)[:, None] + np.log(shown).sum(axis=-1), axis=0)
    ideal = np.einsum("ec,ecqs->cqs", belief, within[(slice(None), *predictors)])
    return Exam(
        environment=environment,
        ideal=ideal / ideal.sum(axis=-1, keepdims=True),
        context=cells[:, :context_rows],
        queries=asked,
        stranger=stranger,
        parents=exact.given_parents[own],
        pooled=exact.pooled[own],
        boundary=exact.given_boundary[own],
        boundary_of_stranger=exact.given_boundary[(other[:, None], *predictors)],
    )


def cross_entropy(truth: Floats, predicted: Floats) -> float:
    return float(-xlogy(truth, _positive(predicted)).sum(axis=-1).mean())


def _positive(probabilities: Floats) -> Floats:
    return np.maximum(probabilities, np.finfo(np.float32).tiny)
