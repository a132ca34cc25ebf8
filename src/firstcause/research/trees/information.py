"""Lemmas 3 and 4 and Theorem 2, from exact joint distributions.

The lemmas' conditions are our reconstruction: a positive kernel and a stationary first position.
Any other earlier position is then reached from the parent by steps of π or of its time reversal,
so the strong data-processing inequality holds with alpha the larger Dobrushin coefficient of the
two.
"""

from dataclasses import dataclass

import numpy as np
import pandas as pd
from matplotlib.figure import Figure
from scipy.special import rel_entr

from firstcause.core.arrays import Floats
from firstcause.models.disentangled_training import run_contexts
from firstcause.research.store import Store
from firstcause.research.study import Claim, Findings, Study, judge
from firstcause.research.style import GREY, panels
from firstcause.research.trees.runs import Sizes, constructed, held_out, markov_task
from firstcause.simulation.sequences import MarkovTask, random_trees


@dataclass(frozen=True, kw_only=True)
class InformationSettings(Sizes):
    kernels: int = 500
    examples: tuple[int, ...] = (1, 4, 16, 64, 256)
    attention_kernels: int = 10
    tests: int = 100


def mutual_information(joint: Floats) -> Floats:
    """In nats, for joint laws on the last two axes."""
    return np.asarray(rel_entr(joint, _independent(joint)).sum(axis=(-2, -1)))


def chi_squared_information(joint: Floats) -> Floats:
    """Σ P(a, b)² / P(a) P(b) - 1, for joint laws on the last two axes."""
    return np.asarray((joint**2 / _independent(joint)).sum(axis=(-2, -1)) - 1)


def _independent(joint: Floats) -> Floats:
    return np.asarray(joint.sum(axis=-1, keepdims=True) * joint.sum(axis=-2, keepdims=True))


def contraction(task: MarkovTask) -> float:
    """The largest total variation between two rows of the kernel, or of its time reversal."""
    reversal = task.kernel.T * task.stationary / task.stationary[:, None]
    return max(
        float(np.abs(k[:, None] - k).sum(axis=-1).max()) / 2 for k in (task.kernel, reversal)
    )


def run(settings: InformationSettings, store: Store) -> Findings:
    seeds = range(settings.seed, settings.seed + settings.kernels)
    table = pd.DataFrame([_dominance(settings, seed) for seed in seeds])
    attention = _concentration(settings)
    weight = attention.groupby("examples").weight.agg(["mean", "min"])
    within = int(((table.ratio <= table.alpha) & (table.alpha < 1)).sum())
    claims = [
        Claim(
            "tree-information",
            "Lemma 3",
            "Any other position has at most alpha < 1 of the parent's mutual information.",
            "proved",
            f"within alpha for {within} of {len(table)} kernels; largest ratio "
            f"{table.ratio.max():.2f}",
            judge(within == len(table), table.ratio.max() < 1),
            "Holds if no ratio exceeds our alpha, the Dobrushin coefficient; partly if none is 1.",
        ),
        Claim(
            "tree-likelihood",
            "Lemma 4",
            "The true parent has the greatest expected log-likelihood.",
            "proved",
            f"for {(table.margin > 0).sum()} of {len(table)} kernels; smallest margin "
            f"{table.margin.min():.3f} nats",
            judge(table.margin.min() > 0),
            "Holds if the margin is positive at every position.",
        ),
        Claim(
            "tree-concentration",
            "Theorem 2",
            "Attention concentrates on the true parent as L grows.",
            "limit 1",
            f"weight {weight['mean'].iloc[0]:.2f} at L = {weight.index[0]}, "
            f"{weight['mean'].iloc[-1]:.4f} at L = {weight.index[-1]}",
            judge(
                weight["min"].iloc[-1] > 0.99,
                weight["mean"].is_monotonic_increasing and weight["mean"].iloc[-1] > 0.5,
                testable=weight.index[-1] >= 200,
            ),
            "Holds if the mean weight at the largest L exceeds 0.99 for every kernel, and partly "
            "if it rises to above one half.",
        ),
    ]
    tables = {"dominance": table, "concentration": attention}
    return Findings(claims, tables, {"information": _figure(table, attention)})


def _dominance(settings: InformationSettings, seed: int) -> dict[str, float]:
    """The closest rival to a true parent, over one random tree."""
    task = markov_task(seed, settings.states)
    [parents] = random_trees(np.random.default_rng([seed, 3]), 1, settings.length)
    joint = task.joint(parents)
    child, rival = np.tril_indices(settings.length, k=-1)
    child, rival = (index[rival != parents[child]] for index in (child, rival))
    information = mutual_information(joint)
    likelihood = (joint * np.log(task.kernel)).sum(axis=(-2, -1))
    return {
        "seed": seed,
        "ratio": (information[child, rival] / information[child, parents[child]]).max(),
        "alpha": contraction(task),
        "margin": (likelihood[child, parents[child]] - likelihood[child, rival]).min(),
    }


def _concentration(settings: InformationSettings) -> pd.DataFrame:
    rows = []
    for seed in range(settings.seed, settings.seed + settings.attention_kernels):
        task = markov_task(seed, settings.states)
        for examples in sorted(set(settings.examples)):
            test = held_out(task, seed, settings.tests, examples, settings.length)
            model = constructed(task, examples, settings.length)
            attention = np.asarray(run_contexts(model, test.examples, test.queries)[0])
            on_parent = np.take_along_axis(attention, test.parents[:, 1:, None], axis=-1)
            rows.append((seed, examples, float(on_parent.mean())))
    return pd.DataFrame(rows, columns=["seed", "examples", "weight"])


def _figure(table: pd.DataFrame, attention: pd.DataFrame) -> Figure:
    figure, (ratios, margins, weights) = panels(3, width=3.2)
    ratios.axline((0, 0), slope=1, color=GREY, linewidth=0.8)
    ratios.plot(table.alpha, table.ratio, "o", markersize=2)
    ratios.set(title="Lemma 3: best rival's information", xlim=(0, 1), ylim=(0, 1))
    ratios.set(xlabel="Bound", ylabel="Share of the parent's")
    margins.hist(table.margin, bins=30, range=(min(0, table.margin.min()), table.margin.max()))
    margins.set(title="Lemma 4: the parent's lead", xlabel="Nats an example", ylabel="Kernels")
    for _, part in attention.groupby("seed"):
        weights.semilogx(part.examples, part.weight, color="C0", linewidth=0.8)
    weights.set(title="Theorem 2, a line for each kernel", xlabel="Examples, L")
    weights.set_ylabel("Attention on the true parent")
    weights.xaxis.set_major_formatter("{x:g}")
    return figure


STUDY = Study(
    "tree-information",
    "The true parent has the most mutual information, and attention concentrates on it.",
    InformationSettings(),
    InformationSettings(
        kernels=10_000, attention_kernels=50, tests=500, examples=(1, 4, 16, 64, 256, 512)
    ),
    run,
)
