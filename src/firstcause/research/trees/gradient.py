"""Theorem 3: the first gradient already points at the true parent.

The formula is our reconstruction. With uniform attention over the m earlier positions and the
readout at π, the prediction is f = mean_j π(· | x_j), and

    -m ∂loss/∂score[h, j] = E[π(x_h | x_j) / f(x_h)] - 1.

As m grows, f nears the stationary law. At the true parent the right side then nears the
chi-squared mutual information of x_h and x_j. At W_OV = 0 the gradient is exactly 0.
"""

from dataclasses import dataclass
from typing import Any

import equinox as eqx
import jax
import jax.numpy as jnp
import numpy as np
import pandas as pd
from matplotlib.figure import Figure

from firstcause.models.disentangled import Disentangled
from firstcause.models.disentangled_training import SelectorPlan, initial_model
from firstcause.research.store import Store
from firstcause.research.study import Claim, Findings, Study, judge
from firstcause.research.style import BLUE, GREY, ORANGE, panels
from firstcause.research.trees.information import chi_squared_information
from firstcause.research.trees.runs import Sizes, markov_task
from firstcause.simulation.sequences import draw_contexts


@dataclass(frozen=True, kw_only=True)
class GradientSettings(Sizes):
    length: int = 20
    kernels: int = 30
    queries: int = 20_000


def run(settings: GradientSettings, store: Store) -> Findings:
    seeds = range(settings.seed, settings.seed + settings.kernels)
    table = pd.concat([_gradients(settings, seed) for seed in seeds], ignore_index=True)
    leaders = table.loc[table.groupby(["seed", "position"]).gradient.idxmax()]
    share = leaders.is_parent.mean()
    correlation = table.gradient.corr(table.chi_squared)
    parents, others = table[table.is_parent], table[~table.is_parent]
    ratio = (parents.gradient / parents.chi_squared).groupby(parents.position).mean()
    testable = settings.queries >= 5000
    claims = [
        Claim(
            "tree-first-gradient",
            "Theorem 3",
            "At initialisation the true parent's score has the steepest gradient.",
            "proved",
            f"at {leaders.is_parent.sum()} of {len(leaders)} positions",
            judge(share == 1, share > 0.9, testable=testable),
            "Holds at every position with a choice; partly above 90%.",
        ),
        Claim(
            "tree-chi-squared",
            "Theorem 3",
            "At the parent, that gradient follows the chi-squared mutual information.",
            "proved",
            f"ratio {ratio.iloc[0]:.2f} at position {ratio.index[0]}, {ratio.iloc[-1]:.2f} at "
            f"{ratio.index[-1]}; correlation {correlation:.2f} over all pairs, "
            f"{others.gradient.corr(others.chi_squared):.2f} without the parents",
            judge(
                correlation > 0.8 and abs(ratio.iloc[-1] - 1) < 0.2,
                correlation > 0.5,
                testable=testable and settings.length >= 10,
            ),
            "Holds if the last ratio is within 0.2 of 1 and the correlation exceeds 0.8.",
        ),
    ]
    return Findings(claims, {"gradients": table}, {"gradient": _figure(table, ratio)})


@eqx.filter_jit
def score_gradient(model: Disentangled, examples: Any, queries: Any) -> Any:
    """∂/∂score[h, j] of the queries' mean negative log-likelihood, through the forward pass."""

    def loss(scores: Any) -> Any:
        likelihood = (model.predict(scores, queries) * queries[:, 1:]).sum(axis=-1)
        return -jnp.log(likelihood).sum(axis=1).mean()

    return jax.grad(loss)(model.scores(examples))


def _gradients(settings: GradientSettings, seed: int) -> pd.DataFrame:
    task, rng = markov_task(seed, settings.states), np.random.default_rng([seed, 3])
    drawn = draw_contexts(task, rng, 1, 1, settings.length, settings.queries)
    blank = initial_model(task, SelectorPlan(1, settings.length))
    model = eqx.tree_at(lambda model: model.w_ov, blank, np.log(task.kernel).astype(np.float32))
    gradient = np.asarray(score_gradient(model, drawn.examples[0], drawn.queries[0]))
    information = chi_squared_information(task.joint(drawn.parents[0]))
    h, j = (index[1:] for index in np.tril_indices(settings.length, k=-1))
    return pd.DataFrame(
        {
            "seed": seed,
            "position": h + 1,
            "candidate": j + 1,
            "is_parent": drawn.parents[0, h] == j,
            "gradient": -h * gradient[h, j],
            "chi_squared": information[h, j],
        }
    )


def _figure(table: pd.DataFrame, ratio: "pd.Series[float]") -> Figure:
    figure, (pairs, limit) = panels(2)
    pairs.axline((0, 0), slope=1, color=GREY, linewidth=0.8)
    for is_parent, colour, label in ((False, BLUE, "other positions"), (True, ORANGE, "parent")):
        part = table[table.is_parent == is_parent]
        pairs.plot(part.chi_squared, part.gradient, ".", markersize=2, color=colour, label=label)
    pairs.set(title="The first gradient on each score", xlabel="χ² mutual information")
    pairs.set_ylabel("Descent, times the candidates")
    pairs.legend(markerscale=4)
    limit.axhline(1, color=GREY, linewidth=0.8)
    limit.plot(ratio.index, ratio, "o-", markersize=3, color=ORANGE)
    limit.set(title="At the parent: gradient over χ²", xlabel="Position", ylim=(0, None))
    limit.locator_params(axis="x", integer=True)
    return figure


STUDY = Study(
    "tree-gradient",
    "The gradient at initialisation follows chi-squared mutual information.",
    GradientSettings(),
    GradientSettings(length=50, kernels=100, queries=100_000),
    run,
)
