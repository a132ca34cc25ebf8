"""The estimators beside gradient boosting, against the length of the context.

    python -m benchmarks.prediction [kl] [curves] [--graphs 10] [--data FOLDER]

`kl` measures the distance from the exact P(Y | MB, e) on the paper's task. `curves` measures log
loss, or squared error as a share of the target's variance, on new rows of the training batches
("seen") and of other environments ("unseen"). Our estimators run their own discovery. The settings
were tuned on seeds below 1,000, and these graphs start at seed 6,000.
"""

import argparse
import time
import warnings
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.figure import Figure
from scipy.special import rel_entr
from sklearn.base import clone
from sklearn.ensemble import HistGradientBoostingClassifier, HistGradientBoostingRegressor

from firstcause.prediction.estimators import InContextClassifier, InContextRegressor
from firstcause.simulation.exact import conditionals
from firstcause.simulation.generate import simulate

_FIRST_SEED = 6000
_RESULTS = Path(__file__).parent / "results" / "prediction"
_LENGTHS = (5, 20, 50, 200)
_BATCHES_SCORED = 2
_TREE_SIZES = (4, 16)
_CONTEXT_WEIGHTS = (1, 5)
_OURS, _OUR_PARENTS = "firstcause", "firstcause, no context"
_POOLED, _PARENTS, _REFITTED = "pooled boosting", "boosting, true parents", "boosting, refitted"


@dataclass(frozen=True)
class Task:
    """Frames with the columns `batch` and `Y`; categories are codes, typed in `categorical`."""

    family: str
    training: pd.DataFrame
    seen: pd.DataFrame
    unseen: pd.DataFrame
    parents: list[str]
    categorical: bool


def coded(frame: pd.DataFrame) -> pd.DataFrame:
    return frame.apply(lambda column: column.cat.codes if column.dtype == "category" else column)


def simulated(family: str, graphs: int, **settings: Any) -> Iterator[Task]:
    for seed in range(_FIRST_SEED, _FIRST_SEED + graphs):
        world = simulate(seed=seed, **settings)
        frames = (coded(s.frame) for s in (world, world.new_rows(), world.new_environments(10)))
        yield Task(family, *frames, list(world.truth.parents), "kind" not in settings)


def measured(folder: Path, batch: str, categorical: bool) -> Iterator[Task]:
    """For each column with parents, two conditions are held out, and 40% of the others' rows."""
    frame = pd.read_csv(folder / "measurements.csv").rename(columns={batch: "batch"})
    if categorical:
        frame = coded(frame.astype("category"))
    edges = pd.read_csv(folder / "edges.csv").to_numpy().tolist()
    rng = np.random.default_rng(_FIRST_SEED)
    for target in sorted({effect for _, effect in edges}):
        rows = frame.rename(columns={target: "Y"}).sample(frac=1, random_state=rng)
        unseen = rows["batch"].isin(rng.choice(rows["batch"].unique(), 2, replace=False))
        later = rng.random(len(rows)) < 0.4
        parts = rows[~unseen & ~later], rows[~unseen & later], rows[unseen]
        yield Task(folder.name, *parts, [c for c, e in edges if e == target], categorical)


def loss(model: Any, X: pd.DataFrame, y: pd.Series, task: Task, **context: Any) -> float:
    if not task.categorical:
        return float(np.mean((model.predict(X, **context) - y) ** 2) / task.training["Y"].var())
    chosen = model.predict_proba(X, **context) * (model.classes_ == y.to_numpy()[:, None])
    return float(-np.log(np.maximum(chosen.sum(axis=1), 1e-6)).mean())


def boost(task: Task, X: pd.DataFrame) -> Any:
    """The tree size and number of rounds that do best on a validation split, then all rows."""
    kind = HistGradientBoostingClassifier if task.categorical else HistGradientBoostingRegressor
    typed = {"categorical_features": list(X) if task.categorical else None, "random_state": 0}
    tried = [
        kind(max_leaf_nodes=size, learning_rate=0.2, max_iter=300, early_stopping=True, **typed)
        for size in _TREE_SIZES
    ]
    y = task.training["Y"]
    best = max((model.fit(X, y) for model in tried), key=lambda m: m.validation_score_.max())
    rounds = max(int(best.validation_score_.argmax()), 1)
    return clone(best).set_params(early_stopping=False, max_iter=rounds).fit(X, y)


def run_task(task: Task) -> Iterator[dict[str, Any]]:
    """Refitting is slow, so the peers are compared on two batches. Ours is scored on all."""
    X, y = task.training.drop(columns=["batch", "Y"]), task.training["Y"]
    ours = InContextClassifier(categorical=list(X)) if task.categorical else InContextRegressor()
    ours.fit(X, y, batch=task.training["batch"])
    pooled, on_parents = boost(task, X), boost(task, X[task.parents])
    for setting, frame in (("seen", task.seen), ("unseen", task.unseen)):
        for place, (_, rows) in enumerate(frame.groupby("batch", sort=False)):
            X_new, y_new = rows[list(X)], rows["Y"]
            last = min(max(_LENGTHS), len(rows) - 30)
            asked, truth = X_new.iloc[last:], y_new.iloc[last:]
            losses = {_OUR_PARENTS: loss(ours, asked, truth, task)}
            if place < _BATCHES_SCORED:
                losses[_POOLED] = loss(pooled, asked, truth, task)
                losses[_PARENTS] = loss(on_parents, asked[task.parents], truth, task)
            for length in _LENGTHS:
                known, answers = X_new.iloc[: min(length, last)], y_new.iloc[: min(length, last)]
                losses[_OURS] = loss(ours, asked, truth, task, context=(known, answers))
                # A flag lets the trees treat the context apart from the training rows.
                joined = pd.concat([X.assign(new=0), known.assign(new=1)])
                for weight in _CONTEXT_WEIGHTS if place < _BATCHES_SCORED else ():
                    weights = np.where(joined["new"], weight, 1) if weight > 1 else None
                    refitted = clone(pooled).fit(joined, pd.concat([y, answers]), weights)
                    losses[f"{_REFITTED} {weight}"] = loss(
                        refitted, asked.assign(new=1), truth, task
                    )
                yield {"family": task.family, "setting": setting, "context": length, **losses}


