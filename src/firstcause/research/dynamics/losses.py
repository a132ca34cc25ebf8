"""Figure 3: the training loss beside the reference losses of Eqs. 22 to 26."""

import numpy as np
import pandas as pd
from matplotlib.figure import Figure

from firstcause.research.dynamics.flat_runs import FlatRun
from firstcause.research.dynamics.pairs import ARMS, by_arm, by_seed, paired_runs
from firstcause.research.dynamics.problem import set_exam
from firstcause.research.dynamics.rules import BY_SEEDS, BY_SEEDS_WHEN_FULL, by_seeds, count
from firstcause.research.dynamics.settings import Paired
from firstcause.research.store import Store
from firstcause.research.study import Claim, Findings
from firstcause.research.style import BLUE, GREEN, INK, ORANGE, RED, panels

_TOLERANCE = 0.02
_POINTS = 150
_REFERENCE_PROMPTS = 50_000
_LINES = {
    "Loss CIP": ("Eq. 23, P(Y | Pa) on sampled Y", RED, "-"),
    "exp CIP": ("Eq. 24, H(Y | Pa)", INK, ":"),
    "exp min CIP": ("Eq. 26, pooled P(Y | X)", ORANGE, "--"),
    "min CIP": ("Eq. 25, H(Y | X, e)", GREEN, "--"),
}


def losses(settings: Paired, store: Store) -> Findings:
    positioned, plain = paired_runs(settings, store)
    references = by_seed(positioned, _references)
    last, last_plain = (
        np.array([_mean_loss(r, 1.0) for r in runs]) for runs in (positioned, plain)
    )
    paired = slice(len(plain))
    lower = last[paired] < last_plain
    excess = last - references["exp min CIP"].to_numpy()
    late_gain = np.array([_mean_loss(run, 0.5) for run in plain]) - last_plain
    above_parents = last_plain - references["exp CIP"].to_numpy()[paired]
    stuck = (above_parents > _TOLERANCE) & (late_gain < _TOLERANCE)
    final = "The final loss is the mean over the last tenth of training."
    claims = [
        Claim(
            "lower-loss",
            "Figure 3",
            "With positional embeddings the final training loss is lower.",
            "shown for one run",
            f"{count(lower)}; mean {last[paired].mean():.3f} against {last_plain.mean():.3f}",
            by_seeds(lower, conclusive=settings.complete),
            f"{final} {BY_SEEDS_WHEN_FULL}",
        ),
        Claim(
            "approaches-reference",
            "Section 3.1, Figure 3a",
            "That loss approaches the cross-entropy of the true P(Y | X).",
            "shown for one run",
            f"{count(excess <= _TOLERANCE)}; on average {excess.mean():+.3f} from Eq. 26 and "
            f"{(last - references['min CIP']).mean():+.3f} from Eq. 25",
            by_seeds(excess <= _TOLERANCE, conclusive=settings.complete),
            f"{final} It is at most {_TOLERANCE} above Eq. 26. {BY_SEEDS_WHEN_FULL}",
        ),
        Claim(
            "plateau",
            "Section 3.1, Figure 3b",
            "Without them the loss soon levels off at a high value.",
            "shown for one run",
            f"{count(stuck)}; on average it ends {above_parents.mean():+.3f} from Eq. 24 and falls "
            f"by {late_gain.mean():.3f} in the second half",
            by_seeds(stuck) if settings.complete else "untested",
            f"{final} It is over {_TOLERANCE} above Eq. 24, and within {_TOLERANCE} of its value "
            f"halfway. {BY_SEEDS} Short of 30,000 steps it is untested.",
        ),
    ]
    tables = {"losses": by_arm(positioned, plain, _smoothed), "references": references}
    figure = _figure(positioned[0], plain[0], references.iloc[0])
    return Findings(claims, tables, {"losses": figure}, [*positioned, *plain])


def _references(run: FlatRun) -> pd.DataFrame:
    model = run.problem.simulation().model
    exam = set_exam(model, _REFERENCE_PROMPTS, 1, 1, run.problem.seed)
    return pd.DataFrame([exam.reference_losses()])


def _mean_loss(run: FlatRun, share: float) -> float:
    """Over the tenth of training that ends `share` of the way through."""
    end = max(1, round(share * len(run.losses)))
    return float(run.losses[:end][-max(1, len(run.losses) // 10) :].mean())


def _smoothed(run: FlatRun) -> pd.DataFrame:
    """Eq. 22, averaged over equal stretches of steps."""
    stretches = np.array_split(np.arange(len(run.losses)), min(_POINTS, len(run.losses)))
    rows = [(steps[-1] + 1, run.losses[steps].mean()) for steps in stretches]
    return pd.DataFrame(rows, columns=["step", "loss"])


def _figure(positioned: FlatRun, plain: FlatRun, references: "pd.Series[float]") -> Figure:
    figure, axes = panels(2, width=4.3, height=3.5, sharey=True)
    for panel, arm, run in zip(axes, ARMS, (positioned, plain), strict=True):
        curve = _smoothed(run)
        panel.plot(curve["step"], curve["loss"], color=BLUE, label="Loss: Eq. 22, the model")
        for name, (meaning, colour, dashes) in _LINES.items():
            label = f"{name}: {meaning}"
            panel.axhline(references[name], color=colour, linestyle=dashes, label=label, zorder=1)
        panel.set(title=f"{arm.capitalize()}, seed {run.problem.seed}", xlabel="training step")
    axes[0].set_ylabel("cross-entropy (nats)")
    figure.legend(*axes[0].get_legend_handles_labels(), loc="outside lower center", ncols=3)
    return figure
