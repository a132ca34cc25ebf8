"""Theorem 1: the constructed transformer computes Bayesian model averaging."""

from dataclasses import dataclass

import numpy as np
import pandas as pd
from matplotlib.figure import Figure
from scipy.special import rel_entr

from firstcause.models.disentangled_training import run_contexts
from firstcause.research.store import Store
from firstcause.research.study import Claim, Findings, Study, judge
from firstcause.research.style import panels
from firstcause.research.trees.runs import Sizes, constructed, held_out, markov_task
from firstcause.simulation.sequences import log_posterior


@dataclass(frozen=True, kw_only=True)
class ConstructionSettings(Sizes):
    examples: tuple[int, ...] = (1, 4, 16, 64, 256)
    betas: tuple[float, ...] = (0.0, 2.0, 4.0, 6.0, 8.0, 12.0, 16.0, 20.0, 24.0)
    tests: int = 300


def run(settings: ConstructionSettings, store: Store) -> Findings:
    task = markov_task(settings.seed, settings.states)
    rows = []
    for examples in sorted(set(settings.examples)):
        test = held_out(task, settings.seed, settings.tests, examples, settings.length)
        posterior = np.exp(log_posterior(task.scores(test.examples)))
        truth = task.expected(test.query_parents().astype(np.float64))
        for beta in sorted(set(settings.betas)):
            model = constructed(task, examples, settings.length, beta)
            attention, law = map(np.asarray, run_contexts(model, test.examples, test.queries))
            law = law / law.sum(axis=-1, keepdims=True, dtype=np.float64)
            distance = np.abs(attention - posterior).sum(axis=-1) / 2
            rows.append((examples, beta, distance.mean(), rel_entr(truth, law).sum(-1).mean()))
    table = pd.DataFrame(rows, columns=["examples", "beta", "attention_distance", "prediction_kl"])

    sharpest, softest = (table[table.beta == beta] for beta in (table.beta.max(), table.beta.min()))
    distance, kl = sharpest.attention_distance.max(), sharpest.prediction_kl.to_numpy()
    sharp = max(settings.betas) >= 20
    claims = [
        Claim(
            "tree-construction-attention",
            "Theorem 1",
            "The constructed model's attention tends to the BMA posterior as beta grows.",
            "limit 0",
            f"total variation {softest.attention_distance.max():.2g} at beta = "
            f"{min(settings.betas):g}, {distance:.1e} at {max(settings.betas):g} (worst L)",
            judge(distance < 1e-4, distance < 1e-2, testable=sharp),
            "Holds if the mean total variation at the largest beta is below 1e-4 for every L.",
        ),
        Claim(
            "tree-construction-prediction",
            "Theorem 1",
            "Its prediction tends to the true conditional as beta and L grow.",
            "limit 0",
            f"KL {kl[0]:.2g} at L = {min(settings.examples)}, {kl[-1]:.1e} at "
            f"L = {max(settings.examples)}",
            judge(
                kl[-1] < 1e-3, kl[-1] < kl[0] / 10, testable=sharp and max(settings.examples) > 99
            ),
            "Holds if KL at the largest beta and L is below 0.001 nats.",
        ),
    ]
    return Findings(claims, {"convergence": table}, {"convergence": _figure(table)})


def _figure(table: pd.DataFrame) -> Figure:
    figure, (left, right) = panels(2)
    for examples, part in table.groupby("examples"):
        for axes, column in ((left, "attention_distance"), (right, "prediction_kl")):
            shown = part[column].clip(lower=1e-8)
            axes.semilogy(part.beta, shown, "o-", markersize=3, label=f"L = {examples}")
    left.set(title="Attention against the BMA posterior", xlabel="β", ylabel="Total variation")
    right.set(title="Prediction against the true conditional", xlabel="β", ylabel="KL (nats)")
    right.legend()
    return figure


STUDY = Study(
    "tree-construction",
    "The constructed transformer converges to Bayesian model averaging.",
    ConstructionSettings(),
    ConstructionSettings(tests=3000),
    run,
)
