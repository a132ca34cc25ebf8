"""Section 3.3: Algorithm 1's F1, and the two divergences, over random graphs."""

from dataclasses import dataclass, replace

import numpy as np
import pandas as pd
from matplotlib.figure import Figure

from firstcause.dynamics.reading import read_norms
from firstcause.research.dynamics.flat_runs import FlatRun, exam_for, flat_runs
from firstcause.research.dynamics.problem import CausalProblem
from firstcause.research.dynamics.row_runs import RowTask, f1_score, row_f1, row_kls
from firstcause.research.dynamics.settings import Training
from firstcause.research.store import Store
from firstcause.research.study import Claim, Findings, judge
from firstcause.research.style import BLUE, GREY, INK, panels

_ROW, _FLAT, _STOCK = "row", "flat", "flat, neither change"
_BLIND = "pooled, no context"
_USUAL_SCALE = 0.02
_GOOD_F1, _FAIR_F1 = 0.90, 0.80
_GOOD_KL, _FAIR_KL = 0.048, 0.08
_MEASURES = {
    "f1": ("F1 of the parents", 0.93, 0.07),
    "kl_parents": ("Least KL from P(Y | Pa)", 0.04, 0.02),
    "kl_boundary": ("Last KL from P(Y | MB, e)", 0.04, 0.02),
}


@dataclass(frozen=True)
class Headline(Training):
    """The flat model's parents are read after `reading_steps`, and the row model's from `rows`.

    KL is taken on the graphs whose target has a child: for the flat model on up to `flat_kl_graphs`
    after `steps`, and for the row model after `row_steps` on `kl_rows`. `ablations` also undoes
    our two changes to the flat model one at a time.
    """

    decay: bool = True
    seed: int = 7000
    graphs: int = 25
    nodes: int = 6
    states: int = 3
    environments: int = 5
    shift_share: float = 1.0
    reading_steps: int = 450
    ablations: bool = True
    flat_kl_graphs: int = 25
    rows: int = 5000
    kl_rows: int = 100_000
    row_steps: int = 3000


def headline(settings: Headline, store: Store) -> Findings:
    shared = settings.states, settings.environments, settings.shift_share
    problems = [
        CausalProblem(settings.seed + offset, *shared, nodes=settings.nodes)
        for offset in range(settings.graphs)
    ]
    usual = replace(settings, token_scale=_USUAL_SCALE, position_scale=_USUAL_SCALE)
    variants = {_FLAT: settings, _STOCK: replace(usual, query_token=False)}
    if settings.ablations:
        variants["flat, no query token"] = replace(settings, query_token=False)
        variants["flat, usual start"] = usual
    with_child = [problem for problem in problems if problem.simulation().truth.children]
    rows: list[tuple[str, int, str, float]] = []
    trained: list[FlatRun] = []
    stage = "Training the row model"
    long = [RowTask(problem, settings.kl_rows, settings.row_steps) for problem in with_child]
    for problem, outcome in zip(
        [*problems, *with_child],
        store.map(row_f1, [RowTask(problem, settings.rows) for problem in problems], stage)
        + row_kls(store, long, settings.together, stage),
        strict=True,
    ):
        rows += [(_ROW, problem.seed, name, float(outcome[name])) for name in sorted(outcome)]
    for problem in problems:
        rows += [(_BLIND, problem.seed, *each) for each in _blind(problem, settings).items()]
    best = {}
    for name, variant in variants.items():
        short = flat_runs(
            store, problems, replace(variant, steps=settings.reading_steps), tested=False
        )
        rows += [(name, run.problem.seed, "f1", _f1(run)) for run in short]
        best[name] = _best_f1(short)
        if name in (_FLAT, _STOCK):
            for run in flat_runs(store, with_child[: settings.flat_kl_graphs], variant):
                rows.append((name, run.problem.seed, "kl_parents", run.tests["kl_parents"].min()))
                rows.append(
                    (name, run.problem.seed, "kl_boundary", run.tests["kl_boundary"].iloc[-1])
                )
                trained.append(run)

    table = pd.DataFrame(rows, columns=["model", "seed", "measure", "value"])
    table["has_child"] = table["seed"].isin([problem.seed for problem in with_child])
    summary = table.groupby(["model", "measure"], sort=False)["value"].agg(["mean", "std", "count"])
    claims = [
        *(_f1_claim(model, table, best) for model in (_ROW, _FLAT, _STOCK)),
        *(_kl_claim(model, table, settings) for model in (_ROW, _FLAT, _STOCK)),
    ]
    tables = {
        "graphs": table,
        "summary": summary.reset_index(),
        "best-reading": pd.DataFrame(best.items(), columns=["model", "f1_chosen_with_the_truth"]),
    }
    return Findings(claims, tables, {"headline": _figure(table)}, trained)


def _blind(problem: CausalProblem, training: Training) -> dict[str, float]:
    """The null model: it predicts the exact pooled P(Y | X), and names all that this depends on."""
    simulation = problem.simulation()
    exam, truth = exam_for(simulation.model, training, problem.seed), simulation.truth
    divergences = exam.divergences(exam.pooled)
    return {
        "f1": f1_score(truth.markov_boundary, truth.parents),
        "kl_parents": divergences["parents"],
        "kl_boundary": divergences["boundary"],
    }


def _f1(run: FlatRun) -> float:
    reading = read_norms(list(run.norms.columns), run.norms.index.to_numpy(), run.norms.to_numpy())
    return f1_score(reading.parents, run.truth.parents)


