"""What the pair transformer adds to the plain averages that it reads, on the same tokens.

    python -m benchmarks.ablation [WEIGHTS...] [--families NAME...] [--tables N] [--data DIR]

Each file of weights, such as `make pretrain` writes, is a row beside the shipped ones.
"""

import argparse
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd
from threadpoolctl import threadpool_limits

from benchmarks.accuracy.ablation import answer_from, summary
from benchmarks.accuracy.cases import Problem, load_case
from benchmarks.accuracy.families import choose
from benchmarks.accuracy.markdown import table
from benchmarks.accuracy.records import Record
from firstcause.core.knowledge import Knowledge
from firstcause.evidence.associations import Associations
from firstcause.evidence.dataset.dataset import make_dataset
from firstcause.evidence.network import SHIPPED, Network, load_network
from firstcause.evidence.posterior import infer_edges
from firstcause.evidence.scores.plain import MODELS
from firstcause.evidence.screening import MOST_NODES, Neighbourhood, screen
from firstcause.evidence.tokens.tokens import prepare
from firstcause.reading.load import load_table

Chances = dict[str, dict[str, float]]
"""For each target, each candidate's probability of being its parent."""


def judge(problem: Problem, networks: dict[str, Network]) -> dict[str, Chances]:
    """Each plain model's and each network's probabilities."""
    dataset = make_dataset(load_table(problem.frame, targets=problem.targets, batch=problem.batch))
    size, associations = len(dataset.columns), Associations(dataset)
    found: dict[str, Chances] = {name: {} for name in (*MODELS, *networks)}
    for target in problem.targets:
        place, neighbourhoods = dataset.index(target), [Neighbourhood(tuple(range(size)))]
        if size > MOST_NODES:
            neighbourhoods, _ = screen(associations, size, place, Knowledge(), [])
        for each in reversed(neighbourhoods):
            tokens = prepare(dataset, Knowledge(), each, np.arange(0)).tokens()
            edges = dict(zip(MODELS, np.moveaxis(tokens.models.edges, 2, 0), strict=True))
            edges |= {name: infer_edges(network, tokens) for name, network in networks.items()}
            for name, chances in edges.items():
                column = zip(each.nodes, chances[:, each.nodes.index(place)], strict=True)
                named = {n: p for node, p in column if node != place for n in dataset.members[node]}
                found[name].setdefault(target, {}).update(named)
    return found


def main() -> None:
    parser = argparse.ArgumentParser("python -m benchmarks.ablation", description=__doc__)
    parser.add_argument("weights", type=Path, nargs="*")
    parser.add_argument("--families", nargs="+", default=["messy"], metavar="NAME")
    parser.add_argument("--tables", type=int, default=25, metavar="N")
    parser.add_argument("--first-seed", type=int, default=1000, metavar="N")
    parser.add_argument("--data", type=Path, metavar="DIR")
    parser.add_argument("--out", type=Path, metavar="FILE", help="a CSV of every family's scores")
    options = parser.parse_args()
    networks = {"shipped": load_network(SHIPPED)}
    networks |= {path.stem: load_network(path) for path in options.weights}
    records: dict[str, list[Record]] = {}
    for family in choose(options.families):
        for seed in family.seeds(range(options.first_seed, options.first_seed + options.tables)):
            problem, truth = load_case(family, seed, options.data)
            blank = Record(family.name, seed, "ablation", "done", 0.0, truth, {})
            for name, chances in judge(problem, networks).items():
                answers = {target: answer_from(each) for target, each in chances.items()}
                records.setdefault(name, []).append(replace(blank, answers=answers))
    scores = pd.concat({name: summary(each) for name, each in records.items()})
    if options.out:
        scores.to_csv(options.out, index_label=["model", "family"])
    for group in dict.fromkeys(family.group for family in choose(options.families)):
        lines = [
            [
                str(name),
                f"{s.f1:.2f}",
                f"{s.average_precision:.2f}",
                f"{s.sure_wrong_runs / s.runs:.1%}",
            ]
            for name, s in scores.xs(group, level=1).iterrows()
        ]
        print(table([group, "F1", "Average precision", "Sure and wrong"], lines), end="\n\n")


if __name__ == "__main__":
    with threadpool_limits(1):
        main()
