"""The estimators beside gradient boosting and regression, against the length of the context.

    python -m benchmarks.prediction [kl] [curves] [heart] [flights] [--graphs 10] [--data FOLDER]

`kl` measures the distance from the exact P(Y | MB, e) on the paper's task. `curves` measures log
loss, or squared error as a share of the target's variance, on new rows of the training batches
("seen") and of other environments ("unseen"). `heart` leaves out each hospital in turn, and
`flights` each airport, where it also measures how often intervals hold. Our estimators run their
own discovery. The settings were tuned on seeds below 1,000, and these graphs and splits start at
seed 6,000. The peers' losses are kept in the results folder, and reused.
"""

import argparse
import time
import warnings
from collections import ChainMap
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from joblib import Memory
from matplotlib.figure import Figure
from scipy.special import rel_entr
from sklearn.base import clone
from sklearn.compose import make_column_transformer
from sklearn.ensemble import HistGradientBoostingClassifier, HistGradientBoostingRegressor
from sklearn.impute import SimpleImputer
from sklearn.linear_model import LogisticRegression, RidgeCV
from sklearn.metrics import roc_auc_score
from sklearn.model_selection import GridSearchCV, KFold
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder, StandardScaler

from firstcause.api.estimators import InContextClassifier, InContextRegressor
from firstcause.simulation.exact import conditionals
from firstcause.simulation.generate import simulate

_FIRST_SEED = 6000
_RESULTS = Path(__file__).parent / "results" / "prediction"
_LENGTHS = (5, 20, 50, 200)
_BATCHES_SCORED = 2
_OUR_BATCHES = 5
_TREE_SIZES = (4, 16)
_CONTEXT_WEIGHTS = (1, 5)
_OURS, _OUR_PARENTS = "firstcause", "firstcause, no context"
_POOLED, _PARENTS, _REFITTED = "pooled boosting", "boosting, true parents", "boosting, refitted"
_LINEAR, _LINEAR_MOVED, _POOLED_MOVED = "linear", "linear + mean error", "boosting + mean error"
_HEART_CODES = ["cp", "restecg", "slope", "thal"]
_HEART_ROWS, _HEART_DRAWS = 30, 10
_FLIGHT_DRAWS = 20

Forecaster = Callable[[pd.DataFrame, pd.DataFrame], dict[str, np.ndarray]]
"""From a context and rows to predict, each of some methods' forecast."""


@dataclass(frozen=True)
class Task:
    """Frames with the columns `batch` and `Y`. The columns in `codes` are categories."""

    family: str
    training: pd.DataFrame
    seen: pd.DataFrame
    unseen: pd.DataFrame
    parents: list[str]
    categorical: bool
    """Whether `Y` is."""
    codes: list[str] | None = None

    @property
    def X(self) -> pd.DataFrame:
        return self.training.drop(columns=["batch", "Y"])

    @property
    def categories(self) -> list[str]:
        return self.codes or (list(self.X) if self.categorical else [])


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


def forecast(model: Any, rows: pd.DataFrame, **context: Any) -> np.ndarray:
    """Class probabilities, or one column of means."""
    X = rows[list(model.feature_names_in_)]
    if hasattr(model, "classes_"):
        return model.predict_proba(X, **context)
    return model.predict(X, **context)[:, None]


def one_hot(task: Task, rows: pd.DataFrame) -> np.ndarray:
    return np.unique(task.training["Y"]) == rows[["Y"]].to_numpy()


def loss(task: Task, predicted: np.ndarray, rows: pd.DataFrame) -> float:
    if not task.categorical:
        return float(np.mean((predicted[:, 0] - rows["Y"]) ** 2) / task.training["Y"].var())
    return float(-np.log(np.maximum((predicted * one_hot(task, rows)).sum(axis=1), 1e-6)).mean())


def moved(task: Task, model: Any, known: pd.DataFrame, rows: pd.DataFrame) -> np.ndarray:
    """The forecast plus the context's mean error. Classes are reweighted, with one count added to
    each, until the context's expected counts are its true ones."""
    on_known, on_rows = forecast(model, known), forecast(model, rows)
    if not task.categorical:
        return on_rows + np.mean(known["Y"] - on_known[:, 0])
    counts, weights = one_hot(task, known).sum(axis=0), np.ones(on_known.shape[1])

    def reweighted(chances: np.ndarray) -> np.ndarray:
        return chances * weights / (chances @ weights)[:, None]

    for _ in range(50):
        # The added counts are rows for which the model held all classes equally likely.
        expected = reweighted(on_known).sum(axis=0) + len(weights) * weights / weights.sum()
        weights *= (counts + 1) / expected
    return reweighted(on_rows)


def regress(task: Task) -> Any:
    """Ridge or logistic regression on one-hot categories, with its penalty cross-validated."""
    encoder = make_column_transformer(
        (OneHotEncoder(handle_unknown="ignore", sparse_output=False), task.categories),
        remainder=make_pipeline(SimpleImputer(), StandardScaler()),
    )
    logistic = GridSearchCV(
        LogisticRegression(max_iter=1000),
        {"C": [0.03, 0.3, 3]},
        scoring="neg_log_loss",
        cv=KFold(3, shuffle=True, random_state=0),
    )
    model = logistic if task.categorical else RidgeCV()
    return make_pipeline(encoder, model).fit(task.X, task.training["Y"])