def curves(graphs: int, data: Path | None) -> None:
    tasks = [
        *simulated("the paper's task", graphs),
        *simulated("nonlinear", graphs, kind="nonlinear", shift_share=0.5),
    ]
    if data:
        tasks += measured(data / "sachs", "condition", categorical=True)
        tasks += measured(data / "light-tunnel", "environment", categorical=False)
    scores = pd.DataFrame(
        {"task": number, **row} for number, task in enumerate(tasks) for row in run_task(task)
    )
    scores.to_csv(_RESULTS / "curves.csv", index=False)
    keys = ["family", "setting", "context"]
    means = scores.dropna().drop(columns="task").groupby(keys, sort=False).mean()
    # The refitted peer gets whichever weight for the context does best on the test rows.
    refits = [f"{_REFITTED} {weight}" for weight in _CONTEXT_WEIGHTS]
    means = means.assign(**{_REFITTED: means[refits].min(axis=1)}).drop(columns=refits)
    print(means.round(3).to_string())
    scores["change"] = scores[_OURS] - scores[_OUR_PARENTS]
    change = scores.groupby(keys, sort=False)["change"].mean().unstack()
    print(f"\nChange in our loss from using the context, on all batches:\n{change.round(4)}")
    draw(means).savefig(_RESULTS / "prediction.png", dpi=80)


def draw(means: pd.DataFrame) -> Figure:
    families = means.index.unique("family")
    figure = Figure(figsize=(3 * len(families), 5.6), layout="constrained")
    axes = figure.subplots(2, len(families), sharex=True, squeeze=False)
    styles = {_OURS: "o-", _OUR_PARENTS: "--", _POOLED: ":", _PARENTS: "-.", _REFITTED: "s-"}
    for (row, column), panel in np.ndenumerate(axes):
        family, setting = families[column], ("seen", "unseen")[row]
        part = means.xs(family).xs(setting)
        for method, style in styles.items():
            panel.semilogx(part.index, part[method], style, label=method, markersize=4)
        is_numeric = family in ("nonlinear", "light-tunnel")
        panel.set_ylabel("squared error / variance" if is_numeric else "log loss")
        panel.set(title=f"{family}, {setting}", xlabel="context rows" if row else "")
        panel.set_xticks(_LENGTHS, map(str, _LENGTHS))
    figure.legend(*axes[0, 0].get_legend_handles_labels(), loc="outside lower center", ncols=5)
    return figure


def divergence(graphs: int) -> None:
    """100,000 training rows, and 50 contexts of 50 rows for each graph."""
    found = []
    for seed in range(_FIRST_SEED, _FIRST_SEED + graphs):
        world = simulate(seed=seed, rows=20_000)
        X = world.frame.drop(columns=["batch", "Y"])
        began = time.process_time()
        model = InContextClassifier().fit(X, world.frame["Y"], batch=world.frame["batch"])
        seconds = time.process_time() - began
        exact, fresh = conditionals(world.model), world.new_rows(2500).frame
        distances = []
        for first in range(0, len(fresh), 250):
            known, rows = fresh[first : first + 50], fresh[first + 50 : first + 250]
            at = tuple(coded(rows.drop(columns="Y")).to_numpy().T)
            pairs = (
                (exact.given_boundary, model.predict_proba(rows, context=(known, known["Y"]))),
                (exact.given_parents, model.predict_proba(rows)),
                (exact.given_boundary, exact.given_parents[at]),
            )
            distances.append([rel_entr(p[at], q).sum(axis=1).mean() for p, q in pairs])
        found.append([*np.mean(distances, axis=0), seconds])
    columns = ["to P(Y|MB,e)", "no context, to P(Y|Pa)", "P(Y|Pa) to P(Y|MB,e)", "CPU s to fit"]
    table = pd.DataFrame(found, columns=columns)
    table.to_csv(_RESULTS / "kl.csv", index=False)
    print(table.agg(["mean", "std", "max"]).round(4).to_string())


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="*", metavar="kl|curves")
    parser.add_argument("--graphs", type=int, default=10)
    parser.add_argument("--data", type=Path, help="the folder of public data")
    options = parser.parse_args()
    parts = set(options.parts or ["kl", "curves"])
    if unknown := parts - {"kl", "curves"}:
        parser.error(f"there is no part {min(unknown)!r}")
    _RESULTS.mkdir(parents=True, exist_ok=True)
    warnings.simplefilter("ignore", UserWarning)
    if "kl" in parts:
        divergence(options.graphs)
    if "curves" in parts:
        curves(options.graphs, options.data)


if __name__ == "__main__":
    main()
