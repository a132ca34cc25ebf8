"""The paper's studies, each at its short and its full size. The first six share their runs."""

from typing import Any

from firstcause.research.dynamics.embeddings import embeddings
from firstcause.research.dynamics.f1_map import Grid, f1_map
from firstcause.research.dynamics.gradients import gradients
from firstcause.research.dynamics.headline import Headline, headline
from firstcause.research.dynamics.hitting_times import hitting_times
from firstcause.research.dynamics.losses import losses
from firstcause.research.dynamics.optimum import optimum
from firstcause.research.dynamics.phases import phases
from firstcause.research.dynamics.settings import OneGraph, Paired
from firstcause.research.study import Study

# The short size has the first seeds of the full one, each trained for the paper's 30,000 steps.
_SINGLE = OneGraph(seeds=4), OneGraph()
_PAIRED = Paired(seeds=4, paired_seeds=1), Paired()
_HEADLINE = Headline(ablations=False, flat_kl_graphs=0, row_steps=1000), Headline()

STUDIES: tuple[Study[Any], ...] = (
    Study("phases", "Figure 1: the model learns P(Y | Pa), then P(Y | MB, e).", *_PAIRED, phases),
    Study("hitting-times", "Observation 3.1: positions speed training.", *_PAIRED, hitting_times),
    Study("embeddings", "Figure 2: the order in which embeddings grow.", *_SINGLE, embeddings),
    Study("gradients", "Claim 3.2: early gradients favour the parents.", *_SINGLE, gradients),
    Study("optimum", "Theorem 3.3: training ends at P(Y | MB, e).", *_SINGLE, optimum),
    Study("losses", "Figure 3: the training loss and its references.", *_PAIRED, losses),
    Study("headline", "Section 3.3: F1 and KL over random graphs.", *_HEADLINE, headline),
    Study(
        "map",
        "Beyond the paper: where the order of learning finds parents.",
        Grid(graphs=5),
        Grid(),
        f1_map,
    ),
)