def boost(task: Task, X: pd.DataFrame) -> Any:
    """The tree size and number of rounds that do best on a validation split, then all rows."""
    kind = HistGradientBoostingClassifier if task.categorical else HistGradientBoostingRegressor
    codes = [name for name in task.categories if name in X]
    typed = {"categorical_features": codes or None, "random_state": 0}
    tried = [
        kind(max_leaf_nodes=size, learning_rate=0.2, max_iter=300, early_stopping=True, **typed)
        for size in _TREE_SIZES
    ]
    y = task.training["Y"]
    best = max((model.fit(X, y) for model in tried), key=lambda m: m.validation_score_.max())
    rounds = max(int(best.validation_score_.argmax()), 1)
    return clone(best).set_params(early_stopping=False, max_iter=rounds).fit(X, y)


def peers(task: Task) -> Forecaster:
    linear, pooled = regress(task), boost(task, task.X)
    fixed = {_LINEAR: linear, _POOLED: pooled}
    if task.parents:
        fixed[_PARENTS] = boost(task, task.X[task.parents])

    def forecasts(known: pd.DataFrame, rows: pd.DataFrame) -> dict[str, np.ndarray]:
        found = {name: forecast(model, rows) for name, model in fixed.items()}
        found[_LINEAR_MOVED] = moved(task, linear, known, rows)
        found[_POOLED_MOVED] = moved(task, pooled, known, rows)
        # A flag lets the trees treat the context apart from the training rows.
        joined = pd.concat([task.training.assign(new=0), known.assign(new=1)])
        for weight in _CONTEXT_WEIGHTS:
            weights = np.where(joined["new"], weight, 1) if weight > 1 else None
            refitted = clone(pooled).fit(joined[[*task.X, "new"]], joined["Y"], weights)
            found[f"{_REFITTED} {weight}"] = forecast(refitted, rows.assign(new=1))
        return found

    return forecasts


def ours(task: Task) -> Forecaster:
    kind = InContextClassifier if task.categorical else InContextRegressor
    model = kind(categorical=task.categories)
    model.fit(task.X, task.training["Y"], batch=task.training["batch"])
    return lambda known, rows: {
        _OURS: forecast(model, rows, context=(known, known["Y"])),
        _OUR_PARENTS: forecast(model, rows),
    }


def run_task(task: Task, fit: Callable[[Task], Forecaster], batches: int | None) -> pd.DataFrame:
    """The losses on the first `batches` of each setting."""
    forecasts, losses = fit(task), {}
    for setting, frame in (("seen", task.seen), ("unseen", task.unseen)):
        for index, (_, rows) in enumerate(list(frame.groupby("batch", sort=False))[:batches]):
            last = min(max(_LENGTHS), len(rows) - 30)
            for length in _LENGTHS:
                found = forecasts(rows[: min(length, last)], rows[last:])
                losses[task.family, setting, length, index] = {
                    name: loss(task, predicted, rows[last:]) for name, predicted in found.items()
                }
    return pd.DataFrame(losses).T.rename_axis(["family", "setting", "context", "batch"])


def best_refit(means: pd.DataFrame, pick: str = "min") -> pd.DataFrame:
    """The refitted peer gets whichever weight for the context does best on the test rows."""
    refits = [f"{_REFITTED} {weight}" for weight in _CONTEXT_WEIGHTS]
    return means.assign(**{_REFITTED: means[refits].agg(pick, axis=1)}).drop(columns=refits)


def heart(data: Path) -> None:
    """Disease is `num` above 0. A hospital's rows are scored beside each of several contexts."""
    frame = pd.read_csv(data / "heart" / "four-sites.csv").rename(columns={"site": "batch"})
    frame["Y"] = (frame.pop("num") > 0).astype(int)
    scores = []
    for site, rows in frame.groupby("batch"):
        task = Task("heart", frame.drop(rows.index), rows[:0], rows, [], True, _HEART_CODES)
        methods = ours(task), peers(task)
        for seed in range(_FIRST_SEED, _FIRST_SEED + _HEART_DRAWS):
            known = rows.sample(_HEART_ROWS, random_state=seed)
            asked = rows.drop(known.index)
            for name, chances in ChainMap(*(each(known, asked) for each in methods)).items():
                scores.append(("AUC", site, name, roc_auc_score(asked["Y"], chances[:, 1])))
                scores.append(("log loss", site, name, loss(task, chances, asked)))
    table = pd.DataFrame(scores, columns=["measure", "site", "method", "value"])
    table.to_csv(_RESULTS / "heart.csv", index=False)
    for measure, part in table.groupby("measure"):
        means = part.pivot_table("value", "site", "method")
        # Only 8 of Switzerland's 123 patients are healthy.
        means.loc["three"], means.loc["all"] = means.drop("switzerland").mean(), means.mean()
        means = best_refit(means, "max" if measure == "AUC" else "min")
        print(f"\n{measure}\n{means.T.round(3).to_string()}")