def _best_f1(runs: list[FlatRun]) -> float:
    """With the one window and share of the largest norm that suit these graphs best.

    It is optimistic, and shows whether a poor F1 is only the fault of the automatic reading.
    """
    norms = np.array([run.norms for run in runs])
    true = np.array([run.norms.columns.isin(run.truth.parents) for run in runs])[:, None]
    shares = np.linspace(0.1, 0.95, 18).reshape(-1, 1, 1, 1)
    found = norms > shares * norms.max(axis=-1, keepdims=True)
    f1 = 2 * (found & true).sum(axis=-1) / (found.sum(axis=-1) + true.sum(axis=-1))
    return float(f1.mean(axis=1).max())


def _described(model: str) -> tuple[str, str]:
    """A suffix for the claim's id, and the model in words."""
    if model == _STOCK:
        return "stock", "the flat model without our query token and start"
    return model, f"the {model} model"


def _values(table: pd.DataFrame, model: str, measure: str) -> "pd.Series[float]":
    chosen = table[(table["model"] == model) & (table["measure"] == measure)]
    return chosen.set_index("seed")["value"]


def _spread(values: "pd.Series[float]", digits: int) -> str:
    return f"{values.mean():.{digits}f} (sd {np.nan_to_num(values.std()):.{digits}f})"


def _f1_claim(model: str, table: pd.DataFrame, best: dict[str, float]) -> Claim:
    suffix, words = _described(model)
    f1, blind = _values(table, model, "f1"), _values(table, _BLIND, "f1").mean()
    measured = (
        f"F1 {_spread(f1, 2)} on {len(f1)} graphs; naming the whole boundary gives {blind:.2f}"
    )
    if model in best:
        measured += f"; {best[model]:.2f} with the window and threshold chosen from the truth"
    mean = f1.mean() if f1.mean() > blind else 0
    return Claim(
        f"f1-{suffix}",
        "Section 3.3",
        f"The embeddings that grow first are the parents' (Algorithm 1), on {words}.",
        "F1 0.93 (sd 0.07) on 25 graphs",
        measured,
        judge(mean >= _GOOD_F1, mean >= _FAIR_F1, testable=len(f1) >= Headline.graphs),
        f"The window and threshold come from the run. Holds at a mean F1 of {_GOOD_F1:.2f}, two of "
        f"the paper's standard errors below its mean, and partly at {_FAIR_F1:.2f}. It must also "
        f"beat naming the whole Markov boundary. It needs {Headline.graphs} graphs.",
    )


def _kl_claim(model: str, table: pd.DataFrame, settings: Headline) -> Claim:
    suffix, words = _described(model)
    hard, measures = table[table["has_child"]], ("kl_parents", "kl_boundary")
    ours = [_values(hard, model, measure) for measure in measures]
    blind = [_values(hard, _BLIND, measure) for measure in measures]
    null = [values[ours[0].index].mean() for values in blind]
    beats = all(own.mean() < other - 1e-4 for own, other in zip(ours, null, strict=True))
    worst = max(own.mean() for own in ours) if beats else np.inf
    measured = "not run at this size" if len(blind[0]) else "no target has a child"
    if len(ours[0]):
        measured = (
            f"KL {_spread(ours[0], 3)} and {_spread(ours[1], 3)} on {len(ours[0])} graphs whose "
            f"target has a child, where the pooled P(Y | X) has {null[0]:.3f} and {null[1]:.3f}"
        )
    all_graphs = settings.graphs >= Headline.graphs and len(ours[0]) == len(blind[0]) > 0
    complete = settings.row_steps >= Headline.row_steps if model == _ROW else settings.complete
    holds = worst <= _GOOD_KL
    return Claim(
        f"kl-{suffix}",
        "Section 3.3",
        f"P(Y | Pa) and P(Y | MB, e) are both estimated, by {words}.",
        "KL 0.04 (sd 0.02) on 25 graphs",
        measured,
        judge(holds, worst <= _FAIR_KL, testable=all_graphs and (holds or complete)),
        "Only graphs whose target has a child count, since elsewhere a context adds nothing. The "
        "first KL is the least during training, and the second the last. Both means must be below "
        f"those of the pooled P(Y | X). Holds if they are at most {_GOOD_KL}, two of the paper's "
        f"standard errors above its mean, and partly at {_FAIR_KL}. It is untested on fewer graphs "
        "than the full run's, and so is anything less than holding after fewer steps.",
    )


def _figure(table: pd.DataFrame) -> Figure:
    figure, axes = panels(3, width=3.4, height=3.0, sharey=True)
    models = list(table["model"].unique())
    for panel, (measure, (title, mean, deviation)) in zip(axes, _MEASURES.items(), strict=True):
        band = panel.axvspan(mean - deviation, mean + deviation, color=GREY, alpha=0.2, linewidth=0)
        for index, model in enumerate(models):
            shown = table if measure == "f1" else table[table["has_child"]]
            values = _values(shown, model, measure)
            if len(values):
                heights = index + np.linspace(-0.25, 0.25, len(values) + 2)[1:-1]
                dots = panel.scatter(values, heights, s=10, color=BLUE, alpha=0.6, linewidths=0)
                bar = panel.vlines(values.mean(), index - 0.35, index + 0.35, color=INK)
        panel.set(title=title, xlim=(-0.03 if measure == "f1" else 0, None))
        panel.locator_params(axis="x", nbins=5)
    axes[0].set_yticks(range(len(models)), models)
    axes[0].invert_yaxis()
    labels = ["one graph (for KL, with a child)", "our mean", "the paper's mean ± sd"]
    figure.legend([dots, bar, band], labels, loc="outside lower center", ncols=3)
    return figure