def flights(data: Path) -> None:
    """Root mean squared errors without a context, and the share of rows within 95% intervals."""
    frame = pd.read_csv(data / "incidents" / "flights.csv")
    frame = frame.rename(columns={"origin": "batch", "arr_delay": "Y"})
    table: dict[Any, dict[str, float]] = {}
    for airport, rows in frame.groupby("batch"):
        task = Task("flights", frame.drop(rows.index), rows[:0], rows, [], False, ["carrier"])
        model = InContextRegressor().fit(task.X, task.training["Y"], batch=task.training["batch"])
        found = table[airport] = {
            name: np.sqrt(np.mean((forecast(each, rows)[:, 0] - rows["Y"]) ** 2))
            for name, each in ((_OUR_PARENTS, model), (_LINEAR, regress(task)))
        }
        for length in (0, *_LENGTHS):
            held = []
            for seed in range(_FIRST_SEED, _FIRST_SEED + (_FLIGHT_DRAWS if length else 1)):
                shuffled = rows.sample(frac=1, random_state=seed)
                known, asked = shuffled[:length], shuffled[length:]
                low, high = model.predict_interval(asked, (known, known["Y"])).T
                held.append(asked["Y"].between(low, high).mean())
            found[f"within the interval, {length} context rows"] = float(np.mean(held))
    pd.DataFrame(table).to_csv(_RESULTS / "flights.csv")
    print(pd.DataFrame(table).round(3).to_string())


def curves(graphs: int, data: Path | None) -> None:
    tasks = [
        *simulated("the paper's task", graphs),
        *simulated("nonlinear", graphs, kind="nonlinear", shift_share=0.5),
    ]
    if data:
        tasks += measured(data / "sachs", "condition", categorical=True)
        tasks += measured(data / "light-tunnel", "environment", categorical=False)
    # Refitting is slow, so the peers are compared on a few batches. Ours is scored on more.
    kept = Memory(_RESULTS / "peers", verbose=0).cache(run_task)
    scores = pd.concat(
        run_task(task, ours, _OUR_BATCHES).join(kept(task, peers, _BATCHES_SCORED))
        for task in tasks
    )
    scores.to_csv(_RESULTS / "curves.csv")
    keys = ["family", "setting", "context"]
    means = best_refit(scores.dropna().groupby(keys, sort=False).mean())
    print(means.round(3).to_string())
    scores["change"] = scores[_OURS] - scores[_OUR_PARENTS]
    change = scores.groupby(keys, sort=False)["change"].mean().unstack()
    print(f"\nChange in our loss from using the context, on all our batches:\n{change.round(4)}")
    draw(means).savefig(_RESULTS / "prediction.png", dpi=80)


def draw(means: pd.DataFrame) -> Figure:
    families = means.index.unique("family")
    figure = Figure(figsize=(3 * len(families), 5.6), layout="constrained")
    axes = figure.subplots(2, len(families), sharex=True, squeeze=False)
    styles = {_OURS: "o-", _OUR_PARENTS: "--", _POOLED: ":", _REFITTED: "s-"}
    styles |= {_POOLED_MOVED: "^-", _LINEAR_MOVED: "v-"}
    for (row, column), panel in np.ndenumerate(axes):
        family, setting = families[column], ("seen", "unseen")[row]
        part = means.xs(family).xs(setting)
        for method, style in styles.items():
            panel.semilogx(part.index, part[method], style, label=method, markersize=4)
        is_numeric = family in ("nonlinear", "light-tunnel")
        panel.set_ylabel("squared error / variance" if is_numeric else "log loss")
        panel.set(title=f"{family}, {setting}", xlabel="context rows" if row else "")
        panel.set_xticks(_LENGTHS, map(str, _LENGTHS))
    figure.legend(*axes[0, 0].get_legend_handles_labels(), loc="outside lower center", ncols=6)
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
    parser.add_argument("parts", nargs="*", metavar="kl|curves|heart|flights")
    parser.add_argument("--graphs", type=int, default=10)
    parser.add_argument("--data", type=Path, help="the folder of public data")
    options = parser.parse_args()
    on_data = {"heart": heart, "flights": flights}
    parts = set(options.parts or ["kl", "curves", *(on_data if options.data else ())])
    if unknown := parts - {"kl", "curves", *on_data}:
        parser.error(f"there is no part {min(unknown)!r}")
    if parts & on_data.keys() and not options.data:
        parser.error("heart and flights need --data")
    _RESULTS.mkdir(parents=True, exist_ok=True)
    warnings.simplefilter("ignore", UserWarning)
    if "kl" in parts:
        divergence(options.graphs)
    if "curves" in parts:
        curves(options.graphs, options.data)
    for name in sorted(parts & on_data.keys()):
        on_data[name](options.data)


if __name__ == "__main__":
    main()
